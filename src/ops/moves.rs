//! The few ways of moving elements, of any dtype, that all rearranging ops are made of.

use smallvec::SmallVec;

use super::dims::around;
use super::{Res, ensure_runs, invalid};
use crate::tensor::{Data, Element, Tensor, with_data};

/// An index for [`take`] that stands for zeros.
pub const NOTHING: usize = usize::MAX;

/// How far apart neighbours along each axis lie, in row-major order.
pub fn strides(dims: &[usize]) -> Vec<isize> {
    let mut strides = vec![1; dims.len()];
    (1..dims.len()).rev().for_each(|axis| strides[axis - 1] = strides[axis] * dims[axis] as isize);
    strides
}

/// The strides that read `dims` as if they were broadcast to a larger rank.
pub fn broadcast_strides(dims: &[usize], rank: usize) -> Vec<isize> {
    let own = strides(dims).into_iter().zip(dims).map(|(stride, &size)| if size == 1 { 0 } else { stride });
    std::iter::repeat_n(0, rank.saturating_sub(dims.len())).chain(own).collect()
}

/// A walk over `dims` in row-major order that follows two operands, each with its own strides. It
/// goes in runs that are as long as both allow.
pub struct Walk {
    outer: SmallVec<(usize, [isize; 2]), 4>,
    /// The length of each run.
    pub run: usize,
    /// Each operand's stride within a run.
    pub steps: [isize; 2],
}

impl Walk {
    pub fn new(dims: &[usize], strides: [&[isize]; 2]) -> Self {
        let mut outer: SmallVec<(usize, [isize; 2]), 4> = SmallVec::new();
        for (axis, &size) in dims.iter().enumerate().filter(|(_, size)| **size != 1) {
            let steps = strides.map(|strides| strides[axis]);
            match outer.last_mut() {
                Some(last) if last.1 == steps.map(|step| step * size as isize) => {
                    *last = (last.0 * size, steps)
                }
                _ => outer.push((size, steps)),
            }
        }
        let (run, steps) = outer.pop().unwrap_or((1, [1, 1]));
        Self { outer, run, steps }
    }

    /// Calls `visit` with both operands' offsets at the start of each run.
    pub fn each(&self, start: [usize; 2], visit: &mut dyn FnMut(usize, usize)) {
        self.each_inline(start, visit);
    }

    /// As [`Self::each`], compiled anew for a caller whose runs may be too short to repay a call.
    #[inline(always)]
    pub fn each_inline(&self, start: [usize; 2], mut visit: impl FnMut(usize, usize)) {
        if self.run == 0 || self.outer.iter().any(|axis| axis.0 == 0) {
            return;
        }
        let mut place: SmallVec<usize, 4> = smallvec::from_elem(0, self.outer.len());
        let mut at = start.map(|start| start as isize);
        'runs: loop {
            visit(at[0] as usize, at[1] as usize);
            for (place, &(size, steps)) in place.iter_mut().zip(&self.outer).rev() {
                *place += 1;
                let moved = if *place < size { 1 } else { 1 - size as isize };
                at = [at[0] + moved * steps[0], at[1] + moved * steps[1]];
                if *place < size {
                    continue 'runs;
                }
                *place = 0;
            }
            return;
        }
    }
}

/// The tensor of `dims` whose element at each index lies at `start` plus index times `strides`.
pub fn strided(tensor: &Tensor, start: usize, dims: &[usize], strides: &[isize]) -> Res<Tensor> {
    fn copy<T: Element>(all: &[T], start: usize, walk: &Walk, count: usize) -> Vec<T> {
        let mut out = Vec::with_capacity(count);
        walk.each([start; 2], &mut |at, _| match walk.steps[0] {
            1 => out.extend_from_slice(&all[at..at + walk.run]),
            step => out.extend(
                (0..walk.run as isize).map(|index| all[(at as isize + index * step) as usize].clone()),
            ),
        });
        out
    }
    let walk = Walk::new(dims, [strides; 2]);
    let count = dims.iter().product();
    if count == tensor.len() && walk.run == count && walk.steps[0] == 1 {
        return Ok(tensor.reshaped(dims)?);
    }
    let data = with_data!(tensor.data(), all => Element::wrap(copy(all, start, &walk, count)));
    Ok(Tensor::from_data(tensor.dtype(), dims, data)?)
}

/// The block of `dims` that starts at the index `begin`.
pub fn block(tensor: &Tensor, begin: &[usize], dims: &[usize]) -> Res<Tensor> {
    let strides = strides(tensor.dims());
    strided(tensor, offset(begin, &strides), dims, &strides)
}

pub fn offset(index: &[usize], strides: &[isize]) -> usize {
    index.iter().zip(strides).map(|(&index, &stride)| index * stride as usize).sum()
}

/// Changes a tensor's elements, which are copied only if another tensor shares them.
fn edit(tensor: Tensor, change: impl FnOnce(&mut Data) -> Res<()>) -> Res<Tensor> {
    let dtype = tensor.dtype();
    let dims = tensor.dims().to_vec();
    let mut data = tensor.into_data();
    change(&mut data)?;
    Ok(Tensor::from_data(dtype, dims, data)?)
}

fn elements<T: Element>(part: &Tensor) -> Res<&[T]> {
    part.as_slice().ok_or_else(|| invalid("its inputs differ in dtype"))
}

