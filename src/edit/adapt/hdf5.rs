//! Replaces a text attribute of an HDF5 file's root group, and moves nothing else.
//!
//! It takes the layout that Keras writes: superblock 0, object headers of version 1, and 8-byte addresses.

use std::ops::Range;

use crate::source::{ReadError, Span};

/// Where the superblock has its version, the widths of addresses and lengths, and some addresses.
const VERSION: u64 = 8;
const WIDTHS: u64 = 13;
const BASE_ADDRESS: u64 = 24;
const END_ADDRESS: u64 = 40;
const ROOT_HEADER_ADDRESS: u64 = 64;

const ATTRIBUTE: u64 = 0x0c;
const CONTINUATION: u64 = 0x10;
const MOST_MESSAGES: usize = 1 << 16;

/// Classes of datatype.
const FIXED_TEXT: u64 = 3;
const TEXT_IN_HEAP: u64 = 9;

const LEAST_HEAP_BYTES: usize = 4096;
/// The size of a heap's header, and of that of each object in it.
const HEAP_HEADER: usize = 16;

#[derive(Debug, thiserror::Error)]
pub(super) enum PatchError {
    #[error("its HDF5 layout is not the one that Keras writes; load it in Keras 2, and save it again")]
    Layout,
    #[error(
        "the mended {0} is longer than the room that the file has for it; load it in Keras 2, and save it again"
    )]
    NoRoom(&'static str),
    #[error(transparent)]
    Read(#[from] ReadError),
}

/// The little-endian number of this width at an offset.
fn number(file: &Span, at: u64, width: usize) -> Result<u64, PatchError> {
    let field = file.slice(at..at.saturating_add(width as u64));
    let mut bytes = [0; 8];
    field.read_at(0, &mut bytes[..field.len() as usize])?;
    // No sum of a few such numbers overflows.
    Some(u64::from_le_bytes(bytes))
        .filter(|&value| field.len() == width as u64 && value < 1 << 56)
        .ok_or(PatchError::Layout)
}

/// The class of an attribute's datatype, and where its value is.
fn find_attribute(file: &Span, name: &str) -> Result<(u64, Range<u64>), PatchError> {
    let read = |at, width| number(file, at, width);
    let header = read(ROOT_HEADER_ADDRESS, 8)?;
    if (read(VERSION, 1)?, read(WIDTHS, 2)?, read(BASE_ADDRESS, 8)?, read(header, 1)?) != (0, 0x0808, 0, 1) {
        return Err(PatchError::Layout);
    }
    let first = header + 16;
    let mut blocks = Vec::new();
    blocks.push(first..first + read(header + 8, 4)?);
    for _ in 0..MOST_MESSAGES {
        let Some(block) = blocks.pop() else { break };
        if block.start + 8 > block.end {
            continue;
        }
        let body = block.start + 8;
        let end = body + read(block.start + 2, 2)?;
        blocks.push(end..block.end);
        match read(block.start, 2)? {
            CONTINUATION => blocks.push(read(body, 8)?..read(body, 8)? + read(body + 8, 8)?),
            ATTRIBUTE => {
                let version = read(body, 1)?;
                let padded = |size: u64| if version == 1 { size.next_multiple_of(8) } else { size };
                let name_start = body + if version == 3 { 9 } else { 8 };
                let name_size = read(body + 2, 2)?;
                if file.slice(name_start..name_start + name_size).to_vec()?.strip_suffix(b"\0")
                    == Some(name.as_bytes())
                {
                    let datatype = name_start + padded(name_size);
                    let value = datatype + padded(read(body + 4, 2)?) + padded(read(body + 6, 2)?);
                    let value = value..value + read(datatype + 4, 4)?;
                    let class = read(datatype, 1)? & 0x0f;
                    return if value.end <= end.min(file.len()) {
                        Ok((class, value))
                    } else {
                        Err(PatchError::Layout)
                    };
                }
            }
            _ => {}
        }
    }
    Err(PatchError::Layout)
}

/// A global heap whose object 1 is `text`. Object 0 is the free space.
fn heap_of(text: &[u8]) -> Vec<u8> {
    let used = 2 * HEAP_HEADER + text.len().next_multiple_of(8);
    let size = (used + HEAP_HEADER).max(LEAST_HEAP_BYTES);
    let words = |first: u64, second: usize| [first.to_le_bytes(), (second as u64).to_le_bytes()].concat();
    let mut heap =
        [&words(u64::from_le_bytes(*b"GCOL\x01\0\0\0"), size), &words(1, text.len()), text].concat();
    heap.resize(used, 0);
    heap.extend(words(0, size - used));
    heap.resize(size, 0);
    heap
}

fn overwritten(file: &Span, at: u64, bytes: Vec<u8>) -> Span {
    let rest = file.slice(at + bytes.len() as u64..file.len());
    Span::concat([file.slice(0..at), bytes.into(), rest])
}

/// The file with `text`, which is JSON, as the value of an attribute that it already has.
pub(super) fn with_text(file: &Span, name: &'static str, text: &[u8]) -> Result<Span, PatchError> {
    let (class, value) = find_attribute(file, name)?;
    let room = (value.end - value.start) as usize;
    match class {
        FIXED_TEXT if text.len() > room => Err(PatchError::NoRoom(name)),
        FIXED_TEXT => Ok(overwritten(file, value.start, [text, &vec![b' '; room - text.len()]].concat())),
        TEXT_IN_HEAP if room == 16 => {
            let length = u32::try_from(text.len()).or(Err(PatchError::NoRoom(name)))?;
            let reference =
                [&length.to_le_bytes()[..], &file.len().to_le_bytes(), &1u32.to_le_bytes()].concat();
            let longer = Span::concat([overwritten(file, value.start, reference), heap_of(text).into()]);
            Ok(overwritten(&longer, END_ADDRESS, longer.len().to_le_bytes().into()))
        }
        _ => Err(PatchError::Layout),
    }
}
