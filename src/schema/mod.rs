//! What ops are: their definitions by release, the language that specifies them, and the checks,
//! summaries and argument ranges of a node against its op.

mod attr_check;
mod attrs;
mod node_builder;
mod op_file;
mod registry;
mod rename;
mod signature;
mod spec;
mod summary;
mod validate;

pub(crate) use attr_check::{AttrFault, check_attr};
pub use attrs::{AttrError, Attrs};
pub(crate) use attrs::{AttrList, same_value};
pub use node_builder::{BuildError, NodeBuilder, NodeInput};
pub use op_file::parse_op_file;
pub use registry::{Release, UnknownRelease, op_names};
pub use rename::add_prefix_and_suffix;
pub use signature::{Ports, Signature, SignatureError};
pub use spec::{OpBuilder, SpecError};
pub(crate) use summary::{format_float, summarize_arg, summarize_node_with, summarize_tensor};
pub use summary::{node_for_error, summarize_attr, summarize_node, summarize_op};
pub use validate::{InvalidNode, validate_external_syntax, validate_node};
pub(crate) use validate::{NodeFault, attr_faults};

#[cfg(test)]
mod tests;
