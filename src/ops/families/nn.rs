//! Normalization, losses and fused recurrent cells.

use std::convert::identity;

use super::elementwise::at_speed;
use super::prelude::*;
use super::reduce::{fold_axes, fold_run};
use super::window::is_channels_first;
use crate::ops::numeric::math;

pub static ROWS: &[Row] = &[
    op("Softmax LogSoftmax", |site| dims::at_least(site.shape(0), 1).map(|()| site.shape(0).clone()))
        .run(|call| with_real!(call.dtype(), T => softmax::<T>(call)))
        .splits(Split::Axes(|site, _, axis| (axis + 1 < site.shape(0).rank()?).then_some(axis)))
        .scratch(Scratch::Widened),
    each("SoftmaxCrossEntropyWithLogits", |site| {
        let both = dims::broadcast(site.shape(0), site.shape(1))?;
        let known = both.dims().or(site.shape(0).dims().filter(|dims| dims.len() == 2));
        let &[rows, classes] = known.unwrap_or(&[Unknown; 2]) else {
            let rank = known.map_or(0, <[Dim]>::len);
            return Err(conflict!("Shape must be broadcasted with rank 2, but is rank {rank}"));
        };
        site.set_from(0, [shape([rows]), shape([rows, classes])]);
        Ok(())
    })
    .run_many(cross_entropy),
    like("SparseSoftmaxCrossEntropyWithLogits", "[n,c] [n] -> [n] [n,c]").run_many(cross_entropy),
    each("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", batch_norm_shapes)
        .run_many(batch_norm)
        .splits(Split::Images(0)),
    each("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", |site| {
        let (whole, channels) = channels(site, 1, 2..5)?;
        let spare = if site.is_precise() { Shape::UNKNOWN } else { shape([Unknown]) };
        site.set_from(0, [whole, shape([channels]), shape([channels]), spare.clone(), spare]);
        if site.flag("is_training") || site.is_precise() {
            site.set_from(3, [Shape::known(&[0]), Shape::known(&[0])]);
        }
        Ok(())
    }),
    like("BatchNormWithGlobalNormalization", "[n,h,w,c] [c] [c] [c] [c] -> [n,h,w,c]").run(|call| {
        let scale = if call.flag("scale_after_normalization") {
            call.numbers(4)?.into_owned()
        } else {
            vec![1.0; call.tensor(4)?.len()]
        };
        let offset = call.numbers(3)?.into_owned();
        let mean = call.numbers(1)?.into_owned();
        let variance = call.numbers(2)?.into_owned();
        normalize(call, 1, [&scale, &offset, &mean, &variance], call.attrs.float("variance_epsilon")?)
    }),
    like("BatchNormWithGlobalNormalizationGrad", "![n,h,w,c] [c] -> [n,h,w,c] [c]"),
    op("BiasAddGrad", |site| {
        let is_first = is_channels_first(site.attrs)?;
        dims::at_least(site.shape(0), if is_first { 3 } else { 2 })?;
        Ok(shape([site
            .shape(0)
            .dims()
            .map_or(Unknown, |dims| dims[if is_first { 1 } else { dims.len() - 1 }])]))
    })
    .run(|call| {
        let dims = call.tensor(0)?.dims();
        call.finish(fold_axes(&call.numbers(0)?, dims, &all_but_channels(call, dims.len())?, 0.0, f64::plus))
    }),
    like("LRN", "[n,h,w,c] -> [n,h,w,c]").run(local_response),
    like("LRNGrad", "![n,h,w,c] [n,h,w,c] [n,h,w,c] -> [n,h,w,c]"),
    like("CTCLoss", "[t,n,c] [?,?] [?] [n] -> [n] [t,n,c]"),
    like("CTCGreedyDecoder", "[?,n,?] [n] -> [?,2] [?] [2] [n,1]"),
    each("CTCBeamSearchDecoder", |site| {
        let batch = dims::same(site.ranked::<3>(0)?[1], site.ranked::<1>(1)?[0])?;
        let paths = site.outputs.len() / 3;
        let sparse =
            [shape([Unknown, Known(2)]), shape([Unknown]), shape([Known(2)])].map(|part| vec![part; paths]);
        site.set_from(0, sparse.concat().into_iter().chain([shape([batch, Known(paths as i64)])]));
        Ok(())
    }),
    like("LSTMBlockCell", "![n,?] [?,c] -> [n,c]"),
    like("LSTMBlockCellGrad", "~[n,?] [?,c] _ [?,g] -> [n,c] [n,g] [c]"),
    like("BlockLSTM BlockLSTMV2", "~_ [t,n,?] [n,c] [n,c] [?,?] [c] -> [t,n,c]"),
    like("BlockLSTMGrad BlockLSTMGradV2", "!_ A B C D E F G H -> A B C D E F G H"),
    like("GRUBlockCell", "![n,?] [?,c] -> [n,c]"),
    like("GRUBlockCellGrad", "~[n,i] [n,c] [?,g] -> [n,i] [n,c] [n,c] [n,g]"),
    each("CudnnRNN CudnnRNNV2 CudnnRNNV3", |site| {
        let [steps, batch, _] = site.ranked(0)?;
        let [_, _, units] = site.ranked(1)?;
        let directions = if site.attrs.str("direction")? == "bidirectional" { 2 } else { 1 };
        let cell = if site.attrs.str("rnn_mode")? == "lstm" {
            site.shape(if site.op == "CudnnRNNV3" { 2 } else { 1 }).clone()
        } else {
            Shape::UNKNOWN
        };
        site.beyond_importer()?;
        site.set_from(0, [shape([steps, batch, units * Known(directions)]), site.shape(1).clone(), cell]);
        Ok(())
    }),
    like("CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3", "A B C D -> A B C D"),
    like("CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2", "-> [?]"),
];

