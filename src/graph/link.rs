//! The other half of indexing: stores names and resolves inputs to ids.

use std::ops::Range;

use smallvec::SmallVec;

use super::linked::{Linked, LinkedBody};
use super::mention::Mention;
use super::walk::{self, Level, SmallNode, Visitor};
use super::{NodeId, Port, as_utf8};
use crate::proto::field::{function_def, node_def, op_def};
use crate::proto::wire::{self, Located, WireError};
use crate::source::{Span, Window};

pub(super) fn link(bytes: &Span) -> Result<Linked, WireError> {
    let mut linker = Linker::new(bytes);
    walk::walk(bytes, &mut linker)?;
    Ok(linker.out)
}

/// An input that must wait for the end of its body.
struct Pending {
    index: u32,
    len: u32,
}

struct Linker {
    out: Linked,
    body: LinkedBody,
    graph_len: u64,
    /// The current function's.
    signature: Vec<u8>,
    pending: Vec<Pending>,
    pending_text: Vec<u8>,
    /// The names that are not yet in a table, back to back, and where each ends.
    fresh: Vec<u8>,
    fresh_ends: Vec<u32>,
    hashes: Vec<u64>,
}

impl Visitor for Linker {
    /// Names go into the table in a loop of their own, so that its cache misses overlap.
    fn small_nodes(&mut self, nodes: &[SmallNode]) -> Result<(), WireError> {
        // On the stack, since allocating here would now and then wait for the other half.
        let mut inputs = SmallVec::<_, 512>::new();
        for (&(node, _), id) in nodes.iter().zip(self.body.ids.end..) {
            let mut name = &[][..];
            // The scan reports any damage.
            for field in wire::fields(node).map_while(Result::ok) {
                match field.delimited() {
                    node_def::NAME => name = field.body,
                    node_def::INPUT => inputs.push((NodeId(id), field.body)),
                    _ => {}
                }
            }
            self.add_node(name, self.out.inputs.len() + inputs.len());
        }
        self.store_names();
        self.make_room(nodes.last().map_or(0, |node| node.1));
        self.index_names(false);
        inputs.iter().for_each(|&(node, text)| self.add_input(node, text));
        Ok(())
    }

    fn large_node(&mut self, window: &mut Window, mut rest: Range<u64>) -> Result<(), WireError> {
        let mut node = Vec::new();
        while let Some(field) = wire::next(window, &mut rest)? {
            if matches!(field.delimited(), node_def::NAME | node_def::INPUT) {
                node.extend_from_slice(window.bytes(field.raw())?);
            }
        }
        self.small_nodes(&[(&node, rest.end)])
    }

    fn field(&mut self, window: &mut Window, level: Level, field: Located) -> Result<(), WireError> {
        if level == Level::Function && field.delimited() == function_def::SIGNATURE {
            self.signature.extend_from_slice(window.bytes(field.body)?);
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
        Self {
            out: Linked::with_room(walk::likely_nodes(bytes)),
            body: LinkedBody::default(),
            graph_len: bytes.len(),
            signature: Vec::new(),
            pending: Vec::new(),
            pending_text: Vec::new(),
            fresh: Vec::new(),
            fresh_ends: Vec::new(),
            hashes: Vec::new(),
        }
    }

    fn is_at_top(&self) -> bool {
        self.out.bodies.is_empty()
    }

    #[inline]
    fn add_node(&mut self, name: &[u8], inputs_end: usize) {
        self.fresh.extend_from_slice(name);
        self.fresh_ends.push(self.fresh.len() as u32);
        self.out.input_bounds.push(inputs_end as u32);
    }

    /// Checking many names at once is far quicker than checking each, and they are nearly always ASCII.
    fn store_names(&mut self) {
        let (out, first) = (&mut self.out, self.body.ids.end);
        if let Some(text) = str::from_utf8(&self.fresh).ok().filter(|text| text.is_ascii()) {
            let before = out.names.len() as u32;
            out.names.push_str(text);
            out.name_bounds.extend(self.fresh_ends.iter().map(|end| before.wrapping_add(*end)));
        } else {
            for (&start, &end) in [0].iter().chain(&self.fresh_ends).zip(&self.fresh_ends) {
                out.names.push_str(&String::from_utf8_lossy(&self.fresh[start as usize..end as usize]));
                out.name_bounds.push(out.names.len() as u32);
            }
        }
        self.hashes
            .extend((first..).take(self.fresh_ends.len()).map(|id| out.hasher.wide(out.name_bytes(id))));
        self.fresh.clear();
        self.fresh_ends.clear();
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
    fn add_input(&mut self, node: NodeId, text: &[u8]) {
        let mention = Mention::input(text, self.is_at_top());
        let (out, body) = (&mut self.out, &mut self.body);
        // Many inputs name the node just before.
        let is_right = |&id: &u32| {
            id >= body.ids.start && out.name_bytes(id) == mention.name && out.duplicates.is_empty()
        };
        let source = match mention.is_arg {
            // Arguments are added last.
            true => None,
            false => node
                .0
                .checked_sub(1)
                .filter(is_right)
                .map(NodeId)
                .or_else(|| out.find(body, mention.name, false)),
        };
        let index = out.inputs.len();
        out.inputs.push(Port::DANGLING);
        match source {
            Some(_) => out.set_input(index, &mention, source),
            None => {
                self.pending.push(Pending { index: index as u32, len: text.len() as u32 });
                self.pending_text.extend_from_slice(text);
            }
        }
        body.looks_ahead |= source >= Some(node);
    }

    fn close_body(&mut self) {
        let mut signature = std::mem::take(&mut self.signature);
        for arg_def in walk::arguments(&signature) {
            self.add_node(
                wire::last_body(arg_def, op_def::arg_def::NAME).unwrap_or_default(),
                self.out.inputs.len(),
            );
        }
        signature.clear();
        self.signature = signature;
        self.store_names();
        self.body.arg_count = self.hashes.len() as u32;
        self.index_names(true);
        self.resolve_pending();
        let next = LinkedBody { ids: self.body.ids.end..self.body.ids.end, ..LinkedBody::default() };
        self.out.bodies.push(std::mem::replace(&mut self.body, next));
    }

    fn resolve_pending(&mut self) {
        let (is_at_top, out, body) = (self.is_at_top(), &mut self.out, &mut self.body);
        let mut rest = &self.pending_text[..];
        for Pending { index, len } in self.pending.drain(..) {
            let text = as_utf8(rest.split_off(..len as usize).unwrap_or_default());
            let mention = Mention::input(&text, is_at_top);
            let source = out.find(body, mention.name, mention.is_arg);
            body.looks_ahead |= source.is_some_and(|id| id.0 < body.ids.end - body.arg_count);
            out.set_input(index as usize, &mention, source);
        }
        self.pending_text.clear();
    }
}
