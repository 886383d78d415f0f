//! The tensors between which a model is converted.

use crate::catalog::Converter;
use crate::format::{Model, signature_tensors};
use crate::graph::Port;

/// What is fed and fetched.
#[derive(Debug, Default)]
pub(crate) struct Ends {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
}

impl Ends {
    /// How many of a model's signatures are converted, of which the default one comes first.
    pub fn signatures_taken(converter: Converter) -> usize {
        if converter == Converter::Tflite { usize::MAX } else { 1 }
    }

    /// Those of the signatures that the converter takes by default, or else the graph's own.
    pub fn new(model: &Model, converter: Converter) -> Self {
        let graph = &model.graph;
        let mut ends = Self::default();
        let ports = |side| {
            signature_tensors(side).into_iter().filter_map(|end| {
                let (node, slot) = graph.find_tensor(&end.tensor)?;
                Some(Port::new(node.id(), slot.unwrap_or(0)))
            })
        };
        for (_, signature) in model.signatures().take(Self::signatures_taken(converter)) {
            ends.inputs.extend(ports(&signature.inputs));
            ends.outputs.extend(ports(&signature.outputs));
        }
        if model.signatures().next().is_none() {
            let roles = graph.roles();
            ends.inputs.extend(roles.inputs.iter().map(|&id| Port::new(id, 0)));
            for &id in &roles.outputs {
                let slots = graph.node(id).output_count().unwrap_or(1).clamp(1, crate::ops::MOST_OUTPUTS);
                ends.outputs.extend((0..slots).map(|slot| Port::new(id, slot)));
            }
        }
        ends
    }
}
