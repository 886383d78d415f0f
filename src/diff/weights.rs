//! Compares the values of constants and variables, a little at a time.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

use super::seeds::{Served, is_seed_state};
use super::{Diff, EntryChange, joined, keras, vocabulary};
use crate::format::{Dump, Model, Variable};
use crate::report::counted;
use crate::sort::SharedSort;
use crate::task::{Cancelled, Task};
use crate::tensor::{DType, Data, Shape, TensorError, TensorHandle};

const CHUNK: u64 = 1 << 16;
/// A tensor of no more elements than this is shown by value.
const SHOWN: u64 = 8;

/// A tensor on both sides; `None` where it does not exist.
pub struct TensorPair {
    pub name: String,
    pub sides: [Option<Result<TensorHandle, TensorError>>; 2],
}

/// One side of a [`WeightChange`]. It is shown, also in JSON, as `float [2] 1.0 2.0`.
#[derive(Debug, Clone, PartialEq)]
pub struct TensorSummary {
    /// Its dtype.
    pub dtype: DType,
    /// Its shape.
    pub shape: Shape,
    /// Its values, if they are few.
    pub values: Option<String>,
}

impl std::fmt::Display for TensorSummary {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}", self.dtype, self.shape)?;
        self.values.iter().try_for_each(|values| write!(f, " {values}"))
    }
}

impl Serialize for TensorSummary {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A constant, a variable or a dumped tensor that differs.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct WeightChange {
    /// The node, or the variable.
    pub name: String,
    /// The name that its layer gives it, once [`super::name_layers`] has looked.
    pub weight: Option<String>,
    /// That layer.
    pub layer: Option<String>,
    /// For strings, the first that differ.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<EntryChange>,
    /// Its dtype and shape in the first model, with the values of a small one; `None` if it is new.
    pub before: Option<TensorSummary>,
    /// The same in the second model; `None` if it was removed.
    pub after: Option<TensorSummary>,
    /// How many elements it has, if the dtype and shape are the same in both.
    pub elements: Option<u64>,
    /// How many of those differ.
    pub changed: u64,
    /// How many of those are NaN or infinite on either side.
    pub non_finite: u64,
    /// The largest absolute difference between finite elements.
    pub max_change: Option<f64>,
    /// The norm of the difference, over the norm of the old values.
    pub relative_change: Option<f64>,
}

/// Pairs the checkpoints' entries by key, but for the seeds that no output depends on.
pub fn pair_variables(models: [&Model; 2], pairs: &mut Vec<TensorPair>, diff: &mut Diff, task: &Task) {
    let by_key = [0, 1]
        .map(|side| keras::variables_against(models[side], models[1 - side]))
        .map(|variables| variables.iter().map(|variable| (variable.key.as_str(), variable)).collect());
    let served = LazyCell::new(|| Served::of_both(models));
    let is_idle = |sides: [&Variable; 2]| {
        served.as_ref().is_some_and(|served| (0..2).all(|side| served[side].ignores(sides[side])))
    };
    for (key, sides) in joined(by_key).filter(|entry| !Variable::is_object_graph(entry.0)) {
        let name = sides[1].or(sides[0]).map_or(key, |variable| &variable.name).into();
        let pair = TensorPair { name, sides: sides.map(|side| Some(Ok(side?.tensor.clone()))) };
        let has_new_values =
            || matches!(compare_pair(&pair, task), Ok(Some(change)) if change.elements.is_some());
        match sides {
            [Some(old), Some(new)] if is_seed_state(old) && has_new_values() && is_idle([old, new]) => {
                diff.idle_seeds += 1;
            }
            _ => pairs.push(pair),
        }
    }
}

/// The values of a small tensor.
fn describe_values(tensor: &TensorHandle) -> Option<String> {
    let data = (1..=SHOWN).contains(&tensor.elements()).then(|| tensor.read(0..SHOWN).ok())??;
    let value = |index: usize| match &data {
        Data::Str(strings) => {
            Some(format!("\"{}\"", strings[index][..strings[index].len().min(80)].escape_ascii()))
        }
        Data::F64(values) => Some(format!("{:?}", values[index])),
        _ => (data.integer(index).filter(|_| !tensor.dtype().is_float()).map(|value| value.to_string()))
            .or_else(|| Some(format!("{:?}", data.number(tensor.dtype(), index)? as f32))),
    };
    Some((0..data.len()).map(value).collect::<Option<Vec<_>>>()?.join(" "))
}

fn describe(tensor: &TensorHandle) -> TensorSummary {
    TensorSummary { dtype: tensor.dtype(), shape: tensor.shape(), values: describe_values(tensor) }
}

#[derive(Default)]
struct Tally {
    changed: u64,
    non_finite: u64,
    largest: Option<f64>,
    squared_change: f64,
    squared_old: f64,
}

impl Tally {
    /// Counts a pair of numbers that stands for `times` elements.
    #[inline]
    fn add(&mut self, old: f64, new: f64, differs: bool, times: u64) {
        let change = (new - old).abs();
        let is_finite = old.is_finite() && new.is_finite();
        if is_finite {
            self.squared_old += old * old * times as f64;
            self.squared_change += change * change * times as f64;
        }
        if differs && !(old.is_nan() && new.is_nan()) {
            self.changed += times;
            match is_finite {
                true => self.largest = Some(self.largest.unwrap_or(0.0).max(change)),
                false => self.non_finite += times,
            }
        }
    }

