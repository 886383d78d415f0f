//! Ops that join, split, reorder, repeat and pad.

use super::prelude::*;

pub static ROWS: &[Row] = &[
    op("ConcatV2", |site| concat(site, site.inputs.len().saturating_sub(1)))
        .run(run_concat)
        .splits(Split::Axes(|site, input, axis| beside(site, site.inputs.len() - 1, input, axis)))
        .scratch(Scratch::None)
        .folds(Fold::Joins(1)),
    op("Concat", |site| concat(site, 0)).run(run_concat).scratch(Scratch::None),
    op("Pack", pack)
        .run(run_pack)
        .splits(Split::Axes(packed_axis))
        .scratch(Scratch::None)
        .folds(Fold::Joins(0)),
    op("Unpack", unpack)
        .run_many(|call| cut(call, 0, call.attrs.int("axis")?))
        .splits(Split::Axes(unpacked_axis))
        .scratch(Scratch::None)
        .folds(Fold::Moves(0)),
    op("Split", split)
        .run_many(|call| cut(call, 1, call.scalar(0)?))
        .splits(Split::Axes(|site, input, axis| beside(site, 0, input, axis)))
        .scratch(Scratch::None)
        .folds(Fold::Moves(1)),
    each("SplitV", split_v)
        .run_many(|call| cut(call, 0, call.scalar(2)?))
        .splits(Split::Axes(|site, input, axis| beside(site, 2, input, axis).filter(|_| input == 0)))
        .scratch(Scratch::None)
        .folds(Fold::Moves(0)),
    op("Transpose", transpose)
        .run(run_transpose)
        .splits(Split::Axes(transposed_axis))
        .scratch(Scratch::None)
        .folds(Fold::Moves(0)),
    op("ConjugateTranspose", transpose),
    like("InvertPermutation", "[n] -> [n]").run(|call| {
        let order = permutation(&call.ints(0)?)?;
        let mut inverse = vec![0; order.len()];
        order.into_iter().zip(0i64..).for_each(|(from, to)| inverse[from] = to);
        call.finish(inverse)
    }),
    op("Tile", tile).run(run_tile).splits(Split::IN_PLACE).scratch(Scratch::None).folds(Fold::Moves(0)),
    op("ReverseV2", reverse).run(run_reverse).scratch(Scratch::None).folds(Fold::Moves(0)),
    like("Reverse", "!A [?] -> A").run(run_reverse).scratch(Scratch::None),
    like("Roll", "!A -> A").run(roll),
    op("ReverseSequence", |site| {
        let mut out = Dims::from(site.dims(0)?);
        if let Some(&[rows]) = site.shape(1).dims() {
            let batch = dims::axis(site.attrs.int("batch_dim")?, out.len())?;
            out[batch] = dims::same(out[batch], rows)?;
        }
        Ok(shape(out))
    })
    .run(reverse_sequence),
    op("Pad PadV2", |site| padded(site, 1)).run(run_pad).splits(Split::IN_PLACE).scratch(Scratch::None),
    op("MirrorPad", |site| padded(site, 1)).run(mirror_pad).splits(Split::IN_PLACE),
    op("MirrorPadGrad", |site| site.beyond_importer().and_then(|()| padded(site, -1))),
];

/// Every axis passes through but the one that the input at `axis_at` names.
fn beside(site: &Site, axis_at: usize, input: usize, axis: usize) -> Option<usize> {
    let named = dims::axis_in(site.int(axis_at)?, site.outputs[0].shape.rank()?)?;
    (input != axis_at && axis != named).then_some(axis)
}

fn packed_axis(site: &Site, _: usize, axis: usize) -> Option<usize> {
    let added = stack_axis(site, site.outputs[0].shape.rank()?).ok()?;
    Some(axis + usize::from(axis >= added))
}

fn unpacked_axis(site: &Site, _: usize, axis: usize) -> Option<usize> {
    let gone = stack_axis(site, site.shape(0).rank()?).ok()?;
    (axis != gone).then(|| axis - usize::from(axis > gone))
}

fn transposed_axis(site: &Site, input: usize, axis: usize) -> Option<usize> {
    permutation(&site.ints(1)?).ok()?.into_iter().position(|from| from == axis && input == 0)
}

/// The shape that all the inputs must share.
pub fn all_alike(site: &Site) -> Res<Shape> {
    site.inputs.iter().enumerate().rev().try_fold(Shape::UNKNOWN, |so_far, (index, input)| {
        dims::merge(&input.shape, &so_far)
            .map_err(|why| conflict!("{why}\n\tFrom merging shape {index} with other shapes."))
    })
}

