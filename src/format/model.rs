//! An opened model: its graph, and what came with it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::archive::Unpacked;
use super::{Dump, Format, Keras, Lite, Meta, PackedFile, Part, Restore, Saved, TraceError, Warning};
use crate::graph::{Graph, NodeId};
use crate::proto::{GraphDebugInfo, SignatureDef};
use crate::source::{Snapshot, Span};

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

/// A position among the checkpoint's entries, and the part of that entry.
pub(super) type Link = (usize, Part);

/// Which entry of the checkpoint each variable node stands for.
#[derive(Debug, Default)]
pub(super) struct Pairing {
    pub links: HashMap<NodeId, Link>,
    /// Each entry's position with each of its nodes, sorted.
    pub nodes: Vec<(usize, NodeId)>,
}

/// The values of Consts, kept in files beside the graph's.
pub(super) trait ExternalWeights: std::fmt::Debug + Send + Sync {
    fn files(&self) -> &[PathBuf];

    /// Gives the Consts of the graph, or of one that an edit made from it, their values.
    fn attach(&self, graph: &mut Graph);
}

/// What a [`Model`] works out when first asked, and what it keeps for that.
#[derive(Debug, Default)]
pub(crate) struct Lazy {
    pub(super) restores: OnceLock<Vec<Restore>>,
    pub(super) pairing: OnceLock<Pairing>,
    pub(super) debug_info: OnceLock<Result<Option<GraphDebugInfo>, TraceError>>,
    /// How the model that this one was made from paired its variables, by node name.
    pub(super) inherited: Option<HashMap<String, Link>>,
    pub(super) weights: Option<Arc<dyn ExternalWeights>>,
    /// The archive that its files came out of, which keeps them on disk.
    pub(super) unpacked: Option<Arc<Unpacked>>,
}

/// An opened model.
#[derive(Debug, Default)]
pub struct Model {
    /// The path as it was given.
    pub path: PathBuf,
    /// The file that holds the graph.
    pub file: PathBuf,
    /// What kind of file that is, and what it can do.
    pub format: Format,
    /// Whether the graph was read from text, whose comments are not kept.
    pub is_text: bool,
    /// The graph; empty if the model has none.
    pub graph: Graph,
    /// The message around the graph.
    pub container: Container,
    /// The rest of the meta graph, if there is one.
    pub meta: Option<Meta>,
    /// What a TFLite file says beside its graph.
    pub lite: Option<Box<Lite>>,
    /// The tags of each meta graph in a SavedModel.
    pub tag_sets: Vec<Vec<String>>,
    /// The offset of the first incomplete field, if the file is cut short.
    pub cut: Option<u64>,
    /// Whether the runtime made this graph, so that it may use internal names.
    pub from_runtime: bool,
    /// What each of the file's several graphs is, if it can hold several; `--graph` counts from 1.
    pub graphs: Vec<String>,
    /// The position of the open one among those.
    pub graph_index: usize,
    /// Whether the file has a SavedModel's name but holds a bare GraphDef, which no loader takes.
    pub is_misnamed_graph: bool,
    /// How a SavedModel's file is other than its name tells loaders, such as "is gzipped".
    pub(crate) misencoding: Option<&'static str>,
    /// What was noticed while opening.
    pub warnings: Vec<Warning>,
    /// What it says of itself, if Keras saved it.
    pub keras: Option<Arc<Keras>>,
    /// Its checkpoint.
    pub saved: Saved,
    /// The tensors that tfdbg dumped, in time order.
    pub dumps: Arc<[Dump]>,
    /// The file of debug info that came with it.
    pub debug_file: Option<PathBuf>,
    /// Its files, as they were when it was opened.
    pub snapshot: Snapshot,
    pub(crate) lazy: Lazy,
}

impl Model {
    /// Whether the file has this op. TFLite's tensors and Keras's weights are nodes only here.
    pub(crate) fn counts_as_op(&self, op: &str) -> bool {
        let is_lite_tensor = self.lite.is_some() && crate::catalog::lite::NON_OPERATORS.contains(&op);
        let is_keras_weight = self.keras.is_some() && op == crate::catalog::keras::WEIGHT_OP;
        !is_lite_tensor && !is_keras_weight
    }

    /// The signatures that users call, the default one first.
    pub fn signatures(&self) -> impl Iterator<Item = (&str, &SignatureDef)> {
        self.meta.iter().flat_map(Meta::signatures)
    }

    /// What its format says of it beside the graph, as labels and lines for a summary.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let of_keras = || self.keras.as_deref().map(Keras::facts);
        self.lite.as_deref().map(Lite::facts).or_else(of_keras).unwrap_or_default()
    }

    /// The files that are packed with it, such as labels.
    pub fn packed_files(&self) -> &[PackedFile] {
        self.lite.as_ref().map_or(&[], |lite| &lite.files)
    }

    /// The archive that it was opened from. Its files are then in a temporary folder.
    pub fn archive(&self) -> Option<&Path> {
        Some(&self.lazy.unpacked.as_ref()?.archive)
    }

    /// A message or a path for people, with its temporary files named as members of its archive.
    pub fn with_shown_paths(&self, message: impl ToString) -> String {
        self.lazy
            .unpacked
            .as_ref()
            .map_or_else(|| message.to_string(), |unpacked| unpacked.shown(message.to_string()))
    }

    /// Whether it is a TensorFlow 2 export. Its top level then holds only calls and the saver, and
    /// Python's loader imports all of its functions, called or not.
    pub(crate) fn is_object_export(&self) -> bool {
        self.meta.as_ref().is_some_and(|meta| meta.object_graph.is_some())
    }

    /// The message that saving writes.
    pub(crate) fn message(&self) -> &Span {
        match &self.container {
            Container::GraphDef => self.graph.bytes(),
            Container::MetaGraph(bytes) | Container::SavedModel(bytes, _) => bytes,
        }
    }
}

impl From<Graph> for Model {
    fn from(graph: Graph) -> Self {
        Self { cut: graph.cut(), graph, ..Self::default() }
    }
}
