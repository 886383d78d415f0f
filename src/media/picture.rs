//! Decoded pixels.

use super::{Result, allowed};

/// The most that a pixel takes on its way through a decoder and into a tensor of floats.
const BYTES_PER_PIXEL: usize = 32;

/// How a picture is to be decoded.
#[derive(Debug, Clone, Copy)]
pub struct Wanted {
    /// From 1 to 4; `None` for as many as the file has.
    pub channels: Option<usize>,
    /// A JPEG file is made smaller by this factor: 1, 2, 4 or 8.
    pub ratio: usize,
    /// Whether a GIF file gives more than its first frame.
    pub all_frames: bool,
    pub most_bytes: u64,
}

impl Wanted {
    /// The first frame at its full size.
    pub fn still(channels: Option<usize>, most_bytes: u64) -> Self {
        Self { channels, ratio: 1, all_frames: false, most_bytes }
    }

    /// Fails unless there is room for this many pixels.
    pub(super) fn afford(self, frames: usize, height: usize, width: usize) -> Result<()> {
        allowed(&[frames, height, width, BYTES_PER_PIXEL], self.most_bytes).map(drop)
    }
}

/// Pixels in rows from the top. The channels are grey or red, green and blue, and then perhaps alpha.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Picture {
    /// Frames, height, width and channels.
    pub dims: [usize; 4],
    pub samples: Vec<u16>,
    /// Whether a sample has 16 bits, not 8.
    pub is_deep: bool,
}

impl Picture {
    pub(super) fn of_bytes(dims: [usize; 4], bytes: &[u8]) -> Self {
        Self { dims, samples: bytes.iter().map(|&byte| byte.into()).collect(), is_deep: false }
    }

    /// The value of white.
    pub fn brightest(&self) -> u16 {
        if self.is_deep { u16::MAX } else { u8::MAX.into() }
    }

    /// The same picture with 16 bits to a sample, or with 8.
    pub fn with_depth(mut self, is_deep: bool) -> Self {
        match (self.is_deep, is_deep) {
            (true, false) => self.samples.iter_mut().for_each(|sample| *sample >>= 8),
            (false, true) => self.samples.iter_mut().for_each(|sample| *sample *= 257),
            _ => {}
        }
        Self { is_deep, ..self }
    }

    pub fn with_channels(self, wanted: usize) -> Self {
        let [frames, height, width, channels] = self.dims;
        if channels == wanted {
            return self;
        }
        let mut samples = Vec::with_capacity(frames * height * width * wanted);
        for pixel in self.samples.chunks(channels) {
            match (pixel, wanted) {
                ([grey] | [grey, _], 1 | 2) => samples.push(*grey),
                ([grey] | [grey, _], _) => samples.extend([*grey; 3]),
                (colour, 1 | 2) => samples.push(self.brightness(colour)),
                (colour, _) => samples.extend(&colour[..3]),
            }
            if wanted.is_multiple_of(2) {
                samples.push(if channels.is_multiple_of(2) { pixel[channels - 1] } else { self.brightest() });
            }
        }
        Self { dims: [frames, height, width, wanted], samples, is_deep: self.is_deep }
    }

    /// With the weights and the rounding of libpng.
    fn brightness(&self, colour: &[u16]) -> u16 {
        const WEIGHTS: [u32; 3] = [9797, 19234, 3737];
        let sum: u32 = colour.iter().zip(WEIGHTS).map(|(&sample, weight)| u32::from(sample) * weight).sum();
        ((sum + if self.is_deep { 1 << 14 } else { 0 }) >> 15) as u16
    }
}
