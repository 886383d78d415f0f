//! Decodes messages by the rules of the C++ parser. prost is stricter: it refuses a field with the wrong
//! wire type, a varint with spare bits, and a proto2 string that is not UTF-8.

use prost::encoding::{encode_key, encode_varint};

use super::descriptor::{Described, FieldKind, MessageType};
use super::wire::{self, DEEPEST, Malformed, WireError, WireType};
use crate::source::{Span, Window};

/// Decodes a message in memory.
#[inline]
pub fn parse<M: Described>(bytes: &[u8]) -> Result<M, Malformed> {
    M::decode(bytes).or_else(|_| M::decode(&canonical(bytes, M::TYPE)?[..]).map_err(|_| Malformed))
}

/// Reads and decodes a whole span.
pub fn decode<M: Described>(span: &Span) -> Result<M, WireError> {
    parse(Window::new(span).bytes(0..span.len())?).map_err(|_| WireError::Malformed(span.offset()))
}

/// The known fields of a message, encoded as prost wants them.
#[cold]
fn canonical(bytes: &[u8], message: &MessageType) -> Result<Vec<u8>, Malformed> {
    let mut out = Vec::new();
    put_known_fields(bytes, message, 0, &mut out).map(|()| out)
}

fn put_known_fields(
    bytes: &[u8],
    message: &MessageType,
    depth: usize,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    if depth > DEEPEST {
        return Err(Malformed);
    }
    for found in wire::fields(bytes) {
        let found = found?;
        let Some(field) = message.field_on_wire(found.number, found.wire_type) else { continue };
        let is_delimited = found.wire_type == WireType::LengthDelimited;
        let start = is_delimited.then(|| wire::open(out, found.number));
        if !is_delimited {
            encode_key(found.number, found.wire_type, out);
        }
        match field.kind {
            FieldKind::Message(inner) => put_known_fields(found.body, inner, depth + 1, out)?,
            FieldKind::String if !message.checks_utf8 => {
                out.extend_from_slice(String::from_utf8_lossy(found.body).as_bytes());
            }
            kind if kind.wire_type() == WireType::Varint => put_varints(found.body, out)?,
            _ => out.extend_from_slice(found.body),
        }
        if let Some(start) = start {
            wire::close(out, start);
        }
    }
    Ok(())
}

fn put_varints(mut packed: &[u8], out: &mut Vec<u8>) -> Result<(), Malformed> {
    while !packed.is_empty() {
        let (value, len) = wire::varint(packed).ok_or(Malformed)?;
        encode_varint(value, out);
        packed = &packed[len..];
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::{GraphDebugInfo, VersionDef};

    #[test]
    fn what_only_prost_refuses_is_decoded() {
        let wrong_wire_type = b"\x0a\x01x\x08\x07\x15\0\0\0\0";
        assert_eq!(parse(wrong_wire_type), Ok(VersionDef { producer: 7, ..VersionDef::default() }));
        let spare_bits = b"\x1a\x0b\xff\xff\xff\xff\xff\xff\xff\xff\xff\x7f\x02";
        assert_eq!(parse::<VersionDef>(spare_bits).unwrap().bad_consumers, [-1, 2]);
        assert_eq!(parse::<GraphDebugInfo>(b"\x0a\x02a\xe9").unwrap().files, ["a\u{fffd}"]);
        assert_eq!(parse::<crate::proto::GradientDef>(b"\x0a\x02a\xe9"), Err(Malformed));
    }
}
