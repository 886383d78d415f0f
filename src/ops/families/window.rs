//! The geometry that convolutions and pools share: layouts, strides and padding.

use std::ops::Range;

use smallvec::SmallVec;

use super::prelude::*;
use crate::schema::Attrs;

/// One item for each dim.
type PerDim<T> = SmallVec<T, 6>;

pub fn is_channels_first(attrs: Attrs) -> Res<bool> {
    match attrs.str("data_format").unwrap_or("NHWC") {
        "NHWC" | "NDHWC" | "CHANNELS_LAST" => Ok(false),
        "NCHW" | "NCDHW" | "CHANNELS_FIRST" => Ok(true),
        other => Err(invalid(format!("the data format {other} is not supported"))),
    }
}

/// How a window moves along one spatial axis.
#[derive(Debug, Clone, Copy)]
pub struct Slide {
    pub stride: i64,
    pub dilation: i64,
    /// The padding before and after; `None` for `SAME`.
    edges: Option<(i64, i64)>,
}

impl Slide {
    /// How many places a window of `size` takes on an axis of `length`.
    pub fn places(self, length: Dim, size: Dim) -> Res<Dim> {
        let room = match self.edges {
            None => length + Known(self.stride - 1),
            Some((before, after)) => {
                let reach = dims::sub(size, Known(1))? * Known(self.dilation) + Known(1);
                dims::sub(length + Known(before + after), reach)? + Known(self.stride)
            }
        };
        Ok(room.floor_div(Known(self.stride)))
    }

    pub fn on(self, length: usize, size: usize, places: usize) -> Axis {
        let stride = self.stride as usize;
        let dilation = self.dilation as usize;
        let reach =
            (size.max(1) - 1).saturating_mul(dilation).saturating_add((places.max(1) - 1) * stride + 1);
        let before = self.edges.map_or(reach.saturating_sub(length) / 2, |edges| edges.0 as usize);
        Axis { length, size, places, stride, dilation, before }
    }
}

/// A [`Slide`] over an axis whose sizes are known.
#[derive(Debug, Clone, Copy)]
pub struct Axis {
    pub length: usize,
    pub size: usize,
    pub places: usize,
    pub stride: usize,
    pub dilation: usize,
    pub before: usize,
}

impl Axis {
    /// The taps of the window at `place` that fall within the input.
    #[inline]
    fn inside(self, place: usize) -> Range<usize> {
        let start = place * self.stride;
        let first = self.before.saturating_sub(start).div_ceil(self.dilation);
        first..(self.length + self.before).saturating_sub(start).div_ceil(self.dilation).min(self.size)
    }

    /// Those taps, each with its index in the input.
    #[inline]
    pub fn taps(self, place: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
        self.inside(place).map(move |tap| (tap, place * self.stride + tap * self.dilation - self.before))
    }

    /// The length of the input, with all the padding that a window reaches.
    pub fn padded(self) -> usize {
        let reach = (self.size - 1).saturating_mul(self.dilation);
        reach.saturating_add((self.places - 1) * self.stride + 1).max(self.before + self.length)
    }
}

/// Where the batch, spatial and channel dims of an op's tensors lie.
#[derive(Debug, Clone, Copy)]
pub struct Layout {
    pub is_channels_first: bool,
    pub rank: usize,
}

impl Layout {
    pub fn of(op: &str, attrs: Attrs) -> Res<Self> {
        let is_volume = op.contains("3D") || op == "Conv" && attrs.ints("strides")?.len() == 5;
        Ok(Self { is_channels_first: is_channels_first(attrs)?, rank: if is_volume { 5 } else { 4 } })
    }

    /// As [`Self::of`], with memory set aside for reordering this input and the output.
    pub fn for_kernel(call: &mut Call, input: usize) -> Res<Self> {
        let layout = Self::of(call.op, call.attrs)?;
        if layout.is_channels_first {
            call.reserve(call.dtype(), &[call.tensor(input)?.len() + call.count()?])?;
        }
        Ok(layout)
    }

    /// Puts one item for each dim into the order batch, space, channels.
    pub fn to_last<T: Copy>(self, items: &[T]) -> PerDim<T> {
        let mut items = PerDim::from(items);
        if self.is_channels_first {
            items[1..].rotate_left(1);
        }
        items
    }

    /// The inverse of [`Self::to_last`].
    pub fn restore<T>(self, mut items: PerDim<T>) -> PerDim<T> {
        if self.is_channels_first {
            items[1..].rotate_right(1);
        }
        items
    }

    /// A tensor with its channels last.
    pub fn input(self, tensor: &Tensor) -> Res<Tensor> {
        ensure_runs!(
            tensor.dims().len() == self.rank,
            "an input must have rank {}, not shape {}",
            self.rank,
            tensor.shape()
        );
        moves::transpose(tensor, &self.to_last(&Vec::from_iter(0..self.rank)))
    }

    /// The first output, from elements that have their channels last.
    pub fn output<T: Number>(self, call: &Call, elements: Vec<T>) -> Res<Tensor> {
        let tensor = narrow(elements, call.dtype(), self.to_last(&call.dims()?).to_vec())?;
        moves::transpose(&tensor, &self.restore((0..self.rank).collect()))
    }

