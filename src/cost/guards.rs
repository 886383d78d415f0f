//! How often the nodes of `Switch` and `Merge` loops and conditionals run.
//!
//! Such control flow has no nesting to read, so each node inherits its guards along its edges.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;

use super::{Cost, Trips, trips};
use crate::catalog::{Class, Flow};
use crate::graph::{Node, NodeId, Port};
use crate::infer::Frame;
use crate::sort::SharedSort;

/// The arithmetic of a node under more guards than this is unknown.
const MOST_GUARDS: usize = 64;

/// What decides how often a node runs. Loops and predicates are numbered as they are met, so outer
/// ones come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Guard {
    /// It is in a loop's condition or body.
    Loop(usize),
    /// It is in that loop's body.
    Body(usize),
    /// It runs only if a predicate picks this output of its switches.
    Branch { predicate: usize, taken: usize },
}

/// Sorted, and shared between the many nodes that have the same.
type Guards = Rc<[Guard]>;

fn innermost_loop(guards: &[Guard]) -> Option<usize> {
    guards.iter().rev().find_map(|guard| if let Guard::Loop(id) = guard { Some(*id) } else { None })
}

fn union(first: &Guards, second: &[Guard]) -> Guards {
    if first.len() > MOST_GUARDS || second.iter().all(|guard| first.contains(guard)) {
        return first.clone();
    }
    let mut all = [first, second].concat();
    all.shared_sort();
    all.dedup();
    all.into()
}

const SWITCH: Class = Class::Flow(Flow::Switch);

/// Whether an op is the way into a loop or a branch.
pub(super) fn is_guarding(class: Class) -> bool {
    matches!(class, SWITCH | Class::Flow(Flow::Enter))
}

/// The guards of a body's nodes.
#[derive(Default)]
struct GuardMap<'g> {
    /// Nodes with none are left out.
    guards: HashMap<NodeId, Guards>,
    none: Guards,
    /// By frame name and enclosing loop.
    loops: HashMap<(&'g str, Option<usize>), usize>,
    /// Each loop's `LoopCond`; `None` if it has several.
    conditions: HashMap<usize, Option<Node<'g>>>,
    predicates: HashMap<Port, usize>,
}

impl<'g> GuardMap<'g> {
    fn of(&self, node: NodeId) -> &Guards {
        self.guards.get(&node).unwrap_or(&self.none)
    }

    /// The guards of what an edge carries.
    fn along(&mut self, source: Node<'g>, port: Port) -> Guards {
        let own = self.of(source.id()).clone();
        let (true, Some(taken), Some(predicate)) =
            (source.class() == SWITCH, port.slot(), predicate_of(source))
        else {
            return own;
        };
        let guard =
            if source.input_node(1).is_some_and(|node| node.class() == Class::Flow(Flow::LoopCondition)) {
                innermost_loop(&own).filter(|_| taken == 1).map(Guard::Body)
            } else {
                let next = self.predicates.len();
                Some(Guard::Branch { predicate: *self.predicates.entry(predicate).or_insert(next), taken })
            };
        union(&own, guard.as_slice())
    }

    /// Settles a node whose sources are settled, back edges aside.
    fn visit(&mut self, node: Node<'g>) {
        let is_join = node.is_merge() && !node.is_loop_merge();
        let mut inherited: Option<Guards> = None;
        for &port in node.inputs().iter().filter(|port| !(is_join && port.is_control())) {
            let Some(source) = port.source().map(|id| node.graph().node(id)) else { continue };
            if source.is_next_iteration() {
                continue;
            }
            let guards = self.along(source, port);
            inherited = Some(match inherited {
                None => guards,
                Some(others) if is_join => {
                    guards.iter().copied().filter(|guard| others.contains(guard)).collect()
                }
                Some(others) => union(&others, &guards),
            });
        }
        let mut guards = inherited.unwrap_or_else(|| self.none.clone());
        let enclosing = innermost_loop(&guards);
        match (node.class(), enclosing) {
            (Class::Flow(Flow::Enter), _) => {
                let name = node.attrs().str("frame_name").unwrap_or_default();
                let next = self.loops.len();
                guards = union(&guards, &[Guard::Loop(*self.loops.entry((name, enclosing)).or_insert(next))]);
            }
            (Class::Flow(Flow::Exit), Some(id)) => {
                let left = [Guard::Loop(id), Guard::Body(id)];
                guards = guards.iter().copied().filter(|guard| !left.contains(guard)).collect();
            }
            (Class::Flow(Flow::LoopCondition), Some(id)) => {
                self.conditions.entry(id).and_modify(|first| *first = None).or_insert(Some(node));
            }
            _ => {}
        }
        if !guards.is_empty() {
            self.guards.insert(node.id(), guards);
        }
    }
}

