//! Says which layer each difference is in.

use std::cell::LazyCell;
use std::sync::Arc;

use super::Diff;
use crate::anatomy::LayerFinder;
use crate::format::Model;

/// Gives each changed node and weight its layer, and each weight the name that its layer gives it. A model's
/// layers are looked for only if it has such a change.
pub fn name_layers(models: [&Arc<Model>; 2], diff: &mut Diff) {
    let finders = models.map(|model| LayerFinder::new(model.clone()));
    // What was removed is only in the first model.
    let find = |name: &str| {
        [1, 0].into_iter().find_map(|side| {
            let model = models[side];
            let of_variable = || model.nodes_of(&model.variable(name)?.key).first().copied();
            Some((side, model.graph.find_tensor(name).map(|(node, _)| node.id()).or_else(of_variable)?))
        })
    };
    for change in [&mut diff.nodes, &mut diff.attrs, &mut diff.edges, &mut diff.shapes].into_iter().flatten()
    {
        change.layer = find(&change.name).and_then(|(side, node)| finders[side].layer(node)).map(Into::into);
    }
    let weight_names = finders.each_ref().map(|finder| LazyCell::new(|| finder.anatomy().weight_names()));
    for change in &mut diff.weights {
        let Some((side, node)) = find(&change.name) else { continue };
        change.layer = finders[side].layer(node).map(Into::into);
        change.weight = weight_names[side].get(&node).map(|&name| name.into());
    }
}
