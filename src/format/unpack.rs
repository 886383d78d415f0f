//! Turns files, pipes and gzip streams into bytes that can be read by position.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use super::{OpenError, sniff};
use crate::source::{ReadError, Span, text};
use crate::task::Task;

/// A longer stream goes on to an unnamed temporary file.
const MOST_IN_MEMORY: u64 = 16 << 20;
const LONGEST_STREAM: u64 = 4 << 30;
/// Text graphs shrink some 30 times, and weights hardly at all. The limit holds for what has been
/// read so far, so that a bomb is refused at its start.
const MOST_EXPANSION: u64 = 100;
/// Any gzip may give this much more.
const FREE_EXPANSION: u64 = 256 << 20;

/// How many bytes may come of so many packed ones.
pub(super) fn longest_unpacked(packed: u64) -> u64 {
    packed.saturating_mul(MOST_EXPANSION).saturating_add(FREE_EXPANSION).min(LONGEST_STREAM)
}

/// Whether a long stream that starts with these bytes is worth reading to its end, which it may not have.
pub(super) type IsWanted = fn(&Span) -> bool;

/// Opens the file, pipe or device that the user names.
pub(super) fn open(path: &Path, is_wanted: IsWanted, task: &Task) -> Result<Span, OpenError> {
    if path.is_file() {
        // Training may still be adding to an event file. Any other file must stay as it is.
        let log = Span::open_growing(path)?;
        let is_log = sniff::is_records(&log.slice(0..sniff::RECORD_HEADER).to_vec()?);
        return Ok(if is_log { log } else { Span::open(path)? });
    }
    task.begin("reading", 0);
    let mut file = File::open(path).map_err(|cause| ReadError::io(path, cause))?;
    Ok(spool(path, &mut file, &|| LONGEST_STREAM, is_wanted, task)?.0)
}

/// The content of a file, as readers are given it.
#[derive(Debug)]
pub(super) struct Input<'a> {
    pub file: &'a Path,
    pub bytes: Span,
    /// The first kibibyte.
    pub head: Vec<u8>,
    /// If it is text, the first 8 KiB after any blanks and comments, as UTF-8.
    pub text_start: Option<Vec<u8>>,
    pub was_gzipped: bool,
    /// Whether the gzip around it is cut short.
    pub is_cut: bool,
}

impl<'a> Input<'a> {
    /// These bytes as they are.
    pub fn new(file: &'a Path, bytes: Span) -> Result<Self, ReadError> {
        let head = bytes.slice(0..1024).to_vec()?;
        let is_text = sniff::is_text(&head) && !sniff::is_records(&head);
        let text_start = is_text.then(|| sniff::text_head(&bytes)).transpose()?;
        Ok(Self { file, bytes, head, text_start, was_gzipped: false, is_cut: false })
    }

    /// These bytes, out of any gzip around them.
    pub fn unpack(file: &'a Path, packed: Span, is_wanted: IsWanted, task: &Task) -> Result<Self, OpenError> {
        if packed.slice(0..3).to_vec()? != sniff::GZIP {
            return Ok(Self::new(file, packed)?);
        }
        task.begin("decompressing", 0);
        let taken = Cell::new(0u64);
        let longest = || longest_unpacked(taken.get());
        let packed = BufReader::with_capacity(64 << 10, Sequential { bytes: packed, taken: &taken });
        let stream = &mut flate2::bufread::MultiGzDecoder::new(packed);
        let (bytes, is_cut) = spool(file, stream, &longest, is_wanted, task)?;
        Ok(Self { was_gzipped: true, is_cut, ..Self::new(file, bytes)? })
    }

    /// Reads a stream that is packed somewhere in these bytes.
    pub fn inflate(&self, stream: &mut dyn Read, task: &Task) -> Result<Span, OpenError> {
        let longest = || longest_unpacked(self.bytes.len());
        Ok(spool(self.file, stream, &longest, |_| true, task)?.0)
    }

