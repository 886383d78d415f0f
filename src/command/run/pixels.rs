//! Image files as the values of an input that takes pixels.

use std::path::Path;
use std::str::FromStr;

use super::written::read_file;
use crate::catalog::RESIZE_OP;
use crate::eval::{self, Literal};
use crate::format::Model;
use crate::graph::Port;
use crate::media::{self, Wanted};
use crate::ops::{cast, transpose};
use crate::proto::NodeDef;
use crate::tensor::{DType, Dim, Shape, Tensor};

/// The values of black and of white.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PixelRange(pub f32, pub f32);

impl FromStr for PixelRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.parse().ok().filter(|number: &f32| number.is_finite());
        let ends =
            text.split_once("..").and_then(|(black, white)| Some(Self(number(black)?, number(white)?)));
        ends.ok_or("write it as 0..255, 0..1 or -1..1")
    }
}

impl std::fmt::Display for PixelRange {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}..{}", self.0, self.1)
    }
}

/// The files that a feed names, if it names only images: `cat.jpg`, `@cat` or `[@cat.jpg,@dog.png]`.
pub fn image_paths(text: &str) -> Option<Vec<&str>> {
    fn path(word: &str) -> Option<&str> {
        let ending =
            Path::new(word).extension().and_then(|ending| ending.to_str()).map(str::to_ascii_lowercase);
        let is_image = matches!(ending.as_deref(), Some("jpg" | "jpeg" | "png" | "gif" | "bmp" | "webp"));
        word.strip_prefix('@').or(is_image.then_some(word))
    }
    match Literal::parse(text).ok()? {
        Literal::Word(word) => Some(vec![path(word)?]),
        Literal::List(items) if !items.is_empty() => {
            items.iter().map(|item| if let Literal::Word(word) = item { path(word) } else { None }).collect()
        }
        _ => None,
    }
}

/// How an input's dims hold images.
struct Layout {
    has_batch: bool,
    has_channels: bool,
    is_channels_first: bool,
    /// Height, width and channels, where they are fixed.
    sizes: [Option<usize>; 3],
}

impl Layout {
    fn of(shape: &Shape) -> Option<Self> {
        let is_channels = |dim: Dim| matches!(dim, Dim::Known(1..=4));
        let one = Dim::Known(1);
        let (has_batch, has_channels, is_channels_first, sizes) = match *shape
            .dims()
            .unwrap_or(&[Dim::Unknown; 4])
        {
            [_, c, h, w] if is_channels(c) && !is_channels(w) => (true, true, true, [h, w, c]),
            [_, h, w, c] if is_channels(c) || c.known().is_none() => (true, true, false, [h, w, c]),
            [h, w, c] if is_channels(c) => (false, true, false, [h, w, c]),
            [Dim::Known(3), h, w] => (false, true, true, [h, w, Dim::Known(3)]),
            [batch, h, w] if batch.known().is_none_or(|size| size == 1) => (true, false, false, [h, w, one]),
            _ => return None,
        };
        let sizes = sizes.map(|dim| dim.known().map(|size| size as usize));
        Some(Self { has_batch, has_channels, is_channels_first, sizes })
    }
}

/// Turns images into the values of one input.
pub struct Pixels<'a> {
    pub model: &'a Model,
    pub port: Port,
    pub range: Option<PixelRange>,
    pub max_memory: u64,
}

