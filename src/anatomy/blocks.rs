//! Finds blocks: stretches of layers with one way in and one way out.
//!
//! Each join is followed back to the nearest layer that all its inputs come from, its dominator. What lies
//! between is a block if nothing else reads from it. A long skip, as in a U-Net, makes none.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use super::entry::Tree;
use super::lists::{Lists, reading_order};
use super::parts::Part;
use super::{Block, Entry, EntryId, EntryKind, Join, Layer, LayerKind, Shortcut, fold, repeats};
use crate::catalog::{Category, Class, Operator};

/// A block has at most this many entries, and this many layers with weights.
const MOST_MEMBERS: usize = 64;
const MOST_MAIN_PARTS: u32 = 16;

type Ids = SmallVec<EntryId, 4>;

/// The graph of the entries that are in no other yet.
struct Outer<'l> {
    tree: Tree<'l>,
    /// By entry: the one that it was put in, or itself.
    parents: Vec<EntryId>,
    /// By entry: what feeds it. Some of that may have been put in other entries since.
    inputs: Vec<Ids>,
    /// By layer.
    consumers: Lists,
    /// By layer: the longest way from an input.
    depths: Vec<u32>,
}

/// The tree's entries, and its top.
pub(super) fn arrange(layers: &[Layer]) -> (Vec<Entry>, Vec<EntryId>) {
    let edges =
        layers.iter().zip(0..).flat_map(|(layer, id)| layer.inputs.iter().map(move |input| (input.0, id)));
    let mut depths = Vec::with_capacity(layers.len());
    for layer in layers {
        depths.push(layer.inputs.iter().map(|input| depths[input.index()] + 1).max().unwrap_or(0));
    }
    let mut outer = Outer {
        tree: Tree::new(layers),
        parents: (0..layers.len() as u32).map(EntryId).collect(),
        inputs: layers.iter().map(|layer| layer.inputs.iter().map(|&input| input.into()).collect()).collect(),
        consumers: Lists::new(layers.len(), edges),
        depths,
    };
    let ids = (0..layers.len() as u32).map(EntryId);
    ids.clone().for_each(|layer| outer.fuse(layer));
    ids.for_each(|layer| _ = outer.close_block(layer));
    let rows = outer.in_order();
    let mut tree = outer.tree;
    let rows = repeats::fold_repeats(&mut tree, rows);
    repeats::fold_within_blocks(&mut tree);
    let rows = fold::fit(&mut tree, rows);
    (tree.entries, rows)
}

