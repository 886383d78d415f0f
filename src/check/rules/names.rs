//! Node names.

use std::sync::Arc;

use super::{Context, Rule};
use crate::diagnostic::{Fix, NODE};
use crate::graph::Node;
use crate::names::{DebugNode, is_internal_node_name, is_node_name};

pub(super) const RULES: &[&Rule] = &[&BAD_NAME, &DUPLICATE];

const BAD_NAME: Rule = Rule::error(
    "bad-name",
    "A node's name has illegal characters",
    "A name starts with a letter, a digit or a dot, and goes on with those and `_ - / >`. Only graphs that the runtime \
     made may start one with `_`. Such names come from hand edits and from other frameworks' graph writers.",
);

const DUPLICATE: Rule = Rule::error(
    "duplicate-node",
    "Two nodes have one name",
    "Inputs refer to nodes by name, so names must be unique. Duplicates appear when graphs are merged or concatenated. \
     Give each graph its own prefix with `rename` first; `check --fix` drops copies that are exact.",
);

pub(super) fn check(cx: &mut Context) {
    let is_internal =
        |node: Node| is_internal_node_name(node.name()) || DebugNode::parse(node.name()).is_ok();
    let is_legal = |node: Node| {
        is_node_name(node.name())
            || (is_internal(node) && (node.body().name().is_some() || cx.is_runtime_made))
    };
    let illegal: Vec<_> = cx.graph.nodes().filter(|&node| !is_legal(node) && !node.is_argument()).collect();
    let finding = BAD_NAME.finding(format!("Node '{NODE}': Node name contains invalid characters"));
    let finding = Arc::new(finding.help("start it with a letter or digit, and use only those and . _ - /"));
    illegal.into_iter().for_each(|node| cx.report(node.id(), finding.clone()));

    let findings = [false, true].map(|is_copy| {
        let finding = DUPLICATE.finding(format!("Node '{NODE}' is not unique"));
        Arc::new(match is_copy {
            true => finding
                .about("copy")
                .cause("it is an exact copy of an earlier node")
                .help(cx.edit_command("check", "--fix"))
                .fix(Fix::DropDuplicate),
            false => finding
                .cause("a different node has this name, as when graphs are merged")
                .help("give each graph its own prefix with `tfscope rename` before merging"),
        })
    });
    for node in cx.graph.duplicates().iter().map(|&id| cx.graph.node(id)) {
        let is_same = |first: Node| {
            first.kind().id() == node.kind().id()
                && first.inputs() == node.inputs()
                && first.to_def().input == node.to_def().input
        };
        let is_copy = !node.is_argument() && node.body().find(node.name()).is_some_and(is_same);
        cx.report(node.id(), findings[usize::from(is_copy)].clone());
    }
}

#[cfg(test)]
mod tests {
    use crate::check::codes;

    #[test]
    fn only_the_runtime_may_use_internal_names() {
        assert_eq!(
            codes("_a = NoOp()", None),
            ["error bad-name: Node '_a': Node name contains invalid characters"]
        );
        assert!(
            codes(
                "_a = _Arg() T=float index=0\n __dbg__a:0_0_DebugIdentity = DebugIdentity(_a) T=float",
                None
            )
            .is_empty()
        );
    }

    #[test]
    fn the_later_duplicate_is_reported() {
        assert_eq!(codes("a = NoOp()\n a = NoOp()", None), ["error duplicate-node: Node 'a' is not unique"]);
    }
}
