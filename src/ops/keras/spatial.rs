//! Layers that work along the axes of a signal, an image or a volume.

use super::layer::{Built, Layer};
use crate::catalog::keras::Convolution;
use crate::ops::{Fault, Res, dims};
use crate::tensor::Dim::{self, Known, Unknown};

/// The dims of a batch of images, in either layout.
#[derive(Clone)]
pub struct Images {
    pub batch: Dim,
    pub space: Vec<Dim>,
    pub channels: Dim,
    is_channels_first: bool,
}

impl Images {
    /// `given` has a batch and a channel dim.
    pub fn new(layer: &Layer, given: &[Dim]) -> Res<Self> {
        let is_channels_first = layer.is_channels_first();
        match (given, is_channels_first) {
            ([batch, channels, space @ ..], true) | ([batch, space @ .., channels], false) => {
                Ok(Self { batch: *batch, space: space.into(), channels: *channels, is_channels_first })
            }
            _ => Err(Fault::Unknown),
        }
    }

    fn of(layer: &Layer, rank: usize) -> Res<Self> {
        Self::new(layer, &layer.ranked(rank + 2)?)
    }

    pub fn dims(&self) -> Vec<Dim> {
        match self.is_channels_first {
            true => [&[self.batch, self.channels], &self.space[..]].concat(),
            false => [&[self.batch], &self.space[..], &[self.channels]].concat(),
        }
    }

    pub fn with_channels(self, channels: Dim) -> Self {
        Self { channels, ..self }
    }

    /// How many pixels there are in all.
    pub fn places(&self) -> Dim {
        self.batch * dims::product(&self.space)
    }

    fn resized(&self, size: impl Fn(usize, Dim) -> Res<Dim>) -> Res<Self> {
        let space = self.space.iter().enumerate().map(|(axis, &length)| size(axis, length));
        Ok(Self { space: space.collect::<Res<_>>()?, ..self.clone() })
    }
}

/// How a window moves over each spatial axis.
pub struct Window {
    pub sizes: Vec<Dim>,
    /// The length that it covers, dilation included.
    reach: Vec<Dim>,
    strides: Vec<i64>,
    is_padded: bool,
}

impl Window {
    pub fn of(layer: &Layer, size_key: &str, rank: usize) -> Res<Self> {
        layer.get(size_key).ok_or(Fault::Unknown)?;
        let sizes = layer.per_axis(size_key, rank)?;
        let reach = |(size, rate): (&i64, i64)| Known(size - 1) * Known(rate) + Known(1);
        let is_tiled = size_key == "pool_size" && layer.get("strides").is_none();
        Ok(Self {
            reach: sizes.iter().zip(layer.per_axis("dilation_rate", rank)?).map(reach).collect(),
            strides: if is_tiled { sizes.clone() } else { layer.per_axis("strides", rank)? },
            sizes: sizes.into_iter().map(Known).collect(),
            is_padded: match layer.text("padding")? {
                "valid" => false,
                "same" | "causal" => true,
                _ => return Err(Fault::Unknown),
            },
        })
    }

    /// The places that it takes.
    pub fn over(&self, images: &Images) -> Res<Images> {
        images.resized(|axis, length| {
            let starts =
                if self.is_padded { length } else { dims::sub(length + Known(1), self.reach[axis])? };
            let stride = self.strides[axis];
            Ok((starts + Known(stride - 1)).floor_div(Known(stride)))
        })
    }

    /// What it covers from each of these places.
    fn spread(&self, layer: &Layer, images: &Images) -> Res<Images> {
        let extra = layer.ints("output_padding").ok().filter(|extra| !extra.is_empty());
        images.resized(|axis, length| {
            let stride = Known(self.strides[axis]);
            let Known(reach) = self.reach[axis] else { return Ok(Unknown) };
            let Some(extra) = extra else {
                let overhang = if self.is_padded { 0 } else { (reach - self.strides[axis]).max(0) };
                return Ok(length * stride + Known(overhang));
            };
            let last_start = dims::sub(length, Known(1))? * stride;
            let kept = if self.is_padded { reach % 2 } else { reach };
            Ok(last_start + Known(kept) + Known(extra[axis % extra.len()]))
        })
    }

    /// The shape of a kernel with these last two dims.
    pub fn kernel(&self, from: Dim, to: Dim) -> Vec<Dim> {
        [&self.sizes[..], &[from, to]].concat()
    }
}

