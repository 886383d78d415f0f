//! The second half of indexing: stores names and resolves inputs to ids. For a large graph it runs
//! on its own thread, beside the scan.

use std::ops::Range;
use std::sync::mpsc;

use super::batch::{Batch, BatchNode};
use super::interner::{Hasher, IdTable, Interner};
use super::scan::{Scanned, likely_nodes, scan};
use super::{NodeId, Port};
use crate::names::{BodyInput, Input};
use crate::proto::wire::WireError;
use crate::source::Span;

/// Below this many bytes, starting a thread costs more than it saves.
const WORTH_A_THREAD: u64 = 512 << 10;
const BATCHES_IN_FLIGHT: usize = 6;

pub(super) fn scan_and_link(bytes: &Span) -> Result<(Scanned, Linked), WireError> {
    let mut linker = Linker::new(likely_nodes(bytes));
    let threaded =
        (bytes.len() >= WORTH_A_THREAD).then(|| scan_on_another_thread(bytes, &mut linker)).flatten();
    let scanned = threaded.unwrap_or_else(|| scan(bytes, &mut |batch| linker.take(batch)))?;
    Ok((scanned, linker.out))
}

/// `None` if no thread could be started.
fn scan_on_another_thread(bytes: &Span, linker: &mut Linker) -> Option<Result<Scanned, WireError>> {
    let (send_full, full) = mpsc::sync_channel(BATCHES_IN_FLIGHT);
    let (send_empty, empty) = mpsc::channel();
    std::thread::scope(|scope| {
        let mut hand_over = move |batch: &mut Batch| {
            let _ =
                send_full.send(std::mem::replace(batch, empty.try_recv().unwrap_or_else(|_| Batch::new())));
        };
        let scanner = crate::task::spawn_apart(scope, move || scan(bytes, &mut hand_over))?;
        for mut batch in full {
            linker.take(&mut batch);
            let _ = send_empty.send(batch);
        }
        Some(scanner())
    })
}

#[derive(Default)]
pub(super) struct LinkedBody {
    /// The nodes, then the arguments.
    pub ids: Range<u32>,
    pub arg_count: u32,
    nodes: IdTable,
    args: IdTable,
}

pub(super) struct Peer {
    pub node: NodeId,
    /// With the target's name as its spelling, if there is no such node.
    pub target: Port,
    pub spelling: u32,
}

pub(super) struct Linked {
    names: String,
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
        let mut linker = Linker::new(0);
        linker.end_body();
        linker.out
    }

    #[inline]
    pub fn name(&self, id: u32) -> &str {
        let bounds = &self.name_bounds[id as usize..][..2];
        self.names.get(bounds[0] as usize..bounds[1] as usize).unwrap_or_default()
    }

    #[inline]
    fn name_bytes(&self, id: u32) -> &[u8] {
        let bounds = &self.name_bounds[id as usize..][..2];
        self.names.as_bytes().get(bounds[0] as usize..bounds[1] as usize).unwrap_or_default()
    }

    pub fn spelling(&self, id: u32) -> &str {
        str::from_utf8(self.spelled.get(id)).unwrap_or_default()
    }

    /// A node and an argument may share a name.
    #[inline]
    pub fn find(&self, body: &LinkedBody, name: &str, prefer_arg: bool) -> Option<NodeId> {
        let hash = self.hasher.hash(name.as_bytes());
        let tables = if prefer_arg { [&body.args, &body.nodes] } else { [&body.nodes, &body.args] };
        tables
            .into_iter()
            .find_map(|table| table.find(hash, |id| self.name_bytes(id) == name.as_bytes()))
            .map(NodeId)
    }
}

/// An input or a peer that names a node which has not been seen yet.
struct Pending {
    is_peer: bool,
    index: u32,
    len: u32,
}

struct Linker {
    out: Linked,
    body: LinkedBody,
    pending: Vec<Pending>,
    pending_text: String,
    hashes: Vec<u32>,
}

impl Linker {
    fn new(nodes: usize) -> Self {
        let bounds = || {
            let mut bounds = Vec::with_capacity(nodes + 1);
            bounds.push(0);
            bounds
        };
        let mut spelled = Interner::default();
        spelled.intern(b"");
        let out = Linked {
            names: String::with_capacity(nodes * 48),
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
            pending: Vec::new(),
            pending_text: String::new(),
            hashes: Vec::new(),
        }
    }

