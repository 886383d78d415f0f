//! Runs part of a graph on the CPU: only what the fetches need, and nothing that reaches outside
//! the process.

mod assets;
mod error;
mod feed;
mod literal;
mod non_finite;
mod observe;
mod order;
mod plan;
mod run;

pub use error::{EvalError, NonFiniteStop, Unrunnable};
pub use feed::fit;
pub(crate) use feed::{element_count, exact_tensor, fill, filling_tensor, parse_literal, random_tensor};
pub(crate) use literal::Literal;
pub use observe::{Event, Instance, Observer, Outputs};

use std::collections::BTreeSet;

use crate::format::Model;
use crate::graph::{NodeId, Port};
use crate::ops::{self, Machine, Value};
use crate::proto::NodeDef;
use crate::schema::{Attrs, Release, Signature};
use crate::task::Task;
use crate::tensor::Tensor;

/// The limits and settings of a run.
#[derive(Debug, Clone)]
pub struct Options {
    /// The seed of the random ops.
    pub seed: u64,
    /// The most loop iterations and function calls, all told.
    pub max_iterations: u64,
    /// The most bytes of tensors at one time.
    pub max_memory: u64,
    /// Whether a NaN or infinity in the results is an [`EvalError::NonFinite`], which says where it began.
    pub until_non_finite: bool,
    /// Where progress goes, and where cancellation comes from.
    pub task: Task,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            max_iterations: 1_000_000,
            max_memory: 4_000_000_000,
            until_non_finite: false,
            task: Task::default(),
        }
    }
}

/// What to run, all at the top level of the graph.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// The tensors to work out.
    pub fetches: Vec<Port>,
    /// Nodes to run for their effects.
    pub targets: Vec<NodeId>,
    /// Values that stand in for any tensors or variables, each of that tensor's dtype: see [`fit`].
    pub feeds: Vec<(Port, Tensor)>,
}

/// What a run gave.
#[derive(Debug, Clone)]
pub struct Evaluation {
    /// A tensor for each fetch.
    pub tensors: Vec<Tensor>,
    /// How many ops ran, counting each time round a loop.
    pub ops_run: u64,
    /// With [`Options::until_non_finite`], the first op that made a NaN or infinity, of which none reached
    /// the results.
    pub passing_non_finite: Option<NodeId>,
}

impl Request {
    fn roots(&self) -> Vec<Port> {
        self.fetches.iter().copied().chain(self.targets.iter().map(|&node| plan::done(node))).collect()
    }

    /// The inputs, and the variables with no saved value, that are needed and not in `fed`.
    pub(crate) fn unfed(&self, model: &Model, fed: impl Iterator<Item = Port>) -> Vec<Port> {
        let graph = &model.graph;
        let roots = self.roots();
        let mut given = fed.collect::<foldhash::HashSet<_>>();
        given.extend(assets::Assets::of(model).feeds().map(|feed| feed.0));
        // What an input pipeline or the runtime would deliver is fed where it comes in.
        let ways_in = graph.input_nodes().filter(|node| !node.class().is_placeholder());
        let reads = ways_in.flat_map(|node| node.consumers().iter().map(|&edge| graph.port_of(edge)));
        let delivered: BTreeSet<_> = reads.filter(|port| !port.is_control() && given.insert(*port)).collect();

        let needed = order::needed(graph.top(), &roots, &given);
        let read = needed.iter().flat_map(|&id| graph.node(id).inputs()).chain(&roots);
        let mut unfed: BTreeSet<_> = read.copied().filter(|port| delivered.contains(port)).collect();
        let lacks_value = |id: &NodeId| {
            let node = graph.node(*id);
            plan::is_placeholder(node) || node.is_variable() && model.variable_value(*id).is_none()
        };
        unfed.extend(needed.into_iter().filter(lacks_value).map(|node| Port::new(node, 0)));
        unfed.into_iter().collect()
    }
}

/// Runs what a request needs. Every op that cannot run is named before anything does.
///
/// ```
/// use tfscope::{eval, format::Model, graph::{Graph, Port}, tensor::Tensor};
/// let model = Model::from(Graph::from_text("
///     node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
///     node { name: 'y' op: 'Neg' input: 'x' attr { key: 'T' value { type: DT_FLOAT } } }")?);
/// let [x, y] = ["x", "y"].map(|name| Port::new(model.graph.find(name).unwrap().id(), 0));
/// let feeds = vec![(x, Tensor::new([1f32, 2.0])?)];
/// let request = eval::Request { fetches: vec![y], feeds, ..Default::default() };
/// let result = eval::evaluate(&model, request, &eval::Options::default())?;
/// assert_eq!(result.tensors[0].value::<Vec<f32>>()?, [-1.0, -2.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn evaluate(model: &Model, request: Request, options: &Options) -> Result<Evaluation, EvalError> {
    observe(model, request, options, None)
}

/// As [`evaluate`], telling an observer of each op.
pub fn observe(
    model: &Model,
    mut request: Request,
    options: &Options,
    observer: Option<Observer>,
) -> Result<Evaluation, EvalError> {
    let assets = assets::Assets::of(model);
    let mut fed: Vec<_> = request.feeds.iter().map(|feed| feed.0).collect();
    for (port, path) in assets.feeds() {
        if !fed.contains(&port) {
            fed.push(port);
            request.feeds.push((port, path));
        }
    }
    let program = plan::Program::new(model, &request.roots(), &fed, assets)?;
    run::run(model, &program, request, options, observer)
}

/// Runs one op on given tensors. The node's inputs are not looked at.
///
/// ```
/// use tfscope::{eval::run_op, proto::NodeDef, tensor::{DType, Tensor}};
/// let mut node = NodeDef { op: "Identity".into(), ..NodeDef::default() };
/// node.set_attr("T", DType::INT32);
/// let input = Tensor::new([[1, 2, 3], [4, 5, 6]])?;
/// assert!(run_op(&node, &[input.clone()])?[0].shares_data_with(&input));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn run_op(node: &NodeDef, inputs: &[Tensor]) -> Result<Vec<Tensor>, EvalError> {
    let row = ops::find(&node.op).filter(|row| row.has_kernel());
    let def = Release::all().rev().find_map(|release| release.op(&node.op));
    let Some((row, def)) = row.zip(def) else {
        return Err(EvalError::Unrunnable(vec![Unrunnable::new(&node.op, node.name.clone())]));
    };
    let failed = |reason: String, inputs| EvalError::Failed {
        node: node.name.clone(),
        op: node.op.clone(),
        reason,
        inputs,
        is_uninitialized: false,
    };
    let attrs = Attrs::new(node, Some(def));
    let signature = Signature::resolve(def, attrs).map_err(|error| failed(error.to_string(), Vec::new()))?;
    let mut machine = Machine::new(Task::default(), 0, Options::default().max_memory);
    let values = inputs.iter().cloned().map(Value::from).collect();
    let outputs = row.evaluate(&node.op, attrs, &signature, values, &mut machine);
    let outputs = outputs.map_err(|(fault, inputs)| failed(fault.to_string(), inputs))?;
    outputs
        .iter()
        .map(|output| output.tensor().cloned().map_err(|fault| failed(fault.to_string(), Vec::new())))
        .collect()
}

#[cfg(test)]
mod backlog_tests;
#[cfg(test)]
mod kernel_tests;
#[cfg(test)]
mod tests;
