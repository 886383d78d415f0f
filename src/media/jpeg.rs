//! JPEG files.

use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, JpegScale};

use super::{FileType, MediaError, Picture, Result, Wanted, damaged};

type Decoder<'a> = JpegDecoder<ZCursor<&'a [u8]>>;

/// A decoder that has read the headers, with the height, width and channels that they state.
fn open(bytes: &[u8]) -> Result<(Decoder<'_>, [usize; 3])> {
    let longest = u16::MAX.into();
    let options = DecoderOptions::default().set_max_width(longest).set_max_height(longest);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers().map_err(|error| damaged(FileType::Jpeg, error))?;
    let info = decoder.info().ok_or_else(|| damaged(FileType::Jpeg, "it has no frame"))?;
    Ok((decoder, [info.height.into(), info.width.into(), info.components.into()]))
}

/// The height, width and channels of a JPEG file, without decoding it.
pub fn jpeg_dims(bytes: &[u8]) -> Result<[usize; 3]> {
    Ok(open(bytes)?.1)
}

pub(super) fn decode(bytes: &[u8], wanted: Wanted) -> Result<Picture> {
    let (mut decoder, [height, width, own]) = open(bytes)?;
    // A decoder works in whole blocks.
    wanted.afford(1, height.next_multiple_of(16), width.next_multiple_of(16))?;
    let channels = wanted.channels.unwrap_or(own.min(3));
    if !matches!((own, channels), (_, 3) | (1..=3, 1)) {
        return Err(MediaError::Unsupported(format!("this JPEG file cannot give {channels} channels")));
    }
    let scale = match wanted.ratio {
        1 => None,
        2 => Some(JpegScale::Half),
        4 => Some(JpegScale::Quarter),
        8 => Some(JpegScale::Eighth),
        ratio => return Err(MediaError::Unsupported(format!("ratio must be 1, 2, 4 or 8, not {ratio}"))),
    };
    let has_brightness = matches!(decoder.input_colorspace(), Some(ColorSpace::YCbCr | ColorSpace::Luma));
    let is_grey = own == 1 || channels == 1 && has_brightness;
    let colours = if is_grey { ColorSpace::Luma } else { ColorSpace::RGB };
    // Without the strict mode, a file that is cut short would be filled in with grey.
    let options =
        decoder.options().jpeg_set_out_colorspace(colours).jpeg_set_scale(scale).set_strict_mode(true);
    decoder.set_options(options);
    let pixels = decoder.decode().map_err(|error| damaged(FileType::Jpeg, error))?;
    let dims = [1, height.div_ceil(wanted.ratio), width.div_ceil(wanted.ratio), colours.num_components()];
    if pixels.is_empty() || pixels.len() != dims.iter().product::<usize>() {
        return Err(damaged(FileType::Jpeg, "its pixels do not fill its frame"));
    }
    Ok(Picture::of_bytes(dims, &pixels))
}

/// A colour JPEG file that is mid-grey all over.
///
/// Every coefficient of such a picture is zero. So each Huffman table needs one code, of one bit, and
/// each block is two zero bits: no change in level, and the end of the block.
pub fn grey_jpeg(height: u16, width: u16) -> Vec<u8> {
    let mut file = vec![0xff, 0xd8];
    let mut segment = |marker: u8, parts: &[&[u8]]| {
        let body = parts.concat();
        file.extend([0xff, marker]);
        file.extend((body.len() as u16 + 2).to_be_bytes());
        file.extend(body);
    };
    let quantization = 0xdb;
    segment(quantization, &[&[0], &[1; 64]]);
    let frame = 0xc0;
    let components = [3, 1, 0x11, 0, 2, 0x11, 0, 3, 0x11, 0];
    segment(frame, &[&[8], &height.to_be_bytes(), &width.to_be_bytes(), &components]);
    let huffman = 0xc4;
    segment(huffman, &[&[0x00, 1], &[0; 16], &[0x10, 1], &[0; 16]]);
    let scan = 0xda;
    segment(scan, &[&[3, 1, 0, 2, 0, 3, 0], &[0, 63, 0]]);

    let bits = 2 * 3 * usize::from(height.div_ceil(8)) * usize::from(width.div_ceil(8));
    file.resize(file.len() + bits / 8, 0);
    file.extend((bits % 8 > 0).then_some(0xff >> (bits % 8)));
    file.extend([0xff, 0xd9]);
    file
}
