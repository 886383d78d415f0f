//! Walks from a node back through what it depends on, and applies the rules on the way out.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::calls::Calls;
use super::store::{FactId, Interner, ListId, State, States, Store, UNKNOWN};
use super::{Conflict, ConflictKind};
use crate::graph::{Graph, Kind, Node, NodeId, Port};
use crate::ops::{self, Fact, Fault, Site, View};
use crate::tensor::Shape;

/// How often the assumptions about a loop are widened before nothing is assumed.
pub const MOST_ROUNDS: usize = 8;

/// What a kind makes of some input facts.
#[derive(Clone)]
struct Outcome {
    outputs: ListId,
    objection: Option<Box<Objection>>,
}

#[derive(Clone)]
enum Objection {
    Inputs(String),
    /// The words that follow the node's name.
    StoredShapes(String),
}

/// What is kept from one question to the next.
#[derive(Default)]
pub struct Memory {
    pub interner: Interner,
    /// Keyed by the input facts followed by the kind, and whether the node is at the top level.
    outcomes: HashMap<Box<[u32]>, Outcome>,
    pub calls: Calls,
}

pub struct Solver<'a> {
    pub graph: &'a Graph,
    given: &'a [(Port, Shape)],
    pub view: View,
    pub store: &'a Store,
    pub memory: &'a mut Memory,
    pub conflicts: BTreeMap<NodeId, Conflict>,
    key: Vec<u32>,
    stack: Vec<NodeId>,
}

/// The assumptions about `Switch` and `Merge` loops that one walk has made. Each loop's `Merge` is
/// first taken to keep what enters it, and is widened until what comes back fits.
#[derive(Default)]
struct Loops {
    round: usize,
    merges: Vec<NodeId>,
    widened: HashMap<NodeId, Fact>,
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
        Self {
            graph,
            given,
            view,
            store,
            memory,
            conflicts: BTreeMap::new(),
            key: Vec::new(),
            stack: Vec::new(),
        }
    }

    /// Works out a node's outputs for good.
    pub fn settle(&mut self, node: NodeId) {
        self.solve(&self.store.states, node);
    }

    #[inline]
    pub fn fact_at(&self, states: &States, port: Port) -> FactId {
        match port.source().map(|node| states.get(node)).zip(port.slot()) {
            Some((State::Assumed(list) | State::Settled(list), slot)) => self.store.output(list, slot),
            _ => UNKNOWN,
        }
    }

    pub fn solve(&mut self, states: &States, root: NodeId) {
        let mut loops = Loops::default();
        self.walk(states, root, &mut loops);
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
        let (mut holds, mut next) = (true, 0);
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
        let floor = self.stack.len();
        self.stack.push(root);
        while let Some(&id) = self.stack[floor..].last() {
            let node = self.graph.node(id);
            match states.get(id) {
                State::New => {
                    states.set(id, State::Open);
                    let (waiting, is_merge) = (self.stack.len(), node.is_merge());
                    let passed = if node.is_argument() { self.passed_to(node) } else { Vec::new() };
                    for port in node.data_inputs().chain(passed) {
                        if !(is_merge && self.is_back_edge(port)) {
                            self.stack
                                .extend(port.source().filter(|&source| states.get(source) == State::New));
                        }
                    }
                    if self.stack.len() > waiting {
                        continue;
                    }
                }
                State::Open => {}
                _ => {
                    self.stack.pop();
                    continue;
                }
            }
            self.stack.pop();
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
        if !self.given.iter().any(|given| given.0.source() == Some(node.id())) {
            return outputs;
        }
        let own = self.given.iter().filter(|given| given.0.source() == Some(node.id()));
        let slots = own.filter_map(|given| given.0.slot()).max().unwrap_or(0) + 1;
        let fact = |slot| {
            let own = self.store.fact(self.store.output(outputs, slot));
            match self.given.iter().find(|given| given.0 == Port::new(node.id(), slot)) {
                Some((_, shape)) => Fact::new(
                    node.output_dtype(slot).unwrap_or_default().base(),
                    own.shape.merge(shape).unwrap_or_else(|| shape.clone()),
                ),
                None => own.clone(),
            }
        };
        let facts: Vec<_> =
            (0..node.output_count().unwrap_or(0).max(slots).min(ops::MOST_OUTPUTS)).map(fact).collect();
        self.memory.interner.list(self.store, facts)
    }

    fn outputs(&mut self, states: &States, node: Node, loops: &mut Loops) -> ListId {
        if node.is_argument() {
            let passed =
                self.passed_to(node).into_iter().map(|port| self.store.fact(self.fact_at(states, port)));
            let agreed = passed.cloned().reduce(|a, b| a.either(&b)).unwrap_or_default();
            return self.argument(node, agreed);
        }
        let mut key = std::mem::take(&mut self.key);
        key.clear();
        key.extend(node.data_inputs().map(|port| self.fact_at(states, port)));
        if node.is_loop_merge() {
            key.fill(self.loop_assumption(states, node, loops));
        }
        let (count, is_top) = (key.len(), node.id().index() < self.graph.top().ids().end);
        key.extend([node.kind().id().index() as u32, is_top.into()]);
        let outcome = match self.memory.outcomes.get(&key[..]) {
            Some(outcome) => outcome.clone(),
            None => {
                let outcome = self.apply(node.kind(), &key[..count], is_top);
                self.memory.outcomes.insert(key[..].into(), outcome.clone());
                outcome
            }
        };
        if let Some(objection) = outcome.objection {
            let (kind, reason) = match *objection {
                Objection::Inputs(reason) => (ConflictKind::Inputs, reason),
                Objection::StoredShapes(rest) => {
                    (ConflictKind::StoredShapes, format!("Node '{}{rest}", node.name()))
                }
            };
            let inputs = key[..count].iter().map(|&id| self.store.fact(id).shape.clone()).collect();
            self.conflicts.entry(node.id()).or_insert(Conflict { node: node.id(), kind, reason, inputs });
        }
        self.key = key;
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
        self.memory.interner.fact(self.store, assumed)
    }

    fn apply(&mut self, kind: Kind, inputs: &[FactId], is_top: bool) -> Outcome {
        let facts: Vec<_> = inputs.iter().map(|&id| self.store.fact(id)).collect();
        let signature = ops::signature_of(kind);
        let site =
            signature.as_ref().and_then(|signature| Site::new(kind.op(), kind.attrs(), signature, &facts));
        let (mut outputs, mut objection) = (Vec::new(), None);
        let is_sound = site.is_some();
        if let Some((site, signature)) = site.zip(signature.as_deref()) {
            let mut site = Site { view: self.view, producer: self.graph.versions().producer, ..site };
            if ops::is_in_table(kind)
                && let Err(fault) = ops::infer(&mut site, signature)
            {
                site.outputs.iter_mut().for_each(|output| *output = Fact::new(output.dtype, Shape::UNKNOWN));
                if let Fault::Conflict(reason) = fault {
                    objection = Some(Objection::Inputs(reason));
                }
            }
            outputs = site.outputs;
            constant(kind, &mut outputs);
            self.follow_calls(kind, inputs, &mut outputs);
        }
        if kind.attrs().own("_output_shapes").is_some() {
            if self.view == View::Precise {
                let stored = kind.attrs().shapes("_output_shapes").unwrap_or_default();
                outputs.resize(outputs.len().max(stored.len()), Fact::default());
                outputs.iter_mut().zip(&stored).for_each(|(output, shape)| output.refine(shape));
            } else if is_top && is_sound && objection.is_none() {
                objection = check_stored(kind, &mut outputs).err().map(Objection::StoredShapes);
            }
        }
        let objection = objection.filter(|_| self.view == View::Importer).map(Box::new);
        Outcome { outputs: self.memory.interner.list(self.store, outputs), objection }
    }
}

