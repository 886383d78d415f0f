//! How much memory activations take while the steps run in their order.

use super::LayerId;
use super::steps::{StepId, Steps, Value};
use crate::catalog::{Category, Class, Operator};

/// The most memory that activations take at once, for one example, if no op works in place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PeakMemory {
    /// The bytes of the tensors that are alive then.
    pub bytes: u64,
    /// The layer that is running.
    pub layer: LayerId,
    /// Whether the size of some activation is unknown, so that the peak may be higher and elsewhere.
    pub is_lower_bound: bool,
}

/// The bytes that a step makes; `None` if they are unknown.
fn bytes_made(steps: &Steps, step: StepId) -> Option<u64> {
    let node = steps.node(step);
    // These give what their functions or their inputs have made already.
    if matches!(node.class(), Class::Call(_) | Class::Flow(_))
        || (node.is_argument() && !steps.get(step).is_input)
    {
        return Some(0);
    }
    let count = if node.category() == Category::Normalization { 1 } else { node.output_count()?.min(64) };
    let bytes = |slot: usize| {
        let Some(width) = node.output_dtype(slot)?.width() else { return Some(0) };
        steps.example_shape(Value { step, slot: slot as u32 }).elements()?.checked_mul(width as u64)
    };
    (0..count).try_fold(0u64, |total, slot| total.checked_add(bytes(slot)?))
}

/// The bytes that are alive at each layer's worst step, and whether any size is unknown. `order` has each
/// activation after its inputs.
pub(super) fn peaks(steps: &Steps, order: &[StepId], layer_of: &[u32], layers: usize) -> (Vec<u64>, bool) {
    const NEVER: u32 = u32::MAX;
    // A reshaped tensor shares its input's memory.
    let mut holders: Vec<StepId> = (0..steps.all.len() as StepId).collect();
    let mut last_uses = vec![0; steps.all.len()];
    for (&step, position) in order.iter().zip(0..) {
        if steps.node(step).class() == Class::Operator(Operator::Reshape)
            && let Some((0, input)) =
                steps.inputs(step).next().filter(|(_, input)| steps.get(input.step).is_activation)
        {
            holders[step as usize] = holders[input.step as usize];
        }
        last_uses[holders[step as usize] as usize] = position;
        steps
            .activations_into(step)
            .for_each(|input| last_uses[holders[input.step as usize] as usize] = position);
    }
    steps
        .results
        .iter()
        .flatten()
        .for_each(|result| last_uses[holders[result.step as usize] as usize] = NEVER);

    let mut freed = vec![0u64; order.len()];
    let mut peaks = vec![0; layers];
    let (mut alive, mut is_unknown) = (0u64, false);
    for (position, &step) in order.iter().enumerate() {
        let made = if holders[step as usize] == step { bytes_made(steps, step) } else { Some(0) };
        is_unknown |= made.is_none();
        alive = alive.saturating_add(made.unwrap_or(0));
        if let Some(freed) = freed.get_mut(last_uses[step as usize] as usize) {
            *freed = freed.saturating_add(made.unwrap_or(0));
        }
        let peak = &mut peaks[layer_of[step as usize] as usize];
        *peak = alive.max(*peak);
        alive = alive.saturating_sub(freed[position]);
    }
    (peaks, is_unknown)
}