    fn take(&mut self, batch: &mut Batch) {
        batch.mend_text();
        self.out.names.push_str(str::from_utf8(&batch.names).unwrap_or_default());
        let mut mentioned = str::from_utf8(&batch.mentioned).unwrap_or_default();
        let (mut next_node, mut next_mention) = (0, 0);
        let runs = batch.body_ends.iter().map(|&end| (end, true)).chain([(batch.nodes.len(), false)]);
        for (end, ends_body) in runs {
            let nodes = &batch.nodes[std::mem::replace(&mut next_node, end)..end];
            let first = self.body.ids.end;
            let is_open_top = self.out.bodies.is_empty() && !ends_body;
            self.body.nodes.expect(nodes.len(), if is_open_top { batch.growth } else { 1.0 });
            self.add_names(nodes);
            for (node, id) in nodes.iter().zip(first..) {
                for mention in &batch.mentions
                    [std::mem::replace(&mut next_mention, node.mentions_end as usize)..next_mention]
                {
                    let text;
                    (text, mentioned) = mentioned.split_at(mention.len as usize);
                    if mention.is_peer {
                        self.add_peer(NodeId(id), text)
                    } else {
                        self.add_input(text, ends_body)
                    }
                }
                self.out.input_bounds.push(self.out.inputs.len() as u32);
            }
            if ends_body {
                self.end_body();
            }
        }
        batch.clear();
    }

    /// Hashing is kept apart from inserting, so that the table's cache misses overlap.
    fn add_names(&mut self, nodes: &[BatchNode]) {
        let (out, first) = (&mut self.out, self.body.ids.end);
        self.hashes.clear();
        for (node, id) in nodes.iter().zip(first..) {
            out.name_bounds.push(out.name_bounds[id as usize].wrapping_add(node.name_len));
            self.hashes.push(out.hasher.hash(out.name_bytes(id)));
        }
        for ((node, &hash), id) in nodes.iter().zip(&self.hashes).zip(first..) {
            let table = if node.is_arg { &mut self.body.args } else { &mut self.body.nodes };
            if table.find_or_insert(hash, id, |other| out.name_bytes(other) == out.name_bytes(id)) != id {
                out.duplicates.push(NodeId(id));
            }
            self.body.arg_count += u32::from(node.is_arg);
        }
        self.body.ids.end += nodes.len() as u32;
    }

    #[inline]
    fn add_input(&mut self, text: &str, is_complete: bool) {
        let found = self.input(text, is_complete);
        if found.is_none() {
            self.defer(false, self.out.inputs.len(), text);
        }
        let (port, spelling) = found.unwrap_or((Port::DANGLING, PLAIN));
        self.out.inputs.push(port);
        self.out.spellings.push(spelling);
    }

    #[inline]
    fn add_peer(&mut self, node: NodeId, name: &str) {
        let found = self.out.find(&self.body, name, false);
        if found.is_none() {
            self.defer(true, self.out.peers.len(), name);
        }
        self.out.peers.push(Peer { node, target: Port::control(found), spelling: PLAIN });
    }

    fn defer(&mut self, is_peer: bool, index: usize, text: &str) {
        self.pending.push(Pending { is_peer, index: index as u32, len: text.len() as u32 });
        self.pending_text.push_str(text);
    }

    /// Resolves an input. Until the body is complete, one that is not found gives `None`.
    #[inline]
    fn input(&mut self, text: &str, is_complete: bool) -> Option<(Port, u32)> {
        // Slots in a function body depend on ops, and are numbered later.
        let (name, slot, prefer_arg) = match self.out.bodies.is_empty() {
            true => match Input::parse(text) {
                Input::Control(name) => (name, Port::CONTROL, false),
                Input::Data(tensor) => (tensor.node, tensor.output_slot() as i32, false),
            },
            false => match text.strip_prefix('^') {
                Some(name) => (name, Port::CONTROL, false),

                None => {
                    let input = BodyInput::parse(text);
                    (input.name(), Port::UNKNOWN, matches!(input, BodyInput::Arg { .. }))
                }
            },
        };
        // Arguments come last.
        if prefer_arg && !is_complete {
            return None;
        }
        let node = self.out.find(&self.body, name, prefer_arg);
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

    fn end_body(&mut self) {
        let texts = std::mem::take(&mut self.pending_text);
        let mut rest = texts.as_str();
        for Pending { is_peer, index, len } in std::mem::take(&mut self.pending) {
            let (text, later) = rest.split_at(len as usize);
            rest = later;
            if is_peer {
                let found = self.out.find(&self.body, text, false);
                let spelling = if found.is_some() { PLAIN } else { self.out.spelled.intern(text.as_bytes()) };
                let peer = &mut self.out.peers[index as usize];
                (peer.target, peer.spelling) = (Port::control(found), spelling);
            } else if let Some(resolved) = self.input(text, true) {
                (self.out.inputs[index as usize], self.out.spellings[index as usize]) = resolved;
            }
        }
        let next = LinkedBody { ids: self.body.ids.end..self.body.ids.end, ..LinkedBody::default() };
        self.out.bodies.push(std::mem::replace(&mut self.body, next));
    }
}
