//! A Keras file states its layers: each node is one, and its settings tell what it does.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::grouping::Grouping;
use super::parts::{Part, size_at};
use super::steps::{StepId, Steps, Value};
use super::{Group, Layer, Output};
use crate::catalog::keras::{self, Convolution, Family, Norm, Operation};
use crate::catalog::{Category, Cell, Class, ConvolutionKind, Operator};
use crate::format::Keras;
use crate::schema::Attrs;

/// A layer's settings, or those of one that it wraps.
struct Settings<'a> {
    attrs: Attrs<'a>,
    class: &'a str,
    prefix: String,
}

impl<'a> Settings<'a> {
    fn text(&self, key: &str) -> Option<&'a str> {
        self.attrs.str(&format!("{}{key}", self.prefix)).ok()
    }

    /// One number, or one for each axis.
    fn numbers(&self, key: &str) -> Vec<u32> {
        let key = format!("{}{key}", self.prefix);
        let numbers =
            self.attrs.ints(&key).map(<[_]>::to_vec).or_else(|_| self.attrs.int(&key).map(|only| vec![only]));
        numbers.unwrap_or_default().into_iter().map(|number| number.try_into().unwrap_or(0)).collect()
    }

    /// 0 if it is not set.
    fn largest(&self, key: &str) -> u32 {
        self.numbers(key).into_iter().max().unwrap_or(0)
    }

    fn inner(&self, key: &str) -> Option<Self> {
        Some(Self { attrs: self.attrs, class: self.text(key)?, prefix: format!("{}{key}.", self.prefix) })
    }

    fn convolution(&self, kind: ConvolutionKind) -> Part {
        let mut kernel = [0; 3];
        kernel.iter_mut().zip(self.numbers("kernel_size")).for_each(|(side, size)| *side = size);
        Part::Convolution {
            kind,
            kernel,
            stride: self.largest("strides"),
            is_dilated: self.largest("dilation_rate") > 1,
        }
    }

    fn recurrent(&self, loops: u32) -> Option<Part> {
        let cell = match Family::of(self.class) {
            Family::Recurrent(cell) => cell,
            Family::Rnn => return self.inner("cell")?.recurrent(loops),
            _ => keras::Cell::of(self.class)?,
        };
        let cell = match cell {
            keras::Cell::Simple => Cell::Simple,
            keras::Cell::Gru => Cell::Gru,
            keras::Cell::Lstm | keras::Cell::ConvLstm(_) => Cell::Lstm,
        };
        Some(Part::Recurrent {
            cell,
            units: self.largest("units").max(self.largest("filters")).into(),
            loops,
            is_bidirectional: loops == 2,
        })
    }

    /// The activation function that its class is, or that it ends with.
    fn activation(&self) -> Option<Part> {
        let name = match self.text("activation").unwrap_or(self.class) {
            "linear" => return None,
            "ReLU" if self.attrs.float(&format!("{}max_value", self.prefix)) == Ok(6.0) => "relu6",
            "ReLU" | "ThresholdedReLU" => "relu",
            "LeakyReLU" => "leaky relu",
            "PReLU" => "prelu",
            name => keras::activation_name(&name.to_lowercase()).unwrap_or("activation"),
        };
        Some(Part::Activation(name))
    }
}

