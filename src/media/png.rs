//! PNG files.

use std::io::Cursor;

use png::{BitDepth, ColorType, Decoder, Encoder, Limits, Transformations};

use super::{FileType, Picture, Result, Wanted, damaged};

pub(super) fn decode(bytes: &[u8], wanted: Wanted) -> Result<Picture> {
    let invalid = |error| damaged(FileType::Png, error);
    let limits = Limits { bytes: wanted.most_bytes.try_into().unwrap_or(usize::MAX) };
    let mut decoder = Decoder::new_with_limits(Cursor::new(bytes), limits);
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let header = decoder.read_header_info().map_err(invalid)?;
    let stored = header.color_type;
    let bits = header.bit_depth as u8;
    wanted.afford(1, header.height as usize, header.width as usize)?;

    let mut reader = decoder.read_info().map_err(invalid)?;
    let mut pixels = vec![0; reader.output_buffer_size().unwrap_or(0)];
    let frame = reader.next_frame(&mut pixels).map_err(invalid)?;
    pixels.truncate(frame.buffer_size());
    let dims = [1, frame.height as usize, frame.width as usize, frame.color_type.samples()];
    let picture = if frame.bit_depth == BitDepth::Sixteen {
        let samples = pixels.as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair)).collect();
        Picture { dims, samples, is_deep: true }
    } else {
        Picture::of_bytes(dims, &pixels)
    };
    if wanted.channels == Some(4) && bits < 8 && dims[3] % 2 == 1 {
        // TensorFlow adds an alpha that is full only for the file's own depth.
        let mut picture = picture.with_channels(4);
        picture.samples.chunks_mut(4).for_each(|pixel| pixel[3] = (1 << bits) - 1);
        return Ok(picture);
    }
    // One colour that stands for "transparent" makes no channel of its own.
    Ok(if stored == ColorType::Indexed { picture } else { picture.with_channels(stored.samples()) })
}

/// A PNG file that is mid-grey all over, with 1 to 4 channels. `None` if it would have no pixels.
pub fn grey_png(height: u16, width: u16, channels: usize) -> Option<Vec<u8>> {
    let colours = [ColorType::Grayscale, ColorType::GrayscaleAlpha, ColorType::Rgb, ColorType::Rgba];
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, width.into(), height.into());
    encoder.set_color(*colours.get(channels.checked_sub(1)?)?);
    let mut writer = encoder.write_header().ok()?;
    writer.write_image_data(&vec![128; usize::from(height) * usize::from(width) * channels]).ok()?;
    writer.finish().ok()?;
    Some(file)
}
