//! What kind of file a model came from, and what that lets it do.

use std::fmt;

/// A kind of model file. Other modules ask what it can do, and never which one it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Format {
    /// Its name in JSON, such as `savedmodel`.
    pub id: &'static str,
    /// Its name for people, such as "SavedModel".
    pub label: &'static str,
    /// Whether it holds a graph, and not weights alone.
    pub has_graph: bool,
    /// Whether it holds the tensors that a run computed.
    pub has_dumps: bool,
    /// Whether TensorFlow is what runs it, so that TensorFlow's ops and attrs are the measure.
    pub is_for_tensorflow: bool,
    /// Whether a loader takes it whole: by its tags and signatures, with its checkpoint and assets.
    pub is_servable: bool,
    /// Whether a checkpoint of the same name may lie beside it, or may have been left behind.
    pub has_optional_checkpoint: bool,
    /// Whether its file may still be added to.
    pub is_log: bool,
    /// How its graph is stored.
    pub syntax: Syntax,
    /// What edits can make of it.
    pub editing: Editing,
    /// Why it cannot be run, if it cannot.
    pub why_not_run: Option<&'static str>,
}

/// How a format stores its graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// As one of TensorFlow's messages, binary or text.
    Protobuf,
    /// As JSON.
    Json,
    /// In some other way, or not at all.
    Other,
}

/// What edits can make of a format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Editing {
    /// The file is one message, which is edited as a whole.
    Whole,
    /// The graph is edited, and is saved without the rest of the file.
    GraphAlone,
    /// The weights are first put into the graph. This tells the user what is left behind.
    WithWeights(&'static str),
    /// Nothing, for this reason.
    Refused(&'static str),
}

impl Format {
    /// A binary GraphDef. The other formats state how they differ from it.
    pub const GRAPH_DEF: Self = Self {
        id: "graphdef",
        label: "GraphDef",
        has_graph: true,
        has_dumps: false,
        is_for_tensorflow: true,
        is_servable: false,
        has_optional_checkpoint: false,
        is_log: false,
        syntax: Syntax::Protobuf,
        editing: Editing::Whole,
        why_not_run: None,
    };
}

impl Default for Format {
    fn default() -> Self {
        Self::GRAPH_DEF
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.label)
    }
}

impl serde::Serialize for Format {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id)
    }
}
