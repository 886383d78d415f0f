//! Writes a model to a file, or a SavedModel to a folder.

mod folder;

use std::ffi::OsStr;
use std::io;
use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{EditError, LARGEST_MESSAGE, Result, editable};
use crate::format::{Container, Editing, Model, Syntax};
use crate::output::{check_free, check_keeps_model, is_same_file, write_file};
use crate::proto::descriptor::{GRAPH_DEF, META_GRAPH_DEF, MessageType, SAVED_MODEL};
use crate::proto::text::{self, PrintError};
use crate::report::byte_size;
use crate::source::Span;
use crate::task::Task;

const BINARY: &str = "saved_model.pb";
const TEXT: &str = "saved_model.pbtxt";
/// Endings that promise something other than a protobuf file or a SavedModel's folder.
const OTHER_FORMATS: [&str; 9] = ["gz", "h5", "json", "keras", "npz", "onnx", "tar", "tflite", "zip"];

/// Where a model is to be written. A name that ends in `.pbtxt` means text.
#[derive(Debug, Clone)]
pub struct Destination {
    /// A file; for a SavedModel a folder, or the `saved_model.pb` or `saved_model.pbtxt` in one.
    pub path: PathBuf,
    /// Whether something that is already there may be replaced.
    pub replace: bool,
}

/// What was written.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Written {
    /// The file or folder.
    pub path: PathBuf,
    /// `GraphDef`, `MetaGraphDef` or `SavedModel`.
    pub message: &'static str,
    /// Whether that is in the text format.
    pub is_text: bool,
    /// Its size, with all that was copied beside it.
    pub bytes: u64,
    /// What else the user should know.
    #[serde(skip)]
    pub notes: Vec<String>,
}

impl Destination {
    fn name(&self) -> &str {
        self.path.file_name().and_then(OsStr::to_str).unwrap_or_default()
    }

    fn has_extension(&self, any: &[&str]) -> bool {
        self.path
            .extension()
            .is_some_and(|extension| any.iter().any(|one| extension.eq_ignore_ascii_case(one)))
    }

    fn is_text(&self) -> bool {
        self.has_extension(&["pbtxt", "txtpb", "textproto", "txt"])
    }

    fn names_saved_model_file(&self) -> bool {
        matches!(self.name(), BINARY | TEXT)
    }

    fn names_meta_graph(&self) -> bool {
        self.name().ends_with(".meta") || self.name().contains(".meta.")
    }

    fn names_saved_model(&self) -> bool {
        self.names_saved_model_file() || !(self.is_text() || self.has_extension(&["pb", "meta"]))
    }

    /// Fails if something is in the way, so that long work can be refused before it starts.
    pub(crate) fn check_free(&self) -> Result<()> {
        Ok(check_free(&self.path, self.replace || is_empty_folder(&self.path))?)
    }

    /// Whether this is the file that holds the model's graph.
    fn is_file_of(&self, model: &Model) -> bool {
        is_same_file(&self.path, &model.file)
    }

    /// Fails if this is the file that `opened` came from, and a result in `container` would lose
    /// what else that holds, or if it is any other of its files.
    pub(crate) fn check_keeps_model(&self, opened: &Model, container: &Container) -> Result<()> {
        if !self.is_file_of(opened) {
            return Ok(check_keeps_model(&self.path, || opened.files())?);
        }
        let is_one_message = opened.format.editing == Editing::Whole;
        if is_one_message && discriminant(&opened.container) == discriminant(container) {
            return Ok(());
        }
        Err(EditError::Refused(format!(
            "the graph alone cannot replace the {} that it came from; write it to another file",
            opened.format
        )))
    }

    /// Fails if the name asks for something that is never written.
    fn check_name(&self, model: &Model) -> Result<()> {
        let why = if self.path == Path::new("-") {
            "a model is not written to standard output; give a file's name"
        } else if self.has_extension(&["gz"]) {
            "models are written uncompressed; choose a name without .gz"
        } else if model.format.syntax == Syntax::Json && self.is_file_of(model) {
            "this file is JSON, which is not written; name a .pb or a .pbtxt"
        } else if self.has_extension(&OTHER_FORMATS) && !self.is_file_of(model) {
            "that format is not written; name a .pb, a .pbtxt, a .meta or a SavedModel's folder"
        } else {
            return Ok(());
        };
        Err(EditError::Refused(format!("{}: {why}", self.path.display())))
    }

