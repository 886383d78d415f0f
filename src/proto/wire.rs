//! Walks protobuf's binary form field by field, in a slice or in a span too large to hold.

use std::borrow::Cow;
use std::ops::Range;

pub use prost::encoding::WireType;
use prost::encoding::{encode_key, encode_varint};

pub(crate) use super::decode::{decode, parse};
use crate::source::{ReadError, Window};

/// Binary parsers, TensorFlow's included, refuse messages and groups that are nested deeper.
pub const DEEPEST: usize = 100;
/// Nor do they read a larger message.
pub const LARGEST_MESSAGE: u64 = i32::MAX as u64;
pub const LONGEST_VARINT: usize = 10;
/// Keys and lengths are varints of 32 bits.
const LONGEST_KEY: usize = 5;
const LONGEST_HEADER: u64 = 20;

/// Why a message could not be walked.
#[derive(Debug, Clone, thiserror::Error)]
pub enum WireError {
    /// The bytes could not be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The bytes are not protobuf.
    #[error("malformed protobuf at byte {0}")]
    Malformed(u64),
    /// The field that starts at this offset runs past the end.
    #[error("truncated in the field that starts at byte {0}")]
    Cut(u64),
}

/// Bytes in a slice that are not protobuf.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Malformed;

/// Reads a varint: its value and its length in bytes.
#[inline]
pub fn varint(bytes: &[u8]) -> Option<(u64, usize)> {
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(LONGEST_VARINT).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some((value, index + 1));
        }
    }
    None
}

/// The number of a string, bytes or message field, the length of its header and that of its body.
/// Nearly every field of a graph is one, with a one-byte key and a length of one or two bytes.
#[inline(always)]
fn short_header(bytes: &[u8]) -> Option<(u32, usize, usize)> {
    match *bytes {
        [key, ..] if key & 0x87 != 2 || key < 8 => None,
        [key, len @ ..0x80, ..] => Some((u32::from(key >> 3), 2, len.into())),
        [key, low, high @ ..0x80, ..] => {
            Some((u32::from(key >> 3), 3, usize::from(low & 0x7f) | usize::from(high) << 7))
        }
        _ => None,
    }
}

/// A field's number and type, the length of its key and any length prefix, and that of its body.
/// The start and the end of a group each count as a field with no body.
#[inline(always)]
fn header(bytes: &[u8]) -> Option<Header> {
    match short_header(bytes) {
        Some((number, head, len)) => Some((number, WireType::LengthDelimited, head, len as u64)),
        None => any_header(bytes),
    }
}

fn any_header(bytes: &[u8]) -> Option<Header> {
    let short_varint = |bytes| varint(bytes).filter(|&(_, len)| len <= LONGEST_KEY);
    let (key, head) = short_varint(bytes)?;
    let number = Some(key as u32 >> 3).filter(|&number| number != 0)?;
    let rest = &bytes[head..];
    match key & 7 {
        0 => Some((number, WireType::Varint, head, varint(rest)?.1 as u64)),
        1 => Some((number, WireType::SixtyFourBit, head, 8)),
        2 => short_varint(rest).map(|(len, prefix)| (number, WireType::LengthDelimited, head + prefix, len)),
        3 => Some((number, WireType::StartGroup, head, 0)),
        4 => Some((number, WireType::EndGroup, head, 0)),
        5 => Some((number, WireType::ThirtyTwoBit, head, 4)),
        _ => None,
    }
}

type Header = (u32, WireType, usize, u64);

/// Where a group ends, and how many levels it has, given where its body starts. No TensorFlow message
/// has groups, but parsers pass over them as unknown fields.
#[cold]
fn skip_group(
    number: u32,
    mut at: u64,
    mut header_at: impl FnMut(u64) -> Option<Header>,
) -> Option<(u64, usize)> {
    let mut open = vec![number];
    let mut deepest = 1;
    while !open.is_empty() {
        let (number, wire_type, head, len) = header_at(at)?;
        at = at.checked_add(head as u64 + len)?;
        match wire_type {
            WireType::StartGroup if open.len() == DEEPEST => return None,
            WireType::StartGroup => open.push(number),
            WireType::EndGroup if open.pop() != Some(number) => return None,
            _ => {}
        }
        deepest = deepest.max(open.len());
    }
    Some((at, deepest))
}

