//! Random tensors. They follow the run's seed, and so are not the numbers that TensorFlow would draw.

use super::prelude::*;

pub static ROWS: &[Row] = &[
    like("RandomUniform", "-> #0").run(|call| draw(call, below_one)).folds(Fold::Never),
    like("RandomStandardNormal", "-> #0")
        .run(|call| draw(call, |random, _| normal(random)))
        .folds(Fold::Never),
    like("TruncatedNormal", "-> #0")
        .run(|call| {
            draw(call, |random, _| {
                std::iter::repeat_with(|| normal(random)).find(|x| x.abs() < 2.0).unwrap_or(0.0)
            })
        })
        .folds(Fold::Never),
    like("RandomUniformInt", "_ [] [] -> #0")
        .run(|call| {
            let low = call.scalar::<i64>(1)?;
            let high = call.scalar::<i64>(2)?;
            ensure_runs!(low < high, "Need minval < maxval, got {low} >= {high}");
            let all = (0..call.count()?).map(|_| call.machine.random.i64(low..high)).collect();
            call.finish(all)
        })
        .folds(Fold::Never),
    like(
        "ParameterizedTruncatedNormal
         StatelessTruncatedNormal StatelessRandomUniformInt StatelessRandomUniformFullInt
         StatelessTruncatedNormalV2
         StatelessRandomUniformIntV2 StatelessRandomUniformFullIntV2 StatelessRandomGammaV2
         StatelessRandomPoisson StatelessRandomBinomial StatelessParameterizedTruncatedNormal",
        "-> #0",
    ),
    like(
        "StatefulUniform StatefulStandardNormalV2 StatefulTruncatedNormal StatefulUniformInt
         StatefulUniformFullInt",
        "-> #2",
    ),
    op("RandomGamma RandomPoisson RandomPoissonV2", |site| {
        Ok(dims::chain(&site.shape_from_value(0)?, site.shape(1)))
    }),
    like("Multinomial StatelessMultinomial", "[n,?] [] -> [n,#1]"),
    like("RandomShuffle", "A -> A"),
    like("RngReadAndSkip", "-> [3]"),
    like(
        "UniformCandidateSampler LogUniformCandidateSampler LearnedUnigramCandidateSampler
         AllCandidateSampler ThreadUnsafeUnigramCandidateSampler FixedUnigramCandidateSampler",
        "[n,?] -> [@num_sampled] [n,@num_true] [@num_sampled]",
    ),
    like("ComputeAccidentalHits", "-> [?]"),
];

fn draw(call: &mut Call, sample: fn(&mut fastrand::Rng, DType) -> f64) -> Res<Tensor> {
    let dtype = call.dtype();
    let all = (0..call.count()?).map(|_| sample(&mut call.machine.random, dtype)).collect();
    call.finish(all)
}

/// A uniform number from 0 up, on a grid so coarse that `dtype` does not round it to 1.
pub(crate) fn below_one(random: &mut fastrand::Rng, dtype: DType) -> f64 {
    let bits = fraction_bits(dtype);
    (random.u64(..) >> (64 - bits)) as f64 / (1u64 << bits) as f64
}

pub(super) fn fraction_bits(dtype: DType) -> u32 {
    match dtype {
        DType::BFLOAT16 => 7,
        DType::HALF => 10,
        DType::FLOAT => 23,
        _ => 52,
    }
}

/// By the Box-Muller transform.
fn normal(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}
