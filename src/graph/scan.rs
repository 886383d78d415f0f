//! The first half of indexing: one pass over the bytes that interns each node's kind, skips large
//! tensors, and hands names on to the linker.

use std::ops::Range;

use foldhash::HashMap;
use prost::Message;

use super::KindId;
use super::batch::Batch;
use super::interner::Interner;
use super::kind_table::KindTable;
use crate::proto::wire::{self, Malformed, WireError};
use crate::proto::{GradientDef, NodeDef, VersionDef};
use crate::source::{Span, Window};
use crate::tensor::{DType, TensorError, TensorHandle};

/// In a node larger than this, tensors stay on disk.
const LARGE_NODE: u64 = 1024;
/// How the map entry of the `_class` attr starts.
const CLASS_KEY: &[u8] = b"\x0a\x06_class";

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
    pub functions: Vec<ScannedFunction>,
    pub gradients: Vec<GradientDef>,
    pub versions: VersionDef,
    pub debug_info: Option<Range<u64>>,
    pub cut: Option<u64>,
}

/// How many nodes to make room for at the start. Room costs nothing until it is used, whereas
/// growing into fresh pages takes a third of the time on a graph of middling size.
pub(super) fn likely_nodes(bytes: &Span) -> usize {
    (bytes.len() / 64).min(1 << 17) as usize
}

/// Scans a GraphDef. `link` takes each full batch and leaves an empty one.
pub(super) fn scan(bytes: &Span, link: &mut dyn FnMut(&mut Batch)) -> Result<Scanned, WireError> {
    let room = likely_nodes(bytes);
    let out = Scanned {
        node_kinds: Vec::with_capacity(room),
        node_bytes: Vec::with_capacity(room),
        ..Scanned::default()
    };
    let mut scanner = Scanner {
        out,
        batch: Batch::new(),
        header: Vec::new(),
        table: KindTable::default(),
        arg_kinds: Vec::new(),
        key: Vec::new(),
        link,
    };
    let window = &mut Window::new(bytes);
    let mut libraries = Vec::new();
    let outcome = scanner.top_level(window, &mut libraries);
    scanner.note_cut(outcome)?;
    scanner.batch.end_body();
    for library in libraries {
        let outcome = scanner.library(window, library);
        scanner.note_cut(outcome)?;
    }
    (scanner.link)(&mut scanner.batch);
    Ok(Scanned { kinds: scanner.table.kinds, ..scanner.out })
}

struct Scanner<'a> {
    out: Scanned,
    batch: Batch,
    table: KindTable,
    arg_kinds: Vec<(DType, KindId)>,
    key: Vec<u8>,
    header: Vec<u8>,
    link: &'a mut dyn FnMut(&mut Batch),
}

fn malformed(window: &Window, at: u64) -> WireError {
    WireError::Malformed(window.span().offset() + at)
}

