//! A GraphDef, indexed: flat arrays of ids and byte ranges, with attrs decoded on demand.
//!
//! Nodes that share an op, a device and attrs share a [`Kind`], so whatever follows from those is
//! worked out once. Top-level nodes and the nodes of every function live in one id space. A broken
//! graph indexes like any other: nothing here judges it, and nothing recurses over its depth.

mod body;
mod call_tree;
mod consumers;
mod interner;
mod kind;
mod kind_table;
mod link;
mod linked;
mod lookup;
mod mention;
mod node;
mod order;
mod peers;
pub(crate) mod quantized;
mod roles;
mod scan;
mod scopes;
mod slots;
mod soundness;
mod walk;

use std::borrow::Cow;
use std::ops::Range;

use std::sync::{Arc, OnceLock};

pub use body::{Body, BodyId, Return};
pub(crate) use call_tree::{CallTree, Instance};
pub use consumers::Use;
use foldhash::{HashMap, HashMapExt};
pub(crate) use kind::OpId;
pub use kind::{Kind, KindId, Op, Origin};
pub(crate) use lookup::nearest;
pub use node::{Node, NodeId, Port};
pub use order::TopologicalOrder;
pub use roles::{Role, Roles};
pub use scopes::{Entry, ScopeId, Scopes};

use crate::catalog::Dialect;
use crate::proto::text::{self, NodeLines, TextError};
use crate::proto::wire::WireError;
use crate::proto::{GradientDef, OpDef, VersionDef, descriptor};
use crate::source::Span;
use crate::task::side_by_side;

