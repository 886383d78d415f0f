//! Parsing `tf.Example` and `tf.SequenceExample`.

use super::prelude::*;
use super::text::strings;
use crate::ops::features::{self, Feature, Layout};
use crate::ops::value::tensor_bytes;
use crate::proto::example::{self, Values};
use crate::proto::wire::Malformed;
use crate::schema::Attrs;

pub static ROWS: &[Row] = &[
    each("ParseExample ParseExampleV2 ParseSingleExample", example_shapes).run_many(parse),
    each("ParseSequenceExampleV2 ParseSingleSequenceExample", sequence_shapes).run_many(parse),
];

/// The most memory that a byte of an example turns into: it may be a whole value, with three indices.
const BYTES_PER_BYTE: usize = 80;

/// What is held for each feature of each example, even if it is missing.
const BYTES_PER_FEATURE: usize = 64;

/// The shapes of the indices, values and shapes of sparse features whose values have `own` dims.
fn sparse_shapes(attrs: Attrs, prefix: &str, batch: &Shape, own: i64) -> Res<Vec<Shape>> {
    let count = attrs.dtypes(&format!("{prefix}sparse_types"))?.len();
    let rank = dims::rank_of(batch) + Known(own);
    Ok([shape([Unknown, rank]), shape([Unknown]), shape([rank])].map(|part| vec![part; count]).concat())
}

fn dense_shapes(attrs: Attrs, prefix: &str, types: &str, leading: &Shape) -> Res<Vec<Shape>> {
    let own = attrs.shapes(&format!("{prefix}dense_shapes"))?;
    ensure_runs!(own.len() == attrs.dtypes(types)?.len(), "there must be one shape for each dense feature");
    Ok(own.iter().map(|each| dims::chain(leading, each)).collect())
}

fn batch_shape(site: &Site) -> Res<Shape> {
    Ok(match site.op {
        "ParseExample" => shape(site.ranked::<1>(0)?),
        "ParseSingleExample" | "ParseSingleSequenceExample" => shape(site.ranked::<0>(0)?),
        _ => site.at_most(0, 1).map(|()| site.shape(0).clone())?,
    })
}

fn example_shapes(site: &mut Site) -> Res<()> {
    let batch = batch_shape(site)?;
    let shapes = [sparse_shapes(site.attrs, "", &batch, 1)?, dense_shapes(site.attrs, "", "Tdense", &batch)?];
    site.set_from(0, shapes.concat().into_iter().chain(std::iter::repeat(shape([Unknown]))));
    Ok(())
}

fn sequence_shapes(site: &mut Site) -> Res<()> {
    site.beyond_importer()?;
    let attrs = site.attrs;
    let batch = batch_shape(site)?;
    let steps = dims::chain(&batch, &shape([Unknown]));
    let ragged = attrs.dtypes("context_ragged_value_types").map_or(0, |all| all.len());
    let dense_lists = dense_shapes(attrs, "feature_list_", "feature_list_dense_types", &steps)?;
    let lengths = vec![batch.clone(); dense_lists.len()];
    let shapes = [
        sparse_shapes(attrs, "context_", &batch, 1)?,
        dense_shapes(attrs, "context_", "Tcontext_dense", &batch)?,
        vec![shape([Unknown]); 2 * ragged],
        sparse_shapes(attrs, "feature_list_", &batch, 2)?,
        dense_lists,
        lengths,
    ];
    site.set_from(0, shapes.concat().into_iter().chain(std::iter::repeat(shape([Unknown]))));
    Ok(())
}

/// The values of one feature throughout the batch.
struct Column<'a> {
    feature: &'a Feature,
    values: Values,
    /// For each example that has the feature, the number of values in each step. A plain feature has one step.
    counts: Vec<Option<Vec<usize>>>,
}

fn type_name(values: &Values) -> &'static str {
    match values {
        Values::Bytes(_) => "string",
        Values::Floats(_) => "float",
        Values::Ints(_) => "int64",
    }
}

impl<'a> Column<'a> {
    fn new(feature: &'a Feature) -> Res<Self> {
        let values = match feature.dtype {
            DType::STRING => Values::Bytes(Vec::new()),
            DType::FLOAT => Values::Floats(Vec::new()),
            DType::INT64 => Values::Ints(Vec::new()),
            dtype => return Err(invalid(format!("a feature cannot be of type {dtype}"))),
        };
        Ok(Self { feature, values, counts: Vec::new() })
    }

