//! Turns text straight into the binary form, so that there is one model for both.

use prost::encoding::encode_key;

use super::ParseError;
use super::lexer::{CHUNK, CUT_SHORT, Lexer, Result};
use super::repeats::Repeats;
use crate::proto::descriptor::{self, FieldKind, FieldType, MessageType};
use crate::proto::field::any;
use crate::proto::wire::{self, DEEPEST};
use crate::source::Span;
use crate::task::{Task, side_by_side};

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
pub(crate) struct Parsed<Bytes> {
    /// The binary message.
    pub bytes: Bytes,
    /// Node positions for each meta graph, or for the one GraphDef.
    pub graphs: Vec<NodeLines>,
}

/// Parses text of any size as a `message`, holding only a little of it. Advances `task` by its bytes.
pub(crate) fn read(
    text: &Span,
    message: &'static MessageType,
    task: &Task,
) -> std::result::Result<Parsed<Span>, ParseError> {
    if message.is(&descriptor::GRAPH_DEF)
        && let Some(parsed) = in_halves(text, task)
    {
        return Ok(parsed);
    }
    let whole = piece(text, message, task)?;
    Ok(Parsed { bytes: whole.bytes.into(), graphs: whole.graphs })
}

/// Parses a GraphDef on two threads, cut before a line that starts a node. Serialized messages
/// concatenate, and if the first half parses, the cut was at the top level. Any fault gives `None`,
/// and is left for the parsing of the whole to place.
fn in_halves(text: &Span, task: &Task) -> Option<Parsed<Span>> {
    const BYTES_PER_NODE: usize = 256;
    let cut = (text.len() / 2..text.len()).step_by(CHUNK).find_map(|at| {
        let chunk = text.slice(at..at + CHUNK as u64 + 8).to_vec().ok()?;
        Some(at + memchr::memmem::find(&chunk, b"\nnode {")? as u64 + 1)
    })?;
    let half = |range| piece(&text.slice(range), &descriptor::GRAPH_DEF, task).ok();
    let (first, second) =
        side_by_side(text.len() as usize / BYTES_PER_NODE, || half(0..cut), || half(cut..u64::MAX));
    let (mut first, mut second) =
        first.zip(second).filter(|(first, second)| first.seen & second.seen == 0)?;
    let lines = first.graphs.first_mut()?;
    let mut later = second.graphs.pop()?;
    for line in later.top.iter_mut().chain(later.functions.iter_mut().flatten()) {
        *line = line.saturating_add(first.lines as u32);
    }
    lines.top.append(&mut later.top);
    lines.functions.append(&mut later.functions);
    Some(Parsed { bytes: Span::concat([first.bytes.into(), second.bytes.into()]), graphs: first.graphs })
}

/// What a stretch of text that is a message by itself gives.
pub(super) struct Piece {
    pub bytes: Vec<u8>,
    pub graphs: Vec<NodeLines>,
    /// A bit for each singular field that it sets.
    seen: u64,
    /// How many line ends it has.
    lines: usize,
}

pub(super) fn piece(
    text: &Span,
    message: &MessageType,
    task: &Task,
) -> std::result::Result<Piece, ParseError> {
    const MOST_RESERVED: u64 = 16 << 20;
    let mut parser = Parser {
        lexer: Lexer::new(text, task),
        out: Vec::with_capacity(text.len().min(MOST_RESERVED) as usize),
        graphs: Vec::new(),
        repeats: Repeats::default(),
        open_bracket: None,
        // TensorFlow reads meta graphs with a merging parser, in which the last value wins.
        may_override: message.is(&descriptor::META_GRAPH_DEF),
    };
    if !message.is(&descriptor::SAVED_MODEL) {
        parser.graphs.push(NodeLines::default());
    }
    let outcome = parser.message(message, None, 0).map_err(|error| match parser.open_bracket {
        // Whatever seems wrong with the last token, the rest of it is missing.
        Some(opened) if parser.lexer.is_at_end() => {
            *parser.lexer.error_at(opened, format!("{CUT_SHORT} before this bracket is closed"))
        }
        _ => *error,
    });
    let seen = parser.lexer.failure.take().map_or(outcome, Err)?;
    Ok(Piece { bytes: parser.out, graphs: parser.graphs, seen, lines: parser.lexer.lines_ended() })
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    out: Vec<u8>,
    graphs: Vec<NodeLines>,
    may_override: bool,
    repeats: Repeats,
    /// The offset of the innermost bracket that is not yet closed.
    open_bracket: Option<u64>,
}

