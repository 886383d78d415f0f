//! The second half of indexing: stores names and resolves inputs to ids. For a large graph it runs
//! on its own thread, beside the scan.

use std::ops::Range;
use std::sync::mpsc;

use super::interner::{Hasher, IdTable, Interner};
use super::scan::{Batch, Scanned, Token, scan};
use super::{NodeId, Port};
use crate::names::{BodyInput, Input};
use crate::proto::wire::WireError;
use crate::source::Span;

/// Below this many bytes, starting a thread costs more than it saves.
const WORTH_A_THREAD: u64 = 512 << 10;
const BATCHES_IN_FLIGHT: usize = 8;

pub(super) fn scan_and_link(bytes: &Span) -> Result<(Scanned, Linked), WireError> {
    let mut linker = Linker::new();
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
            let _ = send_full.send(std::mem::replace(batch, empty.try_recv().unwrap_or_default()));
        };
        let scanner =
            std::thread::Builder::new().spawn_scoped(scope, move || scan(bytes, &mut hand_over)).ok()?;
        for mut batch in full {
            linker.take(&mut batch);
            let _ = send_empty.send(batch);
        }
        Some(scanner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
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
        let mut linker = Linker::new();
        linker.end_body();
        linker.out
    }

    #[inline]
    pub fn name(&self, id: u32) -> &str {
        let bounds = &self.name_bounds[id as usize..][..2];
        self.names.get(bounds[0] as usize..bounds[1] as usize).unwrap_or_default()
    }

    pub fn spelling(&self, id: u32) -> &str {
        str::from_utf8(self.spelled.get(id)).unwrap_or_default()
    }

    /// A node and an argument may share a name.
    #[inline]
    pub fn find(&self, body: &LinkedBody, name: &str, prefer_arg: bool) -> Option<NodeId> {
        let hash = self.hasher.hash(name.as_bytes());
        let tables = if prefer_arg { [&body.args, &body.nodes] } else { [&body.nodes, &body.args] };
        tables.into_iter().find_map(|table| table.find(hash, |id| self.name(id) == name)).map(NodeId)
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
}

impl Linker {
    fn new() -> Self {
        let mut spelled = Interner::default();
        spelled.intern(b"");
        let out = Linked {
            names: String::new(),
            name_bounds: vec![0],
            input_bounds: vec![0],
            inputs: Vec::new(),
            spellings: Vec::new(),
            spelled,
            peers: Vec::new(),
            bodies: Vec::new(),
            duplicates: Vec::new(),
            hasher: Hasher::default(),
        };
        Self { out, body: LinkedBody::default(), pending: Vec::new(), pending_text: String::new() }
    }

    fn take(&mut self, batch: &mut Batch) {
        // Validating the batch at once is several times faster than name by name.
        let valid = str::from_utf8(&batch.text).unwrap_or_default();
        let mut start = 0;
        for &(token, len) in &batch.tokens {
            let range = start..start + len as usize;
            start = range.end;
            match valid.get(range.clone()) {
                Some(text) => self.token(token, text),
                None => self.token(token, &String::from_utf8_lossy(&batch.text[range])),
            }
        }
        batch.text.clear();
        batch.tokens.clear();
    }

    #[inline]
    fn token(&mut self, token: Token, text: &str) {
        match token {
            Token::Input => {
                let found = self.input(text, false);
                if found.is_none() {
                    self.defer(false, self.out.inputs.len(), text);
                }
                let (port, spelling) = found.unwrap_or((Port::DANGLING, PLAIN));
                self.out.inputs.push(port);
                self.out.spellings.push(spelling);
            }
            Token::Peer => {
                let found = self.out.find(&self.body, text, false);
                if found.is_none() {
                    self.defer(true, self.out.peers.len(), text);
                }
                self.out.peers.push(Peer {
                    node: NodeId(self.body.ids.end),
                    target: Port::control(found),
                    spelling: PLAIN,
                });
            }
            Token::NodeName => self.name(text, false),
            Token::ArgName => self.name(text, true),
            Token::EndOfBody => self.end_body(),
        }
    }

    fn defer(&mut self, is_peer: bool, index: usize, text: &str) {
        self.pending.push(Pending { is_peer, index: index as u32, len: text.len() as u32 });
        self.pending_text.push_str(text);
    }

    #[inline]
    fn name(&mut self, name: &str, is_arg: bool) {
        let (out, id) = (&mut self.out, self.body.ids.end);
        out.names.push_str(name);
        out.name_bounds.push(out.names.len() as u32);
        out.input_bounds.push(out.inputs.len() as u32);
        self.body.ids.end += 1;
        self.body.arg_count += u32::from(is_arg);
        let table = if is_arg { &mut self.body.args } else { &mut self.body.nodes };
        if table.find_or_insert(out.hasher.hash(name.as_bytes()), id, |other| out.name(other) == name) != id {
            out.duplicates.push(NodeId(id));
        }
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
                None if !is_complete && !text.contains(':') => return None,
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
