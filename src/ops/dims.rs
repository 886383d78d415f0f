//! Arithmetic on dims and shapes that may be unknown. Conflicts are worded as TensorFlow words them.

use std::iter::zip;

use super::{Fault, Res, ensure_imports};
use crate::tensor::Dim::{self, Known, Unknown};
use crate::tensor::Shape;

/// TensorFlow's limit on a tensor's rank.
pub const MOST_DIMS: usize = 254;

/// Dims that a rule is working on.
pub type Dims = smallvec::SmallVec<Dim, 6>;

pub fn shape(dims: impl AsRef<[Dim]>) -> Shape {
    dims.as_ref().iter().copied().collect()
}

/// The shape of this rank whose dims are all unknown.
pub fn of_rank(rank: Dim) -> Shape {
    match rank.known().and_then(|rank| usize::try_from(rank).ok()) {
        Some(rank @ ..=MOST_DIMS) => std::iter::repeat_n(Unknown, rank).collect(),
        _ => Shape::UNKNOWN,
    }
}

/// One shape's dims followed by another's.
pub fn chain(a: &Shape, b: &Shape) -> Shape {
    a.dims().zip(b.dims()).map(|(a, b)| a.iter().chain(b).copied().collect()).unwrap_or_default()
}

/// The dims after the first `count`.
pub fn skip(of: &Shape, count: usize) -> Shape {
    of.dims().and_then(|dims| dims.get(count..)).map(shape).unwrap_or_default()
}

/// A value as a size. Ops take a negative one for an unknown size.
pub fn unless_negative(size: Dim) -> Dim {
    if let Known(..0) = size { Unknown } else { size }
}

/// A shape's rank, as a size.
pub fn rank_of(shape: &Shape) -> Dim {
    shape.rank().map(|rank| rank as i64).into()
}

pub fn product(dims: &[Dim]) -> Dim {
    dims.iter().fold(Known(1), |product, &dim| product * dim)
}

/// Subtracts, where the result must not be negative.
pub fn sub(a: Dim, b: Dim) -> Res<Dim> {
    if let (Known(a), Known(b)) = (a, b) {
        ensure_imports!(a >= b, "Negative dimension size caused by subtracting {b} from {a}");
    }
    Ok(a - b)
}

/// Divides with no remainder.
pub fn div(a: Dim, b: Dim) -> Res<Dim> {
    if let (Known(a), Known(b)) = (a, b) {
        ensure_imports!(b > 0, "Divisor must be positive but is {b}");
        ensure_imports!(a % b == 0, "Dimension size must be evenly divisible by {b} but is {a}");
    }
    Ok(a.exact_div(b))
}

/// What is known of two dims that must be equal.
pub fn same(a: Dim, b: Dim) -> Res<Dim> {
    if let (Known(a), Known(b)) = (a, b) {
        ensure_imports!(a == b, "Dimensions must be equal, but are {a} and {b}");
    }
    Ok(a.or(b))
}

pub fn exactly(dim: Dim, size: i64) -> Res<()> {
    ensure_imports!(dim.known().is_none_or(|dim| dim == size), "Dimension must be {size} but is {dim}");
    Ok(())
}

/// What is known of two shapes that must be equal.
pub fn merge(a: &Shape, b: &Shape) -> Res<Shape> {
    if a == b {
        return Ok(a.clone());
    }
    if let Some((left, right)) = a.dims().zip(b.dims()) {
        ensure_imports!(
            left.len() == right.len(),
            "Shapes must be equal rank, but are {} and {}",
            left.len(),
            right.len()
        );
        for (index, (x, y)) in zip(left, right)
            .enumerate()
            .filter_map(|(index, (x, y))| Some((index, x.known().zip(y.known())?)))
        {
            ensure_imports!(
                x == y,
                "Dimension {index} in both shapes must be equal, but are {x} and {y}. Shapes are {a} and {b}."
            );
        }
    }
    Ok(a.merge(b).unwrap_or_default())
}

pub fn has_rank(of: &Shape, rank: usize) -> Res<()> {
    let found = of.rank().unwrap_or(rank);
    ensure_imports!(found == rank, "Shape must be rank {rank} but is rank {found}");
    Ok(())
}

/// The dims of a shape that must have this rank.
pub fn ranked(of: &Shape, rank: usize) -> Res<Dims> {
    has_rank(of, rank)?;
    match of.dims() {
        Some(dims) => Ok(Dims::from(dims)),
        None if rank > MOST_DIMS => Err(Fault::Unknown),
        None => Ok(smallvec::from_elem(Unknown, rank)),
    }
}

pub fn at_least(of: &Shape, least: usize) -> Res<()> {
    let rank = of.rank().unwrap_or(least);
    ensure_imports!(rank >= least, "Shape must be at least rank {least} but is rank {rank}");
    Ok(())
}

/// The shape that two broadcast to.
pub fn broadcast(a: &Shape, b: &Shape) -> Res<Shape> {
    if a == b {
        return Ok(a.clone());
    }
    let Some((a, b)) = a.dims().zip(b.dims()) else { return Ok(Shape::UNKNOWN) };
    let rank = a.len().max(b.len());
    let at =
        |dims: &[Dim], axis: usize| (axis + dims.len()).checked_sub(rank).map_or(Known(1), |at| dims[at]);
    (0..rank)
        .map(|axis| match (at(a, axis), at(b, axis)) {
            (a @ Known(x), b @ Known(y)) if x != 1 && y != 1 => same(a, b),
            (a, b) => Ok(a.broadcast(b)),
        })
        .collect()
}

/// An axis that may count from the end, if it lies within the rank.
pub fn axis_in(axis: i64, rank: usize) -> Option<usize> {
    usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok().filter(|&axis| axis < rank)
}

/// As [`axis_in`], for an op whose importer does not check it.
pub fn axis(axis: i64, rank: usize) -> Res<usize> {
    axis_in(axis, rank).ok_or_else(|| super::invalid(format!("axis {axis} is out of range for rank {rank}")))
}

/// The number of elements before an axis, along it, and after it.
pub fn around(dims: &[usize], axis: usize) -> (usize, usize, usize) {
    (dims[..axis].iter().product(), dims[axis], dims[axis + 1..].iter().product())
}

/// Refuses a stored shape that the importer cannot read.
pub fn check_shape(proto: &crate::proto::TensorShapeProto) -> Res<()> {
    ensure_imports!(
        !proto.unknown_rank || proto.dim.is_empty(),
        "An unknown shape must not have any dimensions set."
    );
    let text = || {
        let size = |size: i64| if size == -1 { "?".into() } else { size.to_string() };
        proto.dim.iter().map(|dim| size(dim.size)).collect::<Vec<_>>().join(",")
    };
    ensure_imports!(
        proto.dim.iter().all(|dim| dim.size >= -1),
        "Shape [{}] has dimensions with values below -1 (where -1 means unknown)",
        text()
    );
    Ok(())
}
