//! Writing files so that nothing is lost: whole or not at all, and over nothing unless told to.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::source::{ReadError, Snapshot};
use crate::task::{Cancelled, Task};
use crate::unix::{self, FileId};

const TEMPORARY: &str = ".tfscope-";

/// The drafts that exist. It is held while one is made or moved into place.
static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn drafts() -> MutexGuard<'static, Vec<PathBuf>> {
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Deletes every draft, for a process that is about to end. No other is made while the result is held.
pub(crate) fn remove_drafts() -> impl Sized {
    const TRIES: usize = 8;
    let drafts = drafts();
    for draft in drafts.iter() {
        // Another thread may still be adding to a folder.
        let _ = (0..TRIES).any(|_| fs::remove_file(draft).or_else(|_| fs::remove_dir_all(draft)).is_ok());
    }
    drafts
}

/// A temporary file or folder, which is listed in [`DRAFTS`] until it has been moved or deleted.
#[derive(Debug)]
struct Tracked(PathBuf);

impl Tracked {
    fn create<T: AsRef<Path>>(make: impl FnOnce() -> io::Result<T>) -> io::Result<(Self, T)> {
        let mut drafts = drafts();
        let made = make()?;
        drafts.push(made.as_ref().into());
        Ok((Self(made.as_ref().into()), made))
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        drafts().retain(|draft| *draft != self.0);
    }
}

/// Why a file was not written. Whatever was at its path is untouched.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// Something is already there.
    #[error("{} already exists; add --force to replace it", .0.display())]
    Exists(PathBuf),
    /// The model is read from that file.
    #[error("{} is part of the model; name another file", .0.display())]
    PartOfModel(PathBuf),
    /// The model that it was being made from changed meanwhile.
    #[error(transparent)]
    Source(#[from] ReadError),
    /// Writing failed.
    #[error("cannot write {}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The cause.
        cause: io::Error,
    },
}

/// A file being written. Writes count as progress, and fail once the task is cancelled.
#[derive(Debug)]
pub(crate) struct Draft<'a> {
    file: BufWriter<&'a File>,
    task: &'a Task,
}

impl Write for Draft<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.task.advance(bytes.len() as u64).map_err(|Cancelled| io::Error::other(Cancelled))?;
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for Draft<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

/// The folder that a file is in.
pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Fails if `path` may not be written, so that long work can be refused before it starts.
pub(crate) fn check_free(path: &Path, replace: bool) -> Result<(), WriteError> {
    // Replacing `/dev/stdout` would take it from the whole system.
    if unix::is_link_to_stream(path) {
        return Err(WriteError::Io {
            path: path.into(),
            cause: io::Error::other("it is a stream; name a file"),
        });
    }
    if !replace && path.symlink_metadata().is_ok() { Err(WriteError::Exists(path.into())) } else { Ok(()) }
}

/// Whether both exist, and are one file or folder.
pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().as_ref().map(FileId::of);
    identity(a).is_some_and(|a| Some(a) == identity(b))
}

/// Fails if `path` is one of a model's files, which `--force` is not meant for.
pub(crate) fn check_keeps_model(path: &Path, files: impl FnOnce() -> Vec<PathBuf>) -> Result<(), WriteError> {
    match path.is_file() && files().iter().any(|file| is_same_file(file, path)) {
        true => Err(WriteError::PartOfModel(path.into())),
        false => Ok(()),
    }
}

/// Has `fill` write a temporary file beside `path`, and then moves that into place, unless the `source`
/// that it is made from has changed. It is no more readable than that source. A symbolic link is
/// replaced, not followed: in a download cache, its target is shared with other models.
pub(crate) fn write_file(
    path: &Path,
    replace: bool,
    source: &Snapshot,
    task: &Task,
    fill: impl FnOnce(&mut Draft) -> io::Result<()>,
) -> Result<(), WriteError> {
    check_free(path, replace)?;
    let failed = |cause: io::Error| match cause.kind() {
        io::ErrorKind::AlreadyExists => WriteError::Exists(path.into()),
        _ => WriteError::Io { path: path.into(), cause },
    };
    let (_tracked, temporary) = Tracked::create(|| temporary_for(path, source)).map_err(failed)?;
    let write = || {
        let mut draft = Draft { file: BufWriter::with_capacity(256 << 10, temporary.as_file()), task };
        fill(&mut draft)?;
        draft.flush()?;
        // A crash must not leave the old file gone and the new one unwritten.
        if replace { temporary.as_file().sync_all() } else { Ok(()) }
    };
    write().map_err(failed)?;
    source.verify()?;
    let _drafts = drafts();
    let moved = if replace { temporary.persist(path) } else { temporary.persist_noclobber(path) };
    moved.map(drop).map_err(|failure| failed(failure.error))
}

/// An empty file beside `path`, with the permissions that `path` is to have.
fn temporary_for(path: &Path, source: &Snapshot) -> io::Result<tempfile::NamedTempFile> {
    let existing = path.metadata().ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let folder = folder_of(path);
    // This fails without the temporary name in its message.
    folder.metadata()?;
    let readers = source.readers();
    let kept = existing.map(|existing| readers.limit(&existing.permissions()));
    let at_first = kept.clone().unwrap_or_else(|| readers.limit(&unix::default_permissions(false)));
    let temporary = tempfile::Builder::new().prefix(TEMPORARY).permissions(at_first).tempfile_in(folder)?;
    // The umask is for new files. Some file systems have no permissions to set.
    let _ = kept.map(|kept| temporary.as_file().set_permissions(kept));
    let _ = readers.restrict(temporary.path());
    Ok(temporary)
}

