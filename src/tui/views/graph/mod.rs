//! The graph: a scope tree, a diagram and details, all showing one selection.

mod details;
mod drawing;
mod tree;

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::{Context, Effect, Target, View, act_on_page};
use crate::graph::{BodyId, Entry, NodeId, Port, ScopeId};
use crate::layout::{Heading, OpenScopes, function_label};
use crate::task::Task;
use crate::tui::job::{Background, Job};
use crate::tui::keys::{Action, Motion};
use crate::tui::page::{self, Page};
use crate::tui::survey::Survey;

pub(in crate::tui) const TREE: usize = 0;
pub(in crate::tui) const DIAGRAM: usize = 1;
const DETAILS: usize = 2;
/// How many levels of scopes around a node are likely to be in view with it.
const NEAR_SCOPES: usize = 4;

/// Where the reader is.
#[derive(Debug, Clone, Default, PartialEq)]
pub(in crate::tui) struct Place {
    /// `None` only in a graph with no nodes.
    pub cursor: Option<Entry>,
    /// The calls that lead to the cursor's body, outermost first.
    trail: Vec<NodeId>,
    open: Arc<OpenScopes>,
}

#[derive(Default)]
pub(in crate::tui) struct GraphView {
    pub place: Place,
    tree: tree::Tree,
    drawing: drawing::Drawing,
    details: details::Details,
    details_job: Job<(Entry, u16, usize), details::Details>,
    shapes_job: Job<Vec<Port>, ()>,
    /// Counts the times that more shapes have become known.
    shapes_revision: usize,
}

impl Place {
    pub fn start(survey: &Survey) -> Self {
        let mut place = Self { open: Arc::new(survey.start.1.clone()), ..Self::default() };
        survey.start.0.into_iter().for_each(|entry| place.go(survey, entry));
        place
    }

