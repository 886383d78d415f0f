//! Edges in the other direction, indexed when first asked for.

use super::{Graph, Node, NodeId, Port};

/// Where an edge ends: one input of a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Use {
    /// The consumer.
    pub node: NodeId,
    /// The position in its [`Node::inputs`].
    pub input: u32,
}

pub(super) struct Consumers {
    bounds: Vec<u32>,
    uses: Vec<Use>,
}

/// Sorts items into `groups` numbered groups, keeping their order. Group `i` lies between bounds
/// `i` and `i + 1`.
pub(super) fn group<T: Copy>(
    groups: usize,
    items: impl Iterator<Item = (usize, T)> + Clone,
    filler: T,
) -> (Vec<u32>, Vec<T>) {
    // Each count starts two places on, so that filling shifts it into place.
    let mut bounds = vec![0u32; groups + 2];
    items.clone().for_each(|(group, _)| bounds[group + 2] += 1);
    (2..bounds.len()).for_each(|index| bounds[index] += bounds[index - 1]);
    let mut sorted = vec![filler; bounds[groups + 1] as usize];
    items.for_each(|(group, item)| {
        let next = &mut bounds[group + 1];
        sorted[*next as usize] = item;
        *next += 1;
    });
    (bounds, sorted)
}

impl Consumers {
    fn index(graph: &Graph) -> Self {
        let edges = graph.nodes().flat_map(|node| {
            let inputs = node.inputs().iter().zip(0..);
            inputs.filter_map(move |(port, input)| {
                Some((port.source()?.index(), Use { node: node.id(), input }))
            })
        });
        let (bounds, uses) = group(graph.len(), edges, Use { node: NodeId(0), input: 0 });
        Self { bounds, uses }
    }
}

impl<'g> Node<'g> {
    /// Every data and control edge that leaves it, in the order of the consumers.
    #[inline]
    pub fn consumers(self) -> &'g [Use] {
        let all = self.graph().consumers.get_or_init(|| Consumers::index(self.graph()));
        let bounds = &all.bounds[self.id().index()..][..2];
        &all.uses[bounds[0] as usize..bounds[1] as usize]
    }
}

impl Graph {
    /// The port that an edge starts from.
    #[inline]
    pub fn port_of(&self, edge: Use) -> Port {
        self.node(edge.node).inputs()[edge.input as usize]
    }
}
