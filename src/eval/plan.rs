//! Turns the needed part of a graph into flat lists of steps over numbered slots.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::assets::Assets;
use super::order::{self, Scheduled, is_enter, is_given};
use super::{EvalError, Unrunnable};
use crate::catalog::{Class, Flow, Input, Table, TableUse};
use crate::format::Model;
use crate::graph::{Body, BodyId, Graph, Node, NodeId, Port};
use crate::ops::{self, Callees, Row, Value};
use crate::tensor::TensorHandle;

/// Stands for "the node has run" among its outputs.
pub const DONE: u32 = i32::MAX as u32;

/// The port that a control edge from this node reads.
pub fn done(node: NodeId) -> Port {
    Port::new(node, DONE as usize)
}

pub fn is_done(port: Port) -> bool {
    port.is_control() || port.slot() == Some(DONE as usize)
}

pub fn is_placeholder(node: Node) -> bool {
    node.class() == Class::Input(Input::Placeholder)
}

pub fn broken(node: Node, reason: impl Into<String>) -> EvalError {
    EvalError::Graph { node: node.full_name(), reason: reason.into() }
}

/// What the nodes of one kind do.
pub enum Action {
    Kernel(&'static Row),
    /// One of TFLite's operators.
    Operator(ops::Operator),
    /// A constant that is kept once it has been read.
    Kept(Box<Value>),
    /// A large constant, which is freed after its last use.
    Constant(Box<TensorHandle>),
    Variable,
    Table {
        is_mutable: bool,
    },
    /// Fills a table from one of the model's assets.
    Vocabulary,
    Merge,
    Calls(Box<Callees>),
}

/// One input of a step.
#[derive(Clone, Copy)]
pub struct Read {
    pub slot: u32,
    pub is_control: bool,
    /// Whether no later step reads the slot, so that the value can be moved out of it.
    pub is_last: bool,
}

pub enum Step {
    Node {
        node: NodeId,
        reads: Range<u32>,
        /// Each output that something reads, with its slot.
        writes: SmallVec<(u32, u32), 1>,
    },
    /// The end of a loop.
    Repeat(Box<Loop>),
}

pub struct Loop {
    pub start: usize,
    /// The slots that carry values back. If any is live, the loop goes round again.
    pub back: Vec<u32>,
    /// The slots that hold the same value each time round.
    pub constants: Vec<u32>,
}

/// The steps of one body. What it is given goes into its first slots.
pub struct Plan {
    pub steps: Vec<Step>,
    pub reads: Vec<Read>,
    pub slots: usize,
    /// The slot of each root; `None` for a wait on something given.
    pub results: Vec<Option<u32>>,
}

/// The plans of a request and of every function that it can reach.
pub struct Program {
    /// What fills the lookup tables, if any are needed.
    pub setup: Option<Plan>,
    pub main: Plan,
    pub functions: HashMap<BodyId, Plan>,
    /// By kind index.
    pub actions: Vec<Option<Action>>,
    pub assets: Assets,
}

#[derive(Default)]
struct Planner {
    actions: Vec<Option<Action>>,
    pending: Vec<BodyId>,
    unrunnable: BTreeMap<String, Unrunnable>,
    unfed: Vec<(Port, String)>,
    has_tables: bool,
    has_assets: bool,
}

impl Program {
    pub fn new(model: &Model, roots: &[Port], fed: &[Port], assets: Assets) -> Result<Self, EvalError> {
        let graph = &model.graph;
        let mut planner = Planner::default();
        let mut functions = HashMap::default();
        planner.has_assets = !assets.is_empty();
        planner.actions.resize_with(graph.kinds().len(), || None);
        let mut ends = roots.iter().chain(fed).filter_map(|port| port.source()).map(|id| graph.node(id));
        if let Some(node) = ends.find(|node| node.body().id() != BodyId::TOP) {
            return Err(broken(
                node,
                "it is inside a function; `freeze` makes a graph with the calls inlined",
            ));
        }
        let main = planner.plan(graph.top(), roots, fed)?;
        // A table may be made inside a function.
        planner.plan_pending(graph, &mut functions)?;
        let mut setup = None;
        if planner.has_tables {
            let names =
                model.meta.as_ref().map_or_else(|| vec!["init_all_tables".into()], |meta| meta.init_ops());
            let roots: Vec<_> =
                names.iter().filter_map(|name| Some(done(graph.find_tensor(name)?.0.id()))).collect();
            setup = Some(planner.plan(graph.top(), &roots, fed)?);
        }
        planner.plan_pending(graph, &mut functions)?;
        if !planner.unrunnable.is_empty() {
            return Err(EvalError::Unrunnable(planner.unrunnable.into_values().collect()));
        }
        if !planner.unfed.is_empty() {
            return Err(EvalError::Unfed(planner.unfed));
        }
        Ok(Self { setup, main, functions, actions: planner.actions, assets })
    }
}

impl Planner {
    /// Plans the functions that have been called so far, and those that they call.
    fn plan_pending(
        &mut self,
        graph: &Graph,
        functions: &mut HashMap<BodyId, Plan>,
    ) -> Result<(), EvalError> {
        while let Some(id) = self.pending.pop() {
            if let std::collections::hash_map::Entry::Vacant(entry) = functions.entry(id) {
                entry.insert(self.plan_function(graph.body(id))?);
            }
        }
        Ok(())
    }

