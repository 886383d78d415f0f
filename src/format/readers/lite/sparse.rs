//! Tensors that store only some of their elements. They read as dense ones.

use std::ops::Range;
use std::sync::OnceLock;

use super::flat::{self, Table};
use crate::source::Span;
use crate::tensor::{Data, Storage, TensorError, TensorHandle};

/// Pruning leaves one element in ten or a hundred. A few bytes must not stand for terabytes of zeros.
const MOST_ZEROS_PER_VALUE: u64 = 1 << 12;
const FREE_ZEROS: u64 = 1 << 20;

/// Where the stored elements belong. The tensor is cut into blocks, and each level walks one axis of
/// the grid of blocks or of a block.
#[derive(Debug, Clone)]
pub(super) struct Sparsity {
    /// The axis of each level. Those past the tensor's rank are a block's.
    order: Vec<i32>,
    /// The tensor's axis for each of a block's.
    block_axes: Vec<i32>,
    levels: Vec<Level>,
}

#[derive(Debug, Clone)]
enum Level {
    Dense(i32),
    /// For each place in the level above, a range of `indexes`.
    Compressed {
        segments: Indexes,
        indexes: Indexes,
    },
}

#[derive(Debug, Clone, Default)]
struct Indexes {
    bytes: Span,
    width: usize,
}

impl Indexes {
    /// The union whose type is in `slot`, and whose table is in the next.
    fn locate(level: &Table, slot: usize) -> flat::Result<Self> {
        let width = match level.number::<u8>(slot)? {
            2 => 2,
            3 => 1,
            _ => 4,
        };
        let bytes = level.table(slot + 1)?.map(|table| table.span(0, width)).transpose()?;
        Ok(Self { bytes: bytes.unwrap_or_default(), width })
    }

    fn read(&self) -> Result<Vec<usize>, TensorError> {
        let number = |bytes: &[u8]| bytes.iter().rfold(0, |number, &byte| (number << 8) | usize::from(byte));
        Ok(self.bytes.to_vec()?.chunks(self.width).map(number).collect())
    }
}

fn misfit() -> TensorError {
    TensorError::Invalid("its sparse indexes do not fit its shape and its values".into())
}

impl Sparsity {
    pub fn read(table: Table) -> flat::Result<Self> {
        let level = |level: Table| {
            Ok(match level.number::<u8>(0)? {
                0 => Level::Dense(level.number(1)?),
                _ => Level::Compressed {
                    segments: Indexes::locate(&level, 2)?,
                    indexes: Indexes::locate(&level, 4)?,
                },
            })
        };
        Ok(Self { order: table.numbers(0)?, block_axes: table.numbers(1)?, levels: table.each(2, level)? })
    }

    /// For each level, how many places it has and how many elements apart they are.
    fn steps(&self, dims: &[usize]) -> Option<Vec<(usize, usize)>> {
        let stride = |axis: usize| dims[axis + 1..].iter().product::<usize>();
        let mut steps: Vec<_> = (0..dims.len()).map(|axis| (dims[axis], stride(axis))).collect();
        for (&axis, number) in self.block_axes.iter().take(dims.len()).zip(dims.len() as i32..) {
            let level = self.order.iter().position(|&axis| axis == number)?;
            let &Level::Dense(size @ 1..) = self.levels.get(level)? else { return None };
            let size = size as usize;
            let (count, stride) = *steps.get(usize::try_from(axis).ok()?)?;
            steps[axis as usize] = (count / size, stride.checked_mul(size)?);
            steps.push((size, stride));
        }
        let is_whole = self.order.len() == steps.len() && self.levels.len() == steps.len();
        self.order
            .iter()
            .map(|&axis| steps.get(usize::try_from(axis).ok()?).copied().filter(|_| is_whole))
            .collect()
    }

    /// The position of each stored element among all the tensor's.
    fn positions(&self, dims: &[usize]) -> Result<Vec<usize>, TensorError> {
        let elements: usize = dims.iter().product();
        let mut positions = vec![0usize];
        for (level, (count, stride)) in self.levels.iter().zip(self.steps(dims).ok_or_else(misfit)?) {
            let mut next = Vec::new();
            let mut add = |start: usize, index: usize| {
                let position = index.checked_mul(stride).and_then(|offset| offset.checked_add(start));
                let fits = |&position: &usize| index < count && position < elements && next.len() < elements;
                let position = position.filter(fits).ok_or_else(misfit)?;
                next.push(position);
                Ok::<_, TensorError>(())
            };
            if let Level::Compressed { segments, indexes } = level {
                let segments = segments.read()?;
                let indexes = indexes.read()?;
                for (place, &start) in positions.iter().enumerate() {
                    let bounds = segments.get(place..place + 2).ok_or_else(misfit)?;
                    let own = indexes.get(bounds[0]..bounds[1]).ok_or_else(misfit)?;
                    own.iter().try_for_each(|&index| add(start, index))?;
                }
            } else {
                positions.iter().try_for_each(|&start| (0..count).try_for_each(|index| add(start, index)))?;
            }
            positions = next;
        }
        Ok(positions)
    }
}

#[derive(Debug)]
pub(super) struct Sparse {
    stored: TensorHandle,
    dims: Vec<usize>,
    sparsity: Sparsity,
    placed: OnceLock<Result<Placed, TensorError>>,
}

#[derive(Debug)]
struct Placed {
    values: Data,
    /// Each value's position in the tensor, with its index in `values`, sorted.
    places: Vec<(usize, usize)>,
}

impl Sparse {
    /// `stored` is the vector of the elements that are there.
    pub fn new(stored: TensorHandle, dims: Vec<usize>, sparsity: Sparsity) -> Result<Self, TensorError> {
        let elements = dims.iter().fold(1u64, |count, &size| count.saturating_mul(size.max(1) as u64));
        if elements > stored.elements().saturating_mul(MOST_ZEROS_PER_VALUE).saturating_add(FREE_ZEROS) {
            return Err(TensorError::TooLarge(elements));
        }
        Ok(Self { stored, dims, sparsity, placed: OnceLock::new() })
    }

    fn place(&self) -> Result<Placed, TensorError> {
        let mut places: Vec<_> = self.sparsity.positions(&self.dims)?.into_iter().zip(0..).collect();
        if places.len() as u64 > self.stored.elements() {
            return Err(misfit());
        }
        places.sort_unstable();
        Ok(Placed { values: self.stored.read(0..u64::MAX)?, places })
    }
}

impl Storage for Sparse {
    fn read(&self, elements: Range<u64>) -> Result<Data, TensorError> {
        let Placed { values, places } =
            self.placed.get_or_init(|| self.place()).as_ref().map_err(Clone::clone)?;
        let dtype = self.stored.dtype();
        let (values, width) = values.as_bytes().zip(dtype.width()).ok_or(TensorError::Opaque(dtype))?;
        let start = elements.start as usize;
        let end = elements.end as usize;
        let within = &places[places.partition_point(|place| place.0 < start)..];
        Data::from_bytes(dtype, end - start, |out| {
            for &(position, index) in within.iter().take_while(|place| place.0 < end) {
                out[(position - start) * width..][..width].copy_from_slice(&values[index * width..][..width]);
            }
            Ok(())
        })
    }
}
