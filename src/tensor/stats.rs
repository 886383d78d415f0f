//! Statistics, histograms and the search for NaN, all streamed.
//!
//! Each pass verifies the tensor's checksum on the way, and advances the [`Task`] by
//! [`TensorHandle::bytes`]. The caller begins the stage, since it may cover many tensors.

use std::borrow::Cow;

use half::slice::HalfFloatSliceExt;
use num_traits::Float;
use serde::Serialize;

use super::stream::Tally;
use super::{DType, Data, TensorError, TensorHandle};
use crate::task::Task;

/// What a tensor's values are like. For complex numbers it describes the magnitudes, and for
/// strings the lengths.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Stats {
    /// The least finite value.
    pub min: Option<f64>,
    /// The greatest finite value.
    pub max: Option<f64>,
    /// The mean of the finite values.
    pub mean: Option<f64>,
    /// Their standard deviation, as numpy's `std` gives it.
    pub std: Option<f64>,
    /// The least and greatest value of a 64-bit integer type, which `min` and `max` may round.
    #[serde(skip)]
    pub exact_range: Option<(i128, i128)>,
    /// How many values are finite.
    pub finite: u64,
    /// How many are zero.
    pub zeros: u64,
    /// How many are NaN.
    pub nan: u64,
    /// How many are infinite, of either sign.
    pub inf: u64,
}

/// How many of a tensor's values are not finite.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct NonFinite {
    /// How many are NaN.
    pub nan: u64,
    /// How many are infinite, of either sign.
    pub inf: u64,
}

impl NonFinite {
    /// Whether there is any.
    pub fn any(self) -> bool {
        self != Self::default()
    }
}

/// Counts of the finite values in bins of equal width.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Histogram {
    /// Where the first bin starts.
    pub start: f64,
    /// The width of each bin; a whole number if the values are integers.
    pub width: f64,
    /// The count in each bin. The last bin includes its upper edge.
    pub counts: Vec<u64>,
}

impl Histogram {
    /// Where a bin starts.
    pub fn edge(&self, bin: usize) -> f64 {
        self.width.mul_add(bin as f64, self.start)
    }
}

/// Evaluates `$body` with `$values` bound to the elements as a slice of `f32` or of `f64`.
macro_rules! with_reals {
    ($data:expr, $dtype:expr, $values:ident => $body:expr) => {
        match &Reals::of($data, $dtype) {
            Reals::Single($values) => $body,
            Reals::Double($values) => $body,
        }
    };
}

impl TensorHandle {
    /// Sums the values up in one pass.
    pub fn stats(&self, task: &Task) -> Result<Stats, TensorError> {
        let Moments { count, mean, squares, min, max, exact_range, zeros, non_finite } =
            self.tally(&Moments::EMPTY, task)?;
        let known = |value: f64| (count > 0 && value.is_finite()).then_some(value);
        let min = known(min);
        let max = known(max);
        let mean = known(mean);
        let std = known((squares / count as f64).sqrt());
        let NonFinite { nan, inf } = non_finite;
        Ok(Stats { min, max, mean, std, exact_range, finite: count, zeros, nan, inf })
    }

    /// Counts NaN and infinity, much faster than [`Self::stats`]. It also finds any damage: a
    /// wrong checksum, a payload of the wrong size, a missing shard.
    pub fn non_finite(&self, task: &Task) -> Result<NonFinite, TensorError> {
        match self.dtype() {
            DType::VARIANT | DType::RESOURCE => self.verify(task).map(|()| NonFinite::default()),
            _ => self.tally(&NonFinite::default(), task),
        }
    }

    /// The coordinates of the first value that is NaN or infinite, among the first few billion.
    pub fn first_non_finite(&self, task: &Task) -> Result<Option<Vec<u64>>, TensorError> {
        const MOST_CHUNKS: usize = 1 << 17;
        let mut before = 0;
        for chunk in self.chunks().take(MOST_CHUNKS) {
            task.advance(0)?;
            let chunk = chunk?;
            let found = with_reals!(&chunk, self.dtype(), values => match NonFinite::of(values).any() {
                true => values.iter().position(|value| !value.is_finite()),
                false => None,
            });
            if let Some(at) = found {
                let mut rest = before + at as u64;
                let mut place = Vec::new();
                for &size in self.dims().iter().rev() {
                    place.insert(0, rest % size as u64);
                    rest /= size as u64;
                }
                return Ok(Some(place));
            }
            before += chunk.len() as u64;
        }
        Ok(None)
    }

