//! Points one input of a node at another tensor.

use std::sync::Arc;

use super::rewrite::{Editor, NodeAction, rewrite};
use super::splice::Step;
use super::{Edit, EditError, Result, container, editable, guard};
use crate::format::Model;
use crate::graph::{Node, Port, Use};
use crate::proto::field::node_def;
use crate::proto::wire::{self, Field};
use crate::task::Task;

struct Rewirer {
    edge: Use,
    text: String,
    inputs_seen: u32,
}

impl Editor for Rewirer {
    fn node(&mut self, node: Node) -> Result<NodeAction> {
        Ok(if node.id() == self.edge.node { NodeAction::Change } else { NodeAction::Keep })
    }

    fn field(&mut self, _: Node, field: &Field, out: &mut Vec<u8>) -> bool {
        let is_input = field.delimited() == node_def::INPUT;
        let is_replaced = is_input && self.inputs_seen == self.edge.input;
        self.inputs_seen += u32::from(is_input);
        if is_replaced {
            wire::put_bytes(out, node_def::INPUT, self.text.as_bytes());
        }
        !is_replaced
    }
}

/// How a function's nodes write a tensor: `node:output:index`, or an argument's bare name.
fn spelling_in_function(source: Node, slot: usize) -> Option<String> {
    if source.is_argument() {
        return Some(source.name().into());
    }
    let (ports, op) = source.kind().signature().zip(source.kind().op_def())?;
    let (output, range) = ports.outputs.named(&op.output_arg).find(|(_, range)| range.contains(&slot))?;
    Some(format!("{}:{output}:{}", source.name(), slot - range.start))
}

/// Makes an input read `tensor`. A control input waits for that tensor's node instead.
pub fn rewire(model: &Arc<Model>, edge: Use, tensor: Port, task: &Task) -> Result<Edit> {
    let (model, notes) = editable(model, task)?;
    let graph = &model.graph;
    let node = graph.node(edge.node);
    let refuse = |why: String| EditError::Refused(format!("cannot rewire '{}': {why}", node.full_name()));
    let old = node
        .inputs()
        .get(edge.input as usize)
        .ok_or_else(|| refuse(format!("it has no input {}", edge.input)))?;
    let source = graph.node(tensor.source().ok_or_else(|| refuse("the new input is not a tensor".into()))?);
    if source.body().id() != node.body().id() {
        return Err(refuse(format!("'{}' is not in the same function", source.full_name())));
    }
    let text = match tensor.slot().unwrap_or(0) {
        _ if old.is_control() => format!("^{}", source.name()),
        slot if node.body().name().is_some() => spelling_in_function(source, slot)
            .ok_or_else(|| refuse(format!("the outputs of '{}' are unknown", source.name())))?,
        0 => source.name().into(),
        slot => format!("{}:{slot}", source.name()),
    };
    let before = node.input_text(edge.input as usize);
    let summary = format!("Input {} of '{}' is now '{text}', not '{before}'", edge.input, node.full_name());
    let graph = rewrite(graph, &mut Rewirer { edge, text, inputs_seen: 0 }, task)?;
    let rewired = container::with_graph(&model, graph, &|_, _| Ok(Step::Keep))?;
    Ok(Edit { model: guard::no_worse(&model, rewired, guard::NodeMatching::SameIds, task)?, summary, notes })
}
