//! The ops that some results need, as one list in the order of execution.
//!
//! Calls are opened, and a loop's body appears once. What only passes a value on is no step.

use foldhash::HashMap;

use super::results::Ends;
use super::scopes::{ROOT, ScopeId, Scopes, scope_of};
use super::weights::Stored;
use crate::catalog::{Category, Class, Dialect, Flow, Input, Operator};
use crate::cost::{Cost, Costs, Trips, trips};
use crate::graph::{BodyId, Graph, Node, NodeId, Port};
use crate::infer::{Frame, Inference};
use crate::ops::Callees;
use crate::tensor::{DType, Shape};

/// A call that is nested deeper than this stays one step.
const DEEPEST: usize = 32;
/// Calls can multiply at each level, so only this many more nodes than the graph has are opened.
const MOST_REPEATED_NODES: usize = 2_000_000;

/// A position among the steps.
pub(super) type StepId = u32;

/// One output of a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Value {
    pub step: StepId,
    pub slot: u32,
}

impl Value {
    /// Of an input that dangles.
    const NONE: Self = Self { step: u32::MAX, slot: 0 };
    /// Of a branch that is never taken.
    const DEAD: Self = Self { step: u32::MAX, slot: 1 };

    fn exists(self) -> bool {
        self.step != u32::MAX
    }
}

/// What a step is made from, at any remove short of an activation.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Ingredients {
    pub weight: bool,
    pub random: bool,
    pub inverse_root: bool,
    pub mask: bool,
}

/// One op in one call of its function.
#[derive(Debug, Clone, Copy)]
pub(super) struct Step {
    pub node: NodeId,
    /// The position of its call's frame.
    call: u32,
    pub scope: ScopeId,
    first_input: u32,
    pub is_input: bool,
    /// Whether its values depend on the inputs'. The others prepare weights and work out shapes.
    pub is_activation: bool,
    pub is_in_loop: bool,
    /// Whether a result needs it.
    pub is_live: bool,
    pub has: Ingredients,
}

/// The steps that some results need.
pub(super) struct Steps<'a> {
    pub graph: &'a Graph,
    pub all: Vec<Step>,
    inputs: Vec<Value>,
    pub scopes: Scopes<'a>,
    /// The value of each of [`Ends::results`], if it has one.
    pub results: Vec<Option<Value>>,
    /// The steps that cost something.
    pub costs: Vec<(StepId, Cost)>,
    /// How often each loop runs, by the step that ends it.
    pub trips: HashMap<StepId, Trips>,
    /// By call: its shapes as they are shown, and for one example.
    frames: Vec<[Frame<'a>; 2]>,
    call_numbers: Vec<usize>,
}

/// What a node of the body that is being opened stands for.
#[derive(Clone, Copy)]
enum Made {
    Nothing,
    Dead,
    Step(StepId),
    /// Its outputs are this range of [`Opener::forwarded`].
    Forwarded(u32, u32),
}

/// One call that is being opened.
struct Call<'a> {
    index: u32,
    /// By position in the body.
    made: Vec<Made>,
    first_node: usize,
    /// The scope of the calling node, its name's scope as written, and the scope that this is relative to.
    scope: ScopeId,
    written_scope: &'a str,
    outer_base: ScopeId,
    /// How often it runs, outermost loop first.
    trips: Vec<Trips>,
}

struct Opener<'a, 'b> {
    steps: Steps<'a>,
    ends: &'b Ends,
    stored: &'b Stored,
    costs: Costs<'a>,
    forwarded: Vec<Value>,
    active: Vec<BodyId>,
    budget: usize,
    call_counts: HashMap<BodyId, usize>,
}

