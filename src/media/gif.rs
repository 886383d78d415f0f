//! GIF files.

use gif::{ColorOutput, DecodeOptions};

use super::{FileType, MediaError, Picture, Result, Wanted, damaged};

/// Each frame is drawn over the one before it, and the first over black.
pub(super) fn decode(bytes: &[u8], wanted: Wanted) -> Result<Picture> {
    if let Some(channels) = wanted.channels.filter(|&channels| channels != 3) {
        return Err(MediaError::Unsupported(format!("a GIF file gives 3 channels, not {channels}")));
    }
    let invalid = |error| damaged(FileType::Gif, error);
    let mut options = DecodeOptions::new();
    options.set_color_output(ColorOutput::RGBA);
    options.check_frame_consistency(true);
    let mut decoder = options.read_info(bytes).map_err(invalid)?;
    let height = usize::from(decoder.height());
    let width = usize::from(decoder.width());
    wanted.afford(1, height, width)?;

    let mut canvas = vec![[0; 3]; height * width];
    let mut pixels = Vec::new();
    let mut frames = 0;
    while (frames == 0 || wanted.all_frames)
        && let Some(frame) = decoder.next_frame_info().map_err(invalid)?
    {
        frames += 1;
        wanted.afford(frames, height, width)?;
        let corner = usize::from(frame.top) * width + usize::from(frame.left);
        let across = usize::from(frame.width);
        let mut drawn = vec![0; decoder.buffer_size()];
        decoder.read_into_buffer(&mut drawn).map_err(invalid)?;
        for (at, &[red, green, blue, alpha]) in drawn.as_chunks().0.iter().enumerate() {
            let place = canvas.get_mut(corner + at / across * width + at % across);
            if let Some(pixel) = place.filter(|_| alpha > 0) {
                *pixel = [red, green, blue];
            }
        }
        pixels.extend(canvas.as_flattened());
    }
    if pixels.is_empty() {
        return Err(damaged(FileType::Gif, "it has no pixels"));
    }
    Ok(Picture::of_bytes([frames, height, width, 3], &pixels))
}
