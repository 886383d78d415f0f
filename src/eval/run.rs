//! Goes through the steps of a plan.

use std::time::Instant;

use foldhash::HashMap;

use super::assets::restore_table;
use super::non_finite::{Executed, Tracer};
use super::plan::{Action, DONE, Plan, Program, Read, Step, broken};
use super::{EvalError, Evaluation, Event, Instance, Observer, Options, Request};
use crate::catalog::{Call, Class, Flow};
use crate::format::Model;
use crate::graph::{BodyId, Node, NodeId, Port};
use crate::ops::{self, Backlog, Callees, Fault, Machine, Resource, Table, Value};
use crate::schema::Signature;
use crate::tensor::{DType, Tensor, TensorHandle};

/// Calls nest on the machine's own stack, which must hold this many on any thread.
const DEEPEST: usize = 100;

/// Works out a node's outputs. A fault comes with the dtype and shape of each input.
type Evaluate<'a> = &'a dyn Fn(Vec<Value>, &mut Machine) -> Result<Vec<Value>, (Fault, Vec<String>)>;

struct Run<'a, 'o> {
    model: &'a Model,
    program: &'a Program,
    options: &'a Options,
    machine: Machine,
    /// Variables and tables, by shared name.
    resources: HashMap<(&'a str, String), Value>,
    callers: Vec<NodeId>,
    iterations: u64,
    ops_run: u64,
    tracer: Tracer,
    backlog: Backlog<'a, Event>,
    observer: Option<Observer<'o>>,
    /// Which call of its function is running, and how many each function has had outside loops and branches.
    call_number: usize,
    call_counts: HashMap<BodyId, usize>,
    /// The outermost loop or branch that is running.
    within: Option<Instance>,
}

pub fn run(
    model: &Model,
    program: &Program,
    request: Request,
    options: &Options,
    observer: Option<Observer>,
) -> Result<Evaluation, EvalError> {
    let machine = Machine::new(options.task.clone(), options.seed, options.max_memory);
    let mut run = Run {
        model,
        program,
        options,
        machine,
        resources: HashMap::default(),
        callers: Vec::new(),
        iterations: 0,
        ops_run: 0,
        tracer: Tracer::default(),
        backlog: Backlog::new(),
        observer,
        call_number: 0,
        call_counts: HashMap::default(),
        within: None,
    };
    let node_of = |port: Port| port.source().map(|id| model.graph.node(id));
    let fed = |(port, tensor): (Port, Tensor)| match node_of(port).filter(|node| node.is_variable()) {
        Some(node) => run.resource(node, || Resource::Variable(node.name().into(), tensor.into())),
        None => tensor.into(),
    };
    let given: Vec<_> = request.feeds.into_iter().map(fed).collect();
    let has_loops = !program.functions.is_empty()
        || program.main.steps.iter().any(|step| matches!(step, Step::Repeat(_)));
    options.task.begin("running", if has_loops { 0 } else { program.main.steps.len() as u64 });
    if let Some(setup) = &program.setup {
        run.execute(setup, given.clone())?;
    }
    let mut values = run.execute(&program.main, given)?;
    run.settle(&mut values)?;
    if options.until_non_finite {
        // What a training step leaves in the variables is its result.
        let variables = run.resources.values().filter(|_| !request.targets.is_empty());
        let read = |value: &Value| value.clone().read().ok();
        let results: Vec<_> = values.iter().chain(variables).filter_map(read).collect();
        run.stop_if_non_finite(&results)?;
    }
    let tensor = |(node, value): (Node, Value)| {
        let value = value.read().map_err(|fault| broken(node, fault.to_string()))?;
        run.machine.afford(value.unread_bytes()).map_err(|fault| run.failure(node, fault, Vec::new()))?;
        run.machine.held += value.unread_bytes() + value.bytes();
        value.tensor().cloned().map_err(|fault| broken(node, fault.to_string()))
    };
    let tensors =
        request.fetches.into_iter().filter_map(node_of).zip(values).map(tensor).collect::<Result<_, _>>()?;
    Ok(Evaluation { tensors, ops_run: run.ops_run, passing_non_finite: run.tracer.first })
}

impl<'a> Run<'a, '_> {
    fn failure(&self, node: Node, fault: Fault, inputs: Vec<String>) -> EvalError {
        match fault {
            Fault::Cancelled(cancelled) => cancelled.into(),
            Fault::Memory(needed) => {
                EvalError::TooMuchMemory { node: node.full_name(), needed, limit: self.machine.limit }
            }
            fault => EvalError::Failed {
                node: node.full_name(),
                op: node.op().into(),
                reason: fault.to_string(),
                is_uninitialized: matches!(fault, Fault::Uninitialized(_)),
                inputs,
            },
        }
    }

