//! Matrix products, split over the cores.

use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2, Axis, LinalgScalar};
use rayon::prelude::*;

use super::number::Number;
use super::{Res, invalid};
use crate::task::Task;

pub type Matrix<'a, T> = ArrayView2<'a, T>;

/// Below this many multiply-accumulates, waking another thread costs more than it saves.
pub const PARALLEL_WORK: usize = 1 << 19;
/// The most rows between two looks at whether the run was interrupted.
const MOST_ROWS: usize = 1024;

/// A row-major matrix, or with `is_transposed` the transpose of one, as `rows` by `columns`.
pub fn matrix<T>(all: &[T], rows: usize, columns: usize, is_transposed: bool) -> Res<Matrix<'_, T>> {
    let stored = if is_transposed { (columns, rows) } else { (rows, columns) };
    let view = Matrix::from_shape(stored, all).map_err(|error| invalid(error.to_string()))?;
    Ok(if is_transposed { view.reversed_axes() } else { view })
}

pub fn fast_product<T: LinalgScalar>(a: Matrix<T>, b: Matrix<T>, out: &mut [T]) {
    if let Ok(mut out) = ArrayViewMut2::from_shape((a.nrows(), b.ncols()), out) {
        general_mat_mul(T::one(), &a, &b, T::zero(), &mut out);
    }
}

/// For integers, whose sums must wrap.
pub fn plain_product<T: Number>(a: Matrix<T>, b: Matrix<T>, out: &mut [T]) {
    for (row, out) in a.rows().into_iter().zip(out.chunks_mut(b.ncols().max(1))) {
        out.fill(T::ZERO);
        for (&scale, other) in row.iter().zip(b.rows()) {
            out.iter_mut().zip(other).for_each(|(sum, &value)| *sum = sum.plus(scale.times(value)));
        }
    }
}

/// Writes `a` times `b` to `out`, on every core if that pays.
pub fn multiply<T: Number>(a: Matrix<T>, b: Matrix<T>, out: &mut [T], task: &Task) {
    let (rows, columns) = (a.nrows(), b.ncols());
    if out.len().saturating_mul(a.ncols()) < PARALLEL_WORK {
        return T::product(a, b, out);
    }
    let threads = rayon::current_num_threads();
    if rows >= columns || rows > MOST_ROWS {
        let step = rows.div_ceil(threads).min(MOST_ROWS);
        return out.par_chunks_mut(step * columns).enumerate().for_each(|(block, out)| {
            if !task.is_cancelled() {
                T::product(
                    a.slice_axis(Axis(0), (block * step..rows.min((block + 1) * step)).into()),
                    b,
                    out,
                );
            }
        });
    }
    // Each thread packs all of the operand that is not split, so the larger one is split.
    let step = columns.div_ceil(threads).min(4 * MOST_ROWS);
    let strips: Vec<_> = b.axis_chunks_iter(Axis(1), step).collect();
    let strip = |b: Matrix<T>| {
        let mut part = vec![T::ZERO; rows * b.ncols()];
        if !task.is_cancelled() {
            T::product(a, b, &mut part);
        }
        part
    };
    let parts: Vec<_> = strips.into_par_iter().map(strip).collect();
    for (index, part) in parts.iter().enumerate() {
        for (out, row) in out.chunks_mut(columns).zip(part.chunks(part.len() / rows)) {
            out[index * step..][..row.len()].copy_from_slice(row);
        }
    }
}
