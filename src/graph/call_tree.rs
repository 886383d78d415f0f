//! The calls that running some nodes leads to, with each call of a function kept apart from the others.

use foldhash::{HashMap, HashSet};

use super::{Body, BodyId, Graph, Node, NodeId, Op, Port};
use crate::catalog::{Call, Class, Flow};

/// A value is followed back through at most this many nodes, since a broken graph may have cycles.
const LONGEST_CHAIN: usize = 1000;

/// A node in one call of its function.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Instance {
    /// The position of the call in its tree. The first stands for the body that the tree starts in.
    call: u32,
    pub node: NodeId,
}

impl Instance {
    /// A node of the body that its tree starts in.
    pub fn outermost(node: NodeId) -> Self {
        Self { call: 0, node }
    }

    /// Another node in the same call.
    pub fn beside(self, node: NodeId) -> Self {
        Self { node, ..self }
    }
}

/// Some nodes of one body, and the calls that they lead to.
pub(crate) struct CallTree<'g> {
    graph: &'g Graph,
    /// The nodes of the first body that run.
    roots: Vec<NodeId>,
    /// Those whose values are given from outside.
    fed: HashSet<NodeId>,
    /// Each call's function, and the node that makes it.
    calls: Vec<(BodyId, Option<Instance>)>,
    /// The position of the call that each direct call node makes.
    direct_calls: HashMap<Instance, u32>,
    is_complete: bool,
}

impl Graph {
    /// Marks, by body index, the bodies that hold such an op, or call a function that does.
    pub(crate) fn bodies_leading_to(&self, test: impl Fn(&Op) -> bool) -> Vec<bool> {
        let is_wanted: Vec<_> = self.ops().iter().map(test).collect();
        let mut marked = vec![false; self.bodies().len()];
        if !is_wanted.contains(&true) {
            return marked;
        }
        let mut callers = vec![Vec::new(); marked.len()];
        for body in self.bodies() {
            body.calls().iter().for_each(|call| callers[call.1.index()].push(body.id()));
        }
        let holds = |body: &Body| body.nodes().any(|node| is_wanted[node.kind().op_id().index()]);
        let mut pending: Vec<_> = self.bodies().filter(holds).map(Body::id).collect();
        while let Some(body) = pending.pop() {
            if !std::mem::replace(&mut marked[body.index()], true) {
                pending.append(&mut callers[body.index()]);
            }
        }
        marked
    }
}

impl<'g> CallTree<'g> {
    /// What fetching some top-level nodes runs, when those in `fed` are fed. Only the functions that
    /// `enters` marks, by body index, are entered.
    pub fn of_run(graph: &'g Graph, fetched: &[NodeId], fed: HashSet<NodeId>, enters: &[bool]) -> Self {
        let needed = graph.needed_by(fetched.iter().copied(), |node| fed.contains(&node.id()));
        let runs = |id: &NodeId| needed[id.index()] && !fed.contains(id);
        let roots = graph.top().nodes().map(Node::id).filter(runs).collect();
        Self::of_nodes(graph.top(), roots, enters).with_fed(fed)
    }

    /// The same tree, with the values of these nodes of its first body given from outside.
    pub fn with_fed(self, fed: HashSet<NodeId>) -> Self {
        Self { fed, ..self }
    }

    /// Just these nodes of a body, which are in order, and the calls that they make.
    pub fn of_nodes(body: Body<'g>, roots: Vec<NodeId>, enters: &[bool]) -> Self {
        let graph = body.graph();
        let mut tree = Self {
            graph,
            roots,
            fed: HashSet::default(),
            calls: vec![(body.id(), None)],
            direct_calls: HashMap::default(),
            is_complete: true,
        };
        // Calls that recurse, or multiply at each level, are cut off here.
        let mut budget = 4 * graph.len() + 100_000;
        let mut call = 0;
        while let Some(&(body, _)) = tree.calls.get(call as usize) {
            for &(node, callee) in graph.body(body).calls() {
                if !enters[callee.index()] || (call == 0 && tree.roots.binary_search(&node).is_err()) {
                    continue;
                }
                let Some(left) = budget.checked_sub(graph.body(callee).ids().len() + 1) else {
                    tree.is_complete = false;
                    return tree;
                };
                budget = left;
                let caller = Instance { call, node };
                if graph.node(node).kind().direct_callee() == Some(callee) {
                    tree.direct_calls.insert(caller, tree.calls.len() as u32);
                }
                tree.calls.push((callee, Some(caller)));
            }
            call += 1;
        }
        tree
    }

