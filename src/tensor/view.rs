//! Tensors made of other tensors without reading them: a slice of one, or several side by side.

use std::hash::BuildHasher;
use std::num::Wrapping;
use std::ops::Range;

use super::{DType, Data, Shape, Storage, TensorError, TensorHandle};

/// The indexes taken along one axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Pick {
    pub start: usize,
    pub step: i64,
    pub len: usize,
}

impl From<Range<usize>> for Pick {
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start, step: 1, len: range.len() }
    }
}

/// Where each element of a selection lies among the elements of the whole.
#[derive(Debug, Clone)]
struct Mapping {
    offset: i64,
    /// The length and stride of each axis, innermost first. Axes that run on are merged.
    axes: Vec<(u64, i64)>,
    len: u64,
}

impl Mapping {
    // Only the strides of an empty tensor can wrap, and those are never used.
    fn new(dims: &[usize], picks: &[Pick]) -> Self {
        let mut mapping = Self { offset: 0, axes: Vec::new(), len: 1 };
        let mut stride = 1i64;
        for (&size, pick) in dims.iter().zip(picks).rev() {
            let len = pick.len as u64;
            let step = stride.wrapping_mul(pick.step);
            mapping.offset = mapping.offset.wrapping_add(stride.wrapping_mul(pick.start as i64));
            mapping.len = mapping.len.wrapping_mul(len);
            match mapping.axes.last_mut() {
                _ if len == 1 => {}
                Some(inner) if inner.1.wrapping_mul(inner.0 as i64) == step => {
                    inner.0 = inner.0.wrapping_mul(len)
                }
                _ => mapping.axes.push((len, step)),
            }
            stride = stride.wrapping_mul(size as i64);
        }
        mapping
    }

    fn source(&self, mut index: u64) -> u64 {
        let mut at = self.offset;
        for &(len, stride) in &self.axes {
            at += (index % len) as i64 * stride;
            index /= len;
        }
        at as u64
    }

    /// The stretches of the whole that hold these elements, in order.
    fn runs(&self, mut rest: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let row = self.axes.first().filter(|axis| axis.1 == 1).map_or(1, |axis| axis.0);
        std::iter::from_fn(move || {
            let start = rest.start;
            let len = rest.end.checked_sub(rest.start).filter(|&left| left > 0)?;
            let len = len.min(row - start % row);
            rest.start += len;
            let source = self.source(start);
            Some(source..source + len)
        })
    }

    fn is_ascending(&self) -> bool {
        self.axes.iter().all(|axis| axis.1 > 0)
    }

    /// How many elements lie before `source`, in an ascending selection.
    fn count_before(&self, source: u64) -> u64 {
        let mut low = 0;
        let mut high = self.len;
        while low < high {
            let middle = low + (high - low) / 2;
            if self.source(middle) < source { low = middle + 1 } else { high = middle }
        }
        low
    }
}

#[derive(Debug)]
struct Selection {
    whole: TensorHandle,
    mapping: Mapping,
}

impl Storage for Selection {
    fn read(&self, elements: Range<u64>) -> Result<Data, TensorError> {
        // Stretches this close together are cheaper to read as one.
        const WIDEST_GAP: u64 = 1 << 10;
        const LONGEST_READ: u64 = 1 << 16;
        let mut out = Data::zeros(self.whole.dtype(), elements.end - elements.start)?;
        let mut runs = self.mapping.runs(elements).peekable();
        let mut batch = Vec::new();
        let mut filled = 0;
        while let Some(mut around) = runs.next() {
            batch.push(around.clone());
            while let Some(run) = runs.next_if(|run| {
                let joined = around.end.max(run.end) - around.start.min(run.start);
                joined <= LONGEST_READ
                    && joined <= around.end - around.start + run.end - run.start + WIDEST_GAP
            }) {
                around = around.start.min(run.start)..around.end.max(run.end);
                batch.push(run);
            }
            let values = self.whole.read(around.clone())?;
            for run in batch.drain(..) {
                let len = (run.end - run.start) as usize;
                out.copy_from(filled, &values, (run.start - around.start) as usize, len);
                filled += len;
            }
        }
        Ok(out)
    }

    fn stored_elements(&self) -> Result<Option<u64>, TensorError> {
        let last = self.whole.stored_elements()?.saturating_sub(1);
        Ok(self.mapping.is_ascending().then(|| self.mapping.count_before(last) + 1))
    }

    fn parts(&self) -> Vec<TensorHandle> {
        if self.mapping.is_ascending() {
            return Vec::new();
        }
        let mut mapping = self.mapping.clone();
        for (len, stride) in mapping.axes.iter_mut().filter(|axis| axis.1 < 0) {
            mapping.offset += (*len as i64 - 1) * *stride;
            *stride = -*stride;
        }
        vec![self.whole.selected(vec![mapping.len as usize], mapping)]
    }
}

/// A partitioned variable.
#[derive(Debug)]
struct Tiles {
    dtype: DType,
    tiles: Vec<(Mapping, TensorHandle)>,
}

impl Storage for Tiles {
    fn read(&self, elements: Range<u64>) -> Result<Data, TensorError> {
        let mut out = Data::zeros(self.dtype, elements.end - elements.start)?;
        for (mapping, tile) in &self.tiles {
            let inside = mapping.count_before(elements.start)..mapping.count_before(elements.end);
            let values = tile.read(inside.clone())?;
            let mut taken = 0;
            for run in mapping.runs(inside) {
                let len = (run.end - run.start) as usize;
                out.copy_from((run.start - elements.start) as usize, &values, taken, len);
                taken += len;
            }
        }
        Ok(out)
    }

