//! Integers that stand for real numbers.

use std::ops::Range;

use serde::Serialize;

use super::{DType, Data, Storage, TensorError, TensorHandle};

/// How stored integers stand for real numbers: `real = scale * (stored - zero_point)`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Quantization {
    /// One for the whole tensor, or one for each channel or block.
    pub scale: Vec<f32>,
    /// As many as there are scales, or none if all are zero.
    pub zero_point: Vec<i64>,
    /// Which elements share a scale.
    #[serde(flatten)]
    pub grouping: Grouping,
}

/// Which elements of a quantized tensor share a scale.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Grouping {
    /// All of them.
    Whole {},
    /// Those at the same index of an axis.
    Channels {
        /// That axis.
        axis: usize,
    },
    /// Each run of so many, in row-major order.
    Blocks {
        /// How many.
        block_size: u64,
    },
}

impl Quantization {
    /// The scale and the zero point, if the whole tensor has just one of each.
    pub fn uniform(&self) -> Option<(f32, i64)> {
        let [scale] = self.scale[..] else { return None };
        Some((scale, self.zero_point.first().copied().unwrap_or(0)))
    }

    /// How many elements in a row share a scale, in a tensor of these dims.
    fn run_length(&self, dims: &[usize]) -> Option<u64> {
        let count = |dims: &[usize]| dims.iter().fold(1u64, |count, &size| count.saturating_mul(size as u64));
        match self.grouping {
            Grouping::Whole {} => (self.scale.len() == 1).then_some(u64::MAX),
            Grouping::Channels { axis } => {
                (dims.get(axis) == Some(&self.scale.len())).then(|| count(&dims[axis + 1..]))
            }
            Grouping::Blocks { block_size } => {
                (block_size.checked_mul(self.scale.len() as u64) == Some(count(dims))).then_some(block_size)
            }
        }
    }
}

impl std::fmt::Display for Quantization {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if let Some((scale, zero_point)) = self.uniform() {
            return write!(f, "scale {scale}, zero point {zero_point}");
        }
        let least = self.scale.iter().copied().fold(f32::INFINITY, f32::min);
        let most = self.scale.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        write!(f, "{} scales from {least:.2e} to {most:.2e}", self.scale.len())?;
        match self.grouping {
            Grouping::Whole {} => Ok(()),
            Grouping::Channels { axis } => write!(f, " along axis {axis}"),
            Grouping::Blocks { block_size } => write!(f, ", one for each {block_size} values"),
        }
    }
}

#[derive(Debug)]
struct Dequantized {
    stored: TensorHandle,
    quantization: Quantization,
    run_length: u64,
}

impl Storage for Dequantized {
    fn read(&self, elements: Range<u64>) -> Result<Data, TensorError> {
        let Quantization { scale, zero_point, .. } = &self.quantization;
        let stored = self.stored.read(elements.clone())?;
        let real = |(index, position): (usize, u64)| {
            let group = (position / self.run_length) as usize % scale.len();
            let zero = zero_point.get(group).or(zero_point.first()).copied().unwrap_or(0);
            let number = stored.number(self.stored.dtype(), index).unwrap_or(f64::NAN);
            (f64::from(scale[group]) * (number - zero as f64)) as f32
        };
        Ok(Data::F32(elements.enumerate().map(real).collect()))
    }
}

impl TensorHandle {
    /// The floats that this tensor's integers stand for, worked out as they are read.
    pub fn dequantized(&self, quantization: Quantization) -> Result<Self, TensorError> {
        let Some(run_length) = quantization.run_length(self.dims()) else {
            let scales = quantization.scale.len();
            let shape = self.shape();
            return Err(TensorError::Invalid(format!("its {scales} scales do not fit its shape {shape}")));
        };
        Self::stored(
            DType::FLOAT,
            &self.shape(),
            Dequantized { stored: self.clone(), quantization, run_length },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::Tensor;

    #[test]
    fn each_block_has_its_own_scale() {
        let stored = TensorHandle::new(Tensor::new([[1i8, 2, 3, 4], [5, 6, 7, 8]]).unwrap());
        let blocks = |block_size| Quantization {
            scale: vec![1.0, 10.0, 0.5, -1.0],
            zero_point: Vec::new(),
            grouping: Grouping::Blocks { block_size },
        };
        let real = stored.dequantized(blocks(2)).unwrap();
        assert_eq!(real.read(1..7).unwrap(), Data::F32(vec![2.0, 30.0, 40.0, 2.5, 3.0, -7.0]));
        assert!(stored.dequantized(blocks(3)).is_err());
    }
}
