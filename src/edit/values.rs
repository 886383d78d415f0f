//! Writes into a graph the tensors that are kept outside it.

use prost::Message;

use super::rewrite::{Editor, NodeAction, rewrite};
use super::splice::wrapped;
use super::{EditError, Result};
use crate::graph::{Graph, Node};
use crate::proto::field::{attr_value, map_entry, node_def, tensor_proto};
use crate::proto::wire::{self, Field};
use crate::proto::{NodeDef, TensorProto};
use crate::source::Span;
use crate::task::Task;
use crate::tensor::{DType, TensorError, TensorHandle};

/// The NodeDef `def` with one more attr, which holds `tensor`.
pub(super) fn with_tensor(def: &NodeDef, attr: &str, tensor: &TensorHandle, task: &Task) -> Result<Span> {
    let payload =
        payload(tensor, task).map_err(|error| EditError::Tensor { name: def.name.clone(), error })?;
    let header = TensorProto {
        dtype: tensor.dtype().0,
        tensor_shape: Some((&tensor.shape()).into()),
        ..TensorProto::default()
    };
    let proto = Span::concat([header.encode_to_vec().into(), payload]);
    let entry = Span::concat([
        wrapped(map_entry::KEY, attr.as_bytes().to_vec().into()),
        wrapped(map_entry::VALUE, wrapped(attr_value::TENSOR, proto)),
    ]);
    Ok(Span::concat([def.encode_to_vec().into(), wrapped(node_def::ATTR, entry)]))
}

/// The fields of a TensorProto that hold the values.
fn payload(tensor: &TensorHandle, task: &Task) -> std::result::Result<Span, TensorError> {
    if tensor.dtype() != DType::STRING {
        return Ok(wrapped(tensor_proto::TENSOR_CONTENT, tensor.content(task)?));
    }
    // TensorFlow's Python does not read strings from `tensor_content`.
    let mut bytes = Vec::new();
    for string in tensor.to_tensor()?.as_slice::<Vec<u8>>().unwrap_or_default() {
        wire::put_bytes(&mut bytes, tensor_proto::STRING_VAL, string);
    }
    Ok(bytes.into())
}

struct Embedder<'a>(&'a Task);

impl Editor for Embedder<'_> {
    fn node(&mut self, node: Node) -> Result<NodeAction> {
        let Some(attr) = node.kind().stored_tensors().next() else { return Ok(NodeAction::Keep) };
        let Some(tensor) = node.kind().tensor(attr) else { return Ok(NodeAction::Keep) };
        let tensor = tensor.map_err(|error| EditError::Tensor { name: node.full_name(), error })?;
        let mut def = node.to_def();
        def.attr.remove(attr);
        Ok(NodeAction::After(vec![with_tensor(&def, attr, &tensor, self.0)?], NodeAction::Drop.into()))
    }

    fn field(&mut self, _: Node, _: &Field, _: &mut Vec<u8>) -> bool {
        true
    }
}

/// The GraphDef with the values that were attached to its nodes.
pub(super) fn embed_attached(graph: &Graph, task: &Task) -> Result<Span> {
    rewrite(graph, &mut Embedder(task), task)
}
