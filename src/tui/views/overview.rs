//! The model at a glance. Each line leads somewhere.

use std::cmp::Reverse;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::{Context, Effect, Tab, Target, View, act_on_page, problems, split, tensors};
use crate::command::Command;
use crate::command::inspect::signatures::write_contents;
use crate::command::inspect::summary::{Endpoint, Overview, Summary};
use crate::graph::BodyId;
use crate::layout::Heading::{Left, Right};
use crate::layout::severity_mark;
use crate::layout::{Item, Measure, Structure, function_label, shorten};
use crate::report::{Cell, Tone, byte_size, counted, short_count, thousands};
use crate::sort::SharedSort;
use crate::task::Task;
use crate::tui::analysis::Analysis;
use crate::tui::job::{Background, Job};
use crate::tui::keys::{Action, Motion};
use crate::tui::page::{Page, UNWRAPPED};
use crate::tui::paint;

const FACTS: usize = 0;
const CHARTS: usize = 1;
const MOST_ENDS: usize = 12;
const FEWEST_BARS: usize = 6;
const MOST_PROBLEMS: usize = 3;

#[derive(Default)]
pub(in crate::tui) struct OverviewView {
    pages: [Page; 2],
    /// The revision and the width that the facts were written for.
    written_for: Option<(usize, u16)>,
    /// What goes in and out. Its shapes can take a while.
    ends: Page,
    ends_job: Job<u16, Page>,
    charts_job: Job<(Rect, bool), Page>,
}

fn list_ends(page: &mut Page, title: &str, ends: &[&Endpoint], width: usize) {
    page.heading(title);
    let row = |end: &&Endpoint| {
        let tensor = end.tensor();
        let described = tensor.dtype.map_or(String::new(), |dtype| format!("{dtype} {}", tensor.shape));
        let note = shorten(end.label(), (width / 4).max(10));
        let cells = vec![(Tone::Plain, end.name().into()), (Tone::Type, described), (Tone::Dim, note)];
        (cells, Some(Target::Result(end.name().into(), end.node)))
    };
    page.table_within(width, 2, 0, ends.iter().take(MOST_ENDS).map(row).collect());
    if ends.is_empty() {
        page.line(Tone::Dim, "  none", None);
    }
    more(page, ends.len(), MOST_ENDS, None);
}

fn ends_page(analysis: &Analysis, summary: &Overview, width: usize) -> Page {
    let mut page = Page::default();
    let graph = analysis.graph();
    let node = |name: &str| graph.find_tensor(name).map(|(node, _)| node);
    for signature in &summary.signatures.0 {
        page.heading("Signature ");
        let output = signature.outputs.iter().find_map(|output| node(&output.tensor));
        if let Some(row) = page.rows.last_mut() {
            row.spans.push((Tone::Scope, signature.key.clone()));
            row.target = output.map(|output| match output.kind().callees()[..] {
                [callee] if analysis.outline.past_wrappers(callee) == analysis.main => {
                    Target::Tab(Tab::Graph)
                }
                [callee] => Target::Body(analysis.outline.past_wrappers(callee)),
                _ => Target::node(output.id()),
            });
        }
        let sides = [("in", &signature.inputs), ("out", &signature.outputs)];
        let tensors =
            sides.into_iter().flat_map(|(side, tensors)| tensors.iter().map(move |tensor| (side, tensor)));
        page.table_within(
            width,
            2,
            1,
            tensors
                .map(|(side, tensor)| {
                    let described = format!("{} {}", tensor.dtype, summary.named_shape(tensor));
                    let cells = vec![
                        (Tone::Dim, side.into()),
                        (Tone::Plain, tensor.alias.clone()),
                        (Tone::Type, described),
                    ];
                    (cells, node(&tensor.tensor).map(|node| Target::Result(tensor.alias.clone(), node.id())))
                })
                .collect(),
        );
        page.add(width, None, |out| write_contents(out, signature.holds.iter(), usize::MAX));
    }
    if summary.signatures.0.is_empty() && summary.nodes > 0 {
        let inputs: Vec<_> = summary.inputs.iter().filter(|end| end.is_data()).collect();
        list_ends(&mut page, "Inputs", &inputs, width);
        page.add(width, None, |out| write_contents(out, summary.holds.iter(), usize::MAX));
        list_ends(&mut page, "Outputs", &summary.outputs.iter().collect::<Vec<_>>(), width);
    }
    if !summary.devices.is_empty() {
        page.heading("Devices");
        let row = |(name, &count): (&String, &usize)| {
            (vec![(Tone::Plain, name.clone()), (Tone::Dim, counted(count, "node"))], None)
        };
        page.table_within(width, 2, 0, summary.devices.iter().take(MOST_ENDS).map(row).collect());
    }
    page
}

