//! All that something depends on, or feeds, through calls and round loops.

use foldhash::{HashMap, HashSet};

use super::overlay::{Readings, Verdict};
use super::{Outline, Overlay, Reading, Scale, Structure, Subject};
use crate::anatomy::OpPosition;
use crate::catalog::{Call, Class};
use crate::graph::{BodyId, Graph, Node, NodeId, Port};
use crate::report::Tone;

/// Which way a trace runs from where it starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Upstream,
    Downstream,
}

const LIT: Scale = Scale::Verdicts(&[Verdict { sign: "●", word: "reached", tone: Tone::Plain }]);

/// Follows edges among nodes. It goes into a function by any call that it meets, and out by those alone.
struct Walk<'g> {
    graph: &'g Graph,
    direction: Direction,
    is_reached: Vec<bool>,
    pending: Vec<NodeId>,
    /// By body: the calls to come out by, and the arguments or results that have been reached.
    calls: HashMap<BodyId, Vec<NodeId>>,
    exits: HashMap<BodyId, Vec<usize>>,
    entered: HashSet<(NodeId, BodyId)>,
    /// Which results of its function each node gives.
    results: HashMap<NodeId, Vec<usize>>,
    /// The calls that were passed through by one input or output, rather than reached whole.
    passed: Vec<NodeId>,
    /// Edges that are yet to be followed, each as a node and its output, or as a consumer and its input.
    edges: Vec<(NodeId, Option<usize>)>,
    followed: HashSet<(NodeId, usize)>,
}

impl<'g> Walk<'g> {
    fn new(graph: &'g Graph, direction: Direction) -> Self {
        let mut results = HashMap::<_, Vec<_>>::default();
        for (position, result) in graph.functions().flat_map(|body| body.returns().iter().enumerate()) {
            result.port.source().into_iter().for_each(|node| results.entry(node).or_default().push(position));
        }
        Self {
            graph,
            direction,
            is_reached: vec![false; graph.len()],
            pending: Vec::new(),
            calls: HashMap::default(),
            exits: HashMap::default(),
            entered: HashSet::default(),
            results,
            passed: Vec::new(),
            edges: Vec::new(),
            followed: HashSet::default(),
        }
    }

    fn reach(&mut self, node: NodeId) {
        if !std::mem::replace(&mut self.is_reached[node.index()], true) {
            self.pending.push(node);
        }
    }

    fn follow_port(&mut self, port: Port) {
        self.edges.extend(port.source().map(|source| (source, port.slot())));
    }

    /// Follows the edges from a node, or from one of its outputs.
    fn follow_consumers(&mut self, node: Node, slot: Option<usize>) {
        for &edge in node.consumers() {
            let port = self.graph.port_of(edge);
            if slot.is_none() || port.slot() == slot {
                self.edges.push((edge.node, (!port.is_control()).then_some(edge.input as usize)));
            }
        }
        let body = node.body();
        for position in self.results.get(&node.id()).cloned().unwrap_or_default() {
            if slot.is_none() || body.returns()[position].port.slot() == slot {
                self.add_exit(body.id(), position);
            }
        }
    }

    fn leave(&mut self, call: NodeId, position: usize) {
        let call = self.graph.node(call);
        self.passed.push(call.id());
        match self.direction {
            _ if call.class() != Class::Call(Call::Direct) => self.reach(call.id()),
            Direction::Upstream => {
                call.data_inputs().nth(position).into_iter().for_each(|own| self.follow_port(own))
            }
            Direction::Downstream => self.follow_consumers(call, Some(position)),
        }
    }

    fn add_exit(&mut self, body: BodyId, position: usize) {
        let exits = self.exits.entry(body).or_default();
        if !exits.contains(&position) {
            exits.push(position);
            let calls = self.calls.get(&body).cloned().unwrap_or_default();
            calls.into_iter().for_each(|call| self.leave(call, position));
        }
    }

    fn add_call(&mut self, call: NodeId, body: BodyId) {
        if self.entered.insert((call, body)) {
            self.calls.entry(body).or_default().push(call);
            let exits = self.exits.get(&body).cloned().unwrap_or_default();
            exits.into_iter().for_each(|position| self.leave(call, position));
        }
    }

    /// Goes into a function by one result or argument, or by all.
    fn enter(&mut self, body: BodyId, position: Option<usize>) {
        let body = self.graph.body(body);
        let (skipped, taken) = position.map_or((0, usize::MAX), |position| (position, 1));
        match self.direction {
            Direction::Upstream => body
                .returns()
                .iter()
                .skip(skipped)
                .take(taken)
                .for_each(|result| self.follow_port(result.port)),
            Direction::Downstream => {
                body.arguments().skip(skipped).take(taken).for_each(|own| self.reach(own.id()))
            }
        }
    }

