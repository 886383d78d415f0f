//! Ops that reach outside the graph.

use std::sync::Arc;

use super::{Context, Rule};
use crate::check::Usage;
use crate::diagnostic::Finding;
use crate::graph::{Kind, Node, Origin};
use crate::ops::Effect;

pub(super) const RULES: &[&Rule] = &[&PYTHON, &OUTSIDE];

const PYTHON: Rule = Rule::warning(
    "runs-python",
    "An op calls back into Python",
    "The graph holds only a token for the Python function, not its code. It runs in the process that built it and \
     nowhere else: not in Serving, C++ or a fresh interpreter. Rewrite the function with TensorFlow ops.",
);

const OUTSIDE: Rule = Rule::warning(
    "touches-outside",
    "An op reads or writes files, or uses the network",
    "Running the model can read or overwrite any path that the process can, or contact another machine. That is worth \
     knowing before you serve a model that someone else made. Savers, and the tables that a SavedModel fills from its \
     own assets, are not reported.",
);

fn effect(kind: Kind) -> Option<Effect> {
    Effect::of(kind.op(), || kind.attrs()).filter(|_| !matches!(kind.origin(), Origin::Function(_)))
}

/// Savers that a meta graph does not list, and all those of a bare GraphDef, are known by their scope.
fn is_expected(cx: &Context, node: Node) -> bool {
    let is_saver_op = ["Save", "Restore", "MergeV2"].iter().any(|start| node.op().starts_with(start))
        && !node.op().contains("Dataset");
    let is_saver_name = |name: &str| {
        name.split('/').any(|part| part.starts_with("save") || part.starts_with("checkpoint_initializer"))
            || name.contains("_traced_")
    };
    match cx.reach.usage(node) {
        Usage::SaveRestore => is_saver_op,
        Usage::Serving if cx.reach.path(node).0.is_some() => false,
        _ if node.op().starts_with("InitializeTable") => true,
        _ => is_saver_op && (is_saver_name(node.name()) || node.body().name().is_some_and(is_saver_name)),
    }
}

pub(super) fn check(cx: &mut Context) {
    cx.report_kinds(|_, kind, _| {
        let finding = || {
            PYTHON
                .finding(format!("{} runs Python code that is not stored in the graph", kind.op()))
                .about(kind.op())
        };
        (effect(kind) == Some(Effect::Python)).then(|| {
            finding().help("rewrite the tf.py_function with TensorFlow ops, or extract the part without it")
        })
    });
    let finding = |kind: Kind| {
        let does = match effect(kind)? {
            Effect::Python => return None,
            Effect::Reads => "reads files",
            Effect::Writes => "writes files",
            Effect::Network => "uses the network",
        };
        Some(Arc::new(OUTSIDE.finding(format!("{} {does}", kind.op())).about(kind.op())))
    };
    let findings: Vec<Option<Arc<Finding>>> = cx.graph.kinds().map(finding).collect();
    if cx.is_runtime_made || findings.iter().all(Option::is_none) {
        return;
    }
    for node in cx.graph.nodes() {
        if let Some(finding) = findings[node.kind().id().index()].as_ref().filter(|_| !is_expected(cx, node))
        {
            cx.report(node.id(), finding.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::check::codes;

    #[test]
    fn only_a_saver_may_save_quietly() {
        let graph =
            |name| format!("s = Placeholder() dtype=string\n {name} = SaveV2(s, s, s, s) dtypes=(string)");
        assert!(codes(&graph("save/SaveV2"), None).is_empty());
        assert_eq!(codes(&graph("dense/MatMul"), None), ["warning touches-outside: SaveV2 writes files"]);
        assert!(codes("p = PyFunc() token='t' Tin=() Tout=()", None)[0].starts_with("warning runs-python"));
    }

    #[test]
    fn check_and_eval_agree_on_what_reaches_outside() {
        let graph = "s = Placeholder() dtype=string\n y = ExperimentalMatchingFilesDataset(s)";
        assert_eq!(
            codes(graph, None),
            ["warning touches-outside: ExperimentalMatchingFilesDataset reads files"]
        );
        let eval =
            |graph: &str| crate::testing::run(&mut crate::testing::workspace(graph), "eval y --random");
        assert!(eval(graph).contains("touches files"));
        let harmless = "s = Placeholder() dtype=int64\n y = RangeDataset(s, s, s) output_types=(int64) output_shapes=([])";
        assert!(codes(harmless, None).is_empty() && eval(harmless).contains("has no kernel"));
    }
}
