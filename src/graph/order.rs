//! Walks over edges: dependency order, and what a set of nodes needs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Body, Graph, Node, NodeId};
use crate::catalog::{Class, Flow};

/// A body's nodes in the order in which TensorFlow's importer visits them.
#[derive(Debug, Clone, Default)]
pub struct TopologicalOrder {
    /// Each after its inputs, loop back edges aside; among the ready ones, the first in the file.
    pub sorted: Vec<NodeId>,
    /// Those in a cycle or downstream of one.
    pub stuck: Vec<NodeId>,
}

impl Node<'_> {
    /// Whether it is the Merge of a `Switch` and `Merge` loop or conditional.
    pub(crate) fn is_merge(self) -> bool {
        self.class() == Class::Flow(Flow::Merge)
    }

    /// Whether it carries a value back to the top of a loop.
    pub(crate) fn is_next_iteration(self) -> bool {
        self.class() == Class::Flow(Flow::NextIteration)
    }

    /// Whether it is a Merge at the top of a loop, the one place where a cycle is legal.
    pub(crate) fn is_loop_merge(self) -> bool {
        self.is_merge()
            && self
                .data_inputs()
                .filter_map(|port| port.source())
                .any(|id| self.graph().node(id).is_next_iteration())
    }
}

impl Body<'_> {
    /// Whether each node comes after the nodes that feed it, as in most files.
    pub(crate) fn is_sorted(self) -> bool {
        !self.linked().looks_ahead
    }

    /// Sorts its nodes and arguments. Inputs that dangle are not waited for.
    pub fn order(self) -> TopologicalOrder {
        let graph = self.graph();
        let ids = self.ids();
        let nodes = ids.clone().map(|index| graph.node(NodeId::new(index)));
        if self.is_sorted() && self.arguments().len() == 0 {
            return TopologicalOrder { sorted: nodes.map(Node::id).collect(), stuck: Vec::new() };
        }
        let waits_for = |node: Node| match node.is_loop_merge() {
            true => {
                let resolved = || node.inputs().iter().filter(|port| port.source().is_some());
                let dangles = node.data_inputs().any(|port| port.source().is_none());
                resolved().filter(|port| port.is_control()).count() + usize::from(!dangles)
            }
            false => node.sources().count(),
        };
        let mut waiting: Vec<i32> = nodes.clone().map(|node| waits_for(node) as i32).collect();
        let mut sorted = Vec::with_capacity(ids.len());
        // Nodes ahead of the cursor are found by it; only those behind it need the heap.
        let mut behind = BinaryHeap::new();
        for cursor in nodes.clone() {
            if waiting[cursor.id().index() - ids.start] <= 0 {
                behind.push(Reverse(cursor.id()));
            }
            while let Some(Reverse(id)) = behind.pop() {
                sorted.push(id);
                let node = graph.node(id);
                let is_back_edge = node.is_next_iteration();
                for edge in node.consumers() {
                    if is_back_edge
                        && graph.node(edge.node).is_loop_merge()
                        && !graph.port_of(*edge).is_control()
                    {
                        continue;
                    }
                    let count = &mut waiting[edge.node.index() - ids.start];
                    *count -= 1;
                    if *count == 0 && edge.node <= cursor.id() {
                        behind.push(Reverse(edge.node));
                    }
                }
            }
        }
        TopologicalOrder {
            sorted,
            stuck: nodes.map(Node::id).filter(|id| waiting[id.index() - ids.start] > 0).collect(),
        }
    }
}

impl Graph {
    /// Marks, by node index, the `roots` and all that feeds them by data or control. The inputs of
    /// a node for which `stop` holds are not followed.
    pub fn needed_by(
        &self,
        roots: impl IntoIterator<Item = NodeId>,
        stop: impl Fn(Node) -> bool,
    ) -> Vec<bool> {
        let mut marked = vec![false; self.len()];
        let mut pending: Vec<_> = roots.into_iter().collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut marked[id.index()], true) && !stop(self.node(id)) {
                pending.extend(self.node(id).sources());
            }
        }
        marked
    }

    /// As [`Self::needed_by`], and with every node of the functions that those call, at any remove.
    pub fn reached_from(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let mut marked = self.needed_by(roots, |_| false);
        let mut is_called = vec![false; self.bodies().len()];
        let mut pending: Vec<_> = self.top().calls().iter().filter(|call| marked[call.0.index()]).collect();
        while let Some(&(_, callee)) = pending.pop() {
            if !std::mem::replace(&mut is_called[callee.index()], true) {
                marked[self.body(callee).ids()].fill(true);
                pending.extend(self.body(callee).calls());
            }
        }
        marked
    }
}
