//! What a rule sees of a layer, and what it says of it.

use crate::ops::dims::{self, Dims};
use crate::ops::{Fault, Res, ensure_runs};
use crate::proto::AttrValue;
use crate::proto::attr_value::Value;
use crate::schema::{Attrs, Signature};
use crate::tensor::Dim::{self, Known};
use crate::tensor::Shape;

/// One call of a layer.
#[derive(Clone)]
pub(super) struct Layer<'a> {
    pub class: &'a str,
    pub attrs: Attrs<'a>,
    /// What the names of its attrs start with, if it is inside a wrapper.
    prefix: String,
    /// The tensors that it is given by position.
    pub inputs: Vec<Shape>,
    /// Those that it is given by name.
    pub keywords: Vec<(&'a str, Shape)>,
}

impl<'a> Layer<'a> {
    pub fn of(class: &'a str, attrs: Attrs<'a>, shapes: &[Shape]) -> Option<Self> {
        let def = attrs.op()?;
        let signature = Signature::resolve(def, attrs).ok()?;
        let mut inputs = Vec::new();
        let mut keywords = Vec::new();
        for (arg, (_, range)) in def.input_arg.iter().zip(signature.inputs.named(&def.input_arg)) {
            let arg = arg.name.as_str();
            let given = shapes.get(range)?.iter().cloned();
            match arg.strip_prefix("call.") {
                Some(keyword) => keywords.extend(given.map(|shape| (keyword, shape))),
                None if arg == "inputs" => inputs.extend(given),
                None => {}
            }
        }
        Some(Self { class, attrs, prefix: String::new(), inputs, keywords })
    }

    /// The layer that this one wraps under `key`, given the same inputs.
    pub fn inner(&self, key: &str) -> Res<Self> {
        Ok(Self { class: self.text(key)?, prefix: format!("{}{key}.", self.prefix), ..self.clone() })
    }

    /// Makes any open batch one example.
    pub fn close_batch(&mut self) {
        for shape in self.inputs.iter_mut().chain(self.keywords.iter_mut().map(|keyword| &mut keyword.1)) {
            if shape.dims().and_then(<[_]>::first).is_some_and(|batch| batch.known().is_none()) {
                *shape = dims::chain(&Shape::known(&[1]), &dims::skip(shape, 1));
            }
        }
    }

    pub fn input(&self, index: usize) -> Res<&Shape> {
        self.inputs.get(index).ok_or(Fault::Unknown)
    }

    /// The tensor that it is given under this name, or else at this position.
    pub fn argument(&self, name: &str, index: usize) -> Res<&Shape> {
        let named = self.keywords.iter().find(|keyword| keyword.0 == name);
        named.map_or_else(|| self.input(index), |keyword| Ok(&keyword.1))
    }

    /// All the tensors that it is given.
    pub fn tensors(&self) -> impl Iterator<Item = &Shape> {
        self.inputs.iter().chain(self.keywords.iter().map(|keyword| &keyword.1))
    }

    /// The dims of its first input.
    pub fn dims(&self) -> Res<&[Dim]> {
        self.input(0)?.dims().ok_or(Fault::Unknown)
    }

    /// The dims of its first input, which must have this rank.
    pub fn ranked(&self, rank: usize) -> Res<Dims> {
        dims::ranked(self.input(0)?, rank)
    }

    /// A setting. Those of the call belong to the outermost layer.
    pub fn get(&self, key: &str) -> Option<&'a AttrValue> {
        let prefix = if key.starts_with("call.") { "" } else { &self.prefix };
        self.attrs.own(&format!("{prefix}{key}"))
    }

    fn value(&self, key: &str) -> Option<&'a Value> {
        self.get(key)?.value.as_ref()
    }

    pub fn flag(&self, key: &str) -> bool {
        matches!(self.value(key), Some(Value::B(true)))
    }

    pub fn text(&self, key: &str) -> Res<&'a str> {
        let Some(Value::S(bytes)) = self.value(key) else { return Err(Fault::Unknown) };
        str::from_utf8(bytes).or(Err(Fault::Unknown))
    }

    /// A setting that is an integer or a list of them.
    pub fn ints(&self, key: &str) -> Res<&'a [i64]> {
        match self.value(key) {
            Some(Value::I(only)) => Ok(std::slice::from_ref(only)),
            Some(Value::List(list)) if list.f.is_empty() && list.s.is_empty() => Ok(&list.i),
            _ => Err(Fault::Unknown),
        }
    }

    pub fn int(&self, key: &str) -> Res<i64> {
        if let &[only] = self.ints(key)? { Ok(only) } else { Err(Fault::Unknown) }
    }

    /// A setting that is a size, such as `units`.
    pub fn size(&self, key: &str) -> Res<Dim> {
        self.int(key).map(Known)
    }

    /// A positive number for each spatial axis. One may stand for all, and none means 1.
    pub fn per_axis(&self, key: &str, rank: usize) -> Res<Vec<i64>> {
        let values = if self.get(key).is_some() { self.ints(key)? } else { &[1] };
        let is_sound = [1, rank].contains(&values.len()) && values.iter().all(|&value| value > 0);
        ensure_runs!(is_sound, "its {key} is {values:?}");
        Ok(values.iter().copied().cycle().take(rank).collect())
    }

    /// A setting that is a shape, in which `None` or -1 is an open dim.
    pub fn stated_shape(&self, key: &str) -> Res<Shape> {
        match self.value(key) {
            Some(Value::Shape(shape)) => Ok(shape.into()),
            _ => Ok(self.ints(key)?.iter().map(|&size| (size >= 0).then_some(size)).collect()),
        }
    }

    pub fn is_channels_first(&self) -> bool {
        self.text("data_format").is_ok_and(|format| format == "channels_first")
    }
}

/// A layer that is built for some inputs.
#[derive(Debug, Clone)]
pub(crate) struct Built {
    /// The shapes of its first outputs.
    pub outputs: Vec<Shape>,
    /// The shape that each weight must have, if the layer has that weight.
    pub weights: Vec<(String, Shape)>,
    pub macs: Dim,
}

impl From<Shape> for Built {
    fn from(output: Shape) -> Self {
        Self { outputs: vec![output], weights: Vec::new(), macs: Known(0) }
    }
}

impl Built {
    /// A layer with one output.
    pub(super) fn giving(dims: impl AsRef<[Dim]>) -> Self {
        dims::shape(dims).into()
    }

    pub(super) fn weight(mut self, name: impl Into<String>, dims: impl AsRef<[Dim]>) -> Self {
        self.weights.push((name.into(), dims::shape(dims)));
        self
    }

    /// Adds as many multiply-accumulates as the product of these sizes.
    pub(super) fn costing(self, factors: &[&[Dim]]) -> Self {
        Self { macs: self.macs + dims::product(&factors.concat()), ..self }
    }

    pub(super) fn checked(self) -> Res<Self> {
        for shape in &self.outputs {
            let dims = shape.dims().unwrap_or_default();
            ensure_runs!(dims.len() <= dims::MOST_DIMS, "its output would have {} dims", dims.len());
            ensure_runs!(
                dims.iter().all(|size| !matches!(size, Known(..0))),
                "its output would have the shape {shape}"
            );
        }
        Ok(self)
    }
}
