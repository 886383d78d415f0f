//! Lists what a folding shows of a model, row by row.

use foldhash::{HashMap, HashSet};

use super::folding::Fold;
use super::{Folding, Item, Structure};
use crate::anatomy::{EntryId, LayerId, LoopId};

pub(super) const NO_ROW: u32 = u32::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RowKind {
    /// An item that is not open.
    Leaf,
    /// The top of an item's frame, and its foot.
    Top,
    Foot,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Row {
    pub item: Item,
    pub kind: RowKind,
    /// The top row of the frame that it is in.
    pub(super) frame: u32,
}

enum Step {
    Visit(Item),
    /// Ends frames until this many are left.
    Unwind(usize),
}

struct Lister<'a> {
    structure: &'a Structure,
    folding: &'a Folding,
    /// How many rows are enough.
    most: usize,
    rows: Vec<Row>,
    /// The top rows of the frames that have not ended.
    frames: Vec<u32>,
}

impl Lister<'_> {
    fn push(&mut self, item: Item, kind: RowKind) {
        self.rows.push(Row { item, kind, frame: self.frames.last().copied().unwrap_or(NO_ROW) });
        if kind == RowKind::Top {
            self.frames.push(self.rows.len() as u32 - 1);
        }
    }

    fn unwind(&mut self, depth: usize) {
        while self.frames.len() > depth
            && let Some(top) = self.frames.pop()
        {
            self.push(self.rows[top as usize].item, RowKind::Foot);
        }
    }

    /// Ends the frames of the loops that an item is not in, and starts those that it is.
    fn enter_loops(&mut self, item: Item) {
        let loops: Vec<_> = self.structure.loops_around(item).map(Item::Loop).collect();
        let has_ended = |top: &&u32| {
            let framed = self.rows[**top as usize].item;
            matches!(framed, Item::Loop(_)) && !loops.contains(&framed)
        };
        self.unwind(self.frames.len() - self.frames.iter().rev().take_while(has_ended).count());
        for own in loops.into_iter().rev() {
            if self.frames.iter().all(|&top| self.rows[top as usize].item != own) {
                self.push(own, RowKind::Top);
            }
        }
    }

    /// What an item directly holds.
    fn contents(&self, item: Item) -> Vec<Item> {
        let structure = self.structure;
        let children = |id| &structure.anatomy.entry(id).children[..];
        let entries = |ids: &[EntryId]| ids.iter().take(self.most).copied().map(Item::Entry).collect();
        match (item, structure.as_layer(item)) {
            (_, Some(layer)) => structure.ops.of(layer).take(self.most).map(Item::Op).collect(),
            (Item::Copies(id), _) => entries(&children(id)[1..]),
            (Item::Entry(id), _) if structure.anatomy.entry(id).repeat() > 1 => {
                vec![Item::Entry(children(id)[0]), structure.later_copies(id)]
            }
            (Item::Entry(id), _) => entries(children(id)),
            _ => Vec::new(),
        }
    }

    /// Some items, with whatever is open without a frame replaced by what it holds.
    fn spread(&self, mut pending: Vec<Item>) -> Vec<Item> {
        let mut shown = Vec::with_capacity(pending.len());
        pending.reverse();
        while let Some(item) = pending.pop().filter(|_| shown.len() < self.most) {
            match self.folding.fold(self.structure, item) {
                Fold::Bare => pending.extend(self.contents(item).into_iter().rev()),
                _ => shown.push(item),
            }
        }
        // A layer's ops come with each loop's together already.
        if !self.structure.ops.loops().is_empty() && !matches!(shown.first(), Some(Item::Op(_))) {
            gather_loops(self.structure, &mut shown);
        }
        shown
    }
}

/// Brings the items of each loop together, outer loops first, so that a loop needs only one frame.
fn gather_loops(structure: &Structure, items: &mut [Item]) {
    for depth in 0.. {
        let loop_of = |item: Item| {
            let loops = structure.loops_around(item);
            loops.clone().nth(loops.count().checked_sub(depth + 1)?)
        };
        let ends: HashMap<_, _> = (0..items.len()).filter_map(|at| Some((loop_of(items[at])?, at))).collect();
        if ends.is_empty() {
            return;
        }
        let mut start = 0;
        while start < items.len() {
            let own = loop_of(items[start]);
            let end = own.map_or(start, |own| ends[&own].max(start));
            own.into_iter().for_each(|own| gather(structure, own, &mut items[start..=end]));
            start = end + 1;
        }
    }
}

/// Moves the items that are not in a loop before it, or after it if it feeds them.
fn gather(structure: &Structure, own: LoopId, items: &mut [Item]) {
    let mut fed = HashSet::<LayerId>::default();
    let [mut before, mut inside, mut after] = [const { Vec::new() }; 3];
    for &item in &*items {
        let mut inputs = structure.layers(item).flat_map(|layer| &structure.anatomy.layer(layer).inputs);
        if structure.loops_around(item).any(|around| around == own) {
            inside.push(item);
        } else if inputs.any(|input| fed.contains(input)) {
            after.push(item);
        } else {
            before.push(item);
            continue;
        }
        fed.extend(structure.layers(item));
    }
    items.copy_from_slice(&[before, inside, after].concat());
}

/// The rows of some entries. They stop soon after there are `most`.
pub(super) fn rows(structure: &Structure, folding: &Folding, roots: &[EntryId], most: usize) -> Vec<Row> {
    let mut lister = Lister { structure, folding, most, rows: Vec::new(), frames: Vec::new() };
    let roots = lister.spread(roots.iter().copied().map(Item::Entry).collect());
    let mut pending: Vec<_> = roots.into_iter().rev().map(Step::Visit).collect();
    while let Some(step) = pending.pop().filter(|_| lister.rows.len() < most) {
        match step {
            Step::Unwind(depth) => lister.unwind(depth),
            Step::Visit(item) if folding.fold(structure, item) == Fold::Framed => {
                lister.enter_loops(item);
                pending.push(Step::Unwind(lister.frames.len()));
                lister.push(item, RowKind::Top);
                pending.extend(lister.spread(lister.contents(item)).into_iter().rev().map(Step::Visit));
            }
            Step::Visit(item) => {
                lister.enter_loops(item);
                lister.push(item, RowKind::Leaf);
            }
        }
    }
    lister.unwind(0);
    lister.rows
}
