//! Turns subgraphs into a GraphDef: the first is the top level, and each of the others a function.

mod naming;
mod operators;
mod signatures;

use foldhash::HashMap;
use prost::Message;

use super::attrs::{self, Stored};
use super::file::{File, Scaling, Subgraph, Tensor};
use super::flat::{Flat, Result};
use super::names::{self, Names};
use super::ops::{OUTPUT, Ops};
use super::{faults, values};
use crate::catalog::lite::{STATE_OP, dtype_attr, traits};
use crate::catalog::{CONSTANT_OP, PLACEHOLDER_OP};
use crate::format::lite::{LiteFault, LiteFaultKind};
use crate::format::stored::{SHARED_WITH, STORED_BYTES};
use crate::proto::attr_value::Value;
use crate::proto::field::{function_def, function_def_library, graph_def};
use crate::proto::function_def::ArgAttrs;
use crate::proto::op_def::ArgDef;
use crate::proto::{AttrValue, FunctionDef, NodeDef, OpDef, SignatureDef, wire};
use crate::tensor::DType;

/// The index of an optional input that is left out.
const ABSENT: i32 = -1;

/// An output of a node, by the node's name in its body.
#[derive(Debug, Clone)]
pub(super) struct Source {
    pub node: String,
    pub slot: usize,
    is_argument: bool,
}

impl Source {
    fn new(node: &str, slot: usize) -> Self {
        Self { node: node.into(), slot, is_argument: false }
    }
}

/// What the subgraphs of a file add to.
pub(super) struct Builder<'f> {
    file: &'f File,
    /// Whose allowance the graph's bytes count against too.
    flat: &'f Flat,
    pub ops: Ops,
    /// By subgraph. The first is no function, and has no name.
    functions: Vec<String>,
    /// The subgraph that each buffer counts in, if several use it.
    owners: HashMap<u32, usize>,
    /// By the full name of each one's node.
    pub stored: Vec<(String, Stored)>,
    /// The file's name for each tensor, with its function's, and the full name of its node, and its slot.
    pub tensor_names: Vec<(String, String, usize)>,
    pub faults: Vec<LiteFault>,
}

/// What is made of a file.
#[derive(Default)]
pub(super) struct Built {
    pub graph_def: Vec<u8>,
    /// By tensor of the first subgraph, what gives it in the end.
    pub sources: Vec<Option<Source>>,
    pub signatures: Vec<(String, SignatureDef)>,
}

impl<'f> Builder<'f> {
    pub fn new(file: &'f File, flat: &'f Flat) -> Self {
        let mut names = Names::default();
        let name = |(index, subgraph): (usize, &Subgraph)| match index {
            0 => String::new(),
            _ => names.give(&subgraph.name, || format!("subgraph_{index}")),
        };
        Self {
            file,
            flat,
            ops: Ops::new(file),
            functions: file.subgraphs.iter().enumerate().map(name).collect(),
            owners: HashMap::default(),
            stored: Vec::new(),
            tensor_names: Vec::new(),
            faults: faults::of_file(file),
        }
    }

    /// A buffer belongs to the first subgraph that computes with it. A loop's caller may only pass it on.
    fn find_owners(&mut self) {
        for (index, subgraph) in self.file.subgraphs.iter().enumerate() {
            let computing = subgraph
                .operators
                .iter()
                .filter(|operator| traits(self.ops.name(operator.code)).class.call().is_none());
            for tensor in
                computing.flat_map(|operator| &operator.inputs).filter_map(|&input| subgraph.tensor(input))
            {
                self.owners.entry(tensor.buffer).or_insert(index);
            }
        }
    }

    pub fn build(&mut self) -> Result<Built> {
        let file = self.file;
        let mut built = Built::default();
        self.find_owners();
        if !file.subgraphs.is_empty() {
            let mut top = Body::new(self, 0);
            top.add_all()?;
            top.name_tensors();
            for signature in &file.signatures {
                built.signatures.extend(signature.key.clone().zip(top.signature(signature)?));
            }
            built.sources = top.sources;
            built.graph_def = top.nodes;
        }
        let library = wire::open(&mut built.graph_def, graph_def::LIBRARY);
        for index in 1..file.subgraphs.len() {
            let mut body = Body::new(self, index);
            body.add_all()?;
            body.name_tensors();
            wire::put_bytes(&mut built.graph_def, function_def_library::FUNCTION, &body.into_function()?);
        }
        wire::close(&mut built.graph_def, library);
        Ok(built)
    }
}

