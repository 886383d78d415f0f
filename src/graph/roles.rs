//! Which top-level nodes are the model itself, and which are machinery around it.

mod prediction;

use std::cmp::Reverse;

use super::{Graph, Node, NodeId};
use crate::catalog::{Access, Class, Flow, Input};
use crate::sort::SharedSort;
use crate::tensor::DType;

/// What a top-level node is for. Graphs do not record this; it follows from ops, names and edges.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Computing the model's results.
    Model,
    /// Giving variables and tables their first values.
    Initialiser,
    /// Logging and debugging.
    Summary,
    /// Gradients and updates.
    Training,
    /// Saving and restoring.
    Saver,
}

/// The roles of a graph's top-level nodes, and its ends.
#[derive(Debug, Clone, Default)]
pub struct Roles {
    /// By node index.
    pub roles: Vec<Role>,
    /// Every placeholder and argument, then any node that reads from an input pipeline.
    pub inputs: Vec<NodeId>,
    /// The likely results, those in the outermost scopes first. A graph that trains starts with its predictions.
    pub outputs: Vec<NodeId>,
    /// The nodes that nothing uses and that are not the model's own, such as `train` and `init`.
    pub other_ends: Vec<NodeId>,
}

/// How an op bears on roles and on the search for results.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Input,
    Pipeline,
    /// Left unused by control flow.
    ControlFlow,
    /// Depends on its input's shape, not on its values.
    ShapeQuery,
    Enter,
    Exit,
    /// Writes to a variable.
    Update,
    /// Holds a value, and so is a result only if nothing else is.
    Value,
    /// Has no outputs, and takes its role from what it waits for.
    Group,
    Other(Role),
}

#[derive(Clone, Copy, Default)]
struct Position {
    /// The longest way from an input; 0 if the node's value depends on none.
    depth: u32,
    /// How many loops the node is in.
    loops: u32,
}

/// The most that other nodes make of a node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Usage {
    Unused,
    Used,
    /// The model's own nodes take data from it.
    FeedsModel,
}

fn part_of(class: Class) -> Part {
    match class {
        Class::Input(Input::Pipeline) => Part::Pipeline,
        Class::Input(_) => Part::Input,
        Class::Group | Class::Flow(Flow::Trigger) => Part::Group,
        Class::Flow(Flow::Switch | Flow::NextIteration) => Part::ControlFlow,
        Class::ShapeOf => Part::ShapeQuery,
        Class::Flow(Flow::Enter) => Part::Enter,
        Class::Flow(Flow::Exit) => Part::Exit,
        Class::Constant | Class::Variable(_) | Class::Access(Access::Read) => Part::Value,
        Class::Access(Access::Inspect) | Class::Pipeline => Part::Other(Role::Initialiser),
        _ if class.fills_table() => Part::Other(Role::Initialiser),
        Class::Checkpoint(_) => Part::Other(Role::Saver),
        Class::Access(Access::Optimize) => Part::Other(Role::Training),
        Class::Access(Access::Assign | Access::Update) => Part::Update,
        Class::Summary | Class::Debug => Part::Other(Role::Summary),
        _ => Part::Other(Role::Model),
    }
}

/// The role that TensorFlow's own naming gives away, in the first scopes of a name.
fn named_role(node: Node) -> Role {
    let numbered = |part: &[u8], stem: &[u8]| {
        part.strip_prefix(stem).is_some_and(|rest| matches!(rest, [] | [b'_', b'0'..=b'9', ..]))
    };
    let mut rest = node.graph().linked.name_bytes(node.id().0);
    for _ in 0..3 {
        let (part, later) = rest.split_at(memchr::memchr(b'/', rest).unwrap_or(rest.len()));
        match part.first() {
            Some(b'g') if numbered(part, b"gradients") || part == b"gradient_tape" => return Role::Training,
            Some(b's') if numbered(part, b"save") || part == b"saver_filename" => return Role::Saver,
            Some(b'r') if numbered(part, b"report_uninitialized_variables") => return Role::Initialiser,
            _ => rest = later.get(1..).unwrap_or_default(),
        }
    }
    Role::Model
}

/// Passes roles and depths along the edges.
struct Propagation {
    /// By kind index.
    classes: Vec<Part>,
    roles: Vec<Role>,
    positions: Vec<Position>,
    usages: Vec<Usage>,
}

impl Propagation {
    fn class(&self, node: Node) -> Part {
        self.classes[node.kind().id().index()]
    }

    /// Gives a depth to each loop's `Merge` that depends on an input. That may be only by its back
    /// edge, which is not settled when the `Merge` is.
    fn prime_loops(&mut self, graph: &Graph) {
        let mut pending: Vec<_> = graph.input_nodes().collect();
        let mut is_reached = vec![false; self.positions.len()];
        while let Some(node) = pending.pop() {
            let index = node.id().index();
            if self.class(node) != Part::ShapeQuery && !std::mem::replace(&mut is_reached[index], true) {
                self.positions[index].depth = node.is_loop_merge().into();
                let by_data = node.consumers().iter().filter(|&&edge| !graph.port_of(edge).is_control());
                pending.extend(by_data.map(|edge| graph.node(edge.node)));
            }
        }
    }

