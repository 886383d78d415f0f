//! The Python objects that `tf.saved_model.load` builds from a TensorFlow 2 export.

use super::{Context, Rule};
use crate::diagnostic::Blocked;
use crate::format::ObjectGraph;

pub(super) const RULES: &[&Rule] = &[&BAD_OBJECT];

const BAD_OBJECT: Rule = Rule::error(
    "bad-object",
    "A saved Python object refers to something that is not there",
    "`tf.saved_model.load` rebuilds the objects that were saved, with their functions, constants and assets. One of those \
     is gone, usually because a tool pruned the graph and kept the object graph. Serving does not read the objects.",
);

pub(super) fn check(cx: &mut Context) {
    let faults = cx.objects().filter(|_| cx.is_loadable()).map(|objects| faults(cx, objects));
    for fault in faults.into_iter().flatten() {
        cx.report_model(BAD_OBJECT.finding(fault).blocking_only(Blocked::Python));
    }
}

fn faults(cx: &Context, graph: &ObjectGraph) -> Vec<String> {
    let asset_count = cx.model.meta.as_ref().map_or(0, |meta| meta.asset_file_defs.len());
    let mut faults =
        Vec::from_iter(graph.objects.is_empty().then(|| "The object graph has no root".to_owned()));
    for (id, object) in graph.objects.iter().enumerate() {
        let mut lacks =
            |what: String| faults.push(format!("Object {id} refers to {what}, which the model lacks"));
        for child in object.children.iter().filter(|child| graph.object(child.object).is_none()) {
            lacks(format!("object {}", child.object));
        }
        for name in object.function.iter().chain(&object.bare_function).flat_map(|function| &function.names) {
            if cx.graph.function(name).is_none() || !graph.concrete_functions.contains_key(name) {
                lacks(format!("the function {name}"));
            }
        }
        if let Some(constant) = &object.constant
            && cx.graph.top().find(&constant.operation).is_none()
        {
            lacks(format!("the constant {}", constant.operation));
        }
        if let Some(asset) = &object.asset
            && usize::try_from(asset.asset_file_def_index).is_ok_and(|index| index >= asset_count)
        {
            lacks(format!("asset {}", asset.asset_file_def_index));
        }
    }
    for (name, function) in &graph.concrete_functions {
        if cx.graph.function(name).is_none() {
            faults.push(format!("The object graph describes the function {name}, which the model lacks"));
        } else if let Some(id) = function.bound_inputs.iter().find(|&&id| graph.object(id).is_none()) {
            faults.push(format!("The function {name} captures object {id}, which the model lacks"));
        }
    }
    faults
}

#[cfg(test)]
mod tests {
    use crate::check::{Consumer, served_model, verdict};

    #[test]
    fn objects_matter_only_to_python() {
        for object in [
            "children { node_id: 7 }",
            "function { concrete_functions: 'gone' }",
            "constant { operation: 'gone' }",
            "asset { asset_file_def_index: 0 }",
        ] {
            let objects = format!("object_graph_def {{ nodes {{ {object} }} }}");
            let model = || served_model("x = Placeholder() dtype=float\n y = Neg(x) T=float", &objects);
            assert_eq!(verdict(model(), Some(Consumer::Python)), ["error bad-object"], "{object}");
            assert_eq!(verdict(model(), Some(Consumer::Serving)), ["warning bad-object"], "{object}");
        }
    }
}
