//! What a model holds beside its forward pass: gradients, an optimizer, and weights that it does not use.

use foldhash::HashSet;
use smallvec::SmallVec;

use super::parts::Part;
use super::results::Ends;
use super::scopes::scope_of;
use super::weights::{Stored, given_name};
use super::{Layer, LayerKind, Totals, Weight};
use crate::catalog::{Access, Class, words};
use crate::format::{self, Model, Size};
use crate::graph::{CallTree, Node, NodeId, Role};
use crate::report::counted;

fn aside(name: &str, label: String) -> Layer {
    Layer::new(name.into(), LayerKind::Aside, SmallVec::from([Part::Text(label.into())]))
}

/// Adds them after the layers, so that the parameters of all add up to the model's `size`.
pub(super) fn add(model: &Model, ends: &Ends, stored: &Stored, size: Size, layers: &mut Vec<Layer>) {
    if !model.format.has_graph {
        saved_layers(model, layers);
    }
    training(model, ends, layers);
    let counted_so_far = layers.iter().map(|layer| layer.totals.parameters).fold(0, u64::saturating_add);
    let mut left = size.parameters.saturating_sub(counted_so_far);
    if left == 0 {
        return;
    }
    let used: HashSet<_> =
        layers.iter().flat_map(|layer| &layer.weights).filter_map(|weight| weight.node).collect();
    let mut unused: Vec<_> =
        stored.sizes.iter().filter(|(node, size)| size.parameters > 0 && !used.contains(node)).collect();
    unused.sort_unstable_by_key(|(node, _)| **node);
    let weight = |(&node, size): (&NodeId, &Size)| Weight {
        name: given_name(model, model.graph.node(node)).unwrap_or_else(|| model.graph.node(node).full_name()),
        node: Some(node),
        parameters: size.parameters,
        bytes: size.content_bytes(),
        is_shared: false,
    };
    let written = written_variables(model, ends);
    let (updated, unused): (Vec<_>, Vec<_>) =
        unused.into_iter().partition(|(node, _)| written.contains(*node));
    if !updated.is_empty() {
        let mut layer = aside("updated weights", "every request changes them".into());
        updated.into_iter().for_each(|found| layer.add_weight(weight(found)));
        left = left.saturating_sub(layer.totals.parameters);
        layers.push(layer);
    }
    if left == 0 {
        return;
    }
    let user = if ends.signature.is_some() { "this signature does" } else { "the results do" };
    let mut layer = aside("other weights", format!("{user} not use them"));
    layer.weights = unused.into_iter().map(weight).collect();
    let weights = layers
        .iter()
        .flat_map(|layer| &layer.weights)
        .filter(|weight| !weight.is_shared && weight.parameters > 0);
    let bytes =
        size.parameter_bytes.saturating_sub(weights.map(|weight| weight.bytes).fold(0, u64::saturating_add));
    layer.totals = Totals { parameters: left, bytes, ..Totals::default() };
    layers.push(layer);
}

/// The variables that running a signature changes, such as the moving averages of a norm that trains.
fn written_variables(model: &Model, ends: &Ends) -> HashSet<NodeId> {
    let graph = &model.graph;
    if ends.signature.is_none() || ends.body != graph.top().id() {
        return HashSet::default();
    }
    let enters = graph.bodies_leading_to(|op| op.traits.class.writes_variable());
    let fetched: Vec<_> = ends.results.iter().filter_map(|result| result.0.source()).collect();
    let tree = CallTree::of_run(graph, &fetched, ends.fed.keys().copied().collect(), &enters);
    let writes = tree.instances().filter(|(_, node)| node.class().writes_variable());
    writes.filter_map(|(at, _)| Some(tree.source_node(at, 0)?.id())).collect()
}

/// With no graph, a layer is the weights of one scope.
fn saved_layers(model: &Model, layers: &mut Vec<Layer>) {
    let mut weights: Vec<_> =
        model.variables().iter().filter(|variable| variable.role == format::Role::Weight).collect();
    let scope = |variable: &'_ format::Variable| {
        Some(scope_of(&variable.name)).filter(|scope| !scope.is_empty()).unwrap_or(&variable.name).to_owned()
    };
    weights.sort_by_cached_key(|variable| scope(variable));
    for variables in weights.chunk_by(|a, b| scope(a) == scope(b)) {
        let described = |variable: &&format::Variable| {
            format!("{} {}", variable.name.rsplit('/').next().unwrap_or_default(), variable.tensor.shape())
        };
        let parts = variables.iter().take(4).map(|variable| Part::Text(described(variable).into()));
        let mut layer = Layer::new(scope(variables[0]), LayerKind::Aside, parts.collect());
        for variable in variables {
            let (parameters, bytes) = (variable.tensor.elements(), variable.tensor.bytes().unwrap_or(0));
            layer.add_weight(Weight {
                name: variable.name.clone(),
                node: None,
                parameters,
                bytes,
                is_shared: false,
            });
        }
        layers.push(layer);
    }
}

fn training(model: &Model, ends: &Ends, layers: &mut Vec<Layer>) {
    let graph = &model.graph;
    let is_optimizer = |class| class == Class::Access(Access::Optimize);
    let own;
    let roles = match &ends.roles {
        Some(roles) => roles,
        None if graph.has_class(is_optimizer) => {
            own = graph.roles();
            &own
        }
        None => return,
    };
    let training = graph.top().nodes().filter(|node| roles.roles[node.id().index()] == Role::Training);
    let (mut gradients, mut updates, mut first_update) = (0usize, 0usize, None::<Node>);
    for node in training {
        if node.class().writes_variable() {
            updates += usize::from(is_optimizer(node.class()));
            first_update = first_update.or(is_optimizer(node.class()).then_some(node));
        } else {
            gradients += 1;
        }
    }
    if gradients > 0 {
        layers.push(aside("gradients", format!("the backward pass, {}", counted(gradients, "op"))));
    }
    if let Some(update) = first_update {
        let rule = words(update.op());
        let rule = rule.rsplit_once("apply ").map_or(&*rule, |(_, rule)| rule);
        layers.push(aside("optimizer", format!("{rule}, on {}", counted(updates, "variable"))));
    }
}