/// One subgraph on its way to being nodes.
struct Body<'b, 'f> {
    shared: &'b mut Builder<'f>,
    index: usize,
    subgraph: &'f Subgraph,
    names: Names,
    /// By tensor: what has given it last, or else what will give it first.
    sources: Vec<Option<Source>>,
    /// By tensor: whether it has a value by now.
    has_value: Vec<bool>,
    /// Operators run in the file's order. For those that share state, control edges say so.
    last_stateful: Option<String>,
    /// The same for each tensor that operators change in place.
    last_users: HashMap<i32, String>,
    /// The encoded nodes.
    nodes: Vec<u8>,
    /// A function's arguments and results.
    header: FunctionDef,
    arguments: Vec<ArgDef>,
}

impl<'b, 'f> Body<'b, 'f> {
    fn new(shared: &'b mut Builder<'f>, index: usize) -> Self {
        let subgraph = &shared.file.subgraphs[index];
        Self {
            shared,
            index,
            subgraph,
            names: Names::reserving(subgraph.tensors.iter().map(|tensor| tensor.name.as_str())),
            sources: vec![None; subgraph.tensors.len()],
            has_value: vec![false; subgraph.tensors.len()],
            last_stateful: None,
            last_users: HashMap::default(),
            nodes: Vec::new(),
            header: FunctionDef::default(),
            arguments: Vec::new(),
        }
    }

    fn full_name(&self, name: &str) -> String {
        if self.index == 0 { name.into() } else { format!("{name}@{}", self.shared.functions[self.index]) }
    }

    fn fault(&mut self, kind: LiteFaultKind, node: Option<&str>, message: String) {
        let node = node.map(|name| self.full_name(name));
        self.shared.faults.push(LiteFault { kind, node, message });
    }

    /// A tensor's position, if there is such a one. If not, that is a fault.
    fn checked(&mut self, index: i32, node: Option<&str>) -> Option<usize> {
        let position = usize::try_from(index).ok().filter(|&position| position < self.sources.len());
        if position.is_none() {
            self.fault(LiteFaultKind::Structure, node, faults::no_such_tensor(self.subgraph, index.into()));
        }
        position
    }

    fn dtype(&self, index: i32) -> DType {
        self.subgraph.tensor(index).map(values::dtype).unwrap_or_default()
    }

    /// How an input names a tensor. If nothing gives that, the name is no node's.
    fn input_text(&self, index: i32) -> String {
        match usize::try_from(index).ok().and_then(|position| self.sources.get(position)?.as_ref()) {
            Some(Source { node, is_argument: true, .. }) => node.clone(),
            Some(Source { node, slot, .. }) if self.index > 0 => format!("{node}:{OUTPUT}:{slot}"),
            Some(Source { node, slot: 0, .. }) => node.clone(),
            Some(Source { node, slot, .. }) => format!("{node}:{slot}"),
            None if index == ABSENT => "(absent)".into(),
            None => format!("(tensor {index})"),
        }
    }

    fn push(&mut self, node: &NodeDef, stored: impl IntoIterator<Item = Stored>) -> Result<()> {
        let name = self.full_name(&node.name);
        self.shared.stored.extend(stored.into_iter().map(|stored| (name.clone(), stored)));
        let bytes = node.encode_to_vec();
        let field = if self.index == 0 { graph_def::NODE } else { function_def::NODE_DEF };
        wire::put_bytes(&mut self.nodes, field, &bytes);
        self.shared.flat.spend(bytes.len() as u64)
    }

