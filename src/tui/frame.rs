//! Draws the whole screen: the header, the view's panes, any popup, and the bottom line.

use std::path::Path;
use std::time::Duration;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::widgets::{Clear, Widget};
use unicode_width::UnicodeWidthStr;

use super::Explorer;
use super::hints;
use super::paint;
use super::prompt::{Prompt, PromptKind};
use super::session::Session;
use super::views::Tab;
use super::views::ops::node_line;
use crate::command::Workspace;
use crate::layout::{Measure, shorten, tone_of};
use crate::report::{Tone, short_count, thousands};

/// Work that ends sooner than this is not mentioned.
const UNNOTICED: Duration = Duration::from_millis(150);
pub(super) const SPIN_INTERVAL: Duration = Duration::from_millis(120);

/// The parts of the screen.
pub(super) struct Parts {
    title: Rect,
    pub tabs: Rect,
    pub view: Rect,
    /// Empty unless a search is open.
    pub matches: Rect,
    bottom: Rect,
}

/// Each tab with its label and its place. Where room is short, only the current one has its name.
pub(super) fn tab_labels(area: Rect, current: Tab) -> Vec<(Tab, String, Rect)> {
    let mut x = area.x;
    let label = |(tab, number)| {
        let text = if area.width >= 60 || tab == current {
            format!(" {number} {tab:?} ")
        } else {
            format!(" {number} ")
        };
        let place = Rect { x, width: text.len() as u16, ..area };
        x = place.right();
        (tab, text, place.intersection(area))
    };
    Tab::ALL.into_iter().zip(1..).map(label).collect()
}

/// The model's path and the facts about it. Leading folders are the first to go, and then facts.
fn fit_title(path: &Path, mut facts: Vec<String>, room: usize) -> (String, String) {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    let tails = (1..parts.len()).map(|first| format!("…/{}", parts[first..].join("/")));
    let names: Vec<_> = [path.display().to_string()].into_iter().chain(tails).collect();
    while !facts.is_empty() {
        let text = format!("  {}", facts.join(" · "));
        if let Some(name) = names.iter().find(|name| name.width() + text.width() <= room) {
            return (name.clone(), text);
        }
        facts.pop();
    }
    (shorten(&names[names.len() - 1], room), String::new())
}

fn draw_header(session: &Session, workspace: &Workspace, parts: &Parts, buffer: &mut Buffer) {
    let analysis = &session.context.analysis;
    let faults = &session.context.faults;
    let model = analysis.model();
    let mut counts = match (faults.checked, faults.errors, faults.warnings()) {
        (None, ..) => Vec::new(),
        (_, 0, 0) => vec![(Tone::Good, "✓ no problems ".into())],
        (_, errors, warnings) => {
            let count = |(count, tone, sign)| {
                (if count > 0 { tone } else { Tone::Dim }, format!(" {sign} {} ", thousands(count)))
            };
            [(errors, Tone::Error, "✗"), (warnings, Tone::Warning, "⚠")].map(count).into()
        }
    };
    if let Some(asked) = faults.checked.and_then(|checked| checked.asked()) {
        counts.insert(0, (Tone::Dim, format!("for {}: ", asked.replace("TensorFlow ", ""))));
    }
    let version =
        model.meta.iter().map(|meta| &meta.info.tensorflow_version).find(|version| !version.is_empty());
    let facts = [
        Some(model.format.to_string()),
        version.map(|version| format!("TF {version}")),
        (analysis.size.parameters > 0)
            .then(|| format!("{} parameters", short_count(analysis.size.parameters))),
        session.context.structure.as_ref().and_then(|structure| {
            let macs = Measure::Macs.total(&structure.anatomy);
            (macs.amount > 0).then(|| format!("{} MACs", Measure::Macs.scale().text(macs)))
        }),
    ];
    let edited = if workspace.has_unsaved_edits() { " (edited)" } else { "" };
    let room = usize::from(parts.title.width).saturating_sub(paint::width_of(&counts) + edited.len() + 2);
    let (name, facts) = fit_title(
        workspace.saved_elsewhere().unwrap_or(&model.path),
        facts.into_iter().flatten().collect(),
        room,
    );
    let title = vec![
        (Tone::Strong, format!(" {name}")),
        (Tone::Warning, edited.into()),
        (Tone::Dim, facts),
        (Tone::Plain, String::new()),
    ];
    paint::write_ends(buffer, parts.title, title, &counts);

    let mut rest = parts.tabs;
    for (tab, label, area) in tab_labels(parts.tabs, session.tab) {
        paint::write(buffer, area, &[(if tab == session.tab { Tone::Strong } else { Tone::Dim }, label)], 0);
        if tab == session.tab {
            paint::highlight(buffer, area, true);
        }
        rest = Rect { x: area.right(), width: rest.width - area.width, ..rest };
    }
    if parts.title.is_empty() {
        paint::write_ends(buffer, rest, Vec::new(), &counts);
    } else if session.tab == Tab::Graph {
        let levels = session.views.graph.level_labels(rest.width.into());
        paint::write_ends(buffer, rest, Vec::new(), &levels);
    }
}

