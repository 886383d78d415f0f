//! Chooses the boxes, frames and arrows that show part of a graph.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::graph::{Entry, Graph, Node, NodeId, Port, ScopeId};
use crate::infer::Inference;
use crate::report::counted;
use crate::sort::SharedSort;

/// The most levels of scopes, or steps from a node, that can be asked for.
pub const DEEPEST: usize = 64;
/// About as many boxes as fit a page, and keep Mermaid under its limit of 500 edges.
const READABLE: usize = 100;
/// More neighbours outside a scope than this share one box on each side.
const MOST_OUTSIDERS: usize = 16;
/// In a crowded scope, this many nodes or scopes that are alike share a box.
const SEVERAL: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Op,
    /// An input or a stored value.
    Source,
    /// A scope that is not opened, or many nodes of one op.
    Scope,
    /// The node that was asked for.
    Focus,
    /// What lies beyond the part that is shown.
    Outside,
}

pub struct Box {
    /// Its name, and under that its op or its size, unless the name says as much.
    pub lines: Vec<String>,
    pub role: Role,
}

pub struct Arrow {
    pub from: usize,
    pub to: usize,
    /// Empty for a control edge.
    pub label: String,
}

/// The boxes in order, with the frames of open scopes around them.
pub enum Mark {
    Box(usize),
    Open(String),
    Close,
}

#[derive(Default)]
pub struct Picture {
    pub boxes: Vec<Box>,
    pub marks: Vec<Mark>,
    pub arrows: Vec<Arrow>,
}

/// The box that shows each node, by node index.
type Owners = Vec<Option<u32>>;

fn role(node: Node) -> Role {
    if node.data_inputs().next().is_none() && node.output_count() != Some(0) {
        Role::Source
    } else {
        Role::Op
    }
}

/// Every node at or under these entries.
fn members(graph: &Graph, mut pending: Vec<Entry>) -> impl Iterator<Item = NodeId> {
    std::iter::from_fn(move || {
        loop {
            match pending.pop()? {
                Entry::Node(id) => return Some(id),
                Entry::Scope(scope) => pending.extend(graph.scopes().children(scope)),
            }
        }
    })
}

fn op_line(node: Node) -> String {
    match node.kind().called_names().as_slice() {
        [callee] if *callee != node.op() => format!("{} {callee}", node.op()),
        _ => node.op().into(),
    }
}

impl Picture {
    pub fn add(&mut self, name: &str, detail: String, role: Role) -> Option<u32> {
        self.marks.push(Mark::Box(self.boxes.len()));
        let detail = Some(detail).filter(|detail| detail != name);
        self.boxes.push(Box { lines: [name.into()].into_iter().chain(detail).collect(), role });
        Some(self.boxes.len() as u32 - 1)
    }

    /// What is in a scope, with `depth` levels shown.
    pub fn of_scope(graph: &Graph, scope: ScopeId, depth: Option<usize>, shapes: &Inference) -> Self {
        let mut picture = Self::default();
        let mut owners = vec![None; graph.len()];
        if depth.is_none() && graph.scopes().children(scope).len() > 2 * READABLE {
            picture.fold_by_op(graph, scope, &mut owners);
            picture.fold_by_word(graph, scope, &mut owners);
        }
        picture.open(graph, scope, depth.unwrap_or_else(|| readable_depth(graph, scope)), &mut owners);
        let body = graph.body(graph.scopes().body(scope));
        let is_inside = |id: NodeId| owners[id.index()].is_some();
        let mut feeding = Vec::new();
        let mut fed = Vec::new();
        for node in body.nodes() {
            match is_inside(node.id()) {
                true => feeding.extend(node.sources().filter(|&id| !is_inside(id))),
                false => fed.extend(node.sources().any(is_inside).then(|| node.id())),
            }
        }
        let inner = picture.boxes.len();
        for mut outsiders in [feeding, fed] {
            outsiders.shared_sort();
            outsiders.dedup();
            outsiders.retain(|id| owners[id.index()].is_none());
            picture.add_outsiders(graph, &outsiders, &mut owners);
        }
        picture.connect(body.nodes(), &owners, inner, shapes);
        picture
    }

