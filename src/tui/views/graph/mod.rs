//! The graph: a scope tree, a diagram and details, all showing one selection.

mod details;
mod drawing;
mod picks;
mod place;
mod tree;

pub(in crate::tui) use picks::functions_page;
pub(in crate::tui) use place::GraphCursor;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::{Context, Effect, Target, View, act_on_page};
use crate::graph::{Entry, Port};
use crate::layout::Heading;
use crate::task::Task;
use crate::tui::analysis::Analysis;
use crate::tui::job::{Background, Job};
use crate::tui::keys::{Action, Motion};
use crate::tui::page;

pub(in crate::tui) const TREE: usize = 0;
pub(in crate::tui) const DIAGRAM: usize = 1;
const DETAILS: usize = 2;
#[derive(Default)]
pub(in crate::tui) struct GraphView {
    pub place: GraphCursor,
    tree: tree::Tree,
    drawing: drawing::Drawing,
    details: details::Details,
    details_job: Job<(Entry, u16, usize), details::Details>,
    shapes_job: Job<Vec<Port>, ()>,
    /// Counts the times that more shapes have become known.
    shapes_revision: usize,
}

impl GraphView {
    pub fn new(place: GraphCursor) -> Self {
        Self { place, ..Self::default() }
    }

    /// The same place and settings in a model that has replaced `old`.
    pub fn carried_over(&self, old: &Analysis, new: &Analysis) -> Self {
        let mut view = Self::new(self.place.carried_over(old, new));
        view.drawing.style = self.drawing.style;
        view
    }

    /// Moves the diagram by columns and lines, as in a drag.
    pub fn pan(&mut self, by: (i32, i32)) {
        self.drawing.pan(by);
    }

    fn open(&mut self, context: &Context, focus: &mut usize) -> Option<Effect> {
        let analysis = &context.analysis;
        let graph = context.analysis.graph();
        match self.place.cursor? {
            Entry::Scope(scope) if *focus == TREE => self.place.toggle(analysis, scope),
            Entry::Scope(mut scope) => {
                // A scope that holds only another would take a key press to show nothing new.
                let shown = |scope| {
                    analysis
                        .children(scope)
                        .iter()
                        .copied()
                        .filter(|&child| analysis.outline.shown(child) > 0)
                };
                self.place.unfold(analysis, scope);
                while let [Entry::Scope(only)] = shown(scope).take(2).collect::<Vec<_>>()[..] {
                    scope = only;
                    self.place.unfold(analysis, scope);
                }
                let first = analysis
                    .outline
                    .start_of_scope(scope, &self.place.open)
                    .or(analysis.children(scope).first().copied())?;
                self.place.go(analysis, first);
            }
            Entry::Node(node) if graph.node(node).kind().callees().is_empty() => *focus = DETAILS,
            Entry::Node(node) => {
                let calls = picks::calls(graph.node(node));
                return Some(Effect::choice("Open which function?", calls, "It calls nothing"));
            }
        }
        None
    }

    fn walk(&mut self, context: &Context, motion: Motion) {
        let (heading, steps) = match motion {
            Motion::Step(heading) => (heading, 1),
            Motion::First | Motion::Last => {
                let is_last = motion == Motion::Last;
                let body = self.place.cursor.map(|cursor| context.analysis.outline.body(cursor));
                let end =
                    body.and_then(|body| context.analysis.outline.end_of(body, is_last, &self.place.open));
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

    fn pick_neighbour(&self, is_input: bool) -> Option<Effect> {
        let cursor = self.place.cursor?;
        let open = self.place.open.clone();
        let (title, if_none) =
            if is_input { ("Inputs", "It has no inputs") } else { ("Consumers", "Nothing uses it") };
        Some(Effect::later(move |context| {
            Effect::choice(title, picks::neighbours(&context.analysis, cursor, is_input, &open), if_none)
        }))
    }

    fn show_weight(&self) -> Option<Effect> {
        let cursor = self.place.cursor?;
        Some(Effect::later(move |Context { analysis, .. }| match cursor {
            Entry::Node(node) if analysis.model().dumped_at(node).next().is_some() => {
                Effect::Go(Target::Tensor(node))
            }
            _ => Effect::choice("Weights", picks::weights(analysis, cursor), "It has no stored weights"),
        }))
    }

    /// Works out the shapes that the panes lack, after which they are made again.
    fn refresh_shapes(&mut self, context: &Context) {
        if self.shapes_job.poll().is_some() {
            self.shapes_revision += 1;
        }
        if self.shapes_job.is_running() {
            return;
        }
        let pending = self.drawing.pending().iter().chain(&self.details.pending);
        let pending: Vec<_> =
            pending.copied().filter(|&port| context.shapes.cached_shape(port).is_none()).collect();
        let has_news = pending.len() < self.drawing.pending().len() + self.details.pending.len();
        if !pending.is_empty() {
            self.shapes_job.want(&pending, || {
                let shapes = context.shapes.clone();
                let pending = pending.clone();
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
        let (Some(cursor), analysis) = (self.place.cursor, &context.analysis) else {
            return (if pane == DIAGRAM { "This model has no graph" } else { "" }.into(), String::new());
        };
        match pane {
            TREE => ("Scopes".into(), self.tree.draw(context, &self.place, area, buffer, has_focus)),
            DIAGRAM => (
                self.place.breadcrumb(analysis, area.width.saturating_sub(2).into()),
                self.drawing.draw(context, cursor, area, buffer, has_focus),
            ),
            _ => {
                self.details.page.draw(buffer, area, has_focus);
                (
                    analysis.outline.path(self.details.subject.unwrap_or(cursor)).into(),
                    self.details.page.remainder(),
                )
            }
        }
    }

    fn act(&mut self, context: &Context, focus: &mut usize, action: Action) -> Option<Effect> {
        let analysis = &context.analysis;
        match (*focus, action) {
            (_, Action::ToggleControl) => self.drawing.style.hides_control ^= true,
            (_, Action::ToggleCompact) => self.drawing.style.is_compact ^= true,
            (_, Action::Pan(heading)) => self.drawing.nudge(heading),
            (_, Action::PickInput) => return self.pick_neighbour(true),
            (_, Action::PickConsumer) => return self.pick_neighbour(false),
            (_, Action::ShowWeight) => return self.show_weight(),
            (_, Action::Leave) => return self.place.leave(analysis),
            (_, Action::Toggle) => match self.place.cursor? {
                Entry::Scope(scope) => self.place.toggle(analysis, scope),
                Entry::Node(_) => return self.place.leave(analysis),
            },
            (_, Action::Escape) => *focus = DIAGRAM,
            (DETAILS, _) => return act_on_page(&mut self.details.page, action),
            (_, Action::Open) => return self.open(context, focus),
            (TREE, Action::Move(motion)) => self.tree.go(analysis, &mut self.place, motion),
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
        self.place.go(&context.analysis, clicked);
        if is_again { self.open(context, &mut pane) } else { None }
    }

    fn copied(&self, context: &Context, pane: usize) -> String {
        let name = || self.place.cursor.map(|cursor| context.analysis.full_name(cursor)).unwrap_or_default();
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
