//! TensorFlow's protobuf messages, and the ways to read them without decoding everything.

mod attr;
mod decode;
pub mod descriptor;
pub(crate) mod fault;
pub(crate) mod json;
pub mod text;
pub(crate) mod wire;

#[allow(missing_docs, clippy::large_enum_variant, clippy::enum_variant_names)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/tensorflow.rs"));
}
pub use generated::*;
pub use wire::WireError;
