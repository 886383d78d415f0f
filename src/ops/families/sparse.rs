//! Sparse tensors, and sums over segments.

use super::gather::{after_prefix, locate_nd, overwrite};
use super::prelude::*;
use super::reduce::extreme;

pub static ROWS: &[Row] = &[
    op("SegmentSum SegmentMean SegmentProd SegmentMax SegmentMin", |site| {
        site.ranked::<1>(1).and(with_rows(site, Unknown))
    })
    .run(|call| segments(call, call.tensor(0)?, 1)),
    op("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin", |site| {
        site.ranked::<0>(2)?;
        let rest = after_prefix(site, 0, site.shape(1))?;
        Ok(dims::chain(&shape([site.size(2)?]), &rest))
    })
    .run(|call| segments(call, call.tensor(0)?, 1)),
    op("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", |site| picked_rows(site, Unknown))
        .run(picked_segments),
    op(
        "SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments
         SparseSegmentSqrtNWithNumSegments",
        |site| picked_rows(site, site.only_element(3)),
    )
    .run(picked_segments),
    op("SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad", |site| {
        picked_rows(site, site.only_element(3))
    }),
    like("SparseToDense", "-> #1").run(|call| {
        let dims = call.dims()?;
        let indices = call.tensor(0)?;
        let count = indices.dims().first().copied().unwrap_or(1);
        let (places, run) = locate_nd(&indices.reshaped([count, dims.len()])?, &dims)?;
        overwrite(
            moves::broadcast_to(call.tensor(3)?, &dims)?,
            &places,
            run,
            &moves::broadcast_to(call.tensor(2)?, &[count])?,
        )
    }),
    like("SparseReshape", "[n,?] [?] [r] -> [n,r] [r]").run_many(reshape),
    like("SparseFillEmptyRows", "![n,?] [n] [r] [] -> [?,r] [?] [#2.0] [n]").run_many(fill_empty_rows),
    like("SparseFillEmptyRowsGrad", "[n] [?] -> [n] []"),
    like(
        "DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation DeserializeSparse
         DeserializeManySparse TakeManySparseFromTensorsMap",
        "-> [?,?] [?] [?]",
    ),
    op("SparseTensorDenseMatMul", |site| {
        let sparse = dims::ranked(&site.shape_from_value(2)?, 2)?;
        let dense = site.ranked::<2>(3)?;
        let a = usize::from(site.flag("adjoint_a"));
        let b = usize::from(site.flag("adjoint_b"));
        dims::same(sparse[1 - a], dense[b])?;
        Ok(shape([sparse[a], dense[1 - b]]))
    })
    .run(|call| with_number!(call.dtype(), T => times_dense::<T>(call))),
    like("SerializeSparse", "-> [3]"),
    like("SerializeManySparse", "-> [?,3]"),
    each("BoostedTreesBucketize", |site| {
        site.beyond_importer()?;
        site.set_from(0, site.inputs.iter().map(|input| input.shape.clone()));
        Ok(())
    }),
];

/// The first input's shape with another number of rows.
fn with_rows(site: &Site, rows: Dim) -> Res<Shape> {
    Ok(dims::chain(&shape([rows]), &shape(&site.at_least(0, 1)?[1..])))
}

fn picked_rows(site: &Site, rows: Dim) -> Res<Shape> {
    dims::merge(&shape(site.ranked::<1>(1)?), &shape(site.ranked::<1>(2)?))?;
    with_rows(site, rows)
}

fn picked_segments(call: &mut Call) -> Res<Tensor> {
    let data = call.tensor(0)?;
    let picks =
        call.ints(1)?.iter().map(|&index| moves::checked(index, data.dims()[0])).collect::<Res<Vec<_>>>()?;
    call.machine.afford_tensor(data.dtype(), &[&[picks.len()], &data.dims()[1..]].concat())?;
    segments(call, &moves::take_along(data, 0, &picks)?, 2)
}

/// Combines the rows of `data` that share an id in the input at `ids_at`.
fn segments(call: &Call, data: &Tensor, ids_at: usize) -> Res<Tensor> {
    with_number!(call.dtype(), T => combine_rows::<T>(call, data, ids_at))
}

fn combine_rows<T: Number>(call: &Call, data: &Tensor, ids_at: usize) -> Res<Tensor> {
    let ids = call.ints(ids_at)?;
    let rest = &data.dims()[call.tensor(ids_at)?.dims().len()..];
    let run: usize = rest.iter().product();
    ensure_runs!(ids.len() * run == data.len(), "there must be one segment id for each row");
    let seen = ids.iter().max().map_or(0, |&last| last.saturating_add(1).max(0) as usize);
    let dims = call.dims().unwrap_or_else(|_| [&[seen], rest].concat());
    call.machine.afford_tensor(DType::INT64, &[dims[0], run + 1])?;
    let is = |name| call.op.contains(name);
    let is_sorted = !call.op.starts_with("Unsorted");

    let most = if call.dtype() == DType::DOUBLE { f64::MAX } else { f32::MAX.into() };
    let finite = |wide: T| match call.dtype().is_float() {
        true => T::from_real(wide.real().clamp(-most, most)),
        false => extreme(call.dtype(), wide),
    };
    let (start, combine): (T, fn(T, T) -> T) = match () {
        () if is("Prod") => (T::ONE, T::times),
        () if is("Max") => (finite(T::LOWEST), T::larger),
        () if is("Min") => (finite(T::HIGHEST), T::smaller),
        () => (T::ZERO, T::plus),
    };
    let mut out = vec![start; dims[0] * run];
    let mut counts = vec![0f64; dims[0]];
    for (&id, row) in
        ids.iter().zip(view::<T>(data)?.chunks(run.max(1))).filter(|(id, _)| is_sorted || **id >= 0)
    {
        let id = moves::checked(id, dims[0])?;
        counts[id] += 1.0;
        out[id * run..].iter_mut().zip(row).for_each(|(out, &x)| *out = combine(*out, x));
    }
    for (row, &count) in out.chunks_mut(run.max(1)).zip(&counts) {
        if count == 0.0 && is_sorted && !is("Prod") {
            row.fill(T::ZERO);
        } else if is("Mean") || is("SqrtN") {
            row.iter_mut().for_each(|sum| {
                *sum = T::from_real(sum.real() / if is("Mean") { count } else { count.sqrt() })
            });
        }
    }
    narrow(out, call.dtype(), dims)
}

