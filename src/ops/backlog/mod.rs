//! Ops whose running is put off, so that they can run together.
//!
//! From a heavy op on, each op that treats the examples of a batch one by one joins the backlog. Its shapes
//! are worked out at once, and its outputs are promises. When some op needs their elements, the whole
//! backlog runs on one piece of the batch after another, a piece on each core. Tensors then stay in the
//! cache, threads never wait for each other, and only what is still wanted is ever made whole. Calls and
//! loops make no difference to this.

mod fuse;
mod pieces;
mod split;

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use foldhash::HashSet;
use smallvec::SmallVec;
pub(super) use split::Split;

use super::call::{facts, tensor_size};
use super::numeric::Tail;
use super::value::tensor_bytes;
use super::{Fact, Fault, Machine, Row, Value};
use crate::graph::Node;
use crate::schema::Signature;
use crate::tensor::{DType, Tensor};

/// The fewest multiply-accumulates of an op that begins a backlog.
const LEAST_WORK: u64 = 1 << 16;
/// The most ops in a backlog, and the most bytes of weights and other inputs that it holds on to.
const MOST_OPS: usize = 1 << 14;
const MOST_BYTES: u64 = 1 << 28;

/// Is told how long each op took, by the mark that it was offered with.
pub(crate) type Timer<'a, M> = &'a mut dyn FnMut(M, Duration);

/// A tensor that the backlog owes.
#[derive(Debug)]
pub(crate) struct Pending {
    pub(super) fact: Fact,
    pub(super) result: OnceLock<Tensor>,
    slot: usize,
    /// See [`split`].
    place: Option<usize>,
}

enum Input {
    /// An output of an earlier op, which can be moved out of its slot if this is the last use.
    Slot { slot: usize, is_last: bool },
    /// Each piece takes its own examples of a value that has a place.
    Given { value: Value, place: Option<usize> },
}

struct Entry<'a> {
    node: Node<'a>,
    row: &'static Row,
    inputs: Vec<Input>,
    /// The slots of its outputs.
    outputs: std::ops::Range<usize>,
    tail: Option<Tail>,
}

pub(crate) struct Backlog<'a, M> {
    entries: Vec<Entry<'a>>,
    marks: Vec<M>,
    /// By slot.
    promises: Vec<Arc<Pending>>,
    examples: usize,
    /// The bytes of its given inputs, and the addresses of those that have been counted.
    bytes: u64,
    counted: HashSet<usize>,
    /// Promises that were kept, with the memory that they hold for as long as they last.
    kept: Vec<(Weak<Pending>, u64)>,
}

impl Row {
    /// Whether the op can run now, though the backlog owes it some inputs.
    pub fn can_pass(&self, inputs: &[Value]) -> bool {
        let is_described = |input: &Value| match input {
            Value::Pending(pending) => pending.place.is_some() && pending.fact.dtype.is_float(),
            _ => true,
        };
        matches!(self.split, Split::Unread) && inputs.iter().all(is_described)
    }
}

impl<'a, M: Copy> Backlog<'a, M> {
    pub fn new() -> Self {
        Self {
            entries: Vec::new(),
            marks: Vec::new(),
            promises: Vec::new(),
            examples: 0,
            bytes: 0,
            counted: HashSet::default(),
            kept: Vec::new(),
        }
    }

    /// Whether it had better run before anything more joins it.
    pub fn is_full(&self, machine: &Machine) -> bool {
        self.entries.len() >= MOST_OPS || self.bytes > MOST_BYTES.min(machine.limit / 8)
    }