fn draw_matches(session: &mut Session, area: Rect, buffer: &mut Buffer) {
    let context = &session.context;
    let search = &mut session.search;
    let inner = paint::inside(area);
    let line = |at: usize| {
        let node = context.analysis.graph().node(search.matches.best[at]);
        let spell = |name: &str| {
            let name = shorten(name, usize::from(inner.width) * 3 / 5);
            let parts = search.matches.query.split(&name).into_iter();
            let parts = parts
                .map(|(is_match, text)| (if is_match { Tone::Warning } else { Tone::Plain }, text.into()));
            parts.chain([(tone_of(node.category()), format!("  {}", node.op()))]).collect()
        };
        node_line(context, node.id(), inner.width, spell)
    };
    search.list.draw(buffer, inner, search.matches.best.len(), true, &line);
    let title = match (&search.wanted, search.matches.count) {
        (None, _) => {
            let advice =
                "Type part of a name, or op:Conv2D  dtype:half  attr:padding=SAME  device:gpu  @function";
            paint::write(buffer, inner, &[(Tone::Dim, advice.into())], 0);
            "Search".into()
        }
        (_, 1) => "1 match".into(),
        (_, count) => format!("{} matches", thousands(count)),
    };
    paint::pane(buffer, area, (title, search.list.position(search.matches.best.len())), true);
}

/// The candidates for a completion, on the line above the prompt.
fn draw_offer(prompt: &Prompt, area: Rect, buffer: &mut Buffer) {
    let PromptKind::Command { offer: Some((completion, chosen)), .. } = &prompt.purpose else { return };
    let shared = completion.common_prefix().rfind('/').map_or(0, |slash| slash + 1);
    let first = chosen.unwrap_or(0).saturating_sub(2);
    let span = |(at, word): (usize, &String)| {
        (if Some(at) == *chosen { Tone::Warning } else { Tone::Plain }, format!(" {} ", &word[shared..]))
    };
    Clear.render(area, buffer);
    paint::write(
        buffer,
        area,
        &completion.candidates.iter().enumerate().skip(first).take(60).map(span).collect::<Vec<_>>(),
        0,
    );
}

impl Explorer {
    pub(super) fn layout(&self) -> Parts {
        let is_searching = matches!(self.prompt, Some(Prompt { purpose: PromptKind::Search(_), .. }));
        let matches = match self.area.height {
            _ if !is_searching => Constraint::Length(0),
            ..20 => Constraint::Length(self.area.height.saturating_sub(2)),
            height => Constraint::Length((height / 3).min(14)),
        };
        let title = Constraint::Length(u16::from(self.area.height >= 20));
        let [title, tabs, view, matches, bottom] = Layout::vertical([
            title,
            Constraint::Length(1),
            Constraint::Fill(1),
            matches,
            Constraint::Length(1),
        ])
        .areas(self.area);
        Parts { title, tabs, view, matches, bottom }
    }

    /// What is running and how far it has come, once it has taken long enough to notice.
    fn activity(&mut self) -> Option<String> {
        let elapsed = self.busy_since.map(|since| since.elapsed()).unwrap_or_default();
        if elapsed < UNNOTICED && self.session.is_some() {
            return None;
        }
        let label = self.is_working().then(|| self.work_label.clone());
        let progress = self.jobs().iter().find(|job| job.is_running())?.progress();
        let share = progress
            .as_ref()
            .and_then(|progress| (u128::from(progress.done) * 100).checked_div(progress.total.into()));
        let stage = progress
            .map(|progress| progress.label)
            .filter(|&stage| label.as_ref().is_none_or(|label| !label.starts_with(stage)));
        let words: Vec<_> = label.into_iter().chain(stage.map(Into::into)).collect();
        Some(format!(
            "{} {}{}",
            ["|", "/", "-", "\\"][(elapsed.as_millis() / SPIN_INTERVAL.as_millis() % 4) as usize],
            if words.is_empty() { "working".into() } else { words.join(": ") },
            share.map_or(String::new(), |share| format!(" {}%", share.min(100)))
        ))
    }