    /// All of it as UTF-8.
    pub fn text(&self) -> Result<Span, OpenError> {
        const LONGEST_TEXT: u64 = 4 << 30;
        match self.bytes.len() {
            _ if self.is_cut => Err(self.refuse("this gzip file is cut short; download or copy it again")),
            LONGEST_TEXT.. => Err(self.refuse("this text is longer than 4 GiB")),
            _ => Ok(text::as_utf8(&self.bytes)?),
        }
    }

    /// The error that says what this file is instead of a model.
    pub fn refuse(&self, what: impl Into<String>) -> OpenError {
        OpenError::not_a_model(self.file, what)
    }
}

/// Reads bytes in order, and counts them where others can see.
pub(super) struct Sequential<'a> {
    pub bytes: Span,
    pub taken: &'a Cell<u64>,
}

impl Read for Sequential<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let at = self.taken.get();
        let len = (self.bytes.len() - at).min(buffer.len() as u64);
        self.bytes.read_at(at, &mut buffer[..len as usize]).map_err(io::Error::other)?;
        self.taken.set(at + len);
        Ok(len as usize)
    }
}

/// Reads a stream to its end, unless it goes past what `longest` allows by then. Also says whether
/// it is cut short.
fn spool(
    path: &Path,
    stream: &mut dyn Read,
    longest: &dyn Fn() -> u64,
    is_wanted: IsWanted,
    task: &Task,
) -> Result<(Span, bool), OpenError> {
    let failed = |cause| OpenError::from(ReadError::io(path, cause));
    let mut is_cut = false;
    let mut next = |buffer: &mut Vec<u8>, most: u64| {
        buffer.clear();
        match stream.take(most).read_to_end(buffer) {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => is_cut = true,
            outcome => drop(outcome.map_err(failed)?),
        }
        task.advance(buffer.len() as u64)?;
        Ok::<_, OpenError>(!is_cut && buffer.len() as u64 == most)
    };
    let mut buffer = Vec::new();
    let mut has_more = next(&mut buffer, MOST_IN_MEMORY)?;
    let head = Span::from(buffer);
    if !has_more || !is_wanted(&head) {
        return Ok((head, is_cut));
    }
    let spilled = |cause| OpenError::from(ReadError::io(&std::env::temp_dir(), cause));
    let mut file = tempfile::NamedTempFile::new().map_err(spilled)?;
    let mut len = head.len();
    let mut buffer = Vec::new();
    while has_more {
        has_more = next(&mut buffer, 1 << 20)?;
        len += buffer.len() as u64;
        if len > longest() {
            let reason =
                format!("this stream goes on past {} MiB; unpack it into a file first", longest() >> 20);
            return Err(OpenError::not_a_model(path, reason));
        }
        file.write_all(&buffer).map_err(spilled)?;
    }
    Ok((Span::concat([head, Span::open(file.path())?]), is_cut))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A mebibyte of text that starts like a graph, as a gzip member.
    fn member(level: flate2::Compression) -> Vec<u8> {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), level);
        packed.write_all(&b"node {}\n".repeat(1 << 17)).unwrap();
        packed.finish().unwrap()
    }

    #[test]
    fn a_bomb_is_refused_at_its_start() {
        let bomb = member(flate2::Compression::best()).repeat(20_000);
        let task = Task::default();
        let error = Input::unpack(Path::new("bomb"), bomb.into(), |_| true, &task).unwrap_err().to_string();
        assert!(error.ends_with("MiB; unpack it into a file first"), "{error}");
        assert!((256..330).contains(&(task.progress().unwrap().done >> 20)), "{error}");
    }

    #[test]
    fn a_long_stream_is_kept_whole_and_an_endless_one_is_refused() {
        let path = Path::new("long");
        let task = Task::default();
        let Input { bytes, is_cut, .. } =
            Input::unpack(path, member(flate2::Compression::fast()).repeat(18).into(), |_| true, &task)
                .unwrap();
        assert!(!is_cut && bytes.to_vec().unwrap() == b"node {}\n".repeat(18 << 17));
        let endless = &mut b"node {}".chain(io::repeat(b' '));
        assert!(
            spool(path, endless, &|| 20 << 20, |_| true, &task)
                .unwrap_err()
                .to_string()
                .contains("past 20 MiB")
        );
    }
}