/// Why a graph could not be indexed.
#[derive(Debug, Clone, thiserror::Error)]
pub enum IndexError {
    /// Its bytes are unreadable or damaged.
    #[error(transparent)]
    Wire(#[from] WireError),
    /// Its text is wrong.
    #[error(transparent)]
    Text(#[from] TextError),
    /// Offsets are 32 bits wide. Protobuf itself stops at half of that.
    #[error("the graph has {0} bytes; the limit is 4 GiB")]
    TooLarge(u64),
}

/// Op definitions beyond TensorFlow's own.
#[derive(Debug, Clone, Default)]
pub struct Definitions {
    /// Those that the user vouches will be registered when the model loads.
    pub supplied: Vec<Arc<OpDef>>,
    /// Those that the model describes. They explain its nodes, but do not make them loadable.
    pub declared: Vec<Arc<OpDef>>,
    /// Those of the runtime that the model is for, if that is not TensorFlow. They come before TensorFlow's.
    pub native: Vec<Arc<OpDef>>,
    /// The dialect of those.
    pub dialect: Dialect,
}

/// An indexed graph with its function library.
///
/// ```
/// use tfscope::graph::Graph;
/// let graph = Graph::from_text("
///     node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
///     node { name: 'y' op: 'Neg' input: 'x' attr { key: 'T' value { type: DT_FLOAT } } }")?;
/// let x = graph.find("x").unwrap();
/// assert_eq!(graph.node(x.consumers()[0].node).summary(), "{{node y}} = Neg[T=DT_FLOAT](x)");
/// # Ok::<(), tfscope::graph::IndexError>(())
/// ```
pub struct Graph {
    bytes: Span,
    scanned: scan::Scanned,
    linked: linked::Linked,
    ops: Vec<Op>,
    kinds: Vec<kind::KindData>,
    function_ids: HashMap<Box<str>, BodyId>,
    definitions: Definitions,
    lines: NodeLines,
    tensor_names: lookup::TensorNames,
    /// The results, if the file names them.
    stated_outputs: Vec<NodeId>,
    /// Sorted by the calling node.
    calls: OnceLock<Vec<(NodeId, BodyId)>>,
    consumers: OnceLock<consumers::Consumers>,
    scopes: OnceLock<scopes::Tree>,
}

impl Graph {
    /// Indexes a serialized GraphDef.  If it is cut short, the intact nodes are kept.
    pub fn index(bytes: Span, definitions: Definitions) -> Result<Self, IndexError> {
        if bytes.len() >= u32::MAX.into() {
            return Err(IndexError::TooLarge(bytes.len()));
        }
        // Each half reads the bytes itself: that costs less than passing them between cores.
        let kinds = || Self::with_kinds(&bytes, definitions.clone());
        let (linked, graph) = side_by_side(walk::likely_nodes(&bytes), || link::link(&bytes), kinds);
        let (graph, linked) = (graph?, linked?);
        // They can differ only if the file was rewritten between them, too fast for its time to change.
        let last = linked.bodies.last().map_or(0, |body| body.ids.end as usize);
        if (linked.bodies.len(), last) != (graph.scanned.functions.len() + 1, graph.len()) {
            return Err(WireError::Malformed(bytes.offset()).into());
        }
        let mut graph = Self { linked, ..graph };
        graph.number_body_slots();
        Ok(graph)
    }

    /// All but the names and edges.
    fn with_kinds(bytes: &Span, definitions: Definitions) -> Result<Self, WireError> {
        let scanned = scan::scan(bytes)?;
        let mut function_ids = HashMap::with_capacity(scanned.functions.len());
        for (index, function) in scanned.functions.iter().enumerate() {
            function_ids.entry(function.name.clone()).or_insert(BodyId(index as u32 + 1));
        }
        let mut graph = Self { bytes: bytes.clone(), scanned, function_ids, definitions, ..Self::default() };
        graph.define_ops();
        Ok(graph)
    }

    /// Indexes a GraphDef in the text format.
    pub fn from_text(text: &str) -> Result<Self, IndexError> {
        let mut parsed = text::to_binary(text.as_bytes(), &descriptor::GRAPH_DEF)?;
        Ok(Self::index(parsed.bytes.into(), Definitions::default())?.with_lines(parsed.graphs.remove(0)))
    }

    /// Notes where each node stands in the text that the graph came from.
    pub(crate) fn with_lines(self, lines: NodeLines) -> Self {
        Self { lines, ..self }
    }

    /// The serialized GraphDef.
    pub fn bytes(&self) -> &Span {
        &self.bytes
    }

    /// The number of nodes in all bodies, function arguments included.
    pub fn len(&self) -> usize {
        self.scanned.node_kinds.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every node: the top level in file order, then each function's.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = Node<'_>> + DoubleEndedIterator + Clone {
        self.nodes_in(0..self.len() as u32)
    }

    fn nodes_in(
        &self,
        ids: Range<u32>,
    ) -> impl ExactSizeIterator<Item = Node<'_>> + DoubleEndedIterator + Clone {
        ids.map(|id| self.node(NodeId(id)))
    }

    /// The versions that it was written by and for.
    pub fn versions(&self) -> &VersionDef {
        &self.scanned.versions
    }

    /// The library's pairs of function and gradient.
    pub fn gradients(&self) -> &[GradientDef] {
        &self.scanned.gradients
    }

    /// The serialized GraphDebugInfo, if the graph carries one.
    pub(crate) fn debug_info(&self) -> Option<Span> {
        let parts = &self.scanned.debug_info;
        (!parts.is_empty()).then(|| Span::concat(parts.iter().map(|part| self.bytes.slice(part.clone()))))
    }

    /// The offset of the first incomplete field, if the bytes are cut short.
    pub(crate) fn cut(&self) -> Option<u64> {
        self.scanned.cut
    }

    /// The nodes whose name an earlier node of their body already has.
    pub(crate) fn duplicates(&self) -> &[NodeId] {
        &self.linked.duplicates
    }

    /// The op definitions that it was indexed with.
    pub(crate) fn definitions(&self) -> &Definitions {
        &self.definitions
    }
}

/// A name with whatever is not UTF-8 replaced.
fn as_utf8(text: &[u8]) -> Cow<'_, [u8]> {
    if text.is_ascii() { text.into() } else { String::from_utf8_lossy(text).into_owned().into_bytes().into() }
}

impl Default for Graph {
    fn default() -> Self {
        Self {
            bytes: Span::default(),
            scanned: scan::Scanned::default(),
            linked: linked::Linked::empty(),
            ops: Vec::new(),
            kinds: Vec::new(),
            function_ids: HashMap::default(),
            definitions: Definitions::default(),
            lines: NodeLines::default(),
            tensor_names: lookup::TensorNames::default(),
            stated_outputs: Vec::new(),
            calls: OnceLock::new(),
            consumers: OnceLock::new(),
            scopes: OnceLock::new(),
        }
    }
}

impl std::fmt::Debug for Graph {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Graph({} nodes, {} functions)", self.top().nodes().len(), self.functions().len())
    }
}

#[cfg(test)]
mod tests;
