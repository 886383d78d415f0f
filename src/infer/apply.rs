//! Works out what one kind makes of some input facts: by its op's rule, its functions and its stored shapes.

use smallvec::SmallVec;

use super::ConflictKind;
use super::memo::Outcome;
use super::solver::Solver;
use super::store::{FactId, ListId};
use crate::catalog::Class;
use crate::graph::Kind;
use crate::ops::{self, Fact, Fault, Rules, Site, View};
use crate::proto::attr_value::ListValue;
use crate::tensor::Shape;

/// A few bytes can claim a great many outputs, over and over. Once nodes with more than
/// [`FREE_OUTPUTS`] have been given this many in all, further ones get unknown shapes.
const MOST_CLAIMED: usize = 16 * ops::MOST_OUTPUTS;
const FREE_OUTPUTS: usize = 64;

impl Solver<'_> {
    pub fn apply(&mut self, kind: Kind, inputs: &[FactId], is_top: bool) -> Outcome {
        let attrs = kind.attrs();
        let mut outputs = std::mem::take(&mut self.memory.outputs);
        let signature = ops::signature_of(kind);
        let signature = signature.as_deref().filter(|signature| {
            ops::fits_signature(signature, inputs.len())
                && self.claim(signature.outputs.len().saturating_sub(inputs.len()))
        });
        let mut refusal = None;
        outputs.clear();
        if let Some(signature) = signature {
            let facts: SmallVec<_, 12> = inputs.iter().map(|&id| self.store.fact(id)).collect();
            let site = Site::new(kind.op(), attrs, signature, &facts, &mut outputs);
            let mut site = Site { view: self.view, producer: self.graph.versions().producer, ..site };
            let rules = self.memory.rules[kind.op_id().index()]
                .get_or_insert_with(|| Rules::for_kind(kind, self.view));
            if let Err(fault) = rules.infer(&mut site, signature) {
                outputs.iter_mut().for_each(|output| *output = Fact::new(output.dtype, Shape::UNKNOWN));
                if let Fault::Conflict(reason) = fault {
                    refusal = Some((ConflictKind::Inputs, reason));
                }
            }
            constant(kind, &mut outputs);
            self.follow_calls(kind, inputs, &mut outputs);
        }
        // An attr with no value passes for an empty list.
        let empty = ListValue::default();
        let stored = attrs.own("_output_shapes");
        if let Some(stored) = stored.and_then(|attr| attr.list().or(attr.value.is_none().then_some(&empty))) {
            if self.view == View::Precise {
                outputs.resize(outputs.len().max(stored.shape.len()), Fact::default());
                outputs
                    .iter_mut()
                    .zip(&stored.shape)
                    .for_each(|(output, shape)| output.refine(&shape.into()));
            } else if is_top && signature.is_some() && refusal.is_none() {
                refusal =
                    check_stored(stored, &mut outputs).err().map(|rest| (ConflictKind::StoredShapes, rest));
            }
        }
        let refusal = refusal.filter(|_| self.view == View::Importer).map_or(0, |refusal| {
            self.memory.refusals.push(refusal);
            self.memory.refusals.len() as u32
        });
        let outcome = Outcome { outputs: self.list(&outputs), refusal };
        self.memory.outputs = outputs;
        outcome
    }

    /// Whether a node may have this many outputs that the file does not pay for with inputs.
    fn claim(&mut self, outputs: usize) -> bool {
        if outputs <= FREE_OUTPUTS {
            return true;
        }
        self.memory.claimed = self.memory.claimed.saturating_add(outputs);
        self.memory.claimed <= MOST_CLAIMED
    }

    pub fn list(&mut self, facts: &[Fact]) -> ListId {
        let ids: SmallVec<_, 8> =
            facts.iter().map(|fact| self.memory.interner.fact(self.store, fact)).collect();
        self.memory.interner.list(self.store, &ids)
    }
}

/// A constant's value may be on disk, where only its kind can reach it.
fn constant(kind: Kind, outputs: &mut [Fact]) {
    if let (Class::Constant, [output]) = (kind.class(), outputs)
        && let Some(Ok(handle)) = kind.tensor("value")
    {
        let is_small = handle.dtype() == output.dtype && Fact::follows(handle.dtype(), handle.elements());
        match is_small.then(|| handle.to_tensor()) {
            Some(Ok(tensor)) => *output = Fact::of(&tensor),
            _ => (output.shape, output.held) = (handle.shape(), ops::slice_shapes(&handle)),
        }
    }
}

/// Holds `_output_shapes` against the inferred shapes as the importer does, and refines those.
/// An error is the words that follow the node's name.
fn check_stored(list: &ListValue, outputs: &mut [Fact]) -> Result<(), String> {
    if list.shape.is_empty() && *list != Default::default() {
        return Ok(());
    }
    if list.shape.len() < outputs.len() {
        return Err(format!(
            "' has {} outputs but the _output_shapes attribute specifies shapes for {} outputs",
            outputs.len(),
            list.shape.len()
        ));
    }
    for (index, (output, stored)) in outputs.iter_mut().zip(&list.shape).enumerate() {
        if let Err(why) = ops::check_shape(stored) {
            return Err(format!(" has an invalid _output_shapes attribute (shape #{index} error:'{why}'"));
        }
        match ops::merge(&output.shape, &stored.into()) {
            Ok(merged) => output.shape = merged,
            Err(why) => {
                *output = Fact::new(output.dtype, Shape::UNKNOWN);
                return Err(format!(
                    "' has an _output_shapes attribute inconsistent with the GraphDef for output #{index}: {why}"
                ));
            }
        }
    }
    Ok(())
}
