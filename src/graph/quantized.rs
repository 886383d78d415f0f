//! The quantization of a node's outputs, which its attrs hold.

use super::{Kind, Node};
use crate::catalog::Dialect;
use crate::tensor::{Grouping, Quantization, TensorError, TensorHandle};

/// The attrs of a first output. Those of a later one end in its slot, as in `output_scale_1`.
pub(crate) mod attr {
    /// A list of floats, or a tensor if there is one for each block.
    pub const SCALE: &str = "output_scale";
    pub const ZERO_POINT: &str = "output_zero_point";
    pub const AXIS: &str = "output_scale_axis";
    pub const BLOCK_SIZE: &str = "output_block_size";
    /// Names a scheme that cannot be worked out, in place of all the others.
    pub const SCHEME: &str = "output_quantization";

    pub const OF_FIRST_OUTPUT: [&str; 5] = [SCALE, ZERO_POINT, AXIS, BLOCK_SIZE, SCHEME];

    pub fn for_slot(name: &str, slot: usize) -> String {
        if slot == 0 { name.into() } else { format!("{name}_{slot}") }
    }
}

impl Kind<'_> {
    /// How an output's integers stand for real numbers; `None` if it is not quantized.
    pub fn quantization(self, slot: usize) -> Option<Result<Quantization, TensorError>> {
        if self.graph().definitions().dialect != Dialect::Lite {
            return None;
        }
        let attrs = self.attrs();
        let name = |name| attr::for_slot(name, slot);
        if let Ok(scheme) = attrs.str(&name(attr::SCHEME)) {
            return Some(Err(TensorError::Invalid(format!("its quantization ({scheme}) is not supported"))));
        }
        if let Ok(size) = attrs.int(&name(attr::BLOCK_SIZE)) {
            let grouping = Grouping::Blocks { block_size: size.try_into().unwrap_or(0) };
            let scale = self.tensor(&name(attr::SCALE))?.and_then(|scales| floats(&scales));
            return Some(scale.map(|scale| Quantization { scale, zero_point: Vec::new(), grouping }));
        }
        let scale = attrs.list(&name(attr::SCALE)).ok()?.f.clone();
        let zero_point = attrs.ints(&name(attr::ZERO_POINT)).unwrap_or_default().to_vec();
        let grouping = match attrs.int(&name(attr::AXIS)) {
            Ok(axis) => Grouping::Channels { axis: axis as usize },
            Err(_) => Grouping::Whole {},
        };
        Some(Ok(Quantization { scale, zero_point, grouping }))
    }
}

fn floats(tensor: &TensorHandle) -> Result<Vec<f32>, TensorError> {
    let data = tensor.read(0..u64::MAX)?;
    let numbers = (0..data.len()).map(|index| Some(data.number(tensor.dtype(), index)? as f32));
    numbers.collect::<Option<_>>().ok_or(TensorError::Opaque(tensor.dtype()))
}

impl Node<'_> {
    /// As [`Self::constant`], but a quantized one gives the real numbers that it stands for.
    pub fn real_constant(self) -> Option<Result<TensorHandle, TensorError>> {
        let stored = self.constant()?;
        Some(match self.kind().quantization(0) {
            Some(quantization) => stored.and_then(|stored| stored.dequantized(quantization?)),
            None => stored,
        })
    }
}
