//! Fills in what a model's signature leaves out.

use crate::catalog::{Class, Input};
use crate::graph::{Graph, Node};
use crate::proto::tensor_info::Encoding;
use crate::proto::{SignatureDef, TensorInfo};
use crate::tensor::{DType, Shape};

/// Published signatures may give only names, and no inputs. TensorFlow.js takes the rest from the graph.
pub(super) fn complete(signature: &mut SignatureDef, graph: &Graph) {
    let is_placeholder = |node: &Node| node.class() == Class::Input(Input::Placeholder);
    if signature.inputs.is_empty() {
        let names = graph.top().nodes().filter(is_placeholder).map(|node| node.name().to_owned());
        signature.inputs = names.map(|name| (name, TensorInfo::default())).collect();
    }
    for (alias, info) in signature.inputs.iter_mut().chain(&mut signature.outputs) {
        let named = || Encoding::Name(if alias.contains(':') { alias.clone() } else { format!("{alias}:0") });
        let Encoding::Name(name) = info.encoding.get_or_insert_with(named) else { continue };
        let found = graph.find_tensor(name);
        if !DType(info.dtype).is_valid() {
            let dtype = found.and_then(|(node, slot)| node.output_dtype(slot.unwrap_or(0)));
            info.dtype = dtype.map_or(info.dtype, |dtype| dtype.0);
        }
        if info.tensor_shape.is_none() {
            let placeholder = found.map(|(node, _)| node).filter(is_placeholder);
            let shape = placeholder.and_then(|node| node.attrs().shape("shape").ok());
            info.tensor_shape = Some((&shape.unwrap_or(Shape::UNKNOWN)).into());
        }
    }
}
