//! Text as editors save it: with a byte-order mark, in UTF-16, or with any system's line ends.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use super::{ReadError, Span};

/// The text in these bytes, which are UTF-8 unless a byte-order mark says otherwise.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// Whether these bytes start with a byte-order mark.
pub(crate) fn has_byte_order_mark(bytes: &[u8]) -> bool {
    Encoding::for_bom(bytes).is_some()
}

/// As [`decode`], but UTF-8 stays on disk, and keeps any invalid bytes for its strings.
pub(crate) fn as_utf8(text: &Span) -> Result<Span, ReadError> {
    Ok(match Encoding::for_bom(&text.slice(0..3).to_vec()?) {
        None => text.clone(),
        Some((encoding, mark)) if encoding == UTF_8 => text.slice(mark as u64..u64::MAX),
        Some(_) => decode(&text.to_vec()?).into_owned().into_bytes().into(),
    })
}

/// The lines of a text, each ended by LF, CR LF or CR.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_line_end_counts_once() {
        assert_eq!(Vec::from_iter(super::lines("a\r\rb\r\n\nc\nd\r")), ["a", "", "b", "", "c", "d"]);
    }
}
