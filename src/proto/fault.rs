//! Finds what would make the C++ parser, which TensorFlow uses, refuse a binary message. Nothing is
//! decoded, and long bytes fields are not read.

use std::fmt;
use std::ops::Range;

use super::descriptor::{FieldKind, FieldType, MessageType};
use super::field::meta_graph_def;
use super::wire::{self, DEEPEST, LARGEST_MESSAGE, LONGEST_VARINT, WireError, WireType};
use crate::source::{ReadError, Span, Window};

/// A longer field is not read at once.
const LONGEST_HELD: u64 = 16 << 10;

/// The first place at which parsing fails.
#[derive(Debug, Clone)]
pub(crate) struct ParseFault {
    /// Where the faulty field starts in the file.
    pub offset: u64,
    /// The names of the fields that lead to it, outermost first.
    pub path: Vec<&'static str>,
    pub cause: FaultCause,
}

/// Why parsing fails.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum FaultCause {
    #[error("the bytes are not a protobuf field, or run past the end of their message")]
    Malformed,
    #[error("the string is not UTF-8")]
    NotUtf8,
    #[error("the packed numbers do not fill their field")]
    BadPacked,
    #[error("messages are nested more than {DEEPEST} levels deep")]
    TooDeep,
    #[error("the message is larger than protobuf's limit of 2 GiB")]
    TooLarge,
    /// Nothing is known of the bytes from here on.
    #[error(transparent)]
    Unreadable(ReadError),
}

impl fmt::Display for ParseFault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MOST_NAMED: usize = 10;
        write!(f, "at byte {}", self.offset)?;
        if !self.path.is_empty() {
            let more = if self.path.len() > MOST_NAMED { "…" } else { "" };
            write!(f, ", in {}{more}", self.path[..self.path.len().min(MOST_NAMED)].join("."))?;
        }
        write!(f, ": {}", self.cause)
    }
}

type Result = std::result::Result<(), Box<ParseFault>>;

#[cold]
fn fault(offset: u64, cause: FaultCause) -> Box<ParseFault> {
    Box::new(ParseFault { offset, path: Vec::new(), cause })
}

#[cold]
fn inside(field: &FieldType, mut fault: Box<ParseFault>) -> Box<ParseFault> {
    fault.path.insert(0, field.name);
    fault
}

/// Walks messages that stay on disk.
pub(crate) struct FaultFinder<'a> {
    window: Window<'a>,
    /// The place of a meta graph whose GraphDef is known to parse.
    sound_graph_in: Option<Range<u64>>,
}

impl<'a> FaultFinder<'a> {
    pub fn new(bytes: &'a Span) -> Self {
        Self { window: Window::new(bytes), sound_graph_in: None }
    }

    /// Passes over the GraphDef of the meta graph in this range.
    pub fn skipping_graph_in(self, meta_graph: Option<Range<u64>>) -> Self {
        Self { sound_graph_in: meta_graph, ..self }
    }

    /// The first fault in all of the bytes, as a `message`.
    pub fn first_fault(mut self, message: &MessageType) -> Option<ParseFault> {
        let span = self.window.span();
        match span.len() > LARGEST_MESSAGE {
            true => Some(*fault(span.offset() + LARGEST_MESSAGE, FaultCause::TooLarge)),
            false => self.check(0..span.len(), message, 0).err().map(|fault| *fault),
        }
    }

    /// Checks some whole fields of a `message` that lies inside `depth` others.
    pub fn check(&mut self, mut rest: Range<u64>, message: &MessageType, depth: usize) -> Result {
        let origin = self.window.span().offset();
        let skips_graph =
            message.is(&super::descriptor::META_GRAPH_DEF) && self.sound_graph_in.as_ref() == Some(&rest);
        loop {
            let offset = origin + rest.start;
            let found = match wire::next(&mut self.window, &mut rest) {
                Ok(Some(found)) => found,
                Ok(None) => return Ok(()),
                Err(WireError::Read(error)) => return Err(fault(offset, FaultCause::Unreadable(error))),
                Err(_) => return Err(fault(offset, FaultCause::Malformed)),
            };
            if skips_graph && found.delimited() == meta_graph_def::GRAPH_DEF {
                continue;
            }
            if found.delimited() == 0 || found.body.end - found.start <= LONGEST_HELD {
                check_bytes(self.read(found.raw())?, offset, message, depth)?;
            } else if let Some(field) = message.field_on_wire(found.number, found.wire_type) {
                self.long_body(field, found.body, offset, message, depth)
                    .map_err(|fault| inside(field, fault))?;
            }
        }
    }