    fn add_outsiders(&mut self, graph: &Graph, outsiders: &[NodeId], owners: &mut Owners) {
        let is_crowd = outsiders.len() > MOST_OUTSIDERS;
        let shared = is_crowd
            .then(|| self.add("elsewhere", counted(outsiders.len(), "node"), Role::Outside))
            .flatten();
        for node in outsiders.iter().map(|&id| graph.node(id)) {
            owners[node.id().index()] =
                shared.or_else(|| self.add(node.name(), op_line(node), Role::Outside));
        }
    }

    /// Gives the nodes directly in a crowded scope one box for each op that several have.
    fn fold_by_op(&mut self, graph: &Graph, scope: ScopeId, owners: &mut Owners) {
        let mut by_op = vec![Vec::new(); graph.ops().len()];
        for &entry in graph.scopes().children(scope) {
            if let Entry::Node(id) = entry {
                by_op[graph.node(id).kind().op_id().index()].push(id);
            }
        }
        for (op, nodes) in graph.ops().iter().zip(by_op).filter(|group| group.1.len() >= SEVERAL) {
            let owner = self.add(&op.name, counted(nodes.len(), "node"), Role::Scope);
            nodes.iter().for_each(|id| owners[id.index()] = owner);
        }
    }

    /// Gives the scopes in a crowded scope one box for each word that several start with.
    fn fold_by_word(&mut self, graph: &Graph, scope: ScopeId, owners: &mut Owners) {
        let scopes = graph.scopes();
        let mut by_word = BTreeMap::<_, Vec<_>>::new();
        for &entry in scopes.children(scope).iter().filter(|entry| matches!(entry, Entry::Scope(_))) {
            let word = scopes.label(entry).split(|c: char| !c.is_alphabetic()).next();
            by_word.entry(word.unwrap_or_default()).or_default().push(entry);
        }
        for (word, entries) in by_word.into_iter().filter(|group| group.1.len() >= SEVERAL) {
            let owner = self.add(&format!("{word}*/"), counted(entries.len(), "scope"), Role::Scope);
            members(graph, entries).for_each(|id| owners[id.index()] = owner);
        }
    }

    fn open(&mut self, graph: &Graph, scope: ScopeId, depth: usize, owners: &mut Owners) {
        let scopes = graph.scopes();
        for &entry in scopes.children(scope) {
            // A scope that holds one node is shown as that node.
            let (entry, label) = match entry {
                Entry::Scope(inner) if let &[only @ Entry::Node(id)] = scopes.children(inner) => {
                    (only, &graph.node(id).name()[scopes.prefix(scope).len()..])
                }
                _ => (entry, scopes.label(entry)),
            };
            match entry {
                Entry::Node(id) if owners[id.index()].is_some() => {}
                Entry::Node(id) => {
                    owners[id.index()] = self.add(label, op_line(graph.node(id)), role(graph.node(id)))
                }
                Entry::Scope(_)
                    if members(graph, vec![entry]).next().is_some_and(|id| owners[id.index()].is_some()) => {}
                Entry::Scope(inner) if depth > 1 => {
                    self.marks.push(Mark::Open(label.into()));
                    self.open(graph, inner, depth - 1, owners);
                    self.marks.push(Mark::Close);
                }
                Entry::Scope(inner) => {
                    let owner = self.add(
                        &format!("{label}/"),
                        counted(scopes.node_count(inner), "node"),
                        Role::Scope,
                    );
                    members(graph, vec![entry]).for_each(|id| owners[id.index()] = owner);
                }
            }
        }
    }

