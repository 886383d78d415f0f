//! Whether the release has each op.

use super::{Context, Rule, did_you_mean};
use crate::catalog::provider;
use crate::diagnostic::{Finding, NODE};
use crate::graph::{Kind, nearest};
use crate::schema::{Release, op_names};

pub(super) const RULES: &[&Rule] = &[&UNKNOWN_OP, &DEPRECATED_OP];

const UNKNOWN_OP: Rule = Rule::error(
    "unknown-op",
    "The release does not have an op",
    "The op is newer than the release, was removed from it, or comes from a package such as tensorflow-text that must \
     be imported before the model is loaded. If you know that the op will be registered, give its definition with \
     `--ops FILE`, and its nodes are checked like any other.",
);

const DEPRECATED_OP: Rule = Rule::error(
    "deprecated-op",
    "An op is retired at the graph's version",
    "A retired op is still accepted in graphs written before it was retired, but this graph's producer version is \
     later. Usually nodes of an old graph were copied into a new one. Replace the op as the message says.",
);

pub(super) fn check(cx: &mut Context) {
    // Each suggestion searches every op's name.
    let mut suggestions_left = 200;
    let mut by_op = foldhash::HashMap::default();
    cx.report_kinds(|cx, kind, in_function| match cx.op(kind) {
        None => Some(by_op.entry(kind.op_id()).or_insert_with(|| unknown(cx, kind, &mut suggestions_left)).clone()),
        Some(op) => {
            let producer = cx.graph.versions().producer;
            let retired = op.deprecation.as_ref().filter(|retired| producer >= retired.version && !in_function)?;
            let (name, version, why) = (&op.name, retired.version, &retired.explanation);
            let message = format!("Op {name} is not available in GraphDef version {producer}. It has been removed in version {version}. {why}.");
            Some(DEPRECATED_OP.finding(message).about(name))
        }
    });
}

fn unknown(cx: &Context, kind: Kind, suggestions_left: &mut usize) -> Finding {
    let op = kind.op();
    if op.is_empty() {
        return UNKNOWN_OP.finding(format!("Node '{NODE}' does not specify an operation"));
    }
    let finding = UNKNOWN_OP.finding(format!("Op type not registered '{op}'")).about(op);
    let finding = finding.warning_if(!cx.model.format.is_for_tensorflow && cx.options.target.is_none());
    let mut having = Release::all().filter(|release| release.op(op).is_some());
    if let Some(next) = having.clone().find(|&release| release > cx.release) {
        let help =
            format!("use {next} or later; {} lists all that the model needs", cx.command("compat", ""));
        return finding.cause(format!("TensorFlow {next} adds this op")).help(help);
    }
    if let Some((cause, help)) = provider(op) {
        return finding.about(cause).cause(cause).help(help);
    }
    if let Some(last) = having.next_back() {
        return finding
            .cause(format!("TensorFlow {last} is the last release with this op"))
            .help(format!("use {last}, or export the model again"));
    }
    *suggestions_left = suggestions_left.saturating_sub(1);
    let known = cx
        .graph
        .functions()
        .filter_map(|body| body.name())
        .chain(op_names())
        .take_while(|_| *suggestions_left > 0);
    let help = "load its library first, with tf.load_op_library; to check its nodes, give its definition with --ops FILE";
    finding.cause("no TensorFlow release has this op").help(
        did_you_mean(&nearest(op, known.map(|name| (name, name))))
            .map_or(help.into(), |near| format!("{near} If it is a custom op, {help}")),
    )
}

#[cfg(test)]
mod tests {
    use crate::check::codes;

    #[test]
    fn an_unknown_op_does_not_cascade() {
        assert_eq!(
            codes("a = Mine()\n b = Neg(a:7) T=float", None),
            ["error unknown-op: Op type not registered 'Mine'"]
        );
    }

    #[test]
    fn only_a_later_producer_is_refused_a_retired_op() {
        let graph = |producer| {
            format!(
                "a = Placeholder() dtype=float\n b = BatchMatrixDiag(a) T=float\n!versions {{ producer: {producer} }}"
            )
        };
        assert!(codes(&graph(13), None).is_empty());
        assert!(
            codes(&graph(14), None)[0].starts_with(
                "error deprecated-op: Op BatchMatrixDiag is not available in GraphDef version 14."
            )
        );
    }

    #[test]
    fn a_fault_that_nothing_reaches_is_a_warning() {
        let function = "def f() -> () {\n a = Mine()\n }";
        assert!(codes(function, None)[0].starts_with("warning unknown-op"));
        assert!(codes(&format!("call = f()\n {function}"), None)[0].starts_with("error unknown-op"));
    }
}
