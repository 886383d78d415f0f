//! What `--cost` counts, and how it is put in words.

pub use crate::cost::Cost;
use crate::cost::{self, Costs};
use crate::graph::{BodyId, Graph, NodeId, Port};
use crate::infer::Inference;
use crate::report::{counted, short_count};

/// The arithmetic that a model's results need.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct TotalCost {
    /// The counts.
    #[serde(flatten)]
    pub cost: Cost,
    /// Whether an input's batch is open, and was counted as one example.
    pub is_for_one_example: bool,
}

/// Runs `count` with any open batch set to 1, and says whether there was one.
fn for_one_example<T>(
    shapes: &Inference,
    results: &[Port],
    count: impl FnOnce(&Inference) -> T,
) -> (T, bool) {
    let example = cost::one_example(shapes, results);
    if example.is_empty() { (count(shapes), false) } else { (count(&shapes.with_given(example)), true) }
}

/// The cost of each node of `body` while top-level `results` are fetched, and whether that is for one example.
pub(super) fn by_node(shapes: &Inference, results: &[Port], body: BodyId) -> (Vec<(NodeId, Cost)>, bool) {
    for_one_example(shapes, results, |shapes| {
        let mut costs = Costs::new(shapes);
        let top = costs.by_node(&shapes.frame(BodyId::TOP), results);
        if body == BodyId::TOP { top } else { costs.in_function(body) }
    })
}

/// Every output of some nodes, as far as the graph tells how many there are.
pub(super) fn outputs_of(graph: &Graph, nodes: &[NodeId]) -> Vec<Port> {
    let count = |node| graph.node(node).output_count().unwrap_or(1).clamp(1, crate::ops::MOST_OUTPUTS);
    nodes.iter().flat_map(|&node| (0..count(node)).map(move |slot| Port::new(node, slot))).collect()
}

/// The count alone: `1.2M`, `≤1.2M`, `1.2M+?`, `?` or nothing.
pub(crate) fn count_text(cost: Cost, at_most: &str) -> String {
    match cost {
        _ if cost.is_zero() => String::new(),
        Cost { macs: 0, .. } => "?".into(),
        Cost { macs, uncounted: 1.., .. } => format!("{}+?", short_count(macs)),
        Cost { macs, is_upper_bound: true, .. } => format!("{at_most}{}", short_count(macs)),
        Cost { macs, .. } => short_count(macs),
    }
}

/// The figure in a table: `1.2M MACs`, or nothing.
pub(super) fn cell_text(cost: Cost, at_most: &str) -> String {
    if cost.is_zero() { String::new() } else { format!("{} MACs", count_text(cost, at_most)) }
}

impl TotalCost {
    pub(super) fn of(shapes: &Inference, results: &[Port]) -> Self {
        let (cost, is_for_one_example) =
            for_one_example(shapes, results, |shapes| Costs::new(shapes).total(results));
        Self { cost, is_for_one_example }
    }

    pub(super) fn describe(&self) -> String {
        let Cost { macs, uncounted, unknown_trips, is_upper_bound } = self.cost;
        let batch = if self.is_for_one_example { " for one example" } else { "" };
        let known = format!("{} multiply-accumulates{batch}", short_count(macs));
        let unknown_size = uncounted.saturating_sub(unknown_trips);
        let unknown = [
            (unknown_trips > 0).then(|| "a loop whose trip count is unknown".to_owned()),
            (unknown_size > 0).then(|| format!("{} of unknown size", counted(unknown_size, "node"))),
        ];
        let unknown = unknown.into_iter().flatten().collect::<Vec<_>>().join(" and ");
        let hint = "--input-shape fixes any open dims";
        match (macs, uncounted) {
            (_, 0) if is_upper_bound => format!("At most {known}; the data picks a branch or ends a loop"),
            (_, 0) => known,
            (0, _) => format!("Multiply-accumulates unknown: {unknown}; {hint}"),
            _ => format!("{known}, plus {unknown}; {hint}"),
        }
    }
}
