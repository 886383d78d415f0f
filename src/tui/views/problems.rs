//! What the last check found.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use unicode_width::UnicodeWidthStr;

use super::{Context, Effect, Target, View, act_on_page};
use crate::check::Judgement;
use crate::diagnostic::Diagnostic;
use crate::graph::Graph;
use crate::layout::severity_mark;
use crate::layout::shorten;
use crate::report::{Tone, counted};
use crate::tui::edits::KeyEdit;
use crate::tui::faults::Faults;
use crate::tui::job::Background;
use crate::tui::keys::Action;
use crate::tui::page::{List, Page};
use crate::tui::paint;

const LIST: usize = 0;

#[derive(Default)]
pub(in crate::tui) struct ProblemsView {
    list: List,
    detail: Page,
    /// The revision, the problem and the width that the detail was written for.
    written_for: Option<(usize, usize, u16)>,
}

/// The outcome of the check in a few words.
pub(super) fn verdict(faults: &Faults) -> (Tone, String) {
    let Some(checked) = faults.checked else { return (Tone::Dim, "not checked yet".into()) };
    let (tone, found) = match (faults.errors, faults.warnings()) {
        (0, 0) => (Tone::Good, "none".into()),
        (0, warnings) => (Tone::Warning, counted(warnings, "warning")),
        (errors, 0) => (Tone::Error, counted(errors, "error")),
        (errors, warnings) => {
            (Tone::Error, format!("{}, {}", counted(errors, "error"), counted(warnings, "warning")))
        }
    };
    let release = checked.asked().map_or(String::new(), |asked| format!(" for {asked}"));
    (
        tone,
        format!("{found}{release}{}", if checked.no_data { " (weights not read; v reads them)" } else { "" }),
    )
}

/// Adds a problem's cause and its remedy to a page.
pub(super) fn write_advice(page: &mut Page, problem: &Diagnostic, width: usize) {
    let (cause, help) = (problem.finding.cause.as_deref(), problem.finding.help.as_deref());
    for (label, text) in [("cause ", cause), ("stops ", problem.loader_note()), ("help  ", help)] {
        if let Some(text) = text {
            page.add(width, None, |out| out.put(Tone::Strong, label).wrapped(Tone::Plain, text).end());
        }
    }
}

/// Applies the first fix that some problems offer.
pub(super) fn mend<'p>(context: &Context, problems: impl IntoIterator<Item = &'p Diagnostic>) -> Effect {
    let mut problems = problems.into_iter().peekable();
    if problems.peek().is_none() {
        return Effect::Say("No problem is selected; e goes to the next");
    }
    let edit = problems.find_map(|problem| KeyEdit::mending(context.analysis.graph(), problem));
    edit.map_or(Effect::Say("This problem has no fix that a key can apply"), Effect::Edit)
}

fn detail(graph: &Graph, problem: &Diagnostic, width: usize) -> Page {
    let mut page = Page::default();
    let node = problem.node.map(|node| graph.node(node));
    page.add(width, problem.node.map(Target::node), |out| {
        out.put(
            severity_mark(problem.severity).0,
            format_args!("{}[{}]", problem.severity, problem.finding.code),
        );
        if let Some(node) = node {
            out.plain(format_args!("  {}  ", node.full_name())).put(Tone::Op, node.op());
            out.put(Tone::Dim, node.line().map_or(String::new(), |line| format!("  line {line}")));
        }
        out.end();
        problem.message(graph).lines().for_each(|line| out.wrapped(Tone::Plain, line.trim()).end());
    });
    write_advice(&mut page, problem, width);
    if let Some(rule) = crate::check::rules().find(|rule| rule.code == problem.finding.code) {
        page.line(Tone::Plain, "", None);
        page.add(width, None, |out| {
            rule.explanation.lines().for_each(|line| out.wrapped(Tone::Dim, line).end())
        });
    }
    page
}

/// Adds what the check did and did not look into.
fn write_judgement(page: &mut Page, faults: &Faults, width: usize) {
    let Judgement { judged, outcome, not_judged } = &faults.judgement;
    if faults.checked.is_none() {
        return;
    }
    if !faults.problems.is_empty() {
        page.line(Tone::Plain, "", None);
    }
    let said = if faults.errors > 0 { ("Judged      ", judged) } else { ("Verdict     ", outcome) };
    for (label, text) in [said, ("Not judged  ", &not_judged.join("; "))] {
        page.add(width, None, |out| out.put(Tone::Strong, label).wrapped(Tone::Plain, text).end());
    }
}

