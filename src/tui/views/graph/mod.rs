//! The graph at four levels of detail, and the details of one selection.
//!
//! The three coarser levels are a chart of the model's anatomy. The finest is a diagram of one function's
//! nodes, beside the tree of its scopes.

mod about;
mod acts;
mod details;
mod drawing;
mod minimap;
mod paints;
mod picks;
mod place;
mod respond;
mod rows;
mod tree;

use paints::{Colouring, Paints};
pub(in crate::tui) use picks::functions_page;
pub(in crate::tui) use place::GraphCursor;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::{Context, Effect, Target, View};
use crate::graph::{Entry, Port};
use crate::layout::{Folding, Heading, Item, Level, Measure, Structure, Subject, shorten};
use crate::report::{Tone, thousands};
use crate::task::Task;
use crate::tui::analysis::Analysis;
use crate::tui::job::{Background, Job};
use crate::tui::keys::{Action, Motion};
use crate::tui::paint::Spans;
use crate::tui::session::has_room_for_panes;

pub(in crate::tui) const TREE: usize = 0;
pub(in crate::tui) const DIAGRAM: usize = 1;
const DETAILS: usize = 2;

/// What is to be shown once a model's layers are known, unless the reader has moved by then.
#[derive(Debug, Clone, Default)]
struct Awaited {
    place: GraphCursor,
    /// By default the finest that fits.
    level: Option<Level>,
    /// How many layers the selected row had, unless it was an op.
    layer_count: Option<u32>,
}

#[derive(Default)]
pub(in crate::tui) struct GraphView {
    pub place: GraphCursor,
    awaited: Awaited,
    tree: tree::Tree,
    rows: rows::Rows,
    /// Whether a chart is drawn as boxes.
    is_boxed: bool,
    /// How many of a chart's rows there is room for.
    chart_height: usize,
    drawing: drawing::Drawing,
    paints: Paints,
    details: details::Details,
    details_job: Job<(Subject, u16, usize), details::Details>,
    shapes_job: Job<Vec<Port>, ()>,
    /// Counts the times that more shapes have become known.
    shapes_revision: usize,
}

/// The panes around a chart, which has no tree.
fn arrange_chart(area: Rect) -> Vec<Rect> {
    let [chart, details] = match area.width {
        170.. => Layout::horizontal([Constraint::Fill(1), Constraint::Length(area.width / 3)]),
        _ => Layout::vertical([Constraint::Fill(1), Constraint::Length((area.height / 5 + 1).clamp(6, 12))]),
    }
    .areas(area);
    vec![Rect::default(), chart, details]
}

/// The part of the main pane that is not the minimap's, and the part that is.
fn beside_minimap(area: Rect) -> [Rect; 2] {
    let width = if area.width >= 48 { minimap::WIDTH } else { 0 };
    [Rect { width: area.width - width, ..area }, Rect { x: area.right() - width, width, ..area }]
}

impl GraphView {
    pub fn new(place: GraphCursor) -> Self {
        Self { awaited: Awaited { place: place.clone(), ..Awaited::default() }, place, ..Self::default() }
    }

    /// The same place and settings in a model that has replaced `old`.
    pub fn carried_over(&self, old: &Context, new: &Analysis) -> Self {
        let mut view = Self::new(self.place.carried_over(&old.analysis, new));
        (view.awaited.level, view.awaited.layer_count) = match (&old.structure, self.selected_row()) {
            (None, _) => (self.awaited.level, self.awaited.layer_count),
            (_, Some(Item::Op(_))) => (Some(self.place.folding.level), None),
            (Some(own), Some(Item::Entry(id))) => {
                (Some(self.place.folding.level), Some(own.anatomy.entry(id).layer_count))
            }
            _ => (Some(self.place.folding.level), Some(u32::MAX)),
        };
        view.drawing.style = self.drawing.style;
        view.is_boxed = self.is_boxed;
        view.paints = self.paints.carried_over();
        view
    }

