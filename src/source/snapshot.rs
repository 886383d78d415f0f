//! The files that a model was read from, as they were then.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use super::ReadError;
use crate::unix::{FileId, Readers};

/// What changes when a file is written to or replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub(super) len: u64,
    modified: Option<SystemTime>,
    id: FileId,
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self { len: file.len(), modified: file.modified().ok(), id: FileId::of(file) }
    }

    /// That of the file at a path, if there is one.
    pub fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::of)
    }
}

#[derive(Debug, Clone, Copy)]
struct Recorded {
    /// `None` if the file was looked for, and was not there.
    stamp: Option<Stamp>,
    is_log: bool,
}

#[derive(Debug, Default)]
struct State {
    files: BTreeMap<PathBuf, Recorded>,
    readers: Readers,
}

/// The state of all of a model's files when it was opened. A graph and its weights belong together
/// only while none of them has changed. Clones share it, as do the models that edits make.
#[derive(Debug, Clone, Default)]
pub struct Snapshot(Arc<Mutex<State>>);

impl Snapshot {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a file as it is now, or its absence, unless it has been added before. Of a folder, only who
    /// may reach into it counts.
    pub(crate) fn record(&self, path: &Path) {
        let mut state = self.state();
        let found = path.metadata().ok();
        if let Some(found) = found.as_ref().filter(|found| found.is_file() || found.is_dir()) {
            state.readers = state.readers.and(Readers::of(found));
        }
        if found.as_ref().is_none_or(Metadata::is_file) {
            let stamp = found.as_ref().map(Stamp::of);
            state.files.entry(path.into()).or_insert(Recorded { stamp, is_log: false });
        }
    }

    /// Leaves out a file that only led to the model.
    pub(crate) fn forget(&self, path: &Path) {
        self.state().files.remove(path);
    }

    /// Lets a recorded file be added to, as training does with an event file.
    pub(crate) fn allow_growth(&self, path: &Path) {
        if let Some(file) = self.state().files.get_mut(path) {
            file.is_log = true;
        }
    }

    /// Takes a file as it is now, because this program has itself just written it.
    pub(crate) fn accept(&self, path: &Path) {
        if let Some(file) = self.state().files.get_mut(path) {
            file.stamp = Stamp::at(path);
        }
    }

    /// Fails if a file has been written to, replaced or added. One that is only gone cannot mislead:
    /// it is either still open, or an error to read.
    pub fn verify(&self) -> Result<(), ReadError> {
        self.find_change(true)
    }

    /// As [`Self::verify`], but no file may be gone, as when they are all to be copied.
    pub(crate) fn verify_whole(&self) -> Result<(), ReadError> {
        self.find_change(false)
    }

    fn find_change(&self, may_be_gone: bool) -> Result<(), ReadError> {
        for (path, recorded) in &self.state().files {
            let is_same = match (recorded.stamp, Stamp::at(path)) {
                (Some(_), None) => may_be_gone,
                (Some(then), Some(now)) if recorded.is_log => then.id == now.id && then.len <= now.len,
                (then, now) => then == now,
            };
            if !is_same {
                return Err(ReadError::Changed(path.clone()));
            }
        }
        Ok(())
    }

    /// Each file, as it was.
    pub(crate) fn stamps(&self) -> Vec<(PathBuf, Option<Stamp>)> {
        self.state().files.iter().map(|(path, file)| (path.clone(), file.stamp)).collect()
    }

    /// Those who may read all of the files.
    pub(crate) fn readers(&self) -> Readers {
        self.state().readers
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn every_kind_of_change_is_noticed() {
        let folder = tempfile::tempdir().unwrap();
        let [file, log, absent] = ["file", "log", "absent"].map(|name| folder.path().join(name));
        let snapshot = Snapshot::default();
        fs::write(&file, "old").unwrap();
        fs::write(&log, "one").unwrap();
        [&file, &log, &absent].into_iter().for_each(|path| snapshot.record(path));
        snapshot.allow_growth(&log);
        fs::write(&log, "one, two").unwrap();
        snapshot.verify_whole().unwrap();

        for (path, content) in [(&file, "newer"), (&log, ""), (&absent, "here")] {
            fs::write(path, content).unwrap();
            assert!(matches!(snapshot.verify(), Err(ReadError::Changed(changed)) if changed == *path));
            snapshot.accept(path);
        }
        fs::remove_file(&file).unwrap();
        assert!(snapshot.verify().is_ok() && snapshot.verify_whole().is_err());
    }
}