    fn fault(&self, example: usize, reason: &str) -> Fault {
        let key = String::from_utf8_lossy(&self.feature.key);
        invalid(format!("in example {example}, the feature '{key}' {reason}"))
    }

    /// Adds the values of a `Feature` message, and counts them.
    fn append(&mut self, message: Result<&[u8], Malformed>) -> Res<Option<usize>> {
        let example = self.counts.len();
        let read = message.and_then(Values::read).map_err(|_| self.fault(example, "is malformed"))?;
        let Some(new) = read else { return Ok(None) };
        let count = new.len();
        match (&mut self.values, new) {
            (Values::Bytes(all), Values::Bytes(new)) => all.extend(new),
            (Values::Floats(all), Values::Floats(new)) => all.extend(new),
            (Values::Ints(all), Values::Ints(new)) => all.extend(new),
            (all, new) => {
                let reason = format!("is {}, but {} is expected", type_name(&new), type_name(all));
                return Err(self.fault(example, &reason));
            }
        }
        Ok(Some(count))
    }

    fn add_example(&mut self, message: Option<&[u8]>) -> Res<()> {
        let counts = match message {
            None => None,
            Some(list) if self.feature.is_list => {
                let count = |step| Ok(self.append(step)?.unwrap_or(0));
                Some(example::steps(list).map(count).collect::<Res<_>>()?)
            }
            Some(feature) => self.append(Ok(feature))?.map(|count| vec![count]),
        };
        self.counts.push(counts);
        Ok(())
    }

    fn steps(&self) -> impl Iterator<Item = &[usize]> + Clone {
        self.counts.iter().map(|steps| steps.as_deref().unwrap_or_default())
    }

    fn take_values(&mut self) -> Res<Tensor> {
        let dims = [self.values.len()];
        Ok(match &mut self.values {
            Values::Bytes(all) => Tensor::from_vec(dims, std::mem::take(all)),
            Values::Floats(all) => Tensor::from_vec(dims, std::mem::take(all)),
            Values::Ints(all) => Tensor::from_vec(dims, std::mem::take(all)),
        }?)
    }

    /// Its outputs. `batch` has the batch's dim, or none for a single example.
    fn finish(mut self, call: &mut Call, batch: &[usize]) -> Res<Vec<Tensor>> {
        let values = self.take_values()?;
        match &self.feature.layout {
            Layout::Sparse => self.sparse(values, batch),
            Layout::Ragged(dtype) => self.ragged(values, *dtype),
            Layout::Dense { shape, default } => {
                let dense = self.dense(call, &values, batch, shape, default.as_ref())?;
                let lengths = self.steps().map(|steps| steps.len() as i64).collect();
                Ok(vec![dense, Tensor::from_vec(batch, lengths)?])
            }
        }
    }

    fn sparse(&self, values: Tensor, batch: &[usize]) -> Res<Vec<Tensor>> {
        let kept = |index: [usize; 3]| {
            let is_kept = [!batch.is_empty(), self.feature.is_list, true];
            index.into_iter().zip(is_kept).filter(|pair| pair.1).map(|pair| pair.0 as i64)
        };
        let mut indices = Vec::new();
        for (example, steps) in self.steps().enumerate() {
            for (step, &count) in steps.iter().enumerate() {
                indices.extend((0..count).flat_map(|at| kept([example, step, at])));
            }
        }
        let most_steps = self.steps().map(<[_]>::len).max().unwrap_or(0);
        let most_values = self.steps().flatten().copied().max().unwrap_or(0);
        let dims: Vec<_> = kept([self.counts.len(), most_steps, most_values]).collect();
        Ok(vec![Tensor::from_vec([values.len(), dims.len()], indices)?, values, Tensor::new(dims)?])
    }

    fn ragged(&self, values: Tensor, dtype: DType) -> Res<Vec<Tensor>> {
        use super::ragged::splits_of;
        Ok(if self.feature.is_list {
            let outer = splits_of(self.steps().map(<[_]>::len), dtype)?;
            vec![values, outer, splits_of(self.steps().flatten().copied(), dtype)?]
        } else {
            vec![values, splits_of(self.steps().map(|steps| steps.iter().sum()), dtype)?]
        })
    }

