//! The other half of indexing: stores names and resolves inputs to ids.

use std::ops::Range;

use hashbrown::HashTable;

use super::interner::{Hasher, Interner};
use super::walk::{self, CLASS_KEY, Level, SmallNode, Visitor};
use super::{NodeId, Port};
use crate::names::{BodyInput, split_input};
use crate::proto::wire::{self, Located, WireError};
use crate::source::{Span, Window};

pub(super) fn link(bytes: &Span) -> Result<Linked, WireError> {
    let attempt = |mends_names| {
        let mut linker = Linker { mends_names, ..Linker::new(bytes) };
        walk::walk(bytes, &mut linker).map(|_| linker.out)
    };
    // Checking all the names at once is far quicker than checking each, and they are nearly always ASCII.
    let first = attempt(false)?;
    Ok(if first.names.is_ascii() { first } else { attempt(true)? }.into_text())
}

#[derive(Default)]
pub(super) struct LinkedBody {
    /// The nodes, then the arguments.
    pub ids: Range<u32>,
    pub arg_count: u32,
    /// False only if every input names an earlier node.
    pub looks_ahead: bool,
    /// Ids alone, which halves the cache misses; a name is hashed again if its table grows.
    nodes: HashTable<u32>,
    args: HashTable<u32>,
}

pub(super) struct Peer {
    pub node: NodeId,
    /// With the target's name as its spelling, if there is no such node.
    pub target: Port,
    pub spelling: u32,
}

/// `Text` is bytes while names are being added.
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
        linker.out.into_text()
    }

    #[inline]
    pub fn name(&self, id: u32) -> &str {
        self.names.get(self.name_range(id)).unwrap_or_default()
    }

    pub fn spelling(&self, id: u32) -> &str {
        str::from_utf8(self.spelled.get(id)).unwrap_or_default()
    }
}

impl Linked<Vec<u8>> {
    fn rehash(&self) -> impl Fn(&u32) -> u64 {
        |&id| self.hasher.wide(self.name_bytes(id))
    }

    fn into_text(self) -> Linked {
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
        } = self;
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
        let hash = self.hasher.wide(name);
        let look = |table: &HashTable<u32>| table.find(hash, |&id| self.name_bytes(id) == name).copied();
        let (first, second) = if prefer_arg { (&body.args, &body.nodes) } else { (&body.nodes, &body.args) };
        look(first).or_else(|| look(second)).map(NodeId)
    }
}

/// An input, or a node to be colocated with, as it is written.
struct Mention<'a> {
    text: &'a [u8],
    /// The part of the text that names a node.
    name: &'a [u8],
    slot: i32,
    /// Whether an argument is meant, should a node have the same name.
    is_arg: bool,
}

impl<'a> Mention<'a> {
    fn peer(name: &'a [u8]) -> Self {
        Self { text: name, name, slot: Port::CONTROL, is_arg: false }
    }

    #[inline(always)]
    fn input(text: &'a [u8], is_at_top: bool) -> Self {
        if is_at_top {
            let (name, slot, is_control) = split_input(text);
            let slot = if is_control { Port::CONTROL } else { slot.unwrap_or(0) as i32 };
            return Self { text, name, slot, is_arg: false };
        }
        Self::in_function(text)
    }

    /// Slots in a function body depend on ops, and are numbered later.
    fn in_function(text: &'a [u8]) -> Self {
        let (name, slot, is_arg) = match str::from_utf8(text).map(BodyInput::parse) {
            Ok(BodyInput::Control(name)) => (name.as_bytes(), Port::CONTROL, false),
            Ok(BodyInput::Output { node, .. }) => (node.as_bytes(), Port::UNKNOWN, false),
            Ok(BodyInput::Arg { name, .. }) => (name.as_bytes(), Port::UNKNOWN, true),
            Err(_) => (text, Port::UNKNOWN, true),
        };
        Self { text, name, slot, is_arg }
    }

    /// The edge from `source`, and what must be kept of the text to spell it again.
    #[inline]
    fn resolve(&self, source: Option<NodeId>, spelled: &mut Interner) -> (Port, u32) {
        let kept = match source {
            Some(_) if self.slot == Port::CONTROL => &[][..],
            Some(_) => &self.text[self.name.len()..],
            None => self.text,
        };
        (Port::raw(source, self.slot), if kept.is_empty() { PLAIN } else { spelled.intern(kept) })
    }
}

/// A mention that must wait for the end of its body.
struct Pending {
    is_peer: bool,
    index: u32,
    len: u32,
}

struct Linker {
    out: Linked<Vec<u8>>,
    body: LinkedBody,
    graph_len: u64,
    /// Whether names that are not UTF-8 are made so.
    mends_names: bool,
    /// The current function's.
    signature: Vec<u8>,
    pending: Vec<Pending>,
    pending_text: Vec<u8>,
    /// Of the names that are stored but not yet in a table.
    hashes: Vec<u64>,
}

