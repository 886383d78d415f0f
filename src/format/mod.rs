//! Opens whatever path it is given as a [`Model`]. What a file is follows from its content.

mod assets;
mod checkpoint;
mod dump;
mod events;
mod fields;
mod folder;
mod input;
mod look_alike;
mod meta;
mod model;
mod pairing;
mod protobuf;
mod restore;
mod shard;
mod siblings;
mod sniff;
mod stored;
mod tfjs;
mod trace;
mod warning;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use assets::Asset;
pub(crate) use checkpoint::Part;
pub use checkpoint::{Checkpoint, CheckpointError, Role, Saved, TableError, Variable};
pub use dump::Dump;
pub(crate) use look_alike::is_lfs_file;
pub use meta::{Meta, SignatureTensor, signature_tensors};
pub use model::{Container, Format, Model};
pub(crate) use restore::{Restore, is_variable_op};
pub(crate) use shard::ShardFault;
pub use shard::WeightsFault;
use sniff::Content;
pub use stored::{Size, Store, StoredTensor};
pub use trace::{Frame, TraceError};
pub use warning::Warning;

use crate::graph::IndexError;
use crate::proto::OpDef;
use crate::proto::descriptor::{CHECKPOINT_STATE, GRAPH_DEF};
use crate::proto::text::TextError;
use crate::source::{ReadError, Snapshot, Span, text};
use crate::task::{Cancelled, Task};

