//! One half of indexing: interns each node's kind, skips large tensors, and keeps all that is not a node.

use std::ops::Range;

use foldhash::HashMap;
use prost::Message;

use super::interner::Interner;
use super::kind_table::KindTable;
use super::peers::{Peers, may_have_class};
use super::soundness::Unjudged;
use super::walk::{self, LARGE_NODE, Level, SmallNode, Visitor};
use super::{KindId, NodeId};
use crate::proto::descriptor::ATTR_VALUE;
use crate::proto::field::{
    attr_value, function_def, function_def_library, graph_def, map_entry, node_def, op_def,
};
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
    pub debug_info: Vec<Range<u64>>,
    pub unjudged: Vec<Unjudged>,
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
        versions: Vec::new(),
    };
    let cut = walk::walk(bytes, &mut scanner)?;
    let versions = wire::parse(&scanner.versions).unwrap_or_default();
    Ok(Scanned { kinds: scanner.table.kinds, cut, versions, ..scanner.out })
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
    /// Every VersionDef that is given.
    versions: Vec<u8>,
}

impl Visitor for Scanner {
    fn small_nodes(&mut self, nodes: &[SmallNode]) -> Result<(), WireError> {
        for &(node, end) in nodes {
            let start = end - node.len() as u64;
            self.set_key(node, start..end)?;
            let kind = self.table.shared(&self.key);
            self.push(kind, start..end);
        }
        Ok(())
    }

    fn large_node(&mut self, window: &mut Window, bytes: Range<u64>) -> Result<(), WireError> {
        let mut stored = Vec::new();
        let (node, has_tensors) = without_tensors(window, bytes.clone(), &mut stored)?;
        self.set_key(&node, bytes.clone())?;
        if has_tensors {
            self.leave_unjudged(Level::Node, bytes.clone());
        }
        let kind =
            if stored.is_empty() { self.table.shared(&self.key) } else { self.table.unshared(&self.key) };
        self.out.stored.extend((!stored.is_empty()).then_some((kind, stored)));
        self.push(kind, bytes);
        Ok(())
    }