    /// Counts the values that lie in any of these ranges, ends included.
    pub(crate) fn count_within(&self, ranges: &[[f64; 2]], task: &Task) -> Result<u64, TensorError> {
        Ok(self.tally(&Within { ranges, count: 0 }, task)?.count)
    }

    /// Counts the finite values in at most `bins` bins, in a second pass after [`Self::stats`].
    pub fn histogram(&self, stats: &Stats, bins: usize, task: &Task) -> Result<Histogram, TensorError> {
        let (Some(start), Some(end)) = (stats.min, stats.max) else { return Ok(Histogram::default()) };
        let most = bins.max(1) as f64;
        let (width, bins) = if self.dtype().is_float() || self.dtype().is_complex_number() {
            (end / most - start / most, most)
        } else {
            let width = ((end - start + 1.0) / most).ceil();
            (width, ((end - start + 1.0) / width).ceil())
        };
        if start == end || width == 0.0 {
            return Ok(Histogram { start, width, counts: vec![stats.finite] });
        }
        self.tally(&Histogram { start, width, counts: vec![0; bins as usize] }, task)
    }
}

/// Elements as real numbers, in the narrower type that holds them exactly.
enum Reals<'a> {
    Single(Cow<'a, [f32]>),
    Double(Cow<'a, [f64]>),
}

impl<'a> Reals<'a> {
    fn of(data: &'a Data, dtype: DType) -> Self {
        fn singles<T: Copy + Into<f32>>(values: &[T]) -> Reals<'static> {
            Reals::Single(values.iter().map(|&value| value.into()).collect())
        }
        let magnitude = |re: f64, im: f64| if re.is_nan() || im.is_nan() { f64::NAN } else { re.hypot(im) };
        match data {
            Data::F32(values) => Self::Single(values.into()),
            Data::F64(values) => Self::Double(values.into()),
            Data::F16(values) => Self::Single(values.to_f32_vec().into()),
            Data::BF16(values) => singles(values),
            Data::U8(values) if dtype.is_minifloat() => Self::Single(
                values.iter().map(|&bits| super::minifloat::to_f64(dtype, bits) as f32).collect(),
            ),
            Data::Bool(values) => singles(values),
            Data::U8(values) => singles(values),
            Data::I8(values) => singles(values),
            Data::U16(values) => singles(values),
            Data::I16(values) => singles(values),
            Data::U32(values) => Self::Double(values.iter().map(|&value| value.into()).collect()),
            Data::I32(values) => Self::Double(values.iter().map(|&value| value.into()).collect()),
            Data::U64(values) => Self::Double(values.iter().map(|&value| value as f64).collect()),
            Data::I64(values) => Self::Double(values.iter().map(|&value| value as f64).collect()),
            Data::C64(pairs) => {
                Self::Double(pairs.iter().map(|&[re, im]| magnitude(re.into(), im.into())).collect())
            }
            Data::C128(pairs) => Self::Double(pairs.iter().map(|&[re, im]| magnitude(re, im)).collect()),
            Data::Str(strings) => Self::Double(strings.iter().map(|string| string.len() as f64).collect()),
        }
    }
}

/// Counts without branches, so that it compiles to vector instructions. Chunks are short.
fn count<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> u64 {
    values.iter().fold(0u32, |count, &value| count.wrapping_add(test(value).into())).into()
}

impl NonFinite {
    fn of<T: Float>(values: &[T]) -> Self {
        // Only NaN and infinity give NaN when multiplied by zero.
        let all = count(values, |value| (value * T::zero()).is_nan());
        let nan = if all == 0 { 0 } else { count(values, T::is_nan) };
        Self { nan, inf: all - nan }
    }
}

impl Tally for NonFinite {
    fn add(&mut self, data: &Data, dtype: DType, times: u64) {
        if dtype.is_float() || dtype.is_complex_number() {
            let Self { nan, inf } = with_reals!(data, dtype, values => Self::of(values));
            self.merge(Self { nan: nan * times, inf: inf * times });
        }
    }

    fn merge(&mut self, other: Self) {
        self.nan += other.nan;
        self.inf += other.inf;
    }
}

