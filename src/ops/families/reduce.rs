//! Ops that combine or rank the elements along an axis.

use std::cmp::Ordering;
use std::convert::identity;

use super::elementwise::at_speed;
use super::prelude::*;
use crate::ops::fact::Element;
use crate::ops::moves::{Walk, broadcast_strides};
use crate::ops::number::widened_width;

pub static ROWS: &[Row] = &[
    each("Sum Mean Prod Max Min All Any EuclideanNorm", reduction)
        .run(|call| match call.dtype() {
            DType::FLOAT => reduce::<f32, f64>(call, f64::from),
            dtype if dtype.is_float() => reduce::<f64, f64>(call, identity),
            _ => reduce::<i64, i64>(call, identity),
        })
        .splits(Split::Axes(kept_axis)),
    op("ArgMax ArgMin", arg_shape)
        .run(|call| with_number!(call.tensor(0)?.dtype(), T => arg_best::<T>(call))),
    op("TopKV2", |site| top_shape(site, site.size(1)?)).run_many(top).scratch(Scratch::PerElement {
        first_input: 0,
        other_inputs: 0,
        outputs: 24,
    }),
    op("TopK", |site| top_shape(site, Known(site.attrs.int("k")?)))
        .run_many(top)
        .scratch(Scratch::PerElement { first_input: 0, other_inputs: 0, outputs: 24 }),
    like("InTopK InTopKV2", "[n,?] [n] -> [n]").run(in_top),
    like("NthElement", "[A,?] -> A"),
    like("Cumsum Cumprod", "A -> A").run(|call| with_number!(call.dtype(), T => accumulate::<T>(call))),
    like("CumulativeLogsumexp", "A -> A"),
    like("L2Loss", "-> []")
        .run(|call| call.finish(vec![call.numbers::<f64>(0)?.iter().map(|x| x * x).sum::<f64>() / 2.0])),
    like("LowerBound UpperBound", "~[n,?] [n,m] -> [n,m]")
        .run(|call| with_number!(call.tensor(0)?.dtype(), T => search::<T>(call))),
    like("Bincount", "_ [] -> [#1]").run(count_bins),
    op("DenseBincount", |site| {
        site.beyond_importer()?;
        site.at_most(0, 2)?;
        let rows = site.dims(0)?.split_last().map_or(&[][..], |(_, rows)| rows);
        Ok(shape([rows, &[site.size(1)?]].concat()))
    })
    .run(count_bins),
    like("HistogramFixedWidth", "!-> [#2]"),
];

/// Marks the axes that are listed.
fn marked(axes: &[i64], rank: usize) -> Res<Vec<bool>> {
    let mut is_marked = vec![false; rank];
    for &axis in axes {
        let refusal = || conflict!("Invalid reduction dimension {axis} for input with {rank} dimensions.");
        is_marked[dims::axis_in(axis, rank).ok_or_else(refusal)?] = true;
    }
    Ok(is_marked)
}

/// Also follows a reduction of a whole shape, such as the product of its dims.
fn reduction(site: &mut Site) -> Res<()> {
    site.set(0, reduced(site)?);
    let elements = site.input(0).value.as_deref().unwrap_or_default();
    if site.outputs[0].shape.elements() == Some(1)
        && elements.iter().any(|x| matches!(x, Element::Formula(_)))
    {
        let combine: fn(Dim, Dim) -> Dim = match site.op {
            "Sum" => |a, b| a + b,
            "Prod" => |a, b| a * b,
            "Max" => Dim::max,
            "Min" => Dim::min,
            _ => return Ok(()),
        };
        let total = elements.iter().map(|element| element.to_dim()).reduce(combine);
        site.outputs[0].value = total.map(|total| [total.into()].into());
    }
    Ok(())
}

