//! Rectangular parts of a tensor.

use super::prelude::*;
use crate::schema::Attrs;

pub static ROWS: &[Row] = &[
    op("Slice", slice).run(run_slice).scratch(Scratch::None).folds(Fold::Moves(0)),
    op("StridedSlice", strided_slice)
        .run(run_strided_slice)
        .splits(Split::Axes(first_axis))
        .scratch(Scratch::None)
        .folds(Fold::Moves(0)),
    like("StridedSliceGrad", "-> #0").run(|call| write_slice(call, zeros(call.dtype(), call.dims()?)?)),
    like("TensorStridedSliceUpdate", "A -> A").run(|call| write_slice(call, call.tensor(0)?.clone())),
    like("StridedSliceAssign", "A -> A"),
    like("MatrixBandPart BatchMatrixBandPart", "A -> A").run(band_part),
];

/// The first axis passes through a slice that begins with `:`, or with `...` for at least one axis.
fn first_axis(site: &Site, input: usize, axis: usize) -> Option<usize> {
    let mask = |name| site.attrs.int(name).ok();
    let is_set = |name| mask(name).is_some_and(|mask| mask & 1 == 1);
    let is_whole = match is_set("ellipsis_mask") {
        true => site.shape(1).elements()? <= site.shape(0).rank()? as u64,
        false => is_set("begin_mask") && is_set("end_mask") && site.element(3, 0) == Known(1),
    };
    (input == 0 && axis == 0 && is_whole && !is_set("new_axis_mask") && !is_set("shrink_axis_mask"))
        .then_some(0)
}

fn slice(site: &Site) -> Res<Shape> {
    let [begins] = site.ranked(1)?;
    let [sizes] = site.ranked(2)?;
    let count = dims::merge(&shape([begins]), &shape([sizes]))?.elements().map(|count| count as usize);
    let given = dims::ranked(site.shape(0), count.or(site.shape(0).rank()).ok_or(Fault::Unknown)?)?;
    let dim = |(axis, whole): (usize, Dim)| match site.element(2, axis) {
        Known(-1) => dims::sub(whole, site.element(1, axis)),
        Known(size @ ..-1) => Err(conflict!(
            "Out of bounds slicing on dimension {axis} of length {}: sizes vector cannot be < -1, but was {size}",
            whole.known().unwrap_or(-1)
        )),
        size => Ok(size),
    };
    given.into_iter().enumerate().map(dim).collect()
}

fn run_slice(call: &mut Call) -> Res<Tensor> {
    let tensor = call.tensor(0)?;
    let dims = call.dims()?;
    let begin = |((&begin, &size), &whole): ((&i64, &usize), &usize)| {
        ensure_runs!(size <= whole, "Expected size in [0, {whole}], but got {size}");
        moves::checked(begin, whole - size + 1)
    };
    let begin: Vec<_> = call.ints(1)?.iter().zip(&dims).zip(tensor.dims()).map(begin).collect::<Res<_>>()?;
    moves::block(tensor, &begin, &dims)
}

/// What a strided slice takes along each axis of its input, and the dims that result.
#[derive(Default)]
struct StridedRanges {
    /// The first index, the step and the count.
    axes: Vec<(i64, i64, Dim)>,
    dims: Vec<Dim>,
}

/// How many indexes `begin:end:step` takes of `size`, where not all of those are numbers.
fn open_count(size: Dim, begin: Option<Dim>, end: Option<Dim>, step: Option<i64>) -> Dim {
    let is_negative = |index: Dim| (Known(-1) - index).is_at_least(0);
    let first = match begin {
        None => Known(0),
        Some(index) if index.is_at_least(0) => index,
        Some(index) if is_negative(index) => (size + index).max(Known(0)),
        Some(_) => Unknown,
    };
    let span = match end {
        None if first == Known(0) => size,
        None => (size - first).max(Known(0)),
        Some(index) if index.is_at_least(0) && first == Known(0) => index.min(size),
        Some(index) if index.is_at_least(0) => (index.min(size) - first).max(Known(0)),
        Some(index) if is_negative(index) => (size + index - first).max(Known(0)),
        Some(_) => Unknown,
    };
    match step {
        _ if size == Known(0) => size,
        Some(step) if step > 0 || begin.is_none() && end.is_none() => {
            let stride = Dim::from(step.checked_abs());
            (span + stride - Known(1)).floor_div(stride)
        }
        _ => Unknown,
    }
}

