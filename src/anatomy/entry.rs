//! The nodes of the anatomy's tree.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use smallvec::SmallVec;

use super::parts::Part;
use super::{Layer, LayerId, LayerKind, Totals};

/// Identifies an [`Entry`] within one anatomy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EntryId(pub(super) u32);

impl EntryId {
    /// A number that no other entry has. The numbers are small.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl From<LayerId> for EntryId {
    fn from(layer: LayerId) -> Self {
        Self(layer.0)
    }
}

/// How the branches of a block come together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Join {
    /// They are added, as in a residual block.
    Add,
    /// They are put side by side.
    Concat,
    /// One scales the other.
    Multiply,
    /// In a matrix product, as in attention.
    Product,
    /// In some other way.
    Other,
}

/// The way around a block's main branch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shortcut {
    /// There is none: every branch does work of its own.
    None,
    /// The block's input goes straight to its join.
    Direct,
    /// It goes through this one entry, which fits it to the main branch.
    Projected(EntryId),
}

/// Branches that part at one tensor and come together again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block {
    /// How they come together.
    pub join: Join,
    /// How many arrive there.
    pub branches: usize,
    /// The way around.
    pub shortcut: Shortcut,
}

/// What an entry is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    /// One layer, whose id is [`Entry::first`].
    Layer,
    /// Entries that follow one another.
    Sequence,
    /// Entries that part and come together again.
    Block(Block),
    /// Entries with the same ops and wiring. Their widths may differ.
    Repeat {
        /// Whether they stand side by side, rather than each feeding the next.
        is_parallel: bool,
    },
}

/// A layer, or several that belong together.
#[derive(Debug, Clone)]
pub struct Entry {
    /// What it is.
    pub kind: EntryKind,
    /// What it holds, in order. Those of a repeat are its copies.
    pub children: SmallVec<EntryId, 4>,
    /// Its first layer.
    pub first: LayerId,
    /// Its last layer, whose output is the entry's.
    pub last: LayerId,
    /// How many layers it has.
    pub layer_count: u32,
    /// What its layers store and compute.
    pub totals: Totals,
    /// Whether it gives one of the model's results.
    pub has_result: bool,
    pub(super) traits: Traits,
}

/// What decides how an entry is grouped with others.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Traits {
    pub signature: u64,
    /// How many of its parts apply weights.
    pub main_parts: u32,
    pub is_input: bool,
    pub is_aside: bool,
    /// Whether it only finishes what comes before it, as an activation does.
    pub is_finish: bool,
    pub shrinks: bool,
    pub enlarges: bool,
    pub has_repeat: bool,
}

impl Entry {
    /// How many copies it stands for.
    pub fn repeat(&self) -> usize {
        if let EntryKind::Repeat { .. } = self.kind { self.children.len() } else { 1 }
    }
}

/// The entries, as they are made.
pub(super) struct Tree<'l> {
    pub layers: &'l [Layer],
    pub entries: Vec<Entry>,
}

impl std::ops::Index<EntryId> for Tree<'_> {
    type Output = Entry;

    fn index(&self, id: EntryId) -> &Entry {
        &self.entries[id.index()]
    }
}

impl<'l> Tree<'l> {
    /// An entry for each layer.
    pub fn new(layers: &'l [Layer]) -> Self {
        let entry = |(layer, id): (&Layer, u32)| Entry {
            kind: EntryKind::Layer,
            children: SmallVec::new(),
            first: LayerId(id),
            last: LayerId(id),
            layer_count: 1,
            totals: layer.totals,
            has_result: !layer.results.is_empty(),
            traits: Traits {
                signature: layer.signature,
                main_parts: layer.parts.iter().filter(|part| part.is_main()).count() as u32,
                is_input: layer.kind == LayerKind::Input,
                is_aside: layer.kind == LayerKind::Aside,
                is_finish: layer.inputs.len() == 1 && layer.parts.iter().all(Part::is_finish),
                shrinks: layer.parts.iter().any(Part::shrinks),
                enlarges: layer.parts.iter().any(Part::enlarges),
                has_repeat: false,
            },
        };
        Self { layers, entries: layers.iter().zip(0..).map(entry).collect() }
    }

    /// A new entry around some others, of which there is at least one.
    pub fn add(&mut self, kind: EntryKind, children: &[EntryId]) -> EntryId {
        let is_repeat = matches!(kind, EntryKind::Repeat { .. });
        let first = &self[children[0]];
        let mut entry = Entry {
            kind,
            children: SmallVec::new(),
            layer_count: 0,
            totals: Totals::default(),
            has_result: false,
            traits: Traits {
                is_finish: true,
                is_input: true,
                is_aside: true,
                has_repeat: is_repeat,
                ..Traits::default()
            },
            ..*first
        };
        entry.traits.signature = match kind {
            EntryKind::Block(block) => FixedState::default().hash_one((
                block.join,
                block.branches,
                block.shortcut == Shortcut::Direct,
            )),
            _ => u64::from(is_repeat),
        };
        self.entries.push(entry);
        let id = EntryId(self.entries.len() as u32 - 1);
        children.iter().for_each(|&child| self.append(id, child));
        id
    }

    /// Puts `child` at the end of `parent`.
    pub fn append(&mut self, parent: EntryId, child: EntryId) {
        let Entry { last, layer_count, totals, has_result, traits, .. } = self[child];
        let parent = &mut self.entries[parent.index()];
        parent.children.push(child);
        parent.last = last;
        parent.layer_count += layer_count;
        parent.totals += totals;
        parent.has_result |= has_result;
        let own = &mut parent.traits;
        // Layout comes and goes between copies, as padding does, and has a signature of 0.
        if traits.signature != 0 {
            own.signature = FixedState::default().hash_one((own.signature, traits.signature));
        }
        own.main_parts += traits.main_parts;
        own.is_input &= traits.is_input;
        own.is_aside &= traits.is_aside;
        own.is_finish &= traits.is_finish;
        own.shrinks |= traits.shrinks;
        own.enlarges |= traits.enlarges;
        own.has_repeat |= traits.has_repeat;
    }

    /// One entry for some that follow one another.
    pub fn sequence(&mut self, children: &[EntryId]) -> EntryId {
        if let [only] = children { *only } else { self.add(EntryKind::Sequence, children) }
    }
}
