//! Images: resizing, colour and boxes.

use super::prelude::*;
use crate::ops::numeric::vectorized;

pub static ROWS: &[Row] = &[
    op("ResizeBilinear", resized).run(bilinear).splits(Split::Images(0)),
    op("ResizeNearestNeighbor", resized).run(nearest).splits(Split::Images(0)),
    like("ResizeBilinearGrad ResizeBicubicGrad", "_ A -> A"),
    like("ResizeNearestNeighborGrad", "[n,?,?,c] [2] -> [n,#1.0,#1.1,c]"),
    like("CropAndResizeGradImage", "-> #3"),
    like("CropAndResizeGradBoxes", "_ _ A -> A"),
    like("ExtractGlimpse ExtractGlimpseV2", "![n,?,?,c] [2] [n,2] -> [n,#1.0,#1.1,c]"),
    like("ImageProjectiveTransformV2 ImageProjectiveTransformV3", "![n,?,?,c] _ [2] -> [n,#2.0,#2.1,c]"),
    like("EncodeJpeg EncodeJpegVariableQuality", "[?,?,?] -> []"),
    like("EncodePng", "[A,?,?,?] -> A"),
    like("RGBToHSV HSVToRGB", "[A,3] -> [A,3]"),
    like(
        "AdjustContrast AdjustContrastv2 AdjustHue AdjustSaturation DrawBoundingBoxes DrawBoundingBoxesV2",
        "A -> A",
    ),
    like("RandomCrop", "![?,?,c] [2] -> [#1.0,#1.1,c]"),
    like(
        "SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 StatelessSampleDistortedBoundingBox",
        "-> [3] [3] [1,1,4]",
    ),
    like("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3", "[n,4] [n] [] -> [?]")
        .run_many(suppress),
    each("NonMaxSuppressionV4 NonMaxSuppressionV5", |site| {
        let [boxes, sides] = site.ranked(0)?;
        let [scores] = site.ranked(1)?;
        dims::same(boxes, scores).and(dims::exactly(sides, 4))?;
        let kept = shape([if site.flag("pad_to_max_output_size") { site.size(2)? } else { Unknown }]);
        site.set_from(0, vec![kept; site.outputs.len() - 1].into_iter().chain([Shape::scalar()]));
        Ok(())
    })
    .run_many(suppress),
    like("NonMaxSuppressionWithOverlaps", "![n,n] [n] -> [?]"),
    each("CombinedNonMaxSuppression", |site| {
        let [batch, ..] = site.ranked::<4>(0)?;
        let [.., classes] = site.ranked::<3>(1)?;
        let by_class =
            if site.flag("pad_per_class") { site.only_element(2) * classes } else { site.only_element(3) };
        let most = site.only_element(3).min(by_class);
        site.set_from(
            0,
            [shape([batch, most, Known(4)]), shape([batch, most]), shape([batch, most]), shape([batch])],
        );
        Ok(())
    })
    .run_many(suppress_by_class),
];

pub fn resized(site: &Site) -> Res<Shape> {
    let [batch, _, _, channels] = site.ranked(0)?;
    dims::exactly(site.ranked::<1>(1)?[0], 2)?;
    let size = |at| dims::unless_negative(site.element(1, at));
    Ok(shape([batch, size(0), size(1), channels]))
}

/// How far apart neighbouring output pixels lie in the input. Single precision decides ties as
/// TensorFlow does.
pub(super) fn step(call: &Call, axis: usize) -> Res<f32> {
    let from = call.tensor(0)?.dims()[axis];
    let to = call.dims()?[axis];
    ensure_runs!(from > 0, "input image must be of non-zero size");
    let trimmed = usize::from(call.flag("align_corners") && to > 1);
    Ok((from - trimmed) as f32 / (to - trimmed) as f32)
}

