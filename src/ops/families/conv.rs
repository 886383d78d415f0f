//! The shapes and costs of convolutions.

use super::convolve::{convolve, extract_patches, generic, spread};
use super::nn::{fused_axis, fused_tail};
use super::prelude::*;
use super::window::{Layout, is_channels_first, slid};

pub static ROWS: &[Row] = &[
    op("Conv2D Conv3D DepthwiseConv2dNative", conv_shape)
        .run(convolve)
        .with_tail()
        .scratch(Scratch::Widened)
        .splits(Split::Images(0))
        .costs(cost),
    op("Conv", generic_shape).run(generic).scratch(Scratch::Widened).costs(cost),
    op("_FusedConv2D FusedDepthwiseConv2dNative _FusedDepthwiseConv2dNative", conv_shape)
        .run(|call| convolve(call).and_then(|out| fused_tail(call, out)))
        .splits(Split::Axes(fused_axis))
        .scratch(Scratch::Widened)
        .costs(cost),
    op("Conv2DBackpropInput", input_gradient_shape)
        .run(|call| with_real!(call.dtype(), T => spread::<T>(call)))
        .splits(Split::Images(2))
        .costs(|site| gradient_cost(site, site.shape(1))),
    op("Conv3DBackpropInputV2", |site| stated_shape(site, 0))
        .run(|call| with_real!(call.dtype(), T => spread::<T>(call)))
        .splits(Split::Images(2))
        .costs(|site| gradient_cost(site, site.shape(1))),
    op("DepthwiseConv2dNativeBackpropInput", |site| stated_shape(site, 0)),
    op("Conv2DBackpropFilter Conv3DBackpropFilterV2", |site| stated_shape(site, 1))
        .costs(|site| gradient_cost(site, &site.outputs[0].shape)),
    op("DepthwiseConv2dNativeBackpropFilter", |site| stated_shape(site, 1)),
    like("Conv3DBackpropInput Dilation2DBackpropInput", "!A -> A"),
    like("Conv3DBackpropFilter Dilation2DBackpropFilter", "!_ A -> A"),
    op("Dilation2D", |site| {
        let input = site.ranked::<4>(0)?;
        let filter = site.ranked::<3>(1)?;
        let layout = Layout::of(site.op, site.attrs)?;
        let slides = layout.slides(site.op, site.attrs, site.attrs.ints("strides")?)?;
        site.beyond_importer()?;
        Ok(shape(slid(&input, &slides, &filter, input[3].or(filter[2]))?))
    }),
    op("ExtractImagePatches", |site| {
        let input = site.ranked::<4>(0)?;
        let layout = Layout::of(site.op, site.attrs)?;
        site.beyond_importer()?;
        let sizes: Vec<_> = layout.list(site.op, "ksizes", site.attrs.ints("ksizes")?)?[1..3]
            .iter()
            .copied()
            .map(Known)
            .collect();
        let slides = layout.slides(site.op, site.attrs, site.attrs.ints("strides")?)?;
        Ok(shape(slid(&input, &slides, &sizes, input[3] * dims::product(&sizes))?))
    })
    .run(extract_patches),
];

pub fn conv_shape(site: &Site) -> Res<Shape> {
    convolved(site, site.shape(0))
}

/// `Conv` is a 2D or 3D convolution with any number of batch dims.
fn generic_shape(site: &Site) -> Res<Shape> {
    let input = site.dims(0)?;
    let filter = site.dims(1)?;
    let batch = site.attrs.int("batch_dims")?;
    ensure_imports!(batch >= 0, "Batch dims must be non-negative.");
    let rank = input.len() as i64 + 1 - batch;
    ensure_imports!(
        matches!(rank, 4 | 5),
        "Input tensor must be rank 4 or 5, excluding extra batch dimensions, but got: {rank}"
    );
    ensure_imports!(matches!(filter.len(), 4 | 5), "Filter tensor must be rank 4 or 5, but got: {rank}");
    ensure_imports!(filter.len() as i64 == rank, "Input tensor rank must be the same as filter rank.");
    let strides = site.attrs.ints("strides")?.len();
    let groups = site.attrs.int("groups")?;
    ensure_imports!(
        strides == filter.len(),
        "Stride attribute should contain {rank} values, but got: {strides}"
    );
    ensure_imports!(groups > 0, "Groups attribute should be a positive integer");
    let (batch, image) = input.split_at(batch as usize);
    let out = convolved(site, &shape([&[Unknown], image].concat()))?;
    let depth = image[if is_channels_first(site.attrs)? { 0 } else { image.len() - 1 }];
    ensure_imports!(
        dims::div(depth, filter[filter.len() - 2])?.known().is_none_or(|found| found == groups),
        "Input depth divided by filter input depth does not match with groups parameter ({groups})"
    );
    Ok(dims::chain(&shape(batch), &dims::skip(&out, 1)))
}

