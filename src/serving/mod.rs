//! What a served model is sent: what its strings hold, plausible values, and the bodies of REST calls.

mod body;
mod content;
mod example;
mod follow;
mod sample;
mod vocabulary;

pub(crate) use body::{Body, to_json};
pub use content::{Column, Content, Feature};
pub(crate) use example::{encode_example, given_bytes};
pub(crate) use follow::Contents;
pub(crate) use sample::{SIZES, example_json, sample};
