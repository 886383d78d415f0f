//! A body whose calls are inlined as they are reached, in a form that is easy to rewire.

use crate::catalog::{Class, Flow};
use crate::edit::{EditError, Result};
use crate::graph::{Body, Graph, Node, Port};
use crate::proto::attr_value::ListValue;
use crate::proto::{AttrValue, NodeDef};
use crate::report::thousands;
use crate::schema::{Attrs, Release};
use crate::task::Task;
use crate::tensor::{DType, TensorHandle};

/// Deeper calls than this are taken to be recursion.
pub const DEEPEST: usize = 200;
/// Calls that multiply at each level are stopped when inlining has added this many nodes.
const MOST_NODES: usize = 2_000_000;
/// Or when it has made this many bytes of names, which grow with each level.
const MOST_NAME_BYTES: usize = 512 << 20;

/// The source of an input: a node's position, and its output unless this is a control edge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Edge {
    pub node: usize,
    pub slot: Option<usize>,
}

impl Edge {
    const DANGLING: Self = Self::control(usize::MAX);

    pub const fn control(node: usize) -> Self {
        Self { node, slot: None }
    }

    pub const fn first_of(node: usize) -> Self {
        Self { node, slot: Some(0) }
    }
}

#[derive(Default)]
pub struct FlatNode<'g> {
    /// The name that it would like; others may want it too.
    pub name: String,
    /// The node that it came from, if any.
    pub source: Option<Node<'g>>,
    /// Its op, device and attrs, where they are not the source's.
    pub def: Option<Box<NodeDef>>,
    /// The value of a new Const.
    pub value: Option<TensorHandle>,
    pub inputs: Vec<Edge>,
    depth: usize,
}

impl FlatNode<'_> {
    pub fn op(&self) -> &str {
        self.def.as_ref().map(|def| def.op.as_str()).or(self.source.map(Node::op)).unwrap_or_default()
    }

    pub fn attrs(&self) -> Attrs<'_> {
        static NONE: std::sync::LazyLock<NodeDef> = std::sync::LazyLock::new(NodeDef::default);
        match (&self.def, self.source) {
            (None, Some(source)) => source.attrs(),
            (def, _) => {
                Attrs::new(def.as_deref().unwrap_or(&NONE), Release::newest().op(self.op()).map(|op| &**op))
            }
        }
    }

    /// Its own copy of its attrs, without those that describe outputs that may be about to change.
    pub fn def_mut(&mut self) -> &mut NodeDef {
        let source = self.source;
        self.def.get_or_insert_with(|| {
            let mut def = source.map(|node| node.kind().to_def()).unwrap_or_default();
            let stale = [
                "_output_shapes",
                "_handle_dtypes",
                "_handle_shapes",
                "_read_only_resource_inputs",
                "_class",
            ];
            def.attr.retain(|key, _| !stale.contains(&key.as_str()));
            def.into()
        })
    }

    /// Why one of its inputs leads nowhere.
    fn broken(&self) -> EditError {
        let Some(node) = self.source else { return broken(&self.name, std::iter::empty()) };
        let callees = node.kind().callees().into_iter().flat_map(|id| node.graph().body(id).nodes());
        broken(&self.name, node.sources().map(|id| node.graph().node(id)).chain(callees))
    }

    /// Makes it another op, on the device that it had.
    pub fn turn_into(&mut self, def: NodeDef) {
        let device = self.source.map_or("", |node| node.kind().device()).into();
        self.def = Some(NodeDef { device, ..def }.into());
    }

    /// Makes it a Const that still waits for its inputs, and so stays in their loop or branch.
    pub fn turn_into_const(&mut self, value: TensorHandle) {
        self.def = Some(def("Const", [("dtype", value.dtype().into())]).into());
        self.value = Some(value);
        self.inputs.iter_mut().for_each(|edge| edge.slot = None);
    }
}

