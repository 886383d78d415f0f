//! Looks at the start of a file, in the ways that several formats share.

use std::ops::Range;
use std::path::Path;

use super::folder;
use crate::proto::descriptor::MessageType;
use crate::proto::wire::{self, Located};
use crate::source::{ReadError, Span, Window, text};
use crate::tensor::checksum;

pub(super) const GZIP: &[u8] = b"\x1f\x8b\x08";
pub(super) const ZIP: &[u8] = b"PK\x03\x04";
/// A TFRecord starts with its length, and the checksum of that.
pub(super) const RECORD_HEADER: u64 = 12;

/// Whether a file holds a Git LFS pointer in place of its content.
pub(crate) fn is_lfs_file(path: &Path) -> bool {
    folder::open_regular(path).is_ok_and(|bytes| is_lfs_pointer(&bytes))
}

pub(super) fn is_lfs_pointer(bytes: &Span) -> bool {
    bytes.len() < 1024
        && bytes.to_vec().is_ok_and(|bytes| text::decode(&bytes).starts_with("version https://git-lfs"))
}

/// The length of the record that has this header, if it is intact.
pub(super) fn record_length(header: &[u8]) -> Option<u64> {
    let (len, rest) = header.split_first_chunk()?;
    (checksum::masked(len) == u32::from_le_bytes(*rest.first_chunk()?)).then(|| u64::from_le_bytes(*len))
}

/// Whether a file starts with a record.
pub(super) fn is_records(head: &[u8]) -> bool {
    record_length(head).is_some()
}

/// Whether the start of a file is text rather than binary.
pub(super) fn is_text(head: &[u8]) -> bool {
    text::has_byte_order_mark(head) || !head.iter().any(|byte| matches!(byte, 0..9 | 14..32))
}

/// The start of a text as UTF-8, from the first thing in it that is not a blank or a comment.
pub(super) fn text_head(text: &Span) -> Result<Vec<u8>, ReadError> {
    const CHUNK: u64 = 8 << 10;
    let text = text::as_utf8(text)?;
    let mut window = Window::new(&text);
    let mut in_comment = false;
    for at in (0..text.len()).step_by(CHUNK as usize) {
        let start = window.bytes(at..text.len().min(at + CHUNK))?.iter().position(|&byte| {
            in_comment = byte == b'#' || in_comment && byte != b'\n';
            !in_comment && !byte.is_ascii_whitespace()
        });
        if let Some(start) = start.map(|start| at + start as u64) {
            return text.slice(start..start + CHUNK).to_vec();
        }
    }
    Ok(Vec::new())
}

/// The name of the first field in text, with the rest of its line.
pub(super) fn first_line(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let line = lines.find(|line| !line.is_empty() && line[0] != b'#')?;
    let len = line.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
    Some((&line[..len], line[len..].trim_ascii()))
}

/// Whether text starts with a field of this message.
pub(super) fn starts_as(text: &[u8], message: &MessageType) -> bool {
    first_line(text).is_some_and(|(word, _)| message.fields.iter().any(|field| field.name.as_bytes() == word))
}

/// The first few fields of what may be a binary message.
pub(super) fn first_fields(window: &mut Window, mut rest: Range<u64>) -> Vec<Located> {
    std::iter::from_fn(|| wire::next_or_cut(window, &mut rest).ok()?).take(16).collect()
}
