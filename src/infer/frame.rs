//! The shapes inside a function at one call of it.

use super::store::{FactId, ListId, States, UNKNOWN};
use super::{Inference, solver::Solver};
use crate::graph::{Body, BodyId, Node, Port};
use crate::ops::{Callees, Fact};
use crate::tensor::Shape;

/// One body, with the shapes that it has when it is reached by one chain of calls. They are worked out
/// as they are asked for.
pub struct Frame<'a> {
    inference: &'a Inference,
    body: BodyId,
    /// `None` where the shapes are those that hold for every call.
    call: Option<(ListId, States)>,
}

/// Equal for two frames of one [`Inference`] if they have the same body and the same shapes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FrameKey(BodyId, Option<ListId>);

impl Inference {
    /// The top level, or a function with the shapes that hold for every call of it.
    pub fn frame(&self, body: BodyId) -> Frame<'_> {
        Frame { inference: self, body, call: None }
    }
}

impl<'a> Frame<'a> {
    /// The top level, or the function.
    pub fn body(&self) -> Body<'a> {
        self.inference.model.graph.body(self.body)
    }

    /// What to remember results about this frame by.
    pub fn key(&self) -> FrameKey {
        FrameKey(self.body, self.call.as_ref().map(|(arguments, _)| *arguments))
    }

    fn fact_id(&self, solver: &mut Solver, port: Port) -> FactId {
        let states = self.call.as_ref().map_or(&self.inference.state().store.states, |(_, states)| states);
        solver.solve(states, port.source());
        solver.fact_at(states, port)
    }

    fn fact(&self, port: Port) -> &'a Fact {
        let id = self.inference.with_solver(|solver| self.fact_id(solver, port));
        self.inference.state().store.fact(id)
    }

    /// The shape of one of the body's tensors, in numbers.
    pub fn shape(&self, port: Port) -> Shape {
        self.fact(port).shape.without_names()
    }

    /// As [`Self::shape`], with names and formulas: `[batch,(height+1)//2,64]`.
    pub fn named_shape(&self, port: Port) -> Shape {
        self.fact(port).shape.clone()
    }

    /// The value of a tensor of one integer or bool, if it follows from constants and shapes.
    pub fn integer(&self, port: Port) -> Option<i64> {
        if let [value] = self.fact(port).ints()?[..] { Some(value) } else { None }
    }

    /// The frame of `callee` as this body's node `call` runs it. That of a loop's body or condition
    /// has what holds on every trip. If the op is not a call, a conditional or a loop, the function's
    /// arguments are as it declares them.
    pub fn enter(&self, call: Node, callee: BodyId) -> Self {
        let graph = &self.inference.model.graph;
        let call = self.inference.with_solver(|solver| {
            let inputs: Vec<_> = call.data_inputs().map(|port| self.fact_id(solver, port)).collect();
            let arguments = match Callees::of(graph, call.kind()) {
                Some(Callees::Call(_)) => inputs,
                Some(Callees::Branches(_)) => inputs.into_iter().skip(1).collect(),
                Some(Callees::Loop { body, .. }) => {
                    let invariants = solver.invariants(body, &inputs);
                    (0..inputs.len()).map(|slot| solver.store.output(invariants, slot)).collect()
                }
                None => vec![UNKNOWN; inputs.len()],
            };
            (solver.memory.interner.list(solver.store, &arguments), solver.bind(callee, &arguments))
        });
        Self { inference: self.inference, body: callee, call: Some(call) }
    }

    /// The frame of a loop's `body`, with the shapes that enter the loop. Of values it has only those that hold on
    /// every trip.
    pub(crate) fn enter_first_trip(&self, call: Node, body: BodyId) -> Self {
        let call = self.inference.with_solver(|solver| {
            let inputs: Vec<_> = call.data_inputs().map(|port| self.fact_id(solver, port)).collect();
            let invariants = solver.invariants(body, &inputs);
            let entering = |(slot, &input)| {
                let mut fact = solver.store.fact(solver.store.output(invariants, slot)).clone();
                fact.refine(&solver.store.fact(input).shape);
                fact
            };
            let facts: Vec<_> = inputs.iter().enumerate().map(entering).collect();
            let list = solver.list(&facts);
            let arguments: Vec<_> = (0..facts.len()).map(|slot| solver.store.output(list, slot)).collect();
            (list, solver.bind(body, &arguments))
        });
        Self { inference: self.inference, body, call: Some(call) }
    }
}
