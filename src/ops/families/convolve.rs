//! The kernels of convolutions.

use std::ops::Range;

use super::arrange::pad_to;
use super::prelude::*;
use super::window::{Layout, Window, slid};
use crate::ops::Fact;
use crate::ops::numeric::depthwise::Stretch;
use crate::ops::numeric::gemm::{TILE, Weights};
use crate::ops::numeric::{combine, vectorized};
use crate::ops::product::{Left, every};

pub fn generic(call: &mut Call) -> Res<Tensor> {
    let input = call.tensor(0)?;
    let filter = call.tensor(1)?;
    let flat = |dims: &[usize]| {
        let (batch, image) = dims.split_at(dims.len() + 1 - filter.dims().len());
        [&[batch.iter().product()], image].concat()
    };
    let inputs = vec![input.reshaped(flat(input.dims()))?.into(), filter.clone().into()];
    let outputs = &[Fact::new(call.dtype(), Shape::known(&flat(&call.dims()?)))];
    let out = convolve(&mut Call {
        op: call.op,
        attrs: call.attrs,
        inputs,
        outputs,
        machine: call.machine,
        tail: None,
    })?;
    call.shaped(&out)
}

pub fn convolve(call: &mut Call) -> Res<Tensor> {
    let layout = Layout::for_kernel(call, 0)?;
    let input = layout.input(call.tensor(0)?)?;
    let filter = call.value(1)?.dims()?.to_vec();
    let dims = layout.to_last(&call.dims()?);
    if input.is_empty() || filter.contains(&0) {
        return zeros(call.dtype(), call.dims()?);
    }
    let slides = layout.slides(call.op, call.attrs, call.attrs.ints("strides")?)?;
    let window = Window::new(&slides, input.dims(), &filter, &dims);
    let made = dims[layout.rank - 1];
    with_number!(call.dtype(), T => {
        let mut out = vec![T::ZERO; call.count()?];
        match call.op.contains("Depthwise") {
            true => depthwise(call, &window, &input, made, &mut out)?,
            false => dense(call, &window, input, [filter[layout.rank - 2], made], &mut out)?,
        }
        layout.output(call, out)
    })
}

fn depthwise<T: Number>(call: &Call, window: &Window, input: &Tensor, made: usize, out: &mut [T]) -> Res<()> {
    let depth = input.dims()[input.dims().len() - 1];
    let input = &view::<T>(input)?;
    let filter = &call.numbers::<T>(1)?;
    let stride = window.0[2].stride;
    let tail = call.tail;
    window.in_stretches(call, out, made, &|taps, out| {
        Stretch { input, filter, taps, stride, depth, made, tail, out }.fill();
    })
}

/// A product whose rows are the patches of the padded input. One filter reads `taken` channels.
fn dense<T: Number>(
    call: &mut Call,
    window: &Window,
    mut input: Tensor,
    [taken, made]: [usize; 2],
    out: &mut [T],
) -> Res<()> {
    let [deep, down, across] = window.0;
    let images = input.dims()[0];
    let depth = input.dims()[input.dims().len() - 1];
    let whole = [images, deep.length, down.length, across.length, depth];
    let padded = [images, deep.padded(), down.padded(), across.padded(), depth];
    if padded != whole {
        call.reserve(input.dtype(), &padded)?;
        if input.dtype() != T::DTYPE {
            call.reserve(T::DTYPE, &padded)?;
        }
        input =
            pad_to(&input.reshaped(whole)?, &[0, deep.before, down.before, across.before, 0], &padded, None)?;
    }
    let strides: Vec<_> = moves::strides(&padded).into_iter().map(|stride| stride as usize).collect();

    // The taps along a row lie end to end, unless they are dilated or each takes only some channels.
    let joined = if taken == depth && across.dilation == 1 { across.size } else { 1 };
    let taps = deep.size * down.size * across.size;
    call.reserve(DType::INT64, &[taps / joined])?;
    let part = |tap: usize| {
        let row = tap / across.size;
        row / down.size * deep.dilation * strides[1]
            + row % down.size * down.dilation * strides[2]
            + tap % across.size * across.dilation * depth
    };
    let parts: Vec<_> = (0..taps).step_by(joined).map(part).collect();
    let starts = |pixels: Range<usize>| {
        let mut starts = Vec::with_capacity(pixels.len());
        for row in pixels.start / across.places..pixels.end.div_ceil(across.places) {
            let plane = row / down.places;
            let start = plane / deep.places * strides[0]
                + plane % deep.places * deep.stride * strides[1]
                + row % down.places * down.stride * strides[2];
            let first = row * across.places;
            let places = pixels.start.saturating_sub(first)..across.places.min(pixels.end - first);
            starts.extend(places.map(|place| start + place * across.stride * depth));
        }
        starts
    };

    let groups = depth / taken;
    let columns = made / groups;
    let weights = Weights { groups, depth: taps * taken, columns, steps: [columns, made, 1] };
    let panels = call.packed(call.value(1)?, weights)?;
    call.multiply(
        &Left { all: &view(&input)?, parts: &parts, run: joined * taken, starts: &starts },
        &panels,
        out,
    )
}