impl View for ProblemsView {
    fn arrange(&self, area: Rect) -> Vec<Rect> {
        Layout::vertical([Constraint::Percentage(50), Constraint::Fill(1)]).split(area).to_vec()
    }

    fn refresh(&mut self, context: &Context, panes: &[Rect]) -> bool {
        let problems = &context.faults.problems;
        self.list.cursor = self.list.cursor.min(problems.len().saturating_sub(1));
        let wanted = Some((context.revision, self.list.cursor, panes[1].width));
        let is_stale = std::mem::replace(&mut self.written_for, wanted) != wanted;
        if is_stale {
            let write = |problem| detail(context.analysis.graph(), problem, panes[1].width.into());
            self.detail = problems.get(self.list.cursor).map(write).unwrap_or_default();
            write_judgement(&mut self.detail, &context.faults, panes[1].width.into());
        }
        is_stale
    }

    fn hints(&self, context: &Context, _: usize) -> Vec<(Action, &'static str)> {
        let problem = context.faults.problems.get(self.list.cursor);
        Vec::from_iter(problem.filter(|&problem| KeyEdit::can_mend(problem)).map(|_| (Action::Mend, "fix")))
    }

    fn jobs(&mut self) -> Vec<&mut dyn Background> {
        Vec::new()
    }

    fn draw(
        &mut self,
        context: &Context,
        pane: usize,
        area: Rect,
        buffer: &mut Buffer,
        has_focus: bool,
    ) -> (String, String) {
        if pane != LIST {
            self.detail.draw(buffer, area, has_focus);
            return ("Details".into(), self.detail.remainder());
        }
        let (graph, problems) = (context.analysis.graph(), &context.faults.problems);
        let line = |at: usize| {
            let (problem, width) = (&problems[at], usize::from(area.width));
            let (tone, sign) = severity_mark(problem.severity);
            let mut spans = vec![(tone, format!("{sign} {:<8}", problem.severity))];
            let name = problem.node.map_or("", |node| graph.node(node).name());
            if width >= 70 {
                let name = shorten(name, width / 5);
                spans.push((
                    Tone::Strong,
                    format!("{name}{} ", " ".repeat((width / 5).saturating_sub(name.width()))),
                ));
            }
            // The opening words say what is wrong, so an empty span is the one to be shortened.
            spans.extend([(Tone::Plain, problem.headline(graph)), Default::default()]);
            [spans, Vec::new()]
        };
        self.list.draw(buffer, area, problems.len(), has_focus, &line);
        if problems.is_empty() && context.faults.checked.is_some() {
            let advice = " No problems. Press v to check for one loader or release.";
            paint::write(buffer, area, &[(Tone::Good, "✓".into()), (Tone::Plain, advice.into())], 0);
        }
        (format!("Problems: {}", verdict(&context.faults).1), self.list.position(problems.len()))
    }

    fn act(&mut self, context: &Context, focus: &mut usize, action: Action) -> Option<Effect> {
        let problems = &context.faults.problems;
        match action {
            Action::Mend => return Some(mend(context, problems.get(self.list.cursor))),
            _ if *focus != LIST => return act_on_page(&mut self.detail, action),
            Action::Move(motion) => self.list.go(motion, problems.len()),
            Action::Open => {
                let go = |node| Effect::Go(Target::node(node));
                return Some(
                    problems
                        .get(self.list.cursor)?
                        .node
                        .map_or(Effect::Say("This problem is not about one node"), go),
                );
            }
            _ => {}
        }
        None
    }

    fn click(&mut self, context: &Context, mut pane: usize, at: (u16, u16)) -> Option<Effect> {
        if pane != LIST {
            return self.detail.click(at.1.into()).map(Effect::Go);
        }
        let is_again = self.list.click(at.1.into(), context.faults.problems.len());
        if is_again { self.act(context, &mut pane, Action::Open) } else { None }
    }

    fn copied(&self, context: &Context, _: usize) -> String {
        let problem = context.faults.problems.get(self.list.cursor);
        problem.map(|problem| problem.message(context.analysis.graph())).unwrap_or_default()
    }
}