    /// A node with what feeds it and what it feeds, up to `depth` edges away.
    pub fn around(focus: Node, depth: Option<usize>, shapes: &Inference) -> Self {
        const USUAL_DEPTH: usize = 2;
        let graph = focus.graph();
        let mut picture = Self::default();
        let mut owners = vec![None; graph.len()];
        owners[focus.id().index()] = picture.add(focus.name(), op_line(focus), Role::Focus);
        for is_upstream in [true, false] {
            let mut ring = vec![focus.id()];
            for _ in 0..depth.unwrap_or(USUAL_DEPTH) {
                let mut next = Vec::new();
                for node in ring.into_iter().map(|id| graph.node(id)) {
                    match is_upstream {
                        true => next.extend(node.sources()),
                        false => next.extend(node.consumers().iter().map(|edge| edge.node)),
                    }
                }
                let mut seen = HashSet::default();
                next.retain(|&id| owners[id.index()].is_none() && seen.insert(id));
                if depth.is_none() && next.len() > READABLE / 2 {
                    picture.add_outsiders(graph, &next, &mut owners);
                    break;
                }
                for node in next.iter().map(|&id| graph.node(id)) {
                    owners[node.id().index()] = picture.add(node.name(), op_line(node), role(node));
                }
                ring = next;
            }
        }
        picture.connect(focus.body().nodes(), &owners, usize::MAX, shapes);
        picture
    }

    /// Draws one arrow for all the edges between two boxes, if one of them is among the first `inner`.
    fn connect<'g>(
        &mut self,
        nodes: impl Iterator<Item = Node<'g>>,
        owners: &Owners,
        inner: usize,
        shapes: &Inference,
    ) {
        let mut order = Vec::new();
        let mut carried = HashMap::<_, Vec<Port>>::default();
        let mut graph = None;
        for node in nodes {
            let Some(to) = owners[node.id().index()].map(|owner| owner as usize) else { continue };
            graph = Some(node.graph());
            for &port in node.inputs() {
                let Some(from) = port.source().and_then(|id| owners[id.index()]).map(|owner| owner as usize)
                else {
                    continue;
                };
                if (from != to || port.source() == Some(node.id())) && from.min(to) < inner {
                    let ports = carried.entry((from, to)).or_insert_with(|| {
                        order.push((from, to));
                        Vec::new()
                    });
                    ports.extend(Some(port).filter(|port| !port.is_control()));
                }
            }
        }
        for (from, to) in order {
            let mut ports = carried.remove(&(from, to)).unwrap_or_default();
            ports.shared_sort();
            ports.dedup();
            let label = match (ports.as_slice(), graph) {
                ([], _) => String::new(),
                (&[only], Some(graph)) => describe(graph, only, shapes),
                (several, _) => counted(several.len(), "tensor"),
            };
            self.arrows.push(Arrow { from, to, label });
        }
    }
}

fn describe(graph: &Graph, port: Port, shapes: &Inference) -> String {
    let slot = port.slot().filter(|&slot| slot > 0).map(|slot| format!(":{slot}"));
    let shape =
        Some(shapes.named_shape(port)).filter(|shape| shape.rank().is_some()).map(|shape| shape.to_string());
    let dtype = graph.dtype(port).map_or("?".into(), |dtype| dtype.to_string());
    slot.into_iter().chain([dtype]).chain(shape).collect::<Vec<_>>().join(" ")
}

/// The most levels of a scope that make no more than a readable number of boxes; at least one.
fn readable_depth(graph: &Graph, scope: ScopeId) -> usize {
    let mut closed = vec![scope];
    let mut nodes = 0;
    for depth in 0..DEEPEST {
        let entries =
            std::mem::take(&mut closed).into_iter().flat_map(|scope| graph.scopes().children(scope));
        entries.for_each(|entry| match *entry {
            Entry::Node(_) => nodes += 1,
            Entry::Scope(inner) => closed.push(inner),
        });
        if nodes + closed.len() > READABLE {
            return depth.max(1);
        }
    }
    DEEPEST
}