    fn count_iteration(&mut self, node: NodeId) -> Result<(), EvalError> {
        self.iterations += 1;
        if self.iterations > self.options.max_iterations {
            let node = self.model.graph.node(node).full_name();
            return Err(EvalError::TooManyIterations { node, limit: self.options.max_iterations });
        }
        Ok(self.machine.task.advance(0)?)
    }

    fn store(&mut self, slot: &mut Value, value: Value) -> Value {
        self.machine.held = (self.machine.held + value.bytes()).saturating_sub(slot.bytes());
        std::mem::replace(slot, value)
    }

    /// Runs a plan on what it is given, and returns the values of its roots.
    fn execute(&mut self, plan: &Plan, mut slots: Vec<Value>) -> Result<Vec<Value>, EvalError> {
        self.machine.held += slots.iter().map(Value::bytes).sum::<u64>();
        slots.resize(plan.slots, Value::Dead);
        let mut next = 0;
        let mut latest = NodeId::new(0);
        while let Some(step) = plan.steps.get(next) {
            next += 1;
            match step {
                Step::Node { node, reads, writes } => {
                    latest = *node;
                    let Some(mut outputs) =
                        self.step(*node, &plan.reads[reads.start as usize..reads.end as usize], &mut slots)?
                    else {
                        continue;
                    };
                    for &(output, slot) in writes {
                        let value = match outputs.get_mut(output as usize) {
                            _ if output == DONE => Value::Done,
                            value => value.map(std::mem::take).unwrap_or_default(),
                        };
                        self.store(&mut slots[slot as usize], value);
                    }
                }
                Step::Repeat(ended) if ended.back.iter().any(|&slot| !slots[slot as usize].is_dead()) => {
                    self.count_iteration(latest)?;
                    next = ended.start;
                }
                Step::Repeat(ended) => {
                    ended
                        .constants
                        .iter()
                        .for_each(|&slot| drop(self.store(&mut slots[slot as usize], Value::Dead)));
                }
            }
        }
        self.machine.held = self.machine.held.saturating_sub(slots.iter().map(Value::bytes).sum());
        Ok(plan
            .results
            .iter()
            .map(|slot| slot.map_or(Value::Done, |slot| slots[slot as usize].clone()))
            .collect())
    }

