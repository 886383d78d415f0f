//! Compares the graphs that two files hold beside the ones that are open.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Delta, Diff, OtherGraph, compare_graphs, joined, note};
use crate::format::{self, Model, OpenError, OpenOptions};
use crate::task::Cancelled;

/// Opening one walks past all the others, so there is a limit.
const MOST_GRAPHS: usize = 64;

/// Two graphs that stand for each other, by their positions in their files.
struct GraphPair {
    label: String,
    positions: [usize; 2],
}

/// The positions of all items but the open one, by the item and the number of equal ones before it.
fn keyed<T: Ord + Clone>(items: impl Iterator<Item = T>, open: usize) -> BTreeMap<(T, usize), usize> {
    let mut counts = BTreeMap::<T, usize>::new();
    let others = items.enumerate().filter(|(position, _)| *position != open);
    let with_count = |(position, item): (usize, T)| {
        let count = counts.entry(item.clone()).or_default();
        *count += 1;
        ((item, *count), position)
    };
    others.map(with_count).collect()
}

/// Meta graphs go by their tags. One without a partner shows as a difference in the tags.
fn meta_graph_pairs(models: [&Model; 2]) -> Vec<GraphPair> {
    let by_tags = models.map(|model| {
        let tags = super::metadata::sorted_tags(model).into_iter();
        keyed(tags, model.meta_graph_index().unwrap_or(0))
    });
    let pair = |((tags, _), [old, new]): ((Vec<&str>, usize), [Option<usize>; 2])| {
        Some(GraphPair { label: format!("meta graph tagged '{}'", tags.join(",")), positions: [old?, new?] })
    };
    joined(by_tags).filter_map(pair).collect()
}

/// The graphs of an event file, a dump or a TensorFlow.js model go by their labels.
fn numbered_pairs(models: [&Model; 2], diff: &mut Diff) -> Vec<GraphPair> {
    let mut pairs = Vec::new();
    if models[0].format != models[1].format {
        diff.both_have("the other graphs", models, |model| model.graphs.len() > 1);
        return pairs;
    }
    for ((label, _), positions) in joined(models.map(|model| keyed(model.graphs.iter(), model.graph_index))) {
        if let [Some(old), Some(new)] = positions {
            pairs.push(GraphPair { label: format!("graph {}, {label}", old + 1), positions: [old, new] });
        } else {
            let sides = positions.map(|position| position.map(|_| label.clone()));
            note(&mut diff.model, || "another graph".into(), Delta::of("", sides));
        }
    }
    pairs
}

fn compare_each(
    pairs: Vec<GraphPair>,
    open: impl Fn(usize, usize) -> Result<Model, OpenError>,
    options: &OpenOptions,
    diff: &mut Diff,
) -> Result<(), Cancelled> {
    if pairs.len() > MOST_GRAPHS {
        diff.note_unread(format!("{} other graphs; the limit is {MOST_GRAPHS}", pairs.len()));
        return Ok(());
    }
    for GraphPair { label, positions } in pairs {
        let mut found = match [0, 1].map(|side| open(side, positions[side])) {
            [Ok(old), Ok(new)] => compare_graphs([&Arc::new(old), &Arc::new(new)], false, &options.task)?,
            [Err(error), _] | [_, Err(error)] => {
                options.task.advance(0)?;
                diff.note_unread(format!("the {label}: {error}"));
                continue;
            }
        };
        diff.is_incomplete |= found.is_incomplete;
        diff.not_compared.extend(found.not_compared.drain(..).map(|what| format!("in the {label}, {what}")));
        if !found.is_empty() {
            diff.other_graphs.push(OtherGraph { label, diff: found });
        }
    }
    Ok(())
}

/// Adds the differences in the graphs that are not open, unless `options` picks one graph.
pub fn compare_other_graphs(
    models: [&Model; 2],
    options: &OpenOptions,
    diff: &mut Diff,
) -> Result<(), Cancelled> {
    let has_meta_graphs = |model: &Model| model.tag_sets.len() > 1;
    if options.tags.is_none() && models.iter().all(|model| !model.tag_sets.is_empty()) {
        let open = |side: usize, position| models[side].meta_graph_at(position);
        compare_each(meta_graph_pairs(models), open, options, diff)?;
    } else if models.into_iter().any(has_meta_graphs) {
        diff.not_compared.push("the other meta graphs".into());
    }
    if options.graph.is_none() {
        let open = |side: usize, position: usize| {
            format::open(&models[side].path, &OpenOptions { graph: Some(position + 1), ..options.clone() })
        };
        compare_each(numbered_pairs(models, diff), open, options, diff)?;
    }
    Ok(())
}