pub fn reduced(site: &Site) -> Res<Shape> {
    const FIRST_STRICT: i32 = 21;
    if site.producer >= FIRST_STRICT {
        site.at_most(1, 1)?;
    }
    let given = site.dims(0)?;
    let keeps = site.flag("keep_dims");
    let Some(axes) = site.ints(1) else {
        return match (keeps, site.shape(1).elements()) {
            (true, _) => Ok(given
                .iter()
                .map(|&dim| if dim == Known(1) && site.is_precise() { dim } else { Unknown })
                .collect()),
            (false, Some(1)) if site.is_precise() => Ok(dims::of_rank(Known(given.len() as i64 - 1))),
            _ => Err(Fault::Unknown),
        };
    };
    let dims = given.iter().zip(marked(&axes, given.len())?);
    Ok(dims
        .filter(|(_, is_gone)| keeps || !is_gone)
        .map(|(&dim, is_gone)| if is_gone { Known(1) } else { dim })
        .collect())
}

fn kept_axis(site: &Site, input: usize, axis: usize) -> Option<usize> {
    let is_gone = marked(&site.ints(1)?, site.shape(0).rank()?).ok()?;
    let lost =
        if site.flag("keep_dims") { 0 } else { is_gone.get(..axis)?.iter().filter(|&&gone| gone).count() };
    (input == 0 && !*is_gone.get(axis)?).then_some(axis - lost)
}

/// Folds a run in several strands, so that one step need not wait for the last. `start` must change nothing.
#[inline(always)]
pub fn fold_run<S: Copy, T: Copy>(
    run: &[S],
    start: T,
    widen: impl Fn(S) -> T,
    combine: impl Fn(T, T) -> T,
) -> T {
    let (whole, rest) = run.as_chunks::<16>();
    let mut total = start;
    if !whole.is_empty() {
        let mut strands = [start; 16];
        for chunk in whole {
            strands.iter_mut().zip(chunk).for_each(|(strand, &x)| *strand = combine(*strand, widen(x)));
        }
        total = strands.into_iter().fold(start, &combine);
    }
    rest.iter().fold(total, |total, &x| combine(total, widen(x)))
}

/// Folds the elements of a tensor of `dims` along the marked axes.
pub fn fold_axes<T: Number>(
    all: &[T],
    dims: &[usize],
    is_gone: &[bool],
    start: T,
    combine: impl Fn(T, T) -> T,
) -> Vec<T> {
    fold_widened(all, dims, is_gone, start, identity, combine)
}

fn fold_widened<S: Number, T: Number>(
    all: &[S],
    dims: &[usize],
    is_gone: &[bool],
    start: T,
    widen: impl Fn(S) -> T,
    combine: impl Fn(T, T) -> T,
) -> Vec<T> {
    let kept: Vec<_> =
        dims.iter().zip(is_gone).map(|(&size, &is_gone)| if is_gone { 1 } else { size }).collect();
    let mut out = vec![start; kept.iter().product()];
    let walk = Walk::new(dims, [&moves::strides(dims), &broadcast_strides(&kept, dims.len())]);
    at_speed::<S>(
        #[inline(always)]
        || {
            walk.each_inline(
                [0, 0],
                #[inline(always)]
                |from, to| {
                    let run = &all[from..from + walk.run];
                    match walk.steps[1] {
                        0 => out[to] = combine(out[to], fold_run(run, start, &widen, &combine)),
                        _ => {
                            out[to..].iter_mut().zip(run).for_each(|(out, &x)| *out = combine(*out, widen(x)))
                        }
                    }
                },
            );
        },
    );
    out
}

