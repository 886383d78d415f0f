//! Runs a backlog on one piece of the batch after another, and puts the wanted results together.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::split::axis_of;
use super::{Entry, Input, Pending};
use crate::graph::Node;
use crate::ops::call::{Call, Cores};
use crate::ops::number::zeros;
use crate::ops::value::{Stored, bytes_of};
use crate::ops::{Fact, Fault, Machine, Res, Value, moves};
use crate::tensor::{Shape, Tensor};

/// The size of a piece's largest tensor that suits the cache, and the least that is worth a thread.
const PIECE_BYTES: u64 = 1 << 19;
const LEAST_BYTES: u64 = 1 << 15;

type Failure<'a> = (Node<'a>, Fault);

/// What all the pieces share.
struct Batch<'a> {
    promises: &'a [Arc<Pending>],
    is_wanted: Vec<bool>,
    /// By slot, whether any op reads it.
    is_read: Vec<bool>,
    examples: usize,
    results: Vec<Mutex<Option<Tensor>>>,
}

/// The results that are wanted, by slot, and if they are timed, the wall time that each op took.
pub fn run<'a>(
    mut entries: Vec<Entry<'a>>,
    promises: &[Arc<Pending>],
    is_wanted: Vec<bool>,
    examples: usize,
    machine: &mut Machine,
    is_timed: bool,
) -> Result<(Vec<Option<Tensor>>, Vec<Duration>), Failure<'a>> {
    let mut is_read = vec![false; promises.len()];
    for input in entries.iter_mut().flat_map(|entry| &mut entry.inputs).rev() {
        if let Input::Slot { slot, is_last } = input {
            *is_last = !std::mem::replace(&mut is_read[*slot], true);
        }
    }
    let bytes =
        |slot: usize| bytes_of(promises[slot].fact.dtype, promises[slot].fact.shape.elements().unwrap_or(0));
    let mut whole = 0u64;
    for entry in &entries {
        whole =
            entry.outputs.clone().filter(|&slot| is_wanted[slot]).map(bytes).fold(whole, u64::saturating_add);
        machine.afford(whole).map_err(|fault| (entry.node, fault))?;
    }
    let (pieces, workers, cores) = divide((0..promises.len()).map(bytes).max().unwrap_or(0), examples);
    if pieces > 1 {
        keep_weights_packed(&mut entries);
    }
    let results = promises.iter().map(|_| Mutex::default()).collect();
    let batch = Batch { promises, is_wanted, is_read, examples, results };
    reuse_freed_memory();

    // The results of a single piece are not copied, so they need no room of their own.
    let set_aside = machine.held + if pieces > 1 { whole } else { 0 };
    let room = machine.limit.saturating_sub(set_aside) / workers as u64;
    let start = |count: usize| {
        let mut own = Machine::new(machine.task.clone(), 0, room);
        own.cores = cores;
        let times = vec![Duration::ZERO; if is_timed { count } else { 0 }];
        Worker { batch: &batch, machine: own, slots: vec![Value::Dead; promises.len()], times }
    };
    let mut all: Vec<_> = (0..workers).map(|_| start(entries.len())).collect();
    let outcome = match &mut all[..] {
        // Each op's weights are freed as soon as it has run.
        [only] if pieces == 1 => entries.into_iter().enumerate().try_for_each(|(index, mut entry)| {
            let given = entry.inputs.iter_mut().map(|input| match input {
                Input::Given { value, .. } => Ok(std::mem::take(value)),
                Input::Slot { .. } => Ok(Value::Dead),
            });
            let given = given.collect();
            only.run(index, &entry, given, 0..examples)
        }),
        all => {
            let next = AtomicUsize::new(0);
            let leave = crate::unix::core_leaver();
            let work = |(index, worker): (usize, &mut Worker)| {
                if index > 0 {
                    leave();
                }
                let taken = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
                let mut own = taken.take_while(|&piece| piece < pieces);
                let range = |piece: usize| piece * examples / pieces..(piece + 1) * examples / pieces;
                own.try_for_each(|piece| worker.piece(&entries, range(piece)))
                    .inspect_err(|_| next.store(pieces, Relaxed))
            };
            all.par_iter_mut().enumerate().try_for_each(work)
        }
    };
    outcome.map_err(|(node, fault)| match fault {
        Fault::Memory(needed) => {
            (node, Fault::Memory(needed.saturating_mul(workers as u64).saturating_add(set_aside)))
        }
        fault => (node, fault),
    })?;

    // What is left on a worker's account is the weights that it was the first to read.
    machine.held += all.iter().map(|worker| worker.machine.held).sum::<u64>();
    let time = |index| all.iter().map(|worker| worker.times[index]).sum::<Duration>() / workers as u32;
    let times = (0..all[0].times.len()).map(time).collect();
    drop(all);
    let results =
        batch.results.into_iter().map(|result| result.into_inner().unwrap_or_else(PoisonError::into_inner));
    Ok((results.collect(), times))
}

/// Weights that the graph has reshaped or cast would otherwise be packed again for each piece.
fn keep_weights_packed(entries: &mut [Entry]) {
    for input in
        entries.iter_mut().filter(|entry| entry.row.has_cost()).filter_map(|entry| entry.inputs.get_mut(1))
    {
        if let Input::Given { value, place: None } = input
            && let Value::Tensor(tensor) = value
        {
            *value = Value::Stored(Stored::of(tensor.clone()).into());
        }
    }
}

