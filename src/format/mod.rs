//! Opens whatever path it is given as a [`Model`]. What a file is follows from its content.
//!
//! A path goes one way: through `find`, `unpack` and one of the `readers`, led by `open`. No file here
//! imports one that imports it.

mod archive;
mod assets;
mod checkpoint;
mod container;
mod derive;
mod dump;
mod error;
mod fields;
mod find;
mod folder;
pub(crate) mod keras;
mod keras_metadata;
mod kind;
mod lite;
mod look_alike;
mod meta;
mod model;
mod object_graph;
mod open;
mod options;
mod pairing;
mod parts;
mod readers;
mod restore;
mod shard;
mod siblings;
mod sniff;
mod stored;
mod trace;
mod unpack;
mod warning;

pub use assets::Asset;
pub(crate) use checkpoint::Part;
pub use checkpoint::{Checkpoint, CheckpointError, Role, Saved, TableError, Variable};
pub use dump::Dump;
pub use error::{OpenError, TraceError};
pub use keras::Keras;
pub(crate) use keras_metadata::lambda_layers;
pub use kind::{Editing, Format, Syntax};
pub use lite::{End, Lite, Normalization, PackedFile, Runtime, Scheme};
pub(crate) use lite::{LiteFault, LiteFaultKind, computes_in_float};
pub use meta::{Meta, SignatureTensor, signature_tensors};
pub use model::{Container, Model};
pub(crate) use object_graph::ObjectGraph;
pub use open::{open, open_bytes};
pub use options::OpenOptions;
pub(crate) use restore::Restore;
pub(crate) use shard::ShardFault;
pub use shard::WeightsFault;
pub(crate) use sniff::is_lfs_file;
pub use stored::{Size, Store, StoredTensor};
pub use trace::Frame;
pub use warning::Warning;

#[cfg(test)]
mod archive_tests;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod wire_tests;