/// The axis is the input at `axis_at`, and the others are joined.
fn concat(site: &Site, axis_at: usize) -> Res<Shape> {
    site.ranked::<0>(axis_at)?;
    let parts: Vec<_> =
        (0..site.inputs.len()).filter(|&index| index != axis_at).map(|index| site.shape(index)).collect();
    join_shapes(&parts, site.int(axis_at))
}

pub fn join_shapes(parts: &[&Shape], axis: Option<i64>) -> Res<Shape> {
    let rank = parts.iter().find_map(|part| part.rank()).ok_or(Fault::Unknown)?;
    let Some(axis) = axis else {
        ensure_imports!(rank > 0, "Can't concatenate scalars (use tf.stack instead)");
        return parts
            .iter()
            .try_for_each(|part| dims::has_rank(part, rank))
            .map(|()| shape(vec![Unknown; rank]));
    };
    let least =
        usize::try_from(if axis < 0 { axis.saturating_neg() } else { axis.saturating_add(1) }).unwrap_or(0);
    let mut before = Shape::UNKNOWN;
    let mut after = Shape::UNKNOWN;
    let mut total = Known(0);
    for part in parts.iter().rev() {
        dims::at_least(part, least)?;
        let Some(sizes) = part.dims() else {
            total = Unknown;
            continue;
        };
        let at = dims::axis(axis, sizes.len())?;
        if let Some(so_far) = dims::chain(&before, &after).rank() {
            dims::has_rank(part, so_far + 1)?;
        }
        before = dims::merge(&shape(&sizes[..at]), &before)?;
        after = dims::merge(&shape(&sizes[at + 1..]), &after)?;
        total = total + sizes[at];
    }
    Ok(dims::chain(&dims::chain(&before, &shape([total])), &after))
}

fn run_concat(call: &mut Call) -> Res<Tensor> {
    let dims = call.dims()?;
    let last = call.inputs.len() - 1;
    let (axis_at, parts) = if call.op == "Concat" { (0, 1..last + 1) } else { (last, 0..last) };
    let axis = dims::axis(call.scalar(axis_at)?, dims.len())?;
    moves::join(&call.tensors(parts)?, dims[..axis].iter().product(), dims)
}

fn stack_axis(site: &Site, rank: usize) -> Res<usize> {
    let axis = site.attrs.int("axis")?;
    dims::axis_in(axis, rank)
        .ok_or_else(|| conflict!("Invalid axis: {axis}; must be in [{},{rank})", -(rank as i64)))
}

fn pack(site: &Site) -> Res<Shape> {
    let mut out = Dims::from(all_alike(site)?.dims().ok_or(Fault::Unknown)?);
    out.insert(stack_axis(site, out.len() + 1)?, Known(site.inputs.len() as i64));
    Ok(shape(out))
}

fn run_pack(call: &mut Call) -> Res<Tensor> {
    let dims = call.dims()?;
    let axis = dims::axis(call.attrs.int("axis")?, dims.len())?;
    moves::join(&call.tensors(0..call.inputs.len())?, dims[..axis].iter().product(), dims)
}

fn unpack(site: &Site) -> Res<Shape> {
    let mut out = Dims::from(site.dims(0)?);
    let axis = stack_axis(site, out.len())?;
    dims::exactly(out.remove(axis), site.outputs.len() as i64)?;
    Ok(shape(out))
}

/// The axis that a scalar input names in a tensor of this rank.
fn split_axis(site: &Site, index: usize, rank: usize) -> Res<Option<usize>> {
    let Some(axis) = site.int(index) else { return Ok(None) };
    let refusal =
        || conflict!("Dimension size, given by scalar input {axis} must be in range [-{rank}, {rank})");
    dims::axis_in(axis, rank).map(Some).ok_or_else(refusal)
}

fn split(site: &Site) -> Res<Shape> {
    let mut out = Dims::from(site.dims(1)?);
    let Some(axis) = split_axis(site, 0, out.len())? else { return Ok(shape(vec![Unknown; out.len()])) };
    out[axis] = dims::div(out[axis], Known(site.outputs.len() as i64)).map_err(|why| {
        conflict!("{why}\n\tNumber of ways to split should evenly divide the split dimension")
    })?;
    Ok(shape(out))
}

