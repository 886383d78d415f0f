//! Quantized ops, whose last two outputs are usually the range of the first.

use super::prelude::*;
use super::{arrange, conv, image, linalg, pool};

pub static ROWS: &[Row] = &[
    like("Dequantize", "A -> A").run(dequantize),
    each("QuantizeV2", |site| {
        let axis = Some(site.attrs.int("axis")?).filter(|&axis| axis != -1);
        let channels = axis.map(|axis| {
            site.shape(0)
                .dims()
                .and_then(|dims| Some(dims[dims::axis_in(axis, dims.len())?]))
                .unwrap_or_default()
        });
        let range = shape(channels.as_slice());
        let range = if site.is_precise() { range } else { dims::of_rank(Known(axis.is_some().into())) };
        site.set_from(0, [site.shape(0).clone(), range.clone(), range]);
        Ok(())
    }),
    like(
        "QuantizedRelu QuantizedRelu6 QuantizedReluX Requantize QuantizeDownAndShrinkRange
         QuantizedBiasAdd QuantizedInstanceNorm QuantizedBatchNormWithGlobalNormalization",
        "A -> A []",
    ),
    like("RequantizationRange", "-> []"),
    like("QuantizedReshape", "~-> #1 []"),
    each("QuantizedConv2D QuantizedDepthwiseConv2D", |site| with_range(site, conv::conv_shape))
        .costs(conv::cost),
    each("QuantizedMatMul", |site| with_range(site, linalg::product_shape)).costs(linalg::cost),
    each("QuantizedMaxPool QuantizedAvgPool", |site| with_range(site, pool::pool_shape)),
    each("QuantizedResizeBilinear", |site| with_range(site, image::resized)),
    each("QuantizedAdd QuantizedMul", |site| with_range(site, super::elementwise::broadcast)),
    each("QuantizedConcat", |site| {
        with_range(site, |site| {
            let parts: Vec<_> = (1..=site.inputs.len() / 3).map(|index| site.shape(index)).collect();
            arrange::join_shapes(&parts, site.int(0))
        })
    }),
    like("QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4", "A -> A").run(round_trip),
    like("QuantizeAndDequantize FakeQuantWithMinMaxArgsGradient", "A -> A"),
    like("FakeQuantWithMinMaxArgs", "A -> A").run(fake_quant),
    like("FakeQuantWithMinMaxVars", "A [] [] -> A").run(fake_quant),
    like("FakeQuantWithMinMaxVarsPerChannel", "A [c] [c] -> A").run(fake_quant),
    like("FakeQuantWithMinMaxVarsGradient", "A A [] [] -> A []"),
    like("FakeQuantWithMinMaxVarsPerChannelGradient", "!A A B B -> A B"),
];

fn with_range(site: &mut Site, rule: fn(&Site) -> Res<Shape>) -> Res<()> {
    if !site.op.contains("Depthwise") {
        site.set_from(1, [Shape::scalar(), Shape::scalar()]);
    }
    rule(site).map(|shape| site.set(0, shape))
}

/// The number of channels along an axis, and how many elements in a row share one.
fn channels(call: &Call, axis: Option<i64>) -> Res<(usize, usize)> {
    let (dims, Some(axis)) = (call.dims()?, axis) else { return Ok((1, 1)) };
    let (_, channels, run) = dims::around(&dims, dims::axis(axis, dims.len())?);
    Ok((channels, run))
}

/// Replaces each element by what `convert` makes of it and of the range of its channel along `axis`.
fn by_channel(
    call: &Call,
    axis: Option<i64>,
    ranges: [&[f32]; 2],
    convert: &dyn Fn(f32, f32, f32) -> f32,
) -> Res<Tensor> {
    let (channels, run) = channels(call, axis)?;
    ensure_runs!(
        ranges.iter().all(|range| range.len() == channels),
        "min and max must each have {channels} elements"
    );
    let each =
        |(at, &x): (usize, &f32)| convert(x, ranges[0][at / run % channels], ranges[1][at / run % channels]);
    call.finish(call.numbers(0)?.iter().enumerate().map(each).collect())
}

