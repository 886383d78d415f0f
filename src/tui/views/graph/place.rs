//! Where the reader is in the graph: the level, the selection, what is open, and the calls that led there.

use std::sync::Arc;

use super::{Context, Effect, Target};
use crate::graph::{BodyId, Entry, NodeId, ScopeId};
use crate::layout::{Folding, Item, Level, OpenScopes, Structure, function_label};
use crate::tui::analysis::Analysis;

/// How many levels of scopes around a node are likely to be in view with it.
const NEAR_SCOPES: usize = 4;

/// How many nodes are looked at to find one that a layer holds, or that reads a call.
const MOST_NODES_TRIED: usize = 5000;

/// Where the reader is.
#[derive(Debug, Clone, Default, PartialEq)]
pub(in crate::tui) struct GraphCursor {
    /// In a chart, the node that the selection gives. `None` only in a graph with no nodes.
    pub cursor: Option<Entry>,
    /// The calls that lead to the cursor's body, outermost first.
    trail: Vec<NodeId>,
    pub(super) open: Arc<OpenScopes>,
    pub(super) folding: Folding,
    /// What is selected in a chart. A row that holds it stands for it, so that it outlasts a coarser level.
    pub(super) item: Option<Item>,
    /// What was selected before the cursor, at the level that has every node.
    previous: Option<Entry>,
}

impl GraphCursor {
    pub fn start(analysis: &Analysis) -> Self {
        let mut place = Self { open: Arc::new(analysis.start.1.clone()), ..Self::default() };
        if let Some(entry) = analysis.first_bad.map(Entry::Node).or(analysis.start.0) {
            place.go(analysis, entry);
        }
        place
    }

    /// The same place, as far as names allow, in a model that has replaced `old`.
    pub fn carried_over(&self, old: &Analysis, new: &Analysis) -> Self {
        let Some(cursor) = self.cursor.and_then(|cursor| new.counterpart(old, cursor)) else {
            return Self::start(new);
        };
        let open = self.open.iter().filter_map(|&scope| match new.counterpart(old, Entry::Scope(scope))? {
            Entry::Scope(scope) => Some(scope),
            Entry::Node(_) => None,
        });
        let mut place = Self { open: Arc::new(open.collect()), ..Self::default() };
        place.go(new, cursor);
        place
    }

    pub(super) fn set_open(&mut self, scope: ScopeId, is_open: bool) {
        if self.open.contains(&scope) != is_open {
            let open = Arc::make_mut(&mut self.open);
            if is_open {
                open.insert(scope)
            } else {
                open.remove(&scope)
            };
        }
    }

    /// Opens a scope so that its diagram reads well.
    pub(super) fn unfold(&mut self, analysis: &Analysis, scope: ScopeId) {
        if !self.open.contains(&scope) {
            analysis.outline.open(scope, Arc::make_mut(&mut self.open));
        }
    }

    pub(super) fn toggle(&mut self, analysis: &Analysis, scope: ScopeId) {
        if self.open.contains(&scope) { self.set_open(scope, false) } else { self.unfold(analysis, scope) }
    }

    /// Opens a scope, and selects where data enters it.
    pub(super) fn descend(&mut self, analysis: &Analysis, mut scope: ScopeId) {
        // A scope that holds only another would take a key press to show nothing new.
        let shown = |scope| {
            analysis.children(scope).iter().copied().filter(|&child| analysis.outline.shown(child) > 0)
        };
        self.unfold(analysis, scope);
        while let [Entry::Scope(only)] = shown(scope).take(2).collect::<Vec<_>>()[..] {
            scope = only;
            self.unfold(analysis, scope);
        }
        let first =
            analysis.outline.start_of_scope(scope, &self.open).or(analysis.children(scope).first().copied());
        first.into_iter().for_each(|first| self.go(analysis, first));
    }

    /// The selection, if a chart is shown.
    pub(super) fn charted(&self) -> Option<Item> {
        self.item.filter(|_| self.folding.level != Level::All)
    }

    /// Selects a row of the chart.
    pub(super) fn select(&mut self, structure: &Structure, item: Item) {
        self.item = Some(item);
        self.cursor = structure.output(item).and_then(|port| port.source()).map(Entry::Node).or(self.cursor);
    }

    /// Selects an item, opening whatever hides it.
    pub fn reveal(&mut self, context: &Context, item: Item) {
        let Some(structure) = &context.structure else { return };
        if self.charted().is_some() {
            self.select(structure, item);
            self.folding.reveal(structure, item);
        } else if let Some(node) = structure.output(item).and_then(|port| port.source()) {
            self.go(&context.analysis, Entry::Node(node));
        }
    }

    /// Selects an entry: in a chart if it is an op, and otherwise among all the nodes.
    pub fn jump(&mut self, context: &Context, entry: Entry) {
        let op = match (entry, &context.structure) {
            (Entry::Node(node), Some(structure)) => structure.op_of(node),
            _ => None,
        };
        match op.filter(|_| self.charted().is_some()) {
            Some(op) => self.reveal(context, Item::Op(op)),
            None => {
                self.show_every_node(&context.analysis);
                self.go(&context.analysis, entry);
            }
        }
    }

    fn show_every_node(&mut self, analysis: &Analysis) {
        if self.folding.level != Level::All {
            self.folding = Folding::new(Level::All);
            // The trail is of whichever body was last shown.
            self.cursor.take().into_iter().for_each(|cursor| self.go(analysis, cursor));
        }
    }

