//! Pooling.

use super::prelude::*;
use super::reduce::extreme;
use super::window::{Layout, Window, slid};
use crate::ops::numeric::{combine, vectorized};

pub static ROWS: &[Row] = &[
    op("MaxPool AvgPool MaxPool3D AvgPool3D MaxPoolV2", pool_shape)
        .run(|call| with_number!(call.dtype(), T => pool::<T>(call)))
        .scratch(Scratch::Widened)
        .splits(Split::Images(0)),
    op("MaxPoolWithArgmax", pool_shape).run_many(with_argmax),
    like("MaxPoolGrad MaxPoolGradV2 MaxPoolGradWithArgmax FractionalMaxPoolGrad", "![n,h,w,c] -> [n,h,w,c]"),
    like("MaxPool3DGrad", "[n,d,h,w,c] -> [n,d,h,w,c]"),
    like("MaxPoolGradGrad MaxPoolGradGradV2 MaxPool3DGradGrad", "~_ A -> A"),
    op("AvgPoolGrad AvgPool3DGrad", |site| {
        Ok(shape(dims::ranked(&site.shape_from_value(0)?, Layout::of(site.op, site.attrs)?.rank)?))
    }),
    like("FractionalMaxPool FractionalAvgPool", "[?,?,?,?] -> [?,?,?,?] [?] [?]"),
];

pub fn pool_shape(site: &Site) -> Res<Shape> {
    let layout = Layout::of(site.op, site.attrs)?;
    let input = layout.to_last(&dims::ranked(site.shape(0), layout.rank)?);
    let (sizes, strides) = match (site.op, site.ints(1).zip(site.ints(2))) {
        ("MaxPoolV2", Some(lists)) => lists,
        ("MaxPoolV2", None) => return site.beyond_importer().map(|()| shape([Unknown; 4])),
        _ => (site.attrs.ints("ksize")?.into(), site.attrs.ints("strides")?.into()),
    };
    let slides = layout.slides(site.op, site.attrs, &strides)?;
    let sizes = layout.list(site.op, "ksize", &sizes)?;
    let last = layout.rank - 1;
    let strides = layout.to_last(&strides);
    let is_across_depth = site.op.contains("MaxPool") && (sizes[last], strides[last]) != (1, 1);
    let channels = if is_across_depth { Unknown } else { input[last] };
    Ok(shape(layout.restore(slid(
        &input,
        &slides,
        &sizes[1..].iter().copied().map(Known).collect::<Vec<_>>(),
        channels,
    )?)))
}

fn pool<T: Number>(call: &mut Call) -> Res<Tensor> {
    let layout = Layout::for_kernel(call, 0)?;
    let list = |index, name| match call.op {
        "MaxPoolV2" => call.ints(index),
        _ => Ok(call.attrs.ints(name)?.into()),
    };
    let sizes: Vec<_> = layout.to_last(&list(1, "ksize")?).into_iter().map(|size| size as usize).collect();
    ensure_runs!(
        sizes[0] == 1 && sizes[layout.rank - 1] == 1,
        "pooling across the batch or the depth is not supported"
    );
    let input = layout.input(call.tensor(0)?)?;
    let dims = layout.to_last(&call.dims()?);
    let window = Window::new(
        &layout.slides(call.op, call.attrs, &list(2, "strides")?)?,
        input.dims(),
        &sizes[1..],
        &dims,
    );
    let all = view::<T>(&input)?;
    let depth = dims[layout.rank - 1];
    let is_max = call.op.starts_with("Max");
    let mut out = vec![if is_max { extreme(call.dtype(), T::LOWEST) } else { T::ZERO }; call.count()?];
    let step = window.0[2].stride * depth;
    window.in_stretches(call, &mut out, depth, &|taps, out| {
        vectorized(
            #[inline(always)]
            || {
                for (pixel, out) in out.chunks_mut(depth).enumerate() {
                    for (_, from) in taps {
                        let other = &all[from * depth + pixel * step..];
                        match is_max {
                            true => combine(out, other, T::larger),
                            false => combine(out, other, T::plus),
                        }
                    }
                }
                if !is_max {
                    out.iter_mut().for_each(|sum| *sum = T::from_real(sum.real() / taps.len() as f64));
                }
            },
        );
    })?;
    layout.output(call, out)
}

fn with_argmax(call: &mut Call) -> Res<Vec<Value>> {
    let input = call.tensor(0)?;
    let dims = call.dims()?;
    let layout = Layout::of(call.op, call.attrs)?;
    let sizes: Vec<_> = call.attrs.ints("ksize")?.iter().map(|&size| size as usize).collect();
    ensure_runs!(sizes[0] == 1, "pooling across the batch is not supported");
    let slides = layout.slides(call.op, call.attrs, call.attrs.ints("strides")?)?;
    let window = Window::new(&slides, input.dims(), &sizes[1..], &dims);
    let all = view::<f64>(input)?;
    let mut picks = vec![moves::NOTHING; call.count()?];
    let depth = dims[3];
    for (pixel, picks) in picks.chunks_mut(depth.max(1)).enumerate() {
        call.machine.task.advance(0)?;
        window.each_tap(pixel, |_, from| {
            for (pick, at) in picks.iter_mut().zip(from * depth..) {
                if all.get(*pick).is_none_or(|&best| best < all[at]) {
                    *pick = at;
                }
            }
        });
    }
    let span = if call.flag("include_batch_in_index") { all.len() } else { all.len() / dims[0].max(1) };
    let indexes = picks.iter().map(|pick| (pick % span.max(1)) as i64).collect();
    Ok(vec![
        moves::take(input, &picks, 1, dims.clone())?.into(),
        narrow(indexes, call.outputs[1].dtype, dims)?.into(),
    ])
}