fn softmax<T: Number + std::ops::Div<Output = T>>(call: &mut Call) -> Res<Tensor> {
    /// Elements that stay in the fastest cache through all three passes.
    const BLOCK: usize = 2048;
    let classes = call.dims()?.pop().unwrap_or(1);
    let step = BLOCK.next_multiple_of(classes);
    let is_log = call.op == "LogSoftmax";
    let mut all = call.take_numbers::<T>(0)?;
    call.reserve(T::DTYPE, &[usize::from(is_log) * call.threads(32 * all.len()), step.min(all.len())])?;
    call.in_blocks(&mut all, classes, 32, &|_, all| {
        for block in all.chunks_mut(step) {
            at_speed::<T>(
                #[inline(always)]
                || {
                    for row in block.chunks_mut(classes) {
                        // A NaN is passed over here, and spreads through the sum.
                        let most =
                            fold_run(row, T::LOWEST, identity, |most, x| if x > most { x } else { most });
                        row.iter_mut().for_each(|x| *x = x.minus(most));
                    }
                    if is_log {
                        let mut powers = block.to_vec();
                        math::EXP.apply(&mut powers);
                        for (row, powers) in block.chunks_mut(classes).zip(powers.chunks(classes)) {
                            let spread = T::from_real(fold_run(powers, 0.0, T::real, f64::plus).ln());
                            row.iter_mut().for_each(|x| *x = x.minus(spread));
                        }
                        return;
                    }
                    math::EXP.apply(block);
                    for row in block.chunks_mut(classes) {
                        let total = fold_run(row, T::ZERO, identity, T::plus);
                        row.iter_mut().for_each(|x| *x = *x / total);
                    }
                },
            );
        }
        Ok(())
    })?;
    call.finish(all)
}

fn log_softmax(row: &mut [f64]) {
    let most = row.iter().copied().fold(f64::NEG_INFINITY, f64::larger);
    let spread = row.iter().map(|x| (x - most).exp()).sum::<f64>().ln();
    row.iter_mut().for_each(|x| *x = *x - most - spread);
}

