//! What diagrams need to know about a whole model, worked out once.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::{HashMap, HashSet};

use super::region::WideFans;
use super::start::Start;
use crate::catalog::{Access, Class, DEBUG_IDENTITY_OP, Flow};
use crate::format::Model;
use crate::graph::{Body, BodyId, Entry, Graph, Node, NodeId, Port, ScopeId};
use crate::task::side_by_side;
use crate::tensor::{DType, Shape, TensorHandle};

/// The scopes that show their contents. Any other is one box.
pub(crate) type OpenScopes = HashSet<ScopeId>;

/// The most ops between a weight and its consumer that still count as reading it.
const LONGEST_READ: usize = 4;

/// The edges that cross the border of a node or a scope, each as its start and its consumer.
#[derive(Debug, Default)]
pub(crate) struct Border {
    pub inward: Vec<(Port, NodeId)>,
    pub outward: Vec<(Port, NodeId)>,
}

/// A model with its weights folded away and its calls traced.
#[derive(Debug)]
pub(crate) struct Outline {
    pub model: Arc<Model>,
    /// By node: whether it is drawn as part of its consumer.
    folded: Vec<bool>,
    /// By scope: how many nodes are not folded.
    shown: Vec<u64>,
    /// By body: the call nearest to a signature.
    callers: Vec<Option<NodeId>>,
    /// By body: a number that is higher than that of its caller's body.
    call_ranks: Vec<usize>,
    dumped_shapes: HashMap<Port, Shape>,
    /// The variable that each argument is given, or is given a read of.
    passed: HashMap<NodeId, NodeId>,
    /// By body and then by node: the row that it would have in a diagram of the whole body.
    levels: Vec<OnceLock<Vec<u32>>>,
    /// By body.
    pub(super) starts: Vec<OnceLock<Option<Start>>>,
    borders: Mutex<HashMap<ScopeId, Arc<Border>>>,
    pub(super) wide_fans: WideFans,
}

fn is_variable(node: Node) -> bool {
    node.is_variable() || node.is_argument() && node.output_dtype(0) == Some(DType::RESOURCE)
}

/// A node, and then each that it does no more than read.
fn read_chain(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let reads = |node: &Node| {
        let class = node.class();
        let is_single = class != Class::PassThrough || node.data_inputs().nth(1).is_none();
        is_single && (class.keeps_value() || matches!(class, Class::Convert | Class::Flow(Flow::Enter)))
    };
    std::iter::successors(Some(node), move |node| Some(*node).filter(reads)?.input_node(0))
        .take(LONGEST_READ + 1)
}

/// What a call passes to its function for one argument.
fn passed_for<'g>(argument: Node<'g>, caller: Node<'g>) -> Option<Node<'g>> {
    Some(caller.graph().node(argument.first_argument(caller)?.source()?))
}

/// The same, if that is the argument's value throughout.
fn given_for<'g>(argument: Node<'g>, caller: Node<'g>) -> Option<Node<'g>> {
    Some(caller.graph().node(argument.constant_argument(caller)?.source()?))
}

fn data_consumers<'g>(node: Node<'g>) -> impl Iterator<Item = Node<'g>> {
    let graph = node.graph();
    let data = node.consumers().iter().filter(|&&edge| !graph.port_of(edge).is_control());
    data.map(|edge| graph.node(edge.node))
}

/// The nodes that give the signatures' outputs, the default signature's first.
pub(super) fn served_nodes(model: &Model) -> Vec<Node<'_>> {
    let signatures = model.signatures();
    let outputs = signatures.flat_map(|(_, def)| crate::format::signature_tensors(&def.outputs));
    outputs.filter_map(|output| Some(model.graph.find_tensor(&output.tensor)?.0)).collect()
}

