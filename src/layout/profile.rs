//! An overlay along the rows of one chart: its largest readings, and its outline for a minimap.

use std::cmp::Reverse;

use super::{Chart, Overlay, Reading, RowKind};

/// How many of the largest rows are ranked.
const MOST_RANKED: usize = 100;
/// The rows are summed up in at most this many stretches, which is more than any screen has lines.
const MOST_STRETCHES: usize = 2048;

#[derive(Debug, Default)]
pub(crate) struct Profile {
    /// The rows with the largest readings, the largest first.
    pub largest: Vec<usize>,
    /// The first of those readings.
    pub most: u64,
    stretches: Vec<Reading>,
}

impl Profile {
    pub fn new(chart: &Chart, overlay: &Overlay) -> Self {
        let count = chart.rows.len().min(MOST_STRETCHES);
        let mut stretches = vec![Reading::default(); count];
        let mut ranked = Vec::new();
        for (at, row) in chart.rows.iter().enumerate().filter(|(_, row)| row.kind == RowKind::Leaf) {
            let reading = overlay.read(row.item);
            overlay.scale.combine(&mut stretches[at * count / chart.rows.len()], reading);
            ranked.extend((reading.amount > 0).then_some((Reverse(reading.amount), at)));
        }
        if ranked.len() > MOST_RANKED {
            ranked.select_nth_unstable(MOST_RANKED);
            ranked.truncate(MOST_RANKED);
        }
        ranked.sort_unstable();
        let most = ranked.first().map_or(0, |first| first.0.0);
        Self { largest: ranked.into_iter().map(|row| row.1).collect(), most, stretches }
    }

    /// The readings of this many equal parts of the chart.
    pub fn parts(&self, overlay: &Overlay, count: usize) -> Vec<Reading> {
        let mut parts = vec![Reading::default(); count];
        for (at, &reading) in self.stretches.iter().enumerate() {
            if let Some(part) = parts.get_mut(at * count / self.stretches.len()) {
                overlay.scale.combine(part, reading);
            }
        }
        parts
    }
}