    /// Opens at the level that was awaited, now that the model's layers are known. `area` is the view's.
    pub fn meet_structure(&mut self, context: &Context, area: Rect) {
        let pane = if has_room_for_panes(area) { arrange_chart(area)[DIAGRAM] } else { area };
        self.chart_height = pane.height.saturating_sub(3).into();
        let is_wanted = |own: &&Structure| own.has_layers && self.place == self.awaited.place;
        let Some(structure) = context.structure.as_deref().filter(is_wanted) else { return };
        let analysis = &context.analysis;
        let folding = match self.awaited.level {
            Some(level) => Folding::fitted(structure, level, self.chart_height),
            None => Folding::finest(&analysis.outline, structure, self.chart_height),
        };
        self.place.set_folding(analysis, structure, folding);
        let Some(item) = self.place.charted() else { return };
        let has_count = |own: &Item| match own {
            Item::Entry(id) => Some(structure.anatomy.entry(*id).layer_count) == self.awaited.layer_count,
            _ => false,
        };
        let shown = match self.awaited {
            Awaited { level: None, .. } if analysis.first_bad.is_none() => {
                structure.anatomy.rows().first().map(|&first| self.place.folding.first_row(structure, first))
            }
            Awaited { layer_count: None, .. } => Some(item),
            _ => [item].into_iter().chain(structure.ancestors(item)).find(has_count),
        };
        shown.into_iter().for_each(|item| self.place.reveal(context, item));
    }

    /// Moves the diagram by columns and lines, as in a drag.
    pub fn pan(&mut self, by: (i32, i32)) {
        if self.shows_rows() { self.rows.scroll_by(by.1 as isize) } else { self.drawing.pan(by) }
    }

    pub fn is_chart(&self) -> bool {
        self.place.charted().is_some()
    }

    fn shows_rows(&self) -> bool {
        self.is_chart() && !self.is_boxed
    }

    /// What the selected row of a chart stands for.
    fn selected_row(&self) -> Option<Item> {
        let item = self.place.charted()?;
        Some(self.rows.selected().map_or(item, |selected| selected.0))
    }

    fn subject(&self) -> Option<Subject> {
        self.selected_row().map(Subject::Chart).or(self.place.cursor.map(Subject::Graph))
    }

    /// The selection's name, as commands take it.
    pub fn selection_name(&self, context: &Context) -> Option<String> {
        match (self.selected_row(), &context.structure) {
            (Some(item @ (Item::Entry(_) | Item::Copies(_) | Item::Op(_))), Some(own)) => {
                Some(own.name(item))
            }
            _ => Some(context.analysis.full_name(self.place.cursor?)),
        }
    }

    /// Says whether there was a trace to end.
    pub fn end_trace(&mut self) -> bool {
        self.paints.traced.take().is_some()
    }

    /// Shows an entry of the outline, coloured by a measure.
    pub fn show_stage(&mut self, context: &Context, item: Item, measure: Measure) {
        let Some(structure) = &context.structure else { return };
        if !self.is_chart() {
            self.place.set_folding(&context.analysis, structure, Folding::new(Level::Outline));
        }
        self.place.reveal(context, item);
        self.paints.colouring = Some(Colouring::Measure(measure));
    }

    /// Colours by a run, and gives the layer at which it went wrong.
    pub fn show_run(&mut self, context: &Context, run: &crate::layout::Measured) -> Option<Target> {
        self.paints.colouring = run.gauges.first().copied().map(Colouring::Run);
        let anatomy = &context.structure.as_ref()?.anatomy;
        let (id, _) = anatomy.layers().find(|(_, layer)| Some(&layer.name) == run.culprit.as_ref())?;
        Some(Target::Item(id.into()))
    }

    /// Colours by the workspace's differences, and goes to the first.
    pub fn show_differences(&mut self, context: &Context) -> Option<Effect> {
        self.paints.colouring = Some(Colouring::Differences);
        let is_chart = self.is_chart();
        // Until the layers are known there is no order, and going anywhere would keep the chart from opening.
        context.structure.as_ref()?;
        Some(Effect::later(move |context| acts::next_difference(context, None, true, is_chart)))
    }

    /// The levels with the current one marked, or just that one if there is no room for more.
    pub fn level_labels(&self, width: usize) -> Spans {
        let current = self.place.folding.level;
        let label = |level: Level| match level == current {
            true => (Tone::Type, format!("[{}] ", level.name())),
            false => (Tone::Dim, format!("{} ", level.name())),
        };
        let all = Level::ALL.map(label).to_vec();
        if crate::tui::paint::width_of(&all) < width { all } else { vec![label(current)] }
    }

    /// The largest reading that is drawn.
    fn most(&self) -> u64 {
        match self.paints.overlay() {
            _ if self.shows_rows() => self.rows.most(),
            overlay => overlay.map_or(0, |overlay| self.drawing.most(overlay)),
        }
    }

