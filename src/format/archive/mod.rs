//! Tar and zip archives. A model's files find each other by their paths, so an archive is unpacked into a
//! temporary folder, which lasts as long as the model.

mod scratch;

use std::cell::Cell;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use scratch::{Member, Scratch};

use super::unpack::Sequential;
use super::{OpenError, Warning, folder, look_alike, sniff};
use crate::output::ScratchFolder;
use crate::source::Span;
use crate::task::Task;

const TAR_BLOCK: usize = 512;

/// How an archive is laid out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Packing {
    Tar,
    GzippedTar,
    Zip,
}

impl Packing {
    /// `None` if the bytes are no archive, or one that is known to hold no model.
    pub fn of(bytes: &Span) -> Option<Self> {
        let is_tar = |head: &[u8]| head.get(257..262) == Some(b"ustar") && head.contains(&0);
        let head = bytes.slice(0..TAR_BLOCK as u64).to_vec().ok()?;
        if head.starts_with(sniff::GZIP) {
            let mut inner = [0; TAR_BLOCK];
            // A stream may start with any number of empty blocks.
            MultiGzDecoder::new(bytes.slice(0..1 << 20).reader()).read_exact(&mut inner).ok()?;
            is_tar(&inner).then_some(Self::GzippedTar)
        } else if head.starts_with(sniff::ZIP) {
            look_alike::of_zip(bytes).is_none().then_some(Self::Zip)
        } else {
            is_tar(&head).then_some(Self::Tar)
        }
    }
}

/// An archive that has been unpacked. Its folder is deleted with it.
#[derive(Debug)]
pub(super) struct Unpacked {
    pub archive: PathBuf,
    root: PathBuf,
    pub warning: Option<Warning>,
    _folder: ScratchFolder,
}

impl Unpacked {
    pub fn new(archive: &Path, bytes: &Span, packing: Packing, task: &Task) -> Result<Self, OpenError> {
        task.begin("unpacking", 0);
        // A zip file is not read in order, and all of it counts from the start.
        let taken = Cell::new(if packing == Packing::Zip { bytes.len() } else { 0 });
        let count = || taken.get();
        let mut scratch = Scratch::new(archive, &count, task)?;
        let mut stream =
            BufReader::with_capacity(64 << 10, Sequential { bytes: bytes.clone(), taken: &taken });
        match packing {
            Packing::Tar => untar(&mut stream, &mut scratch)?,
            Packing::GzippedTar => untar(&mut MultiGzDecoder::new(stream), &mut scratch)?,
            Packing::Zip => unzip(bytes, &mut scratch)?,
        }
        let warning = scratch.skipped.first().map(|first| {
            let others = scratch.skipped.len() - 1;
            let more = if others > 0 { format!(", as are {others} more") } else { String::new() };
            Warning::Skipped(OpenError::not_a_model(
                &archive.join(first),
                format!("it is a link or a device{more}"),
            ))
        });
        Ok(Self { archive: archive.into(), root: scratch.root, warning, _folder: scratch.folder })
    }

    /// Where a member is. With no name, that is what the folders around everything hold.
    pub fn member(&self, name: &Path) -> Result<PathBuf, OpenError> {
        let Some(mut path) = name.to_str().and_then(|name| folder::inside(&self.root, name)) else {
            return Err(OpenError::not_a_model(
                &self.archive.join(name),
                "this path leads out of the archive",
            ));
        };
        if name.as_os_str().is_empty() {
            path.clone_from(&self.root);
            while let [only] = &folder::entries(&path)[..] {
                path.clone_from(only);
            }
        }
        Ok(path)
    }

    /// A message, with each path in the temporary folder as one in the archive.
    pub fn shown(&self, message: impl ToString) -> String {
        message.to_string().replace(&*self.root.to_string_lossy(), &self.archive.to_string_lossy())
    }
}

/// Gives at most so many more bytes.
struct Limited<'a> {
    stream: &'a mut dyn Read,
    room: &'a Cell<u64>,
}

impl Read for Limited<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.room.get() == 0 {
            return Err(io::Error::other("a member's header is too long"));
        }
        let count = self.stream.take(self.room.get()).read(buffer)?;
        self.room.update(|room| room - count as u64);
        Ok(count)
    }
}

fn untar(stream: &mut dyn Read, scratch: &mut Scratch) -> Result<(), OpenError> {
    /// Long names and other attributes are read into memory, whatever size they claim.
    const LONGEST_HEADER: u64 = 1 << 20;
    let room = Cell::new(LONGEST_HEADER);
    let mut archive = tar::Archive::new(Limited { stream, room: &room });
    for entry in archive.entries().map_err(|cause| scratch.damaged(cause))? {
        let mut entry = entry.map_err(|cause| scratch.damaged(cause))?;
        scratch.spend(LONGEST_HEADER - room.replace(u64::MAX))?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let member = match entry.header().entry_type() {
            tar::EntryType::Directory | tar::EntryType::XGlobalHeader => Member::Folder,
            tar::EntryType::Regular | tar::EntryType::Continuous | tar::EntryType::GNUSparse => Member::File,
            _ => Member::Special,
        };
        scratch.add(&name, member, &mut entry)?;
        room.set(LONGEST_HEADER);
    }
    // A tar file ends with two empty blocks, of which one has been read. A gzip's checksum follows them.
    let rest = archive.into_inner().stream;
    rest.read_exact(&mut [0; TAR_BLOCK]).map_err(|_| scratch.damaged("it lacks its end"))?;
    scratch.copy(rest, &mut io::sink())
}

fn unzip(bytes: &Span, scratch: &mut Scratch) -> Result<(), OpenError> {
    let mut archive = zip::ZipArchive::new(bytes.reader()).map_err(|cause| scratch.damaged(cause))?;
    scratch.check_count(archive.len())?;
    scratch.check_room(archive.decompressed_size().unwrap_or(0).try_into().unwrap_or(u64::MAX))?;
    for index in 0..archive.len() {
        let mut file = archive.by_index(index).map_err(|cause| {
            scratch.refuse(format!("cannot unpack this archive ({cause}); try with unzip"))
        })?;
        let name = file.name().map_err(|cause| scratch.damaged(cause))?.into_owned();
        let member = match (file.is_symlink(), file.is_dir()) {
            (true, _) => Member::Special,
            (false, true) => Member::Folder,
            (false, false) => Member::File,
        };
        scratch.add(&name, member, &mut file)?;
    }
    Ok(())
}
