//! Ops that read or write elements by index.

use foldhash::HashMap;

use super::prelude::*;

/// Each index is widened, and then turned into an offset.
const INDEX_SCRATCH: Scratch = Scratch::PerElement { first_input: 0, other_inputs: 16, outputs: 0 };

pub static ROWS: &[Row] = &[
    op("GatherV2", |site| gather(site, site.shape(0), site.int(2)))
        .run(run_gather)
        .scratch(INDEX_SCRATCH)
        .folds(Fold::Moves(0)),
    op("Gather", |site| gather(site, site.shape(0), Some(0)))
        .run(run_gather)
        .scratch(INDEX_SCRATCH)
        .folds(Fold::Moves(0)),
    op("ResourceGather", |site| {
        gather(site, &site.input(0).held_shape(), Some(site.attrs.int("batch_dims").unwrap_or(0)))
    })
    .run(run_gather)
    .scratch(INDEX_SCRATCH),
    op("GatherNd", |site| gather_nd(site, site.shape(0))).run(run_gather_nd).scratch(INDEX_SCRATCH),
    op("ResourceGatherNd", |site| gather_nd(site, &site.input(0).held_shape()))
        .run(run_gather_nd)
        .scratch(INDEX_SCRATCH),
    like("ScatterNd", "-> #2").run(|call| scatter_nd(call, &zeros(call.dtype(), call.dims()?)?, 0)),
    like("TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax", "A -> A")
        .run(|call| scatter_nd(call, call.tensor(0)?, 1)),
    like("ScatterNdNonAliasingAdd InplaceUpdate InplaceAdd InplaceSub", "A -> A"),
    op("Where", |site| Ok(shape([Unknown, dims::rank_of(site.shape(0))]))).run(run_where),
    like("Unique UniqueWithCounts", "!A -> [?] A [?]").run_many(unique).scratch(Scratch::PerElement {
        first_input: 192,
        other_inputs: 0,
        outputs: 0,
    }),
    each("UniqueV2 UniqueWithCountsV2", |site| {
        site.beyond_importer()?;
        let rank = if site.shape(1).elements() == Some(0) { Known(1) } else { dims::rank_of(site.shape(0)) };
        site.set_from(0, [dims::of_rank(rank), shape([Unknown]), shape([Unknown])]);
        Ok(())
    }),
    like("ListDiff", "[?] [?] -> [?] [?]").run_many(list_diff).scratch(Scratch::PerElement {
        first_input: 64,
        other_inputs: 80,
        outputs: 0,
    }),
    op("DynamicStitch ParallelDynamicStitch", stitch).run(run_stitch).scratch(Scratch::PerElement {
        first_input: 32,
        other_inputs: 32,
        outputs: 0,
    }),
    op("DynamicPartition", |site| Ok(dims::chain(&shape([Unknown]), &after_prefix(site, 0, site.shape(1))?)))
        .run_many(partition)
        .scratch(Scratch::PerElement { first_input: 24, other_inputs: 32, outputs: 0 }),
];

/// How many leading dims the indices share with what they index.
fn batch_dims(given: i64, rank: usize) -> Res<usize> {
    moves::checked(if given < 0 { given + rank as i64 } else { given }, rank + 1)
}

fn gather(site: &Site, params: &Shape, axis: Option<i64>) -> Res<Shape> {
    dims::at_least(params, 1)?;
    if site.op == "GatherV2" {
        site.ranked::<0>(2)?;
    }
    let least = axis.map_or(1, |axis| if axis < 0 { axis.unsigned_abs() } else { axis as u64 + 1 });
    dims::at_least(params, least as usize)?;
    let params = params.dims().ok_or(Fault::Unknown)?;
    let indices = site.dims(1)?;
    let batch = batch_dims(site.attrs.int("batch_dims").unwrap_or(0), indices.len())?;
    if axis.is_none() && site.attrs.int("batch_dims").is_ok_and(|given| given < 0) {
        site.beyond_importer()?;
    }
    let Some(axis) = axis else { return Ok(shape(vec![Unknown; params.len() + indices.len() - 1 - batch])) };
    let axis = dims::axis(axis, params.len())?;
    Ok(shape([&params[..axis], &indices[batch..], &params[axis + 1..]].concat()))
}

/// The first input, or the value of its variable, which stays in memory once it has been read.
fn take_params(call: &mut Call) -> Res<Value> {
    let params = call.take(0);
    if !matches!(params, Value::Resource(_)) {
        return Ok(params);
    }
    let params = params.read()?;
    call.machine.keep(params.unread_bytes())?;
    Ok(params)
}

