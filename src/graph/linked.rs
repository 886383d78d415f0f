//! The names and edges of a graph, as flat arrays.

use std::ops::Range;

use hashbrown::HashTable;

use super::interner::{Hasher, Interner};
use super::mention::Mention;
use super::{NodeId, Port};

#[derive(Default)]
pub(super) struct LinkedBody {
    /// The nodes, then the arguments.
    pub ids: Range<u32>,
    pub arg_count: u32,
    /// False only if every input names an earlier node or an argument.
    pub looks_ahead: bool,
    /// Ids alone, which halves the cache misses; a name is hashed again if its table grows.
    pub nodes: HashTable<u32>,
    pub args: HashTable<u32>,
}

pub(super) struct Linked {
    pub names: String,
    /// Node `i` has the name between entries `i` and `i + 1`, and likewise its inputs.
    pub name_bounds: Vec<u32>,
    pub input_bounds: Vec<u32>,
    pub inputs: Vec<Port>,
    /// For each input, what follows the node's name in its text; all of it if it dangles. It stops
    /// after the last that is not [`PLAIN`], so most graphs without functions have none.
    pub spellings: Vec<u32>,
    spelled: Interner,
    pub bodies: Vec<LinkedBody>,
    pub duplicates: Vec<NodeId>,
    pub hasher: Hasher,
}

/// The spelling of an input that follows from its port: `^a`, `a`, `a:1`.
pub(super) const PLAIN: u32 = 0;

impl Linked {
    /// Just a top level with no nodes.
    pub fn empty() -> Self {
        Self { bodies: vec![LinkedBody::default()], ..Linked::with_room(0) }
    }

    #[inline]
    pub fn name(&self, id: u32) -> &str {
        self.names.get(self.name_range(id)).unwrap_or_default()
    }

    /// The id of the spelling of an entry of `inputs`.
    pub fn spelling_of(&self, input: usize) -> u32 {
        self.spellings.get(input).copied().unwrap_or(PLAIN)
    }

    #[inline(always)]
    pub fn set_input(&mut self, input: usize, mention: &Mention, source: Option<NodeId>) {
        let (port, kept) = mention.resolve(source);
        self.inputs[input] = port;
        if !kept.is_empty() {
            self.spellings.resize(self.spellings.len().max(input + 1), PLAIN);
            self.spellings[input] = self.spelled.intern(kept);
        }
    }

    pub fn spelling(&self, id: u32) -> &str {
        str::from_utf8(self.spelled.get(id)).unwrap_or_default()
    }

    /// False only if every name and input was UTF-8 as it was written.
    pub fn may_have_mended_text(&self) -> bool {
        let is_mended = |text: &str| !text.is_ascii() && text.contains(char::REPLACEMENT_CHARACTER);
        is_mended(&self.names) || (0..self.spelled.len() as u32).any(|id| is_mended(self.spelling(id)))
    }

    pub fn with_room(nodes: usize) -> Self {
        let bounds = || {
            let mut bounds = Vec::with_capacity(nodes + 1);
            bounds.push(0);
            bounds
        };
        let mut spelled = Interner::default();
        spelled.intern(b"");
        Self {
            names: String::with_capacity(nodes * 48),
            name_bounds: bounds(),
            input_bounds: bounds(),
            inputs: Vec::with_capacity(nodes),
            spellings: Vec::new(),
            spelled,
            bodies: Vec::new(),
            duplicates: Vec::new(),
            hasher: Hasher::default(),
        }
    }

    pub fn rehash(&self) -> impl Fn(&u32) -> u64 {
        |&id| self.hasher.wide(self.name_bytes(id))
    }

    #[inline]
    fn name_range(&self, id: u32) -> Range<usize> {
        let bounds = &self.name_bounds[id as usize..][..2];
        bounds[0] as usize..bounds[1] as usize
    }

    #[inline]
    pub fn name_bytes(&self, id: u32) -> &[u8] {
        self.names.as_bytes().get(self.name_range(id)).unwrap_or_default()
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