/// How many pieces to make of a batch whose largest tensor has so many bytes, how many of them to run at
/// a time, and which cores are then left to each.
fn divide(largest: u64, examples: usize) -> (usize, usize, Cores) {
    let most = usize::try_from(largest / LEAST_BYTES).unwrap_or(usize::MAX).min(examples);
    if most < 2 {
        return (1, 1, Cores::All);
    }
    let threads = rayon::current_num_threads();
    let pieces =
        (largest.div_ceil(PIECE_BYTES).min(most as u64) as usize).next_multiple_of(threads).min(most);
    // Where the last round would leave cores idle for long, the kernels share their work with those.
    let is_even = pieces.is_multiple_of(threads) || pieces > 8 * threads;
    (pieces, pieces.min(threads), if is_even { Cores::One } else { Cores::Idle })
}

/// A fresh page costs as much as a hundred thousand multiply-accumulates, and glibc gives large blocks
/// back to the system until it has seen one of this size freed. The block is never touched.
fn reuse_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(31 << 20)));
}

struct Worker<'a> {
    batch: &'a Batch<'a>,
    machine: Machine,
    slots: Vec<Value>,
    /// By op, if they are timed.
    times: Vec<Duration>,
}

impl Worker<'_> {
    fn piece<'n>(&mut self, entries: &[Entry<'n>], examples: Range<usize>) -> Result<(), Failure<'n>> {
        entries.iter().enumerate().try_for_each(|(index, entry)| {
            let given = entry.inputs.iter().map(|input| match input {
                Input::Given { value, place: Some(place) } => {
                    self.batch.part_of(value.tensor()?, *place, &examples).map(Value::from)
                }
                Input::Given { value, place: None } => Ok(value.clone()),
                Input::Slot { .. } => Ok(Value::Dead),
            });
            self.run(index, entry, given.collect(), examples.clone())
        })
    }

    /// Runs one op on some examples. `inputs` lacks only those that are in slots.
    fn run<'n>(
        &mut self,
        index: usize,
        entry: &Entry<'n>,
        inputs: Res<Vec<Value>>,
        examples: Range<usize>,
    ) -> Result<(), Failure<'n>> {
        let start = (!self.times.is_empty()).then(Instant::now);
        inputs
            .and_then(|inputs| self.kernel(entry, inputs, &examples))
            .map_err(|fault| (entry.node, fault))?;
        if let Some(start) = start {
            self.times[index] += start.elapsed();
        }
        Ok(())
    }

    fn kernel(&mut self, entry: &Entry, mut inputs: Vec<Value>, examples: &Range<usize>) -> Res<()> {
        let batch = self.batch;
        let mut freed = 0;
        for (value, input) in inputs.iter_mut().zip(&entry.inputs) {
            match *input {
                Input::Slot { slot, is_last: true } => {
                    *value = std::mem::take(&mut self.slots[slot]);
                    freed += value.bytes();
                }
                Input::Slot { slot, .. } => *value = self.slots[slot].clone(),
                Input::Given { .. } => {}
            }
        }
        let fact = |promise: &Arc<Pending>| match promise.place.zip(promise.fact.shape.sizes()) {
            Some((place, dims)) => {
                Fact::new(promise.fact.dtype, Shape::known(&batch.dims_of(dims, place, examples)))
            }
            None => promise.fact.clone(),
        };
        let outputs = &batch.promises[entry.outputs.clone()].iter().map(fact).collect::<Vec<_>>();
        let op = entry.node.op();
        let attrs = entry.node.attrs();
        let tail = entry.tail.as_ref();
        let results = Call { op, attrs, inputs, outputs, machine: &mut self.machine, tail }.run(entry.row)?;

        self.machine.held = self.machine.held.saturating_sub(freed);
        for (slot, result) in entry.outputs.clone().zip(results) {
            if batch.is_wanted[slot] {
                batch.deliver(slot, result.tensor()?, examples)?;
            }
            if batch.is_read[slot] {
                self.machine.held += result.bytes();
                self.slots[slot] = result;
            }
        }
        Ok(())
    }
}

impl Batch<'_> {
    /// The dims that a tensor has for some of the examples.
    fn dims_of(&self, mut dims: Vec<usize>, place: usize, examples: &Range<usize>) -> Vec<usize> {
        if let Some(axis) = axis_of(&dims, place, self.examples) {
            dims[axis] = dims[axis] / self.examples * examples.len();
        }
        dims
    }

    fn part_of(&self, tensor: &Tensor, place: usize, examples: &Range<usize>) -> Res<Tensor> {
        let rest = tensor.len() / place / self.examples;
        let strides = [(self.examples * rest) as isize, 1];
        let part = moves::strided(tensor, examples.start * rest, &[place, examples.len() * rest], &strides)?;
        Ok(part.reshaped(self.dims_of(tensor.dims().to_vec(), place, examples))?)
    }

    /// Writes one piece's part of a result into the whole.
    fn deliver(&self, slot: usize, part: &Tensor, examples: &Range<usize>) -> Res<()> {
        let Pending { fact, place, .. } = &*self.promises[slot];
        let mut result = self.results[slot].lock().unwrap_or_else(PoisonError::into_inner);
        let Some(place) = place.filter(|_| examples.len() < self.examples) else {
            *result = Some(part.clone());
            return Ok(());
        };
        let whole =
            result.take().map_or_else(|| zeros(fact.dtype, fact.shape.sizes().ok_or(Fault::Unknown)?), Ok)?;
        let rest = part.len() / place / examples.len();
        let part = part.reshaped([place, examples.len() * rest])?;
        *result =
            Some(moves::place(whole, &part, examples.start * rest, &[(self.examples * rest) as isize, 1])?);
        Ok(())
    }
}
