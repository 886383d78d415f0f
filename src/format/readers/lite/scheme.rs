//! Tells how a model is quantized, from its tensors.

use super::file::{File, Scaling, Subgraph};
use super::values;
use crate::format::lite::{Scheme, computes_in_float};
use crate::graph::Graph;
use crate::tensor::DType;

/// By tensor: whether it is a constant, or is made of constants alone, as a sparse weight's dense form is.
fn are_fixed(file: &File, subgraph: &Subgraph) -> Vec<bool> {
    let mut are_fixed: Vec<_> = subgraph.tensors.iter().map(|tensor| file.is_constant(tensor)).collect();
    for operator in subgraph.operators.iter().filter(|operator| !operator.inputs.is_empty()) {
        if operator.inputs.iter().all(|&input| are_fixed.get(input as usize) != Some(&false)) {
            for &output in &operator.outputs {
                are_fixed.get_mut(output as usize).into_iter().for_each(|is_fixed| *is_fixed = true);
            }
        }
    }
    are_fixed
}

pub(super) fn of(file: &File, graph: &Graph) -> Scheme {
    let mut scheme = Scheme::default();
    let tensors =
        file.subgraphs.iter().flat_map(|subgraph| subgraph.tensors.iter().zip(are_fixed(file, subgraph)));
    for (tensor, is_fixed) in tensors {
        let dtype = values::dtype(tensor);
        let is_narrow = dtype.width().is_some_and(|width| width <= 2);
        let is_quantized = values::is_quantized(tensor);
        if !is_fixed {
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