    fn draw_bottom(&mut self, area: Rect, frame: &mut Frame) {
        let activity = self
            .activity()
            .map(|text| (Tone::Warning, format!(" {} ", shorten(&text, usize::from(area.width) / 2))));
        let activity = Vec::from_iter(activity.filter(|_| self.session.is_some()));
        let width = usize::from(area.width).saturating_sub(paint::width_of(&activity) + 1);
        let mut left = match (&self.prompt, &self.status) {
            (Some(prompt), _) => {
                let skipped = prompt.input.visual_scroll(width.saturating_sub(2));
                let sign = if matches!(prompt.purpose, PromptKind::Command { .. }) { ":" } else { "/" };
                let text = Rect { x: area.x + 1, width: width as u16, ..area }.intersection(area);
                paint::write(
                    frame.buffer_mut(),
                    text,
                    &[(Tone::Plain, prompt.input.value().into())],
                    skipped,
                );
                let column = (prompt.input.visual_cursor().saturating_sub(skipped) + 1).min(width);
                frame.set_cursor_position((area.x + column as u16, area.y));
                draw_offer(prompt, Rect { y: area.y.saturating_sub(1), ..area }, frame.buffer_mut());
                vec![(Tone::Type, sign.into())]
            }
            (_, Some((tone, text))) => vec![(*tone, format!(" {text}"))],
            _ if self.popup.is_some() => {
                let opens =
                    self.popup.as_ref().and_then(|popup| popup.page.target()).map(|_| ("Enter", "pick"));
                let keys = opens.into_iter().chain([("↑ ↓", "move"), ("y", "copy"), ("Esc", "close")]);
                hints::fit(&keys.map(|(key, hint)| (key.into(), hint)).collect::<Vec<_>>(), 1, width)
            }
            _ => hints::line(self.session.as_mut(), width),
        };
        left.push(Default::default());
        paint::write_ends(frame.buffer_mut(), area, left, &activity);
    }

    fn draw_popup(&mut self, over: Rect, buffer: &mut Buffer) {
        let Some(popup) = &mut self.popup else { return };
        let widest =
            popup.page.rows.iter().take(500).map(|row| paint::width_of(&row.spans)).max().unwrap_or(0);
        let length = |inner: usize| Constraint::Length(inner.min(10_000) as u16 + 2);
        popup.area = over
            .centered(length(widest.max(popup.title.width() + 2).max(16) + 2), length(popup.page.rows.len()));
        Clear.render(popup.area, buffer);
        popup.page.draw(buffer, paint::inside(popup.area).inner(ratatui::layout::Margin::new(1, 0)), true);
        paint::pane(buffer, popup.area, (popup.title.clone(), popup.page.remainder()), true);
    }

    /// Draws one frame.
    pub fn draw(&mut self, frame: &mut Frame) {
        if std::mem::replace(&mut self.area, frame.area()) != frame.area() {
            self.tick();
        }
        let parts = self.layout();
        let has_keys = self.popup.is_none()
            && self.prompt.as_ref().is_none_or(|prompt| matches!(prompt.purpose, PromptKind::Filter));
        let buffer = frame.buffer_mut();
        if let Some(session) = &mut self.session {
            draw_header(session, &self.workspace, &parts, buffer);
            for (pane, (area, is_shown)) in session.panes(parts.view).into_iter().enumerate() {
                if is_shown && area.height > 2 && area.width > 2 {
                    let has_focus = has_keys && pane == session.pane();
                    let view = session.views.get(session.tab);
                    let labels = view.draw(&session.context, pane, paint::inside(area), buffer, has_focus);
                    paint::pane_with_legend(buffer, area, labels, &view.legend(pane), has_focus);
                }
            }
            if !parts.matches.is_empty() {
                draw_matches(session, parts.matches, buffer);
            }
        } else if let Some(text) = self.activity() {
            let text = shorten(&text, parts.view.width.into());
            let area = parts.view.centered(Constraint::Length(text.width() as u16), Constraint::Length(1));
            paint::write(buffer, area, &[(Tone::Plain, text)], 0);
        }
        self.draw_popup(parts.view, buffer);
        self.draw_bottom(parts.bottom, frame);
        paint::simplify(frame.buffer_mut(), self.is_ascii, self.has_colour);
    }
}
