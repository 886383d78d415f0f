//! Stored tensors: a list, each one's statistics, and its values.

mod stats;
mod values;

use std::cmp::Reverse;
use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::{Context, Effect, Target, View, split};
use crate::format::{Role, Store, StoredTensor};
use crate::graph::{Entry, Graph, NodeId};
use crate::layout::dims_label;
use crate::report::{Tone, short_count};
use crate::sort::SharedSort;
use crate::task::Task;
use crate::tensor::{NonFinite, TensorHandle};
use crate::tui::analysis::Analysis;
use crate::tui::job::{Background, Job};
use crate::tui::keys::Action;
use crate::tui::page::{List, Page};
use crate::tui::search::Pattern;

const LIST: usize = 0;
const STATS: usize = 1;
const VALUES: usize = 2;
/// Models that store up to this many bytes are searched for bad values without being asked.
pub(in crate::tui) const MOST_BYTES_READ_UNASKED: u64 = 256 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum SortOrder {
    Size,
    Name,
    /// As stored, which for a dump is by time.
    File,
    BadValues,
}

/// A tensor to select once it is listed.
#[derive(Debug, Clone)]
pub(in crate::tui) enum TensorKey {
    Node(NodeId),
    Named(String),
}

#[derive(Default)]
pub(in crate::tui) struct TensorsView {
    all: Option<Arc<[TensorRow]>>,
    all_job: Job<(), Arc<[TensorRow]>>,
    /// By index in `all`; empty until they are counted.
    bad: Arc<[NonFinite]>,
    bad_job: Job<(), Arc<[NonFinite]>>,
    order: Option<SortOrder>,
    filter: String,
    /// Indexes in `all`.
    listed: Vec<usize>,
    list_job: Job<(SortOrder, String, bool), Vec<usize>>,
    list: List,
    to_select: Option<TensorKey>,
    stats: Page,
    stats_job: Job<(usize, Rect), Page>,
    /// The tensor that `values` is for.
    shown: Option<usize>,
    values: values::Values,
}

#[derive(Clone)]
struct TensorRow {
    stored: StoredTensor,
    role: Role,
    /// How a quantized one is stored. It is shown as the numbers that it stands for.
    quantization: String,
}

/// Weights are listed first, and an optimizer's copies of them last.
pub(super) fn rank(role: Role) -> u8 {
    match role {
        Role::Weight => 0,
        Role::Other => 1,
        Role::Optimizer => 2,
    }
}

fn items(analysis: &Analysis) -> Arc<[TensorRow]> {
    let mut roles = analysis.model().variables().iter().map(|variable| variable.role);
    let item = |mut stored: StoredTensor| {
        let is_weight = stored.node.is_some_and(|node| analysis.parameters(Entry::Node(node)) > 0);
        let role = match stored.store {
            Store::Variable => roles.next(),
            Store::Const if is_weight => Some(Role::Weight),
            Store::Const | Store::Dump => None,
        };
        let quantization = dequantize(&mut stored, analysis.graph()).unwrap_or_default();
        TensorRow { stored, role: role.unwrap_or(Role::Other), quantization }
    };
    analysis.model().stored_tensors().map(item).collect()
}

/// Gives a quantized tensor its real values, and says how it is stored.
fn dequantize(stored: &mut StoredTensor, graph: &Graph) -> Option<String> {
    let quantization = graph.node(stored.node?).kind().quantization(0)?.ok()?;
    let integers = stored.tensor.as_ref().ok()?;
    let how = format!("stored as {} with {quantization}", integers.dtype());
    stored.tensor = Ok(integers.dequantized(quantization).ok()?);
    Some(how)
}

fn elements(stored: &StoredTensor) -> u64 {
    stored.tensor.as_ref().map_or(0, TensorHandle::elements)
}

fn list(all: &[TensorRow], bad: &[NonFinite], order: SortOrder, filter: &str) -> Vec<usize> {
    let pattern = Pattern::new(filter);
    let mut listed: Vec<_> = (0..all.len()).filter(|&at| pattern.is_in(&all[at].stored.name)).collect();
    match order {
        SortOrder::Size => {
            listed.shared_sort_by_cached_key(|&at| (rank(all[at].role), Reverse(elements(&all[at].stored))))
        }
        SortOrder::Name => listed.shared_sort_by_key(|&at| (rank(all[at].role), &all[at].stored.name)),
        SortOrder::BadValues => listed.shared_sort_by_key(|&at| !bad.get(at).is_some_and(|bad| bad.any())),
        SortOrder::File => {}
    }
    listed
}

