//! Ops that trade spatial dims for batch or depth.

use super::arrange::pad_to;
use super::prelude::*;
use super::window::is_channels_first;

pub static ROWS: &[Row] = &[
    op("SpaceToDepth DepthToSpace", depth_shape).run(run_depth).splits(Split::Images(0)),
    op("SpaceToBatchND BatchToSpaceND SpaceToBatch BatchToSpace", batch_shape)
        .run(run_batch)
        .splits(Split::Blocks),
];

fn depth_shape(site: &Site) -> Res<Shape> {
    let is_first = is_channels_first(site.attrs)?;
    let block = Known(site.attrs.int("block_size")?);
    ensure_runs!(block.is_at_least(1), "block_size must be positive");
    let mut out = site.ranked::<4>(0)?;
    let area = block * block;
    let (depth, space) = if is_first { (1, 2..4) } else { (3, 1..3) };
    let is_to_depth = site.op == "SpaceToDepth";
    for axis in space {
        out[axis] = if is_to_depth { dims::div(out[axis], block)? } else { out[axis] * block };
    }
    out[depth] = if is_to_depth { out[depth] * area } else { dims::div(out[depth], area)? };
    Ok(shape(out))
}

fn run_depth(call: &mut Call) -> Res<Tensor> {
    let tensor = call.tensor(0)?;
    let out = call.dims()?;
    let block = call.attrs.int("block_size")? as usize;
    let n = tensor.dims()[0];
    let a = tensor.dims()[1];
    let b = tensor.dims()[2];
    let c = tensor.dims()[3];
    let (dims, order) = match (call.op == "SpaceToDepth", is_channels_first(call.attrs)?) {
        (true, false) => ([n, out[1], block, out[2], block, c], [0, 1, 3, 2, 4, 5]),
        (false, false) => ([n, a, b, block, block, out[3]], [0, 1, 3, 2, 4, 5]),
        (true, true) => ([n, a, out[2], block, out[3], block], [0, 3, 5, 1, 2, 4]),
        (false, true) => ([n, block, block, out[1], b, c], [0, 3, 4, 1, 5, 2]),
    };
    call.shaped(&moves::transpose(&tensor.reshaped(dims)?, &order)?)
}

fn batch_shape(site: &Site) -> Res<Shape> {
    let (blocks, edges_at) = match site.op.ends_with("ND") {
        true => {
            ensure_imports!(site.shape(1).rank() == Some(1), "block_shape must have rank 1.");
            ensure_imports!(site.shape(1).elements().is_some(), "block_shape must have known size.");
            let count = site.shape_from_value(1)?.rank().ok_or(Fault::Unknown)?;
            ((0..count).map(|axis| site.element(1, axis)).collect(), 2)
        }
        false => site.ranked::<4>(0).and_then(|_| Ok((vec![Known(site.attrs.int("block_size")?); 2], 1)))?,
    };
    dims::at_least(site.shape(0), blocks.len() + 1)?;
    dims::merge(site.shape(edges_at), &Shape::known(&[blocks.len(), 2]))?;
    ensure_imports!(
        blocks.iter().all(|block: &Dim| !matches!(block, Known(..=0))),
        "block_shape must be positive"
    );
    let is_to_batch = site.op.starts_with("Space");
    let are_edges_sound = site.ints(edges_at).unwrap_or_default().iter().all(|&edge| edge >= 0);
    ensure_imports!(are_edges_sound, "{} cannot be negative", if is_to_batch { "paddings" } else { "crops" });
    let mut out = Dims::from(site.dims(0)?);
    for (axis, &block) in blocks.iter().enumerate() {
        let before = site.element(edges_at, 2 * axis);
        let after = site.element(edges_at, 2 * axis + 1);
        (out[0], out[axis + 1]) = match is_to_batch {
            true => (out[0] * block, dims::div(out[axis + 1] + before + after, block)?),
            false => {
                (dims::div(out[0], block)?, dims::sub(dims::sub(out[axis + 1] * block, before)?, after)?)
            }
        };
    }
    Ok(shape(out))
}

fn run_batch(call: &mut Call) -> Res<Tensor> {
    let tensor = call.tensor(0)?;
    let out = call.dims()?;
    let sizes = |index| Ok::<Vec<_>, Fault>(call.ints(index)?.iter().map(|&size| size as usize).collect());
    let (blocks, edges) = match call.op.ends_with("ND") {
        true => (sizes(1)?, sizes(2)?),
        false => (vec![call.attrs.int("block_size")? as usize; 2], sizes(1)?),
    };
    let is_to_batch = call.op.starts_with("Space");
    let (spread, batched) = if is_to_batch { (tensor.dims(), &out[..]) } else { (&out[..], tensor.dims()) };
    // Seen with its edges, the spread tensor is the batched one under other strides.
    let mut whole = spread.to_vec();
    let mut before = vec![0; spread.len()];
    for (axis, block) in blocks.iter().enumerate() {
        (whole[axis + 1], before[axis + 1]) = (batched[axis + 1] * block, edges[2 * axis]);
    }
    let mut strides = moves::strides(&whole);
    let within = strides[1..=blocks.len()].to_vec();
    strides[1..].iter_mut().zip(&blocks).for_each(|(stride, &block)| *stride *= block as isize);
    let dims = [&blocks, &spread[..1], &batched[1..]].concat();
    let strides = [within, strides].concat();
    if is_to_batch {
        return call.shaped(&moves::strided(&pad_to(tensor, &before, &whole, None)?, 0, &dims, &strides)?);
    }
    moves::block(
        &moves::place(zeros(tensor.dtype(), whole)?, &tensor.reshaped(dims)?, 0, &strides)?,
        &before,
        &out,
    )
}
