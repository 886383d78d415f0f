//! Runs wires between the rows.
//!
//! All that leaves one item in one stroke is a net: a stem, a horizontal track if it needs one,
//! and a drop to each consumer. No drop shares a column with another net's stem, so the tracks of a
//! gap can lie in any order and wires never run along each other.

use super::Stroke;
use super::layers::Layers;
use crate::sort::SharedSort;

/// The distance between the wires that meet one side of a box.
pub(super) const PIN_PITCH: i32 = 2;

/// Where one hop runs.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Run {
    pub stem: i32,
    pub drop: i32,
    /// The line of its horizontal part.
    pub track: i32,
}

#[derive(Debug)]
pub(super) struct Routes {
    /// By hop.
    pub runs: Vec<Run>,
    /// The first line of each row.
    pub tops: Vec<i32>,
}

struct Net {
    stem: i32,
    hops: Vec<usize>,
    drops: Vec<i32>,
    span: (i32, i32),
}

impl Net {
    /// The crossings that come of this net's track lying above the other's.
    fn cost_above(&self, other: &Self) -> usize {
        let within = |x: i32, (left, right): (i32, i32)| left <= x && x <= right;
        self.drops.iter().filter(|&&x| within(x, other.span)).count()
            + usize::from(within(other.stem, self.span))
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.span.0 <= other.span.1 + 1 && other.span.0 <= self.span.1 + 1
    }
}

/// The track of each net, counted from the top.
fn assign_tracks(nets: &[Net]) -> Vec<i32> {
    let mut order: Vec<usize> = Vec::new();
    for (index, net) in nets.iter().enumerate() {
        let mut cost = 0;
        let mut best = (0, 0);
        for (place, &other) in order.iter().enumerate() {
            cost += nets[other].cost_above(net) as isize - net.cost_above(&nets[other]) as isize;
            best = best.min((cost, place + 1));
        }
        order.insert(best.1, index);
    }
    let mut tracks = vec![0; nets.len()];
    for (place, &index) in order.iter().enumerate() {
        let over = order[..place].iter().filter(|&&other| nets[other].overlaps(&nets[index]));
        tracks[index] = over.map(|&other| tracks[other] + 1).max().unwrap_or(0);
    }
    tracks
}

/// Where wires that come from the sorted columns `stems` enter a box.
fn entries(stems: &[i32], centre: i32, width: i32) -> Vec<i32> {
    let first = centre - width / 2 + 2;
    let last = centre - width / 2 + width - 3;
    if let &[only] = stems {
        return vec![if (first..=last).contains(&only) { only } else { centre }];
    }
    let mut pins: Vec<_> = stems.iter().map(|&x| x.clamp(first, last)).collect();
    (1..pins.len()).for_each(|at| pins[at] = pins[at].max(pins[at - 1] + PIN_PITCH));
    let mut limit = last;
    for pin in pins.iter_mut().rev() {
        *pin = limit.min(*pin);
        limit = *pin - PIN_PITCH;
    }
    pins
}

/// What [`route`] needs to know of the boxes.
pub(super) struct Boxes<'a> {
    pub widths: &'a [i32],
    pub height: i32,
    /// By hop: whether it needs a line of its own for a note beside the arrowhead.
    pub is_noted: &'a [bool],
}

pub(super) fn route(layers: &Layers, centres: &[i32], boxes: &Boxes) -> Routes {
    let mut routes = Routes { runs: vec![Run::default(); layers.hops.len()], tops: vec![0] };
    let mut x = centres.to_vec();
    for pair in layers.rows.windows(2) {
        let mut nets = Vec::new();
        for &at in &pair[0] {
            let mut stem = x[at];
            for stroke in [Stroke::Data, Stroke::Control, Stroke::Back] {
                let hops = layers.items[at].below.iter().copied();
                let hops: Vec<_> = hops.filter(|&hop| layers.hops[hop].stroke == stroke).collect();
                if !hops.is_empty() {
                    hops.iter().for_each(|&hop| routes.runs[hop].stem = stem);
                    nets.push(Net { stem, hops, drops: Vec::new(), span: (stem, stem) });
                    stem -= PIN_PITCH;
                }
            }
        }
        for &at in &pair[1] {
            let mut hops = layers.items[at].above.clone();
            hops.shared_sort_by_key(|&hop| routes.runs[hop].stem);
            let stems: Vec<_> = hops.iter().map(|&hop| routes.runs[hop].stem).collect();
            let drops = match layers.is_lane(at) {
                // A lane that had to step aside stays there.
                true if (0..=1).contains(&(stems[0] - x[at])) => stems.clone(),
                true => vec![x[at]],
                false => entries(&stems, x[at], boxes.widths[at]),
            };
            for (hop, drop) in std::iter::zip(hops, drops) {
                let run = &mut routes.runs[hop];
                run.drop = drop + i32::from(drop != run.stem && nets.iter().any(|net| net.stem == drop));
                if layers.is_lane(at) {
                    x[at] = run.drop;
                }
            }
        }
        let hops = || nets.iter().flat_map(|net| &net.hops);
        let has_note = hops().any(|&hop| boxes.is_noted[hop]);
        let points_up = hops()
            .map(|&hop| layers.hops[hop])
            .any(|hop| hop.stroke == Stroke::Back && !layers.is_lane(hop.upper));
        for net in &mut nets {
            net.drops = net.hops.iter().map(|&hop| routes.runs[hop].drop).collect();
            net.span = net.drops.iter().fold(net.span, |(left, right), &x| (left.min(x), right.max(x)));
        }
        nets.retain(|net| net.span.0 < net.span.1);
        let tracks = assign_tracks(&nets);
        let track_count = tracks.iter().map(|track| track + 1).max().unwrap_or(0);

        // Full boxes have a line for shapes above the tracks, and one for arrowheads below them.
        let is_full = boxes.height > 1;
        let lead = i32::from(is_full || points_up);
        let tail = i32::from(is_full && (track_count > 0 || has_note));
        let start = routes.tops[routes.tops.len() - 1] + boxes.height;
        for &hop in pair[1].iter().flat_map(|&at| &layers.items[at].above) {
            routes.runs[hop].track = start;
        }
        for (net, track) in std::iter::zip(&nets, tracks) {
            net.hops.iter().for_each(|&hop| routes.runs[hop].track = start + lead + track);
        }
        routes.tops.push(start + (lead + track_count + tail).max(1));
    }
    routes
}
