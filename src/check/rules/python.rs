//! Python code that a model calls, or carries.

use std::collections::BTreeSet;

use super::{Context, Rule};
use crate::catalog::EffectKind;
use crate::format::lambda_layers;
use crate::graph::OpId;

pub(super) const RULES: &[&Rule] = &[&CALLBACK, &LAMBDA];

const CALLBACK: Rule = Rule::error(
    "runs-python",
    "An op calls back into Python",
    "The graph holds only a token for the Python function, not its code. It runs in the process that built it and \
     nowhere else: not in Serving, C++ or a fresh interpreter. Rewrite the function with TensorFlow ops. It is a \
     warning where neither loading nor a signature reaches it.",
);

pub(super) const LAMBDA: Rule = Rule::warning(
    "keras-lambda",
    "A Keras Lambda layer carries Python code",
    "Keras stores a Lambda layer's function as bytecode, and `load_model` runs it with all the rights of the process. \
     Load such a model in Keras only if you trust its author. Serving and `tf.saved_model.load` do not run that code.",
);

pub(super) fn check(cx: &mut Context) {
    callbacks(cx);
    let keras = cx.model.keras_objects().unwrap_or_else(|_| {
        let finding =
            LAMBDA.finding("keras_metadata.pb does not parse, so Lambda layers cannot be ruled out");
        cx.report_model(finding.help("get the file again, or delete it if Keras is not to load the model"));
        Vec::new()
    });
    // Before TensorFlow 2.5, Keras kept the same text in the object graph.
    let objects = cx.objects().into_iter().flat_map(|graph| &graph.objects);
    let older = objects.filter_map(|object| Some(&object.user_object.as_ref()?.metadata));
    let texts = keras.iter().map(|object| &object.json).chain(older);
    let names: BTreeSet<_> = texts.flat_map(|json| lambda_layers(json)).collect();
    for name in names {
        let finding =
            LAMBDA.finding(format!("The Lambda layer '{name}' runs Python code when Keras loads the model"));
        cx.report_model(finding.about(name).help("load it in Keras only if you trust its author"));
    }
}

fn callbacks(cx: &mut Context) {
    let graph = cx.graph;
    let is_callback = |op: OpId| {
        graph.ops()[op.index()].traits.effect.is_some_and(|effect| effect.kind == EffectKind::Python)
    };
    if !graph.kinds().any(|kind| is_callback(kind.op_id())) {
        return;
    }
    for node in graph.nodes().filter(|node| is_callback(node.kind().op_id())) {
        let finding = CALLBACK
            .finding(format!("{} runs Python code that is not stored in the graph", node.op()))
            .about(node.op())
            .help("rewrite the tf.py_function with TensorFlow ops, or extract the part without it");
        cx.report_run(node.id(), finding);
    }
}

#[cfg(test)]
mod tests {
    use crate::check::{served_model, verdict};

    #[test]
    fn a_callback_is_an_error_where_a_signature_reaches_it() {
        let judge = |nodes: &str| verdict(served_model(nodes, ""), None);
        let call = "PyFunc(a) token='t' Tin=(float) Tout=(float)";
        let input = "a = Placeholder() dtype=float";
        assert_eq!(
            judge(&format!("x = Placeholder() dtype=float\n a = Neg(x) T=float\n y = {call}")),
            ["error runs-python"]
        );
        assert_eq!(judge(&format!("{input}\n x = {call}\n y = Neg(x) T=float")), ["warning runs-python"]);
    }

    #[test]
    fn a_lambda_layer_is_reported() {
        let layer = r#"{"class_name": "Lambda", "config": {"name": "twice"}}"#;
        let objects = format!("object_graph_def {{ nodes {{ user_object {{ metadata: '{layer}' }} }} }}");
        let model = served_model("x = Placeholder() dtype=float\n y = Neg(x) T=float", &objects);
        assert_eq!(verdict(model, None), ["warning keras-lambda"]);
    }
}