impl<'a> Steps<'a> {
    pub fn new(shown: &'a Inference, example: &'a Inference, ends: &Ends, stored: &Stored) -> Self {
        let graph = &shown.model().graph;
        let steps = Self {
            graph,
            all: Vec::new(),
            inputs: Vec::new(),
            scopes: Scopes::new(),
            results: Vec::new(),
            costs: Vec::new(),
            trips: HashMap::default(),
            call_numbers: vec![0],
            frames: vec![[shown.frame(ends.body), example.frame(ends.body)]],
        };
        let budget = graph.len() + MOST_REPEATED_NODES;
        let costs = Costs::new(example);
        let mut opener = Opener {
            steps,
            ends,
            stored,
            costs,
            forwarded: Vec::new(),
            active: vec![ends.body],
            call_counts: HashMap::default(),
            budget,
        };
        let mut call = opener.call(0, ROOT, "", ROOT, Vec::new());
        let results: Vec<_> = ends.results.iter().map(|result| result.0).collect();
        let values = opener.open(&mut call, &results);
        let mut steps = opener.steps;
        steps.results = values.into_iter().map(|value| value.exists().then_some(value)).collect();
        steps.mark_live();
        if !steps.are_layers() {
            super::masks::set_aside(&mut steps);
        }
        // An output that needs only the inputs' shapes is an output all the same.
        for index in (0..steps.results.len()).filter(|_| ends.signature.is_some()) {
            if let Some(result) =
                steps.results[index].filter(|result| steps.inputs(result.step).next().is_some())
            {
                steps.all[result.step as usize].is_activation = true;
            }
        }
        steps
    }

    pub fn node(&self, step: StepId) -> Node<'a> {
        self.graph.node(self.all[step as usize].node)
    }

    /// Whether each is a whole layer already.
    pub fn are_layers(&self) -> bool {
        self.graph.definitions().dialect == Dialect::Keras
    }

    pub fn get(&self, step: StepId) -> &Step {
        &self.all[step as usize]
    }

    /// A step's inputs with their positions.
    pub fn inputs(&self, step: StepId) -> impl Iterator<Item = (usize, Value)> + Clone {
        let end = self.all.get(step as usize + 1).map_or(self.inputs.len(), |next| next.first_input as usize);
        let all = self.inputs[self.get(step).first_input as usize..end].iter().copied();
        all.enumerate().filter(|(_, value)| value.exists())
    }

    /// Those of a step's inputs that are activations.
    pub fn activations_into(&self, step: StepId) -> impl Iterator<Item = Value> + Clone {
        self.inputs(step).map(|(_, value)| value).filter(|value| self.get(value.step).is_activation)
    }

    /// The live activations, in order.
    pub fn activations(&self) -> impl DoubleEndedIterator<Item = StepId> + Clone {
        (0..self.all.len() as StepId).filter(|&id| self.get(id).is_live && self.get(id).is_activation)
    }

    /// Which call of its function a step is in, counting from 0 in the order of execution.
    pub fn call_number(&self, step: StepId) -> usize {
        self.call_numbers[self.get(step).call as usize]
    }

    /// Sorts steps as their nodes were written, call by call.
    pub fn place_in_file(&self, step: StepId) -> (u32, NodeId) {
        (self.get(step).call, self.get(step).node)
    }

    pub fn port(&self, value: Value) -> Port {
        Port::new(self.get(value.step).node, value.slot as usize)
    }

    pub fn shape(&self, value: Value) -> Shape {
        self.frames[self.get(value.step).call as usize][0].shape(self.port(value))
    }

    pub fn named_shape(&self, value: Value) -> Shape {
        self.frames[self.get(value.step).call as usize][0].named_shape(self.port(value))
    }

    pub fn example_shape(&self, value: Value) -> Shape {
        self.frames[self.get(value.step).call as usize][1].shape(self.port(value))
    }

    /// The shape of one of a step's inputs.
    pub fn input_shape(&self, step: StepId, input: usize) -> Shape {
        let port = self.node(step).inputs().get(input).copied();
        port.map(|port| self.frames[self.get(step).call as usize][0].shape(port)).unwrap_or_default()
    }

    fn mark_live(&mut self) {
        for result in self.results.iter().flatten() {
            self.all[result.step as usize].is_live = true;
        }
        for id in (0..self.all.len() as StepId).rev() {
            // The loop's next trip needs it.
            self.all[id as usize].is_live |= self.node(id).is_next_iteration();
            if self.get(id).is_live {
                let end =
                    self.all.get(id as usize + 1).map_or(self.inputs.len(), |next| next.first_input as usize);
                let inputs = &self.inputs[self.all[id as usize].first_input as usize..end];
                inputs
                    .iter()
                    .filter(|input| input.exists())
                    .for_each(|input| self.all[input.step as usize].is_live = true);
            }
        }
        // A graph with no inputs still computes something.
        if self.activations().all(|id| self.get(id).is_input) {
            for id in 0..self.all.len() as StepId {
                let computes = self.inputs(id).next().is_some() && !self.node(id).class().keeps_value();
                self.all[id as usize].is_activation |= computes;
            }
        }
    }
}

