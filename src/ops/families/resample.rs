//! Resizing with wide filters, and cropping boxes to one size.

use std::f32::consts::PI;

use super::image::{resized, step};
use super::prelude::*;

pub static ROWS: &[Row] = &[
    op("ResizeBicubic", resized).run(bicubic),
    op("ResizeArea", resized).run(area),
    op("ScaleAndTranslate", resized).run(scale_and_translate),
    like("CropAndResize", "[?,?,?,c] [b,4] [b] [2] -> [b,#3.0,#3.1,c]").run(crop_and_resize),
];

/// The input indexes that make one output index, each with its weight.
type Taps = Vec<(i64, f32)>;

/// Resizes the rows and then the columns. `taps` takes the axis, the input's last index along it and
/// an output index. Indexes past an edge read that edge.
fn resample(call: &Call, taps: &dyn Fn(usize, i64, f32) -> Res<Taps>) -> Res<Tensor> {
    let mut all = call.numbers::<f32>(0)?;
    let mut dims = call.tensor(0)?.dims().to_vec();
    ensure_runs!(!all.is_empty(), "input image must be of non-zero size");
    for axis in 1..3 {
        let (outer, from, inner) = dims::around(&dims, axis);
        let to = call.dims()?[axis];
        call.machine.afford_tensor(DType::FLOAT, &[outer, from + to, inner])?;
        let mut out = vec![0.0; outer * to * inner];
        let last = from as i64 - 1;
        for index in 0..to {
            call.machine.task.advance(0)?;
            let taps = taps(axis, last, index as f32)?;
            for (out, all) in out.chunks_mut(to * inner).zip(all.chunks(from * inner)) {
                for &(source, weight) in &taps {
                    let source = &all[source.clamp(0, last) as usize * inner..][..inner];
                    out[index * inner..].iter_mut().zip(source).for_each(|(sum, x)| *sum += x * weight);
                }
            }
        }
        (all, dims[axis]) = (out.into(), to);
    }
    call.finish(all.into_owned())
}

fn normalized(mut taps: Taps) -> Taps {
    let total: f32 = taps.iter().map(|tap| tap.1).sum();
    taps.iter_mut().for_each(|tap| tap.1 = if total.abs() < 1e-35 { 0.0 } else { tap.1 / total });
    taps
}

/// The Mitchell-Netravali cubic with the parameters `b` and `c`, at a distance.
fn cubic(b: f32, c: f32, x: f32) -> f32 {
    let terms = match x {
        ..1.0 => [12.0 - 9.0 * b - 6.0 * c, 12.0 * b + 6.0 * c - 18.0, 0.0, 6.0 - 2.0 * b],
        ..2.0 => [-b - 6.0 * c, 6.0 * b + 30.0 * c, -12.0 * b - 48.0 * c, 8.0 * b + 24.0 * c],
        _ => [0.0; 4],
    };
    terms.iter().fold(0.0, |sum, term| sum * x + term) / 6.0
}

fn lanczos(radius: f32, x: f32) -> f32 {
    let sinc = |x: f32| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
    if x > radius { 0.0 } else { sinc(x) * sinc(x / radius) }
}

fn bicubic(call: &mut Call) -> Res<Tensor> {
    // TensorFlow looks its weights up in a table with this many steps to a pixel.
    const STEPS: f32 = 1024.0;
    let is_centred = call.flag("half_pixel_centers");
    let (shift, sharpness) = if is_centred { (0.5, 0.5) } else { (0.0, 0.75) };
    resample(call, &|axis, last, index| {
        let at = (index + shift) * step(call, axis)? - shift;
        let whole = at.floor() as i64;
        let part = ((at - at.floor()) * STEPS).round_ties_even() / STEPS;
        let taps = (-1..3).map(|tap| (whole + tap, cubic(0.0, sharpness, (tap as f32 - part).abs())));
        Ok(normalized(taps.filter(|tap| !is_centred || (0..=last).contains(&tap.0)).collect()))
    })
}

