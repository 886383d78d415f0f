use super::depthwise::Stretch;
use super::gemm::{Rows, Weights, product};
use super::*;

/// Small whole numbers, whose sums are exact in every type.
fn numbers<T: Number>(random: &mut fastrand::Rng, count: usize) -> Vec<T> {
    (0..count).map(|_| T::from_int(random.i64(-4..5))).collect()
}

fn tail(channels: usize) -> Tail {
    let terms = |channel: usize| [(channel % 3) as f32, channel as f32];
    Tail::new(channels).then(&terms).unwrap().clamped(-20.0, 30.0).unwrap()
}

fn finished(sum: f64, channel: usize) -> f64 {
    (sum * (channel % 3) as f64 + channel as f64).clamp(-20.0, 30.0)
}

fn products_are_exact<T: Number>() {
    let random = &mut fastrand::Rng::with_seed(1);
    for _ in 0..120 {
        let [count, run, columns, groups] = [15, 5, 40, 3].map(|most| random.usize(1..=most));
        let parts = [0, 20];
        let depth = 2 * run;
        let steps = if random.bool() { [columns, groups * columns, 1] } else { [depth * columns, 1, depth] };
        let weights = Weights { groups, depth, columns, steps };
        let right = numbers::<T>(random, groups * depth * columns);
        let all = numbers::<T>(random, 7 * count + 40);
        let starts: Vec<_> = (0..count).map(|row| 7 * row).collect();
        let panels: Vec<_> = (0..weights.panels()).map(|index| weights.panel(&right, index)).collect();
        let tail = (T::IS_F32 && random.bool()).then(|| tail(groups * columns));

        let mut out = vec![T::ZERO; count * groups * columns];
        product(Rows { all: &all, starts: &starts, parts: &parts, run }, &panels, tail.as_ref(), &mut out);

        for (at, found) in out.iter().enumerate() {
            let channel = at % (groups * columns);
            let group = channel / columns;
            let term = |inner: usize| {
                let x = all[starts[at / (groups * columns)] + parts[inner / run] + group * run + inner % run];
                x.real() * right[group * steps[0] + inner * steps[1] + channel % columns * steps[2]].real()
            };
            let sum = (0..depth).map(term).sum();
            assert_eq!(
                found.real(),
                if tail.is_some() { finished(sum, channel) } else { sum },
                "{weights:?}"
            );
        }
    }
}

#[test]
fn products_of_every_ragged_size_are_exact() {
    products_are_exact::<f32>();
    products_are_exact::<f64>();
    products_are_exact::<i64>();
}

#[test]
fn depthwise_sums_of_every_ragged_size_are_exact() {
    let random = &mut fastrand::Rng::with_seed(2);
    for _ in 0..100 {
        let [pixels, depth, copies, stride] = [10, 70, 2, 2].map(|most| random.usize(1..=most));
        let made = depth * copies;
        let taps = [(0, 1), (2, 3)];
        let input = numbers::<f32>(random, (4 + (pixels - 1) * stride) * depth);
        let filter = numbers::<f32>(random, 3 * made);
        let tail = Some(&tail(made));

        let mut out = vec![0.0; pixels * made];
        Stretch { input: &input, filter: &filter, taps: &taps, stride, depth, made, tail, out: &mut out }
            .fill();

        for (at, &found) in out.iter().enumerate() {
            let channel = at % made;
            let term = |&(tap, from): &(usize, usize)| {
                input[(from + at / made * stride) * depth + channel / copies] * filter[tap * made + channel]
            };
            assert_eq!(f64::from(found), finished(taps.iter().map(term).sum::<f32>().into(), channel));
        }
    }
}

#[test]
fn a_tail_keeps_a_nan() {
    let panels = [Weights::matrix(1, 1, false).panel(&[1f32], 0)];
    let mut out = [0.0];
    let tail = Tail::new(1).clamped(0.0, 6.0);
    product(Rows { all: &[f32::NAN], starts: &[0], parts: &[0], run: 1 }, &panels, tail.as_ref(), &mut out);
    assert!(out[0].is_nan());
}

#[test]
fn a_tail_takes_nothing_after_its_clamp_and_no_infinity() {
    assert!(tail(2).then(&|_| [1.0, 0.0]).is_none());
    assert!(Tail::new(2).then(&|_| [f32::INFINITY, 0.0]).is_none());
}

#[test]
fn functions_of_floats_agree_with_those_of_doubles() {
    let special = [0.0, -0.0, 1e-20, -1e-6, 200.0, -200.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let all: Vec<f32> = (-900..900).map(|step| step as f32 / 101.0).chain(special).collect();
    for (index, function) in
        [math::EXP, math::SIGMOID, math::TANH, math::ERF, math::ERFC].into_iter().enumerate()
    {
        let mut found = all.clone();
        let mut exact: Vec<f64> = all.iter().map(|&x| x.into()).collect();
        function.apply(&mut found);
        function.apply(&mut exact);
        for ((x, found), exact) in all.iter().zip(found).zip(exact) {
            let exact = exact as f32;
            let is_close = match exact.is_normal() {
                true => (found / exact - 1.0).abs() < 5e-7 + 6e-8 * x.abs().min(9.0).powi(2),
                false => found.to_bits() == exact.to_bits() || found.is_nan() && exact.is_nan(),
            };
            assert!(is_close, "function {index} of {x} is {exact}, not {found}");
        }
    }
}
