//! An opened model: its graph, and what came with it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::{Checkpoint, Dump, Meta, Restore, Saved, TraceError, Variable, Warning, pairing, protobuf, tfjs};
use crate::graph::{Definitions, Graph, IndexError};
use crate::proto::{GraphDebugInfo, SignatureDef};
use crate::source::{Snapshot, Span};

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

/// What a [`Model`] works out when first asked, and what it keeps for that.
#[derive(Debug, Default)]
pub(crate) struct Lazy {
    pub(super) restores: OnceLock<Vec<Restore>>,
    pub(super) pairing: OnceLock<pairing::Pairing>,
    pub(super) debug_info: OnceLock<Result<Option<GraphDebugInfo>, TraceError>>,
    /// How the model that this one was made from paired its variables, by node name.
    pub(super) inherited: Option<HashMap<String, pairing::Link>>,
    pub(super) weights: Option<Arc<tfjs::Weights>>,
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
    /// The signatures that users call, the default one first.
    pub fn signatures(&self) -> impl Iterator<Item = (&str, &SignatureDef)> {
        self.meta.iter().flat_map(Meta::signatures)
    }

    /// Whether it is a TensorFlow 2 export. Its top level then holds only calls and the saver, and
    /// Python's loader imports all of its functions, called or not.
    pub(crate) fn is_object_export(&self) -> bool {
        self.meta.as_ref().is_some_and(|meta| meta.object_graph.is_some())
    }

    /// Every path that it was read from, or that it needs: the graph's, the weights' and the assets'.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let mut files = self.parts();
        files.push(self.path.clone());
        files.extend(self.dumps.iter().map(|dump| dump.path.clone()));
        files
    }

    /// The files that must stay as they are for it to be one model. Dumps are left out: each is written once.
    pub(super) fn parts(&self) -> Vec<PathBuf> {
        let mut files = vec![self.file.clone()];
        files.extend(self.checkpoint().into_iter().flat_map(|checkpoint| checkpoint.files()));
        files.extend(self.lazy.weights.iter().flat_map(|weights| weights.files.iter().cloned()));
        files.extend(self.assets().into_iter().filter_map(|asset| asset.path));
        files.extend(self.debug_file.clone());
        if let Saved::Missing(prefix) = &self.saved {
            files.push(super::checkpoint::suffixed(prefix, ".index"));
        }
        if self.format == Format::SavedModel {
            let folder = crate::output::folder_of(&self.file);
            files.extend([folder.into(), folder.join("keras_metadata.pb")]);
        }
        files
    }

    /// The message that saving writes.
    pub(crate) fn message(&self) -> &Span {
        match &self.container {
            Container::GraphDef => self.graph.bytes(),
            Container::MetaGraph(bytes) | Container::SavedModel(bytes, _) => bytes,
        }
    }

    /// The same model with these variables as its checkpoint.
    pub fn with_variables(self, variables: Vec<Variable>) -> Self {
        let saved = Saved::Found(Checkpoint::new(PathBuf::new(), variables, Vec::new()).into());
        Self { saved, lazy: Lazy { weights: self.lazy.weights, ..Lazy::default() }, ..self }
    }

    /// This model around a new message of the same kind as its [`Self::container`]. It keeps its
    /// path, format, definitions, checkpoint, assets, dumps and debug info.
    pub fn with_container(&self, bytes: Span) -> Result<Self, IndexError> {
        let ops = &self.graph.definitions().supplied;
        let read = match self.container {
            Container::GraphDef => {
                Self { meta: self.meta.clone(), ..self.index(bytes, self.graph.definitions().clone())? }
            }
            Container::MetaGraph(_) => protobuf::meta_graph(&bytes, ops)?,
            Container::SavedModel(_, chosen) => protobuf::saved_model_at(bytes, chosen, ops)?,
        };
        Ok(self.pass_on(Self {
            format: self.format,
            graphs: self.graphs.clone(),
            graph_index: self.graph_index,
            ..read
        }))
    }

    /// As [`Self::with_container`], but for a bare GraphDef: any meta graph is left behind.
    pub fn with_graph_def(&self, bytes: Span) -> Result<Self, IndexError> {
        let definitions = Definitions { native: Vec::new(), ..self.graph.definitions().clone() };
        Ok(self.pass_on(self.index(bytes, definitions)?))
    }

    fn index(&self, graph_def: Span, definitions: Definitions) -> Result<Self, IndexError> {
        let mut graph = Graph::index(graph_def, definitions)?;
        self.lazy.weights.iter().for_each(|weights| weights.attach(&mut graph));
        Ok(graph.into())
    }

    fn pass_on(&self, heir: Self) -> Self {
        let has_variables = heir.variable_nodes().next().is_some();
        let is_saved = has_variables || heir.meta.is_some();
        let inherited = (has_variables && heir.restore_op().is_none()).then(|| self.links_by_name());
        Self {
            path: self.path.clone(),
            file: self.file.clone(),
            from_runtime: self.from_runtime,
            saved: if is_saved { self.saved.clone() } else { Saved::NotExpected },
            dumps: self.dumps.clone(),
            debug_file: self.debug_file.clone(),
            snapshot: self.snapshot.clone(),
            lazy: Lazy { inherited, weights: self.lazy.weights.clone(), ..Lazy::default() },
            ..heir
        }
    }
}

impl From<Graph> for Model {
    fn from(graph: Graph) -> Self {
        Self { cut: graph.cut(), graph, ..Self::default() }
    }
}
