//! Matrix products, and the shapes of other linear algebra.

use rayon::prelude::*;

use super::prelude::*;
use crate::ops::gemm::{self, PARALLEL_WORK, matrix, matrix_mut};
use crate::schema::Attrs;

pub static ROWS: &[Row] = &[
    op("MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 SparseMatMul", product_shape)
        .run(product)
        .scratch(Scratch::Widened)
        .costs(cost),
    op("_FusedMatMul", product_shape)
        .run(|call| product(call).and_then(|out| super::nn::fused_tail(call, out)))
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

fn product(call: &mut Call) -> Res<Tensor> {
    multiply(call, [call.tensor(0)?, call.tensor(1)?], flips(call.attrs), call.dims()?)
}

/// Multiplies the matrices of two tensors whose batch dims broadcast to those of `dims`.
pub(super) fn multiply(call: &Call, sides: [&Tensor; 2], flips: [bool; 2], dims: Vec<usize>) -> Res<Tensor> {
    let [ref batch @ .., rows, columns] = dims[..] else { return Err(Fault::Unknown) };
    let depth = sides[0].dims()[sides[0].dims().len() - 1 - usize::from(flips[0])];
    let strides =
        sides.map(|side| moves::broadcast_strides(&side.dims()[..side.dims().len() - 2], batch.len()));
    let count = batch.iter().product();
    call.machine.afford_tensor(DType::INT64, &[count, 2])?;
    let walk = moves::Walk::new(batch, [&strides[0], &strides[1]]);
    let mut pairs = Vec::with_capacity(count);
    let steps = walk.steps.map(|step| step as usize);
    walk.each([0, 0], &mut |a, b| {
        pairs.extend((0..walk.run).map(|at| (a + at * steps[0], b + at * steps[1])))
    });
    let task = &call.machine.task;
    with_number!(call.dtype(), T => {
        let a = view::<T>(sides[0])?;
        let b = view::<T>(sides[1])?;
        let mut out = vec![T::ZERO; pairs.len() * rows * columns];
        let one = |(out, &(a_at, b_at)): (&mut [T], &(usize, usize))| {
            let a = matrix(&a[a_at * rows * depth..][..rows * depth], rows, depth, flips[0])?;
            let b = matrix(&b[b_at * depth * columns..][..depth * columns], depth, columns, flips[1])?;
            gemm::multiply(a, b, matrix_mut(out, columns)?, task);
            Ok::<_, Fault>(task.advance(0)?)
        };
        if pairs.len() > 1 && out.len().saturating_mul(depth) >= PARALLEL_WORK {
            out.par_chunks_mut(rows * columns).zip(&pairs).try_for_each(one)?;
        } else {
            out.chunks_mut(rows * columns).zip(&pairs).try_for_each(one)?;
        }
        narrow(out, call.dtype(), dims)
    })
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