#[derive(Clone, Copy)]
struct Moments {
    count: u64,
    mean: f64,
    /// The sum of squared distances from the mean.
    squares: f64,
    min: f64,
    max: f64,
    exact_range: Option<(i128, i128)>,
    zeros: u64,
    non_finite: NonFinite,
}

/// Separate running sums, which the compiler keeps in vector registers.
const LANES: usize = 8;

/// Folds the values lane by lane, starting each lane at `start`.
fn lanes<T: Copy, A: Copy>(values: &[T], start: A, step: impl Fn(A, T) -> A) -> [A; LANES] {
    let (rows, rest) = values.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for row in rows {
        lanes = std::array::from_fn(|lane| step(lanes[lane], row[lane]));
    }
    lanes.iter_mut().zip(rest).for_each(|(lane, &value)| *lane = step(*lane, value));
    lanes
}

impl Moments {
    const EMPTY: Self = Self {
        count: 0,
        mean: 0.0,
        squares: 0.0,
        min: f64::INFINITY,
        max: f64::NEG_INFINITY,
        exact_range: None,
        zeros: 0,
        non_finite: NonFinite { nan: 0, inf: 0 },
    };

    fn of<T: Float + Into<f64>>(values: &[T]) -> Self {
        let Some(&first) = values.first() else { return Self::EMPTY };
        let len = values.len() as f64;
        let mut mean = lanes(values, 0.0, |sum, value| sum + value.into()).iter().sum::<f64>() / len;
        if !mean.is_finite() {
            let non_finite = NonFinite::of(values);
            if non_finite.any() {
                let finite: Vec<_> = values.iter().copied().filter(|value| value.is_finite()).collect();
                return Self { non_finite, ..Self::of(&finite) };
            }
            mean = values.iter().map(|&value| value.into() / len).sum();
        }
        let min = lanes(values, first, |least, value| if least < value { least } else { value });
        let max = lanes(values, first, |most, value| if most > value { most } else { value });
        let min = min.into_iter().fold(first, T::min).into();
        let max = max.into_iter().fold(first, T::max).into();
        let mean = mean.clamp(min, max);
        Self {
            count: values.len() as u64,
            mean,
            squares: lanes(values, 0.0, |sum, value| sum + (value.into() - mean).powi(2)).iter().sum(),
            min,
            max,
            zeros: count(values, |value| value == T::zero()),
            ..Self::EMPTY
        }
    }
}

fn exact_range<T: Ord + Copy + Into<i128>>(values: &[T]) -> Option<(i128, i128)> {
    Some((values.iter().copied().min()?.into(), values.iter().copied().max()?.into()))
}

impl Tally for Moments {
    fn add(&mut self, data: &Data, dtype: DType, times: u64) {
        let once = with_reals!(data, dtype, values => Self::of(values));
        self.merge(Self {
            count: once.count * times,
            squares: once.squares * times as f64,
            zeros: once.zeros * times,
            non_finite: NonFinite { nan: once.non_finite.nan * times, inf: once.non_finite.inf * times },
            exact_range: match data {
                Data::I64(values) => exact_range(values),
                Data::U64(values) => exact_range(values),
                _ => None,
            },
            ..once
        });
    }

    fn merge(&mut self, other: Self) {
        self.non_finite.merge(other.non_finite);
        if self.count == 0 {
            *self = Self { non_finite: self.non_finite, ..other };
        } else if other.count > 0 {
            let share = other.count as f64 / (self.count + other.count) as f64;
            let gap = other.mean - self.mean;
            self.squares += other.squares + gap * gap * share * self.count as f64;
            self.mean += other.mean * share - self.mean * share;
            (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
            self.exact_range =
                self.exact_range.zip(other.exact_range).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
            self.count += other.count;
            self.zeros += other.zeros;
        }
    }
}

impl Histogram {
    fn count<T: Float + Into<f64>>(&mut self, values: &[T], times: u64) {
        // Halved, so that the distance between any two finite values is finite.
        let start = self.start / 2.0;
        let width = self.width / 2.0;
        let last = self.counts.len() - 1;
        // Neighbours often share a bin, and would wait on each other's counts.
        let mut counts = vec![[0u32; 4]; last + 2];
        let bin = |value: T| match value.into() {
            value if value.is_finite() => (((value / 2.0 - start) / width) as u32).min(last as u32),
            _ => last as u32 + 1,
        };
        for (index, &value) in values.iter().enumerate() {
            counts[bin(value) as usize][index % 4] += 1;
        }
        for (total, counts) in self.counts.iter_mut().zip(counts) {
            *total += u64::from(counts.iter().sum::<u32>()) * times;
        }
    }
}

#[derive(Clone)]
struct Within<'a> {
    ranges: &'a [[f64; 2]],
    count: u64,
}

