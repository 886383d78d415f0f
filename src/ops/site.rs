//! What a shape rule sees of a node.

use super::dims::{self, of_rank};
use super::fact::{Element, Ints, Provenance};
use super::{Fact, Fault, Res, ensure_imports};
use crate::proto::attr_value::Value;
use crate::schema::{Attrs, Signature};
use crate::tensor::{DType, Dim, Shape};

/// A count attr may claim billions of outputs; a node with more than this gets no rule.
pub(crate) const MOST_OUTPUTS: usize = 1 << 17;

/// Whether a rule can be applied to a node with this signature and this many inputs.
pub(crate) fn fits_signature(signature: &Signature, inputs: usize) -> bool {
    signature.inputs.len() == inputs && signature.outputs.len() <= MOST_OUTPUTS
}

static UNKNOWN: Fact = Fact {
    dtype: DType::INVALID,
    shape: Shape::UNKNOWN,
    value: None,
    provenance: Provenance::Constant,
    held: None,
    list: None,
};

/// How much a rule may know.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum View {
    /// All that can be worked out.
    Precise,
    /// No more than TensorFlow's importer does, so that every conflict is one that it reports.
    Importer,
}

/// One node, with the facts of its inputs and those of its outputs so far.
pub(crate) struct Site<'a> {
    pub op: &'a str,
    pub attrs: Attrs<'a>,
    pub inputs: &'a [&'a Fact],
    pub outputs: &'a mut [Fact],
    pub view: View,
    /// The GraphDef version that wrote the node.
    pub producer: i32,
}

