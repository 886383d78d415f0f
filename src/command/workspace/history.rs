//! The edits behind the open model, and which files hold which of those models.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::format::Model;

/// The one name of a file, however it was reached. A built-in sample or a pipe has no other.
pub(in crate::command) fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// An edit that can be taken back.
#[derive(Debug, Clone)]
pub(crate) struct PastEdit {
    /// The command that made it.
    pub name: String,
    pub before: Arc<Model>,
}

/// A file or folder, and the model that it holds.
#[derive(Debug, Clone)]
struct OnDisk {
    path: PathBuf,
    model: Arc<Model>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct History {
    /// The latest is last.
    pub edits: Vec<PastEdit>,
    /// The latest is last.
    on_disk: Vec<OnDisk>,
}

impl History {
    /// That of a model which has just been read.
    pub(super) fn new(model: &Arc<Model>) -> Self {
        Self {
            edits: Vec::new(),
            on_disk: vec![OnDisk { path: real_path(&model.file), model: model.clone() }],
        }
    }

    /// Notes that something else has been written to this file or folder.
    pub(super) fn note_replaced(&mut self, path: &Path) {
        let path = real_path(path);
        self.on_disk.retain(|old| !old.path.starts_with(&path) && !path.starts_with(&old.path));
    }

    pub(super) fn note_saved(&mut self, model: &Arc<Model>, path: &Path) {
        self.on_disk.push(OnDisk { path: real_path(path), model: model.clone() });
    }

    /// The files and folders that hold a model.
    pub(super) fn paths_of<'a>(&'a self, model: &'a Arc<Model>) -> impl Iterator<Item = &'a Path> {
        self.on_disk.iter().filter(|saved| Arc::ptr_eq(&saved.model, model)).map(|saved| &*saved.path)
    }

    /// The model that was last read or saved.
    pub(super) fn latest_on_disk(&self) -> Option<&Arc<Model>> {
        self.on_disk.last().map(|saved| &saved.model)
    }
}
