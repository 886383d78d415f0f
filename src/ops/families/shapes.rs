//! Ops that read shapes, make tensors from them, or change a shape and keep the elements.

use super::prelude::*;
use crate::ops::call::as_inferred;
use crate::ops::fact::Element;
use crate::tensor::Data;

pub static ROWS: &[Row] = &[
    each("Shape ShapeN", shape_of)
        .run_many(as_inferred)
        .splits(Split::Unread)
        .scratch(Scratch::SharesInputs)
        .folds(Fold::Never),
    each("Rank", |site| {
        site.set_scalar(0, dims::rank_of(site.shape(0)));
        Ok(())
    })
    .run_many(as_inferred)
    .splits(Split::Unread)
    .scratch(Scratch::SharesInputs)
    .folds(Fold::Never),
    each("Size", |site| {
        site.set_scalar(0, site.shape(0).dims().map_or(Unknown, dims::product));
        Ok(())
    })
    .run_many(as_inferred)
    .splits(Split::Unread)
    .scratch(Scratch::SharesInputs)
    .folds(Fold::Never),
    op("Reshape", reshape)
        .run(reshape_input)
        .splits(Split::Reshape)
        .scratch(Scratch::SharesInputs)
        .folds(Fold::Moves(0)),
    op("ExpandDims", expand_dims)
        .run(reshape_input)
        .splits(Split::Reshape)
        .scratch(Scratch::SharesInputs)
        .folds(Fold::Moves(0)),
    op("Squeeze", squeeze)
        .run(reshape_input)
        .splits(Split::Reshape)
        .scratch(Scratch::SharesInputs)
        .folds(Fold::Moves(0)),
    op("Bitcast", bitcast).run(|call| {
        let bytes = call.tensor(0)?.data().as_bytes().ok_or_else(|| invalid("strings cannot be bitcast"))?;
        let data = Data::from_bytes(call.dtype(), call.count()?, |out| {
            out.copy_from_slice(bytes);
            Ok(())
        });
        Ok(Tensor::from_data(call.dtype(), call.dims()?, data?)?)
    }),
    like("ZerosLike", "A -> A")
        .run_many(|call| match call.take(0) {
            Value::List(list) => Ok(vec![super::lists::emptied(&list).into()]),
            _ => Ok(vec![zeros(call.dtype(), call.dims()?)?.into()]),
        })
        .scratch(Scratch::None),
    op("Fill", fill)
        .run(|call| moves::broadcast_to(call.tensor(1)?, &call.dims()?))
        .scratch(Scratch::None)
        .folds(Fold::Moves(1)),
    like("Empty", "-> #0").run(|call| zeros(call.dtype(), call.dims()?)),
    op("BroadcastTo", broadcast_to)
        .run(|call| moves::broadcast_to(call.tensor(0)?, &call.dims()?))
        .scratch(Scratch::None),
    op("Range", range).run(|call| {
        with_number!(call.dtype(), T => {
            let start = call.scalar::<T>(0)?;
            let step = call.scalar::<T>(2)?;
            call.finish((0..call.count()? as i64).map(|at| start.plus(step.times(T::from_int(at)))).collect())
        })
    }),
    like("LinSpace", "![] [] [] -> [#2]").run(|call| {
        let start = call.scalar::<f64>(0)?;
        let stop = call.scalar::<f64>(1)?;
        let count = call.count()?;
        call.finish(
            (0..count).map(|at| start + (stop - start) * at as f64 / (count - 1).max(1) as f64).collect(),
        )
    }),
    op("OneHot", one_hot).run(run_one_hot),
    each("BroadcastArgs", |site| {
        let [a] = site.ranked(0)?;
        let [b] = site.ranked(1)?;
        site.set(0, shape([a.max(b)]));
        site.beyond_importer()?;
        let both = dims::broadcast(&site.shape_from_value(0)?, &site.shape_from_value(1)?)?;
        site.set_vector(0, both.dims().ok_or(Fault::Unknown)?);
        Ok(())
    })
    .run_many(as_inferred)
    .scratch(Scratch::SharesInputs)
    .folds(Fold::Never),
    each("BroadcastGradientArgs", broadcast_gradient_args)
        .run_many(as_inferred)
        .scratch(Scratch::SharesInputs)
        .folds(Fold::Never),
    each("ConcatOffset", concat_offset)
        .run_many(as_inferred)
        .scratch(Scratch::SharesInputs)
        .folds(Fold::Never),
];

fn reshape_input(call: &mut Call) -> Res<Tensor> {
    call.shaped(call.tensor(0)?)
}

fn shape_of(site: &mut Site) -> Res<()> {
    for index in 0..site.outputs.len() {
        match site.shape(index).dims() {
            Some(dims) => site.set_vector(index, dims),
            None => site.set(index, shape([Unknown])),
        }
        if site.op == "ShapeN" && !site.is_precise() {
            site.outputs[index].provenance = crate::ops::fact::Provenance::AsShape;
        }
    }
    Ok(())
}

