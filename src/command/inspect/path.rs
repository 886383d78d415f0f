//! `path`: how one node reaches another.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::TensorType;

use crate::catalog::{Call, Class};
use crate::command::{Command, CommandError, Workspace};
use crate::format::Model;
use crate::graph::{Graph, Node, NodeId, Use};
use crate::infer::Inference;
use crate::report::{Cell, Report, Table, Text, Tone, counted};

/// Show the shortest way from one node to another, through calls too
#[derive(Debug, Clone, Default, clap::Args)]
pub struct FindPath {
    /// Where to start
    #[arg(value_name = "NODE")]
    pub from: String,
    /// Where to end
    #[arg(value_name = "NODE")]
    pub to: String,
}

/// How a node on a path is reached from the one before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    /// It is the first.
    Start,
    /// By a data edge.
    Data,
    /// By a control edge.
    Control,
    /// As an argument of a function.
    Call,
    /// As the result of a function.
    Return,
}

/// A shortest path, if there is one.
#[derive(Debug)]
pub struct Route {
    /// The nodes in order; empty if there is no path.
    pub steps: Vec<(NodeId, Step)>,
    /// Whether there is none, but there is one the other way.
    pub runs_backwards: bool,
    ends: [String; 2],
    model: Arc<Model>,
    shapes: Arc<Inference>,
}

/// By node index, the calls whose result each node gives.
type Returns = foldhash::HashMap<NodeId, Vec<NodeId>>;

fn returns(from: Node) -> Returns {
    // A path need only leave the functions that lie around its start.
    let graph = from.graph();
    let mut returns = Returns::default();
    let mut callers = vec![Vec::new(); graph.bodies().len()];
    graph
        .bodies()
        .flat_map(|body| body.calls())
        .for_each(|&(call, callee)| callers[callee.index()].push(call));
    let mut pending = vec![from.body()];
    while let Some(body) = pending.pop() {
        let calls = std::mem::take(&mut callers[body.id().index()]);
        pending.extend(calls.iter().map(|&call| graph.node(call).body()));
        body.returns()
            .iter()
            .filter_map(|value| value.port.source())
            .for_each(|source| returns.entry(source).or_default().extend(&calls));
    }
    returns
}

/// A node, in the call at this position of [`Search::calls`].
type Visit = (usize, NodeId);

/// A breadth-first search that enters each function that it comes to, and returns to the call that it came from.
struct Search<'g> {
    graph: &'g Graph,
    /// The calls that were entered. The first stands for the bodies around the start.
    calls: Vec<Option<Visit>>,
    call_positions: foldhash::HashMap<Visit, usize>,
    /// How each visit was reached: by node index for the first call, and by visit for the others.
    outer: Vec<Option<(Visit, Step)>>,
    inner: foldhash::HashMap<Visit, (Visit, Step)>,
    /// With each visit, the one output that it was reached at, if not at all.
    pending: VecDeque<(Visit, Option<usize>)>,
}

impl Search<'_> {
    /// Calls can multiply at each level, so no more than this many nodes are visited in them.
    const MOST_INNER_VISITS: usize = 4_000_000;

    fn came_from(&self, visit: Visit) -> Option<(Visit, Step)> {
        if visit.0 == 0 { self.outer[visit.1.index()] } else { self.inner.get(&visit).copied() }
    }

    fn reach(&mut self, visit: Visit, from: Visit, step: Step, slot: Option<usize>) {
        let is_new = self.came_from(visit).is_none() && self.inner.len() < Self::MOST_INNER_VISITS;
        if is_new && visit.0 == 0 {
            self.outer[visit.1.index()] = Some((from, step));
        } else if is_new {
            self.inner.insert(visit, (from, step));
        }
        // A call is come back to once for each of its outputs.
        if is_new || slot.is_some() {
            self.pending.push_back((visit, slot));
        }
    }

    /// Follows an edge into the functions that its node calls, and says whether it leads into any.
    fn enter(&mut self, from: Visit, edge: Use) -> bool {
        let graph = self.graph;
        let caller = graph.node(edge.node);
        let mut has_entered = false;
        for callee in caller.kind().callees().into_iter().map(|id| graph.body(id)) {
            // Inputs such as an If's condition come before those that are passed on.
            let skipped = caller.data_inputs().count().checked_sub(callee.arguments().len());
            let position = skipped.and_then(|skipped| (edge.input as usize).checked_sub(skipped));
            let Some(argument) = position.and_then(|position| callee.arguments().nth(position)) else {
                continue;
            };
            let call = *self.call_positions.entry((from.0, edge.node)).or_insert(self.calls.len());
            if call == self.calls.len() {
                self.calls.push(Some((from.0, edge.node)));
            }
            self.reach((call, argument.id()), from, Step::Call, None);
            has_entered = true;
        }
        has_entered
    }
}

