//! Turns a recipe into the nodes that take one node's place.

use prost::Message;

use super::{EditError, Result};
use crate::catalog::{CAST, Class, DTYPE_ATTR, Flow, Recipe, Step};
use crate::graph::{Node, Port};
use crate::ops::cast;
use crate::proto::op_def::ArgDef;
use crate::proto::{AttrValue, NodeDef};
use crate::schema::{Attrs, NodeBuilder, NodeInput, Release, Signature};
use crate::source::Span;
use crate::tensor::{DType, Tensor};

const SHAPES: &str = "_output_shapes";

/// A tensor as an input names it, with its dtype.
type Value = (String, DType);

/// The nodes in one's place. The last has its name, so that only the names of its outputs can change.
pub(super) struct Replacement {
    /// They name the old node's inputs as it did.
    defs: Vec<NodeDef>,
    /// The name of the tensor that they give.
    pub result: String,
}

/// Whether a recipe computes in another dtype than its node.
pub(super) fn is_cast(node: Node, recipe: &Recipe) -> bool {
    node.attrs().dtype(DTYPE_ATTR) != Ok(recipe.dtype)
}

impl Replacement {
    pub fn new(node: Node, recipe: &Recipe) -> Result<Self> {
        let refuse = |why| EditError::Refused(format!("'{}' cannot be rewritten: {why}", node.full_name()));
        Writer { node, old: node.to_def(), defs: Vec::new() }.write(recipe).map_err(refuse)
    }

    /// The NodeDefs, with the new names of any inputs that come from other replacements.
    pub fn encode<'a>(&self, node: Node, new_name: impl Fn(Port) -> Option<&'a str>) -> Vec<Span> {
        let inputs = node.inputs().iter().enumerate();
        let renamed: Vec<_> =
            inputs.filter_map(|(at, &port)| Some((node.input_text(at), new_name(port)?))).collect();
        let encode = |def: &NodeDef| {
            let mut def = def.clone();
            for input in &mut def.input {
                if let Some((_, name)) = renamed.iter().find(|pair| pair.0 == *input) {
                    *input = (*name).into();
                }
            }
            def.encode_to_vec().into()
        };
        self.defs.iter().map(encode).collect()
    }
}

struct Writer<'g> {
    node: Node<'g>,
    old: NodeDef,
    defs: Vec<NodeDef>,
}

type Written<T> = std::result::Result<T, String>;

impl Writer<'_> {
    fn write(mut self, recipe: &Recipe) -> Written<Replacement> {
        let kind = self.node.kind();
        let (op, signature) = kind.op_def().zip(kind.signature()).ok_or("its attrs are not valid")?;
        let is_data = |arg: &ArgDef| arg.type_attr == DTYPE_ATTR;
        let mut args = Vec::new();
        for (arg, range) in op.input_arg.iter().zip(signature.inputs.ranges()) {
            let mut values = Vec::new();
            for index in range {
                let value = self.old.input.get(index).cloned().zip(signature.inputs.dtype(index));
                let value = value.ok_or("it lacks an input")?;
                values.push(if is_data(arg) { self.cast(value, recipe.dtype)? } else { value });
            }
            args.push(values);
        }
        let mut values: Vec<Value> = Vec::new();
        for step in &recipe.steps {
            let value = match step {
                Step::Input(position) => args.concat().get(*position).cloned().ok_or("it lacks an input")?,
                Step::Number(number) => self.constant(Tensor::new(*number).ok(), recipe.dtype)?,
                Step::Index(index) => self.constant(Tensor::new([*index]).ok(), DType::INT32)?,
                Step::Op(op, inputs) => self.add(
                    op,
                    inputs.iter().map(|&place| vec![values[place].clone()]).collect(),
                    Vec::new(),
                )?,
                Step::Itself => self.add(&op.name, args.clone(), Vec::new())?,
            };
            values.push(value);
        }
        let result = values.pop().ok_or("its recipe is empty")?;
        let (result, _) = self.cast(result, signature.outputs.dtype(0).ok_or("it has no output")?)?;
        let last = self.defs.last_mut().ok_or("its recipe is empty")?;
        let result = result.replacen(&last.name, &self.old.name, 1);
        last.name = self.old.name;
        last.attr.extend(self.old.attr.remove_entry(SHAPES));
        last.experimental_debug_info = self.old.experimental_debug_info;
        Ok(Replacement { defs: self.defs, result })
    }

    fn cast(&mut self, value: Value, dtype: DType) -> Written<Value> {
        let (op, _, to) = CAST;
        if value.1 == dtype { Ok(value) } else { self.add(op, vec![vec![value]], vec![(to, dtype.into())]) }
    }

    fn constant(&mut self, value: Option<Tensor>, dtype: DType) -> Written<Value> {
        let value =
            value.and_then(|value| cast(&value, dtype).ok()).ok_or(format!("no constant is a {dtype}"))?;
        self.add("Const", Vec::new(), vec![("dtype", dtype.into()), ("value", (&value).into())])
    }

    /// A name in the old node's scope that nothing has.
    fn free_name(&self, op: &str) -> String {
        let name = |number: usize| format!("{}/{op}_{number}", self.old.name);
        let is_free = |name: &String| {
            self.node.body().find(name).is_none() && self.defs.iter().all(|def| def.name != *name)
        };
        (self.defs.len()..).map(name).find(is_free).unwrap_or_default()
    }

    /// What a new node waits for: whatever the old one did. A constant must also get into its loop's frame.
    fn controls(&self, is_constant: bool) -> Vec<&str> {
        let mut names: Vec<_> = self.old.input.iter().filter_map(|input| input.strip_prefix('^')).collect();
        if is_constant {
            let has_frames = self.node.graph().has_class(|class| class == Class::Flow(Flow::Enter));
            names = self.node.input_node(0).filter(|_| has_frames).map(Node::name).into_iter().collect();
        }
        names
    }

    fn add(&mut self, op: &str, args: Vec<Vec<Value>>, attrs: Vec<(&str, AttrValue)>) -> Written<Value> {
        let op = Release::newest().op(op).ok_or(format!("there is no op {op}"))?;
        let mut builder = NodeBuilder::new(&self.free_name(&op.name), op).device(&self.old.device);
        let controls = self.controls(args.is_empty());
        builder = args.into_iter().map(NodeInput::Tensors).fold(builder, NodeBuilder::input);
        builder = controls.into_iter().fold(builder, NodeBuilder::control_input);
        let is_inferred =
            |name: &str| op.input_arg.iter().any(|arg| arg.type_attr == name || arg.number_attr == name);
        let inherited = op.attr.iter().filter(|attr| !is_inferred(&attr.name) && attrs.is_empty());
        let inherited: Vec<_> = inherited
            .filter_map(|attr| Some((attr.name.as_str(), self.old.attr.get(&attr.name)?.clone())))
            .collect();
        for (name, value) in attrs.into_iter().chain(inherited) {
            builder = builder.attr(name, value);
        }
        let def = builder.build().map_err(|error| error.reason)?;
        let signature =
            Signature::resolve(op, Attrs::new(&def, Some(op))).map_err(|error| error.to_string())?;
        let (output, dtype) =
            op.output_arg.first().zip(signature.outputs.dtype(0)).ok_or("an op gives nothing")?;
        let name = match self.node.body().name() {
            Some(_) => format!("{}:{}:0", def.name, output.name),
            None => def.name.clone(),
        };
        self.defs.push(def);
        Ok((name, dtype))
    }
}
