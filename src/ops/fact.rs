//! What is known of a tensor without running anything.

use std::iter::zip;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Res;
use super::number::{narrow, view};
use crate::tensor::{DType, Dim, Shape, Tensor};

pub type Ints = SmallVec<i64, 8>;

/// How TensorFlow's importer comes to know a value, which decides where it can use it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) enum Known {
    /// By running a constant subgraph.
    #[default]
    Constant,
    /// It is a partly known shape, from which single dims can be picked.
    ShapeOf,
    /// It was put together from such shapes, and serves only where a shape is asked for.
    AsShape,
}

/// A tensor's dtype, shape and small value, each of which may be known only in part.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Fact {
    pub dtype: DType,
    pub shape: Shape,
    /// The elements, of a fully known shape. Floats are held as the bits of an `f64`.
    pub value: Option<Arc<[Dim]>>,
    pub known: Known,
    /// What a handle stands for: a variable, a list's elements, or a queue's components. For the slice
    /// specs of a restore op, the parts that they name.
    pub held: Option<Arc<[(DType, Shape)]>>,
}

impl Fact {
    pub fn new(dtype: DType, shape: Shape) -> Self {
        Self { dtype, shape, ..Self::default() }
    }

    /// Whether a value of this size is worth following: it could be a shape, or scale one.
    pub fn follows(dtype: DType, elements: u64) -> bool {
        match dtype {
            DType::INT32 | DType::INT64 => elements <= 256,
            DType::FLOAT | DType::DOUBLE | DType::BOOL => elements <= 4,
            _ => false,
        }
    }

    /// All that is worth knowing of a tensor.
    pub fn of(tensor: &Tensor) -> Self {
        Self::of_up_to(tensor, 0)
    }

    /// As [`Self::of`], and with the value of any tensor of fewer than this many elements.
    pub fn of_up_to(tensor: &Tensor, elements: usize) -> Self {
        let mut fact = Self::new(tensor.dtype(), tensor.shape());
        if Self::follows(tensor.dtype(), tensor.len() as u64) || tensor.len() < elements {
            fact.value = match tensor.dtype().is_float() {
                true => {
                    view::<f64>(tensor).ok().map(|all| all.iter().map(|x| Some(x.to_bits() as i64)).collect())
                }
                false => view::<i64>(tensor).ok().map(|all| all.iter().copied().map(Some).collect()),
            };
        }
        fact
    }

    /// The elements, if every one is known.
    pub fn whole(&self) -> Option<Ints> {
        self.value.as_ref().filter(|_| self.known == Known::Constant)?.iter().copied().collect()
    }

    pub fn forget_value(&mut self) {
        (self.value, self.known) = (None, Known::Constant);
    }

    /// The tensor of this dtype and shape with these elements, held as in [`Self::value`].
    pub fn tensor_of(&self, elements: &[i64]) -> Res<Tensor> {
        let dims = self.shape.sizes().ok_or(super::Fault::Unknown)?;
        match self.dtype.is_float() {
            true => {
                narrow(elements.iter().map(|&bits| f64::from_bits(bits as u64)).collect(), self.dtype, dims)
            }
            false => narrow(elements.to_vec(), self.dtype, dims),
        }
    }

    /// The shape of what a handle stands for.
    pub fn held_shape(&self) -> Shape {
        self.held.as_ref().and_then(|held| held.first()).map(|held| held.1.clone()).unwrap_or_default()
    }

    /// What holds whichever of the two a tensor turns out to be.
    pub fn either(&self, other: &Self) -> Self {
        let value = self.value.as_ref().zip(other.value.as_ref()).filter(|_| self.shape == other.shape);
        let held = self.held.as_ref().zip(other.held.as_ref()).filter(|(a, b)| a.len() == b.len());
        Self {
            dtype: self.dtype,
            shape: either_shape(&self.shape, &other.shape),
            value: value
                .map(|(a, b)| common(a, b).collect())
                .filter(|all: &Arc<[Dim]>| all.iter().any(Dim::is_some)),
            known: Known::Constant,
            held: held.map(|(a, b)| zip(&**a, &**b).map(|(a, b)| (a.0, either_shape(&a.1, &b.1))).collect()),
        }
    }

    /// Adds what `shape` says, unless that contradicts what is known.
    pub fn refine(&mut self, shape: &Shape) {
        if shape.rank().is_some()
            && let Some(merged) = self.shape.merge(shape)
        {
            self.shape = merged;
        }
    }
}

fn common<'a>(a: &'a [Dim], b: &'a [Dim]) -> impl Iterator<Item = Dim> + 'a {
    zip(a, b).map(|(a, b)| a.filter(|_| a == b))
}

fn either_shape(a: &Shape, b: &Shape) -> Shape {
    match a.dims().zip(b.dims()) {
        Some((a, b)) if a.len() == b.len() => common(a, b).collect(),
        _ => Shape::UNKNOWN,
    }
}
