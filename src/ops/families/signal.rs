//! Audio and Fourier transforms.

use std::f64::consts::{PI, TAU};

use rustfft::num_complex::Complex64;
use rustfft::{FftDirection, FftPlanner};

use super::complex::{complex, finish};
use super::prelude::*;

/// The room that a transform's plan, its scratch space and the row in hand take, in rows.
const WORKING_ROWS: usize = 16;

pub static ROWS: &[Row] = &[
    like("FFT IFFT", "[A,n] -> [A,n]").run(transform),
    like("FFT2D IFFT2D", "[A,m,n] -> [A,m,n]"),
    like("FFT3D IFFT3D", "[A,l,m,n] -> [A,l,m,n]"),
    op("RFFT IRFFT", |site| real_transform(site, 1)).run(transform),
    op("RFFT2D IRFFT2D", |site| real_transform(site, 2)),
    op("RFFT3D IRFFT3D", |site| real_transform(site, 3)),
    like("EncodeWav", "[?,?] [] -> []"),
    op("AudioSpectrogram", |site| {
        let [samples, channels] = site.ranked(0)?;
        let window = site.attrs.int("window_size")?;
        let stride = site.attrs.int("stride")?;
        ensure_runs!((2..1 << 31).contains(&window) && stride > 0, "window_size and stride must be positive");
        let frames = ((samples - Known(window)).floor_div(Known(stride)) + Known(1)).max(Known(0));
        Ok(shape([channels, frames, Known((window as u64).next_power_of_two() as i64 / 2 + 1)]))
    })
    .run(spectrogram),
    like("Mfcc", "[c,t,?] [] -> [c,t,@dct_coefficient_count]").run(cepstrum),
];

fn real_transform(site: &Site, rank: usize) -> Res<Shape> {
    dims::at_least(site.shape(0), rank)?;
    dims::exactly(site.ranked::<1>(1)?[0], rank as i64)?;
    let mut out = Dims::from(site.dims(0)?);
    out.truncate(out.len() - rank);
    out.extend((0..rank).map(|axis| site.element(1, axis)));
    if let Some(last) = out.last_mut().filter(|_| site.op.starts_with('R')) {
        *last = match *last {
            Known(..=0) => *last,
            length if length.is_at_least(1) => length.floor_div(Known(2)) + Known(1),
            _ => Unknown,
        };
    }
    Ok(shape(out))
}

/// A transform along the last axis.
fn transform(call: &mut Call) -> Res<Tensor> {
    let last = |dims: &[usize]| dims.last().copied().unwrap_or(0);
    let given = last(call.tensor(0)?.dims());
    let kept = last(&call.dims()?);
    let length = if call.inputs.len() > 1 { moves::checked(call.scalar(1)?, 1 << 31)? } else { given };
    let read = if call.op == "IRFFT" { length / 2 + 1 } else { length };
    ensure_runs!(given >= read, "Input dimension must have length of at least {read} but got: {given}");
    let rows = call.count()? / kept;
    call.machine.afford_tensor(DType::COMPLEX128, &[rows * (given + kept) + WORKING_ROWS * length])?;
    let (direction, scale) = match call.op.starts_with('I') {
        true => (FftDirection::Inverse, length as f64),
        false => (FftDirection::Forward, 1.0),
    };
    let plan = FftPlanner::new().plan_fft(length, direction);
    let mut out = Vec::with_capacity(rows * kept);
    for row in complex(call.tensor(0)?)?.chunks(given) {
        call.machine.task.advance(0)?;
        // The spectrum of a real signal mirrors its first half.
        let mut row: Vec<_> =
            (0..length).map(|at| if at < read { row[at] } else { row[length - at].conj() }).collect();
        plan.process(&mut row);
        out.extend(row[..kept].iter().map(|z| z / scale));
    }
    finish(call, out.into_iter())
}

/// The magnitudes of each channel's frames under a Hann window.
fn spectrogram(call: &mut Call) -> Res<Tensor> {
    let samples = call.numbers::<f32>(0)?;
    let dims = call.dims()?;
    let size = call.attrs.int("window_size")? as usize;
    let stride = call.attrs.int("stride")? as usize;
    let length = size.next_power_of_two();
    let is_squared = call.flag("magnitude_squared");
    call.machine.afford_tensor(DType::COMPLEX128, &[WORKING_ROWS, length])?;
    let plan = FftPlanner::new().plan_fft_forward(length);
    let mut out = Vec::with_capacity(call.count()?);
    let window: Vec<_> = (0..size).map(|at| 0.5 - 0.5 * (TAU * at as f64 / size as f64).cos()).collect();
    for frame in 0..dims[0] * dims[1] {
        call.machine.task.advance(0)?;
        let own = samples[frame % dims[1] * stride * dims[0] + frame / dims[1]..].iter().step_by(dims[0]);
        let mut row: Vec<Complex64> =
            own.zip(&window).map(|(&x, weight)| (f64::from(x) * weight).into()).collect();
        row.resize(length, Complex64::ZERO);
        plan.process(&mut row);
        out.extend(row[..dims[2]].iter().map(|z| if is_squared { z.norm_sqr() } else { z.norm() } as f32));
    }
    call.finish(out)
}

/// The cosine transform of the log energies in triangular bands, spaced evenly on the mel scale.
fn cepstrum(call: &mut Call) -> Res<Tensor> {
    let bins = call.tensor(0)?.dims()[2];
    let kept = call.dims()?[2];
    let rate = call.scalar::<f64>(1)?;
    let bands = moves::checked(call.attrs.int("filterbank_channel_count")?, 1 << 16)?;
    let limit = |name| call.attrs.float(name).map(f64::from);
    let low = limit("lower_frequency_limit")?;
    let high = limit("upper_frequency_limit")?;
    ensure_runs!(bins > 1 && kept <= bands, "it needs two bins or more, and a band for each coefficient");
    let hertz = rate / 2.0 / (bins - 1) as f64;
    let mel = |hertz: f64| (hertz / 700.0).ln_1p();
    let first = (1.5 + low / hertz) as usize;
    let last = (high / hertz) as usize;
    ensure_runs!(
        rate > 0.0 && 0.0 <= low && low < high && last < bins,
        "the limits of {low} and {high} Hz do not suit a sample rate of {rate}"
    );
    let band_of =
        |bin: usize| (mel(bin as f64 * hertz) - mel(low)) / (mel(high) - mel(low)) * (bands + 1) as f64;
    let places: Vec<_> = (first..=last).map(band_of).collect();
    let mut out = Vec::new();
    for frame in call.numbers::<f32>(0)?.chunks(bins) {
        call.machine.task.advance(0)?;
        // The bands at both ends only catch what the others leave.
        let mut energies = vec![0.0; bands + 2];
        for (&power, place) in frame.iter().skip(first).zip(&places) {
            let below = (*place as usize).min(bands);
            let magnitude = f64::from(power).sqrt();
            let part = place - below as f64;
            energies[below] += magnitude * (1.0 - part);
            energies[below + 1] += magnitude * part;
        }
        energies.iter_mut().for_each(|energy| *energy = energy.larger(1e-12).ln());
        out.extend((0..kept).map(|wave| {
            let term = |band: usize| {
                energies[band + 1] * (PI * wave as f64 * (band as f64 + 0.5) / bands as f64).cos()
            };
            ((0..bands).map(term).sum::<f64>() * (2.0 / bands as f64).sqrt()) as f32
        }));
    }
    call.finish(out)
}
