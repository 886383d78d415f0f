//! Models that are made from another, and what they keep of it.

use std::path::PathBuf;

use super::model::Lazy;
use super::{Checkpoint, Container, Editing, Format, Model, Saved, Variable, container};
use crate::graph::{Definitions, Graph, IndexError};
use crate::source::Span;

impl Model {
    /// The same model with these variables as its checkpoint.
    pub fn with_variables(self, variables: Vec<Variable>) -> Self {
        let saved = Saved::Found(Checkpoint::new(PathBuf::new(), variables, Vec::new()).into());
        Self {
            saved,
            lazy: Lazy { weights: self.lazy.weights, unpacked: self.lazy.unpacked, ..Lazy::default() },
            ..self
        }
    }

    /// This model around a new message of the same kind as its [`Self::container`]. It keeps its
    /// path, format, definitions, checkpoint, assets, dumps and debug info.
    pub fn with_container(&self, bytes: Span) -> Result<Self, IndexError> {
        let ops = &self.graph.definitions().supplied;
        let read = match self.container {
            Container::GraphDef => {
                Self { meta: self.meta.clone(), ..self.index(bytes, self.graph.definitions().clone())? }
            }
            Container::MetaGraph(_) => container::meta_graph(&bytes, ops)?,
            Container::SavedModel(_, chosen) => container::saved_model_at(bytes, chosen, ops)?,
        };
        Ok(self.share_files_with(Self {
            format: self.format,
            graphs: self.graphs.clone(),
            graph_index: self.graph_index,
            ..read
        }))
    }

    /// As [`Self::with_container`], but for a bare GraphDef: any meta graph is left behind.
    pub fn with_graph_def(&self, bytes: Span) -> Result<Self, IndexError> {
        let definitions = Definitions { native: Vec::new(), ..self.graph.definitions().clone() };
        let was_bare = self.format.editing == Editing::Whole && matches!(self.container, Container::GraphDef);
        let format = if was_bare { self.format } else { Format::GRAPH_DEF };
        Ok(self.share_files_with(Self { format, ..self.index(bytes, definitions)? }))
    }

    fn index(&self, graph_def: Span, definitions: Definitions) -> Result<Self, IndexError> {
        let mut graph = Graph::index(graph_def, definitions)?;
        self.lazy.weights.iter().for_each(|weights| weights.attach(&mut graph));
        Ok(graph.into())
    }

    fn share_files_with(&self, derived: Self) -> Self {
        let has_variables = derived.variable_nodes().next().is_some();
        let is_saved = has_variables || derived.meta.is_some();
        let inherited = (has_variables && derived.restore_op().is_none()).then(|| self.links_by_name());
        Self {
            path: self.path.clone(),
            file: self.file.clone(),
            from_runtime: self.from_runtime,
            saved: if is_saved { self.saved.clone() } else { Saved::NotExpected },
            dumps: self.dumps.clone(),
            debug_file: self.debug_file.clone(),
            snapshot: self.snapshot.clone(),
            lazy: Lazy {
                inherited,
                weights: self.lazy.weights.clone(),
                unpacked: self.lazy.unpacked.clone(),
                ..Lazy::default()
            },
            ..derived
        }
    }
}
