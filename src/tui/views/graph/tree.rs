//! The scope tree. Its lines are found by walking from the cursor, so a million siblings cost nothing.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{Context, GraphCursor};
use crate::graph::Entry;
use crate::layout::severity_mark;
use crate::layout::{Heading, OpenScopes, function_label, shorten, tone_of};
use crate::report::{Tone, short_count, thousands};
use crate::tui::analysis::Analysis;
use crate::tui::keys::Motion;
use crate::tui::page::{self, MARGIN};
use crate::tui::paint;

#[derive(Debug, Default)]
pub(super) struct Tree {
    /// What was last drawn.
    lines: Vec<Entry>,
    height: usize,
}

/// The order of the lines.
struct Lines<'a> {
    analysis: &'a Analysis,
    open: &'a OpenScopes,
}

impl Lines<'_> {
    fn inside(&self, entry: Entry) -> &[Entry] {
        match entry {
            Entry::Scope(scope) if self.open.contains(&scope) => self.analysis.children(scope),
            _ => &[],
        }
    }

    fn siblings(&self, entry: Entry) -> &[Entry] {
        self.analysis.outline.parent(entry).map_or(&[], |scope| self.analysis.children(scope))
    }

    /// The line of the scope around an entry; a root has none.
    fn parent(&self, entry: Entry) -> Option<Entry> {
        let outline = &self.analysis.outline;
        outline.parent(entry).map(Entry::Scope).filter(|&scope| outline.parent(scope).is_some())
    }

    fn outwards(&self, entry: Entry) -> impl Iterator<Item = Entry> {
        std::iter::successors(Some(entry), |&entry| self.parent(entry))
    }

    fn last_within(&self, entry: Entry) -> Option<Entry> {
        std::iter::successors(Some(entry), |&entry| self.inside(entry).last().copied()).last()
    }

    fn next(&self, entry: Entry) -> Option<Entry> {
        let sibling = |entry| self.siblings(entry).get(self.analysis.place(entry) + 1);
        self.inside(entry).first().or_else(|| self.outwards(entry).find_map(sibling)).copied()
    }

    fn previous(&self, entry: Entry) -> Option<Entry> {
        match self.analysis.place(entry).checked_sub(1) {
            Some(place) => self.last_within(self.siblings(entry)[place]),
            None => self.parent(entry),
        }
    }

    /// An entry, and then the lines below or above it.
    fn from(&self, entry: Entry, is_down: bool) -> impl Iterator<Item = Entry> {
        std::iter::successors(
            Some(entry),
            move |&entry| if is_down { self.next(entry) } else { self.previous(entry) },
        )
    }
}

/// An argument that stands for a variable goes by the variable's name, since tracing names them all alike.
fn label(analysis: &Analysis, entry: Entry) -> &str {
    let graph = analysis.graph();
    let variable = match entry {
        Entry::Node(node) if graph.node(node).is_argument() => {
            analysis.outline.weight_behind(graph.node(node))
        }
        _ => None,
    };
    variable.map_or(graph.scopes().label(entry), |variable| variable.name())
}

impl Tree {
    pub fn go(&mut self, analysis: &Analysis, place: &mut GraphCursor, motion: Motion) {
        let Some(cursor) = place.cursor else { return };
        let lines = Lines { analysis, open: &place.open };
        let top_level = || lines.outwards(cursor).last().map_or(&[][..], |top| lines.siblings(top));
        let is_open = !lines.inside(cursor).is_empty();
        let next = match (motion, cursor) {
            (Motion::Step(Heading::Left), Entry::Scope(scope)) if is_open => {
                return place.set_open(scope, false);
            }
            (Motion::Step(Heading::Right), Entry::Scope(scope)) if !is_open => {
                return place.unfold(analysis, scope);
            }
            (Motion::Step(Heading::Left), _) => lines.parent(cursor),
            (Motion::Step(Heading::Right), _) => lines.inside(cursor).first().copied(),
            (Motion::First, _) => top_level().first().copied(),
            (Motion::Last, _) => top_level().last().and_then(|&last| lines.last_within(last)),
            _ => {
                let distance = page::distance(motion, self.height);
                lines.from(cursor, distance > 0).take(distance.unsigned_abs() + 1).last()
            }
        };
        place.cursor = next.or(place.cursor);
    }

