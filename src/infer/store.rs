//! Interned facts, and each node's outputs. One thread adds to it while any others read.

use std::hash::BuildHasher;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use hashbrown::HashTable;

use crate::graph::{Graph, NodeId, Port};
use crate::ops::Fact;

pub type FactId = u32;
/// Identifies the facts of all the outputs of a node. Most nodes have one output, so that list is not
/// stored: its id is its fact's, doubled. The ids of stored lists are odd.
pub type ListId = u32;

/// The fact that says nothing, and the list that says nothing of any output.
pub const UNKNOWN: u32 = 0;

/// How far the work on one node has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    New,
    /// Its inputs are being worked on. To meet it again is to have gone round a cycle.
    Open,
    /// It rests on an assumption about a loop that has yet to be confirmed.
    Assumed(ListId),
    Settled(ListId),
}

/// The states of a range of nodes.
pub struct States {
    first: usize,
    states: Box<[AtomicU32]>,
}

impl States {
    pub fn new(nodes: std::ops::Range<usize>) -> Self {
        Self { first: nodes.start, states: nodes.map(|_| AtomicU32::new(0)).collect() }
    }

    #[inline]
    pub fn get(&self, node: NodeId) -> State {
        let Some(state) = self.states.get(node.index().wrapping_sub(self.first)) else {
            return State::Settled(UNKNOWN);
        };
        let bits = state.load(Acquire);
        match bits & 3 {
            0 => State::New,
            1 => State::Open,
            2 => State::Assumed(bits >> 2),
            _ => State::Settled(bits >> 2),
        }
    }

    #[inline]
    pub fn set(&self, node: NodeId, state: State) {
        let bits = match state {
            State::New => 0,
            State::Open => 1,
            State::Assumed(list) => list << 2 | 2,
            State::Settled(list) => list << 2 | 3,
        };
        self.states[node.index() - self.first].store(bits, Release);
    }
}

pub struct Store {
    facts: boxcar::Vec<Fact>,
    lists: boxcar::Vec<Box<[FactId]>>,
    pub states: States,
}

/// The writer's indexes into a [`Store`]. Each id comes with its hash, so that growing reads no item.
#[derive(Default)]
pub struct Interner {
    hasher: foldhash::fast::RandomState,
    facts: HashTable<(u32, u32)>,
    lists: HashTable<(u32, u32)>,
}

impl Store {
    pub fn new(graph: &Graph) -> Self {
        Self {
            facts: boxcar::vec![Fact::default()],
            lists: boxcar::Vec::new(),
            states: States::new(0..graph.len()),
        }
    }

    pub fn fact(&self, id: FactId) -> &Fact {
        &self.facts[id as usize]
    }

    pub fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.facts.iter().map(|(_, fact)| fact)
    }

    #[inline]
    pub fn output(&self, list: ListId, slot: usize) -> FactId {
        match (list % 2, slot) {
            (0, 0) => list / 2,
            (0, _) => UNKNOWN,
            _ => self.lists[list as usize / 2].get(slot).copied().unwrap_or(UNKNOWN),
        }
    }

    /// The fact of a port whose node is done with.
    pub fn settled(&self, port: Port) -> Option<&Fact> {
        let State::Settled(list) = self.states.get(port.source()?) else { return None };
        Some(self.fact(port.slot().map_or(UNKNOWN, |slot| self.output(list, slot))))
    }
}

/// The id of the item with this hash that `is_it` accepts, or else the one that `add` gives.
fn intern(
    index: &mut HashTable<(u32, u32)>,
    hash: u64,
    is_it: impl Fn(usize) -> bool,
    add: impl FnOnce() -> usize,
) -> u32 {
    // The table picks a bucket by the low bits, and tags it with the high ones.
    let hash = hash as u32;
    let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
    let entry =
        index.entry(spread(hash), |&(own, id)| own == hash && is_it(id as usize), |entry| spread(entry.0));
    entry.or_insert_with(|| (hash, add() as u32)).get().1
}

impl Interner {
    pub fn fact(&mut self, store: &Store, fact: &Fact) -> FactId {
        let hash = self.hasher.hash_one(fact);
        intern(&mut self.facts, hash, |id| store.facts[id] == *fact, || store.facts.push(fact.clone()))
    }

    pub fn list(&mut self, store: &Store, facts: &[FactId]) -> ListId {
        if let [only] = facts {
            return only * 2;
        }
        let hash = self.hasher.hash_one(facts);
        intern(&mut self.lists, hash, |id| *store.lists[id] == *facts, || store.lists.push(facts.into())) * 2
            + 1
    }
}