fn split_v(site: &mut Site) -> Res<()> {
    let mut out = Dims::from(site.dims(0)?);
    let axis = split_axis(site, 2, out.len())?;
    let count = site.outputs.len();
    ensure_imports!(!out.is_empty(), "Can't split scalars");
    let (Some(axis), Some(sizes)) = (axis, site.ints(1)) else {
        out.iter_mut()
            .enumerate()
            .filter(|(at, _)| axis.is_none_or(|axis| axis == *at))
            .for_each(|(_, dim)| *dim = Unknown);
        site.set_all(shape(out));
        return Ok(());
    };
    ensure_imports!(sizes.len() == count, "Length of size_splits should be equal to num_outputs");
    let open = sizes.iter().filter(|&&size| size == -1).count();
    ensure_imports!(open <= 1, "size_splits can only have one -1");
    let fixed =
        sizes.iter().filter(|&&size| size != -1).fold(0i64, |total, &size| total.saturating_add(size));
    let total = out[axis];
    if let Known(total) = total {
        let listed: Vec<_> = sizes.iter().map(i64::to_string).collect();
        let fits = if open == 1 { fixed <= total } else { fixed == total };
        ensure_imports!(fits, "can't split axis of size {total} into pieces of size [{}]", listed.join(","));
    }
    for (index, size) in sizes.into_iter().enumerate() {
        out[axis] = if size == -1 { total - Known(fixed) } else { Known(size) };
        site.set(index, shape(&out));
    }
    Ok(())
}

/// Cuts an input along an axis into the pieces that the rule has measured.
fn cut(call: &Call, input: usize, axis: i64) -> Res<Vec<Value>> {
    let tensor = call.tensor(input)?;
    let (outer, size, inner) = dims::around(tensor.dims(), dims::axis(axis, tensor.dims().len())?);
    let mut start = 0;
    let piece = |output| {
        let dims = call.dims_of(output)?;
        let run: usize = dims.iter().product::<usize>() / outer.max(1);
        start += run;
        Ok(moves::strided(tensor, start - run, &[outer, run], &[(size * inner) as isize, 1])?
            .reshaped(dims)?
            .into())
    };
    (0..call.outputs.len()).map(piece).collect()
}

fn permutation(order: &[i64]) -> Res<Vec<usize>> {
    let axes: Vec<_> = order.iter().map(|&axis| dims::axis(axis, order.len())).collect::<Res<_>>()?;
    let mut is_seen = vec![false; axes.len()];
    ensure_runs!(
        axes.iter().all(|&axis| !std::mem::replace(&mut is_seen[axis], true)),
        "{order:?} is not a permutation"
    );
    Ok(axes)
}

fn transpose(site: &Site) -> Res<Shape> {
    let listed = site.shape(1).elements().and_then(|count| usize::try_from(count).ok());
    let rank = site.shape(0).rank().or(listed).ok_or(Fault::Unknown)?;
    if site.shape(0).rank().is_none() && rank < 2 {
        return Err(Fault::Unknown);
    }
    let given = dims::ranked(site.shape(0), rank)?;
    dims::exactly(site.ranked::<1>(1)?[0], rank as i64)?;
    let Some(order) = site.ints(1) else { return Ok(shape(vec![Unknown; rank])) };
    let dim = |&axis: &i64| {
        let refusal = || conflict!("perm dim {axis} is out of range of input rank {rank}");
        Ok(given[dims::axis_in(axis, rank).ok_or_else(refusal)?])
    };
    order.iter().map(dim).collect()
}

fn run_transpose(call: &mut Call) -> Res<Tensor> {
    moves::transpose(call.tensor(0)?, &permutation(&call.ints(1)?)?)
}

fn tile(site: &Site) -> Res<Shape> {
    let times = site.shape_from_value(1)?;
    let rank = site.shape(0).rank().or(times.rank()).ok_or(Fault::Unknown)?;
    let times = dims::ranked(&times, rank)?;
    let given = dims::ranked(site.shape(0), rank)?;
    Ok(given.into_iter().zip(times).map(|(size, times)| size * times).collect())
}

fn run_tile(call: &mut Call) -> Res<Tensor> {
    let tensor = call.tensor(0)?;
    let out = call.dims()?;
    let dims: Vec<_> = tensor.dims().iter().zip(&out).flat_map(|(&size, &out)| [out / size, size]).collect();
    let strides: Vec<_> = moves::strides(tensor.dims()).into_iter().flat_map(|stride| [0, stride]).collect();
    call.shaped(&moves::strided(tensor, 0, &dims, &strides)?)
}

fn reverse(site: &Site) -> Res<Shape> {
    site.ranked::<1>(1)?;
    let rank = site.dims(0)?.len();
    for (index, axis) in site.ints(1).unwrap_or_default().into_iter().enumerate() {
        let last = rank as i64 - 1;
        ensure_imports!(
            dims::axis_in(axis, rank).is_some(),
            "'axis'[{index}] = {axis} is out of valid range [0, {last}"
        );
    }
    Ok(site.shape(0).clone())
}

