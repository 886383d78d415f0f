//! The ops that a model uses: their counts, definitions and nodes.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{Context, Effect, Target, View, act_on_page, split};
use crate::command::Command;
use crate::command::inspect::op::ShowOp;
use crate::graph::{Entry, NodeId, OpId, Origin};
use crate::layout::function_label;
use crate::layout::severity_mark;
use crate::report::{Report, Tone, thousands};
use crate::sort::SharedSort;
use crate::task::Task;
use crate::tui::job::{Background, Job};
use crate::tui::keys::Action;
use crate::tui::page::{List, Page};
use crate::tui::paint;
use crate::tui::search::Pattern;

const OPS: usize = 0;
const DEFINITION: usize = 1;
const USES: usize = 2;

#[derive(Default)]
pub(in crate::tui) struct OpsView {
    list: List,
    filter: String,
    is_by_name: bool,
    /// The listed ops with their counts, and the filter and order that gave them.
    listed: Vec<(OpId, u64)>,
    listed_for: Option<(String, bool)>,
    definition: Page,
    uses: Vec<NodeId>,
    uses_list: List,
    described: Option<OpId>,
    job: Job<(OpId, u16), (Page, Vec<NodeId>)>,
}

fn describe(context: &Context, op: OpId, width: usize, task: &Task) -> (Page, Vec<NodeId>) {
    let analysis = &context.analysis;
    let mut page = Page::default();
    match (ShowOp { name: analysis.op_name(op).into(), target: None }).run(&mut context.workspace_for(task)) {
        Ok(mut report) => {
            (report.uses, report.examples) = (None, Vec::new());
            page.add(width, None, |out| report.text(out));
        }
        Err(error) => page.line(Tone::Error, error.to_string(), None),
    }
    let mut bodies: Vec<_> = analysis.graph().bodies().collect();
    bodies.shared_sort_by_key(|body| analysis.remoteness(body.id(), analysis.main));
    let nodes = bodies.into_iter().flat_map(|body| body.nodes()).filter(|node| node.kind().op_id() == op);
    (page, nodes.map(|node| node.id()).collect())
}

impl OpsView {
    pub fn select(&mut self, context: &Context, op: OpId) {
        self.filter.clear();
        self.relist(context);
        self.list.cursor = self.listed.iter().position(|listed| listed.0 == op).unwrap_or(0);
    }

    fn selected(&self) -> Option<OpId> {
        Some(self.listed.get(self.list.cursor)?.0)
    }

    fn relist(&mut self, context: &Context) {
        let wanted = Some((self.filter.clone(), self.is_by_name));
        if self.listed_for != wanted {
            let analysis = &context.analysis;
            let pattern = Pattern::new(&self.filter);
            self.listed =
                analysis.ops.iter().copied().filter(|&(op, _)| pattern.is_in(analysis.op_name(op))).collect();
            if self.is_by_name {
                self.listed.shared_sort_by_key(|&(op, _)| analysis.op_name(op));
            }
            (self.listed_for, self.list.cursor) = (wanted, 0);
        }
    }
}

impl View for OpsView {
    fn arrange(&self, area: Rect) -> Vec<Rect> {
        let [list, rest] = split(area, 38, 36);
        let [definition, uses] = split(rest, 55, 60);
        vec![list, definition, uses]
    }

    fn refresh(&mut self, context: &Context, panes: &[Rect]) -> bool {
        self.relist(context);
        let finished = self.job.poll();
        if let Some(op) = self.selected() {
            let width = panes[DEFINITION].width;
            self.job.want(&(op, width), || {
                let context = context.clone();
                move |task: &Task| describe(&context, op, width.into(), task)
            });
        }
        let Some(((op, _), found)) = finished else { return false };
        (self.definition, self.uses) = found;
        if self.described.replace(op) != Some(op) {
            self.uses_list.cursor = 0;
        }
        true
    }

    fn jobs(&mut self) -> Vec<&mut dyn Background> {
        vec![&mut self.job]
    }

