//! Walks from a node back through what it depends on, and applies the rules on the way out.

use std::collections::BTreeMap;

use super::calls::Calls;
use super::memo::Memo;
use super::store::{FactId, Interner, ListId, State, States, Store, UNKNOWN};
use super::{Conflict, ConflictKind};
use crate::graph::{Graph, Node, NodeId, Port};
use crate::ops::{self, Fact, Rules, View};
use crate::tensor::Shape;

/// How often the assumptions about a loop are widened before nothing is assumed.
pub const MOST_ROUNDS: usize = 8;

/// What is kept from one question to the next.
pub struct Memory {
    pub interner: Interner,
    /// Keyed by the input facts, followed by the kind and whether the node is at the top level.
    memo: Memo,
    pub refusals: Vec<(ConflictKind, String)>,
    /// By op index.
    pub rules: Vec<Option<Rules>>,
    pub calls: Calls,
    /// The outputs of the nodes that have very many, all told.
    pub claimed: usize,
    /// Buffers that each node reuses.
    pub outputs: Vec<Fact>,
    key: Vec<u32>,
    stack: Vec<NodeId>,
}

impl Memory {
    pub fn new(graph: &Graph) -> Self {
        Self {
            interner: Interner::default(),
            memo: Memo::new(graph.kinds().len()),
            refusals: Vec::new(),
            rules: vec![None; graph.ops().len()],
            calls: Calls::default(),
            claimed: 0,
            outputs: Vec::new(),
            key: Vec::new(),
            stack: Vec::new(),
        }
    }
}

pub struct Solver<'a> {
    pub graph: &'a Graph,
    /// Sorted by node.
    pub given: &'a [(Port, Shape)],
    pub view: View,
    pub store: &'a Store,
    pub memory: &'a mut Memory,
    pub conflicts: BTreeMap<NodeId, Conflict>,
}

/// The assumptions about `Switch` and `Merge` loops that one walk has made. Each loop's `Merge` is
/// first taken to keep what enters it, and is widened until what comes back fits.
#[derive(Default)]
struct Loops {
    round: usize,
    merges: Vec<NodeId>,
    widened: BTreeMap<NodeId, Fact>,
    assumed: Vec<NodeId>,
}

impl<'a> Solver<'a> {
    pub fn new(
        graph: &'a Graph,
        given: &'a [(Port, Shape)],
        view: View,
        store: &'a Store,
        memory: &'a mut Memory,
    ) -> Self {
        Self { graph, given, view, store, memory, conflicts: BTreeMap::new() }
    }

    #[inline]
    pub fn fact_at(&self, states: &States, port: Port) -> FactId {
        match port.source().map(|node| states.get(node)).zip(port.slot()) {
            Some((State::Assumed(list) | State::Settled(list), slot)) => self.store.output(list, slot),
            _ => UNKNOWN,
        }
    }

    /// Works out the outputs of some nodes for good.
    pub fn solve(&mut self, states: &States, roots: impl IntoIterator<Item = NodeId>) {
        let mut loops = Loops::default();
        for root in roots {
            self.walk(states, root, &mut loops);
            if !loops.merges.is_empty() {
                self.settle_loops(states, root, std::mem::take(&mut loops));
            }
        }
    }

    fn settle_loops(&mut self, states: &States, root: NodeId, mut loops: Loops) {
        while !loops.merges.is_empty() && !self.confirm(states, &mut loops) {
            loops.assumed.drain(..).for_each(|node| states.set(node, State::New));
            loops.merges.clear();
            loops.round += 1;
            self.walk(states, root, &mut loops);
        }
        for node in loops.assumed {
            if let State::Assumed(list) = states.get(node) {
                states.set(node, State::Settled(list));
            }
        }
    }

    /// Goes round each loop that was met, and tells whether all that was assumed holds.
    fn confirm(&mut self, states: &States, loops: &mut Loops) -> bool {
        let mut holds = true;
        let mut next = 0;
        while let Some(&merge) = loops.merges.get(next) {
            next += 1;
            let assumed = self.store.fact(self.fact_at(states, Port::new(merge, 0)));
            let mut widened = assumed.clone();
            for port in self.graph.node(merge).data_inputs() {
                port.source().into_iter().for_each(|source| self.walk(states, source, loops));
                widened = widened.either(self.store.fact(self.fact_at(states, port)));
            }
            if widened != *assumed && loops.widened.get(&merge) != Some(&widened) {
                loops.widened.insert(merge, widened);
                holds = false;
            }
        }
        holds
    }

    fn is_back_edge(&self, port: Port) -> bool {
        port.source().is_some_and(|source| self.graph.node(source).is_next_iteration())
    }

