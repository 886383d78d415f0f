//! A node's attrs against its op.

use super::{Context, Rule, did_you_mean};
use crate::catalog::is_opencv_layer;
use crate::check::compat::unknown_dtypes;
use crate::diagnostic::{Finding, Fix};
use crate::graph::{Kind, nearest};
use crate::proto::AttrValue;
use crate::proto::OpDef;
use crate::schema::{NodeFault, Release, attr_faults, summarize_op};

pub(super) const RULES: &[&Rule] = &[&UNKNOWN_ATTR, &BAD_ATTR, &MISSING_ATTR];

const UNKNOWN_ATTR: Rule = Rule::error(
    "unknown-attr",
    "A node has an attr that its op lacks",
    "The graph was written by a newer release than reads it. Up to 2.4 this stops the load. From 2.5 the attr is \
     skipped, so with such a `--target` it is a warning, and is not reported at all if it only restates the newer \
     default or labels the node, as `debug_name` does. `strip --defaults` removes the attrs that restate a default.",
);

const BAD_ATTR: Rule = Rule::error(
    "bad-attr",
    "An attr's value is not allowed",
    "The value is of the wrong kind, is below the op's minimum, or is not among those that the op allows. Often a newer \
     release lets the op take more dtypes. `op NAME` shows what each attr accepts.",
);

const MISSING_ATTR: Rule = Rule::error(
    "missing-attr",
    "A required attr is absent",
    "The op has no default for this attr. Either a hand edit or a converter dropped it, or a newer release gave it a \
     default and left it out when saving. `op NAME` shows each attr and its default.",
);

pub(super) fn check(cx: &mut Context) {
    // OpenCV's configs leave out every attr that it does not need, and `unknown-op` says what they are.
    if cx.model.is_text && cx.graph.ops().iter().any(|op| op.def.is_none() && is_opencv_layer(&op.name)) {
        return;
    }
    cx.report_kinds(|cx, kind, in_function| {
        let Some(op) = cx.op(kind) else { return Vec::new() };
        let faults = cx.attr_faults.get(&kind.id().index()).into_iter().flatten();
        let mut findings: Vec<_> =
            faults.filter_map(|fault| explain(cx, kind, op, fault, in_function)).collect();
        // Instantiating a function reads every attr, even those that its op does not define.
        let is_empty = |(name, attr): &(&str, &AttrValue)| name.starts_with('_') && attr.value.is_none();
        findings.extend(kind.attrs().iter().filter(|_| in_function).find(is_empty).map(|(name, _)| {
            let finding = BAD_ATTR.finding("Failed to bind all placeholders in <Unknown AttrValue type>");
            finding.about(name).cause(format!("the attr '{name}' has no value"))
        }));
        if cx.release != Release::newest() {
            findings.extend(unknown_dtypes(kind, cx.release).take(1).map(|(attr, dtype)| {
                let finding = BAD_ATTR.finding(format!(
                    "AttrValue has invalid DataType enum: {}\n\t for attr '{attr}'",
                    dtype.0
                ));
                let since =
                    Release::all().find(|release| release.has_dtype(dtype)).unwrap_or_else(Release::newest);
                finding.about(dtype.to_string()).cause(format!("TensorFlow {since} adds the dtype {dtype}"))
            }));
        }
        // TensorFlow.js has its own kernels, which go by the attrs of the converter's release.
        let is_for_tfjs = !cx.model.format.is_for_tensorflow && cx.options.target.is_none();
        findings.retain(|_| !is_for_tfjs);
        findings
    });
}

