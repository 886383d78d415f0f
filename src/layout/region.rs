//! Picks the boxes and edges that a diagram shows.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{OpenScopes, Outline, Stroke};
use crate::graph::{Entry, NodeId, Port};

/// A box with more neighbours than this on one side keeps only the nearest, and counts the rest.
const WIDEST_FAN: usize = 8;
const KEPT_OF_FAN: usize = 3;
/// How many of the focus's siblings are tried as starts of further, unconnected pieces.
const MOST_SIBLINGS: usize = 200;

/// What to draw.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct View {
    /// The box to grow the diagram from.
    pub focus: Entry,
    pub open: Arc<OpenScopes>,
    /// Boxes outside this are drawn only where they touch it.
    pub within: Option<Entry>,
    /// The most steps from the focus; without it, unconnected neighbours in the scope are drawn too.
    pub depth: Option<usize>,
    pub most_boxes: usize,
    pub shows_control: bool,
    /// Whether boxes are one line high.
    pub is_compact: bool,
    /// The width into which unconnected pieces are packed.
    pub width: usize,
}

/// All the edges between one box and another.
#[derive(Debug, Clone)]
struct Link {
    other: Entry,
    stroke: Stroke,
    /// The rows that it would span if all the graph were drawn.
    span: u32,
    /// The first two distinct tensors.
    ports: SmallVec<[Port; 2]>,
}

#[derive(Debug)]
pub(super) struct Edge {
    pub from: usize,
    pub to: usize,
    pub stroke: Stroke,
    pub ports: SmallVec<[Port; 2]>,
}

#[derive(Debug)]
pub(super) struct Member {
    pub entry: Entry,
    /// How many boxes that feed it, and that it feeds, have no edge drawn.
    pub hidden: [usize; 2],
    /// Whether the diagram ends here only for lack of room.
    pub is_cut: bool,
}

#[derive(Debug, Default)]
pub(super) struct Region {
    pub members: Vec<Member>,
    pub edges: Vec<Edge>,
}

const IN: usize = 0;
const OUT: usize = 1;

struct Finder<'a> {
    outline: &'a Outline,
    view: &'a View,
    links: HashMap<Entry, Rc<[Vec<Link>; 2]>>,
}

fn kept(links: &[Link]) -> &[Link] {
    if links.len() > WIDEST_FAN { &links[..KEPT_OF_FAN] } else { links }
}

