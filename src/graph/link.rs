//! The other half of indexing: stores names and resolves inputs to ids.

use std::ops::Range;

use super::interner::{Hasher, IdTable, Interner};
use super::walk::{self, CLASS_KEY, Level, SmallNode, Visitor};
use super::{NodeId, Port};
use crate::names::{BodyInput, Input};
use crate::proto::wire::{self, Located, WireError};
use crate::source::{Span, Window};

pub(super) fn link(bytes: &Span) -> Result<Linked, WireError> {
    let mut linker = Linker::new(bytes);
    walk::walk(bytes, &mut linker)?;
    Ok(linker.finish())
}

#[derive(Default)]
pub(super) struct LinkedBody {
    /// The nodes, then the arguments.
    pub ids: Range<u32>,
    pub arg_count: u32,
    /// False only if every input names an earlier node.
    pub looks_ahead: bool,
    nodes: IdTable,
    args: IdTable,
}

pub(super) struct Peer {
    pub node: NodeId,
    /// With the target's name as its spelling, if there is no such node.
    pub target: Port,
    pub spelling: u32,
}

/// `Text` is bytes while names are being added, which spares checking each for UTF-8 twice.
pub(super) struct Linked<Text = String> {
    names: Text,
    /// Node `i` has the name between entries `i` and `i + 1`, and likewise its inputs.
    name_bounds: Vec<u32>,
    pub input_bounds: Vec<u32>,
    pub inputs: Vec<Port>,
    /// For each input, what follows the node's name in its text; all of it if it dangles.
    pub spellings: Vec<u32>,
    pub spelled: Interner,
    /// Sorted by node.
    pub peers: Vec<Peer>,
    pub bodies: Vec<LinkedBody>,
    pub duplicates: Vec<NodeId>,
    hasher: Hasher,
}

/// The spelling of an input with nothing after the node's name.
const PLAIN: u32 = 0;

impl Linked {
    /// Just a top level with no nodes.
    pub fn empty() -> Self {
        let mut linker = Linker::new(&Span::default());
        linker.close_body();
        linker.finish()
    }

    #[inline]
    pub fn name(&self, id: u32) -> &str {
        self.names.get(self.name_range(id)).unwrap_or_default()
    }

    pub fn spelling(&self, id: u32) -> &str {
        str::from_utf8(self.spelled.get(id)).unwrap_or_default()
    }
}

impl<Text: AsRef<[u8]>> Linked<Text> {
    #[inline]
    fn name_range(&self, id: u32) -> Range<usize> {
        let bounds = &self.name_bounds[id as usize..][..2];
        bounds[0] as usize..bounds[1] as usize
    }

    #[inline]
    fn name_bytes(&self, id: u32) -> &[u8] {
        self.names.as_ref().get(self.name_range(id)).unwrap_or_default()
    }

    /// A node and an argument may share a name.
    #[inline]
    pub fn find(&self, body: &LinkedBody, name: &[u8], prefer_arg: bool) -> Option<NodeId> {
        let hash = self.hasher.hash(name);
        let look = |table: &IdTable| table.find(hash, |id| self.name_bytes(id) == name);
        let (first, second) = if prefer_arg { (&body.args, &body.nodes) } else { (&body.nodes, &body.args) };
        look(first).or_else(|| look(second)).map(NodeId)
    }
}

/// An input or a peer that names a node which has not been seen yet.
struct Pending {
    is_peer: bool,
    index: u32,
    len: u32,
}

struct Linker {
    out: Linked<Vec<u8>>,
    body: LinkedBody,
    graph_len: u64,
    /// The current function's.
    signature: Vec<u8>,
    pending: Vec<Pending>,
    pending_text: Vec<u8>,
    /// Of the names that are stored but not yet in a table.
    hashes: Vec<u32>,
}

impl Visitor for Linker {
    /// Each step is done for all the nodes before the next, so that the table's cache misses overlap.
    fn small_nodes(&mut self, nodes: &[SmallNode]) -> Result<(), WireError> {
        let (mut inputs, mut peers) = (Vec::with_capacity(nodes.len() * 3), Vec::new());
        let (first, first_input) = (self.body.ids.end, self.out.inputs.len());
        for (&(node, _), id) in nodes.iter().zip(first..) {
            let mut name = &[][..];
            // The scan reports any damage.
            for field in wire::fields(node).map_while(Result::ok) {
                match field.delimited() {
                    1 => name = field.body,
                    3 => inputs.push((id, field.body)),
                    5 if field.body.starts_with(CLASS_KEY) => {
                        peers.extend(walk::peers(field.body).into_iter().flatten().map(|peer| (id, peer)));
                    }
                    _ => {}
                }
            }
            self.store_name(name, first_input + inputs.len());
        }
        self.make_room(nodes.last().map_or(0, |node| node.1));
        self.index_names(false);
        inputs.into_iter().for_each(|(id, text)| self.add_input(id, text));
        peers.into_iter().for_each(|(id, name)| self.add_peer(NodeId(id), name));
        Ok(())
    }

