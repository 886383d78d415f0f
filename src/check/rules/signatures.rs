//! The tensors and nodes that a meta graph names.

use super::{Context, Rule, did_you_mean};
use crate::check::runs::top_node;
use crate::diagnostic::Finding;
use crate::format::{SignatureTensor, signature_tensors};
use crate::graph::Node;
use crate::names::TensorName;

pub(super) const RULES: &[&Rule] = &[&ABSENT, &DTYPE];

const ABSENT: Rule = Rule::error(
    "signature-tensor",
    "A signature names a tensor that does not exist",
    "A signature, the saver or an initialiser refers to a node that the graph lacks. The graph was pruned, renamed or \
     swapped while the rest of the meta graph was kept. Export the model again, or edit it with `rename` and `extract`, \
     which keep both in step.",
);

const DTYPE: Rule = Rule::error(
    "signature-dtype",
    "A signature states the wrong dtype",
    "Clients build their requests from the signature, so a request that follows it is refused by the graph. Export the \
     model again.",
);

pub(super) fn check(cx: &mut Context) {
    let Some(meta) = cx.model.meta.as_ref().filter(|_| cx.model.cut.is_none()) else { return };
    // Only a SavedModel's loader goes by these names.
    let is_harmless = !cx.model.format.is_servable;
    let mut suggestions_left = 20usize;
    let mut absent = |cx: &Context, owner: String, name: &str| {
        suggestions_left = suggestions_left.saturating_sub(1);
        let near: Vec<_> = if suggestions_left > 0 {
            cx.graph.suggest(name).into_iter().map(Node::name).collect()
        } else {
            Vec::new()
        };
        let finding = ABSENT.finding(format!(
            "Tensor {name}, specified in either feed_devices or fetch_devices was not found in the Graph"
        ));
        Finding {
            help: did_you_mean(&near),
            ..finding.about(name).cause(format!("{owner} names it")).warning_if(is_harmless)
        }
    };
    for (key, def) in meta.signatures() {
        for (side, tensors) in [("input", &def.inputs), ("output", &def.outputs)] {
            for SignatureTensor { alias, tensor, dtype, .. } in signature_tensors(tensors) {
                let owner = format!("{side} '{alias}' of signature '{key}'");
                let name = TensorName::parse(&tensor);
                let slot = name.output_slot() as usize;
                let is_present = |node: &Node| name.slot.is_none() || node.may_have_output(slot);
                match cx
                    .graph
                    .top()
                    .find(name.node)
                    .filter(is_present)
                    .map(|node| (node, node.output_dtype(slot)))
                {
                    None if tensor.is_empty() => {}
                    None => cx.report_model(cx.of_request(absent(cx, owner, &tensor))),
                    Some((node, Some(actual))) if dtype.is_valid() && actual.base() != dtype.base() => {
                        let finding = DTYPE
                            .finding(format!("The {owner} is stated as {dtype}, but {tensor} is {actual}"));
                        cx.report(node.id(), cx.of_request(finding.about(&tensor).warning_if(is_harmless)));
                    }
                    Some(_) => {}
                }
            }
        }
    }
    let restore =
        meta.saver.iter().map(|saver| ("the saver", saver.restore_op_name.clone(), cx.runs().restores));
    let main_ops = meta.main_ops();
    let init_ops = meta.init_ops().into_iter().map(|name| {
        let is_run = main_ops.contains(&name) || !meta.is_tagged_serve();
        ("the initialiser", name, is_run)
    });
    for (owner, name, is_run) in restore.chain(init_ops).collect::<Vec<_>>() {
        if !name.is_empty() && top_node(cx.graph, &name).is_none() {
            cx.report_model(cx.of_session_loader(absent(cx, owner.into(), &name).warning_if(!is_run)));
        }
    }
}
