//! BMP files. TensorFlow takes their rows as they lie, with no palette and no compression.

use super::{FileType, MediaError, Picture, Result, Wanted, damaged};

pub(super) fn decode(bytes: &[u8], wanted: Wanted) -> Result<Picture> {
    let cut_short = || damaged(FileType::Bmp, "it is cut short");
    let number = |at: usize| {
        let four = bytes.get(at..).and_then(<[u8]>::first_chunk).ok_or_else(cut_short)?;
        Ok(i32::from_le_bytes(*four))
    };
    let start = number(10)?;
    let width = number(18)?;
    // The rows run upward, unless the height is negative.
    let upward = number(22)?;
    let bits = number(28)? as u16;
    if start < 0 || width <= 0 || upward == 0 || !matches!(bits, 8 | 24 | 32) {
        return Err(damaged(FileType::Bmp, format!("it has {width} by {upward} pixels of {bits} bits")));
    }
    if let Some(channels @ ..3) = wanted.channels.filter(|&channels| channels != 1 || bits != 8) {
        return Err(MediaError::Unsupported(format!("this BMP file gives 3 or 4 channels, not {channels}")));
    }
    let dims @ [_, height, width, channels] =
        [1, upward.unsigned_abs() as usize, width as usize, usize::from(bits / 8)];
    wanted.afford(1, height, width)?;
    let stride = (width * channels).next_multiple_of(4);
    let rows =
        bytes.get(start as usize..).and_then(|rest| rest.get(..height * stride)).ok_or_else(cut_short)?;
    let mut pixels = Vec::with_capacity(height * width * channels);
    for row in 0..height {
        let row = if upward > 0 { height - 1 - row } else { row };
        pixels.extend_from_slice(&rows[row * stride..][..width * channels]);
    }
    if channels >= 3 {
        pixels.chunks_mut(channels).for_each(|blue_first| blue_first.swap(0, 2));
    }
    Ok(Picture::of_bytes(dims, &pixels))
}
