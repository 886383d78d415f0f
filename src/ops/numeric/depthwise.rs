//! Sums of neighbouring pixels, with a weight for each channel.

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, Simd, SimdOp};

use super::{Number, Tail, floats, floats_mut, store};

/// The pixels whose sums are held in registers at one time.
const TILE: usize = 4;

/// Output pixels, side by side, that all read the same taps of a filter.
pub struct Stretch<'a, T> {
    pub input: &'a [T],
    pub filter: &'a [T],
    /// Each tap's index in the filter, and the input pixel under it for the first output pixel.
    pub taps: &'a [(usize, usize)],
    /// How many input pixels the window moves by.
    pub stride: usize,
    /// The channels of the input and of the output.
    pub depth: usize,
    pub made: usize,
    pub tail: Option<&'a Tail>,
    /// All zeros at first.
    pub out: &'a mut [T],
}

impl<T: Number> Stretch<'_, T> {
    pub fn fill(mut self) {
        if T::IS_F32 { self.dispatch() } else { self.plain() }
    }

    fn plain(&mut self) {
        let copies = self.made / self.depth;
        for (pixel, out) in self.out.chunks_mut(self.made).enumerate() {
            for &(tap, from) in self.taps {
                let input = &self.input[(from + pixel * self.stride) * self.depth..];
                let weights = self.filter[tap * self.made..].chunks(copies);
                for ((sums, weights), x) in out.chunks_mut(copies).zip(weights).zip(input) {
                    sums.iter_mut().zip(weights).for_each(|(sum, &weight)| *sum = sum.plus(x.times(weight)));
                }
            }
        }
    }

    /// Fills `PIXELS` pixels from `first` on, two vectors of channels at a time.
    #[inline(always)]
    fn tile<I: Isa, const PIXELS: usize>(&mut self, isa: I, first: usize) {
        let ops = isa.f32();
        let width = 2 * ops.len();
        let depth = self.depth;
        let step = self.stride * depth;
        let input = &floats(self.input).unwrap_or_default()[first * step..];
        let filter = floats(self.filter).unwrap_or_default();
        let out = &mut floats_mut(self.out).unwrap_or_default()[first * depth..];
        for index in 0..depth.div_ceil(width) {
            // The last channels overlap those before them.
            let channel = (index * width).min(depth - width);
            let mut sums = [[ops.zero(); 2]; PIXELS];
            for &(tap, from) in self.taps {
                let weights = ops.load_many::<2>(&filter[tap * depth + channel..][..width]);
                let input = &input[from * depth + channel..];
                for (pixel, sums) in sums.iter_mut().enumerate() {
                    let all = ops.load_many::<2>(&input[pixel * step..pixel * step + width]);
                    sums[0] = ops.mul_add(all[0], weights[0], sums[0]);
                    sums[1] = ops.mul_add(all[1], weights[1], sums[1]);
                }
            }
            if let Some(tail) = self.tail {
                sums = tail.apply(isa, sums, channel);
            }
            store(isa, sums, &mut out[channel..], depth);
        }
    }
}

impl<T: Number> SimdOp for Stretch<'_, T> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(mut self, isa: I) {
        let ops = isa.f32();
        let pixels = self.out.len() / self.made;
        if self.made != self.depth || self.depth < 2 * ops.len() {
            self.plain();
            let Some((tail, out)) = self.tail.zip(floats_mut(self.out)) else { return };
            for pixel in out.chunks_mut(self.made) {
                for (index, sums) in pixel.chunks_mut(ops.len()).enumerate() {
                    let [[finished]] = tail.apply(isa, [[ops.load_pad(sums).0]], index * ops.len());
                    sums.copy_from_slice(&finished.to_array().as_ref()[..sums.len()]);
                }
            }
            return;
        }
        for tile in 0..pixels / TILE {
            self.tile::<I, TILE>(isa, tile * TILE);
        }
        for pixel in pixels - pixels % TILE..pixels {
            self.tile::<I, 1>(isa, pixel);
        }
    }
}