fn explain(cx: &Context, kind: Kind, op: &OpDef, fault: &NodeFault, in_function: bool) -> Option<Finding> {
    let name = &op.name;
    let accepts = |release: &Release| {
        let is_sound = |def| {
            attr_faults(kind.attrs().with_op(def), def)
                .iter()
                .all(|fault| matches!(fault, NodeFault::UnknownAttr(_)))
        };
        *release > cx.release && release.op(name).is_some_and(|def| is_sound(def))
    };
    // Instantiating a function looks only at the attrs that settle inputs and outputs.
    let is_settled = crate::schema::Signature::resolve(op, kind.attrs().with_op(op)).is_ok();
    let is_unseen = in_function && is_settled && !cx.model.is_object_export();
    let finding = match fault {
        NodeFault::UnknownAttr(attr) => return unknown_attr(cx, kind, op, attr, in_function),
        NodeFault::MissingAttrs(attrs) if in_function && !is_settled => MISSING_ATTR
            .finding(format!("type attr not found: {}", attrs.join(", ")))
            .about(format!("{name}.{}", attrs.join(","))),
        NodeFault::MissingAttrs(attrs) => {
            MISSING_ATTR.of_fault(fault, op).about(format!("{name}.{}", attrs.join(",")))
        }
        NodeFault::BadAttr(bad) => BAD_ATTR.of_fault(fault, op).about(format!("{name}.{}", bad.attr())),
        _ => BAD_ATTR.of_fault(fault, op).about(name),
    };
    Some(match Release::all().find(accepts) {
        Some(release) => finding
            .warning_if(is_unseen)
            .cause(format!("TensorFlow {release} is the first to accept this"))
            .help(format!("use {release} or later")),
        None => {
            finding.warning_if(is_unseen).help(format!("`tfscope op {name}` shows what its attrs accept"))
        }
    })
}

fn unknown_attr(cx: &Context, kind: Kind, op: &OpDef, attr: &str, in_function: bool) -> Option<Finding> {
    let is_default = kind.attrs().restates_default(attr);
    let is_skipped = cx.options.target.map_or(in_function, Release::ignores_unknown_attrs);
    let is_label = matches!(attr, "debug_name" | "metadata");
    if is_skipped && (is_default || is_label) {
        return None;
    }
    let finding = if is_skipped {
        let logged = format!("NodeDef mentions attribute {attr} which is not in the op definition");
        let finding = UNKNOWN_ATTR.finding(format!("{logged}: {}", summarize_op(op)));
        finding.brief(format!("{logged}: Op<name={}>", op.name)).warning_if(true)
    } else {
        UNKNOWN_ATTR.of_fault(&NodeFault::UnknownAttr(attr.into()), op)
    };
    let finding = finding.about(format!("{}.{attr}", op.name));
    Some(match Release::adding_attr(&op.name, attr).filter(|&added| added > cx.release) {
        Some(added) if is_default => finding
            .cause(format!("TensorFlow {added} adds this attr; here it only restates its default"))
            .help(cx.edit_command("strip", "--defaults"))
            .fix(Fix::DropAttr(attr.into())),
        Some(added) if is_label => finding
            .cause(format!("TensorFlow {added} adds this attr, which only labels the node"))
            .help("use 2.5 or later, which skip it"),
        Some(added) => finding
            .cause(format!("TensorFlow {added} adds this attr, and this value is not its default"))
            .help(format!("use {added} or later")),
        None => {
            let near = did_you_mean(&nearest(
                attr,
                op.attr.iter().map(|def| (def.name.as_str(), def.name.as_str())),
            ));
            let cause = "no later release gives the op this attr: a newer or patched TensorFlow, or another tool, wrote it";
            finding.cause(cause).help(near.unwrap_or_else(|| {
                "TensorFlow 2.5 and later skip it; --target gives one release's verdict".into()
            }))
        }
    })
}

#[cfg(test)]
mod tests {
    use crate::check::codes;

    #[test]
    fn an_unknown_attr_depends_on_the_target() {
        let graph = "a = NoOp() later=1 _note=2";
        let severities = [None, Some("2.4"), Some("2.5")]
            .map(|target| codes(graph, target)[0].split(' ').next().unwrap().to_owned());
        assert_eq!(severities, ["error", "error", "warning"]);
        assert_eq!(
            codes(graph, None),
            ["error unknown-attr: NodeDef mentions attr 'later' not in Op<name=NoOp>"]
        );
    }

    #[test]
    fn a_bad_attr_is_not_blamed_on_edges() {
        let problems = codes(
            "a = Placeholder() dtype=float\n b = Sqrt(a) T=int32\n c = Neg(b) T=float\n d = Neg(a)",
            None,
        );
        assert!(problems[0].starts_with(
            "error bad-attr: Value for attr 'T' of int32 is not in the list of allowed values: "
        ));
        assert_eq!(problems[1..], ["error missing-attr: NodeDef missing attr 'T' from Op<name=Neg>"]);
    }
}
