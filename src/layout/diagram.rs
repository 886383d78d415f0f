//! A laid-out diagram: boxes, wires and labels, and the ways to walk among them.

use std::cell::RefCell;

use unicode_width::UnicodeWidthStr;

use super::caption::{Caption, Captioner};
use super::layers::{Hop, Layers};
use super::place::{Extent, columns};
use super::region::{Edge, Region};
use super::route::{Boxes, PIN_PITCH, route};
use super::{Outline, View, dims_label, shorten};
use crate::catalog::{Category, Class, Flow};
use crate::graph::{Entry, Graph, Port};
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

/// A box: a node, or a closed scope.
#[derive(Debug, Clone)]
pub(crate) struct Block {
    pub entry: Entry,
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

/// A direction on the screen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Heading {
    Up,
    Down,
    Left,
    Right,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Diagram {
    pub blocks: Vec<Block>,
    pub wires: Vec<Wire>,
    pub width: i32,
    pub height: i32,
    /// The tensors whose shapes were asked for but not yet known.
    pub pending: Vec<Port>,
}

impl Block {
    /// `+12`, for the edges on one side that are not drawn.
    pub(super) fn hidden_label(&self, side: usize) -> String {
        if self.hidden[side] == 0 { String::new() } else { format!("+{}", thousands(self.hidden[side])) }
    }

