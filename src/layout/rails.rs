//! Gives the edges of a list of rows their lanes, as a history of commits is drawn.
//!
//! All that leaves one row runs down one lane, as far as its last consumer. When the lanes run out, the
//! rail that has furthest to go ends early, and the edges that it no longer carries are called far.

use std::cmp::Reverse;

/// The edges between some rows.
#[derive(Debug, Default)]
pub(super) struct Rails {
    /// Pairs of a row and one that it feeds, sorted.
    consumers: Vec<(u32, u32)>,
    /// Pairs of a row and one that feeds it, sorted.
    sources: Vec<(u32, u32)>,
    /// By row: its lane, and the last row that its rail reaches.
    lanes: Vec<u8>,
    ends: Vec<u32>,
    /// By lane: the rows that are in it.
    stops: Vec<Vec<u32>>,
}

/// What one lane has on one row.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Crossing {
    /// The row whose rail comes from above.
    pub source: Option<usize>,
    /// Whether that rail feeds this row, and whether it goes on below.
    pub feeds: bool,
    pub continues: bool,
    /// Whether the row itself is in this lane.
    pub is_stop: bool,
}

fn paired_with(pairs: &[(u32, u32)], row: usize) -> &[(u32, u32)] {
    let rest = &pairs[pairs.partition_point(|pair| (pair.0 as usize) < row)..];
    &rest[..rest.partition_point(|pair| pair.0 as usize == row)]
}

/// The rail that a lane holds while rows are placed.
#[derive(Clone, Copy)]
struct Held {
    source: u32,
    last_consumer: u32,
}

impl Rails {
    /// Each edge is a source and its consumer. Only the rows for which `is_stop` holds get a lane.
    pub fn new(
        count: usize,
        mut consumers: Vec<(u32, u32)>,
        most_lanes: usize,
        is_stop: impl Fn(usize) -> bool,
    ) -> Self {
        consumers.sort_unstable();
        consumers.dedup();
        let mut sources: Vec<_> = consumers.iter().map(|&(from, to)| (to, from)).collect();
        sources.sort_unstable();
        let mut rails = Self {
            lanes: vec![0; count],
            ends: (0..count as u32).collect(),
            stops: Vec::new(),
            ..Self::default()
        };
        let mut held: Vec<Option<Held>> = vec![None; most_lanes.clamp(2, u8::MAX.into())];
        for row in (0..count as u32).filter(|&row| is_stop(row as usize)) {
            // A row takes over the lane of a rail that it ends, or else stands to the right of one that feeds it.
            let mut ended = None;
            let mut feeding = None;
            for &(_, source) in paired_with(&sources, row as usize) {
                let lane = usize::from(rails.lanes[source as usize]);
                let Some(rail) = held[lane].filter(|rail| rail.source == source) else { continue };
                rails.ends[source as usize] = row;
                feeding = feeding.max(Some(lane));
                if rail.last_consumer == row {
                    held[lane] = None;
                    ended = Some(ended.map_or(lane, |other: usize| other.min(lane)));
                }
            }
            let start = feeding.unwrap_or(0);
            // Right under another row, it would seem to be fed by that.
            let above = row.checked_sub(1).filter(|&above| is_stop(above as usize));
            let is_clear =
                |lane: usize| above.is_none_or(|above| usize::from(rails.lanes[above as usize]) != lane);
            let is_free = |&lane: &usize| held[lane].is_none() && is_clear(lane);
            let free = || (start..held.len()).chain((0..start).rev()).find(is_free);
            let longest = || {
                let length =
                    |&lane: &usize| held[lane].map(|rail| (rail.last_consumer, Reverse(rail.source)));
                (0..held.len()).filter(|&lane| is_clear(lane)).max_by_key(length)
            };
            let lane = ended.or_else(free).or_else(longest).unwrap_or(0);
            let last_consumer = paired_with(&consumers, row as usize).last().map_or(row, |pair| pair.1);
            held[lane] = (last_consumer > row).then_some(Held { source: row, last_consumer });
            rails.lanes[row as usize] = lane as u8;
            rails.stops.resize(rails.stops.len().max(lane + 1), Vec::new());
            rails.stops[lane].push(row);
        }
        Self { consumers, sources, ..rails }
    }

    pub fn lane_count(&self) -> usize {
        self.stops.len()
    }

    /// The rows that feed one, or that it feeds.
    pub fn neighbours(&self, row: usize, is_input: bool) -> impl ExactSizeIterator<Item = usize> + Clone {
        let pairs = if is_input { &self.sources } else { &self.consumers };
        paired_with(pairs, row).iter().map(|pair| pair.1 as usize)
    }

    pub fn has_edge(&self, from: usize, to: usize) -> bool {
        self.consumers.binary_search(&(from as u32, to as u32)).is_ok()
    }

    /// Whether an edge has no rail.
    pub fn is_far(&self, from: usize, to: usize) -> bool {
        !(from..=self.ends[from] as usize).contains(&to)
    }

    /// How many of the rows that one feeds its rail does not reach.
    pub fn far_consumers(&self, row: usize) -> usize {
        let all = paired_with(&self.consumers, row);
        let up_to = |end: u32| all.partition_point(|pair| pair.1 <= end);
        all.len() - (up_to(self.ends[row]) - up_to(row as u32))
    }

    pub fn crossing(&self, row: usize, lane: usize) -> Crossing {
        let stops = &self.stops[lane];
        let above = stops.partition_point(|&stop| (stop as usize) < row);
        let source = stops[..above].last().map(|&stop| stop as usize);
        let source = source.filter(|&source| self.ends[source] as usize >= row);
        Crossing {
            source,
            feeds: source.is_some_and(|source| self.has_edge(source, row)),
            continues: source.is_some_and(|source| self.ends[source] as usize > row),
            is_stop: stops.get(above) == Some(&(row as u32)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_edge_has_an_unbroken_rail_or_is_far() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let edges: Vec<_> = (0..40).map(|_| (random.u32(..20), random.u32(..20))).collect();
            let edges: Vec<_> = edges.into_iter().filter(|(from, to)| from != to).collect();
            let most_lanes = random.usize(2..24);
            let rails = Rails::new(20, edges.clone(), most_lanes, |_| true);
            assert!(rails.lane_count() <= most_lanes);
            for row in (1..20).filter(|&row| rails.lanes[row] == rails.lanes[row - 1]) {
                assert!(rails.has_edge(row - 1, row), "seed {seed}");
            }
            for (from, to) in edges.into_iter().map(|(from, to)| (from as usize, to as usize)) {
                let lane = usize::from(rails.lanes[from]);
                let is_drawn = from < to
                    && (from + 1..=to).all(|row| rails.crossing(row, lane).source == Some(from))
                    && rails.crossing(to, lane).feeds;
                assert_eq!(is_drawn, !rails.is_far(from, to), "seed {seed}");
                assert!(is_drawn || from > to || most_lanes <= 20, "seed {seed}");
                assert!(is_drawn || rails.far_consumers(from) > 0, "seed {seed}");
            }
        }
    }
}