    /// Settles a node whose sources are settled.
    #[inline(always)]
    fn visit(&mut self, node: Node) {
        let class = self.class(node);
        let index = node.id().index();
        let mut inherited = Role::Model;
        let mut depth = self.positions[index].depth;
        let mut loops = 0;
        let followed = node.inputs().iter().filter(|port| !port.is_control() || class == Part::Group);
        for source in followed.filter_map(|port| Some(port.source()?.index())) {
            // An initialised value is as good as any other.
            if self.roles[source] != Role::Initialiser || class == Part::Group {
                inherited = inherited.max(self.roles[source]);
            }
            depth = depth.max(self.positions[source].depth);
            loops = loops.max(self.positions[source].loops);
        }
        let role = match class {
            Part::Other(role) if role > inherited => role,
            _ if inherited != Role::Model => inherited,
            Part::Update if depth == 0 && node.class() == Class::Access(Access::Assign) => {
                named_role(node).max(Role::Initialiser)
            }
            _ => named_role(node),
        };
        self.roles[index] = role;
        (self.positions[index].depth, self.positions[index].loops) = match class {
            Part::ShapeQuery => (0, loops),
            Part::Enter => (depth, loops.saturating_add(1)),
            Part::Exit => (depth, loops.saturating_sub(1)),
            Part::Input | Part::Pipeline => (depth + 1, loops),
            _ => (depth + u32::from(depth > 0), loops),
        };
        for (port, source) in node.inputs().iter().filter_map(|port| Some((port, port.source()?.index()))) {
            let usage =
                if !port.is_control() & (role == Role::Model) { Usage::FeedsModel } else { Usage::Used };
            self.usages[source] = self.usages[source].max(usage);
        }
    }
}

impl Graph {
    /// The nodes of [`Roles::inputs`] in file order, without working out the rest.
    pub(crate) fn input_nodes(&self) -> impl Iterator<Item = Node<'_>> {
        let is_input: Vec<_> = self
            .ops()
            .iter()
            .map(|op| matches!(part_of(op.traits.class), Part::Input | Part::Pipeline))
            .collect();
        self.top().nodes().filter(move |node| is_input[node.kind().op_id().index()])
    }

    /// Names the results, so that they need not be guessed.
    pub(crate) fn state_outputs(&mut self, mut outputs: Vec<NodeId>) {
        outputs.dedup();
        self.stated_outputs = outputs;
    }

    /// Sorts the top-level nodes by role, and finds the inputs and the outputs.
    pub fn roles(&self) -> Roles {
        let top = self.top();
        let count = self.top().ids().len();
        let by_op: Vec<_> = self.ops().iter().map(|op| part_of(op.traits.class)).collect();
        let mut propagation = Propagation {
            classes: self.kinds().map(|kind| by_op[kind.op_id().index()]).collect(),
            roles: vec![Role::Model; count],
            positions: vec![Position::default(); count],
            usages: vec![Usage::Unused; count],
        };
        if top.is_sorted() {
            top.nodes().for_each(|node| propagation.visit(node));
        } else {
            if self.has_class(|class| class == Class::Flow(Flow::NextIteration)) {
                propagation.prime_loops(self);
            }
            let order = top.order();
            order.sorted.iter().chain(&order.stuck).for_each(|&id| propagation.visit(self.node(id)));
        }

        let mut found = Roles::default();
        let mut candidates = Vec::new();
        for (node, (&role, &usage)) in top.nodes().zip(propagation.roles.iter().zip(&propagation.usages)) {
            match propagation.class(node) {
                Part::Input | Part::Pipeline => found.inputs.push(node.id()),
                _ if (usage == Usage::FeedsModel) | ((usage == Usage::Used) & (role != Role::Model)) => {}
                _ if role != Role::Model => found.other_ends.push(node.id()),
                Part::Group => {}
                class => candidates.push((node.id(), class, usage)),
            }
        }
        let position = |id: NodeId| propagation.positions[id.index()];
        let scores: Vec<_> = candidates
            .iter()
            .map(|&(id, class, usage)| output_penalty(self.node(id), class, position(id), usage))
            .collect();
        let best = scores.iter().min();
        found.outputs = candidates
            .iter()
            .zip(&scores)
            .filter(|scored| Some(scored.1) == best)
            .map(|scored| scored.0.0)
            .collect();
        // People name the results that they mean to fetch, and do so outside the library's scopes.
        let rank = |node: Node| {
            (node.name().matches('/').count(), is_named_after_op(node), Reverse(position(node.id()).depth))
        };
        found.outputs.shared_sort_by_cached_key(|&id| rank(self.node(id)));
        if prediction::is_worth_seeking(self, &propagation, &found.inputs) {
            let predictions = prediction::predictions(self, &propagation, &top.order().sorted);
            found.outputs.retain(|id| predictions.binary_search(id).is_err());
            found.outputs.splice(..0, predictions);
        }
        if !self.stated_outputs.is_empty() {
            found.outputs.clone_from(&self.stated_outputs);
        }
        let is_handle = |node: Node| node.output_dtype(0) == Some(DType::RESOURCE);
        found.inputs.shared_sort_by_key(|&id| {
            (is_handle(self.node(id)), propagation.class(self.node(id)) == Part::Pipeline)
        });
        Roles { roles: propagation.roles, ..found }
    }
}

