//! Turns protobuf's JSON form straight into the binary form.
//!
//! It also takes the dialect of early TensorFlow.js, with bytes as arrays of numbers.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;

use base64::Engine;
use prost::encoding::encode_key;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::descriptor::{FieldKind, FieldType, MessageType};
use super::wire;

/// A message that was read from JSON.
#[derive(Debug, Clone, Default)]
pub(crate) struct Encoded {
    /// Its binary form.
    pub bytes: Vec<u8>,
    /// The names of the fields that were left out, since their message does not have them.
    pub unknown: BTreeSet<String>,
}

/// Reads one JSON object as a `message`. It fits serde's `deserialize_with`, so errors have positions.
pub(crate) fn encode<'de, D: Deserializer<'de>>(
    json: D,
    message: &'static MessageType,
) -> Result<Encoded, D::Error> {
    let out = RefCell::default();
    json.deserialize_map(Fields { out: &out, message })?;
    Ok(out.into_inner())
}

type Out<'o> = &'o RefCell<Encoded>;

/// `tensorShape` and `tensor_shape` are the same field.
fn names_field(key: &str, name: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = u8> {
        text.bytes().filter(|&byte| byte != b'_').map(|byte| byte.to_ascii_lowercase())
    }
    letters(key).eq(letters(name))
}

/// Writes a length-delimited field around whatever `fill` writes.
fn delimited<E>(out: Out, number: u32, fill: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
    let start = wire::open(&mut out.borrow_mut().bytes, number);
    fill()?;
    wire::close(&mut out.borrow_mut().bytes, start);
    Ok(())
}

struct Fields<'o> {
    out: Out<'o>,
    message: &'static MessageType,
}

impl<'de> Visitor<'de> for Fields<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a {}", self.message.name)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match self.message.fields.iter().find(|field| names_field(&key, field.name)) {
                Some(field) => {
                    map.next_value_seed(Value { out: self.out, field, position: Position::Field })?
                }
                None => {
                    map.next_value::<IgnoredAny>()?;
                    self.out.borrow_mut().unknown.insert(key);
                }
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    /// All that a field holds.
    Field,
    /// One item of a repeated field.
    Element,
    /// One number of a packed field, which has no key of its own.
    Packed,
}

#[derive(Clone, Copy)]
struct Value<'o> {
    out: Out<'o>,
    field: &'static FieldType,
    position: Position,
}

impl<'de> DeserializeSeed<'de> for Value<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl Value<'_> {
    fn wrong_value<E: Error>(self, value: impl fmt::Display) -> E {
        E::custom(format_args!(
            "{value:.40} is not a value for the field '{}'",
            self.field.name,
            value = value.to_string()
        ))
    }

    fn put<E>(self, bits: u64) -> Result<(), E> {
        let bytes = &mut self.out.borrow_mut().bytes;
        if self.position != Position::Packed {
            encode_key(self.field.number, self.field.kind.wire_type(), bytes);
        }
        self.field.kind.put(bits, bytes);
        Ok(())
    }

    fn integer<E: Error>(self, value: i128) -> Result<(), E> {
        match self.field.kind {
            FieldKind::Float | FieldKind::Double => self.visit_f64(value as f64),
            kind if kind.range().is_some_and(|range| range.contains(&value)) => {
                self.put(kind.integer_bits(value))
            }
            _ => Err(self.wrong_value(value)),
        }
    }

    fn bytes<E>(self, bytes: &[u8]) -> Result<(), E> {
        wire::put_bytes(&mut self.out.borrow_mut().bytes, self.field.number, bytes);
        Ok(())
    }
}

