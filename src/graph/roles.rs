//! Which top-level nodes are the model itself, and which are machinery around it.

use std::cmp::Reverse;

use super::{Graph, Node, NodeId};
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
    /// The likely results, those in the outermost scopes first.
    pub outputs: Vec<NodeId>,
    /// The nodes that nothing uses and that are not the model's own, such as `train` and `init`.
    pub other_ends: Vec<NodeId>,
}

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Fed,
    Pipeline,
    /// Left unused by control flow.
    Plumbing,
    /// Depends on its input's shape, not on its values.
    Measure,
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
struct Place {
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

fn sort_of(op: &str) -> Sort {
    let starts = |starts: &[&str]| starts.iter().any(|start| op.starts_with(start));
    match op {
        "Placeholder" | "PlaceholderV2" | "PlaceholderWithDefault" | "_Arg" | "_Recv" => Sort::Fed,
        "NoOp" | "Assert" | "ControlTrigger" => Sort::Group,
        _ if starts(&["QueueEnqueue", "QueueClose"]) => Sort::Group,
        "Switch" | "RefSwitch" | "NextIteration" => Sort::Plumbing,
        "Shape" | "ShapeN" | "Rank" | "Size" => Sort::Measure,
        "Enter" | "RefEnter" => Sort::Enter,
        "Exit" | "RefExit" => Sort::Exit,
        "Const" | "Variable" | "VariableV2" | "VarHandleOp" | "ReadVariableOp" => Sort::Value,
        "VarIsInitializedOp" | "IsVariableInitialized" | "MakeIterator" => Sort::Other(Role::Initialiser),
        "Save" | "SaveV2" | "SaveSlices" | "MergeV2Checkpoints" | "ShardedFilename" | "ShardedFilespec" => {
            Sort::Other(Role::Saver)
        }
        _ if starts(&["IteratorGetNext", "QueueDequeue", "InfeedDequeue", "MultiDeviceIteratorGetNext"]) => {
            Sort::Pipeline
        }
        _ if starts(&["Restore"]) => Sort::Other(Role::Saver),
        _ if starts(&["InitializeTable", "LookupTableImport"]) => Sort::Other(Role::Initialiser),
        _ if starts(&["Apply", "ResourceApply", "SparseApply", "ResourceSparseApply"]) => {
            Sort::Other(Role::Training)
        }
        _ if starts(&["Assign"]) => Sort::Update,
        _ if op.contains("Summary") || starts(&["Debug"]) => Sort::Other(Role::Summary),
        _ => Sort::Other(Role::Model),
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
struct Spread {
    /// By kind index.
    sorts: Vec<Sort>,
    roles: Vec<Role>,
    places: Vec<Place>,
    usages: Vec<Usage>,
}

impl Spread {
    fn sort(&self, node: Node) -> Sort {
        self.sorts[node.kind().id().index()]
    }

    /// Gives a depth to each loop's `Merge` that depends on an input. That may be only by its back
    /// edge, which is not settled when the `Merge` is.
    fn prime_loops(&mut self, graph: &Graph) {
        let mut pending: Vec<_> = graph.input_nodes().collect();
        let mut is_reached = vec![false; self.places.len()];
        while let Some(node) = pending.pop() {
            let index = node.id().index();
            if self.sort(node) != Sort::Measure && !std::mem::replace(&mut is_reached[index], true) {
                self.places[index].depth = node.is_loop_merge().into();
                let by_data = node.consumers().iter().filter(|&&edge| !graph.port_of(edge).is_control());
                pending.extend(by_data.map(|edge| graph.node(edge.node)));
            }
        }
    }

    /// Settles a node whose sources are settled.
    #[inline(always)]
    fn visit(&mut self, node: Node) {
        let (sort, index) = (self.sort(node), node.id().index());
        let (mut inherited, mut depth, mut loops) = (Role::Model, self.places[index].depth, 0);
        let followed = node.inputs().iter().filter(|port| !port.is_control() || sort == Sort::Group);
        for source in followed.filter_map(|port| Some(port.source()?.index())) {
            // An initialised value is as good as any other.
            if self.roles[source] != Role::Initialiser || sort == Sort::Group {
                inherited = inherited.max(self.roles[source]);
            }
            depth = depth.max(self.places[source].depth);
            loops = loops.max(self.places[source].loops);
        }
        let role = match sort {
            Sort::Other(role) if role > inherited => role,
            _ if inherited != Role::Model => inherited,
            Sort::Update if depth == 0 && matches!(node.op(), "Assign" | "AssignVariableOp") => {
                named_role(node).max(Role::Initialiser)
            }
            _ => named_role(node),
        };
        self.roles[index] = role;
        (self.places[index].depth, self.places[index].loops) = match sort {
            Sort::Measure => (0, loops),
            Sort::Enter => (depth, loops.saturating_add(1)),
            Sort::Exit => (depth, loops.saturating_sub(1)),
            Sort::Fed | Sort::Pipeline => (depth + 1, loops),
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
        let is_input: Vec<_> =
            self.ops().iter().map(|op| matches!(sort_of(&op.name), Sort::Fed | Sort::Pipeline)).collect();
        self.top().nodes().filter(move |node| is_input[node.kind().op_id().index()])
    }

    /// Sorts the top-level nodes by role, and finds the inputs and the outputs.
    pub fn roles(&self) -> Roles {
        let (top, count) = (self.top(), self.top().ids().len());
        let by_op: Vec<_> = self.ops().iter().map(|op| sort_of(&op.name)).collect();
        let mut spread = Spread {
            sorts: self.kinds().map(|kind| by_op[kind.op_id().index()]).collect(),
            roles: vec![Role::Model; count],
            places: vec![Place::default(); count],
            usages: vec![Usage::Unused; count],
        };
        if top.is_sorted() {
            top.nodes().for_each(|node| spread.visit(node));
        } else {
            if self.ops().iter().any(|op| op.name.ends_with("NextIteration")) {
                spread.prime_loops(self);
            }
            let order = top.order();
            order.sorted.iter().chain(&order.stuck).for_each(|&id| spread.visit(self.node(id)));
        }

        let mut found = Roles::default();
        let mut candidates = Vec::new();
        for (node, (&role, &usage)) in top.nodes().zip(spread.roles.iter().zip(&spread.usages)) {
            match spread.sort(node) {
                Sort::Fed | Sort::Pipeline => found.inputs.push(node.id()),
                _ if (usage == Usage::FeedsModel) | ((usage == Usage::Used) & (role != Role::Model)) => {}
                _ if role != Role::Model => found.other_ends.push(node.id()),
                Sort::Group => {}
                sort => candidates.push((node.id(), sort, usage)),
            }
        }
        let place = |id: NodeId| spread.places[id.index()];
        let scores: Vec<_> = candidates
            .iter()
            .map(|&(id, sort, usage)| unlikeliness(self.node(id), sort, place(id), usage))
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
            (node.name().matches('/').count(), is_named_after_op(node), Reverse(place(node.id()).depth))
        };
        found.outputs.sort_by_cached_key(|&id| rank(self.node(id)));
        let is_handle = |node: Node| node.output_dtype(0) == Some(DType::RESOURCE);
        found
            .inputs
            .sort_by_key(|&id| (is_handle(self.node(id)), spread.sort(self.node(id)) == Sort::Pipeline));
        Roles { roles: spread.roles, ..found }
    }
}

/// Whether TensorFlow made the name up, as with `strided_slice_3`.
fn is_named_after_op(node: Node) -> bool {
    let leaf = node.name().rsplit('/').next().unwrap_or_default();
    let letters: String = leaf.chars().filter(char::is_ascii_alphabetic).collect();
    node.op().to_ascii_lowercase().starts_with(&letters.to_ascii_lowercase())
}

/// How poor a guess at a result a node is that feeds nothing else in the model. Only the best are kept.
fn unlikeliness(node: Node, sort: Sort, place: Place, usage: Usage) -> u8 {
    let is_used = usage != Usage::Unused;
    let is_loss = || node.name().rsplit('/').take(2).any(|part| part.to_ascii_lowercase().contains("loss"));
    let is_pivot = || node.input_node(0).is_some_and(|source| source.op() == "Switch");
    match sort {
        Sort::Value => 6,
        Sort::Plumbing | Sort::Enter => 5,
        _ if place.loops > 0 => 5,
        _ if node.op() == "Identity" && is_pivot() => 5,
        _ if place.depth == 0 => 3 + u8::from(is_used),
        Sort::Exit | Sort::Update => 2,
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