    fn draw(
        &mut self,
        context: &Context,
        pane: usize,
        area: Rect,
        buffer: &mut Buffer,
        has_focus: bool,
    ) -> (String, String) {
        let analysis = &context.analysis;
        let graph = context.analysis.graph();
        match pane {
            OPS if graph.is_empty() => ("This model has no graph".into(), String::new()),
            OPS => {
                let most = analysis.ops.first().map_or(1, |op| op.1);
                let width = usize::from(area.width) / 5;
                let line = |at: usize| {
                    let (op, count) = self.listed[at];
                    let is_known = matches!(
                        graph.ops()[op.index()].origin,
                        Origin::BuiltIn | Origin::Native | Origin::Function(_) | Origin::Supplied
                    );
                    let tone = if is_known { analysis.op_tone(op) } else { Tone::Error };
                    let name = vec![
                        (tone, if is_known { "  " } else { "✗ " }.into()),
                        (Tone::Plain, analysis.op_name(op).into()),
                    ];
                    let bar = format!(" {:<width$}", paint::bar(count, most, width));
                    [
                        name,
                        vec![
                            (Tone::Plain, thousands(count)),
                            (if tone == Tone::Plain { Tone::Dim } else { tone }, bar),
                        ],
                    ]
                };
                self.list.draw(buffer, area, self.listed.len(), has_focus, &line);
                let filter =
                    if self.filter.is_empty() { String::new() } else { format!(" with '{}'", self.filter) };
                (
                    format!("Ops{filter} by {}", if self.is_by_name { "name" } else { "count" }),
                    self.list.position(self.listed.len()),
                )
            }
            _ if self.selected().is_none() => Default::default(),
            DEFINITION => {
                self.definition.draw(buffer, area, has_focus);
                ("Definition".into(), self.definition.remainder())
            }
            _ => {
                let line = |at: usize| {
                    node_line(context, self.uses[at], area.width, |name| vec![(Tone::Plain, name.into())])
                };
                self.uses_list.draw(buffer, area, self.uses.len(), has_focus, &line);
                ("Uses".into(), self.uses_list.position(self.uses.len()))
            }
        }
    }

    fn act(&mut self, _: &Context, focus: &mut usize, action: Action) -> Option<Effect> {
        match (*focus, action) {
            (_, Action::Sort) => self.is_by_name ^= true,
            (OPS, Action::Move(motion)) => self.list.go(motion, self.listed.len()),
            (OPS, Action::Open) => *focus = USES,
            (_, Action::Escape) => *focus = OPS,
            (DEFINITION, _) => return act_on_page(&mut self.definition, action),
            (USES, Action::Move(motion)) => self.uses_list.go(motion, self.uses.len()),
            (USES, Action::Open) => {
                return Some(Effect::Go(Target::node(*self.uses.get(self.uses_list.cursor)?)));
            }
            _ => {}
        }
        None
    }

    fn click(&mut self, context: &Context, mut pane: usize, at: (u16, u16)) -> Option<Effect> {
        match pane {
            OPS => _ = self.list.click(at.1.into(), self.listed.len()),
            USES if self.uses_list.click(at.1.into(), self.uses.len()) => {
                return self.act(context, &mut pane, Action::Open);
            }
            _ => {}
        }
        None
    }

    fn copied(&self, context: &Context, pane: usize) -> String {
        match pane {
            OPS => self.selected().map(|op| context.analysis.op_name(op).into()),
            DEFINITION => Some(self.definition.copied()),
            _ => self
                .uses
                .get(self.uses_list.cursor)
                .map(|&node| context.analysis.graph().node(node).full_name()),
        }
        .unwrap_or_default()
    }

    fn filter(&mut self) -> Option<&mut String> {
        Some(&mut self.filter)
    }

    fn is_behind(&self, pane: usize) -> bool {
        pane == USES && self.job.is_running()
    }
}

/// A node in a list: its mark and its name as `spell` gives it, and at the right its function.
pub(in crate::tui) fn node_line(
    context: &Context,
    node: NodeId,
    width: u16,
    spell: impl Fn(&str) -> paint::Spans,
) -> [paint::Spans; 2] {
    let (tone, sign) = context.faults.mark(Entry::Node(node)).map_or((Tone::Plain, " "), severity_mark);
    let node = context.analysis.graph().node(node);
    let function =
        node.body().name().map(|name| crate::layout::shorten(function_label(name), usize::from(width) / 3));
    let left = [(tone, format!("{sign} "))].into_iter().chain(spell(node.name())).collect();
    [left, Vec::from_iter(function.map(|name| (Tone::Dim, format!("@{name}"))))]
}