/// An op with attrs.
pub fn def(op: &str, attrs: impl IntoIterator<Item = (&'static str, AttrValue)>) -> NodeDef {
    let attr = attrs.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
    NodeDef { op: op.into(), attr, ..NodeDef::default() }
}

/// The op that passes on values of these types, if any, once its control inputs have run.
pub fn passing_on(dtypes: &[DType]) -> NodeDef {
    match dtypes {
        [] => def("NoOp", []),
        [only] => def("Identity", [("T", only.base().into())]),
        _ => {
            let r#type = dtypes.iter().map(|dtype| dtype.base().0).collect();
            def("IdentityN", [("T", ListValue { r#type, ..ListValue::default() }.into())])
        }
    }
}

/// What may still be spent on inlining, in all bodies together.
pub struct Budget {
    nodes: usize,
    name_bytes: usize,
}

impl Budget {
    pub fn for_graph(graph: &Graph) -> Self {
        Self { nodes: graph.len() + MOST_NODES, name_bytes: MOST_NAME_BYTES }
    }

    fn spend(&mut self, nodes: usize, prefix: &str) -> Result<()> {
        let left = self.nodes.checked_sub(nodes).zip(self.name_bytes.checked_sub(nodes * prefix.len()));
        (self.nodes, self.name_bytes) = left.ok_or_else(|| {
            let most = thousands(MOST_NODES);
            EditError::Refused(format!(
                "cannot freeze: inlining the calls would add over {most} nodes, or 512 MiB of names"
            ))
        })?;
        Ok(())
    }
}

/// A body, whose nodes and arguments keep their positions, and after them whatever is added.
pub struct Flat<'g> {
    pub items: Vec<FlatNode<'g>>,
    body: Body<'g>,
    /// Whether a node's place in a branch or a loop may follow from its inputs.
    has_switches: bool,
}

/// One inlined copy of a body.
struct InlinedBody<'a, 'g> {
    body: Body<'g>,
    base: usize,
    arguments: &'a [Edge],
}

impl InlinedBody<'_, '_> {
    fn edge(&self, port: Port) -> Edge {
        let Some(id) = port.source().filter(|_| port.is_control() || port.slot().is_some()) else {
            return Edge::DANGLING;
        };
        match self.body.argument_position(id).and_then(|position| self.arguments.get(position)) {
            Some(argument) if port.is_control() => Edge::control(argument.node),
            Some(&argument) => argument,
            None => Edge { node: self.base + id.index() - self.body.ids().start, slot: port.slot() },
        }
    }

    /// As [`Self::edge`], for a port that is read and so must exist.
    fn input(&self, port: Port) -> Edge {
        let count = port.source().and_then(|id| self.body.graph().node(id).output_count());
        match port.slot().zip(count) {
            Some((slot, count)) if slot >= count => Edge::DANGLING,
            _ => self.edge(port),
        }
    }

    /// What it returns, and then the nodes that run for their effects.
    fn results(&self) -> Vec<Edge> {
        let mut effects: Vec<_> = self.body.control_returns().collect();
        if effects.is_empty() {
            // Before functions listed their effects, every stateful node ran.
            let is_effect = |node: &Node| {
                node.output_count() == Some(0) && node.kind().op_def().is_some_and(|op| op.is_stateful)
            };
            effects.extend(self.body.nodes().filter(is_effect));
        }
        let effects = effects.into_iter().map(|node| Edge::control(self.edge(Port::new(node.id(), 0)).node));
        self.body.returns().iter().map(|returned| self.input(returned.port)).chain(effects).collect()
    }
}

impl<'g> Flat<'g> {
    pub fn new(body: Body<'g>, budget: &mut Budget) -> Result<Self> {
        let has_switches =
            body.graph().has_class(|class| matches!(class, Class::Flow(Flow::Switch | Flow::Enter)));
        let mut flat = Self { items: Vec::new(), body, has_switches };
        budget.spend(body.ids().len(), "")?;
        flat.place(&InlinedBody { body, base: 0, arguments: &[] }, "", 0);
        flat.items.extend(body.arguments().map(|node| FlatNode {
            name: node.name().into(),
            source: Some(node),
            ..FlatNode::default()
        }));
        Ok(flat)
    }

    /// Where a port of the body itself is.
    pub fn edge(&self, port: Port) -> Edge {
        InlinedBody { body: self.body, base: 0, arguments: &[] }.edge(port)
    }

    /// What the body returns, and then the nodes that run for their effects.
    pub fn results(&self) -> Result<Vec<Edge>> {
        let results = InlinedBody { body: self.body, base: 0, arguments: &[] }.results();
        match results.contains(&Edge::DANGLING) {
            true => Err(broken(self.body.name().unwrap_or_default(), self.body.nodes())),
            false => Ok(results),
        }
    }

    pub fn add(&mut self, name: String, def: NodeDef, inputs: Vec<Edge>) -> usize {
        self.items.push(FlatNode { name, def: Some(def.into()), inputs, ..FlatNode::default() });
        self.items.len() - 1
    }

    pub fn add_const(&mut self, name: String, value: TensorHandle, after: Vec<Edge>) -> Edge {
        let added = self.add(name, NodeDef::default(), after);
        self.items[added].turn_into_const(value);
        Edge::first_of(added)
    }

    fn place(&mut self, placed: &InlinedBody<'_, 'g>, prefix: &str, depth: usize) {
        for node in placed.body.nodes() {
            let inputs = node.inputs().iter().map(|&port| placed.input(port)).collect();
            let name = [prefix, node.name()].concat();
            let mut item = FlatNode { name, source: Some(node), inputs, depth, ..FlatNode::default() };
            if depth > 0
                && node.class() == Class::Flow(Flow::Enter)
                && let Ok(frame) = node.attrs().str("frame_name")
            {
                item.def_mut().set_attr("frame_name", format!("{prefix}{frame}").as_str());
            }
            self.items.push(item);
        }
    }

    /// The function that an item plainly calls. One that takes attrs stays a call.
    fn callee(&self, index: usize) -> Option<Body<'g>> {
        let node = self.items[index].source.filter(|_| self.items[index].def.is_none())?;
        let callee = node.graph().body(node.kind().direct_callee()?);
        let fits =
            callee.signature().attr.is_empty() && callee.arguments().len() == node.data_inputs().count();
        fits.then_some(callee)
    }

    /// Adds the callee's nodes, and leaves the call passing on their results.
    fn inline(&mut self, call: usize, callee: Body<'g>, budget: &mut Budget) -> Result<()> {
        let prefix = format!("{}/", self.items[call].name);
        let depth = self.items[call].depth + 1;
        if depth > DEEPEST {
            return Err(too_deep(callee));
        }
        budget.spend(callee.ids().len() + 1, &prefix)?;
        let (arguments, mut waits): (Vec<_>, Vec<_>) =
            self.items[call].inputs.iter().partition(|edge| edge.slot.is_some());
        if self.has_switches {
            // The body must run in the loop or the branch that the arguments come from.
            for (&edge, argument) in arguments.iter().zip(callee.arguments()) {
                let copy = passing_on(&[argument.output_dtype(0).unwrap_or_default()]);
                waits.push(Edge::control(self.add(format!("{prefix}{}", argument.name()), copy, vec![edge])));
            }
        }
        let gate = (!waits.is_empty()).then(|| self.add(format!("{prefix}start"), passing_on(&[]), waits));
        let placed = InlinedBody { body: callee, base: self.items.len(), arguments: &arguments };
        self.place(&placed, &prefix, depth);
        for item in &mut self.items[placed.base..] {
            if item.inputs.iter().all(|edge| edge.node < placed.base) {
                item.inputs.extend(gate.map(Edge::control));
            }
        }
        let dtypes: Vec<_> = callee.signature().output_arg.iter().map(|arg| DType(arg.r#type)).collect();
        self.items[call].turn_into(passing_on(&dtypes));
        self.items[call].inputs = placed.results().into_iter().chain(gate.map(Edge::control)).collect();
        Ok(())
    }

    /// What `roots` need, each after its inputs but for a loop's back edges. Calls are inlined on the way.
    pub fn needed(&mut self, roots: &[Edge], budget: &mut Budget, task: &Task) -> Result<Vec<usize>> {
        let mut later: Vec<_> = roots.iter().rev().map(|edge| edge.node).collect();
        let mut order = Vec::new();
        let mut seen = vec![false; self.items.len()];
        // Each item on the path, with the number of its inputs that have been followed.
        let mut path: Vec<(usize, usize)> = Vec::new();
        loop {
            let next = match path.last_mut() {
                None => match later.pop() {
                    Some(root) => root,
                    None => return Ok(order),
                },
                Some((index, followed)) => {
                    let Some(edge) = self.items[*index].inputs.get(*followed) else {
                        order.push(*index);
                        path.pop();
                        continue;
                    };
                    *followed += 1;
                    match self.items.get(edge.node) {
                        None => return Err(self.items[*index].broken()),
                        Some(source) if source.op().ends_with("NextIteration") => {
                            later.push(edge.node);
                            continue;
                        }
                        Some(_) => edge.node,
                    }
                }
            };
            if !std::mem::replace(&mut seen[next], true) {
                if let Some(callee) = self.callee(next) {
                    task.advance(1)?;
                    if self.items[next].inputs.contains(&Edge::DANGLING) {
                        return Err(self.items[next].broken());
                    }
                    self.inline(next, callee, budget)?;
                    seen.resize(self.items.len(), false);
                }
                path.push((next, 0));
            }
        }
    }

    /// The item whose output an input is, seen through any `Identity` and variable read.
    pub fn origin(&self, item: usize, input: usize) -> Option<usize> {
        const LONGEST_CHAIN: usize = 2 * DEEPEST;
        let source = |item: usize, input: usize| Some(self.items.get(item)?.inputs.get(input)?.node);
        let onward = |&at: &usize| {
            source(at, 0).filter(|_| matches!(self.items[at].op(), "Identity" | "ReadVariableOp"))
        };
        std::iter::successors(source(item, input), onward).take(LONGEST_CHAIN).last()
    }

    /// Drops the control edges that wait for nothing but constants.
    pub fn drop_idle_waits(&mut self, order: &[usize]) {
        let mut is_idle = vec![false; self.items.len()];
        for &index in order {
            let item = &mut self.items[index];
            item.inputs.retain(|edge| edge.slot.is_some() || !is_idle[edge.node]);
            is_idle[index] = matches!(item.op(), "Const" | "Identity" | "NoOp")
                && item.inputs.iter().all(|edge| is_idle[edge.node]);
        }
    }
}

fn broken<'g>(name: &str, mut suspects: impl Iterator<Item = Node<'g>>) -> EditError {
    EditError::Refused(match suspects.find(|node| node.kind().op_def().is_none()) {
        Some(node) => format!(
            "cannot freeze: inlining '{}' needs the definition of its op, {}; give that with --ops FILE",
            node.full_name(),
            node.op()
        ),
        None => {
            format!("cannot freeze: '{name}' refers to a node or an output that does not exist; run `check`")
        }
    })
}

pub fn too_deep(function: Body) -> EditError {
    let name = function.name().unwrap_or_default();
    EditError::Refused(format!("cannot freeze: '{name}' calls itself, or lies over {DEEPEST} calls deep"))
}
