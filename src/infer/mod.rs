//! The shapes of a model's tensors, worked out as they are asked for.
//!
//! Facts are interned, and an op's rule runs once for each pairing of a kind with input facts, so a
//! large graph costs little more than a walk over its edges.

mod apply;
mod calls;
mod frame;
mod memo;
mod names;
mod solver;
mod store;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

pub use frame::{Frame, FrameKey};
use solver::{Memory, Solver};
use store::Store;

use crate::format::Model;
use crate::graph::{Node, NodeId, Port};
use crate::ops::{Fact, View};
use crate::sort::SharedSort;
use crate::tensor::{DType, Shape};

/// Works out shapes as they are asked for. It can be shared between threads.
///
/// ```
/// use tfscope::{format::Model, graph::{Graph, Port}, infer::Inference, tensor::Shape};
/// let graph = Graph::from_text("
///     node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
///     node { name: 'y' op: 'Neg' input: 'x' attr { key: 'T' value { type: DT_FLOAT } } }")?;
/// let [x, y] = ["x", "y"].map(|name| Port::new(graph.find(name).unwrap().id(), 0));
/// let shapes = Inference::new(Model::from(graph).into(), vec![(x, Shape::known(&[2, 3]))]);
/// assert_eq!(shapes.shape(y).to_string(), "[2,3]");
/// # Ok::<(), tfscope::graph::IndexError>(())
/// ```
pub struct Inference {
    model: Arc<Model>,
    given: Vec<(Port, Shape)>,
    state: OnceLock<Box<State>>,
}

/// What is set up when the first shape is asked for.
struct State {
    /// The given shapes, and the inputs' with names for their open dims.
    given: Vec<(Port, Shape)>,
    store: Store,
    memory: Mutex<Memory>,
}

/// Which of the importer's checks a [`Conflict`] fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConflictKind {
    /// The inputs do not suit the op. TensorFlow follows the reason with the node and its input shapes.
    Inputs,
    /// The `_output_shapes` attr is wrong. The reason is TensorFlow's whole message.
    StoredShapes,
}

/// A node whose inputs' shapes do not suit its op or its stored shapes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Conflict {
    /// The node.
    pub node: NodeId,
    /// The check that it fails.
    pub kind: ConflictKind,
    /// What is wrong, in TensorFlow's words.
    pub reason: String,
    /// The shapes of its data inputs.
    pub inputs: Vec<Shape>,
}

impl Inference {
    /// `given` fixes the shapes of some tensors, as `--input-shape` does. No work is done yet.
    pub fn new(model: Arc<Model>, mut given: Vec<(Port, Shape)>) -> Self {
        given.shared_sort_by_key(|(port, _)| port.source());
        Self { model, given, state: OnceLock::new() }
    }

    /// The model whose shapes these are.
    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    /// Whether any shapes were fixed.
    pub fn has_given(&self) -> bool {
        !self.given.is_empty()
    }

    /// The same model with more shapes fixed. These go before any that were given for the same tensors.
    pub fn with_given(&self, mut given: Vec<(Port, Shape)>) -> Self {
        given.extend_from_slice(&self.given);
        Self::new(self.model.clone(), given)
    }

    fn state(&self) -> &State {
        self.state.get_or_init(|| {
            let graph = &self.model.graph;
            let store = Store::new(graph);
            let mut memory = Memory::new(graph);
            let solver = &mut Solver::new(graph, &self.given, View::Precise, &store, &mut memory);
            let given = names::name_inputs(&self.model, solver);
            Box::new(State { given, store, memory: memory.into() })
        })
    }

    fn with_solver<T>(&self, work: impl FnOnce(&mut Solver) -> T) -> T {
        let State { given, store, memory } = self.state();
        let memory = &mut memory.lock().unwrap_or_else(PoisonError::into_inner);
        work(&mut Solver::new(&self.model.graph, given, View::Precise, store, memory))
    }

    fn fact(&self, port: Port) -> &Fact {
        let store = &self.state().store;
        if let (None, Some(node)) = (store.settled(port), port.source()) {
            self.with_solver(|solver| solver.solve(&store.states, [node]));
        }
        store.settled(port).unwrap_or(store.fact(store::UNKNOWN))
    }

    /// The shape of one tensor, in numbers. Only what it depends on is looked at. Inside a function, it
    /// holds for every call of that function.
    pub fn shape(&self, port: Port) -> Shape {
        self.fact(port).shape.without_names()
    }

    /// As [`Self::shape`], with a name or a formula for each dim that follows from the inputs' open ones.
    pub fn named_shape(&self, port: Port) -> Shape {
        self.fact(port).shape.clone()
    }

    /// Whether a tensor is small, and all its values follow from constants and known dims.
    pub(crate) fn is_constant(&self, port: Port) -> bool {
        self.fact(port).constants().is_some()
    }

    /// The value of such a tensor of one number or bool.
    pub(crate) fn scalar(&self, port: Port) -> Option<f64> {
        if let [value] = self.fact(port).constants()? { value.number() } else { None }
    }

    /// The named shape, if it has been worked out already. This never computes or waits.
    pub(crate) fn cached_shape(&self, port: Port) -> Option<Shape> {
        Some(self.state.get()?.store.settled(port)?.shape.clone())
    }

    /// The dtype and shape of the variable, or of the list's elements, that a handle stands for.
    pub fn held(&self, port: Port) -> Option<(DType, Shape)> {
        self.fact(port)
            .held
            .as_deref()
            .filter(|held| held.len() == 1)
            .map(|held| (held[0].0, held[0].1.without_names()))
    }

    /// Every conflict that TensorFlow's importer would stop at, in file order: at the top level, and
    /// in the functions that it looks into. The nodes after a conflict see an unknown shape, so one
    /// fault is reported once.
    pub fn conflicts(&self) -> Vec<Conflict> {
        let graph = &self.model.graph;
        let mut memory = Memory::new(&self.model.graph);
        let store = Store::new(graph);
        let mut solver = Solver::new(graph, &self.given, View::Importer, &store, &mut memory);
        solver.solve(&store.states, graph.top().nodes().map(Node::id));
        solver.conflicts.into_values().collect()
    }
}

impl std::fmt::Debug for Inference {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Inference").field("given", &self.given).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod named_tests;
#[cfg(test)]
pub(crate) mod tests;
