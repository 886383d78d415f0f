//! Turns files, pipes and gzip streams into bytes that can be read by position.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use super::{OpenError, events, sniff};
use crate::source::{ReadError, Span};
use crate::task::Task;

/// A longer stream goes on to an unnamed temporary file.
const MOST_IN_MEMORY: u64 = 16 << 20;
const LONGEST_STREAM: u64 = 4 << 30;
/// Text graphs shrink some 30 times, and weights hardly at all. The limit holds for what has been
/// read so far, so that a bomb is refused at its start.
const MOST_EXPANSION: u64 = 100;
/// Any gzip may give this much more.
const FREE_EXPANSION: u64 = 256 << 20;

/// Opens a file that a model names. A pipe or a device in its place would hang or never end.
pub(super) fn open_regular(path: &Path) -> Result<Span, ReadError> {
    match path.metadata() {
        Ok(metadata) if !metadata.is_file() => {
            Err(ReadError::io(path, io::Error::other("it is not a regular file")))
        }
        _ => Span::open_one_of_many(path),
    }
}

/// Opens the file, pipe or device that the user names.
pub(super) fn open(path: &Path, task: &Task) -> Result<Span, OpenError> {
    if path.is_file() {
        // Training may still be adding to an event file. Any other file must stay as it is.
        let log = Span::open_growing(path)?;
        return Ok(if events::is_records(&log.slice(0..12).to_vec()?) { log } else { Span::open(path)? });
    }
    task.begin("reading", 0);
    let mut file = File::open(path).map_err(|cause| ReadError::io(path, cause))?;
    Ok(spool(path, &mut file, &|| LONGEST_STREAM, task)?.0)
}

/// The content of a file, out of any gzip around it, and whether that gzip is cut short.
pub(super) fn unpacked(path: &Path, packed: Span, task: &Task) -> Result<(Span, bool), OpenError> {
    if packed.slice(0..3).to_vec()? != sniff::GZIP {
        return Ok((packed, false));
    }
    task.begin("decompressing", 0);
    let taken = Cell::new(0u64);
    let longest = || (FREE_EXPANSION + taken.get() * MOST_EXPANSION).min(LONGEST_STREAM);
    let packed = BufReader::with_capacity(64 << 10, Sequential { bytes: packed, taken: &taken });
    spool(path, &mut flate2::bufread::MultiGzDecoder::new(packed), &longest, task)
}

struct Sequential<'a> {
    bytes: Span,
    taken: &'a Cell<u64>,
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
    // What does not start like a model is not read to its end, which it may not have.
    if !has_more || !sniff::may_be_model(&head) {
        return Ok((head, is_cut));
    }
    let spilled = |cause| OpenError::from(ReadError::io(&std::env::temp_dir(), cause));
    let mut file = tempfile::NamedTempFile::new().map_err(spilled)?;
    let (mut len, mut buffer) = (head.len(), Vec::new());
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
        let (bomb, task) = (member(flate2::Compression::best()).repeat(20_000), Task::default());
        let error = unpacked(Path::new("bomb"), bomb.into(), &task).unwrap_err().to_string();
        assert!(error.ends_with("MiB; unpack it into a file first"), "{error}");
        assert!((256..330).contains(&(task.progress().unwrap().done >> 20)), "{error}");
    }

    #[test]
    fn a_long_stream_is_kept_whole_and_an_endless_one_is_refused() {
        let (path, task) = (Path::new("long"), Task::default());
        let (bytes, is_cut) =
            unpacked(path, member(flate2::Compression::fast()).repeat(18).into(), &task).unwrap();
        assert!(!is_cut && bytes.to_vec().unwrap() == b"node {}\n".repeat(18 << 17));
        let endless = &mut b"node {}".chain(io::repeat(b' '));
        assert!(spool(path, endless, &|| 20 << 20, &task).unwrap_err().to_string().contains("past 20 MiB"));
    }
}
