//! Writing files so that nothing is lost: whole or not at all, and over nothing unless told to.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::task::{Cancelled, Task};

/// Why a file was not written. Whatever was at its path is untouched.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// Something is already there.
    #[error("{} already exists; add --force to replace it", .0.display())]
    Exists(PathBuf),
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
pub struct Draft<'a> {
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

/// Fails if `path` may not be written, so that long work can be refused before it starts.
pub fn check_free(path: &Path, replace: bool) -> Result<(), WriteError> {
    // `/dev/stdout` is such a link, and replacing it would take it from the whole system.
    if path.read_link().is_ok_and(|target| target.starts_with("/proc")) {
        return Err(WriteError::Io {
            path: path.into(),
            cause: io::Error::other("it is a stream; name a file"),
        });
    }
    if !replace && path.symlink_metadata().is_ok() { Err(WriteError::Exists(path.into())) } else { Ok(()) }
}

/// Has `fill` write a temporary file beside `path`, and then moves that into place. A symbolic link
/// is replaced, not followed: in a download cache, its target is shared with other models.
pub fn write_file(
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
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        folder.metadata()?;
        let permissions = existing.map_or(Permissions::from_mode(0o666), |existing| existing.permissions());
        let temporary =
            tempfile::Builder::new().prefix(".tfscope-").permissions(permissions).tempfile_in(folder)?;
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
    fn a_link_to_a_stream_is_not_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("stdout");
        std::os::unix::fs::symlink("/proc/self/fd/1", &link).unwrap();
        let error = write_file(&link, true, &Task::default(), |_| Ok(())).unwrap_err();
        assert!(error.to_string().ends_with("it is a stream; name a file") && link.is_symlink());
    }
}
