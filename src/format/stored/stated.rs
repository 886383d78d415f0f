//! What a Const or a variable says of its tensor, read without decoding the node.

use crate::graph::Kind;
use crate::proto::wire;
use crate::tensor::DType;

/// The dtype, rank and element count that a Const or a variable states.
#[derive(Clone, Copy)]
pub struct Stated {
    pub dtype: DType,
    pub rank: usize,
    pub elements: u64,
    pub is_variable: bool,
}

impl Stated {
    /// Walks the bytes, since decoding a million different Consts would take seconds.
    pub fn of(kind: Kind) -> Option<Self> {
        let attr = |name: &[u8]| {
            let entries = wire::fields(kind.bytes()).flatten().filter(|field| field.delimited() == 5);
            wire::last_body(
                entries.filter(|entry| wire::last_body(entry.body, 1) == Some(name)).last()?.body,
                2,
            )
        };
        let number = |bytes, number| {
            wire::fields(bytes).flatten().filter(|field| field.number == number).last()?.varint()
        };
        let is_variable = kind.class().is_variable();
        let (dtype, shape) = if is_variable {
            (
                number(attr(b"dtype")?, 6)?,
                wire::last_body(attr(b"shape")?, 7).filter(|shape| number(shape, 3) != Some(1))?,
            )
        } else {
            let tensor = wire::last_body(attr(b"value")?, 8)?;
            (number(tensor, 1)?, wire::last_body(tensor, 2).unwrap_or_default())
        };
        let mut dims = wire::fields(shape).flatten().filter(|field| field.delimited() == 2);
        let (rank, elements) = dims.try_fold((0, 1u64), |(rank, elements), dim| {
            let size = i64::try_from(number(dim.body, 1).unwrap_or(0)).ok()?;
            Some((rank + 1, elements.checked_mul(size as u64)?))
        })?;
        Some(Self { dtype: DType(dtype as i32), rank, elements, is_variable })
    }
}
