//! A Keras file: whether it is whole, and whether its layers and their weights fit together.

use std::io::Read;

use foldhash::HashSet;

use super::{Context, Rule};
use crate::format::keras::{Keras, KerasLayer};
use crate::format::{Role, Warning};
use crate::graph::{NodeId, Port};
use crate::infer::Inference;
use crate::ops::{self, Fault};
use crate::report::counted;
use crate::source::Span;

pub(super) const RULES: &[&Rule] = &[&DAMAGED, &LINK, &BAD_LAYER, &BAD_WEIGHTS, &LOOSE_WEIGHTS];

const DAMAGED: Rule = Rule::error(
    "keras-damaged",
    "A part of a Keras file is damaged or missing",
    "The file was cut short or corrupted after it was written, or a file of weights that belongs beside it is not \
     there. What could be read can still be browsed. Get the model again.",
);

const LINK: Rule = Rule::error(
    "keras-link",
    "HDF5 data refers to another file",
    "Keras never writes such a link. A loader that follows it reads a file of the author's choosing into the weights, \
     and recent releases refuse to. tfscope does not follow it. Do not load this file.",
);

const BAD_LAYER: Rule = Rule::error(
    "keras-layer",
    "A layer does not take its inputs",
    "The layer's settings do not fit the shapes that reach it, so Keras cannot build the model. The configuration was \
     edited, or `--input-shape` asks for a size that the model does not take.",
);

const BAD_WEIGHTS: Rule = Rule::error(
    "keras-weights",
    "A layer's weights do not fit it",
    "The file holds more or fewer weights than the layer's settings call for, or one of another shape, so loading \
     stops. The configuration was edited, or the weights come from another version of the model.",
);

const LOOSE_WEIGHTS: Rule = Rule::warning(
    "keras-loose-weights",
    "Weights belong to no layer",
    "The configuration has no layer for them. Either the model's own code holds them, or a layer was taken out of the \
     configuration, and loading stops at the count.",
);

pub(super) fn check(cx: &mut Context, keras: &Keras, shapes: &Inference) {
    let is_whole = check_file(cx, keras);
    let inputs_are_known =
        || cx.graph.input_nodes().all(|node| shapes.shape(Port::new(node.id(), 0)).rank().is_some());
    // A model that was saved before it was built has no weights yet.
    let is_built = !cx.model.variables().is_empty() || inputs_are_known();
    let has_weights = is_whole && is_built && cx.model.checkpoint().is_some();
    let mut judged = HashSet::default();
    for layer in keras.all_layers() {
        let Some(node) = layer.node else { continue };
        let is_first_call = layer.weights.first().is_none_or(|weight| judged.insert(weight.1));
        let stored = layer.weights.len();
        match layer.expected_weights.filter(|&expected| expected != stored && has_weights && is_first_call) {
            Some(expected) => {
                let expected = counted(expected, "weight");
                let message =
                    format!("Layer '{}' needs {expected}, but the file has {stored} for it", layer.name);
                cx.report(node, BAD_WEIGHTS.finding(message).about(&layer.name));
            }
            None => check_shapes(cx, layer, node, shapes),
        }
    }
    let model = cx.model;
    let weights = model.variables().iter().filter(|variable| variable.role == Role::Weight);
    let loose: Vec<_> = weights.filter(|variable| model.nodes_of(&variable.key).is_empty()).collect();
    if let Some(first) = loose.first().filter(|_| model.format.has_graph && is_whole) {
        let count = counted(loose.len(), "weight");
        cx.report_model(LOOSE_WEIGHTS.finding(format!("No layer takes {count}, such as {}", first.name)));
    }
}

fn crc32(bytes: &Span) -> Option<u32> {
    let mut reader = flate2::CrcReader::new(bytes.reader());
    std::io::copy(&mut reader.by_ref(), &mut std::io::sink()).ok()?;
    Some(reader.crc().sum())
}

/// Gives whether all of it is there.
fn check_file(cx: &mut Context, keras: &Keras) -> bool {
    let warnings = cx.model.warnings.iter();
    let lost =
        warnings.filter(|warning| matches!(warning, Warning::Damaged { .. } | Warning::AbsentWeights { .. }));
    let mut damage: Vec<_> = lost.map(Warning::to_string).collect();
    let stored = keras.members.iter().filter(|_| !cx.options.no_data);
    let corrupt = stored.filter(|member| crc32(&member.bytes).is_some_and(|sum| sum != member.crc32));
    damage.extend(corrupt.map(|member| format!("{} does not match its checksum", member.name)));
    for why in &damage {
        let finding = DAMAGED.finding(format!("The model is not whole: {why}"));
        cx.report_model(finding.about(why).help("get the model again"));
    }
    for link in &keras.links {
        let finding = LINK.finding(format!("The file refers to another: {link}"));
        cx.report_model(finding.about(link).help("do not load it"));
    }
    damage.is_empty() && keras.links.is_empty()
}

fn check_shapes(cx: &mut Context, layer: &KerasLayer, id: NodeId, shapes: &Inference) {
    let node = cx.graph.node(id);
    let inputs: Vec<_> = node.data_inputs().map(|port| shapes.shape(port)).collect();
    let built = match ops::keras::build(node.kind(), &inputs) {
        Ok(built) => built,
        Err(Fault::Unknown) => return,
        Err(fault) => {
            let given = inputs.iter().take(inputs.len().saturating_sub(layer.weights.len()));
            let given: Vec<_> = given.take(8).map(ToString::to_string).collect();
            let message =
                format!("{} '{}' does not take {}: {fault}", layer.class, layer.name, given.join(", "));
            return cx.report(id, BAD_LAYER.finding(message).about(&layer.name));
        }
    };
    for (name, needed) in built.weights {
        let stored = layer.weights.iter().find(|weight| weight.0 == name);
        let stored = stored.map(|weight| shapes.shape(Port::new(weight.1, 0)));
        if let Some(stored) = stored.filter(|stored| stored.merge(&needed).is_none()) {
            let message = format!(
                "Layer '{}' needs a {name} of shape {needed}, but the file's is {stored}",
                layer.name
            );
            cx.report(id, BAD_WEIGHTS.finding(message).about(&layer.name));
        }
    }
}
