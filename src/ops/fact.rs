//! What is known of a tensor without running anything.

use std::iter::zip;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Res;
use super::number::{narrow, view};
use crate::tensor::{DType, Dim, Formula, Shape, Tensor};

pub type Ints = SmallVec<i64, 8>;

/// How TensorFlow's importer comes to know a value, which decides where it can use it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) enum Provenance {
    /// By running a constant subgraph.
    #[default]
    Constant,
    /// It is a partly known shape, from which single dims can be picked.
    ShapeOf,
    /// It was put together from such shapes, and serves only where a shape is asked for.
    AsShape,
}

/// One element of a small tensor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Element {
    Unknown,
    /// An integer or a bool.
    Int(i64),
    /// The bits of an `f64`, which can be hashed.
    Float(u64),
    /// An integer that follows from the sizes of the inputs.
    Formula(Formula),
}

impl Element {
    pub fn int(self) -> Option<i64> {
        if let Self::Int(value) = self { Some(value) } else { None }
    }

    pub fn number(self) -> Option<f64> {
        match self {
            Self::Float(bits) => Some(f64::from_bits(bits)),
            _ => self.int().map(|value| value as f64),
        }
    }

    /// Whether it is the same on every run.
    pub fn is_constant(self) -> bool {
        matches!(self, Self::Int(_) | Self::Float(_))
    }

    /// An integer as a size, which may yet be negative.
    pub fn to_dim(self) -> Dim {
        if let Self::Formula(formula) = self { Dim::Formula(formula) } else { self.int().into() }
    }
}

impl From<Dim> for Element {
    fn from(dim: Dim) -> Self {
        match dim {
            Dim::Unknown => Self::Unknown,
            Dim::Known(size) => Self::Int(size),
            Dim::Formula(formula) => Self::Formula(formula),
        }
    }
}

/// What is known of the items of a tensor list, or of a TensorArray at one of its flow values.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct ListFact {
    pub length: Dim,
    /// What holds for every item that has been written; `None` while there is none.
    pub written: Option<Shape>,
}

impl ListFact {
    /// What holds whichever of the two a list turns out to be.
    pub fn either(&self, other: &Self) -> Self {
        let written = self.written.iter().chain(&other.written).cloned().reduce(|a, b| either_shape(&a, &b));
        Self { length: if self.length == other.length { self.length } else { Dim::Unknown }, written }
    }
}

/// A tensor's dtype, shape and small value, each of which may be known only in part.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Fact {
    pub dtype: DType,
    pub shape: Shape,
    /// The elements, of a fully known shape.
    pub value: Option<Arc<[Element]>>,
    pub provenance: Provenance,
    /// What a handle stands for: a variable, a list's elements, or a queue's components. For the slice
    /// specs of a restore op, the parts that they name.
    pub held: Option<Arc<[(DType, Shape)]>>,
    pub list: Option<Arc<ListFact>>,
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
                true => view::<f64>(tensor)
                    .ok()
                    .map(|all| all.iter().map(|x| Element::Float(x.to_bits())).collect()),
                false => view::<i64>(tensor).ok().map(|all| all.iter().copied().map(Element::Int).collect()),
            };
        }
        fact
    }

    /// The elements, if every one is a constant.
    pub fn constants(&self) -> Option<&[Element]> {
        let elements = self.value.as_deref().filter(|_| self.provenance == Provenance::Constant)?;
        elements.iter().all(|element| element.is_constant()).then_some(elements)
    }

    /// The elements, if they are constant integers.
    pub fn ints(&self) -> Option<Ints> {
        self.constants().filter(|_| !self.dtype.is_float())?.iter().map(|element| element.int()).collect()
    }

    pub fn forget_value(&mut self) {
        self.value = None;
        self.provenance = Provenance::Constant;
    }

    /// The tensor of this dtype and shape with these elements. One that is not a constant reads as 1.
    pub fn tensor_of(&self, elements: &[Element]) -> Res<Tensor> {
        let dims = self.shape.sizes().ok_or(super::Fault::Unknown)?;
        match self.dtype.is_float() {
            true => narrow(elements.iter().map(|x| x.number().unwrap_or(1.0)).collect(), self.dtype, dims),
            false => narrow(elements.iter().map(|x| x.int().unwrap_or(1)).collect(), self.dtype, dims),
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
                .map(|(a, b)| common(a, b, Element::Unknown).collect())
                .filter(|all: &Arc<[Element]>| all.iter().any(|&element| element != Element::Unknown)),
            provenance: Provenance::Constant,
            list: self.list.as_ref().zip(other.list.as_ref()).map(|(a, b)| a.either(b).into()),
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

fn common<T: Copy + PartialEq>(a: &[T], b: &[T], unknown: T) -> impl Iterator<Item = T> {
    zip(a, b).map(move |(&a, &b)| if a == b { a } else { unknown })
}

fn either_shape(a: &Shape, b: &Shape) -> Shape {
    match a.dims().zip(b.dims()) {
        Some((a, b)) if a.len() == b.len() => common(a, b, Dim::Unknown).collect(),
        _ => Shape::UNKNOWN,
    }
}
