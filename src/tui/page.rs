//! The two kinds of scrolling text: a list of any length, and a page whose lines can lead somewhere.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use super::keys::Motion;
use super::paint::{self, Spans};
use super::views::Target;
use crate::graph::Graph;
use crate::layout::{Heading, shorten};
use crate::report::{Cell, Look, Sink, Table, Text, Tone, printable, thousands};

/// The lines kept in view beyond a cursor.
pub(super) const MARGIN: usize = 3;
/// A width at which no line is broken or cut.
pub(super) const UNWRAPPED: usize = 1 << 24;
const SHORTEST_NAME: usize = 12;
const SIDEWAYS_STEP: usize = 16;
/// The most lines of a command's output that are kept.
pub(super) const LONGEST_PAGE: usize = 50_000;

/// How many lines a motion moves by in a pane of some height.
pub(super) fn distance(motion: Motion, height: usize) -> isize {
    match motion {
        Motion::Step(Heading::Up) => -1,
        Motion::Step(Heading::Down) => 1,
        Motion::Step(_) => 0,
        Motion::Leap(halves) => halves * (height as isize / 2).max(1),
        Motion::First => isize::MIN,
        Motion::Last => isize::MAX,
    }
}

/// A cursor in a list whose lines are made only when they are in view.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct List {
    pub cursor: usize,
    top: usize,
    height: usize,
}

impl List {
    pub fn go(&mut self, motion: Motion, len: usize) {
        self.cursor =
            self.cursor.saturating_add_signed(distance(motion, self.height)).min(len.saturating_sub(1));
    }

    /// Selects the line that was clicked, and says whether it already was selected.
    pub fn click(&mut self, line: usize, len: usize) -> bool {
        self.top + line < len && std::mem::replace(&mut self.cursor, self.top + line) == self.cursor
    }

    /// `3 of 120`
    pub fn position(&self, len: usize) -> String {
        if len == 0 { String::new() } else { format!("{} of {}", thousands(self.cursor + 1), thousands(len)) }
    }

