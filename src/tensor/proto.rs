//! Reading a `TensorProto` the way TensorFlow does, and writing one.

use std::ops::Range;
use std::sync::OnceLock;

use half::{bf16, f16};
use prost::Message;

use super::{DType, Data, RawStorage, Shape, Storage, Tensor, TensorError, TensorHandle};
use crate::proto::attr_value::Value;
use crate::proto::wire::{self, WireError};
use crate::proto::{AttrValue, TensorProto};
use crate::source::{Span, Window};

const CONTENT: u32 = 4;

#[derive(Debug)]
struct ProtoStorage {
    dtype: DType,
    elements: u64,
    proto: Span,
    payload: OnceLock<Result<Payload, TensorError>>,
}

#[derive(Debug)]
enum Payload {
    Content(RawStorage),
    /// At least one value; the last repeats.
    Listed(Data),
}

impl ProtoStorage {
    fn payload(&self) -> Result<&Payload, TensorError> {
        self.payload.get_or_init(|| self.locate()).as_ref().map_err(Clone::clone)
    }

    fn locate(&self) -> Result<Payload, TensorError> {
        let (mut window, mut rest, mut content) = (Window::new(&self.proto), 0..self.proto.len(), 0..0);
        while let Some(field) = wire::next(&mut window, &mut rest)? {
            if field.delimited() == CONTENT {
                content = field.body;
            }
        }
        let bytes = self.proto.slice(content);
        if bytes.is_empty() {
            let mut values = listed_values(self.dtype, wire::decode(&self.proto)?)?;
            values.repeat_last(values.len().max(1))?;
            return Ok(Payload::Listed(values));
        }
        if self.dtype == DType::STRING {
            return split_strings(&bytes.to_vec()?, self.elements).map(Payload::Listed);
        }
        let width = self.dtype.width().ok_or(TensorError::Opaque(self.dtype))?;
        let needed = u128::from(self.elements) * width as u128;
        if needed != bytes.len().into() {
            return Err(TensorError::PayloadSize { found: bytes.len(), needed });
        }
        Ok(Payload::Content(RawStorage { dtype: self.dtype, bytes }))
    }
}

impl Storage for ProtoStorage {
    fn read(&self, elements: Range<u64>) -> Result<Data, TensorError> {
        match self.payload()? {
            Payload::Content(raw) => raw.read(elements),
            Payload::Listed(values) => {
                let mut part =
                    values.slice((elements.start as usize).min(values.len() - 1)..elements.end as usize);
                part.repeat_last((elements.end - elements.start) as usize)?;
                Ok(part)
            }
        }
    }

    fn stored_elements(&self) -> Result<Option<u64>, TensorError> {
        Ok(match self.payload()? {
            Payload::Content(_) => None,
            Payload::Listed(values) => Some(values.len() as u64),
        })
    }
}

/// The values in the one field that `dtype` uses.
fn listed_values(dtype: DType, proto: TensorProto) -> Result<Data, TensorError> {
    let ints = proto.int_val.iter();
    let halves = proto.half_val.iter().map(|&bits| bits as u16);
    let data = match Data::empty(dtype)? {
        Data::U8(_) if dtype.is_minifloat() => Data::U8(proto.float8_val),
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
        Data::C64(_) => Data::C64(proto.scomplex_val.as_chunks().0.to_vec()),
        Data::C128(_) => Data::C128(proto.dcomplex_val.as_chunks().0.to_vec()),
        Data::Str(_) => Data::Str(proto.string_val),
    };
    Ok(data.narrowed(dtype))
}

/// Reads `count` varint lengths, then the strings, with nothing left over.
fn split_strings(mut bytes: &[u8], count: u64) -> Result<Data, TensorError> {
    let wrong = || TensorError::Invalid(format!("the payload's bytes do not make {count} strings"));
    let mut lengths = Vec::new();
    for _ in 0..count {
        let (len, prefix) = wire::varint(bytes).ok_or_else(wrong)?;
        lengths.push(len as usize);
        bytes = &bytes[prefix..];
    }
    let strings: Option<_> =
        lengths.into_iter().map(|len| bytes.split_off(..len).map(<[u8]>::to_vec)).collect();
    strings.filter(|_| bytes.is_empty()).map(Data::Str).ok_or_else(wrong)
}

