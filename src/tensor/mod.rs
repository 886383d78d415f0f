//! Data types, shapes, tensors in memory, and handles to tensors that are still on disk.

mod data;
mod dtype;
mod handle;
mod minifloat;
mod proto;
mod shape;
mod value;

pub(crate) use data::with_data;
pub use data::{Data, Element};
pub use dtype::DType;
pub use handle::{RawStorage, Storage, TensorHandle};
pub use shape::{Dim, Shape};
pub use value::{Nested, Tensor};

use crate::proto::wire::WireError;
use crate::source::ReadError;

/// Why a tensor could not be made or read.
#[derive(Debug, Clone, thiserror::Error)]
pub enum TensorError {
    /// Its bytes could not be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// Its proto is damaged.
    #[error(transparent)]
    Wire(#[from] WireError),
    /// The dtype has no values that can be read.
    #[error("a tensor of type {0} has no readable values")]
    Opaque(DType),
    /// The shape has a negative dim, too many dims, or too many elements.
    #[error("{0} is not a valid shape for a tensor")]
    BadShape(Shape),
    /// The payload does not have the size that the dtype and shape need.
    #[error("the payload has {found} bytes, but its type and shape need {needed} bytes")]
    PayloadSize {
        /// What there is.
        found: u64,
        /// What there should be.
        needed: u128,
    },
    /// The tensor is larger than can be held in memory.
    #[error("a tensor of {0} elements is too large to hold in memory")]
    TooLarge(u64),
    /// The values, the dtype and the shape do not agree.
    #[error("{0}")]
    Invalid(String),
}
