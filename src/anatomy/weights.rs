//! What each layer stores, and what its weights are called.

use foldhash::{HashMap, HashSet};

use super::steps::{StepId, Steps};
use crate::catalog::{Access, Category, Class, ConvolutionKind, Operator};
use crate::format::{Model, Size};
use crate::graph::{CallTree, Node, NodeId};

/// A weight or a vocabulary of a layer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Weight {
    /// Its layer and role, such as `conv1_bn/moving_mean`, unless the file has a better name.
    pub name: String,
    /// The Const, variable or table; `None` for a checkpoint's entry that no node stands for.
    pub node: Option<NodeId>,
    /// Its elements.
    pub parameters: u64,
    /// Its bytes.
    pub bytes: u64,
    /// Whether an earlier layer uses it too, and counts it.
    pub is_shared: bool,
}

/// The nodes that hold weights or vocabularies.
pub(super) struct Stored {
    pub sizes: HashMap<NodeId, Size>,
}

/// Strings shorter than this are settings and messages.
const LEAST_VOCABULARY_BYTES: u64 = 64;

impl Stored {
    pub fn new(model: &Model) -> Self {
        let all = model.node_sizes();
        let tables = table_sizes(model, &all);
        let is_content = |size: &Size| size.parameters > 0 || size.string_bytes >= LEAST_VOCABULARY_BYTES;
        Self { sizes: all.into_iter().filter(|sized| is_content(&sized.1)).chain(tables).collect() }
    }

    pub fn is_weight(&self, node: NodeId) -> bool {
        self.sizes.contains_key(&node)
    }
}

/// The bytes that each lookup table is filled with.
fn table_sizes(model: &Model, sizes: &[(NodeId, Size)]) -> HashMap<NodeId, Size> {
    let graph = &model.graph;
    let mut tables = HashMap::default();
    if !graph.has_class(Class::fills_table) {
        return tables;
    }
    let sizes: HashMap<_, _> = sizes.iter().copied().collect();
    let enters = graph.bodies_leading_to(|op| op.traits.class.fills_table());
    let tree = CallTree::of_nodes(graph.top(), graph.top().nodes().map(Node::id).collect(), &enters);
    // TensorFlow 2 passes an asset's path through a variable.
    let assigns = tree.instances().filter(|(_, node)| node.class() == Class::Access(Access::Assign));
    let assigned: HashMap<_, _> = assigns
        .filter_map(|(at, _)| Some((tree.source_node(at, 0)?.id(), tree.source_node(at, 1)?.id())))
        .collect();
    for (at, _) in tree.instances().filter(|(_, node)| node.class().fills_table()) {
        let size = |input| {
            let (source, _) = tree.source(at, input)?;
            let variable = tree
                .source_node(source, 0)
                .filter(|_| tree.node(source).class() == Class::Access(Access::Read));
            sizes.get(variable.and_then(|variable| assigned.get(&variable.id())).unwrap_or(&source.node))
        };
        let bytes = [1, 2]
            .into_iter()
            .filter_map(size)
            .map(|size| if size.asset_bytes > 0 { size.asset_bytes } else { size.bytes });
        if let Some(table) = tree.source_node(at, 0) {
            tables.insert(
                table.id(),
                Size { string_bytes: bytes.fold(0, u64::saturating_add), ..Size::default() },
            );
        }
    }
    tables
}

/// One use of a weight by an activation.
#[derive(Debug, Clone, Copy)]
pub(super) struct WeightUse {
    pub activation: StepId,
    pub weight: NodeId,
    /// The first step that does more to it than rearrange it, and which of that step's inputs it is.
    user: (StepId, usize),
    pub is_shared: bool,
}

