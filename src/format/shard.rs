//! A file of raw weights beside a model. It is opened when first read.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{folder, look_alike, sniff};
use crate::source::{ReadError, Span, Stamp};
use crate::tensor::TensorError;

/// What is wrong with a [`Shard`].
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum ShardFault {
    /// There is no such file.
    #[error("the file is missing")]
    Missing,
    /// It is no longer the file that the index describes.
    #[error("the file has changed since the model was opened")]
    Changed,
    /// The file only points at the real one.
    #[error("{}", look_alike::LFS_POINTER)]
    LfsPointer,
    /// The file ends before its last tensor does.
    #[error("the file is truncated: it has {found} bytes, and its tensors need {needed}")]
    TooShort {
        /// Its length.
        found: u64,
        /// Where its last tensor ends.
        needed: u64,
    },
    /// The model names a file elsewhere.
    #[error("the path leads out of the model's folder")]
    Outside,
    /// The file does not hold what the model lists, in this way.
    #[error("{0}")]
    Mismatch(String),
    /// The file cannot be opened, for this reason.
    #[error("{0}")]
    Unreadable(String),
}

/// What is wrong with some files of weights.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{files}: {cause}")]
pub struct WeightsFault {
    /// Their names, as the model gives them.
    pub(super) files: String,
    pub(super) cause: ShardFault,
}

impl WeightsFault {
    /// What to do about it.
    pub(crate) fn remedy(&self) -> &'static str {
        match self.cause {
            ShardFault::Missing => "put the .bin files beside model.json",
            ShardFault::LfsPointer => "run `git lfs pull`",
            ShardFault::Outside => {
                "keep the files in the model's folder, and name them so in weightsManifest"
            }
            ShardFault::Unreadable(_) => "make it a regular file that you may read",
            ShardFault::Changed => "open the model again",
            ShardFault::TooShort { .. } | ShardFault::Mismatch(_) => {
                "get model.json and its .bin files again, all from one conversion"
            }
        }
    }
}

/// A data file of a checkpoint or of a TensorFlow.js model.
#[derive(Debug)]
pub(crate) struct Shard {
    path: PathBuf,
    /// The file as it was when the model was opened.
    stamp: Option<Stamp>,
    needed: AtomicU64,
    bytes: OnceLock<Result<Span, ShardFault>>,
}

impl Shard {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { stamp: Stamp::at(&path), path, needed: AtomicU64::new(0), bytes: OnceLock::new() }
    }

    /// Notes that a tensor ends at `end`.
    pub(super) fn must_reach(&self, end: u64) {
        self.needed.fetch_max(end, Relaxed);
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn bytes(&self) -> Result<&Span, ShardFault> {
        let open = || match folder::open_regular(&self.path) {
            Ok(_) if Stamp::at(&self.path) != self.stamp => Err(ShardFault::Changed),
            Ok(bytes) if sniff::is_lfs_pointer(&bytes) => Err(ShardFault::LfsPointer),
            Ok(bytes) => Ok(bytes),
            Err(ReadError::Io { cause, .. }) if cause.kind() == std::io::ErrorKind::NotFound => {
                Err(ShardFault::Missing)
            }
            Err(ReadError::Io { cause, .. }) => Err(ShardFault::Unreadable(cause.to_string())),
            Err(error) => Err(ShardFault::Unreadable(error.to_string())),
        };
        self.bytes.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    fn reaching(&self, end: u64) -> Result<&Span, ShardFault> {
        match self.bytes()? {
            bytes if bytes.len() < end => {
                Err(ShardFault::TooShort { found: bytes.len(), needed: self.needed.load(Relaxed) })
            }
            bytes => Ok(bytes),
        }
    }

    /// What is wrong with it, short of its checksums.
    pub fn fault(&self) -> Option<ShardFault> {
        self.reaching(self.needed.load(Relaxed)).err()
    }

    /// Some of its bytes. Those before a cut can still be had.
    pub(super) fn slice(&self, range: Range<u64>) -> Result<Span, TensorError> {
        let absent = |fault| match fault {
            ShardFault::Changed => ReadError::Changed(self.path.clone()).into(),
            fault => TensorError::Absent(format!("{}: {fault}", self.path.display())),
        };
        Ok(self.reaching(range.end).map_err(absent)?.slice(range))
    }
}