/// One call of each function that is reached, callers before the functions that they call.
fn trace_calls(model: &Model) -> Vec<(NodeId, BodyId)> {
    let graph = &model.graph;
    let mut calls = Vec::new();
    let mut seen = vec![false; graph.bodies().len()];
    if seen.len() == 1 {
        return calls;
    }
    let served = served_nodes(model)
        .into_iter()
        .flat_map(|node| node.kind().callees().into_iter().map(move |callee| (node.id(), callee)));
    for mut pending in [served.collect(), VecDeque::from(graph.top().calls().to_vec())] {
        while let Some((caller, callee)) = pending.pop_front() {
            if !std::mem::replace(&mut seen[callee.index()], true) {
                calls.push((caller, callee));
                pending.extend(graph.body(callee).calls());
            }
        }
    }
    calls
}

/// The shape that each tensor had when it was first dumped.
fn dumped_shapes(model: &Model) -> HashMap<Port, Shape> {
    let mut shapes = HashMap::default();
    for dump in model.dumps.iter().filter(|dump| dump.debug_op == DEBUG_IDENTITY_OP) {
        let port = model.graph.top().find(&dump.node).map(|node| Port::new(node.id(), dump.slot as usize));
        if let Some(port) = port.filter(|port| !shapes.contains_key(port))
            && let Ok(tensor) = dump.tensor()
        {
            // tfdbg puts a copy between a watched tensor and its consumers.
            let consumers = port.source().into_iter().flat_map(|node| data_consumers(model.graph.node(node)));
            let copies =
                consumers.filter(|node| node.class() == Class::PassThrough && node.inputs()[0] == port);
            shapes.extend(
                copies.map(|copy| Port::new(copy.id(), 0)).chain([port]).map(|own| (own, tensor.shape())),
            );
        }
    }
    shapes
}

impl Outline {
    pub fn new(model: Arc<Model>) -> Self {
        let graph = &model.graph;
        let mut outline = Self {
            model: model.clone(),
            folded: Vec::new(),
            shown: Vec::new(),
            callers: vec![None; graph.bodies().len()],
            call_ranks: vec![0; graph.bodies().len()],
            dumped_shapes: dumped_shapes(&model),
            passed: HashMap::default(),
            levels: graph.bodies().map(|_| OnceLock::new()).collect(),
            starts: graph.bodies().map(|_| OnceLock::new()).collect(),
            borders: Mutex::default(),
            wide_fans: WideFans::default(),
        };
        for ((caller, callee), rank) in trace_calls(&model).into_iter().zip(1..) {
            outline.call_ranks[callee.index()] = rank;
            outline.callers[callee.index()] = Some(caller);
            for argument in graph.body(callee).arguments() {
                let given =
                    given_for(argument, graph.node(caller)).and_then(|given| outline.weight_behind(given));
                let variable = given.filter(|&weight| is_variable(weight)).map(Node::id);
                outline.passed.extend(variable.map(|variable| (argument.id(), variable)));
            }
        }
        let folds = |node| outline.weight_behind(node).is_some() && data_consumers(node).next().is_some();
        let find_folded = || graph.nodes().map(folds).collect::<Vec<_>>();
        let (folded, scopes) = side_by_side(graph.len(), find_folded, || graph.scopes());
        let shown =
            scopes.totals(graph.nodes().map(|node| (node.id(), u64::from(!folded[node.id().index()]))));
        Self { folded, shown, ..outline }
    }

    pub fn graph(&self) -> &Graph {
        &self.model.graph
    }

    /// Whether a node is a weight, or a read of one, and so has no box of its own.
    pub fn is_folded(&self, node: NodeId) -> bool {
        self.folded[node.index()]
    }

    /// How many nodes with boxes an entry is or holds.
    pub fn shown(&self, entry: Entry) -> u64 {
        match entry {
            Entry::Node(node) => u64::from(!self.is_folded(node)),
            Entry::Scope(scope) => self.shown[scope.index()],
        }
    }

    /// The node that calls a function on the shortest way from a signature, or else from the top.
    pub fn caller(&self, body: BodyId) -> Option<NodeId> {
        self.callers[body.index()]
    }