fn reshape(site: &Site) -> Res<Shape> {
    // Early releases took a scalar for a vector of one size.
    let wanted = match site.shape(1).rank() {
        Some(0) if site.is_precise() => shape([dims::unless_negative(site.only_element(1))]),
        _ => site.shape_from_value(1)?,
    };
    let (Some(out), Some(given)) = (wanted.dims(), site.shape(0).dims()) else { return Ok(wanted) };
    let mut out = Dims::from(out);
    if let Some(count) = site.shape(0).elements().map(|count| count as i64) {
        let numbers: Dims = out.iter().copied().filter(|dim| dim.known().is_some()).collect();
        match (out.len() - numbers.len(), dims::product(&numbers)) {
            (0, Known(fixed)) => {
                ensure_imports!(
                    fixed == count,
                    "Cannot reshape a tensor with {count} elements to shape {wanted} ({fixed} elements)"
                )
            }
            (1, fixed @ Known(1..)) => {
                let left = dims::div(Known(count), fixed)?;
                out.iter_mut().for_each(|dim| *dim = dim.or(left));
            }
            (0, _) => return Err(invalid(format!("the shape {wanted} has too many elements"))),
            _ => {}
        }
    }
    let has_formula = given.iter().chain(&out).any(|dim| matches!(dim, Dim::Formula(_)));
    if let Some(open) = out.iter().position(|&dim| dim == Unknown).filter(|_| has_formula) {
        out[open] = size_left(given, [&out[..open], &out[open + 1..]].concat());
    }
    Ok(shape(out))
}

/// The dim that makes up as many elements as `given` has, together with `others`.
fn size_left(given: &[Dim], mut others: Vec<Dim>) -> Dim {
    if given.contains(&Unknown) || others.contains(&Unknown) || others.contains(&Known(0)) {
        return Unknown;
    }
    // Dims that stay as they are cancel first, since their product may be too long to keep.
    let mut changed = given.to_vec();
    changed.retain(|dim| {
        others.iter().position(|other| other == dim).map(|at| others.swap_remove(at)).is_none()
    });
    dims::product(&changed).exact_div(dims::product(&others))
}

fn expand_dims(site: &Site) -> Res<Shape> {
    let count = site.ints(1).map_or(1, |all| all.len());
    ensure_imports!(count == 1, "'dim' input must be a tensor with a single value");
    let mut out = Dims::from(site.dims(0)?);
    let Some(axis) = site.int(1) else {
        return site.beyond_importer().map(|()| dims::of_rank(Known(out.len() as i64 + 1)));
    };
    let rank = out.len() as i64;
    let at = dims::axis_in(axis, out.len() + 1);
    out.insert(
        at.ok_or_else(|| conflict!("dim {axis} not in the interval [{}, {rank}].", -rank - 1))?,
        Known(1),
    );
    Ok(shape(out))
}

fn squeeze(site: &Site) -> Res<Shape> {
    let given = site.dims(0)?;
    let axes = site.attrs.ints("squeeze_dims")?;
    if axes.is_empty() {
        let kept = given.iter().filter(|&&dim| dim != Known(1));
        return kept
            .map(|&dim| {
                Some(dim).filter(|dim| dim.known().is_some() || dim.is_at_least(2)).ok_or(Fault::Unknown)
            })
            .collect();
    }
    let rank = given.len();
    let mut is_gone = vec![false; given.len()];
    for (index, &axis) in axes.iter().enumerate() {
        let refusal = || conflict!("squeeze_dims[{index}] not in [-{rank},{rank}).");
        is_gone[dims::axis_in(axis, rank).ok_or_else(refusal)?] = true;
    }
    for (axis, size) in
        (0..rank).filter(|&axis| is_gone[axis]).filter_map(|axis| Some((axis, given[axis].known()?)))
    {
        ensure_imports!(size == 1, "Can not squeeze dim[{axis}], expected a dimension of 1, got {size}");
    }
    Ok((0..rank).filter(|&axis| !is_gone[axis]).map(|axis| given[axis]).collect())
}

fn bitcast(site: &Site) -> Res<Shape> {
    let width = |attr| site.attrs.dtype(attr)?.width().ok_or_else(|| invalid("the dtype has no fixed width"));
    let from = width("T")? as i64;
    let to = width("type")? as i64;
    let mut out = Dims::from(site.dims(0)?);
    if from > to {
        out.push(Known(from / to));
    } else if from < to {
        site.at_least(0, 1)?;
        let last = out.pop().and_then(Dim::known).unwrap_or(to / from);
        let needed = to / from;
        ensure_imports!(last == needed, "Cannot bitcast due to shape. {last} does not match {needed}");
    }
    Ok(shape(out))
}

fn fill(site: &Site) -> Res<Shape> {
    site.ranked::<1>(0)?;
    site.ranked::<0>(1)?;
    ensure_imports!(
        site.ints(0).unwrap_or_default().iter().all(|&size| size >= 0),
        "Fill dimensions must be >= 0"
    );
    site.shape_from_value(0)
}