/// Floats are summed in double precision, so that long sums do not drift.
fn reduce<S: Number, T: Number>(call: &mut Call, widen: impl Fn(S) -> T) -> Res<Tensor> {
    let all = call.numbers::<S>(0)?;
    let dims = call.tensor(0)?.dims();
    let is_gone = &marked(&call.ints(1)?, dims.len())?;
    let mut out = match call.op {
        "Prod" | "All" => fold_widened(&all, dims, is_gone, T::ONE, widen, T::times),
        "Max" => fold_widened(&all, dims, is_gone, extreme(call.dtype(), T::LOWEST), widen, T::larger),
        "Min" => fold_widened(&all, dims, is_gone, extreme(call.dtype(), T::HIGHEST), widen, T::smaller),
        "EuclideanNorm" => fold_widened(&all, dims, is_gone, T::ZERO, |x| widen(x).times(widen(x)), T::plus),
        _ => fold_widened(&all, dims, is_gone, T::ZERO, widen, T::plus),
    };
    let count = all.len() / call.count()?;
    match call.op {
        "Mean" if call.dtype().is_float() => {
            out.iter_mut().for_each(|sum| *sum = T::from_real(sum.real() / count as f64))
        }
        "Mean" => out.iter_mut().for_each(|sum| *sum = T::from_int(sum.int() / count.max(1) as i64)),
        "EuclideanNorm" => out.iter_mut().for_each(|sum| *sum = T::from_real(sum.real().sqrt())),
        _ => {}
    }
    call.finish(out)
}

/// The lowest or highest value of a wide type, brought within the range of `dtype`.
pub fn extreme<T: Number>(dtype: DType, wide: T) -> T {
    let Some(width) = dtype.width().filter(|&width| width <= 8 && !dtype.is_float()) else { return wide };
    let is_unsigned = matches!(dtype, DType::UINT8 | DType::UINT16 | DType::UINT32 | DType::UINT64);
    let signed = wide.int() >> (64 - 8 * width);
    T::from_int(if is_unsigned { signed.saturating_mul(2).saturating_add(1).max(0) } else { signed })
}

fn arg_shape(site: &Site) -> Res<Shape> {
    site.ranked::<0>(1)?;
    let mut out = Dims::from(site.dims(0)?);
    let rank = out.len();
    let Some(axis) = site.int(1).filter(|_| rank > 1) else {
        return Ok(shape(vec![Unknown; rank.saturating_sub(1)]));
    };
    out.remove(dims::axis_in(axis, rank).ok_or_else(|| {
        conflict!(
            "Dimension ({axis}) must be in the range [-{rank}, {rank}), where {rank} is the number of dimensions in the input."
        )
    })?);
    Ok(shape(out))
}

fn arg_best<T: Number>(call: &Call) -> Res<Tensor> {
    let all = call.numbers::<T>(0)?;
    let dims = call.tensor(0)?.dims();
    let (outer, size, inner) = dims::around(dims, dims::axis(call.scalar(1)?, dims.len())?);
    ensure_runs!(size > 0, "Reduction axis is empty in shape {}", Shape::known(dims));
    let (better, worst) =
        if call.op == "ArgMax" { (Ordering::Greater, T::LOWEST) } else { (Ordering::Less, T::HIGHEST) };
    let best = |at: usize| {
        let along =
            (0i64..).zip(all[at / inner * size * inner + at % inner..].iter().step_by(inner).take(size));
        along
            .fold(
                (0, worst),
                |best, (index, x)| if x.partial_cmp(&best.1) == Some(better) { (index, *x) } else { best },
            )
            .0
    };
    call.finish((0..outer * inner).map(best).collect())
}

fn top_shape(site: &Site, count: Dim) -> Res<Shape> {
    let mut out = Dims::from(site.at_least(0, 1)?);
    if let (Some(Known(size)), Known(count)) = (out.pop(), count) {
        ensure_imports!(size >= count, "input must have last dimension >= k = {count} but is {size}");
    }
    out.push(count);
    Ok(shape(out))
}

