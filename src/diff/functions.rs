//! Pairs the functions of two libraries: by where they are called, and those left over by the stem
//! of their name.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::bodies::Comparer;
use super::identity::{KindHashes, hash, stem};
use super::{Delta, note};
use crate::graph::{Body, BodyId, Graph};
use crate::report::counted;
use crate::sort::SharedSort;
use crate::task::Cancelled;

/// For each body, a hash of its nodes and of the functions that it calls, to some depth.
fn fingerprints(graph: &Graph, calls: &[Vec<BodyId>], kind_hashes: &KindHashes) -> Vec<u64> {
    const DEPTH: usize = 8;
    let own = graph.functions().map(|body| {
        let nodes = body.nodes().map(|node| hash((node.name(), kind_hashes.of(node.kind()).content)));
        hash((body.arguments().len(), nodes.fold(0, u64::wrapping_add)))
    });
    let mut prints: Vec<_> = std::iter::once(0).chain(own).collect();
    for _ in 0..DEPTH {
        let below =
            |callees: &[BodyId]| callees.iter().map(|id| prints[id.index()]).fold(0, u64::wrapping_add);
        prints = prints.iter().zip(calls).map(|(print, callees)| hash((print, below(callees)))).collect();
    }
    prints
}

/// A function's serial number, which tells the order in which functions were traced.
fn serial(body: Body) -> Option<u64> {
    body.name()?.rsplit('_').find_map(|part| part.parse().ok())
}

struct Pairer<'a, 'g> {
    comparer: &'a mut Comparer<'g>,
    graphs: [&'g Graph; 2],
    compared: HashSet<[BodyId; 2]>,
    is_paired: [Vec<bool>; 2],
}

impl<'g> Pairer<'_, 'g> {
    /// Compares the pairs that calls have shown, and those that they show in turn.
    fn follow_calls(&mut self) -> Result<(), Cancelled> {
        while let Some(ids) = self.comparer.callees.pop() {
            // A function may stand for several, but comparing all with all would never end.
            let is_new =
                [0, 1].map(|side| !std::mem::replace(&mut self.is_paired[side][ids[side].index()], true));
            let has_room = self.compared.len() < 4 * (self.is_paired[0].len() + self.is_paired[1].len());
            if (is_new.contains(&true) || has_room) && self.compared.insert(ids) {
                self.comparer.bodies([0, 1].map(|side| self.graphs[side].body(ids[side])))?;
            } else if !self.compared.contains(&ids) {
                let [old, new] =
                    [0, 1].map(|side| self.graphs[side].body(ids[side]).name().unwrap_or_default());
                self.comparer
                    .diff
                    .note_unread(format!("the functions {old} and {new}, since the calls are too tangled"));
            }
        }
        Ok(())
    }

    fn unpaired(&self, side: usize) -> impl Iterator<Item = Body<'g>> + '_ {
        self.graphs[side].functions().filter(move |body| !self.is_paired[side][body.id().index()])
    }

    /// Pairs off the functions with one stem and `key`, in the order in which they were traced.
    fn pair_alike(&mut self, key: impl Fn(usize, Body) -> Option<u64>) -> Result<(), Cancelled> {
        let mut groups = BTreeMap::<_, [Vec<Body>; 2]>::new();
        for side in [0, 1] {
            for body in self.unpaired(side) {
                if let Some(key) = key(side, body) {
                    groups.entry((stem(body.name().unwrap_or_default()), key)).or_default()[side].push(body);
                }
            }
        }
        for mut sides in groups.into_values() {
            sides.iter_mut().for_each(|bodies| bodies.shared_sort_by_cached_key(|&body| serial(body)));
            self.comparer.callees.extend(sides[0].iter().zip(&sides[1]).map(|(a, b)| [a.id(), b.id()]));
        }
        self.comparer.callees.reverse();
        self.follow_calls()
    }
}

pub fn compare(comparer: &mut Comparer) -> Result<(), Cancelled> {
    let graphs = comparer.models.map(|model| &model.graph);
    let is_paired = graphs.map(|graph| vec![false; graph.bodies().len()]);
    let mut pairer = Pairer { comparer, graphs, compared: HashSet::default(), is_paired };
    pairer.follow_calls()?;
    if [0, 1].iter().all(|&side| pairer.unpaired(side).next().is_some()) {
        let calls = graphs.map(|graph| {
            Vec::from_iter(
                graph.bodies().map(|body| body.calls().iter().map(|call| call.1).collect::<Vec<_>>()),
            )
        });
        let called = [0, 1].map(|side| calls[side].iter().flatten().copied().collect::<HashSet<_>>());
        let prints =
            [0, 1].map(|side| fingerprints(graphs[side], &calls[side], &pairer.comparer.kind_hashes[side]));
        // Callers go first, since their calls settle the rest.
        for only_roots in [true, false] {
            let is_due = |side: usize, body: Body| !only_roots || !called[side].contains(&body.id());
            pairer.pair_alike(|side, body| is_due(side, body).then(|| prints[side][body.id().index()]))?;
            pairer.pair_alike(|side, body| is_due(side, body).then_some(0))?;
        }
    }
    let mut changes = Vec::new();
    for side in [0, 1] {
        for body in pairer.unpaired(side) {
            let delta = Delta::only("", side, counted(body.nodes().len(), "node"));
            note(&mut changes, || body.name().unwrap_or_default().into(), delta);
        }
    }
    let gradients = graphs.map(|graph| -> HashMap<_, _> {
        graph.gradients().iter().map(|pair| (stem(&pair.function_name), stem(&pair.gradient_func))).collect()
    });
    for name in gradients.iter().flat_map(HashMap::keys).collect::<std::collections::BTreeSet<_>>() {
        let sides = [0, 1].map(|side| gradients[side].get(name).map(ToString::to_string));
        note(&mut changes, || name.to_string(), Delta::of("gradient", sides));
    }
    comparer.diff.functions.append(&mut changes);
    Ok(())
}