    fn large_node(&mut self, window: &mut Window, mut rest: Range<u64>) -> Result<(), WireError> {
        let mut node = Vec::new();
        while let Some(field) = wire::next(window, &mut rest)? {
            let key = field.body.start..field.body.end.min(field.body.start + CLASS_KEY.len() as u64);
            if matches!(field.delimited(), 1 | 3) || field.delimited() == 5 && window.bytes(key)? == CLASS_KEY
            {
                node.extend_from_slice(window.bytes(field.raw())?);
            }
        }
        self.small_nodes(&[(&node, rest.end)])
    }

    fn field(&mut self, window: &mut Window, level: Level, field: Located) -> Result<(), WireError> {
        if level == Level::Function && field.delimited() == 1 {
            window.bytes(field.body)?.clone_into(&mut self.signature);
        }
        Ok(())
    }

    fn end_body(&mut self, _: Option<Range<u64>>) -> Result<(), WireError> {
        self.close_body();
        Ok(())
    }
}

impl Linker {
    fn new(bytes: &Span) -> Self {
        let nodes = walk::likely_nodes(bytes);
        let bounds = || {
            let mut bounds = Vec::with_capacity(nodes + 1);
            bounds.push(0);
            bounds
        };
        let mut spelled = Interner::default();
        spelled.intern(b"");
        let out = Linked {
            names: Vec::with_capacity(nodes * 48),
            name_bounds: bounds(),
            input_bounds: bounds(),
            inputs: Vec::with_capacity(nodes),
            spellings: Vec::with_capacity(nodes),
            spelled,
            peers: Vec::with_capacity(nodes / 4),
            bodies: Vec::new(),
            duplicates: Vec::new(),
            hasher: Hasher::default(),
        };
        Self {
            out,
            body: LinkedBody::default(),
            graph_len: bytes.len(),
            signature: Vec::new(),
            pending: Vec::new(),
            pending_text: Vec::new(),
            hashes: Vec::new(),
        }
    }

    fn finish(self) -> Linked {
        let Linked {
            names,
            name_bounds,
            input_bounds,
            inputs,
            spellings,
            spelled,
            peers,
            bodies,
            duplicates,
            hasher,
        } = self.out;
        let names = String::from_utf8(names).unwrap_or_default();
        Linked {
            names,
            name_bounds,
            input_bounds,
            inputs,
            spellings,
            spelled,
            peers,
            bodies,
            duplicates,
            hasher,
        }
    }

    fn is_at_top(&self) -> bool {
        self.out.bodies.is_empty()
    }

    #[inline]
    fn store_name(&mut self, name: &[u8], inputs_end: usize) {
        let mended;
        let name = if name.is_ascii() {
            name
        } else {
            mended = String::from_utf8_lossy(name);
            mended.as_bytes()
        };
        self.hashes.push(self.out.hasher.hash(name));
        self.out.names.extend_from_slice(name);
        self.out.name_bounds.push(self.out.names.len() as u32);
        self.out.input_bounds.push(inputs_end as u32);
    }

    /// Grows the top level's table seldom, by guessing from the bytes read how many nodes are to come.
    fn make_room(&mut self, read: u64) {
        // The guess is poor if it rests on few nodes, or if functions take up the rest of the file.
        const FEWEST_SEEN: u64 = 400;
        const MOST_GROWTH: u64 = 100;
        let seen = u64::from(self.body.ids.end);
        if self.is_at_top() && seen >= FEWEST_SEEN && self.body.nodes.room() < self.hashes.len() {
            let to_come = seen * (self.graph_len - read) / read.max(1);
            self.body.nodes.reserve((to_come + to_come / 8).min(seen * MOST_GROWTH) as usize);
        }
    }

    fn index_names(&mut self, are_args: bool) {
        let (out, body) = (&mut self.out, &mut self.body);
        let table = if are_args { &mut body.args } else { &mut body.nodes };
        table.reserve(self.hashes.len());
        for hash in self.hashes.drain(..) {
            let id = body.ids.end;
            if table.find_or_insert(hash, id, |other| out.name_bytes(other) == out.name_bytes(id)) != id {
                out.duplicates.push(NodeId(id));
            }
            body.ids.end += 1;
        }
    }

