//! Why a command could not run.

use crate::format::OpenError;
use crate::source::ReadError;
use crate::task::Cancelled;
use crate::tensor::TensorError;
use crate::traceable::Frame;

/// Why a command could not run. In the shell, each of these is exit status 2.
#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    /// The arguments are wrong, or make no sense for this model.
    #[error("{0}")]
    Usage(String),
    /// No model is open.
    #[error("no model is open; use `open PATH`")]
    NoModel,
    /// A name matches nothing.
    #[error("no {what} is named '{name}'{}", suggestion(near))]
    Unknown {
        /// The kind of thing that was looked for, such as "node".
        what: &'static str,
        /// The name as it was typed.
        name: String,
        /// The nearest names that exist.
        near: Vec<String>,
    },
    /// One of the open model's files is no longer as it was read.
    #[error("{} has changed since the model was opened; {remedy}", file.display())]
    Stale {
        /// That file.
        file: std::path::PathBuf,
        /// How to get the model as it is now.
        remedy: &'static str,
    },
    /// A model could not be opened.
    #[error(transparent)]
    Open(#[from] OpenError),
    /// A file could not be written.
    #[error(transparent)]
    Write(#[from] crate::output::WriteError),
    /// Evaluating, editing or the like failed; this holds that module's own error.
    #[error(transparent)]
    Failed(Box<dyn std::error::Error + Send + Sync>),
    /// A file could not be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// A tensor could not be read.
    #[error("{name}: {error}")]
    Tensor {
        /// The tensor.
        name: String,
        /// The cause.
        error: TensorError,
    },
    /// A line of a script failed.
    #[error("{error}{}", chain(frames))]
    InScript {
        /// How it failed.
        error: Box<CommandError>,
        /// The lines that were running, outermost first.
        frames: Vec<Frame>,
    },
    /// A report was shown, but does not answer all that was asked.
    #[error("{0}")]
    Incomplete(&'static str),
    /// The work was stopped on request.
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

impl CommandError {
    /// Wraps another module's error.
    pub fn failed(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Failed(Box::new(error))
    }

    /// Why the tensor with this name could not be read.
    pub(super) fn tensor(name: &str, error: TensorError) -> Self {
        match error {
            TensorError::Cancelled(cancelled) => cancelled.into(),
            error => Self::Tensor { name: name.into(), error },
        }
    }

    /// Fails if a shortened name fits several whole ones.
    pub(super) fn refuse_ambiguous(name: &str, fitting: Vec<String>) -> Result<(), Self> {
        const MOST_LISTED: usize = 8;
        if fitting.len() < 2 {
            return Ok(());
        }
        let mut lines: Vec<_> = fitting.iter().take(MOST_LISTED).cloned().collect();
        lines.extend(
            (fitting.len() > MOST_LISTED).then(|| format!("and {} more", fitting.len() - MOST_LISTED)),
        );
        Err(Self::Usage(format!("'{name}' is ambiguous; it fits: {}", lines.join(", "))))
    }

    /// An unknown name, with the nearest of the `known` ones.
    pub fn unknown<'a>(what: &'static str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let near = crate::graph::nearest(name, known.into_iter().map(|name| (name, name)));
        Self::Unknown { what, name: name.into(), near: near.into_iter().map(Into::into).collect() }
    }
}

fn suggestion(near: &[String]) -> String {
    match near {
        [] => String::new(),
        [only] => format!("; did you mean '{only}'?"),
        [most @ .., last] => format!("; did you mean '{}' or '{last}'?", most.join("', '")),
    }
}

fn chain(frames: &[Frame]) -> String {
    let lines = frames.iter().rev().filter(|frame| frame.file != "prompt" && frame.file != "-c").enumerate();
    lines
        .map(|(depth, frame)| format!("\n  {} {frame}", if depth == 0 { "at" } else { "sourced from" }))
        .collect()
}
