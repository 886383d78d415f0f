//! Notices when a model's files change.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::format::Model;
use crate::source::Stamp;

/// How often the model's files are looked at.
pub(super) const WATCH_INTERVAL: Duration = Duration::from_millis(500);

/// What has happened to a model's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    Written,
    Removed,
}

type Stamps = Vec<Option<Stamp>>;

/// Notices when a model's files have changed and then stopped changing.
pub(super) struct Watch {
    model: Weak<Model>,
    /// Whether a change has been put off, because reading it would have dropped edits.
    pub is_overdue: bool,
    files: Vec<PathBuf>,
    loaded: Stamps,
    latest: Stamps,
    looked_at: Instant,
}

fn stamp(files: &[PathBuf]) -> Stamps {
    files.iter().map(|file| Stamp::at(file)).collect()
}

impl Watch {
    pub fn new(model: &Arc<Model>) -> Self {
        // The graph's file comes first. A `checkpoint` file changes when training saves a newer one.
        let first = [model.file.clone(), model.file.with_file_name("checkpoint")];
        let first = first.map(|file| (file.clone(), Stamp::at(&file)));
        let (files, loaded): (Vec<_>, Stamps) = first.into_iter().chain(model.snapshot.stamps()).unzip();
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