impl Outer<'_> {
    fn outermost(&self, id: EntryId) -> EntryId {
        std::iter::successors(Some(id), |&id| Some(self.parents[id.index()]).filter(|&parent| parent != id))
            .last()
            .unwrap_or(id)
    }

    fn inputs(&self, id: EntryId) -> Ids {
        let mut inputs: Ids = self.inputs[id.index()].iter().map(|&input| self.outermost(input)).collect();
        inputs.sort_unstable();
        inputs.dedup();
        inputs
    }

    /// Only an entry's last layer is read from outside it.
    fn consumers(&self, id: EntryId) -> impl Iterator<Item = EntryId> {
        self.consumers.get(self.tree[id].last.index()).iter().map(|&layer| self.outermost(EntryId(layer)))
    }

    fn feeds_only(&self, id: EntryId, test: impl Fn(EntryId) -> bool) -> bool {
        let entry = &self.tree[id];
        !entry.traits.is_input && !entry.has_result && self.consumers(id).all(test)
    }

    fn depth(&self, id: EntryId) -> u32 {
        self.depths[self.tree[id].last.index()]
    }

    fn wrap(&mut self, kind: EntryKind, children: &[EntryId], members: &[EntryId]) -> EntryId {
        let inputs = members.iter().flat_map(|&member| self.inputs(member));
        let inputs = inputs.filter(|input| !members.contains(input)).collect();
        let id = self.tree.add(kind, children);
        self.inputs.push(inputs);
        self.parents.push(id);
        members.iter().for_each(|member| self.parents[member.index()] = id);
        id
    }

    /// Puts a norm or an activation with the weights before it, and padding with the weights after it.
    fn fuse(&mut self, layer: EntryId) {
        let [before] = self.inputs(layer)[..] else { return };
        let (own, other) = (self.tree[layer].traits, self.tree[before].traits);
        let is_padding =
            other.is_finish && other.signature == 0 && self.tree[before].kind == EntryKind::Layer;
        let belongs =
            (own.is_finish && own.signature != 0 && other.main_parts > 0) || (is_padding && !own.is_finish);
        if !belongs || !self.feeds_only(before, |consumer| consumer == layer) {
            return;
        }
        if self.tree[before].kind == EntryKind::Sequence {
            self.tree.append(before, layer);
            self.parents[layer.index()] = before;
        } else {
            self.wrap(EntryKind::Sequence, &[before, layer], &[before, layer]);
        }
    }

    /// Makes a block of what leads to a layer, if that is a join and the block is a sound one.
    fn close_block(&mut self, layer: EntryId) -> Option<()> {
        let join = self.outermost(layer);
        let branches = self.inputs(join);
        if self.tree.layers[layer.index()].inputs.len() < 2 || !(2..=32).contains(&branches.len()) {
            return None;
        }
        // A mask, or an encoder's memory, may reach the join from far away.
        let (fork, mut members) = self.find_fork(join, &branches).or_else(|| {
            let farthest = *branches.iter().min_by_key(|&&branch| self.depth(branch))?;
            let nearer: Ids = branches.iter().copied().filter(|&branch| branch != farthest).collect();
            self.find_fork(join, &nearer).filter(|_| nearer.len() > 1)
        })?;
        self.add_side_inputs(fork, &mut members);
        let traits = members.iter().map(|&member| self.tree[member].traits);
        let is_hourglass = traits.clone().any(|own| own.shrinks) && traits.clone().any(|own| own.enlarges);
        let is_block = |member: &&EntryId| {
            matches!(self.tree[**member].kind, EntryKind::Block(Block { join: Join::Add, .. }))
        };
        if is_hourglass
            || traits.map(|own| own.main_parts).sum::<u32>() > MOST_MAIN_PARTS
            || members.iter().filter(is_block).count() > 1
        {
            return None;
        }
        let block = Block {
            join: join_of(&self.tree.layers[layer.index()]),
            branches: branches.len(),
            shortcut: self.shortcut(fork, &branches),
        };
        // The two products of attention make one block.
        let opened = |member: &EntryId| match self.tree[*member].kind {
            EntryKind::Block(inner) if inner.join == Join::Product && block.join == Join::Product => {
                self.tree[*member].children.clone()
            }
            _ => Ids::from([*member]),
        };
        let mut children: Vec<_> = members.iter().flat_map(opened).collect();
        children.sort_unstable_by_key(|&child| self.tree[child].last);
        self.wrap(EntryKind::Block(block), &children, &members);
        Some(())
    }

    /// The nearest entry that every one of `branches` comes from, and all between it and `join`, with `join`.
    fn find_fork(&self, join: EntryId, branches: &[EntryId]) -> Option<(EntryId, Vec<EntryId>)> {
        let all = (1u64 << branches.len()) - 1;
        // By depth: each entry that is yet to be looked at, and which branches come from it.
        let mut frontier: BTreeMap<_, u64> =
            branches.iter().zip(0..).map(|(&id, bit)| ((self.depth(id), id), 1 << bit)).collect();
        let (mut members, mut outsiders) = (vec![join], Vec::new());
        let fork = loop {
            let ((_, id), reach) =
                frontier.pop_last().filter(|_| members.len() + outsiders.len() < MOST_MEMBERS)?;
            if reach == all {
                break id;
            } else if self.feeds_only(id, |consumer| members.contains(&consumer)) {
                members.push(id);
                self.inputs(id)
                    .into_iter()
                    .for_each(|input| *frontier.entry((self.depth(input), input)).or_default() |= reach);
            } else {
                outsiders.push(id);
            }
        };
        outsiders
            .extend(frontier.into_keys().map(|(_, id)| id).filter(|&id| self.depth(id) > self.depth(fork)));
        (outsiders.is_empty() || !self.leads_to_any(fork, &outsiders)).then_some((fork, members))
    }

    /// Whether any of `targets` comes from `fork`, or that is too far to tell.
    fn leads_to_any(&self, fork: EntryId, targets: &[EntryId]) -> bool {
        let deepest = targets.iter().map(|&target| self.depth(target)).max().unwrap_or(0);
        let (mut seen, mut pending) = (BTreeSet::new(), vec![fork]);
        while let Some(id) = pending.pop() {
            for consumer in self.consumers(id).filter(|&consumer| self.depth(consumer) <= deepest) {
                if targets.contains(&consumer) || seen.len() > 4 * MOST_MEMBERS {
                    return true;
                }
                pending.extend(seen.insert(consumer).then_some(consumer));
            }
        }
        false
    }

    /// Adds what prepares an input from elsewhere for this block alone, such as cross-attention's keys.
    fn add_side_inputs(&self, fork: EntryId, members: &mut Vec<EntryId>) {
        let sides: BTreeSet<_> = members.iter().flat_map(|&member| self.inputs(member)).collect();
        let is_shared = |id| self.consumers(id).nth(1).is_some();
        for side in sides.into_iter().filter(|side| *side != fork) {
            let is_own =
                !members.contains(&side) && self.feeds_only(side, |consumer| members.contains(&consumer));
            if is_own && matches!(self.inputs(side)[..], [source] if is_shared(source)) {
                members.push(side);
            }
        }
    }

    fn shortcut(&self, fork: EntryId, branches: &[EntryId]) -> Shortcut {
        let is_projection =
            |id: &&EntryId| self.inputs(**id)[..] == [fork] && self.tree[**id].traits.main_parts <= 1;
        // The wide half of a wide and deep model is no shortcut.
        let only_fits = |id: EntryId| {
            let mut parts = [self.tree[id].first, self.tree[id].last]
                .into_iter()
                .flat_map(|layer| &self.tree.layers[layer.index()].parts);
            parts.all(|part| {
                part.is_finish()
                    || matches!(part, Part::Convolution { .. } | Part::Dense { .. } | Part::Pool { .. })
            })
        };
        let weightless: Vec<_> =
            branches.iter().filter(|&&id| self.tree[id].traits.main_parts == 0).collect();
        match (&branches.iter().filter(is_projection).collect::<Vec<_>>()[..], &weightless[..]) {
            _ if branches.contains(&fork) => Shortcut::Direct,
            (&[&only], _) | (_, &[&only]) if branches.len() == 2 && only_fits(only) => {
                Shortcut::Projected(only)
            }
            _ => Shortcut::None,
        }
    }

    /// The outer entries, each with whether the one before it feeds it.
    fn in_order(&self) -> Vec<repeats::Row> {
        let mut ids: Vec<_> = (0..self.parents.len() as u32)
            .map(EntryId)
            .filter(|&id| self.parents[id.index()] == id)
            .collect();
        ids.sort_unstable_by_key(|&id| self.tree[id].last);
        let mut positions = vec![0; self.parents.len()];
        ids.iter().zip(0..).for_each(|(id, position)| positions[id.index()] = position);
        let edges = ids
            .iter()
            .zip(0..)
            .flat_map(|(&id, position)| self.inputs(id).into_iter().map(move |input| (input, position)));
        let edges = edges.map(|(input, position)| (positions[input.index()], position)).collect();
        let is_input = |position: u32| {
            self.tree.layers[self.tree[ids[position as usize]].last.index()].kind == LayerKind::Input
        };
        let mut previous = None;
        let row = |position: u32| {
            let id = ids[position as usize];
            let before = previous.replace(id).filter(|before| self.inputs(id).contains(before));
            repeats::Row {
                id,
                follows: before.is_some(),
                is_only_reader: before
                    .is_some_and(|before| self.feeds_only(before, |consumer| consumer == id)),
            }
        };
        reading_order(ids.len(), edges, is_input).into_iter().map(row).collect()
    }
}

fn join_of(layer: &Layer) -> Join {
    let join = |part: &Part| match part {
        Part::Join { class: Class::Operator(Operator::Add), .. } => Some(Join::Add),
        Part::Join { class: Class::Operator(Operator::Multiply), .. } => Some(Join::Multiply),
        Part::Join { category: Category::Concat, .. } => Some(Join::Concat),
        Part::Product => Some(Join::Product),
        _ => None,
    };
    layer.parts.iter().find_map(join).unwrap_or(Join::Other)
}
