//! The values that a `TensorProto` lists in a typed field, decoded a segment at a time.

use std::ops::Range;

use half::{bf16, f16};

use super::stream::CHUNK_STRINGS;
use super::{DType, Data, Storage, TensorError};
use crate::proto::TensorProto;
use crate::proto::descriptor::TENSOR_PROTO;
use crate::proto::field::tensor_proto;
use crate::proto::wire::{self, Located, WireError, WireType};
use crate::source::{Span, Window};

const SEGMENT_BYTES: u64 = 64 << 10;
const STRINGS: u32 = tensor_proto::STRING_VAL;
const MINIFLOATS: u32 = tensor_proto::FLOAT8_VAL;

/// A stretch of the proto that decodes on its own.
#[derive(Debug)]
struct Segment {
    /// Which of the listed numbers it holds.
    values: Range<u64>,
    bytes: Range<u64>,
    /// Whether it is part of one field's body, rather than whole fields.
    is_packed: bool,
}

#[derive(Debug)]
pub(super) struct Listed {
    dtype: DType,
    /// The dtype of the listed numbers; a complex element takes two.
    listed: DType,
    field: u32,
    proto: Span,
    segments: Vec<Segment>,
}

/// The field that a dtype's values are in, and the width of each unless they are varints.
fn field_of(dtype: DType) -> (u32, Option<u64>) {
    match dtype {
        DType::FLOAT => (tensor_proto::FLOAT_VAL, Some(4)),
        DType::DOUBLE => (tensor_proto::DOUBLE_VAL, Some(8)),
        DType::STRING => (STRINGS, None),
        DType::COMPLEX64 => (tensor_proto::SCOMPLEX_VAL, Some(4)),
        DType::INT64 => (tensor_proto::INT64_VAL, None),
        DType::BOOL => (tensor_proto::BOOL_VAL, None),
        DType::COMPLEX128 => (tensor_proto::DCOMPLEX_VAL, Some(8)),
        DType::HALF | DType::BFLOAT16 => (tensor_proto::HALF_VAL, None),
        DType::UINT32 => (tensor_proto::UINT32_VAL, None),
        DType::UINT64 => (tensor_proto::UINT64_VAL, None),
        _ if dtype.is_minifloat() => (MINIFLOATS, Some(1)),
        _ => (tensor_proto::INT_VAL, None),
    }
}

impl Listed {
    pub fn index(dtype: DType, proto: &Span) -> Result<Self, TensorError> {
        Data::empty(dtype)?;
        let (field, width) = field_of(dtype);
        let listed = match dtype {
            DType::COMPLEX64 => DType::FLOAT,
            DType::COMPLEX128 => DType::DOUBLE,
            _ => dtype,
        };
        let mut this = Self { dtype, listed, field, proto: proto.clone(), segments: Vec::new() };
        let mut window = Window::new(proto);
        let mut rest = 0..proto.len();
        while let Some(found) = wire::next(&mut window, &mut rest)? {
            if found.number != field || TENSOR_PROTO.field_on_wire(field, found.wire_type).is_none() {
                continue;
            }
            if found.wire_type == WireType::LengthDelimited && field != STRINGS {
                this.add_packed(&mut window, found.body, width)?;
            } else {
                this.add_single(&found);
            }
        }
        Ok(this)
    }

    fn numbers(&self) -> u64 {
        self.segments.last().map_or(0, |segment| segment.values.end)
    }

    fn numbers_per_element(&self) -> u64 {
        if self.listed == self.dtype { 1 } else { 2 }
    }

    /// How many elements are listed.
    pub fn len(&self) -> u64 {
        self.numbers() / self.numbers_per_element()
    }

    fn add_single(&mut self, field: &Located) {
        let before = self.numbers();
        // Strings are read a few at a time, and each read decodes whole segments.
        let starts_chunk = self.field == STRINGS && before.is_multiple_of(CHUNK_STRINGS);
        match self.segments.last_mut() {
            Some(last)
                if !last.is_packed && !starts_chunk && field.body.end - last.bytes.start <= SEGMENT_BYTES =>
            {
                (last.values.end, last.bytes.end) = (before + 1, field.body.end);
            }
            _ => self.segments.push(Segment {
                values: before..before + 1,
                bytes: field.raw(),
                is_packed: false,
            }),
        }
    }

