//! What a run shows of a model's layers: where the time goes, and where two models part.

mod pairing;
mod parting;
mod profile;

use foldhash::HashMap;
pub(crate) use parting::error_text;
pub use parting::{Cause, Distance, LayerDistance, OutputDistance, Parting, Trial, part};
pub use profile::{LayerProfile, OpProfile, Profile, Values, profile};
use smallvec::SmallVec;

use crate::anatomy::{Anatomy, LayerId};
use crate::eval::{Event, Instance, Outputs};
use crate::graph::{Graph, NodeId, Port};
use crate::ops;
use crate::tensor::Tensor;

/// Finds the layer that a running op belongs to.
struct LayerIndex<'a> {
    graph: &'a Graph,
    /// A node of a function that is called several times is in a layer for each call.
    by_node: HashMap<NodeId, SmallVec<LayerId, 1>>,
    /// The slot at which a node gives some layer's main output.
    by_output: HashMap<Instance, SmallVec<(usize, LayerId), 1>>,
}

impl<'a> LayerIndex<'a> {
    fn new(anatomy: &'a Anatomy) -> Self {
        let mut index = Self {
            graph: &anatomy.model().graph,
            by_node: HashMap::default(),
            by_output: HashMap::default(),
        };
        for (id, layer) in anatomy.layers() {
            anatomy.nodes(id).for_each(|node| index.by_node.entry(node).or_default().push(id));
            if let Some(output) = layer.main_output()
                && let Some((node, slot)) = output.port.source().zip(output.port.slot())
            {
                index.by_output.entry(Instance { node, call: output.call }).or_default().push((slot, id));
            }
        }
        index
    }

    fn layer(&self, event: Event) -> Option<LayerId> {
        let layers = self.by_node.get(&event.within.node)?;
        Some(layers[event.within.call % layers.len()])
    }

    /// The layers whose main outputs an op has just made, each with its real values.
    fn finished(&self, event: Event, outputs: &Outputs) -> Vec<(LayerId, Tensor)> {
        let slots = self.by_output.get(&event.within).filter(|_| event.node == event.within.node);
        let values = |&(slot, layer): &(usize, LayerId)| {
            Some((layer, ops::real_values(self.graph, Port::new(event.node, slot), (*outputs.get(slot)?)?)))
        };
        slots.into_iter().flatten().filter_map(values).collect()
    }

    /// The layer whose main output this feed is, with its real values.
    fn fed(&self, (port, tensor): &(Port, Tensor)) -> Option<(LayerId, Tensor)> {
        let slots = self.by_output.get(&Instance { node: port.source()?, call: 0 })?;
        let &(_, layer) = slots.iter().find(|found| Some(found.0) == port.slot())?;
        Some((layer, ops::real_values(self.graph, *port, tensor)))
    }
}

#[cfg(test)]
mod tests;
