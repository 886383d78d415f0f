//! Data types, shapes, tensors in memory, and handles to tensors that are still on disk.

pub(crate) mod checksum;
mod data;
mod dim;
mod dtype;
mod handle;
mod listed;
mod minifloat;
pub mod npy;
mod polynomial;
mod print;
mod proto;
mod quantized;
mod shape;
mod slice;
mod stats;
mod stream;
mod strings;
mod value;
mod view;

pub(crate) use data::with_data;
pub use data::{Data, Element};
pub use dim::{Dim, Formula};
pub use dtype::DType;
pub use handle::TensorHandle;
pub(crate) use handle::{RawStorage, Storage};
pub use print::Printed;
pub(crate) use print::{MOST_IN_FULL, shortest};
pub use quantized::{Grouping, Quantization};
pub use shape::Shape;
pub use slice::Slice;
pub use stats::{Histogram, NonFinite, Stats};
pub(crate) use strings::{StringLayout, Strings};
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
    /// The bytes are not those that were written.
    #[error("Checksum does not match: stored {stored} vs. calculated on the restored bytes {computed}")]
    Checksum {
        /// The CRC-32C that was written.
        stored: u32,
        /// That of the bytes as they are now.
        computed: u32,
    },
    /// The file that should hold the values is missing, or is not the real one.
    #[error("{0}")]
    Absent(String),
    /// The work was stopped on request.
    #[error(transparent)]
    Cancelled(#[from] crate::task::Cancelled),
    /// The values, the dtype and the shape do not agree.
    #[error("{0}")]
    Invalid(String),
}

/// Damaged copies of `bytes`, the same on every run, for testing that readers never panic.
#[cfg(test)]
pub(crate) fn mutations(bytes: &[u8], count: u64) -> impl Iterator<Item = Vec<u8>> + use<> {
    let original = bytes.to_vec();
    (0..count).map(move |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = original.clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            match random.u8(..8) {
                0 => bytes.truncate(at + 1),
                1 => drop(bytes.splice(at..at, [0xff; 8])),
                2 => drop(bytes.splice(at..at, *b"99999999999")),
                3 => bytes[at] = bytes[random.usize(..bytes.len())],
                4 => bytes[at] ^= 1 << random.u8(..8),
                _ => bytes[at] = random.u8(..),
            }
        }
        bytes
    })
}