fn top(call: &mut Call) -> Res<Vec<Value>> {
    let whole = call.tensor(0)?.dims().to_vec();
    let dims = call.dims()?;
    let size = whole[dims.len() - 1].max(1);
    let count = dims[dims.len() - 1];
    call.reserve(DType::INT64, &[size])?;
    if widened_width(call.dtype()) > 0 {
        call.reserve(DType::INT64, &whole)?;
    }
    let tensor = call.tensor(0)?;
    let mut picks = Vec::with_capacity(call.count()?);
    let mut order = Vec::with_capacity(size);
    with_number!(tensor.dtype(), T => {
        let all = view::<T>(tensor)?;
        let rank = |a: &usize, b: &usize| {
            let x = all[*a];
            let y = all[*b];
            y.partial_cmp(&x).unwrap_or_else(|| Number::is_nan(y).cmp(&Number::is_nan(x))).then(a.cmp(b))
        };
        for start in (0..all.len()).step_by(size) {
            order.clear();
            order.extend(start..start + size);
            if count < size {
                order.select_nth_unstable_by(count, rank);
            }
            order[..count].sort_unstable_by(rank);
            picks.extend_from_slice(&order[..count]);
        }
    });
    let indexes =
        narrow(picks.iter().map(|pick| (pick % size) as i64).collect(), call.outputs[1].dtype, dims.clone())?;
    Ok(vec![moves::take(tensor, &picks, 1, dims)?.into(), indexes.into()])
}

fn in_top(call: &mut Call) -> Res<Tensor> {
    let count = if call.op == "InTopK" { call.attrs.int("k")? } else { call.scalar(2)? };
    let all = call.numbers::<f32>(0)?;
    let classes = call.tensor(0)?.dims()[1];
    let is_in = |(row, &target): (usize, &i64)| {
        let row = &all[row * classes..][..classes];
        let own = moves::checked(target, classes).ok().filter(|_| row.iter().all(|x| x.is_finite()));
        own.is_some_and(|own| (row.iter().filter(|&&x| x > row[own]).count() as i64) < count)
    };
    Ok(Tensor::from_vec(call.dims()?, call.ints(1)?.iter().enumerate().map(is_in).collect())?)
}

fn accumulate<T: Number>(call: &mut Call) -> Res<Tensor> {
    let mut all = call.take_numbers::<T>(0)?;
    let dims = call.dims()?;
    let (outer, size, inner) = dims::around(&dims, dims::axis(call.scalar(1)?, dims.len())?);
    let is_sum = call.op == "Cumsum";
    let is_exclusive = call.flag("exclusive");
    let is_reversed = call.flag("reverse");
    for line in 0..outer * inner {
        let mut total = if is_sum { T::ZERO } else { T::ONE };
        for step in 0..size {
            let x = &mut all[(line / inner * size + if is_reversed { size - 1 - step } else { step })
                * inner
                + line % inner];
            let next = if is_sum { total.plus(*x) } else { total.times(*x) };
            (*x, total) = (if is_exclusive { total } else { next }, next);
        }
    }
    call.finish(all)
}

/// Where each value would go in its row of sorted ones.
fn search<T: Number>(call: &Call) -> Res<Tensor> {
    let sorted = call.numbers::<T>(0)?;
    let length = call.tensor(0)?.dims()[1];
    let each = call.dims()?[1];
    let is_lower = call.op == "LowerBound";
    let place = |(at, value): (usize, &T)| {
        let is_before =
            |x: &T| if is_lower { x < value } else { value.partial_cmp(x).is_none_or(|order| order.is_ge()) };
        sorted[at / each * length..][..length].partition_point(is_before) as i64
    };
    call.finish(call.numbers::<T>(1)?.iter().enumerate().map(place).collect())
}

fn count_bins(call: &mut Call) -> Res<Tensor> {
    let bins = call.ints(0)?;
    let weights = call.numbers::<f64>(2)?;
    let dims = call.dims()?;
    ensure_runs!(bins.iter().all(|&bin| bin >= 0), "Input arr must be non-negative!");
    ensure_runs!(
        weights.is_empty() || weights.len() == bins.len(),
        "there must be one weight for each value, or none"
    );
    call.machine.afford_tensor(DType::DOUBLE, &dims)?;
    let size = dims[dims.len() - 1];
    let is_binary = call.flag("binary_output");
    let mut counts = vec![0.0; call.count()?];
    let each = bins.len() / (counts.len() / size);
    for (at, &bin) in bins.iter().enumerate().filter(|(_, bin)| **bin < size as i64) {
        let count = &mut counts[at / each * size + bin as usize];
        *count = if is_binary { 1.0 } else { *count + weights.get(at).unwrap_or(&1.0) };
    }
    call.finish(counts)
}