impl<'a> Site<'a> {
    /// Fills `outputs` with their dtypes. The inputs must have passed [`fits_signature`].
    pub fn new(
        op: &'a str,
        attrs: Attrs<'a>,
        signature: &Signature,
        inputs: &'a [&'a Fact],
        outputs: &'a mut Vec<Fact>,
    ) -> Self {
        outputs.clear();
        outputs.reserve(signature.outputs.len());
        signature.outputs.dtypes().for_each(|dtype| outputs.push(Fact::new(dtype.base(), Shape::UNKNOWN)));
        Self { op, attrs, inputs, outputs, view: View::Precise, producer: i32::MAX }
    }

    pub(super) fn is_precise(&self) -> bool {
        self.view == View::Precise
    }

    /// Stops here in the importer's view, since TensorFlow works out no more than this.
    pub(super) fn beyond_importer(&self) -> Res<()> {
        if self.is_precise() { Ok(()) } else { Err(Fault::Unknown) }
    }

    pub(super) fn input(&self, index: usize) -> &'a Fact {
        self.inputs.get(index).copied().unwrap_or(&UNKNOWN)
    }

    pub(super) fn shape(&self, index: usize) -> &'a Shape {
        &self.input(index).shape
    }

    /// An input's dims. The rule stops if its rank is unknown.
    pub(super) fn dims(&self, index: usize) -> Res<&'a [Dim]> {
        self.shape(index).dims().ok_or(Fault::Unknown)
    }

    /// The dims of an input that must have this rank.
    pub(super) fn ranked<const RANK: usize>(&self, index: usize) -> Res<[Dim; RANK]> {
        dims::has_rank(self.shape(index), RANK)?;
        Ok(self.shape(index).dims().and_then(|dims| dims.try_into().ok()).unwrap_or([Dim::Unknown; RANK]))
    }

    /// The dims of an input that must have at least this rank. The rule stops if that is unknown.
    pub(super) fn at_least(&self, index: usize, least: usize) -> Res<&'a [Dim]> {
        dims::at_least(self.shape(index), least)?;
        self.dims(index)
    }

    pub(super) fn at_most(&self, index: usize, most: usize) -> Res<()> {
        let rank = self.shape(index).rank().unwrap_or(0);
        ensure_imports!(rank <= most, "Shape must be at most rank {most} but is rank {rank}");
        Ok(())
    }

    /// An integer input's elements, if all are known.
    pub(super) fn ints(&self, index: usize) -> Option<Ints> {
        self.input(index).ints()
    }

    /// An integer input's only element, if it is a constant.
    pub(super) fn int(&self, index: usize) -> Option<i64> {
        self.only_element(index).known()
    }

    /// An integer input's only element, as far as it is known.
    pub(super) fn only_element(&self, index: usize) -> Dim {
        let is_single = self.input(index).value.as_ref().is_some_and(|all| all.len() == 1);
        if is_single { self.element(index, 0) } else { Dim::Unknown }
    }

    /// The value of an input that must be a scalar if it is a constant.
    pub(super) fn scalar(&self, index: usize) -> Res<Dim> {
        let rank = self.shape(index).rank().unwrap_or(0);
        ensure_imports!(rank == 0 || self.ints(index).is_none(), "Input must be scalar but has rank {rank}");
        Ok(self.only_element(index))
    }

    /// A scalar input that gives a size.
    pub(super) fn size(&self, index: usize) -> Res<Dim> {
        let size = self.scalar(index)?;
        let given = size.known().unwrap_or(0);
        ensure_imports!(
            given >= 0,
            "Dimension size, given by scalar input {index}, must be non-negative but is {given}"
        );
        Ok(size)
    }

    /// Element `at` of an integer input, as far as it is known.
    pub(super) fn element(&self, index: usize, at: usize) -> Dim {
        let fact = self.input(index);
        let elements = fact.value.as_deref().filter(|_| fact.provenance == Provenance::Constant);
        elements.and_then(|all| all.get(at)).map_or(Dim::Unknown, |element| element.to_dim())
    }

    /// The shape that a vector input's value gives, in which -1 is an unknown dim.
    pub(super) fn shape_from_value(&self, index: usize) -> Res<Shape> {
        let [rank] = self.ranked(index)?;
        let fact = self.input(index);
        let Some(sizes) = fact.value.as_ref().filter(|_| !fact.dtype.is_float()) else {
            return Ok(of_rank(rank));
        };
        let least = sizes.iter().filter_map(|size| size.int()).min().unwrap_or(0);
        ensure_imports!(least >= -1, "Invalid value in tensor used for shape: {least}");
        Ok(sizes.iter().map(|size| dims::unless_negative(size.to_dim())).collect())
    }

    /// A bool attr that only some of a row's ops have.
    pub(super) fn flag(&self, name: &str) -> bool {
        flag(self.attrs, name)
    }

    pub(super) fn set(&mut self, index: usize, shape: Shape) {
        if let Some(output) = self.outputs.get_mut(index) {
            output.shape = shape;
        }
    }

    /// Gives every output this shape.
    pub(super) fn set_all(&mut self, shape: Shape) {
        if let Some((last, others)) = self.outputs.split_last_mut() {
            others.iter_mut().for_each(|output| output.shape = shape.clone());
            last.shape = shape;
        }
    }

    /// Sets the outputs from `first` on.
    pub(super) fn set_from(&mut self, first: usize, shapes: impl IntoIterator<Item = Shape>) {
        self.outputs.iter_mut().skip(first).zip(shapes).for_each(|(output, shape)| output.shape = shape);
    }

    /// Makes an output a vector of these elements.
    pub(super) fn set_vector(&mut self, index: usize, elements: &[Dim]) {
        let is_partial = !self.is_precise() && elements.contains(&Dim::Unknown);
        if let Some(output) = self.outputs.get_mut(index) {
            output.shape = Shape::known(&[elements.len()]);
            output.value = Some(elements.iter().map(|&size| Element::from(size)).collect());
            output.provenance = if is_partial { Provenance::ShapeOf } else { Provenance::Constant };
        }
    }

    /// Makes an output a scalar with this value.
    pub(super) fn set_scalar(&mut self, index: usize, value: Dim) {
        if let Some(output) = self.outputs.get_mut(index) {
            output.shape = Shape::scalar();
            output.value = (value != Dim::Unknown).then(|| [Element::from(value)].into());
        }
    }

    /// Makes an output a scalar handle to these tensors.
    pub(super) fn set_handle(&mut self, index: usize, held: impl IntoIterator<Item = (DType, Shape)>) {
        if let Some(output) = self.outputs.get_mut(index) {
            output.shape = Shape::scalar();
            output.held = Some(held.into_iter().collect());
        }
    }

    /// Gives an output all that is known of an input.
    pub(super) fn forward(&mut self, input: usize, output: usize) {
        let fact = self.input(input);
        if let Some(output) = self.outputs.get_mut(output).filter(|output| output.dtype == fact.dtype) {
            *output = fact.clone();
            if fact.provenance != Provenance::Constant {
                output.forget_value();
            }
        }
    }
}

/// A bool attr, false if the op lacks it.
pub(crate) fn flag(attrs: Attrs, name: &str) -> bool {
    attrs.get(name).is_some_and(|attr| matches!(attr.value, Some(Value::B(true))))
}
