//! What the views need to know about a whole model, worked out once and off the screen's thread.

use std::sync::Arc;

use foldhash::HashMap;

use super::tree_order::TreeOrder;
use crate::format::{Model, Size, StoredTensor};
use crate::graph::{Body, BodyId, Entry, Graph, NodeId, OpId, ScopeId};
use crate::layout::tone_of;
use crate::layout::{OpenScopes, Outline};
use crate::report::Tone;
use crate::sort::SharedSort;
use crate::task::{Task, side_by_side};

#[derive(Debug)]
pub(super) struct Analysis {
    pub outline: Outline,
    pub size: Size,
    /// Each op with its number of nodes, the commonest first.
    pub ops: Vec<(OpId, u64)>,
    /// The same for the main computation, unless that is everything.
    pub main_ops: Option<Vec<(OpId, u64)>>,
    pub main: BodyId,
    in_main: Vec<bool>,
    /// The first selection, and the scopes that are open at first.
    pub start: (Option<Entry>, OpenScopes),
    /// The node whose dumped tensor was the first to hold a NaN or an infinity.
    pub first_bad: Option<NodeId>,
    node_parameters: HashMap<NodeId, u64>,
    scope_parameters: Vec<u64>,
    order: TreeOrder,
}

/// A weight counts where it is stored, and in each function that is handed it, where it is first used.
fn parameters(outline: &Outline) -> HashMap<NodeId, u64> {
    let sizes = outline.model.node_sizes().into_iter().filter(|(_, size)| size.parameters > 0);
    let stored: HashMap<_, _> = sizes.map(|(node, size)| (node, size.parameters)).collect();
    let mut all = stored.clone();
    for argument in outline.graph().functions().flat_map(|body| body.arguments()) {
        let count = outline.weight_behind(argument).and_then(|weight| stored.get(&weight.id()));
        if let Some((&count, first)) = count.zip(argument.consumers().first()) {
            let total = all.entry(first.node).or_default();
            *total = total.saturating_add(count);
        }
    }
    all
}

fn first_bad(model: &Model) -> Option<NodeId> {
    let task = Task::default();
    let is_bad =
        |dumped: &StoredTensor| dumped.non_finite(&task).is_ok_and(|found| found.nan + found.inf > 0);
    model.dumped_tensors().find(is_bad)?.node
}