fn dequantize(call: &mut Call) -> Res<Tensor> {
    let dtype = call.tensor(0)?.dtype();
    let steps = 256f32.powi(dtype.width().unwrap_or(1) as i32);
    let lowest = if matches!(dtype, DType::QUINT8 | DType::QUINT16) { 0.0 } else { -steps / 2.0 };
    let mode = call.attrs.str("mode")?;
    let narrowed = f32::from(u8::from(call.flag("narrow_range")));
    let convert = |x: f32, min: f32, max: f32| {
        let step = (max - min) / (steps - 1.0);
        match mode {
            "SCALED" if lowest == 0.0 => x * (max / (steps - 1.0)),
            "SCALED" => x * (min / (lowest + narrowed)).max(max / (lowest + steps - 1.0)),
            "MIN_FIRST" if min == max => min,
            "MIN_FIRST" => (min / step).round() * step + (x - lowest) * step,
            _ => min + (x - lowest) * step,
        }
    };
    let axis = Some(call.attrs.int("axis")?).filter(|&axis| axis != -1);
    by_channel(call, axis, [&call.numbers(1)?, &call.numbers(2)?], &convert)
}

/// Rounds to the nearest level of a range that has been shifted so that zero is one of its levels.
fn fake_quant(call: &mut Call) -> Res<Tensor> {
    let bits = call.attrs.int("num_bits")?;
    ensure_runs!((2..=16).contains(&bits), "num_bits must be between 2 and 16, inclusive");
    let first = f32::from(u8::from(call.flag("narrow_range")));
    let last = ((1 << bits) - 1) as f32;
    let convert = |x: f32, min: f32, max: f32| {
        let step = (max - min) / (last - first);
        let zero = (first - min / step).clamp(first, last).round();
        let low = (first - zero) * step;
        let high = (last - zero) * step;
        if min == 0.0 && max == 0.0 {
            0.0
        } else {
            ((x.smaller(high).larger(low) - low) / step + 0.5).floor() * step + low
        }
    };
    match call.op {
        "FakeQuantWithMinMaxArgs" => {
            by_channel(call, None, [&[call.attrs.float("min")?], &[call.attrs.float("max")?]], &convert)
        }
        op => by_channel(
            call,
            op.ends_with("Channel").then_some(-1),
            [&call.numbers(1)?, &call.numbers(2)?],
            &convert,
        ),
    }
}

/// Rounds to the levels of the widest scale about zero that holds the range.
fn round_trip(call: &mut Call) -> Res<Tensor> {
    let bits = if call.inputs.len() > 3 { call.scalar(3)? } else { call.attrs.int("num_bits")? };
    ensure_runs!((1..63).contains(&bits), "num_bits is out of range: {bits}");
    let half = (1i64 << (bits - 1)) as f32;
    let narrowed = f32::from(u8::from(call.flag("narrow_range")));
    let (first, last) =
        if call.flag("signed_input") { (narrowed - half, half - 1.0) } else { (0.0, 2.0 * half - 1.0) };
    let is_range_given = call.flag("range_given");
    let is_half_up = call.attrs.str("round_mode").is_ok_and(|mode| mode == "HALF_UP");
    let convert = |x: f32, min: f32, max: f32| {
        let scale = |level: f32, end: f32| if level * end > 0.0 { level / end } else { f32::MAX };
        let (level, end) = if scale(first, min) < scale(last, max) { (first, min) } else { (last, max) };
        let scaled = x * scale(level, end);
        // A range that is taken from the input clamps nothing, not even an unsigned input's negatives.
        let scaled = if is_range_given { scaled.smaller(last).larger(first) } else { scaled };
        (if is_half_up { (scaled + 0.5).floor() } else { scaled.round_ties_even() }) * (end / level)
    };
    let axis = Some(call.attrs.int("axis")?).filter(|&axis| axis != -1);
    if is_range_given {
        return by_channel(call, axis, [&call.numbers(1)?, &call.numbers(2)?], &convert);
    }
    let (channels, run) = channels(call, axis)?;
    let mut least = vec![f32::MAX; channels];
    let mut most = vec![f32::MIN; channels];
    for (at, &x) in call.numbers::<f32>(0)?.iter().enumerate() {
        let channel = at / run % channels;
        (least[channel], most[channel]) = (least[channel].min(x), most[channel].max(x));
    }
    by_channel(call, axis, [&least, &most], &convert)
}