    fn parts(&self) -> Vec<TensorHandle> {
        self.tiles.iter().map(|tile| tile.1.clone()).collect()
    }
}

impl TensorHandle {
    fn selected(&self, dims: Vec<usize>, mapping: Mapping) -> Self {
        self.restored(dims, Selection { whole: self.clone(), mapping })
    }

    /// The elements that `picks` take, one pick per axis and each within it, under new `dims`.
    pub(super) fn picked(&self, picks: &[Pick], dims: Vec<usize>) -> Self {
        self.selected(dims, Mapping::new(self.dims(), picks))
    }

    /// A box of the tensor, with the same rank. Ranges are clamped, and axes without one are whole.
    /// Reading the result reads only what lies in the box.
    pub(crate) fn window(&self, ranges: &[Range<usize>]) -> Self {
        let clamp = |(axis, &size): (usize, &usize)| {
            Pick::from(ranges.get(axis).map_or(0..size, |range| range.start.min(size)..range.end.min(size)))
        };
        let picks: Vec<_> = self.dims().iter().enumerate().map(clamp).collect();
        self.picked(&picks, picks.iter().map(|pick| pick.len).collect())
    }

    /// Reads elements that are stored with the first axis varying fastest.
    pub(super) fn read_column_major(&self) -> Result<Data, TensorError> {
        let mut axes = Vec::new();
        let mut stride = 1i64;
        for &size in self.dims() {
            axes.insert(0, (size as u64, stride));
            stride = stride.wrapping_mul(size as i64);
        }
        self.selected(self.dims().to_vec(), Mapping { offset: 0, axes, len: self.elements() })
            .read(0..u64::MAX)
    }

    /// One tensor out of tiles that cover it, each given with the coordinates of its first element.
    pub(crate) fn tiled(
        dtype: DType,
        shape: &Shape,
        tiles: Vec<(Vec<usize>, Self)>,
    ) -> Result<Self, TensorError> {
        let whole = Self::stored(dtype, shape, Tiles { dtype, tiles: Vec::new() })?;
        let misfit = || TensorError::Invalid(format!("its slices do not make up its shape {shape}"));
        let place = |(corner, tile): (Vec<usize>, Self)| {
            let ends = corner.iter().zip(tile.dims()).zip(whole.dims());
            let picks = ends.map(|((&start, &len), &size)| {
                start.checked_add(len).filter(|&end| end <= size).map(|end| Pick::from(start..end))
            });
            let picks: Vec<_> = picks.collect::<Option<_>>()?;
            let fits = tile.dtype() == dtype && [picks.len(), tile.dims().len()] == [whole.dims().len(); 2];
            fits.then(|| (Mapping::new(whole.dims(), &picks), tile))
        };
        if !cover_once(whole.dims(), &tiles) {
            return Err(misfit());
        }
        let tiles: Vec<_> = tiles.into_iter().map(place).collect::<Option<_>>().ok_or_else(misfit)?;
        if tiles.iter().map(|tile| u128::from(tile.1.elements())).sum::<u128>() != whole.elements().into() {
            return Err(misfit());
        }
        Ok(whole.restored(whole.dims().to_vec(), Tiles { dtype, tiles }))
    }
}

/// Whether tiles neither overlap nor leave a gap. Only then do their volumes add up however each axis is
/// stretched, so one random stretching tells.
fn cover_once(dims: &[usize], tiles: &[(Vec<usize>, TensorHandle)]) -> bool {
    let stretch = foldhash::quality::RandomState::default();
    let volume = |corner: &[usize], dims: &[usize]| {
        let sides = corner.iter().zip(dims).enumerate().map(|(axis, (&start, &len))| {
            let place = |at: usize| Wrapping(u128::from(stretch.hash_one((axis, at))));
            place(start.wrapping_add(len)) - place(start)
        });
        sides.product::<Wrapping<u128>>()
    };
    volume(&vec![0; dims.len()], dims) == tiles.iter().map(|(corner, tile)| volume(corner, tile.dims())).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::Tensor;

    #[test]
    fn tiles_of_columns_read_as_rows() {
        let tile = |corner: [usize; 2], rows: Vec<Vec<i32>>| {
            (corner.to_vec(), TensorHandle::new(Tensor::new(rows).unwrap()))
        };
        let tiles = vec![tile([0, 2], vec![vec![2], vec![5]]), tile([0, 0], vec![vec![0, 1], vec![3, 4]])];
        let whole = TensorHandle::tiled(DType::INT32, &Shape::known(&[2, 3]), tiles.clone()).unwrap();
        assert_eq!(whole.read(1..6).unwrap(), Data::I32(vec![1, 2, 3, 4, 5]));
        assert_eq!(whole.window(&[0..9, 1..3]).read(0..9).unwrap(), Data::I32(vec![1, 2, 4, 5]));
        let overlapping = vec![(vec![0, 1], tiles[0].1.clone()), tiles[1].clone()];
        assert!(TensorHandle::tiled(DType::INT32, &Shape::known(&[2, 3]), overlapping).is_err());
        assert!(TensorHandle::tiled(DType::INT32, &Shape::known(&[2, 4]), tiles).is_err());
    }
}
