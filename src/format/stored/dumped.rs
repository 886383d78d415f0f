//! A model's dumps as stored tensors.

use super::{Store, StoredTensor};
use crate::catalog::DEBUG_IDENTITY_OP;
use crate::format::{Dump, Model};
use crate::graph::NodeId;

impl Model {
    /// The dumped tensors, in time order.
    pub(crate) fn dumped_tensors(&self) -> impl Iterator<Item = StoredTensor> {
        self.dumps.iter().map(|dump| self.dumped_tensor(dump))
    }

    /// Those of one node. Only their own files are read.
    pub(crate) fn dumped_at(&self, node: NodeId) -> impl Iterator<Item = StoredTensor> {
        let node = self.graph.node(node);
        let own =
            self.dumps.iter().filter(move |dump| dump.node == node.name() && node.body().name().is_none());
        own.map(|dump| self.dumped_tensor(dump))
    }

    /// One of [`Self::dumps`] as a tensor.
    pub(crate) fn dumped_tensor(&self, dump: &Dump) -> StoredTensor {
        StoredTensor {
            name: dump.name(),
            store: Store::Dump,
            node: self.graph.top().find(&dump.node).map(|node| node.id()),
            time: self.dumps.first().map(|first| dump.time.saturating_sub(first.time)),
            debug_op: if dump.debug_op == DEBUG_IDENTITY_OP { String::new() } else { dump.debug_op.clone() },
            tensor: dump.tensor(),
        }
    }
}
