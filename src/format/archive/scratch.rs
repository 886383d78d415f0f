//! The temporary folder that an archive's members are written to, within limits.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::format::unpack::longest_unpacked;
use crate::format::{OpenError, folder};
use crate::output::ScratchFolder;
use crate::report::thousands;
use crate::source::ReadError;
use crate::task::Task;
use crate::unix::Readers;

/// Files and folders, with those that are only implied by a name.
const MOST_MEMBERS: usize = 50_000;
const DEEPEST: usize = 32;

/// What a member of an archive is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Member {
    File,
    /// It is made when a file needs it.
    Folder,
    /// A link, a device or a pipe. None is ever made, so no later member can lead through one.
    Special,
}

/// An archive on its way into a folder.
pub(super) struct Scratch<'a> {
    archive: &'a Path,
    pub folder: ScratchFolder,
    /// Stands for the archive, and has its name.
    pub root: PathBuf,
    /// The names of the special members.
    pub skipped: Vec<String>,
    /// How many of the archive's bytes have been read.
    taken: &'a dyn Fn() -> u64,
    task: &'a Task,
    /// Copies of the members are to be no more readable than the archive.
    readers: Readers,
    members: usize,
    bytes: u64,
    buffer: Vec<u8>,
}

impl<'a> Scratch<'a> {
    pub fn new(archive: &'a Path, taken: &'a dyn Fn() -> u64, task: &'a Task) -> Result<Self, OpenError> {
        let folder = ScratchFolder::new().map_err(unwritable)?;
        let root = folder.path().join(archive.file_name().unwrap_or("archive".as_ref()));
        fs::create_dir(&root).map_err(unwritable)?;
        let readers = archive.metadata().map(|found| Readers::of(&found)).unwrap_or_default();
        let buffer = vec![0; 256 << 10];
        Ok(Self {
            archive,
            folder,
            root,
            skipped: Vec::new(),
            taken,
            task,
            readers,
            members: 0,
            bytes: 0,
            buffer,
        })
    }

    pub fn refuse(&self, why: String) -> OpenError {
        OpenError::not_a_model(self.archive, why)
    }

    pub fn damaged(&self, cause: impl std::fmt::Display) -> OpenError {
        self.refuse(format!("this archive is cut short or damaged ({cause}); download or copy it again"))
    }

    /// Fails if so many more bytes would be too many.
    pub fn check_room(&self, bytes: u64) -> Result<(), OpenError> {
        let longest = longest_unpacked((self.taken)());
        if self.bytes.saturating_add(bytes) > longest {
            let why = format!(
                "this archive unpacks to over {} MiB; unpack it yourself if you trust it",
                longest >> 20
            );
            return Err(self.refuse(why));
        }
        Ok(())
    }

    /// Fails if so many members are too many.
    pub fn check_count(&self, members: usize) -> Result<(), OpenError> {
        if members > MOST_MEMBERS {
            return Err(self.refuse(format!("this archive has over {} members", thousands(MOST_MEMBERS))));
        }
        Ok(())
    }

    /// Counts bytes that have been unpacked.
    pub fn spend(&mut self, bytes: u64) -> Result<(), OpenError> {
        self.check_room(bytes)?;
        self.bytes += bytes;
        Ok(self.task.advance(bytes)?)
    }

    /// Takes a member, and reads its content to the end.
    pub fn add(&mut self, name: &str, member: Member, content: &mut dyn Read) -> Result<(), OpenError> {
        // Some Windows programs write their own separator.
        let name = name.replace('\\', "/");
        let Some(path) = folder::inside(&self.root, &name) else {
            return Err(self.refuse(format!("the name '{name:.200}' in this archive leads out of it")));
        };
        let depth = Path::new(&name).components().count();
        self.members += if folder::parent(&path).is_dir() { 1 } else { depth };
        if depth > DEEPEST {
            return Err(self.refuse(format!("this archive has folders over {DEEPEST} deep")));
        }
        self.check_count(self.members)?;
        match member {
            Member::File if !is_finder_data(&name) => {
                let made = fs::create_dir_all(folder::parent(&path)).and_then(|()| File::create(&path));
                let mut file =
                    made.map_err(|cause| self.refuse(format!("cannot unpack '{name:.200}': {cause}")))?;
                // Some file systems have no permissions to set.
                let _ = self.readers.restrict(&path);
                return self.copy(content, &mut file);
            }
            Member::Special => self.skipped.push(format!("{name:.200}")),
            Member::File | Member::Folder => {}
        }
        self.copy(content, &mut io::sink())
    }

    /// The size that a member states is not relied on.
    pub fn copy(&mut self, from: &mut dyn Read, to: &mut dyn Write) -> Result<(), OpenError> {
        loop {
            let count = from.read(&mut self.buffer).map_err(|cause| self.damaged(cause))?;
            if count == 0 {
                return Ok(());
            }
            self.spend(count as u64)?;
            to.write_all(&self.buffer[..count]).map_err(unwritable)?;
        }
    }
}

fn unwritable(cause: io::Error) -> OpenError {
    ReadError::io(&std::env::temp_dir(), cause).into()
}

/// macOS packs each file's attributes under a name that ends as that file's does.
fn is_finder_data(name: &str) -> bool {
    name.split('/').any(|part| part.starts_with("._") || part == ".DS_Store")
}