fn convolved(site: &Site, input: &Shape) -> Res<Shape> {
    let layout = Layout::of(site.op, site.attrs)?;
    let input = layout.to_last(&dims::ranked(input, layout.rank)?);
    let filter = dims::ranked(site.shape(1), layout.rank)?;
    let slides = layout.slides(site.op, site.attrs, site.attrs.ints("strides")?)?;
    let depth = input[layout.rank - 1];
    let [taken, made] = [filter[layout.rank - 2], filter[layout.rank - 1]];
    let channels = if site.op.contains("Depthwise") { dims::same(depth, taken)? * made } else { made };
    if let Some((depth, taken)) = depth.known().zip(taken.known()).filter(|_| !site.op.contains("Depthwise"))
    {
        ensure_imports!(taken > 0, "Depth of filter must not be 0");
        ensure_imports!(
            depth % taken == 0,
            "Depth of input ({depth}) is not a multiple of input depth of filter ({taken})"
        );
        if let Known(made) = made {
            let groups = depth / taken;
            ensure_imports!(groups > 0, "Number of groups must not be 0");
            ensure_imports!(
                made % groups == 0,
                "Depth of output ({made}) is not a multiple of the number of groups ({groups})"
            );
        }
    }
    // The importer lets an empty window pass, though no run does.
    if !site.is_precise() && filter[..layout.rank - 2].contains(&Known(0)) {
        return Err(Fault::Unknown);
    }
    Ok(shape(layout.restore(slid(&input, &slides, &filter, channels)?)))
}

pub fn cost(site: &Site) -> Option<i64> {
    let filter = site.shape(1).dims()?;
    let summed = if site.op.contains("Depthwise") { 2 } else { 1 };
    let taps = dims::product(&filter[..filter.len().checked_sub(summed)?]);
    (dims::product(site.outputs[0].shape.dims()?) * taps).known()
}

fn gradient_cost(site: &Site, filter: &Shape) -> Option<i64> {
    (dims::product(site.shape(2).dims()?) * dims::product(filter.dims()?.split_last()?.1)).known()
}

/// The shape that an input gives as its value, which must have the op's rank.
fn stated_shape(site: &Site, index: usize) -> Res<Shape> {
    Ok(shape(dims::ranked(&site.shape_from_value(index)?, Layout::of(site.op, site.attrs)?.rank)?))
}

fn input_gradient_shape(site: &Site) -> Res<Shape> {
    let layout = Layout::of(site.op, site.attrs)?;
    let gradient = layout.to_last(&site.ranked::<4>(2)?);
    let filter = site.ranked::<4>(1)?;
    dims::same(gradient[3], filter[3])?;
    let mut out = match site.shape_from_value(0)?.dims() {
        None => smallvec::from_elem(Unknown, 4),
        Some(&[height, width]) => Dims::from(&[Unknown, height, width, filter[2]]),
        Some(all @ [_, _, _, _]) => layout.to_last(all),
        Some(all) => {
            let reason = "Conv2DBackpropInput requires input_sizes to contain 4 values or 2 values, but got";
            return Err(conflict!("{reason}: {}", all.len()));
        }
    };
    let batch = dims::same(out[0], gradient[0])?;
    out[0] = if site.is_precise() { batch } else { gradient[0] };
    Ok(shape(layout.restore(out)))
}
