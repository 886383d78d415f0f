//! Convolutions. Patches of the input are laid out as rows, a block at a time, for a matrix product.

use ndarray::s;
use rayon::prelude::*;

use super::nn::fused_tail;
use super::prelude::*;
use super::window::{Layout, Window, is_channels_first, slid};
use crate::ops::Fact;
use crate::ops::gemm::{self, PARALLEL_WORK, matrix, matrix_mut};

/// The elements in one block of patches: enough to repay packing the filter, and few enough for the cache.
const BLOCK: usize = 1 << 18;

pub static ROWS: &[Row] = &[
    op("Conv2D Conv3D DepthwiseConv2dNative", conv_shape).run(convolve).scratch(Scratch::Widened).costs(cost),
    op("Conv", generic_shape).run(generic).scratch(Scratch::Widened).costs(cost),
    op("_FusedConv2D FusedDepthwiseConv2dNative _FusedDepthwiseConv2dNative", conv_shape)
        .run(|call| convolve(call).and_then(|out| fused_tail(call, out)))
        .scratch(Scratch::Widened)
        .costs(cost),
    op("Conv2DBackpropInput", input_gradient_shape)
        .run(|call| with_real!(call.dtype(), T => spread::<T>(call)))
        .costs(|site| gradient_cost(site, site.shape(1))),
    op("Conv3DBackpropInputV2", |site| stated_shape(site, 0))
        .run(|call| with_real!(call.dtype(), T => spread::<T>(call)))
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

fn generic(call: &mut Call) -> Res<Tensor> {
    let input = call.tensor(0)?;
    let filter = call.tensor(1)?;
    let flat = |dims: &[usize]| {
        let (batch, image) = dims.split_at(dims.len() + 1 - filter.dims().len());
        [&[batch.iter().product()], image].concat()
    };
    let inputs = vec![input.reshaped(flat(input.dims()))?.into(), filter.clone().into()];
    let outputs = &[Fact::new(call.dtype(), Shape::known(&flat(&call.dims()?)))];
    let out = convolve(&mut Call { op: call.op, attrs: call.attrs, inputs, outputs, machine: call.machine })?;
    call.shaped(&out)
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

fn convolve(call: &mut Call) -> Res<Tensor> {
    let layout = Layout::for_kernel(call, 0)?;
    let input = layout.input(call.tensor(0)?)?;
    let filter = call.tensor(1)?;
    let out = layout.to_last(&call.dims()?);
    if input.is_empty() || filter.is_empty() {
        return zeros(call.dtype(), call.dims()?);
    }
    let slides = layout.slides(call.op, call.attrs, call.attrs.ints("strides")?)?;
    let plan =
        Plan::new(Window::new(&slides, input.dims(), filter.dims(), &out), input.dims(), filter.dims(), &out);
    with_number!(call.dtype(), T => {
        let input = view::<T>(&input)?;
        let filter = view::<T>(filter)?;
        let mut out = vec![T::ZERO; call.count()?];
        match call.op.contains("Depthwise") {
            true => plan.depthwise(call, &input, &filter, &mut out)?,
            false => plan.dense(call, &input, &filter, &mut out)?,
        }
        layout.output(call, out)
    })
}

fn extract_patches(call: &mut Call) -> Res<Tensor> {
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

struct Plan {
    window: Window,
    /// The channels of the input, those that one filter reads, and those of the output.
    depth: usize,
    taken: usize,
    made: usize,
    /// The elements that one filter reads at one place.
    patch: usize,
}

impl Plan {
    fn new(window: Window, input: &[usize], filter: &[usize], output: &[usize]) -> Self {
        let last = input.len() - 1;
        let patch = filter[..last].iter().product();
        Self { window, depth: input[last], taken: filter[last - 1], made: output[last], patch }
    }

    /// Calls `fill` with the first pixel and the output of each block of at most `most` pixels.
    fn in_blocks<T: Send>(
        &self,
        call: &Call,
        out: &mut [T],
        most: usize,
        fill: &(dyn Fn(usize, &mut [T]) -> Res<()> + Sync),
    ) -> Res<()> {
        let pixels = out.len() / self.made;
        let task = &call.machine.task;
        if pixels <= most && out.len().saturating_mul(self.patch) < PARALLEL_WORK {
            return fill(0, out);
        }
        let step = pixels.div_ceil(pixels.div_ceil(most).next_multiple_of(rayon::current_num_threads()));
        out.par_chunks_mut(step * self.made).enumerate().try_for_each(|(block, out)| {
            task.advance(0)?;
            fill(block * step, out)
        })
    }

    /// How many patches there is memory for, which must be at least one.
    fn room<T: Number>(&self, call: &Call) -> Res<usize> {
        call.machine.afford_tensor(T::DTYPE, &[self.patch])?;
        Ok((call.machine.room() / (self.patch * size_of::<T>()) as u64).try_into().unwrap_or(usize::MAX))
    }

    fn patches<T: Number>(&self, input: &[T], first: usize, pixels: usize, group: usize) -> Vec<T> {
        let mut patches = vec![T::ZERO; pixels * self.patch];
        for (pixel, patch) in (first..).zip(patches.chunks_mut(self.patch)) {
            self.window.each_tap(pixel, |tap, from| {
                let source = &input[from * self.depth + group * self.taken..][..self.taken];
                patch[tap * self.taken..][..self.taken].copy_from_slice(source);
            });
        }
        patches
    }

    fn dense<T: Number>(&self, call: &Call, input: &[T], filter: &[T], out: &mut [T]) -> Res<()> {
        let pixels = out.len() / self.made;
        let groups = self.depth / self.taken;
        let task = &call.machine.task;
        let filter = matrix(filter, self.patch, self.made, false)?;
        let share = self.made / groups;
        if groups == 1 && self.window.0.iter().all(|axis| axis.is_pointwise()) {
            gemm::multiply(
                matrix(input, pixels, self.depth, false)?,
                filter,
                matrix_mut(out, self.made)?,
                task,
            );
            return Ok(());
        }
        // A wide filter makes patches far larger than any tensor, so each thread takes only what fits.
        let room = self.room::<T>(call)?;
        let threads = rayon::current_num_threads();
        if groups == 1 && pixels < self.made && pixels <= room {
            let patches = self.patches(input, 0, pixels, 0);
            gemm::multiply(
                matrix(&patches, pixels, self.patch, false)?,
                filter,
                matrix_mut(out, self.made)?,
                task,
            );
            return Ok(());
        }
        call.machine.afford_tensor(T::DTYPE, &[threads.min(pixels), self.patch])?;
        self.in_blocks(call, out, (BLOCK / self.patch).max(128).min(room / threads).max(1), &|first, out| {
            let mut out = matrix_mut(out, self.made)?;
            for group in 0..groups {
                let patches = self.patches(input, first, out.nrows(), group);
                let own = s![.., group * share..(group + 1) * share];
                T::product(
                    matrix(&patches, out.nrows(), self.patch, false)?,
                    filter.slice(own),
                    out.slice_mut(own),
                );
            }
            Ok(())
        })
    }

    fn depthwise<T: Number>(&self, call: &Call, input: &[T], filter: &[T], out: &mut [T]) -> Res<()> {
        let copies = self.made / self.depth;
        self.in_blocks(call, out, BLOCK.div_ceil(self.made), &|first, out| {
            for (pixel, out) in (first..).zip(out.chunks_mut(self.made)) {
                self.window.each_tap(pixel, |tap, from| {
                    let sums = out.iter_mut().zip(&filter[tap * self.made..]);
                    let input = &input[from * self.depth..];
                    match copies {
                        1 => {
                            sums.zip(input).for_each(|((sum, &weight), &x)| *sum = sum.plus(x.times(weight)))
                        }
                        _ => sums.enumerate().for_each(|(at, (sum, &weight))| {
                            *sum = sum.plus(input[at / copies].times(weight))
                        }),
                    }
                });
            }
            Ok(())
        })
    }
}

/// A transposed convolution: each gradient pixel becomes a patch, which is added where it was read.
fn spread<T: Number>(call: &mut Call) -> Res<Tensor> {
    let layout = Layout::for_kernel(call, 2)?;
    let filter = call.tensor(1)?;
    let gradient = layout.input(call.tensor(2)?)?;
    let dims = layout.to_last(&call.dims()?);
    let slides = layout.slides(call.op, call.attrs, call.attrs.ints("strides")?)?;
    let last = layout.rank - 1;
    let sizes = dims::ranked(&filter.shape(), layout.rank)?;
    let whole = Shape::known(&dims);
    let forward = shape(slid(whole.dims().unwrap_or_default(), &slides, &sizes, sizes[last])?);
    ensure_runs!(
        forward == gradient.shape(),
        "out_backprop has shape {}, but {forward} was computed",
        gradient.shape()
    );
    let mut out = vec![T::ZERO; call.count()?];
    if gradient.is_empty() || filter.is_empty() {
        return layout.output(call, out);
    }
    let plan = Plan::new(
        Window::new(&slides, &dims, filter.dims(), gradient.dims()),
        &dims,
        filter.dims(),
        gradient.dims(),
    );
    let groups = plan.depth / plan.taken;
    ensure_runs!(
        plan.depth.is_multiple_of(plan.taken) && plan.made.is_multiple_of(groups),
        "the filter's depth does not suit the input's"
    );
    let gradient = view::<T>(&gradient)?;
    let filter = view::<T>(filter)?;
    let share = plan.made / groups;
    let filter = matrix(&filter, plan.made, plan.patch, true)?;
    let step = (4 * BLOCK).div_ceil(plan.patch).min(plan.room::<T>(call)?);
    for (block, rows) in gradient.chunks(step * plan.made).enumerate() {
        call.machine.task.advance(0)?;
        let rows = matrix(rows, rows.len() / plan.made, plan.made, false)?;
        let mut patches = vec![T::ZERO; rows.nrows() * plan.patch];
        for group in 0..groups {
            let own = group * share..(group + 1) * share;
            gemm::multiply(
                rows.slice(s![.., own.clone()]),
                filter.slice(s![own, ..]),
                matrix_mut(&mut patches, plan.patch)?,
                &call.machine.task,
            );
            for (pixel, patch) in (block * step..).zip(patches.chunks(plan.patch)) {
                plan.window.each_tap(pixel, |tap, to| {
                    let sums = out[to * plan.depth + group * plan.taken..][..plan.taken].iter_mut();
                    sums.zip(&patch[tap * plan.taken..]).for_each(|(sum, &x)| *sum = sum.plus(x));
                });
            }
        }
    }
    layout.output(call, out)
}