    fn add_packed(
        &mut self,
        window: &mut Window,
        mut body: Range<u64>,
        width: Option<u64>,
    ) -> Result<(), WireError> {
        if self.field == MINIFLOATS {
            // It is one string of bytes, so the last one given wins.
            self.segments.clear();
        }
        while !body.is_empty() {
            let most = (body.end - body.start).min(SEGMENT_BYTES);
            let (count, len) = match width {
                Some(width) => (most / width, most / width * width),
                None => {
                    let bytes = window.bytes(body.start..body.start + most)?;
                    let len = bytes.iter().rposition(|&byte| byte < 0x80).map_or(0, |last| last + 1);
                    (bytes.iter().filter(|&&byte| byte < 0x80).count() as u64, len as u64)
                }
            };
            if count == 0 {
                return Err(WireError::Malformed(self.proto.offset() + body.start));
            }
            let values = self.numbers()..self.numbers() + count;
            self.segments.push(Segment { values, bytes: body.start..body.start + len, is_packed: true });
            body.start += len;
        }
        Ok(())
    }

    fn decode(&self, segment: &Segment) -> Result<Data, TensorError> {
        let span = self.proto.slice(segment.bytes.clone());
        let mut header = Vec::new();
        if segment.is_packed {
            if field_of(self.dtype).1.is_some() {
                let len = (segment.values.end - segment.values.start) as usize;
                return Data::from_bytes(self.listed, len, |bytes| Ok(span.read_at(0, bytes)?));
            }
            wire::put_header(&mut header, self.field, span.len());
        }
        let bytes = [header, span.to_vec()?].concat();
        typed_values(self.dtype, wire::parse(&bytes).map_err(|_| WireError::Malformed(span.offset()))?)
    }
}

impl Storage for Listed {
    fn read(&self, elements: Range<u64>) -> Result<Data, TensorError> {
        let each = self.numbers_per_element();
        let wanted =
            elements.start.min(self.len().saturating_sub(1)) * each..elements.end.min(self.len()) * each;
        let mut numbers = Data::zeros(self.listed, wanted.end - wanted.start)?;
        let later =
            &self.segments[self.segments.partition_point(|segment| segment.values.end <= wanted.start)..];
        for segment in later.iter().take_while(|segment| segment.values.start < wanted.end) {
            let start = segment.values.start.max(wanted.start);
            let end = segment.values.end.min(wanted.end);
            let to = (start - wanted.start) as usize;
            let from = (start - segment.values.start) as usize;
            numbers.copy_from(to, &self.decode(segment)?, from, (end - start) as usize);
        }
        let mut values = match numbers {
            Data::F32(parts) if each == 2 => Data::C64(parts.as_chunks().0.to_vec()),
            Data::F64(parts) if each == 2 => Data::C128(parts.as_chunks().0.to_vec()),
            values => values,
        };
        values.repeat_last((elements.end - elements.start) as usize)?;
        Ok(values)
    }

    fn stored_elements(&self) -> Result<Option<u64>, TensorError> {
        Ok(Some(self.len().max(1)))
    }
}

/// The numbers in the one field that `dtype` uses.
fn typed_values(dtype: DType, proto: TensorProto) -> Result<Data, TensorError> {
    let ints = proto.int_val.iter();
    let halves = proto.half_val.iter().map(|&bits| bits as u16);
    let data = match Data::empty(dtype)? {
        Data::U8(_) => Data::U8(ints.map(|&value| value as u8).collect()),
        Data::I8(_) => Data::I8(ints.map(|&value| value as i8).collect()),
        Data::U16(_) => Data::U16(ints.map(|&value| value as u16).collect()),
        Data::I16(_) => Data::I16(ints.map(|&value| value as i16).collect()),
        Data::I32(_) => Data::I32(proto.int_val),
        Data::U32(_) => Data::U32(proto.uint32_val),
        Data::I64(_) => Data::I64(proto.int64_val),
        Data::U64(_) => Data::U64(proto.uint64_val),
        Data::Bool(_) => Data::Bool(proto.bool_val),
        Data::F16(_) => Data::F16(halves.map(f16::from_bits).collect()),
        Data::BF16(_) => Data::BF16(halves.map(bf16::from_bits).collect()),
        Data::F32(_) => Data::F32(proto.float_val),
        Data::F64(_) => Data::F64(proto.double_val),
        Data::C64(_) => Data::F32(proto.scomplex_val),
        Data::C128(_) => Data::F64(proto.dcomplex_val),
        Data::Str(_) => Data::Str(proto.string_val),
    };
    Ok(data.narrowed(dtype))
}
