//! All the tensors that a model stores, and how large they are.

mod dumped;
mod size;
mod stated;

use serde::Serialize;
pub use size::Size;
pub(super) use stated::{SHARED_WITH, STORED_BYTES};

use super::Model;
use crate::catalog::non_finite_counts;
use crate::graph::NodeId;
use crate::task::Task;
use crate::tensor::{NonFinite, TensorError, TensorHandle};

/// Where a [`StoredTensor`] is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Store {
    /// In a tfdbg dump.
    Dump,
    /// In the checkpoint.
    Variable,
    /// In a Const node.
    Const,
}

impl std::fmt::Display for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(match self {
            Self::Dump => "dump",
            Self::Variable => "variable",
            Self::Const => "const",
        })
    }
}

/// A Const's value, a variable or a dumped tensor.
#[derive(Debug, Clone)]
pub struct StoredTensor {
    /// The name that people know it by.
    pub name: String,
    /// Where it is kept.
    pub store: Store,
    /// Its node, if the graph has it; of a partitioned variable, the first.
    pub node: Option<NodeId>,
    /// When it was dumped, in microseconds since the first tensor was.
    pub time: Option<u64>,
    /// The debug op whose result was dumped; empty if it is the tensor itself.
    pub debug_op: String,
    /// Its value, unless even its dtype and shape are unreadable.
    pub tensor: Result<TensorHandle, TensorError>,
}

impl StoredTensor {
    /// As [`TensorHandle::non_finite`]. If tfdbg dumped a summary of a tensor, this is what that says.
    pub fn non_finite(&self, task: &Task) -> Result<NonFinite, TensorError> {
        let tensor = self.tensor.as_ref().map_err(Clone::clone)?;
        let Some((nan, inf)) = non_finite_counts(&self.debug_op) else { return tensor.non_finite(task) };
        let counts = tensor.read(0..8)?;
        let count = |index| counts.number(tensor.dtype(), index).unwrap_or(0.0) as u64;
        Ok(NonFinite {
            nan: count(nan),
            inf: inf.iter().map(|&index| count(index)).fold(0, u64::saturating_add),
        })
    }
}

impl Model {
    /// Every stored tensor: dumped ones in time order, then variables, then Consts.
    pub fn stored_tensors(&self) -> impl Iterator<Item = StoredTensor> {
        let plain = |name, store, node, tensor| StoredTensor {
            name,
            store,
            node,
            time: None,
            debug_op: String::new(),
            tensor,
        };
        let variables = self.variables().iter().map(move |variable| {
            let node = self.nodes_of(&variable.key).first().copied();
            plain(variable.name.clone(), Store::Variable, node, Ok(variable.tensor.clone()))
        });
        let constants = self.graph.nodes().filter_map(move |node| {
            node.constant().map(|tensor| plain(node.full_name(), Store::Const, Some(node.id()), tensor))
        });
        self.dumped_tensors().chain(variables).chain(constants)
    }
}

#[cfg(test)]
mod tests;