/// A private folder among the system's temporary files. It is deleted when dropped, or with the drafts.
#[derive(Debug)]
pub(crate) struct ScratchFolder {
    folder: tempfile::TempDir,
    _tracked: Tracked,
}

impl ScratchFolder {
    pub fn new() -> io::Result<Self> {
        let make =
            || tempfile::Builder::new().prefix(TEMPORARY).permissions(unix::private_folder()).tempdir();
        let (_tracked, folder) = Tracked::create(make)?;
        Ok(Self { folder, _tracked })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// A folder being filled beside the place that it is meant for. If it is dropped, it is deleted.
pub(crate) struct DraftFolder {
    draft: tempfile::TempDir,
    target: PathBuf,
    _tracked: Tracked,
}

impl DraftFolder {
    pub fn beside(target: &Path) -> io::Result<Self> {
        let target = target.canonicalize().unwrap_or_else(|_| target.into());
        let (_tracked, draft) = Tracked::create(|| temporary_folder_for(&target))?;
        Ok(Self { draft, target, _tracked })
    }

    pub fn path(&self) -> &Path {
        self.draft.path()
    }

    /// Moves it into place. If it `replaces` a folder, that is deleted.
    pub fn put_in_place(self, replaces: bool) -> io::Result<()> {
        if replaces {
            // A crash must not leave the old folder gone and the new one unwritten.
            sync_tree(self.path())?;
        }
        let _drafts = drafts();
        if replaces {
            unix::exchange(self.path(), &self.target).or_else(|_| self.replace_in_two_steps())
        } else {
            fs::rename(self.path(), &self.target)
        }
    }

    /// For file systems that cannot exchange two folders, such as NFS.
    fn replace_in_two_steps(&self) -> io::Result<()> {
        let aside = temporary_folder_for(&self.target)?;
        fs::rename(&self.target, aside.path())?;
        fs::rename(self.path(), &self.target)
            .or_else(|cause| fs::rename(aside.keep(), &self.target).and(Err(cause)))
    }
}

fn temporary_folder_for(target: &Path) -> io::Result<tempfile::TempDir> {
    let folder = folder_of(target);
    // This fails without the temporary name in its message.
    folder.metadata()?;
    tempfile::Builder::new().prefix(TEMPORARY).permissions(unix::default_permissions(true)).tempdir_in(folder)
}

fn sync_tree(root: &Path) -> io::Result<()> {
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in folder.read_dir()? {
            let entry = entry?;
            match entry.file_type()? {
                kind if kind.is_dir() => pending.push(entry.path()),
                kind if kind.is_file() => File::open(entry.path())?.sync_all()?,
                _ => {}
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_failed_or_refused_write_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let task = Task::default();
        let path = folder.path().join("out");
        write_file(&path, false, &Snapshot::default(), &task, |out| out.write_all(b"first")).unwrap();
        assert!(matches!(
            write_file(&path, false, &Snapshot::default(), &task, |_| Ok(())),
            Err(WriteError::Exists(_))
        ));
        task.cancel();
        assert!(
            write_file(&path, true, &Snapshot::default(), &task, |out| out.write_all(b"second")).is_err()
        );
        assert_eq!(std::fs::read(&path).unwrap(), b"first");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_source_that_changes_during_the_write_stops_it() {
        let folder = tempfile::tempdir().unwrap();
        let model = folder.path().join("model");
        fs::write(&model, "old").unwrap();
        let source = Snapshot::default();
        source.record(&model);
        let outcome = write_file(&model, true, &source, &Task::default(), |_| fs::write(&model, "another"));
        assert!(matches!(outcome, Err(WriteError::Source(_))));
        assert_eq!(fs::read(&model).unwrap(), b"another");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_folder_is_replaced_whole_in_either_way() {
        let root = tempfile::tempdir().unwrap();
        let target = root.path().join("model");
        let ways: [fn(DraftFolder) -> io::Result<()>; 3] = [
            |draft| draft.put_in_place(false),
            |draft| draft.put_in_place(true),
            |draft| draft.replace_in_two_steps(),
        ];
        for (name, way) in ["a", "b", "c"].into_iter().zip(ways) {
            let draft = DraftFolder::beside(&target).unwrap();
            fs::write(draft.path().join(name), "").unwrap();
            way(draft).unwrap();
            assert!(target.join(name).exists());
            assert_eq!([root.path(), &target].map(|folder| folder.read_dir().unwrap().count()), [1, 1]);
        }
        assert!(DraftFolder::beside(&target).unwrap().put_in_place(false).is_err());
    }

    #[test]
    fn a_replaced_file_keeps_its_permissions() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for mode in [0o600, 0o666] {
            fs::set_permissions(file.path(), Permissions::from_mode(mode)).unwrap();
            write_file(file.path(), true, &Snapshot::default(), &Task::default(), |_| Ok(())).unwrap();
            assert_eq!(file.path().metadata().unwrap().permissions().mode() & 0o777, mode);
        }
    }

    #[test]
    fn a_link_to_a_stream_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("stdout");
        unix::symlink("/proc/self/fd/1", &link).unwrap();
        let error = write_file(&link, true, &Snapshot::default(), &Task::default(), |_| Ok(())).unwrap_err();
        assert!(error.to_string().ends_with("it is a stream; name a file") && link.is_symlink());
    }
}
