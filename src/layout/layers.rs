//! Puts boxes in rows so that edges run downwards, and orders each row so that few edges cross.

use foldhash::HashMap;

use super::Stroke;
use crate::sort::SharedSort;

const SWEEPS: usize = 8;
/// No more edges than this pass one row, so that neither the width nor the work grows with the depth.
const MOST_LANES: usize = 24;

/// A box, or a lane: the place where a long edge passes through a row.
#[derive(Debug, Default)]
pub(super) struct Vertex {
    pub row: usize,
    /// Its place in the row.
    pub order: usize,
    /// The hops that end at it, and those that start from it.
    pub above: Vec<usize>,
    pub below: Vec<usize>,
}

/// A part of one or more edges that joins an item to one in the next row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Hop {
    pub upper: usize,
    pub lower: usize,
    pub stroke: Stroke,
}

/// One connected piece in rows. Boxes keep their numbers as items; lanes come after them.
#[derive(Debug, Default)]
pub(super) struct Layers {
    pub boxes: usize,
    pub items: Vec<Vertex>,
    pub rows: Vec<Vec<usize>>,
    pub hops: Vec<Hop>,
    /// The hops of each edge, from the top. An edge that there is no room for has none.
    pub paths: Vec<Vec<usize>>,
}

/// Turns round each edge that closes a cycle, and gives the boxes in an order that all edges follow.
fn break_cycles(boxes: usize, edges: &mut [Hop]) -> Vec<usize> {
    let mut below = vec![Vec::new(); boxes];
    let mut is_fed = vec![false; boxes];
    for edge in edges.iter().filter(|edge| edge.stroke != Stroke::Back) {
        below[edge.upper].push(edge.lower);
        is_fed[edge.lower] = true;
    }
    let mut finished = Vec::new();
    let mut seen = vec![false; boxes];
    for root in (0..boxes).filter(|&at| !is_fed[at]).chain(0..boxes) {
        let mut stack = Vec::from_iter((!std::mem::replace(&mut seen[root], true)).then_some((root, 0)));
        while let Some((at, next)) = stack.pop() {
            let Some(&child) = below[at].get(next) else {
                finished.push(at);
                continue;
            };
            stack.push((at, next + 1));
            stack.extend((!std::mem::replace(&mut seen[child], true)).then_some((child, 0)));
        }
    }
    finished.reverse();
    let mut place = vec![0; boxes];
    finished.iter().enumerate().for_each(|(index, &at)| place[at] = index);
    for edge in edges {
        if place[edge.upper] > place[edge.lower] {
            *edge = Hop { upper: edge.lower, lower: edge.upper, stroke: Stroke::Back };
        } else if edge.stroke == Stroke::Back {
            edge.stroke = Stroke::Data;
        }
    }
    finished
}

/// Branches start just below their fork, and side inputs sit just above where they are used.
fn rank(sorted: &[usize], edges: &[Hop]) -> Vec<usize> {
    let mut above = vec![Vec::new(); sorted.len()];
    let mut below = vec![Vec::new(); sorted.len()];
    for edge in edges {
        above[edge.lower].push(edge.upper);
        below[edge.upper].push(edge.lower);
    }
    let mut rows = vec![0; sorted.len()];
    let highest = |rows: &[usize], at: usize| above[at].iter().map(|&other| rows[other] + 1).max();
    sorted.iter().for_each(|&at| rows[at] = highest(&rows, at).unwrap_or(0));
    for _ in 0..2 {
        for &at in sorted.iter().rev() {
            rows[at] = below[at].iter().map(|&other| rows[other] - 1).min().unwrap_or(rows[at]);
        }
        // Edges from one box share a lane, so consumers pull no harder than one input does.
        for &at in sorted {
            rows[at] = highest(&rows, at).unwrap_or(rows[at]);
        }
    }
    let top = rows.iter().copied().min().unwrap_or(0);
    rows.iter().map(|row| row - top).collect()
}

/// By edge: whether there is room for it. The shortest go first.
fn find_room(rows: &[usize], edges: &[Hop]) -> Vec<bool> {
    let mut order: Vec<_> = (0..edges.len()).collect();
    order.shared_sort_by_key(|&at| rows[edges[at].lower] - rows[edges[at].upper]);
    let mut lanes = vec![0; rows.iter().max().map_or(0, |last| last + 1)];
    // The edges from one box share a lane. This is the first row that it has not reached.
    let mut reach = HashMap::default();
    let mut has_room = vec![false; edges.len()];
    for at in order {
        let Hop { upper, lower, stroke } = edges[at];
        let start = reach.entry((upper, stroke)).or_insert(rows[upper] + 1);
        let needed = &mut lanes[*start..rows[lower].max(*start)];
        if needed.iter().all(|&count| count < MOST_LANES) {
            needed.iter_mut().for_each(|count| *count += 1);
            *start = rows[lower].max(*start);
            has_room[at] = true;
        }
    }
    has_room
}