    /// Runs one node. `None` if it lies on a branch that was not taken.
    fn step(
        &mut self,
        id: NodeId,
        reads: &[Read],
        slots: &mut [Value],
    ) -> Result<Option<Vec<Value>>, EvalError> {
        let node = self.model.graph.node(id);
        let mut inputs = Vec::with_capacity(reads.len());
        let mut is_dead = false;
        let held = self.machine.held;
        for read in reads {
            let slot = &mut slots[read.slot as usize];
            let value = if read.is_last { self.store(slot, Value::Dead) } else { slot.clone() };
            is_dead |= value.is_dead();
            inputs.extend((!read.is_control).then_some(value));
        }
        let moved = held - self.machine.held;
        let Some(action) = &self.program.actions[node.kind().id().index()] else { return Ok(None) };
        if let Action::Merge = action {
            let live = inputs.into_iter().zip(0..).find(|(value, _)| !value.is_dead());
            return Ok(live.map(|(value, index): (_, i32)| {
                [value].into_iter().chain(Tensor::new(index).map(Value::from)).collect()
            }));
        }
        if is_dead && node.class() != Class::Flow(Flow::Trigger) {
            return Ok(None);
        }
        self.ops_run += 1;
        self.machine.task.advance(1)?;
        let Some(signature) = ops::signature_of(node.kind()) else { return Ok(None) };
        // An operator may write to the state that it is given, so it reads that itself.
        let reads_state = !matches!(action, Action::Operator(_));
        for (input, wanted) in inputs.iter_mut().zip(signature.inputs.dtypes()).filter(|_| reads_state) {
            if matches!(input, Value::Resource(_)) && !wanted.is_ref() && wanted != DType::RESOURCE {
                *input =
                    std::mem::take(input).read().map_err(|fault| self.failure(node, fault, Vec::new()))?;
            }
        }
        let outputs = match action {
            Action::Kernel(row) => match self.put_off(node, row, &signature, &mut inputs)? {
                Some(promises) => promises,
                None => {
                    // The inputs that were moved out of their slots stay in memory until the op is done.
                    self.machine.held += moved;
                    let outputs = self.kernel(node, inputs, &|inputs, machine| {
                        row.evaluate(node.op(), node.attrs(), &signature, inputs, machine)
                    })?;
                    self.machine.held = self.machine.held.saturating_sub(moved);
                    outputs
                }
            },
            Action::Operator(operator) => {
                let mut outputs =
                    self.kernel(node, inputs, &|inputs, machine| operator.evaluate(node, inputs, machine))?;
                for output in outputs.iter_mut().filter(|_| operator.is_state) {
                    *output = self.resource(node, || Resource::Variable(node.name().into(), output.clone()));
                }
                outputs
            }
            Action::Calls(callees) => {
                let outer = (self.call_number, self.within);
                match **callees {
                    _ if self.observer.is_none() || self.within.is_some() => {}
                    Callees::Call(body) => {
                        let count = self.call_counts.entry(body).or_default();
                        self.call_number = std::mem::replace(count, *count + 1);
                    }
                    _ => self.within = Some(self.event(node).within),
                }
                let outputs = self.calls(node, callees, inputs)?;
                (self.call_number, self.within) = outer;
                outputs
            }
            Action::Kept(value) => vec![Value::clone(value)],
            Action::Constant(handle) => vec![TensorHandle::clone(handle).into()],
            Action::Table { is_mutable } => {
                let table = self.resource(node, || Resource::Table(Table::new(node.attrs(), *is_mutable)));
                let restored = restore_table(self.model, id, &table, &inputs, &mut self.machine);
                restored.map_err(|fault| self.failure(node, fault, Vec::new()))?;
                vec![table]
            }
            Action::Vocabulary => {
                let filled = self.program.assets.fill_table(node.attrs(), &inputs, &mut self.machine);
                filled.map_err(|fault| self.failure(node, fault, Vec::new()))?;
                Vec::new()
            }
            Action::Variable | Action::Merge => {
                let saved = self.model.variable_value(id).map(Value::from).unwrap_or_default();
                vec![self.resource(node, || Resource::Variable(node.name().into(), saved))]
            }
        };
        let event = self.event(node);
        if let Some(Observer::Values(tell)) = &mut self.observer {
            let made: u64 = outputs.iter().map(Value::bytes).sum();
            tell(event, &outputs.iter().map(Value::computed).collect::<Vec<_>>(), self.machine.held + made);
        }
        Ok(Some(outputs))
    }

    fn event(&self, node: Node) -> Event {
        Event {
            node: node.id(),
            within: self.within.unwrap_or(Instance { node: node.id(), call: self.call_number }),
        }
    }

    /// Leaves an op to the backlog if that will have it, and otherwise gets its inputs ready.
    fn put_off(
        &mut self,
        node: Node<'a>,
        row: &'static ops::Row,
        signature: &Signature,
        inputs: &mut Vec<Value>,
    ) -> Result<Option<Vec<Value>>, EvalError> {
        let is_watched = self.options.until_non_finite || matches!(self.observer, Some(Observer::Values(_)));
        if is_watched || row.can_pass(inputs) {
            return Ok(None);
        }
        if self.backlog.is_full(&self.machine) {
            self.settle(inputs)?;
        }
        let event = self.event(node);
        if let Some(promises) = self.backlog.offer(node, event, row, signature, inputs) {
            return Ok(Some(promises));
        }
        if !inputs.iter().any(Value::is_owed) {
            return Ok(None);
        }
        self.settle(inputs)?;
        Ok(self.backlog.offer(node, event, row, signature, inputs))
    }

    /// Runs the backlog, and puts into these values what it owed them.
    fn settle(&mut self, values: &mut [Value]) -> Result<(), EvalError> {
        let timer = match &mut self.observer {
            Some(Observer::Times(tell)) => Some(&mut **tell as ops::Timer<Event>),
            _ => None,
        };
        let outcome = self.backlog.settle(&mut self.machine, timer);
        outcome.map_err(|(node, fault)| self.failure(node, fault, Vec::new()))?;
        values.iter_mut().for_each(Value::collect);
        self.backlog.release(&mut self.machine);
        Ok(())
    }

    /// The resource that a node names, which is made on first use.
    fn resource(&mut self, node: Node<'a>, make: impl FnOnce() -> Resource) -> Value {
        let name = match node.attrs().str("shared_name") {
            // Anonymous handles all bear one reserved name, so a saved variable goes by its node.
            Ok(name) if !name.is_empty() && self.model.variable_value(node.id()).is_none() => name.into(),
            _ => node.full_name(),
        };
        self.resources.entry((node.op(), name)).or_insert_with(|| make().into()).clone()
    }

