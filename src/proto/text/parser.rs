//! Turns text straight into the binary form, so that there is one model for both.

use prost::encoding::{encode_key, encode_varint};

use super::TextError;
use super::lexer::{Lexer, Result};
use crate::proto::descriptor::{self, FieldKind, FieldType, MessageType};
use crate::proto::wire::{self, WireType};

/// Binary parsers, TensorFlow's included, refuse anything deeper.
const DEEPEST: usize = 100;

/// The line on which each node of one GraphDef starts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct NodeLines {
    /// For the top-level nodes, in file order.
    pub top: Vec<u32>,
    /// For the nodes of each function, in file order.
    pub functions: Vec<Vec<u32>>,
}

/// Text turned into binary.
#[derive(Debug, Default)]
pub struct Parsed {
    /// The binary message.
    pub bytes: Vec<u8>,
    /// Node positions for each meta graph, or for the one GraphDef.
    pub graphs: Vec<NodeLines>,
}

/// Parses `text` as a `message`.
pub fn to_binary(text: &[u8], message: &'static MessageType) -> std::result::Result<Parsed, TextError> {
    let mut parser = Parser {
        lexer: Lexer { text, at: 0 },
        out: Vec::with_capacity(text.len() / 2),
        graphs: Vec::new(),
        // TensorFlow reads meta graphs with a merging parser, in which the last value wins.
        may_override: message.is(&descriptor::META_GRAPH_DEF),
        counted: (0, 1),
    };
    if !message.is(&descriptor::SAVED_MODEL) {
        parser.graphs.push(NodeLines::default());
    }
    parser.message(message, None, 0).map_err(|error| *error)?;
    Ok(Parsed { bytes: parser.out, graphs: parser.graphs })
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    out: Vec<u8>,
    graphs: Vec<NodeLines>,
    may_override: bool,
    /// An offset, and the number of its line.
    counted: (usize, u32),
}

