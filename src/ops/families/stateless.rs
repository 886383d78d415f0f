//! Random tensors that follow from their inputs, by the Philox 4x32-10 generator as in TensorFlow.

use super::prelude::*;
use super::random::fraction_bits;

/// How the `alg` input names Philox, and leaves the choice open.
const PHILOX: i32 = 1;
const ANY: i32 = 3;

pub static ROWS: &[Row] = &[
    like(
        "StatelessRandomUniform StatelessRandomNormal StatelessRandomUniformV2 StatelessRandomNormalV2",
        "-> #0",
    )
    .run(draw),
    like("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", "-> [1] [2] []").run_many(|call| {
        let (key, counter) = scramble(call, 0)?;
        let outputs = [
            Tensor::new([key])?,
            Tensor::new([counter as u64, (counter >> 64) as u64])?,
            Tensor::new(PHILOX)?,
        ];
        Ok(outputs.into_iter().take(call.outputs.len()).map(Value::from).collect())
    }),
    like("StatelessRandomGetAlg", "-> []").run(|_| Ok(Tensor::new(PHILOX)?)),
];

fn philox(key: u64, counter: u128) -> [u32; 4] {
    let mut key = [key as u32, (key >> 32) as u32];
    let mut words = [0, 32, 64, 96].map(|shift| (counter >> shift) as u32);
    for _ in 0..10 {
        let a = u64::from(words[0]) * 0xd251_1f53;
        let b = u64::from(words[2]) * 0xcd9e_8d57;
        words =
            [(b >> 32) as u32 ^ words[1] ^ key[0], b as u32, (a >> 32) as u32 ^ words[3] ^ key[1], a as u32];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    words
}

/// The key and the counter that a seed stands for.
fn scramble(call: &Call, index: usize) -> Res<(u64, u128)> {
    let [low, high] = call.ints(index)?[..] else { return Err(invalid("seed must have shape [2]")) };
    let [a, b, c, d] =
        philox(0x0246_1e29_3ec8_f720, u128::from(low as u64) | (high as u128) << 64).map(u64::from);
    Ok((a | b << 32, u128::from(c | d << 32) << 64))
}

fn draw(call: &mut Call) -> Res<Tensor> {
    let (key, counter) = if call.op.ends_with("V2") {
        ensure_runs!(
            matches!(call.scalar::<i64>(3)? as i32, PHILOX | ANY),
            "there is a kernel for Philox alone"
        );
        match (call.tensor(1)?.as_slice::<u64>(), call.tensor(2)?.as_slice::<u64>()) {
            (Some(&[key]), Some(&[low, high, ..])) => (key, u128::from(low) | u128::from(high) << 64),
            _ => return Err(invalid("key must have one element, and counter two")),
        }
    } else {
        scramble(call, 1)?
    };
    let is_normal = call.op.contains("Normal");
    let own = fraction_bits(call.dtype());
    let bits = if is_normal { own.max(fraction_bits(DType::FLOAT)) } else { own };
    let mut words = (0..).flat_map(|block| philox(key, counter.wrapping_add(block)));
    let mut uniform = || {
        let joined =
            words.by_ref().take(bits.div_ceil(32) as usize).fold(0, |high, low| high << 32 | u64::from(low));
        (joined % (1 << bits)) as f64 / (1u64 << bits) as f64
    };
    let pair = || match [uniform(), uniform()] {
        [radius, turn] if is_normal => {
            let (sine, cosine) = (std::f64::consts::TAU * turn).sin_cos();
            [sine, cosine].map(|part| part * (-2.0 * radius.max(1e-7).ln()).sqrt())
        }
        both => both,
    };
    call.finish(std::iter::repeat_with(pair).flatten().take(call.count()?).collect())
}