fn cross_entropy(call: &mut Call) -> Res<Vec<Value>> {
    let dims = call.dims_of(1)?;
    let whole =
        |index| Ok::<_, Fault>(view::<f64>(&moves::broadcast_to(call.tensor(index)?, &dims)?)?.into_owned());
    let classes = dims[1];
    ensure_runs!(classes > 0, "Must have at least one class");
    let mut all = whole(0)?;
    let mut labels = if call.op.starts_with("Sparse") { vec![0.0; all.len()] } else { whole(1)? };
    if call.op.starts_with("Sparse") {
        for (row, &label) in labels.chunks_mut(classes).zip(call.ints(1)?.iter()) {
            row[moves::checked(label, classes)?] = 1.0;
        }
    }
    let loss = |(row, labels): (&mut [f64], &[f64])| {
        log_softmax(row);
        let loss: f64 =
            row.iter().zip(labels).filter(|(_, label)| **label != 0.0).map(|(x, label)| -x * label).sum();
        row.iter_mut().zip(labels).for_each(|(x, label)| *x = x.exp() - label);
        loss
    };
    let losses = all.chunks_mut(classes).zip(labels.chunks(classes)).map(loss).collect();
    Ok(vec![call.finish(losses)?.into(), narrow(all, call.dtype(), dims)?.into()])
}

/// The shape and channels of the inputs up to `last`, which the vectors at `vectors` must match.
fn channels(site: &Site, last: usize, vectors: std::ops::Range<usize>) -> Res<(Shape, Dim)> {
    let rank = if site.attrs.str("data_format").is_ok_and(|format| format.len() == 5) { 5 } else { 4 };
    let mut whole = dims::ranked(site.shape(0), rank)?;
    let axis = if is_channels_first(site.attrs)? { 1 } else { rank - 1 };
    whole[axis] = dims::same(whole[axis], dims::ranked(site.shape(last), rank)?[axis])?;
    for index in vectors {
        whole[axis] = dims::same(whole[axis], site.ranked::<1>(index)?[0])?;
    }
    Ok((shape(&whole), whole[axis]))
}

fn averaging_factor(attrs: crate::schema::Attrs) -> f64 {
    attrs.float("exponential_avg_factor").unwrap_or(1.0).into()
}

fn batch_norm_shapes(site: &mut Site) -> Res<()> {
    let ignores_averages = site.flag("is_training") && averaging_factor(site.attrs) == 1.0;
    let (whole, channels) = channels(site, 0, 1..if ignores_averages { 3 } else { 5 })?;
    site.set_from(0, [whole].into_iter().chain(vec![shape([channels]); 4]));
    Ok(())
}

fn all_but_channels(call: &Call, rank: usize) -> Res<Vec<bool>> {
    let axis = if is_channels_first(call.attrs)? { 1 } else { rank - 1 };
    Ok((0..rank).map(|at| at != axis).collect())
}

/// Scales and shifts each channel of the first input, whose channels come in runs of `run` elements.
fn normalize(call: &mut Call, run: usize, vectors: [&[f64]; 4], epsilon: f32) -> Res<Tensor> {
    with_real!(call.dtype(), T => normalize_as::<T>(call, run, vectors, epsilon))
}

fn normalize_as<T: Number>(
    call: &mut Call,
    run: usize,
    [scale, offset, mean, variance]: [&[f64]; 4],
    epsilon: f32,
) -> Res<Tensor> {
    let factor = |at: usize| scale[at] / (variance[at] + f64::from(epsilon)).sqrt();
    let (factors, means, offsets): (Vec<_>, Vec<_>, Vec<_>) = (0..scale.len())
        .map(|at| (T::from_real(factor(at)), T::from_real(mean[at]), T::from_real(offset[at])))
        .collect();
    let mut all = call.take_numbers::<T>(0)?;
    for pixel in all.chunks_mut((scale.len() * run).max(1)) {
        let terms = factors.iter().zip(&means).zip(&offsets);
        let apply = |x: &mut T, ((factor, mean), offset): ((&T, &T), &T)| {
            *x = x.minus(*mean).times(*factor).plus(*offset)
        };
        match run {
            1 => pixel.iter_mut().zip(terms).for_each(|(x, terms)| apply(x, terms)),
            _ => pixel
                .chunks_mut(run)
                .zip(terms)
                .for_each(|(run, terms)| run.iter_mut().for_each(|x| apply(x, terms))),
        }
    }
    call.finish(all)
}