    /// A list with one positive entry for each dim, with the channels last.
    pub fn list(self, op: &str, name: &str, list: &[i64]) -> Res<PerDim<i64>> {
        let rank = self.rank;
        let found = list.len();
        ensure_imports!(
            found == rank,
            "{op} requires the {name} attribute to contain {rank} values, but got: {found}"
        );
        ensure_runs!(
            list.iter().all(|entry| (1..1 << 31).contains(entry)),
            "each {name} must be positive: {list:?}"
        );
        Ok(self.to_last(list))
    }

    /// How the window moves along each spatial axis.
    pub fn slides(self, op: &str, attrs: Attrs, strides: &[i64]) -> Res<PerDim<Slide>> {
        let strides = self.list(op, "stride", strides)?;
        let dilations = match attrs.ints(if attrs.get("rates").is_some() { "rates" } else { "dilations" }) {
            Ok(dilations) if !(op == "Conv" && dilations.is_empty()) => {
                self.list(op, "dilation", dilations)?
            }
            _ => smallvec::from_elem(1, self.rank),
        };
        let edges = match attrs.str("padding")? {
            "SAME" => smallvec::from_elem(None, self.rank),
            "VALID" => smallvec::from_elem(Some((0, 0)), self.rank),
            _ => {
                let edges = attrs.ints("explicit_paddings")?;
                let is_sound =
                    edges.len() == 2 * self.rank && edges.iter().all(|edge| (0..1 << 31).contains(edge));
                ensure_runs!(is_sound, "explicit_paddings must hold two sizes for each dim: {edges:?}");
                self.to_last(&edges.chunks(2).map(|pair| Some((pair[0], pair[1]))).collect::<Vec<_>>())
            }
        };
        let slide =
            |axis: usize| Slide { stride: strides[axis], dilation: dilations[axis], edges: edges[axis] };
        Ok((1..self.rank - 1).map(slide).collect())
    }
}

/// The dims after a window of these `sizes` has slid over an input with its channels last.
pub fn slid(input: &[Dim], slides: &[Slide], sizes: &[Dim], channels: Dim) -> Res<Dims> {
    let space =
        slides.iter().zip(&input[1..]).zip(sizes).map(|((slide, &length), &size)| slide.places(length, size));
    [Ok(input[0])].into_iter().chain(space).chain([Ok(channels)]).collect()
}

type Visit<'a, T> = dyn Fn(&[(usize, usize)], &mut [T]) + Sync + 'a;

/// A window over the three spatial axes of a volume. An image is a volume one deep.
#[derive(Debug, Clone, Copy)]
pub struct Window(pub [Axis; 3]);

impl Window {
    /// `input` and `output` are whole dims with their channels last.
    pub fn new(slides: &[Slide], input: &[usize], sizes: &[usize], output: &[usize]) -> Self {
        let mut axes = [Slide { stride: 1, dilation: 1, edges: None }.on(1, 1, 1); 3];
        for (at, slide) in slides.iter().enumerate() {
            axes[3 - slides.len() + at] = slide.on(input[at + 1], sizes[at], output[at + 1]);
        }
        Self(axes)
    }

    /// Goes through the output in stretches of pixels, side by side, that read the same taps. `visit` gets
    /// those taps, each with the input pixel under it for the stretch's first pixel, and the stretch.
    pub fn in_stretches<T: Send>(
        &self,
        call: &Call,
        out: &mut [T],
        depth: usize,
        visit: &Visit<T>,
    ) -> Res<()> {
        let across = self.0[2];
        let mut lengths = Vec::new();
        for place in 0..across.places {
            match lengths.last_mut() {
                Some(length) if across.inside(place) == across.inside(place - 1) => *length += 1,
                _ => lengths.push(1),
            }
        }
        let most = self.0.iter().fold(1usize, |taps, axis| taps.saturating_mul(axis.size.min(axis.length)));
        let threads = call.threads(out.len().saturating_mul(4 * most));
        call.machine.afford_tensor(DType::INT64, &[threads, most, 2])?;
        call.in_blocks(out, across.places * depth, 4 * most, &|row, mut out| {
            let mut pixel = row * across.places;
            let mut taps = Vec::with_capacity(most);
            for length in lengths.iter().cycle() {
                let Some(stretch) = out.split_off_mut(..length * depth) else { break };
                taps.clear();
                self.each_tap(pixel, |tap, from| taps.push((tap, from)));
                visit(&taps, stretch);
                pixel += length;
            }
            Ok(())
        })
    }

    /// Calls `visit` with each tap of the window at an output pixel, and the input pixel under it.
    /// Pixels are numbered through the whole batch.
    #[inline(always)]
    pub fn each_tap(&self, pixel: usize, mut visit: impl FnMut(usize, usize)) {
        let [deep, down, across] = self.0;
        let row = pixel / across.places;
        let x = pixel % across.places;
        let plane = row / down.places;
        let y = row % down.places;
        let image = plane / deep.places;
        let columns = across.taps(x);
        for (tap, z) in deep.taps(plane % deep.places) {
            for (tap_y, y) in down.taps(y) {
                let tap = tap * down.size + tap_y;
                let row = (image * deep.length + z) * down.length + y;
                for (tap_x, x) in columns.clone() {
                    visit(tap * across.size + tap_x, row * across.length + x);
                }
            }
        }
    }
}
