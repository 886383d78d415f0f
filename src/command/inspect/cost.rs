//! Multiply-accumulate counts, summed over nodes and the functions that they call.

use crate::format::Model;
use crate::graph::{BodyId, Node, NodeId};
use crate::infer::Inference;
use crate::report::{counted, short_count};

/// The arithmetic of some nodes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Cost {
    /// The multiply-accumulates that could be counted. A loop's body counts once.
    pub macs: u64,
    /// The matrix and convolution nodes whose shapes are not known well enough to count.
    pub uncounted: u64,
}

impl Cost {
    fn plus(self, other: Self) -> Self {
        Self {
            macs: self.macs.saturating_add(other.macs),
            uncounted: self.uncounted.saturating_add(other.uncounted),
        }
    }

    pub(super) fn describe(&self) -> String {
        let counted_part = format!("{} multiply-accumulates", short_count(self.macs));
        let hint = "fix unknown dims with --input-shape";
        match (self.macs, self.uncounted) {
            (_, 0) => counted_part,
            (0, _) => format!("Multiply-accumulates unknown; {hint}"),
            (_, nodes) => format!("{counted_part}, and {} of unknown size; {hint}", counted(nodes, "node")),
        }
    }
}

pub(super) struct Costs<'a> {
    model: &'a Model,
    shapes: &'a Inference,

    /// By body index.
    functions: Vec<Option<Cost>>,
}

impl<'a> Costs<'a> {
    pub fn new(model: &'a Model, shapes: &'a Inference) -> Self {
        Self { model, shapes, functions: vec![None; model.graph.bodies().len()] }
    }

    /// A node's own cost, with that of the functions that it calls.
    pub fn of(&mut self, node: Node) -> Cost {
        let callees = node.kind().callees();
        callees.iter().for_each(|&callee| self.settle(callee));
        self.with_settled_callees(node, &callees)
    }

    fn with_settled_callees(&self, node: Node, callees: &[BodyId]) -> Cost {
        let own = match self.shapes.macs(node) {
            Some(macs) => Cost { macs, uncounted: 0 },
            None => Cost { macs: 0, uncounted: u64::from(Inference::has_macs(node)) },
        };
        // Only one branch runs.
        let called = callees
            .iter()
            .filter_map(|callee| self.functions[callee.index()])
            .max_by_key(|cost| (cost.macs, cost.uncounted));
        called.unwrap_or(own)
    }

    /// Works out a function after those that it calls, without recursion.
    fn settle(&mut self, function: BodyId) {
        let mut pending = vec![(function, false)];
        while let Some((body, has_callees)) = pending.pop() {
            if has_callees {
                let costs = self
                    .model
                    .graph
                    .body(body)
                    .nodes()
                    .map(|node| self.with_settled_callees(node, &node.kind().callees()));
                self.functions[body.index()] = Some(costs.fold(Cost::default(), Cost::plus));
            } else if self.functions[body.index()].is_none() {
                self.functions[body.index()] = Some(Cost::default());
                pending.push((body, true));
                pending.extend(self.model.graph.body(body).calls().iter().map(|call| (call.1, false)));
            }
        }
    }

    /// The cost of all that some top-level nodes need.
    pub fn needed_by(mut self, results: &[NodeId]) -> Cost {
        let graph = &self.model.graph;
        let needed = graph.needed_by(results.iter().copied(), |_| false);
        graph
            .top()
            .nodes()
            .filter(|node| needed[node.id().index()])
            .map(|node| self.of(node))
            .fold(Cost::default(), Cost::plus)
    }
}