pub fn extract_patches(call: &mut Call) -> Res<Tensor> {
    let input = call.tensor(0)?;
    let dims = call.dims()?;
    let slides = Layout::of(call.op, call.attrs)?.slides(call.op, call.attrs, call.attrs.ints("strides")?)?;
    let sizes: Vec<_> = call.attrs.ints("ksizes")?[1..3].iter().map(|&size| size as usize).collect();
    let window = Window::new(&slides, input.dims(), &sizes, &dims);
    let depth = input.dims()[3];
    call.machine.afford_tensor(DType::INT64, &[call.count()? / depth])?;
    let mut picks = vec![moves::NOTHING; call.count()? / depth];
    for (pixel, patch) in picks.chunks_mut(sizes[0] * sizes[1]).enumerate() {
        window.each_tap(pixel, |tap, from| patch[tap] = from);
    }
    moves::take(input, &picks, depth, dims)
}

/// A transposed convolution: each gradient pixel becomes a patch, which is added where it was read.
pub fn spread<T: Number>(call: &mut Call) -> Res<Tensor> {
    let layout = Layout::for_kernel(call, 2)?;
    let filter = call.value(1)?;
    let gradient = layout.input(call.tensor(2)?)?;
    let dims = layout.to_last(&call.dims()?);
    let slides = layout.slides(call.op, call.attrs, call.attrs.ints("strides")?)?;
    let last = layout.rank - 1;
    let sizes = dims::ranked(&Shape::known(filter.dims()?), layout.rank)?;
    let whole = Shape::known(&dims);
    let forward = shape(slid(whole.dims().unwrap_or_default(), &slides, &sizes, sizes[last])?);
    ensure_runs!(
        forward == gradient.shape(),
        "out_backprop has shape {}, but {forward} was computed",
        gradient.shape()
    );
    let mut out = vec![T::ZERO; call.count()?];
    let sizes = filter.dims()?;
    if gradient.is_empty() || sizes.contains(&0) {
        return layout.output(call, out);
    }
    let window = Window::new(&slides, &dims, sizes, gradient.dims());
    let depth = dims[last];
    let taken = sizes[last - 1];
    let made = sizes[last];
    let groups = depth / taken;
    ensure_runs!(
        depth.is_multiple_of(taken) && made.is_multiple_of(groups),
        "the filter's depth does not suit the input's"
    );
    let share = made / groups;
    let patch: usize = sizes[..last].iter().product();
    let panels =
        call.packed(filter, Weights { groups, depth: share, columns: patch, steps: [share, 1, made] })?;
    let gradient = view::<T>(&gradient)?;

    // Enough pixels to share among threads, and otherwise few enough for the cache.
    let threads = call.threads(gradient.len().saturating_mul(patch));
    let step = (if threads > 1 { 1 << 20 } else { 1 << 15 } / (groups * patch)).max(1).next_multiple_of(TILE);
    let step = step.min(gradient.len() / made);
    call.machine.afford_tensor(T::DTYPE, &[step + share, groups, patch])?;
    let mut patches = vec![T::ZERO; step * groups * patch];
    for (block, all) in gradient.chunks(step * made).enumerate() {
        let patches = &mut patches[..all.len() / made * groups * patch];
        call.multiply(&Left { all, parts: &[0], run: share, starts: &every(made) }, &panels, patches)?;
        vectorized(
            #[inline(always)]
            || {
                for (pixel, patches) in (block * step..).zip(patches.chunks(groups * patch)) {
                    window.each_tap(
                        pixel,
                        #[inline(always)]
                        |tap, to| {
                            for group in 0..groups {
                                let sums = &mut out[to * depth + group * taken..][..taken];

                                combine(sums, &patches[group * patch + tap * taken..], T::plus);
                            }
                        },
                    );
                }
            },
        );
    }
    layout.output(call, out)
}
