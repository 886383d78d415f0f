//! Bytes read by position: from a file, from memory, or from a list of pieces of either.
//!
//! Files are read, never mapped. Training jobs overwrite models, and a mapped file that shrinks
//! kills the process.

mod snapshot;
pub(crate) mod text;

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

pub use snapshot::Snapshot;
pub(crate) use snapshot::Stamp;

/// Why bytes could not be read.
#[derive(Debug, Clone, thiserror::Error)]
pub enum ReadError {
    /// The operating system refused.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: Arc<io::Error>,
    },
    /// The file was written to after it was opened, so offsets into it mean nothing.
    #[error("{}: the file has changed since it was opened; open it again", .0.display())]
    Changed(PathBuf),
    /// The range lies outside the data.
    #[error("bytes {}..{} lie past the end of the data ({len} bytes)", range.start, range.end)]
    OutOfRange {
        /// What was asked for.
        range: Range<u64>,
        /// What there is.
        len: u64,
    },
}

impl ReadError {
    /// Wraps a system error with the path that it concerns.
    pub fn io(path: &Path, cause: io::Error) -> Self {
        Self::Io { path: path.to_owned(), cause: Arc::new(cause) }
    }
}

#[derive(Debug)]
enum Source {
    File {
        file: File,
        path: PathBuf,
        stamp: Stamp,
        may_grow: bool,
        /// Counts this file among those that are kept open.
        _permit: Option<Arc<()>>,
    },
    /// A file that is opened again for each read.
    Closed {
        path: PathBuf,
        stamp: Stamp,
    },
    Memory(Vec<u8>),
    /// Each piece with the offset at which it ends.
    Pieces(Vec<(Span, u64)>),
}

/// A range of bytes that stay where they are until read. Cheap to clone and to slice.
#[derive(Debug, Clone)]
pub struct Span {
    source: Arc<Source>,
    start: u64,
    len: u64,
}

impl From<Vec<u8>> for Span {
    fn from(bytes: Vec<u8>) -> Self {
        Self { start: 0, len: bytes.len() as u64, source: Arc::new(Source::Memory(bytes)) }
    }
}

impl Default for Span {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl Span {
    /// The whole of a file.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        Self::of_file(path, false, None)
    }

    /// A file as far as it goes now, for a log that may still be added to.
    pub(crate) fn open_growing(path: &Path) -> Result<Self, ReadError> {
        Self::of_file(path, true, None)
    }

    /// One of a model's files, of which there may be more than a process can keep open. The first
    /// ones are kept open, so that they outlive being deleted.
    pub(crate) fn open_one_of_many(path: &Path) -> Result<Self, ReadError> {
        const MOST_OPEN: usize = 100;
        static PERMITS: LazyLock<Arc<()>> = LazyLock::new(Arc::default);
        let span = Self::of_file(path, false, Some(PERMITS.clone()))?;
        Ok(match *span.source {
            Source::File { stamp, .. } if Arc::strong_count(&PERMITS) > MOST_OPEN => {
                Self { source: Arc::new(Source::Closed { path: path.into(), stamp }), ..span }
            }
            _ => span,
        })
    }

    fn of_file(path: &Path, may_grow: bool, _permit: Option<Arc<()>>) -> Result<Self, ReadError> {
        let file = File::open(path).map_err(|cause| ReadError::io(path, cause))?;
        let stamp = Stamp::of(&file.metadata().map_err(|cause| ReadError::io(path, cause))?);
        let source = Arc::new(Source::File { file, path: path.to_owned(), stamp, may_grow, _permit });
        Ok(Self { source, start: 0, len: stamp.len })
    }

    /// The pieces one after another, without reading them.
    pub fn concat(pieces: impl IntoIterator<Item = Span>) -> Self {
        let mut len = 0;
        let mut placed = Vec::new();
        for piece in pieces.into_iter().filter(|piece| !piece.is_empty()) {
            len += piece.len;
            placed.push((piece, len));
        }
        match placed.as_slice() {
            [(only, _)] => only.clone(),
            _ => Self { source: Arc::new(Source::Pieces(placed)), start: 0, len },
        }
    }

