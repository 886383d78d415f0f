//! Sums costs over what the results need, through calls, conditionals and loops.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;

use super::{Cost, guards, has_macs, node, trips};
use crate::catalog::{Call, Class};
use crate::graph::{Body, BodyId, Node, NodeId, Origin, Port};
use crate::infer::{Frame, FrameKey, Inference};
use crate::ops::Callees;

/// Calls nested deeper than this have unknown costs.
const DEEPEST: usize = 48;
/// Calls can multiply at each level, so only this many more nodes than the graph has are visited.
const MOST_REPEATED_VISITS: usize = 4_000_000;

/// The nodes of one body that cost something, in file order.
type NodeCosts = Rc<[(NodeId, Cost)]>;

/// The outputs of a call that are used; `None` for all of them.
type UsedOutputs = Option<BTreeSet<usize>>;

/// Counts a model's arithmetic, and remembers that of each call.
pub struct Costs<'a> {
    shapes: &'a Inference,
    /// By op index. An op that nothing defines may have some.
    has_macs: Vec<bool>,
    has_guards: bool,
    calls: HashMap<(FrameKey, UsedOutputs), Cost>,
    first_calls: HashMap<BodyId, NodeCosts>,
    active: Vec<BodyId>,
    visits_left: usize,
}

impl<'a> Costs<'a> {
    /// No work is done yet.
    pub fn new(shapes: &'a Inference) -> Self {
        let graph = &shapes.model().graph;
        Self {
            shapes,
            has_macs: graph.ops().iter().map(|op| has_macs(op) || op.origin == Origin::Unknown).collect(),
            has_guards: graph.has_class(guards::is_guarding),
            calls: HashMap::default(),
            first_calls: HashMap::default(),
            active: Vec::new(),
            visits_left: graph.len() + MOST_REPEATED_VISITS,
        }
    }

    /// The cost of fetching some top-level tensors together.
    pub fn total(&mut self, results: &[Port]) -> Cost {
        self.by_node(&self.shapes.frame(BodyId::TOP), results).into_iter().map(|(_, cost)| cost).sum()
    }

    /// What each node of a body costs while `results` are fetched from it. A call has the cost of its
    /// function. A function also runs its side effects.
    pub fn by_node(&mut self, frame: &Frame, results: &[Port]) -> Vec<(NodeId, Cost)> {
        let body = frame.body();
        let needed = Needed::new(body, results);
        let mut costs: Vec<_> = body
            .nodes()
            .filter(|node| needed.nodes[node.id().index() - body.ids().start])
            .map(|node| (node.id(), self.of_node(frame, node, &needed)))
            .filter(|(_, cost)| !cost.is_zero())
            .collect();
        if self.has_guards && !costs.is_empty() {
            guards::apply(frame, &mut costs);
        }
        costs
    }

    /// As [`Self::by_node`] for one run of a function: the first call that has been counted, or if there
    /// was none, with the shapes that all its calls share.
    pub fn in_function(&mut self, function: BodyId) -> Vec<(NodeId, Cost)> {
        if !self.first_calls.contains_key(&function) {
            self.of_call(&self.shapes.frame(function), None);
        }
        self.first_calls.get(&function).map_or_else(Vec::new, |costs| costs.to_vec())
    }

