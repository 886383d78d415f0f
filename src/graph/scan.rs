//! One half of indexing: interns each node's kind, skips large tensors, and keeps all that is not a node.

use std::ops::Range;

use foldhash::HashMap;
use prost::Message;

use super::interner::Interner;
use super::kind_table::KindTable;
use super::peers::Peers;
use super::walk::{self, LARGE_NODE, Level, SmallNode, Visitor};
use super::{KindId, NodeId};
use crate::proto::wire::{self, Located, WireError};
use crate::proto::{GradientDef, NodeDef, VersionDef};
use crate::source::{Span, Window};
use crate::tensor::{DType, TensorError, TensorHandle};

/// A tensor attr whose values are not in its kind's bytes.
pub(super) type StoredTensor = (String, Result<TensorHandle, TensorError>);

pub(super) struct ScannedFunction {
    pub name: Box<str>,
    pub bytes: Range<u64>,
    /// The FunctionDef without its nodes.
    pub header: Vec<u8>,
    pub lazy: super::body::Lazy,
}

#[derive(Default)]
pub(super) struct Scanned {
    pub kinds: Interner,
    pub stored: HashMap<KindId, Vec<StoredTensor>>,
    pub node_kinds: Vec<KindId>,
    /// Empty for a function's argument.
    pub node_bytes: Vec<Range<u32>>,
    pub peers: Peers,
    pub functions: Vec<ScannedFunction>,
    pub gradients: Vec<GradientDef>,
    pub versions: VersionDef,
    pub debug_info: Option<Range<u64>>,
    pub cut: Option<u64>,
}

pub(super) fn scan(bytes: &Span) -> Result<Scanned, WireError> {
    let room = walk::likely_nodes(bytes);
    let out = Scanned {
        node_kinds: Vec::with_capacity(room),
        node_bytes: Vec::with_capacity(room),
        ..Scanned::default()
    };
    let mut scanner = Scanner {
        out,
        origin: bytes.offset(),
        table: KindTable::new(room),
        arg_kinds: Vec::new(),
        key: Vec::new(),
        header: Vec::new(),
    };
    let cut = walk::walk(bytes, &mut scanner)?;
    Ok(Scanned { kinds: scanner.table.kinds, cut, ..scanner.out })
}

struct Scanner {
    out: Scanned,
    /// Where the graph starts in its file.
    origin: u64,
    table: KindTable,
    arg_kinds: Vec<(DType, KindId)>,
    /// The fields that make the current node's kind.
    key: Vec<u8>,
    /// What the current function has besides nodes.
    header: Vec<u8>,
}

impl Visitor for Scanner {
    fn small_nodes(&mut self, nodes: &[SmallNode]) -> Result<(), WireError> {
        for &(node, end) in nodes {
            let start = end - node.len() as u64;
            self.set_key(node, start)?;
            let kind = self.table.shared(&self.key);
            self.push(kind, start..end);
        }
        Ok(())
    }

    fn large_node(&mut self, window: &mut Window, bytes: Range<u64>) -> Result<(), WireError> {
        let mut stored = Vec::new();
        self.set_key(&without_tensors(window, bytes.clone(), &mut stored)?, bytes.start)?;
        let kind =
            if stored.is_empty() { self.table.shared(&self.key) } else { self.table.unshared(&self.key) };
        self.out.stored.extend((!stored.is_empty()).then_some((kind, stored)));
        self.push(kind, bytes);
        Ok(())
    }

    fn field(&mut self, window: &mut Window, level: Level, field: Located) -> Result<(), WireError> {
        let malformed = |_| WireError::Malformed(self.origin + field.start);
        match (level, field.delimited()) {
            (Level::Graph, 4) => {
                self.out.versions.merge(window.bytes(field.body.clone())?).map_err(malformed)?
            }
            (Level::Graph, 5) => self.out.debug_info = Some(field.body),
            (Level::Library, 2) => {
                self.out
                    .gradients
                    .push(GradientDef::decode(window.bytes(field.body.clone())?).map_err(malformed)?);
            }
            (Level::Function, _) => self.header.extend_from_slice(window.bytes(field.raw())?),
            _ => {}
        }
        Ok(())
    }