    /// Writes the model in the container that it has.
    pub fn save(&self, model: &Arc<Model>, task: &Task) -> Result<Written> {
        self.check_name(model)?;
        if let Container::SavedModel(bytes, _) = &model.container
            && !self.names_saved_model()
        {
            // One that was found in a file of another name has no folder to keep.
            if model.file.is_file() && !model.file.ends_with(BINARY) && !model.file.ends_with(TEXT) {
                return self.file(&editable(model, task)?.0, bytes, &SAVED_MODEL, task);
            }
            return Err(EditError::Refused(format!(
                "a SavedModel is a folder, and {} names a file; give a folder's name, or `convert` to get \
                 the graph alone",
                self.path.display()
            )));
        }
        if model.format.editing == Editing::GraphAlone {
            // Its meta graph, if it has one, is there by chance.
            return self.convert(model, task);
        }
        let (model, notes) = editable(model, task)?;
        let mut written = match &model.container {
            Container::SavedModel(bytes, _) => self.saved_model(&model, bytes, task)?,
            Container::MetaGraph(bytes) => self.file(&model, bytes, &META_GRAPH_DEF, task)?,
            Container::GraphDef => self.file(&model, model.graph.bytes(), &GRAPH_DEF, task)?,
        };
        written.notes.splice(..0, notes);
        Ok(written)
    }

    /// Writes the container that the name asks for: a SavedModel to a folder, a MetaGraphDef to a
    /// `.meta` file, and otherwise the GraphDef alone.
    pub fn convert(&self, model: &Arc<Model>, task: &Task) -> Result<Written> {
        self.check_name(model)?;
        if !self.names_saved_model_file() && !self.names_meta_graph() {
            self.check_keeps_model(model, &Container::GraphDef)?;
        }
        let (model, mut notes) = editable(model, task)?;
        let mut written = match model.meta_graph_bytes()? {
            Some(_) if matches!(model.container, Container::SavedModel(..)) && self.names_saved_model() => {
                self.save(&model, task)?
            }
            Some(bytes) if self.names_meta_graph() => self.file(&model, &bytes, &META_GRAPH_DEF, task)?,
            None if self.names_meta_graph() => {
                return Err(EditError::Refused(
                    "this model has no meta graph; write a .pb or a .pbtxt".into(),
                ));
            }
            meta => {
                if meta.is_some() {
                    notes.push("This is the graph alone, without signatures or the values of variables; `freeze` keeps those.".into());
                }
                self.file(&model, model.graph.bytes(), &GRAPH_DEF, task)?
            }
        };
        written.notes.splice(..0, notes);
        Ok(written)
    }

    fn file(
        &self,
        model: &Model,
        bytes: &Span,
        message: &'static MessageType,
        task: &Task,
    ) -> Result<Written> {
        let is_own = self.is_file_of(model);
        let is_folder = self.path.is_dir() || self.path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let promised = match message {
            _ if is_folder => Some("a folder"),
            _ if self.names_saved_model_file() && !message.is(&SAVED_MODEL) => Some("a SavedModel"),
            _ if self.has_extension(&["meta"]) && !message.is(&META_GRAPH_DEF) => Some("a meta graph"),
            _ => None,
        };
        if let Some(promised) = promised.filter(|_| !is_own) {
            let path = self.path.display();
            let name = message.name;
            let example = if message.is(&META_GRAPH_DEF) { "model.meta" } else { "graph.pb" };
            return Err(EditError::Refused(format!(
                "{path} names {promised}, but the result is a {name}; give a name such as {example}"
            )));
        }
        // A text file under any name stays text.
        let is_text = self.is_text() || (is_own && model.is_text);
        if !is_text && bytes.len() > LARGEST_MESSAGE {
            let size = byte_size(bytes.len());
            return Err(EditError::Refused(format!(
                "the result has {size}, and TensorFlow reads at most 2 GiB"
            )));
        }
        task.begin("writing", if is_text { 0 } else { bytes.len() });
        let mut refusal = None;
        let outcome = write_file(&self.path, self.replace, &model.snapshot, task, |out| match is_text {
            false => bytes.write_to(out),
            true => text::print(bytes, message, out).map_err(|error| match error {
                PrintError::Io(cause) => cause,
                other => io::Error::other(refusal.insert(other).to_string()),
            }),
        });
        if let Some(refusal) = refusal {
            return Err(refusal.into());
        }
        outcome?;
        if is_own {
            model.snapshot.accept(&model.file);
        }
        let mut notes = Vec::new();
        if model.is_text && is_text {
            notes.push("Comments and layout in the original text are not kept.".into());
        }
        if message.is(&META_GRAPH_DEF) && !is_own && !model.variables().is_empty() {
            notes
                .push("The checkpoint is not copied; this meta graph restores from the original one.".into());
        }
        let bytes = self.path.metadata().map_or(0, |found| found.len());
        Ok(Written { path: self.path.clone(), message: message.name, is_text, bytes, notes })
    }
}

fn is_empty_folder(path: &Path) -> bool {
    path.read_dir().is_ok_and(|mut entries| entries.next().is_none())
}