    /// Operators are named before constants, since both may be named after the same fused ops.
    fn add_all(&mut self) -> Result<()> {
        let subgraph = self.subgraph;
        let ends = subgraph
            .operators
            .iter()
            .flat_map(|operator| operator.outputs.first().into_iter().chain(operator.inputs.get(1)));
        self.spend_on_names(subgraph, subgraph.inputs.iter().chain(ends))?;
        subgraph.inputs.iter().try_for_each(|&index| self.add_input(index))?;
        let names: Vec<_> = subgraph.operators.iter().map(|operator| self.name_operator(operator)).collect();
        self.add_stored_tensors(&names)?;
        for (operator, name) in subgraph.operators.iter().zip(names) {
            self.add_operator(operator, name)?;
        }
        subgraph
            .outputs
            .iter()
            .filter(|&&index| index != ABSENT)
            .for_each(|&index| _ = self.checked(index, None));
        for (position, tensor) in subgraph.tensors.iter().enumerate() {
            if let Some((kind, why)) = faults::of_tensor(self.shared.file, tensor) {
                let node = self.sources[position].as_ref().map(|source| source.node.clone());
                self.fault(kind, node.as_deref(), format!("{} {why}", describe(position, tensor)));
            }
        }
        Ok(())
    }

    /// Counts the names that nodes will be named after, since one tensor may be listed any number of times.
    fn spend_on_names<'i>(&self, subgraph: &Subgraph, indexes: impl Iterator<Item = &'i i32>) -> Result<()> {
        let tensors = indexes.filter_map(|&index| subgraph.tensor(index));
        self.shared.flat.spend(tensors.map(|tensor| tensor.name.len() as u64).sum())
    }

    fn add_input(&mut self, index: i32) -> Result<()> {
        let position = if index == ABSENT { None } else { self.checked(index, None) };
        let tensor = self.subgraph.tensor(index);
        let name = self.names.give(tensor.map_or("", |tensor| &tensor.name), || "input".into());
        if let Some(position) = position {
            self.sources[position] = Some(Source { is_argument: self.index > 0, ..Source::new(&name, 0) });
            self.has_value[position] = true;
        }
        if self.index == 0 {
            return tensor.map_or(Ok(()), |tensor| self.add_placeholder(name, self.subgraph, tensor));
        }
        let shapes = attrs::output_shapes(vec![attrs::computed_shape(tensor)]);
        self.shared.flat.spend((name.len() + shapes.encoded_len()) as u64)?;
        let stated = ArgAttrs { attr: [("_output_shapes".into(), shapes)].into() };
        self.header.arg_attr.insert(self.arguments.len() as u32, stated);
        self.arguments.push(ArgDef { name, r#type: self.dtype(index).0, ..ArgDef::default() });
        Ok(())
    }

    fn add_placeholder(&mut self, name: String, subgraph: &Subgraph, tensor: &Tensor) -> Result<()> {
        let mut node = NodeDef { name, op: PLACEHOLDER_OP.into(), ..NodeDef::default() };
        node.set_attr("dtype", values::dtype(tensor));
        node.set_attr("shape", Value::Shape(attrs::shape(tensor)));
        // Otherwise an old graph's empty shape would be an unknown one.
        if tensor.shape.is_empty() {
            node.set_attr("_output_shapes", attrs::output_shapes(vec![attrs::shape(tensor)]));
        }
        let scales = attrs::quantization(self.shared.file, subgraph, &mut node, 0, tensor);
        self.push(&node, scales)
    }

    /// Adds a node for each tensor that has a value before anything runs. `operators` are the others' names.
    fn add_stored_tensors(&mut self, operators: &[String]) -> Result<()> {
        let mut by_use = self.names_by_use(operators);
        let file = self.shared.file;
        let subgraph = self.subgraph;
        let mut is_node = vec![true; subgraph.tensors.len()];
        // The scales of blocks are an attr of the tensor that they scale.
        for tensor in &subgraph.tensors {
            if let Scaling::Blocks { scales, .. } = tensor.scaling
                && let Some(is_node) = is_node.get_mut(scales as usize)
            {
                *is_node = false;
            }
        }
        for &index in subgraph.operators.iter().flat_map(|operator| &operator.inputs).chain(&subgraph.outputs)
        {
            is_node.get_mut(index as usize).into_iter().for_each(|is_node| *is_node = true);
        }
        for (position, tensor) in subgraph.tensors.iter().enumerate() {
            let is_empty = tensor.shape.contains(&0) && self.sources[position].is_none();
            let is_constant = file.is_constant(tensor) || is_empty;
            if self.has_value[position] || !is_node[position] || !(is_constant || tensor.is_variable) {
                continue;
            }
            let name = match by_use[position].take().filter(|_| names::says_nothing(&tensor.name)) {
                Some(name) => self.names.give("", || name),
                None => self.names.give(&tensor.name, || if is_constant { "const" } else { "state" }.into()),
            };
            self.sources[position] = Some(Source::new(&name, 0));
            self.has_value[position] = true;
            let mut node = NodeDef { name, ..NodeDef::default() };
            let value = if is_constant {
                Some(self.make_constant(&mut node, tensor))
            } else {
                node.op = STATE_OP.into();
                self.set_outputs(&mut node, subgraph, &[position as i32]);
                None
            };
            let scales = attrs::quantization(file, subgraph, &mut node, 0, tensor);
            self.push(&node, value.into_iter().chain(scales))?;
        }
        Ok(())
    }

    fn make_constant(&mut self, node: &mut NodeDef, tensor: &Tensor) -> Stored {
        let file = self.shared.file;
        let dtype = values::dtype(tensor);
        node.op = CONSTANT_OP.into();
        node.set_attr("dtype", dtype);
        if let Some(bytes) = file.buffer(tensor.buffer).filter(|bytes| !bytes.is_empty()) {
            if tensor.sparsity.is_some() || values::bits(dtype).is_some_and(|bits| bits < 8) {
                node.set_attr(STORED_BYTES, bytes.len() as i64);
            }
            let owner = *self.shared.owners.entry(tensor.buffer).or_insert(self.index);
            if owner != self.index {
                node.set_attr(
                    SHARED_WITH,
                    if owner == 0 { "the top level" } else { &*self.shared.functions[owner] },
                );
            }
        }
        attrs::constant(file, node, "value", tensor)
    }

    /// States the dtypes and shapes of a node's outputs, which are these tensors of a subgraph.
    fn set_outputs(&mut self, node: &mut NodeDef, subgraph: &Subgraph, outputs: &[i32]) {
        let tensors = || outputs.iter().map(|&index| subgraph.tensor(index));
        let dtypes: Vec<_> = tensors().map(|tensor| tensor.map(values::dtype).unwrap_or_default()).collect();
        let dtypes = match (self.shared.ops.define(&node.op).has_one_output, &dtypes[..]) {
            (true, &[only]) => AttrValue::from(only),
            (_, all) => all.into(),
        };
        node.set_attr(&dtype_attr(OUTPUT), dtypes);
        node.set_attr("_output_shapes", attrs::output_shapes(tensors().map(attrs::computed_shape).collect()));
    }

    /// As [`Self::set_outputs`], with their quantization.
    fn set_results(
        &mut self,
        node: &mut NodeDef,
        subgraph: &Subgraph,
        outputs: &[i32],
    ) -> Result<Vec<Stored>> {
        let tensors =
            || outputs.iter().enumerate().filter_map(|(slot, &index)| Some((slot, subgraph.tensor(index)?)));
        // One tensor may be listed any number of times.
        self.shared.flat.spend(tensors().map(|(_, tensor)| tensor.described_bytes()).sum())?;
        self.set_outputs(node, subgraph, outputs);
        let file = self.shared.file;
        Ok(tensors()
            .filter_map(|(slot, tensor)| attrs::quantization(file, subgraph, node, slot, tensor))
            .collect())
    }

    /// The serialized FunctionDef.
    fn into_function(mut self) -> Result<Vec<u8>> {
        let name = self.shared.functions[self.index].clone();
        let mut signature =
            OpDef { name, input_arg: std::mem::take(&mut self.arguments), ..OpDef::default() };
        for (position, &index) in self.subgraph.outputs.iter().enumerate() {
            let name = format!("{OUTPUT}_{position}");
            let text = self.input_text(index);
            self.shared.flat.spend(text.len() as u64)?;
            self.header.ret.insert(name.clone(), text);
            signature.output_arg.push(ArgDef { name, r#type: self.dtype(index).0, ..ArgDef::default() });
        }
        if let Some(node) = self.last_stateful {
            signature.control_output.push("state".into());
            self.header.control_ret.insert("state".into(), node);
        }
        let mut bytes = FunctionDef { signature: Some(signature), ..self.header }.encode_to_vec();
        bytes.extend(self.nodes);
        Ok(bytes)
    }
}

fn describe(position: usize, tensor: &Tensor) -> String {
    if tensor.name.is_empty() {
        format!("Tensor {position}")
    } else {
        format!("Tensor {position} ('{:.80}')", tensor.name)
    }
}
