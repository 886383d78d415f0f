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

pub use attr_check::{AttrFault, check_attr};
pub(crate) use attrs::AttrList;
pub use attrs::{AttrError, Attrs, same_value};
pub use node_builder::{BuildError, NodeBuilder, NodeInput};
pub use op_file::parse_op_file;
pub use registry::{Release, UnknownRelease, op_names};
pub use rename::{add_prefix_and_suffix, enters_frame};
pub use signature::{Ports, Signature, SignatureError};
pub use spec::{OpBuilder, SpecError};
pub use summary::{
    format_float, node_for_error, summarize_arg, summarize_attr, summarize_node, summarize_node_with,
    summarize_op, summarize_tensor,
};
pub use validate::{InvalidNode, NodeFault, attr_faults, validate_external_syntax, validate_node};

#[cfg(test)]
mod tests;
