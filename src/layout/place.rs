//! Gives each item a column. Chains and lanes are kept straight, the longest chain above all.

use std::cmp::Reverse;

use super::Stroke;
use super::layers::{Hop, Layers};
use crate::sort::SharedSort;

const RELAXATIONS: usize = 10;

/// The columns that an item needs to the left and to the right of its centre.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Extent {
    pub left: i32,
    pub right: i32,
}

/// For each item, the most boxes in an unbroken run that ends at it, from above or from below.
fn run_lengths(layers: &Layers, from_above: bool) -> Vec<usize> {
    let mut lengths = vec![0; layers.items.len()];
    let mut order: Vec<_> = layers.rows.iter().flatten().copied().filter(|&at| !layers.is_lane(at)).collect();
    if !from_above {
        order.reverse();
    }
    for at in order {
        let hops = if from_above { &layers.items[at].above } else { &layers.items[at].below };
        let ends = hops
            .iter()
            .map(|&hop| layers.hops[hop])
            .map(|hop| if from_above { hop.upper } else { hop.lower });
        lengths[at] = 1 + ends.map(|other| lengths[other]).max().unwrap_or(0);
    }
    lengths
}

/// Groups items into stacks that share a column, and gives each item's stack by its top item.
fn stack(layers: &Layers) -> Vec<usize> {
    let from_above = run_lengths(layers, true);
    let from_below = run_lengths(layers, false);
    let mut stacks: Vec<_> = (0..layers.items.len()).collect();
    for row in &layers.rows {
        let mut hops: Vec<Hop> =
            row.iter().flat_map(|&at| &layers.items[at].below).map(|&hop| layers.hops[hop]).collect();
        let places = |hop: &Hop| (layers.items[hop.upper].order, layers.items[hop.lower].order);
        hops.shared_sort_by_cached_key(|hop| {
            let lanes = usize::from(layers.is_lane(hop.upper)) + usize::from(layers.is_lane(hop.lower));
            let siblings = &layers.items[hop.upper].below;
            let middle: usize = siblings.iter().map(|&other| places(&layers.hops[other]).1).sum();
            let off_centre = middle.abs_diff(places(hop).1 * siblings.len());
            let run = from_above[hop.upper] + from_below[hop.lower];
            (lanes != 2, hop.stroke != Stroke::Data, lanes == 1, Reverse(run), off_centre)
        });
        let mut straight: Vec<(usize, usize)> = Vec::new();
        for hop in hops {
            let (upper, lower) = places(&hop);
            if straight.iter().all(|&(a, b)| a != upper && b != lower && (a < upper) == (b < lower)) {
                straight.push((upper, lower));
                stacks[hop.lower] = stacks[hop.upper];
            }
        }
    }
    stacks
}

/// The column of each item's centre, the leftmost edge being at 0.
pub(super) fn columns(layers: &Layers, extents: &[Extent], gap: i32) -> Vec<i32> {
    let stacks = stack(layers);
    let count = layers.items.len();
    let mut lefts = vec![Vec::new(); count];
    let mut rights = vec![Vec::new(); count];
    for pair in layers.rows.iter().flat_map(|row| row.windows(2)) {
        let distance = extents[pair[0]].right + gap + 1 + extents[pair[1]].left;
        rights[stacks[pair[0]]].push((stacks[pair[1]], distance));
        lefts[stacks[pair[1]]].push((stacks[pair[0]], distance));
    }
    let mut pulls = vec![Vec::new(); count];
    for (upper, lower) in layers.hops.iter().map(|hop| (stacks[hop.upper], stacks[hop.lower])) {
        if upper != lower {
            pulls[upper].push(lower);
            pulls[lower].push(upper);
        }
    }

    // Stacks do not cross, so they can be sorted from left to right.
    let mut waiting: Vec<_> = lefts.iter().map(Vec::len).collect();
    let mut sorted: Vec<_> = (0..count).filter(|&at| stacks[at] == at && waiting[at] == 0).collect();
    let mut next = 0;
    while let Some(&at) = sorted.get(next) {
        for &(right, _) in &rights[at] {
            waiting[right] -= 1;
            sorted.extend((waiting[right] == 0).then_some(right));
        }
        next += 1;
    }

    let least = |x: &[i32], at: usize| lefts[at].iter().map(|&(other, distance)| x[other] + distance).max();
    let most = |x: &[i32], at: usize| rights[at].iter().map(|&(other, distance)| x[other] - distance).min();
    let mut packed_left = vec![0; count];
    let mut packed_right = vec![0; count];
    sorted.iter().for_each(|&at| packed_left[at] = least(&packed_left, at).unwrap_or(0));
    sorted.iter().rev().for_each(|&at| packed_right[at] = most(&packed_right, at).unwrap_or(0));
    let mut x: Vec<_> =
        std::iter::zip(packed_left, packed_right).map(|(a, b)| (a + b).div_euclid(2)).collect();
    for _ in 0..RELAXATIONS {
        for &at in &sorted {
            let mut wanted: Vec<_> = pulls[at].iter().map(|&other| x[other]).collect();
            wanted.sort_unstable();
            if let Some(&high) = wanted.get(wanted.len() / 2) {
                let median = (wanted[(wanted.len() - 1) / 2] + high).div_euclid(2);
                x[at] = median.max(least(&x, at).unwrap_or(i32::MIN)).min(most(&x, at).unwrap_or(i32::MAX));
            }
        }
        sorted.reverse();
    }
    let edge = (0..count).map(|at| x[stacks[at]] - extents[at].left).min().unwrap_or(0);
    (0..count).map(|at| x[stacks[at]] - edge).collect()
}
