//! The explorer's state for one model: its views, the history, the search and the check.

use std::sync::Arc;

use ratatui::layout::Rect;

use super::analysis::Analysis;
use super::faults::{Checking, Faults};
use super::job::{Background, Job, discard};
use super::keys::Action;
use super::page::List;
use super::paint;
use super::search::{Matches, Query};
use super::views::graph::{DIAGRAM, GraphCursor, GraphView};
use super::views::ops::OpsView;
use super::views::overview::OverviewView;
use super::views::problems::ProblemsView;
use super::views::tensors::{MOST_BYTES_READ_UNASKED, TensorKey, TensorsView};
use super::views::{Context, Effect, Tab, Target, View};
use crate::check::{self, CheckOptions};
use crate::command::{CommandError, Workspace};
use crate::graph::{BodyId, Entry, NodeId};
use crate::layout::Structure;
use crate::task::Task;

/// In less room than this, only the pane with the focus is shown.
const LEAST_FOR_PANES: (u16, u16) = (72, 15);
const LONGEST_HISTORY: usize = 200;

pub(super) fn has_room_for_panes(area: Rect) -> bool {
    area.width >= LEAST_FOR_PANES.0 && area.height >= LEAST_FOR_PANES.1
}

/// A view, and the place in the graph.
pub(super) type Visit = (Tab, GraphCursor);

#[derive(Default)]
pub(super) struct Views {
    overview: OverviewView,
    pub graph: GraphView,
    problems: ProblemsView,
    tensors: TensorsView,
    ops: OpsView,
}

impl Views {
    pub fn get(&mut self, tab: Tab) -> &mut dyn View {
        match tab {
            Tab::Overview => &mut self.overview,
            Tab::Graph => &mut self.graph,
            Tab::Problems => &mut self.problems,
            Tab::Tensors => &mut self.tensors,
            Tab::Ops => &mut self.ops,
        }
    }
}

#[derive(Default)]
pub(super) struct Search {
    /// What is looked for, and the body whose nodes come first.
    pub wanted: Option<(Query, BodyId)>,
    pub matches: Matches,
    pub list: List,
    pub job: Job<(Query, BodyId), Matches>,
}

impl Search {
    pub fn selected(&self) -> Option<NodeId> {
        self.matches.best.get(self.list.cursor).copied()
    }
}

pub(super) struct Session {
    pub context: Context,
    pub views: Views,
    pub tab: Tab,
    /// By tab, the pane that takes the keys.
    pub focus: [usize; Tab::ALL.len()],
    pub is_enlarged: bool,
    pub search: Search,
    /// Works out the last key's [`Effect::Later`].
    pub answer: Job<(), Effect>,
    checking: Checking,
    check_job: Job<Checking, Option<Faults>>,
    back: Vec<Visit>,
    forward: Vec<Visit>,
    /// How many of the visits to go back to were left by a jump that Esc can return from.
    pub jumps: usize,
    structure_job: Job<(), Structure>,
}

impl Session {
    /// `old` is the session on the model that this one replaces, whose place is kept by name.
    pub fn new(
        workspace: &Workspace,
        analysis: Arc<Analysis>,
        structure: Option<Arc<Structure>>,
        old: Option<&Self>,
        area: Rect,
    ) -> Result<Self, CommandError> {
        let mut views = Views::default();
        views.graph = match old {
            Some(old) => old.views.graph.carried_over(&old.context, &analysis),
            None => GraphView::new(GraphCursor::start(&analysis)),
        };
        views.tensors = old.map(|old| old.views.tensors.carried_over()).unwrap_or_default();
        let checking = Checking {
            target: old.and_then(|old| old.checking.target),
            consumer: old.and_then(|old| old.checking.consumer),
            no_data: analysis.size.bytes > MOST_BYTES_READ_UNASKED,
        };
        let shapes = workspace.shapes()?.clone();
        let mut session = Self {
            context: Context {
                analysis,
                shapes,
                faults: Arc::default(),
                workspace: workspace.clone(),
                revision: 0,
                structure: None,
            },
            views,
            tab: old.map_or(Tab::Overview, |old| old.tab),
            focus: old.map_or([0, DIAGRAM, 0, 0, 0], |old| old.focus),
            is_enlarged: old.is_some_and(|old| old.is_enlarged),
            search: Search::default(),
            checking,
            answer: Job::default(),
            check_job: Job::default(),
            back: Vec::new(),
            forward: Vec::new(),
            jumps: 0,
            structure_job: Job::default(),
        };
        if let Some(structure) = structure {
            session.set_structure(structure, area);
        }
        Ok(session)
    }

