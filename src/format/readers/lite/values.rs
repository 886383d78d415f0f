//! The values of a constant tensor, which stay on disk.

use std::ops::Range;

use super::file::{File, Scaling, Tensor};
use super::options;
use super::sparse::Sparse;
use crate::source::Span;
use crate::tensor::{DType, Data, RawStorage, Shape, Storage, TensorError, TensorHandle};

/// The dtype of a tensor; `INVALID` if the schema has no such type.
pub(super) fn dtype(tensor: &Tensor) -> DType {
    options::dtype(tensor.type_code.into()).unwrap_or_default()
}

/// Whether its numbers stand for others. Some converters left scales on floats, which nothing reads.
pub(super) fn is_quantized(tensor: &Tensor) -> bool {
    let dtype = dtype(tensor);
    !matches!(tensor.scaling, Scaling::None) && (!dtype.is_float() || dtype.is_minifloat())
}

/// The bits that an element takes in the file; `None` for dtypes of no fixed width.
pub(super) fn bits(dtype: DType) -> Option<u64> {
    match dtype {
        DType::INT2 => Some(2),
        DType::INT4 | DType::UINT4 => Some(4),
        _ => Some(8 * dtype.width()? as u64),
    }
}

/// A constant's values, or what is wrong with them.
pub(super) fn constant(file: &File, tensor: &Tensor) -> Result<TensorHandle, TensorError> {
    let invalid = |why: String| TensorError::Invalid(why);
    let dtype = dtype(tensor);
    let dims: Option<Vec<_>> = tensor.shape.iter().map(|&size| usize::try_from(size).ok()).collect();
    let dims = dims.ok_or_else(|| invalid("its shape has a negative dim".into()))?;
    let shape = Shape::known(&dims);
    if tensor.is_external {
        let why = "its values are in a file that the model names, which is not read";
        return TensorHandle::stored(dtype, &shape, TensorError::Absent(why.into()));
    }
    let bytes = match file.buffers.get(tensor.buffer as usize) {
        Some(Some(bytes)) => bytes.clone(),
        Some(None) => return Err(invalid("its values lie past the end of the file".into())),
        None if tensor.buffer == 0 => Span::default(),
        None => {
            let count = file.buffers.len();
            return Err(invalid(format!("it names buffer {}, and there are only {count}", tensor.buffer)));
        }
    };
    match (&tensor.sparsity, bits(dtype)) {
        (Some(sparsity), Some(bits)) => {
            let stored = dense(dtype, &Shape::known(&[(bytes.len() * 8 / bits) as usize]), bytes)?;
            TensorHandle::stored(dtype, &shape, Sparse::new(stored, dims, (**sparsity).clone())?)
        }
        _ => dense(dtype, &shape, bytes),
    }
}

fn dense(dtype: DType, shape: &Shape, bytes: Span) -> Result<TensorHandle, TensorError> {
    let elements = shape.elements().ok_or_else(|| TensorError::BadShape(shape.clone()))?;
    let needed = match bits(dtype) {
        Some(bits) => (u128::from(elements) * u128::from(bits)).div_ceil(8),
        None if elements == 0 => 0,
        None if dtype == DType::STRING => 4 * (u128::from(elements) + 2),
        None => return TensorHandle::stored(dtype, shape, TensorError::Opaque(dtype)),
    };
    if needed > bytes.len().into() {
        return Err(TensorError::PayloadSize { found: bytes.len(), needed });
    }
    match bits(dtype) {
        None => TensorHandle::stored(dtype, shape, Texts(bytes)),
        Some(bits @ ..8) => TensorHandle::stored(dtype, shape, Packed { dtype, bits, bytes }),
        // LiteRT does not mind bytes to spare.
        Some(_) => {
            TensorHandle::stored(dtype, shape, RawStorage { dtype, bytes: bytes.slice(0..needed as u64) })
        }
    }
}

/// Several elements to a byte, the first in its low bits.
#[derive(Debug)]
struct Packed {
    dtype: DType,
    bits: u64,
    bytes: Span,
}

impl Storage for Packed {
    fn read(&self, elements: Range<u64>) -> Result<Data, TensorError> {
        let per_byte = 8 / self.bits;
        let first = elements.start / per_byte;
        let bytes = self.bytes.slice(first..elements.end.div_ceil(per_byte)).to_vec()?;
        // The spare bits of each are dropped for the dtype.
        Data::from_bytes(self.dtype, (elements.end - elements.start) as usize, |out| {
            for (out, index) in out.iter_mut().zip(elements) {
                *out = bytes[(index / per_byte - first) as usize] >> (index % per_byte * self.bits);
            }
            Ok(())
        })
    }
}

/// The number of strings, the offset of each and of their end, and then their text.
#[derive(Debug)]
struct Texts(Span);

impl Storage for Texts {
    fn read(&self, elements: Range<u64>) -> Result<Data, TensorError> {
        let offsets = self.0.slice(4 * (elements.start + 1)..4 * (elements.end + 2)).to_vec()?;
        let offsets: Vec<_> = offsets.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect();
        let (start, end) = match offsets[..] {
            [start, .., end] if offsets.is_sorted() && u64::from(end) <= self.0.len() => (start, end),
            _ => return Err(TensorError::Invalid("the offsets of its strings do not fit its bytes".into())),
        };
        let text = self.0.slice(start.into()..end.into()).to_vec()?;
        let string =
            |bounds: &[u32]| text[(bounds[0] - start) as usize..(bounds[1] - start) as usize].to_vec();
        Ok(Data::Str(offsets.windows(2).map(string).collect()))
    }
}