fn run_reverse(call: &mut Call) -> Res<Tensor> {
    let tensor = call.tensor(0)?;
    let mut axes = call.ints(1)?.into_owned();
    if call.op == "Reverse" {
        axes = (0..).zip(axes).filter(|(_, is_reversed)| *is_reversed != 0).map(|(axis, _)| axis).collect();
    }
    let mut start = 0;
    let mut strides = moves::strides(tensor.dims());
    for axis in axes {
        let axis = dims::axis(axis, strides.len())?;
        ensure_runs!(strides[axis] > 0, "axis {axis} specified more than once.");
        start += (tensor.dims()[axis] - 1) * strides[axis] as usize;
        strides[axis] *= -1;
    }
    moves::strided(tensor, start, tensor.dims(), &strides)
}

fn roll(call: &mut Call) -> Res<Tensor> {
    call.ints(1)?.iter().zip(call.ints(2)?.iter()).try_fold(
        call.tensor(0)?.clone(),
        |tensor, (&shift, &axis)| {
            let axis = dims::axis(axis, tensor.dims().len())?;
            let mut order: Vec<_> = (0..tensor.dims()[axis]).collect();
            order.rotate_right(shift.rem_euclid(tensor.dims()[axis] as i64) as usize);
            moves::take_along(&tensor, axis, &order)
        },
    )
}

fn reverse_sequence(call: &mut Call) -> Res<Tensor> {
    let tensor = call.tensor(0)?;
    let lengths = call.ints(1)?;
    let dims = call.dims()?;
    let axis = |name| dims::axis(call.attrs.int(name)?, dims.len());
    let (_, steps, step) = dims::around(&dims, axis("seq_dim")?);
    let (_, batches, batch) = dims::around(&dims, axis("batch_dim")?);
    ensure_runs!(lengths.len() == batches, "there are {} lengths for {batches} sequences", lengths.len());
    let pick = |at: usize| {
        let time = at / step % steps;
        let length = moves::checked(lengths[at / batch % batches], steps + 1)?;
        Ok(if time < length { at - time * step + (length - 1 - time) * step } else { at })
    };
    moves::take(tensor, &(0..tensor.len()).map(pick).collect::<Res<Vec<_>>>()?, 1, dims)
}

fn padded(site: &Site, sign: i64) -> Res<Shape> {
    let [rows, columns] = site.ranked(1)?;
    dims::exactly(columns, 2)?;
    let rank = rows.known().map(|rows| rows as usize).or(site.shape(0).rank()).ok_or(Fault::Unknown)?;
    let given = dims::ranked(site.shape(0), rank)?;
    ensure_imports!(
        site.ints(1).unwrap_or_default().iter().all(|&edge| edge >= 0),
        "Paddings must be non-negative"
    );
    let edges = |axis| (site.element(1, 2 * axis) + site.element(1, 2 * axis + 1)) * Known(sign);
    Ok(given.into_iter().enumerate().map(|(axis, size)| size + edges(axis)).collect())
}

/// A tensor of `dims` that holds `tensor` at the index `before`, and elsewhere `filler` or zeros.
pub fn pad_to(tensor: &Tensor, before: &[usize], dims: &[usize], filler: Option<&Tensor>) -> Res<Tensor> {
    let ground = match filler {
        Some(filler) => moves::broadcast_to(&filler.reshaped([])?, dims)?,
        None => zeros(tensor.dtype(), dims.to_vec())?,
    };
    let strides = moves::strides(dims);
    moves::place(ground, tensor, moves::offset(before, &strides), &strides)
}

fn run_pad(call: &mut Call) -> Res<Tensor> {
    let before: Vec<_> = call.ints(1)?.iter().step_by(2).map(|&edge| edge as usize).collect();
    pad_to(call.tensor(0)?, &before, &call.dims()?, call.inputs.get(2).map(Value::tensor).transpose()?)
}

fn mirror_pad(call: &mut Call) -> Res<Tensor> {
    let mut tensor = call.tensor(0)?.clone();
    let dims = call.dims()?;
    let skipped = usize::from(call.attrs.str("mode")? == "REFLECT");
    for (axis, edges) in call.ints(1)?.chunks(2).enumerate().filter(|(_, edges)| *edges != [0, 0]) {
        let size = tensor.dims()[axis];
        let before = edges[0] as usize;
        let after = edges[1] as usize;
        ensure_runs!(
            before.max(after) + skipped <= size,
            "paddings of {before} and {after} do not fit a dim of {size}"
        );
        let order =
            (skipped..skipped + before).rev().chain(0..size).chain((0..size).rev().skip(skipped).take(after));
        tensor = moves::take_along(&tensor, axis, &order.collect::<Vec<_>>())?;
    }
    Ok(tensor.reshaped(dims)?)
}
