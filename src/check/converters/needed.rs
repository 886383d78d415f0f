//! The nodes that are left once a converter has inlined the calls and pruned the graph.

use foldhash::HashSet;

use super::Ends;
use crate::catalog::{Call, Class, Converter};
use crate::graph::{Body, BodyId, Graph, Node, NodeId, Port};
use crate::infer::Inference;

/// A node in a function is needed if any call needs it.
pub(super) struct Needed<'m> {
    graph: &'m Graph,
    fed: HashSet<NodeId>,
    /// By node index.
    is_needed: Vec<bool>,
    /// By body index: the needed nodes that call it.
    callers: Vec<Vec<NodeId>>,
    /// Nodes to visit, each with the output that is wanted of it.
    pending: Vec<(NodeId, Option<usize>)>,
}

impl<'m> Needed<'m> {
    pub fn new(shapes: &'m Inference, converter: Converter, ends: &Ends) -> Self {
        let graph = &shapes.model().graph;
        let mut needed = Self {
            graph,
            fed: ends.inputs.iter().filter_map(|port| port.source()).collect(),
            is_needed: vec![false; graph.len()],
            callers: vec![Vec::new(); graph.bodies().len()],
            pending: Vec::new(),
        };
        needed.want(ends.outputs.iter().copied());
        let mut followed = HashSet::default();
        while let Some((id, slot)) = needed.pending.pop() {
            let node = graph.node(id);
            let is_new = !std::mem::replace(&mut needed.is_needed[id.index()], true);
            if needed.is_fed(id) {
                continue;
            }
            if let Some(callee) = node.kind().direct_callee().map(|callee| graph.body(callee)) {
                if is_new {
                    needed.inline(node, callee);
                }
                let returned = slot.filter(|&slot| followed.insert((id, slot)));
                needed.want(returned.and_then(|slot| callee.returns().get(slot)).map(|value| value.port));
            } else if is_new {
                needed.visit(node, shapes, converter);
            }
        }
        needed
    }

    fn want(&mut self, ports: impl IntoIterator<Item = Port>) {
        self.pending.extend(ports.into_iter().filter_map(|port| Some((port.source()?, port.slot()))));
    }

    /// Notes a call. What a function does for its effects is kept.
    fn enter(&mut self, call: Node, callee: Body) {
        let callers = &mut self.callers[callee.id().index()];
        callers.push(call.id());
        if callers.len() == 1 {
            self.pending.extend(callee.control_returns().map(|node| (node.id(), None)));
        }
    }

    /// A plain call needs only the inputs that its function's needed nodes read.
    fn inline(&mut self, call: Node, callee: Body) {
        self.enter(call, callee);
        let mut arguments = callee.arguments();
        for &port in call.inputs() {
            if port.is_control() || arguments.next().is_some_and(|argument| self.has(argument.id())) {
                self.want([port]);
            }
        }
    }

    fn visit(&mut self, node: Node, shapes: &Inference, converter: Converter) {
        let graph = self.graph;
        if let Some(position) = node.body().argument_position(node.id()) {
            let callers = self.callers(node.body().id()).iter().map(|&id| graph.node(id));
            let passed = callers.filter(|caller| caller.kind().direct_callee().is_some());
            let passed: Vec<_> = passed.filter_map(|caller| caller.inputs().get(position).copied()).collect();
            return self.want(passed);
        }
        let is_known_shape = || node.output_count() == Some(1) && shapes.is_constant(Port::new(node.id(), 0));
        if node.class() == Class::ShapeOf
            && matches!(converter, Converter::Tflite | Converter::Xla)
            && is_known_shape()
        {
            return;
        }
        // These two drop assertions, with whatever only an assertion reads.
        let is_dropped =
            node.class() == Class::Group && matches!(converter, Converter::Tflite | Converter::Onnx);
        self.want(node.inputs().iter().copied().filter(|port| port.is_control() || !is_dropped));
        if node.class().call().is_none() {
            return;
        }
        let chosen = (converter == Converter::Tflite).then(|| chosen_branch(node, shapes)).flatten();
        for callee in chosen.map_or_else(|| node.kind().callees(), |branch| vec![branch]) {
            let callee = graph.body(callee);
            self.enter(node, callee);
            self.want(callee.returns().iter().map(|value| value.port));
        }
    }

    pub fn has(&self, node: NodeId) -> bool {
        self.is_needed[node.index()]
    }

    pub fn is_fed(&self, node: NodeId) -> bool {
        self.fed.contains(&node)
    }

    pub fn callers(&self, body: BodyId) -> &[NodeId] {
        &self.callers[body.index()]
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node<'m>> {
        self.graph.nodes().filter(|node| self.has(node.id()))
    }
}

/// The only branch that a conditional can take, if its condition is a constant.
fn chosen_branch(node: Node, shapes: &Inference) -> Option<BodyId> {
    let call = node.class().call().filter(|&call| call == Call::If)?;
    let is_false = shapes.scalar(*node.inputs().first()?)? == 0.0;
    let branch = node.attrs().func(call.function_attrs()[usize::from(is_false)]).ok()?;
    Some(node.graph().function(&branch.name)?.id())
}
