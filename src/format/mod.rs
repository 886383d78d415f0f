//! Opens whatever path it is given as a [`Model`]. What a file is follows from its content.

mod meta;
mod model;
mod protobuf;
mod sniff;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use meta::{Meta, SignatureTensor, signature_tensors};
pub use model::{Container, Format, Model, Variable};

use crate::graph::IndexError;
use crate::proto::OpDef;
use crate::proto::text::TextError;
use crate::source::{ReadError, Span};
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
}

/// Opens a model file or folder.
pub fn open(path: &Path, options: &OpenOptions) -> Result<Model, OpenError> {
    let file = match path.is_dir() {
        true => ["saved_model.pb", "saved_model.pbtxt"]
            .map(|name| path.join(name))
            .into_iter()
            .find(|file| file.is_file()),
        false => Some(path.to_owned()),
    };
    let file = file.ok_or_else(|| OpenError::NotAModel {
        path: path.into(),
        what: "this folder holds no model".into(),
    })?;
    Ok(Model { path: path.into(), ..open_bytes(&file, Span::open(&file)?, options)? })
}

/// Opens bytes as if they were the content of `file`.
pub fn open_bytes(file: &Path, bytes: Span, options: &OpenOptions) -> Result<Model, OpenError> {
    protobuf::open(file, bytes, options)
}