impl Parser<'_> {
    /// Reads fields up to the `closer` of the bracket opened at the given offset, or to the end.
    /// Gives the singular ones that were set.
    fn message(&mut self, message: &MessageType, closer: Option<(u8, u64)>, depth: usize) -> Result<u64> {
        // One bit per singular field, then one per oneof.
        let mut seen = 0u64;
        // The number and body offset of a packed field that further values may extend.
        let mut packed: Option<(u32, usize)> = None;
        loop {
            let next = self.lexer.peek();
            let start = self.lexer.offset();
            if next == closer.map(|(byte, _)| byte) {
                self.lexer.skip(usize::from(next.is_some()));
                self.end_packed(&mut packed);
                return Ok(seen);
            }
            let name = self.lexer.word();
            // Names are too short to be worth a call to compare.
            let is_named = |field: &FieldType| {
                field.name.len() == name.len() && field.name.bytes().eq(name.iter().copied())
            };
            let Some(index) = message.fields.iter().position(is_named) else {
                let name = name.escape_ascii().to_string();
                if name.is_empty() && next == Some(b'[') && message.is(&descriptor::ANY) {
                    seen = self.expanded_any(seen, depth)?;
                    continue;
                }
                return Err(self.not_a_field(message, &name, start, closer));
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
                return Err(self.lexer.expected(&format!("`:` after `{}`", field.name), self.lexer.offset()));
            }
            if field.repeated && self.lexer.eat(b'[') {
                self.list(message, field, &mut packed, depth)?;
            } else {
                let is_set = self.value(message, field, &mut packed, depth)?;
                if !field.repeated && (is_set || field.oneof.is_some()) {
                    seen |= bit;
                }
            }
            self.skip_separator();
        }
    }

    #[inline(always)]
    fn skip_separator(&mut self) {
        if matches!(self.lexer.peek(), Some(b',' | b';')) {
            self.lexer.skip(1);
        }
    }

    /// Reads `[type.googleapis.com/tensorflow.AssetFileDef] { ... }`, which sets both fields of an `Any`.
    #[cold]
    fn expanded_any(&mut self, seen: u64, depth: usize) -> Result<u64> {
        const BOTH_FIELDS: u64 = 0b11;
        let start = self.lexer.offset();
        if seen != 0 && !self.may_override {
            return Err(self.lexer.error_at(start, "this Any is already set"));
        }
        self.lexer.skip(1);
        let url = self.type_url()?;
        let name = match url.split_once('/') {
            Some(("type.googleapis.com" | "type.googleprod.com", name)) => name,
            _ => {
                return Err(self
                    .lexer
                    .error_at(start, "expected a type such as `[type.googleapis.com/NAME]`"));
            }
        };
        let Some(message) = MessageType::named(name) else {
            let reason =
                format!("the fields of `{name:.80}` are not known; export the model in binary instead");
            return Err(self.lexer.error_at(start, reason));
        };
        wire::put_bytes(&mut self.out, any::TYPE_URL, url.as_bytes());
        self.lexer.eat(b':');
        let value = FieldType {
            name: "value",
            number: any::VALUE,
            kind: FieldKind::Message(message),
            repeated: false,
            oneof: None,
        };
        // Any nodes in it are not the model's.
        let graphs = std::mem::take(&mut self.graphs);
        self.value(&descriptor::ANY, &value, &mut None, depth)?;
        self.graphs = graphs;
        self.skip_separator();
        Ok(BOTH_FIELDS)
    }

    /// Reads a type's URL and the bracket that ends it.
    fn type_url(&mut self) -> Result<String> {
        let mut url = String::new();
        loop {
            self.lexer.peek();
            url.extend(self.lexer.word().iter().copied().map(char::from));
            if self.lexer.eat(b']') {
                return Ok(url);
            }
            match self.lexer.peek() {
                Some(mark @ (b'.' | b'/')) => url.push(mark.into()),
                _ => return Err(self.lexer.expected("`]`", self.lexer.offset())),
            }
            self.lexer.skip(1);
        }
    }

    /// Reads the rest of a node's attr, unless the same text has been read before.
    fn attr(&mut self, opened: u64, depth: usize) -> Result<()> {
        let block = self.repeats.block(self.lexer.ahead(), depth);
        if let Some((block, binary)) = block.and_then(|block| Some((block, self.repeats.get(block)?))) {
            self.out.extend_from_slice(binary);
            self.lexer.skip(block.len());
            return Ok(());
        }
        let block = block.map(<[u8]>::to_vec);
        let start = self.out.len();
        self.message(&descriptor::NODE_DEF_ATTR_ENTRY, Some((b'}', opened)), depth + 1)?;
        if let Some(block) = block.filter(|block| opened + 1 + block.len() as u64 == self.lexer.offset()) {
            self.repeats.insert(block, &self.out[start..]);
        }
        Ok(())
    }

    #[cold]
    fn not_a_field(
        &self,
        message: &MessageType,
        name: &str,
        start: u64,
        closer: Option<(u8, u64)>,
    ) -> Box<ParseError> {
        let is_cut =
            self.lexer.is_at_end() && message.fields.iter().any(|field| field.name.starts_with(name));
        match closer {
            _ if is_cut => self.lexer.error_at(start, format!("{CUT_SHORT} in this field's name")),
            _ if !name.is_empty() => {
                self.lexer.error_at(start, format!("{} has no field `{name}`", message.name))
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
                return Err(self.lexer.expected("`,` or `]`", self.lexer.offset()));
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
        let bits = match field.kind {
            FieldKind::Message(message) => {
                let closer = match self.lexer.peek() {
                    Some(b'{') => b'}',
                    Some(b'<') => b'>',
                    _ => return Err(self.lexer.expected("`{`", self.lexer.offset())),
                };
                let opened = self.lexer.offset();
                if depth >= DEEPEST {
                    return Err(self
                        .lexer
                        .error_at(opened, format!("nested more than {DEEPEST} levels deep")));
                }
                self.lexer.skip(1);
                self.note_position(parent, message);
                let outer_bracket = self.open_bracket.replace(opened);
                let body = wire::open(&mut self.out, field.number);
                match closer == b'}' && message.is(&descriptor::NODE_DEF_ATTR_ENTRY) {
                    true => self.attr(opened, depth)?,
                    false => drop(self.message(message, Some((closer, opened)), depth + 1)?),
                }
                wire::close(&mut self.out, body);
                self.open_bracket = outer_bracket;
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
            encode_key(field.number, field.kind.wire_type(), &mut self.out);
        } else if packed.is_none() {
            *packed = Some((field.number, wire::open(&mut self.out, field.number)));
        }
        field.kind.put(bits, &mut self.out);
        Ok(bits != 0)
    }

    fn scalar(&mut self, kind: FieldKind) -> Result<u64> {
        let lexer = &mut self.lexer;
        let is_word = lexer.peek().is_some_and(|byte| byte.is_ascii_alphabetic());
        let start = lexer.offset();
        let value = match (kind, kind.range()) {
            (_, None) => return Ok(kind.float_bits(lexer.float()?)),
            (FieldKind::Bool, _) => match lexer.word() {
                b"true" | b"True" | b"t" | b"1" => 1,
                b"false" | b"False" | b"f" | b"0" => 0,
                _ => return Err(lexer.expected("`true` or `false`", start)),
            },
            (FieldKind::Enum(values), _) if is_word => match values.number(lexer.word()) {
                Some(number) => number.into(),
                None => return Err(lexer.expected(&format!("a {} value", values.name), start)),
            },
            (_, Some(range)) => lexer.integer(range)?,
        };
        Ok(kind.integer_bits(value))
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
            let line = u32::try_from(self.lexer.lines_ended() + 1).unwrap_or(u32::MAX);
            match graph.functions.last_mut() {
                Some(lines) if parent.is(&descriptor::FUNCTION_DEF) => lines.push(line),
                _ => graph.top.push(line),
            }
        }
    }
}
