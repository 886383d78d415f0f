//! Which functions a model can really call, and from where.

use std::collections::VecDeque;
use std::sync::OnceLock;

use crate::format::{Model, signature_tensors};
use crate::graph::{BodyId, Graph, Node, NodeId};
use crate::sort::SharedSort;

/// What a part of a model is there for. What matters more sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Usage {
    /// A signature needs it, or the model has no signatures to go by.
    Serving,
    /// It runs once, when the model is loaded.
    Initialising,
    /// It saves or restores variables.
    SaveRestore,
    /// It is loaded, but no signature needs it.
    Other,
    /// It is in a function that no node calls.
    Unreached,
}

/// A place from which a model is run.
#[derive(Debug, Clone)]
pub(crate) struct Root {
    /// A signature's key, or a word such as "saver".
    pub label: String,
    /// What it is for.
    pub usage: Usage,
    /// The top-level nodes that are fetched.
    pub nodes: Vec<NodeId>,
}

/// What leads to each part of a model.
#[derive(Debug)]
pub(crate) struct Reach {
    /// The signatures, the default one first; then the initialisers and the saver.
    pub roots: Vec<Root>,
    is_reached: Vec<bool>,
    owners: OnceLock<Owners>,
}

#[derive(Debug)]
struct Owners {
    /// By top-level node index: the first root that needs it.
    roots: Vec<Option<u32>>,
    /// By body index: the call through which the first root reaches it.
    callers: Vec<Option<NodeId>>,
}

fn roots(model: &Model) -> Vec<Root> {
    let Some(meta) = &model.meta else { return Vec::new() };
    let root = |label: &str, usage, names: Vec<String>| Root {
        label: label.into(),
        usage,
        nodes: names
            .iter()
            .filter_map(|name| Some(model.graph.find_tensor(name)?.0.id()))
            .filter(|id| model.graph.top().ids().contains(&id.index()))
            .collect(),
    };
    let outputs = |def: &crate::proto::SignatureDef| {
        signature_tensors(&def.outputs).into_iter().map(|output| output.tensor).collect()
    };
    let mut roots: Vec<_> =
        meta.signatures().map(|(key, def)| root(key, Usage::Serving, outputs(def))).collect();

    roots.push(root("initialiser", Usage::Initialising, meta.init_ops()));
    roots.extend(meta.saver.iter().map(|saver| {
        root("saver", Usage::SaveRestore, vec![saver.save_tensor_name.clone(), saver.restore_op_name.clone()])
    }));
    roots.retain(|root| root.usage == Usage::Serving || !root.nodes.is_empty());
    roots
}

/// Breadth first, so that each function keeps its shortest call path.
fn spread(graph: &Graph, calls: &[(NodeId, BodyId)], callers: &mut [Option<NodeId>]) {
    let mut pending: VecDeque<_> = calls.iter().collect();
    while let Some(&(caller, callee)) = pending.pop_front() {
        if callers[callee.index()].is_none() {
            callers[callee.index()] = Some(caller);
            pending.extend(graph.body(callee).calls());
        }
    }
}

impl Reach {
    /// Follows every call from the top level.
    pub fn new(model: &Model) -> Self {
        let graph = &model.graph;
        let mut callers = vec![None; graph.bodies().len()];
        spread(graph, graph.top().calls(), &mut callers);
        let is_reached = callers.iter().enumerate().map(|(index, caller)| index == 0 || caller.is_some());
        Self { roots: roots(model), is_reached: is_reached.collect(), owners: OnceLock::new() }
    }

    /// Whether some chain of calls from the top level leads to a body.
    pub fn is_reached(&self, body: BodyId) -> bool {
        self.is_reached[body.index()]
    }

    fn owners(&self, graph: &Graph) -> &Owners {
        self.owners.get_or_init(|| {
            let mut roots = vec![None; graph.top().ids().len()];
            for (root, index) in self.roots.iter().zip(0..) {
                let mut pending = root.nodes.clone();
                while let Some(id) = pending.pop() {
                    if roots[id.index()].is_none() {
                        roots[id.index()] = Some(index);
                        pending.extend(graph.node(id).sources());
                    }
                }
            }
            let mut top_calls = graph.top().calls().to_vec();
            let rank = |call: &(NodeId, BodyId)| roots[call.0.index()].unwrap_or(u32::MAX);
            top_calls.shared_sort_by_key(rank);
            let mut callers = vec![None; graph.bodies().len()];
            top_calls
                .chunk_by(|a, b| rank(a) == rank(b))
                .for_each(|calls| spread(graph, calls, &mut callers));
            Owners { roots, callers }
        })
    }

    /// The calls that lead to a node, outermost first, and the root that needs the first of them.
    pub fn path(&self, node: Node) -> (Option<&Root>, Vec<NodeId>) {
        let (graph, owners) = (node.graph(), self.owners(node.graph()));
        let caller = |id: &NodeId| owners.callers[graph.node(*id).body().id().index()];
        let mut calls: Vec<_> = std::iter::successors(caller(&node.id()), caller).collect();
        calls.reverse();
        let root = owners.roots.get(calls.first().unwrap_or(&node.id()).index()).copied().flatten();
        (root.map(|index| &self.roots[index as usize]), calls)
    }

    /// What a node is there for.
    pub fn usage(&self, node: Node) -> Usage {
        match self.path(node).0 {
            _ if !self.is_reached(node.body().id()) => Usage::Unreached,
            Some(root) => root.usage,
            None if self.roots.iter().any(|root| root.usage == Usage::Serving) => Usage::Other,
            None => Usage::Serving,
        }
    }
}