    /// Takes an op and its inputs, and promises its outputs. `None` if it cannot, or if that would not pay.
    pub fn offer(
        &mut self,
        node: Node<'a>,
        mark: M,
        row: &'static Row,
        signature: &Signature,
        inputs: &mut Vec<Value>,
    ) -> Option<Vec<Value>> {
        if matches!(row.split, Split::Never | Split::Unread) {
            return None;
        }
        inputs.iter_mut().filter(|input| matches!(input, Value::Pending(_))).for_each(Value::collect);
        let owed = inputs.iter().position(Value::is_owed);
        if owed.is_none() && !row.has_cost() {
            return None;
        }
        let facts = facts(node.op(), signature, inputs);
        let facts: SmallVec<_, 3> = facts.iter().collect();
        let mut outputs = Vec::new();
        // A fault is left for the op's own run to report.
        let site = row.check(node.op(), node.attrs(), signature, inputs, &facts, &mut outputs).ok()?;
        let is_plain = |fact: &Fact| {
            let size = tensor_size(fact.dtype, fact.shape.dims().unwrap_or_default());
            fact.dtype.width().is_some() && size.is_ok_and(|size| size > 0)
        };
        if !site.outputs.iter().take(1).all(is_plain) || inputs.iter().any(|input| input.size().1 == 0) {
            return None;
        }

        let (lead, place) = match owed.map(|index| (index, &inputs[index])) {
            Some((index, Value::Pending(pending))) => (index, pending.place?),
            _ if row.macs(&site)? < LEAST_WORK || site.outputs[0].dtype != DType::FLOAT => return None,
            _ => (row.split.leading_input(), 1),
        };
        if self.entries.is_empty() {
            self.examples = *inputs[lead].dims().ok()?.first()?;
        }
        let places = match self.examples {
            1 if site.outputs.iter().take(1).all(|fact| fact.shape.sizes().is_some()) => split::Places {
                inputs: inputs.iter().map(|input| input.is_owed().then_some(1)).collect(),
                outputs: site.outputs.iter().map(|fact| fact.shape.sizes().map(|_| 1)).collect(),
            },
            examples => row.split.places(&site, lead, place, examples)?,
        };
        let agrees = |(input, place): (&Value, &Option<usize>)| match input {
            Value::Pending(pending) => place.is_some() && pending.place == *place,
            _ => true,
        };
        if !inputs.iter().zip(&places.inputs).all(agrees) {
            return None;
        }

        let inputs =
            inputs.drain(..).zip(places.inputs).map(|(value, place)| self.input(value, place)).collect();
        let first = self.promises.len();
        for (Fact { dtype, shape, .. }, place) in outputs.into_iter().zip(places.outputs) {
            let fact = Fact::new(dtype, shape);
            self.promises.push(Arc::new(Pending {
                fact,
                result: OnceLock::new(),
                slot: self.promises.len(),
                place,
            }));
        }
        self.marks.push(mark);
        self.entries.push(Entry { node, row, inputs, outputs: first..self.promises.len(), tail: None });
        Some(self.promises[first..].iter().cloned().map(Value::Pending).collect())
    }

    fn input(&mut self, value: Value, place: Option<usize>) -> Input {
        match &value {
            Value::Pending(pending) => return Input::Slot { slot: pending.slot, is_last: false },
            Value::Stored(stored) if !self.counted.insert(Arc::as_ptr(stored).addr()) => {}
            _ => self.bytes += value.bytes() + value.unread_bytes(),
        }
        Input::Given { value, place }
    }

    /// Runs every op, and keeps the promises that are still held. With a timer, no ops are fused.
    pub fn settle(
        &mut self,
        machine: &mut Machine,
        timer: Option<Timer<M>>,
    ) -> Result<(), (Node<'a>, Fault)> {
        self.release(machine);
        let mut entries = std::mem::take(&mut self.entries);
        let promises = std::mem::take(&mut self.promises);
        let marks = std::mem::take(&mut self.marks);
        self.counted.clear();
        self.bytes = 0;
        if entries.is_empty() {
            return Ok(());
        }
        let is_wanted: Vec<_> = promises.iter().map(|promise| Arc::strong_count(promise) > 1).collect();
        if timer.is_none() {
            fuse::fuse_tails(&mut entries, &promises, &is_wanted);
        }
        let (results, times) =
            pieces::run(entries, &promises, is_wanted, self.examples, machine, timer.is_some())?;
        if let Some(timer) = timer {
            marks.into_iter().zip(times).for_each(|(mark, time)| timer(mark, time));
        }
        for (promise, tensor) in promises.iter().zip(results) {
            if let Some(tensor) = tensor {
                machine.held += tensor_bytes(&tensor);
                self.kept.push((Arc::downgrade(promise), tensor_bytes(&tensor)));
                promise.result.get_or_init(|| tensor);
            }
        }
        Ok(())
    }

    /// Gives back the memory of promises that nothing holds any more.
    pub fn release(&mut self, machine: &mut Machine) {
        let freed = self.kept.extract_if(.., |(promise, _)| promise.strong_count() == 0);
        machine.held = machine.held.saturating_sub(freed.map(|(_, bytes)| bytes).sum());
    }
}
