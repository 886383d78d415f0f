//! Turns the binary form into text as it streams by, laid out as TensorFlow lays it out.

use std::io::{self, Write};
use std::ops::Range;

use smallvec::SmallVec;

use crate::proto::descriptor::{FieldKind, FieldType, MessageType};
use crate::proto::wire::{self, DEEPEST, LONGEST_VARINT, Located, WireError, WireType};
use crate::source::{ReadError, Span, Window};

/// How much is read, and how much is written, at a time.
const CHUNK: u64 = 64 << 10;

/// Why a message could not be printed.
#[derive(Debug, thiserror::Error)]
pub enum PrintError {
    /// The bytes are unreadable or damaged.
    #[error(transparent)]
    Wire(#[from] WireError),
    /// The text could not be written.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The message holds something that text would lose.
    #[error("text cannot hold {what}{}; write binary instead", if place.is_empty() { String::new() } else { format!(" in {place}") })]
    Unprintable {
        /// What would be lost.
        what: String,
        /// The fields that lead to it, such as `node 'x' > attr 'dtype' > value`.
        place: String,
    },
}

impl From<ReadError> for PrintError {
    fn from(error: ReadError) -> Self {
        Self::Wire(error.into())
    }
}

type Result<T> = std::result::Result<T, PrintError>;

fn unprintable(what: String) -> PrintError {
    PrintError::Unprintable { what, place: String::new() }
}

/// Prints a serialized `message`, holding only a little of it in memory.
///
/// ```
/// use tfscope::proto::{descriptor::NODE_DEF, text};
/// let mut out = Vec::new();
/// text::print(&b"\x0a\x01n\x12\x04NoOp".to_vec().into(), &NODE_DEF, &mut out)?;
/// assert_eq!(out, b"name: \"n\"\nop: \"NoOp\"\n");
/// # Ok::<(), text::PrintError>(())
/// ```
pub fn print(bytes: &Span, message: &'static MessageType, out: &mut dyn Write) -> Result<()> {
    let mut printer = Printer { window: Window::new(bytes), text: Vec::new(), out };
    printer.message(message, std::slice::from_ref(&(0..bytes.len())), 0)?;
    Ok(printer.out.write_all(&printer.text)?)
}

struct Printer<'a> {
    window: Window<'a>,
    text: Vec<u8>,
    out: &'a mut dyn Write,
}

/// Binary may give a singular field many times, and text only once: the last scalar wins, messages
/// merge, and a member of a oneof displaces the others.
struct Singular {
    field: &'static FieldType,
    bodies: SmallVec<Range<u64>, 1>,
}

fn known_field(message: &MessageType, found: &Located) -> Result<&'static FieldType> {
    let unknown = || unprintable(format!("unknown field {} of {}", found.number, message.name));
    message.field_on_wire(found.number, found.wire_type).ok_or_else(unknown)
}

impl Printer<'_> {
    /// Prints the message that `parts` merge into.
    fn message(&mut self, message: &MessageType, parts: &[Range<u64>], depth: usize) -> Result<()> {
        if depth > DEEPEST {
            return Err(unprintable(format!("messages nested more than {DEEPEST} levels deep")));
        }
        let mut singulars = SmallVec::<Singular, 6>::new();
        for mut rest in parts.iter().cloned() {
            while let Some(found) = wire::next(&mut self.window, &mut rest)? {
                let field = known_field(message, &found)?;
                if field.repeated {
                    continue;
                }
                if field.oneof.is_some() {
                    singulars
                        .retain(|held| held.field.oneof != field.oneof || held.field.number == field.number);
                }
                match singulars.iter_mut().find(|held| held.field.number == field.number) {
                    Some(held) => held.bodies.push(found.body),
                    None => singulars.push(Singular { field, bodies: [found.body].into() }),
                }
            }
        }
        for mut rest in parts.iter().cloned() {
            while let Some(found) = wire::next(&mut self.window, &mut rest)? {
                let field = known_field(message, &found)?;
                let is_last = |held: &&Singular| held.bodies.last() == Some(&found.body);
                if field.repeated {
                    self.field(field, std::slice::from_ref(&found.body), depth)?;
                } else if let Some(held) = singulars.iter().find(is_last) {
                    self.field(field, &held.bodies, depth)?;
                }
            }
        }
        Ok(())
    }

    fn field(&mut self, field: &FieldType, bodies: &[Range<u64>], depth: usize) -> Result<()> {
        let Some(last) = bodies.last().cloned() else { return Ok(()) };
        match field.kind {
            FieldKind::Message(message) => {
                start_line(&mut self.text, depth, field.name, " {\n");
                if let Err(error) = self.message(message, bodies, depth + 1) {
                    return Err(self.located(error, field, message, last));
                }
                start_line(&mut self.text, depth, "}", "\n");
                self.spill()
            }
            FieldKind::String | FieldKind::Bytes => {
                start_line(&mut self.text, depth, field.name, ": \"");
                for at in last.clone().step_by(CHUNK as usize) {
                    escape(self.window.bytes(at..last.end.min(at + CHUNK))?, &mut self.text);
                    self.spill()?;
                }
                self.text.extend_from_slice(b"\"\n");
                Ok(())
            }
            _ => self.scalars(field, last, depth),
        }
    }

    /// Prints one number, or each of a packed run.
    fn scalars(&mut self, field: &FieldType, mut rest: Range<u64>, depth: usize) -> Result<()> {
        while !rest.is_empty() {
            let end = rest.end.min(rest.start + CHUNK);
            let offset = self.window.span().offset();
            let mut bytes = self.window.bytes(rest.start..end)?;
            // A number that the chunk cuts in two is left for the next one.
            let reserve = if end < rest.end { LONGEST_VARINT } else { 0 };
            while bytes.len() > reserve {
                let (bits, len) = match field.kind.wire_type() {
                    WireType::ThirtyTwoBit => {
                        bytes.first_chunk().map(|&raw| (u32::from_le_bytes(raw).into(), 4))
                    }
                    WireType::SixtyFourBit => bytes.first_chunk().map(|&raw| (u64::from_le_bytes(raw), 8)),
                    _ => wire::varint(bytes),
                }
                .ok_or(WireError::Malformed(offset + rest.start))?;
                start_line(&mut self.text, depth, field.name, ": ");
                scalar(field.kind, bits, &mut self.text)?;
                self.text.push(b'\n');
                bytes = &bytes[len..];
                rest.start += len as u64;
            }
            self.spill()?;
        }
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        if self.text.len() as u64 >= CHUNK {
            self.out.write_all(&self.text)?;
            self.text.clear();
        }
        Ok(())
    }

    /// Adds the field that an error came out of to its place, with its name or key if it has one.
    #[cold]
    fn located(
        &mut self,
        error: PrintError,
        field: &FieldType,
        message: &MessageType,
        mut body: Range<u64>,
    ) -> PrintError {
        const LONGEST_PLACE: usize = 300;
        let PrintError::Unprintable { what, place } = error else { return error };
        let mut step = field.name.to_owned();
        const FIRST_FIELD: u32 = 1;
        if message.field(FIRST_FIELD).is_some_and(|first| matches!(first.name, "name" | "key"))
            && let Ok(Some(first)) = wire::next(&mut self.window, &mut body)
            && first.delimited() == FIRST_FIELD
            && let Ok(name) = self.window.bytes(first.body)
        {
            step += &format!(" '{}'", String::from_utf8_lossy(name));
        }
        if !place.is_empty() {
            step += &format!(" > {}", &place[..place.floor_char_boundary(LONGEST_PLACE)]);
        }
        PrintError::Unprintable { what, place: step }
    }
}