    fn set_structure(&mut self, structure: Arc<Structure>, area: Rect) {
        self.context.structure = Some(structure);
        self.context.revision += 1;
        self.views.graph.meet_structure(&self.context, area);
    }

    pub fn pane(&self) -> usize {
        self.focus[self.tab as usize]
    }

    pub fn cursor(&self) -> Option<Entry> {
        self.views.graph.place.cursor
    }

    /// Where each pane of the view goes, and whether it is shown.
    pub fn panes(&mut self, area: Rect) -> Vec<(Rect, bool)> {
        let is_single = self.is_enlarged || !has_room_for_panes(area);
        let focus = self.pane();
        let view = self.views.get(self.tab);
        let place = |(pane, own)| if is_single { (area, pane == focus) } else { (own, view.has_pane(pane)) };
        view.arrange(area).into_iter().enumerate().map(place).collect()
    }

    /// Gives the keys to the next pane or the one before. With no step, it only leaves a pane that is gone.
    pub fn move_focus(&mut self, step: isize, area: Rect) {
        let view = self.views.get(self.tab);
        let count = view.arrange(area).len() as isize;
        let focus = &mut self.focus[self.tab as usize];
        let onwards = (0..count).map(|more| *focus as isize + step + if step < 0 { -more } else { more });
        let next = onwards.map(|pane| pane.rem_euclid(count) as usize).find(|&pane| view.has_pane(pane));
        *focus = next.unwrap_or(*focus);
    }

    /// Takes in finished work and starts what is wanted. Says whether to redraw.
    pub fn refresh(&mut self, area: Rect) -> bool {
        let mut has_changed = false;
        if let Some((_, Some(faults))) = self.check_job.poll() {
            self.set_faults(faults);
            has_changed = true;
        }
        if let Some(((), structure)) = self.structure_job.poll() {
            self.set_structure(structure.into(), area);
            has_changed = true;
        }
        if self.context.structure.is_none() {
            self.structure_job.want(&(), || {
                let shapes = self.context.shapes.clone();
                move |task: &Task| {
                    task.begin("finding layers", 0);
                    Structure::new(&shapes)
                }
            });
        }
        self.move_focus(0, area);
        let panes: Vec<_> = self.panes(area).into_iter().map(|(pane, _)| paint::inside(pane)).collect();
        has_changed |= self.views.get(self.tab).refresh(&self.context, &panes);
        let checking = self.checking;
        let context = &self.context;
        self.check_job.want(&checking, || check_work(context.clone(), checking));
        has_changed
    }

    fn set_faults(&mut self, faults: Faults) {
        discard(std::mem::replace(&mut self.context.faults, Arc::new(faults)));
        self.context.revision += 1;
    }

    /// Narrows the view's list, if it has one.
    pub fn set_filter(&mut self, text: &str) {
        if let Some(filter) = self.views.get(self.tab).filter() {
            text.clone_into(filter);
        }
    }

    /// Says whether new matches have come.
    pub fn refresh_search(&mut self) -> bool {
        let Search { wanted, matches, list, job } = &mut self.search;
        let has_come = job.poll().map(|(_, found)| (*matches, list.cursor) = (found, 0)).is_some();
        if let Some(key) = wanted {
            job.want(key, || {
                let analysis = self.context.analysis.clone();
                let (query, near) = key.clone();
                move |task: &Task| query.run(analysis.graph(), |body| analysis.remoteness(body, near), task)
            });
        }
        has_come
    }

    /// Whether the view or the search is waiting for work.
    pub fn is_catching_up(&mut self) -> bool {
        self.answer.is_running()
            || self.search.job.is_running()
            || self.views.get(self.tab).jobs().iter().any(|job| job.is_running())
    }

    /// The view's work, and then the check.
    pub fn jobs(&mut self) -> Vec<&mut dyn Background> {
        let mut jobs = self.views.get(self.tab).jobs();
        jobs.extend([&mut self.answer as &mut dyn Background, &mut self.search.job]);
        jobs.extend([&mut self.structure_job as &mut dyn Background, &mut self.check_job]);
        jobs
    }

    pub fn visit(&self) -> Visit {
        (self.tab, self.views.graph.place.clone())
    }

    pub fn restore(&mut self, visit: Visit) {
        (self.tab, self.views.graph.place) = visit;
    }

    /// Makes `from` the place that going back returns to.
    pub fn remember(&mut self, from: Visit) {
        if from != self.visit() {
            self.back.drain(..self.back.len().saturating_sub(LONGEST_HISTORY));
            self.back.push(from);
            self.forward.clear();
            self.jumps += 1;
        }
    }

