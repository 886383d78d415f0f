//! Static tables of every message's fields, generated from `proto/`. They drive the text and JSON
//! readers and the text printer, and cost nothing at start-up.

/// A message type.
pub struct MessageType {
    /// Its name, without any enclosing type's.
    pub(crate) name: &'static str,
    /// Whether it is the key and value pair of a map field.
    pub(crate) is_map_entry: bool,
    /// Its fields.
    pub(crate) fields: &'static [FieldType],
}

impl MessageType {
    /// The field with this number.
    pub(crate) fn field(&self, number: u32) -> Option<&'static FieldType> {
        self.fields.iter().find(|field| field.number == number)
    }

    /// Whether this is the very type `other`.
    pub(crate) fn is(&self, other: &MessageType) -> bool {
        std::ptr::eq(self, other)
    }
}

/// A field of a message.
pub(crate) struct FieldType {
    /// Its name in text.
    pub(crate) name: &'static str,
    /// Its number on the wire.
    pub(crate) number: u32,
    /// What it holds.
    pub(crate) kind: FieldKind,
    /// Whether it may occur many times.
    pub(crate) repeated: bool,
    /// The oneof that it belongs to.
    pub(crate) oneof: Option<u8>,
}

/// What a field holds.
#[derive(Clone, Copy)]
pub(crate) enum FieldKind {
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
pub(crate) struct EnumType {
    /// Its name.
    pub(crate) name: &'static str,
    /// Its values by name.
    pub(crate) values: &'static [(&'static str, i32)],
}

impl EnumType {
    /// The number of a named value.
    pub(crate) fn number(&self, name: &[u8]) -> Option<i32> {
        self.values.iter().find(|value| value.0.as_bytes() == name).map(|value| value.1)
    }

    /// The name of a number.
    pub(crate) fn name_of(&self, number: i32) -> Option<&'static str> {
        self.values.iter().find(|value| value.1 == number).map(|value| value.0)
    }
}

#[allow(dead_code)]
mod tables {
    use super::{EnumType, FieldKind, FieldType, MessageType};
    include!(concat!(env!("OUT_DIR"), "/tables.rs"));
}
pub(crate) use tables::*;
pub use tables::{
    ATTR_VALUE, GRAPH_DEF, META_GRAPH_DEF, NODE_DEF, OP_DEF, OP_LIST, SAVED_MODEL, TENSOR_PROTO,
};
