//! Rows of text in aligned columns.

use std::fmt::Display;

use unicode_width::UnicodeWidthStr;

use super::{Text, Tone, printable};

/// One long name should not push every row's next column off the screen.
const WIDEST_COLUMN: usize = 72;
const NARROWEST_SQUEEZED: usize = 24;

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
        if let Some(widest) = widths.split_last_mut().and_then(|(_, rest)| rest.iter_mut().max()) {
            *widest = widest.saturating_sub(excess).max(NARROWEST_SQUEEZED.min(*widest));
        }
        for row in &self.0 {
            let mut start = indent;
            for (cell, &width) in row.iter().zip(&widths).filter(|(_, width)| **width > 0) {
                if !cell.text.is_empty() {
                    let lead = if cell.is_right { width.saturating_sub(cell.width()) } else { 0 };
                    let gap = if out.column() > indent { out.column() + 2 } else { 0 };
                    out.pad_to(gap.max(start + lead)).put(cell.tone, &cell.text);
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