    #[inline]
    fn add_input(&mut self, node: u32, text: &[u8]) {
        let found = if self.is_at_top() && text.first() != Some(&b'^') && memchr::memchr(b':', text).is_none()
        {
            // Most inputs are a bare name, and many name the node just before.
            let before = node.checked_sub(1).filter(|&id| self.out.name_bytes(id) == text);
            let before = before.filter(|_| self.out.duplicates.is_empty()).map(NodeId);
            before.or_else(|| self.out.find(&self.body, text, false)).map(|id| (Port::new(id, 0), PLAIN))
        } else {
            str::from_utf8(text).ok().and_then(|text| self.input(text, false))
        };
        if found.is_none() {
            self.defer(false, self.out.inputs.len(), text);
        }
        let (port, spelling) = found.unwrap_or((Port::DANGLING, PLAIN));
        self.body.looks_ahead |= port.source() >= Some(NodeId(node));
        self.out.inputs.push(port);
        self.out.spellings.push(spelling);
    }

    #[inline]
    fn add_peer(&mut self, node: NodeId, name: &[u8]) {
        // A variable's helpers all name it, one after another.
        let last = self.out.peers.last().and_then(|peer| peer.target.source());
        let last = last.filter(|id| id.0 >= self.body.ids.start && self.out.name_bytes(id.0) == name);
        let found = last.or_else(|| self.out.find(&self.body, name, false));
        if found.is_none() {
            self.defer(true, self.out.peers.len(), name);
        }
        self.out.peers.push(Peer { node, target: Port::control(found), spelling: PLAIN });
    }

    fn defer(&mut self, is_peer: bool, index: usize, text: &[u8]) {
        self.pending.push(Pending { is_peer, index: index as u32, len: text.len() as u32 });
        self.pending_text.extend_from_slice(text);
    }

    /// Resolves an input. Until the body is complete, one that is not found gives `None`.
    fn input(&mut self, text: &str, is_complete: bool) -> Option<(Port, u32)> {
        let (name, slot, prefer_arg) = if self.is_at_top() {
            match Input::parse(text) {
                Input::Control(name) => (name, Port::CONTROL, false),
                Input::Data(tensor) => (tensor.node, tensor.output_slot() as i32, false),
            }
        } else {
            // Slots in a function body depend on ops, and are numbered later.
            match BodyInput::parse(text) {
                BodyInput::Control(name) => (name, Port::CONTROL, false),
                input => (input.name(), Port::UNKNOWN, matches!(input, BodyInput::Arg { .. })),
            }
        };
        // Arguments come last.
        if prefer_arg && !is_complete {
            return None;
        }
        let node = self.out.find(&self.body, name.as_bytes(), prefer_arg);
        let suffix = match node {
            Some(_) if slot == Port::CONTROL => "",
            Some(_) => &text[name.len()..],
            None if is_complete => text,
            None => return None,
        };
        Some((
            Port::raw(node, slot),
            if suffix.is_empty() { PLAIN } else { self.out.spelled.intern(suffix.as_bytes()) },
        ))
    }

    fn close_body(&mut self) {
        let mut signature = std::mem::take(&mut self.signature);
        for arg_def in walk::arguments(&signature) {
            self.store_name(wire::last_body(arg_def, 1).unwrap_or_default(), self.out.inputs.len());
        }
        signature.clear();
        self.signature = signature;
        self.body.arg_count = self.hashes.len() as u32;
        self.index_names(true);
        self.resolve_pending();
        let next = LinkedBody { ids: self.body.ids.end..self.body.ids.end, ..LinkedBody::default() };
        self.out.bodies.push(std::mem::replace(&mut self.body, next));
    }

    fn resolve_pending(&mut self) {
        let (mut texts, mut pending) =
            (std::mem::take(&mut self.pending_text), std::mem::take(&mut self.pending));
        let mut rest = &texts[..];
        for Pending { is_peer, index, len } in pending.drain(..) {
            let text = String::from_utf8_lossy(rest.split_off(..len as usize).unwrap_or_default());
            if is_peer {
                let found = self.out.find(&self.body, text.as_bytes(), false);
                let spelling = if found.is_some() { PLAIN } else { self.out.spelled.intern(text.as_bytes()) };
                let peer = &mut self.out.peers[index as usize];
                (peer.target, peer.spelling) = (Port::control(found), spelling);
            } else if let Some(resolved) = self.input(&text, true) {
                self.body.looks_ahead |= resolved.0.source().is_some();
                (self.out.inputs[index as usize], self.out.spellings[index as usize]) = resolved;
            }
        }
        texts.clear();
        (self.pending_text, self.pending) = (texts, pending);
    }
}
