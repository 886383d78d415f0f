//! Pairs the nodes of two bodies: by name, and those left over by their place in the graph.

use foldhash::HashMap;

use super::identity::{KindHashes, SEED_GENERATOR, hash};
use crate::graph::{Body, Node, NodeId};
use crate::task::side_by_side;

/// Which node of one body is which of the other. Side 0 is the old one.
pub struct Matching<'g> {
    pub bodies: [Body<'g>; 2],
    partners: [Vec<Option<NodeId>>; 2],
    starts: [usize; 2],
}

/// What an unpaired node is like, going by itself and by what is around it.
#[derive(Clone, Copy, Default)]
struct Surroundings {
    op: u64,
    has_consumers: bool,
    /// Of its content and all that feeds it.
    above: u64,
    /// Of its op and all that it feeds.
    below: u64,
}

impl<'g> Matching<'g> {
    pub fn new(bodies: [Body<'g>; 2], kind_hashes: &[KindHashes; 2]) -> Self {
        let [old, new] = bodies;
        let partners = bodies.map(|body| vec![None; body.ids().len()]);
        let mut matching = Self { bodies, partners, starts: bodies.map(|body| body.ids().start) };
        // Arguments are named after serial numbers, and are bound by position anyway.
        if old.arguments().len() == new.arguments().len() {
            old.arguments().zip(new.arguments()).for_each(|(a, b)| matching.pair(a.id(), b.id()));
        }
        // A seed's number may be another seed's in the other model, so its place goes before its name.
        let has_seeds = old.name().is_none() && old.graph().functions().len() > 0;
        matching.pair_by_name(|name| !(has_seeds && name.contains(SEED_GENERATOR)));
        if [0, 1].iter().all(|&side| matching.unpaired(side).next().is_some()) {
            matching.pair_by_place(kind_hashes);
            if has_seeds {
                matching.pair_by_name(|name| name.contains(SEED_GENERATOR));
            }
        }
        matching
    }

    /// The node on the other side that is paired with one on `side`.
    #[inline]
    pub fn partner(&self, side: usize, node: NodeId) -> Option<NodeId> {
        *self.partners[side].get(node.index().checked_sub(self.starts[side])?)?
    }

    /// What the old body's node of this name is called in the new one; any other name as it is.
    pub fn new_name<'a>(&'a self, old: &'a str) -> &'a str {
        let partner = self.bodies[0].find(old).and_then(|node| self.partner(0, node.id()));
        partner.map_or(old, |id| self.bodies[1].graph().node(id).name())
    }

    /// The nodes of one side that have no partner.
    pub fn unpaired(&self, side: usize) -> impl Iterator<Item = Node<'g>> + '_ {
        let body = self.bodies[side];
        body.nodes().chain(body.arguments()).filter(move |node| self.partner(side, node.id()).is_none())
    }

    /// Each pair, in the order of the new body.
    pub fn pairs(&self) -> impl Iterator<Item = [Node<'g>; 2]> + '_ {
        let [old, new] = self.bodies;
        new.arguments()
            .chain(new.nodes())
            .filter_map(move |node| Some([old.graph().node(self.partner(1, node.id())?), node]))
    }

    fn pair_by_name(&mut self, is_due: impl Fn(&str) -> bool) {
        let [old, new] = self.bodies;
        let mut in_step = new.nodes();
        for node in old.nodes().chain(old.arguments()) {
            let twin =
                in_step.next().filter(|twin| twin.name() == node.name()).or_else(|| new.find(node.name()));
            if let Some(twin) =
                twin.filter(|twin| twin.is_argument() == node.is_argument() && is_due(node.name()))
            {
                self.pair(node.id(), twin.id());
            }
        }
    }

    fn pair(&mut self, old: NodeId, new: NodeId) {
        if self.partner(0, old).is_none() && self.partner(1, new).is_none() {
            self.partners[0][old.index() - self.starts[0]] = Some(new);
            self.partners[1][new.index() - self.starts[1]] = Some(old);
        }
    }

    fn surroundings(&self, side: usize, kind_hashes: &KindHashes) -> Vec<Surroundings> {
        let body = self.bodies[side];
        let start = self.starts[side];
        let graph = body.graph();
        let mut order = body.order();
        order.sorted.append(&mut order.stuck);
        order.sorted.retain(|&id| self.partner(side, id).is_none());
        let mut surroundings = vec![Surroundings::default(); body.ids().len()];
        // A paired node is known on both sides by its old id.
        for id in body.ids().map(NodeId::new) {
            if let Some(partner) = self.partner(side, id) {
                let known = hash(if side == 0 { id } else { partner });
                surroundings[id.index() - start] =
                    Surroundings { above: known, below: known, ..Surroundings::default() };
            }
        }
        // Each edge's source, and what tells the edge apart. Back edges would make the result depend on the order.
        let edges = |node: Node<'g>| {
            let is_merge = node.is_merge();
            node.inputs().iter().enumerate().filter_map(move |(position, port)| {
                let source = port.source().filter(|&id| !is_merge || !graph.node(id).is_next_iteration())?;
                Some((source, port.slot().map(|slot| (position, slot))))
            })
        };
        for node in order.sorted.iter().map(|&id| graph.node(id)) {
            let hashes = kind_hashes.of(node.kind());
            let inputs =
                edges(node).map(|(source, edge)| hash((surroundings[source.index() - start].above, edge)));
            let above = hash((hashes.content, inputs.fold(0, u64::wrapping_add)));
            surroundings[node.id().index() - start] =
                Surroundings { op: hashes.op, above, ..Surroundings::default() };
        }
        let paired = body.ids().map(NodeId::new).filter(|&id| self.partner(side, id).is_some());
        for id in paired.chain(order.sorted.iter().rev().copied()) {
            let own = &mut surroundings[id.index() - start];
            if self.partner(side, id).is_none() {
                own.has_consumers = own.below != 0;
                own.below = hash((own.op, own.below));
            }
            let below = own.below;
            for (source, edge) in edges(graph.node(id)).filter(|edge| self.partner(side, edge.0).is_none()) {
                let sum = &mut surroundings[source.index() - start].below;
                *sum = sum.wrapping_add(hash((below, edge)));
            }
        }
        surroundings
    }

    fn pair_by_place(&mut self, [old, new]: &[KindHashes; 2]) {
        let size = self.bodies[0].ids().len();
        let surroundings: [_; 2] =
            side_by_side(size, || self.surroundings(0, old), || self.surroundings(1, new)).into();
        // Nodes alike in both directions cannot be told apart, and pair off in order. One direction
        // is enough where it singles a node out.
        self.pair_alike(&surroundings, |own| hash((own.above, own.below)), false);
        self.pair_alike(&surroundings, |own| own.above, true);
        self.pair_alike(&surroundings, |own| if own.has_consumers { own.below } else { own.above }, true);
    }

    fn pair_alike(
        &mut self,
        surroundings: &[Vec<Surroundings>; 2],
        key: fn(Surroundings) -> u64,
        must_be_unique: bool,
    ) {
        let keyed = |side: usize| -> Vec<(u64, NodeId)> {
            let key_of = |id: NodeId| key(surroundings[side][id.index() - self.starts[side]]);
            self.unpaired(side).map(|node| (key_of(node.id()), node.id())).collect()
        };
        let [old, new] = [0, 1].map(keyed);
        // When a whole graph is renamed, the two lists run in step.
        if !must_be_unique && old.iter().map(|node| node.0).eq(new.iter().map(|node| node.0)) {
            return old.iter().zip(&new).for_each(|(a, b)| self.pair(a.1, b.1));
        }
        let mut groups = HashMap::<u64, [smallvec::SmallVec<NodeId, 2>; 2]>::default();
        for (side, nodes) in [old, new].into_iter().enumerate() {
            nodes.into_iter().for_each(|(key, id)| groups.entry(key).or_default()[side].push(id));
        }
        for [old, new] in groups.into_values() {
            if !must_be_unique || (old.len(), new.len()) == (1, 1) {
                old.into_iter().zip(new).for_each(|(a, b)| self.pair(a, b));
            }
        }
    }
}