    /// `line` gives the left and the right end of each line in view.
    pub fn draw(
        &mut self,
        buffer: &mut Buffer,
        area: Rect,
        len: usize,
        has_focus: bool,
        line: &dyn Fn(usize) -> [Spans; 2],
    ) {
        self.height = area.height.into();
        self.cursor = self.cursor.min(len.saturating_sub(1));
        let margin = MARGIN.min(self.height.saturating_sub(1) / 2);
        self.top = self.top.min(self.cursor.saturating_sub(margin));
        self.top = self.top.max((self.cursor + margin + 1).saturating_sub(self.height));
        self.top = self.top.min(len.saturating_sub(self.height));
        for (y, index) in (self.top..len).take(self.height).enumerate() {
            let [left, right] = line(index);
            paint::write_ends(buffer, paint::line_of(area, y), left, &right);
            if index == self.cursor {
                paint::highlight(buffer, paint::line_of(area, y), has_focus);
            }
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Row {
    pub spans: Spans,
    pub target: Option<Target>,
}

impl Row {
    pub fn text(&self) -> String {
        self.spans.iter().map(|span| span.1.as_str()).collect()
    }
}

/// Lines of text. The cursor visits those that lead somewhere, and the rest scroll by.
#[derive(Debug, Clone, Default)]
pub(super) struct Page {
    pub rows: Vec<Row>,
    unfinished: Spans,
    cursor: Option<usize>,
    top: usize,
    left: usize,
    height: usize,
}

impl Sink for Page {
    fn span(&mut self, tone: Tone, text: &str) {
        self.unfinished.push((tone, text.into()));
    }

    fn newline(&mut self) {
        let spans = std::mem::take(&mut self.unfinished);
        if self.rows.len() + 1 == LONGEST_PAGE {
            let note = "The rest is left out; `> FILE` after a command writes all of it.";
            self.rows.push(Row { spans: vec![(Tone::Warning, note.into())], target: None });
        } else if !self.is_closed() {
            self.rows.push(Row { spans, target: None });
        }
    }

    fn is_closed(&self) -> bool {
        self.rows.len() >= LONGEST_PAGE
    }
}

impl Page {
    /// Adds lines, of which the first leads to `target`.
    pub fn add(&mut self, width: usize, target: Option<Target>, write: impl FnOnce(&mut Text)) {
        let first = self.rows.len();
        write(&mut Text::new(self, Look::new(Some(width), false)));
        if let Some(row) = self.rows.get_mut(first) {
            row.target = target;
        }
    }

    pub fn line(&mut self, tone: Tone, text: impl Into<String>, target: Option<Target>) {
        self.rows.push(Row { spans: vec![(tone, text.into())], target });
    }

    /// Starts a section, after a blank line unless it is the first.
    pub fn heading(&mut self, text: impl Into<String>) {
        self.rows.extend((!self.rows.is_empty()).then(Row::default));
        self.line(Tone::Strong, text, None);
    }

    pub fn table(&mut self, indent: usize, rows: impl IntoIterator<Item = (Vec<Cell>, Option<Target>)>) {
        let (cells, targets): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let first = self.rows.len();
        self.add(UNWRAPPED, None, |out| Table::from_iter(cells).write(out, indent));
        std::iter::zip(&mut self.rows[first..], targets).for_each(|(row, target)| row.target = target);
    }

    /// A table whose `names` column is shortened, so that the columns after it stay in view.
    pub fn table_within(
        &mut self,
        width: usize,
        indent: usize,
        names: usize,
        rows: Vec<(Spans, Option<Target>)>,
    ) {
        let widest =
            |column| rows.iter().filter_map(|row| row.0.get(column..=column)).map(paint::width_of).max();
        let others = (0..)
            .map_while(|column| Some((column, widest(column)?)))
            .filter(|&(column, width)| column != names && width > 0);
        let room = width
            .saturating_sub(indent + others.map(|(_, width)| width + 2).sum::<usize>())
            .max(SHORTEST_NAME);
        let cell = |(column, (tone, text)): (usize, (Tone, String))| {
            Cell::new(tone, if column == names { shorten(&text, room) } else { text })
        };
        self.table(
            indent,
            rows.into_iter()
                .map(|(cells, target)| (cells.into_iter().enumerate().map(cell).collect(), target)),
        );
    }

    /// Adds phrases two spaces apart, breaking lines only between them. The first line leads to `target`.
    pub fn phrases(
        &mut self,
        width: usize,
        mut target: Option<Target>,
        phrases: impl IntoIterator<Item = Spans>,
    ) {
        let first = self.rows.len();
        for phrase in phrases {
            match self.rows[first..].last_mut() {
                Some(row) if paint::width_of(&row.spans) + 2 + paint::width_of(&phrase) <= width => {
                    row.spans.push((Tone::Plain, "  ".into()));
                    row.spans.extend(phrase);
                }
                _ => self.rows.push(Row { spans: phrase, target: target.take() }),
            }
        }
    }

    /// Adds a label, and text that breaks between words and keeps to the right of `margin`.
    pub fn labelled(
        &mut self,
        width: usize,
        target: Option<Target>,
        label: (Tone, &str),
        margin: usize,
        (tone, text): (Tone, &str),
    ) {
        let mut row = Row { spans: vec![(label.0, label.1.into())], target };
        let mut column = paint::width_of(&row.spans);
        // A number stays with its unit.
        let mut previous = ' ';
        let words = text.split(|c| !std::mem::replace(&mut previous, c).is_ascii_digit() && c == ' ');
        for (index, word) in words.enumerate() {
            let length = printable(word).width();
            let is_full = if index == 0 { column >= margin } else { column + 1 + length > width };
            if is_full {
                self.rows.push(std::mem::take(&mut row));
                column = 0;
            }
            let gap = margin.saturating_sub(column).max(1);
            row.spans.push((tone, " ".repeat(gap) + word));
            column += gap + length;
        }
        self.rows.push(row);
    }

    /// Makes each line that names a node or a function lead to it.
    pub fn link_names(&mut self, graph: &Graph) {
        let target = |name: &str| match graph.find_tensor(name.trim_start_matches('^')) {
            Some((node, _)) => Some(Target::node(node.id())),
            None => graph.function(name).map(|body| Target::Body(body.id())),
        };
        for row in &mut self.rows {
            let mut names = row.spans.iter().filter(|span| !matches!(span.0, Tone::Op | Tone::Type));
            row.target = names.find_map(|span| target(span.1.trim()));
        }
    }

    /// Starts the cursor at the link nearest to a line.
    pub fn prefer(&mut self, line: usize) {
        self.cursor = Some(line);
    }

    /// Takes over the place in an earlier version of the same page.
    pub fn keep_place(&mut self, old: &Self) {
        (self.cursor, self.top, self.left, self.height) = (old.cursor, old.top, old.left, old.height);
    }

    fn links(&self, lines: std::ops::Range<usize>) -> impl DoubleEndedIterator<Item = usize> {
        lines.filter(|&line| self.rows.get(line).is_some_and(|row| row.target.is_some()))
    }

    /// Keeps the view within the page, and the cursor on a link in view.
    fn settle(&mut self) {
        self.top = self.top.min(self.rows.len().saturating_sub(self.height.max(1)));
        let wanted = self.cursor.unwrap_or(self.top);
        self.cursor =
            self.links(self.top..self.top + self.height.max(1)).min_by_key(|line| line.abs_diff(wanted));
    }

    pub fn go(&mut self, motion: Motion) {
        self.settle();
        let here = self.cursor.unwrap_or(self.top);
        let end = self.top + self.height.max(1);
        match motion {
            Motion::Step(Heading::Left) => self.left = self.left.saturating_sub(SIDEWAYS_STEP),
            Motion::Step(Heading::Right) => {
                let widest =
                    self.rows.iter().take(end).skip(self.top).map(|row| paint::width_of(&row.spans)).max();
                self.left =
                    (self.left + SIDEWAYS_STEP).min(widest.unwrap_or(0).saturating_sub(SIDEWAYS_STEP));
            }
            Motion::Step(Heading::Down) => {
                let next = self.links(here + 1..end + 1).next();
                self.top += usize::from(next.is_none_or(|line| line == end));
                self.cursor = next.or(self.cursor);
            }
            Motion::Step(Heading::Up) => {
                let next = self.links(self.top.saturating_sub(1)..here).next_back();
                self.top = self.top.saturating_sub(usize::from(next.is_none_or(|line| line < self.top)));
                self.cursor = next.or(self.cursor);
            }
            _ => {
                let lines = distance(motion, self.height);
                self.top = self.top.saturating_add_signed(lines);
                self.cursor = Some(here.saturating_add_signed(lines));
            }
        }
        self.settle();
    }

    pub fn selected(&self) -> Option<&Row> {
        self.rows.get(self.cursor?)
    }

    pub fn target(&self) -> Option<Target> {
        self.selected()?.target.clone()
    }

    /// Selects a line in view, and gives where it leads.
    pub fn click(&mut self, line: usize) -> Option<Target> {
        let target = self.rows.get(self.top + line)?.target.clone()?;
        self.cursor = Some(self.top + line);
        Some(target)
    }

    pub fn all_text(&self) -> String {
        self.rows.iter().map(Row::text).collect::<Vec<_>>().join("\n")
    }

    /// The selected line, or else all of the page.
    pub fn copied(&self) -> String {
        self.selected().map_or_else(|| self.all_text(), |row| row.text().trim().into())
    }

    /// `12 more`, if the page goes on below.
    pub fn remainder(&self) -> String {
        match self.rows.len().saturating_sub(self.top + self.height) {
            0 => String::new(),
            more => format!("↓ {} more", thousands(more)),
        }
    }

    pub fn draw(&mut self, buffer: &mut Buffer, area: Rect, has_focus: bool) {
        self.height = area.height.into();
        self.settle();
        for (y, row) in self.rows.iter().skip(self.top).take(self.height).enumerate() {
            paint::write(buffer, paint::line_of(area, y), &row.spans, self.left);
            if has_focus && self.cursor == Some(self.top + y) {
                paint::highlight(buffer, paint::line_of(area, y), true);
            }
        }
    }
}