fn batch_norm(call: &mut Call) -> Res<Vec<Value>> {
    let dims = call.dims()?;
    let vector = |index| Ok::<_, Fault>(call.numbers::<f64>(index)?.into_owned());
    let run = if is_channels_first(call.attrs)? { dims[2..].iter().product() } else { 1 };
    let scale = vector(1)?;
    let offset = vector(2)?;
    let mut mean = vector(3)?;
    let mut variance = vector(4)?;
    let mut running = [mean.clone(), variance.clone()];
    if call.flag("is_training") {
        let mut all = vector(0)?;
        let is_gone = all_but_channels(call, dims.len())?;
        let count = (all.len() / scale.len().max(1)) as f64;
        let factor = averaging_factor(call.attrs);
        let average = |all: &[f64]| {
            fold_axes(all, &dims, &is_gone, 0.0, f64::plus).iter().map(|sum| sum / count).collect::<Vec<_>>()
        };
        mean = average(&all);
        all.iter_mut().enumerate().for_each(|(at, x)| *x = (*x - mean[at / run % mean.len()]).powi(2));
        variance = average(&all);
        for (running, (batch, correction)) in
            running.iter_mut().zip([(&mean, 1.0), (&variance, count / (count - 1.0).max(1.0))])
        {
            let old = |at: usize| if factor == 1.0 { 0.0 } else { (1.0 - factor) * running[at] };
            *running =
                batch.iter().enumerate().map(|(at, new)| old(at) + factor * new * correction).collect();
        }
    }
    let mut outputs =
        vec![normalize(call, run, [&scale, &offset, &mean, &variance], call.attrs.float("epsilon")?)?.into()];
    for (output, values) in
        call.outputs[1..].iter().zip(running.into_iter().chain([mean, variance, Vec::new()]))
    {
        let dims = vec![values.len()];
        outputs.push(narrow(values, output.dtype, dims)?.into());
    }
    Ok(outputs)
}

fn local_response(call: &mut Call) -> Res<Tensor> {
    let attr = |name| call.attrs.float(name).map(f64::from);
    let bias = attr("bias")?;
    let alpha = attr("alpha")?;
    let beta = attr("beta")?;
    let depth = call.dims()?[3];
    let all = call.numbers::<f64>(0)?;
    let radius = moves::checked(call.attrs.int("depth_radius")?, 1 << 31)?;
    let scaled = |at: usize| {
        let pixel = &all[at - at % depth..][..depth];
        let channel = at % depth;
        let near = &pixel[channel.saturating_sub(radius)..depth.min(channel + radius + 1)];
        all[at] / (bias + alpha * near.iter().map(|x| x * x).sum::<f64>()).powf(beta)
    };
    call.finish((0..all.len()).map(scaled).collect())
}

/// The examples of a fused op are in its first input, and in any other that is added to its result.
pub(super) fn fused_axis(site: &Site, input: usize, axis: usize) -> Option<usize> {
    let is_whole = input != 1 && site.shape(input).rank() == site.outputs[0].shape.rank();
    (is_whole && axis == 0 && !site.flag("transpose_a")).then_some(0)
}

/// Runs the ops that a converter has fused onto a convolution or a product, whose result is `out`.
pub(super) fn fused_tail(call: &mut Call, mut out: Tensor) -> Res<Tensor> {
    let mut extra = call.inputs.split_off(2).into_iter();
    for name in &call.attrs.list("fused_ops")?.s {
        let name = str::from_utf8(name).unwrap_or_default();
        let mut argument =
            || extra.next().ok_or_else(|| invalid(format!("the fused {name} has no argument")));
        out = match name {
            "BiasAdd" | "Add" | "Prelu" => run_one(call, name, vec![out.into(), argument()?])?,
            "Relu" | "Relu6" | "Elu" | "Tanh" | "Sigmoid" => run_one(call, name, vec![out.into()])?,
            "LeakyRelu" => {
                let slope = Tensor::new(call.attrs.float("leakyrelu_alpha")?)?;
                run_one(call, "Prelu", vec![out.into(), slope.into()])?
            }
            _ => return Err(invalid(format!("there is no kernel for a fused {name}"))),
        };
    }
    Ok(out)
}

/// Runs another op as part of this one, with its attrs and its output's shape.
fn run_one(call: &mut Call, op: &str, inputs: Vec<Value>) -> Res<Tensor> {
    let row = crate::ops::find(op).ok_or(Fault::Unknown)?;

    let results =
        Call { op, attrs: call.attrs, inputs, outputs: call.outputs, machine: call.machine, tail: None }
            .run(row)?;
    results.first().ok_or(Fault::Unknown)?.tensor().cloned()
}
