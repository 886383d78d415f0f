//! Tensors that are described at once and read only when asked.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

use super::{DType, Data, Shape, Tensor, TensorError, checksum};
use crate::source::Span;
use crate::task::Task;

/// The device of everything that this process holds or reads.
const HOST: &str = "/job:localhost/replica:0/task:0/device:CPU:0";

/// Where a handle's elements are kept.
pub(crate) trait Storage: Debug + Send + Sync {
    /// Reads a range of elements, which lies within the tensor.
    fn read(&self, elements: Range<u64>) -> Result<Data, TensorError>;

    /// How many leading elements are really stored, if fewer than all: the last of them repeats to
    /// the end. Lets a tiny proto that declares a huge tensor be summed up without expanding it.
    fn stored_elements(&self) -> Result<Option<u64>, TensorError> {
        Ok(None)
    }

    /// Handles that together hold the same elements in some order, if those are better to go through.
    fn parts(&self) -> Vec<TensorHandle> {
        Vec::new()
    }

    /// The elements' little-endian bytes, if they are stored just so.
    fn raw(&self) -> Option<Span> {
        None
    }

    /// The masked CRC-32C that the elements' little-endian bytes must have.
    fn checksum(&self) -> Option<u32> {
        None
    }

    /// Checks any checksum that is not a [`Self::checksum`].
    fn verify(&self, _task: &Task) -> Result<(), TensorError> {
        Ok(())
    }
}

/// A tensor whose dtype and shape are known, but whose values cannot be had.
impl Storage for TensorError {
    fn read(&self, _: Range<u64>) -> Result<Data, TensorError> {
        Err(self.clone())
    }

    fn verify(&self, _: &Task) -> Result<(), TensorError> {
        Err(self.clone())
    }
}

impl Storage for Tensor {
    fn read(&self, elements: Range<u64>) -> Result<Data, TensorError> {
        Ok(self.data().slice(elements.start as usize..elements.end as usize))
    }
}

/// Fixed-width little-endian elements, back to back.
#[derive(Debug)]
pub(crate) struct RawStorage {
    /// Their type.
    pub dtype: DType,
    /// Their bytes.
    pub bytes: Span,
}

impl RawStorage {
    /// Fails unless `bytes` are just enough for so many elements.
    pub(crate) fn exactly(dtype: DType, elements: u64, bytes: Span) -> Result<Self, TensorError> {
        let needed = u128::from(elements) * dtype.width().ok_or(TensorError::Opaque(dtype))? as u128;
        if needed != bytes.len().into() {
            return Err(TensorError::PayloadSize { found: bytes.len(), needed });
        }
        Ok(Self { dtype, bytes })
    }
}

impl Storage for RawStorage {
    fn read(&self, elements: Range<u64>) -> Result<Data, TensorError> {
        let width = self.dtype.width().ok_or(TensorError::Opaque(self.dtype))? as u64;
        let len = (elements.end - elements.start) as usize;
        Data::from_bytes(self.dtype, len, |bytes| {
            Ok(self.bytes.read_at(elements.start.saturating_mul(width), bytes)?)
        })
    }

    fn raw(&self) -> Option<Span> {
        Some(self.bytes.clone())
    }
}

/// A Const's value, a variable, a dumped tensor or a result. It knows its dtype and shape, and
/// reads its elements only when asked.
///
/// ```
/// use tfscope::tensor::{DType, Tensor, TensorHandle};
/// let handle = TensorHandle::new(Tensor::new([[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]])?);
/// assert_eq!((handle.dtype(), handle.dims()), (DType::FLOAT, &[2, 3][..]));
/// assert!(handle.device().contains("CPU") && handle.backing_device().contains("CPU"));
/// assert_eq!(handle.to_tensor()?.value::<Vec<Vec<f32>>>()?[1], [4.0, 5.0, 6.0]);
/// # Ok::<(), tfscope::tensor::TensorError>(())
/// ```
#[derive(Debug, Clone)]
pub struct TensorHandle {
    dtype: DType,
    dims: Vec<usize>,
    device: Option<Arc<str>>,
    storage: Arc<dyn Storage>,
}