impl Within<'_> {
    /// The ends are rounded as the values were, so that a float 0.1 lies in `[0, 0.1]`.
    fn count<T: Float>(&self, values: &[T]) -> u64 {
        let ranges: Vec<_> =
            self.ranges.iter().filter_map(|&[low, high]| Some(T::from(low)?..=T::from(high)?)).collect();
        count(values, |value| ranges.iter().any(|range| range.contains(&value)))
    }
}

impl Tally for Within<'_> {
    fn add(&mut self, data: &Data, dtype: DType, times: u64) {
        self.count += with_reals!(data, dtype, values => self.count(values)) * times;
    }

    fn merge(&mut self, other: Self) {
        self.count += other.count;
    }
}

impl Tally for Histogram {
    fn add(&mut self, data: &Data, dtype: DType, times: u64) {
        with_reals!(data, dtype, values => self.count(values, times));
    }

    fn merge(&mut self, other: Self) {
        self.counts.iter_mut().zip(other.counts).for_each(|(total, count)| *total += count);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::{descriptor::TENSOR_PROTO, text};
    use crate::tensor::{Nested, Tensor};

    fn handle(value: impl Nested) -> TensorHandle {
        TensorHandle::new(Tensor::new(value).unwrap())
    }

    #[test]
    fn only_finite_values_are_summed() {
        let tensor = handle([f32::NAN, 0.0, 2.0, f32::NEG_INFINITY, 4.0, f32::NAN]);
        let task = Task::default();
        let stats = tensor.stats(&task).unwrap();
        assert_eq!((stats.min, stats.max, stats.mean), (Some(0.0), Some(4.0), Some(2.0)));
        assert_eq!((stats.finite, stats.zeros, stats.nan, stats.inf), (3, 1, 2, 1));
        assert_eq!(tensor.non_finite(&task).unwrap(), NonFinite { nan: 2, inf: 1 });
        assert_eq!(tensor.histogram(&stats, 2, &task).unwrap().counts, [1, 2]);
        assert_eq!(handle([f32::NAN]).stats(&task).unwrap().mean, None);
    }

    #[test]
    fn extremes_neither_overflow_nor_round() {
        let task = Task::default();
        assert_eq!(handle([f64::MAX, f64::MAX]).stats(&task).unwrap().mean, Some(f64::MAX));
        assert_eq!(handle([i64::MAX, -1]).stats(&task).unwrap().exact_range, Some((-1, i64::MAX.into())));
    }

    #[test]
    fn chunks_merge_to_the_whole() {
        let tensor = handle((0..100_001).map(|n| 1e9 + f64::from(n)).collect::<Vec<_>>());
        let task = Task::default();
        let stats = tensor.stats(&task).unwrap();
        assert!((stats.mean.unwrap() - 1_000_050_000.0).abs() < 1e-5);
        assert!((stats.std.unwrap() - (100_000.0 * 100_002.0 / 12.0f64).sqrt()).abs() < 1e-5);
        task.cancel();
        assert!(matches!(tensor.stats(&task), Err(TensorError::Cancelled(_))));
    }

    #[test]
    fn a_huge_declared_tensor_is_not_expanded() {
        let proto = "dtype: DT_INT32 tensor_shape { dim { size: 1000000000000000 } } int_val: [5, 0]";
        let huge = TensorHandle::from_proto(&text::parse(proto, &TENSOR_PROTO).unwrap()).unwrap();
        let task = Task::default();
        let stats = huge.stats(&task).unwrap();
        assert_eq!((stats.max, stats.zeros), (Some(5.0), 999_999_999_999_999));
        assert_eq!(huge.histogram(&stats, 3, &task).unwrap().counts, [stats.zeros, 0, 1]);
        let backwards = huge.slice(&"[::-1]".parse().unwrap()).unwrap();
        assert_eq!(backwards.stats(&task).unwrap(), stats);
    }
}
