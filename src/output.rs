//! Writing files so that nothing is lost: whole or not at all, and over nothing unless told to.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::task::{Cancelled, Task};

const TEMPORARY: &str = ".tfscope-";

/// Why a file was not written. Whatever was at its path is untouched.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// Something is already there.
    #[error("{} already exists; add --force to replace it", .0.display())]
    Exists(PathBuf),
    /// The model is read from that file.
    #[error("{} is part of the model; name another file", .0.display())]
    PartOfModel(PathBuf),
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
    // `/dev/stdout` is such a link, and replacing it would take it from the whole system.
    if path.read_link().is_ok_and(|target| target.starts_with("/proc")) {
        return Err(WriteError::Io {
            path: path.into(),
            cause: io::Error::other("it is a stream; name a file"),
        });
    }
    if !replace && path.symlink_metadata().is_ok() { Err(WriteError::Exists(path.into())) } else { Ok(()) }
}

/// Whether both exist, and are one file or folder.
pub(crate) fn is_same_place(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    identity(a).is_some_and(|a| Some(a) == identity(b))
}

/// Fails if `path` is one of a model's files, which `--force` is not meant for.
pub(crate) fn check_spares(path: &Path, files: impl FnOnce() -> Vec<PathBuf>) -> Result<(), WriteError> {
    match path.is_file() && files().iter().any(|file| is_same_place(file, path)) {
        true => Err(WriteError::PartOfModel(path.into())),
        false => Ok(()),
    }
}

/// Has `fill` write a temporary file beside `path`, and then moves that into place. A symbolic link
/// is replaced, not followed: in a download cache, its target is shared with other models.
pub(crate) fn write_file(
    path: &Path,
    replace: bool,
    task: &Task,
    fill: impl FnOnce(&mut Draft) -> io::Result<()>,
) -> Result<(), WriteError> {
    check_free(path, replace)?;
    let write = || {
        let existing = path.metadata().ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let folder = folder_of(path);
        folder.metadata()?;
        let permissions = existing.map(|existing| existing.permissions());
        let at_first = permissions.clone().unwrap_or(Permissions::from_mode(0o666));
        let temporary =
            tempfile::Builder::new().prefix(TEMPORARY).permissions(at_first).tempfile_in(folder)?;
        // The umask is for new files. Some file systems have no permissions to set.
        let _ = permissions.map(|kept| temporary.as_file().set_permissions(kept));
        let mut draft = Draft { file: BufWriter::with_capacity(256 << 10, temporary.as_file()), task };
        fill(&mut draft)?;
        draft.flush()?;
        drop(draft);
        if replace {
            // A crash must not leave the old file gone and the new one unwritten.
            temporary.as_file().sync_all()?;
        }
        if replace { temporary.persist(path) } else { temporary.persist_noclobber(path) }
            .map(drop)
            .map_err(|failure| failure.error)
    };
    write().map_err(|cause| match cause.kind() {
        io::ErrorKind::AlreadyExists => WriteError::Exists(path.into()),
        _ => WriteError::Io { path: path.into(), cause },
    })
}

/// A folder being filled beside the place that it is meant for. If it is dropped, it is deleted.
pub(crate) struct DraftFolder {
    draft: tempfile::TempDir,
    target: PathBuf,
}

impl DraftFolder {
    pub fn beside(target: &Path) -> io::Result<Self> {
        let target = target.canonicalize().unwrap_or_else(|_| target.into());
        // This fails without the temporary name in its message.
        folder_of(&target).metadata()?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(TEMPORARY).permissions(Permissions::from_mode(0o777));
        Ok(Self { draft: builder.tempdir_in(folder_of(&target))?, target })
    }

    pub fn path(&self) -> &Path {
        self.draft.path()
    }

    /// Moves it into place. If it `replaces` a folder, that is deleted.
    pub fn put_in_place(self, replaces: bool) -> io::Result<()> {
        if !replaces {
            return fs::rename(self.path(), &self.target);
        }
        // A crash must not leave the old folder gone and the new one unwritten.
        sync_tree(self.path())?;
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            if renameat_with(CWD, self.path(), CWD, &self.target, RenameFlags::EXCHANGE).is_ok() {
                return Ok(());
            }
        }
        self.replace_in_two_steps()
    }

    /// For file systems that cannot exchange two folders, such as NFS.
    fn replace_in_two_steps(self) -> io::Result<()> {
        let aside = Self::beside(&self.target)?.draft;
        fs::rename(&self.target, aside.path())?;
        fs::rename(self.path(), &self.target)
            .or_else(|cause| fs::rename(aside.keep(), &self.target).and(Err(cause)))
    }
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
    use super::*;

    #[test]
    fn a_failed_or_refused_write_changes_nothing() {
        let (folder, task) = (tempfile::tempdir().unwrap(), Task::default());
        let path = folder.path().join("out");
        write_file(&path, false, &task, |out| out.write_all(b"first")).unwrap();
        assert!(matches!(write_file(&path, false, &task, |_| Ok(())), Err(WriteError::Exists(_))));
        task.cancel();
        assert!(write_file(&path, true, &task, |out| out.write_all(b"second")).is_err());
        assert_eq!(std::fs::read(&path).unwrap(), b"first");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_folder_is_replaced_whole_in_either_way() {
        let root = tempfile::tempdir().unwrap();
        let target = root.path().join("model");
        let ways: [fn(DraftFolder) -> io::Result<()>; 3] = [
            |draft| draft.put_in_place(false),
            |draft| draft.put_in_place(true),
            DraftFolder::replace_in_two_steps,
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
            write_file(file.path(), true, &Task::default(), |_| Ok(())).unwrap();
            assert_eq!(file.path().metadata().unwrap().permissions().mode() & 0o777, mode);
        }
    }

    #[test]
    fn a_link_to_a_stream_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("stdout");
        std::os::unix::fs::symlink("/proc/self/fd/1", &link).unwrap();
        let error = write_file(&link, true, &Task::default(), |_| Ok(())).unwrap_err();
        assert!(error.to_string().ends_with("it is a stream; name a file") && link.is_symlink());
    }
}
