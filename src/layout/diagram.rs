//! A laid-out diagram: boxes, wires and labels.

use std::cmp::Reverse;

use unicode_width::UnicodeWidthStr;

use super::caption::Caption;
use super::layers::{Hop, Layers};
use super::place::{Extent, columns};
use super::route::{Boxes, PIN_PITCH, route};
use super::{Overlay, Subject, dims_label, shorten};
use crate::graph::Port;
use crate::report::thousands;
use crate::sort::SharedSort;
use crate::tensor::Shape;

const WIDEST_LABEL: usize = 40;
/// The space between unconnected pieces, in columns and in lines.
const PIECE_GAP: (i32, i32) = (3, 1);

/// How an edge is drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stroke {
    Data,
    Control,
    /// Upwards, closing a loop.
    Back,
}

/// A rectangle of cells.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Area {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

impl Area {
    pub fn centre(self) -> i32 {
        self.x + self.width / 2
    }

    pub fn contains(self, x: i32, y: i32) -> bool {
        (self.x..self.x + self.width).contains(&x) && (self.y..self.y + self.height).contains(&y)
    }
}

/// A box: a node, a closed scope, or a row of a chart.
#[derive(Debug, Clone)]
pub(crate) struct Block {
    pub subject: Subject,
    pub area: Area,
    pub caption: Caption,
    /// How many boxes that feed it, and that it feeds, have no edge drawn.
    pub hidden: [usize; 2],
    /// Whether the diagram ends here only for lack of room.
    pub is_cut: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Wire {
    /// The blocks at its top and at its bottom. Only a [`Stroke::Back`] wire flows upwards.
    pub upper: usize,
    pub lower: usize,
    pub stroke: Stroke,
    /// Its corners, from just below one box to just above the other.
    pub(super) points: Vec<(i32, i32)>,
    /// The shape, shown where it starts.
    pub label: String,
    /// Which of several outputs it carries, shown where it ends.
    pub(super) note: String,
}

/// An edge between two blocks, before it is laid out.
#[derive(Debug, Clone)]
pub(super) struct Connection {
    pub from: usize,
    pub to: usize,
    pub stroke: Stroke,
    /// Those of the first few tensors that it carries.
    pub shapes: Vec<Shape>,
    /// Which of several outputs it carries.
    pub note: String,
}

impl Connection {
    pub fn new(from: usize, to: usize, stroke: Stroke) -> Self {
        Self { from, to, stroke, shapes: Vec::new(), note: String::new() }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Diagram {
    pub blocks: Vec<Block>,
    pub wires: Vec<Wire>,
    pub width: i32,
    pub height: i32,
    /// The tensors whose shapes were asked for but not yet known.
    pub pending: Vec<Port>,
    /// By block: the wires that meet it.
    pub(super) wires_at: Vec<Vec<usize>>,
    /// The first block of each connected piece.
    pub(super) piece_starts: Vec<usize>,
}

impl Block {
    /// `+12`, for the edges on one side that are not drawn.
    pub(super) fn hidden_label(&self, side: usize) -> String {
        if self.hidden[side] == 0 { String::new() } else { format!("+{}", thousands(self.hidden[side])) }
    }

    /// All that a box of one line says.
    pub(super) fn short_label(&self) -> String {
        let hidden = |side: usize, arrow| {
            if self.hidden[side] == 0 {
                String::new()
            } else {
                format!(" {}{arrow}", self.hidden_label(side))
            }
        };
        let Caption { name, title, goes_by_name, .. } = &self.caption;
        format!("{}{}{}", if *goes_by_name { name } else { title }, hidden(0, '↑'), hidden(1, '↓'))
    }

    fn text_width(&self, is_compact: bool) -> usize {
        if is_compact {
            return self.short_label().width() + 2;
        }
        let padded = |text: &str| if text.is_empty() { 0 } else { text.width() + 1 };
        let Caption { title, weights, .. } = &self.caption;
        let top = 3 + padded(title) + padded(weights) + padded(&self.hidden_label(0));
        top.max(self.caption.marked_name().width() + 4).max(2 * padded(&self.hidden_label(1)) + 5)
    }
}

/// A bare number beside a wire would not read as a shape.
fn edge_label(shape: &Shape) -> String {
    let label = |shape: &Shape| if shape.rank() == Some(1) { shape.to_string() } else { dims_label(shape) };
    // Half a formula would mislead.
    Some(label(shape))
        .filter(|text| text.chars().count() <= WIDEST_LABEL)
        .unwrap_or_else(|| label(&shape.without_names()))
}

/// The blocks of each connected piece with its edges, which are numbered within it. The largest comes first.
fn pieces(blocks: Vec<Block>, connections: Vec<Connection>) -> Vec<(Vec<Block>, Vec<Connection>)> {
    let mut near = vec![Vec::new(); blocks.len()];
    for edge in &connections {
        near[edge.from].push(edge.to);
        near[edge.to].push(edge.from);
    }
    let mut pieces = Vec::<(Vec<_>, Vec<_>)>::new();
    let mut piece_of = vec![usize::MAX; blocks.len()];
    let mut places = Vec::new();
    for (first, block) in blocks.into_iter().enumerate() {
        if piece_of[first] == usize::MAX {
            let mut pending = vec![first];
            while let Some(member) = pending.pop() {
                if std::mem::replace(&mut piece_of[member], pieces.len()) == usize::MAX {
                    pending.extend(&near[member]);
                }
            }
            pieces.push(Default::default());
        }
        let members = &mut pieces[piece_of[first]].0;
        places.push(members.len());
        members.push(block);
    }
    for edge in connections {
        pieces[piece_of[edge.from]].1.push(Connection {
            from: places[edge.from],
            to: places[edge.to],
            ..edge
        });
    }
    pieces.shared_sort_by_key(|piece| Reverse(piece.0.len()));
    pieces
}

impl Diagram {
    /// Gives blocks their places. Unconnected pieces are packed into `width`.
    pub(super) fn arrange(
        blocks: Vec<Block>,
        connections: Vec<Connection>,
        is_compact: bool,
        width: usize,
    ) -> Self {
        let mut diagram = Self::default();
        let mut x = 0;
        let mut y = 0;
        for (members, edges) in pieces(blocks, connections) {
            // Small pieces beside a long one would be taken for its inputs.
            let is_long = members.len() > 8;
            let piece = Self::piece(members, edges, is_compact);
            if x > 0 && x + piece.width > width as i32 {
                (x, y) = (0, diagram.height + PIECE_GAP.1);
            }
            let taken = if is_long { width as i32 } else { piece.width + PIECE_GAP.0 };
            diagram.absorb(piece, x, y);
            x += taken;
        }
        diagram.wires_at = vec![Vec::new(); diagram.blocks.len()];
        for (at, wire) in diagram.wires.iter().enumerate() {
            [wire.upper, wire.lower].into_iter().for_each(|block| diagram.wires_at[block].push(at));
        }
        diagram
    }

    fn piece(mut blocks: Vec<Block>, edges: Vec<Connection>, is_compact: bool) -> Self {
        let hops = edges.iter().map(|edge| Hop { upper: edge.from, lower: edge.to, stroke: edge.stroke });
        let layers = Layers::new(blocks.len(), hops.collect());
        let mut carried = vec![Vec::new(); blocks.len()];
        let mut drawn = Vec::new();
        for (edge, path) in std::iter::zip(edges, &layers.paths) {
            carried[edge.from].extend(edge.shapes.iter().map(edge_label));
            if path.is_empty() {
                blocks[edge.from].hidden[1] += 1;
                blocks[edge.to].hidden[0] += 1;
            } else {
                drawn.push((path, edge.note));
            }
        }
        let label = |shapes: &Vec<String>| match shapes
            .iter()
            .filter(|shape| !shape.is_empty())
            .min_by_key(|shape| Reverse(shape.matches('×').count()))
        {
            Some(first) if shapes.iter().all(|shape| shape == first) => shorten(first, WIDEST_LABEL),
            Some(first) => shorten(first, WIDEST_LABEL) + ", …",
            None => String::new(),
        };
        let labels: Vec<_> = carried.iter().map(label).collect();

        let mut extents = vec![Extent::default(); layers.items.len()];
        for (at, block) in blocks.iter_mut().enumerate() {
            let item = &layers.items[at];
            let has = |stroke| item.below.iter().any(|&hop| layers.hops[hop].stroke == stroke);
            let stems =
                [Stroke::Data, Stroke::Control, Stroke::Back].into_iter().filter(|&stroke| has(stroke));
            // With room for all the wires on either side, the one in the middle can stay straight.
            let pins = 2 * item.above.len().max(stems.count()) as i32 - 1;
            let width = (block.text_width(is_compact) as i32).max(pins * PIN_PITCH + 3);
            block.area = Area { width, height: if is_compact { 1 } else { 3 }, ..Area::default() };
            extents[at] = Extent { left: width / 2, right: ((width - 1) / 2).max(labels[at].width() as i32) };
        }
        let centres = columns(&layers, &extents, 2);

        let mut is_noted = vec![false; layers.hops.len()];
        drawn.iter().for_each(|(path, note)| is_noted[path[path.len() - 1]] = !note.is_empty());
        let widths: Vec<_> = blocks.iter().map(|block| block.area.width).collect();
        let height = blocks[0].area.height;
        let routes = route(&layers, &centres, &Boxes { widths: &widths, height, is_noted: &is_noted });
        for (at, block) in blocks.iter_mut().enumerate() {
            (block.area.x, block.area.y) =
                (centres[at] - extents[at].left, routes.tops[layers.items[at].row]);
        }

        let wire = |(path, note): (&Vec<usize>, String)| {
            let first = path[0];
            let last = path[path.len() - 1];
            let Hop { upper, stroke, .. } = layers.hops[first];
            let lower = layers.hops[last].lower;
            let mut points = vec![(routes.runs[first].stem, blocks[upper].area.y + height)];
            for run in path.iter().map(|&hop| routes.runs[hop]).filter(|run| run.stem != run.drop) {
                points.extend([(run.stem, run.track), (run.drop, run.track)]);
            }
            points.push((routes.runs[last].drop, blocks[lower].area.y - 1));
            let label = if stroke == Stroke::Data { labels[upper].clone() } else { String::new() };
            Wire { upper, lower, stroke, points, label, note }
        };
        let wires = drawn.into_iter().map(wire).collect();
        let width =
            std::iter::zip(&centres, &extents).map(|(x, extent)| x + extent.right + 2).max().unwrap_or(0);
        let height = routes.tops[routes.tops.len() - 1] + height;
        Self { blocks, wires, width, height, ..Self::default() }
    }

    fn absorb(&mut self, piece: Self, x: i32, y: i32) {
        let first = self.blocks.len();
        self.piece_starts.push(first);
        for mut block in piece.blocks {
            (block.area.x, block.area.y) = (block.area.x + x, block.area.y + y);
            self.blocks.push(block);
        }
        for mut wire in piece.wires {
            wire.points.iter_mut().for_each(|point| *point = (point.0 + x, point.1 + y));
            self.wires.push(Wire { upper: wire.upper + first, lower: wire.lower + first, ..wire });
        }
        (self.width, self.height) = (self.width.max(x + piece.width), self.height.max(y + piece.height));
    }

    /// The largest reading of any box.
    pub fn most(&self, overlay: &Overlay) -> u64 {
        self.blocks.iter().map(|block| overlay.read(block.subject).amount).max().unwrap_or(0)
    }

    pub fn find(&self, subject: Subject) -> Option<usize> {
        self.blocks.iter().position(|block| block.subject == subject)
    }
}
