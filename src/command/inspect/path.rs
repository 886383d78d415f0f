//! `path`: how one node reaches another.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::TensorType;

use crate::command::{Command, CommandError, Workspace};
use crate::format::Model;
use crate::graph::{Node, NodeId};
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

fn search(from: Node, to: Node, follow_control: bool) -> Option<Vec<(NodeId, Step)>> {
    let graph = from.graph();
    let returns = returns(from);
    let may_enter = from.body().id() != to.body().id();
    let mut came_from = vec![None; graph.len()];
    came_from[from.id().index()] = Some((from.id(), Step::Start));
    let mut pending = VecDeque::from([from.id()]);
    while let Some(id) = pending.pop_front().filter(|_| came_from[to.id().index()].is_none()) {
        let mut reach = |next: NodeId, step| {
            if came_from[next.index()].is_none() {
                came_from[next.index()] = Some((id, step));
                pending.push_back(next);
            }
        };
        for &edge in graph.node(id).consumers() {
            if graph.port_of(edge).is_control() {
                follow_control.then(|| reach(edge.node, Step::Control));
                continue;
            }
            reach(edge.node, Step::Data);
            let consumer = graph.node(edge.node);
            let callees = if may_enter { consumer.kind().callees() } else { Vec::new() };
            for callee in callees.into_iter().map(|id| graph.body(id)) {
                // Inputs such as an If's condition come before those that are passed on.
                let skipped = consumer
                    .kind()
                    .signature()
                    .and_then(|ports| ports.inputs.len().checked_sub(callee.arguments().len()));
                let argument = skipped
                    .and_then(|skipped| callee.arguments().nth((edge.input as usize).checked_sub(skipped)?));
                argument.into_iter().for_each(|argument| reach(argument.id(), Step::Call));
            }
        }
        returns.get(&id).into_iter().flatten().for_each(|&call| reach(call, Step::Return));
    }
    let mut steps = Vec::new();
    let mut at = to.id();
    while steps.last().is_none_or(|last: &(NodeId, Step)| last.1 != Step::Start) {
        let (before, step) = came_from[at.index()]?;
        steps.push((std::mem::replace(&mut at, before), step));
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
        assert_eq!(names("path x z")[1..3], ["y", "z"]);
        assert_eq!(names("path x q@f")[1..4], ["y", "p@f", "q@f"]);
        assert_eq!(names("path p@f z")[1..3], ["q@f", "z"]);
        assert_eq!(
            run(&mut workspace, "path z x"),
            "'z' does not reach 'x'; there is a path the other way.\n"
        );
    }
}