impl TensorsView {
    /// The same selection and settings, for a model that has replaced this one.
    pub fn carried_over(&self) -> Self {
        let to_select = self.selected().map(|stored| TensorKey::Named(stored.name.clone()));
        Self { to_select, order: self.order, filter: self.filter.clone(), ..Self::default() }
    }

    pub fn select(&mut self, to_select: TensorKey) {
        self.filter.clear();
        self.to_select = Some(to_select);
    }

    fn selected_row(&self) -> Option<&TensorRow> {
        self.all.as_ref()?.get(*self.listed.get(self.list.cursor)?)
    }

    fn selected(&self) -> Option<&StoredTensor> {
        Some(&self.selected_row()?.stored)
    }

    fn order(&self) -> SortOrder {
        let is_dump = self
            .all
            .as_ref()
            .and_then(|all| all.first())
            .is_some_and(|first| first.stored.store == Store::Dump);
        self.order.unwrap_or(if is_dump { SortOrder::File } else { SortOrder::Size })
    }

    fn refresh_list(&mut self, context: &Context) -> bool {
        let mut has_changed = self.all_job.poll().map(|(_, all)| self.all = Some(all)).is_some();
        has_changed |= self.bad_job.poll().map(|(_, bad)| self.bad = bad).is_some();
        has_changed |= self.list_job.poll().map(|(_, listed)| self.listed = listed).is_some();
        self.all_job.want(&(), || {
            let analysis = context.analysis.clone();
            move |_: &Task| items(&analysis)
        });
        let (Some(all), order) = (&self.all, self.order()) else { return has_changed };
        if order == SortOrder::BadValues || context.analysis.size.bytes <= MOST_BYTES_READ_UNASKED {
            self.bad_job.want(&(), || {
                let all = all.clone();
                move |task: &Task| {
                    let counted = all.iter().take_while(|_| !task.is_cancelled());
                    counted.map(|item| item.stored.non_finite(task).unwrap_or_default()).collect()
                }
            });
        }
        self.list_job.want(
            &(order, self.filter.clone(), self.bad.is_empty() && order == SortOrder::BadValues),
            || {
                let all = all.clone();
                let bad = self.bad.clone();
                let filter = self.filter.clone();
                move |_: &Task| list(&all, &bad, order, &filter)
            },
        );
        if let Some(to_select) = self.to_select.take_if(|_| !self.list_job.is_running()) {
            let is_wanted = |&at: &usize| match &to_select {
                TensorKey::Node(node) => all[at].stored.node == Some(*node),
                TensorKey::Named(name) => all[at].stored.name == *name,
            };
            (self.list.cursor, has_changed) = (self.listed.iter().position(is_wanted).unwrap_or(0), true);
        }
        self.list.cursor = self.list.cursor.min(self.listed.len().saturating_sub(1));
        has_changed
    }

    fn draw_list(&mut self, area: Rect, buffer: &mut Buffer, has_focus: bool) -> (String, String) {
        let Some(all) = &self.all else { return ("Tensors".into(), String::new()) };
        let line = |at: usize| {
            let TensorRow { stored, role, .. } = &all[self.listed[at]];
            let bad = self.bad.get(self.listed[at]).copied().unwrap_or_default();
            let mut right = Vec::new();
            let flags =
                [(bad.nan > 0, "NaN "), (bad.inf > 0, "inf "), (stored.tensor.is_err(), "unreadable ")];
            right.extend(flags.iter().filter(|flag| flag.0).map(|flag| (Tone::Error, flag.1.into())));
            if *role == Role::Optimizer && area.width >= 50 {
                right.push((Tone::Dim, "optimizer ".into()));
            }
            if let (Ok(tensor), 40..) = (&stored.tensor, area.width) {
                right.push((Tone::Type, crate::layout::shorten(&dims_label(&tensor.shape()), 20)));
            }
            right.push(match stored.time {
                Some(time) => (Tone::Dim, format!("{:>8.2}ms", time as f64 / 1e3)),
                None => (Tone::Dim, format!("{:>6}", short_count(elements(stored)))),
            });
            let tone = if *role == Role::Optimizer { Tone::Dim } else { Tone::Plain };
            [vec![(if bad.any() { Tone::Error } else { tone }, stored.name.clone())], right]
        };
        self.list.draw(buffer, area, self.listed.len(), has_focus, &line);
        let order = match self.order() {
            SortOrder::Size => "by size",
            SortOrder::Name => "by name",
            SortOrder::File if all.first().is_some_and(|first| first.stored.time.is_some()) => "by time",
            SortOrder::File => "in file order",
            SortOrder::BadValues => "with NaN and infinity first",
        };
        let filter = if self.filter.is_empty() { String::new() } else { format!(" with '{}'", self.filter) };
        let title =
            if all.is_empty() { "No stored tensors".into() } else { format!("Tensors{filter} {order}") };
        (title, self.list.position(self.listed.len()))
    }
}