/// What a switch goes by, seen through the identities and switches that `tf.cond` puts before it.
fn predicate_of(switch: Node) -> Option<Port> {
    let passed_on = |port: &Port| {
        let node = switch.graph().node(port.source()?);
        match node.class() {
            Class::PassThrough => node.data_inputs().nth(port.slot()?),
            SWITCH => node.data_inputs().next(),
            _ => None,
        }
    };
    std::iter::successors(switch.data_inputs().nth(1), passed_on).take(MOST_GUARDS).last()
}

/// Turns the cost of one run of each node into that of all its runs in one run of the body. Of the
/// branches of a predicate that is not known, only the costliest keeps its costs.
pub(super) fn apply(frame: &Frame, costs: &mut Vec<(NodeId, Cost)>) {
    let body = frame.body();
    let mut flow = GuardMap::default();
    let order = body.order();
    order.sorted.iter().chain(&order.stuck).for_each(|&id| flow.visit(body.graph().node(id)));
    let counts: HashMap<_, _> =
        flow.conditions.iter().filter_map(|(&id, &node)| Some((id, trips(frame, node?)))).collect();
    let values: HashMap<_, _> =
        flow.predicates.iter().filter_map(|(&port, &id)| Some((id, frame.integer(port)?))).collect();

    // By predicate and then by branch, the positions in `costs`.
    let mut undecided = BTreeMap::<usize, BTreeMap<usize, Vec<usize>>>::new();
    for (position, (node, cost)) in costs.iter_mut().enumerate() {
        let guards = flow.of(*node);
        if guards.len() > MOST_GUARDS {
            *cost = Cost::UNKNOWN;
            continue;
        }
        for &guard in guards.iter() {
            match guard {
                Guard::Loop(id) => {
                    let count = counts.get(&id).copied().unwrap_or(Trips::Unknown);
                    *cost = cost.repeated(if guards.contains(&Guard::Body(id)) {
                        count
                    } else {
                        count.plus_one()
                    });
                }
                Guard::Body(_) => {}
                Guard::Branch { predicate, taken } => match values.get(&predicate) {
                    Some(&value) if value == taken as i64 => {}
                    Some(_) => *cost = Cost::default(),
                    None => undecided.entry(predicate).or_default().entry(taken).or_default().push(position),
                },
            }
        }
    }
    for branches in undecided.values().rev() {
        keep_costliest(&Vec::from_iter(branches.values()), costs);
    }
    costs.retain(|(_, cost)| !cost.is_zero());
}

/// Leaves only the costliest branch counted. What is unknown in another stays so, since it may be more.
fn keep_costliest(branches: &[&Vec<usize>], costs: &mut [(NodeId, Cost)]) {
    let total = |branch: &&Vec<usize>| branch.iter().map(|&at| costs[at].1).sum::<Cost>().macs;
    let totals: Vec<_> = branches.iter().map(total).collect();
    let most = totals.iter().max();
    let kept = totals.iter().position(|total| Some(total) == most);
    // A branch with no arithmetic is not among them.
    let differ = totals.len() < 2 || totals.iter().min() != most;
    for (index, branch) in branches.iter().enumerate() {
        for &at in *branch {
            let cost = &mut costs[at].1;
            if Some(index) == kept {
                cost.is_upper_bound |= differ;
            } else {
                cost.macs = 0;
            }
        }
    }
}