/// A constant's value may be on disk, where only its kind can reach it.
fn constant(kind: Kind, outputs: &mut [Fact]) {
    if let ("Const" | "HostConst", [output]) = (kind.op(), outputs)
        && let Some(Ok(handle)) = kind.tensor("value")
    {
        let is_small = handle.dtype() == output.dtype && Fact::follows(handle.dtype(), handle.elements());
        match is_small.then(|| handle.to_tensor()) {
            Some(Ok(tensor)) => *output = Fact::of(&tensor),
            _ => (output.shape, output.held) = (handle.shape(), ops::slice_shapes(&handle)),
        }
    }
}

/// Holds `_output_shapes` against the inferred shapes as the importer does, and refines those.
fn check_stored(kind: Kind, outputs: &mut [Fact]) -> Result<(), String> {
    let Some(list) = kind.attrs().own("_output_shapes").and_then(|value| value.list()) else { return Ok(()) };
    if list.shape.is_empty() && *list != Default::default() {
        return Ok(());
    }
    if list.shape.len() < outputs.len() {
        return Err(format!(
            "' has {} outputs but the _output_shapes attribute specifies shapes for {} outputs",
            outputs.len(),
            list.shape.len()
        ));
    }
    for (index, (output, stored)) in outputs.iter_mut().zip(&list.shape).enumerate() {
        let why = ops::check_shape(stored).err();
        if let Some(why) = why {
            return Err(format!(" has an invalid _output_shapes attribute (shape #{index} error:'{why}'"));
        }
        match ops::merge(&output.shape, &stored.into()) {
            Ok(merged) => output.shape = merged,
            Err(why) => {
                *output = Fact::new(output.dtype, Shape::UNKNOWN);
                return Err(format!(
                    "' has an _output_shapes attribute inconsistent with the GraphDef for output #{index}: {why}"
                ));
            }
        }
    }
    Ok(())
}
