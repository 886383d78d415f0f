//! Groups a long list of entries until it fits on a screen.

use super::entry::Tree;
use super::repeats::Row;
use super::{EntryId, EntryKind};

/// A longer list is grouped by its names.
const MOST_UNGROUPED: usize = 28;
/// No list is longer than this, but that of a repeat's copies.
pub(super) const MOST_ROWS: usize = 36;
/// Names are looked into for at most this many levels.
const DEEPEST: usize = 12;

pub(super) fn fit(tree: &mut Tree, rows: Vec<Row>) -> Vec<EntryId> {
    let ids: Vec<_> = rows.iter().map(|row| row.id).collect();
    // Gradients and the like stay in sight, unless they are all that there is.
    let (forward, asides): (Vec<_>, Vec<_>) = ids.iter().partition(|&&id| !tree[id].traits.is_aside);
    if forward.is_empty() {
        return fit_list(tree, asides, 0);
    }
    [fit_list(tree, forward, 0), asides].concat()
}

fn fit_list(tree: &mut Tree, mut ids: Vec<EntryId>, depth: usize) -> Vec<EntryId> {
    if ids.len() > MOST_UNGROUPED && depth < DEEPEST {
        let stems = stems(tree, &ids);
        ids = merge(tree, &ids, depth, |_, index| stems[index].is_some() && stems[index] == stems[index - 1]);
    }
    if depth < DEEPEST {
        ids = merge_weightless(tree, &ids, depth);
    }
    if ids.len() > MOST_ROWS && depth < DEEPEST {
        // A stage starts where the picture shrinks or grows.
        let stands_alone = |tree: &Tree, id: EntryId| tree[id].traits.is_input || tree[id].traits.has_repeat;
        let list = ids.clone();
        ids = merge(tree, &list, depth, |tree, index| {
            let (before, own) = (&tree[list[index - 1]], &tree[list[index]]);
            !(stands_alone(tree, list[index - 1])
                || stands_alone(tree, list[index])
                || before.has_result
                || own.traits.shrinks
                || own.traits.enlarges)
        });
    }
    while ids.len() > MOST_ROWS {
        let size = ids.len().div_ceil(MOST_ROWS).min(MOST_ROWS);
        ids = ids.chunks(size).map(|chunk| tree.sequence(chunk)).collect();
    }
    ids
}

/// Makes one entry of each long run that has no weights, such as a loss or a decoder of boxes.
fn merge_weightless(tree: &mut Tree, ids: &[EntryId], depth: usize) -> Vec<EntryId> {
    const SHORTEST_RUN: usize = 4;
    if ids.iter().all(|&id| tree[id].traits.main_parts == 0) {
        return ids.to_vec();
    }
    let is_light = |id: &EntryId| tree[*id].traits.main_parts == 0 && !tree[*id].traits.is_input;
    let mut joins = Vec::with_capacity(ids.len());
    for run in ids.chunk_by(|a, b| is_light(a) && is_light(b)) {
        joins.extend((0..run.len()).map(|index| index > 0 && run.len() >= SHORTEST_RUN));
    }
    merge(tree, ids, depth, |_, index| joins[index])
}

/// Makes one entry of each run in which `joins` holds for every position but the first.
fn merge(
    tree: &mut Tree,
    ids: &[EntryId],
    depth: usize,
    joins: impl Fn(&Tree, usize) -> bool,
) -> Vec<EntryId> {
    let mut starts: Vec<_> = (0..ids.len()).filter(|&index| index == 0 || !joins(tree, index)).collect();
    if starts.len() == 1 {
        return ids.to_vec();
    }
    starts.push(ids.len());
    let run = |&[start, end]: &[usize; 2]| {
        if end == start + 1 {
            return ids[start];
        }
        let children = fit_list(tree, ids[start..end].to_vec(), depth + 1);
        tree.sequence(&children)
    };
    starts.array_windows().map(run).collect()
}

/// The first part of a name that can stand for a stage: `encoder` of `encoder/dense`, `block2a` of `block2a_conv`.
fn stem(name: &str) -> Option<&str> {
    if let Some((scope, _)) = name.split_once('/') {
        return Some(scope);
    }
    let digit = name.find(|c: char| c.is_ascii_digit())?;
    let stem = &name[..digit + name[digit..].find('_')?];
    // Keras numbers its own names, such as `conv2d_7`, at the end.
    name[stem.len() + 1..].contains(|c: char| c.is_alphabetic()).then_some(stem)
}

/// The stem that all of each entry's layers seem to have, after the scopes that every entry is in.
fn stems<'l>(tree: &Tree<'l>, ids: &[EntryId]) -> Vec<Option<&'l str>> {
    let layers = tree.layers;
    let ends = |id: EntryId| [tree[id].first, tree[id].last].map(|layer| &*layers[layer.index()].name);
    let named = ids.iter().filter(|&&id| !tree[id].traits.is_input).flat_map(|&id| ends(id));
    let shared = named.reduce(|shared, name| super::names::common_start(shared, name)).unwrap_or_default();
    let shared = shared.rfind('/').map_or(0, |slash| slash + 1);
    let stem_of = |&id: &EntryId| {
        let [first, last] = ends(id).map(|name| name.get(shared..).and_then(stem));
        let is_plain = !tree[id].traits.is_input
            && (first.is_none_or(|stem| ends(id)[0][shared + stem.len()..].starts_with('/'))
                || !matches!(tree[id].kind, EntryKind::Repeat { .. }));
        first.filter(|_| first == last && is_plain)
    };
    let mut stems: Vec<_> = ids.iter().map(stem_of).collect();
    // An input that only the middle of a stage takes does not end it.
    for index in (1..ids.len().saturating_sub(1)).filter(|&index| tree[ids[index]].traits.is_input) {
        stems[index] = stems[index - 1].filter(|_| stems[index - 1] == stems[index + 1]);
    }
    stems
}
