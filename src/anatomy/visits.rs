//! Tells apart the visits to a shared layer, where all lie in one scope and none feeds another.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use super::scopes::ScopeId;
use super::steps::{StepId, Steps};
use crate::graph::NodeId;

/// Steps of one scope that are connected to one another.
#[derive(Default)]
struct Piece {
    /// Equal for pieces with the same ops.
    ops: u64,
    weight: Option<NodeId>,
}

fn root(parents: &mut [StepId], mut step: StepId) -> StepId {
    while parents[step as usize] != step {
        parents[step as usize] = parents[parents[step as usize] as usize];
        step = parents[step as usize];
    }
    step
}

/// For each step of a layer that is visited several times, the first step of its visit. `scope_of` gives a
/// step's layer, and `weight_of` the weight that it applies.
pub(super) fn find(
    steps: &Steps,
    scope_of: impl Fn(StepId) -> Option<ScopeId>,
    weight_of: impl Fn(StepId) -> Option<NodeId>,
) -> HashMap<StepId, StepId> {
    let scoped = || steps.activations().filter_map(|step| Some((step, scope_of(step)?)));
    let mut parents: Vec<_> = (0..steps.all.len() as StepId).collect();
    for (step, scope) in scoped() {
        for input in steps.activations_into(step).filter(|input| scope_of(input.step) == Some(scope)) {
            let (own, other) = (root(&mut parents, step), root(&mut parents, input.step));
            parents[own.max(other) as usize] = own.min(other);
        }
    }
    let mut pieces = HashMap::<ScopeId, HashMap<StepId, Piece>>::default();
    for (step, scope) in scoped() {
        let piece = pieces.entry(scope).or_default().entry(root(&mut parents, step)).or_default();
        piece.ops = piece.ops.wrapping_add(FixedState::default().hash_one(steps.node(step).kind().op_id()));
        piece.weight = piece.weight.max(weight_of(step));
    }
    // The scopes whose pieces are all alike, each with whether they have a weight in common.
    let alike = |(&scope, pieces): (&ScopeId, &HashMap<StepId, Piece>)| {
        let one = pieces.values().next().filter(|_| pieces.len() > 1)?;
        let is_same =
            |piece: &Piece| piece.weight == one.weight && (one.weight.is_some() || piece.ops == one.ops);
        pieces.values().all(is_same).then_some((scope, one.weight.is_some()))
    };
    let alike: HashMap<_, _> = pieces.iter().filter_map(alike).collect();
    // A layer with no weights is taken to be shared if one beside it is.
    let sharing = alike.iter().filter(|(_, has_weight)| **has_weight);
    let sharing: HashSet<_> = sharing.map(|(&scope, _)| steps.scopes.parent(scope)).collect();
    scoped()
        .filter(|(_, scope)| alike.contains_key(scope) && sharing.contains(&steps.scopes.parent(*scope)))
        .map(|(step, _)| (step, root(&mut parents, step)))
        .collect()
}
