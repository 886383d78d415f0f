//! Turns subgraphs into a GraphDef: the first is the top level, and each of the others a function.

use foldhash::HashMap;
use prost::Message;

use super::attrs::{self, Stored};
use super::file::{File, Operator, Scaling, Signature, Subgraph, Tensor};
use super::flat::{Flat, Result};
use super::names::{self, Names};
use super::ops::{self, OUTPUT, Ops};
use super::{faults, options, values};
use crate::catalog::lite::{self, Count, STATE_OP, SUBGRAPH_OP, dtype_attr, traits};
use crate::catalog::{CONSTANT_OP, Category, Class, PLACEHOLDER_OP};
use crate::format::lite::{LiteFault, LiteFaultKind};
use crate::format::stored::{SHARED_WITH, STORED_BYTES};
use crate::proto::attr_value::{ListValue, Value};
use crate::proto::field::{function_def, function_def_library, graph_def};
use crate::proto::function_def::ArgAttrs;
use crate::proto::op_def::ArgDef;
use crate::proto::tensor_info::Encoding;
use crate::proto::{AttrValue, FunctionDef, NameAttrList, NodeDef, OpDef, SignatureDef, TensorInfo, wire};
use crate::report::counted;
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

    /// The converter renames the last operator's tensor. Its filter still tells its layer, and an
    /// activation is in the layer before it.
    fn result_scope(&self, operator: &Operator, op: &str) -> Option<String> {
        let name = match traits(op).category {
            Category::Activation => &self.sources.get(*operator.inputs.first()? as usize)?.as_ref()?.node,
            category if category.is_heavy() => {
                let filter = self.subgraph.tensor(*operator.inputs.get(1)?)?;
                self.shared.file.is_constant(filter).then(|| names::main_part(&filter.name, op))?
            }
            _ => return None,
        };
        Some(name.split(';').next()?.rsplit_once('/')?.0.into())
    }

    fn name_operator(&mut self, operator: &Operator) -> String {
        let first = operator.outputs.first().and_then(|&index| self.subgraph.tensor(index));
        let op = self.shared.ops.name(operator.code);
        let tensor = first.map_or("", |tensor| &tensor.name);
        let name = match self.result_scope(operator, op).filter(|_| names::is_result_name(tensor)) {
            Some(scope) => self.names.give("", || format!("{scope}/{}", op.to_lowercase())),
            None if tensor.contains(';') => self.names.give("", || names::main_part(tensor, op).into()),
            None => self.names.give(tensor, || op.to_lowercase()),
        };
        for (slot, &index) in operator.outputs.iter().enumerate() {
            if let Some(source) =
                usize::try_from(index).ok().and_then(|position| self.sources.get_mut(position))
            {
                source.get_or_insert_with(|| Source::new(&name, slot));
            }
        }
        name
    }

    /// By tensor: its first user's scope and the input that it is there, as in `conv1/filter`.
    fn names_by_use(&self, operators: &[String]) -> Vec<Option<String>> {
        let mut by_use = vec![None; self.subgraph.tensors.len()];
        for (operator, name) in self.subgraph.operators.iter().zip(operators) {
            let op = self.shared.ops.name(operator.code);
            let scope = name.rsplit_once('/').map_or(&**name, |(scope, _)| scope);
            let args =
                lite::inputs(op).filter(|arg| arg.1 != Count::Many && traits(op).class != Class::Convert);
            for ((arg, _), &index) in args.zip(&operator.inputs) {
                if let Some(name @ None) = by_use.get_mut(index as usize) {
                    *name = Some(format!("{scope}/{arg}"));
                }
            }
        }
        by_use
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

    fn add_operator(&mut self, operator: &Operator, name: String) -> Result<()> {
        let op = self.shared.ops.name(operator.code).to_owned();
        let mut node = NodeDef { name, op, ..NodeDef::default() };
        let mut stored = Vec::from_iter(self.set_options(&mut node, operator));
        self.connect(&mut node, operator);
        stored.extend(self.set_results(&mut node, self.subgraph, &operator.outputs)?);
        if is_stateful(&node.op, operator) {
            let earlier = self.last_stateful.replace(node.name.clone());
            node.input.extend(earlier.map(|name| format!("^{name}")));
        }
        let read: foldhash::HashSet<_> = operator.inputs.iter().collect();
        for (slot, &index) in operator.outputs.iter().enumerate().filter(|output| *output.1 != ABSENT) {
            let Some(position) = self.checked(index, Some(&node.name)) else { continue };
            if lite::is_known(&node.op) && read.contains(&index) {
                let tensor = describe(position, &self.subgraph.tensors[position]);
                let message = format!("{tensor} is both an input and an output of {}", node.op);
                self.fault(LiteFaultKind::Wiring, Some(&node.name), message);
            }
            self.sources[position] = Some(Source::new(&node.name, slot));
            self.has_value[position] = true;
        }
        self.push(&node, stored)
    }

    fn set_options(&mut self, node: &mut NodeDef, operator: &Operator) -> Option<Stored> {
        let file = self.shared.file;
        match file.codes.get(operator.code as usize) {
            Some(code) => {
                if code.version != 1 {
                    node.set_attr("op_version", i64::from(code.version));
                }
                faults::of_code(code)
                    .into_iter()
                    .for_each(|why| self.fault(LiteFaultKind::Op, Some(&node.name), why));
            }
            None => {
                let there_are = counted(file.codes.len(), "op code");
                let message =
                    format!("An operator has the opcode_index {}; the file lists {there_are}", operator.code);
                self.fault(LiteFaultKind::Structure, Some(&node.name), message);
            }
        }
        for (option, value) in &operator.options {
            match options::function_attr(&node.op, option) {
                Some(attr) => {
                    let functions = self.functions(node, operator, attr, value);
                    node.set_attr(attr, functions);
                }
                None => node.set_attr(option, value.clone()),
            }
        }
        let scales =
            operator.intermediates.iter().filter_map(|&index| match &self.subgraph.tensor(index)?.scaling {
                Scaling::Affine { scale, .. } => scale.first().copied(),
                _ => None,
            });
        let scales = ListValue { f: scales.collect(), ..ListValue::default() };
        if !scales.f.is_empty() {
            node.set_attr("intermediate_scales", scales);
        }
        let custom = Some(&operator.custom_options).filter(|bytes| !bytes.is_empty());
        let stored = custom.and_then(|bytes| match options::custom(&node.op, bytes) {
            Some(attrs) => {
                node.attr.extend(attrs);
                None
            }
            None => Some(attrs::stored_bytes(node, "custom_options", bytes.clone())),
        });
        let types = node.attr.iter().map(|(name, value)| (name.clone(), ops::attr_type(value)));
        self.shared.ops.define(&node.op).options.extend(types);
        stored
    }

    /// The functions for an option that numbers one subgraph or several.
    fn functions(
        &mut self,
        node: &NodeDef,
        operator: &Operator,
        attr: &str,
        numbers: &AttrValue,
    ) -> AttrValue {
        let mut function = |number: i64| {
            let index =
                usize::try_from(number).ok().filter(|index| (1..self.shared.functions.len()).contains(index));
            let why = match index {
                Some(index) => faults::of_call(&node.op, operator, attr, &self.shared.file.subgraphs[index]),
                None if number == 0 => Some("is the main one".into()),
                None => Some("is not in the file".into()),
            };
            if let Some(why) = why {
                let message = format!("{} calls subgraph {number}, which {why}", node.op);
                self.fault(LiteFaultKind::Wiring, Some(&node.name), message);
            }
            let name = index
                .map_or_else(|| format!("(subgraph {number})"), |index| self.shared.functions[index].clone());
            NameAttrList { name, ..NameAttrList::default() }
        };
        match &numbers.value {
            Some(Value::I(number)) => Value::Func(function(*number)).into(),
            _ => {
                let numbers = numbers.list().into_iter().flat_map(|list| list.i.iter().copied());
                ListValue { func: numbers.map(function).collect(), ..ListValue::default() }.into()
            }
        }
    }

    /// Gives a node its inputs, and the attrs that say which of its op's they are.
    fn connect(&mut self, node: &mut NodeDef, operator: &Operator) {
        let args = self.shared.ops.define(&node.op).inputs.clone();
        let mut rest = &operator.inputs[..];
        let mut connected = Vec::new();
        for (arg, count) in &args {
            let given = rest.split_off(..if *count == Count::Many { rest.len() } else { rest.len().min(1) });
            let mut given: Vec<_> =
                given.into_iter().flatten().copied().filter(|&index| index != ABSENT).collect();
            // RESHAPE has its shape as an option too, and old files leave the tensor for it empty.
            if node.op == "RESHAPE" && *count == Count::Optional {
                given.retain(|&index| self.sources.get(index as usize).is_none_or(Option::is_some));
            }
            if given.is_empty() && *count == Count::One {
                self.fault(
                    LiteFaultKind::Wiring,
                    Some(&node.name),
                    format!("{} lacks its input '{arg}'", node.op),
                );
                given.push(ABSENT);
            }
            let dtypes: Vec<_> = given.iter().map(|&index| self.dtype(index)).collect();
            match count {
                Count::One => node.set_attr(&dtype_attr(arg), dtypes[0]),
                _ => node.set_attr(&dtype_attr(arg), &dtypes[..]),
            }
            connected.extend(given);
        }
        if !rest.is_empty() {
            let most = counted(args.len(), "input");
            let given = operator.inputs.len();
            self.fault(
                LiteFaultKind::Wiring,
                Some(&node.name),
                format!("{} takes {most}, and has {given}", node.op),
            );
            connected.extend(rest);
        }
        for index in connected {
            node.input.push(self.input_text(index));
            if index != ABSENT
                && let Some(position) = self.checked(index, Some(&node.name))
                && !self.has_value[position]
            {
                let tensor = describe(position, &self.subgraph.tensors[position]);
                let why = if self.sources[position].is_some() {
                    "only a later operator gives it"
                } else {
                    "nothing gives it"
                };
                self.fault(LiteFaultKind::Wiring, Some(&node.name), format!("{tensor} lacks data: {why}"));
            }
        }
    }

    /// Notes the tensors whose names are not simply their nodes'.
    fn name_tensors(&mut self) {
        for (tensor, source) in self.subgraph.tensors.iter().zip(&self.sources) {
            if let Some(Source { node, slot, .. }) = source
                && !tensor.name.is_empty()
                && tensor.name != *node
            {
                let named = (self.full_name(&tensor.name), self.full_name(node), *slot);
                self.shared.tensor_names.push(named);
            }
        }
    }

    /// Whether this name leads to just one tensor.
    fn is_named_alone(&self, name: &str) -> bool {
        !name.is_empty() && !self.names.is_repeated(name)
    }

    /// A signature, in terms of the top level. One for another subgraph gets placeholders and a call there.
    fn signature(&mut self, signature: &Signature) -> Result<Option<SignatureDef>> {
        let index = signature.subgraph as usize;
        let Some(subgraph) = self.shared.file.subgraphs.get(index) else { return Ok(None) };
        let entered = (index > 0).then(|| self.enter(signature, subgraph)).transpose()?;
        let side = |side: &std::collections::BTreeMap<String, u32>| {
            let info = |index: u32| {
                let tensor = subgraph.tensors.get(index as usize)?;
                let source = match &entered {
                    Some(entered) => entered.get(&(index as i32)),
                    None => self.sources[index as usize].as_ref(),
                };
                let name = |source: &Source| match entered.is_none() && self.is_named_alone(&tensor.name) {
                    true => tensor.name.clone(),
                    false => format!("{}:{}", source.node, source.slot),
                };
                Some(TensorInfo {
                    encoding: source.map(name).map(Encoding::Name),
                    dtype: values::dtype(tensor).0,
                    tensor_shape: Some(attrs::shape(tensor)),
                })
            };
            side.iter().filter_map(|(alias, &index)| Some((alias.clone(), info(index)?))).collect()
        };
        let def = SignatureDef {
            inputs: side(&signature.inputs),
            outputs: side(&signature.outputs),
            ..SignatureDef::default()
        };
        self.shared.flat.spend(def.encoded_len() as u64)?;
        Ok(Some(def))
    }

    /// Calls a signature's subgraph, and says where that one's inputs and outputs now are.
    fn enter(&mut self, signature: &Signature, subgraph: &Subgraph) -> Result<HashMap<i32, Source>> {
        let function = self.shared.functions[signature.subgraph as usize].clone();
        let name = self.names.give("", || signature.key.clone().unwrap_or_default());
        let mut call = NodeDef { name, op: SUBGRAPH_OP.into(), ..NodeDef::default() };
        let outputs = subgraph.outputs.iter().enumerate();
        let mut sources: HashMap<_, _> =
            outputs.map(|(slot, &index)| (index, Source::new(&call.name, slot))).collect();
        let mut dtypes = Vec::new();
        for (index, tensor) in
            subgraph.inputs.iter().filter_map(|&index| Some((index, subgraph.tensor(index)?)))
        {
            let name = self.names.give("", || tensor.name.clone());
            sources.insert(index, Source::new(&name, 0));
            dtypes.push(values::dtype(tensor));
            call.input.push(name.clone());
            self.add_placeholder(name, subgraph, tensor)?;
        }
        call.set_attr(&dtype_attr("inputs"), &dtypes[..]);
        call.set_attr("f", Value::Func(NameAttrList { name: function, ..NameAttrList::default() }));
        self.shared.ops.define(SUBGRAPH_OP).options.insert("f".into(), "func");
        let stored = self.set_results(&mut call, subgraph, &subgraph.outputs)?;
        self.push(&call, stored)?;
        Ok(sources)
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

/// Whether an operator reads or changes what outlasts a run, or is there only for its effect.
fn is_stateful(op: &str, operator: &Operator) -> bool {
    operator.outputs.is_empty() || matches!(traits(op).class, Class::Access(_) | Class::TableUse(_))
}
