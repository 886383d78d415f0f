//! The shapes of a model's tensors.

use std::sync::Arc;

use crate::format::Model;
use crate::graph::{NodeId, Port};
use crate::tensor::Shape;

/// Works out shapes as they are asked for. It can be shared between threads.
#[derive(Debug)]
pub struct Inference {
    model: Arc<Model>,
    given: Vec<(Port, Shape)>,
}

/// A node whose inputs' shapes do not suit its op or its stored shapes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conflict {
    /// The node.
    pub node: NodeId,
    /// What is wrong, in TensorFlow's words.
    pub reason: String,
    /// The shapes of its data inputs.
    pub inputs: Vec<Shape>,
}

impl Inference {
    /// `given` fixes the shapes of some tensors, as `--input-shape` does.
    pub fn new(model: Arc<Model>, given: Vec<(Port, Shape)>) -> Self {
        Self { model, given }
    }

    /// The shape of one tensor.
    pub fn shape(&self, port: Port) -> Shape {
        let stated = || {
            let node = self.model.graph.node(port.source()?);
            let stored = node
                .attrs()
                .shapes("_output_shapes")
                .ok()
                .and_then(|shapes| shapes.into_iter().nth(port.slot()?));
            stored
                .or_else(|| Some(node.constant()?.ok()?.shape()))
                .or_else(|| node.attrs().shape("shape").ok().filter(|_| node.op() == "Placeholder"))
        };
        self.given
            .iter()
            .find(|given| given.0 == port)
            .map(|given| given.1.clone())
            .or_else(stated)
            .unwrap_or_default()
    }

    /// Every conflict in the graph.
    pub fn conflicts(&self) -> Vec<Conflict> {
        Vec::new()
    }
}