    /// All that a box of one line says.
    pub(super) fn short_label(&self) -> &str {
        let is_named = matches!(self.entry, Entry::Scope(_)) || self.caption.is_argument;
        if is_named { &self.caption.name } else { &self.caption.title }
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

/// Which output an edge carries, where its source has several.
fn note(graph: &Graph, source: Entry, edge: &Edge) -> String {
    let (Entry::Node(node), [port], Stroke::Data) = (source, &edge.ports[..], edge.stroke) else {
        return String::new();
    };
    let node = graph.node(node);
    match (port.slot(), node.class()) {
        (Some(slot), Class::Flow(Flow::Switch)) if node.output_count() == Some(2) => (slot == 1).to_string(),
        (Some(0), _) if node.category() == Category::Normalization || node.is_merge() => String::new(),
        (Some(slot), _) if slot > 0 || node.output_count() > Some(1) => format!(":{slot}"),
        _ => String::new(),
    }
}

impl Diagram {
    /// Lays a view out. `shape_of` gives `None` for a shape that is not worked out yet.
    pub fn new(outline: &Outline, view: &View, shape_of: &dyn Fn(Port) -> Option<Shape>) -> Self {
        let pending = RefCell::new(Vec::new());
        let shape_of = |port| {
            shape_of(port).unwrap_or_else(|| {
                pending.borrow_mut().push(port);
                Shape::UNKNOWN
            })
        };
        let region = Region::find(outline, view);
        let base = base_scope(outline, view, &region);
        let captioner = Captioner { outline, shape_of: &shape_of, base };
        let mut diagram = Self::default();
        let mut x = 0;
        let mut y = 0;
        for members in region.pieces() {
            let piece = Self::piece(&region, &members, &captioner, view.is_compact);
            if x > 0 && x + piece.width > view.width as i32 {
                (x, y) = (0, diagram.height + PIECE_GAP.1);
            }
            // Small pieces beside a long one would be taken for its inputs.
            let is_long = members.len() > 8;
            let width = piece.width;
            diagram.absorb(piece, x, y);
            x += if is_long { view.width as i32 } else { width + PIECE_GAP.0 };
        }
        Self { pending: pending.take(), ..diagram }
    }

    fn piece(region: &Region, members: &[usize], captioner: &Captioner, is_compact: bool) -> Self {
        let local = |member| members.binary_search(&member).ok();
        let (edges, hops): (Vec<_>, Vec<_>) = (region.edges.iter())
            .filter_map(|edge| {
                Some((edge, Hop { upper: local(edge.from)?, lower: local(edge.to)?, stroke: edge.stroke }))
            })
            .unzip();
        let layers = Layers::new(members.len(), hops.clone());
        let block = |&member: &usize| {
            let super::region::Member { entry, hidden, is_cut } = region.members[member];
            Block { entry, area: Area::default(), caption: captioner.caption(entry), hidden, is_cut }
        };
        let mut blocks: Vec<_> = members.iter().map(block).collect();

        let mut carried = vec![Vec::new(); blocks.len()];
        for (edge, hop) in std::iter::zip(&edges, &hops).filter(|_| !is_compact) {
            carried[hop.upper].extend(edge.ports.iter().map(|&port| edge_label(&(captioner.shape_of)(port))));
        }
        let label = |shapes: &Vec<String>| match shapes
            .iter()
            .filter(|shape| !shape.is_empty())
            .min_by_key(|shape| std::cmp::Reverse(shape.matches('×').count()))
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

        let graph = captioner.outline.graph();
        let note = |(edge, hop): (&&Edge, &Hop)| match is_compact {
            true => String::new(),
            false => note(graph, blocks[hop.upper].entry, edge),
        };
        let notes: Vec<_> = std::iter::zip(&edges, &hops).map(note).collect();
        let mut is_noted = vec![false; layers.hops.len()];
        std::iter::zip(&layers.paths, &notes)
            .for_each(|(path, note)| is_noted[path[path.len() - 1]] = !note.is_empty());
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
        let wires = std::iter::zip(&layers.paths, notes).map(wire).collect();
        let width =
            std::iter::zip(&centres, &extents).map(|(x, extent)| x + extent.right + 2).max().unwrap_or(0);
        Self {
            blocks,
            wires,
            width,
            height: routes.tops[routes.tops.len() - 1] + height,
            pending: Vec::new(),
        }
    }

    fn absorb(&mut self, piece: Self, x: i32, y: i32) {
        let first = self.blocks.len();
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

    pub fn find(&self, entry: Entry) -> Option<usize> {
        self.blocks.iter().position(|block| block.entry == entry)
    }

    /// The blocks that wires join to one, above it or below it.
    fn joined(&self, from: usize, is_down: bool) -> impl Iterator<Item = (usize, Stroke)> {
        let ends = self.wires.iter().map(move |wire| match is_down {
            true => (wire.upper, wire.lower, wire.stroke),
            false => (wire.lower, wire.upper, wire.stroke),
        });
        ends.filter(move |ends| ends.0 == from).map(|ends| (ends.1, ends.2))
    }

    /// The block that a step leads to: up and down along an edge if there is one, else the nearest.
    pub fn step(&self, from: usize, heading: Heading) -> Option<usize> {
        let here = self.blocks[from].area;
        let offset =
            |at: usize| (self.blocks[at].area.centre() - here.centre(), self.blocks[at].area.y - here.y);
        if matches!(heading, Heading::Up | Heading::Down) {
            let cost = |&(at, stroke): &(usize, Stroke)| {
                (stroke != Stroke::Data, offset(at).1.abs(), offset(at).0.abs())
            };
            if let Some((along, _)) = self.joined(from, heading == Heading::Down).min_by_key(cost) {
                return Some(along);
            }
        }
        let cost = |at: usize| {
            let (dx, dy) = offset(at);
            let is_ahead = match heading {
                Heading::Up => dy < 0,
                Heading::Down => dy > 0,
                Heading::Left => dx < -here.width / 2 && dy.abs() <= 16 * here.height,
                Heading::Right => dx > here.width / 2 && dy.abs() <= 16 * here.height,
            };
            is_ahead.then_some((dx.abs() + 12 * dy.abs(), at))
        };
        (0..self.blocks.len()).filter_map(cost).min().map(|(_, at)| at)
    }

    /// Whether there is more to the graph within a few steps of a block than is drawn.
    pub fn ends_near(&self, block: usize, steps: usize) -> bool {
        let mut near = vec![block];
        for _ in 0..steps {
            let next = near.iter().flat_map(|&at| self.joined(at, true).chain(self.joined(at, false)));
            near.extend(next.map(|(at, _)| at).collect::<Vec<_>>());
            near.shared_sort();
            near.dedup();
        }
        let is_stranded = |is_down: bool| {
            self.blocks[block].hidden[usize::from(is_down)] > 0
                && self.joined(block, is_down).next().is_none()
        };
        near.iter().any(|&at| self.blocks[at].is_cut) || is_stranded(true) || is_stranded(false)
    }
}

/// The scope that names are shortened against: the deepest that holds most of the boxes.
fn base_scope<'a>(outline: &'a Outline, view: &View, region: &Region) -> &'a str {
    let mut parents: Vec<_> =
        region.members.iter().filter_map(|member| outline.parent(member.entry)).collect();
    parents.shared_sort();
    let commonest =
        parents.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map(|run| Entry::Scope(run[0]));
    let holds_most = |&scope: &Entry| {
        let inside = region
            .members
            .iter()
            .filter(|member| outline.path(member.entry).starts_with(outline.path(scope)));
        inside.count() * 3 >= region.members.len() * 2
    };
    let mut outwards = std::iter::successors(commonest, |&scope| outline.parent(scope).map(Entry::Scope));
    view.within.or_else(|| outwards.find(holds_most)).map_or("", |scope| outline.path(scope))
}
