//! The inner loops of the heavy kernels, on plain slices. Those for `f32` use the widest vector
//! instructions that the processor turns out to have.

#![expect(clippy::needless_range_loop, reason = "see `Sums`")]

pub mod depthwise;
pub mod gemm;
pub mod math;

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};

use super::number::Number;

/// The most floats in one vector, on any processor.
const MOST_LANES: usize = 16;

/// Sums in registers. They stay there only while every loop over them has a fixed length.
type Sums<I, const ROWS: usize, const VECTORS: usize> = [[<I as Isa>::F32; VECTORS]; ROWS];

/// Combines each element of `out` with that of `other`. Unlike the compiler's own loops, this one has
/// little to set up, so it suits runs as short as a pixel's channels.
#[inline(always)]
pub fn combine<T: Copy>(out: &mut [T], other: &[T], apply: impl Fn(T, T) -> T) {
    let (other, others_rest) = other[..out.len()].as_chunks::<8>();
    let (out, rest) = out.as_chunks_mut::<8>();
    for (out, &other) in out.iter_mut().zip(other) {
        let mut own = *out;
        for lane in 0..8 {
            own[lane] = apply(own[lane], other[lane]);
        }
        // Otherwise the compiler would vectorize across the chunks.
        *std::hint::black_box(out) = own;
    }
    rest.iter_mut().zip(others_rest).for_each(|(x, &y)| *x = apply(*x, y));
}

/// Runs `work` where the compiler may use this processor's vectors. It must be `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    struct Work<F>(F);
    impl<R, F: FnOnce() -> R> SimdOp for Work<F> {
        type Output = R;
        #[inline(always)]
        fn eval<I: Isa>(self, _: I) -> R {
            self.0()
        }
    }
    Work(work).dispatch()
}

/// The floats in one of this processor's vectors.
fn lanes() -> usize {
    struct Lanes;
    impl SimdOp for Lanes {
        type Output = usize;
        fn eval<I: Isa>(self, isa: I) -> usize {
            isa.f32().len()
        }
    }
    Lanes.dispatch()
}

/// What is done to each sum of a product before it is stored: a scale and a shift for each channel, then
/// a clamp. A bias, a batch norm and a ReLU all come to this.
#[derive(Debug, Clone)]
pub struct Tail {
    /// These run on past the last channel, so that a whole vector can be read at any channel.
    scale: Vec<f32>,
    shift: Vec<f32>,
    range: Option<[f32; 2]>,
}

impl Tail {
    /// The tail that changes nothing.
    pub fn new(channels: usize) -> Self {
        let len = channels + 2 * MOST_LANES;
        Self { scale: vec![1.0; len], shift: vec![-0.0; len], range: None }
    }

    /// This tail, followed by a product and a sum that `terms` gives for each channel. `None` where one
    /// scale and one shift could give another result.
    pub fn then(&self, terms: &dyn Fn(usize) -> [f32; 2]) -> Option<Self> {
        let mut next = self.range.is_none().then(|| self.clone())?;
        for channel in 0..self.scale.len() - 2 * MOST_LANES {
            let [factor, offset] = terms(channel);
            next.scale[channel] *= factor;
            next.shift[channel] = next.shift[channel] * factor + offset;
        }
        next.scale.iter().chain(&next.shift).all(|term| term.is_finite()).then_some(next)
    }

    /// This tail, followed by a clamp.
    pub fn clamped(&self, low: f32, high: f32) -> Option<Self> {
        self.range.is_none().then(|| Self { range: Some([low, high]), ..self.clone() })
    }

    /// Finishes rows of sums whose channels begin at `first`. A NaN stays one.
    #[inline(always)]
    fn apply<I: Isa, const ROWS: usize, const VECTORS: usize>(
        &self,
        isa: I,
        mut sums: Sums<I, ROWS, VECTORS>,
        first: usize,
    ) -> Sums<I, ROWS, VECTORS> {
        let ops = isa.f32();
        let scale = ops.load_many::<VECTORS>(&self.scale[first..]);
        let shift = ops.load_many::<VECTORS>(&self.shift[first..]);
        let [low, high] = self.range.unwrap_or([f32::NEG_INFINITY, f32::INFINITY]);
        let low = ops.splat(low);
        let high = ops.splat(high);
        for row in 0..ROWS {
            for index in 0..VECTORS {
                let all = ops.mul_add(sums[row][index], scale[index], shift[index]);
                // Only AVX is sure to take the second operand where one is NaN.
                sums[row][index] = match cfg!(target_arch = "x86_64") && ops.len() > 4 {
                    true => ops.min(high, ops.max(low, all)),
                    false => ops.select(high, ops.select(low, all, ops.lt(all, low)), ops.gt(all, high)),
                };
            }
        }
        sums
    }
}

/// The elements, if they are `f32`.
fn floats<T: Number>(all: &[T]) -> Option<&[f32]> {
    T::IS_F32.then(|| bytemuck::cast_slice(all))
}

pub fn floats_mut<T: Number>(all: &mut [T]) -> Option<&mut [f32]> {
    T::IS_F32.then(|| bytemuck::cast_slice_mut(all))
}

/// Writes rows of sums, `stride` apart.
#[inline(always)]
fn store<I: Isa, const ROWS: usize, const VECTORS: usize>(
    isa: I,
    sums: Sums<I, ROWS, VECTORS>,
    out: &mut [f32],
    stride: usize,
) {
    let ops = isa.f32();
    for row in 0..ROWS {
        let out = &mut out[row * stride..row * stride + VECTORS * ops.len()];
        for index in 0..VECTORS {
            ops.store(sums[row][index], &mut out[index * ops.len()..]);
        }
    }
}

#[cfg(test)]
mod tests;
