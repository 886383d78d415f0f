//! XLA fixes each tensor's shape when it compiles, which a loop or a conditional may not keep to.

use crate::graph::Node;
use crate::infer::{Frame, Inference};
use crate::ops::Callees;
use crate::tensor::Shape;

fn returned(frame: Frame) -> Vec<Shape> {
    frame.body().returns().iter().map(|value| frame.shape(value.port)).collect()
}

/// Whether a trip round a loop is known to change a variable's shape, or two branches to give different ranks.
/// Branches that differ only in their dims are padded.
pub(super) fn varies_shape(shapes: &Inference, node: Node) -> bool {
    let around = shapes.frame(node.body().id());
    match Callees::of(node.graph(), node.kind()) {
        Some(Callees::Loop { body, .. }) => {
            let after = returned(around.enter_first_trip(node, body));
            node.data_inputs().zip(after).any(|(port, after)| around.shape(port).merge(&after).is_none())
        }
        Some(Callees::Branches(bodies)) => {
            let each: Vec<_> = bodies.into_iter().map(|body| returned(around.enter(node, body))).collect();
            let differ = |(a, b): (&Shape, &Shape)| a.rank().zip(b.rank()).is_some_and(|(a, b)| a != b);
            each.array_windows().any(|[a, b]| a.iter().zip(b).any(differ))
        }
        _ => false,
    }
}
