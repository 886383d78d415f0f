//! Notices when a model's files change.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use crate::format::Model;

/// How often the model's files are looked at.
pub(super) const WATCH_INTERVAL: Duration = Duration::from_millis(500);

/// What has happened to a model's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    Written,
    Removed,
}

type Stamp = Vec<Option<(SystemTime, u64)>>;

/// Notices when a model's files have changed and then stopped changing.
pub(super) struct Watch {
    model: Weak<Model>,
    /// Whether a change has been put off, because reading it would have dropped edits.
    pub is_overdue: bool,
    files: Vec<PathBuf>,
    loaded: Stamp,
    latest: Stamp,
    looked_at: Instant,
}

fn stamp(files: &[PathBuf]) -> Stamp {
    let of = |file: &Path| file.metadata().and_then(|data| Ok((data.modified()?, data.len()))).ok();
    files.iter().map(|file| of(file)).collect()
}

impl Watch {
    pub fn new(model: &Arc<Model>) -> Self {
        let beside = ["variables/variables.index", "checkpoint"].map(|name| model.file.with_file_name(name));
        let files: Vec<_> = [model.file.clone()].into_iter().chain(beside).collect();
        let loaded = stamp(&files);
        Self {
            model: Arc::downgrade(model),
            is_overdue: false,
            files,
            latest: loaded.clone(),
            loaded,
            looked_at: Instant::now(),
        }
    }

    pub fn is_of(&self, model: &Arc<Model>) -> bool {
        self.model.as_ptr() == Arc::as_ptr(model)
    }

    /// Gives each change once.
    pub fn change(&mut self) -> Option<Change> {
        if self.looked_at.elapsed() < WATCH_INTERVAL {
            return None;
        }
        self.look()
    }

    pub fn look(&mut self) -> Option<Change> {
        let previous = std::mem::replace(&mut self.latest, stamp(&self.files));
        self.looked_at = Instant::now();
        if self.latest != previous || self.latest == self.loaded {
            return None;
        }
        self.loaded = previous;
        Some(if self.loaded[0].is_some() { Change::Written } else { Change::Removed })
    }
}