impl TensorHandle {
    /// A handle to a tensor in memory.
    pub fn new(tensor: Tensor) -> Self {
        Self { dtype: tensor.dtype(), dims: tensor.dims().to_vec(), device: None, storage: Arc::new(tensor) }
    }

    /// A handle to stored elements. The shape must be fully known.
    pub(crate) fn stored(
        dtype: DType,
        shape: &Shape,
        storage: impl Storage + 'static,
    ) -> Result<Self, TensorError> {
        const MOST_DIMS: usize = 254;
        let dims = shape.sizes().filter(|dims| dims.len() <= MOST_DIMS && shape.elements().is_some());
        let dims = dims.ok_or_else(|| TensorError::BadShape(shape.clone()))?;
        Ok(Self { dtype, dims, device: None, storage: Arc::new(storage) })
    }

    /// A tensor of the same dtype and device with other elements.
    pub(super) fn restored(&self, dims: Vec<usize>, storage: impl Storage + 'static) -> Self {
        Self { dtype: self.dtype, dims, device: self.device.clone(), storage: Arc::new(storage) }
    }

    pub(super) fn storage(&self) -> &dyn Storage {
        &*self.storage
    }

    /// The same tensor, placed on a device; an empty name means the host.
    pub fn on_device(self, device: &str) -> Self {
        Self { device: (!device.is_empty()).then(|| device.into()), ..self }
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of each dimension.
    pub fn dims(&self) -> &[usize] {
        &self.dims
    }

    /// The dims as a [`Shape`].
    pub fn shape(&self) -> Shape {
        Shape::known(&self.dims)
    }

    /// The number of elements.
    pub fn elements(&self) -> u64 {
        self.dims.iter().fold(1, |count, &size| count.saturating_mul(size as u64))
    }

    /// The bytes that it takes in memory; `None` for dtypes of no fixed width.
    pub fn bytes(&self) -> Option<u64> {
        Some(self.elements().saturating_mul(self.dtype.width()? as u64))
    }

    /// The device that the model places it on.
    pub fn device(&self) -> &str {
        self.device.as_deref().unwrap_or(HOST)
    }

    /// The device whose memory it is read into, which is always this machine's CPU.
    pub fn backing_device(&self) -> &str {
        HOST
    }

    /// As [`Storage::stored_elements`], but all of them if none repeat.
    pub(crate) fn stored_elements(&self) -> Result<u64, TensorError> {
        match self.elements() {
            0 => Ok(0),
            all => Ok(self.storage.stored_elements()?.map_or(all, |stored| stored.min(all))),
        }
    }

    /// Reads a range of elements in row-major order, clamped to those there are.
    pub fn read(&self, elements: Range<u64>) -> Result<Data, TensorError> {
        let end = elements.end.min(self.elements());
        if elements.start >= end { Data::empty(self.dtype) } else { self.storage.read(elements.start..end) }
    }

    /// Reads the whole tensor, and verifies its checksum.
    pub fn to_tensor(&self) -> Result<Tensor, TensorError> {
        let data = self.read(0..u64::MAX)?;
        match self.storage.checksum().zip(data.as_bytes()) {
            Some((stored, bytes)) => checksum::compare(stored, crc32c::crc32c(bytes))?,
            None => self.verify(&Task::default())?,
        }
        Tensor::from_data(self.dtype, self.dims.clone(), data)
    }

    /// The bytes for a proto's `tensor_content`, with the checksum verified. They stay on disk if
    /// they are stored in that form.
    pub(crate) fn content(&self, task: &Task) -> Result<Span, TensorError> {
        if let Some(bytes) = self.storage.raw() {
            return self.verify(task).map(|()| bytes);
        }
        let tensor = self.to_tensor()?;
        let Data::Str(strings) = tensor.data() else {
            return Ok(tensor.data().as_bytes().unwrap_or_default().to_vec().into());
        };
        let mut bytes = Vec::new();
        strings.iter().for_each(|string| prost::encoding::encode_varint(string.len() as u64, &mut bytes));
        bytes.extend(strings.iter().flatten());
        Ok(bytes.into())
    }
}