/// Whether TensorFlow made the name up, as with `strided_slice_3`.
fn is_named_after_op(node: Node) -> bool {
    let leaf = node.name().rsplit('/').next().unwrap_or_default();
    let letters = |name: &str| name.replace(|c: char| !c.is_ascii_alphabetic(), "").to_ascii_lowercase();
    letters(node.op()).starts_with(&letters(leaf))
}

/// How poor a guess at a result a node is that feeds nothing else in the model. Only the best are kept.
fn output_penalty(node: Node, class: Part, position: Position, usage: Usage) -> u8 {
    let is_used = usage != Usage::Unused;
    let is_loss = || node.name().rsplit('/').take(2).any(|part| part.to_ascii_lowercase().contains("loss"));
    let is_pivot = || node.input_node(0).is_some_and(|source| source.class() == Class::Flow(Flow::Switch));
    match class {
        Part::Value => 6,
        Part::ControlFlow | Part::Enter => 5,
        _ if position.loops > 0 => 5,
        _ if node.class() == Class::PassThrough && is_pivot() => 5,
        _ if position.depth == 0 => 3 + u8::from(is_used),
        Part::Exit | Part::Update => 2,
        _ if matches!(node.output_dtype(0), Some(DType::VARIANT | DType::RESOURCE)) => 2,
        _ => u8::from(is_used && !is_loss()),
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::graph;

    #[test]
    fn machinery_is_set_apart_from_the_results() {
        let graph = graph(
            "x = Placeholder()\n w = VariableV2()\n zero = Const()\n w/Assign = Assign(w, zero)\n init = NoOp(^w/Assign)
             logits = Mul(x, w)\n scores = Softmax(logits)\n loss = Mean(logits)\n unused = Shape(x)
             gradients/Shape = Shape(loss)\n step = ApplyAdam(w, gradients/Shape)\n train = NoOp(^step)
             save/Const = Const()\n save/RestoreV2 = RestoreV2(save/Const)\n put = Assign(w, save/RestoreV2)",
        );
        let roles = graph.roles();
        let names = |ids: &[super::NodeId]| ids.iter().map(|&id| graph.node(id).name()).collect::<Vec<_>>();
        assert_eq!((names(&roles.inputs), names(&roles.outputs)), (vec!["x"], vec!["scores", "loss"]));
        let ends: Vec<_> =
            roles.other_ends.iter().map(|id| format!("{:?}", roles.roles[id.index()])).collect();
        assert_eq!(
            (names(&roles.other_ends), ends),
            (vec!["init", "train", "put"], ["Initialiser", "Training", "Saver"].map(String::from).to_vec())
        );
    }

    #[test]
    fn the_prediction_is_the_last_tensor_that_needs_no_label() {
        for (inputs, label) in
            [("x = Placeholder()\n y = Placeholder()", "y"), ("x = IteratorGetNext()", "x:1")]
        {
            let graph = graph(&format!(
                "{inputs}\n w = VariableV2()\n product = MatMul(x, w)\n guess = Sigmoid(product)\n Log = Log(guess)
                 error = Mul(Log, {label})\n penalty = L2Loss(w)\n loss = Add(error, penalty)
                 gradients/Shape = Shape(loss)\n step = ApplyAdam(w, gradients/Shape)"
            ));
            let outputs: Vec<_> = graph.roles().outputs.iter().map(|&id| graph.node(id).name()).collect();
            assert_eq!(outputs, ["guess", "loss"]);
        }
    }

    #[test]
    fn a_result_may_depend_on_an_input_only_inside_a_loop() {
        let graph = graph(
            "x = Placeholder()\n zero = Const()\n start = Enter(zero)\n inner = Enter(x)\n sum = Merge(start, next)
             go = Switch(sum, sum)\n add = Add(go:1, inner)\n next = NextIteration(add)\n end = Exit(go)
             scores = Softmax(end)\n loss = Sub(end, x)\n queue = FIFOQueueV2()\n put = QueueEnqueueV2(queue, x)",
        );
        let outputs: Vec<_> = graph.roles().outputs.iter().map(|&id| graph.node(id).name()).collect();
        assert_eq!(outputs, ["scores", "loss"]);
    }
}