impl Scanner<'_> {
    fn note_cut(&mut self, outcome: Result<(), WireError>) -> Result<(), WireError> {
        let Err(WireError::Cut(offset)) = outcome else { return outcome };
        self.out.cut = Some(offset);
        Ok(())
    }

    fn top_level(&mut self, window: &mut Window, libraries: &mut Vec<Range<u64>>) -> Result<(), WireError> {
        let mut rest = 0..window.span().len();
        while let Some(field) = wire::next_or_cut(window, &mut rest)? {
            if field.delimited() == 2 {
                libraries.push(field.body.clone());
            }
            match field.delimited() {
                _ if field.is_cut => return Err(WireError::Cut(window.span().offset() + field.start)),
                1 => self.node(window, field.body)?,
                4 => {
                    let merged = self.out.versions.merge(window.bytes(field.body)?);
                    merged.map_err(|_| malformed(window, field.start))?;
                }
                5 => self.out.debug_info = Some(field.body),
                _ => {}
            }
        }
        Ok(())
    }

    fn library(&mut self, window: &mut Window, mut rest: Range<u64>) -> Result<(), WireError> {
        while let Some(field) = wire::next(window, &mut rest)? {
            match field.delimited() {
                1 => self.function(window, field.body).map_err(inside_whole_field)?,
                2 => {
                    let gradient = GradientDef::decode(window.bytes(field.body)?);
                    self.out.gradients.push(gradient.map_err(|_| malformed(window, field.start))?);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn function(&mut self, window: &mut Window, bytes: Range<u64>) -> Result<(), WireError> {
        let mut rest = bytes.clone();
        self.header.clear();
        while let Some(field) = wire::next(window, &mut rest)? {
            match field.delimited() {
                3 => self.node(window, field.body)?,
                _ => self.header.extend_from_slice(window.bytes(field.raw())?),
            }
        }
        let header = self.header.clone();
        let mut name = &[][..];
        for field in wire::fields(wire::last_body(&header, 1).unwrap_or_default()) {
            let field = field.map_err(|_| malformed(window, bytes.start))?;
            match field.delimited() {
                1 => name = field.body,
                2 => self.argument(field.body),
                _ => {}
            }
        }
        self.batch.end_body();
        self.out.functions.push(ScannedFunction {
            name: String::from_utf8_lossy(name).into(),
            bytes,
            header,
            lazy: Default::default(),
        });
        Ok(())
    }

    /// Adds a function's argument as an `_Arg` node, so that edges can start from it.
    fn argument(&mut self, arg_def: &[u8]) {
        let (mut name, mut dtype) = (&[][..], 0);
        for field in wire::fields(arg_def).flatten() {
            match field.number {
                1 => name = field.body,
                3 => dtype = field.varint().unwrap_or(0) as i32,
                // A count attr makes it a list, which no one dtype describes.
                5 if !field.body.is_empty() => dtype = 0,
                _ => {}
            }
        }
        let kind = self.arg_kind(DType(dtype));
        self.batch.end_node(name, true);
        self.out.node_kinds.push(kind);
        self.out.node_bytes.push(0..0);
    }

    #[inline]
    fn node(&mut self, window: &mut Window, bytes: Range<u64>) -> Result<(), WireError> {
        let mut stored = Vec::new();
        let outcome = if bytes.end - bytes.start > LARGE_NODE {
            self.node_fields(
                &without_tensors(window, bytes.clone(), &mut stored).map_err(inside_whole_field)?,
            )
        } else {
            self.node_fields(window.bytes(bytes.clone())?)
        };
        outcome.map_err(|Malformed| malformed(window, bytes.start))?;
        let kind =
            if stored.is_empty() { self.table.shared(&self.key) } else { self.table.unshared(&self.key) };
        if !stored.is_empty() {
            self.out.stored.insert(kind, stored);
        }
        self.out.node_kinds.push(kind);
        self.out.node_bytes.push(bytes.start as u32..bytes.end as u32);
        if self.batch.is_full() {
            self.batch.growth = window.span().len() as f32 / bytes.end as f32;
            (self.link)(&mut self.batch);
        }
        Ok(())
    }

    /// Passes on the node's names, and leaves its kind in `self.key`.
    #[inline]
    fn node_fields(&mut self, node: &[u8]) -> Result<(), Malformed> {
        let mut name = &[][..];
        self.key.clear();
        for field in wire::fields(node) {
            let field = field?;
            match field.delimited() {
                1 => name = field.body,
                3 => self.batch.mention(field.body, false),
                5 if field.body.starts_with(CLASS_KEY) && self.peers(&field.body[CLASS_KEY.len()..]) => {}
                2 | 4 | 5 => self.key.extend_from_slice(field.raw),
                _ => {}
            }
        }
        self.batch.end_node(name, false);
        Ok(())
    }

    /// Passes on a `_class` list as names, if it holds nothing but `loc:@` entries. It differs from
    /// node to node, and would make every kind unique.
    fn peers(&mut self, after_key: &[u8]) -> bool {
        let Some(Ok(entry)) = wire::fields(after_key).next() else { return false };
        let value =
            if entry.delimited() == 2 && entry.raw.len() == after_key.len() { entry.body } else { &[] };
        let Some(Ok(list)) = wire::fields(value).next() else { return false };
        let peers = || {
            wire::fields(list.body)
                .map(|item| item.ok().filter(|item| item.delimited() == 2)?.body.strip_prefix(b"loc:@"))
        };
        let is_plain = list.delimited() == 1
            && list.raw.len() == value.len()
            && !list.body.is_empty()
            && peers().all(|peer| peer.is_some());
        if is_plain {
            peers().flatten().for_each(|peer| self.batch.mention(peer, true));
        }
        is_plain
    }
}

impl Scanner<'_> {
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

/// A field that overruns a complete message is damage, not a cut.
fn inside_whole_field(error: WireError) -> WireError {
    if let WireError::Cut(offset) = error { WireError::Malformed(offset) } else { error }
}

/// Copies a node, keeping only the dtype and shape of each large tensor attr.
fn without_tensors(
    window: &mut Window,
    mut rest: Range<u64>,
    stored: &mut Vec<StoredTensor>,
) -> Result<Vec<u8>, WireError> {
    let mut node = Vec::new();
    while let Some(field) = wire::next(window, &mut rest)? {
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
        let header = Message::decode(&header[..]).map_err(|_| malformed(window, tensor.start))?;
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