    /// Says whether there was anywhere to go.
    pub fn travel(&mut self, is_forward: bool) -> bool {
        let here = self.visit();
        let (from, to) = if is_forward {
            (&mut self.forward, &mut self.back)
        } else {
            (&mut self.back, &mut self.forward)
        };
        let Some(visit) = from.pop() else { return false };
        to.push(here);
        self.jumps = if is_forward { self.jumps + 1 } else { self.jumps.saturating_sub(1) };
        self.restore(visit);
        true
    }

    /// Backs out of one thing: a filter, a side pane, a trace, or else a jump.
    pub fn escape(&mut self) {
        let pane = self.pane();
        if let Some(filter) = self.views.get(self.tab).filter().filter(|text| pane == 0 && !text.is_empty()) {
            return filter.clear();
        }
        self.views.get(self.tab).act(&self.context, &mut self.focus[self.tab as usize], Action::Escape);
        let has_backed_out = self.pane() != pane || (self.tab == Tab::Graph && self.views.graph.end_trace());
        if !has_backed_out && self.jumps > 0 {
            self.travel(false);
        }
    }

    /// Selects an entry in the graph, without adding to the history.
    pub fn show(&mut self, entry: Entry) {
        self.views.graph.place.jump(&self.context, entry);
        self.show_graph();
    }

    fn show_graph(&mut self) {
        if std::mem::replace(&mut self.tab, Tab::Graph) != Tab::Graph {
            self.focus[Tab::Graph as usize] = DIAGRAM;
        }
    }

    /// Follows a link, and says whether it led anywhere.
    pub fn go(&mut self, target: &Target) -> bool {
        let from = self.visit();
        let analysis = self.context.analysis.clone();
        match *target {
            Target::Entry(entry) => self.show(entry),
            Target::Item(item) => {
                self.views.graph.place.reveal(&self.context, item);
                self.show_graph();
            }
            Target::Result(ref name, node) => {
                let mut layers =
                    self.context.structure.iter().flat_map(|structure| structure.anatomy.layers().rev());
                let layer = layers.find(|(_, layer)| layer.results.contains(name)).map(|(id, _)| id);
                drop(layers);
                let charted = layer.filter(|_| self.views.graph.is_chart());
                return self.go(&charted.map_or(Target::node(node), |layer| Target::Item(layer.into())));
            }
            Target::Stage(item, measure) => {
                self.views.graph.show_stage(&self.context, item, measure);
                self.show_graph();
            }
            Target::Body(body) | Target::Call(_, body) => {
                let call = if let Target::Call(call, _) = *target { Some(call) } else { None };
                if !self.views.graph.place.enter(&analysis, call, body) {
                    return false;
                }
                (self.tab, self.focus[Tab::Graph as usize]) = (Tab::Graph, DIAGRAM);
            }
            Target::Op(op) => {
                self.views.ops.select(&self.context, op);
                (self.tab, self.focus[Tab::Ops as usize]) = (Tab::Ops, 0);
            }
            Target::Tensor(node) => {
                self.views.tensors.select(TensorKey::Node(node));
                self.tab = Tab::Tensors;
            }
            Target::Variable(ref name) => {
                self.views.tensors.select(TensorKey::Named(name.clone()));
                self.tab = Tab::Tensors;
            }
            Target::Tab(tab) => self.tab = tab,
            Target::Check(_) | Target::CheckFor(_) => {
                self.set_faults(Faults::default());
                self.checking.no_data = false;
                match *target {
                    Target::Check(release) => self.checking.target = release,
                    Target::CheckFor(consumer) => self.checking.consumer = consumer,
                    _ => {}
                }
                self.check_job.start(self.checking, check_work(self.context.clone(), self.checking));
                (self.tab, self.focus[Tab::Problems as usize]) = (Tab::Problems, 0);
            }
            Target::Quit | Target::Nowhere => {}
        }
        self.remember(from);
        true
    }
}

fn check_work(context: Context, checking: Checking) -> impl FnOnce(&Task) -> Option<Faults> {
    move |task| {
        let options = CheckOptions {
            target: checking.target,
            consumer: checking.consumer,
            no_data: checking.no_data,
            task: task.clone(),
        };
        let problems = check::run(context.analysis.model(), &context.shapes, &options).ok()?;
        let judgement = check::Judgement::new(context.analysis.model(), &options, &problems);
        Some(Faults::new(&context.analysis, checking, judgement, problems))
    }
}