    fn of_node(&mut self, frame: &Frame, node: Node, needed: &Needed) -> Cost {
        let kind = node.kind();
        if self.has_macs[kind.op_id().index()] {
            return node::macs_in(frame, node).map_or(Cost::UNKNOWN, |macs| Cost { macs, ..Cost::default() });
        }
        let called = kind.called_names().len();
        if called == 0 {
            return Cost::default();
        }
        let used = || Some(needed.outputs.get(&node.id()).cloned().unwrap_or_default());
        let mut of = |callee, outputs| self.of_call(&frame.enter(node, callee), outputs);
        match Callees::of(node.graph(), kind) {
            Some(Callees::Call(callee)) => of(callee, used()),
            Some(Callees::Branches(branches)) => match taken_branch(frame, node, &branches) {
                Some(branch) => of(branch, used()),
                None => costliest(&Vec::from_iter(branches.iter().map(|&branch| of(branch, used())))),
            },
            Some(Callees::Loop { condition, body }) => {
                let count = trips(frame, node);
                of(body, None).repeated(count) + of(condition, None).repeated(count.plus_one())
            }
            // A function is missing, or nothing says how often it runs, as with a dataset's.
            None => {
                let callees = kind.callees();
                let is_free = callees.len() == called && callees.iter().all(|&id| of(id, None).is_zero());
                if is_free { Cost::default() } else { Cost::UNKNOWN }
            }
        }
    }

    fn of_call(&mut self, frame: &Frame, used: UsedOutputs) -> Cost {
        let body = frame.body();
        let key = (frame.key(), used);
        if let Some(&cost) = self.calls.get(&key) {
            return cost;
        }
        let may_enter = self.active.len() < DEEPEST && !self.active.contains(&body.id());
        let Some(left) = self.visits_left.checked_sub(body.ids().len()).filter(|_| may_enter) else {
            return Cost::UNKNOWN;
        };
        self.visits_left = left;
        let is_used = |slot: &usize| key.1.as_ref().is_none_or(|used| used.contains(slot));
        let results: Vec<_> =
            (0..body.returns().len()).filter(is_used).map(|slot| body.returns()[slot].port).collect();
        self.active.push(body.id());
        let costs = self.by_node(frame, &results);
        self.active.pop();
        let total = costs.iter().map(|&(_, cost)| cost).sum();
        self.first_calls.entry(body.id()).or_insert_with(|| costs.into());
        self.calls.insert(key, total);
        total
    }
}

/// What must run in one body to give some results.
struct Needed {
    /// By position in the body.
    nodes: Vec<bool>,
    /// The outputs that are used, of the nodes that call functions.
    outputs: HashMap<NodeId, BTreeSet<usize>>,
}

impl Needed {
    fn new(body: Body, results: &[Port]) -> Self {
        let ids = body.ids();
        let mut nodes = vec![false; ids.len()];
        let mut outputs: HashMap<_, _> =
            body.calls().iter().map(|&(call, _)| (call, BTreeSet::new())).collect();
        let effects = body.name().into_iter().flat_map(|_| body.control_returns());
        let mut pending: Vec<_> = effects.map(|node| (node.id(), None)).collect();
        let source = |port: &Port| Some((port.source()?, port.slot()));
        pending.extend(results.iter().filter_map(source));
        while let Some((id, slot)) = pending.pop() {
            if let Some(used) = outputs.get_mut(&id) {
                used.extend(slot);
            }
            if ids.contains(&id.index()) && !std::mem::replace(&mut nodes[id.index() - ids.start], true) {
                pending.extend(body.graph().node(id).inputs().iter().filter_map(source));
            }
        }
        Self { nodes, outputs }
    }
}

/// The branch that an `If` or a `Case` takes, if that does not depend on the data.
pub(crate) fn taken_branch(frame: &Frame, node: Node, branches: &[BodyId]) -> Option<BodyId> {
    let selector = node.data_inputs().next()?;
    let value = frame.integer(selector).filter(|_| frame.shape(selector).rank() == Some(0))?;
    let index = if node.class() == Class::Call(Call::If) {
        Some(usize::from(value == 0))
    } else {
        value.try_into().ok()
    };
    index.and_then(|index| branches.get(index)).or(branches.last()).copied()
}

/// The most that one of several branches costs. What is unknown in any stays so, since it may be more.
fn costliest(branches: &[Cost]) -> Cost {
    let macs = branches.iter().map(|cost| cost.macs).max().unwrap_or(0);
    let all: Cost = branches.iter().copied().sum();
    Cost { macs, is_upper_bound: all.is_upper_bound || branches.iter().any(|cost| cost.macs < macs), ..all }
}