    /// The length in bytes.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Where this span starts in the file or buffer that it was sliced from.
    pub(crate) fn offset(&self) -> u64 {
        self.start
    }

    /// A part of this span, clamped to its end.
    pub fn slice(&self, range: Range<u64>) -> Self {
        let end = range.end.min(self.len);
        let start = range.start.min(end);
        Self { source: self.source.clone(), start: self.start + start, len: end - start }
    }

    /// The bytes themselves, if they are in memory.
    pub(crate) fn in_memory(&self) -> Option<&[u8]> {
        match &*self.source {
            Source::Memory(bytes) => bytes.get(self.start as usize..(self.start + self.len) as usize),
            _ => None,
        }
    }

    /// Fills `buffer` from `offset`, and fails if the file has changed since it was opened.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), ReadError> {
        let range = offset..offset.saturating_add(buffer.len() as u64);
        if range.end > self.len {
            return Err(ReadError::OutOfRange { range, len: self.len });
        }
        let mut at = self.start + offset;
        match &*self.source {
            Source::Memory(bytes) => buffer.copy_from_slice(&bytes[at as usize..][..buffer.len()]),
            Source::File { file, path, stamp: opened, may_grow, .. } => {
                let read = crate::unix::read_exact_at(file, buffer, at);
                // Checked after the read, so that a write during it is caught too.
                if file.metadata().is_ok_and(|now| {
                    if *may_grow { now.len() < opened.len } else { Stamp::of(&now) != *opened }
                }) {
                    return Err(ReadError::Changed(path.clone()));
                }
                read.map_err(|cause| ReadError::io(path, cause))?;
            }
            Source::Closed { path, stamp: opened } => {
                // Looked at first, since opening a pipe that has taken its place would hang.
                let is_same = || Stamp::at(path) == Some(*opened);
                let read = is_same().then(|| Self::open(path)?.read_at(at, buffer));
                read.filter(|_| is_same()).ok_or_else(|| ReadError::Changed(path.clone()))??;
            }
            Source::Pieces(pieces) => {
                let mut rest = buffer;
                for (piece, end) in &pieces[pieces.partition_point(|(_, end)| *end <= at)..] {
                    if rest.is_empty() {
                        break;
                    }
                    let (part, later) = rest.split_at_mut((end - at).min(rest.len() as u64) as usize);
                    piece.read_at(piece.len - (end - at), part)?;
                    at += part.len() as u64;
                    rest = later;
                }
            }
        }
        Ok(())
    }

    /// Reads all of it.
    pub fn to_vec(&self) -> Result<Vec<u8>, ReadError> {
        let mut bytes = vec![0; self.len as usize];
        self.read_at(0, &mut bytes)?;
        Ok(bytes)
    }

    /// All of it, for code that reads and seeks.
    pub(crate) fn reader(&self) -> io::BufReader<Cursor> {
        io::BufReader::new(Cursor { span: self.clone(), position: 0 })
    }

    /// Whether both can be read, and are equal.
    pub(crate) fn has_same_bytes(&self, other: &Self) -> bool {
        const CHUNK: u64 = 1 << 20;
        let chunk = |span: &Self, at| span.slice(at..at + CHUNK).to_vec().ok();
        let is_same = |at| chunk(self, at).is_some_and(|own| Some(own) == chunk(other, at));
        self.len == other.len && (0..self.len).step_by(CHUNK as usize).all(is_same)
    }

    /// Streams all of it through a small buffer.
    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        const CHUNK: u64 = 1 << 20;
        let mut buffer = vec![0; self.len.min(CHUNK) as usize];
        for at in (0..self.len).step_by(CHUNK as usize) {
            let part = &mut buffer[..(self.len - at).min(CHUNK) as usize];
            self.read_at(at, part).map_err(io::Error::other)?;
            out.write_all(part)?;
        }
        Ok(())
    }
}

/// A place in a [`Span`].
#[derive(Debug)]
pub(crate) struct Cursor {
    span: Span,
    position: u64,
}

