//! Ragged tensors: flat values, with vectors that cut them into rows.

use super::prelude::*;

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
    like("RaggedTensorToSparse", "-> [?,?] [?] [?]"),
];

/// The rows that a vector of splits cuts `count` values into.
pub(super) fn rows_of(splits: &[i64], count: usize) -> Res<Vec<std::ops::Range<usize>>> {
    ensure_runs!(
        splits.first() == Some(&0) && splits.is_sorted() && splits.last() <= Some(&(count as i64)),
        "row splits must rise from 0 to at most {count}"
    );
    Ok(splits.windows(2).map(|pair| pair[0] as usize..pair[1] as usize).collect())
}

/// Whether the partitions are the number of rows and then row ids, rather than splits.
fn has_row_ids(attrs: crate::schema::Attrs) -> Res<bool> {
    let kinds = &attrs.list("row_partition_types")?.s;
    let has_ids = kinds.first().is_some_and(|kind| kind[..] == b"FIRST_DIM_SIZE"[..]);
    let rest: &[u8] = if has_ids { b"VALUE_ROWIDS" } else { b"ROW_SPLITS" };
    ensure_runs!(
        kinds.iter().skip(has_ids.into()).all(|kind| kind[..] == *rest),
        "its row partitions are of mixed kinds"
    );
    Ok(has_ids)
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
        if has_ids {
            ensure_runs!(cuts.is_sorted(), "row ids must not fall");
            for row in cuts.chunk_by(|a, b| a == b) {
                let parent = moves::checked(row[0], places.len())?;
                items.extend((0..row.len()).map(|at| (parent, at)));
            }
        } else {
            ensure_runs!(cuts.len() == places.len() + 1, "there must be one more split than there are rows");
            let below = call.tensor(level + 1).map_or(values.dims()[0], |next| next.len().saturating_sub(1));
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
