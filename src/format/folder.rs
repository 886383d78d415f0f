//! Paths and folders, and the names that a model's files have.

use std::io;
use std::path::{Component, Path, PathBuf};

use crate::sort::SharedSort;
use crate::source::{ReadError, Span};

pub(super) const SAVED_MODEL_NAMES: [&str; 5] =
    ["saved_model.pb", "saved_model.pbtxt", "saved_model.pb.gz", "saved_model.pbtxt.gz", "saved_model.cpb"];

/// A path's last part; empty if it has none that is text.
pub(super) fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The folder that a file is in. It is empty for the current one, so that paths stay as typed.
pub(super) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// What a folder holds, sorted by name.
pub(super) fn entries(folder: &Path) -> Vec<PathBuf> {
    let listed = folder.join(".").read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = listed.map(|entry| folder.join(entry.file_name())).collect();
    paths.shared_sort();
    paths
}

/// The files in a folder and in those below it. Links to folders are not followed, as they may loop.
pub(super) fn files_below(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut pending = vec![(folder.to_owned(), depth)];
    while let Some((folder, depth)) = pending.pop() {
        for path in entries(&folder) {
            if path.is_file() {
                files.push(path);
            } else if depth > 0 && !path.is_symlink() {
                pending.push((path, depth - 1));
            }
        }
    }
    files
}

/// The path that a model gives relative to `folder`, unless it leads out of that.
pub(super) fn inside(folder: &Path, relative: &str) -> Option<PathBuf> {
    let stays =
        Path::new(relative).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    stays.then(|| folder.join(relative))
}

pub(super) fn saved_model_in(folder: &Path) -> Option<PathBuf> {
    SAVED_MODEL_NAMES.iter().map(|name| folder.join(name)).find(|file| file.symlink_metadata().is_ok())
}

/// The number that ends a name such as `model.ckpt-1000`, and the text before it.
pub(super) fn split_step(name: &str) -> (&str, Option<u64>) {
    name.rsplit_once('-')
        .and_then(|(stem, step)| Some((stem, Some(step.parse().ok()?))))
        .unwrap_or((name, None))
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

/// Opens a file that a model names. A pipe or a device in its place would hang or never end.
pub(super) fn open_regular(path: &Path) -> Result<Span, ReadError> {
    match path.metadata() {
        Ok(metadata) if !metadata.is_file() => {
            Err(ReadError::io(path, io::Error::other("it is not a regular file")))
        }
        _ => Span::open_one_of_many(path),
    }
}