impl Visitor for Linker {
    /// Each step is done for all the nodes before the next, so that its cache misses overlap.
    fn small_nodes(&mut self, nodes: &[SmallNode]) -> Result<(), WireError> {
        let (is_at_top, mut input_count) = (self.is_at_top(), self.out.inputs.len());
        let mut mentions = Vec::with_capacity(nodes.len() * 3);
        for (&(node, _), id) in nodes.iter().zip(self.body.ids.end..) {
            let mut name = &[][..];
            // The scan reports any damage.
            for field in wire::fields(node).map_while(Result::ok) {
                match field.delimited() {
                    1 => name = field.body,
                    3 => {
                        mentions.push((NodeId(id), false, field.body));
                        input_count += 1;
                    }
                    5 if field.body.starts_with(CLASS_KEY) => {
                        let peers = walk::peers(field.body).into_iter().flatten();
                        mentions.extend(peers.map(|peer| (NodeId(id), true, peer)));
                    }
                    _ => {}
                }
            }
            self.store_name(name, input_count);
        }
        self.make_room(nodes.last().map_or(0, |node| node.1));
        self.index_names(false);

        for (node, is_peer, text) in mentions {
            let mention = if is_peer { Mention::peer(text) } else { Mention::input(text, is_at_top) };
            // Many name what the last one did, or the node just before.
            let likely = if is_peer {
                self.out.peers.last().and_then(|peer| peer.target.source())
            } else {
                node.0.checked_sub(1).map(NodeId)
            };
            let is_right = |id: &NodeId| {
                id.0 >= self.body.ids.start
                    && self.out.name_bytes(id.0) == mention.name
                    && self.out.duplicates.is_empty()
            };
            // Arguments are added last.
            let source = if mention.is_arg {
                None
            } else {
                likely.filter(is_right).or_else(|| self.out.find(&self.body, mention.name, false))
            };
            self.add(node, is_peer, &mention, source);
        }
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
            mends_names: false,
            signature: Vec::new(),
            pending: Vec::new(),
            pending_text: Vec::new(),
            hashes: Vec::new(),
        }
    }

    #[cold]
    fn mended(name: &[u8]) -> Vec<u8> {
        String::from_utf8_lossy(name).into_owned().into_bytes()
    }

    fn is_at_top(&self) -> bool {
        self.out.bodies.is_empty()
    }

    #[inline]
    fn store_name(&mut self, name: &[u8], inputs_end: usize) {
        let name = if self.mends_names { &Self::mended(name) } else { name };
        self.hashes.push(self.out.hasher.wide(name));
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
        if self.is_at_top()
            && seen >= FEWEST_SEEN
            && self.body.nodes.capacity() < seen as usize + self.hashes.len()
        {
            let to_come = seen * (self.graph_len - read) / read.max(1);
            self.body
                .nodes
                .reserve((to_come + to_come / 8).min(seen * MOST_GROWTH) as usize, self.out.rehash());
        }
    }

    fn index_names(&mut self, are_args: bool) {
        let (out, body) = (&mut self.out, &mut self.body);
        let table = if are_args { &mut body.args } else { &mut body.nodes };
        table.reserve(self.hashes.len(), out.rehash());
        for hash in self.hashes.drain(..) {
            let id = body.ids.end;
            let is_same = |&other: &u32| out.name_bytes(other) == out.name_bytes(id);
            if *table.entry(hash, is_same, out.rehash()).or_insert(id).get() != id {
                out.duplicates.push(NodeId(id));
            }
            body.ids.end += 1;
        }
    }

    #[inline]
    fn add(&mut self, node: NodeId, is_peer: bool, mention: &Mention, source: Option<NodeId>) {
        let out = &mut self.out;
        let (port, spelling) = match source {
            Some(_) => mention.resolve(source, &mut out.spelled),
            None => {
                let index = if is_peer { out.peers.len() } else { out.inputs.len() };
                self.pending.push(Pending { is_peer, index: index as u32, len: mention.text.len() as u32 });
                self.pending_text.extend_from_slice(mention.text);
                (Port::DANGLING, PLAIN)
            }
        };
        if is_peer {
            out.peers.push(Peer { node, target: port, spelling });
        } else {
            self.body.looks_ahead |= source >= Some(node);
            out.inputs.push(port);
            out.spellings.push(spelling);
        }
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
            let text = text.as_bytes();
            let mention = if is_peer { Mention::peer(text) } else { Mention::input(text, self.is_at_top()) };
            let (out, index) = (&mut self.out, index as usize);
            let source = out.find(&self.body, mention.name, mention.is_arg);
            let resolved = mention.resolve(source, &mut out.spelled);
            if is_peer {
                let peer = &mut out.peers[index];
                (peer.target, peer.spelling) = resolved;
            } else {
                self.body.looks_ahead |= source.is_some();
                (out.inputs[index], out.spellings[index]) = resolved;
            }
        }
        texts.clear();
        (self.pending_text, self.pending) = (texts, pending);
    }
}
