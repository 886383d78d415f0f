//! What the views need to know about a whole model, worked out once and off the screen's thread.

use std::sync::Arc;

use foldhash::HashMap;

use crate::format::{Model, Size};
use crate::graph::{BodyId, Entry, Graph, NodeId, OpId, ScopeId};
use crate::layout::{OpenScopes, Outline};

#[derive(Debug)]
pub(super) struct Survey {
    pub outline: Outline,
    pub size: Size,
    /// Each op with its number of nodes, the commonest first.
    pub ops: Vec<(OpId, u64)>,
    pub main: BodyId,
    /// The first selection, and the scopes that are open at first.
    pub start: (Option<Entry>, OpenScopes),
    node_parameters: HashMap<NodeId, u64>,
    scope_parameters: Vec<u64>,
    /// The roots of functions, with the arguments that are weights moved to the end.
    reordered: HashMap<ScopeId, Vec<Entry>>,
    /// The place of each node, and of each scope, among its siblings.
    node_places: Vec<u32>,
    scope_places: Vec<u32>,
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

fn count_ops(graph: &Graph) -> Vec<(OpId, u64)> {
    let mut counts = vec![None; graph.ops().len()];
    for op in graph.bodies().flat_map(|body| body.nodes()).map(|node| node.kind().op_id()) {
        counts[op.index()].get_or_insert((op, 0)).1 += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().flatten().collect();
    counts.sort_by_key(|&(op, count)| (std::cmp::Reverse(count), &graph.ops()[op.index()].name));
    counts
}

impl Survey {
    pub fn new(model: Arc<Model>) -> Self {
        let (graph, outline) = (&model.graph, Outline::new(model.clone()));
        let (main, scopes) = (outline.main_body(), graph.scopes());
        let mut open = OpenScopes::default();
        let start = (outline.start_in(main, &mut open), open);
        let node_parameters = parameters(&outline);
        let scope_parameters = scopes.totals(node_parameters.iter().map(|(&node, &count)| (node, count)));
        let weights_last = |root| {
            let mut children = scopes.children(root).to_vec();
            children.sort_by_key(|&child| outline.shown(child) == 0);
            (root, children)
        };
        let mut survey = Self {
            size: model.size(),
            ops: count_ops(graph),
            reordered: graph.functions().map(|body| weights_last(scopes.root(body.id()))).collect(),
            node_places: Vec::new(),
            scope_places: Vec::new(),
            main,
            start,
            node_parameters,
            scope_parameters,
            outline,
        };
        let (mut node_places, mut scope_places) =
            (vec![0; graph.len()], vec![0; survey.scope_parameters.len()]);
        for (&child, place) in scopes.all().flat_map(|scope| survey.children(scope).iter().zip(0..)) {
            match child {
                Entry::Node(node) => node_places[node.index()] = place,
                Entry::Scope(scope) => scope_places[scope.index()] = place,
            }
        }
        (survey.node_places, survey.scope_places) = (node_places, scope_places);
        survey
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

    pub fn parameters(&self, entry: Entry) -> u64 {
        match entry {
            Entry::Node(node) => self.node_parameters.get(&node).copied().unwrap_or(0),
            Entry::Scope(scope) => self.scope_parameters[scope.index()],
        }
    }

    /// What a scope holds, in the order of the tree.
    pub fn children(&self, scope: ScopeId) -> &[Entry] {
        self.reordered.get(&scope).map_or_else(|| self.graph().scopes().children(scope), Vec::as_slice)
    }

    /// An entry's index in [`Self::children`] of its parent.
    pub fn place(&self, entry: Entry) -> usize {
        match entry {
            Entry::Node(node) => self.node_places[node.index()] as usize,
            Entry::Scope(scope) => self.scope_places[scope.index()] as usize,
        }
    }

    /// The name that finds an entry: `node@function`, or `scope/@function`.
    pub fn full_name(&self, entry: Entry) -> String {
        let function = self.graph().body(self.outline.body(entry)).name();
        format!("{}{}", self.outline.path(entry), function.map_or(String::new(), |name| format!("@{name}")))
    }

    /// What has the same name here as `entry` has in another model, or else the nearest scope that does.
    pub fn counterpart(&self, other: &Self, entry: Entry) -> Option<Entry> {
        let (graph, scopes) = (self.graph(), self.graph().scopes());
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