    pub fn click(&self, line: usize) -> Option<Entry> {
        self.lines.get(line).copied()
    }

    /// Keeps the first line where it was unless the cursor would come too near an edge.
    fn scroll(&mut self, lines: &Lines, cursor: Entry) {
        let last = self.height.saturating_sub(1);
        let margin = MARGIN.min(last / 2);
        let above: Vec<_> = lines.from(cursor, false).take(self.height + 1).collect();
        let line =
            match (above.iter().position(|entry| Some(entry) == self.lines.first()), self.lines.first()) {
                (Some(line), _) => line,
                (None, Some(first))
                    if lines.from(cursor, true).take(self.height).any(|entry| entry == *first) =>
                {
                    0
                }
                _ => last / 2,
            };
        let below = lines.from(cursor, true).skip(1).take(last).count();
        let line = line.clamp(margin, last - margin).max(last - below).min(above.len() - 1);
        self.lines = lines.from(above[line], true).take(self.height).collect();
    }

    /// Gives the cursor's place among its siblings.
    pub fn draw(
        &mut self,
        context: &Context,
        place: &GraphCursor,
        area: Rect,
        buffer: &mut Buffer,
        has_focus: bool,
    ) -> String {
        let (Some(cursor), analysis) = (place.cursor, &*context.analysis) else { return String::new() };
        let lines = Lines { analysis, open: &place.open };
        let graph = analysis.graph();
        let width = usize::from(area.width);
        self.height = area.height.into();
        self.scroll(&lines, cursor);
        let depths: Vec<_> = self.lines.iter().map(|&entry| lines.outwards(entry).count()).collect();
        let shallowest = depths.iter().copied().min().unwrap_or(0);
        for (y, (&entry, depth)) in self.lines.iter().zip(depths).enumerate() {
            let indent = (2 * (depth - shallowest)).min(width / 3);
            let mark = context.faults.mark(entry).map(severity_mark);
            let is_weight = analysis.outline.shown(entry) == 0;
            let (sign, tone, right) = match entry {
                Entry::Scope(scope) => {
                    let parameters = Some(analysis.parameters(entry)).filter(|&count| count > 0);
                    let nodes = (Tone::Dim, short_count(graph.scopes().node_count(scope)));
                    let parameters =
                        (Tone::Type, format!("{:>6}", parameters.map_or(String::new(), short_count)));
                    let right = if width >= 36 {
                        vec![nodes, parameters]
                    } else {
                        vec![(parameters.0, parameters.1.trim().into())]
                    };
                    (if place.open.contains(&scope) { "▾ " } else { "▸ " }, Tone::Scope, right)
                }
                Entry::Node(_) if analysis.parameters(entry) > 0 => {
                    ("  ", Tone::Plain, vec![(Tone::Type, short_count(analysis.parameters(entry)))])
                }
                Entry::Node(node) => {
                    let op = if graph.node(node).is_argument() { "argument" } else { graph.node(node).op() };
                    let label = label(analysis, entry);
                    let room = width
                        .saturating_sub(label.len() + indent + 3 + 2 * usize::from(mark.is_some()))
                        .min(width / 2);
                    let tone = if is_weight { Tone::Dim } else { tone_of(graph.node(node).category()) };
                    let is_telling = room >= op.len().min(12) && !label.starts_with(op);
                    (
                        "  ",
                        Tone::Plain,
                        Vec::from_iter(is_telling.then(|| (tone, shorten(function_label(op), room)))),
                    )
                }
            };
            let mut left = vec![(Tone::Dim, " ".repeat(indent) + sign)];

            left.extend(mark.map(|(tone, sign)| (tone, format!("{sign} "))));
            let tone = mark.map_or(if is_weight { Tone::Dim } else { tone }, |mark| mark.0);
            left.push((tone, label(analysis, entry).into()));
            paint::write_ends(buffer, paint::line_of(area, y), left, &right);
            if entry == cursor {
                paint::highlight(buffer, paint::line_of(area, y), has_focus);
            }
        }
        format!("{} of {}", thousands(analysis.place(cursor) + 1), thousands(lines.siblings(cursor).len()))
    }
}