impl Parser<'_> {
    /// Reads fields up to the `closer` of the bracket opened at the given offset, or to the end.
    fn message(&mut self, message: &MessageType, closer: Option<(u8, usize)>, depth: usize) -> Result<()> {
        // One bit per singular field, then one per oneof.
        let mut seen = 0u64;
        // The number and body offset of a packed field that further values may extend.
        let mut packed: Option<(u32, usize)> = None;
        loop {
            let next = self.lexer.peek();
            let start = self.lexer.at;
            if next == closer.map(|(byte, _)| byte) {
                self.lexer.at += usize::from(next.is_some());
                self.end_packed(&mut packed);
                return Ok(());
            }
            let name = self.lexer.word();
            // Names are too short to be worth a call to compare.
            let is_named = |field: &FieldType| {
                field.name.len() == name.len() && field.name.bytes().eq(name.iter().copied())
            };
            let Some(index) = message.fields.iter().position(is_named) else {
                return Err(self.not_a_field(message, name, start, closer));
            };
            let field = &message.fields[index];
            if packed.is_some_and(|(number, _)| number != field.number) {
                self.end_packed(&mut packed);
            }
            let bit = 1 << field.oneof.map_or(index, |oneof| 48 + usize::from(oneof));
            if seen & bit != 0 && !self.may_override {
                let rival = if field.oneof.is_some() { ", or another field of its oneof," } else { "" };
                return Err(self.lexer.error_at(start, format!("`{}`{rival} is already set", field.name)));
            }
            if !self.lexer.eat(b':') && !matches!(field.kind, FieldKind::Message(_)) {
                return Err(self.lexer.expected(&format!("`:` after `{}`", field.name), self.lexer.at));
            }
            if field.repeated && self.lexer.eat(b'[') {
                self.list(message, field, &mut packed, depth)?;
            } else {
                let is_set = self.value(message, field, &mut packed, depth)?;
                if !field.repeated && (is_set || field.oneof.is_some()) {
                    seen |= bit;
                }
            }
            if matches!(self.lexer.peek(), Some(b',' | b';')) {
                self.lexer.at += 1;
            }
        }
    }

    #[cold]
    fn not_a_field(
        &self,
        message: &MessageType,
        name: &[u8],
        start: usize,
        closer: Option<(u8, usize)>,
    ) -> Box<TextError> {
        match closer {
            _ if !name.is_empty() => {
                let reason = format!("{} has no field `{}`", message.name, name.escape_ascii());
                self.lexer.error_at(start, reason)
            }
            Some((_, opened)) if start >= self.lexer.text.len() => {
                let mut error = self.lexer.error_at(opened, "the file ends before this bracket is closed");
                error.offset = start;
                error
            }
            Some((byte, _)) => self.lexer.expected(&format!("a field name or `{}`", byte as char), start),
            None => self.lexer.expected("a field name", start),
        }
    }

    fn end_packed(&mut self, packed: &mut Option<(u32, usize)>) {
        if let Some((_, body)) = packed.take() {
            wire::close(&mut self.out, body);
        }
    }

    fn list(
        &mut self,
        parent: &MessageType,
        field: &FieldType,
        packed: &mut Option<(u32, usize)>,
        depth: usize,
    ) -> Result<()> {
        if self.lexer.eat(b']') {
            return Ok(());
        }
        loop {
            self.value(parent, field, packed, depth)?;
            if self.lexer.eat(b']') {
                return Ok(());
            }
            if !self.lexer.eat(b',') {
                return Err(self.lexer.expected("`,` or `]`", self.lexer.at));
            }
        }
    }

    /// Reads and writes one value, and says whether it differs from the field's default.
    #[inline]
    fn value(
        &mut self,
        parent: &MessageType,
        field: &FieldType,
        packed: &mut Option<(u32, usize)>,
        depth: usize,
    ) -> Result<bool> {
        let (wire_type, bits) = match field.kind {
            FieldKind::Message(message) => {
                let closer = match self.lexer.peek() {
                    Some(b'{') => b'}',
                    Some(b'<') => b'>',
                    _ => return Err(self.lexer.expected("`{`", self.lexer.at)),
                };
                let opened = self.lexer.at;
                if depth >= DEEPEST {
                    return Err(self
                        .lexer
                        .error_at(opened, format!("nested more than {DEEPEST} levels deep")));
                }
                self.lexer.at += 1;
                self.note_position(parent, message);
                let body = wire::open(&mut self.out, field.number);
                self.message(message, Some((closer, opened)), depth + 1)?;
                wire::close(&mut self.out, body);
                return Ok(true);
            }
            FieldKind::String | FieldKind::Bytes => {
                let body = wire::open(&mut self.out, field.number);
                self.lexer.string(&mut self.out)?;
                let is_set = self.out.len() > body;
                wire::close(&mut self.out, body);
                return Ok(is_set);
            }
            kind => self.scalar(kind)?,
        };
        if !field.repeated {
            encode_key(field.number, wire_type, &mut self.out);
        } else if packed.is_none() {
            *packed = Some((field.number, wire::open(&mut self.out, field.number)));
        }
        match wire_type {
            WireType::ThirtyTwoBit => self.out.extend_from_slice(&(bits as u32).to_le_bytes()),
            WireType::SixtyFourBit => self.out.extend_from_slice(&bits.to_le_bytes()),
            _ => encode_varint(bits, &mut self.out),
        }
        Ok(bits != 0)
    }

    fn scalar(&mut self, kind: FieldKind) -> Result<(WireType, u64)> {
        let lexer = &mut self.lexer;
        let is_word = lexer.peek().is_some_and(|byte| byte.is_ascii_alphabetic());
        let start = lexer.at;
        let value = match kind {
            FieldKind::Float => {
                return Ok((WireType::ThirtyTwoBit, (lexer.float()? as f32).to_bits().into()));
            }
            FieldKind::Double => return Ok((WireType::SixtyFourBit, lexer.float()?.to_bits())),
            FieldKind::Fixed32 => {
                return Ok((WireType::ThirtyTwoBit, lexer.integer(0, u32::MAX.into())? as u64));
            }
            FieldKind::Fixed64 => {
                return Ok((WireType::SixtyFourBit, lexer.integer(0, u64::MAX.into())? as u64));
            }
            FieldKind::Bool => match lexer.word() {
                b"true" | b"True" | b"t" | b"1" => 1,
                b"false" | b"False" | b"f" | b"0" => 0,
                _ => return Err(lexer.expected("`true` or `false`", start)),
            },
            FieldKind::Enum(values) if is_word => match values.number(lexer.word()) {
                Some(number) => number.into(),
                None => return Err(lexer.expected(&format!("a {} value", values.name), start)),
            },
            FieldKind::Int32 | FieldKind::Enum(_) => lexer.integer(i32::MIN.into(), i32::MAX.into())?,
            FieldKind::Uint32 => lexer.integer(0, u32::MAX.into())?,
            FieldKind::Uint64 => lexer.integer(0, u64::MAX.into())?,
            FieldKind::Sint64 => {
                let value = lexer.integer(i64::MIN.into(), i64::MAX.into())?;
                (value << 1) ^ (value >> 127)
            }
            _ => lexer.integer(i64::MIN.into(), i64::MAX.into())?,
        };
        Ok((WireType::Varint, value as u64))
    }

    #[inline]
    fn note_position(&mut self, parent: &MessageType, message: &MessageType) {
        if message.is(&descriptor::META_GRAPH_DEF) {
            self.graphs.push(NodeLines::default());
        }
        let Some(graph) = self.graphs.last_mut() else { return };
        if message.is(&descriptor::FUNCTION_DEF) {
            graph.functions.push(Vec::new());
        } else if message.is(&descriptor::NODE_DEF) {
            let (offset, line) = self.counted;
            let newlines = memchr::memchr_iter(b'\n', &self.lexer.text[offset..self.lexer.at]).count();
            self.counted = (self.lexer.at, line.saturating_add(newlines as u32));
            match graph.functions.last_mut() {
                Some(lines) if parent.is(&descriptor::FUNCTION_DEF) => lines.push(self.counted.1),
                _ => graph.top.push(self.counted.1),
            }
        }
    }
}