fn count_ops<'g>(graph: &Graph, bodies: impl Iterator<Item = Body<'g>>) -> Vec<(OpId, u64)> {
    let mut counts = vec![None; graph.ops().len()];
    for op in bodies.flat_map(|body| body.nodes()).map(|node| node.kind().op_id()) {
        counts[op.index()].get_or_insert((op, 0)).1 += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().flatten().collect();
    counts.shared_sort_by_key(|&(op, count)| (std::cmp::Reverse(count), &graph.ops()[op.index()].name));
    counts
}

/// By body: whether it is `main`, or called from there at any remove.
fn called_from(graph: &Graph, main: BodyId) -> Vec<bool> {
    let mut is_called = vec![false; graph.bodies().len()];
    let mut pending = vec![main];
    while let Some(body) = pending.pop() {
        if !std::mem::replace(&mut is_called[body.index()], true) && is_called.len() > 1 {
            pending.extend(graph.body(body).calls().iter().map(|call| call.1));
        }
    }
    is_called
}

impl Analysis {
    pub fn new(model: Arc<Model>) -> Self {
        let graph = &model.graph;
        let outline = Outline::new(model.clone());
        let main = outline.main_body();
        let find_start = || {
            let mut open = OpenScopes::default();
            let start = outline.start_in(main, &mut open);
            // This ranks the nodes, which the first key would otherwise wait for.
            outline.end_of(main, true, &open);
            (start, open)
        };
        let weigh = || (parameters(&outline), model.size(), TreeOrder::new(&outline));
        let (start, (node_parameters, size, order)) = side_by_side(graph.len(), find_start, weigh);
        let in_main = called_from(graph, main);
        Self {
            ops: count_ops(graph, graph.bodies()),
            main_ops: in_main
                .contains(&false)
                .then(|| count_ops(graph, graph.bodies().filter(|body| in_main[body.id().index()]))),
            scope_parameters: graph
                .scopes()
                .totals(node_parameters.iter().map(|(&node, &count)| (node, count))),
            size,
            main,
            in_main,
            start,
            first_bad: first_bad(&model),
            node_parameters,
            order,
            outline,
        }
    }

    /// How far from the reader's interest a body is: the current one, the main computation, the rest.
    pub fn remoteness(&self, body: BodyId, current: BodyId) -> u8 {
        u8::from(body != current) + u8::from(body != current && !self.in_main[body.index()])
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.outline.model
    }

    pub fn graph(&self) -> &Graph {
        self.outline.graph()
    }

    pub fn op_name(&self, op: OpId) -> &str {
        &self.graph().ops()[op.index()].name
    }

    pub fn op_tone(&self, op: OpId) -> Tone {
        tone_of(self.graph().ops()[op.index()].traits.category)
    }

    pub fn parameters(&self, entry: Entry) -> u64 {
        match entry {
            Entry::Node(node) => self.node_parameters.get(&node).copied().unwrap_or(0),
            Entry::Scope(scope) => self.scope_parameters[scope.index()],
        }
    }

    /// The node that a weight is best seen at. A variable that the top only hands to functions is seen
    /// at the op that reads it in the main computation.
    pub fn where_used(&self, weight: NodeId) -> NodeId {
        let graph = self.graph();
        let outline = &self.outline;
        let mut bodies: Vec<_> = graph.functions().filter(|body| self.in_main[body.id().index()]).collect();
        bodies.shared_sort_by_key(|body| body.id() != self.main);
        let arguments = bodies.into_iter().flat_map(|body| body.arguments());
        let given = arguments
            .filter(|&argument| outline.weight_behind(argument).is_some_and(|node| node.id() == weight));
        let users =
            given.filter_map(|argument| outline.reader(argument)).filter(|_| self.main != BodyId::TOP);
        users.min_by_key(|user| !user.kind().callees().is_empty()).map_or(weight, |user| user.id())
    }

    /// What a scope holds, in the order of the tree.
    pub fn children(&self, scope: ScopeId) -> &[Entry] {
        self.order.children(scope)
    }

    /// An entry's index in [`Self::children`] of its parent.
    pub fn place(&self, entry: Entry) -> usize {
        self.order.place(entry)
    }

    /// The name that finds an entry: `node@function`, or `scope/@function`.
    pub fn full_name(&self, entry: Entry) -> String {
        let function = self.graph().body(self.outline.body(entry)).name();
        format!("{}{}", self.outline.path(entry), function.map_or(String::new(), |name| format!("@{name}")))
    }

    /// What has the same name here as `entry` has in another model, or else the nearest scope that does.
    pub fn counterpart(&self, other: &Self, entry: Entry) -> Option<Entry> {
        let graph = self.graph();
        let scopes = self.graph().scopes();
        let function = other.graph().body(other.outline.body(entry)).name();
        // Exporting again renumbers the functions.
        let renumbered = (other.outline.body(entry) == other.main).then(|| graph.body(self.main));
        let body = function.map_or(Some(graph.top()), |name| graph.function(name).or(renumbered))?;
        let same = |entry| match (entry, other.outline.path(entry)) {
            (_, "") => None,
            (Entry::Node(_), name) => body.find(name).map(|node| Entry::Node(node.id())),
            (Entry::Scope(_), path) => scopes.find(scopes.root(body.id()), path).map(Entry::Scope),
        };
        [entry].into_iter().chain(other.outline.ancestors(entry).map(Entry::Scope)).find_map(same)
    }
}
