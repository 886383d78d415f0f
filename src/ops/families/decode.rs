//! Decoding image and sound files.

use super::prelude::*;
use super::text::strings;
use crate::media::wav::Sound;
use crate::media::{self, FileType, MediaError, Picture, Wanted};

pub static ROWS: &[Row] = &[
    op("DecodeJpeg DecodePng DecodeBmp DecodeAndCropJpeg", |site| {
        site.ranked::<0>(0).and_then(|_| decoded(site))
    })
    .run(image),
    like("DecodeGif", "[] -> [?,?,?,3]").run(image),
    op("DecodeImage", |site| match site.flag("expand_animations") {
        true => Err(Fault::Unknown),
        false => decoded(site),
    })
    .run(image),
    like("ExtractJpegShape", "[] -> [3]").run(|call| {
        let dims = media::jpeg_dims(file(call)?).map_err(|error| fault(call, error))?;
        call.finish(dims.map(|size| size as i64).into())
    }),
    each("DecodeWav", |site| {
        site.ranked::<0>(0)?;
        let desired = |name| site.attrs.int(name).map(|count| dims::unless_negative(Known(count)));
        site.set_from(
            0,
            [shape([desired("desired_samples")?, desired("desired_channels")?]), Shape::scalar()],
        );
        Ok(())
    })
    .run_many(sound),
];

fn decoded(site: &Site) -> Res<Shape> {
    Ok(shape([Unknown, Unknown, Some(site.attrs.int("channels")?).filter(|&channels| channels > 0).into()]))
}

fn file<'a>(call: &'a Call) -> Res<&'a [u8]> {
    match strings(call.tensor(0)?)? {
        [file] => Ok(file),
        _ => Err(invalid("its input must be a single string")),
    }
}

fn fault(call: &Call, error: MediaError) -> Fault {
    match error {
        MediaError::TooLarge(bytes) => call.machine.afford(bytes).err(),
        _ => None,
    }
    .unwrap_or_else(|| invalid(error.to_string()))
}

/// Whichever op it is, TensorFlow goes by the file's first bytes.
fn image(call: &mut Call) -> Res<Tensor> {
    let bytes = file(call)?;
    let file_type = FileType::of(bytes);
    let demanded = match call.op {
        "DecodeBmp" => Some(FileType::Bmp),
        "DecodeAndCropJpeg" => Some(FileType::Jpeg),
        _ => None,
    };
    if let Some(demanded) = demanded {
        ensure_runs!(file_type == Some(demanded), "it is not given a {} file", demanded.name());
    }
    let takes_bmp = matches!(call.op, "DecodeBmp" | "DecodeImage");
    ensure_runs!(takes_bmp || file_type != Some(FileType::Bmp), "it is given a BMP file");
    let channels = call.attrs.int("channels").unwrap_or(3);
    ensure_runs!(matches!(channels, 0 | 1 | 3 | 4), "`channels` must be 0, 1, 3 or 4 but got {channels}");
    let expands = call.flag("expand_animations");
    let wanted = Wanted {
        channels: Some(channels as usize).filter(|&channels| channels > 0),
        ratio: call.attrs.int("ratio").unwrap_or(1) as usize,
        all_frames: call.op != "DecodeImage" || expands,
        most_bytes: call.machine.room(),
    };
    let picture = media::decode_image(bytes, wanted).map_err(|error| fault(call, error))?;
    let has_frames = call.op == "DecodeGif" || expands && file_type == Some(FileType::Gif);
    ensure_runs!(has_frames || picture.dims[0] == 1, "it is given a GIF file of several frames");
    let dims = picture.dims[usize::from(!has_frames)..].to_vec();
    let pixels = pixels(picture, call.dtype(), dims)?;
    if call.op == "DecodeAndCropJpeg" { crop(&pixels, &call.ints(1)?) } else { Ok(pixels) }
}

fn pixels(picture: Picture, dtype: DType, dims: Vec<usize>) -> Res<Tensor> {
    let samples = picture.with_depth(dtype != DType::UINT8).samples;
    Ok(match dtype {
        DType::UINT8 => Tensor::from_vec(dims, samples.iter().map(|&sample| sample as u8).collect())?,
        DType::UINT16 => Tensor::from_vec(dims, samples)?,
        _ => narrow(samples.iter().map(|&sample| f32::from(sample) / 65535.0).collect(), dtype, dims)?,
    })
}

fn crop(pixels: &Tensor, window: &[i64]) -> Res<Tensor> {
    let &[top, left, height, width] = window else { return Err(invalid("crop_window must have 4 elements")) };
    let dims = pixels.dims();
    let fits = |start: i64, size: i64, whole: usize| start >= 0 && size > 0 && start + size <= whole as i64;
    ensure_runs!(
        fits(top, height, dims[0]) && fits(left, width, dims[1]),
        "the crop window {window:?} is not within an image of shape {}",
        pixels.shape()
    );
    moves::block(pixels, &[top as usize, left as usize, 0], &[height as usize, width as usize, dims[2]])
}

fn sound(call: &mut Call) -> Res<Vec<Value>> {
    let sound = Sound::read(file(call)?).map_err(|error| fault(call, error))?;
    let desired = |name, own| call.attrs.int(name).map(|count| usize::try_from(count).unwrap_or(own));
    let length = desired("desired_samples", sound.length())?;
    let channels = desired("desired_channels", sound.channels)?;
    call.machine.afford_tensor(DType::FLOAT, &[length, channels])?;
    let samples = (0..length * channels).map(|at| sound.sample(at / channels, at % channels)).collect();
    Ok(vec![Tensor::from_vec([length, channels], samples)?.into(), Tensor::new(sound.rate as i32)?.into()])
}