    fn follow_edge(&mut self, node: Node, position: Option<usize>) {
        match position.zip(node.kind().direct_callee()) {
            Some((position, body)) if self.followed.insert((node.id(), position)) => {
                self.passed.push(node.id());
                self.add_call(node.id(), body);
                self.enter(body, Some(position));
            }
            Some(_) => {}
            None => self.reach(node.id()),
        }
    }

    fn expand(&mut self, node: Node) {
        if let Class::Call(_) = node.class() {
            node.kind().callees().into_iter().for_each(|body| self.enter(body, None));
        }
        match self.direction {
            Direction::Downstream => self.follow_consumers(node, None),
            Direction::Upstream => {
                node.inputs().iter().for_each(|&port| self.follow_port(port));
                if let Some(position) = node.body().argument_position(node.id()) {
                    self.add_exit(node.body().id(), position);
                }
            }
        }
    }

    /// By node: whether it is reached from `starts`, whose own functions are left by the nearest calls.
    fn run(mut self, outline: &Outline, starts: &[NodeId]) -> Vec<bool> {
        let graph = self.graph;
        for &start in starts {
            self.reach(start);
            let mut body = graph.node(start).body().id();
            while let Some(call) = outline.caller(body).filter(|&call| !self.entered.contains(&(call, body)))
            {
                self.add_call(call, body);
                body = graph.node(call).body().id();
            }
        }
        loop {
            match self.edges.pop() {
                Some((node, position)) => self.follow_edge(graph.node(node), position),
                None if let Some(node) = self.pending.pop() => self.expand(graph.node(node)),
                None => break,
            }
        }
        self.passed.iter().for_each(|call| self.is_reached[call.index()] = true);
        self.is_reached
    }
}

/// Marks the ops that are reached from those that are marked already.
fn spread_over_ops(structure: &Structure, direction: Direction, is_reached: &mut [bool]) {
    let ops = &structure.ops;
    let states = || ops.loops().iter().flat_map(|own| &own.states);
    let follow = |is_reached: &mut [bool], source: OpPosition, consumer: OpPosition| {
        let (from, to) =
            if direction == Direction::Upstream { (consumer, source) } else { (source, consumer) };
        is_reached[from.index()] && !std::mem::replace(&mut is_reached[to.index()], true)
    };
    // Ops are in the order of execution, so one pass is enough until a loop feeds something back.
    let mut has_grown = true;
    while has_grown {
        let mut visit = |op| ops.inputs(op).for_each(|input| _ = follow(is_reached, input, op));
        match direction {
            Direction::Upstream => ops.all().rev().for_each(&mut visit),
            Direction::Downstream => ops.all().for_each(&mut visit),
        }
        let fed_back =
            states().filter(|state| state.next.is_some_and(|next| follow(is_reached, next, state.op)));
        has_grown = fed_back.count() > 0;
    }
}

impl Overlay {
    /// A reading of 1 for all that is reached from `start`.
    pub fn of_trace(outline: &Outline, structure: &Structure, start: Subject, direction: Direction) -> Self {
        let ops = &structure.ops;
        let starts: Vec<_> = match start {
            Subject::Graph(entry) => outline.nodes_in(entry).map(Node::id).collect(),
            Subject::Chart(item) => structure.ops_in(item).map(|op| ops.get(op).node).collect(),
        };
        let nodes = Walk::new(outline.graph(), direction).run(outline, &starts);
        // One node is several ops where its function is called more than once.
        let mut is_reached = vec![false; ops.all().len()];
        match start {
            Subject::Graph(_) => {
                ops.all().for_each(|op| is_reached[op.index()] = nodes[ops.get(op).node.index()])
            }
            Subject::Chart(item) => {
                structure.ops_in(item).for_each(|op| is_reached[op.index()] = true);
                spread_over_ops(structure, direction, &mut is_reached);
            }
        }
        let lit = |is_lit: bool| Reading::from(u64::from(is_lit));
        let readings = Readings {
            layer: &|layer| lit(ops.of(layer).any(|op| is_reached[op.index()])),
            op: &|op| lit(is_reached[op.index()]),
            nodes: nodes.into_iter().map(lit).collect(),
        };
        Self::new("trace", LIT, outline, structure, readings)
    }
}