impl TensorHandle {
    /// A handle to a decoded proto.
    pub fn from_proto(proto: &TensorProto) -> Result<Self, TensorError> {
        Self::from_header(proto, proto.encode_to_vec().into())
    }

    /// A handle to a serialized proto. Only its dtype and shape are read now.
    pub fn from_serialized(proto: Span) -> Result<Self, TensorError> {
        let header = Self::serialized_header(&mut Window::new(&proto), 0..proto.len())?;
        Self::from_header(&wire::decode(&header.into())?, proto)
    }

    /// The dtype and shape fields of the serialized proto in `rest`.
    pub(crate) fn serialized_header(window: &mut Window, mut rest: Range<u64>) -> Result<Vec<u8>, WireError> {
        let mut header = Vec::new();
        while let Some(field) = wire::next(window, &mut rest)? {
            if matches!(field.number, 1 | 2) {
                header.extend_from_slice(window.bytes(field.raw())?);
            }
        }
        Ok(header)
    }

    /// A handle with the dtype and shape of `header` and the values of the serialized `proto`.
    pub(crate) fn from_header(header: &TensorProto, proto: Span) -> Result<Self, TensorError> {
        let dtype = DType(header.dtype);
        if !dtype.is_valid() || dtype.is_ref() {
            return Err(TensorError::Opaque(dtype));
        }
        // Here an unknown rank means a scalar, as an absent shape does.
        let dims = header.tensor_shape.iter().flat_map(|shape| &shape.dim);
        let shape: Shape = dims.map(|dim| Some(dim.size).filter(|&size| size >= 0)).collect();
        let elements = shape.elements().unwrap_or(0);
        Self::stored(dtype, &shape, ProtoStorage { dtype, elements, proto, payload: OnceLock::new() })
    }
}

impl From<&Tensor> for TensorProto {
    fn from(tensor: &Tensor) -> Self {
        Self {
            dtype: tensor.dtype().0,
            tensor_shape: Some((&tensor.shape()).into()),
            tensor_content: tensor.data().as_bytes().unwrap_or_default().to_vec(),
            string_val: tensor.as_slice().unwrap_or_default().to_vec(),
            ..Self::default()
        }
    }
}

impl From<&Tensor> for AttrValue {
    fn from(tensor: &Tensor) -> Self {
        Value::Tensor(Box::new(tensor.into())).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::{descriptor::TENSOR_PROTO, text};

    fn read(dtype: &str, size: u64, payload: &str) -> Result<Data, TensorError> {
        let proto = format!("dtype: DT_{dtype} tensor_shape {{ dim {{ size: {size} }} }} {payload}");
        TensorHandle::from_proto(&text::parse(&proto, &TENSOR_PROTO).unwrap())?.read(0..4)
    }

    #[test]
    fn listed_values_repeat_wrap_and_are_cut() {
        assert_eq!(read("FLOAT", 1 << 60, "float_val: [1, 2]").unwrap(), Data::F32(vec![1.0, 2.0, 2.0, 2.0]));
        assert_eq!(read("UINT8", 1, "int_val: [300, 1]").unwrap(), Data::U8(vec![44]));
        assert_eq!(read("INT64", 2, "int_val: 5").unwrap(), Data::I64(vec![0, 0]));
        assert_eq!(read("HALF", 1, "half_val: 15360").unwrap(), Data::F16(vec![f16::ONE]));
        assert_eq!(read("COMPLEX64", 2, "scomplex_val: [1, 2, 3]").unwrap(), Data::C64(vec![[1.0, 2.0]; 2]));
    }

    #[test]
    fn content_wins_and_must_fit() {
        assert_eq!(
            read("INT4", 2, r"tensor_content: '\017\377' int_val: 3").unwrap(),
            Data::I8(vec![-1, -1])
        );
        assert_eq!(
            read("STRING", 2, r"tensor_content: '\002\000ab'").unwrap(),
            Data::Str(vec![b"ab".into(), vec![]])
        );
        assert!(matches!(
            read("FLOAT", 2, "tensor_content: 'abcd'"),
            Err(TensorError::PayloadSize { found: 4, needed: 8 })
        ));
        assert!(read("BOOL", 1, r"tensor_content: '\002'").is_err());
        assert!(read("FLOAT", 0, "tensor_content: 'ignored'").unwrap().is_empty());
    }
}
