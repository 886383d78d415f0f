//! Commands that show a model's structure.

pub mod cost;
pub mod edges;
pub mod find;
pub mod functions;
pub mod ls;
pub mod node;
pub mod op;
pub mod path;
pub mod signatures;
pub mod summary;

use super::{Entry, Place};
use crate::graph::{Graph, Node, Port};
use crate::infer::Inference;
use crate::report::byte_size;
use crate::tensor::{DType, Shape};

pub(super) static ENTRIES: &[Entry] = &[
    Entry::new::<summary::Summary>("summary", &[], Place::OnModel),
    Entry::new::<signatures::Signatures>("signatures", &[], Place::OnModel),
    Entry::new::<functions::Functions>("functions", &[], Place::OnModel),
    Entry::new::<ls::Ls>("ls", &[], Place::OnModel),
    Entry::new::<find::Find>("find", &[], Place::OnModel),
    Entry::new::<node::ShowNode>("node", &["ni", "node_info"], Place::OnModel),
    Entry::new::<edges::Inputs>("inputs", &["li", "list_inputs"], Place::OnModel),
    Entry::new::<edges::Outputs>("outputs", &["lo", "list_outputs"], Place::OnModel),
    Entry::new::<path::FindPath>("path", &[], Place::OnModel),
    Entry::new::<op::ShowOp>("op", &[], Place::ModelOptional),
];

/// What is known of a tensor. It displays as `float [?,10]`.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize)]
pub struct TensorType {
    /// Its dtype, if known.
    pub dtype: Option<DType>,
    /// Its shape.
    pub shape: Shape,
    /// For a variable's handle, the variable's own dtype and shape.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holds: Option<Box<TensorType>>,
}

impl TensorType {
    /// What a port carries.
    pub fn of(graph: &Graph, shapes: &Inference, port: Port) -> Self {
        if port.source().is_none() || port.slot().is_none() {
            return Self::default();
        }
        let dtype = graph.dtype(port);
        let held = (dtype == Some(DType::RESOURCE)).then(|| shapes.held(port)).flatten();
        Self {
            dtype,
            shape: shapes.shape(port),
            holds: held.map(|(dtype, shape)| Self { dtype: Some(dtype), shape, holds: None }.into()),
        }
    }

    /// A node's first output in words, with the number of any others.
    fn describe_outputs(node: Node, shapes: &Inference) -> String {
        let first = || Self::of(node.graph(), shapes, Port::new(node.id(), 0));
        match node.output_count() {
            Some(0) => String::new(),
            Some(1) | None => first().to_string(),
            Some(count) => format!("{} +{}", first(), count - 1),
        }
    }
}

impl std::fmt::Display for TensorType {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if let Some(held) = &self.holds {
            return write!(f, "resource of {held}");
        }
        match self.dtype {
            Some(dtype) => write!(f, "{dtype} {}", self.shape),
            None if self.shape.rank().is_some() => write!(f, "? {}", self.shape),
            None => f.write_str("?"),
        }
    }
}

/// `calls @f`, for a node that does; `ls` and `cd` take that name.
fn describe_calls(node: Node) -> String {
    let names = node.kind().called_names();
    if names.is_empty() { String::new() } else { format!("calls @{}", names.join(", @")) }
}

/// Nearly every graph has a few strings, such as messages. Less text than this is not worth a mention.
const LEAST_TEXT_BYTES: u64 = 1024;

/// `7.0 MB of strings` and `7.0 MB of assets`, for a model that has them.
pub(crate) fn describe_text(string_bytes: u64, asset_bytes: u64) -> impl Iterator<Item = String> {
    let strings =
        (string_bytes >= LEAST_TEXT_BYTES).then(|| format!("{} of strings", byte_size(string_bytes)));
    let assets = (asset_bytes > 0).then(|| format!("{} of assets", byte_size(asset_bytes)));
    strings.into_iter().chain(assets)
}