    fn end_body(&mut self, function: Option<Range<u64>>) -> Result<(), WireError> {
        let Some(bytes) = function else { return Ok(()) };
        let header = self.header.clone();
        self.header.clear();
        let signature = wire::last_body(&header, 1).unwrap_or_default();
        let mut name = &[][..];
        for field in wire::fields(signature) {
            let field = field.map_err(|_| WireError::Malformed(self.origin + bytes.start))?;
            name = if field.delimited() == 1 { field.body } else { name };
        }
        walk::arguments(signature).for_each(|arg_def| self.argument(arg_def));
        let name = String::from_utf8_lossy(name).into();
        self.out.functions.push(ScannedFunction { name, bytes, header, lazy: Default::default() });
        Ok(())
    }
}

impl Scanner {
    #[inline]
    fn push(&mut self, kind: KindId, bytes: Range<u64>) {
        self.out.node_kinds.push(kind);
        self.out.node_bytes.push(bytes.start as u32..bytes.end as u32);
    }

    /// Takes the next node's peers, and leaves its kind in `self.key`.
    #[inline]
    fn set_key(&mut self, node: &[u8], start: u64) -> Result<(), WireError> {
        let id = NodeId::new(self.out.node_kinds.len());
        self.key.clear();
        for field in wire::fields(node) {
            let Ok(field) = field else { return Err(WireError::Malformed(self.origin + start)) };
            match field.delimited() {
                5 if self.out.peers.take(id, field.body) => {}
                2 | 4 | 5 => self.key.extend_from_slice(field.raw),
                _ => {}
            }
        }
        Ok(())
    }

    /// Adds a function's argument as an `_Arg` node, so that edges can start from it.
    fn argument(&mut self, arg_def: &[u8]) {
        let mut dtype = 0;
        for field in wire::fields(arg_def).flatten() {
            match field.number {
                3 => dtype = field.varint().unwrap_or(0) as i32,
                // A count attr makes it a list, which no one dtype describes.
                5 if !field.body.is_empty() => dtype = 0,
                _ => {}
            }
        }
        let kind = self.arg_kind(DType(dtype));
        self.push(kind, 0..0);
    }

    fn arg_kind(&mut self, dtype: DType) -> KindId {
        if let Some(&(_, kind)) = self.arg_kinds.iter().find(|known| known.0 == dtype) {
            return kind;
        }
        let mut node = NodeDef { op: "_Arg".into(), ..NodeDef::default() };
        if dtype.is_valid() {
            node.set_attr("T", dtype);
        }
        let kind = self.table.shared(&node.encode_to_vec());
        self.arg_kinds.extend(dtype.is_valid().then_some((dtype, kind)));
        kind
    }
}

/// Copies a node's op, device and attrs, keeping only the dtype and shape of each large tensor attr.
fn without_tensors(
    window: &mut Window,
    mut rest: Range<u64>,
    stored: &mut Vec<StoredTensor>,
) -> Result<Vec<u8>, WireError> {
    let mut node = Vec::new();
    while let Some(field) = wire::next(window, &mut rest)? {
        if !matches!(field.delimited(), 2 | 4 | 5) {
            continue;
        }
        let is_large_attr = field.delimited() == 5 && field.body.end - field.body.start > LARGE_NODE / 2;
        let Some((key, tensor)) =
            is_large_attr.then(|| tensor_entry(window, field.body.clone())).transpose()?.flatten()
        else {
            node.extend_from_slice(window.bytes(field.raw())?);
            continue;
        };
        let header = TensorHandle::serialized_header(window, tensor.clone())?;
        let entry = wire::open(&mut node, 5);
        wire::put_bytes(&mut node, 1, key.as_bytes());
        let value = wire::open(&mut node, 2);
        wire::put_bytes(&mut node, 8, &header);
        wire::close(&mut node, value);
        wire::close(&mut node, entry);
        let header = Message::decode(&header[..])
            .map_err(|_| WireError::Malformed(window.span().offset() + tensor.start))?;
        stored.push((key, TensorHandle::from_header(&header, window.span().slice(tensor))));
    }
    Ok(node)
}

/// The key of an attr entry and the place of its TensorProto, if it holds one.
fn tensor_entry(
    window: &mut Window,
    mut rest: Range<u64>,
) -> Result<Option<(String, Range<u64>)>, WireError> {
    let (mut key, mut tensor) = (String::new(), None);
    while let Some(mut field) = wire::next(window, &mut rest)? {
        match field.delimited() {
            1 => key = String::from_utf8_lossy(window.bytes(field.body)?).into(),
            2 => {
                while let Some(value) = wire::next(window, &mut field.body)? {
                    if value.number <= 10 {
                        tensor = (value.delimited() == 8).then_some(value.body);
                    }
                }
            }
            _ => {}
        }
    }
    Ok(tensor.map(|tensor| (key, tensor)))
}
