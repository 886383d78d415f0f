//! Finds the prediction in a training graph. It feeds the loss, so it is not one of the graph's ends.
//!
//! A label is an input that no weight is applied to. The prediction is the last tensor on the way to
//! the gradients that depends on weights and inputs, but on no label.

use foldhash::HashSet;

use super::{Part, Propagation, Role, is_named_after_op};
use crate::catalog::{Category, Class, Operator};
use crate::graph::{Graph, Node, NodeId, Port};
use crate::sort::SharedSort;

/// What a tensor's values depend on.
#[derive(Clone, Copy, Default)]
struct Sources {
    weight: bool,
    input: bool,
    label: bool,
}

impl Sources {
    fn is_learned(self) -> bool {
        self.weight && self.input
    }
}

/// Whether an op applies a weight that is among its inputs. A sum may only be adding a penalty to the loss.
fn applies_weights(node: Node) -> bool {
    node.class() == Class::Operator(Operator::Multiply)
        || node.category().is_heavy()
        || matches!(node.category(), Category::Bias | Category::Gather)
}

/// Whether an op is one that a loss starts with, before it looks at the labels.
fn prepares_loss(node: Node) -> bool {
    node.category() == Category::Layout
        || matches!(
            node.class(),
            Class::Operator(Operator::Select | Operator::Clip | Operator::Negate | Operator::Logarithmic)
        )
}

struct Tracer<'a> {
    graph: &'a Graph,
    propagation: &'a Propagation,
    /// The model's own nodes, each after its inputs.
    nodes: Vec<Node<'a>>,
    /// By node index.
    sources: Vec<Sources>,
    /// The inputs that are not labels; `None` until they are known.
    features: Option<HashSet<Port>>,
}

impl<'a> Tracer<'a> {
    fn is_input(&self, node: Node) -> bool {
        matches!(self.propagation.class(node), Part::Input | Part::Pipeline)
    }

    fn at(&self, port: Port) -> Sources {
        let Some(node) = port.source() else { return Sources::default() };
        if self.is_input(self.graph.node(node)) {
            let label = self.features.as_ref().is_some_and(|features| !features.contains(&port));
            return Sources { weight: false, input: true, label };
        }
        self.sources[node.index()]
    }

    fn trace(&mut self) {
        for &node in self.nodes.iter().filter(|&&node| self.propagation.class(node) != Part::ShapeQuery) {
            let own = Sources { weight: node.is_variable(), ..Sources::default() };
            self.sources[node.id().index()] =
                node.data_inputs().map(|port| self.at(port)).fold(own, |a, b| Sources {
                    weight: a.weight || b.weight,
                    input: a.input || b.input,
                    label: a.label || b.label,
                });
        }
    }

    /// The inputs that some weight is applied to, at any remove.
    fn find_features(&self) -> HashSet<Port> {
        let is_weight = |port| matches!(self.at(port), Sources { weight: true, input: false, .. });
        let weighted =
            self.nodes.iter().filter(|node| node.data_inputs().any(is_weight) && applies_weights(**node));
        let ends_path = |node: Node| self.is_input(node) || self.propagation.class(node) == Part::ShapeQuery;
        let is_before = self.graph.needed_by(weighted.map(|node| node.id()), ends_path);
        let before = self.nodes.iter().filter(|&&node| is_before[node.id().index()] && !ends_path(node));
        let is_input = |port: &Port| port.source().is_some_and(|id| self.is_input(self.graph.node(id)));
        before.flat_map(|node| node.data_inputs()).filter(is_input).collect()
    }

    /// The node before `node`, if that is only the start of the loss: a `Log`, a clip, or `1 - p`.
    fn step_back(&self, node: Node<'a>) -> Option<Node<'a>> {
        let is_constant = |port| matches!(self.at(port), Sources { weight: false, input: false, .. });
        let is_shifted = matches!(node.class(), Class::Operator(Operator::Add | Operator::Subtract))
            && node.data_inputs().any(is_constant);
        let is_unnamed = is_named_after_op(node) || node.name().ends_with("clip_by_value");
        if !(is_unnamed && (is_shifted || prepares_loss(node))) {
            return None;
        }
        let learned = node.data_inputs().filter(|&port| self.at(port).is_learned());
        Some(self.graph.node(learned.last()?.source()?))
    }
}

/// Whether the graph trains, and has a second input that could be a label.
pub(super) fn is_worth_seeking(graph: &Graph, propagation: &Propagation, inputs: &[NodeId]) -> bool {
    // The search takes several walks over the graph, which would be felt on a larger one.
    const MOST_NODES: usize = 250_000;
    let own = inputs.iter().filter(|id| propagation.roles[id.index()] == Role::Model);
    let tensors: usize = own.map(|&id| graph.node(id).output_count().unwrap_or(2).min(2)).sum();
    tensors > 1 && propagation.roles.len() <= MOST_NODES && propagation.roles.contains(&Role::Training)
}

/// The predictions of a graph that trains, given its top-level nodes in dependency order.
pub(super) fn predictions(graph: &Graph, propagation: &Propagation, order: &[NodeId]) -> Vec<NodeId> {
    const MOST_STEPS_BACK: usize = 16;
    let with_role = |role| order.iter().copied().filter(move |id| propagation.roles[id.index()] == role);
    let nodes = with_role(Role::Model).map(|id| graph.node(id)).collect();
    let sources = vec![Sources::default(); propagation.roles.len()];
    let mut tracer = Tracer { graph, propagation, nodes, sources, features: None };
    tracer.trace();
    tracer.features = Some(tracer.find_features());
    tracer.trace();

    let is_trained = graph.needed_by(with_role(Role::Training), |_| false);
    let in_loss = |node: &&Node| is_trained[node.id().index()] && tracer.sources[node.id().index()].label;
    let is_prediction = |&port: &Port| tracer.at(port).is_learned() && !tracer.at(port).label;
    let last = tracer.nodes.iter().filter(in_loss).flat_map(|node| node.data_inputs()).filter(is_prediction);
    let before_loss = |port: Port| {
        let start = port.source().map(|id| graph.node(id));
        Some(std::iter::successors(start, |&node| tracer.step_back(node)).take(MOST_STEPS_BACK).last()?.id())
    };
    let mut found: Vec<_> =
        last.filter_map(before_loss).filter(|id| propagation.positions[id.index()].loops == 0).collect();
    found.shared_sort();
    found.dedup();
    found
}
