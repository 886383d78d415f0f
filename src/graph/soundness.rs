//! Shows that a graph parses from what indexing has already seen, without reading every node again.

use std::ops::Range;

use super::Graph;
use super::walk::Level;
use crate::proto::descriptor::{FUNCTION_DEF, FUNCTION_DEF_LIBRARY, GRAPH_DEF, NODE_DEF};
use crate::proto::fault::{FaultFinder, parses};

/// Whole fields of a message that indexing did not keep or judge in full.
pub(super) struct Unjudged {
    pub level: Level,
    pub bytes: Range<u64>,
}

impl Graph {
    /// Whether protobuf's parser is sure to take this graph, inside `depth` other messages. If not, only
    /// a walk over all of it tells.
    pub(crate) fn is_known_to_parse(&self, depth: usize) -> bool {
        // Every node is taken to lie as deep as a function's.
        let node_depth = depth + 3;
        let scanned = &self.scanned;
        let mut finder = FaultFinder::new(&self.bytes);
        let is_sound = |Unjudged { level, bytes }: &Unjudged| {
            let (message, depth) = match level {
                Level::Graph => (&GRAPH_DEF, depth),
                Level::Library => (&FUNCTION_DEF_LIBRARY, depth + 1),
                Level::Function => (&FUNCTION_DEF, depth + 2),
                Level::Node => (&NODE_DEF, node_depth),
            };
            finder.check(bytes.clone(), message, depth).is_ok()
        };
        scanned.cut.is_none()
            && !self.linked.may_have_mended_text()
            && self.kinds().all(|kind| parses(kind.bytes(), &NODE_DEF, node_depth))
            && scanned.functions.iter().all(|function| parses(&function.header, &FUNCTION_DEF, depth + 2))
            && scanned.unjudged.iter().all(is_sound)
    }
}
