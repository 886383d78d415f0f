//! Follows NaNs and infinities through a run, to tell where those in its results began.
//!
//! The first one that an op makes may be harmless: a mask's `-inf` is gone after the softmax. So each
//! value that holds one is marked with its origin, and only the marks of the results are reported.

use std::any::Any;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use foldhash::HashMap;

use super::NonFiniteStop;
use crate::graph::{Node, NodeId, Port};
use crate::ops::Value;
use crate::sort::SharedSort;
use crate::tensor::{DType, NonFinite, Tensor, TensorHandle};

/// Where a value's NaN or infinity began.
struct Origin {
    stop: NonFiniteStop,
    /// Whether the op only passed on what a feed, a constant or a variable held.
    is_given: bool,
    /// Its place among the run's origins.
    order: usize,
}

/// An input that holds a NaN or an infinity.
struct Suspect {
    index: usize,
    has_nan: bool,
    /// `None` if no op made it.
    origin: Option<Rc<Origin>>,
}

/// One op that has run.
pub struct Executed<'a> {
    pub node: Node<'a>,
    pub callers: &'a [NodeId],
    pub inputs: &'a [Value],
    pub outputs: &'a [Value],
}

/// Runs the op again on other inputs.
pub type Rerun<'a> = &'a mut dyn FnMut(Vec<Value>) -> Option<Vec<Value>>;

#[derive(Default)]
pub struct Tracer {
    /// By the address of a value's memory. The weak pointer keeps that address from being used again.
    marks: HashMap<usize, (Weak<dyn Any>, Rc<Origin>)>,
    /// The number of marks at which those of freed values are next dropped.
    next_sweep: usize,
    origins: usize,
    /// The first op whose output was not finite.
    pub first: Option<NodeId>,
}

fn memory(value: &Value) -> Option<Weak<dyn Any>> {
    match value {
        Value::Tensor(tensor) => Some(tensor.downgrade()),
        Value::List(list) => Some(Arc::downgrade(list) as _),
        Value::Resource(resource) => Some(Arc::downgrade(resource) as _),
        Value::Stored(_) | Value::Pending(_) | Value::Dead | Value::Done => None,
    }
}

/// What a tensor holds, unless it is all finite.
fn non_finite(value: &Value) -> Option<NonFinite> {
    let tensor = value.tensor().ok()?;
    let may_hold = tensor.dtype().is_float() || tensor.dtype().is_complex_number();
    let found = may_hold.then(|| TensorHandle::new(tensor.clone()).non_finite(&Default::default()))?;
    found.ok().filter(|found| found.any())
}

/// The same value, with 1 in place of each NaN and infinity.
fn made_finite(value: &Value) -> Option<Value> {
    let tensor = value.tensor().ok()?;
    let wide = crate::ops::cast(tensor, DType::DOUBLE).ok()?;
    let finite = wide.as_slice::<f64>()?.iter().map(|&x| if x.is_finite() { x } else { 1.0 });
    let finite = Tensor::from_vec(tensor.dims(), finite.collect()).ok()?;
    crate::ops::cast(&finite, tensor.dtype()).ok().map(Value::from)
}

impl Tracer {
    fn origin_of(&self, value: &Value) -> Option<&Rc<Origin>> {
        self.marks.get(&memory(value)?.as_ptr().addr()).map(|mark| &mark.1)
    }

    fn mark(&mut self, value: &Value, origin: Rc<Origin>) {
        if self.marks.len() >= self.next_sweep {
            self.marks.retain(|_, mark| mark.0.strong_count() > 0);
            self.next_sweep = 2 * self.marks.len();
        }
        if let Some(memory) = memory(value) {
            self.marks.entry(memory.as_ptr().addr()).or_insert((memory, origin));
        }
    }

