//! WAV files of 16-bit samples, the only kind that TensorFlow reads.

use super::{FileType, MediaError, Result, damaged};

const PCM: u16 = 1;
const BITS: u16 = 16;

/// A sound, whose samples stay in the file's bytes.
#[derive(Debug, Clone, Copy)]
pub struct Sound<'a> {
    /// Samples a second.
    pub rate: u32,
    pub channels: usize,
    samples: &'a [[u8; 2]],
}

impl<'a> Sound<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let invalid = |reason: &str| damaged(FileType::Wav, reason);
        if FileType::of(bytes) != Some(FileType::Wav) {
            return Err(invalid("it does not start with RIFF and WAVE"));
        }
        let mut format = None;
        let mut rest = &bytes[12..];
        while let Some((&[a, b, c, d, ref size @ ..], after)) = rest.split_first_chunk::<8>() {
            let size = u32::from_le_bytes(*size) as usize;
            let body = after.get(..size).ok_or_else(|| invalid("it is cut short"))?;
            match &[a, b, c, d] {
                b"fmt " => format = body.first_chunk(),
                b"data" => return Self::new(format.ok_or_else(|| invalid("it states no format"))?, body),
                _ => {}
            }
            rest = after.get(size.next_multiple_of(2)..).unwrap_or_default();
        }
        Err(invalid("it has no data chunk"))
    }

    fn new(format: &[u8; 16], data: &'a [u8]) -> Result<Self> {
        let short = |at: usize| u16::from_le_bytes([format[at], format[at + 1]]);
        let [encoding, channels, bits] = [0, 2, 14].map(short);
        if encoding != PCM || bits != BITS {
            return Err(MediaError::Unsupported(format!(
                "TensorFlow reads only 16-bit PCM WAV files, and this has {bits} bits in encoding {encoding}"
            )));
        }
        if channels == 0 {
            return Err(damaged(FileType::Wav, "it has no channels"));
        }
        let rate = u32::from(short(4)) | u32::from(short(6)) << 16;
        Ok(Self { rate, channels: channels.into(), samples: data.as_chunks().0 })
    }

    /// The number of samples in each channel.
    pub fn length(&self) -> usize {
        self.samples.len() / self.channels
    }

    /// From -1 to 1. Past the end there is silence, and the last channel stands for any further ones.
    pub fn sample(&self, time: usize, channel: usize) -> f32 {
        if time >= self.length() {
            return 0.0;
        }
        let bytes = self.samples[time * self.channels + channel.min(self.channels - 1)];
        f32::from(i16::from_le_bytes(bytes)) / 32768.0
    }
}

/// A file with one channel that holds a quiet tone, since silence makes many models take the log of zero.
pub fn tone(length: u16, rate: u32) -> Vec<u8> {
    let size = u32::from(length) * 2;
    let header: [&[u8]; 12] = [
        b"RIFF",
        &(size + 36).to_le_bytes(),
        b"WAVEfmt ",
        &16u32.to_le_bytes(),
        &PCM.to_le_bytes(),
        &1u16.to_le_bytes(),
        &rate.to_le_bytes(),
        &(rate * 2).to_le_bytes(),
        &2u16.to_le_bytes(),
        &BITS.to_le_bytes(),
        b"data",
        &size.to_le_bytes(),
    ];
    let sample = |time: u16| ((f32::from(time) * 0.17).sin() * 3000.0) as i16;
    header.concat().into_iter().chain((0..length).flat_map(|time| sample(time).to_le_bytes())).collect()
}
