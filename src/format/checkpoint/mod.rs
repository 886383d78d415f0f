//! Checkpoints: the saved values of variables.

mod bundle;
mod naming;
mod single;
mod slices;
mod table;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use naming::Role;
pub(super) use naming::holds_weights;
pub(crate) use slices::Part;
pub use table::TableError;
pub(super) use table::is_table;

use super::shard::Shard;
use crate::source::Span;
use crate::tensor::TensorHandle;

/// One entry of a checkpoint.
#[derive(Debug, Clone)]
pub struct Variable {
    /// Its key in the checkpoint.
    pub key: String,
    /// The name that people know it by.
    pub name: String,
    /// What it is for.
    pub role: Role,
    /// Its value.
    pub tensor: TensorHandle,
}

impl Variable {
    /// Whether the entry with this key is Python's record of the saved objects, rather than a variable.
    pub(crate) fn is_object_graph(key: &str) -> bool {
        key == naming::OBJECT_GRAPH
    }

    /// A variable whose name and role follow from its key.
    pub fn new(key: impl Into<String>, tensor: TensorHandle) -> Self {
        let key = key.into();
        Self {
            name: naming::path_of(&key),
            role: Role::of(&key, tensor.dtype(), tensor.dims().len()),
            key,
            tensor,
        }
    }
}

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

/// `path` with more text at its end.
pub(super) fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// The part of a name before a final `-00000-of-00002`, and the second number as written.
pub(super) fn split_shard_name(name: &str) -> Option<(&str, &str)> {
    let (before, count) = name.rsplit_once("-of-")?;
    let (stem, id) = before.rsplit_once('-')?;
    let is_number =
        |text: &str| text.len() >= 5 && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'?');
    (is_number(id) && is_number(count)).then_some((stem, count))
}

/// The files of a V1 checkpoint.
fn single_files(prefix: &Path) -> Vec<PathBuf> {
    if prefix.is_file() {
        return vec![prefix.into()];
    }
    let mut files = super::folder::entries(super::folder::parent(prefix));
    files.retain(|file| {
        split_shard_name(super::folder::name(file))
            .is_some_and(|(stem, _)| stem == super::folder::name(prefix))
    });
    files
}

impl Checkpoint {
    /// A checkpoint of these variables, whose values may be anywhere.
    pub(crate) fn new(prefix: PathBuf, mut entries: Vec<Variable>, shards: Vec<Arc<Shard>>) -> Self {
        entries.sort_by(|a, b| a.key.cmp(&b.key));
        naming::mark_optimizers(&mut entries);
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
        let open = |path: &PathBuf| super::input::open_regular(path).map_err(TableError::from);
        let (path, read) = if index.symlink_metadata().is_ok() {
            let read = open(&index).and_then(|bytes| bundle::read(prefix, &bytes));
            (index, read)
        } else {
            let tables: Result<Vec<_>, _> = single_files(prefix).iter().map(open).collect();
            (prefix.into(), tables.and_then(|tables| single::read(prefix, &tables)))
        };
        Self::saved(path, read)
    }

    /// Reads a table that is not known by its usual name.
    pub(super) fn from_table(file: &Path, prefix: &Path, table: Span) -> Saved {
        let read = if single::is_single(&table) {
            single::read(prefix, &[table])
        } else {
            bundle::read(prefix, &table)
        };
        Self::saved(file.into(), read)
    }

    fn saved(path: PathBuf, read: Result<Self, TableError>) -> Saved {
        read.map_or_else(
            |error| Saved::Unreadable(CheckpointError { path, error }),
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
        self.position(naming::OBJECT_GRAPH).is_some()
    }

    /// The same entries under the names that they had in Python, if the checkpoint has those.
    pub fn variables(&self) -> &[Variable] {
        let rename = || {
            let graph = self.entries[self.position(naming::OBJECT_GRAPH)?].tensor.to_tensor().ok()?;
            Some(naming::renamed(&self.entries, graph.as_slice::<Vec<u8>>()?.first()?))
        };
        self.renamed.get_or_init(rename).as_ref().unwrap_or(&self.entries)
    }
}

#[cfg(test)]
pub(crate) mod tests;
