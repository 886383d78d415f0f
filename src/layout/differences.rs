//! The differences between two models, each placed at a node of the one that is drawn.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Outline, Overlay, Reading, Scale, Structure, Verdict};
use crate::diff::{Change, Delta, Diff, WeightChange};
use crate::format::Model;
use crate::graph::{Node, NodeId};
use crate::report::{Tone, thousands};
use crate::schema::format_float;
use crate::sort::SharedSort;

/// How many nodes around one that the drawn model lacks are tried as its place.
const FURTHEST_LOOK: usize = 200;

/// What has happened to a node, the least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fate {
    Reshaped = 1,
    Renamed,
    Added,
    Removed,
    Changed,
}

const FATES: Scale = Scale::Verdicts(&[
    Verdict { sign: "×", word: "shape", tone: Tone::Type },
    Verdict { sign: "→", word: "name", tone: Tone::Op },
    Verdict { sign: "+", word: "added", tone: Tone::Good },
    Verdict { sign: "-", word: "removed", tone: Tone::Error },
    Verdict { sign: "~", word: "changed", tone: Tone::Warning },
]);

/// One difference, with both of its sides.
#[derive(Debug)]
pub(crate) struct Difference {
    /// The node that it is about, or else the nearest that both models have.
    pub node: NodeId,
    /// What it is about.
    pub name: String,
    pub delta: Arc<Delta>,
    fate: Fate,
}

#[derive(Debug)]
pub(crate) struct Differences {
    /// Sorted by node.
    pub placed: Vec<Difference>,
    /// How many are about no node, as those in signatures are.
    pub unplaced: usize,
}

/// A function's name without the number that tracing gave it.
fn stem(function: &str) -> &str {
    function.trim_end_matches(|c: char| c.is_ascii_digit())
}

struct Placer<'a> {
    drawn: &'a Model,
    other: &'a Model,
    /// The drawn model's name for each node that the other calls something else.
    renamed: HashMap<&'a str, &'a str>,
    /// The keys of the drawn model's variables, by name.
    variables: HashMap<&'a str, &'a str>,
    found: Differences,
}

impl<'a> Placer<'a> {
    fn own(&self, name: &str) -> Option<NodeId> {
        let graph = &self.drawn.graph;
        let name = self.renamed.get(name).copied().unwrap_or(name);
        let renumbered = || {
            let (node, function) = name.rsplit_once('@')?;
            let alike = graph.functions().filter(|body| body.name().map(stem) == Some(stem(function)));
            alike.filter_map(|body| body.find(node)).next()
        };
        let variable = || self.drawn.nodes_of(self.variables.get(name)?).first().copied();
        graph.find_tensor(name).map(|found| found.0).or_else(renumbered).map(Node::id).or_else(variable)
    }

    /// The node that both models have which is nearest to one that only the other has. Consumers go first,
    /// since their inputs have changed in any case.
    fn nearest(&self, name: &str) -> Option<NodeId> {
        let graph = &self.other.graph;
        let mut pending = VecDeque::from([graph.find_tensor(name)?.0]);
        let mut seen = HashSet::default();
        while let Some(node) = pending.pop_front().filter(|_| seen.len() < FURTHEST_LOOK) {
            let around = node.consumers().iter().map(|edge| edge.node).chain(node.sources());
            for next in around.take(FURTHEST_LOOK).filter(|&next| seen.insert(next)).map(|id| graph.node(id))
            {
                if let Some(own) = self.own(&next.full_name()) {
                    return Some(own);
                }
                pending.push_back(next);
            }
        }
        None
    }

    fn place(&mut self, name: &str, delta: Arc<Delta>, fate: Fate) {
        let own = self.own(name).map(|node| (node, fate));
        match own.or_else(|| Some((self.nearest(name)?, Fate::Changed))) {
            Some((node, fate)) => self.found.placed.push(Difference { node, name: name.into(), delta, fate }),
            None => self.found.unplaced += 1,
        }
    }

    fn place_all(&mut self, changes: &[Change], fate: impl Fn(&Delta) -> Fate) {
        changes.iter().for_each(|change| self.place(&change.name, change.delta.clone(), fate(&change.delta)));
    }
}

fn fate_of_whole(delta: &Delta) -> Fate {
    match (&delta.before, &delta.after) {
        (None, _) => Fate::Added,
        (_, None) => Fate::Removed,
        _ => Fate::Changed,
    }
}

fn values_delta(change: &WeightChange) -> Delta {
    let [before, mut after] =
        [&change.before, &change.after].map(|side| side.as_ref().map(ToString::to_string));
    if let Some((after, elements)) = after.as_mut().zip(change.elements) {
        *after += &format!(", {} of {} differ", thousands(change.changed), thousands(elements));
        after.extend(change.max_change.map(|most| format!(", by up to {}", format_float(most, 3))));
    }
    Delta { part: "values".into(), before, after }
}

impl Differences {
    /// `drawn` says which of the older and the newer model is drawn.
    pub fn new(diff: &Diff, models: [&Model; 2], drawn: usize) -> Self {
        let names = diff.renamed.iter().map(|renamed| [&*renamed.before, &*renamed.after]);
        let unplaced =
            [&diff.model, &diff.signatures, &diff.functions].iter().map(|all| all.len()).sum::<usize>();
        let mut placer = Placer {
            drawn: models[drawn],
            other: models[1 - drawn],
            renamed: names.clone().map(|names| (names[1 - drawn], names[drawn])).collect(),
            variables: models[drawn].variables().iter().map(|own| (&*own.name, &*own.key)).collect(),
            found: Self { placed: Vec::new(), unplaced: unplaced + diff.other_graphs.len() },
        };
        placer.place_all(&diff.nodes, fate_of_whole);
        for [before, after] in names {
            let delta = Delta { part: "name".into(), before: Some(before.into()), after: Some(after.into()) };
            placer.place([before, after][1 - drawn], delta.into(), Fate::Renamed);
        }
        placer.place_all(&diff.attrs, |_| Fate::Changed);
        placer.place_all(&diff.edges, |_| Fate::Changed);
        placer.place_all(&diff.shapes, |_| Fate::Reshaped);
        for change in diff.weights.iter().chain(&diff.dumps) {
            let delta = values_delta(change);
            let fate = fate_of_whole(&delta);
            placer.place(&change.name, delta.into(), fate);
        }
        let mut found = placer.found;
        found.placed.shared_sort_by_key(|own| own.node);
        found
    }

    pub fn at(&self, node: NodeId) -> &[Difference] {
        let rest = &self.placed[self.placed.partition_point(|own| own.node < node)..];
        &rest[..rest.partition_point(|own| own.node == node)]
    }

    pub fn overlay(&self, outline: &Outline, structure: &Structure) -> Overlay {
        let readings = self.placed.iter().map(|own| (own.node, Reading::from(own.fate as u64)));
        // A layer that has only gained or lost some nodes is still there.
        let judge = |layer, reading: Reading| {
            let has_same_fate =
                |op| self.at(structure.ops.get(op).node).iter().any(|own| own.fate as u64 == reading.amount);
            let is_whole_fate =
                [Fate::Added, Fate::Removed].map(|fate| fate as u64).contains(&reading.amount);
            let is_partial = is_whole_fate && !structure.ops.of(layer).all(has_same_fate);
            if is_partial { Reading::from(Fate::Changed as u64) } else { reading }
        };
        Overlay::of_nodes("difference", FATES, outline, structure, readings, judge)
    }
}