fn skip_group_in(number: u32, body: &[u8]) -> Option<(u64, usize)> {
    skip_group(number, 0, |at| header(body.get(usize::try_from(at).ok()?..)?))
}

/// One field of a message in memory.
#[derive(Debug, Clone, Copy)]
pub struct Field<'a> {
    /// Its number.
    pub number: u32,
    /// How it is encoded.
    pub wire_type: WireType,
    /// Its value, after the key and any length.
    pub body: &'a [u8],
    /// All of it, key included.
    pub raw: &'a [u8],
}

impl Field<'_> {
    /// The field's number if it holds a string, bytes or a message, else 0, which no field has.
    #[inline]
    pub fn delimited(&self) -> u32 {
        if self.wire_type == WireType::LengthDelimited { self.number } else { 0 }
    }

    /// How many levels it has, if it is a group.
    pub fn group_depth(&self) -> usize {
        skip_group_in(self.number, self.body).map_or(0, |(_, depth)| depth)
    }

    /// Its value, if it is a varint.
    pub fn varint(&self) -> Option<u64> {
        varint(self.body).filter(|_| self.wire_type == WireType::Varint).map(|(value, _)| value)
    }
}

/// The fields of a message in memory. The first error is the last item.
#[inline]
pub fn fields(bytes: &[u8]) -> impl Iterator<Item = Result<Field<'_>, Malformed>> + Clone {
    Fields(bytes)
}

#[derive(Clone)]
struct Fields<'a>(&'a [u8]);

impl<'a> Iterator for Fields<'a> {
    type Item = Result<Field<'a>, Malformed>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if let Some((number, head, len)) = short_header(self.0)
            && let Some((raw, rest)) = self.0.split_at_checked(head + len)
        {
            self.0 = rest;
            return Some(Ok(Field { number, wire_type: WireType::LengthDelimited, body: &raw[head..], raw }));
        }
        if self.0.is_empty() {
            return None;
        }
        let all = std::mem::take(&mut self.0);
        let field = any_header(all).and_then(|(number, wire_type, head, len)| {
            let len = match wire_type {
                WireType::StartGroup => skip_group_in(number, &all[head..])?.0,
                WireType::EndGroup => return None,
                _ => len,
            };
            let (raw, rest) = all.split_at_checked(usize::try_from(len).ok()?.checked_add(head)?)?;
            self.0 = rest;
            Some(Field { number, wire_type, body: &raw[head..], raw })
        });
        Some(field.ok_or(Malformed))
    }
}

/// The value of a singular string or bytes field: the last that is given.
pub fn last_body(bytes: &[u8], number: u32) -> Option<&[u8]> {
    fields(bytes).flatten().filter(|field| field.delimited() == number).last().map(|field| field.body)
}

/// The value of a singular message field: all that are given, merged.
pub fn merged_body(bytes: &[u8], number: u32) -> Cow<'_, [u8]> {
    let mut parts = fields(bytes).flatten().filter(|field| field.delimited() == number);
    let mut merged = Cow::from(parts.next().map_or(&[][..], |first| first.body));
    parts.for_each(|part| merged.to_mut().extend_from_slice(part.body));
    merged
}

/// Where one field lies in a span.
#[derive(Debug, Clone)]
pub struct Located {
    /// Its number.
    pub number: u32,
    /// How it is encoded.
    pub wire_type: WireType,
    /// The offset of its key.
    pub start: u64,
    /// Its value, after the key and any length.
    pub body: Range<u64>,
    /// Whether it runs past the end of its message; `body` then stops there.
    pub is_cut: bool,
}

impl Located {
    /// As [`Field::delimited`].
    #[inline]
    pub fn delimited(&self) -> u32 {
        if self.wire_type == WireType::LengthDelimited { self.number } else { 0 }
    }

    /// All of it, key included.
    pub fn raw(&self) -> Range<u64> {
        self.start..self.body.end
    }
}