    /// Changes the level, or what is open, and keeps the selection.
    pub(super) fn set_folding(&mut self, analysis: &Analysis, structure: &Structure, folding: Folding) {
        if folding.level == Level::All {
            return self.show_every_node(analysis);
        }
        if self.charted().is_none() {
            let given = |item: &Item| structure.output(*item).and_then(|port| port.source()).map(Entry::Node);
            let kept = self.item.filter(|item| given(item) == self.cursor);
            let nodes = self.cursor.into_iter().flat_map(|cursor| analysis.outline.nodes_in(cursor));
            let own = || nodes.take(MOST_NODES_TRIED).find_map(|node| structure.item_of(node.id()));
            let first = structure.anatomy.rows().first().map(|&first| Item::Entry(first));
            self.item = kept.or_else(own).or(self.item).or(first);
        }
        self.folding = folding;
    }

    /// Selects a box that is drawn already.
    pub(super) fn step_to(&mut self, entry: Entry) {
        self.previous = self.cursor.replace(entry);
    }

    /// Selects an entry, opening the scopes around it.
    pub fn go(&mut self, analysis: &Analysis, entry: Entry) {
        let outline = &analysis.outline;
        let body = analysis.outline.body(entry);
        if self.cursor.map(|cursor| outline.body(cursor)) != Some(body) {
            let body_of = |call: NodeId| outline.body(Entry::Node(call));
            match self.trail.iter().rposition(|&call| body_of(call) == body) {
                Some(depth) => self.trail.truncate(depth),
                None => {
                    self.trail =
                        std::iter::successors(outline.caller(body), |&call| outline.caller(body_of(call)))
                            .collect();
                    self.trail.reverse();
                }
            }
        }
        outline.ancestors(entry).take(NEAR_SCOPES).for_each(|scope| self.unfold(analysis, scope));
        outline.ancestors(entry).for_each(|scope| self.set_open(scope, true));
        if self.cursor != Some(entry) {
            self.step_to(entry);
        }
    }

    /// The node in a function that gives the output by which its call was reached.
    fn result_reached(&self, analysis: &Analysis, call: NodeId, body: BodyId) -> Option<NodeId> {
        let graph = analysis.graph();
        let reader = self.previous.filter(|_| self.cursor == Some(Entry::Node(call)))?;
        let mut uses = graph.node(call).consumers().iter().take(MOST_NODES_TRIED);
        let used = uses.find(|edge| analysis.outline.holds(reader, Entry::Node(edge.node)))?;
        graph.body(body).returns().get(graph.port_of(*used).slot()?)?.port.source()
    }

    /// Goes to the start of a body, or to the result that led to its call, and says whether it has one.
    pub fn enter(&mut self, analysis: &Analysis, call: Option<NodeId>, body: BodyId) -> bool {
        let Some(start) = analysis.outline.start_in(body, Arc::make_mut(&mut self.open)) else {
            return false;
        };
        let result = call.and_then(|call| self.result_reached(analysis, call, body));
        let start = result.map_or(start, Entry::Node);
        self.show_every_node(analysis);
        let trail = call.map(|call| {
            self.go(analysis, Entry::Node(call));
            [&self.trail[..], &[call]].concat()
        });
        self.go(analysis, start);
        self.trail = trail.unwrap_or(std::mem::take(&mut self.trail));
        true
    }

    /// The functions and then the scopes that lead to the cursor, as many of the last as fit.
    pub(super) fn breadcrumb(&self, analysis: &Analysis, width: usize) -> String {
        let (Some(cursor), graph) = (self.cursor, analysis.graph()) else { return String::new() };
        let bodies = self
            .trail
            .iter()
            .map(|&call| graph.node(call).body())
            .chain([graph.body(analysis.outline.body(cursor))]);
        let functions = bodies.map(|body| body.name().map_or("top", function_label).to_owned());
        let path = analysis.outline.parent(cursor).map_or("", |scope| graph.scopes().prefix(scope));
        let crumbs: Vec<_> = functions.chain(Some(path.to_owned()).filter(|path| !path.is_empty())).collect();
        let from =
            |first: usize| format!("{}{}", if first > 0 { "… › " } else { "" }, crumbs[first..].join(" › "));
        let mut shorter = (crumbs.len().saturating_sub(16)..crumbs.len()).map(from);
        shorter.find(|text| text.chars().count() <= width).unwrap_or_else(|| from(crumbs.len() - 1))
    }

    /// Closes the scope around the cursor, or returns to the caller.
    pub(super) fn leave(&mut self, analysis: &Analysis) -> Option<Effect> {
        match analysis
            .outline
            .parent(self.cursor?)
            .filter(|&scope| analysis.graph().scopes().parent(scope).is_some())
        {
            Some(scope) => {
                self.set_open(scope, false);
                self.cursor = Some(Entry::Scope(scope));
                None
            }
            None => Some(match self.trail.last() {
                Some(&call) => Effect::Go(Target::node(call)),
                None if analysis.outline.body(self.cursor?) == BodyId::TOP => {
                    Effect::Say("This is the top of the graph")
                }
                None => Effect::Go(Target::Body(BodyId::TOP)),
            }),
        }
    }
}