impl<'a> Opener<'a, '_> {
    fn call(
        &self,
        index: u32,
        scope: ScopeId,
        written_scope: &'a str,
        outer_base: ScopeId,
        trips: Vec<Trips>,
    ) -> Call<'a> {
        let ids = self.steps.frames[index as usize][0].body().ids();
        Call {
            index,
            made: vec![Made::Nothing; ids.len()],
            first_node: ids.start,
            scope,
            written_scope,
            outer_base,
            trips,
        }
    }

    fn value(&self, call: &Call, port: Port) -> Value {
        let made = port.source().and_then(|node| call.made.get(node.index().checked_sub(call.first_node)?));
        let slot = port.slot().unwrap_or(0) as u32;
        match made {
            Some(Made::Step(step)) => Value { step: *step, slot },
            Some(&Made::Forwarded(start, len)) if slot < len => self.forwarded[(start + slot) as usize],
            Some(Made::Dead) => Value::DEAD,
            _ => Value::NONE,
        }
    }

    fn forward(&mut self, values: &[Value]) -> Made {
        self.forwarded.extend(values);
        Made::Forwarded((self.forwarded.len() - values.len()) as u32, values.len() as u32)
    }

    /// Makes steps of what `results` need in a call's body, and gives their values.
    fn open(&mut self, call: &mut Call<'a>, results: &[Port]) -> Vec<Value> {
        let graph = self.steps.graph;
        let example = &self.steps.frames[call.index as usize][1];
        let body = example.body();
        let costs: HashMap<_, _> = self.costs.by_node(example, results).into_iter().collect();
        let mut is_needed = vec![false; call.made.len()];
        let mut pending: Vec<_> = results.iter().filter_map(|port| port.source()).collect();
        while let Some(id) = pending.pop() {
            let node = graph.node(id);
            let is_new = !std::mem::replace(&mut is_needed[id.index() - call.first_node], true);
            if is_new && !self.is_fed(node) && node.class() != Class::ShapeOf {
                pending.extend(node.data_inputs().filter_map(Port::source));
            }
        }
        let order = body.order();
        let mut inputs = Vec::new();
        for id in order.sorted.into_iter().chain(order.stuck) {
            let position = id.index() - call.first_node;
            if is_needed[position] && matches!(call.made[position], Made::Nothing) {
                inputs.clear();
                inputs.extend(graph.node(id).data_inputs().map(|port| self.value(call, port)));
                call.made[position] = self.make(call, graph.node(id), &mut inputs, costs.get(&id).copied());
            }
        }
        results.iter().map(|&port| self.value(call, port)).collect()
    }

    fn is_fed(&self, node: Node) -> bool {
        node.class() == Class::Input(Input::Pipeline)
            || (!self.ends.fed.is_empty() && self.ends.fed.contains_key(&node.id()))
    }

    /// Whether a placeholder is a setting, such as a dropout rate, rather than data.
    fn is_setting(&self, call: &Call, node: Node) -> bool {
        const WORDS: [&str; 7] =
            ["keep_prob", "dropout", "training", "phase", "learning_rate", "is_train", "keep_rate"];
        let shape = self.steps.frames[call.index as usize][0].shape(Port::new(node.id(), 0));
        let is_scalar = shape.rank().is_none_or(|rank| rank == 0);
        match node.output_dtype(0) {
            Some(DType::RESOURCE) => true,
            Some(DType::BOOL) => is_scalar,
            _ => is_scalar && WORDS.iter().any(|word| node.name().contains(word)),
        }
    }

    fn make(&mut self, call: &Call<'a>, node: Node<'a>, inputs: &mut Vec<Value>, cost: Option<Cost>) -> Made {
        let class = node.class();
        if self.is_fed(node) || matches!(class, Class::Input(_)) {
            let is_default_used =
                class == Class::Input(Input::Optional) && !self.ends.fed.is_empty() && !self.is_fed(node);
            if is_default_used {
                return self.forward(inputs);
            }
            let step = self.push(call, node, &[], None);
            let is_input = !self.is_setting(call, node);
            (self.steps.all[step as usize].is_input, self.steps.all[step as usize].is_activation) =
                (is_input, is_input);
            return Made::Step(step);
        }
        match class {
            Class::Flow(Flow::Merge) if !node.is_loop_merge() => {
                let is_dead = inputs.iter().all(|&input| input == Value::DEAD);
                inputs.retain(|input| input.exists());
                inputs.dedup();
                match inputs.len() {
                    0 if is_dead => return Made::Dead,
                    0 | 1 => return self.forward(inputs),
                    _ => {}
                }
            }
            _ if inputs.contains(&Value::DEAD) => return Made::Dead,
            Class::PassThrough | Class::Flow(Flow::Enter) | Class::Send | Class::Debug => {
                return self.forward(inputs);
            }
            Class::Flow(Flow::Switch) => return self.switch(call, node, inputs),
            Class::Flow(Flow::Exit) => inputs.extend(last_trip(node).map(|port| self.value(call, port))),
            Class::ShapeOf => inputs.clear(),
            Class::Call(_) => {
                if let Some(made) = self.open_call(call, node, inputs) {
                    return made;
                }
            }
            _ => {}
        }
        let step = self.push(call, node, inputs, cost);
        let made = &mut self.steps.all[step as usize];
        match class {
            Class::Flow(Flow::Merge) if node.is_loop_merge() => {
                (made.is_activation, made.is_in_loop) = (true, true)
            }
            Class::Flow(Flow::Exit) => {
                made.is_in_loop = !call.trips.is_empty();
                let condition = node.input_node(0).and_then(|switch| switch.input_node(1));
                let frame = &self.steps.frames[call.index as usize][1];
                self.steps
                    .trips
                    .insert(step, condition.map_or(Trips::Unknown, |condition| trips(frame, condition)));
            }
            _ => {}
        }
        Made::Step(step)
    }

    fn switch(&mut self, call: &Call, node: Node, inputs: &[Value]) -> Made {
        let frame = &self.steps.frames[call.index as usize][1];
        let is_conditional =
            node.input_node(1).is_some_and(|node| node.class() != Class::Flow(Flow::LoopCondition));
        let taken = node
            .data_inputs()
            .nth(1)
            .filter(|_| is_conditional)
            .and_then(|predicate| frame.integer(predicate));
        let value = inputs.first().copied().unwrap_or(Value::NONE);
        let output = |slot: i64| if taken.is_none_or(|taken| taken == slot) { value } else { Value::DEAD };
        let count = node.output_count().unwrap_or(2).min(crate::ops::MOST_OUTPUTS);
        self.forward(&(0..count as i64).map(output).collect::<Vec<_>>())
    }

    fn base_for(call: &Call, name: &str) -> ScopeId {
        // Some releases repeat the caller's scope in the names of a loop's nodes.
        let repeats_scope = name.strip_prefix(call.written_scope).is_some_and(|rest| rest.starts_with('/'));
        if repeats_scope { call.outer_base } else { call.scope }
    }

    fn push(&mut self, call: &Call<'a>, node: Node<'a>, inputs: &[Value], cost: Option<Cost>) -> StepId {
        let steps = &mut self.steps;
        let id = steps.all.len() as StepId;
        let mut step = Step {
            node: node.id(),
            call: call.index,
            scope: ROOT,
            first_input: steps.inputs.len() as u32,
            is_input: false,
            is_activation: false,
            is_in_loop: !call.trips.is_empty(),
            is_live: false,
            has: Ingredients {
                weight: inputs.is_empty() && (self.stored.is_weight(node.id()) || holds_variable(node)),
                random: node.class() == Class::Random,
                inverse_root: node.class() == Class::Operator(Operator::InverseRoot),
                mask: false,
            },
        };
        for input in inputs.iter().filter(|input| input.exists()).map(|input| steps.get(input.step)) {
            step.is_activation |= input.is_activation;
            step.is_in_loop |= input.is_in_loop && input.call == call.index;
            if !input.is_activation {
                step.has.weight |= input.has.weight;
                step.has.random |= input.has.random;
                step.has.inverse_root |= input.has.inverse_root;
            }
        }
        // A generator starts from noise.
        step.is_activation |= step.has.random && node.category().is_heavy();
        let name = if steps.are_layers() { "" } else { node.name() };
        step.scope = steps.scopes.below(Self::base_for(call, name), scope_of(name));
        // TensorFlow names a function's last op after the function's scope.
        let is_elsewhere = |input: &Value| input.exists() && steps.get(input.step).scope != step.scope;
        if step.is_activation && node.category() != Category::Boundary && inputs.iter().any(is_elsewhere) {
            step.scope =
                steps.scopes.child(step.scope, name.rsplit('/').next().unwrap_or(name)).unwrap_or(step.scope);
        }
        steps.inputs.extend(inputs);
        steps.all.push(step);
        steps
            .costs
            .extend(cost.map(|cost| (id, call.trips.iter().fold(cost, |cost, &trips| cost.repeated(trips)))));
        id
    }

    /// `None` if the call is to stay one step.
    fn open_call(&mut self, call: &Call<'a>, node: Node<'a>, inputs: &[Value]) -> Option<Made> {
        let graph = self.steps.graph;
        let callees = Callees::of(graph, node.kind())?;
        let bodies = match &callees {
            Callees::Call(body) | Callees::Loop { body, .. } => std::slice::from_ref(body),
            Callees::Branches(bodies) => bodies,
        };
        if self.active.len() >= DEEPEST || bodies.iter().any(|body| self.active.contains(body)) {
            return None;
        }
        self.budget =
            self.budget.checked_sub(bodies.iter().map(|&body| graph.body(body).ids().len() + 1).sum())?;
        let example = &self.steps.frames[call.index as usize][1];
        Some(match &callees {
            Callees::Call(body) => {
                let results = self.enter(call, node, *body, inputs, None);
                self.forward(&results)
            }
            Callees::Loop { body, .. } => {
                let count = trips(example, node);
                let results = self.enter(call, node, *body, inputs, Some(count));
                let step = self.push(call, node, &results, None);
                self.steps.all[step as usize].scope =
                    self.steps.scopes.below(Self::base_for(call, node.name()), node.name());
                self.steps.trips.insert(step, count);
                self.pass_invariants(step, inputs, &results)
            }
            Callees::Branches(bodies) => {
                let arguments = inputs.get(1..).unwrap_or_default();
                if let Some(body) = crate::cost::taken_branch(example, node, bodies) {
                    let results = self.enter(call, node, body, arguments, None);
                    return Some(self.forward(&results));
                }
                self.open_branches(call, node, bodies, arguments)
            }
        })
    }

    /// A loop's outputs are its step's, but for those that go through it unchanged.
    fn pass_invariants(&mut self, step: StepId, inputs: &[Value], results: &[Value]) -> Made {
        let output = |(slot, result): (usize, &Value)| {
            if inputs.get(slot) == Some(result) { *result } else { Value { step, slot: slot as u32 } }
        };
        self.forward(&results.iter().enumerate().map(output).collect::<Vec<_>>())
    }

    /// Opens every branch. As in `cost`, only the costliest is counted.
    fn open_branches(
        &mut self,
        call: &Call<'a>,
        node: Node<'a>,
        bodies: &[BodyId],
        arguments: &[Value],
    ) -> Made {
        let start = self.steps.costs.len();
        let (mut results, mut kept) = (Vec::new(), Vec::<(StepId, Cost)>::new());
        let macs = |costs: &[(StepId, Cost)]| costs.iter().map(|step| step.1).sum::<Cost>().macs;
        for &body in bodies {
            results.extend(self.enter(call, node, body, arguments, None));
            let costs = self.steps.costs.split_off(start);
            if kept.is_empty() || macs(&costs) > macs(&kept) {
                kept = costs;
            }
        }
        self.steps
            .costs
            .extend(kept.into_iter().map(|(step, cost)| (step, Cost { is_upper_bound: true, ..cost })));
        Made::Step(self.push(call, node, &results, None))
    }

    /// Opens one function, and gives its results.
    fn enter(
        &mut self,
        outer: &Call<'a>,
        node: Node<'a>,
        body: BodyId,
        arguments: &[Value],
        trips: Option<Trips>,
    ) -> Vec<Value> {
        let frames = self.steps.frames[outer.index as usize].each_ref().map(|frame| frame.enter(node, body));
        self.steps.frames.push(frames);
        let calls = self.call_counts.entry(body).or_default();
        self.steps.call_numbers.push(std::mem::replace(calls, *calls + 1));
        let base = Self::base_for(outer, node.name());
        let written_scope = scope_of(node.name());
        // A loop is a scope of its own, so that it can be one layer.
        let scope = self.steps.scopes.below(base, if trips.is_some() { node.name() } else { written_scope });
        let all_trips = outer.trips.iter().copied().chain(trips).collect();
        let mut call = self.call(self.steps.frames.len() as u32 - 1, scope, written_scope, base, all_trips);
        let body = self.steps.graph.body(body);
        for (position, argument) in body.arguments().enumerate() {
            let given = arguments.get(position).copied().unwrap_or(Value::NONE);
            call.made[argument.id().index() - call.first_node] = match trips {
                Some(_) if argument.constant_argument(node).is_none() => {
                    let state = self.push(&call, argument, &[given], None);
                    let step = &mut self.steps.all[state as usize];
                    (step.is_activation, step.scope) = (true, scope);
                    Made::Step(state)
                }
                _ => self.forward(&[given]),
            };
        }
        self.active.push(body.id());
        let results =
            self.open(&mut call, &body.returns().iter().map(|value| value.port).collect::<Vec<_>>());
        self.active.pop();
        results
    }
}

/// Whether it is a variable, or an argument that stands for one. Its size need not be known.
fn holds_variable(node: Node) -> bool {
    node.is_variable()
        || (matches!(node.class(), Class::Input(_)) && node.output_dtype(0) == Some(DType::RESOURCE))
}

/// What a TensorFlow 1 loop gives to its next trip, of the variable that leaves it through `exit`.
fn last_trip(exit: Node) -> Option<Port> {
    let merge = exit.input_node(0)?.input_node(0)?;
    merge.data_inputs().find(|port| port.source().is_some_and(|id| exit.graph().node(id).is_next_iteration()))
}
