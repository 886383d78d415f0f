//! Files: their identity, their permissions, links and pipes.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::path::Path;

/// The path through which standard input is read.
pub(crate) const STANDARD_INPUT: &str = "/dev/stdin";

const GROUP_BITS: u32 = 0o070;
const OTHERS_BITS: u32 = 0o007;

/// What tells a file from every other, whatever path leads to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub fn of(file: &Metadata) -> Self {
        Self { device: file.dev(), inode: file.ino() }
    }
}

/// Who may read a file, or reach into a folder.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Readers {
    #[default]
    Everyone,
    /// Its owner, and the group with this id.
    Group(u32),
    Owner,
}

impl Readers {
    pub fn of(file: &Metadata) -> Self {
        let access = file.mode() & if file.is_dir() { 0o111 } else { 0o444 };
        match (access & GROUP_BITS, access & OTHERS_BITS) {
            (0, _) => Self::Owner,
            (_, 0) => Self::Group(file.gid()),
            _ => Self::Everyone,
        }
    }

    /// Those who are among both.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Everyone, narrower) | (narrower, Self::Everyone) => narrower,
            _ if self == other => self,
            _ => Self::Owner,
        }
    }

    /// These permissions, less those of anyone else.
    pub fn limit(self, permissions: &Permissions) -> Permissions {
        let withheld = match self {
            Self::Everyone => 0,
            Self::Group(_) => OTHERS_BITS,
            Self::Owner => GROUP_BITS | OTHERS_BITS,
        };
        Permissions::from_mode(permissions.mode() & !withheld)
    }

    /// Closes a file or folder to anyone else. That includes its group, if it has another.
    pub fn restrict(self, path: &Path) -> io::Result<()> {
        let file = path.metadata()?;
        let readers = if self == Self::Everyone { self } else { self.and(Self::Group(file.gid())) };
        let permissions = readers.limit(&file.permissions());
        if permissions == file.permissions() { Ok(()) } else { fs::set_permissions(path, permissions) }
    }
}

/// What a new file or folder is given, before the umask.
pub(crate) fn default_permissions(is_folder: bool) -> Permissions {
    Permissions::from_mode(if is_folder { 0o777 } else { 0o666 })
}

/// Those of a folder that only its owner may look into.
pub(crate) fn private_folder() -> Permissions {
    Permissions::from_mode(0o700)
}

/// Fills `buffer` from an offset. Several threads may do so at once.
pub(crate) fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

pub(crate) fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

pub(crate) fn is_pipe(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.file_type().is_fifo())
}

/// Whether this is a link such as `/dev/stdout`.
pub(crate) fn is_link_to_stream(path: &Path) -> bool {
    path.read_link().is_ok_and(|target| target.starts_with("/proc"))
}

/// Swaps two paths in one step, if the system can.
pub(crate) fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    cfg_select! {
        any(target_os = "linux", target_os = "macos") => {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            Ok(renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE)?)
        }
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_group_keeps_its_access() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let group = file.path().metadata().unwrap().gid();
        for (readers, mode) in [
            (Readers::Everyone, 0o664),
            (Readers::Group(group), 0o660),
            (Readers::Group(group + 1), 0o600),
            (Readers::Owner, 0o600),
        ] {
            fs::set_permissions(file.path(), Permissions::from_mode(0o664)).unwrap();
            readers.restrict(file.path()).unwrap();
            assert_eq!(file.path().metadata().unwrap().mode() & 0o777, mode, "{readers:?}");
        }
    }
}