fn run_gather(call: &mut Call) -> Res<Tensor> {
    let source = take_params(call)?;
    let params = source.tensor()?;
    let index_dims = call.tensor(1)?.dims();
    let indexes = call.ints(1)?;
    let batch = batch_dims(call.attrs.int("batch_dims").unwrap_or(0), index_dims.len())?;
    let axis = if call.op == "GatherV2" { dims::axis(call.scalar(2)?, params.dims().len())? } else { batch };
    let agrees = batch <= axis && params.dims()[..batch] == index_dims[..batch];
    ensure_runs!(
        agrees,
        "the first {batch} dims of params and indices must be equal, and come before the axis"
    );
    let (outer, size, inner) = dims::around(params.dims(), axis);
    let batches: usize = index_dims[..batch].iter().product();
    let count = indexes.len() / batches;
    call.machine.afford_tensor(DType::INT64, &[outer, count])?;
    let mut picks = Vec::with_capacity(outer * count);
    for row in 0..outer {
        for &index in &indexes[row / (outer / batches) * count..][..count] {
            picks.push(row * size + moves::checked(index, size)?);
        }
    }
    moves::take(params, &picks, inner, call.dims()?)
}

fn gather_nd(site: &Site, params: &Shape) -> Res<Shape> {
    let (depth, leading) = site.at_least(1, 1)?.split_last().ok_or(Fault::Unknown)?;
    let depth = depth.known().ok_or(Fault::Unknown)? as usize;
    let rank = params.rank().ok_or(Fault::Unknown)?;
    ensure_imports!(
        depth <= rank,
        "indices.shape[-1] must be <= params.rank, but saw indices shape: {} and params shape: {params}",
        site.shape(1)
    );
    Ok(dims::chain(&shape(leading), &dims::skip(params, depth)))
}

/// The runs of a tensor of `dims` that the rows of `indices` point to, and the length of a run.
pub fn locate_nd(indices: &Tensor, dims: &[usize]) -> Res<(Vec<usize>, usize)> {
    let (&depth, leading) =
        indices.dims().split_last().ok_or_else(|| invalid("indices must not be a scalar"))?;
    ensure_runs!(depth <= dims.len(), "indices of length {depth} do not fit a tensor of rank {}", dims.len());
    ensure_runs!(depth > 0 || leading.iter().product::<usize>() < 1 << 28, "there are too many indices");
    let all = view::<i64>(indices)?;
    let pick = |row: usize| {
        let mut index = all[row * depth..][..depth].iter().zip(dims);
        index.try_fold(0, |at, (&index, &size)| Ok(at * size + moves::checked(index, size)?))
    };
    Ok(((0..leading.iter().product()).map(pick).collect::<Res<_>>()?, dims[depth..].iter().product()))
}

fn run_gather_nd(call: &mut Call) -> Res<Tensor> {
    let params = take_params(call)?;
    let (picks, run) = locate_nd(call.tensor(1)?, params.tensor()?.dims())?;
    moves::take(params.tensor()?, &picks, run, call.dims()?)
}

fn check_updates(updates: &Tensor, places: &[usize], run: usize) -> Res<()> {
    ensure_runs!(
        updates.len() == places.len() * run,
        "updates of shape {} do not suit the indices",
        updates.shape()
    );
    Ok(())
}

/// `onto`, with the runs at `places` replaced by those of `updates`.
pub fn overwrite(onto: Tensor, places: &[usize], run: usize, updates: &Tensor) -> Res<Tensor> {
    check_updates(updates, places, run)?;
    moves::put(onto, places, run, updates)
}

fn scatter_nd(call: &Call, onto: &Tensor, indices_at: usize) -> Res<Tensor> {
    let (places, run) = locate_nd(call.tensor(indices_at)?, onto.dims())?;
    let updates = call.tensor(indices_at + 1)?;
    if call.op.ends_with("Update") {
        return overwrite(onto.clone(), &places, run, updates);
    }
    check_updates(updates, &places, run)?;
    with_number!(call.dtype(), T => {
        let combine: fn(T, T) -> T = match call.op {
            "TensorScatterSub" => T::minus,
            "TensorScatterMin" => T::smaller,
            "TensorScatterMax" => T::larger,
            _ => T::plus,
        };
        let mut out = view::<T>(onto)?.into_owned();
        for (place, update) in places.iter().zip(view::<T>(updates)?.chunks(run)) {
            out[place * run..].iter_mut().zip(update).for_each(|(out, &update)| *out = combine(*out, update));
        }
        call.finish(out)
    })
}

fn run_where(call: &mut Call) -> Res<Tensor> {
    let dims = call.tensor(0)?.dims();
    let all = call.numbers::<f64>(0)?;
    let strides = moves::strides(dims);
    let hits = (0..all.len()).filter(|&at| all[at] != 0.0);
    let out = vec![hits.clone().count(), dims.len()];
    call.machine.afford_tensor(DType::INT64, &out)?;
    let index = |at: usize| {
        strides.iter().zip(dims).map(move |(&stride, &size)| (at / stride as usize % size) as i64)
    };
    let mut indices = Vec::with_capacity(out[0] * out[1]);
    indices.extend(hits.flat_map(index));
    Ok(Tensor::from_vec(out, indices)?)
}

