//! Why a model, or its debug info, could not be read.

use std::path::{Path, PathBuf};

use super::CheckpointError;
use crate::graph::IndexError;
use crate::proto::WireError;
use crate::proto::text::TextError;
use crate::source::ReadError;
use crate::task::Cancelled;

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
    /// What an archive holds could not be opened. The paths in the message lead through the archive.
    #[error("{0}")]
    InArchive(String),
    /// Opening was stopped on request.
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl OpenError {
    pub(super) fn json(path: &Path, error: &serde_json::Error) -> Self {
        let line = error.line();
        let column = error.column();
        let reason = match error.is_eof() {
            true => "the file is cut short: it ends inside its JSON".into(),
            // serde_json gives its reason only together with the position.
            false => error.to_string().trim_end_matches(&format!(" at line {line} column {column}")).into(),
        };
        Self::Json { path: path.into(), line, column, reason }
    }

    pub(super) fn not_a_model(path: &Path, what: impl Into<String>) -> Self {
        Self::NotAModel { path: path.into(), what: what.into() }
    }
}

/// Debug info exists, but cannot be read.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the debug info in {} is unreadable: {error}", path.display())]
pub struct TraceError {
    /// The file that holds it.
    pub path: PathBuf,
    /// The damage.
    pub error: WireError,
}