/// Follows Python's rules of indexing. `bound(0, i)` is `begin[i]`, 1 is `end` and 2 is `strides`.
fn resolve(
    attrs: Attrs,
    given: &[Dim],
    count: usize,
    bound: &dyn Fn(usize, usize) -> Dim,
) -> Res<StridedRanges> {
    let mask = |name| attrs.int(name).map(|mask| move |at: usize| at < 64 && mask >> at & 1 == 1);
    let from_start = mask("begin_mask")?;
    let to_end = mask("end_mask")?;
    let shrinks = mask("shrink_axis_mask")?;
    let is_ellipsis = mask("ellipsis_mask")?;
    let is_new = mask("new_axis_mask")?;
    ensure_runs!(count <= dims::MOST_DIMS, "it has too many indices");
    ensure_imports!(
        (0..64).filter(|&at| is_ellipsis(at)).count() <= 1,
        "Multiple ellipses in slice spec not allowed"
    );
    let named = (0..count).filter(|&at| !is_ellipsis(at) && !is_new(at)).count();
    let rank = given.len();
    let mut taken = StridedRanges::default();
    ensure_imports!(rank > 0 || named == 0, "Attempting to slice scalar input.");
    ensure_imports!(named <= rank, "Index out of range using input dim {rank}; input has only {rank} dims");
    let take_whole = |taken: &mut StridedRanges, count: usize| {
        for &size in given.iter().skip(taken.axes.len()).take(count) {
            taken.axes.push((0, 1, size));
            taken.dims.push(size);
        }
    };
    for at in 0..count {
        if is_ellipsis(at) {
            take_whole(&mut taken, rank - named);
            continue;
        } else if is_new(at) {
            taken.dims.push(Known(1));
            continue;
        }
        let axis = taken.axes.len();
        let step = bound(2, at).known();
        ensure_imports!(step != Some(0), "strides[{axis}] must be non-zero");
        if shrinks(at) {
            let index = bound(0, at)
                .known()
                .zip(given[axis].known())
                .map(|(index, size)| (if index < 0 { index + size } else { index }, size));
            if let Some((index, size)) = index {
                ensure_imports!(
                    step.is_none_or(|step| step > 0),
                    "only stride 1 allowed on non-range indexing."
                );
                let written = bound(0, at).known().unwrap_or(0);
                ensure_imports!(
                    (0..size).contains(&index),
                    "slice index {written} of dimension {axis} out of bounds."
                );
            }
            taken.axes.push((index.map_or(0, |index| index.0), 1, Known(1)));
            continue;
        }
        let span = || {
            let size = given[axis].known()?;
            let step = step?;
            let (low, high) = if step > 0 { (0, size) } else { (-1, size - 1) };
            let clamped = |index: i64| (if index < 0 { index + size } else { index }).clamp(low, high);
            let (first, last) = if step > 0 { (low, high) } else { (high, low) };
            let begin = if from_start(at) { first } else { clamped(bound(0, at).known()?) };
            let end = if to_end(at) { last } else { clamped(bound(1, at).known()?) };
            let count = (((end - begin) * step.signum()).max(0) as u64).div_ceil(step.unsigned_abs());
            Some((begin, if count > 1 { step } else { 1 }, Known(count as i64)))
        };
        let span = span().unwrap_or_else(|| {
            let begin = (!from_start(at)).then(|| bound(0, at));
            let end = (!to_end(at)).then(|| bound(1, at));
            (0, 1, open_count(given[axis], begin, end, step))
        });
        taken.axes.push(span);
        taken.dims.push(span.2);
    }
    take_whole(&mut taken, rank);
    Ok(taken)
}

fn strided_slice(site: &Site) -> Res<Shape> {
    let bounds = (1..4)
        .try_fold(Shape::UNKNOWN, |so_far, index| dims::merge(&so_far, &shape(site.ranked::<1>(index)?)))?;
    if site.ints(3).is_none() {
        site.beyond_importer()?;
    }
    let count = bounds.elements().ok_or(Fault::Unknown)? as usize;
    Ok(shape(resolve(site.attrs, site.dims(0)?, count, &|which, at| site.element(which + 1, at))?.dims))
}

/// Where a slice lies in its tensor.
struct SliceLayout {
    start: usize,
    dims: Vec<usize>,
    strides: Vec<isize>,
    /// Its dims once axes have been added and dropped.
    seen: Vec<usize>,
}

/// The slice that inputs 1 to 3 describe.
fn locate(call: &Call, of: &Tensor) -> Res<SliceLayout> {
    let bounds = [call.ints(1)?, call.ints(2)?, call.ints(3)?];
    let bound = |which: usize, at: usize| bounds[which].get(at).copied().into();
    ensure_runs!(
        bounds.iter().all(|all| all.len() == bounds[0].len()),
        "begin, end and strides differ in length"
    );
    let taken = resolve(call.attrs, of.shape().dims().unwrap_or_default(), bounds[0].len(), &bound)?;
    let mut start = 0;
    let mut dims = Vec::new();
    let mut strides = moves::strides(of.dims());
    for (stride, (first, step, count)) in strides.iter_mut().zip(taken.axes) {
        start += first.max(0) as usize * *stride as usize;
        *stride *= step as isize;
        dims.push(count.known().unwrap_or(0) as usize);
    }
    Ok(SliceLayout { start, dims, strides, seen: shape(taken.dims).sizes().ok_or(Fault::Unknown)? })
}

fn run_strided_slice(call: &mut Call) -> Res<Tensor> {
    let SliceLayout { start, dims, strides, .. } = locate(call, call.tensor(0)?)?;
    call.shaped(&moves::strided(call.tensor(0)?, start, &dims, &strides)?)
}

fn write_slice(call: &Call, onto: Tensor) -> Res<Tensor> {
    let SliceLayout { start, dims, strides, seen } = locate(call, &onto)?;
    moves::place(onto, &moves::broadcast_to(call.tensor(4)?, &seen)?.reshaped(dims)?, start, &strides)
}

fn band_part(call: &mut Call) -> Res<Tensor> {
    let dims = call.dims()?;
    let lower = call.scalar::<i64>(1)?;
    let upper = call.scalar::<i64>(2)?;
    let [.., rows, columns] = dims[..] else { return Err(invalid("input must be at least 2-dim")) };
    let pick = |at: usize| {
        let below = (at / columns % rows) as i64 - (at % columns) as i64;
        if (lower < 0 || below <= lower) && (upper < 0 || -below <= upper) { at } else { moves::NOTHING }
    };
    moves::take(call.tensor(0)?, &(0..call.count()?).map(pick).collect::<Vec<_>>(), 1, dims)
}
