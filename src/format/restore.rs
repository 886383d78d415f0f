//! What a graph's restore op reads from the checkpoint, and where each value goes.

use foldhash::HashMap;

use crate::graph::{BodyId, Graph, Node, NodeId, Origin, Port};
use crate::tensor::DType;

/// One tensor that loading reads from the checkpoint.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Restore {
    /// The Restore op, which may be in a function.
    pub node: NodeId,
    /// The checkpoint key.
    pub key: String,
    /// The part that is read, as [`super::Part::parse`] takes it; empty for all of it.
    pub slice: String,
    /// The dtype that the op expects.
    pub dtype: Option<DType>,
    /// The top-level variable that is assigned the value. Tables and iterators have none.
    pub target: Option<NodeId>,
}

impl Node<'_> {
    /// Whether it is a variable, of either the reference or the resource kind.
    pub fn is_variable(self) -> bool {
        is_variable_op(self.op())
    }
}

pub(crate) fn is_variable_op(op: &str) -> bool {
    matches!(op, "VarHandleOp" | "VariableV2" | "Variable" | "AutoReloadVariable")
}

/// A node in one call of its function. Call 0 is the top level.
type Place = (usize, NodeId);

/// The calls that the restore op leads to.
struct Calls<'g> {
    graph: &'g Graph,
    /// Each call's function, and the place that it is called from.
    calls: Vec<(BodyId, Option<Place>)>,
    made_at: HashMap<Place, usize>,
}

impl<'g> Calls<'g> {
    /// Follows a value back through identities, arguments and returns.
    fn source(&self, (mut call, node): Place, input: usize) -> Option<(Place, usize)> {
        const LONGEST_CHAIN: usize = 1000;
        let data_input = |node: NodeId, index: usize| -> Option<Port> {
            self.graph.node(node).inputs().get(index).copied()
        };
        let mut port = data_input(node, input)?;
        for _ in 0..LONGEST_CHAIN {
            let (node, slot) = (self.graph.node(port.source()?), port.slot()?);
            (call, port) = if node.is_argument() {
                let (outer, caller) = self.calls[call].1?;
                (outer, data_input(caller, node.body().argument_position(node.id())?)?)
            } else if let Some(&inner) = self.made_at.get(&(call, node.id())) {
                (inner, self.graph.body(self.calls[inner].0).returns().get(slot)?.port)
            } else if matches!(node.op(), "Identity" | "IdentityN") {
                (call, data_input(node.id(), slot)?)
            } else {
                return Some(((call, node.id()), slot));
            };
        }
        None
    }

    fn strings(&self, place: Place, input: usize, most: usize) -> Option<Vec<String>> {
        let constant = self.graph.node(self.source(place, input)?.0.1).constant()?.ok()?;
        let count = constant.stored_elements().ok()?.saturating_add(1 << 16).min(most as u64);
        let crate::tensor::Data::Str(strings) = constant.read(0..count).ok()? else { return None };
        Some(strings.iter().map(|string| String::from_utf8_lossy(string).into()).collect())
    }
}

fn callee(node: Node) -> Option<BodyId> {
    match node.kind().origin() {
        Origin::Function(body) => Some(body),
        _ if node.op().ends_with("PartitionedCall") => node.kind().callees().first().copied(),
        _ => None,
    }
}

/// Every restore that running `root` leads to.
pub(super) fn restores(root: Node) -> Vec<Restore> {
    let graph = root.graph();
    let mut calls = Calls { graph, calls: vec![(BodyId::TOP, None)], made_at: HashMap::default() };
    let (mut readers, mut assigns) = (Vec::new(), Vec::new());
    let needed = graph.needed_by([root.id()], |_| false);
    // Calls that recurse, or multiply at each level, are cut off here.
    let (mut call, mut budget) = (0, 4 * graph.len() + 100_000);
    while let Some(nodes) = calls.calls.get(call).map(|made| graph.body(made.0).nodes()) {
        let Some(left) = budget.checked_sub(nodes.len()) else { break };
        for node in nodes.filter(|node| call > 0 || needed[node.id().index()]) {
            match (node.op(), callee(node)) {
                ("RestoreV2" | "Restore" | "RestoreSlice", _) => readers.push((call, node.id())),
                ("Assign" | "AssignVariableOp", _) => assigns.push((call, node.id())),
                (_, Some(body)) => {
                    calls.made_at.insert((call, node.id()), calls.calls.len());
                    calls.calls.push((body, Some((call, node.id()))));
                }
                _ => {}
            }
        }
        (call, budget) = (call + 1, left);
    }

    let mut targets = HashMap::<_, Vec<_>>::default();
    for assign in assigns {
        let variable = calls.source(assign, 0).map(|(place, _)| place).filter(|place| place.0 == 0);
        if let Some(((_, variable), value)) = variable.zip(calls.source(assign, 1)) {
            targets.entry(value).or_default().extend(graph.node(variable).is_variable().then_some(variable));
        }
    }
    let mut restores = Vec::new();
    for place in readers {
        let node = graph.node(place.1);
        let count = node.output_count().unwrap_or(1);
        let mut slices = calls.strings(place, 2, count).unwrap_or_default().into_iter();
        for (slot, key) in calls.strings(place, 1, count).unwrap_or_default().into_iter().enumerate() {
            let slice = slices.next().unwrap_or_default();
            let restore =
                Restore { node: node.id(), key, slice, dtype: node.output_dtype(slot), target: None };
            match targets.get(&(place, slot)).filter(|targets| !targets.is_empty()) {
                Some(targets) => {
                    restores.extend(
                        targets.iter().map(|&target| Restore { target: Some(target), ..restore.clone() }),
                    );
                }
                None => restores.push(restore),
            }
        }
    }
    restores
}
