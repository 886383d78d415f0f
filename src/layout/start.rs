//! Where a reader should start: in the computation, past call wrappers and savers.

use foldhash::HashSet;

use super::outline::served_nodes;
use super::{OpenScopes, Outline};
use crate::catalog::Class;
use crate::graph::{Body, BodyId, Entry, Node, NodeId, ScopeId};

/// How many inputs are compared when looking for the one that leads furthest.
const MOST_CANDIDATES: usize = 16;
const FURTHEST_LOOK: usize = 2000;
/// A body with no more boxes than this starts with all but its smallest scopes open.
const SMALL_BODY: u64 = 48;
const SMALLEST_OPENED: u64 = 4;
/// Scopes with more children or nodes than these are not looked at for false loops.
const MOST_CHILDREN: usize = 200;
const LARGEST_SPLIT: u64 = 1000;

/// A body's main input, and the scopes that would hide most of what it leads to.
#[derive(Debug)]
pub(super) struct Start {
    input: NodeId,
    open: OpenScopes,
}

impl Outline {
    /// The one call that a function does nothing but make.
    fn only_call<'g>(&self, body: Body<'g>) -> Option<Node<'g>> {
        let is_plumbing = |node: &Node| {
            self.is_folded(node.id()) || matches!(node.class(), Class::PassThrough | Class::Group)
        };
        let mut working = body.nodes().filter(|node| !is_plumbing(node));
        working.next().filter(|_| working.next().is_none())
    }

    /// The body that does a call's work, past any functions that only pass it on.
    pub fn past_wrappers(&self, mut body: BodyId) -> BodyId {
        let graph = self.graph();
        // A function that calls itself would otherwise be followed for ever.
        for _ in 0..graph.bodies().len() {
            match self.only_call(graph.body(body)).and_then(plain_callee) {
                Some(inner) => body = inner,
                None => break,
            }
        }
        body
    }

    /// The body that holds the model's main computation.
    pub fn main_body(&self) -> BodyId {
        let graph = self.graph();
        let served = served_nodes(&self.model).first().and_then(|&node| {
            let passes = |node: &Node| node.class() == Class::PassThrough;
            let mut chain =
                std::iter::successors(Some(node), |node| Some(*node).filter(passes)?.input_node(0));
            chain.by_ref().take(8).find_map(plain_callee)
        });
        let largest = || graph.functions().max_by_key(|body| body.nodes().len()).map(Body::id);
        let fallback = || largest().filter(|_| graph.top().nodes().len() == 0);
        self.past_wrappers(served.or_else(fallback).unwrap_or(BodyId::TOP))
    }

    /// The box to start at in a body. Scopes that would hide most of the body are opened.
    pub fn start_in(&self, body: BodyId, open: &mut OpenScopes) -> Option<Entry> {
        let start = self.start(body)?;
        open.extend(&start.open);
        self.box_for(Entry::Node(start.input), open)
    }

    /// Opens a scope, and also those in it that data leaves and then comes back to. As one box, such a
    /// scope would look like part of a loop.
    pub fn open(&self, scope: ScopeId, open: &mut OpenScopes) {
        let mut pending = vec![scope];
        while let Some(scope) = pending.pop() {
            open.insert(scope);
            let children = self.graph().scopes().children(scope);
            for &child in children.iter().filter(|_| children.len() <= MOST_CHILDREN) {
                if let Entry::Scope(inner) = child
                    && (2..=LARGEST_SPLIT).contains(&self.shown(child))
                    && self.is_reentered(child)
                {
                    pending.push(inner);
                }
            }
        }
    }

    fn is_reentered(&self, scope: Entry) -> bool {
        let graph = self.graph();
        let border = self.border(scope);
        let body = graph.body(self.body(scope));
        let level = |node: NodeId| self.levels(body)[node.index() - body.ids().start];
        let sources: HashSet<_> = border.inward.iter().filter_map(|edge| edge.0.source()).collect();
        let Some(last) = sources.iter().map(|&node| level(node)).max() else { return false };
        let mut pending = Vec::from_iter(border.outward.iter().map(|edge| edge.1));
        let mut seen = HashSet::default();
        while let Some(node) = pending.pop().filter(|_| seen.len() < FURTHEST_LOOK) {
            if level(node) <= last && !graph.node(node).is_next_iteration() && seen.insert(node) {
                pending.extend(graph.node(node).consumers().iter().take(FURTHEST_LOOK).map(|edge| edge.node));
            }
        }
        !seen.is_disjoint(&sources)
    }

    /// The box at the top of a body's diagram, or the one at its foot.
    pub fn end_of(&self, body: BodyId, is_foot: bool, open: &OpenScopes) -> Option<Entry> {
        let body = self.graph().body(body);
        let foot = || {
            let levels = self.levels(body);
            let lowest = levels.iter().max()?;
            Some(NodeId::new(body.ids().start + levels.iter().position(|level| level == lowest)?))
        };
        self.box_for(Entry::Node(if is_foot { foot()? } else { self.start(body.id())?.input }), open)
    }

    /// The box at which data enters an open scope.
    pub fn start_of_scope(&self, scope: ScopeId, open: &OpenScopes) -> Option<Entry> {
        let whole = Some(Entry::Scope(scope)).filter(|&scope| self.shown(scope) > 0)?;
        let entered = self.border(whole).inward.iter().find(|edge| !edge.0.is_control()).map(|edge| edge.1);
        self.box_for(entered.map_or(whole, Entry::Node), open)
    }

    fn start(&self, body: BodyId) -> Option<&Start> {
        self.starts[body.index()].get_or_init(|| self.find_start(body)).as_ref()
    }

    fn find_start(&self, body: BodyId) -> Option<Start> {
        let graph = self.graph();
        let scopes = self.graph().scopes();
        let body = graph.body(body);
        let is_input = |node: &Node| matches!(node.class(), Class::Input(_)) && !self.is_folded(node.id());
        let inputs = body.arguments().chain(body.nodes()).filter(is_input).take(MOST_CANDIDATES);
        let scored = inputs.map(|node| (self.downstream(node), node)).collect::<Vec<_>>();
        let (reached, input) = match scored.into_iter().rev().max_by_key(|(reached, _)| reached.len()) {
            Some(best) if best.0.len() > 1 => best,
            _ => {
                let shown = body.nodes().filter(|node| !self.is_folded(node.id())).take(MOST_CANDIDATES);
                let scored = shown.chain(body.arguments().take(1)).map(|node| (self.downstream(node), node));
                scored.collect::<Vec<_>>().into_iter().rev().max_by_key(|(reached, _)| reached.len())?
            }
        };
        // Open any scope that holds most of what the input leads to, leaving gradients aside.
        let forward = |node: &&Node| !node.name().contains("gradient");
        let reached: Vec<_> = reached.iter().filter(forward).collect();
        let counts = scopes.totals(reached.iter().map(|node| (node.id(), 1)));
        let middle = reached.get(reached.len() / 2).map(|node| Entry::Node(node.id()));
        let is_dominant = |scope: &ScopeId| counts[scope.index()] * 5 >= reached.len() as u64 * 3;
        let open = middle.into_iter().flat_map(|middle| self.ancestors(middle)).filter(is_dominant);
        let mut open: OpenScopes = open.chain([scopes.root(body.id())]).collect();
        if self.shown(Entry::Scope(scopes.root(body.id()))) <= SMALL_BODY {
            let shown = body.nodes().filter(|node| !self.is_folded(node.id()));
            let around = shown.flat_map(|node| self.ancestors(Entry::Node(node.id())));
            open.extend(around.filter(|&scope| self.shown(Entry::Scope(scope)) >= SMALLEST_OPENED));
        }
        open.clone()
            .into_iter()
            .filter(|&scope| self.graph().scopes().children(scope).len() > 1)
            .for_each(|scope| self.open(scope, &mut open));
        Some(Start { input: input.id(), open })
    }

    /// A node and the nearest of those that it feeds.
    fn downstream<'g>(&'g self, from: Node<'g>) -> Vec<Node<'g>> {
        let mut found = vec![from];
        let mut seen = HashSet::from_iter([from.id()]);
        let mut next = 0;
        while let Some(node) = found.get(next).copied() {
            let fresh = node.consumers().iter().map(|edge| edge.node).filter(|&id| seen.insert(id));
            let room = FURTHEST_LOOK - found.len();
            found.extend(fresh.take(room).map(|id| self.graph().node(id)));
            next += 1;
        }
        found
    }
}

/// The function that a node calls unconditionally and once.
fn plain_callee(node: Node) -> Option<BodyId> {
    node.kind().direct_callee()
}
