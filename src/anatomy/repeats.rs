//! Folds neighbouring entries, or runs of them, that have the same ops and wiring.

use super::entry::Tree;
use super::{EntryId, EntryKind};

/// A copy has at most this many entries, once the repeats within it are folded.
const LONGEST_PERIOD: usize = 16;
/// So many inputs keep a row each, even if what follows them is alike.
const MOST_INPUTS_SHOWN: usize = 6;

/// An entry in a list of them.
#[derive(Debug, Clone, Copy)]
pub(super) struct Row {
    pub id: EntryId,
    /// Whether the row before feeds it.
    pub follows: bool,
    /// Whether that row feeds nothing else.
    pub is_only_reader: bool,
}

/// Short periods go first, so that a stage is three copies of a block, rather than part of a pair of stages.
pub(super) fn fold_repeats(tree: &mut Tree, mut rows: Vec<Row>) -> Vec<Row> {
    for period in 1..=LONGEST_PERIOD {
        rows = fold_period(tree, rows, period);
    }
    attach_finishes(tree, &rows)
}

fn fold_period(tree: &mut Tree, rows: Vec<Row>, period: usize) -> Vec<Row> {
    if rows.len() < 2 * period {
        return rows;
    }
    let mut folded = Vec::with_capacity(rows.len());
    let mut start = 0;
    while start < rows.len() {
        let matches = |index: &usize| {
            let (own, later) = (rows[*index], rows[*index + period]);
            let traits = [own, later].map(|row| tree[row.id].traits);
            traits[0].signature == traits[1].signature
                && traits[0].is_input == traits[1].is_input
                && !traits[0].is_aside
                && !traits[1].is_aside
                && (*index == start || own.follows == later.follows)
        };
        let matched = (start..rows.len().saturating_sub(period)).take_while(matches).count();
        let run = &rows[start..rows.len().min(start + matched + period)];
        let count = run.len() / period;
        // Where there is a choice, a copy starts with its weights and ends with what finishes them.
        let mut starts = run.iter().take(run.len() % period + 1);
        let offset = starts.position(|row| !tree[row.id].traits.is_finish).unwrap_or(0);
        let mut copies = &run[offset..offset + count * period];
        if count > 2 && !is_worth_folding(tree, copies, period) {
            copies = &copies[..uniform_copies(tree, copies, period) * period];
        }
        if copies.len() < 2 * period || !is_worth_folding(tree, copies, period) {
            let skipped = if count < 2 { 1 } else { matched };
            folded.extend(&rows[start..start + skipped]);
            start += skipped;
            continue;
        }
        let copy = |rows: &[Row]| {
            let rows = attach_finishes(tree, rows);
            tree.sequence(&rows.iter().map(|row| row.id).collect::<Vec<_>>())
        };
        let children: Vec<_> = copies.chunks(period).map(copy).collect();
        folded.extend(&run[..offset]);
        let id = tree.add(EntryKind::Repeat { is_parallel: !copies[period].follows }, &children);
        folded.push(Row { id, ..copies[0] });
        start += offset + copies.len();
    }
    folded
}

/// How many of the first copies give the same shape.
fn uniform_copies(tree: &Tree, copies: &[Row], period: usize) -> usize {
    let shape = |copy: &[Row]| {
        tree.layers[tree[copy[period - 1].id].last.index()].main_output().map(|output| &output.shape)
    };
    copies.chunks(period).take_while(|copy| shape(copy) == shape(&copies[..period])).count()
}

/// Folds the repeats in each large block, such as one with a branch for each feature.
pub(super) fn fold_within_blocks(tree: &mut Tree) {
    const MOST_UNFOLDED: usize = 8;
    for index in 0..tree.entries.len() {
        let entry = &tree.entries[index];
        if matches!(entry.kind, EntryKind::Block(_)) && entry.children.len() > MOST_UNFOLDED {
            let mut previous = None;
            let row = |&id: &EntryId| {
                let inputs = &tree.layers[tree[id].first.index()].inputs;
                let follows = previous.replace(tree[id].last).is_some_and(|last| inputs.contains(&last));
                Row { id, follows, is_only_reader: false }
            };
            let rows = entry.children.iter().map(row).collect();
            let rows = fold_repeats(tree, rows);
            tree.entries[index].traits.has_repeat |= rows.iter().any(|row| tree[row.id].repeat() > 4);
            tree.entries[index].children = rows.iter().map(|row| row.id).collect();
        }
    }
}

/// Folding hides the copies' shapes, which say more than their likeness where they are few and plain.
fn is_worth_folding(tree: &Tree, copies: &[Row], period: usize) -> bool {
    let count = copies.len() / period;
    let entries = || copies[..period].iter().map(|row| &tree[row.id]);
    let is_uniform = uniform_copies(tree, copies, period) == count;
    let is_parallel = !copies[period].follows;
    // Ops that only rearrange have no signature to tell them apart by.
    let parts = |row: &Row| &tree.layers[tree[row.id].first.index()].parts;
    let is_layout = entries().all(|entry| entry.traits.signature == 0);
    if entries().all(|entry| entry.traits.is_input) {
        count > MOST_INPUTS_SHOWN
    } else if entries().any(|entry| entry.traits.is_input) && count <= MOST_INPUTS_SHOWN {
        false
    } else if is_layout {
        count >= 3 && copies.iter().zip(&copies[period..]).all(|(own, next)| parts(own) == parts(next))
    } else if entries().any(|entry| entry.traits.has_repeat) {
        is_uniform
    } else if entries().any(|entry| matches!(entry.kind, EntryKind::Block(_))) {
        period == 1 || is_uniform || !entries().any(|entry| entry.traits.shrinks)
    } else if entries().all(|entry| entry.traits.main_parts == 0) {
        count >= 3
    } else {
        is_uniform || count >= 5 || (is_parallel && count >= 3)
    }
}

/// Puts each activation or norm with the entry whose result it finishes.
fn attach_finishes(tree: &mut Tree, rows: &[Row]) -> Vec<Row> {
    let mut attached = Vec::<Row>::with_capacity(rows.len());
    for &row in rows {
        let is_finish = row.is_only_reader && tree[row.id].traits.is_finish;
        match attached.last_mut().filter(|_| is_finish).map(|before| (tree[before.id].kind, before)) {
            Some((EntryKind::Block(_) | EntryKind::Sequence, before)) => tree.append(before.id, row.id),
            Some((EntryKind::Layer, before)) => before.id = tree.sequence(&[before.id, row.id]),
            _ => attached.push(row),
        }
    }
    attached
}