    /// The same place, as far as names allow, in a model that has replaced `old`.
    pub fn carried_over(&self, old: &Survey, new: &Survey) -> Self {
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

    fn set_open(&mut self, scope: ScopeId, is_open: bool) {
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
    fn unfold(&mut self, survey: &Survey, scope: ScopeId) {
        if !self.open.contains(&scope) {
            survey.outline.open(scope, Arc::make_mut(&mut self.open));
        }
    }

    fn toggle(&mut self, survey: &Survey, scope: ScopeId) {
        if self.open.contains(&scope) { self.set_open(scope, false) } else { self.unfold(survey, scope) }
    }

    /// Selects an entry, opening the scopes around it.
    pub fn go(&mut self, survey: &Survey, entry: Entry) {
        let (outline, body) = (&survey.outline, survey.outline.body(entry));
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
        outline.ancestors(entry).take(NEAR_SCOPES).for_each(|scope| self.unfold(survey, scope));
        outline.ancestors(entry).for_each(|scope| self.set_open(scope, true));
        self.cursor = Some(entry);
    }

    /// Goes to the start of a body, and says whether it has one.
    pub fn enter(&mut self, survey: &Survey, call: Option<NodeId>, body: BodyId) -> bool {
        let Some(start) = survey.outline.start_in(body, Arc::make_mut(&mut self.open)) else { return false };
        let trail = call.map(|call| {
            self.go(survey, Entry::Node(call));
            [&self.trail[..], &[call]].concat()
        });
        self.go(survey, start);
        self.trail = trail.unwrap_or(std::mem::take(&mut self.trail));
        true
    }

    /// The functions and then the scopes that lead to the cursor, as many of the last as fit.
    fn breadcrumb(&self, survey: &Survey, width: usize) -> String {
        let (Some(cursor), graph) = (self.cursor, survey.graph()) else { return String::new() };
        let bodies = self
            .trail
            .iter()
            .map(|&call| graph.node(call).body())
            .chain([graph.body(survey.outline.body(cursor))]);
        let functions = bodies.map(|body| body.name().map_or("top", function_label).to_owned());
        let path = survey.outline.parent(cursor).map_or("", |scope| graph.scopes().prefix(scope));
        let crumbs: Vec<_> = functions.chain(Some(path.to_owned()).filter(|path| !path.is_empty())).collect();
        let from =
            |first: usize| format!("{}{}", if first > 0 { "… › " } else { "" }, crumbs[first..].join(" › "));
        let mut shorter = (crumbs.len().saturating_sub(16)..crumbs.len()).map(from);
        shorter.find(|text| text.chars().count() <= width).unwrap_or_else(|| from(crumbs.len() - 1))
    }

    /// Closes the scope around the cursor, or returns to the caller.
    fn leave(&mut self, survey: &Survey) -> Option<Effect> {
        match survey
            .outline
            .parent(self.cursor?)
            .filter(|&scope| survey.graph().scopes().parent(scope).is_some())
        {
            Some(scope) => {
                self.set_open(scope, false);
                self.cursor = Some(Entry::Scope(scope));
                None
            }
            None => Some(match self.trail.last() {
                Some(&call) => Effect::Go(Target::Entry(Entry::Node(call))),
                None if survey.outline.body(self.cursor?) == BodyId::TOP => {
                    Effect::Say("This is the top of the graph")
                }
                None => Effect::Go(Target::Body(BodyId::TOP)),
            }),
        }
    }
}

impl GraphView {
    pub fn new(place: Place) -> Self {
        Self { place, ..Self::default() }
    }

    /// The same place and settings in a model that has replaced `old`.
    pub fn carried_over(&self, old: &Survey, new: &Survey) -> Self {
        let mut view = Self::new(self.place.carried_over(old, new));
        view.drawing.style = self.drawing.style;
        view
    }

    /// Moves the diagram by columns and lines, as in a drag.
    pub fn pan(&mut self, by: (i32, i32)) {
        self.drawing.pan(by);
    }

    fn open(&mut self, context: &Context, focus: &mut usize) -> Option<Effect> {
        let (survey, graph) = (&context.survey, context.survey.graph());
        match self.place.cursor? {
            Entry::Scope(scope) if *focus == TREE => self.place.toggle(survey, scope),
            Entry::Scope(mut scope) => {
                // A scope that holds only another would take a key press to show nothing new.
                let shown = |scope| {
                    survey.children(scope).iter().copied().filter(|&child| survey.outline.shown(child) > 0)
                };
                self.place.unfold(survey, scope);
                while let [Entry::Scope(only)] = shown(scope).take(2).collect::<Vec<_>>()[..] {
                    scope = only;
                    self.place.unfold(survey, scope);
                }
                let first = survey
                    .outline
                    .start_of_scope(scope, &self.place.open)
                    .or(survey.children(scope).first().copied())?;
                self.place.go(survey, first);
            }
            Entry::Node(node) => match details::calls(graph.node(node)) {
                calls if calls.rows.len() > 1 => {
                    return Some(Effect::Pick("Open which function?".into(), calls));
                }
                calls if calls.rows.len() == 1 => return calls.rows[0].target.clone().map(Effect::Go),
                _ => *focus = DETAILS,
            },
        }
        None
    }

    fn walk(&mut self, context: &Context, motion: Motion) {
        let (heading, steps) = match motion {
            Motion::Step(heading) => (heading, 1),
            Motion::First | Motion::Last => {
                let is_last = motion == Motion::Last;
                let body = self.place.cursor.map(|cursor| context.survey.outline.body(cursor));
                let end =
                    body.and_then(|body| context.survey.outline.end_of(body, is_last, &self.place.open));
                self.place.cursor = end.or(self.place.cursor);
                return;
            }
            Motion::Leap(_) => {
                let steps = page::distance(motion, self.drawing.boxes_high());
                (if steps < 0 { Heading::Up } else { Heading::Down }, steps.unsigned_abs())
            }
        };
        self.place.cursor = self.drawing.walk(heading, steps).or(self.place.cursor);
    }

    fn pick_neighbour(&self, context: &Context, is_input: bool) -> Option<Effect> {
        let page = details::neighbours(context, self.place.cursor?, is_input, &self.place.open);
        Some(match &page.rows[..] {
            [] => Effect::Say(if is_input { "It has no inputs" } else { "Nothing uses it" }),
            [only] => Effect::Go(only.target.clone()?),
            _ => Effect::Pick(if is_input { "Inputs" } else { "Consumers" }.into(), page),
        })
    }

    fn show_weight(&self, context: &Context) -> Option<Effect> {
        if let Entry::Node(node) = self.place.cursor?
            && context.survey.model().dumped_at(node).next().is_some()
        {
            return Some(Effect::Go(Target::Tensor(node)));
        }
        let page = details::weights(&context.survey, self.place.cursor?);
        Some(match &page.rows[..] {
            [] => Effect::Say("It has no stored weights"),
            [only] => Effect::Go(only.target.clone()?),
            _ => Effect::Pick("Weights".into(), page),
        })
    }

    /// Works out the shapes that the panes lack, after which they are made again.
    fn refresh_shapes(&mut self, context: &Context) {
        if self.shapes_job.poll().is_some() {
            self.shapes_revision += 1;
        }
        let pending = self.drawing.pending().iter().chain(&self.details.pending);
        let pending: Vec<_> =
            pending.copied().filter(|&port| context.shapes.cached_shape(port).is_none()).collect();
        let has_news = pending.len() < self.drawing.pending().len() + self.details.pending.len();
        if self.shapes_job.is_running() {
        } else if !pending.is_empty() {
            self.shapes_job.want(&pending, || {
                let (shapes, pending) = (context.shapes.clone(), pending.clone());
                move |_: &Task| pending.into_iter().for_each(|port| drop(shapes.shape(port)))
            });
        } else if has_news && !self.drawing.is_busy() && !self.details_job.is_running() {
            // The check works shapes out too.
            self.shapes_revision += 1;
        }
    }
}

impl View for GraphView {
    fn arrange(&self, area: Rect) -> Vec<Rect> {
        let tree_width = (area.width / 4).clamp(24, 44);
        let [tree, rest] =
            Layout::horizontal([Constraint::Length(tree_width), Constraint::Fill(1)]).areas(area);
        let [diagram, details] = match area.width {
            190.. => Layout::horizontal([Constraint::Fill(1), Constraint::Length(60)]),
            _ => Layout::vertical([Constraint::Fill(1), Constraint::Length((area.height / 4).clamp(6, 14))]),
        }
        .areas(rest);
        vec![tree, diagram, details]
    }

    fn refresh(&mut self, context: &Context, panes: &[Rect]) -> bool {
        let Some(cursor) = self.place.cursor else { return false };
        let mut has_changed = self.drawing.receive();
        if let Some((_, mut details)) = self.details_job.poll() {
            if details.subject == self.details.subject {
                details.page.keep_place(&self.details.page);
            }
            (self.details, has_changed) = (details, true);
        }
        self.refresh_shapes(context);
        let revision = context.revision + self.shapes_revision;
        self.drawing.request(context, cursor, &self.place.open, panes[DIAGRAM], revision);
        let width = panes[DETAILS].width;
        self.details_job.want(&(cursor, width, revision), || {
            let context = context.clone();
            move |_: &Task| details::Details::of(&context, cursor, width.into())
        });
        has_changed
    }

    fn jobs(&mut self) -> Vec<&mut dyn Background> {
        vec![self.drawing.job(), &mut self.details_job, &mut self.shapes_job]
    }

    fn draw(
        &mut self,
        context: &Context,
        pane: usize,
        area: Rect,
        buffer: &mut Buffer,
        has_focus: bool,
    ) -> (String, String) {
        let (Some(cursor), survey) = (self.place.cursor, &context.survey) else {
            return (if pane == DIAGRAM { "This model has no graph" } else { "" }.into(), String::new());
        };
        match pane {
            TREE => ("Scopes".into(), self.tree.draw(context, &self.place, area, buffer, has_focus)),
            DIAGRAM => (
                self.place.breadcrumb(survey, area.width.saturating_sub(2).into()),
                self.drawing.draw(context, cursor, area, buffer, has_focus),
            ),
            _ => {
                self.details.page.draw(buffer, area, has_focus);
                (
                    survey.outline.path(self.details.subject.unwrap_or(cursor)).into(),
                    self.details.page.remainder(),
                )
            }
        }
    }

    fn act(&mut self, context: &Context, focus: &mut usize, action: Action) -> Option<Effect> {
        let survey = &context.survey;
        match (*focus, action) {
            (_, Action::ToggleControl) => self.drawing.style.hides_control ^= true,
            (_, Action::ToggleCompact) => self.drawing.style.is_compact ^= true,
            (_, Action::Pan(heading)) => self.drawing.nudge(heading),
            (_, Action::PickInput) => return self.pick_neighbour(context, true),
            (_, Action::PickConsumer) => return self.pick_neighbour(context, false),
            (_, Action::ShowWeight) => return self.show_weight(context),
            (_, Action::Leave) => return self.place.leave(survey),
            (_, Action::Toggle) => match self.place.cursor? {
                Entry::Scope(scope) => self.place.toggle(survey, scope),
                Entry::Node(_) => return self.place.leave(survey),
            },
            (_, Action::Escape) => *focus = DIAGRAM,
            (DETAILS, _) => return act_on_page(&mut self.details.page, action),
            (_, Action::Open) => return self.open(context, focus),
            (TREE, Action::Move(motion)) => self.tree.go(survey, &mut self.place, motion),
            (_, Action::Move(motion)) => self.walk(context, motion),
            _ => {}
        }
        None
    }

    fn click(&mut self, context: &Context, mut pane: usize, at: (u16, u16)) -> Option<Effect> {
        let clicked = match pane {
            TREE => self.tree.click(at.1.into())?,
            DIAGRAM => self.drawing.entry_at(at)?,
            _ => return self.details.page.click(at.1.into()).map(Effect::Go),
        };
        let is_again = self.place.cursor == Some(clicked);
        self.place.go(&context.survey, clicked);
        is_again.then(|| self.open(context, &mut pane))?
    }

    fn copied(&self, context: &Context, pane: usize) -> String {
        let name = || self.place.cursor.map(|cursor| context.survey.full_name(cursor)).unwrap_or_default();
        if pane == DETAILS { self.details.page.copied() } else { name() }
    }

    fn is_behind(&self, pane: usize) -> bool {
        match pane {
            DIAGRAM => self.drawing.is_behind(),
            DETAILS => self.details.subject != self.place.cursor && self.details_job.is_running(),
            _ => false,
        }
    }
}

/// Every body, as a tree of calls from the top.
pub(in crate::tui) fn functions_page(survey: &Survey) -> Page {
    use crate::report::{Cell, Tone, counted};
    let (graph, outline) = (survey.graph(), &survey.outline);
    let mut called = vec![Vec::new(); graph.bodies().len()];
    let mut pending = Vec::new();
    for body in graph.bodies().map(|body| body.id()) {
        match outline.caller(body) {
            Some(call) => called[graph.node(call).body().id().index()].push(body),
            None => pending.push((body, 0)),
        }
    }
    pending.reverse();
    let rows = std::iter::from_fn(|| {
        let (body, depth): (BodyId, usize) = pending.pop()?;
        pending.extend(called[body.index()].iter().rev().map(|&callee| (callee, depth + 1)));
        let name = format!(
            "{}{}",
            "  ".repeat(depth.min(12)),
            graph.body(body).name().map_or("top", function_label)
        );
        let note = match body {
            _ if body == survey.main => "main computation",
            _ if depth == 0 && body != BodyId::TOP => "not called",
            _ => "",
        };
        let nodes = counted(graph.body(body).nodes().len(), "node");
        let cells =
            vec![Cell::new(Tone::Scope, name), Cell::right(Tone::Plain, nodes), Cell::new(Tone::Dim, note)];
        Some((cells, Some(Target::Body(body))))
    });
    let mut page = Page::default();
    page.table(0, rows);
    page
}
