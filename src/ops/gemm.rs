//! Matrix products, split over the cores.

use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2, Axis, LinalgScalar};
use rayon::prelude::*;

use super::number::Number;
use super::{Res, invalid};
use crate::task::Task;

pub type Matrix<'a, T> = ArrayView2<'a, T>;
pub type MatrixMut<'a, T> = ArrayViewMut2<'a, T>;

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

/// A row-major matrix to be written, with rows of this length.
pub fn matrix_mut<T>(all: &mut [T], columns: usize) -> Res<MatrixMut<'_, T>> {
    MatrixMut::from_shape((all.len() / columns.max(1), columns), all)
        .map_err(|error| invalid(error.to_string()))
}

pub fn fast_product<T: LinalgScalar>(a: Matrix<T>, b: Matrix<T>, mut out: MatrixMut<T>) {
    general_mat_mul(T::one(), &a, &b, T::zero(), &mut out);
}

/// For integers, whose sums must wrap.
pub fn plain_product<T: Number>(a: Matrix<T>, b: Matrix<T>, mut out: MatrixMut<T>) {
    for (row, mut out) in a.rows().into_iter().zip(out.rows_mut()) {
        out.fill(T::ZERO);
        for (&scale, other) in row.iter().zip(b.rows()) {
            out.zip_mut_with(&other, |sum, &value| *sum = sum.plus(scale.times(value)));
        }
    }
}

/// Writes `a` times `b` to `out`, on every core if that pays.
pub fn multiply<T: Number>(a: Matrix<T>, b: Matrix<T>, mut out: MatrixMut<T>, task: &Task) {
    let (rows, columns) = out.dim();
    if out.len().saturating_mul(a.ncols()) < PARALLEL_WORK {
        return T::product(a, b, out);
    }
    // Each thread packs all of the operand that is not split, so the larger one is split.
    let threads = rayon::current_num_threads();
    let by_rows = rows >= columns || rows > MOST_ROWS;
    let (split, axis, step) = match by_rows {
        true => (a.view(), Axis(0), rows.div_ceil(threads).min(MOST_ROWS)),
        false => (b.view(), Axis(1), columns.div_ceil(threads).min(4 * MOST_ROWS)),
    };
    let strips: Vec<_> =
        split.axis_chunks_iter(axis, step).zip(out.axis_chunks_iter_mut(axis, step)).collect();
    strips.into_par_iter().filter(|_| !task.is_cancelled()).for_each(|(strip, out)| match by_rows {
        true => T::product(strip, b, out),
        false => T::product(a, strip, out),
    });
}
