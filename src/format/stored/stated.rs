//! What a Const or a variable says of its tensor, read without decoding the node.

use crate::catalog::Dialect;
use crate::graph::{Kind, quantized};
use crate::proto::field::{attr_value, map_entry, node_def, tensor_proto, tensor_shape_proto};
use crate::proto::wire;
use crate::tensor::DType;

/// The attr of a Const that takes fewer bytes in its file than in memory, being packed or sparse.
pub const STORED_BYTES: &str = "stored_bytes";
/// The attr of a Const whose bytes are those of a Const in another body, which it names.
pub const SHARED_WITH: &str = "shared_with";

/// The dtype, rank and element count that a Const or a variable states.
#[derive(Clone, Copy)]
pub struct Stated {
    pub dtype: DType,
    pub rank: usize,
    pub elements: u64,
    pub is_variable: bool,
    pub is_quantized: bool,
    pub is_shared: bool,
    pub stored_bytes: Option<u64>,
}

impl Stated {
    /// Walks the bytes, since decoding a million different Consts would take seconds.
    pub fn of(kind: Kind) -> Option<Self> {
        let attr = |name: &[u8]| {
            let entries =
                wire::fields(kind.bytes()).flatten().filter(|field| field.delimited() == node_def::ATTR);
            wire::last_body(
                entries
                    .filter(|entry| wire::last_body(entry.body, map_entry::KEY) == Some(name))
                    .last()?
                    .body,
                map_entry::VALUE,
            )
        };
        let number = |bytes, number| {
            wire::fields(bytes).flatten().filter(|field| field.number == number).last()?.varint()
        };
        let is_variable = kind.class().is_variable();
        let (dtype, shape) = if is_variable {
            (
                number(attr(b"dtype")?, attr_value::TYPE)?,
                wire::last_body(attr(b"shape")?, attr_value::SHAPE)
                    .filter(|shape| number(shape, tensor_shape_proto::UNKNOWN_RANK) != Some(1))?,
            )
        } else {
            let tensor = wire::last_body(attr(b"value")?, attr_value::TENSOR)?;
            (
                number(tensor, tensor_proto::DTYPE)?,
                wire::last_body(tensor, tensor_proto::TENSOR_SHAPE).unwrap_or_default(),
            )
        };
        let mut dims =
            wire::fields(shape).flatten().filter(|field| field.delimited() == tensor_shape_proto::DIM);
        let (rank, elements) = dims.try_fold((0, 1u64), |(rank, elements), dim| {
            let size = i64::try_from(number(dim.body, tensor_shape_proto::dim::SIZE).unwrap_or(0)).ok()?;
            Some((rank + 1, elements.checked_mul(size as u64)?))
        })?;
        let lite_attr = |name: &str| {
            (kind.graph().definitions().dialect == Dialect::Lite).then(|| attr(name.as_bytes()))?
        };
        Some(Self {
            dtype: DType(dtype as i32),
            rank,
            elements,
            is_variable,
            is_quantized: lite_attr(quantized::attr::SCALE).is_some(),
            is_shared: lite_attr(SHARED_WITH).is_some(),
            stored_bytes: lite_attr(STORED_BYTES).and_then(|value| number(value, attr_value::I)),
        })
    }
}
