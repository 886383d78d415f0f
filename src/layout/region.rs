//! Picks the boxes and edges that a diagram shows.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::caption::Captioner;
use super::diagram::{Block, Connection};
use super::{Area, Diagram, OpenScopes, Outline, Stroke, Structure};
use crate::catalog::{Category, Class, Flow};
use crate::graph::{Entry, Graph, NodeId, Port};
use crate::sort::SharedSort;
use crate::tensor::Shape;

/// A box with more neighbours than this on one side keeps only the nearest, and counts the rest.
const WIDEST_FAN: usize = 8;
const KEPT_OF_FAN: usize = 3;
/// Going through more edges than this for each layout would be felt.
const WORTH_KEEPING: usize = 2000;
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
    ports: SmallVec<Port, 2>,
}

/// One side of a box.
#[derive(Debug)]
struct Fan {
    /// The links that may be drawn.
    kept: Vec<Link>,
    /// How many there are in all.
    count: usize,
}

type Fans = Arc<[Fan; 2]>;

/// The fans of boxes with very many edges, each with the last view that it was found for.
#[derive(Debug, Default)]
pub(super) struct WideFans(Mutex<HashMap<Entry, (View, Fans)>>);

#[derive(Debug)]
struct Edge {
    pub from: usize,
    pub to: usize,
    pub stroke: Stroke,
    pub ports: SmallVec<Port, 2>,
}

#[derive(Debug)]
struct Member {
    pub entry: Entry,
    /// How many boxes that feed it, and that it feeds, have no edge drawn.
    pub hidden: [usize; 2],
    /// Whether the diagram ends here only for lack of room.
    pub is_cut: bool,
}

#[derive(Debug, Default)]
struct Region {
    pub members: Vec<Member>,
    pub edges: Vec<Edge>,
}

const IN: usize = 0;
const OUT: usize = 1;

struct Finder<'a> {
    outline: &'a Outline,
    view: &'a View,
    fans: HashMap<Entry, Fans>,
}

impl Finder<'_> {
    fn fans(&mut self, entry: Entry) -> Fans {
        if let Some(fans) = self.fans.get(&entry) {
            return fans.clone();
        }
        let wide = || self.outline.wide_fans.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_alike =
            |old: &View| old.open == self.view.open && old.shows_control == self.view.shows_control;
        let known = wide().get(&entry).filter(|(view, _)| is_alike(view)).map(|(_, fans)| fans.clone());
        let fans = known.unwrap_or_else(|| {
            let border = self.outline.border(entry);
            let fans = Arc::new([self.gather(&border.inward, IN), self.gather(&border.outward, OUT)]);
            if border.inward.len() + border.outward.len() > WORTH_KEEPING {
                wide().insert(entry, (self.view.clone(), fans.clone()));
            }
            fans
        });
        self.fans.insert(entry, fans.clone());
        fans
    }

    fn gather(&self, edges: &[(Port, NodeId)], side: usize) -> Fan {
        let graph = self.outline.graph();
        let mut links = Vec::<Link>::new();
        let mut places = HashMap::default();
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
        let count = links.len();
        if count > WIDEST_FAN {
            links.shared_sort_by_key(|link| (link.stroke == Stroke::Control, link.span));
            links = links[..KEPT_OF_FAN].to_vec();
        }
        Fan { kept: links, count }
    }

    /// The links on one side of a box that neither end has folded away. The focus's always stay.
    fn drawn(&mut self, entry: Entry, side: usize) -> Vec<Link> {
        let fans = self.fans(entry);
        let wanted = |link: &&Link| {
            entry == self.view.focus
                || self.fans(link.other)[1 - side].kept.iter().any(|back| back.other == entry)
        };
        fans[side].kept.iter().filter(wanted).cloned().collect()
    }

    /// The boxes nearest to the focus.
    fn spread(&mut self) -> Vec<Entry> {
        let outline = self.outline;
        let view = self.view;
        let is_within = |entry| view.within.is_none_or(|within| outline.holds(within, entry));
        let around = view.within.or(outline.parent(view.focus).map(Entry::Scope));
        let siblings = match around.filter(|_| view.depth.is_none()) {
            Some(Entry::Scope(scope)) => outline.graph().scopes().children(scope),
            _ => &[],
        };
        let siblings = siblings.iter().filter(|&&entry| outline.shown(entry) > 0);
        let siblings = siblings.take(MOST_SIBLINGS.max(view.most_boxes));
        let mut found = Vec::new();
        let mut seen = foldhash::HashSet::default();
        for seed in [view.focus].into_iter().chain(siblings.filter_map(|&at| outline.box_for(at, &view.open)))
        {
            if found.len() >= view.most_boxes {
                break;
            } else if seen.contains(&seed) {
                continue;
            }
            let mut queued = vec![seed];
            let mut pending = BinaryHeap::from([Reverse((0, 0))]);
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
        let mut finder = Finder { outline, view, fans: HashMap::default() };
        let mut entries = finder.spread();
        // The same boxes should give the same picture, whichever of them was the focus.
        entries.shared_sort_by_cached_key(|&entry| {
            outline.nodes_in(entry).next().map(|node| (!node.is_argument(), node.id()))
        });
        let places: HashMap<_, _> = entries.iter().copied().zip(0..).collect();
        let mut region = Self::default();
        let mut joined = foldhash::HashSet::default();
        for (place, &entry) in entries.iter().enumerate() {
            let hidden = finder.fans(entry).each_ref().map(|fan| fan.count);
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

impl Diagram {
    /// Lays a view out. `shape_of` gives `None` for a shape that is not worked out yet.
    pub fn new(
        outline: &Outline,
        structure: Option<&Structure>,
        view: &View,
        shape_of: &dyn Fn(Port) -> Option<Shape>,
    ) -> Self {
        let pending = RefCell::new(Vec::new());
        let shape_of = |port| {
            outline.dumped_shape(port).cloned().or_else(|| shape_of(port)).unwrap_or_else(|| {
                pending.borrow_mut().push(port);
                Shape::UNKNOWN
            })
        };
        let region = Region::find(outline, view);
        let captioner =
            Captioner { outline, structure, shape_of: &shape_of, base: base_scope(outline, view, &region) };
        let block = |&Member { entry, hidden, is_cut }: &Member| Block {
            subject: entry.into(),
            area: Area::default(),
            caption: captioner.caption(entry),
            hidden,
            is_cut,
        };
        let connection = |edge: &Edge| {
            let bare = Connection::new(edge.from, edge.to, edge.stroke);
            if view.is_compact {
                return bare;
            }
            let note = note(outline.graph(), region.members[edge.from].entry, edge);
            Connection { shapes: edge.ports.iter().map(|&port| shape_of(port)).collect(), note, ..bare }
        };
        let blocks = region.members.iter().map(block).collect();
        let connections = region.edges.iter().map(connection).collect();
        Self { pending: pending.take(), ..Self::arrange(blocks, connections, view.is_compact, view.width) }
    }
}
