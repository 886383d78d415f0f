//! Tells how a model is quantized, from its tensors.

use super::file::{File, Scaling};
use super::values;
use crate::format::lite::{Scheme, computes_in_float};
use crate::graph::Graph;
use crate::tensor::DType;

pub(super) fn of(file: &File, graph: &Graph) -> Scheme {
    let mut scheme = Scheme::default();
    for tensor in file.subgraphs.iter().flat_map(|subgraph| &subgraph.tensors) {
        let dtype = values::dtype(tensor);
        let is_narrow = dtype.width().is_some_and(|width| width <= 2);
        let is_quantized = values::is_quantized(tensor);
        if !file.is_constant(tensor) {
            scheme.activations.extend((is_quantized && is_narrow).then_some(dtype));
        } else if is_narrow && (is_quantized || dtype == DType::HALF) {
            scheme.weights.insert(dtype);
            scheme.per_channel |= match &tensor.scaling {
                Scaling::Affine { scale, .. } => scale.len() > 1,
                other => matches!(other, Scaling::Blocks { .. }),
            };
        }
    }
    if !scheme.activations.is_empty() {
        scheme.float_ops = graph.nodes().filter(|node| computes_in_float(node.kind())).count();
    }
    scheme
}