/// Takes the next field off `rest`, without reading its body. A body that runs past the end is
/// returned with [`Located::is_cut`] set, for callers that keep what is intact.
#[inline]
pub fn next_or_cut(window: &mut Window, rest: &mut Range<u64>) -> Result<Option<Located>, WireError> {
    let start = rest.start;
    if start >= rest.end {
        return Ok(None);
    }
    let offset = window.span().offset() + start;
    let bytes = window.bytes(start..rest.end.min(start + LONGEST_HEADER))?;
    let Some((number, wire_type, head, len)) = header(bytes) else {
        // The header was cut if one more byte would complete it.
        let is_cut = header(&[bytes, &[1, 1]].concat()).is_some();
        return Err(if is_cut { WireError::Cut(offset) } else { WireError::Malformed(offset) });
    };
    let body = start + head as u64;
    let end = match wire_type {
        WireType::StartGroup => {
            group_end(window, number, body..rest.end)?.ok_or(WireError::Malformed(offset))?
        }
        WireType::EndGroup => return Err(WireError::Malformed(offset)),
        _ => body.saturating_add(len),
    };
    rest.start = end.min(rest.end);
    Ok(Some(Located { number, wire_type, start, body: body..rest.start, is_cut: end > rest.end }))
}

/// The end of the group whose body starts `rest`, if it is closed.
#[cold]
fn group_end(window: &mut Window, number: u32, rest: Range<u64>) -> Result<Option<u64>, ReadError> {
    let mut failure = None;
    let skipped = skip_group(number, rest.start, |at| {
        let bytes = window.bytes(at.min(rest.end)..rest.end.min(at + LONGEST_HEADER));
        header(bytes.map_err(|error| failure = Some(error)).ok()?)
    });
    failure.map_or(Ok(skipped.map(|(end, _)| end)), Err)
}

/// Takes the next whole field off `rest`, without reading its body.
#[inline]
pub fn next(window: &mut Window, rest: &mut Range<u64>) -> Result<Option<Located>, WireError> {
    match next_or_cut(window, rest)? {
        Some(field) if field.is_cut => Err(WireError::Cut(window.span().offset() + field.start)),
        field => Ok(field),
    }
}

/// Appends the key and length of a string, bytes or message field.
pub fn put_header(out: &mut Vec<u8>, number: u32, len: u64) {
    encode_key(number, WireType::LengthDelimited, out);
    encode_varint(len, out);
}

/// Appends a string, bytes or message field.
pub fn put_bytes(out: &mut Vec<u8>, number: u32, body: &[u8]) {
    put_header(out, number, body.len() as u64);
    out.extend_from_slice(body);
}

/// Starts a field whose length is not yet known. Pass the result to [`close`].
#[inline]
pub fn open(out: &mut Vec<u8>, number: u32) -> usize {
    encode_key(number, WireType::LengthDelimited, out);
    out.push(0);
    out.len()
}

/// Ends a field started by [`open`].
#[inline]
pub fn close(out: &mut Vec<u8>, body_start: usize) {
    let len = out.len() - body_start;
    if len < 0x80 {
        out[body_start - 1] = len as u8;
        return;
    }
    let extra = prost::length_delimiter_len(len) - 1;
    out.resize(out.len() + extra, 0);
    out.copy_within(body_start..body_start + len, body_start + extra);
    encode_varint(len as u64, &mut &mut out[body_start - 1..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_are_patched_in_at_any_size() {
        for len in [0, 127, 128, 20_000] {
            let body = vec![7; len];
            let mut patched = vec![];
            let mut direct = vec![];
            let start = open(&mut patched, 300);
            patched.extend(&body);
            close(&mut patched, start);
            put_bytes(&mut direct, 300, &body);
            assert_eq!(patched, direct);
            assert_eq!(last_body(&direct, 300), Some(&body[..]));
        }
    }

    #[test]
    fn a_cut_is_told_from_garbage() {
        let first =
            |bytes: &[u8]| next(&mut Window::new(&bytes.to_vec().into()), &mut (0..bytes.len() as u64));
        assert!(matches!(first(b"\x0a\x05ab"), Err(WireError::Cut(0))));
        assert!(matches!(first(b"\x0a\x85"), Err(WireError::Cut(0))));
        assert!(matches!(first(b"\x0f\x01"), Err(WireError::Malformed(0))));
        assert!(fields(b"\x0a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01").next().unwrap().is_err());
    }
}
