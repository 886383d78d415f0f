//! Random seeds that no output depends on. A rebuild draws new ones, so they are not differences.

use foldhash::{HashMap, HashSet};

use crate::catalog::{self, Access, Class};
use crate::format::{Model, Variable};
use crate::graph::{BodyId, Node, NodeId, Port};
use crate::ops::Callees;

/// Whether an attr seeds a random op.
pub fn is_seed_attr(name: &str) -> bool {
    matches!(name, "seed" | "seed2")
}

/// Whether a variable is the state of Keras's `SeedGenerator` or of a `tf.random.Generator`.
pub fn is_seed_state(variable: &Variable) -> bool {
    let is_named_so = ["seed_generator", "StateVar", "_state_var"]
        .iter()
        .any(|word| variable.name.contains(word) || variable.key.contains(word));
    is_named_so && !variable.tensor.dtype().is_float()
}

/// What a model's signatures and initialisers run.
pub struct Served<'m> {
    model: &'m Model,
    outputs: HashSet<NodeId>,
    /// By node index.
    is_reached: Vec<bool>,
    callers: HashMap<BodyId, Vec<NodeId>>,
}

impl<'m> Served<'m> {
    /// `None` if the model has no signatures, so that any tensor may be an output.
    fn of(model: &'m Model) -> Option<Self> {
        let graph = &model.graph;
        let outputs: HashSet<_> = model.signature_outputs().into_iter().filter_map(Port::source).collect();
        if outputs.is_empty() {
            return None;
        }
        let initialisers = model.meta.as_ref()?.init_ops();
        let initialisers = initialisers.iter().filter_map(|name| Some(graph.find_tensor(name)?.0.id()));
        let is_reached = graph.reached_from(outputs.iter().copied().chain(initialisers));
        let mut callers = HashMap::<_, Vec<_>>::default();
        for &(call, callee) in graph.bodies().flat_map(|body| body.calls()) {
            callers.entry(callee).or_default().extend(is_reached[call.index()].then_some(call));
        }
        Some(Self { model, outputs, is_reached, callers })
    }

    pub fn of_both([old, new]: [&'m Model; 2]) -> Option<[Self; 2]> {
        Some([Self::of(old)?, Self::of(new)?])
    }

    pub fn runs(&self, node: NodeId) -> bool {
        self.is_reached[node.index()]
    }

    /// Whether a variable's value is sure to reach no output. It may be read and stepped: Keras does
    /// that to a recurrent layer's seed even when it drops nothing.
    pub fn ignores(&self, variable: &Variable) -> bool {
        let handles = self.model.nodes_of(&variable.key);
        let mut flow =
            Flow { served: self, seen: HashSet::default(), pending: Vec::new(), writes: Vec::new() };
        handles.iter().for_each(|&handle| flow.reach(Port::new(handle, 0)));
        !handles.is_empty() && !self.has_alias(&handles) && flow.stays_inside().is_some()
    }

    /// Whether a function opens the same variable by its shared name, which no edge would show.
    fn has_alias(&self, handles: &[NodeId]) -> bool {
        let graph = &self.model.graph;
        let shared_name = |node: Node<'m>| node.attrs().str("shared_name").ok();
        let names: Vec<_> = handles.iter().map(|&id| shared_name(graph.node(id))).collect();
        let mut inner = graph.functions().flat_map(|body| body.nodes());
        inner.any(|node| node.is_variable() && self.runs(node.id()) && names.contains(&shared_name(node)))
    }
}

/// Follows a value forwards along data edges, into calls and out of them. Each step gives `None` if the
/// value may have an effect on an output.
struct Flow<'a> {
    served: &'a Served<'a>,
    seen: HashSet<Port>,
    pending: Vec<Port>,
    /// The handles that the value is written through.
    writes: Vec<Port>,
}

impl Flow<'_> {
    fn reach(&mut self, port: Port) {
        if self.seen.insert(port) {
            self.pending.push(port);
        }
    }

    fn stays_inside(&mut self) -> Option<()> {
        let graph = &self.served.model.graph;
        while let Some(port) = self.pending.pop() {
            let source = graph.node(port.source().filter(|id| !self.served.outputs.contains(id))?);
            for edge in source.consumers() {
                let input = graph.port_of(*edge);
                let may_carry_it = input == port || input.slot().is_none() && !input.is_control();
                if may_carry_it && self.served.runs(edge.node) {
                    self.enter(graph.node(edge.node), edge.input as usize)?;
                }
            }
            let body = source.body();
            for (position, result) in body.returns().iter().enumerate() {
                if result.port == port {
                    self.leave(body.id(), position)?;
                }
            }
        }
        self.writes.iter().all(|handle| self.seen.contains(handle)).then_some(())
    }

    fn enter(&mut self, node: Node, input: usize) -> Option<()> {
        let graph = node.graph();
        let (functions, position) = match Callees::of(graph, node.kind()) {
            Some(Callees::Call(function)) => (vec![function], input),
            Some(Callees::Branches(branches)) => (branches, input.checked_sub(1)?),
            Some(Callees::Loop { condition, body }) => {
                self.reach(Port::new(node.id(), input));
                (vec![condition, body], input)
            }
            None => return self.pass_through(node),
        };
        for function in functions {
            self.reach(Port::new(graph.body(function).arguments().nth(position)?.id(), 0));
        }
        Some(())
    }

    fn pass_through(&mut self, node: Node) -> Option<()> {
        match node.class() {
            Class::Access(Access::Assign | Access::Update) => self.writes.push(node.data_inputs().next()?),
            Class::Access(Access::Read | Access::Advance) => {}
            // Whether a node runs is an effect that travels along control edges too.
            Class::Flow(catalog::Flow::Switch) => return None,
            _ if node.kind().op_def()?.is_stateful => return None,
            _ => {}
        }
        let outputs = node.output_count().filter(|&count| count <= crate::ops::MOST_OUTPUTS)?;
        (0..outputs).for_each(|slot| self.reach(Port::new(node.id(), slot)));
        Some(())
    }

    fn leave(&mut self, function: BodyId, position: usize) -> Option<()> {
        let graph = &self.served.model.graph;
        for &call in self.served.callers.get(&function)? {
            match Callees::of(graph, graph.node(call).kind())? {
                Callees::Loop { condition, .. } if condition == function => return None,
                Callees::Loop { .. } => self.enter(graph.node(call), position)?,
                _ => self.reach(Port::new(call, position)),
            }
        }
        Some(())
    }
}