/// Where each output index along an axis falls in the input, and the input's last index.
fn sources(call: &Call, axis: usize) -> Res<(impl Iterator<Item = f32>, usize)> {
    let step = step(call, axis)?;
    let to = call.dims()?[axis];
    let shift = if call.flag("half_pixel_centers") { 0.5 } else { 0.0 };
    call.machine.afford_tensor(DType::INT64, &[to, 3])?;
    Ok(((0..to).map(move |index| (index as f32 + shift) * step), call.tensor(0)?.dims()[axis] - 1))
}

fn nearest(call: &mut Call) -> Res<Tensor> {
    let rounds = call.flag("align_corners");
    (1..3).try_fold(call.tensor(0)?.clone(), |image, axis| {
        let (sources, last) = sources(call, axis)?;
        let picks: Vec<_> =
            sources.map(|at| (if rounds { at.round() } else { at } as usize).min(last)).collect();
        call.machine.afford_tensor(image.dtype(), &[image.len() / (last + 1), picks.len()])?;
        moves::take_along(&image, axis, &picks)
    })
}

fn bilinear(call: &mut Call) -> Res<Tensor> {
    let shift = if call.flag("half_pixel_centers") { 0.5 } else { 0.0 };
    let blends = |axis| {
        let (sources, last) = sources(call, axis)?;
        let sides = |at: f32| ((at as usize).min(last), (at.ceil() as usize).min(last), at - at.floor());
        Ok::<Vec<_>, Fault>(sources.map(|at| sides(at - shift)).collect())
    };
    let rows = blends(1)?;
    let columns = blends(2)?;
    let all = call.numbers::<f32>(0)?;
    let dims = call.tensor(0)?.dims();
    let depth = dims[3];
    let width = columns.len() * depth;
    let mut out = vec![0.0; call.count()?];
    call.machine.afford_tensor(DType::FLOAT, &[call.threads(8 * out.len()), 2, width])?;
    call.in_blocks(&mut out, width, 8, &|first, out| {
        // Each input row is stretched once, and kept while the output rows lie next to it.
        let mut stretched = [(usize::MAX, vec![0.0; width]), (usize::MAX, vec![0.0; width])];
        vectorized(
            #[inline(always)]
            || {
                for (row, out) in (first..).zip(out.chunks_mut(width)) {
                    let (top, bottom, down) = rows[row % rows.len()];
                    let wanted = [top, bottom].map(|y| row / rows.len() * dims[1] + y);
                    if stretched[0].0 != wanted[0] {
                        stretched.swap(0, 1);
                    }
                    for ((held, line), y) in
                        stretched.iter_mut().zip(wanted).filter(|((held, _), y)| held != y)
                    {
                        let pixel = |x: usize| &all[(y * dims[2] + x) * depth..][..depth];
                        for (out, &(left, right, across)) in line.chunks_mut(depth).zip(&columns) {
                            blend(pixel(left), pixel(right), across, out);
                        }
                        *held = y;
                    }
                    blend(&stretched[0].1, &stretched[1].1, down, out);
                }
            },
        );
        Ok(())
    })?;
    call.finish(out)
}

/// Writes what lies `part` of the way from each element of `from` to that of `to`.
#[inline(always)]
fn blend(from: &[f32], to: &[f32], part: f32, out: &mut [f32]) {
    out.iter_mut().zip(from).zip(to).for_each(|((out, a), b)| *out = a + (b - a) * part);
}

/// The area that two boxes share, as a part of the area that they cover.
fn overlap(a: &[f32], b: &[f32]) -> f32 {
    let span = |corners: &[f32], axis: usize| {
        (corners[axis].min(corners[axis + 2]), corners[axis].max(corners[axis + 2]))
    };
    let shared = |a, b| {
        (0..2)
            .map(|axis| {
                (span(a, axis).1.min(span(b, axis).1) - span(a, axis).0.max(span(b, axis).0)).max(0.0)
            })
            .product::<f32>()
    };
    if shared(a, a) <= 0.0 || shared(b, b) <= 0.0 {
        0.0
    } else {
        shared(a, b) / (shared(a, a) + shared(b, b) - shared(a, b))
    }
}

