//! Interned facts, and each node's outputs. One thread adds to it while any others read.

use std::hash::{BuildHasher, Hash};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use hashbrown::HashTable;

use crate::graph::{Graph, NodeId, Port};
use crate::ops::Fact;

pub type FactId = u32;
/// Identifies the facts of all the outputs of a node.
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

/// The writer's indexes into a [`Store`].
#[derive(Default)]
pub struct Interner {
    hasher: foldhash::fast::RandomState,
    facts: HashTable<u32>,
    lists: HashTable<u32>,
}

impl Store {
    pub fn new(graph: &Graph) -> Self {
        let (facts, lists) = (boxcar::vec![Fact::default()], boxcar::vec![Box::default()]);
        Self { facts, lists, states: States::new(0..graph.len()) }
    }

    pub fn fact(&self, id: FactId) -> &Fact {
        &self.facts[id as usize]
    }

    #[inline]
    pub fn output(&self, list: ListId, slot: usize) -> FactId {
        self.lists[list as usize].get(slot).copied().unwrap_or(UNKNOWN)
    }

    /// The fact of a port whose node is done with.
    pub fn settled(&self, port: Port) -> Option<&Fact> {
        let State::Settled(list) = self.states.get(port.source()?) else { return None };
        Some(self.fact(port.slot().map_or(UNKNOWN, |slot| self.output(list, slot))))
    }
}

fn intern<T: Hash + Eq>(
    item: T,
    all: &boxcar::Vec<T>,
    index: &mut HashTable<u32>,
    hasher: &impl BuildHasher,
) -> u32 {
    let entry = index.entry(
        hasher.hash_one(&item),
        |&id| all[id as usize] == item,
        |&id| hasher.hash_one(&all[id as usize]),
    );
    *entry.or_insert_with(|| all.push(item) as u32).get()
}

impl Interner {
    pub fn fact(&mut self, store: &Store, fact: Fact) -> FactId {
        intern(fact, &store.facts, &mut self.facts, &self.hasher)
    }

    pub fn list(&mut self, store: &Store, facts: impl IntoIterator<Item = Fact>) -> ListId {
        let list = facts.into_iter().map(|fact| self.fact(store, fact)).collect();
        intern(list, &store.lists, &mut self.lists, &self.hasher)
    }
}
