//! What loaders and servers run of a model, and what they feed it.

use foldhash::HashSet;

use crate::catalog::{Class, Input};
use crate::format::{Asset, Model, Saved, signature_tensors};
use crate::graph::{CallTree, Graph, Node, NodeId};
use crate::names::TensorName;
use crate::sort::SharedSort;

/// The top-level nodes that are fetched and fed while a model is loaded, saved and served.
pub(super) struct Runs<'m> {
    graph: &'m Graph,
    /// Only a SavedModel's loaders feed its assets.
    pub assets: Vec<Asset>,
    /// The node that the checkpoint's path is fed to.
    pub filename: Option<NodeId>,
    pub restore: Option<NodeId>,
    /// Whether loading runs [`Self::restore`]. It does not if there is no checkpoint.
    pub restores: bool,
    pub save: Option<NodeId>,
    pub init: Vec<NodeId>,
    /// The inputs of every signature.
    pub requested: HashSet<NodeId>,
    /// By node index: whether some signature runs it.
    pub served: Vec<bool>,
    /// Each placeholder that a signature needs and does not feed, with that signature's key.
    pub unfed: Vec<(NodeId, &'m str)>,
    /// By node index, in functions too: whether a server runs it, as it loads or for a request.
    is_run: Vec<bool>,
}

/// The top-level node of a tensor.
pub(super) fn top_node(graph: &Graph, tensor: &str) -> Option<NodeId> {
    graph.top().find(TensorName::parse(tensor).node).map(Node::id)
}

impl<'m> Runs<'m> {
    pub fn new(model: &'m Model) -> Self {
        let graph = &model.graph;
        let meta = model.meta.as_ref();
        let saver = meta.and_then(|meta| meta.saver.as_ref());
        let is_saved_model = model.format.is_servable;
        let is_served = is_saved_model && meta.is_some_and(|meta| meta.is_tagged_serve());
        // Hub modules and transforms are loaded by Python, which fills every table.
        let init = meta.map(|meta| if is_served { meta.main_ops() } else { meta.init_ops() });
        let mut runs = Self {
            graph,
            assets: if is_saved_model { model.assets() } else { Vec::new() },
            filename: saver.and_then(|saver| top_node(graph, &saver.filename_tensor_name)),
            restore: model.restore_op().map(Node::id),
            restores: saver.is_some() && matches!(model.saved, Saved::Found(_) | Saved::Unreadable(_)),
            save: saver.and_then(|saver| top_node(graph, &saver.save_tensor_name)),
            init: init.iter().flatten().filter_map(|name| top_node(graph, name)).collect(),
            requested: HashSet::default(),
            served: vec![false; graph.len()],
            unfed: Vec::new(),
            is_run: vec![false; graph.len()],
        };
        runs.follow_signatures(model);
        if is_saved_model {
            runs.mark_run(is_served);
        }
        runs
    }

    fn follow_signatures(&mut self, model: &'m Model) {
        let graph = self.graph;
        // One array serves every signature, so that each costs only what it reaches.
        let mut last_visitor = vec![0u32; graph.top().ids().len()];
        for ((key, def), visitor) in model.signatures().zip(1..) {
            let nodes = |side| signature_tensors(side).into_iter().map(|end| top_node(graph, &end.tensor));
            // An input that is not found is reported, and probably meant the placeholder.
            let is_whole = nodes(&def.inputs).all(|input| input.is_some());
            for input in nodes(&def.inputs).flatten() {
                last_visitor[input.index()] = visitor;
                self.requested.insert(input);
            }
            let mut pending: Vec<_> = nodes(&def.outputs).flatten().collect();
            while let Some(id) = pending.pop() {
                if std::mem::replace(&mut last_visitor[id.index()], visitor) == visitor {
                    continue;
                }
                self.served[id.index()] = true;
                pending.extend(graph.node(id).sources());
                if is_whole && graph.node(id).class() == Class::Input(Input::Placeholder) {
                    self.unfed.push((id, key));
                }
            }
        }
        self.unfed.shared_sort();
    }

    fn mark_run(&mut self, is_served: bool) {
        let graph = self.graph;
        let none = vec![false; graph.bodies().len()];
        let mut pending = Vec::new();
        for tree in self.at_load(&none) {
            pending.extend(tree.instances().map(|(at, _)| at.node));
        }
        pending.extend(graph.top().nodes().map(Node::id).filter(|id| is_served && self.served[id.index()]));
        pending.into_iter().for_each(|id| self.is_run[id.index()] = true);
        let top_calls = graph.top().calls().iter().filter(|call| self.is_run[call.0.index()]);
        let mut callees: Vec<_> = top_calls.map(|call| call.1).collect();
        let mut is_entered = none;
        while let Some(body) = callees.pop() {
            if !std::mem::replace(&mut is_entered[body.index()], true) {
                self.is_run[graph.body(body).ids()].fill(true);
                callees.extend(graph.body(body).calls().iter().map(|call| call.1));
            }
        }
    }

    /// Whether a server runs a node, as it loads the model or for a request.
    pub fn is_run(&self, node: NodeId) -> bool {
        self.is_run[node.index()]
    }

    fn asset_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.assets.iter().filter_map(|asset| asset.node)
    }

    /// Running the saver's restore op or its save op.
    pub fn of_saver(&self, op: Option<NodeId>, enters: &[bool]) -> CallTree<'m> {
        CallTree::of_run(self.graph, op.as_slice(), self.asset_nodes().chain(self.filename).collect(), enters)
    }

    /// Running the init op.
    pub fn of_init(&self, enters: &[bool]) -> CallTree<'m> {
        CallTree::of_run(self.graph, &self.init, self.asset_nodes().collect(), enters)
    }

    /// The two runs that loading makes: the restore, then the init op.
    pub fn at_load(&self, enters: &[bool]) -> [CallTree<'m>; 2] {
        [self.of_saver(self.restore.filter(|_| self.restores), enters), self.of_init(enters)]
    }

    /// Running every signature.
    pub fn of_requests(&self, enters: &[bool]) -> CallTree<'m> {
        let nodes = self.graph.top().nodes().map(Node::id).filter(|id| self.served[id.index()]);
        CallTree::of_nodes(self.graph.top(), nodes.collect(), enters).with_fed(self.requested.clone())
    }
}

/// What tells one variable or table from another. Nodes with one shared name are one resource.
pub(super) fn resource_name(node: Node<'_>) -> &str {
    node.attrs().str("shared_name").ok().filter(|name| !name.is_empty()).unwrap_or(node.name())
}