/// The best boxes that score above `least` and overlap no better one by more than `limit`.
fn select_boxes<'a>(
    call: &Call,
    scores: &[f32],
    corners: &dyn Fn(usize) -> &'a [f32],
    most: usize,
    [limit, least]: [f32; 2],
) -> Res<Vec<usize>> {
    let mut order: Vec<_> = (0..scores.len()).filter(|&at| scores[at] > least).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    let mut kept: Vec<usize> = Vec::new();
    for at in order {
        call.machine.task.advance(0)?;
        if kept.len() < most && kept.iter().all(|&other| overlap(corners(at), corners(other)) <= limit) {
            kept.push(at);
        }
    }
    Ok(kept)
}

fn suppress_by_class(call: &mut Call) -> Res<Vec<Value>> {
    let boxes = call.numbers::<f32>(0)?;
    let scores = call.numbers::<f32>(1)?;
    let dims = call.dims_of(1)?;
    let (&[batch, count, classes], given) = (call.tensor(1)?.dims(), call.tensor(0)?.dims()) else {
        return Err(Fault::Unknown);
    };
    ensure_runs!(
        given == [batch, count, 1, 4] || given == [batch, count, classes, 4],
        "there must be one box for each row of scores, or one for each score"
    );
    let most = moves::checked(call.scalar(2)?, 1 << 31)?;
    let limits = [call.scalar(4)?, call.scalar(5)?];
    let mut columns = [const { Vec::new() }; 3];
    let mut valid = Vec::new();
    let bound = |side: &f32| if call.flag("clip_boxes") { side.clamp(0.0, 1.0) } else { *side };
    for image in 0..batch {
        let corners = |at, class| &boxes[((image * count + at) * given[2] + class % given[2]) * 4..][..4];
        let mut found = Vec::new();
        for class in 0..if count == 0 { 0 } else { classes } {
            let own: Vec<_> = (0..count).map(|at| scores[(image * count + at) * classes + class]).collect();
            let kept = select_boxes(call, &own, &|at| corners(at, class), most, limits)?;
            found.extend(kept.into_iter().map(|at| (corners(at, class), own[at], class)));
        }
        found.sort_by(|a, b| b.1.total_cmp(&a.1));
        valid.push(found.len().min(dims[1]) as i32);
        for at in 0..dims[1] {
            let (corners, score, class) = found.get(at).copied().unwrap_or((&[0.0; 4], 0.0, 0));
            columns[0].extend(corners.iter().map(bound));
            columns[1].push(score);
            columns[2].push(class as f32);
        }
    }
    let column = |(index, all)| Ok(Tensor::from_vec(call.dims_of(index)?, all)?.into());
    columns.into_iter().enumerate().map(column).chain([Ok(Tensor::new(valid)?.into())]).collect()
}

fn suppress(call: &mut Call) -> Res<Vec<Value>> {
    let optional =
        |index: usize, default: f32| if index < call.inputs.len() { call.scalar(index) } else { Ok(default) };
    let boxes = call.numbers::<f32>(0)?;
    let scores = call.numbers::<f32>(1)?;
    let most = moves::checked(call.scalar(2)?, 1 << 31)?;
    let limit = optional(3, call.attrs.float("iou_threshold").unwrap_or(0.5))?;
    let least = optional(4, f32::MIN)?;
    ensure_runs!(optional(5, 0.0)? == 0.0, "there is no kernel for soft suppression");
    let mut kept = select_boxes(call, &scores, &|at| &boxes[at * 4..], most, [limit, least])?;
    let valid = kept.len();
    let count = if call.flag("pad_to_max_output_size") { most } else { kept.len() };
    let indexes = (0..count).map(|at| kept.get(at).map_or(0, |&index| index as i32)).collect();
    let mut outputs = vec![Tensor::from_vec([count], indexes)?.into()];
    kept.resize(count, moves::NOTHING);
    outputs.extend(
        (call.outputs.len() > 2)
            .then(|| moves::take(call.tensor(1)?, &kept, 1, vec![count]))
            .transpose()?
            .map(Value::from),
    );
    outputs.extend((call.outputs.len() > 1).then_some(Tensor::new(valid as i32)?.into()));
    Ok(outputs)
}
