//! Shapes through function calls, branches and `While` loops.

use foldhash::HashMap;

use super::solver::{MOST_ROUNDS, Solver};
use super::store::{FactId, ListId, State, States, UNKNOWN};
use crate::graph::{BodyId, Kind, Node, NodeId, Port};
use crate::ops::{Callees, Fact, View};
use crate::tensor::{DType, Shape};

/// Calls nested deeper than this give unknown shapes.
const DEEPEST: usize = 48;
/// Calls can multiply at each level. Once this many nodes have been visited in them, a function that
/// has been looked into [`FREE_INSTANCES`] times is no longer looked into afresh.
const MOST_VISITS: usize = 2_000_000;
const FREE_INSTANCES: usize = 4;

#[derive(Default)]
pub struct Calls {
    /// What each function returns for some arguments.
    instances: HashMap<BodyId, HashMap<Box<[FactId]>, ListId>>,
    active: Vec<BodyId>,
    visits: usize,
    callers: Option<HashMap<BodyId, Vec<NodeId>>>,
}

impl Solver<'_> {
    /// What each call of an argument's function passes for it. A use of the function that is not
    /// understood appears as a port with no fact.
    pub fn passed_to(&mut self, argument: Node) -> Vec<Port> {
        let (graph, body) = (self.graph, argument.body());
        let callers = self.memory.calls.callers.get_or_insert_with(|| {
            let callees: Vec<_> = graph.kinds().map(Kind::callees).collect();
            let mut callers = HashMap::<_, Vec<_>>::default();
            for node in graph.nodes() {
                callees[node.kind().id().index()]
                    .iter()
                    .for_each(|&id| callers.entry(id).or_default().push(node.id()));
            }
            callers
        });
        let position = body.argument_position(argument.id()).unwrap_or(0);
        let passed = |&caller: &NodeId| {
            let node = graph.node(caller);
            let input = |index| node.inputs().get(index).copied();
            match Callees::of(graph, node.kind()) {
                Some(Callees::Call(_)) => input(position),
                Some(Callees::Branches(_)) => input(position + 1),
                // What leaves a loop holds for every time round it.
                Some(Callees::Loop { .. }) => Some(Port::new(caller, position)),
                None => None,
            }
        };
        let not_understood = Port::new(argument.id(), usize::MAX);
        callers
            .get(&body.id())
            .into_iter()
            .flatten()
            .map(|caller| passed(caller).unwrap_or(not_understood))
            .collect()
    }

    /// The outputs of an argument node: what is passed, and what the function says that it takes.
    pub fn argument(&mut self, node: Node, mut passed: Fact) -> ListId {
        let dtype = node.output_dtype(0).unwrap_or(passed.dtype).base();
        if passed.dtype != dtype {
            passed = Fact::new(dtype, passed.shape);
        }
        if self.view == View::Importer {
            passed = Fact { held: passed.held, ..Fact::new(dtype, passed.shape) };
        } else if let Some(position) = node.body().argument_position(node.id()) {
            let header = node.body().header();
            let own =
                header.arg_attr.get(&(position as u32)).and_then(|attrs| attrs.attr.get("_output_shapes"));
            let stated = (own.and_then(|attr| attr.list()?.shape.first()))
                .or_else(|| header.attr.get("_input_shapes")?.list()?.shape.get(position));
            // For a handle, some releases state the shape of its variable here.
            if let Some(stated) = stated.filter(|_| dtype != DType::RESOURCE) {
                passed.refine(&stated.into());
            }
            let handles =
                node.body().signature().input_arg.get(position).map_or(&[][..], |arg| &arg.handle_data);
            if passed.held.is_none() && !handles.is_empty() {
                let held =
                    handles.iter().map(|held| (DType(held.dtype), held.shape.as_ref().map(Shape::from)));
                passed.held = Some(held.map(|(dtype, shape)| (dtype, shape.unwrap_or_default())).collect());
            }
        }
        self.memory.interner.list(self.store, [passed])
    }

    /// What a function returns when it is passed `arguments`.
    fn instance(&mut self, id: BodyId, arguments: &[FactId]) -> ListId {
        let (body, calls) = (self.graph.body(id), &mut self.memory.calls);
        let known = calls.instances.entry(id).or_default();
        if let Some(&returned) = known.get(arguments) {
            return returned;
        }
        let is_spent = calls.visits > MOST_VISITS && known.len() >= FREE_INSTANCES;
        if is_spent || calls.active.len() >= DEEPEST || calls.active.contains(&id) {
            return UNKNOWN;
        }
        calls.visits += body.ids().len();
        calls.active.push(id);
        let states = States::new(body.ids());
        for (position, node) in body.arguments().enumerate() {
            let passed = self.store.fact(arguments.get(position).copied().unwrap_or(UNKNOWN));
            states.set(node.id(), State::Settled(self.argument(node, passed.clone())));
        }
        let ports = body.returns().iter().map(|returned| returned.port);
        match self.view {
            View::Importer => body.nodes().for_each(|node| self.solve(&states, node.id())),
            View::Precise => {
                ports.clone().filter_map(Port::source).for_each(|node| self.solve(&states, node))
            }
        }
        let facts: Vec<_> = ports.map(|port| self.store.fact(self.fact_at(&states, port)).clone()).collect();
        let returned = self.memory.interner.list(self.store, facts);
        self.memory.calls.active.pop();
        self.memory.calls.instances.entry(id).or_default().insert(arguments.into(), returned);
        returned
    }

    fn returned(&mut self, body: BodyId, arguments: &[FactId], count: usize) -> Vec<Fact> {
        let list = self.instance(body, arguments);
        (0..count).map(|slot| self.store.fact(self.store.output(list, slot)).clone()).collect()
    }

    /// What holds for the loop variables however often the body runs.
    fn invariants(&mut self, body: BodyId, entering: &[FactId]) -> Vec<Fact> {
        let mut state = entering.to_vec();
        for _ in 0..MOST_ROUNDS {
            let returned = self.returned(body, &state, state.len());
            let widened: Vec<_> =
                state.iter().zip(returned).map(|(&id, next)| self.store.fact(id).either(&next)).collect();
            let ids: Vec<_> =
                widened.iter().map(|fact| self.memory.interner.fact(self.store, fact.clone())).collect();
            if ids == state {
                return widened;
            }
            state = ids;
        }
        Vec::new()
    }

    /// Adds what a node's functions return to what its op's rule has said.
    pub fn follow_calls(&mut self, kind: Kind, inputs: &[FactId], outputs: &mut [Fact]) {
        let (count, is_precise) = (outputs.len(), self.view == View::Precise);
        let returned = match Callees::of(self.graph, kind) {
            Some(Callees::Call(body))
                if is_precise || kind.attrs().bool("_disable_call_shape_inference") != Ok(true) =>
            {
                self.returned(body, inputs, count)
            }
            Some(Callees::Branches(bodies)) if is_precise && !inputs.is_empty() => {
                let each = bodies.into_iter().map(|body| self.returned(body, &inputs[1..], count));
                each.reduce(|a, b| a.iter().zip(&b).map(|(a, b)| a.either(b)).collect()).unwrap_or_default()
            }
            Some(Callees::Loop { body, .. }) if is_precise => self.invariants(body, inputs),
            _ => return,
        };
        for (output, mut fact) in
            outputs.iter_mut().zip(returned).filter(|(output, fact)| output.dtype == fact.dtype)
        {
            fact.refine(&output.shape);
            *output =
                if is_precise { fact } else { Fact { held: fact.held, ..Fact::new(fact.dtype, fact.shape) } };
        }
    }
}
