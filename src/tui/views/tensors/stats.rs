//! A tensor's statistics and histogram.

use ratatui::layout::Rect;

use super::{Target, TensorRow};
use crate::report::{Tone, byte_size, counted, thousands};
use crate::schema::format_float;
use crate::task::Task;
use crate::tensor::{DType, Histogram, Stats, TensorError, TensorHandle};
use crate::tui::page::Page;

const MOST_BINS: usize = 96;

/// What can be said without reading the values.
pub(super) fn heading(row: &TensorRow, width: usize) -> Page {
    let TensorRow { stored, quantization, .. } = row;
    let mut page = Page::default();
    let target = stored.node.map(Target::node);
    match &stored.tensor {
        Ok(tensor) => {
            let bytes = tensor
                .bytes()
                .filter(|_| quantization.is_empty())
                .map_or(String::new(), |bytes| format!(", {}", byte_size(bytes)));
            let phrases = [
                (Tone::Type, format!("{} {}", tensor.dtype(), tensor.shape())),
                (Tone::Plain, counted(tensor.elements(), "value") + &bytes),
            ];
            page.phrases(width, target, phrases.map(|phrase| vec![phrase]));
            if !quantization.is_empty() {
                page.add(width, None, |out| out.wrapped(Tone::Dim, quantization).end());
            }
        }
        Err(error) => page.add(width, target, |out| out.wrapped(Tone::Error, &error.to_string()).end()),
    }
    page
}

fn write_figures(page: &mut Page, tensor: &TensorHandle, stats: &Stats, width: usize) {
    let phrase = |label: &str, text: String| vec![(Tone::Dim, format!("{label} ")), (Tone::Plain, text)];
    let lengths = (tensor.dtype() == DType::STRING).then(|| vec![(Tone::Dim, "lengths:".into())]);
    let figures = [("min", stats.min), ("max", stats.max), ("mean", stats.mean), ("std", stats.std)]
        .map(|(label, value)| phrase(label, value.map_or("–".into(), |value| format_float(value, 4))));
    let share = 100.0 * stats.zeros as f64 / tensor.elements().max(1) as f64;
    let zeros = phrase("zeros", format!("{} ({share:.1}%)", thousands(stats.zeros)));
    let bad = [("NaN", stats.nan), ("inf", stats.inf)].map(|(label, count)| match count {
        0 => phrase(label, "0".into()),
        _ => vec![(Tone::Error, format!("{label} {}", thousands(count)))],
    });
    page.phrases(width, None, lengths.into_iter().chain(figures).chain([zeros]).chain(bad));
}

fn write_histogram(
    page: &mut Page,
    histogram: &Histogram,
    (low, high): (f64, f64),
    width: usize,
    height: usize,
) {
    let most = u128::from(histogram.counts.iter().copied().max().unwrap_or(0).max(1));
    let bar_width = (width / histogram.counts.len().max(1)).clamp(1, 6);
    for line in (0..height).rev() {
        let glyph = |&count: &u64| {
            let eighths = (u128::from(count) * 8 * height as u128).div_ceil(most) as usize;
            [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"][eighths.saturating_sub(8 * line).min(8)]
                .repeat(bar_width)
        };
        page.line(Tone::Type, histogram.counts.iter().map(glyph).collect::<String>(), None);
    }
    let low = format_float(low, 4);
    let high = format_float(high, 4);
    let rest = (bar_width * histogram.counts.len()).saturating_sub(low.len() + 1);
    page.line(Tone::Dim, format!("{low} {high:>rest$}"), None);
}

pub(super) fn page(row: &TensorRow, pane: Rect, task: &Task) -> Page {
    let mut page = heading(row, pane.width.into());
    let width = usize::from(pane.width);
    let Ok(tensor) = &row.stored.tensor else { return page };
    let mut write = || -> Result<(), TensorError> {
        let stats = tensor.stats(task)?;
        write_figures(&mut page, tensor, &stats, width);
        if let Some(range) = stats.min.zip(stats.max).filter(|(min, max)| min < max) {
            let bins = width.min(MOST_BINS).min((stats.finite as usize).max(8));
            let height = usize::from(pane.height).saturating_sub(page.rows.len() + 1).clamp(1, 16);
            write_histogram(&mut page, &tensor.histogram(&stats, bins.max(1), task)?, range, width, height);
        }
        Ok(())
    };
    if let Err(error) = write() {
        page.add(width, None, |out| out.wrapped(Tone::Error, &error.to_string()).end());
    }
    page
}