    fn add_all(&mut self, dtype: DType, old: &Data, new: &Data, times: u64) {
        match (old, new) {
            (Data::Str(old), Data::Str(new)) => {
                self.changed += old.iter().zip(new).filter(|(a, b)| a != b).count() as u64 * times;
            }
            (Data::F32(old), Data::F32(new)) => {
                old.iter()
                    .zip(new)
                    .for_each(|(&a, &b)| self.add(a.into(), b.into(), a.to_bits() != b.to_bits(), times));
            }
            _ => {
                let [a, b] = [old, new]
                    .map(|data| data.as_bytes().unwrap_or_default().chunks(dtype.width().unwrap_or(1)));
                for (index, (a, b)) in a.zip(b).enumerate() {
                    match old.number(dtype, index).zip(new.number(dtype, index)) {
                        Some((old, new)) => self.add(old, new, a != b, times),
                        None => self.changed += u64::from(a != b) * times,
                    }
                }
            }
        }
    }
}

/// `None` if the values are the same, or the task is cancelled.
fn tally(old: &TensorHandle, new: &TensorHandle, task: &Task) -> Result<Option<Tally>, TensorError> {
    // Past what is stored, the last element repeats.
    let stored = old.stored_elements()?.max(new.stored_elements()?);
    let chunks = (0..stored).step_by(CHUNK as usize).map(|at| (at..stored.min(at + CHUNK), 1));
    let chunks =
        chunks.chain((stored < old.elements()).then(|| (stored..stored + 1, old.elements() - stored)));
    let chunks = chunks.take_while(|_| !task.is_cancelled());
    // Most tensors are the same, which their bytes tell far faster than their numbers do.
    let mut is_same = true;
    for (range, _) in chunks.clone() {
        let a = old.read(range.clone())?;
        let b = new.read(range)?;
        is_same = a.as_bytes().map_or_else(|| a == b, |bytes| Some(bytes) == b.as_bytes());
        if !is_same {
            break;
        }
    }
    let mut tally = Tally::default();
    for (range, times) in chunks.take_while(|_| !is_same) {
        tally.add_all(old.dtype(), &old.read(range.clone())?, &new.read(range)?, times);
    }
    Ok(Some(tally).filter(|tally| tally.changed > 0))
}

pub fn compare_pair(pair: &TensorPair, task: &Task) -> Result<Option<WeightChange>, TensorError> {
    let [old, new] = pair
        .sides
        .each_ref()
        .map(|side| side.as_ref().map(|tensor| tensor.as_ref().map_err(Clone::clone)).transpose());
    let old = old?;
    let new = new?;
    let mut change = WeightChange::default();
    if let Some((old, new)) =
        old.zip(new).filter(|(old, new)| (old.dtype(), old.dims()) == (new.dtype(), new.dims()))
    {
        let Some(tally) = tally(old, new, task)? else { return Ok(None) };
        change = WeightChange {
            elements: Some(old.elements()),
            changed: tally.changed,
            non_finite: tally.non_finite,
            max_change: tally.largest,
            relative_change: tally
                .largest
                .map(|_| (tally.squared_change / tally.squared_old).sqrt())
                .filter(|ratio| ratio.is_finite()),
            ..change
        };
    }
    Ok(Some(WeightChange {
        name: pair.name.clone(),
        entries: old
            .zip(new)
            .filter(|(old, _)| old.elements() > SHOWN)
            .map_or_else(Vec::new, |(old, new)| vocabulary::of_tensors([old, new])),
        before: old.map(describe),
        after: new.map(describe),
        ..change
    }))
}

/// Gives the changes, and notes the tensors that could not be read.
fn sort_out(
    outcomes: impl Iterator<Item = (String, Result<Option<WeightChange>, TensorError>)>,
    diff: &mut Diff,
) -> Vec<WeightChange> {
    let mut changes = Vec::new();
    let mut unread = Vec::new();
    for (name, outcome) in outcomes {
        match outcome {
            Ok(change) => changes.extend(change),
            Err(error) => unread.push((name, error)),
        }
    }
    if let Some((name, error)) = unread.first() {
        diff.note_unread(format!(
            "{} that cannot be read, such as '{name}': {error}",
            counted(unread.len(), "tensor")
        ));
    }
    changes
}

/// Each dump by its tensor's name and the number of times that it has been dumped.
fn numbered(dumps: &[Dump]) -> BTreeMap<(String, usize), &Dump> {
    let mut counts = foldhash::HashMap::<String, usize>::default();
    let key = |dump: &Dump| {
        let count = counts.entry(dump.name()).or_default();
        *count += 1;
        (dump.name(), *count)
    };
    dumps.iter().map(key).zip(dumps).collect()
}

/// Whether both were dumped before they had a value.
fn are_uninitialized(pair: &TensorPair) -> bool {
    let [Some(Ok(old)), Some(Ok(new))] = &pair.sides else { return false };
    let has_no_value = |tensor: &TensorHandle| matches!(tensor.read(0..1), Err(TensorError::Absent(_)));
    (old.dtype(), old.dims()) == (new.dtype(), new.dims()) && has_no_value(old) && has_no_value(new)
}

/// Compares two runs' dumps, in the order of time. Only one pair of files is open at once.
pub fn compare_dumps(models: [&Model; 2], diff: &mut Diff, task: &Task) -> Result<(), Cancelled> {
    let mut pairs: Vec<_> = joined(models.map(|model| numbered(&model.dumps))).collect();
    pairs.shared_sort_by_key(|(_, [old, new])| (old.is_none(), old.or(*new).map(|dump| dump.time)));
    task.begin("comparing dumps", pairs.len() as u64);
    let outcomes = pairs.into_iter().take_while(|_| task.advance(1).is_ok()).map(|((name, count), sides)| {
        let name = if count == 1 { name } else { format!("{name} (dump {count})") };
        let pair = TensorPair { name, sides: sides.map(|dump| dump.map(Dump::tensor)) };
        let outcome = if are_uninitialized(&pair) { Ok(None) } else { compare_pair(&pair, task) };
        (pair.name, outcome)
    });
    diff.dumps = sort_out(outcomes, diff);
    task.advance(0)
}

pub fn compare(pairs: Vec<TensorPair>, diff: &mut Diff, task: &Task) -> Result<(), Cancelled> {
    const WORTH_THREADS: u64 = 1 << 20;
    let size =
        |pair: &TensorPair| pair.sides.iter().flatten().flatten().next().map_or(0, TensorHandle::elements);
    let total = pairs.iter().map(size).fold(0, u64::saturating_add);
    task.begin("comparing weights", total);
    let each = |pair: &TensorPair| task.advance(size(pair)).map_or(Ok(None), |()| compare_pair(pair, task));
    let outcomes: Vec<_> = match total >= WORTH_THREADS {
        true => pairs.par_iter().map(each).collect(),
        false => pairs.iter().map(each).collect(),
    };
    task.advance(0)?;
    record(pairs.into_iter().map(|pair| pair.name).zip(outcomes), diff);
    Ok(())
}

/// Lists the weights that changed, the largest change first.
pub fn record(
    outcomes: impl Iterator<Item = (String, Result<Option<WeightChange>, TensorError>)>,
    diff: &mut Diff,
) {
    diff.weights = sort_out(outcomes, diff);
    // A new shape, or a NaN, is a larger change than any number.
    let size = |change: &WeightChange| match change.elements.is_none() || change.non_finite > 0 {
        true => f64::INFINITY,
        false => change.max_change.unwrap_or(0.0),
    };
    diff.weights.shared_sort_by(|a, b| size(b).total_cmp(&size(a)));
}
