//! Where the reader is in the graph: the selection, the open scopes and the calls that led there.

use std::sync::Arc;

use super::{Effect, Target};
use crate::graph::{BodyId, Entry, NodeId, ScopeId};
use crate::layout::{OpenScopes, function_label};
use crate::tui::analysis::Analysis;

/// How many levels of scopes around a node are likely to be in view with it.
const NEAR_SCOPES: usize = 4;

/// Where the reader is.
#[derive(Debug, Clone, Default, PartialEq)]
pub(in crate::tui) struct GraphCursor {
    /// `None` only in a graph with no nodes.
    pub cursor: Option<Entry>,
    /// The calls that lead to the cursor's body, outermost first.
    trail: Vec<NodeId>,
    pub(super) open: Arc<OpenScopes>,
}

impl GraphCursor {
    pub fn start(analysis: &Analysis) -> Self {
        let mut place = Self { open: Arc::new(analysis.start.1.clone()), ..Self::default() };
        if let Some(entry) = analysis.start.0 {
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
        self.cursor = Some(entry);
    }

    /// Goes to the start of a body, and says whether it has one.
    pub fn enter(&mut self, analysis: &Analysis, call: Option<NodeId>, body: BodyId) -> bool {
        let Some(start) = analysis.outline.start_in(body, Arc::make_mut(&mut self.open)) else {
            return false;
        };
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
