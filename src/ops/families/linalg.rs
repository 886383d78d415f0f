//! Matrix products, and the shapes of other linear algebra.

use super::prelude::*;
use crate::ops::numeric::gemm::Weights;
use crate::ops::product::{Left, every};
use crate::schema::Attrs;

pub static ROWS: &[Row] = &[
    op("MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 SparseMatMul", product_shape)
        .run(product)
        .with_tail()
        .scratch(Scratch::Widened)
        .splits(Split::Axes(product_axis))
        .costs(cost),
    op("_FusedMatMul", product_shape)
        .run(|call| product(call).and_then(|out| super::nn::fused_tail(call, out)))
        .splits(Split::Axes(super::nn::fused_axis))
        .scratch(Scratch::Widened)
        .costs(cost),
    like("Cholesky MatrixInverse MatrixExponential MatrixLogarithm MatrixSquareRoot", "[A,n,n] -> [A,n,n]"),
    like("MatrixDeterminant LogMatrixDeterminant", "[A,n,n] -> A"),
    like("MatrixSolve", "[A,n,n] [A,n,k] -> [A,n,k]"),
    like("MatrixSolveLs", "![A,m,n] [A,m,k] -> [A,n,k]"),
    op("MatrixTriangularSolve", |site| {
        let a = site.at_least(0, 2)?;
        let b = site.at_least(1, 2)?;
        let size = dims::same(dims::same(a[a.len() - 2], a[a.len() - 1])?, b[b.len() - 2])?;
        let batch = dims::broadcast(&shape(&a[..a.len() - 2]), &shape(&b[..b.len() - 2]))?;
        Ok(dims::chain(&batch, &shape([size, b[b.len() - 1]])))
    }),
    like("Lu", "[A,n,n] -> [A,n,n] [A,n]"),
    each("Qr Svd SelfAdjointEigV2 Eig", factors),
    like("Diag", "!A -> [A,A]"),
    like("Cross", "!A A -> A"),
];

/// Whether each side is to be transposed.
fn flips(attrs: Attrs) -> [bool; 2] {
    let flag = |a, b| crate::ops::flag(attrs, a) || crate::ops::flag(attrs, b);
    [flag("transpose_a", "adj_x"), flag("transpose_b", "adj_y")]
}

/// The batch dims, rows and columns of one side.
fn side(site: &Site, index: usize) -> Res<(Shape, Dim, Dim)> {
    let whole = if site.op.starts_with("Batch") {
        site.shape(index).clone()
    } else {
        shape(site.ranked::<2>(index)?)
    };
    dims::at_least(&whole, 2)?;
    Ok(match whole.dims() {
        Some([batch @ .., rows, columns]) if flips(site.attrs)[index] => (shape(batch), *columns, *rows),
        Some([batch @ .., rows, columns]) => (shape(batch), *rows, *columns),
        _ => (Shape::UNKNOWN, Unknown, Unknown),
    })
}

pub fn product_shape(site: &Site) -> Res<Shape> {
    let (a, rows, left) = side(site, 0)?;
    let (b, right, columns) = side(site, 1)?;
    let batch = if site.op == "BatchMatMul" {
        dims::merge(&a, &b)?
    } else {
        dims::same(left, right).and(dims::broadcast(&a, &b))?
    };
    dims::same(left, right)?;
    Ok(dims::chain(&batch, &shape([rows, columns])))
}

pub fn cost(site: &Site) -> Option<i64> {
    let summed = side(site, 0).ok()?.2.or(side(site, 1).ok()?.1);
    (dims::product(site.outputs[0].shape.dims()?) * summed).known()
}

/// Batch dims pass through a product, and so do the rows of its left side.
fn product_axis(site: &Site, input: usize, axis: usize) -> Option<usize> {
    let rank = site.shape(input).rank()?;
    let is_kept = axis + 2 < rank || input == 0 && axis + 2 == rank && !flips(site.attrs)[0];
    is_kept.then_some(axis + site.outputs[0].shape.rank()? - rank)
}