    /// Whether every call was followed.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// The node of an instance.
    pub fn node(&self, instance: Instance) -> Node<'g> {
        self.graph.node(instance.node)
    }

    /// The nodes that run in the first body, then every node of each call.
    pub fn instances(&self) -> impl Iterator<Item = (Instance, Node<'g>)> {
        let outermost = self.roots.iter().map(|&node| (Instance::outermost(node), self.graph.node(node)));
        let called = self.calls.iter().zip(0..).skip(1).flat_map(|(&(body, _), call)| {
            self.graph.body(body).nodes().map(move |node| (Instance { call, node: node.id() }, node))
        });
        outermost.chain(called)
    }

    /// The node that makes the call which an instance is in.
    pub fn caller(&self, instance: Instance) -> Option<Instance> {
        self.calls[instance.call as usize].1
    }

    /// An instance, then each of the calls around it.
    pub fn with_callers(&self, instance: Instance) -> impl Iterator<Item = Instance> {
        std::iter::successors(Some(instance), |&inner| self.caller(inner))
    }

    /// Whether an instance's value is given from outside.
    pub fn is_fed(&self, instance: Instance) -> bool {
        instance.call == 0 && self.fed.contains(&instance.node)
    }

    /// The output that an input's value comes from, behind pass-throughs, arguments and returns.
    pub fn source(&self, mut at: Instance, input: usize) -> Option<(Instance, usize)> {
        let input_of = |at: Instance, index: usize| self.node(at).inputs().get(index).copied();
        let mut port = input_of(at, input)?;
        for _ in 0..LONGEST_CHAIN {
            at = at.beside(port.source()?);
            let slot = port.slot()?;
            let node = self.node(at);
            if self.is_fed(at) {
                return Some((at, slot));
            } else if let Some(passed) = self.passed_for(at) {
                (at, port) = passed;
            } else if let Some(&call) = self.direct_calls.get(&at) {
                port = self.graph.body(self.calls[call as usize].0).returns().get(slot)?.port;
                at.call = call;
            } else if matches!(node.class(), Class::PassThrough | Class::Flow(Flow::Enter)) {
                port = input_of(at, slot)?;
            } else {
                return Some((at, slot));
            }
        }
        None
    }

    /// The node that an input's value comes from.
    pub fn source_node(&self, at: Instance, input: usize) -> Option<Node<'g>> {
        self.source(at, input).map(|(source, _)| self.node(source))
    }

    /// The arguments that an input of a call becomes.
    pub fn passed_as(&self, caller: Instance, input: usize) -> Vec<(Instance, usize)> {
        // Calls are listed in the order of the instances that make them.
        let order = |at: Option<Instance>| at.map(|at| (at.call, at.node));
        let first = self.calls.partition_point(|call| order(call.1) < order(Some(caller)));
        let own = self.calls.iter().zip(0..).skip(first).take_while(|(call, _)| call.1 == Some(caller));
        let position =
            self.node(caller).class().call().and_then(|call| input.checked_sub(call.first_argument()));
        let argument = |(&(body, _), call): (&(BodyId, _), u32)| {
            Some((Instance { call, node: self.graph.body(body).arguments().nth(position?)?.id() }, 0))
        };
        own.filter_map(argument).collect()
    }

    /// The outputs of its caller that an output becomes.
    pub fn returned_as(&self, at: Instance, slot: usize) -> Vec<(Instance, usize)> {
        let Some(caller) = self.caller(at) else { return Vec::new() };
        let returns = self.node(at).body().returns().iter().enumerate();
        returns
            .filter(|(_, own)| own.port == Port::new(at.node, slot))
            .map(|(index, _)| (caller, index))
            .collect()
    }

    fn passed_for(&self, argument: Instance) -> Option<(Instance, Port)> {
        let caller = self.caller(argument)?;
        Some((caller, self.node(argument).constant_argument(self.node(caller))?))
    }
}

impl<'g> Node<'g> {
    /// What a call passes for this argument of its function; for a loop, on the first trip.
    pub(crate) fn first_argument(self, caller: Node) -> Option<Port> {
        let position = self.body().argument_position(self.id())?;
        caller.data_inputs().nth(caller.class().call()?.first_argument() + position)
    }

    /// As [`Self::first_argument`], if that is the argument's value throughout the call.
    pub(crate) fn constant_argument(self, caller: Node) -> Option<Port> {
        let position = self.body().argument_position(self.id())?;
        let call = caller.class().call()?;
        let is_unchanged = || {
            let body = self.graph().function(&caller.attrs().func("body").ok()?.name)?;
            let returned = self.graph().node(body.returns().get(position)?.port.source()?);
            Some(body.argument_position(returned.behind_pass_throughs().id()) == Some(position))
        };
        let port = *caller.inputs().get(call.first_argument() + position)?;
        (!port.is_control() && (call != Call::While || is_unchanged()?)).then_some(port)
    }

    /// The node whose value it passes on, or else itself.
    pub(crate) fn behind_pass_throughs(self) -> Self {
        let passes = |node: &Self| node.class() == Class::PassThrough && node.data_inputs().nth(1).is_none();
        let chain = std::iter::successors(Some(self), |node| Some(*node).filter(passes)?.input_node(0));
        chain.take(LONGEST_CHAIN).last().unwrap_or(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::graph;

    fn sources_of_negations(source: &str) -> Vec<String> {
        let graph = graph(source);
        let enters = graph.bodies_leading_to(|op| &*op.name == "Neg");
        let tree = CallTree::of_run(&graph, &[graph.find("y").unwrap().id()], HashSet::default(), &enters);
        let negations = tree.instances().filter(|(_, node)| node.op() == "Neg");
        negations.map(|(at, _)| tree.source_node(at, 0).unwrap().full_name()).collect()
    }

    #[test]
    fn each_call_has_its_own_arguments() {
        let source = "a = Placeholder() dtype=float\n b = Placeholder() dtype=float\n c = Identity(b) T=float
            first = f(a)\n second = f(c)\n unused = f(a)\n y = Add(first, second) T=float
            def f(x: float) -> (y: float = n:y:0) {\n n = Neg(x) T=float\n }";
        assert_eq!(sources_of_negations(source), ["a", "b"]);
    }

    #[test]
    fn a_loops_state_is_followed_only_if_it_never_changes() {
        let source = "a = Placeholder() dtype=float\n y = While(a, a) T=(float,float) body=@step cond=@none
            def step(kept: float, state: float) -> (k: float = kept, s: float = m:y:0) {
            n = Neg(kept) T=float\n m = Neg(state) T=float\n }";
        assert_eq!(sources_of_negations(source), ["a", "state@step"]);
    }

    #[test]
    fn recursion_is_cut_off() {
        let graph = graph("y = f()\n def f() -> () {\n again = f()\n }");
        let roots = vec![graph.find("y").unwrap().id()];
        assert!(!CallTree::of_nodes(graph.top(), roots, &[true, true]).is_complete());
    }
}