impl<'de> Visitor<'de> for Value<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a value for the field '{}'", self.field.name)
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        if self.position == Position::Field { Ok(()) } else { Err(self.wrong_value("null")) }
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<(), E> {
        if matches!(self.field.kind, FieldKind::Bool) {
            self.integer(value.into())
        } else {
            Err(self.wrong_value(value))
        }
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.integer(value.into())
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.integer(value.into())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        match self.field.kind {
            kind @ (FieldKind::Float | FieldKind::Double) => self.put(kind.float_bits(value)),
            _ if value.fract() == 0.0 => self.integer(value as i128),
            _ => Err(self.wrong_value(value)),
        }
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        let wrong_value = || self.wrong_value(format_args!("\"{text}\""));
        match self.field.kind {
            FieldKind::String => self.bytes(text.as_bytes()),
            FieldKind::Bytes => {
                let standard = text.trim_end_matches('=').replace('-', "+").replace('_', "/");
                self.bytes(
                    &base64::prelude::BASE64_STANDARD_NO_PAD.decode(standard).map_err(|_| wrong_value())?,
                )
            }
            FieldKind::Enum(names) => {
                self.integer(names.number(text.as_bytes()).ok_or_else(wrong_value)?.into())
            }
            FieldKind::Float | FieldKind::Double => self.visit_f64(text.parse().map_err(|_| wrong_value())?),
            _ => self.integer(text.parse().map_err(|_| wrong_value())?),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let mut each = |position| {
            while items.next_element_seed(Self { position, ..self })?.is_some() {}
            Ok(())
        };
        match (self.field.kind, self.field.repeated && self.position == Position::Field) {
            (FieldKind::String | FieldKind::Bytes | FieldKind::Message(_), true) => each(Position::Element),
            (_, true) => {
                let before = self.out.borrow().bytes.len();
                delimited(self.out, self.field.number, || each(Position::Packed))?;
                let bytes = &mut self.out.borrow_mut().bytes;
                if wire::last_body(&bytes[before..], self.field.number) == Some(&[]) {
                    bytes.truncate(before);
                }
                Ok(())
            }
            (FieldKind::Bytes, false) => self.bytes(
                &std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<Vec<u8>, _>>()?,
            ),
            _ => Err(self.wrong_value("a list")),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self { out, field, .. } = self;
        match field.kind {
            FieldKind::Message(MessageType { is_map_entry: true, fields: [key, value], .. }) => {
                while let Some(text) = map.next_key::<String>()? {
                    delimited(out, field.number, || {
                        Self { field: key, ..self }.visit_str(&text)?;
                        map.next_value_seed(Self { field: value, ..self })
                    })?;
                }
                Ok(())
            }
            FieldKind::Message(message) => {
                delimited(out, field.number, || Fields { out, message }.visit_map(map))
            }
            _ => Err(self.wrong_value("an object")),
        }
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;
    use crate::proto::{NodeDef, descriptor::NODE_DEF, text};

    fn node(json: &str) -> Result<NodeDef, serde_json::Error> {
        encode(&mut serde_json::Deserializer::from_str(json), &NODE_DEF)
            .map(|node| NodeDef::decode(&node.bytes[..]).unwrap())
    }

    #[test]
    fn both_dialects_give_the_same_node() {
        let want = "attr { key: 'a' value { list { s: 'NHWC' i: [-1, 2] f: inf type: DT_HALF } } }";
        for list in [
            r#""s": ["TkhXQw=="], "i": ["-1", "2"], "f": ["Infinity"], "type": ["DT_HALF"]"#,
            r#""s": [[78, 72, 87, 67]], "i": [-1, 2.0], "f": [1e300], "type": [19], "b": [], "shape": null"#,
        ] {
            let json = format!(r#"{{"attr": {{"a": {{"list": {{{list}}}}}}}}}"#);
            assert_eq!(node(&json).unwrap(), text::parse(want, &NODE_DEF).unwrap());
        }
    }

    #[test]
    fn a_wrong_value_has_its_position() {
        let error = node("{\"attr\":\n{\"T\": {\"type\": \"DT_REAL\"}}}").unwrap_err();
        assert_eq!(error.to_string(), "\"DT_REAL\" is not a value for the field 'type' at line 2 column 24");
    }
}
