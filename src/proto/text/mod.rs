//! Protobuf's text format, with the rules of the C++ parser that TensorFlow uses.

mod lexer;
mod parser;
mod printer;
mod repeats;
mod scalar;

use std::fmt;

pub use parser::NodeLines;
pub(crate) use parser::{Parsed, read};
pub use printer::{PrintError, print};

use super::descriptor::MessageType;
use crate::source::{ReadError, Span, Window};
use crate::task::{Cancelled, Task};

/// A fault in text, with its place.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct TextError {
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// What is wrong.
    pub reason: String,
    /// The line, or the part of a long one around the fault.
    pub excerpt: String,
    /// How many characters of the excerpt come before the fault.
    pub caret: usize,
}

/// Why text in a file could not be parsed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ParseError {
    #[error(transparent)]
    Text(#[from] TextError),
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

/// How much of a long line is shown on each side of a fault.
const CONTEXT: usize = 50;

impl TextError {
    /// Places a fault by going through the text before it again.
    fn in_source(source: &Span, offset: u64, reason: String) -> Result<Self, ReadError> {
        let mut window = Window::new(source);
        let mut lines = 0;
        let mut line_start = 0;
        for at in (0..offset).step_by(lexer::CHUNK) {
            let chunk = window.bytes(at..offset.min(at + lexer::CHUNK as u64))?;
            lines += memchr::memchr_iter(b'\n', chunk).count();
            line_start = memchr::memrchr(b'\n', chunk).map_or(line_start, |end| at + end as u64 + 1);
        }
        let line = source.slice(line_start..offset + CONTEXT as u64).to_vec()?;
        let (before, after) = line.split_at((offset - line_start) as usize);
        Ok(Self::new(lines + 1, before, after, reason))
    }

    /// A fault in a line, between the text `before` and `after`.
    fn new(line: usize, before: &[u8], after: &[u8], reason: String) -> Self {
        let line_end = memchr::memchr2(b'\n', b'\r', after).unwrap_or(after.len());
        let shown = |bytes| String::from_utf8_lossy(bytes).replace(char::is_control, " ");
        let lead = shown(&before[before.len().saturating_sub(CONTEXT)..]);
        Self {
            line,
            column: String::from_utf8_lossy(before).chars().count() + 1,
            reason,
            caret: lead.chars().count(),
            excerpt: lead + &shown(&after[..line_end]),
        }
    }
}

impl fmt::Display for TextError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { line, column, reason, excerpt, caret } = self;
        let margin = line.to_string().len();
        write!(f, "{line}:{column}: {reason}\n {line} | {excerpt}\n {:margin$} | {:caret$}^", "", "")
    }
}

/// Parses `text` as a `message`.
pub(crate) fn to_binary(text: &[u8], message: &MessageType) -> Result<Parsed<Vec<u8>>, TextError> {
    match parser::piece(&text.to_vec().into(), message, &Task::default()) {
        Ok(whole) => Ok(Parsed { bytes: whole.bytes, graphs: whole.graphs }),
        Err(ParseError::Text(error)) => Err(error),
        Err(other) => Err(TextError::new(1, &[], &[], other.to_string())),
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
    M::decode(&parsed.bytes[..]).map_err(|error| TextError::new(1, &[], &[], error.to_string()))
}

#[cfg(test)]
mod tests;