    fn plan_function(&mut self, body: Body) -> Result<Plan, EvalError> {
        if let Some(returned) = body.returns().iter().find(|returned| returned.port.slot().is_none()) {
            let reason = format!("the function gives no value for its output '{}'", returned.name);
            return Err(EvalError::Graph { node: body.name().unwrap_or_default().into(), reason });
        }
        let returned = body.returns().iter().map(|returned| returned.port);
        let roots: Vec<_> = returned.chain(body.control_returns().map(|node| done(node.id()))).collect();
        self.plan(body, &roots, &body.arguments().map(|node| Port::new(node.id(), 0)).collect::<Vec<_>>())
    }

    /// Decides what a node does, or notes why it cannot.
    fn admit(&mut self, node: Node) -> Result<(), EvalError> {
        let kind = node.kind();
        if self.actions[kind.id().index()].is_none() {
            let Some(action) = self.action(node)? else { return Ok(()) };
            self.actions[kind.id().index()] = Some(action);
        }
        let signature =
            ops::signature_of(kind).ok_or_else(|| broken(node, "its attrs do not suit its op"))?;
        let given = node.data_inputs().count();
        let taken = signature.inputs.len();
        if given != taken {
            return Err(broken(node, format!("it has {given} inputs, but its op takes {taken}")));
        }
        let is_sound = |port: &Port| match (port.source().map(|id| node.graph().node(id)), port.slot()) {
            (Some(source), Some(slot)) => source.may_have_output(slot),
            (source, _) => source.is_some_and(|source| port.is_control() || source.output_count().is_none()),
        };
        match node.inputs().iter().position(|port| !is_sound(port)) {
            Some(index) => {
                Err(broken(node, format!("its input '{}' does not exist", node.input_text(index))))
            }
            None => Ok(()),
        }
    }

    fn action(&mut self, node: Node) -> Result<Option<Action>, EvalError> {
        const LARGEST_KEPT: u64 = 1024;
        let kind = node.kind();
        let op = node.op();

        if let Some(constant) = node.constant() {
            let handle = constant.map_err(|error| broken(node, error.to_string()))?;
            let is_kept = handle.elements() <= LARGEST_KEPT || node.body().id() != BodyId::TOP;
            return Ok(Some(if is_kept {
                Action::Kept(Box::new(handle.into()))
            } else {
                Action::Constant(handle.into())
            }));
        }
        if let Some(callees) = Callees::of(node.graph(), kind) {
            self.pending.extend(kind.callees());
            return Ok(Some(Action::Calls(callees.into())));
        }
        if let Some(operator) = ops::Operator::of(kind) {
            return Ok(Some(Action::Operator(operator)));
        }
        if let Some(row) = ops::find(op).filter(|row| ops::is_in_table(kind) && row.has_kernel()) {
            return Ok(Some(Action::Kernel(row)));
        }
        if let Some(name) = kind.called_names().into_iter().find(|name| node.graph().function(name).is_none())
        {
            return Err(broken(node, format!("it calls the function '{name}', which is not in the graph")));
        }
        Ok(match node.class() {
            Class::Flow(Flow::Merge) => Some(Action::Merge),
            Class::Variable(_) => Some(Action::Variable),
            Class::Table(table) => {
                self.has_tables = true;
                Some(Action::Table { is_mutable: table != Table::Fixed })
            }
            Class::TableUse(TableUse::FillFromFile) if self.has_assets => Some(Action::Vocabulary),
            _ if is_placeholder(node) => {
                let dtype = node.output_dtype(0).unwrap_or_default();
                let shape = node.attrs().shape("shape");
                let described = format!("'{}' ({dtype} {})", node.full_name(), shape.unwrap_or_default());
                self.unfed.push((Port::new(node.id(), 0), described));
                None
            }
            _ => {
                let entry = self.unrunnable.entry(op.into()).and_modify(|known| known.count += 1);
                entry.or_insert_with(|| Unrunnable::new(op, node.full_name()));
                None
            }
        })
    }

