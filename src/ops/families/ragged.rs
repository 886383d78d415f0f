//! Ragged tensors: flat values, with vectors that cut them into rows.

use super::prelude::*;

/// Enough for the ranges that splits stand for.
const ROW_SCRATCH: Scratch = Scratch::PerElement { first_input: 32, other_inputs: 32, outputs: 8 };

pub static ROWS: &[Row] = &[
    op("RaggedTensorToTensor", padded_shape).run(pad),
    each("RaggedRange", |site| {
        let mut vectors = site.inputs.iter().filter(|input| input.shape.rank() != Some(0)).peekable();
        let start = if vectors.peek().is_some() { Unknown } else { Known(1) };
        let is_settled = site.inputs.iter().any(|input| input.shape.rank() == Some(1)) || start != Unknown;
        let rows =
            vectors.try_fold(start, |rows, input| dims::same(rows, dims::ranked(&input.shape, 1)?[0]))?;
        site.set_from(0, [shape([if is_settled { rows + Known(1) } else { Unknown }]), shape([Unknown])]);
        Ok(())
    })
    .run_many(|call| with_number!(call.outputs[1].dtype, T => ranges::<T>(call))),
    like("RaggedTensorToSparse", "-> [?,?] [?] [?]").run_many(to_sparse).scratch(ROW_SCRATCH),
    like("RaggedGather", "~-> _").run_many(gather).scratch(ROW_SCRATCH),
];

/// The rows that a vector of splits cuts `count` values into.
pub(super) fn rows_of(splits: &[i64], count: usize) -> Res<Vec<std::ops::Range<usize>>> {
    ensure_runs!(
        splits.first() == Some(&0) && splits.is_sorted() && splits.last() <= Some(&(count as i64)),
        "row splits must rise from 0 to at most {count}"
    );
    Ok(splits.windows(2).map(|pair| pair[0] as usize..pair[1] as usize).collect())
}

/// The splits of rows that have these lengths.
pub(super) fn splits_of(lengths: impl IntoIterator<Item = usize>, dtype: DType) -> Res<Tensor> {
    let mut splits = vec![0];
    lengths.into_iter().for_each(|length| splits.push(splits[splits.len() - 1] + length as i64));
    let dims = vec![splits.len()];
    narrow(splits, dtype, dims)
}

/// The rows at each level of a ragged tensor whose values follow its splits among the inputs.
fn levels(call: &Call, values: usize) -> Res<Vec<Vec<std::ops::Range<usize>>>> {
    let mut below = *call.tensor(values)?.dims().first().ok_or_else(|| invalid("its values are a scalar"))?;
    ensure_runs!(values > 0, "it has no splits");
    let mut levels = Vec::new();
    for level in (0..values).rev() {
        let rows = rows_of(&call.ints(level)?, below)?;
        below = rows.len();
        levels.push(rows);
    }
    levels.reverse();
    Ok(levels)
}

fn to_sparse(call: &mut Call) -> Res<Vec<Value>> {
    let last = call.inputs.len() - 1;
    let values = call.tensor(last)?;
    let levels = levels(call, last)?;
    let rank = levels.len() + values.dims().len();
    let most_items = levels.iter().map(Vec::len).fold(values.len().max(values.dims()[0]), usize::max);
    call.machine.afford_tensor(DType::INT64, &[most_items, rank, 4])?;
    let mut dims = vec![levels[0].len() as i64];
    let mut indices: Vec<_> = (0..dims[0]).collect();
    // Each level gives every index one more coordinate.
    let mut deepen = |longest: usize, length_of: &dyn Fn(usize) -> usize| {
        let mut longer = Vec::new();
        for (row, index) in indices.chunks(dims.len()).enumerate() {
            (0..length_of(row) as i64).for_each(|at| longer.extend(index.iter().chain([&at])));
        }
        indices = longer;
        dims.push(longest as i64);
    };
    for rows in &levels {
        deepen(rows.iter().map(|row| row.len()).max().unwrap_or(0), &|row| rows[row].len());
    }
    values.dims()[1..].iter().for_each(|&size| deepen(size, &|_| if values.is_empty() { 0 } else { size }));
    let indices = Tensor::from_vec([indices.len() / rank, rank], indices)?;
    ensure_runs!(indices.dims()[0] == values.len(), "its splits do not cover its values");
    Ok(vec![indices.into(), values.reshaped([values.len()])?.into(), Tensor::new(dims)?.into()])
}

fn gather(call: &mut Call) -> Res<Vec<Value>> {
    let last = call.inputs.len() - 1;
    let values = call.tensor(last - 1)?.clone();
    let levels = levels(call, last - 1)?;
    let dtype = call.tensor(0)?.dtype();
    let mut picks =
        call.ints(last)?.iter().map(|&row| moves::checked(row, levels[0].len())).collect::<Res<Vec<_>>>()?;
    let mut outputs = Vec::new();
    // The dims of the indices become levels whose rows are all as long.
    let uniform = call.tensor(last)?.dims().to_vec();
    for axis in 1..uniform.len() {
        call.reserve(DType::STRING, &uniform[..axis])?;
        outputs.push(splits_of(std::iter::repeat_n(uniform[axis], uniform[..axis].iter().product()), dtype)?);
    }
    for rows in &levels {
        let lengths = picks.iter().map(|&pick| rows[pick].len());
        call.reserve(DType::INT64, &[picks.len() + lengths.clone().sum::<usize>(), 3])?;
        outputs.push(splits_of(lengths, dtype)?);
        picks = picks.iter().flat_map(|&pick| rows[pick].clone()).collect();
    }
    let inner = &values.dims()[1..];
    let dims = [&[picks.len()], inner].concat();
    call.afford_copies(values.dtype(), &dims, &[&values])?;
    outputs.push(moves::take(&values, &picks, inner.iter().product(), dims)?);
    ensure_runs!(outputs.len() == call.outputs.len(), "OUTPUT_RAGGED_RANK does not suit its inputs");
    Ok(outputs.into_iter().map(Value::from).collect())
}

