//! What a Keras file says beyond its graph.

pub(crate) mod json;
pub(crate) mod mentions;

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::Variable;
use crate::catalog::keras::Version;
use crate::graph::{NodeId, Port};
use crate::report::byte_size;
use crate::source::Span;

/// How a Keras model is stored, which decides how loaders go about it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Packaging {
    /// A `.keras` file, or a folder with the same content.
    Archive,
    Hdf5,
    /// For TensorFlow.js.
    Web,
    ConfigAlone,
    #[default]
    WeightsAlone,
}

/// A Keras model's own description.
#[derive(Debug, Default, Serialize)]
pub struct Keras {
    /// The release that saved it.
    pub version: Option<String>,
    /// The losses that it was compiled with.
    pub losses: Vec<String>,
    /// The optimizer that it was compiled with.
    pub optimizer: Option<String>,
    /// The bytes of the optimizer's state, which are not parameters.
    pub optimizer_bytes: u64,
    #[serde(skip)]
    pub(crate) packaging: Packaging,
    /// The model's class and configuration, with Python's tuples as lists.
    #[serde(skip)]
    pub(crate) config: Value,
    /// What it was compiled with.
    #[serde(skip)]
    pub(crate) training: Value,
    /// Each call of a layer, in the order of execution.
    #[serde(skip)]
    pub(crate) layers: Vec<KerasLayer>,
    /// The tensors of a `.keras` file, under the names that they have in a `.weights.h5` file.
    #[serde(skip)]
    pub(crate) by_path: Vec<Variable>,
    /// The other files that its HDF5 data refers to. They are never opened.
    #[serde(skip)]
    pub(crate) links: Vec<String>,
    /// The other files that it was read from.
    #[serde(skip)]
    pub(crate) files: Vec<PathBuf>,
    /// The member of a `.keras` file that has its weights, if they are in a form that is not read.
    #[serde(skip)]
    pub(crate) unread_weights: Option<&'static str>,
    /// All of an `.h5` file.
    #[serde(skip)]
    pub(crate) hdf5: Span,
    /// The members of a `.keras` file whose checksums have not been verified.
    #[serde(skip)]
    pub(crate) members: Vec<Member>,
}

/// A file in a zip archive.
#[derive(Debug)]
pub(crate) struct Member {
    pub name: &'static str,
    pub bytes: Span,
    pub crc32: u32,
}

/// One call of a layer, or of a nested model.
#[derive(Debug, Default)]
pub(crate) struct KerasLayer {
    /// Under its model's scope. A second call ends in `#2`.
    pub name: String,
    pub class: String,
    /// The node that does its work, unless its own layers do.
    pub node: Option<NodeId>,
    pub outputs: Vec<Port>,
    /// Each weight's name within the layer, and its node.
    pub weights: Vec<(String, NodeId)>,
    /// How many weights its configuration calls for, if that is known.
    pub expected_weights: Option<usize>,
    /// Whether its weights are stored only under a namesake in another model, which nothing ties it to.
    pub borrows_weights: bool,
    /// Those of a nested model.
    pub layers: Vec<KerasLayer>,
}

impl Keras {
    /// What a summary says of it, as labels and lines.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let state = (self.optimizer_bytes > 0).then(|| {
            format!("{} of state, which is not counted as parameters", byte_size(self.optimizer_bytes))
        });
        let optimizer: Vec<_> = self.optimizer.iter().cloned().chain(state).collect();
        let facts = [
            ("Keras", self.version.clone().unwrap_or_default()),
            ("Loss", self.losses.join(", ")),
            ("Optimizer", optimizer.join(", with ")),
        ];
        facts
            .into_iter()
            .filter(|fact| !fact.1.is_empty())
            .map(|(label, text)| (label, format!("{text:.400}")))
            .collect()
    }

    /// The version that saved it.
    pub(crate) fn writer(&self) -> Version {
        let is_third = self.version.as_ref().is_some_and(|version| version.starts_with("3."));
        if is_third { Version::Three } else { Version::Two }
    }

    /// Every call of a layer at any depth, with each nested model before its layers.
    pub(crate) fn all_layers(&self) -> impl Iterator<Item = &KerasLayer> {
        let mut pending: Vec<_> = self.layers.iter().rev().collect();
        std::iter::from_fn(move || pending.pop().inspect(|layer| pending.extend(layer.layers.iter().rev())))
    }
}