    fn walk(&mut self, states: &States, root: NodeId, loops: &mut Loops) {
        let floor = self.memory.stack.len();
        self.memory.stack.push(root);
        while let Some(&id) = self.memory.stack[floor..].last() {
            let node = self.graph.node(id);
            match states.get(id) {
                State::New => {
                    states.set(id, State::Open);
                    let waiting = self.memory.stack.len();
                    let is_merge = node.is_merge();
                    let passed = if node.is_argument() { self.passed_to(node) } else { Vec::new() };
                    let mut wait_for = |port: Port| {
                        if let Some(source) = port.source().filter(|&source| states.get(source) == State::New)
                            && !(is_merge && self.graph.node(source).is_next_iteration())
                        {
                            self.memory.stack.push(source);
                        }
                    };
                    node.data_inputs().for_each(&mut wait_for);
                    passed.into_iter().for_each(wait_for);
                    if self.memory.stack.len() > waiting {
                        continue;
                    }
                }
                State::Open => {}
                _ => {
                    self.memory.stack.pop();
                    continue;
                }
            }
            self.memory.stack.pop();
            let outputs = self.outputs(states, node, loops);
            let outputs = self.with_given(node, outputs);
            if loops.merges.is_empty() {
                states.set(id, State::Settled(outputs));
            } else {
                states.set(id, State::Assumed(outputs));
                loops.assumed.push(id);
            }
        }
    }

    fn with_given(&mut self, node: Node, outputs: ListId) -> ListId {
        let later = &self.given[self.given.partition_point(|given| given.0.source() < Some(node.id()))..];
        let given = &later[..later.partition_point(|given| given.0.source() == Some(node.id()))];
        if given.is_empty() {
            return outputs;
        }
        let slots = given.iter().filter_map(|given| given.0.slot()).max().unwrap_or(0) + 1;
        let fact = |slot| {
            let own = self.store.fact(self.store.output(outputs, slot));
            match given.iter().find(|given| given.0 == Port::new(node.id(), slot)) {
                Some((_, shape)) => Fact::new(
                    node.output_dtype(slot).unwrap_or_default().base(),
                    own.shape.merge(shape).unwrap_or_else(|| shape.clone()),
                ),
                None => own.clone(),
            }
        };
        let facts: Vec<_> =
            (0..node.output_count().unwrap_or(0).max(slots).min(ops::MOST_OUTPUTS)).map(fact).collect();
        self.list(&facts)
    }

    fn outputs(&mut self, states: &States, node: Node, loops: &mut Loops) -> ListId {
        if node.is_argument() {
            let passed =
                self.passed_to(node).into_iter().map(|port| self.store.fact(self.fact_at(states, port)));
            let agreed = passed.cloned().reduce(|a, b| a.either(&b)).unwrap_or_default();
            let agreed = self.memory.interner.fact(self.store, &agreed);
            return self.argument(node, agreed);
        }
        let mut key = std::mem::take(&mut self.memory.key);
        key.clear();
        node.data_inputs().for_each(|port| key.push(self.fact_at(states, port)));
        if node.is_loop_merge() {
            key.fill(self.loop_assumption(states, node, loops));
        }
        let count = key.len();
        let is_top = node.id().index() < self.graph.top().ids().end;
        key.extend([node.kind().id().index() as u32, is_top.into()]);
        let outcome = self.memory.memo.get(node.kind().id(), &key).unwrap_or_else(|| {
            let outcome = self.apply(node.kind(), &key[..count], is_top);
            self.memory.memo.insert(node.kind().id(), &key, outcome);
            outcome
        });
        if let Some(index) = outcome.refusal.checked_sub(1) {
            let (kind, mut reason) = self.memory.refusals[index as usize].clone();
            if kind == ConflictKind::StoredShapes {
                reason = format!("Node '{}{reason}", node.name());
            }
            let inputs = key[..count].iter().map(|&id| self.store.fact(id).shape.clone()).collect();
            self.conflicts.entry(node.id()).or_insert(Conflict { node: node.id(), kind, reason, inputs });
        }
        self.memory.key = key;
        outcome.outputs
    }

    fn loop_assumption(&mut self, states: &States, merge: Node, loops: &mut Loops) -> FactId {
        if self.view == View::Importer || loops.round >= MOST_ROUNDS {
            return UNKNOWN;
        }
        loops.merges.push(merge.id());
        let entering = merge.data_inputs().filter(|&port| !self.is_back_edge(port));
        let facts = entering
            .map(|port| self.store.fact(self.fact_at(states, port)))
            .chain(loops.widened.get(&merge.id()));
        // Counters differ each time round, so following values would only cost rounds.
        let assumed = Fact { value: None, ..facts.cloned().reduce(|a, b| a.either(&b)).unwrap_or_default() };
        self.memory.interner.fact(self.store, &assumed)
    }
}
