//! Finds where to cut off blockers that come before all of a model's layers, or after them.

use foldhash::HashSet;

use super::{Conversion, RefusedNode};
use crate::graph::{Body, Node, NodeId, Port};
use crate::sort::SharedSort;
use crate::tensor::DType;

/// A cut through more tensors than this is no help.
const WIDEST: usize = 4;

/// What `extract` would be given to leave some blockers out.
#[derive(Debug, Default)]
pub(in crate::check) struct Cut {
    /// The new inputs, if there are blockers before the layers.
    pub inputs: Vec<Port>,
    /// The new outputs, if there are blockers after them.
    pub outputs: Vec<Port>,
    /// The blockers that it leaves out.
    pub removed: HashSet<NodeId>,
}

impl Conversion<'_> {
    /// The cut around the layers, in the body that holds them.
    pub(in crate::check) fn cut(&self, blockers: &[RefusedNode]) -> Cut {
        let graph = &self.shapes.model().graph;
        let has_layers = graph.bodies_leading_to(|op| op.traits.category.is_heavy());
        let is_layer = |node: &Node| {
            node.category().is_heavy()
                || (node.class().call().is_some()
                    && node.kind().callees().iter().any(|id| has_layers[id.index()]))
        };
        let layers_in = |body: Body| -> Vec<_> {
            body.nodes().filter(|node| self.needed.has(node.id()) && is_layer(node)).map(Node::id).collect()
        };
        let mut cut = Cut::default();
        // Exports wrap the model in calls, and the first blocker shows which of those to cut in.
        let callers = |id: &NodeId| self.needed.callers(graph.node(*id).body().id()).first().copied();
        let outwards = |id| std::iter::successors(Some(id), callers).take(graph.bodies().len());
        let is_beside_layers = |id: &NodeId| has_layers[graph.node(*id).body().id().index()];
        let Some(first) = blockers.first().and_then(|first| outwards(first.node).find(is_beside_layers))
        else {
            return cut;
        };
        let body = graph.node(first).body();
        let layers = layers_in(body);
        let before_layers = self.spread(layers.clone(), false);
        let after_layers = self.spread(layers, true);
        let mut early = Vec::new();
        let mut late = Vec::new();
        for blocker in blockers {
            match outwards(blocker.node).find(|id| body.ids().contains(&id.index())) {
                Some(id) if before_layers.contains(&id) == after_layers.contains(&id) => {}
                Some(id) if before_layers.contains(&id) => early.push((blocker.node, id)),
                Some(id) => late.push((blocker.node, id)),
                None => {}
            }
        }
        for (side, is_late, ports) in [(early, false, &mut cut.inputs), (late, true, &mut cut.outputs)] {
            let part = self.spread(side.iter().map(|found| found.1).collect(), is_late);
            *ports = self.border(body, &part, is_late);
            cut.removed.extend(side.iter().map(|found| found.0).filter(|_| !ports.is_empty()));
        }
        cut
    }

    /// These nodes, and the needed ones after them or before them.
    fn spread(&self, mut pending: Vec<NodeId>, is_forward: bool) -> HashSet<NodeId> {
        let mut found = HashSet::default();
        while let Some(id) = pending.pop() {
            let node = self.shapes.model().graph.node(id);
            match self.needed.has(id) && found.insert(id) {
                true if is_forward => pending.extend(node.consumers().iter().map(|edge| edge.node)),
                true => pending.extend(node.data_inputs().filter_map(Port::source)),
                false => {}
            }
        }
        found
    }

    /// The varying tensors that enter a part or leave it, unless they are too many or cannot be fed.
    fn border(&self, body: Body, part: &HashSet<NodeId>, is_entering: bool) -> Vec<Port> {
        let readers = body
            .nodes()
            .filter(|node| self.needed.has(node.id()) && part.contains(&node.id()) == is_entering);
        let crosses = |port: &Port| {
            port.source()
                .zip(port.slot())
                .is_some_and(|(id, slot)| part.contains(&id) != is_entering && !self.is_constant(id, slot))
        };
        let mut ports: Vec<_> = readers.flat_map(Node::data_inputs).filter(crosses).collect();
        ports.shared_sort();
        ports.dedup();
        let is_numbers =
            |port: &Port| body.graph().dtype(*port).is_some_and(|dtype: DType| dtype.width().is_some());
        if ports.len() <= WIDEST && ports.iter().all(is_numbers) { ports } else { Vec::new() }
    }
}