fn reshape(call: &mut Call) -> Res<Vec<Value>> {
    let old = call.ints(1)?;
    let mut new = call.ints(2)?.into_owned();
    let product = |sizes: &[i64]| {
        dims::product(&sizes.iter().filter(|&&size| size != -1).copied().map(Known).collect::<Vec<_>>())
            .known()
    };
    let left = product(&old).zip(product(&new)).and_then(|(all, fixed)| all.checked_div(fixed));
    new.iter_mut().filter(|size| **size == -1).take(1).for_each(|size| *size = left.unwrap_or(0));
    let is_sound = old.iter().chain(&new).all(|&size| size >= 0) && product(&old).is_some();
    ensure_runs!(is_sound && product(&old) == product(&new), "the shape {old:?} cannot become {new:?}");
    let old: Vec<_> = old.iter().map(|&size| size as usize).collect();
    ensure_runs!(call.tensor(0)?.dims()[1] == old.len(), "the indices do not suit the shape {old:?}");
    let mut indices = Vec::new();
    let places =
        if call.tensor(0)?.dims()[0] == 0 { Vec::new() } else { locate_nd(call.tensor(0)?, &old)?.0 };
    for place in places {
        let start = indices.len();
        let mut rest = place as i64;
        for &size in new.iter().rev() {
            indices.push(rest % size);
            rest /= size;
        }
        indices[start..].reverse();
    }
    Ok(vec![call.finish(indices)?.into(), Tensor::new(new)?.into()])
}

/// Gives each row that has no entry one with the default value, and sorts the entries by row.
fn fill_empty_rows(call: &mut Call) -> Res<Vec<Value>> {
    let given = call.ints(0)?;
    let rank = call.tensor(2)?.len();
    let rows = call.dims_of(2)?[0];
    dims::exactly(Known(call.tensor(0)?.dims()[1] as i64), rank as i64)?;
    call.machine.afford_tensor(DType::INT64, &[rows, rank + 3])?;
    let count = call.tensor(1)?.len();
    let mut entries = vec![Vec::new(); rows];
    for (entry, index) in given.chunks(rank).enumerate() {
        entries[moves::checked(index[0], rows)?].push(entry);
    }
    let mut indices = Vec::new();
    let mut picks = Vec::new();
    let mut moved_to = vec![0; count];
    for (row, entries) in (0..).zip(&entries) {
        if entries.is_empty() {
            indices.extend(std::iter::once(row).chain(std::iter::repeat_n(0, rank - 1)));
            picks.push(count);
        }
        for &entry in entries {
            indices.extend_from_slice(&given[entry * rank..][..rank]);
            moved_to[entry] = picks.len() as i64;
            picks.push(entry);
        }
    }
    let values = moves::join(&[call.tensor(1)?, call.tensor(3)?], 1, vec![count + 1])?;
    let outputs = [
        Tensor::from_vec([picks.len(), rank], indices)?,
        moves::take(&values, &picks, 1, vec![picks.len()])?,
        Tensor::from_vec([rows], entries.iter().map(Vec::is_empty).collect())?,
        Tensor::new(moved_to)?,
    ];
    Ok(outputs.map(Value::from).into())
}

fn times_dense<T: Number>(call: &Call) -> Res<Tensor> {
    let indices = call.ints(0)?;
    let values = call.numbers::<T>(1)?;
    let dims = call.dims()?;
    ensure_runs!(call.tensor(0)?.dims() == [values.len(), 2], "there must be two indices for each value");
    let dense = moves::transpose(call.tensor(3)?, if call.flag("adjoint_b") { &[1, 0] } else { &[0, 1] })?;
    let all = view::<T>(&dense)?;
    let flip = usize::from(call.flag("adjoint_a"));
    let mut out = vec![T::ZERO; call.count()?];
    for (index, value) in indices.chunks(2).zip(values.iter()) {
        let to = moves::checked(index[flip], dims[0])?;
        let from = moves::checked(index[1 - flip], dense.dims()[0])?;
        let pairs = out[to * dims[1]..][..dims[1]].iter_mut().zip(&all[from * dims[1]..]);
        pairs.for_each(|(sum, &x)| *sum = sum.plus(value.times(x)));
    }
    call.finish(out)
}