fn broadcast_to(site: &Site) -> Res<Shape> {
    let wanted = site.shape_from_value(1)?;
    let (Some(out), Some(given)) = (wanted.dims(), site.shape(0).dims()) else { return Ok(wanted) };
    site.at_most(0, out.len())?;
    let mut out = out.to_vec();
    for (out, &given) in
        out.iter_mut().rev().zip(given.iter().rev()).filter(|(_, given)| given.is_at_least(2))
    {
        *out = dims::same(given, *out)?;
    }
    Ok(shape(out))
}

fn range(site: &Site) -> Res<Shape> {
    for (index, name) in ["start", "limit", "delta"].into_iter().enumerate() {
        site.ranked::<0>(index).map_err(|why| conflict!("{why}\n\t for '{name}'"))?;
    }
    let value = |index| Some(*site.input(index).constants()?.first()?);
    let (Some(start), Some(limit), Some(delta)) = (value(0), value(1), value(2)) else {
        // A range that runs the wrong way fails.
        let [start, limit, delta] = [0, 1, 2].map(|index| site.only_element(index));
        return Ok(shape([Known(0) - (start - limit).floor_div(delta)]));
    };
    let dtype = site.input(0).dtype;
    let real = |element: Element| element.number().unwrap_or_default();
    let int = |element: Element| element.int().unwrap_or_default();
    let from = real(start);
    let to = real(limit);
    let step = real(delta);
    ensure_imports!(!(from > to && step > 0.0), "Requires start <= limit when delta > 0: {from}/{to}");
    ensure_imports!(!(from < to && step < 0.0), "Requires start >= limit when delta < 0: {from}/{to}");
    ensure_imports!(step != 0.0, "Requires delta != 0");
    let count = match dtype {
        DType::FLOAT => ((to as f32 - from as f32) / step as f32).abs().ceil() as i64,
        DType::DOUBLE => ((to - from) / step).abs().ceil() as i64,
        _ => int(start)
            .abs_diff(int(limit))
            .div_ceil(int(delta).unsigned_abs().max(1))
            .try_into()
            .unwrap_or(i64::MAX),
    };
    Ok(shape([Known(count)]))
}

fn one_hot_axis(axis: i64, rank: usize) -> Res<usize> {
    ensure_imports!(axis >= -1, "axis must be >= -1");
    dims::axis(axis, rank)
}

fn one_hot(site: &Site) -> Res<Shape> {
    let depth = site.size(1)?;
    let mut out = Dims::from(site.dims(0)?);
    out.insert(one_hot_axis(site.attrs.int("axis")?, out.len() + 1)?, depth);
    Ok(shape(out))
}

fn run_one_hot(call: &mut Call) -> Res<Tensor> {
    let dims = call.dims()?;
    let indexes = call.ints(0)?;
    let (outer, depth, inner) = dims::around(&dims, one_hot_axis(call.attrs.int("axis")?, dims.len())?);
    let mut picks = vec![0; outer * depth * inner];
    for (at, &index) in indexes.iter().enumerate() {
        if let Ok(index) = moves::checked(index, depth) {
            picks[(at / inner * depth + index) * inner + at % inner] = 1;
        }
    }
    moves::take(&moves::join(&[call.tensor(3)?, call.tensor(2)?], 1, vec![2])?, &picks, 1, dims)
}

/// The axes over which each side of a broadcast must be summed to get its gradient.
fn broadcast_gradient_args(site: &mut Site) -> Res<()> {
    site.ranked::<1>(0)?;
    site.ranked::<1>(1)?;
    site.set_from(0, [shape([Unknown]), shape([Unknown])]);
    site.beyond_importer()?;
    let sides = [site.ints(0).ok_or(Fault::Unknown)?, site.ints(1).ok_or(Fault::Unknown)?];
    let rank = dims::broadcast(&site.shape_from_value(0)?, &site.shape_from_value(1)?)?.rank().unwrap_or(0);
    for (index, side) in sides.iter().enumerate() {
        let is_summed = |axis: &usize| (axis + side.len()).checked_sub(rank).is_none_or(|at| side[at] == 1);
        let axes = (0..rank).filter(|axis| sides[0] != sides[1] && is_summed(axis));
        site.set_vector(index, &axes.map(|axis| Known(axis as i64)).collect::<Vec<_>>());
    }
    Ok(())
}

fn concat_offset(site: &mut Site) -> Res<()> {
    site.set_from(0, site.inputs.iter().skip(1).map(|input| input.shape.clone()));
    site.beyond_importer()?;
    let axis = site.int(0).ok_or(Fault::Unknown)?;
    let mut offset = Known(0);
    for index in 0..site.outputs.len() {
        let mut start = vec![Known(0); site.shape_from_value(index + 1)?.rank().ok_or(Fault::Unknown)?];
        let axis = dims::axis(axis, start.len())?;
        start[axis] = offset;
        offset = offset + site.element(index + 1, axis);
        site.set_vector(index, &start);
    }
    Ok(())
}