/// Why a path could not be opened as a model.
#[derive(Debug, Clone, thiserror::Error)]
pub enum OpenError {
    /// A file could not be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The path holds something else.
    #[error("{}: {what}", path.display())]
    NotAModel {
        /// The file or folder.
        path: PathBuf,
        /// What it is, and what to do next.
        what: String,
    },
    /// A text file has a syntax error.
    #[error("{}:{error}", path.display())]
    Text {
        /// The file.
        path: PathBuf,
        /// The error, with its line.
        error: Box<TextError>,
    },
    /// A JSON file has a syntax error, or a value that does not fit.
    #[error("{}:{line}:{column}: {reason}", path.display())]
    Json {
        /// The file.
        path: PathBuf,
        /// The line, from 1.
        line: usize,
        /// The column, from 1.
        column: usize,
        /// What is wrong.
        reason: String,
    },
    /// A checkpoint with no graph beside it is unreadable.
    #[error(transparent)]
    Checkpoint(#[from] CheckpointError),
    /// A binary file is damaged.
    #[error("{}: {error}", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// The damage, with its offset.
        error: IndexError,
    },
    /// The file has no graph with the tags or the number asked for.
    #[error("{}: {reason}", path.display())]
    NoSuchGraph {
        /// The file.
        path: PathBuf,
        /// What was asked for, and what there is.
        reason: String,
    },
    /// Opening was stopped on request.
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl OpenError {
    fn not_a_model(path: &Path, what: impl Into<String>) -> Self {
        Self::NotAModel { path: path.into(), what: what.into() }
    }
}

/// Choices for [`open`].
#[derive(Debug, Clone, Default)]
pub struct OpenOptions {
    /// The tags of the meta graph to open. By default `serve`, or else the first.
    pub tags: Option<Vec<String>>,
    /// Which of a file's several graphs to open, from 1. By default the newest.
    pub graph: Option<usize>,
    /// Definitions of ops that TensorFlow itself lacks.
    pub ops: Vec<Arc<OpDef>>,
    /// Where progress goes.
    pub task: Task,
    /// Where [`open`] records each file before reading it.
    pub(crate) snapshot: Snapshot,
}

impl OpenOptions {
    /// The position of the graph that is asked for, among those with these labels.
    fn choose_graph(&self, path: &Path, labels: &[String], default: usize) -> Result<usize, OpenError> {
        const MOST_LISTED: usize = 20;
        let Some(number) = self.graph else { return Ok(default) };
        number.checked_sub(1).filter(|&position| position < labels.len()).ok_or_else(|| {
            let listed = labels.iter().zip(1..).skip(labels.len().saturating_sub(MOST_LISTED));
            let listed: String =
                listed.map(|(label, number)| format!("\n  --graph {number}  {label}")).collect();
            let choices = if labels.len() > 1 {
                format!("{} graphs:{listed}", labels.len())
            } else {
                "only one".into()
            };
            OpenError::NoSuchGraph {
                path: path.into(),
                reason: format!("there is no graph {number}; it holds {choices}"),
            }
        })
    }
}

/// Opens a model: a file, a folder, a checkpoint's prefix or a pipe. `-` is standard input.
pub fn open(path: &Path, options: &OpenOptions) -> Result<Model, OpenError> {
    let options = &OpenOptions { snapshot: Snapshot::default(), ..options.clone() };
    let model = if path == Path::new("-") {
        let stdin = Path::new(crate::unix::STANDARD_INPUT);
        open_bytes(stdin, input::open(stdin, &options.task)?, options)
    } else if !path.is_file()
        && !folder::name(path).is_empty()
        && Checkpoint::exists(path)
        && folder::saved_model_in(path).is_none()
    {
        siblings::open_prefix(path, options)
    } else if path.is_dir() {
        folder::open(path, options)
    } else {
        open_file(path, options)
    }?;
    if model.graphs.is_empty() {
        options.choose_graph(path, &[String::new()], 0)?;
    }
    let snapshot = options.snapshot.clone();
    model.parts().iter().for_each(|file| snapshot.record(file));
    if model.format == Format::Events {
        snapshot.allow_growth(&model.file);
    }
    Ok(Model { path: path.into(), snapshot, ..model })
}

/// Opens a file. Only those that have no meaning on their own are told by their names.
fn open_file(file: &Path, options: &OpenOptions) -> Result<Model, OpenError> {
    options.snapshot.record(file);
    let bytes = input::open(file, &options.task)?;
    let (name, home) = (folder::name(file), folder::parent(file));
    if checkpoint::split_shard_name(name).is_some_and(|(stem, _)| stem.ends_with(".data")) {
        return siblings::open_shard(file, options);
    }
    let main = match name {
        "tfhub_module.pb" | "fingerprint.pb" => folder::saved_model_in(home),
        _ if name.starts_with("group") && name.contains("-shard") => {
            Some(home.join("model.json")).filter(|file| file.is_file())
        }
        _ => None,
    };
    match (main, dump::root_of(file)) {
        (Some(main), _) => open_file(&main, options),
        (None, Some(root)) if !name.starts_with("_tfdbg_graph") => dump::open(root, options),
        _ => match open_bytes(file, bytes, options) {
            Err(OpenError::NotAModel { .. }) if name.ends_with(".index") => {
                siblings::open_shard(file, options)
            }
            outcome => outcome,
        },
    }
}

/// Opens bytes as if they were the content of `file`, together with what lies beside that.
pub fn open_bytes(file: &Path, bytes: Span, options: &OpenOptions) -> Result<Model, OpenError> {
    let mut model = open_content(file, bytes, options, true)?;
    if matches!(model.format, Format::SavedModel | Format::MetaGraph)
        && matches!(model.saved, Saved::NotExpected)
        && file.exists()
    {
        siblings::attach(&mut model);
    }
    Ok(model)
}

/// Opens bytes without looking beside them, unless they are a checkpoint and may be one.
fn open_content(
    file: &Path,
    bytes: Span,
    options: &OpenOptions,
    may_be_checkpoint: bool,
) -> Result<Model, OpenError> {
    const LONGEST_TEXT: u64 = 4 << 30;
    let start = bytes.slice(0..3).to_vec()?;
    let (bytes, is_cut) = input::unpacked(file, bytes, &options.task)?;
    let text = || match bytes.len() {
        _ if is_cut => {
            Err(OpenError::not_a_model(file, "this gzip file is cut short; download or copy it again"))
        }
        LONGEST_TEXT.. => Err(OpenError::not_a_model(file, "this text is longer than 4 GiB")),
        _ => Ok(text::as_utf8(&bytes)?),
    };
    let foreign = || {
        let known = "this is not a TensorFlow graph, SavedModel, checkpoint or event file";
        OpenError::not_a_model(file, look_alike::of_span(&bytes).unwrap_or_else(|| known.into()))
    };
    let mut model = match sniff::content(&bytes)?.ok_or_else(foreign)? {
        Content::Table if may_be_checkpoint => return siblings::open_table(file, bytes, options),
        Content::Text(message) if message.is(&CHECKPOINT_STATE) && may_be_checkpoint => {
            return siblings::open_state(file, text()?.to_vec()?, options);
        }
        Content::Text(message) if !message.is(&CHECKPOINT_STATE) => {
            protobuf::open_text(file, message, &text()?, options)?
        }
        Content::Table | Content::Text(_) => return Err(foreign()),
        Content::Records => return events::open(file, bytes, options),
        Content::Json => tfjs::open(file, &text()?.to_vec()?, options)?,
        Content::Event(graph) => {
            Model { from_runtime: true, ..protobuf::open_binary(file, &GRAPH_DEF, graph, options)? }
        }
        Content::Binary(message) => match protobuf::open_binary(file, message, bytes.clone(), options) {
            Ok(model) if model.cut.is_none() => model,
            outcome => match look_alike::mangled(&bytes.slice(0..8 << 10).to_vec()?) {
                Some(what) => return Err(OpenError::not_a_model(file, what)),
                None => outcome?,
            },
        },
    };
    model.cut = model.cut.or(is_cut.then_some(bytes.len()));
    model.is_misnamed_graph = model.meta.is_none() && folder::SAVED_MODEL_NAMES.contains(&folder::name(file));
    model.misencoding =
        model.meta.as_ref().and_then(|_| misencoding(folder::name(file), &start, model.is_text));
    Ok(model)
}

/// Loaders go by the name of a SavedModel's file, and undo nothing.
fn misencoding(name: &str, start: &[u8], is_text: bool) -> Option<&'static str> {
    match name {
        "saved_model.pb" | "saved_model.pbtxt" if start == sniff::GZIP => Some("is gzipped"),
        "saved_model.pb" if is_text => Some("holds text, where its name says binary"),
        "saved_model.pbtxt" if !is_text => Some("does not hold the text format, as its name says"),
        "saved_model.pbtxt" => text::has_byte_order_mark(start).then_some("starts with a byte-order mark"),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
#[cfg(test)]
mod wire_tests;
