//! Gives each distinct combination of op, device and attrs one id.

use super::KindId;
use super::interner::Interner;
use crate::proto::field::{map_entry, node_def};
use crate::proto::wire;

/// Beyond this many spellings, the graph does not repeat itself enough to remember more.
const MOST_SPELLINGS: usize = 1 << 15;
/// Longer ones are calls with long lists of dtypes, which seldom repeat.
const LONGEST_SPELLING: usize = 512;

/// Each kind is a serialized NodeDef with only its op, its device and its attrs in order.
pub(super) struct KindTable {
    pub kinds: Interner,
    /// Writers put attrs in any order. Most nodes repeat a spelling, and then need no sorting.
    spellings: Interner,
    spelled: Vec<KindId>,
    sorted: Vec<u8>,
}

impl KindTable {
    /// For a graph of about this many nodes.
    pub fn new(nodes: usize) -> Self {
        let kinds = Interner::with_room(nodes * 8);
        Self { kinds, spellings: Interner::default(), spelled: Vec::new(), sorted: Vec::new() }
    }

    /// The kind with these fields, in whatever order they come.
    #[inline]
    pub fn shared(&mut self, fields: &[u8]) -> KindId {
        let is_short = fields.len() <= LONGEST_SPELLING;
        if let Some(spelling) = is_short.then(|| self.spellings.find(fields)).flatten() {
            return self.spelled[spelling as usize];
        }
        self.sort(fields);
        let known = self.kinds.len();
        let kind = KindId(self.kinds.intern(&self.sorted));
        // Many kinds, such as those of variables, occur only once.
        if kind.index() < known && is_short && self.spelled.len() < MOST_SPELLINGS {
            self.spellings.intern(fields);
            self.spelled.push(kind);
        }
        kind
    }

    /// A kind that no other node will get.
    pub fn unshared(&mut self, fields: &[u8]) -> KindId {
        self.sort(fields);
        KindId(self.kinds.push_unshared(&self.sorted))
    }

    fn sort(&mut self, fields: &[u8]) {
        let keyed = wire::fields(fields).flatten().map(|field| {
            let key = (field.number == node_def::ATTR)
                .then(|| wire::last_body(field.body, map_entry::KEY))
                .flatten();
            ((field.number, key.map(|key| (key.len(), key))), field.raw)
        });
        let mut keyed: smallvec::SmallVec<_, 16> = keyed.collect();
        // The sort is stable, so a repeated key still wins last.
        keyed.sort_by_key(|field| field.0);
        self.sorted.clear();
        keyed.iter().for_each(|field| self.sorted.extend_from_slice(field.1));
    }
}
