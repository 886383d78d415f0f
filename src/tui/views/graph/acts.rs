//! What keys ask of the model beyond the selection: values, cuts, and the next difference.

use foldhash::HashSet;

use super::{Context, Effect, Target};
use crate::anatomy::OpPosition;
use crate::graph::{Entry, NodeId, Port};
use crate::layout::{Direction, Item, Overlay, Structure, Subject};
use crate::report::{counted, thousands};
use crate::tui::edits::KeyEdit;

/// The name of an op's output. Its layer's says which call is meant, where a function has several.
fn tensor_name(structure: &Structure, op: OpPosition) -> String {
    let node = structure.node(op);
    let layer = structure.anatomy.layer(structure.ops.get(op).layer);
    let is_layers = layer.main_output().is_some_and(|output| output.port.source() == Some(node.id()));
    if is_layers && node.body().name().is_some() { layer.name.clone() } else { node.full_name() }
}

fn distinct(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut seen = HashSet::default();
    names.into_iter().filter(|name| seen.insert(name.clone())).collect()
}

/// The tensors that something gives.
fn outputs(context: &Context, structure: &Structure, subject: Subject) -> Vec<String> {
    let analysis = &context.analysis;
    match subject {
        Subject::Graph(Entry::Node(node)) => vec![analysis.graph().node(node).full_name()],
        Subject::Graph(scope) => {
            let border = analysis.outline.border(scope);
            let ports = border.outward.iter().map(|edge| edge.0).filter(|port| !port.is_control());
            distinct(ports.filter_map(|port| analysis.graph().port_name(port)))
        }
        Subject::Chart(item) => {
            let passed = structure.border(item, false).into_iter().map(|edge| edge.1);
            distinct(passed.chain(structure.ops_in(item).last()).map(|op| tensor_name(structure, op)))
        }
    }
}

/// The activations that enter something.
fn inputs(context: &Context, structure: &Structure, subject: Subject) -> Vec<String> {
    let analysis = &context.analysis;
    match subject {
        Subject::Graph(entry) => {
            let border = analysis.outline.border(entry);
            let ports = border.inward.iter().map(|edge| edge.0).filter(|port| !port.is_control());
            distinct(ports.filter_map(|port: Port| analysis.graph().port_name(port)))
        }
        Subject::Chart(item) => {
            distinct(structure.border(item, true).into_iter().map(|edge| tensor_name(structure, edge.0)))
        }
    }
}

/// Works out the tensors that leave the selection.
pub(super) fn show_values(context: &Context, structure: &Structure, subject: Subject) -> Effect {
    const MOST: usize = 8;
    match outputs(context, structure, subject) {
        outputs if outputs.is_empty() => Effect::Say("Nothing leaves it"),
        outputs => {
            let command = ["eval", "--random", "--"].map(String::from);
            Effect::Run(command.into_iter().chain(outputs.into_iter().take(MOST)).collect())
        }
    }
}

/// Keeps only what the selection needs.
pub(super) fn cut_after(context: &Context, structure: &Structure, subject: Subject) -> Effect {
    match outputs(context, structure, subject) {
        outputs if outputs.is_empty() => Effect::Say("Nothing leaves it, so there is nowhere to cut"),
        outputs => Effect::Edit(KeyEdit::Cut { inputs: Vec::new(), outputs }),
    }
}

/// Makes inputs of what enters the selection, and keeps the results that it leads to.
pub(super) fn cut_before(context: &Context, structure: &Structure, subject: Subject) -> Effect {
    let inputs = inputs(context, structure, subject);
    if inputs.is_empty() {
        return Effect::Say("Nothing comes before it");
    }
    let fed = Overlay::of_trace(&context.analysis.outline, structure, subject, Direction::Downstream);
    let results = structure.anatomy.layers().filter(|(id, _)| fed.read(Item::from(*id)).amount > 0);
    let results = distinct(results.flat_map(|(_, layer)| layer.results.iter().cloned()));
    let outputs = if results.is_empty() { outputs(context, structure, subject) } else { results };
    Effect::Edit(KeyEdit::Cut { inputs, outputs })
}

/// Goes to the next or the previous place with a difference, in the order of execution. In a chart, the nodes
/// of a layer are one place. With no node to start from, it goes to the first.
pub(super) fn next_difference(
    context: &Context,
    from: Option<NodeId>,
    is_forward: bool,
    is_chart: bool,
) -> Effect {
    let Some(differences) = &context.workspace.differences else {
        return Effect::Say("`:diff FILE` compares with another model, and `:diff` with what was saved");
    };
    let place = |node: NodeId| {
        let layer = context.structure.as_ref().and_then(|structure| structure.layer_of(node));
        (layer.is_none(), layer, (!is_chart || layer.is_none()).then_some(node))
    };
    let mut places: Vec<_> = differences.placed.iter().map(|own| place(own.node)).collect();
    places.sort_unstable();
    places.dedup();
    let next = match from.map(place) {
        None => 0,
        Some(here) if is_forward => places.partition_point(|own| *own <= here),
        Some(here) => places.partition_point(|own| *own < here) + places.len().saturating_sub(1),
    };
    let Some(next) = next.checked_rem(places.len()) else { return Effect::Say("No difference is in a node") };
    let target = match places[next] {
        (_, _, Some(node)) => Target::node(node),
        (_, layer, None) => layer.map_or(Target::Nowhere, |layer| Target::Item(layer.into())),
    };
    let rest = match differences.unplaced {
        0 => String::new(),
        count => format!(" `diff --all` also lists {} outside the graph.", counted(count, "difference")),
    };
    let count = counted(places.len(), "place");
    Effect::Arrive(
        target,
        format!("{} of {count} with differences; d and D step.{rest}", thousands(next + 1)),
    )
}