    fn long_body(
        &mut self,
        field: &FieldType,
        body: Range<u64>,
        offset: u64,
        parent: &MessageType,
        depth: usize,
    ) -> Result {
        match field.kind {
            FieldKind::Message(inner) if depth < DEEPEST => self.check(body, inner, depth + 1),
            FieldKind::Bytes => Ok(()),
            FieldKind::Message(_) | FieldKind::String => {
                check_body(field, self.read(body)?, offset, offset, parent, depth)
            }
            kind => {
                let is_whole = match kind.fixed_width() {
                    Some(width) => (body.end - body.start).is_multiple_of(width),
                    None => self.has_whole_varints(body)?,
                };
                if is_whole { Ok(()) } else { Err(fault(offset, FaultCause::BadPacked)) }
            }
        }
    }

    fn has_whole_varints(&mut self, body: Range<u64>) -> std::result::Result<bool, Box<ParseFault>> {
        for at in body.clone().step_by(LONGEST_HELD as usize) {
            // The chunks overlap, so that no varint escapes by lying in two.
            if has_overlong_varint(self.read(at..body.end.min(at + LONGEST_HELD + LONGEST_VARINT as u64))?) {
                return Ok(false);
            }
        }
        Ok(self.read(body.end - 1..body.end)?.is_ascii())
    }

    fn read(&mut self, range: Range<u64>) -> std::result::Result<&[u8], Box<ParseFault>> {
        let offset = self.window.span().offset() + range.start;
        self.window.bytes(range).map_err(|error| fault(offset, FaultCause::Unreadable(error)))
    }
}

/// Whether some whole fields of a `message` that lies inside `depth` others parse.
pub(crate) fn parses(bytes: &[u8], message: &MessageType, depth: usize) -> bool {
    check_bytes(bytes, 0, message, depth).is_ok()
}

fn check_bytes(bytes: &[u8], mut offset: u64, message: &MessageType, depth: usize) -> Result {
    for found in wire::fields(bytes) {
        let Ok(found) = found else { return Err(fault(offset, FaultCause::Malformed)) };
        let end = offset + found.raw.len() as u64;
        if found.wire_type == WireType::LengthDelimited {
            if let Some(field) = message.field_on_wire(found.number, found.wire_type) {
                check_body(field, found.body, offset, end - found.body.len() as u64, message, depth)
                    .map_err(|fault| inside(field, fault))?;
            }
        } else if found.wire_type == WireType::StartGroup && depth + found.group_depth() > DEEPEST {
            return Err(fault(offset, FaultCause::TooDeep));
        }
        offset = end;
    }
    Ok(())
}

/// Checks the body of a length-delimited field.
#[inline(always)]
fn check_body(
    field: &FieldType,
    body: &[u8],
    offset: u64,
    body_offset: u64,
    parent: &MessageType,
    depth: usize,
) -> Result {
    let cause = match field.kind {
        FieldKind::Message(inner) if depth < DEEPEST => {
            return check_bytes(body, body_offset, inner, depth + 1);
        }
        FieldKind::Message(_) => FaultCause::TooDeep,
        FieldKind::Bytes => return Ok(()),
        FieldKind::String if body.is_ascii() || !parent.checks_utf8 || str::from_utf8(body).is_ok() => {
            return Ok(());
        }
        FieldKind::String => FaultCause::NotUtf8,
        kind => match kind.fixed_width() {
            Some(width) if (body.len() as u64).is_multiple_of(width) => return Ok(()),
            None if body.last().is_none_or(u8::is_ascii) && !has_overlong_varint(body) => return Ok(()),
            _ => FaultCause::BadPacked,
        },
    };
    Err(fault(offset, cause))
}

fn has_overlong_varint(packed: &[u8]) -> bool {
    !packed.is_ascii() && packed.split(u8::is_ascii).any(|continued| continued.len() >= LONGEST_VARINT)
}
