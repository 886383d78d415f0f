//! Recognises the exact GELU around an error function.

use std::f64::consts::FRAC_1_SQRT_2;

use crate::catalog::{Class, Operator, is_negation};
use crate::graph::{Node, Port};
use crate::infer::Inference;
use crate::tensor::DType;

/// `x/2 * (1 + erf(x/√2))`, or `x/2 * erfc(-x/√2)`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Gelu {
    /// In floats, and in just the order of `tf.nn.gelu`. TFLite makes one op of that.
    Fusable,
    Rearranged,
}

/// The GELU whose error function this is.
pub(super) fn recognize(shapes: &Inference, node: Node) -> Option<Gelu> {
    if node.class() != Class::Operator(Operator::ErrorFunction) {
        return None;
    }
    let is = |port: Port, number: f64| shapes.scalar(port).is_some_and(|own| is_near(own, number));
    let (x, scale) = unscaled(shapes, *node.inputs().first()?);
    let gate = match sole_use(node, Operator::Add) {
        Some((sum, other)) if is(other, 1.0) && is_near(scale, FRAC_1_SQRT_2) => sum,
        _ if is_near(scale, -FRAC_1_SQRT_2) => node,
        _ => return None,
    };
    let (product, factor) = sole_use(gate, Operator::Multiply)?;
    let last_factor = || Some(sole_use(product, Operator::Multiply)?.1);
    match unscaled(shapes, factor) {
        (input, half) if input == x && is_near(half, 0.5) => {
            let is_negated = || node.input_node(0)?.input_node(0).filter(|source| is_negation(source.op()));
            let is_in_order = product.inputs()[0] == factor && (scale > 0.0 || is_negated().is_some());
            let is_fusable = is_in_order && node.output_dtype(0) == Some(DType::FLOAT);
            Some(if is_fusable { Gelu::Fusable } else { Gelu::Rearranged })
        }
        _ if is(factor, 0.5) && last_factor() == Some(x) => Some(Gelu::Rearranged),
        _ => (factor == x && is(last_factor()?, 0.5)).then_some(Gelu::Rearranged),
    }
}

fn is_near(a: f64, b: f64) -> bool {
    (a - b).abs() < 1e-7
}

/// The only node that reads this one, if it is such an operator, and its other input.
fn sole_use(node: Node<'_>, operator: Operator) -> Option<(Node<'_>, Port)> {
    let [edge] = node.consumers() else { return None };
    let user = node.graph().node(edge.node);
    let other = user.inputs().get(usize::from(edge.input == 0))?;
    (user.class() == Class::Operator(operator)).then_some((user, *other))
}

/// The tensor of which this one is a constant multiple, and the factor.
fn unscaled(shapes: &Inference, port: Port) -> (Port, f64) {
    let Some(node) = port.source().map(|id| shapes.model().graph.node(id)) else { return (port, 1.0) };
    let scaled = match (node.class(), node.inputs()) {
        (Class::Operator(Operator::Multiply), &[a, b, ..]) => {
            shapes.scalar(b).map(|factor| (a, factor)).or_else(|| Some((b, shapes.scalar(a)?)))
        }
        (Class::Operator(Operator::Divide), &[a, b, ..]) => {
            shapes.scalar(b).map(|divisor| (a, 1.0 / divisor))
        }
        _ => None,
    };
    let (port, factor) = scaled.unwrap_or((port, 1.0));
    let negation = port.source().map(|id| node.graph().node(id)).filter(|node| is_negation(node.op()));
    negation.and_then(|node| node.inputs().first()).map_or((port, factor), |&input| (input, -factor))
}