/// Each element's bytes, by which elements of any dtype can be told apart.
pub fn keys(tensor: &Tensor) -> Vec<&[u8]> {
    match (tensor.as_slice::<Vec<u8>>(), tensor.data().as_bytes().zip(tensor.dtype().width())) {
        (Some(strings), _) => strings.iter().map(Vec::as_slice).collect(),
        (_, bytes) => bytes.map(|(bytes, width)| bytes.chunks(width).collect()).unwrap_or_default(),
    }
}

/// Output `index`, as a vector of these numbers.
fn vector(call: &Call, index: usize, numbers: impl IntoIterator<Item = usize>) -> Res<Value> {
    let numbers: Vec<_> = numbers.into_iter().map(|number| number as i64).collect();
    let dims = vec![numbers.len()];
    Ok(narrow(numbers, call.outputs[index].dtype, dims)?.into())
}

fn unique(call: &mut Call) -> Res<Vec<Value>> {
    ensure_runs!(call.tensor(0)?.dims().len() == 1, "unique expects a 1D vector.");
    let mut seen = HashMap::default();
    let mut firsts = Vec::new();
    let mut counts = Vec::new();
    let mut ids = Vec::new();
    for (at, key) in keys(call.tensor(0)?).into_iter().enumerate() {
        let id = *seen.entry(key).or_insert_with(|| {
            firsts.push(at);
            counts.push(0);
            firsts.len() - 1
        });
        counts[id] += 1;
        ids.push(id);
    }
    let mut outputs = vec![moves::take_along(call.tensor(0)?, 0, &firsts)?.into(), vector(call, 1, ids)?];
    outputs.extend((call.outputs.len() > 2).then(|| vector(call, 2, counts)).transpose()?);
    Ok(outputs)
}

fn list_diff(call: &mut Call) -> Res<Vec<Value>> {
    let all = keys(call.tensor(0)?);
    let gone = keys(call.tensor(1)?).into_iter().collect::<foldhash::HashSet<_>>();
    let kept: Vec<_> = (0..all.len()).filter(|&at| !gone.contains(all[at])).collect();
    Ok(vec![moves::take_along(call.tensor(0)?, 0, &kept)?.into(), vector(call, 1, kept)?])
}

fn stitch(site: &Site) -> Res<Shape> {
    let count = site.inputs.len() / 2;
    let mut rest = Shape::UNKNOWN;
    let mut rows = Some(0);
    for index in 0..count {
        let last = site.ints(index).map(|all| all.into_iter().max().unwrap_or(-1).saturating_add(1));
        rows = rows.zip(last).map(|(rows, last)| rows.max(last));
        if site.shape(index).rank().and(site.shape(count + index).rank()).is_some() {
            rest = dims::merge(&rest, &after_prefix(site, count + index, site.shape(index))?)?;
        }
    }
    Ok(dims::chain(&shape([rows.into()]), &rest))
}

fn run_stitch(call: &mut Call) -> Res<Tensor> {
    let count = call.inputs.len() / 2;
    let mut places = Vec::new();
    for index in 0..count {
        call.ints(index)?
            .iter()
            .try_for_each(|&place| moves::checked(place, 1 << 31).map(|place| places.push(place)))?;
    }
    let parts = call.tensors(count..2 * count)?;
    let rest = &parts.first().ok_or(Fault::Unknown)?.dims()[call.tensor(0)?.dims().len()..];
    let dims = [&[places.iter().max().map_or(0, |last| last + 1)], rest].concat();
    call.machine.afford_tensor(call.dtype(), &dims)?;
    let updates = moves::join(&parts, 1, vec![parts.iter().map(|part| part.len()).sum()])?;
    overwrite(zeros(updates.dtype(), dims)?, &places, rest.iter().product(), &updates)
}

fn partition(call: &mut Call) -> Res<Vec<Value>> {
    let data = call.tensor(0)?;
    let mut parts = vec![Vec::new(); call.outputs.len()];
    for (at, &part) in call.ints(1)?.iter().enumerate() {
        parts[moves::checked(part, call.outputs.len())?].push(at);
    }
    let rest = &data.dims()[call.tensor(1)?.dims().len()..];
    let part = |picks: &Vec<usize>| {
        Ok(moves::take(data, picks, rest.iter().product(), [&[picks.len()], rest].concat())?.into())
    };
    parts.iter().map(part).collect()
}

/// Checks that an input's shape starts with `leading`, and gives the rest of it.
pub fn after_prefix(site: &Site, index: usize, leading: &Shape) -> Res<Shape> {
    let leading = leading.dims().ok_or(Fault::Unknown)?;
    let whole = site.at_least(index, leading.len())?;
    whole.iter().zip(leading).try_for_each(|(&a, &b)| dims::same(a, b).map(drop))?;
    Ok(shape(&whole[leading.len()..]))
}
