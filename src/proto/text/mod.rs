//! Protobuf's text format, with the rules of the C++ parser that TensorFlow uses.

mod lexer;
mod parser;
mod printer;

use std::fmt;

pub use parser::{NodeLines, Parsed, to_binary};
pub use printer::{PrintError, print};

use super::descriptor::MessageType;

/// A fault in text, with its place.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct TextError {
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// The offset in bytes.
    pub offset: usize,
    /// What is wrong.
    pub reason: String,
    /// The line, or the part of a long one around the fault.
    pub excerpt: String,
    /// How many characters of the excerpt come before the fault.
    pub caret: usize,
}

impl TextError {
    fn new(text: &[u8], offset: usize, reason: String) -> Self {
        const CONTEXT: usize = 50;
        let (before, after) = text.split_at(offset.min(text.len()));
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        let line_end = memchr::memchr2(b'\n', b'\r', after).unwrap_or(after.len());
        let shown = |bytes| String::from_utf8_lossy(bytes).replace(char::is_control, " ");
        let lead = shown(&before[line_start.max(before.len().saturating_sub(CONTEXT))..]);
        Self {
            line: memchr::memchr_iter(b'\n', before).count() + 1,
            column: String::from_utf8_lossy(&before[line_start..]).chars().count() + 1,
            offset,
            reason,
            caret: lead.chars().count(),
            excerpt: lead + &shown(&after[..line_end.min(CONTEXT)]),
        }
    }
}

impl fmt::Display for TextError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { line, column, reason, excerpt, caret, .. } = self;
        let margin = line.to_string().len();
        write!(f, "{line}:{column}: {reason}\n {line} | {excerpt}\n {:margin$} | {:caret$}^", "", "")
    }
}

/// Parses text into a prost message, whose type `message` must describe.
///
/// ```
/// use tfscope::proto::{NodeDef, descriptor::NODE_DEF, text};
/// let node: NodeDef = text::parse("name: 'n' op: 'NoOp'", &NODE_DEF)?;
/// assert_eq!(node.op, "NoOp");
/// # Ok::<(), text::TextError>(())
/// ```
pub fn parse<M: prost::Message + Default>(text: &str, message: &'static MessageType) -> Result<M, TextError> {
    let parsed = to_binary(text.as_bytes(), message)?;
    M::decode(&parsed.bytes[..]).map_err(|error| TextError::new(text.as_bytes(), 0, error.to_string()))
}

#[cfg(test)]
mod tests;
