//! What each kind has made of the input facts that it has met.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use super::store::ListId;
use crate::graph::KindId;

/// What a kind makes of some input facts.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub outputs: ListId,
    /// The number of the importer's refusal, counted from 1; 0 if it has none.
    pub refusal: u32,
}

/// Outcomes by key. A key must include its kind.
pub struct Memo {
    /// Each entry is its outcome, the length of its key, and its key. None starts at 0.
    entries: Vec<u32>,
    /// Where each kind's first entry starts. Most kinds have no other, and so need no hashing.
    first: Vec<u32>,
    others: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

fn key_at(entries: &[u32], start: u32) -> &[u32] {
    let entry = &entries[start as usize..];
    &entry[3..][..entry[2] as usize]
}

impl Memo {
    pub fn new(kinds: usize) -> Self {
        Self { entries: vec![0], first: vec![0; kinds], others: HashTable::new(), hasher: Default::default() }
    }

    #[inline]
    pub fn get(&self, kind: KindId, key: &[u32]) -> Option<Outcome> {
        // Keys are too short to repay a call of `memcmp`.
        let is_it = |&start: &u32| key_at(&self.entries, start).iter().eq(key);
        let start = match self.first[kind.index()] {
            0 => return None,
            first if is_it(&first) => first,
            _ => *self.others.find(self.hasher.hash_one(key), is_it)?,
        } as usize;
        Some(Outcome { outputs: self.entries[start], refusal: self.entries[start + 1] })
    }

    pub fn insert(&mut self, kind: KindId, key: &[u32], outcome: Outcome) {
        let Ok(start) = u32::try_from(self.entries.len()) else { return };
        self.entries.extend([outcome.outputs, outcome.refusal, key.len() as u32]);
        self.entries.extend_from_slice(key);
        match &mut self.first[kind.index()] {
            first @ 0 => *first = start,
            _ => {
                let hash = |&start: &u32| self.hasher.hash_one(key_at(&self.entries, start));
                self.others.insert_unique(hash(&start), start, hash);
            }
        }
    }
}
