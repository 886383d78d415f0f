//! Runs TFLite's operators on the kernels of TensorFlow's ops.
//!
//! A quantized operator takes its inputs to real numbers, computes in floats, and rounds its results to the
//! steps of their tensors. LiteRT's own sets of kernels are about as far from each other as from this.

mod operation;
mod recipes;
mod recurrent;
mod steps;

use operation::Operation;
pub(crate) use steps::{own_quantization, real_values, stored_values};

use super::{Fault, Machine, Res, Value, find};
use crate::catalog::{Dialect, lite};
use crate::graph::{Kind, Node};
use crate::tensor::Tensor;

/// How one of TFLite's operators is run.
#[derive(Clone, Copy)]
pub(crate) struct Operator {
    compute: Recipe,
    /// Whether it only moves its input's elements about, so that it can take the stored integers.
    moves: bool,
    /// Whether it gives the first value of a tensor that later operators change in place.
    pub is_state: bool,
}

type Recipe = fn(&mut Operation) -> Res<Vec<Value>>;

impl Operator {
    /// `None` for an op of another dialect, or one that cannot be run.
    pub fn of(kind: Kind) -> Option<Self> {
        let op = (kind.traits().dialect == Dialect::Lite).then_some(kind.op())?;
        let has_twin = lite::twin(op).and_then(find).is_some_and(|row| row.has_kernel());
        let compute = recipes::own(op).or(has_twin.then_some(recipes::as_twin))?;
        Some(Self { compute, moves: recipes::only_moves(op), is_state: op == lite::STATE_OP })
    }

    /// A fault comes with the dtype and shape of each input.
    pub fn evaluate(
        self,
        node: Node,
        inputs: Vec<Value>,
        machine: &mut Machine,
    ) -> Result<Vec<Value>, (Fault, Vec<String>)> {
        let facts: Vec<_> = inputs.iter().map(Value::fact).collect();
        let held = machine.held;
        let lasting: u64 = inputs.iter().map(Value::lasting_bytes).sum();
        let outputs = Operation::new(node, inputs, self.moves, machine).and_then(|mut operation| {
            let outputs = (self.compute)(&mut operation)?;
            operation.finish(outputs)
        });
        machine.held = held + lasting;
        outputs.map_err(|fault| {
            (fault, facts.iter().map(|fact| format!("{} {}", fact.dtype, fact.shape)).collect())
        })
    }
}

fn one(tensor: Tensor) -> Res<Vec<Value>> {
    Ok(vec![tensor.into()])
}