/// Gives each step that is no activation to the first activation that needs it.
pub(super) fn find_uses(steps: &Steps, stored: &Stored) -> (Vec<Option<StepId>>, Vec<WeightUse>) {
    let mut owners = vec![None; steps.all.len()];
    // By step: one weight that it is made from, for those who come to it second.
    let mut first_weights = HashMap::<StepId, NodeId>::default();
    let mut counted = HashSet::default();
    let mut uses = Vec::new();
    let mut pending = Vec::new();
    for activation in steps.activations() {
        owners[activation as usize] = Some(activation);
        for (position, input) in
            steps.inputs(activation).filter(|input| !steps.get(input.1.step).is_activation)
        {
            let mut found = None;
            pending.push((input.step, (activation, position)));
            while let Some((step, user)) = pending.pop() {
                let node = steps.node(step);
                let is_new = owners[step as usize].is_none();
                owners[step as usize].get_or_insert(activation);
                let own = Some(node.id()).filter(|&id| steps.get(step).has.weight && stored.is_weight(id));
                if let Some(weight) = own.or_else(|| first_weights.get(&step).copied().filter(|_| !is_new)) {
                    uses.push(WeightUse { activation, weight, user, is_shared: !counted.insert(weight) });
                    found.get_or_insert(weight);
                } else if is_new {
                    let rearranges = node.category() == Category::Layout
                        || matches!(node.class(), Class::Convert | Class::Access(Access::Read));
                    let start = pending.len();
                    pending.extend(
                        steps.inputs(step).map(|(index, value)| {
                            (value.step, if rearranges { user } else { (step, index) })
                        }),
                    );
                    pending[start..].reverse();
                }
            }
            first_weights.extend(found.map(|weight| (input.step, weight)));
        }
    }
    (owners, uses)
}

impl WeightUse {
    /// What Keras would call the weight.
    pub fn role(&self, steps: &Steps, is_in_norm: bool) -> &'static str {
        let (step, input) = self.user;
        let node = steps.node(step);
        let is_inverse_root = |node: Node| node.class() == Class::Operator(Operator::InverseRoot);
        let is_scaled = || steps.inputs(step).any(|(_, value)| is_inverse_root(steps.node(value.step)));
        let feeds_root = || node.consumers().iter().any(|edge| is_inverse_root(node.graph().node(edge.node)));
        match (node.category(), node.class()) {
            (_, Class::TableUse(_)) => "vocabulary",
            (Category::Convolution | Category::Product, _)
                if input > 1 + usize::from(is_transposed(node)) =>
            {
                "bias"
            }
            (Category::Recurrent, _) if steps.input_shape(step, input).rank() == Some(1) => "bias",
            (Category::Convolution, _) if ConvolutionKind::of(node.op()) == ConvolutionKind::Depthwise => {
                "depthwise_kernel"
            }
            (Category::Convolution | Category::Product | Category::Recurrent, _) => "kernel",
            (Category::Gather, _) => "embeddings",
            (Category::Normalization, _) => {
                ["x", "gamma", "beta", "moving_mean", "moving_variance"].get(input).unwrap_or(&"weight")
            }
            (_, Class::Operator(Operator::Add)) if is_in_norm && feeds_root() => "moving_variance",
            (_, Class::Operator(Operator::Multiply))
                if is_in_norm && (is_scaled() || steps.get(step).is_activation) =>
            {
                "gamma"
            }
            (_, Class::Operator(Operator::Multiply | Operator::Negate)) if is_in_norm => "moving_mean",
            (_, Class::Operator(Operator::Subtract)) if is_in_norm && input == 1 => "moving_mean",
            (_, Class::Operator(Operator::Add | Operator::Subtract)) if is_in_norm => "beta",
            (Category::Bias, _) | (_, Class::Operator(Operator::Add)) => "bias",
            (Category::Activation, _) | (_, Class::Operator(Operator::Negate)) => "alpha",
            (_, Class::Operator(Operator::Multiply)) => "scale",
            _ => "weight",
        }
    }
}

fn is_transposed(node: Node) -> bool {
    node.category() == Category::Convolution && ConvolutionKind::of(node.op()) == ConvolutionKind::Transposed
}

/// The name that a weight has in the file, if a person chose it.
pub(super) fn given_name(model: &Model, node: Node) -> Option<String> {
    if let Some(variable) = model.variable_of(node.id()) {
        return Some(variable.name.clone());
    }
    let leaf = node.name().rsplit('/').next().unwrap_or_default();
    let stem = leaf.trim_end_matches(|c: char| c == '_' || c.is_ascii_digit());
    // Freezing and converting name a constant after the op that reads it, or after that op's argument.
    let is_made_up = stem.len() < 2
        || matches!(stem, "resource" | "unknown" | "hash_table")
        || stem.starts_with(|c: char| c.is_uppercase())
        || stem.ends_with("_resource");
    let is_given = !is_made_up && model.graph.definitions().dialect.keeps_weight_names();
    (node.is_variable() || is_given).then(|| node.full_name())
}
