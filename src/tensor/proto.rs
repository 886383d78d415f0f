//! Reading a `TensorProto` the way TensorFlow does, and writing one.

use std::ops::Range;
use std::sync::OnceLock;

use prost::Message;

use super::listed::Listed;
use super::{
    DType, Data, RawStorage, Shape, Storage, StringLayout, Strings, Tensor, TensorError, TensorHandle,
};
use crate::proto::attr_value::Value;
use crate::proto::field::tensor_proto;
use crate::proto::wire::{self, WireError};
use crate::proto::{AttrValue, TensorProto};
use crate::source::{Span, Window};

const CONTENT: u32 = tensor_proto::TENSOR_CONTENT;

#[derive(Debug)]
struct ProtoStorage {
    dtype: DType,
    elements: u64,
    proto: Span,
    payload: OnceLock<Result<Box<dyn Storage>, TensorError>>,
}

impl ProtoStorage {
    fn payload(&self) -> Result<&dyn Storage, TensorError> {
        self.payload.get_or_init(|| self.locate()).as_deref().map_err(Clone::clone)
    }

    fn locate(&self) -> Result<Box<dyn Storage>, TensorError> {
        let mut window = Window::new(&self.proto);
        let mut rest = 0..self.proto.len();
        let mut content = 0..0;
        while let Some(field) = wire::next(&mut window, &mut rest)? {
            if field.delimited() == CONTENT {
                content = field.body;
            }
        }
        let bytes = self.proto.slice(content);
        if bytes.is_empty() {
            return Ok(Box::new(Listed::index(self.dtype, &self.proto)?));
        }
        if self.dtype == DType::STRING {
            let strings = Strings::new(bytes, self.elements, StringLayout::Content);
            return strings.size().map(|_| Box::new(strings) as _);
        }
        Ok(Box::new(RawStorage::exactly(self.dtype, self.elements, bytes)?))
    }
}

impl Storage for ProtoStorage {
    fn read(&self, elements: Range<u64>) -> Result<Data, TensorError> {
        self.payload()?.read(elements)
    }

    fn stored_elements(&self) -> Result<Option<u64>, TensorError> {
        self.payload()?.stored_elements()
    }

    fn raw(&self) -> Option<Span> {
        self.payload().ok()?.raw()
    }
}

impl TensorHandle {
    /// A handle to a decoded proto.
    pub fn from_proto(proto: &TensorProto) -> Result<Self, TensorError> {
        Self::from_header(proto, proto.encode_to_vec().into())
    }

    /// A handle to a serialized proto. Only its dtype and shape are read now.
    pub(crate) fn from_serialized(proto: Span) -> Result<Self, TensorError> {
        let header = Self::serialized_header(&mut Window::new(&proto), 0..proto.len())?;
        Self::from_header(&wire::decode(&header.into())?, proto)
    }

    /// The dtype and shape fields of the serialized proto in `rest`.
    pub(crate) fn serialized_header(window: &mut Window, mut rest: Range<u64>) -> Result<Vec<u8>, WireError> {
        let mut header = Vec::new();
        while let Some(field) = wire::next(window, &mut rest)? {
            if matches!(field.number, tensor_proto::DTYPE | tensor_proto::TENSOR_SHAPE) {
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
        Self::with_payload(dtype, &shape, proto)
    }

    /// A handle with the values of the serialized `proto`, whatever dtype and shape that states.
    pub(crate) fn with_payload(dtype: DType, shape: &Shape, proto: Span) -> Result<Self, TensorError> {
        let elements = shape.elements().unwrap_or(0);
        Self::stored(dtype, shape, ProtoStorage { dtype, elements, proto, payload: OnceLock::new() })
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
    use half::f16;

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
    fn long_lists_are_read_across_segments() {
        let count = 70_000;
        let header = |dtype: DType| TensorProto {
            dtype: dtype.0,
            tensor_shape: Some((&Shape::known(&[count + 5])).into()),
            ..TensorProto::default()
        };
        let numbers = || (0..count as i64).map(|n| n * n - 9);
        for (proto, want) in [
            (
                TensorProto { int64_val: numbers().collect(), ..header(DType::INT64) },
                Data::I64(numbers().collect()),
            ),
            (
                TensorProto {
                    dcomplex_val: numbers().flat_map(|n| [n as f64, 1.0]).collect(),
                    ..header(DType::COMPLEX128)
                },
                Data::C128(numbers().map(|n| [n as f64, 1.0]).collect()),
            ),
            (
                TensorProto {
                    string_val: numbers().map(|n| n.to_string().into()).collect(),
                    ..header(DType::STRING)
                },
                Data::Str(numbers().map(|n| n.to_string().into()).collect()),
            ),
        ] {
            let mut want = want.slice(30_001..count);
            want.repeat_last(want.len() + 5).unwrap();
            assert_eq!(TensorHandle::from_proto(&proto).unwrap().read(30_001..u64::MAX).unwrap(), want);
        }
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