impl io::Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let part = self.span.slice(self.position..self.position.saturating_add(buffer.len() as u64));
        part.read_at(0, &mut buffer[..part.len as usize]).map_err(io::Error::other)?;
        self.position += part.len;
        Ok(part.len as usize)
    }
}

impl io::Seek for Cursor {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        let position = match to {
            io::SeekFrom::Start(offset) => Some(offset),
            io::SeekFrom::End(offset) => self.span.len.checked_add_signed(offset),
            io::SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// A reused buffer over a [`Span`]. It reads further ahead the longer reads stay sequential, and
/// little after a jump, so that skipping a payload costs one small read.
#[derive(Debug)]
pub(crate) struct Window<'a> {
    span: &'a Span,
    buffer: Vec<u8>,
    held: Range<u64>,
    ahead: u64,
}

impl<'a> Window<'a> {
    const LEAST_AHEAD: u64 = 2 << 10;
    const MOST_AHEAD: u64 = 64 << 10;

    /// A window at the start of `span`.
    pub fn new(span: &'a Span) -> Self {
        Self { span, buffer: Vec::new(), held: 0..0, ahead: Self::LEAST_AHEAD }
    }

    /// The span being read.
    pub fn span(&self) -> &'a Span {
        self.span
    }

    /// The bytes in `range`.
    #[inline]
    pub fn bytes(&mut self, range: Range<u64>) -> Result<&[u8], ReadError> {
        if range.start < self.held.start || range.end > self.held.end || range.start > range.end {
            if range.start > range.end || range.end > self.span.len {
                return Err(ReadError::OutOfRange { range, len: self.span.len });
            }
            if let Some(bytes) = self.span.in_memory() {
                return Ok(&bytes[range.start as usize..range.end as usize]);
            }
            self.refill(&range)?;
        }
        Ok(&self.buffer[(range.start - self.held.start) as usize..(range.end - self.held.start) as usize])
    }

    /// The bytes in `range`, with any after them that are already here, up to `end`.
    pub(crate) fn bytes_and_beyond(&mut self, range: Range<u64>, end: u64) -> Result<&[u8], ReadError> {
        self.bytes(range.clone())?;
        let held = if self.span.in_memory().is_some() { self.span.len } else { self.held.end };
        self.bytes(range.start..end.min(held).max(range.end))
    }

    #[cold]
    fn refill(&mut self, range: &Range<u64>) -> Result<(), ReadError> {
        let sequential = (self.held.start..=self.held.end + Self::LEAST_AHEAD).contains(&range.start);
        self.ahead = if sequential { (self.ahead * 2).min(Self::MOST_AHEAD) } else { Self::LEAST_AHEAD };
        let end = range.end.max(range.start + self.ahead).min(self.span.len);
        let len = (end - range.start) as usize;
        if self.buffer.len() < len {
            // One step to the full size leaves no trail of outgrown buffers.
            let is_long_run = len as u64 > 4 * Self::LEAST_AHEAD;
            self.buffer = vec![0; if is_long_run { len.max(Self::MOST_AHEAD as usize) } else { len }];
        }
        self.held = 0..0;
        self.span.read_at(range.start, &mut self.buffer[..len])?;
        self.held = range.start..end;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_read_as_one() {
        let digits = Span::from(b"0123456789".to_vec());
        let joined =
            Span::concat([digits.slice(7..10), Span::default(), b"--".to_vec().into(), digits.slice(0..2)]);
        assert_eq!(joined.to_vec().unwrap(), b"789--01");
        assert_eq!(joined.slice(2..6).to_vec().unwrap(), b"9--0");
        assert_eq!(Window::new(&joined).bytes(4..7).unwrap(), b"-01");
        assert!(matches!(joined.read_at(6, &mut [0; 2]), Err(ReadError::OutOfRange { .. })));
    }

    #[test]
    fn an_overwritten_file_is_not_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "before").unwrap();
        let span = Span::open(file.path()).unwrap();
        assert_eq!(span.to_vec().unwrap(), b"before");
        std::fs::write(&file, "and after").unwrap();
        assert!(matches!(span.to_vec(), Err(ReadError::Changed(_))));
    }
}