impl View for TensorsView {
    fn arrange(&self, area: Rect) -> Vec<Rect> {
        let [list, rest] = split(area, 42, 36);
        let height = (rest.height / 2).min(14);
        let [stats, values] = Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(rest);
        vec![list, stats, values]
    }

    fn refresh(&mut self, context: &Context, panes: &[Rect]) -> bool {
        let mut has_changed = self.refresh_list(context);
        let selected = self.listed.get(self.list.cursor).copied();
        if std::mem::replace(&mut self.shown, selected) != selected {
            let tensor = self.selected().and_then(|stored| stored.tensor.clone().ok());
            (self.values, self.stats_job) = (self.values.for_tensor(tensor), Job::default());
            self.stats = self
                .selected_row()
                .map(|row| stats::heading(row, panes[STATS].width.into()))
                .unwrap_or_default();
        }
        if let Some((_, page)) = self.stats_job.poll().filter(|((at, _), _)| Some(*at) == selected) {
            (self.stats, has_changed) = (page, true);
        }
        if let Some((at, row)) = selected.zip(self.selected_row().cloned()) {
            let pane = panes[STATS];
            self.stats_job.want(&(at, pane), || move |task: &Task| stats::page(&row, pane, task));
        }
        self.values.refresh(panes[VALUES]) || has_changed
    }

    fn jobs(&mut self) -> Vec<&mut dyn Background> {
        vec![&mut self.all_job, &mut self.list_job, &mut self.stats_job, self.values.job(), &mut self.bad_job]
    }

    fn draw(
        &mut self,
        _: &Context,
        pane: usize,
        area: Rect,
        buffer: &mut Buffer,
        has_focus: bool,
    ) -> (String, String) {
        match pane {
            LIST => self.draw_list(area, buffer, has_focus),
            STATS => {
                self.stats.draw(buffer, area, has_focus);
                let Some(stored) = self.selected() else { return Default::default() };
                let notes = [stored.store.to_string(), stored.debug_op.clone(), self.stats.remainder()];
                let notes: Vec<_> = notes.into_iter().filter(|note| !note.is_empty()).collect();
                (stored.name.clone(), notes.join("  "))
            }
            _ => self.values.draw(area, buffer, has_focus),
        }
    }

    fn act(&mut self, _: &Context, focus: &mut usize, action: Action) -> Option<Effect> {
        if self.all.is_none() && !self.all_job.is_running() {
            // Ctrl-C stopped the listing, so start it again.
            self.all_job = Job::default();
        }
        match (*focus, action) {
            (_, Action::Sort) => {
                let orders = [
                    SortOrder::Size,
                    SortOrder::Name,
                    SortOrder::File,
                    SortOrder::BadValues,
                    SortOrder::Size,
                ];
                self.order = orders.into_iter().skip_while(|&order| order != self.order()).nth(1);
                self.list.cursor = 0;
            }
            (_, Action::Escape) => *focus = LIST,
            (_, Action::ShowNode) | (STATS, Action::Open) => {
                let go = |node| {
                    Effect::later(move |context| Effect::Go(Target::node(context.analysis.where_used(node))))
                };
                return Some(
                    self.selected()?.node.map_or(Effect::Say("This tensor has no node in the graph"), go),
                );
            }
            (LIST, Action::Move(motion)) => self.list.go(motion, self.listed.len()),
            (LIST, Action::Open) => {
                *focus = VALUES;
                self.values.show_numbers();
            }
            (STATS, Action::Move(motion)) => self.stats.go(motion),
            _ => self.values.act(action),
        }
        None
    }

    fn click(&mut self, _: &Context, pane: usize, at: (u16, u16)) -> Option<Effect> {
        match pane {
            LIST => _ = self.list.click(at.1.into(), self.listed.len()),
            STATS => return self.stats.click(at.1.into()).map(Effect::Go),
            _ => self.values.click(at),
        }
        None
    }

    fn copied(&self, _: &Context, pane: usize) -> String {
        match pane {
            LIST => self.selected().map(|stored| stored.name.clone()).unwrap_or_default(),
            STATS => self.stats.all_text(),
            _ => self.values.at_cursor().unwrap_or_default(),
        }
    }

    fn filter(&mut self) -> Option<&mut String> {
        Some(&mut self.filter)
    }

    fn is_behind(&self, _: usize) -> bool {
        self.all_job.is_running() || self.list_job.is_running()
    }
}