    fn dense(
        &self,
        call: &mut Call,
        values: &Tensor,
        batch: &[usize],
        stated: &Shape,
        default: Option<&Tensor>,
    ) -> Res<Tensor> {
        let is_list = self.feature.is_list;
        let is_open = !is_list && stated.dims().and_then(<[_]>::first) == Some(&Unknown);
        let inner = dims::skip(stated, is_open.into());
        let (Some(inner), Some(size)) = (inner.sizes(), inner.elements()) else {
            return Err(invalid(format!("a dense feature cannot have the shape {stated}")));
        };
        let size = size as usize;
        for (example, steps) in self.counts.iter().enumerate() {
            let fits = |&&count: &&usize| if is_open { count.is_multiple_of(size) } else { count == size };
            if steps.is_none() && default.is_none() && !is_open {
                return Err(self.fault(example, "is required, but is missing"));
            } else if let Some(count) = steps.iter().flatten().find(|count| !fits(count)) {
                return Err(self.fault(example, &format!("has {count} values, but its shape is {stated}")));
            }
        }
        let totals = self.steps().map(|steps| steps.iter().sum::<usize>());
        let longest = if is_list {
            Some(self.steps().map(<[_]>::len).max().unwrap_or(0))
        } else {
            is_open.then(|| totals.clone().max().unwrap_or(0) / size.max(1))
        };
        let dims = [batch, longest.as_slice(), &inner].concat();
        let padding = match default.filter(|_| !is_list) {
            Some(default) => default.clone(),
            None => zeros(values.dtype(), Vec::new())?,
        };
        call.afford_copies(values.dtype(), &dims, &[&padding])?;
        call.reserve(DType::STRING, &dims)?;
        call.reserve(DType::INT64, &dims)?;
        let whole = if is_open { 1 } else { size };
        ensure_runs!(
            padding.len() == whole || is_list || default.is_none(),
            "a default has {} values, but must have {whole}",
            padding.len()
        );
        let row = size * longest.unwrap_or(1);
        let mut picks = Vec::with_capacity(dims.iter().product());
        let mut next = 0;
        for total in totals {
            picks.extend(next..next + total);
            picks.extend((total..row).map(|at| values.len() + at % padding.len()));
            next += total;
        }
        let all = moves::join(&[values, &padding], 1, vec![values.len() + padding.len()])?;
        moves::take(&all, &picks, 1, dims)
    }
}

fn parse(call: &mut Call) -> Res<Vec<Value>> {
    let serialized = call.tensor(0)?.clone();
    let features = features::asked_for(call.op, call.attrs, &|index| call.tensor(index).cloned())?;
    call.reserve(DType::UINT8, &[serialized.len(), features.len(), BYTES_PER_FEATURE])?;
    let mut columns = features.iter().map(Column::new).collect::<Res<Vec<_>>>()?;
    // A key that is asked for twice is held twice.
    let mut repeats = foldhash::HashMap::<_, usize>::default();
    features.iter().for_each(|feature| *repeats.entry(&feature.key).or_default() += 1);
    let copies = repeats.into_values().max().unwrap_or(1);
    call.reserve(DType::UINT8, &[tensor_bytes(&serialized) as usize, BYTES_PER_BYTE, copies])?;

    let is_sequence = call.op.contains("Sequence");
    for (at, bytes) in strings(&serialized)?.iter().enumerate() {
        call.machine.task.advance(0)?;
        let by_key = |entries: Result<Vec<_>, Malformed>| {
            let kind = if is_sequence { "tf.SequenceExample" } else { "tf.Example" };
            let entries = entries.map_err(|_| invalid(format!("string {at} is not a serialized {kind}")))?;
            Ok::<_, Fault>(foldhash::HashMap::<&[u8], &[u8]>::from_iter(entries))
        };
        let plain = by_key(example::features(bytes))?;
        let lists = by_key(if is_sequence { example::feature_lists(bytes) } else { Ok(Vec::new()) })?;
        for column in &mut columns {
            let entries = if column.feature.is_list { &lists } else { &plain };
            column.add_example(entries.get(&column.feature.key[..]).copied())?;
        }
    }
    let mut outputs = vec![Value::Dead; call.outputs.len()];
    for column in columns {
        let slots = &column.feature.outputs;
        for (&slot, tensor) in slots.iter().zip(column.finish(call, serialized.dims())?) {
            *outputs.get_mut(slot).ok_or_else(|| invalid("its attrs differ in length"))? = tensor.into();
        }
    }
    ensure_runs!(!outputs.iter().any(Value::is_dead), "its attrs differ in length");
    Ok(outputs)
}
