//! Shapes through function calls, branches and `While` loops.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::solver::{MOST_ROUNDS, Solver};
use super::store::{FactId, ListId, State, States, UNKNOWN};
use crate::graph::{Body, BodyId, Kind, Node, NodeId, Port};
use crate::ops::{self, Callees, Fact, View};
use crate::tensor::{DType, Shape};

/// Calls nested deeper than this give unknown shapes.
const DEEPEST: usize = 48;
/// Calls can multiply at each level. Once this many nodes have been visited in them, a function that
/// has been looked into [`FREE_INSTANCES`] times is no longer looked into afresh.
const MOST_VISITS: usize = 2_000_000;
const FREE_INSTANCES: usize = 4;

type Facts = SmallVec<FactId, 4>;

#[derive(Default)]
pub struct Calls {
    /// What each function returns for some arguments.
    instances: HashMap<(BodyId, ListId), ListId>,
    /// How many instances each function has had, by body index.
    counts: Vec<usize>,
    active: Vec<BodyId>,
    visits: usize,
    callers: Option<HashMap<BodyId, Vec<NodeId>>>,
}

impl Solver<'_> {
    /// What each call of an argument's function passes for it. A use of the function that is not
    /// understood appears as a port with no fact.
    pub fn passed_to(&mut self, argument: Node) -> Vec<Port> {
        let graph = self.graph;
        let body = argument.body();
        let callers = self.memory.calls.callers.get_or_insert_with(|| {
            let mut callers = HashMap::<_, Vec<_>>::default();
            for &(call, callee) in graph.bodies().flat_map(Body::calls) {
                callers.entry(callee).or_default().push(call);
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
    pub fn argument(&mut self, node: Node, id: FactId) -> ListId {
        let passed = self.store.fact(id);
        let dtype = node.output_dtype(0).unwrap_or(passed.dtype).base();
        let is_complete = match self.view {
            View::Importer => passed.value.is_none(),
            View::Precise => match dtype {
                DType::RESOURCE | DType::VARIANT => {
                    passed.held.is_some() && passed.shape.elements().is_some()
                }
                _ => passed.shape.elements().is_some(),
            },
        };
        if is_complete && passed.dtype == dtype {
            return self.memory.interner.list(self.store, &[id]);
        }
        let mut passed =
            if passed.dtype == dtype { passed.clone() } else { Fact::new(dtype, passed.shape.clone()) };
        if self.view == View::Importer {
            passed.forget_value();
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
        self.list(&[passed])
    }

    /// The states of a function's nodes when it has been passed `arguments`, and nothing has run.
    pub fn bind(&mut self, id: BodyId, arguments: &[FactId]) -> States {
        let body = self.graph.body(id);
        let states = States::new(body.ids());
        for (position, node) in body.arguments().enumerate() {
            let passed = arguments.get(position).copied().unwrap_or(UNKNOWN);
            states.set(node.id(), State::Settled(self.argument(node, passed)));
        }
        states
    }

    /// What a function returns when it is passed `arguments`.
    fn instance(&mut self, id: BodyId, arguments: &[FactId]) -> ListId {
        let body = self.graph.body(id);
        let calls = &mut self.memory.calls;
        let key = (id, self.memory.interner.list(self.store, arguments));
        if let Some(&returned) = calls.instances.get(&key) {
            return returned;
        }
        calls.counts.resize(self.graph.bodies().len(), 0);
        let is_spent = calls.visits > MOST_VISITS && calls.counts[id.index()] >= FREE_INSTANCES;
        if is_spent || calls.active.len() >= DEEPEST || calls.active.contains(&id) {
            return UNKNOWN;
        }
        calls.visits += body.ids().len();
        calls.counts[id.index()] += 1;
        calls.active.push(id);
        let states = self.bind(id, arguments);
        let ports = body.returns().iter().map(|returned| returned.port);
        match self.view {
            View::Importer => self.solve(&states, body.nodes().map(Node::id)),
            View::Precise => self.solve(&states, ports.clone().filter_map(Port::source)),
        }
        let facts: Facts = ports.map(|port| self.fact_at(&states, port)).collect();
        let returned = self.memory.interner.list(self.store, &facts);
        self.memory.calls.active.pop();
        self.memory.calls.instances.insert(key, returned);
        returned
    }

    /// What holds whichever of two lists a node's first `count` outputs turn out to be.
    fn either(&mut self, a: ListId, b: ListId, count: usize) -> ListId {
        let fact = |list, slot| self.store.fact(self.store.output(list, slot));
        let facts: Vec<_> = (0..count).map(|slot| fact(a, slot).either(fact(b, slot))).collect();
        self.list(&facts)
    }

    /// What holds for the loop variables however often the body runs.
    pub fn invariants(&mut self, body: BodyId, entering: &[FactId]) -> ListId {
        let mut state = self.memory.interner.list(self.store, entering);
        for _ in 0..MOST_ROUNDS {
            let arguments: Facts = (0..entering.len()).map(|slot| self.store.output(state, slot)).collect();
            let returned = self.instance(body, &arguments);
            let widened = self.either(state, returned, entering.len());
            if widened == state {
                return state;
            }
            state = widened;
        }
        UNKNOWN
    }

    /// Adds what a node's functions return to what its op's rule has said.
    pub fn follow_calls(&mut self, kind: Kind, inputs: &[FactId], outputs: &mut [Fact]) {
        let count = outputs.len();
        let is_precise = self.view == View::Precise;
        let returned = match Callees::of(self.graph, kind) {
            Some(Callees::Call(body))
                if is_precise || !ops::flag(kind.attrs(), "_disable_call_shape_inference") =>
            {
                self.instance(body, inputs)
            }
            Some(Callees::Branches(bodies)) if is_precise && !inputs.is_empty() => {
                let each: Vec<_> = bodies.into_iter().map(|body| self.instance(body, &inputs[1..])).collect();
                each.into_iter().reduce(|a, b| self.either(a, b, count)).unwrap_or(UNKNOWN)
            }
            Some(Callees::Loop { body, .. }) if is_precise => self.invariants(body, inputs),
            _ => return,
        };
        for (slot, output) in outputs.iter_mut().enumerate() {
            let fact = self.store.fact(self.store.output(returned, slot));
            if fact.dtype == output.dtype {
                let stated = std::mem::replace(output, fact.clone()).shape;
                output.refine(&stated);
                if !is_precise {
                    output.forget_value();
                }
            }
        }
    }
}
