//! Static tables of every message's fields, generated from `proto/`. They drive the text and JSON
//! readers and the text printer, and cost nothing at start-up.

use super::wire::WireType;

/// A prost type that has a table here.
pub(crate) trait Described: prost::Message + Default {
    const TYPE: &'static MessageType;
}

/// A message type.
pub struct MessageType {
    /// Its name, without any enclosing type's.
    pub(crate) name: &'static str,
    /// Whether it is the key and value pair of a map field.
    pub(crate) is_map_entry: bool,
    /// Whether parsers refuse a string in it that is not UTF-8.
    pub(crate) checks_utf8: bool,
    /// Its fields.
    pub(crate) fields: &'static [FieldType],
}

impl MessageType {
    /// The type with a name such as `tensorflow.AssetFileDef`.
    pub(crate) fn named(full_name: &str) -> Option<&'static Self> {
        tables::BY_FULL_NAME.iter().find(|known| known.0 == full_name).map(|known| known.1)
    }

    /// The field with this number.
    #[inline]
    pub(crate) fn field(&self, number: u32) -> Option<&'static FieldType> {
        // Most messages number their fields from 1 with no gaps.
        let likely = self.fields.get((number as usize).wrapping_sub(1));
        let has_number = |field: &&FieldType| field.number == number;
        likely.filter(has_number).or_else(|| self.fields.iter().find(has_number))
    }

    /// The field that a key stands for. With the wrong wire type, it is an unknown field.
    #[inline]
    pub(crate) fn field_on_wire(&self, number: u32, wire_type: WireType) -> Option<&'static FieldType> {
        self.field(number).filter(|field| {
            wire_type == field.kind.wire_type() || field.repeated && wire_type == WireType::LengthDelimited
        })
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
    use super::{Described, EnumType, FieldKind, FieldType, MessageType};
    use crate::proto;
    include!("../../proto/generated/tables.rs");
}
pub(crate) use tables::*;
pub use tables::{
    ATTR_VALUE, GRAPH_DEF, META_GRAPH_DEF, NODE_DEF, OP_DEF, OP_LIST, SAVED_MODEL, TENSOR_PROTO,
};
