//! Shapes that do not fit together.

use super::{Context, Rule};
use crate::infer::Conflict;

pub(super) const RULES: &[&Rule] = &[&CONFLICT];

const CONFLICT: Rule = Rule::error(
    "shape-conflict",
    "A node's input shapes do not suit it",
    "The shapes that reach the node cannot be what its op needs. Most often an input's shape was changed while the \
     weights were kept, or NHWC and NCHW were mixed. Nodes further on are not reported again.",
);

pub(super) fn check(cx: &mut Context, conflicts: Vec<Conflict>) {
    for conflict in conflicts {
        let node = cx.graph.node(conflict.node);
        if cx.has_error(node.id()) {
            continue;
        }
        let shapes: Vec<_> = conflict.inputs.iter().map(ToString::to_string).collect();
        let message =
            format!("{} for '{}' with input shapes: {}.", conflict.reason, node.summary(), shapes.join(", "));
        cx.report(node.id(), CONFLICT.finding(message));
    }
}
