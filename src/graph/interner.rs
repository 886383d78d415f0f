//! Byte strings stored once each, back to back, under small ids.

use std::hash::{BuildHasher, Hasher as _};

use hashbrown::HashTable;

/// Maps hashes to ids; the keys themselves live elsewhere. Keeping part of each hash lets the table
/// grow without touching the keys.
#[derive(Default)]
pub(super) struct IdTable(HashTable<(u32, u32)>);

fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl IdTable {
    #[inline]
    pub fn find(&self, hash: u32, is_key: impl Fn(u32) -> bool) -> Option<u32> {
        self.0.find(widen(hash), |&(held, id)| held == hash && is_key(id)).map(|entry| entry.1)
    }

    /// The id already under this key, or else `id`, which is put there.
    #[inline]
    pub fn find_or_insert(&mut self, hash: u32, id: u32, is_key: impl Fn(u32) -> bool) -> u32 {
        let entry =
            self.0.entry(widen(hash), |&(held, id)| held == hash && is_key(id), |entry| widen(entry.0));
        entry.or_insert((hash, id)).get().1
    }
}

/// Seeded anew in each process, so that no file can be made to collide.
#[derive(Default)]
pub(super) struct Hasher(foldhash::fast::RandomState);

impl Hasher {
    #[inline]
    pub fn hash(&self, key: &[u8]) -> u32 {
        (self.wide(key) >> 16) as u32
    }

    #[inline]
    pub fn wide(&self, key: &[u8]) -> u64 {
        let mut hasher = self.0.build_hasher();
        hasher.write(key);
        hasher.finish()
    }
}

#[derive(Default)]
pub(super) struct Interner {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    table: IdTable,
    hasher: Hasher,
}

impl Interner {
    /// With room for this many bytes of keys.
    pub fn with_room(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), ..Self::default() }
    }

    #[inline]
    pub fn intern(&mut self, key: &[u8]) -> u32 {
        let (next, bytes, ends) = (self.len() as u32, &self.bytes, &self.ends);
        let id = self.table.find_or_insert(self.hasher.hash(key), next, |id| nth(bytes, ends, id) == key);
        if id == next { self.push_unshared(key) } else { id }
    }

    #[inline]
    pub fn find(&self, key: &[u8]) -> Option<u32> {
        self.table.find(self.hasher.hash(key), |id| self.get(id) == key)
    }

    /// Stores `key` under an id that `intern` never gives.
    pub fn push_unshared(&mut self, key: &[u8]) -> u32 {
        self.bytes.extend_from_slice(key);
        self.ends.push(self.bytes.len());
        self.len() as u32 - 1
    }

    pub fn get(&self, id: u32) -> &[u8] {
        nth(&self.bytes, &self.ends, id)
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }
}

#[inline]
fn nth<'a>(bytes: &'a [u8], ends: &[usize], id: u32) -> &'a [u8] {
    let start = id.checked_sub(1).map_or(0, |previous| ends[previous as usize]);
    &bytes[start..ends[id as usize]]
}
