//! Which steps are in which loop, for `While` ops and for loops of `Merge` and `Switch` alike.

use foldhash::HashMap;

use super::steps::{StepId, Steps, Value};
use crate::catalog::{Class, Flow};
use crate::cost::Trips;
use crate::graph::{Node, NodeId};
use crate::ops::Callees;

/// Identifies a loop within one list of ops. A loop comes after the one that it is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LoopId(u32);

impl LoopId {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

pub(super) struct FoundLoop {
    pub trips: Trips,
    pub parent: Option<LoopId>,
    /// The steps that stand for its variables.
    pub states: Vec<StepId>,
}

#[derive(Default)]
pub(super) struct Loops {
    pub all: Vec<FoundLoop>,
    /// The innermost loop of each step that is in one.
    pub around: HashMap<StepId, LoopId>,
    /// What each variable becomes on the next trip.
    pub next_values: HashMap<StepId, Value>,
    /// The latest loop of each condition or body.
    by_key: HashMap<NodeId, LoopId>,
    /// The latest step of each variable's node.
    states: HashMap<NodeId, StepId>,
}

/// A node that all the variables of one loop have in common.
fn loop_key(state: Node) -> NodeId {
    let graph = state.graph();
    let shared = match state.is_argument() {
        true => state.body().arguments().next(),
        false => {
            let mut consumers = state.consumers().iter().map(|edge| graph.node(edge.node));
            let switch = consumers.find(|node| node.class() == Class::Flow(Flow::Switch));
            switch.and_then(|switch| switch.input_node(1))
        }
    };
    shared.unwrap_or(state).id()
}

impl Loops {
    pub fn find(steps: &Steps) -> Self {
        let mut loops = Self::default();
        if steps.trips.is_empty() {
            return loops;
        }
        for step in steps.activations() {
            let node = steps.node(step);
            let outer: Vec<_> = steps
                .activations_into(step)
                .filter_map(|input| loops.around.get(&input.step))
                .copied()
                .collect();
            let is_state = node.is_loop_merge() || (node.is_argument() && !steps.get(step).is_input);
            let own = if is_state { Some(loops.add_state(step, node)) } else { outer.iter().max().copied() };
            let Some(own) = own else { continue };
            let found = &mut loops.all[own.index()];
            found.parent = found.parent.max(outer.into_iter().filter(|&other| other < own).max());
            let around = match steps.trips.get(&step) {
                Some(&trips) => {
                    found.trips = trips;
                    found.parent
                }
                None => Some(own),
            };
            loops.around.extend(around.map(|around| (step, around)));
            loops.feed_back(steps, step);
        }
        loops
    }

    fn add_state(&mut self, step: StepId, node: Node) -> LoopId {
        let key = loop_key(node);
        // A variable that comes again belongs to another call of the same function.
        let earlier = self.states.insert(node.id(), step).and_then(|earlier| self.around.get(&earlier));
        let own = self.by_key.get(&key).filter(|&own| Some(own) != earlier).copied().unwrap_or_else(|| {
            self.all.push(FoundLoop { trips: Trips::Unknown, parent: None, states: Vec::new() });
            LoopId(self.all.len() as u32 - 1)
        });
        self.by_key.insert(key, own);
        self.all[own.index()].states.push(step);
        own
    }

    /// Notes the values that a step hands to the next trip, if it does.
    fn feed_back(&mut self, steps: &Steps, step: StepId) {
        let node = steps.node(step);
        let mut note = |variable: NodeId, value: Value| {
            self.next_values.extend(self.states.get(&variable).map(|&state| (state, value)));
        };
        if node.is_next_iteration() {
            node.consumers().iter().for_each(|edge| note(edge.node, Value { step, slot: 0 }));
        } else if steps.trips.contains_key(&step)
            && let Some(Callees::Loop { body, .. }) = Callees::of(steps.graph, node.kind())
        {
            let variables: Vec<_> = steps.graph.body(body).arguments().map(Node::id).collect();
            let known = steps.inputs(step).filter(|input| input.0 < variables.len());
            known.for_each(|(slot, value)| note(variables[slot], value));
        }
    }

    /// The outermost loop that a step is in.
    pub fn outermost(&self, step: StepId) -> Option<LoopId> {
        std::iter::successors(self.around.get(&step).copied(), |inner| self.all[inner.index()].parent).last()
    }
}