    fn plan(&mut self, body: Body, roots: &[Port], given: &[Port]) -> Result<Plan, EvalError> {
        let graph = body.graph();
        let fed = given.iter().copied().collect::<HashSet<_>>();
        let needed = order::needed(body, roots, &fed);
        needed.iter().try_for_each(|&id| self.admit(graph.node(id)))?;
        let items = order::sort(body, &needed, roots, &fed)?;

        // Each port that is read gets a slot, which its node is told to write. Most nodes write just
        // one, which is then found without hashing.
        let mut writes = vec![SmallVec::<(u32, u32), 1>::new(); body.ids().len()];
        let mut slots: HashMap<_, _> = given.iter().copied().zip(0..).collect();
        let mut count = given.len() as u32;
        let mut slot_of = |port: Port| {
            let node = port.source().filter(|_| !(is_done(port) && is_given(body, port, &fed)))?;
            let output = port.slot().map_or(DONE, |slot| slot as u32);
            let port = Port::new(node, output as usize);
            let own = &mut writes[node.index() - body.ids().start];
            let first = own.first().filter(|write| write.0 == output).map(|write| write.1);
            first.or_else(|| slots.get(&port).copied()).or_else(|| {
                if !own.is_empty() {
                    slots.insert(port, count);
                }
                own.push((output, count));
                count += 1;
                Some(count - 1)
            })
        };
        let results: Vec<_> = roots.iter().map(|&root| slot_of(root)).collect();
        let mut reads = Vec::new();
        let mut ends = Vec::with_capacity(items.len());
        for item in &items {
            if let Scheduled::Node(id) = item {
                let read = |&port: &Port| {
                    Some(Read { slot: slot_of(port)?, is_control: port.is_control(), is_last: false })
                };
                reads.extend(graph.node(*id).inputs().iter().filter_map(read));
            }
            ends.push(reads.len() as u32);
        }

        let mut is_read_later = vec![false; count as usize];
        results.iter().flatten().for_each(|&slot| is_read_later[slot as usize] = true);
        let mut steps = Vec::with_capacity(items.len());
        let mut open = Vec::<Loop>::new();
        let mut start = 0;
        // The constants that have entered each loop that is yet to end.
        let mut entered = HashMap::<&str, Vec<u32>>::default();
        let mut last_entered = "";
        for (item, end) in items.into_iter().zip(ends) {
            let reads = std::mem::replace(&mut start, end)..end;
            match item {
                Scheduled::Node(id) => {
                    let node = graph.node(id);
                    let writes = std::mem::take(&mut writes[id.index() - body.ids().start]);
                    let own = writes.iter().map(|write| write.1);
                    if is_enter(node) {
                        last_entered = node.attrs().str("frame_name").unwrap_or_default();
                        if node.attrs().bool("is_constant") == Ok(true) {
                            own.clone().for_each(|slot| is_read_later[slot as usize] = true);
                            entered.entry(last_entered).or_default().extend(own);
                        }
                    } else if node.is_next_iteration()
                        && let Some(Loop { back, .. }) = open.last_mut()
                    {
                        back.extend(own);
                    }
                    steps.push(Step::Node { node: id, reads, writes });
                }
                Scheduled::LoopStart => {
                    let constants = entered.remove(last_entered).unwrap_or_default();
                    open.push(Loop { start: steps.len(), back: Vec::new(), constants });
                }
                Scheduled::LoopEnd => steps.extend(open.pop().map(|done| Step::Repeat(done.into()))),
            }
        }
        for read in reads.iter_mut().rev() {
            read.is_last = !std::mem::replace(&mut is_read_later[read.slot as usize], true);
        }
        Ok(Plan { steps, reads, slots: count as usize, results })
    }
}
