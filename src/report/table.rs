//! Rows of text in aligned columns.

use std::fmt::Display;

use unicode_width::UnicodeWidthStr;

use super::{Text, Tone, printable};

/// One long name should not push every row's next column off the screen.
const WIDEST_COLUMN: usize = 72;
const NARROWEST_SQUEEZED: usize = 24;
/// In fewer columns than this, text is not broken between words.
const NARROWEST_PROSE: usize = 30;

/// One cell of a [`Table`].
#[derive(Debug, Clone, Default)]
pub struct Cell {
    tone: Tone,
    text: String,
    is_right: bool,
}

impl Cell {
    /// Text, aligned left.
    pub fn new(tone: Tone, text: impl Display) -> Self {
        Self { tone, text: text.to_string(), is_right: false }
    }

    /// A number, aligned right.
    pub fn right(tone: Tone, text: impl Display) -> Self {
        Self { is_right: true, ..Self::new(tone, text) }
    }

    fn width(&self) -> usize {
        printable(&self.text).width()
    }

    /// Writes it at `column`, or as near as it fits. A screen would break a long row in the middle of
    /// a word, so there the row goes on in a line of its own, with room for the `later` cells.
    fn write(&self, out: &mut Text, indent: usize, column: usize, later: &[Self]) {
        let is_first = out.column() <= indent;
        let least = if is_first { indent } else { out.column() + 2 };
        let start = column.max(least);
        if !out.look.is_screen {
            out.pad_to(start).put(self.tone, &self.text);
            return;
        }
        let (edge, width) = (out.look.width, self.width());
        let rest: usize =
            later.iter().filter(|cell| !cell.text.is_empty()).map(|cell| cell.width() + 2).sum();
        // The rest of the row would fit in its columns, but for a long cell before it.
        let is_pushed_out = least + width + rest > edge && column + width + rest <= edge;
        let first_word = || printable(self.text.split(' ').next().unwrap_or_default()).width();
        if !is_pushed_out && start + width.min(first_word().max(NARROWEST_PROSE)) <= edge {
            out.pad_to(start);
        } else if is_first || !is_pushed_out && least + width <= edge {
            out.pad_to(edge.saturating_sub(width).max(least));
        } else {
            out.end();
            out.pad_to(edge.saturating_sub(width + rest).max(indent + 4).min(column));
        }
        if out.column() + width <= edge {
            out.put(self.tone, &self.text)
        } else {
            out.wrapped(self.tone, &self.text)
        };
    }
}

/// Rows of cells. A column that is empty in every row takes no room.
#[derive(Debug, Clone, Default)]
pub struct Table(Vec<Vec<Cell>>);

impl Table {
    /// Adds a row.
    pub fn row(&mut self, cells: impl Into<Vec<Cell>>) {
        self.0.push(cells.into());
    }

    /// Writes any number of rows, indented, aligning and holding only some at a time.
    pub fn stream<R: Into<Vec<Cell>>>(out: &mut Text, indent: usize, rows: impl IntoIterator<Item = R>) {
        const ROWS_AT_ONCE: usize = 2000;
        let mut rows = rows.into_iter().peekable();
        while rows.peek().is_some() && !out.is_closed() {
            rows.by_ref().take(ROWS_AT_ONCE).collect::<Self>().write(out, indent);
        }
    }

    /// Writes the rows, indented.
    pub fn write(&self, out: &mut Text, indent: usize) {
        let mut widths = vec![0; self.0.iter().map(Vec::len).max().unwrap_or(0)];
        for row in &self.0 {
            widths
                .iter_mut()
                .zip(row)
                .for_each(|(width, cell)| *width = cell.width().min(WIDEST_COLUMN).max(*width));
        }
        // Better that a few long cells break the alignment than that every row wraps.
        let excess = (indent
            + widths.iter().filter(|&&width| width > 0).map(|width| width + 2).sum::<usize>())
        .saturating_sub(out.look.width.saturating_add(2));
        let squeezed = widths.len().saturating_sub(1);
        for _ in 0..excess {
            if let Some(widest) =
                widths[..squeezed].iter_mut().max().filter(|width| **width > NARROWEST_SQUEEZED)
            {
                *widest -= 1;
            }
        }
        for row in &self.0 {
            let mut start = indent;
            for (at, (cell, &width)) in
                row.iter().zip(&widths).enumerate().filter(|(_, (_, width))| **width > 0)
            {
                if !cell.text.is_empty() {
                    let lead = if cell.is_right { width.saturating_sub(cell.width()) } else { 0 };
                    cell.write(out, indent, start + lead, &row[at + 1..]);
                }
                start += width + 2;
            }
            out.end();
            if out.is_closed() {
                return;
            }
        }
    }
}

impl<R: Into<Vec<Cell>>> FromIterator<R> for Table {
    fn from_iter<I: IntoIterator<Item = R>>(rows: I) -> Self {
        Self(rows.into_iter().map(Into::into).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::{Lines, Look};

    const ROWS: [[&str; 3]; 3] = [
        ["short", "Relu", "float [8]"],
        ["a/very/long/name/of/a/node/that/takes/up/most/of/a/line", "Conv2D", "float [?,224,224,64]"],
        ["rule", "error", "a sentence that goes on for rather longer than there is any room for"],
    ];

    fn written(screen_width: Option<usize>) -> String {
        let (mut lines, rows) =
            (Lines::default(), ROWS.map(|row| row.map(|text| Cell::new(Tone::Plain, text))));
        Table::stream(&mut Text::new(&mut lines, Look::new(screen_width, false)), 2, rows);
        lines.to_string()
    }

    #[test]
    fn on_a_screen_rows_break_only_between_words() {
        for width in 57..140 {
            let text = written(Some(width));
            assert!(text.lines().all(|line| line.len() <= width), "{width}\n{text}");
            assert!(text.split_whitespace().eq(ROWS.as_flattened().join(" ").split(' ')), "{text}");
            assert!(text.contains("float [?,224,224,64]"), "{text}");
        }
    }

    #[test]
    fn after_a_long_name_the_columns_go_on_in_their_places() {
        let text = written(Some(80));
        let column = |word| text.lines().find_map(|line| line.find(word));
        assert_eq!((column("Relu"), column("float [8]")), (column("Conv2D"), column("float [?")), "{text}");
    }

    #[test]
    fn in_a_pipe_each_row_is_one_line() {
        assert_eq!(written(None).lines().count(), ROWS.len());
    }
}