    /// Works out the shapes that the panes lack, after which they are made again.
    fn refresh_shapes(&mut self, context: &Context) {
        if self.shapes_job.poll().is_some() {
            self.shapes_revision += 1;
        }
        if self.shapes_job.is_running() {
            return;
        }
        let drawn = if self.is_chart() { &[] } else { self.drawing.pending() };
        let pending = drawn.iter().chain(&self.details.pending);
        let pending: Vec<_> =
            pending.copied().filter(|&port| context.shapes.cached_shape(port).is_none()).collect();
        let has_news = pending.len() < drawn.len() + self.details.pending.len();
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

    /// Says whether to redraw.
    fn refresh_chart(&mut self, context: &Context, item: Item, pane: Rect) -> bool {
        let has_changed = self.rows.refresh(context, &self.place.folding, item, &self.paints, pane);
        let Some(structure) = context.structure.as_deref().filter(|_| self.is_boxed) else {
            return has_changed;
        };
        // Boxes have no frames, so what is open cannot be selected.
        while self.rows.current_chart().is_some()
            && self.rows.selected().is_some_and(|selected| selected.1)
            && let Some(inner) = self.rows.go(Motion::Step(Heading::Down))
        {
            self.place.select(structure, inner);
        }
        if let Some(chart) = self.rows.current_chart() {
            self.drawing.request_rows(context, (chart, self.rows.revision), self.rows.row(), pane);
        }
        has_changed
    }

    /// The signature, and the frames around the selection, as many of the last as fit.
    fn chart_title(&self, structure: &Structure, width: usize) -> String {
        let mut crumbs: Vec<_> = self.rows.frames().take(3).map(|item| structure.name(item)).collect();
        crumbs.push(structure.anatomy.signature.clone().unwrap_or("model".into()));
        crumbs.reverse();
        let from = |first: usize| crumbs[first..].join(" › ");
        let fitting = (0..crumbs.len()).map(from).find(|text| text.chars().count() <= width);
        fitting.unwrap_or_else(|| shorten(&crumbs[crumbs.len() - 1], width))
    }

    fn draw_minimap(&self, context: &Context, area: Rect, buffer: &mut Buffer) {
        let Some(structure) = &context.structure else { return };
        if !self.is_chart() {
            let nodes =
                self.place.cursor.into_iter().flat_map(|cursor| context.analysis.outline.nodes_in(cursor));
            let layer = nodes.take(64).find_map(|node| structure.layer_of(node.id()));
            if let Some(at) = layer.filter(|_| self.drawing.is_scrolled()).map(|layer| layer.index()) {
                minimap::draw_window(buffer, area, at..at + 1, structure.anatomy.layers().len());
            }
            return;
        }
        let count = self.rows.chart().map_or(0, |chart| chart.rows.len());
        let row = self.rows.row();
        let window = if self.is_boxed { row..row + 1 } else { self.rows.window() };
        if if self.is_boxed { self.drawing.is_scrolled() } else { window.len() < count } {
            minimap::draw_window(buffer, area, window, count);
            if let Some((overlay, parts)) = self.rows.minimap(area.height.into()) {
                minimap::draw_readings(buffer, area, overlay, &parts, self.paints.colouring.is_some());
            }
        }
    }

    /// Gives the pane's title and the note for its foot.
    fn draw_main(
        &mut self,
        context: &Context,
        cursor: Entry,
        area: Rect,
        buffer: &mut Buffer,
        has_focus: bool,
    ) -> (String, String) {
        let [picture, minimap] = beside_minimap(area);
        let fault = |subject| self.paints.fault(context, subject);
        let marking = self.paints.marking(self.most(), &fault);
        let mut note = String::new();
        if self.shows_rows() {
            self.rows.draw(context, marking, picture, buffer, has_focus);
        } else {
            note = self.drawing.draw(context, cursor, &marking, picture, buffer, has_focus);
        }
        self.draw_minimap(context, minimap, buffer);
        let width = usize::from(area.width.saturating_sub(2));
        let Some(structure) = context.structure.as_ref().filter(|_| self.is_chart()) else {
            return (self.place.breadcrumb(&context.analysis, width), note);
        };
        let hidden = match (structure.hidden_nodes, width) {
            (0, _) => String::new(),
            (count, ..100) => format!("+{} hidden", thousands(count)),
            (count, _) => format!("+{} hidden: weights and plumbing", thousands(count)),
        };
        (self.chart_title(structure, width), format!("{note}  {hidden}").trim().into())
    }
}

impl View for GraphView {
    fn arrange(&self, area: Rect) -> Vec<Rect> {
        if self.is_chart() {
            return arrange_chart(area);
        }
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

    fn has_pane(&self, pane: usize) -> bool {
        pane != TREE || !self.is_chart()
    }

    fn hints(&self, context: &Context, pane: usize) -> Vec<(Action, &'static str)> {
        self.keys_that_matter(context, pane)
    }

    fn legend(&self, pane: usize) -> Spans {
        if pane == DIAGRAM { self.paints.legend(self.most()) } else { Vec::new() }
    }

    fn refresh(&mut self, context: &Context, panes: &[Rect]) -> bool {
        let Some(cursor) = self.place.cursor else { return false };
        let mut has_changed = self.drawing.receive() | self.paints.refresh(context);
        if let Some((_, mut details)) = self.details_job.poll() {
            if details.subject == self.details.subject {
                details.page.keep_place(&self.details.page);
            }
            (self.details, has_changed) = (details, true);
        }
        self.refresh_shapes(context);
        let revision = context.revision + self.shapes_revision;
        let [picture, _] = beside_minimap(panes[DIAGRAM]);
        self.chart_height = picture.height.saturating_sub(1).into();
        match self.place.charted() {
            Some(item) => has_changed |= self.refresh_chart(context, item, picture),
            None => {
                self.rows.rest();
                self.drawing.request(context, cursor, &self.place.open, picture, revision);
            }
        }
        let width = panes[DETAILS].width;
        let chart = self.rows.current_chart();
        if let Some(subject) = self.subject().filter(|_| chart.is_some() || !self.is_chart()) {
            self.details_job.want(&(subject, width, revision + self.rows.revision), || {
                let context = context.clone();
                let chart = chart.cloned();
                move |_: &Task| details::Details::of(&context, subject, chart.as_deref(), width.into())
            });
        }
        has_changed
    }

    fn jobs(&mut self) -> Vec<&mut dyn Background> {
        let mut jobs = vec![self.drawing.job(), self.rows.job(), &mut self.details_job, &mut self.shapes_job];
        jobs.extend(self.paints.jobs());
        jobs
    }

    fn draw(
        &mut self,
        context: &Context,
        pane: usize,
        area: Rect,
        buffer: &mut Buffer,
        has_focus: bool,
    ) -> (String, String) {
        let Some(cursor) = self.place.cursor else {
            return (if pane == DIAGRAM { "This model has no graph" } else { "" }.into(), String::new());
        };
        match pane {
            TREE => ("Scopes".into(), self.tree.draw(context, &self.place, area, buffer, has_focus)),
            DIAGRAM => self.draw_main(context, cursor, area, buffer, has_focus),
            _ => {
                self.details.page.draw(buffer, area, has_focus);
                let title = match (self.details.subject, &context.structure) {
                    (Some(Subject::Chart(item)), Some(structure)) => structure.title(item),
                    (Some(Subject::Graph(entry)), _) => context.analysis.outline.path(entry).into(),
                    _ => String::new(),
                };
                (title, self.details.page.remainder())
            }
        }
    }

    fn act(&mut self, context: &Context, focus: &mut usize, action: Action) -> Option<Effect> {
        self.respond(context, focus, action)
    }

    fn click(&mut self, context: &Context, mut pane: usize, at: (u16, u16)) -> Option<Effect> {
        let before = self.subject();
        let clicked = match pane {
            TREE => self.tree.click(at.1.into())?.into(),
            DIAGRAM if self.shows_rows() => self.rows.click(at.1.into())?.into(),
            DIAGRAM => self.drawing.subject_at(at)?,
            _ => return self.details.page.click(at.1.into()).map(Effect::Go),
        };
        self.select(context, clicked);
        if before == Some(clicked) { self.respond(context, &mut pane, Action::Open) } else { None }
    }

    fn copied(&self, context: &Context, pane: usize) -> String {
        if pane == DETAILS {
            self.details.page.copied()
        } else {
            self.selection_name(context).unwrap_or_default()
        }
    }

    fn is_behind(&self, pane: usize) -> bool {
        let is_chart_behind = self.is_chart() && (self.rows.is_behind() || self.paints.is_making_overlay());
        match pane {
            DIAGRAM => is_chart_behind || self.drawing.is_behind(),
            DETAILS => {
                is_chart_behind || (self.details.subject != self.subject() && self.details_job.is_running())
            }
            _ => false,
        }
    }
}