/// With `takes_any_edge`, control edges are followed too, and a call may be passed without entering it.
fn search(from: Node, to: Node, takes_any_edge: bool) -> Option<Vec<(NodeId, Step)>> {
    let graph = from.graph();
    let returns = returns(from);
    let mut search = Search {
        graph,
        calls: vec![None],
        call_positions: Default::default(),
        outer: vec![None; graph.len()],
        inner: Default::default(),
        pending: VecDeque::new(),
    };
    search.reach((0, from.id()), (0, from.id()), Step::Start, None);
    let mut at = loop {
        let (visit @ (call, id), slot) = search.pending.pop_front()?;
        if id == to.id() {
            break visit;
        }
        let is_open =
            |edge: &&Use| slot.is_none_or(|slot| graph.port_of(**edge).slot().is_none_or(|own| own == slot));
        for &edge in graph.node(id).consumers().iter().filter(is_open) {
            let step = if graph.port_of(edge).is_control() { Step::Control } else { Step::Data };
            let is_followed = step == Step::Data && !search.enter(visit, edge);
            if is_followed || takes_any_edge {
                search.reach((call, edge.node), visit, step, None);
            }
        }
        match search.calls[call] {
            None => returns
                .get(&id)
                .into_iter()
                .flatten()
                .for_each(|&caller| search.reach((0, caller), visit, Step::Return, None)),
            Some(caller) => {
                let results = graph.node(id).body().returns().iter().enumerate();
                // What a loop's body returns may go on to any of its outputs.
                let is_loop = graph.node(caller.1).class() == Class::Call(Call::While);
                for (position, _) in results.filter(|(_, value)| value.port.source() == Some(id)) {
                    search.reach(caller, visit, Step::Return, (!is_loop).then_some(position));
                }
            }
        }
    };
    let mut steps = Vec::new();
    while steps.last().is_none_or(|last: &(NodeId, Step)| last.1 != Step::Start) {
        let (before, step) = search.came_from(at)?;
        steps.push((std::mem::replace(&mut at, before).1, step));
    }
    steps.reverse();
    Some(steps)
}

impl Command for FindPath {
    type Report = Route;

    fn run(self, workspace: &mut Workspace) -> Result<Route, CommandError> {
        let model = workspace.model()?;
        let from = workspace.node(&self.from)?;
        let to = workspace.node(&self.to)?;
        let steps = search(from, to, false).or_else(|| search(from, to, true)).unwrap_or_default();
        Ok(Route {
            runs_backwards: steps.is_empty() && search(to, from, true).is_some(),
            steps,
            ends: [from, to].map(Node::full_name),
            model: model.clone(),
            shapes: workspace.shapes()?.clone(),
        })
    }
}

struct Steps<'a>(&'a Route);

impl Serialize for Steps<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.steps.iter().map(|&(id, step)| {
            let node = self.0.model.graph.node(id);
            serde_json::json!({"name": node.name(), "function": node.body().name(), "op": node.op(), "by": step})
        }))
    }
}

impl Serialize for Route {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("path", &Steps(self))?;
        map.serialize_entry("runs_backwards", &self.runs_backwards)?;
        map.end()
    }
}

impl Report for Route {
    fn text(&self, out: &mut Text) {
        let [from, to] = &self.ends;
        if self.steps.is_empty() {
            let other_way = if self.runs_backwards { "; there is a path the other way" } else { "" };
            return out.line(Tone::Plain, format_args!("'{from}' does not reach '{to}'{other_way}."));
        }
        let arrow = out.glyph("→", ">");
        let row = |&(id, step): &(NodeId, Step)| {
            let node = self.model.graph.node(id);
            let (lead, note) = match step {
                Step::Start => (" ", ""),
                Step::Data => (arrow, ""),
                Step::Control => ("^", "control edge"),
                Step::Call => (arrow, "passed in"),
                Step::Return => (arrow, "returned"),
            };
            let tensor = TensorType::describe_outputs(node, &self.shapes);
            [
                Cell::new(Tone::Dim, lead),
                Cell::new(Tone::Plain, node.full_name()),
                Cell::new(Tone::Op, node.op()),
                Cell::new(Tone::Type, tensor),
                Cell::new(Tone::Dim, if note.is_empty() { super::describe_calls(node) } else { note.into() }),
            ]
        };
        Table::stream(out, 0, self.steps.iter().map(row));
        out.line(Tone::Dim, counted(self.steps.len() - 1, "edge"));
    }

    fn has_findings(&self) -> bool {
        self.steps.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{run, workspace};

    #[test]
    fn data_is_preferred_and_calls_are_entered() {
        let mut workspace = workspace(
            "x = A()\n y = B(x)\n z = f(y, ^x)\n def f(p: float) -> (r: float = q:y:0) {\n q = Neg(p) T=float\n }",
        );
        let mut names = |line| {
            run(&mut workspace, line)
                .lines()
                .filter_map(|line| Some(line.get(4..)?.split_whitespace().next()?.to_owned()))
                .collect::<Vec<_>>()
        };
        assert_eq!(names("path x z")[1..5], ["y", "p@f", "q@f", "z"]);
        assert_eq!(names("path x q@f")[1..4], ["y", "p@f", "q@f"]);
        assert_eq!(names("path p@f z")[1..3], ["q@f", "z"]);
        assert_eq!(
            run(&mut workspace, "path z x"),
            "'z' does not reach 'x'; there is a path the other way.\n"
        );
    }
}
