//! A strip beside the graph that stands for all of it: where the window is, and where the overlay is heavy.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::layout::{Overlay, Reading};
use crate::report::Tone;
use crate::tui::paint;

pub(super) const WIDTH: u16 = 2;
const SHADES: [&str; 4] = ["░", "▒", "▓", "█"];

/// Marks which of `count` things are in view.
pub(super) fn draw_window(buffer: &mut Buffer, area: Rect, window: Range<usize>, count: usize) {
    let height = usize::from(area.height);
    let first = (window.start * height / count.max(1)).min(height.saturating_sub(1));
    let end = (window.end * height).div_ceil(count.max(1)).max(first + 1);
    for line in 0..height {
        let span = if (first..end).contains(&line) { (Tone::Type, "┃") } else { (Tone::Dim, "╎") };
        paint::write(buffer, paint::line_of(area, line), &[(span.0, span.1.into())], 0);
    }
}

/// Shades each line by its reading.
pub(super) fn draw_readings(
    buffer: &mut Buffer,
    area: Rect,
    overlay: &Overlay,
    parts: &[Reading],
    is_coloured: bool,
) {
    let area = Rect { x: area.x + 1, width: area.width.saturating_sub(1), ..area };
    let most = parts.iter().map(|part| part.amount).max().unwrap_or(0);
    for (line, &part) in parts.iter().enumerate() {
        let Some(tone) = overlay.scale.tone(part, most) else { continue };
        let shade = (u128::from(part.amount) * SHADES.len() as u128).div_ceil(most.max(1).into()) as usize;
        let glyph =
            overlay.scale.verdict(part).map_or(SHADES[shade.clamp(1, SHADES.len()) - 1], |own| own.sign);
        let tone = if is_coloured { tone } else { Tone::Op };
        paint::write(buffer, paint::line_of(area, line), &[(tone, glyph.into())], 0);
    }
}
