//! Masks: truth values that are worked out from an input, and handed to layers beside their data.
//!
//! They are counted as no activations, so that they shape neither the layers nor the blocks.

use super::steps::{StepId, Steps};
use crate::catalog::Class;
use crate::tensor::DType;

fn is_boolean(steps: &Steps, step: StepId) -> bool {
    steps.node(step).output_dtype(0) == Some(DType::BOOL)
}

/// By step: whether it is made of nothing but tests on inputs that are also used as data.
fn find(steps: &Steps) -> Option<Vec<bool>> {
    let sources = |step| steps.activations_into(step).map(|input| input.step as usize);
    let tests_input = |step: StepId| {
        sources(step).next().is_some()
            && sources(step).all(|source| steps.all[source].is_input)
            && is_boolean(steps, step)
    };
    let first = steps.activations().find(|&step| tests_input(step))?;
    let mut is_data = vec![false; steps.all.len()];
    for step in steps.activations().filter(|&step| !tests_input(step)) {
        sources(step).for_each(|source| is_data[source] = true);
    }
    let mut is_mask = vec![false; steps.all.len()];
    for step in steps.activations().filter(|&step| step >= first && sources(step).next().is_some()) {
        let is_plain = !steps.get(step).has.weight
            && !matches!(steps.node(step).class(), Class::Call(_) | Class::Flow(_) | Class::Input(_));
        let is_start = tests_input(step) && sources(step).all(|source| is_data[source]);
        is_mask[step as usize] = is_plain && (is_start || sources(step).all(|source| is_mask[source]));
    }
    // What is a result, or is all that some activation is made of, is data after all.
    steps.results.iter().flatten().for_each(|result| is_mask[result.step as usize] = false);
    for step in steps.activations().rev() {
        if !is_mask[step as usize] && sources(step).all(|source| is_mask[source]) {
            sources(step).for_each(|source| is_mask[source] = false);
        }
    }
    Some(is_mask)
}

/// Takes the masks out of the activations, and marks the steps that apply them.
pub(super) fn set_aside(steps: &mut Steps) {
    let Some(is_mask) = find(steps) else { return };
    for step in 0..steps.all.len() {
        let is_masked = steps.inputs(step as StepId).any(|(_, input)| is_mask[input.step as usize]);
        steps.all[step].has.mask = is_masked;
        steps.all[step].is_activation &= !is_mask[step];
    }
}
