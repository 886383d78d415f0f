//! Why a run did not finish.

use crate::catalog::OpTraits;
use crate::graph::{NodeId, Port};
use crate::report::{byte_size, thousands};
use crate::task::Cancelled;
use crate::tensor::Tensor;

/// An op that a run needs and cannot have.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unrunnable {
    /// The op.
    pub op: String,
    /// The first node that has it.
    pub node: String,
    /// How many needed nodes have it.
    pub count: usize,
    /// Whether it would touch files, the network or Python, rather than merely lack a kernel.
    pub reaches_outside: bool,
}

impl Unrunnable {
    pub(super) fn new(op: &str, node: String) -> Self {
        Self { op: op.into(), node, count: 1, reaches_outside: OpTraits::of(op).always_reaches_outside() }
    }
}

/// The op at which the NaNs or infinities of a run's results began.
#[derive(Debug, Clone)]
pub struct NonFiniteStop {
    /// Its node.
    pub node: NodeId,
    /// The output that is not finite, and its value.
    pub output: (usize, Tensor),
    /// Those of its inputs that are tensors.
    pub inputs: Vec<(Port, Tensor)>,
    /// The calls that led to it, outermost first.
    pub callers: Vec<NodeId>,
    /// The feed, constant or variable that was not finite to begin with, if the op had it from one.
    pub given: Option<Port>,
}

/// Why a run did not finish.
#[derive(Debug, Clone, thiserror::Error)]
pub enum EvalError {
    /// Some ops cannot run. Nothing has.
    #[error("{}", list_unrunnable(.0))]
    Unrunnable(Vec<Unrunnable>),
    /// Placeholders that are needed have no value; each is given with its name, dtype and shape.
    #[error("no value is fed for {}", .0.iter().map(|unfed| &*unfed.1).collect::<Vec<_>>().join(", "))]
    Unfed(Vec<(Port, String)>),
    /// A feed does not suit its tensor.
    #[error("cannot feed '{name}': {reason}")]
    Feed {
        /// The tensor.
        name: String,
        /// What was expected and what was given.
        reason: String,
    },
    /// The graph is not sound at this node, or the node cannot be fetched.
    #[error("cannot evaluate '{node}': {reason}")]
    Graph {
        /// The node.
        node: String,
        /// What is wrong.
        reason: String,
    },
    /// An op refused its inputs.
    #[error("'{node}' ({op}) failed: {reason}{}", list_inputs(inputs))]
    Failed {
        /// The node.
        node: String,
        /// Its op.
        op: String,
        /// What is wrong.
        reason: String,
        /// The dtype and shape of each input.
        inputs: Vec<String>,
        /// Whether it read a variable that has no value.
        is_uninitialized: bool,
    },
    /// The limit on loop iterations and calls was reached.
    #[error("stopped at '{node}' after {} loop iterations and calls", thousands(*limit))]
    TooManyIterations {
        /// The loop or the call.
        node: String,
        /// The limit.
        limit: u64,
    },
    /// The limit on memory would be passed.
    #[error("'{node}' would bring the tensors in memory to {}, past the limit of {}", byte_size(*needed), byte_size(*limit))]
    TooMuchMemory {
        /// The node.
        node: String,
        /// The bytes that would be in use.
        needed: u64,
        /// The limit.
        limit: u64,
    },
    /// The results hold a NaN or an infinity, and the run was to find where that began.
    #[error("an op made a NaN or an infinity")]
    NonFinite(Box<NonFiniteStop>),
    /// The run was stopped on request.
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

fn list_inputs(inputs: &[String]) -> String {
    const MOST: usize = 8;
    match inputs.len() {
        0 => String::new(),
        1..=MOST => format!("\n  its inputs: {}", inputs.join(", ")),
        count => format!("\n  its inputs: {} and {} more", inputs[..MOST].join(", "), count - MOST),
    }
}

fn list_unrunnable(all: &[Unrunnable]) -> String {
    let line = |op: &Unrunnable| {
        let why = if op.reaches_outside { "touches files, the network or Python" } else { "has no kernel" };
        let others =
            if op.count > 1 { format!(" and {} more", thousands(op.count - 1)) } else { String::new() };
        format!("\n  {} {why}: '{}'{others}", op.op, op.node)
    };
    format!("nothing was run, because these ops cannot be:{}", all.iter().map(line).collect::<String>())
}