fn area(call: &mut Call) -> Res<Tensor> {
    resample(call, &|axis, _, index| {
        let step = step(call, axis)?;
        let start = index * step;
        let end = (index + 1.0) * step;
        let share = |at: i64| (at, (end.min(at as f32 + 1.0) - start.max(at as f32)) / step);
        Ok((start as i64..end.ceil() as i64).map(share).collect())
    })
}

fn scale_and_translate(call: &mut Call) -> Res<Tensor> {
    let scales = call.numbers::<f32>(2)?;
    let shifts = call.numbers::<f32>(3)?;
    ensure_runs!(scales.len() == 2 && shifts.len() == 2, "scale and translation must each have two elements");
    ensure_runs!(scales.iter().all(|&scale| scale > 0.0), "Scale must be greater than zero.");
    let (radius, filter): (f32, fn(f32) -> f32) = match &*call.attrs.str("kernel_type")?.to_lowercase() {
        "lanczos1" => (1.0, |x| lanczos(1.0, x)),
        "lanczos3" => (3.0, |x| lanczos(3.0, x)),
        "lanczos5" => (5.0, |x| lanczos(5.0, x)),
        "gaussian" => (1.5, |x| if x < 1.5 { (-2.0 * x * x).exp() } else { 0.0 }),
        "box" => (1.0, |x| if x == 0.5 { 0.5 } else { (x < 0.5).into() }),
        "triangle" => (1.0, |x| (1.0 - x).max(0.0)),
        "keyscubic" => (2.0, |x| cubic(0.0, 0.5, x)),
        "mitchellcubic" => (2.0, |x| cubic(1.0 / 3.0, 1.0 / 3.0, x)),
        other => return Err(invalid(format!("Unrecognized kernel type: {other}"))),
    };
    resample(call, &|axis, last, index| {
        let step = scales[axis - 1].recip();
        let at = (index + 0.5) * step - step * shifts[axis - 1];
        if !(0.0..=last as f32 + 1.0).contains(&at) {
            return Ok(Taps::new());
        }
        let width = if call.flag("antialias") { step.max(1.0) } else { 1.0 };
        let [first, end] = [(at - radius * width - 0.5).ceil(), (at + radius * width - 0.5).floor()]
            .map(|edge| (edge as i64).clamp(0, last));
        let tap = |source: i64| (source, filter(((source as f32 + 0.5 - at) / width).abs()));
        Ok(normalized((first..=end).map(tap).collect()))
    })
}

fn crop_and_resize(call: &mut Call) -> Res<Tensor> {
    let all = call.numbers::<f32>(0)?;
    let from = call.tensor(0)?.dims();
    let to = call.dims()?;
    ensure_runs!(!all.is_empty(), "image dimensions must be positive");
    let rounds = call.attrs.str("method")? == "nearest";
    let outside = call.attrs.float("extrapolation_value")?;
    let mut out = Vec::with_capacity(call.count()?);
    for (corners, &image) in call.numbers::<f32>(1)?.chunks(4).zip(call.ints(2)?.iter()) {
        call.machine.task.advance(0)?;
        let image = moves::checked(image, from[0])?;
        let blend = |axis: usize, index: usize| {
            let start = corners[axis - 1];
            let end = corners[axis + 1];
            let last = (from[axis] - 1) as f32;
            let at = match to[axis] - 1 {
                0 => 0.5 * (start + end) * last,
                gaps => start * last + index as f32 * ((end - start) * last / gaps as f32),
            };
            let near = if rounds { at.round() } else { at };
            let sides = [near, near.ceil()].map(|side| (side as usize).min(from[axis] - 1));
            (0.0..=last).contains(&at).then_some((sides, near.fract()))
        };
        for place in 0..to[1] * to[2] {
            let Some(((rows, down), (columns, across))) =
                blend(1, place / to[2]).zip(blend(2, place % to[2]))
            else {
                out.resize(out.len() + to[3], outside);
                continue;
            };
            let mix = |[a, b]: [f32; 2], part: f32| a + (b - a) * part;
            out.extend((0..to[3]).map(|channel| {
                let read = |y, x| all[((image * from[1] + y) * from[2] + x) * from[3] + channel];
                mix(rows.map(|y| mix(columns.map(|x| read(y, x)), across)), down)
            }));
        }
    }
    call.finish(out)
}