    fn field(&mut self, window: &mut Window, level: Level, field: Located) -> Result<(), WireError> {
        let offset = self.origin + field.start;
        let malformed = |_| WireError::Malformed(offset);
        if level != Level::Function {
            self.leave_unjudged(level, field.raw());
        }
        match (level, field.delimited()) {
            (Level::Graph, graph_def::VERSIONS) => {
                self.versions.extend_from_slice(window.bytes(field.body.clone())?);
                wire::parse::<VersionDef>(window.bytes(field.body.clone())?).map_err(malformed)?;
            }
            (Level::Graph, graph_def::DEBUG_INFO) => self.out.debug_info.push(field.body),
            (Level::Library, function_def_library::GRADIENT) => {
                self.out.gradients.push(wire::parse(window.bytes(field.body.clone())?).map_err(malformed)?);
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
        let signature = &*wire::merged_body(&header, function_def::SIGNATURE);
        let mut name = &[][..];
        for field in wire::fields(signature) {
            let field = field.map_err(|_| WireError::Malformed(self.origin + bytes.start))?;
            name = if field.delimited() == op_def::NAME { field.body } else { name };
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

    fn leave_unjudged(&mut self, level: Level, bytes: Range<u64>) {
        if self.out.unjudged.last().is_none_or(|last| last.bytes != bytes) {
            self.out.unjudged.push(Unjudged { level, bytes });
        }
    }

    /// Takes the next node's peers, and leaves its kind in `self.key`.
    #[inline]
    fn set_key(&mut self, node: &[u8], bytes: Range<u64>) -> Result<(), WireError> {
        let id = NodeId::new(self.out.node_kinds.len());
        self.key.clear();
        let mut names = 0;
        let mut peer_lists = 0;
        let mut has_other_fields = false;
        for field in wire::fields(node) {
            let Ok(field) = field else { return Err(WireError::Malformed(self.origin + bytes.start)) };
            match field.delimited() {
                node_def::ATTR if self.out.peers.take(id, field.body) => peer_lists += 1,
                node_def::OP | node_def::DEVICE | node_def::ATTR => self.key.extend_from_slice(field.raw),
                node_def::NAME => names += 1,
                node_def::INPUT => {}
                _ => has_other_fields = true,
            }
        }
        let may_repeat_class = peer_lists > 1 || peer_lists == 1 && may_have_class(&self.key);
        if may_repeat_class {
            self.set_key_with_last_class(id, node);
        }
        if has_other_fields || names > 1 || may_repeat_class {
            self.leave_unjudged(Level::Node, bytes);
        }
        Ok(())
    }

    /// Does over what [`Self::set_key`] did, for a node that may give `_class` more than once.
    #[cold]
    fn set_key_with_last_class(&mut self, id: NodeId, node: &[u8]) {
        self.out.peers.forget(id);
        self.key.clear();
        let mut class = None;
        for field in wire::fields(node).flatten() {
            match field.delimited() {
                node_def::ATTR if wire::last_body(field.body, map_entry::KEY) == Some(b"_class") => {
                    class = Some(field)
                }
                node_def::OP | node_def::DEVICE | node_def::ATTR => self.key.extend_from_slice(field.raw),
                _ => {}
            }
        }
        if let Some(class) = class.filter(|class| !self.out.peers.take(id, class.body)) {
            self.key.extend_from_slice(class.raw);
        }
    }

    /// Adds a function's argument as an `_Arg` node, so that edges can start from it.
    fn argument(&mut self, arg_def: &[u8]) {
        let mut dtype = 0;
        // A count attr makes it a list, which no one dtype describes.
        let mut is_list = false;
        for field in wire::fields(arg_def).flatten() {
            match field.number {
                op_def::arg_def::TYPE => dtype = field.varint().map_or(dtype, |number| number as i32),
                op_def::arg_def::NUMBER_ATTR if field.delimited() == field.number => {
                    is_list = !field.body.is_empty()
                }
                _ => {}
            }
        }
        let kind = self.arg_kind(DType(if is_list { 0 } else { dtype }));
        self.push(kind, 0..0);
    }

    fn arg_kind(&mut self, dtype: DType) -> KindId {
        if let Some(&(_, kind)) = self.arg_kinds.iter().find(|known| known.0 == dtype) {
            return kind;
        }
        let mut node = NodeDef { op: crate::catalog::ARGUMENT_OP.into(), ..NodeDef::default() };
        if dtype.is_valid() {
            node.set_attr("T", dtype);
        }
        let kind = self.table.shared(&node.encode_to_vec());
        self.arg_kinds.extend(dtype.is_valid().then_some((dtype, kind)));
        kind
    }
}

/// Copies a node but for its inputs, keeping only the dtype and shape of each large tensor attr. Also
/// says whether it has any such attr.
fn without_tensors(
    window: &mut Window,
    mut rest: Range<u64>,
    stored: &mut Vec<StoredTensor>,
) -> Result<(Vec<u8>, bool), WireError> {
    let mut node = Vec::new();
    // By key, since a later attr replaces an earlier one.
    let mut tensors = std::collections::BTreeMap::new();
    let mut has_tensors = false;
    while let Some(field) = wire::next(window, &mut rest)? {
        if field.delimited() == node_def::INPUT {
            continue;
        }
        let is_attr = field.delimited() == node_def::ATTR;
        let is_large_attr = is_attr && field.body.end - field.body.start > LARGE_NODE / 2;
        let Some((key, parts)) =
            is_large_attr.then(|| tensor_entry(window, field.body.clone())).transpose()?.flatten()
        else {
            if is_attr && has_tensors {
                let key =
                    wire::last_body(window.bytes(field.body.clone())?, map_entry::KEY).unwrap_or_default();
                tensors.remove(&*String::from_utf8_lossy(key));
            }
            node.extend_from_slice(window.bytes(field.raw())?);
            continue;
        };
        let mut header = Vec::new();
        for part in &parts {
            header.extend(TensorHandle::serialized_header(window, part.clone())?);
        }
        let entry = wire::open(&mut node, node_def::ATTR);
        wire::put_bytes(&mut node, map_entry::KEY, key.as_bytes());
        let value = wire::open(&mut node, map_entry::VALUE);
        wire::put_bytes(&mut node, attr_value::TENSOR, &header);
        wire::close(&mut node, value);
        wire::close(&mut node, entry);
        let span = window.span();
        let header =
            wire::parse(&header).map_err(|_| WireError::Malformed(span.offset() + parts[0].start))?;
        let proto = Span::concat(parts.into_iter().map(|part| span.slice(part)));
        tensors.insert(key, TensorHandle::from_header(&header, proto));
        has_tensors = true;
    }
    stored.extend(tensors);
    Ok((node, has_tensors))
}

/// The places of the parts that merge into one TensorProto.
type TensorParts = smallvec::SmallVec<Range<u64>, 1>;

/// The key of an attr entry and its tensor, if it holds one.
fn tensor_entry(
    window: &mut Window,
    mut rest: Range<u64>,
) -> Result<Option<(String, TensorParts)>, WireError> {
    let mut key = String::new();
    let mut parts = TensorParts::new();
    while let Some(mut field) = wire::next(window, &mut rest)? {
        match field.delimited() {
            map_entry::KEY => key = String::from_utf8_lossy(window.bytes(field.body)?).into(),
            map_entry::VALUE => {
                while let Some(value) = wire::next(window, &mut field.body)? {
                    if value.delimited() == attr_value::TENSOR {
                        parts.push(value.body);
                    } else if ATTR_VALUE.field_on_wire(value.number, value.wire_type).is_some() {
                        // Another member of the oneof displaces the tensor.
                        parts.clear();
                    }
                }
            }
            _ => {}
        }
    }
    Ok((!parts.is_empty()).then_some((key, parts)))
}