/// Rows of a name, an amount and a bar.
fn bars(page: &mut Page, width: usize, rows: Vec<(Tone, String, u64, Target)>, show: fn(u64) -> String) {
    let most = rows.iter().map(|row| row.2).max().unwrap_or(1);
    let room = width.saturating_sub(rows.iter().map(|row| show(row.2).len()).max().unwrap_or(0) + 6);
    let name_width = rows.iter().map(|row| row.1.width()).max().unwrap_or(0).min(room * 4 / 5);
    let bar_width = (room - name_width).min(40);
    let row = |(tone, name, amount, target): (Tone, String, u64, Target)| {
        let bar = Cell::new(
            if tone == Tone::Plain { Tone::Dim } else { tone },
            paint::bar(amount, most, bar_width),
        );
        (
            vec![
                Cell::new(Tone::Plain, shorten(&name, name_width)),
                Cell::right(Tone::Plain, show(amount)),
                bar,
            ],
            Some(target),
        )
    };
    page.table(2, rows.into_iter().map(row));
}

/// The stages that have the most of a measure, in the order of execution.
fn stage_bars(page: &mut Page, structure: &Structure, measure: Measure, width: usize, most: usize) {
    let anatomy = &structure.anatomy;
    let amount = |id| measure.read(anatomy, anatomy.entry(id).totals).amount;
    let total = measure.total(anatomy).amount;
    // One bar that holds nearly everything would say nothing.
    let is_open = |id, _| {
        anatomy.entry(id).repeat() == 1 && anatomy.entry(id).layer_count > 8 && amount(id) > total / 10 * 9
    };
    let stages = anatomy.lines(anatomy.rows(), is_open).into_iter().filter(|line| !line.is_open);
    let mut stages: Vec<_> = stages.map(|line| line.entry).filter(|&id| amount(id) > 0).enumerate().collect();
    let count = stages.len();
    stages.shared_sort_by_key(|stage| Reverse(amount(stage.1)));
    stages.truncate(most);
    stages.shared_sort();
    page.heading(if measure == Measure::Macs { "MACs by stage" } else { "Parameters by stage" });
    let tone = if measure == Measure::Macs { Tone::Op } else { Tone::Type };
    let row = |(_, id)| {
        (tone, structure.name(Item::Entry(id)), amount(id), Target::Stage(Item::Entry(id), measure))
    };
    bars(page, width, stages.into_iter().map(row).collect(), short_count);
    if count > most {
        page.line(
            Tone::Dim,
            format!("  and {} smaller", thousands(count - most)),
            Some(Target::Tab(Tab::Graph)),
        );
    }
}

fn charts_page(analysis: &Analysis, structure: Option<&Structure>, pane: Rect) -> Page {
    let mut page = Page::default();
    let width = usize::from(pane.width);
    let height = usize::from(pane.height);
    if let Some(structure) = structure.filter(|structure| structure.has_layers) {
        let is_known = |measure: &Measure| measure.total(&structure.anatomy).amount > 0;
        let measures: Vec<_> = [Measure::Macs, Measure::Parameters].into_iter().filter(is_known).collect();
        let most = (height / (measures.len() + 1)).saturating_sub(2).max(FEWEST_BARS);
        measures.into_iter().for_each(|measure| stage_bars(&mut page, structure, measure, width, most));
    }
    let most = height.saturating_sub(page.rows.len() + 3).max(FEWEST_BARS);
    let mut ops = analysis.main_ops.as_ref().unwrap_or(&analysis.ops).clone();
    ops.retain(|&(op, _)| analysis.model().counts_as_op(analysis.op_name(op)));
    if !ops.is_empty() {
        page.heading(if analysis.main_ops.is_some() { "Ops of the main computation" } else { "Ops" });
        let row = |&(op, count)| (analysis.op_tone(op), analysis.op_name(op).into(), count, Target::Op(op));
        bars(&mut page, width, ops.iter().take(most).map(row).collect(), thousands);
        more(&mut page, ops.len(), most, Some(Tab::Ops));
    }
    if analysis.graph().is_empty() {
        let mut variables: Vec<_> = analysis.model().variables().iter().collect();
        variables.shared_sort_by_key(|variable| {
            (tensors::rank(variable.role), Reverse(variable.tensor.elements()))
        });
        page.heading("Largest tensors");
        let rows = variables.iter().take(most);
        let rows = rows.map(|variable| {
            (
                Tone::Type,
                variable.name.clone(),
                variable.tensor.elements(),
                Target::Variable(variable.name.clone()),
            )
        });
        bars(&mut page, width, rows.collect(), short_count);
        more(&mut page, variables.len(), most, Some(Tab::Tensors));
    }
    page
}

/// Says how many of a list are left out, and leads to the view that has them all.
fn more(page: &mut Page, count: usize, shown: usize, tab: Option<Tab>) {
    if count > shown {
        page.line(Tone::Dim, format!("  and {} more", thousands(count - shown)), tab.map(Target::Tab));
    }
}

