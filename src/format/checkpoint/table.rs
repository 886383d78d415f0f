//! The sorted table of keys and values that both kinds of checkpoint are kept in.

use std::ops::Range;

use crate::proto::wire;
use crate::source::{ReadError, Span};
use crate::tensor::checksum;

const MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();
const FOOTER: u64 = 48;
/// A type byte and a checksum follow each block.
const TRAILER: u64 = 5;
/// Snappy cannot do better than this, so a larger stated size is false.
const BEST_RATIO: usize = 32;
/// Keys share their prefixes, so without a limit a small block could spell out huge ones.
const LONGEST_KEY: usize = 16 << 10;

/// Why a checkpoint's index could not be read.
#[derive(Debug, Clone, thiserror::Error)]
pub enum TableError {
    /// The file could not be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The file is of some other kind, which this names.
    #[error("not an sstable (bad magic number): {0}")]
    Foreign(String),
    /// A block's bytes are not those that were written.
    #[error("block checksum mismatch at byte {0}")]
    Checksum(u64),
    /// A block lies past the end.
    #[error("truncated block read at byte {0}")]
    Truncated(u64),
    /// A block, or an entry in it, makes no sense.
    #[error("bad entry in the block at byte {0}")]
    Malformed(u64),
}

/// Whether the bytes end as a table does.
pub(in crate::format) fn is_table(bytes: &Span) -> bool {
    bytes.len() >= FOOTER && bytes.slice(bytes.len() - 8..bytes.len()).to_vec().is_ok_and(|end| end == MAGIC)
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let (value, len) = wire::varint(bytes)?;
    *bytes = &bytes[len..];
    Some(value)
}

fn handle(bytes: &mut &[u8]) -> Option<Range<u64>> {
    let start = varint(bytes)?;
    Some(start..start.checked_add(varint(bytes)?)?)
}

/// A block of entries, still on disk.
#[derive(Debug, Clone)]
pub(super) struct Block {
    /// Its bytes, with their trailer.
    stored: Span,
}

/// The data blocks of a table, in order.
pub(super) fn blocks(table: &Span) -> Result<Vec<Block>, TableError> {
    if !is_table(table) {
        let what = crate::format::look_alike::of_span(table);
        return Err(TableError::Foreign(what.unwrap_or_else(|| "the file is cut short or damaged".into())));
    }
    let at = table.len() - FOOTER;
    let footer = table.slice(at..table.len()).to_vec()?;
    let mut rest = &footer[..];
    let index = handle(&mut rest).and_then(|_| handle(&mut rest)).ok_or(TableError::Malformed(at))?;
    let locate = |range: Range<u64>| match range.end.checked_add(TRAILER).filter(|&end| end <= at) {
        Some(end) => Ok(Block { stored: table.slice(range.start..end) }),
        None => Err(TableError::Truncated(range.start)),
    };
    let index = locate(index)?;
    let mut blocks = Vec::new();
    let mut end = 0;
    index.each(|_, value| {
        // Blocks that overlapped could make a small file take endless reading.
        let range = handle(&mut &value.to_vec()?[..]).filter(|range| range.start >= end);
        let range = range.ok_or(index.malformed())?;
        end = range.end;
        locate(range).map(|block| blocks.push(block))
    })?;
    Ok(blocks)
}

impl Block {
    pub fn malformed(&self) -> TableError {
        TableError::Malformed(self.stored.offset())
    }

    fn body(&self) -> Span {
        self.stored.slice(0..self.stored.len() - TRAILER)
    }

    /// The type byte, and the stored checksum.
    fn trailer(&self) -> Result<(u8, u32), ReadError> {
        let mut trailer = [0; TRAILER as usize];
        self.stored.read_at(self.stored.len() - TRAILER, &mut trailer)?;
        let [kind, crc @ ..] = trailer;
        Ok((kind, u32::from_le_bytes(crc)))
    }

    /// The bytes that its checksum covers, and that checksum.
    pub fn checksummed(&self) -> Result<(Span, u32), ReadError> {
        Ok((self.stored.slice(0..self.stored.len() - 4), self.trailer()?.1))
    }

    /// Verifies it, and visits each key and value.
    pub fn each(&self, visit: impl FnMut(&[u8], Span) -> Result<(), TableError>) -> Result<(), TableError> {
        let (covered, stored) = self.checksummed()?;
        let mut bytes = covered.to_vec()?;
        if checksum::masked(&bytes) != stored {
            return Err(TableError::Checksum(self.stored.offset()));
        }
        let kind = bytes.pop().unwrap_or(0);
        self.walk(&self.expand(kind, bytes.into())?, visit)
    }

    /// Visits each key and value without verifying them, so that large values stay on disk.
    pub fn skim(&self, visit: impl FnMut(&[u8], Span) -> Result<(), TableError>) -> Result<(), TableError> {
        self.walk(&self.expand(self.trailer()?.0, self.body())?, visit)
    }

    fn expand(&self, kind: u8, body: Span) -> Result<Span, TableError> {
        match kind {
            0 => Ok(body),
            1 => {
                let packed = body.to_vec()?;
                let len =
                    snap::raw::decompress_len(&packed).ok().filter(|&len| len / BEST_RATIO <= packed.len());
                let plain = len.and_then(|_| snap::raw::Decoder::new().decompress_vec(&packed).ok());
                plain.map(Span::from).ok_or(self.malformed())
            }
            _ => Err(self.malformed()),
        }
    }

    fn walk(
        &self,
        body: &Span,
        mut visit: impl FnMut(&[u8], Span) -> Result<(), TableError>,
    ) -> Result<(), TableError> {
        let mut restarts = [0; 4];
        body.read_at(body.len().checked_sub(4).ok_or(self.malformed())?, &mut restarts)?;
        let end = body.len().checked_sub(4 * (u64::from(u32::from_le_bytes(restarts)) + 1));
        let end = end.ok_or(self.malformed())?;
        let mut at = 0;
        let mut key = Vec::new();
        let mut window = crate::source::Window::new(body);
        while at < end {
            let head = window.bytes(at..end.min(at + 30))?;
            let mut rest = head;
            let lengths = (|| Some((varint(&mut rest)?, varint(&mut rest)?, varint(&mut rest)?)))();
            at += (head.len() - rest.len()) as u64;
            let (shared, own, len) = lengths
                .filter(|&(shared, own, len)| {
                    shared <= key.len() as u64 && own.saturating_add(len) <= end - at
                })
                .filter(|&(shared, own, _)| shared + own <= LONGEST_KEY as u64)
                .ok_or(self.malformed())?;
            key.truncate(shared as usize);
            key.extend_from_slice(window.bytes(at..at + own)?);
            at += own + len;
            visit(&key, body.slice(at - len..at))?;
        }
        Ok(())
    }
}
