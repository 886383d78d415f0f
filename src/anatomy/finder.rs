//! Tells which layer a node is in, for reports that seldom need to.

use std::sync::{Arc, OnceLock};

use super::{Anatomy, LayerId};
use crate::format::Model;
use crate::graph::{Node, NodeId};
use crate::infer::Inference;

/// Works out a model's anatomy when it is first asked about a node.
#[derive(Debug)]
pub struct LayerFinder {
    model: Arc<Model>,
    found: OnceLock<(Anatomy, Vec<Option<LayerId>>)>,
}

impl LayerFinder {
    /// No work is done yet.
    pub fn new(model: Arc<Model>) -> Self {
        Self { model, found: OnceLock::new() }
    }

    fn found(&self) -> &(Anatomy, Vec<Option<LayerId>>) {
        self.found.get_or_init(|| {
            let anatomy = Anatomy::new(&Inference::new(self.model.clone(), Vec::new()), None);
            let layers = anatomy.layers_by_node();
            (anatomy, layers)
        })
    }

    /// The anatomy of the first signature.
    pub fn anatomy(&self) -> &Anatomy {
        &self.found().0
    }

    /// The name of the layer that a node is in.
    pub fn layer(&self, node: NodeId) -> Option<&str> {
        let (anatomy, layers) = self.found();
        Some(&anatomy.layer(layers[node.index()]?).name)
    }

    /// The name and the label of a node's layer, unless that is only named after the node.
    pub fn named_layer(&self, node: Node) -> Option<(&str, String)> {
        let (anatomy, layers) = self.found();
        let id = layers[node.id().index()].filter(|&id| anatomy.layer(id).name != node.name())?;
        Some((&anatomy.layer(id).name, anatomy.layer_label(id)))
    }
}
