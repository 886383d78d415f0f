//! The ways to walk among the boxes of a diagram.

use super::{Diagram, Stroke};

/// A direction on the screen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Heading {
    Up,
    Down,
    Left,
    Right,
}

impl Diagram {
    /// The blocks that wires join to one, above it or below it.
    fn joined(&self, from: usize, is_down: bool) -> impl Iterator<Item = (usize, Stroke)> {
        let ends = self.wires_at[from].iter().map(|&at| &self.wires[at]).map(move |wire| match is_down {
            true => (wire.upper, wire.lower, wire.stroke),
            false => (wire.lower, wire.upper, wire.stroke),
        });
        ends.filter(move |ends| ends.0 == from).map(|ends| (ends.1, ends.2))
    }

    /// The block that a step leads to. Up and down go only along an edge. Left and right go to the nearest
    /// box on that side, or else to the next piece that no edge leads to.
    pub fn step(&self, from: usize, heading: Heading) -> Option<usize> {
        let here = self.blocks[from].area;
        let offset =
            |at: usize| (self.blocks[at].area.centre() - here.centre(), self.blocks[at].area.y - here.y);
        if matches!(heading, Heading::Up | Heading::Down) {
            let cost = |&(at, stroke): &(usize, Stroke)| {
                (stroke != Stroke::Data, offset(at).1.abs(), offset(at).0.abs())
            };
            return self.joined(from, heading == Heading::Down).min_by_key(cost).map(|(along, _)| along);
        }
        let sign = if heading == Heading::Left { -1 } else { 1 };
        let cost = |at: usize| {
            let (dx, dy) = offset(at);
            (sign * dx > here.width / 2 && dy.abs() <= 16 * here.height)
                .then_some((dx.abs() + 12 * dy.abs(), at))
        };
        let piece = self.piece_starts.partition_point(|&start| start <= from) - 1;
        let next_piece = || self.piece_starts.get(piece.checked_add_signed(sign as isize)?).copied();
        (0..self.blocks.len()).filter_map(cost).min().map(|(_, at)| at).or_else(next_piece)
    }

    /// Whether there is more to the graph within a few steps of a block than is drawn.
    pub fn ends_near(&self, block: usize, steps: usize) -> bool {
        let mut is_near = vec![false; self.blocks.len()];
        let mut frontier = vec![block];
        is_near[block] = true;
        for _ in 0..steps {
            let next = frontier.iter().flat_map(|&at| self.joined(at, true).chain(self.joined(at, false)));
            frontier =
                next.map(|(at, _)| at).filter(|&at| !std::mem::replace(&mut is_near[at], true)).collect();
        }
        let is_stranded = |is_down: bool| {
            self.blocks[block].hidden[usize::from(is_down)] > 0
                && self.joined(block, is_down).next().is_none()
        };
        let is_cut_near =
            std::iter::zip(&self.blocks, is_near).any(|(block, is_near)| is_near && block.is_cut);
        is_cut_near || is_stranded(true) || is_stranded(false)
    }
}
