//! An opened model: its graph, and what came with it.

use std::path::PathBuf;

use super::Meta;
use crate::graph::{Graph, NodeId};
use crate::source::Span;
use crate::tensor::TensorHandle;

/// The kind of file that a model came from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// A binary GraphDef.
    #[default]
    GraphDef,
    /// A GraphDef in the text format.
    #[serde(rename = "graphdef-text")]
    GraphDefText,
    /// A SavedModel, binary or text.
    SavedModel,
    /// A MetaGraphDef, binary or text.
    MetaGraph,
    /// Variables with no graph.
    Checkpoint,
    /// A TensorBoard event file.
    Events,
    /// A TensorFlow.js graph model.
    Tfjs,
    /// A folder written by tfdbg.
    #[serde(rename = "tfdbg-dump")]
    TfdbgDump,
}

impl std::fmt::Display for Format {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(match self {
            Self::GraphDef => "GraphDef",
            Self::GraphDefText => "GraphDef (text)",
            Self::SavedModel => "SavedModel",
            Self::MetaGraph => "MetaGraph",
            Self::Checkpoint => "checkpoint",
            Self::Events => "event file",
            Self::Tfjs => "TensorFlow.js graph model",
            Self::TfdbgDump => "tfdbg dump",
        })
    }
}

/// The binary message that holds the graph. Text has been turned into the same bytes.
#[derive(Debug, Clone, Default)]
pub enum Container {
    /// Nothing but [`Graph::bytes`].
    #[default]
    GraphDef,
    /// A MetaGraphDef.
    MetaGraph(Span),
    /// A SavedModel, and the position of the open meta graph in it.
    SavedModel(Span, usize),
}

/// One entry of a checkpoint.
#[derive(Debug, Clone)]
pub struct Variable {
    /// Its key in the checkpoint.
    pub key: String,
    /// The name that people know it by.
    pub name: String,
    /// Its value.
    pub tensor: TensorHandle,
}

/// An opened model.
#[derive(Debug, Default)]
pub struct Model {
    /// The path as it was given.
    pub path: PathBuf,
    /// The file that holds the graph.
    pub file: PathBuf,
    /// What kind of file that is.
    pub format: Format,
    /// Whether the graph was read from text, whose comments are not kept.
    pub is_text: bool,
    /// The graph; empty if the model has none.
    pub graph: Graph,
    /// The message around the graph.
    pub container: Container,
    /// The rest of the meta graph, if there is one.
    pub meta: Option<Meta>,
    /// The tags of each meta graph in a SavedModel.
    pub tag_sets: Vec<Vec<String>>,
    /// The offset of the first incomplete field, if the file is cut short.
    pub cut: Option<u64>,
    /// Whether the runtime made this graph, so that it may use internal names.
    pub from_runtime: bool,
    /// The checkpoint's entries, sorted by key.
    pub variables: Vec<Variable>,
}

impl Model {
    /// The checkpoint's entries, sorted by key.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The saved value of a top-level variable node.
    pub fn variable_value(&self, node: NodeId) -> Option<TensorHandle> {
        let name = self.graph.node(node).name();
        self.variables.iter().find(|variable| variable.key == name).map(|variable| variable.tensor.clone())
    }
}

impl From<Graph> for Model {
    fn from(graph: Graph) -> Self {
        Self { cut: graph.cut(), graph, ..Self::default() }
    }
}
