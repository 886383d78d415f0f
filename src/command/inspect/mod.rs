//! Commands that show a model's structure.

pub mod cost;
pub mod edges;
pub mod find;
pub mod functions;
pub mod layers;
pub mod ls;
pub mod node;
pub mod op;
pub mod outline;
pub mod path;
pub mod signatures;
pub mod summary;

use super::{Availability, Entry};
use crate::graph::{Graph, Node, Port};
use crate::infer::Inference;
use crate::report::byte_size;
use crate::tensor::{DType, Shape};

pub(super) static ENTRIES: &[Entry] = &[
    Entry::new::<summary::Summary>("summary", &[], Availability::OnModel),
    Entry::new::<outline::Outline>("outline", &[], Availability::OnModel),
    Entry::new::<layers::Layers>("layers", &[], Availability::OnModel),
    Entry::new::<signatures::Signatures>("signatures", &[], Availability::OnModel),
    Entry::new::<functions::Functions>("functions", &[], Availability::OnModel),
    Entry::new::<ls::Ls>("ls", &[], Availability::OnModel),
    Entry::new::<find::Find>("find", &[], Availability::OnModel),
    Entry::new::<node::ShowNode>("node", &["ni", "node_info"], Availability::OnModel),
    Entry::new::<edges::Inputs>("inputs", &["li", "list_inputs"], Availability::OnModel),
    Entry::new::<edges::Outputs>("outputs", &["lo", "list_outputs"], Availability::OnModel),
    Entry::new::<path::FindPath>("path", &[], Availability::OnModel),
    Entry::new::<op::ShowOp>("op", &[], Availability::ModelOptional),
];

/// What is known of a tensor. It displays as `float [batch,10]`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TensorType {
    /// Its dtype, if known.
    pub dtype: Option<DType>,
    /// Its shape, with names and formulas.
    pub shape: Shape,
    /// For a variable's handle, the variable's own dtype and shape.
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
            shape: shapes.named_shape(port),
            holds: held.map(|(dtype, shape)| Self { dtype: Some(dtype), shape, holds: None }.into()),
        }
    }

    /// A node's first output in words, with the number of any others.
    fn describe_outputs(node: Node, shapes: &Inference) -> String {
        Self::with_output_count(node, || Self::of(node.graph(), shapes, Port::new(node.id(), 0)))
    }

    fn with_output_count(node: Node, first: impl FnOnce() -> Self) -> String {
        match node.output_count() {
            Some(0) => String::new(),
            Some(1) | None => first().to_string(),
            Some(count) => format!("{} +{}", first(), count - 1),
        }
    }
}

/// `shape` has only numbers, and `dims` has the formulas too.
impl serde::Serialize for TensorType {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("dtype", &self.dtype)?;
        map.serialize_entry("shape", &self.shape)?;
        map.serialize_entry("dims", &self.shape.dims())?;
        self.holds.iter().try_for_each(|held| map.serialize_entry("holds", held))?;
        map.end()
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

/// What each `?` of a stated shape stands for: `? = batch, length`. Empty if nothing is known of any.
fn describe_open_dims(stated: &Shape, named: &Shape) -> String {
    let merged = stated.merge(named).unwrap_or_default();
    let pairs = std::iter::zip(stated.dims().unwrap_or_default(), merged.dims().unwrap_or_default());
    let open: Vec<_> =
        pairs.filter(|(own, _)| own.known().is_none()).map(|(_, dim)| dim.to_string()).collect();
    match merged.elements() {
        _ if open.iter().all(|dim| dim == "?") => String::new(),
        Some(_) => format!("fixed to {merged}"),
        None => format!("? = {}", open.join(", ")),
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