    /// Where the NaNs and infinities of these values began: the earliest that an op computed, if any did.
    pub fn blame<'v>(&self, values: impl IntoIterator<Item = &'v Value>) -> Option<NonFiniteStop> {
        let origins = values.into_iter().filter_map(|value| self.origin_of(value));
        origins.min_by_key(|origin| (origin.is_given, origin.order)).map(|origin| origin.stop.clone())
    }

    /// Marks what an op has made or changed.
    pub fn follow(&mut self, op: &Executed, rerun: Rerun) {
        let is_resource = |value: &&Value| matches!(value, Value::Resource(_));
        let lists = op.outputs.iter().filter(|output| matches!(output, Value::List(_)));
        for container in lists.chain(op.inputs.iter().filter(is_resource)) {
            if let Some(origin) = op.inputs.iter().find_map(|input| self.origin_of(input)) {
                self.mark(container, origin.clone());
            }
        }
        for (slot, output) in op.outputs.iter().enumerate() {
            let Value::Tensor(tensor) = output else { continue };
            let shares =
                |input: &Value| matches!(input, Value::Tensor(other) if other.shares_data_with(tensor));
            if self.origin_of(output).is_some() || op.inputs.iter().any(shares) {
                continue;
            }
            let Some(found) = non_finite(output) else { continue };
            let has_nan = found.nan > 0;
            let suspect = self.culprit(op, slot, has_nan, rerun);
            let inherited = suspect.as_ref().and_then(|suspect| {
                // An infinity that was given may be meant. Then the fault is with the op that makes it a NaN.
                suspect.origin.clone().filter(|origin| !origin.is_given || suspect.has_nan || !has_nan)
            });
            let origin =
                inherited.unwrap_or_else(|| self.begin(op, (slot, tensor.clone()), has_nan, suspect));
            self.mark(output, origin);
        }
    }

    /// The input that an output has its NaN or infinity from, if it has it from any.
    fn culprit(&self, op: &Executed, slot: usize, has_nan: bool, rerun: Rerun) -> Option<Suspect> {
        let suspect = |(index, input): (usize, &Value)| {
            let origin = self.origin_of(input).cloned();
            let has_nan = match input {
                Value::List(_) | Value::Resource(_) => origin.is_some().then_some(has_nan)?,
                tensor => non_finite(tensor)?.nan > 0,
            };
            Some(Suspect { index, has_nan, origin })
        };
        let mut suspects: Vec<_> = op.inputs.iter().enumerate().filter_map(suspect).collect();
        suspects.shared_sort_by_key(|suspect| {
            let computed = suspect.origin.as_ref().filter(|origin| !origin.is_given);
            (suspect.has_nan != has_nan, computed.map_or(usize::MAX, |origin| origin.order))
        });
        if suspects.is_empty() || op.inputs.iter().any(|input| input.tensor().is_err()) {
            return suspects.into_iter().next();
        }
        // An op may drop an input's NaNs, as a select does. So it is run with all but one made finite.
        let mut fails_with = |kept: Option<usize>| {
            let mut inputs = op.inputs.to_vec();
            for other in suspects.iter().filter(|other| Some(other.index) != kept) {
                inputs[other.index] = made_finite(&inputs[other.index])?;
            }
            non_finite(rerun(inputs)?.get(slot)?)
        };
        let is_alike = |found: NonFinite| (found.nan > 0) == has_nan;
        // A NaN that went in would explain the output, but an infinity may have nothing to do with it.
        if !suspects[0].has_nan && fails_with(None).is_some_and(is_alike) {
            return None;
        }
        let enough = match &suspects[..] {
            [_] => None,
            all => all.iter().position(|suspect| fails_with(Some(suspect.index)).is_some_and(is_alike)),
        };
        Some(suspects.swap_remove(enough.unwrap_or(0)))
    }

    fn begin(
        &mut self,
        op: &Executed,
        output: (usize, Tensor),
        has_nan: bool,
        suspect: Option<Suspect>,
    ) -> Rc<Origin> {
        let tensor =
            |(port, input): (Port, &Value)| Some((port, input.clone().read().ok()?.tensor().ok()?.clone()));
        let given = suspect.as_ref().and_then(|suspect| match &suspect.origin {
            Some(origin) => origin.stop.given,
            None => op.node.data_inputs().nth(suspect.index),
        });
        let stop = NonFiniteStop {
            node: op.node.id(),
            output,
            inputs: op.node.data_inputs().zip(op.inputs).filter_map(tensor).collect(),
            callers: op.callers.to_vec(),
            given,
        };
        let makes_nan = has_nan && suspect.is_none_or(|suspect| !suspect.has_nan);
        self.first.get_or_insert(stop.node);
        self.origins += 1;
        Rc::new(Origin { is_given: given.is_some() && !makes_nan, stop, order: self.origins })
    }
}
