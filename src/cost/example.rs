//! The shapes of the inputs when a model is given one example.

use foldhash::HashMap;

use crate::format::signature_tensors;
use crate::graph::Port;
use crate::infer::Inference;
use crate::ops::MOST_OUTPUTS;
use crate::tensor::{Dim, Shape};

/// The inputs that `results` need and whose first dim is open, with that dim set to 1. Give them to
/// [`Inference::with_given`]. It is empty if there is no open batch.
pub fn one_example(shapes: &Inference, results: &[Port]) -> Vec<(Port, Shape)> {
    let model = shapes.model();
    let graph = &model.graph;
    // A signature may state more than its placeholder does, and may feed any tensor.
    let signature_inputs = model.signatures().flat_map(|(_, def)| signature_tensors(&def.inputs));
    let mut stated: HashMap<_, _> = signature_inputs
        .filter_map(|input| {
            let (node, slot) = graph.find_tensor(&input.tensor)?;
            Some((Port::new(node.id(), slot.unwrap_or(0)), input.shape))
        })
        .collect();
    for node in graph.input_nodes() {
        for slot in 0..node.output_count().unwrap_or(1).min(MOST_OUTPUTS) {
            stated.entry(Port::new(node.id(), slot)).or_insert(Shape::UNKNOWN);
        }
    }
    let needed = graph.needed_by(results.iter().filter_map(|port| port.source()), |_| false);
    stated.retain(|port, _| port.source().is_some_and(|node| needed[node.index()]));
    let with_one_example = |(port, stated): (Port, Shape)| {
        let inferred = shapes.shape(port);
        let shape = inferred.merge(&stated).unwrap_or(inferred);
        let [Dim::Unknown, rest @ ..] = shape.dims()? else { return None };
        // A lone image has no batch.
        let is_height = |dim: &Dim| dim.to_string().ends_with("height");
        if rest.len() == 2 && shapes.named_shape(port).dims().and_then(<[_]>::first).is_some_and(is_height) {
            return None;
        }
        Some((port, [Dim::Known(1)].iter().chain(rest).copied().collect()))
    };
    stated.into_iter().filter_map(with_one_example).collect()
}
