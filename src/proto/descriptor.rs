//! Static tables of every message's fields, generated from `proto/`. They drive the text and JSON
//! readers and the text printer, and cost nothing at start-up.

/// A message type.
pub struct MessageType {
    /// Its name, without any enclosing type's.
    pub name: &'static str,
    /// Whether it is the key and value pair of a map field.
    pub is_map_entry: bool,
    /// Its fields.
    pub fields: &'static [FieldType],
}

impl MessageType {
    /// The field with this number.
    pub fn field(&self, number: u32) -> Option<&'static FieldType> {
        self.fields.iter().find(|field| field.number == number)
    }

    /// Whether this is the very type `other`.
    pub fn is(&self, other: &MessageType) -> bool {
        std::ptr::eq(self, other)
    }
}

/// A field of a message.
pub struct FieldType {
    /// Its name in text.
    pub name: &'static str,
    /// Its number on the wire.
    pub number: u32,
    /// What it holds.
    pub kind: FieldKind,
    /// Whether it may occur many times.
    pub repeated: bool,
    /// The oneof that it belongs to.
    pub oneof: Option<u8>,
}

/// What a field holds.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum FieldKind {
    Double,
    Float,
    Int32,
    Int64,
    Sint64,
    Uint32,
    Uint64,
    Fixed32,
    Fixed64,
    Bool,
    String,
    Bytes,
    Enum(&'static EnumType),
    Message(&'static MessageType),
}

/// An enum type.
pub struct EnumType {
    /// Its name.
    pub name: &'static str,
    /// Its values by name.
    pub values: &'static [(&'static str, i32)],
}

impl EnumType {
    /// The number of a named value.
    pub fn number(&self, name: &[u8]) -> Option<i32> {
        self.values.iter().find(|value| value.0.as_bytes() == name).map(|value| value.1)
    }

    /// The name of a number.
    pub fn name_of(&self, number: i32) -> Option<&'static str> {
        self.values.iter().find(|value| value.1 == number).map(|value| value.0)
    }
}

#[allow(missing_docs)]
mod tables {
    use super::{EnumType, FieldKind, FieldType, MessageType};
    include!(concat!(env!("OUT_DIR"), "/tables.rs"));
}
pub use tables::*;
