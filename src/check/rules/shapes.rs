//! Shapes that do not fit together.

use super::{Context, Rule};
use crate::diagnostic::Fix;
use crate::graph::Node;
use crate::infer::{Conflict, ConflictKind};

pub(super) const RULES: &[&Rule] = &[&CONFLICT, &STORED];

const CONFLICT: Rule = Rule::error(
    "shape-conflict",
    "A node's input shapes do not suit it",
    "The shapes that reach the node cannot be what its op needs. Most often an input's shape was changed while the \
     weights were kept, or NHWC and NCHW were mixed. Nodes further on are not reported again.",
);

const STORED: Rule = Rule::error(
    "stale-shapes",
    "A node's stored shapes are wrong",
    "The `_output_shapes` attr records the shapes at the time of export, and the importer holds them against what it \
     infers. They go stale when an input's shape is edited. They are only hints, so `strip --shapes` removes them safely.",
);

/// Explaining each of a million conflicts would take longer than finding them.
const MOST_EXPLAINED: usize = 1000;
const MOST_INPUTS: usize = 4;

pub(super) fn check(cx: &mut Context, conflicts: Vec<Conflict>) {
    let strip = cx.edit_command("strip", "--shapes");
    for (index, conflict) in conflicts.into_iter().enumerate() {
        let node = cx.graph.node(conflict.node);
        let finding = match conflict.kind {
            _ if cx.has_error(node.id()) => continue,
            ConflictKind::StoredShapes => {
                STORED.finding(conflict.reason).help(&strip).fix(Fix::DropAttr("_output_shapes".into()))
            }
            ConflictKind::Inputs => {
                let shapes: Vec<_> = conflict.inputs.iter().map(ToString::to_string).collect();
                let (reason, listed) = (&conflict.reason, shapes.join(", "));
                let finding = CONFLICT
                    .finding(format!("{reason} for '{}' with input shapes: {listed}.", node.summary()))
                    .brief(format!("{}, with input shapes: {listed}.", reason.trim_end_matches('.')))
                    .about(format!("{}: {reason}", node.op()));
                if index < MOST_EXPLAINED && !shapes.is_empty() {
                    finding.cause(sources(node, &shapes)).help(cx.command("inputs", &walk(node)))
                } else {
                    finding
                }
            }
        };
        cx.report(node.id(), finding);
    }
}

fn sources(node: Node, shapes: &[String]) -> String {
    let each = shapes
        .iter()
        .take(MOST_INPUTS)
        .enumerate()
        .map(|(index, shape)| format!("{} is {shape}", node.input_text(index)));
    each.chain((shapes.len() > MOST_INPUTS).then(|| "...".into())).collect::<Vec<_>>().join(", ")
}

fn walk(node: Node) -> String {
    format!("{} -d 4", shlex::try_quote(&node.full_name()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use crate::check::codes;

    #[test]
    fn a_conflict_does_not_cascade() {
        let graph = "a = Placeholder() dtype=float shape=[2]\n b = Placeholder() dtype=float shape=[3]\n c = AddV2(a, b) T=float\n d = AddV2(c, b) T=float";
        assert_eq!(
            codes(graph, None),
            ["error shape-conflict: Dimensions must be equal, but are 2 and 3, with input shapes: [2], [3]."]
        );
    }

    #[test]
    fn stale_shapes_have_their_own_code() {
        let problems = codes("a = Placeholder() dtype=float shape=[2] _output_shapes=([3])", None);
        assert!(
            problems[0]
                .starts_with("error stale-shapes: Node 'a' has an _output_shapes attribute inconsistent"),
            "{problems:?}"
        );
    }
}