impl Pixels<'_> {
    /// The tensor, and a line that says what was done to the images. All take the size of the first.
    pub fn tensor(&self, paths: &[&str], dtype: DType, shape: &Shape) -> Result<(Tensor, String), String> {
        let layout =
            Layout::of(shape).ok_or_else(|| format!("{dtype} {shape} is not the shape of an image"))?;
        let [mut height, mut width, channels] = layout.sizes;
        let channels = channels.unwrap_or(3);
        let room = self.max_memory / paths.len() as u64;
        let mut values = Vec::new();
        let mut is_resized = false;
        for path in paths {
            let bytes = read_file(Path::new(path), room)?;
            let image = decode(&bytes, channels, room).map_err(|why| format!("{path}: {why}"))?;
            let size = [*height.get_or_insert(image.dims()[1]), *width.get_or_insert(image.dims()[2])];
            eval::element_count(&[size[0], size[1], channels, 16], room)?;
            is_resized |= size != image.dims()[1..3];
            values.extend_from_slice(resized(image, size)?.as_slice::<f32>().unwrap_or_default());
        }
        let [height, width] = [height, width].map(Option::unwrap_or_default);
        let scaling = self.scale(&mut values, dtype, channels);
        let arranged = || {
            let mut images = Tensor::from_vec([paths.len(), height, width, channels], values)?;
            if layout.is_channels_first {
                images = transpose(&images, &[0, 3, 1, 2])?;
            }
            let first = usize::from(!layout.has_batch && paths.len() == 1);
            let dims = &images.dims()[first..3 + usize::from(layout.has_channels)];
            cast(&images.reshaped(dims)?, dtype)
        };
        let tensor = eval::fit(&arranged().map_err(|fault| fault.to_string())?, dtype, shape)?;
        let how = if is_resized { "resized to" } else { "at" };
        Ok((tensor, format!("{} {how} {width}x{height}, {scaling}", paths.join(", "))))
    }

    /// Takes values from 0 to 255 to those that the input wants, and says which those are.
    fn scale(&self, values: &mut [f32], dtype: DType, channels: usize) -> String {
        let lite = self.model.lite.as_ref();
        let end = lite.and_then(|lite| lite.inputs.iter().find(|end| end.port == self.port));
        let stated =
            lite.zip(end).and_then(|(lite, end)| lite.normalization.iter().find(|own| own.input == end.name));
        let mut said = match (self.range, stated) {
            (None, Some(stated)) => {
                let of = |all: &[f32], at: usize| all.get(at % channels).or(all.first()).copied();
                for (at, value) in values.iter_mut().enumerate() {
                    *value =
                        (*value - of(&stated.mean, at).unwrap_or(0.0)) / of(&stated.std, at).unwrap_or(1.0);
                }
                "normalised as the model's metadata says".into()
            }
            (range, _) => {
                let usual =
                    if dtype == DType::INT8 { PixelRange(-128.0, 127.0) } else { PixelRange(0.0, 255.0) };
                let PixelRange(black, white) = range.unwrap_or(usual);
                values.iter_mut().for_each(|value| *value = black + *value * (white - black) / 255.0);
                let advice = if range.is_none() { "; --pixels sets another range" } else { "" };
                format!("with values from {black} to {white}{advice}")
            }
        };
        let quantization = end.and_then(|end| end.quantization.as_ref()?.uniform());
        if let Some((scale, zero)) = quantization.filter(|_| self.range.is_some() || stated.is_some()) {
            values.iter_mut().for_each(|value| *value = *value / scale + zero as f32);
            said += ", and quantized";
        }
        if let Some((least, most)) = dtype.integer_range() {
            values.iter_mut().for_each(|value| *value = value.round().clamp(least as f32, most as f32));
        }
        said
    }
}

/// A batch of one image, in floats from 0 to 255.
fn decode(bytes: &[u8], channels: usize, room: u64) -> Result<Tensor, Box<dyn std::error::Error>> {
    let picture =
        media::decode_image(bytes, Wanted::still(None, room))?.with_channels(channels).with_depth(false);
    Ok(Tensor::from_vec(picture.dims, picture.samples.into_iter().map(f32::from).collect())?)
}

/// As `tf.image.resize` does it.
fn resized(image: Tensor, size: [usize; 2]) -> Result<Tensor, String> {
    if size == image.dims()[1..3] {
        return Ok(image);
    }
    let mut node = NodeDef { name: "resize".into(), op: RESIZE_OP.into(), ..NodeDef::default() };
    node.set_attr("T", DType::FLOAT);
    node.set_attr("half_pixel_centers", true);
    let size = Tensor::new(size.map(|side| side as i32)).map_err(|error| error.to_string())?;
    Ok(eval::run_op(&node, &[image, size]).map_err(|error| error.to_string())?.remove(0))
}
