//! The arithmetic of one node.

use crate::graph::{Kind, Node, Op, Port};
use crate::infer::Frame;
use crate::ops::{self, Fact, Site};
use crate::tensor::Shape;

/// Whether an op does multiply-accumulates of its own, apart from any function that it calls.
pub fn has_macs(op: &Op) -> bool {
    ops::row_of(&op.name, op.traits.dialect).is_some_and(ops::Row::has_cost)
        || crate::catalog::has_uncounted_products(&op.name)
}

/// The multiply-accumulates of one run of a convolution or a matrix product, given the shapes of its
/// data inputs and of its first output. `None` for other ops, and where too little is known.
pub fn macs(kind: Kind, inputs: &[Shape], output: &Shape) -> Option<u64> {
    let row = ops::row_of(kind.op(), kind.traits().dialect)?;
    let signature =
        ops::signature_of(kind).filter(|signature| ops::fits_signature(signature, inputs.len()))?;
    let facts: Vec<_> = inputs.iter().map(|shape| Fact { shape: shape.clone(), ..Fact::default() }).collect();
    let facts: Vec<_> = facts.iter().collect();
    let mut outputs = Vec::new();
    let site = Site::new(kind.op(), kind.attrs(), &signature, &facts, &mut outputs);
    site.outputs.first_mut()?.shape = output.clone();
    row.macs(&site)
}

/// As [`macs`], with the shapes that a node has in a frame.
pub(super) fn macs_in(frame: &Frame, node: Node) -> Option<u64> {
    let inputs: Vec<_> = node.data_inputs().map(|port| frame.shape(port)).collect();
    macs(node.kind(), &inputs, &frame.shape(Port::new(node.id(), 0)))
}