/// Whether the first partition is the number of rows, which row ids then follow.
fn has_row_ids(attrs: crate::schema::Attrs) -> Res<bool> {
    Ok(attrs.list("row_partition_types")?.s.first().is_some_and(|kind| kind[..] == b"FIRST_DIM_SIZE"[..]))
}

/// Whether the partition that is this input holds row ids, rather than splits.
fn is_row_ids(call: &Call, input: usize) -> Res<bool> {
    match call.attrs.list("row_partition_types")?.s.get(input - 3).map(|kind| &kind[..]) {
        Some(b"VALUE_ROWIDS") => Ok(true),
        Some(b"ROW_SPLITS") => Ok(false),
        _ => Err(invalid("its row partitions must be splits or row ids")),
    }
}

fn padded_shape(site: &Site) -> Res<Shape> {
    site.beyond_importer()?;
    let has_ids = has_row_ids(site.attrs)?;
    let inner = &site.at_least(1, 1)?[1..];
    let mut out = vec![Unknown; site.inputs.len().saturating_sub(2 + usize::from(has_ids)).max(1)];
    let rows = if has_ids { site.size(3)? } else { dims::sub(site.ranked::<1>(3)?[0], Known(1))? };
    out.extend(inner);
    if site.shape(0).rank() == Some(0) || site.element(0, 0) == Known(-1) {
        out[0] = rows;
    }
    match site.shape(0).rank() {
        Some(1) => dims::merge(&shape(out), &site.shape_from_value(0)?),
        _ => Ok(shape(out)),
    }
}

fn pad(call: &mut Call) -> Res<Tensor> {
    let values = call.tensor(1)?;
    let has_ids = has_row_ids(call.attrs)?;
    let stated = call.outputs[0].shape.dims().ok_or(Fault::Unknown)?;
    let first = 3 + usize::from(has_ids);
    let rows = if has_ids { call.scalar::<i64>(3)? as usize } else { call.tensor(3)?.len() - 1 };
    let mut dims = vec![stated[0].known().map_or(rows, |size| size as usize)];
    // Where each item of the level in hand goes, unless it is cut off.
    call.machine.afford_tensor(DType::INT64, &[rows, 2])?;
    let mut places: Vec<_> = (0..rows).map(|row| (row < dims[0]).then_some(row)).collect();
    for level in first..call.inputs.len() {
        let cuts = call.ints(level)?;
        let mut items = Vec::<(usize, usize)>::new();
        if is_row_ids(call, level)? {
            ensure_runs!(cuts.is_sorted(), "row ids must not fall");
            for row in cuts.chunk_by(|a, b| a == b) {
                let parent = moves::checked(row[0], places.len())?;
                items.extend((0..row.len()).map(|at| (parent, at)));
            }
        } else {
            ensure_runs!(cuts.len() == places.len() + 1, "there must be one more split than there are rows");
            let below = match call.tensor(level + 1) {
                Ok(next) => next.len().saturating_sub((!is_row_ids(call, level + 1)?).into()),
                Err(_) => values.dims()[0],
            };
            for (parent, row) in rows_of(&cuts, below)?.into_iter().enumerate() {
                items.extend((0..row.len()).map(|at| (parent, at)));
            }
        }
        let longest = items.iter().map(|item| item.1 + 1).max().unwrap_or(0);
        let width = stated[dims.len()].known().map_or(longest, |size| size as usize);
        dims.push(width);
        call.machine.afford_tensor(DType::INT64, &dims)?;
        let place =
            |&(parent, at): &(usize, usize)| Some(places[parent].filter(|_| at < width)? * width + at);
        places = items.iter().map(place).collect();
    }
    let count = values.dims()[0];
    let inner = &values.dims()[1..];
    ensure_runs!(places.len() <= count, "its rows hold {} values, but there are {count}", places.len());
    let whole = [&dims, inner].concat();
    call.afford_copies(values.dtype(), &whole, &[call.tensor(2)?])?;
    let mut picks = vec![count; dims.iter().product()];
    places.iter().enumerate().for_each(|(at, place)| place.iter().for_each(|&place| picks[place] = at));
    let default = moves::broadcast_to(call.tensor(2)?, inner)?;
    let all = moves::join(&[values, &default], 1, vec![values.len() + default.len()])?;
    moves::take(&all, &picks, default.len(), whole)
}

fn ranges<T: Number>(call: &Call) -> Res<Vec<Value>> {
    let rows = call.count()? - 1;
    let [starts, limits, deltas] = [call.numbers::<T>(0)?, call.numbers(1)?, call.numbers(2)?];
    let mut splits = vec![0];
    let mut values = Vec::new();
    for row in 0..rows {
        let [start, limit, delta] = [&starts, &limits, &deltas].map(|all| all[row % all.len()]);
        ensure_runs!(delta != T::ZERO, "Requires delta != 0");
        let count = (limit.minus(start).real() / delta.real()).ceil() as usize;
        call.machine.afford_tensor(T::DTYPE, &[count.saturating_add(values.len())])?;
        values.extend(std::iter::successors(Some(start), |value| Some(value.plus(delta))).take(count));
        splits.push(values.len() as i64);
    }
    let dims = vec![values.len()];
    Ok(vec![call.finish(splits)?.into(), narrow(values, call.outputs[1].dtype, dims)?.into()])
}