fn product(call: &mut Call) -> Res<Tensor> {
    let [is_left_flipped, is_right_flipped] = flips(call.attrs);
    let mut left = call.tensor(0)?.clone();
    if is_left_flipped {
        call.reserve(left.dtype(), left.dims())?;
        let rank = left.dims().len();
        left = moves::transpose(&left, &(0..rank - 2).chain([rank - 1, rank - 2]).collect::<Vec<_>>())?;
    }
    let right = call.value(1)?;
    multiply(call, &left, (right, right.dims()?), is_right_flipped, call.dims()?)
}

/// Multiplies the matrices of two tensors whose batch dims broadcast to those of `dims`. The right one
/// is taken to have the dims that come with it.
pub(super) fn multiply(
    call: &Call,
    left: &Tensor,
    (right, right_dims): (&Value, &[usize]),
    is_right_flipped: bool,
    dims: Vec<usize>,
) -> Res<Tensor> {
    let [ref batch @ .., rows, columns] = dims[..] else { return Err(Fault::Unknown) };
    let depth = left.dims()[left.dims().len() - 1];
    let weights = Weights::matrix(depth, columns, is_right_flipped);
    let starts = &every(depth);
    let batches = [left.dims(), right_dims].map(|dims| &dims[..dims.len() - 2]);
    if depth == 0 {
        return zeros(call.dtype(), dims);
    }
    with_number!(call.dtype(), T => {
        let all = view::<T>(left)?;
        let mut out = vec![T::ZERO; dims.iter().product()];
        if batches[1].iter().all(|&size| size == 1) {
            let left = Left { all: &all, parts: &[0], run: depth, starts };
            call.multiply(&left, &call.packed(right, weights)?, &mut out)?;
            return narrow(out, call.dtype(), dims);
        }
        let pairs = pairs(call, batch, batches)?;
        let others = view::<T>(right.tensor()?)?;
        let threads = call.threads(out.len().saturating_mul(depth)).min(pairs.len());
        call.machine.afford((threads * size_of::<T>()).saturating_mul(weights.packed_len()) as u64)?;
        call.in_blocks(&mut out, rows * columns, depth, &|first, out| {
            for (out, &(own, other)) in out.chunks_mut(rows * columns).zip(&pairs[first..]) {
                let other = &others[other * depth * columns..];
                let panels: Vec<_> = (0..weights.panels()).map(|index| weights.panel(other, index)).collect();
                let left = Left { all: &all[own * rows * depth..], parts: &[0], run: depth, starts };
                call.multiply(&left, &panels, out)?;
            }
            Ok(())
        })?;
        narrow(out, call.dtype(), dims)
    })
}

/// For each matrix of the result, the index of one on each side.
fn pairs(call: &Call, batch: &[usize], sides: [&[usize]; 2]) -> Res<Vec<(usize, usize)>> {
    let strides = sides.map(|side| moves::broadcast_strides(side, batch.len()));
    let count = batch.iter().product();
    call.machine.afford_tensor(DType::INT64, &[count, 2])?;
    let walk = moves::Walk::new(batch, [&strides[0], &strides[1]]);
    let mut pairs = Vec::with_capacity(count);
    let steps = walk.steps.map(|step| step as usize);
    walk.each([0, 0], &mut |a, b| {
        pairs.extend((0..walk.run).map(|at| (a + at * steps[0], b + at * steps[1])))
    });
    Ok(pairs)
}

fn factors(site: &mut Site) -> Res<()> {
    let [batch @ .., rows, columns] = site.at_least(0, 2)? else { return Ok(()) };
    let rows = *rows;
    let columns = *columns;
    let is_full = site.flag("full_matrices");
    let least = rows.min(columns);
    let of = |dims: &[Dim]| shape([batch, dims].concat());
    let none = Shape::known(&[0]);
    let (left, right) = if is_full { (rows, columns) } else { (least, least) };
    let shapes = match site.op {
        "Qr" => vec![of(&[rows, left]), of(&[left, columns])],
        "Svd" if site.flag("compute_uv") => vec![of(&[least]), of(&[rows, left]), of(&[columns, right])],
        "Svd" => vec![of(&[least]), none.clone(), none],
        _ => {
            let size = dims::same(rows, columns)?;
            vec![of(&[size]), if site.flag("compute_v") { of(&[size, size]) } else { none }]
        }
    };
    site.set_from(0, shapes);
    Ok(())
}