    pub(super) fn call_rank(&self, body: BodyId) -> usize {
        self.call_ranks[body.index()]
    }

    pub fn dumped_shape(&self, port: Port) -> Option<&Shape> {
        self.dumped_shapes.get(&port)
    }

    /// The scope that an entry is directly in; `None` for a root.
    pub fn parent(&self, entry: Entry) -> Option<ScopeId> {
        match entry {
            Entry::Node(node) => Some(self.graph().scopes().of(node)),
            Entry::Scope(scope) => self.graph().scopes().parent(scope),
        }
    }

    /// The scopes around an entry from the inside out, ending with its body's root.
    pub fn ancestors(&self, entry: Entry) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(self.parent(entry), |&scope| self.graph().scopes().parent(scope))
    }

    /// Every node that an entry is or holds.
    pub fn nodes_in(&self, entry: Entry) -> impl Iterator<Item = Node<'_>> {
        let graph = self.graph();
        let mut single = Some(entry);
        let mut open = Vec::<std::slice::Iter<Entry>>::new();
        std::iter::from_fn(move || {
            loop {
                let next = match single.take() {
                    Some(entry) => Some(entry),
                    None => open.last_mut()?.next().copied(),
                };
                match next {
                    Some(Entry::Node(node)) => return Some(graph.node(node)),
                    Some(Entry::Scope(scope)) => open.push(graph.scopes().children(scope).iter()),
                    None => drop(open.pop()),
                }
            }
        })
    }

    /// An entry's name within its body; a scope's ends in a slash.
    pub fn path(&self, entry: Entry) -> &str {
        match entry {
            Entry::Node(node) => self.graph().node(node).name(),
            Entry::Scope(scope) => self.graph().scopes().prefix(scope),
        }
    }

    /// The body that an entry is in.
    pub fn body(&self, entry: Entry) -> BodyId {
        match entry {
            Entry::Node(node) => self.graph().node(node).body().id(),
            Entry::Scope(scope) => self.graph().scopes().body(scope),
        }
    }

    /// Whether `inner` is `outer` or lies within it.
    pub fn holds(&self, outer: Entry, inner: Entry) -> bool {
        outer == inner
            || matches!(outer, Entry::Scope(_))
                && self.path(inner).starts_with(self.path(outer))
                && self.body(inner) == self.body(outer)
    }

    /// The box that a node is in: its outermost closed scope, or else itself.
    pub(super) fn box_of(&self, node: NodeId, open: &OpenScopes) -> Entry {
        let closed = self.ancestors(Entry::Node(node)).filter(|scope| !open.contains(scope));
        let outermost = closed.filter(|&scope| self.parent(Entry::Scope(scope)).is_some()).last();
        outermost.map_or(Entry::Node(node), Entry::Scope)
    }

    /// The box that stands for an entry: for an open scope its first, and for a weight its consumer's.
    pub fn box_for(&self, entry: Entry, open: &OpenScopes) -> Option<Entry> {
        let node = match self.shown(entry) {
            0 => self.nodes_in(entry).next()?,
            _ => self.nodes_in(entry).find(|node| !self.is_folded(node.id()))?,
        };
        Some(self.box_of(self.reader(node)?.id(), open))
    }

    /// The op that a weight is drawn as part of. Any other node is its own.
    pub fn reader<'g>(&self, mut node: Node<'g>) -> Option<Node<'g>> {
        while self.is_folded(node.id()) {
            let computes = |node: &Node| {
                !matches!(node.class(), Class::Access(Access::Assign | Access::Update | Access::Inspect))
            };
            let next = data_consumers(node).find(computes).or_else(|| data_consumers(node).next())?;
            // A read that takes this weight as a later input could lead back here.
            if self.is_folded(next.id()) && next.input_node(0)?.id() != node.id() {
                break;
            }
            node = next;
        }
        Some(node)
    }

    /// What the call nearest to a signature passes for an argument; for a loop, in its first round.
    pub fn first_given<'g>(&self, argument: Node<'g>) -> Option<Node<'g>> {
        passed_for(argument, argument.graph().node(self.caller(argument.body().id())?))
    }

    /// The constant or variable that a node is or does no more than read, through any calls.
    pub fn weight_behind<'g>(&'g self, node: Node<'g>) -> Option<Node<'g>> {
        read_chain(node).find_map(|node| match node.class() {
            Class::Constant => Some(node),
            _ if node.is_argument() && self.passed.contains_key(&node.id()) => {
                Some(self.graph().node(self.passed[&node.id()]))
            }
            _ => Some(node).filter(|&node| is_variable(node)),
        })
    }

    /// The stored value that a node is or reads.
    pub fn stored(&self, node: Node) -> Option<TensorHandle> {
        let weight = self.weight_behind(self.graph().node(node.id()))?;
        weight.constant().and_then(Result::ok).or_else(|| self.model.variable_value(weight.id()))
    }

    /// How many rows an edge would span in a diagram of its whole body.
    pub(super) fn span(&self, source: NodeId, consumer: NodeId) -> u32 {
        let body = self.graph().node(source).body();
        let levels = self.levels(body);
        let level = |node: NodeId| levels[node.index() - body.ids().start];
        level(consumer).saturating_sub(level(source)).max(1)
    }

    /// By position in a body: the row that each node would have in a diagram of it all.
    pub fn levels(&self, body: Body) -> &[u32] {
        self.levels[body.id().index()].get_or_init(|| self.find_levels(body))
    }

    fn find_levels(&self, body: Body) -> Vec<u32> {
        let graph = self.graph();
        let first = body.ids().start;
        let mut sorted = body.order().sorted;
        sorted.retain(|&node| !self.is_folded(node) && !graph.node(node).is_next_iteration());
        let mut levels = vec![0u32; body.ids().len()];
        let raise = |levels: &mut [u32]| {
            for &node in &sorted {
                let sources = graph.node(node).sources().filter(|&source| !self.is_folded(source));
                let level = sources.map(|source| levels[source.index() - first] + 1).max();
                levels[node.index() - first] = level.unwrap_or(levels[node.index() - first]);
            }
        };
        raise(&mut levels);
        // Side inputs sink to just above where they are used.
        for &node in sorted.iter().rev() {
            let below =
                graph.node(node).consumers().iter().map(|edge| levels[edge.node.index() - first]).min();
            let level = &mut levels[node.index() - first];
            *level = below.unwrap_or(0).saturating_sub(1).max(*level);
        }
        raise(&mut levels);
        levels
    }

    pub fn border(&self, entry: Entry) -> Arc<Border> {
        let Entry::Scope(scope) = entry else { return Arc::new(self.find_border(entry)) };
        // The lock is not held meanwhile, or one large scope would keep a key waiting for a small one.
        let borders = || self.borders.lock().unwrap_or_else(PoisonError::into_inner);
        let known = borders().get(&scope).cloned();
        known.unwrap_or_else(|| {
            let border = Arc::new(self.find_border(entry));
            borders().insert(scope, border.clone());
            border
        })
    }

    fn find_border(&self, entry: Entry) -> Border {
        let graph = self.graph();
        let path = self.path(entry);
        let is_outside = |other: NodeId| {
            !self.is_folded(other)
                && match entry {
                    Entry::Node(node) => node != other,
                    Entry::Scope(_) => !graph.node(other).name().starts_with(path),
                }
        };
        let mut border = Border::default();
        for node in self.nodes_in(entry).filter(|node| !self.is_folded(node.id())) {
            let inputs = node.inputs().iter().filter(|port| port.source().is_some_and(is_outside));
            border.inward.extend(inputs.map(|&port| (port, node.id())));
            let uses = node.consumers().iter().filter(|edge| is_outside(edge.node));
            border.outward.extend(uses.map(|&edge| (graph.port_of(edge), edge.node)));
        }
        border
    }
}