    fn kernel(
        &mut self,
        node: Node,
        inputs: Vec<Value>,
        evaluate: Evaluate,
    ) -> Result<Vec<Value>, EvalError> {
        let watched = if self.options.until_non_finite { inputs.clone() } else { Vec::new() };
        let start = matches!(self.observer, Some(Observer::Times(_))).then(Instant::now);
        let outputs = evaluate(inputs, &mut self.machine);
        let event = self.event(node);
        if let (Some(start), Some(Observer::Times(tell))) = (start, &mut self.observer) {
            tell(event, start.elapsed());
        }
        if let Err((Fault::Invalid(_), _)) = &outputs {
            // `CheckNumerics` and the like end a run for the very value that is being traced.
            self.stop_if_non_finite(&watched)?;
        }
        let outputs = outputs.map_err(|(fault, inputs)| self.failure(node, fault, inputs))?;
        if self.options.until_non_finite {
            let executed = Executed { node, callers: &self.callers, inputs: &watched, outputs: &outputs };
            self.tracer.follow(&executed, &mut |inputs| {
                let mut machine = Machine::new(self.options.task.clone(), 0, self.machine.room());
                evaluate(inputs, &mut machine).ok()
            });
        }
        Ok(outputs)
    }

    fn stop_if_non_finite(&self, values: &[Value]) -> Result<(), EvalError> {
        self.tracer.blame(values).map_or(Ok(()), |stop| Err(EvalError::NonFinite(stop.into())))
    }

    fn call(&mut self, node: Node, id: BodyId, arguments: Vec<Value>) -> Result<Vec<Value>, EvalError> {
        let body = self.model.graph.body(id);
        if arguments.len() != body.arguments().len() {
            let name = body.name().unwrap_or_default();
            let taken = body.arguments().len();
            return Err(broken(
                node,
                format!("it passes {} arguments to '{name}', which takes {taken}", arguments.len()),
            ));
        }
        if self.callers.len() >= DEEPEST {
            return Err(broken(node, format!("calls are nested more than {DEEPEST} deep")));
        }
        self.callers.push(node.id());
        let mut results = self.execute(&self.program.functions[&id], arguments)?;
        self.callers.pop();
        results.truncate(body.returns().len());
        Ok(results)
    }

    fn calls(
        &mut self,
        node: Node,
        callees: &Callees,
        mut inputs: Vec<Value>,
    ) -> Result<Vec<Value>, EvalError> {
        let selector = |value: Option<&Value>| {
            let tensor = value
                .unwrap_or(&Value::Dead)
                .tensor()
                .map_err(|fault| broken(node, format!("of its condition, {fault}")))?;
            Ok::<_, EvalError>((is_true(tensor), tensor.data().integer(0)))
        };
        self.count_iteration(node.id())?;
        if let (Callees::Branches(_), Some(first)) =
            (callees, inputs.first_mut().filter(|first| first.is_owed()))
        {
            self.settle(std::slice::from_mut(first))?;
        }
        match callees {
            Callees::Call(body) => self.call(node, *body, inputs),
            Callees::Branches(bodies) => {
                let (holds, index) = selector(inputs.first())?;
                let index =
                    if node.class() == Class::Call(Call::If) { Some(i128::from(!holds)) } else { index };
                let chosen =
                    index.and_then(|index| bodies.get(usize::try_from(index).ok()?)).or(bodies.last());
                self.call(
                    node,
                    *chosen.ok_or_else(|| broken(node, "it has no branches"))?,
                    inputs.split_off(1),
                )
            }
            Callees::Loop { condition, body } => loop {
                let mut verdict = self.call(node, *condition, inputs.clone())?;
                if verdict.iter().any(Value::is_owed) {
                    self.settle(&mut verdict)?;
                }
                if !selector(verdict.first())?.0 {
                    return Ok(inputs);
                }
                self.count_iteration(node.id())?;
                inputs = self.call(node, *body, inputs)?;
            },
        }
    }
}

/// A scalar counts as true unless it is zero or empty, and anything else unless it has no elements.
fn is_true(tensor: &Tensor) -> bool {
    match (tensor.dims(), tensor.as_slice::<Vec<u8>>()) {
        ([], Some([text])) => !text.is_empty(),
        ([], _) => tensor.data().number(tensor.dtype(), 0) != Some(0.0),
        _ => !tensor.is_empty(),
    }
}
