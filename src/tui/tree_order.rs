//! The order in which the tree of scopes lists what each holds.

use crate::catalog::{Class, Input};
use crate::graph::{Entry, Node, ScopeId};
use crate::layout::Outline;

/// The children of each scope as the tree lists them: in the order of execution, and weights last.
#[derive(Debug, Default)]
pub(super) struct TreeOrder {
    children: Vec<Entry>,
    bounds: Vec<usize>,
    /// The place of each node, and of each scope, among its siblings.
    node_places: Vec<u32>,
    scope_places: Vec<u32>,
}

/// When each node and each scope has finished. What no input leads to, such as a saver, comes after the rest.
struct Turns {
    nodes: Vec<u32>,
    scopes: Vec<u32>,
}

impl Turns {
    const UNFED: u32 = 1 << 31;

    fn new(outline: &Outline) -> Self {
        let graph = outline.graph();
        let mut nodes = vec![0; graph.len()];
        for body in graph.bodies() {
            std::iter::zip(&mut nodes[body.ids()], outline.levels(body))
                .for_each(|(turn, level)| *turn = level | Self::UNFED);
        }
        let is_input = |node: &Node| {
            matches!(node.class(), Class::Input(Input::Placeholder | Input::Argument | Input::Pipeline))
        };
        let mut pending: Vec<_> = graph.nodes().filter(is_input).map(Node::id).collect();
        while let Some(node) = pending.pop() {
            if nodes[node.index()] >= Self::UNFED && !outline.is_folded(node) {
                nodes[node.index()] -= Self::UNFED;
                pending.extend(graph.node(node).consumers().iter().map(|edge| edge.node));
            }
        }
        let mut scopes = vec![None; graph.scopes().all().count()];
        for node in graph.nodes().map(Node::id).filter(|node| nodes[node.index()] < Self::UNFED) {
            let latest = &mut scopes[graph.scopes().of(node).index()];
            *latest = Some(nodes[node.index()]).max(*latest);
        }
        let all: Vec<_> = graph.scopes().all().collect();
        for (scope, parent) in
            all.into_iter().rev().filter_map(|scope| Some((scope, graph.scopes().parent(scope)?)))
        {
            scopes[parent.index()] = scopes[parent.index()].max(scopes[scope.index()]);
        }
        Self { nodes, scopes: scopes.into_iter().map(|turn| turn.unwrap_or(u32::MAX)).collect() }
    }

    fn of(&self, entry: Entry) -> u32 {
        match entry {
            Entry::Node(node) => self.nodes[node.index()],
            Entry::Scope(scope) => self.scopes[scope.index()],
        }
    }
}

impl TreeOrder {
    pub fn new(outline: &Outline) -> Self {
        let scopes = outline.graph().scopes();
        let mut order = Self { bounds: vec![0], ..Self::default() };
        (order.node_places, order.scope_places) =
            (vec![0; outline.graph().len()], vec![0; scopes.all().count()]);
        let turns = Turns::new(outline);
        for children in scopes.all().map(|scope| scopes.children(scope)) {
            let keyed =
                children.iter().zip(0..).map(|(&child, at)| (outline.shown(child) == 0, turns.of(child), at));
            let mut keyed: Vec<(bool, u32, u32)> = keyed.collect();
            keyed.sort_unstable();
            for (child, place) in keyed.into_iter().map(|key| children[key.2 as usize]).zip(0..) {
                order.children.push(child);
                match child {
                    Entry::Node(node) => order.node_places[node.index()] = place,
                    Entry::Scope(scope) => order.scope_places[scope.index()] = place,
                }
            }
            order.bounds.push(order.children.len());
        }
        order
    }

    pub fn children(&self, scope: ScopeId) -> &[Entry] {
        &self.children[self.bounds[scope.index()]..self.bounds[scope.index() + 1]]
    }

    pub fn place(&self, entry: Entry) -> usize {
        match entry {
            Entry::Node(node) => self.node_places[node.index()] as usize,
            Entry::Scope(scope) => self.scope_places[scope.index()] as usize,
        }
    }
}
