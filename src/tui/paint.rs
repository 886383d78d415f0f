//! Puts styled text on the screen, in the terminal's own 16 colours.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier, Style};
use ratatui::widgets::{Block, BorderType, Widget};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::layout::{Canvas, ascii_for, shorten};
use crate::report::{Tone, printable};

/// A line of styled text.
pub(super) type Spans = Vec<(Tone, String)>;

pub(super) fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Strong => Style::new().bold(),
        Tone::Dim => Style::new().dim(),
        Tone::Scope => Style::new().blue().bold(),
        Tone::Op => Style::new().magenta(),
        Tone::Type => Style::new().cyan(),
        Tone::Good => Style::new().green(),
        Tone::Warning => Style::new().yellow().bold(),
        Tone::Error => Style::new().red().bold(),
    }
}

pub(super) fn width_of(spans: &[(Tone, String)]) -> usize {
    spans.iter().map(|span| printable(&span.1).width()).sum()
}

/// One line of an area; empty if there is no such line.
pub(super) fn line_of(area: Rect, line: usize) -> Rect {
    let y = area.y.saturating_add(line.min(area.height.into()) as u16);
    Rect { y, height: 1, ..area }.intersection(area)
}

/// Writes on the first line of `area`, leaving out `skip` columns. All text reaches the screen
/// through here or the diagram's canvas, so nothing from a model can drive the terminal.
pub(super) fn write(buffer: &mut Buffer, area: Rect, spans: &[(Tone, String)], mut skip: usize) {
    if area.is_empty() {
        return;
    }
    let mut x = area.x;
    for (tone, text) in spans {
        let text = printable(text);
        let text = text.trim_start_matches(|c: char| {
            let is_skipped = skip > 0;
            skip = skip.saturating_sub(c.width().unwrap_or(0));
            is_skipped
        });
        let room = usize::from(area.right() - x);
        x = buffer.set_stringn(x, area.y, text, room, style(*tone)).0;
        if text.width() > room {
            buffer.set_string((area.right() - 1).min(x), area.y, "…", style(Tone::Dim));
            return;
        }
    }
}

/// Writes `right` against the right edge, and `left` in the rest with its last span shortened.
pub(super) fn write_ends(buffer: &mut Buffer, area: Rect, mut left: Spans, right: &[(Tone, String)]) {
    let taken = width_of(right).min(area.width.into()) as u16;
    let room = (area.width - taken).saturating_sub(u16::from(taken > 0));
    if let Some((tone, text)) = left.pop() {
        left.push((tone, shorten(&text, usize::from(room).saturating_sub(width_of(&left)))));
    }
    write(buffer, Rect { width: room, ..area }, &left, 0);
    write(buffer, Rect { x: area.right() - taken, width: taken, ..area }, right, 0);
}

/// Marks a cursor: reversed where the keys go, and underlined elsewhere.
pub(super) fn highlight(buffer: &mut Buffer, area: Rect, has_focus: bool) {
    let style = match has_focus {
        true => Style::new().fg(Color::Reset).reversed(),
        false => Style::new().bold().underlined(),
    };
    buffer.set_style(area, style.not_dim());
}

/// The part of a pane that is inside its border.
pub(super) fn inside(area: Rect) -> Rect {
    Block::bordered().inner(area)
}

/// Draws a pane's border with a title and, on the bottom line, a note.
pub(super) fn pane(buffer: &mut Buffer, area: Rect, (title, note): (String, String), has_focus: bool) {
    let border = if has_focus { Style::new().cyan() } else { Style::new().dim() };
    Block::bordered().border_type(BorderType::Rounded).border_style(border).render(area, buffer);
    let edge = Rect { x: area.x + 1, width: area.width.saturating_sub(2), ..area };
    let room = usize::from(edge.width).saturating_sub(2);
    let mut label = |line, text: &str, style: Style, is_right| {
        let line = line_of(edge, line);
        let text = format!(" {} ", shorten(text, room));
        if text.len() > 2 && !line.is_empty() {
            let x = if is_right { line.right() - text.width() as u16 } else { line.x };
            buffer.set_string(x, line.y, text, Style::reset().patch(style));
        }
    };
    label(0, &title, if has_focus { Style::new().cyan().bold() } else { Style::new() }, false);
    label(usize::from(area.height).saturating_sub(1), &note, style(Tone::Dim), true);
}

/// As [`pane`], with as much of a legend at the left of its foot as the note leaves room for.
pub(super) fn pane_with_legend(
    buffer: &mut Buffer,
    area: Rect,
    labels: (String, String),
    legend: &[(Tone, String)],
    has_focus: bool,
) {
    let room = usize::from(area.width).saturating_sub(labels.1.width() + 6);
    pane(buffer, area, labels, has_focus);
    let mut spans: Spans = legend.iter().map(|(tone, text)| (*tone, format!(" {text} "))).collect();
    while width_of(&spans) > room {
        spans.pop();
    }
    let foot = Rect {
        x: area.x + 1,
        width: width_of(&spans) as u16,
        ..line_of(area, usize::from(area.height).saturating_sub(1))
    };
    buffer.set_style(foot, Style::reset());
    write(buffer, foot, &spans, 0);
}

/// Copies painted cells to the screen.
pub(super) fn canvas(buffer: &mut Buffer, area: Rect, canvas: &Canvas, has_focus: bool) {
    for (row, y) in canvas.rows().zip(area.y..area.bottom()) {
        for (cell, x) in row.iter().zip(area.x..area.right()) {
            let Some(glyph) = cell.glyph.filter(|&glyph| glyph != '\0') else { continue };
            let mut style = style(cell.tone);
            style = if cell.is_lit { style.bold() } else { style };
            style = match (cell.is_cursor, has_focus) {
                (false, _) => style,
                (true, true) => style.reversed(),
                (true, false) => style.bold().underlined(),
            };
            buffer[(x, y)].set_char(glyph).set_style(style);
        }
    }
}

/// A bar of up to `width` cells, in eighths of a cell. Anything above zero shows.
pub(super) fn bar(amount: u64, most: u64, width: usize) -> String {
    let eighths = (u128::from(amount) * 8 * width as u128).div_ceil(most.max(1).into()) as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// Brings a finished frame down to what the terminal can show.
pub(super) fn simplify(buffer: &mut Buffer, is_ascii: bool, has_colour: bool) {
    for cell in &mut buffer.content {
        if is_ascii && let Some(glyph) = cell.symbol().chars().next().filter(|&c| ascii_for(c) != c) {
            cell.set_char(ascii_for(glyph));
        }
        if !has_colour {
            (cell.fg, cell.bg) = (Color::Reset, Color::Reset);
        }
        // Terminals disagree on what both at once look like.
        if cell.modifier.contains(Modifier::BOLD) {
            cell.modifier.remove(Modifier::DIM);
        }
    }
}