#[inline]
fn start_line(text: &mut Vec<u8>, depth: usize, name: &str, after: &str) {
    text.resize(text.len() + 2 * depth, b' ');
    text.extend_from_slice(name.as_bytes());
    text.extend_from_slice(after.as_bytes());
}

/// Each byte's spelling inside quotes, and the length of that.
static ESCAPES: [([u8; 4], u8); 256] = {
    let mut table = [([0; 4], 0); 256];
    let mut index = 0;
    while index < 256 {
        let byte = index as u8;
        table[index] = match byte {
            b'\n' => (*b"\\n  ", 2),
            b'\r' => (*b"\\r  ", 2),
            b'\t' => (*b"\\t  ", 2),
            b'"' | b'\'' | b'\\' => ([b'\\', byte, 0, 0], 2),
            0x20..0x7f => ([byte, 0, 0, 0], 1),
            _ => ([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)], 4),
        };
        index += 1;
    }
    table
};

fn escape(bytes: &[u8], text: &mut Vec<u8>) {
    // Always copying four bytes avoids a branch that weights would make unpredictable.
    let mut end = text.len();
    text.resize(end + 4 * bytes.len(), 0);
    for &byte in bytes {
        let (spelling, len) = &ESCAPES[usize::from(byte)];
        text[end..end + 4].copy_from_slice(spelling);
        end += usize::from(*len);
    }
    text.truncate(end);
}

fn scalar(kind: FieldKind, bits: u64, text: &mut Vec<u8>) -> Result<()> {
    let single = f32::from_bits(bits as u32);
    let double = f64::from_bits(bits);
    let nan = |is_plain: bool, is_negative: bool| match is_plain {
        true => Ok(if is_negative { "-nan" } else { "nan" }),
        false => Err(unprintable(format!("the payload of the NaN {bits:#x}"))),
    };
    match kind {
        FieldKind::Float if single.is_nan() => {
            write!(text, "{}", nan(bits << 33 == 0x7fc0_0000 << 33, single.is_sign_negative())?)
        }
        FieldKind::Double if double.is_nan() => {
            write!(text, "{}", nan(bits << 1 == 0x7ff8 << 49, double.is_sign_negative())?)
        }
        // Parsers read a float by way of a double, which rounds the shortest spelling of this one wrongly.
        FieldKind::Float if single.abs().to_bits() == 0x15ae_43fd => write!(text, "{:?}", f64::from(single)),
        FieldKind::Float => write!(text, "{single:?}"),
        FieldKind::Double => write!(text, "{double:?}"),
        FieldKind::Bool => write!(text, "{}", bits != 0),
        FieldKind::Enum(values) => match values.name_of(bits as i32) {
            Some(name) => text.write_all(name.as_bytes()),
            None => write!(text, "{}", bits as i32),
        },
        FieldKind::Int32 => write!(text, "{}", bits as i32),
        FieldKind::Int64 => write!(text, "{}", bits as i64),
        FieldKind::Sint64 => write!(text, "{}", (bits >> 1) as i64 ^ -((bits & 1) as i64)),
        FieldKind::Uint32 => write!(text, "{}", bits as u32),
        _ => write!(text, "{bits}"),
    }?;
    Ok(())
}

#[cfg(test)]
#[path = "printer_tests.rs"]
mod tests;