/// The inverse of [`strided`]: `onto`, with the elements of `part` written at those places.
pub fn place(onto: Tensor, part: &Tensor, start: usize, steps: &[isize]) -> Res<Tensor> {
    fn write<T: Element>(out: &mut [T], part: &Tensor, start: usize, walk: &Walk) -> Res<()> {
        let all = elements::<T>(part)?;
        walk.each([start, 0], &mut |to, from| match walk.steps[0] {
            1 => out[to..to + walk.run].clone_from_slice(&all[from..from + walk.run]),
            step => (0..walk.run)
                .for_each(|at| out[(to as isize + at as isize * step) as usize] = all[from + at].clone()),
        });
        Ok(())
    }
    let walk = Walk::new(part.dims(), [steps, &strides(part.dims())]);
    edit(onto, |data| with_data!(data, out => write(out, part, start, &walk)))
}

pub fn transpose(tensor: &Tensor, order: &[usize]) -> Res<Tensor> {
    let own = strides(tensor.dims());
    let (dims, strides): (Vec<_>, Vec<_>) =
        order.iter().map(|&axis| (tensor.dims()[axis], own[axis])).unzip();
    strided(tensor, 0, &dims, &strides)
}

pub fn broadcast_to(tensor: &Tensor, dims: &[usize]) -> Res<Tensor> {
    let fits = tensor.dims().iter().rev().zip(dims.iter().rev()).all(|(&from, &to)| from == 1 || from == to);
    ensure_runs!(
        fits && tensor.dims().len() <= dims.len(),
        "{} cannot be broadcast to {dims:?}",
        tensor.shape()
    );
    strided(tensor, 0, dims, &broadcast_strides(tensor.dims(), dims.len()))
}

/// The tensor of `dims` made of runs of `run` elements, picked by their index.
pub fn take(tensor: &Tensor, picks: &[usize], run: usize, dims: Vec<usize>) -> Res<Tensor> {
    fn copy<T: Element>(all: &[T], picks: &[usize], run: usize) -> Vec<T> {
        let mut out = Vec::with_capacity(picks.len() * run);
        for &pick in picks {
            match pick {
                NOTHING => out.resize(out.len() + run, T::default()),
                _ => out.extend_from_slice(&all[pick * run..][..run]),
            }
        }
        out
    }
    let data = with_data!(tensor.data(), all => Element::wrap(copy(all, picks, run)));
    Ok(Tensor::from_data(tensor.dtype(), dims, data)?)
}

/// The inverse of [`take`]: `onto`, with the runs at `places` replaced by those of `part`.
pub fn put(onto: Tensor, places: &[usize], run: usize, part: &Tensor) -> Res<Tensor> {
    fn write<T: Element>(out: &mut [T], places: &[usize], run: usize, part: &Tensor) -> Res<()> {
        let runs = places.iter().zip(elements::<T>(part)?.chunks(run.max(1)));
        runs.for_each(|(place, new)| out[place * run..][..run].clone_from_slice(new));
        Ok(())
    }
    edit(onto, |data| with_data!(data, out => write(out, places, run, part)))
}

/// `onto`, with the elements of `other` wherever `mask` is set.
pub fn blend(onto: Tensor, mask: &[bool], other: &Tensor) -> Res<Tensor> {
    fn write<T: Element>(out: &mut [T], mask: &[bool], other: &Tensor) -> Res<()> {
        let pairs = out.iter_mut().zip(elements::<T>(other)?).zip(mask);
        pairs.filter(|pair| *pair.1).for_each(|((out, new), _)| out.clone_from(new));
        Ok(())
    }
    edit(onto, |data| with_data!(data, out => write(out, mask, other)))
}

/// Picks these indexes along one axis.
pub fn take_along(tensor: &Tensor, axis: usize, indexes: &[usize]) -> Res<Tensor> {
    let (outer, size, inner) = around(tensor.dims(), axis);
    let mut dims = tensor.dims().to_vec();
    dims[axis] = indexes.len();
    let outer = if dims.contains(&0) { 0 } else { outer };
    let mut picks = Vec::with_capacity(outer * indexes.len());
    (0..outer).for_each(|row| picks.extend(indexes.iter().map(|index| row * size + index)));
    take(tensor, &picks, inner, dims)
}

/// The tensor of `dims` made by cutting each part into `rows` and joining those side by side.
pub fn join(parts: &[&Tensor], rows: usize, dims: Vec<usize>) -> Res<Tensor> {
    fn copy<T: Element>(_: &[T], parts: &[&Tensor], rows: usize) -> Res<Vec<T>> {
        let parts = parts.iter().filter(|part| !part.is_empty()).map(|part| elements::<T>(part));
        let parts = parts.collect::<Res<Vec<_>>>()?;
        let mut out = Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
        for row in 0..if parts.is_empty() { 0 } else { rows } {
            parts.iter().for_each(|part| {
                out.extend_from_slice(&part[row * (part.len() / rows)..][..part.len() / rows])
            });
        }
        Ok(out)
    }
    let first = parts.first().ok_or_else(|| invalid("it has nothing to join"))?;
    let data = with_data!(first.data(), all => Element::wrap(copy(all, parts, rows)?));
    Ok(Tensor::from_data(first.dtype(), dims, data)?)
}

/// The slices of a tensor along its first axis.
pub fn rows(tensor: &Tensor) -> Res<Vec<Tensor>> {
    let (&count, dims) = tensor.dims().split_first().ok_or_else(|| invalid("a scalar has no rows"))?;
    (0..count).map(|row| take(tensor, &[row], dims.iter().product(), dims.to_vec())).collect()
}

/// An index that must lie below `size`.
pub fn checked(index: i64, size: usize) -> Res<usize> {
    let found = usize::try_from(index).ok().filter(|&index| index < size);
    found.ok_or_else(|| invalid(format!("index {index} is not in [0, {size})")))
}
