//! Watching a run from outside.

use std::time::Duration;

use crate::graph::NodeId;
use crate::tensor::Tensor;

/// A node in one call of its function.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instance {
    /// The node.
    pub node: NodeId,
    /// Which call it is, counting from 0.
    pub call: usize,
}

/// One running of an op.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Event {
    /// The op's node.
    pub node: NodeId,
    /// The outermost `While`, `If` or `Case` that it runs in, or else the node itself.
    pub within: Instance,
}

/// What a caller wants to be told while a graph runs. The kernels are the same, but no ops are fused.
pub enum Observer<'a> {
    /// The wall time that each op adds to the run.
    Times(&'a mut dyn FnMut(Event, Duration)),
    /// Each op's outputs, and the bytes of tensors that are alive once it has run. Ops then run one by
    /// one on the whole batch.
    Values(&'a mut dyn FnMut(Event, &Outputs, u64)),
}

/// The outputs of an op, by slot. Lists, handles and weights that have not been read are `None`.
pub type Outputs<'a> = [Option<&'a Tensor>];
