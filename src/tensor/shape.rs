//! Shapes that may be only partly known.

use std::fmt::{self, Write};

use smallvec::SmallVec;

use super::Dim;
use crate::proto::attr_value::Value;
use crate::proto::{AttrValue, TensorShapeProto, tensor_shape_proto};

/// A shape whose rank, or any of whose dims, may be unknown. It displays as `[?,224,3]` or
/// `[batch,224,3]`, or as `<unknown>` if even the rank is unknown, which is the default. Its JSON has
/// only numbers and nulls; that of [`Self::dims`] has the formulas too.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Shape(Option<SmallVec<Dim, 4>>);

impl Shape {
    /// The shape of which nothing is known.
    pub const UNKNOWN: Self = Self(None);

    /// The shape of rank 0.
    pub fn scalar() -> Self {
        Self(Some(SmallVec::new()))
    }

    /// A shape whose dims are all known.
    pub fn known(dims: &[usize]) -> Self {
        dims.iter().map(|&size| i64::try_from(size).ok()).collect()
    }

    /// The dims, if the rank is known.
    pub fn dims(&self) -> Option<&[Dim]> {
        self.0.as_deref()
    }

    /// The number of dims, if known.
    pub fn rank(&self) -> Option<usize> {
        self.dims().map(<[Dim]>::len)
    }

    /// The sizes, if all are known.
    pub fn sizes(&self) -> Option<Vec<usize>> {
        self.dims()?.iter().map(|&dim| usize::try_from(dim.known()?).ok()).collect()
    }

    /// The number of elements, if all dims are known and it fits an int64.
    pub fn elements(&self) -> Option<u64> {
        let count = self.dims()?.iter().try_fold(1i64, |count, &dim| count.checked_mul(dim.known()?))?;
        u64::try_from(count).ok()
    }

    /// The same shape, with every name and formula as an unknown dim.
    pub fn without_names(&self) -> Self {
        self.dims().map_or(Self::UNKNOWN, |dims| dims.iter().map(|dim| dim.known()).collect())
    }

    /// What is known from both shapes, or `None` if they conflict.
    pub fn merge(&self, other: &Self) -> Option<Self> {
        match (self.dims(), other.dims()) {
            (None, _) => Some(other.clone()),
            (_, None) => Some(self.clone()),
            (Some(a), Some(b)) if a.len() != b.len() => None,
            (Some(a), Some(b)) => std::iter::zip(a, b)
                .map(|(&a, &b)| a.known().zip(b.known()).is_none_or(|(a, b)| a == b).then(|| a.or(b)))
                .collect(),
        }
    }
}

impl FromIterator<Dim> for Shape {
    fn from_iter<I: IntoIterator<Item = Dim>>(dims: I) -> Self {
        Self(Some(dims.into_iter().collect()))
    }
}

impl FromIterator<Option<i64>> for Shape {
    fn from_iter<I: IntoIterator<Item = Option<i64>>>(sizes: I) -> Self {
        sizes.into_iter().map(Dim::from).collect()
    }
}

impl From<&TensorShapeProto> for Shape {
    fn from(proto: &TensorShapeProto) -> Self {
        if proto.unknown_rank {
            return Self::UNKNOWN;
        }
        proto.dim.iter().map(|dim| Some(dim.size).filter(|&size| size >= 0)).collect()
    }
}

impl From<&Shape> for TensorShapeProto {
    fn from(shape: &Shape) -> Self {
        let dim =
            |size: &Dim| tensor_shape_proto::Dim { size: size.known().unwrap_or(-1), name: String::new() };
        Self {
            dim: shape.dims().unwrap_or_default().iter().map(dim).collect(),
            unknown_rank: shape.0.is_none(),
        }
    }
}

impl From<&Shape> for AttrValue {
    fn from(shape: &Shape) -> Self {
        Value::Shape(shape.into()).into()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some(dims) = self.dims() else { return f.pad("<unknown>") };
        let mut text = String::from("[");
        for (axis, dim) in dims.iter().enumerate() {
            text.extend((axis > 0).then_some(','));
            write!(text, "{dim}")?;
        }
        f.pad(&(text + "]"))
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl serde::Serialize for Shape {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.without_names().dims().serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_refines_or_conflicts() {
        let rows: Shape = [Some(2), None].into_iter().collect();
        let columns: Shape = [None, Some(3)].into_iter().collect();
        assert_eq!(rows.merge(&columns), Some(Shape::known(&[2, 3])));
        assert_eq!(Shape::UNKNOWN.merge(&rows).unwrap().to_string(), "[2,?]");
        assert_eq!(rows.merge(&Shape::known(&[3, 3])), None);
        assert_eq!(rows.merge(&Shape::scalar()), None);
    }
}