impl Layers {
    /// Each edge is given as a hop from its source to its consumer.
    pub fn new(boxes: usize, mut edges: Vec<Hop>) -> Self {
        let sorted = break_cycles(boxes, &mut edges);
        let rows = rank(&sorted, &edges);
        let has_room = find_room(&rows, &edges);
        let items = rows.into_iter().map(|row| Vertex { row, ..Vertex::default() }).collect();
        let mut layers = Self { boxes, items, ..Self::default() };
        let mut lanes = HashMap::default();
        for (edge, has_room) in std::iter::zip(edges, has_room) {
            if !has_room {
                layers.paths.push(Vec::new());
                continue;
            }
            let mut upper = edge.upper;
            let mut path = Vec::new();
            while layers.items[upper].row + 1 < layers.items[edge.lower].row {
                let hop = *lanes.entry((upper, edge.stroke)).or_insert_with(|| {
                    layers.items.push(Vertex { row: layers.items[upper].row + 1, ..Vertex::default() });
                    layers.join(Hop { upper, lower: layers.items.len() - 1, stroke: edge.stroke })
                });
                path.push(hop);
                upper = layers.hops[hop].lower;
            }
            path.push(layers.join(Hop { upper, ..edge }));
            layers.paths.push(path);
        }
        layers.fill_rows();
        layers.untangle();
        layers
    }

    pub fn is_lane(&self, item: usize) -> bool {
        item >= self.boxes
    }

    fn join(&mut self, hop: Hop) -> usize {
        self.items[hop.upper].below.push(self.hops.len());
        self.items[hop.lower].above.push(self.hops.len());
        self.hops.push(hop);
        self.hops.len() - 1
    }

    /// Depth first, which already draws any tree without a crossing.
    fn fill_rows(&mut self) {
        self.rows = vec![Vec::new(); self.items.iter().map(|item| item.row + 1).max().unwrap_or(0)];
        let mut pending: Vec<_> = (0..self.boxes).rev().collect();
        pending.shared_sort_by_key(|&at| std::cmp::Reverse(self.items[at].row));
        let mut seen = vec![false; self.items.len()];
        while let Some(at) = pending.pop() {
            if !std::mem::replace(&mut seen[at], true) {
                let item = &mut self.items[at];
                item.order = self.rows[item.row].len();
                self.rows[item.row].push(at);
                // Loops run up the left, and shortcuts down the right.
                let mut next: Vec<_> = item.below.iter().rev().map(|&hop| self.hops[hop]).collect();
                next.shared_sort_by_key(|hop| (hop.stroke == Stroke::Back, !self.is_lane(hop.lower)));
                pending.extend(next.iter().map(|hop| hop.lower));
            }
        }
    }

    fn number_row(&mut self, row: usize) {
        self.rows[row].iter().enumerate().for_each(|(order, &at)| self.items[at].order = order);
    }

    /// The places of an item's neighbours in the row above or below.
    fn neighbours(&self, at: usize, upwards: bool) -> impl ExactSizeIterator<Item = usize> + Clone {
        let hops = if upwards { &self.items[at].above } else { &self.items[at].below };
        hops.iter().map(move |&hop| {
            self.items[if upwards { self.hops[hop].upper } else { self.hops[hop].lower }].order
        })
    }

    /// How many hops of `left` cross those of `right` on one side, if they stand in that order.
    fn crossings_between(&self, left: usize, right: usize, upwards: bool) -> usize {
        let right = self.neighbours(right, upwards);
        self.neighbours(left, upwards).map(|a| right.clone().filter(|&b| b < a).count()).sum()
    }

    pub fn crossings(&self) -> usize {
        let in_row = |row: &Vec<usize>| -> usize {
            let pairs = (0..row.len()).flat_map(|right| (0..right).map(move |left| (row[left], row[right])));
            pairs.map(|(left, right)| self.crossings_between(left, right, true)).sum()
        };
        self.rows.iter().map(in_row).sum()
    }

    fn untangle(&mut self) {
        let mut best = (self.crossings(), self.rows.clone());
        for sweep in 0..SWEEPS {
            if best.0 == 0 {
                break;
            }
            let upwards = sweep % 2 == 0;
            let count = self.rows.len();
            (0..count).for_each(|step| self.sort_row(if upwards { step } else { count - 1 - step }, upwards));
            (0..2 * count).for_each(|step| self.swap_pairs(step % count));
            let crossings = self.crossings();
            if crossings < best.0 {
                best = (crossings, self.rows.clone());
            }
        }
        self.rows = best.1;
        (0..self.rows.len()).for_each(|row| self.number_row(row));
    }

    /// Sorts by the mean place of the neighbours on one side. Items with none stay where they are.
    fn sort_row(&mut self, row: usize, upwards: bool) {
        let mean = |&at: &usize| {
            let places = self.neighbours(at, upwards);
            let count = places.len();
            Some(((places.sum::<usize>() * 64).checked_div(count)?, at))
        };
        let mut moving: Vec<_> = self.rows[row].iter().filter_map(mean).collect();
        let slots: Vec<_> = moving.iter().map(|&(_, at)| self.items[at].order).collect();
        moving.sort_by_key(|&(mean, _)| mean);
        slots.into_iter().zip(moving).for_each(|(slot, (_, at))| self.rows[row][slot] = at);
        self.number_row(row);
    }

    fn swap_pairs(&mut self, row: usize) {
        for slot in 1..self.rows[row].len() {
            let left = self.rows[row][slot - 1];
            let right = self.rows[row][slot];
            let cost = |a, b| self.crossings_between(a, b, true) + self.crossings_between(a, b, false);
            if cost(right, left) < cost(left, right) {
                self.rows[row].swap(slot - 1, slot);
                (self.items[left].order, self.items[right].order) = (slot, slot - 1);
            }
        }
    }
}
