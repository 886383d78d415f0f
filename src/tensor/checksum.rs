//! The masked CRC-32C that checkpoints and event files store.

use super::TensorError;
use crate::source::{ReadError, Span, Window};
use crate::task::Task;

const MASK: u32 = 0xa282_ead8;

/// A CRC as it is stored.
pub(crate) fn mask(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(MASK)
}

/// The stored form of the CRC of `bytes`.
pub(crate) fn masked(bytes: &[u8]) -> u32 {
    mask(crc32c::crc32c(bytes))
}

const CHUNK: u64 = 256 << 10;

/// The plain CRC of a span.
pub(crate) fn plain(span: &Span) -> Result<u32, ReadError> {
    append(0, span)
}

fn append(crc: u32, span: &Span) -> Result<u32, ReadError> {
    let mut window = Window::new(span);
    (0..span.len()).step_by(CHUNK as usize).try_fold(crc, |crc, at| {
        Ok(crc32c::crc32c_append(crc, window.bytes(at..span.len().min(at + CHUNK))?))
    })
}

/// Continues a plain CRC over a span, unless the task is cancelled.
pub(crate) fn of_span(crc: u32, span: &Span, task: &Task) -> Result<u32, TensorError> {
    const STRIDE: u64 = 64 * CHUNK;
    (0..span.len()).step_by(STRIDE as usize).try_fold(crc, |crc, at| {
        task.advance(0)?;
        Ok(append(crc, &span.slice(at..at + STRIDE))?)
    })
}

/// Compares a stored CRC with a plain one.
pub(crate) fn compare(stored: u32, computed: u32) -> Result<(), TensorError> {
    let stored = stored.wrapping_sub(MASK).rotate_left(15);
    if stored == computed { Ok(()) } else { Err(TensorError::Checksum { stored, computed }) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_check_value() {
        assert_eq!(masked(b"123456789"), 0xc78a_b0e5);
        assert!(compare(0xc78a_b0e5, 0xe306_9283).is_ok());
    }
}