/// What the layer at a step does.
pub(super) fn parts(steps: &Steps, step: StepId) -> SmallVec<Part, 3> {
    let node = steps.node(step);
    let op = node.kind().op_id();
    let category = node.category();
    let outer = Settings { attrs: node.attrs(), class: node.op(), prefix: String::new() };
    let is_wrapper = Family::of(outer.class) == Family::TimeDistributed;
    let layer = outer.inner("layer").filter(|_| is_wrapper).unwrap_or(outer);
    let family = Family::of(layer.class);
    let function = layer.text("function").or(layer.text("node_def.op")).unwrap_or(layer.class);
    let is_join = steps.activations_into(step).nth(1).is_some();
    let own = Part::Op { op, category };
    let main = match family {
        Family::Dense | Family::EinsumDense => {
            Part::Dense { units: size_at(&steps.shape(Value { step, slot: 0 }), 0) }
        }
        Family::Convolution(Convolution::Plain, _) => layer.convolution(ConvolutionKind::Plain),
        Family::Convolution(Convolution::Transposed, _) => layer.convolution(ConvolutionKind::Transposed),
        Family::Convolution(..) => layer.convolution(ConvolutionKind::Depthwise),
        Family::Embedding => Part::Embedding {
            rows: layer.largest("input_dim").into(),
            width: layer.largest("output_dim").into(),
        },
        Family::Attention
        | Family::AdditiveAttention
        | Family::MultiHeadAttention
        | Family::GroupedQueryAttention => {
            Part::Attention { heads: layer.largest("num_heads").max(layer.largest("num_query_heads")).into() }
        }
        Family::Recurrent(_) | Family::Rnn => layer.recurrent(1).unwrap_or(own),
        Family::Bidirectional => layer.inner("layer").and_then(|inner| inner.recurrent(2)).unwrap_or(own),
        Family::Dot => Part::Product,
        Family::Norm(norm) => Part::Norm { is_layer_norm: matches!(norm, Norm::Layer | Norm::Rms) },
        Family::Activation | Family::PRelu => layer.activation().unwrap_or(own),
        Family::SameShape if layer.class.contains("Dropout") => Part::Dropout,
        Family::TimeDistributed if let Some(part) = layer.text("steps") => {
            Part::Text(format!("{part} steps").into())
        }
        _ if is_wrapper => Part::Text(crate::catalog::words(layer.class).into()),
        Family::Pooling(_) => Part::Pool { op, stride: layer.largest("strides") },
        Family::GlobalPooling(_) if layer.class.contains("Average") => Part::GlobalPool,
        Family::Operation if Operation::of(function) == Some(Operation::MatMul) => Part::Product,
        Family::Merge | Family::Concatenate | Family::Operation if is_join => {
            let name = function.rsplit('.').next().unwrap_or(function).to_lowercase();
            match &*name {
                "add" | "addv2" => Part::Join { op, class: Class::Operator(Operator::Add), category },
                "multiply" | "mul" => Part::Join { op, class: Class::Operator(Operator::Multiply), category },
                "concat" | "concatenate" => {
                    Part::Join { op, class: Class::Compute, category: Category::Concat }
                }
                _ if function != layer.class => Part::Text(name.into()),
                _ => Part::Join { op, class: Class::Compute, category },
            }
        }
        Family::Operation if function != layer.class => {
            Part::Text(function.rsplit('.').next().unwrap_or(function).trim_matches('_').into())
        }
        _ => own,
    };
    let mut parts = SmallVec::from([main]);
    if let Family::Convolution(Convolution::Separable, rank) = family {
        let kernel = std::array::from_fn(|axis| (axis < rank).into());
        parts.push(Part::Convolution { kind: ConvolutionKind::Plain, kernel, stride: 1, is_dilated: false });
    }
    if matches!(family, Family::Dense | Family::EinsumDense | Family::Convolution(..)) {
        parts.extend(layer.text("activation").and_then(|_| layer.activation()));
    }
    parts
}

/// Gives each layer its name, its class, its model and all of its outputs. Returns the nested models.
pub(super) fn describe(
    keras: &Keras,
    steps: &Steps,
    grouping: &Grouping,
    layers: &mut [Layer],
) -> Vec<Group> {
    let step_of: HashMap<_, _> = steps.activations().map(|step| (steps.get(step).node, step)).collect();
    let output = |&port: &crate::graph::Port| {
        let value = Value { step: *step_of.get(&port.source()?)?, slot: port.slot()? as u32 };
        Some(Output { port, call: 0, shape: steps.named_shape(value) })
    };
    let mut groups = Vec::new();
    let mut pending = vec![(&keras.layers, None)];
    while let Some((listed, parent)) = pending.pop() {
        for stated in listed {
            let name = stated.name.clone();
            let class = Some(stated.class.as_str().into());
            let outputs = stated.outputs.iter().filter_map(output);
            let Some(node) = stated.node else {
                pending.push((&stated.layers, Some(groups.len())));
                groups.push(Group { name, class, parent, outputs: outputs.collect() });
                continue;
            };
            if let Some(&step) = step_of.get(&node) {
                let layer = &mut layers[grouping.layer_of[step as usize] as usize];
                layer.name = name;
                layer.class = class;
                layer.group = parent;
                layer.outputs = outputs.collect();
            }
        }
    }
    groups
}