pub fn convolution(layer: &Layer, convolution: Convolution, rank: usize) -> Res<Built> {
    // Keras 2 takes further leading dims as part of the batch.
    if convolution == Convolution::Plain && layer.input(0)?.rank() > Some(rank + 2) {
        return Err(Fault::Unknown);
    }
    let input = Images::of(layer, rank)?;
    let window = Window::of(layer, "kernel_size", rank)?;
    let multiplier = layer.size("depth_multiplier").unwrap_or(Known(1));
    let deepened = input.channels * multiplier;
    let filters = if convolution == Convolution::Depthwise { deepened } else { layer.size("filters")? };
    let output = match convolution {
        Convolution::Transposed => window.spread(layer, &input)?,
        _ => window.over(&input)?,
    };
    let depthwise = ("depthwise_kernel", window.kernel(input.channels, multiplier));
    let kernels = match convolution {
        Convolution::Plain => {
            let per_group = dims::div(input.channels, layer.size("groups").unwrap_or(Known(1)))?;
            vec![("kernel", window.kernel(per_group, filters))]
        }
        Convolution::Transposed => vec![("kernel", window.kernel(filters, input.channels))],
        Convolution::Depthwise => vec![depthwise],
        Convolution::Separable => {
            vec![depthwise, ("pointwise_kernel", [vec![Known(1); rank], vec![deepened, filters]].concat())]
        }
    };
    let places = if convolution == Convolution::Transposed { input.places() } else { output.places() };
    let built = Built::giving(output.with_channels(filters).dims()).weight("bias", [filters]);
    Ok(kernels
        .iter()
        .fold(built, |built, (name, kernel)| built.weight(*name, kernel).costing(&[&[places], kernel])))
}

pub fn pooling(layer: &Layer, rank: usize) -> Res<Built> {
    Ok(Built::giving(Window::of(layer, "pool_size", rank)?.over(&Images::of(layer, rank)?)?.dims()))
}

fn resize(layer: &Layer, rank: usize, size: impl Fn(usize, Dim) -> Res<Dim>) -> Res<Built> {
    Ok(Built::giving(Images::of(layer, rank)?.resized(size)?.dims()))
}

pub fn adaptive_pooling(layer: &Layer, rank: usize) -> Res<Built> {
    layer.get("output_size").ok_or(Fault::Unknown)?;
    let sizes = layer.per_axis("output_size", rank)?;
    resize(layer, rank, |axis, _| Ok(Known(sizes[axis])))
}

pub fn global_pooling(layer: &Layer, rank: usize) -> Res<Built> {
    if layer.flag("keepdims") {
        return resize(layer, rank, |_, _| Ok(Known(1)));
    }
    Images::of(layer, rank).map(|images| Built::giving([images.batch, images.channels]))
}

/// What is added to, or taken from, both ends of an axis together.
fn margin(layer: &Layer, key: &str, rank: usize, axis: usize) -> Res<Dim> {
    match layer.ints(key)? {
        ends if ends.len() == 2 * rank => Ok(Known(ends[2 * axis]) + Known(ends[2 * axis + 1])),
        each if each.len() == rank || each.len() == 1 => Ok(Known(each[axis % each.len()]) * Known(2)),
        _ => Err(Fault::Unknown),
    }
}

pub fn padding(layer: &Layer, rank: usize) -> Res<Built> {
    resize(layer, rank, |axis, length| Ok(length + margin(layer, "padding", rank, axis)?))
}

pub fn cropping(layer: &Layer, rank: usize) -> Res<Built> {
    resize(layer, rank, |axis, length| dims::sub(length, margin(layer, "cropping", rank, axis)?))
}

pub fn up_sampling(layer: &Layer, rank: usize) -> Res<Built> {
    layer.get("size").ok_or(Fault::Unknown)?;
    let factors = layer.per_axis("size", rank)?;
    resize(layer, rank, |axis, length| Ok(length * Known(factors[axis])))
}

/// These layers also take one image without a batch.
pub fn resizing(layer: &Layer) -> Res<Built> {
    let mut given = layer.dims()?.to_vec();
    let start =
        given.len().checked_sub(if layer.is_channels_first() { 2 } else { 3 }).ok_or(Fault::Unknown)?;
    given[start..start + 2].copy_from_slice(&[layer.size("height")?, layer.size("width")?]);
    Ok(Built::giving(given))
}