impl Finder<'_> {
    fn links(&mut self, entry: Entry) -> Rc<[Vec<Link>; 2]> {
        if let Some(links) = self.links.get(&entry) {
            return links.clone();
        }
        let border = self.outline.border(entry);
        let links = Rc::new([self.gather(&border.inward, IN), self.gather(&border.outward, OUT)]);
        self.links.insert(entry, links.clone());
        links
    }

    fn gather(&self, edges: &[(Port, NodeId)], side: usize) -> Vec<Link> {
        let graph = self.outline.graph();
        let (mut links, mut places) = (Vec::<Link>::new(), HashMap::default());
        // Data goes first, so that it is what a mixed link is drawn as.
        let data = edges.iter().filter(|edge| !edge.0.is_control());
        let control = edges.iter().filter(|edge| edge.0.is_control() && self.view.shows_control);
        for &(port, consumer) in data.chain(control) {
            let Some(source) = port.source() else { continue };
            let other = self.outline.box_of(if side == IN { source } else { consumer }, &self.view.open);
            let place = *places.entry(other).or_insert_with(|| {
                let stroke = match (port.is_control(), graph.node(source).is_next_iteration()) {
                    (true, _) => Stroke::Control,
                    (_, true) => Stroke::Back,
                    _ => Stroke::Data,
                };
                let span = self.outline.span(source, consumer);
                links.push(Link { other, stroke, span, ports: SmallVec::new() });
                links.len() - 1
            });
            let ports = &mut links[place].ports;
            if !port.is_control() && ports.len() < 2 && !ports.contains(&port) {
                ports.push(port);
            }
        }
        if links.len() > WIDEST_FAN {
            links.sort_by_key(|link| (link.stroke == Stroke::Control, link.span));
        }
        links
    }

    /// The links on one side of a box that neither end has folded away. The focus's always stay.
    fn drawn(&mut self, entry: Entry, side: usize) -> Vec<Link> {
        let links = self.links(entry);
        let wanted = |link: &&Link| {
            entry == self.view.focus
                || kept(&self.links(link.other)[1 - side]).iter().any(|back| back.other == entry)
        };
        kept(&links[side]).iter().filter(wanted).cloned().collect()
    }

    /// The boxes nearest to the focus.
    fn spread(&mut self) -> Vec<Entry> {
        let (outline, view) = (self.outline, self.view);
        let is_within = |entry| view.within.is_none_or(|within| outline.holds(within, entry));
        let around = view.within.or(outline.parent(view.focus).map(Entry::Scope));
        let siblings = match around.filter(|_| view.depth.is_none()) {
            Some(Entry::Scope(scope)) => outline.graph().scopes().children(scope),
            _ => &[],
        };
        let siblings = siblings.iter().filter(|&&entry| outline.shown(entry) > 0);
        let siblings = siblings.take(MOST_SIBLINGS.max(view.most_boxes));
        let (mut found, mut seen) = (Vec::new(), foldhash::HashSet::default());
        for seed in [view.focus].into_iter().chain(siblings.filter_map(|&at| outline.box_for(at, &view.open)))
        {
            if found.len() >= view.most_boxes {
                break;
            } else if seen.contains(&seed) {
                continue;
            }
            let (mut queued, mut pending) = (vec![seed], BinaryHeap::from([Reverse((0, 0))]));
            let mut expanded = foldhash::HashSet::default();
            while let Some(Reverse((distance, at))) = pending.pop().filter(|_| found.len() < view.most_boxes)
            {
                let entry = queued[at];
                found.extend(seen.insert(entry).then_some(entry));
                let is_near = view.depth.is_none_or(|depth| distance < depth);
                if !is_near || !is_within(entry) || !expanded.insert(entry) {
                    continue;
                }
                for link in [IN, OUT].map(|side| self.drawn(entry, side)).into_iter().flatten() {
                    if entry == view.focus && found.len() < view.most_boxes {
                        found.extend(seen.insert(link.other).then_some(link.other));
                    }
                    // A shortcut counts as long as what it skips, so that blocks are drawn whole.
                    let cost = if view.depth.is_some() { 1 } else { link.span as usize };
                    pending.push(Reverse((distance + cost, queued.len())));
                    queued.push(link.other);
                }
            }
        }
        found
    }
}

impl Region {
    pub fn find(outline: &Outline, view: &View) -> Self {
        let mut finder = Finder { outline, view, links: HashMap::default() };
        let mut entries = finder.spread();
        // The same boxes should give the same picture, whichever of them was the focus.
        entries.sort_by_cached_key(|&entry| {
            outline.nodes_in(entry).next().map(|node| (!node.is_argument(), node.id()))
        });
        let places: HashMap<_, _> = entries.iter().copied().zip(0..).collect();
        let (mut region, mut joined) = (Self::default(), foldhash::HashSet::default());
        for (place, &entry) in entries.iter().enumerate() {
            let hidden = finder.links(entry).each_ref().map(Vec::len);
            let mut is_cut = false;
            for side in [IN, OUT] {
                for Link { other, stroke, ports, .. } in finder.drawn(entry, side) {
                    let Some(&other) = places.get(&other) else {
                        is_cut = true;
                        continue;
                    };
                    let (from, to) = if side == IN { (other, place) } else { (place, other) };
                    if joined.insert((from, to)) {
                        region.edges.push(Edge { from, to, stroke, ports });
                    }
                }
            }
            region.members.push(Member { entry, hidden, is_cut });
        }
        for edge in &region.edges {
            region.members[edge.from].hidden[OUT] -= 1;
            region.members[edge.to].hidden[IN] -= 1;
        }
        region
    }

    /// The members of each connected piece, the largest piece first.
    pub fn pieces(&self) -> Vec<Vec<usize>> {
        let mut near = vec![Vec::new(); self.members.len()];
        for edge in &self.edges {
            near[edge.from].push(edge.to);
            near[edge.to].push(edge.from);
        }
        let (mut seen, mut pieces) = (vec![false; near.len()], Vec::new());
        for first in 0..near.len() {
            let (mut piece, mut pending) = (Vec::new(), vec![first]);
            while let Some(member) = pending.pop() {
                if !std::mem::replace(&mut seen[member], true) {
                    piece.push(member);
                    pending.extend(&near[member]);
                }
            }
            piece.sort_unstable();
            pieces.extend(Some(piece).filter(|piece| !piece.is_empty()));
        }
        pieces.sort_by_key(|piece| std::cmp::Reverse(piece.len()));
        pieces
    }
}