fn facts_page(context: &Context, ends: &Page, width: usize) -> Page {
    let analysis = &context.analysis;
    let mut page = Page::default();
    let graph = analysis.graph();
    let size = analysis.size;
    let mut facts = Vec::new();
    let mut fact = |label, text: String, target| facts.push((label, Tone::Plain, text, target));
    if let Some(name) = graph.body(analysis.main).name() {
        let nodes = counted(graph.body(analysis.main).nodes().len(), "node");
        fact("Computation", format!("{nodes} in {}", function_label(name)), Target::Tab(Tab::Graph));
    }
    if !graph.is_empty() {
        let functions = Some(graph.functions().len()).filter(|&count| count > 0);
        let functions = functions.map_or(String::new(), |count| format!(", {}", counted(count, "function")));
        let target =
            if analysis.main == BodyId::TOP { Target::Tab(Tab::Graph) } else { Target::Body(BodyId::TOP) };
        fact("Graph", counted(graph.top().nodes().len(), "node") + &functions, target);
    }
    let weights = format!("{} parameters, {}", thousands(size.parameters), byte_size(size.parameter_bytes));
    fact("Weights", if size.parameters == 0 { "none".into() } else { weights }, Target::Tab(Tab::Tensors));
    let text: Vec<_> = crate::command::inspect::describe_text(size.string_bytes, size.asset_bytes).collect();
    if !text.is_empty() {
        fact("Also holds", text.join(", "), Target::Tab(Tab::Tensors));
    }
    for (label, text) in analysis.model().facts() {
        fact(label, text, Target::Tab(Tab::Tensors));
    }
    let (tone, verdict) = problems::verdict(&context.faults);
    facts.push(("Problems", tone, verdict, Target::Tab(Tab::Problems)));
    let margin = facts.iter().map(|fact| fact.0.len()).max().unwrap_or(0) + 2;
    for (label, tone, text, target) in facts {
        page.labelled(width, Some(target), (Tone::Strong, label), margin, (tone, &text));
    }
    for problem in context.faults.problems.iter().take(MOST_PROBLEMS) {
        let (tone, sign) = severity_mark(problem.severity);
        let target = problem.node.map_or(Target::Tab(Tab::Problems), Target::node);
        page.add(UNWRAPPED, Some(target), |out| {
            out.put(tone, format_args!("  {sign} ")).line(Tone::Plain, problem.headline(graph))
        });
    }
    for warning in &analysis.model().warnings {
        page.add(width, None, |out| {
            out.wrapped(Tone::Warning, &analysis.model().with_shown_paths(warning)).end()
        });
    }
    page.line(Tone::Plain, "", None);
    page.rows.extend(ends.rows.iter().cloned());
    page
}

impl View for OverviewView {
    fn arrange(&self, area: Rect) -> Vec<Rect> {
        split(area, 52, 39).into()
    }

    fn refresh(&mut self, context: &Context, panes: &[Rect]) -> bool {
        if let Some((_, ends)) = self.ends_job.poll() {
            (self.ends, self.written_for) = (ends, None);
        }
        let width = panes[FACTS].width;
        let charts = panes[CHARTS];
        self.ends_job.want(&width, || {
            let context = context.clone();
            move |task: &Task| {
                let summary = Summary::default().run(&mut context.workspace_for(task));
                summary
                    .map(|summary| ends_page(&context.analysis, &summary, width.into()))
                    .unwrap_or_default()
            }
        });
        let mut fresh = [None, self.charts_job.poll().map(|(_, page)| page)];
        self.charts_job.want(&(charts, context.structure.is_some()), || {
            let context = context.clone();
            move |_: &Task| charts_page(&context.analysis, context.structure.as_deref(), charts)
        });
        if self.written_for.replace((context.revision, width)) != Some((context.revision, width)) {
            fresh[FACTS] = Some(facts_page(context, &self.ends, width.into()));
        }
        let has_changed = fresh.iter().any(Option::is_some);
        for (page, fresh) in self.pages.iter_mut().zip(fresh) {
            if let Some(mut fresh) = fresh {
                fresh.keep_place(page);
                *page = fresh;
            }
        }
        has_changed
    }

    fn jobs(&mut self) -> Vec<&mut dyn Background> {
        vec![&mut self.ends_job, &mut self.charts_job]
    }

    fn is_behind(&self, pane: usize) -> bool {
        pane == CHARTS && self.charts_job.is_running()
    }

    fn draw(
        &mut self,
        _: &Context,
        pane: usize,
        area: Rect,
        buffer: &mut Buffer,
        has_focus: bool,
    ) -> (String, String) {
        self.pages[pane].draw(buffer, area, has_focus);
        (["Model", "What it is made of"][pane].into(), self.pages[pane].remainder())
    }

    fn act(&mut self, _: &Context, focus: &mut usize, action: Action) -> Option<Effect> {
        match action {
            Action::Move(Motion::Step(side @ (Left | Right))) => *focus = usize::from(side == Right),
            _ => return act_on_page(&mut self.pages[*focus], action),
        }
        None
    }

    fn click(&mut self, _: &Context, pane: usize, at: (u16, u16)) -> Option<Effect> {
        self.pages[pane].click(at.1.into()).map(Effect::Go)
    }

    fn copied(&self, _: &Context, pane: usize) -> String {
        self.pages[pane].copied()
    }
}
