//! Checkpoints: the saved values of variables.

mod bundle;
mod single;
mod slices;
mod table;
mod variable;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub(crate) use slices::Part;
pub use table::TableError;
pub(super) use table::is_table;
pub(super) use variable::holds_weights;
pub use variable::{Role, Variable};

use super::folder::{self, split_shard_name, suffixed};
use super::shard::Shard;
use crate::sort::SharedSort;
use crate::source::Span;

/// A checkpoint's index could not be read.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}", match error { TableError::Read(_) => error.to_string(), _ => format!("{}: {error}", path.display()) })]
pub struct CheckpointError {
    /// The index, or the file of a V1 checkpoint.
    pub path: PathBuf,
    /// What is wrong with it.
    pub error: TableError,
}

/// What was found of a model's checkpoint.
#[derive(Debug, Clone, Default)]
pub enum Saved {
    /// This kind of model has none, or its graph has nothing to restore.
    #[default]
    NotExpected,
    /// There should be one at this prefix.
    Missing(PathBuf),
    /// There is one, but its index is unreadable.
    Unreadable(CheckpointError),
    /// Its index has been read.
    Found(Arc<Checkpoint>),
}

/// The index of a checkpoint. Values stay on disk.
#[derive(Debug)]
pub struct Checkpoint {
    prefix: PathBuf,
    entries: Vec<Variable>,
    shards: Vec<Arc<Shard>>,
    renamed: OnceLock<Option<Vec<Variable>>>,
}

/// The files of a V1 checkpoint.
fn single_files(prefix: &Path) -> Vec<PathBuf> {
    if prefix.is_file() {
        return vec![prefix.into()];
    }
    let mut files = folder::entries(folder::parent(prefix));
    files.retain(|file| {
        split_shard_name(folder::name(file)).is_some_and(|(stem, _)| stem == folder::name(prefix))
    });
    files
}

impl Checkpoint {
    /// A checkpoint of these variables, whose values may be anywhere.
    pub(crate) fn new(prefix: PathBuf, mut entries: Vec<Variable>, shards: Vec<Arc<Shard>>) -> Self {
        entries.shared_sort_by(|a, b| a.key.cmp(&b.key));
        variable::mark_optimizers(&mut entries);
        Self { prefix, entries, shards, renamed: OnceLock::new() }
    }

    /// Its index and its data, in either layout.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        let mut files = single_files(&self.prefix);
        files.push(suffixed(&self.prefix, ".index"));
        files.extend(self.shards.iter().map(|shard| shard.path().into()));
        files
    }

    /// Whether a checkpoint's files are at `prefix`.
    pub(super) fn exists(prefix: &Path) -> bool {
        suffixed(prefix, ".index").symlink_metadata().is_ok()
            || single_files(prefix)
                .first()
                .is_some_and(|file| Span::open(file).is_ok_and(|bytes| is_table(&bytes)))
    }

    /// Opens the checkpoint at `prefix`.
    pub(crate) fn open(prefix: &Path) -> Saved {
        if !Self::exists(prefix) {
            return Saved::Missing(prefix.into());
        }
        let index = suffixed(prefix, ".index");
        let open = |path: &PathBuf| folder::open_regular(path).map_err(TableError::from);
        if index.symlink_metadata().is_ok() {
            return Self::saved(&index, open(&index).and_then(|bytes| Self::from_bundle(prefix, &bytes)));
        }
        let tables: Result<Vec<_>, _> = single_files(prefix).iter().map(open).collect();
        Self::saved(prefix, tables.and_then(|tables| Self::from_single(prefix, &tables)))
    }

    /// Reads a table that is not known by its usual name.
    pub(super) fn from_table(file: &Path, prefix: &Path, table: Span) -> Saved {
        let read = if single::is_single(&table) {
            Self::from_single(prefix, &[table])
        } else {
            Self::from_bundle(prefix, &table)
        };
        Self::saved(file, read)
    }

    fn from_bundle(prefix: &Path, index: &Span) -> Result<Self, TableError> {
        let (variables, shards) = bundle::read(prefix, index)?;
        Ok(Self::new(prefix.into(), variables, shards))
    }

    fn from_single(prefix: &Path, tables: &[Span]) -> Result<Self, TableError> {
        Ok(Self::new(prefix.into(), single::read(tables)?, Vec::new()))
    }

    fn saved(path: &Path, read: Result<Self, TableError>) -> Saved {
        read.map_or_else(
            |error| Saved::Unreadable(CheckpointError { path: path.into(), error }),
            |read| Saved::Found(read.into()),
        )
    }

    /// The path that its files' names start with.
    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// The data files that its entries lie in.
    pub(crate) fn shards(&self) -> &[Arc<Shard>] {
        &self.shards
    }

    /// Its entries sorted by key, named after their keys alone. This reads nothing.
    pub(crate) fn entries(&self) -> &[Variable] {
        &self.entries
    }

    /// The position of a key among the entries.
    pub(crate) fn position(&self, key: &str) -> Option<usize> {
        self.entries.binary_search_by(|entry| entry.key.as_str().cmp(key)).ok()
    }

    /// Whether its keys are paths through Python objects, rather than the names of nodes.
    pub(crate) fn has_object_graph(&self) -> bool {
        self.position(variable::OBJECT_GRAPH).is_some()
    }

    /// The same entries under the names that they had in Python, if the checkpoint has those.
    pub fn variables(&self) -> &[Variable] {
        let rename = || {
            let graph = self.entries[self.position(variable::OBJECT_GRAPH)?].tensor.to_tensor().ok()?;
            Some(variable::renamed(&self.entries, graph.as_slice::<Vec<u8>>()?.first()?))
        };
        self.renamed.get_or_init(rename).as_ref().unwrap_or(&self.entries)
    }
}

#[cfg(test)]
pub(crate) mod tests;
