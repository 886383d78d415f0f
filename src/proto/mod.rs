//! TensorFlow's protobuf messages, and the ways to read them without decoding everything.

mod attr;
mod decode;
pub mod descriptor;
pub(crate) mod example;
pub(crate) mod fault;
pub(crate) mod json;
pub mod text;
pub(crate) mod wire;

#[allow(missing_docs, clippy::large_enum_variant, clippy::enum_variant_names)]
mod generated {
    include!("../../proto/generated/tensorflow.rs");
}

/// The number of each field, as in `field::node_def::NAME`.
#[allow(dead_code)]
pub(crate) mod field {
    /// The fields of any map's entries.
    pub mod map_entry {
        pub const KEY: u32 = 1;
        pub const VALUE: u32 = 2;
    }
    include!("../../proto/generated/numbers.rs");
}

pub use generated::*;
pub use wire::WireError;
