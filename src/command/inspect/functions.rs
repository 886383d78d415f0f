//! `functions`: the function library as a call tree.

use serde::Serialize;

use super::edges::Guides;
use crate::check::Reach;
use crate::command::{Command, CommandError, Workspace};
use crate::graph::{Body, BodyId, NodeId};
use crate::report::{Cell, Report, Table, Text, Tone, counted};

/// Show the functions, as a call tree from each signature
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Functions {
    /// Also list the functions that no node calls
    #[arg(short, long)]
    pub all: bool,
}

/// One function.
#[derive(Debug, Clone, Serialize)]
pub struct Function {
    /// Its name.
    pub name: String,
    /// How many nodes it has.
    pub nodes: usize,
    /// How many arguments it takes.
    pub inputs: usize,
    /// How many values it returns.
    pub outputs: usize,
    /// The functions that it calls.
    pub calls: Vec<String>,
    /// Whether some chain of calls from the top level leads to it.
    pub reached: bool,
}

/// A signature, or another part of the top level, that calls functions.
#[derive(Debug, Clone, Serialize)]
pub struct Caller {
    /// The signature's key, or a word such as "saver".
    pub name: String,
    /// The functions that it calls.
    pub calls: Vec<String>,
}

/// A model's functions, and what calls them.
#[derive(Debug, Clone, Serialize)]
pub struct Library {
    /// Where calls start.
    pub roots: Vec<Caller>,
    /// Every function, in file order.
    pub functions: Vec<Function>,
    #[serde(skip)]
    lists_all: bool,
}

impl Command for Functions {
    type Report = Library;

    fn run(self, workspace: &mut Workspace) -> Result<Library, CommandError> {
        let model = workspace.model()?;
        let graph = &model.graph;
        let reach = Reach::new(model);
        let names = |called: &mut dyn Iterator<Item = BodyId>| {
            let mut seen = foldhash::HashSet::default();
            let distinct = called.filter(|&body| seen.insert(body));
            distinct.filter_map(|body| graph.body(body).name()).map(String::from).collect::<Vec<_>>()
        };
        let callees = |body: BodyId, keep: &dyn Fn(NodeId) -> bool| {
            names(&mut graph.body(body).calls().iter().filter(|call| keep(call.0)).map(|call| call.1))
        };
        // There may be thousands of signatures, so each looks only at what it needs.
        let from_roots = reach.roots.iter().map(|root| {
            let mut needed = std::collections::BTreeSet::new();
            let mut pending = root.nodes.to_vec();
            while let Some(id) = pending.pop() {
                if needed.insert(id) {
                    pending.extend(graph.node(id).sources());
                }
            }
            Caller {
                name: root.label.clone(),
                calls: names(&mut needed.into_iter().flat_map(|id| graph.node(id).kind().callees())),
            }
        });
        let rest = Caller {
            name: "top level".into(),
            calls: callees(BodyId::TOP, &|call| reach.path(graph.node(call)).0.is_none()),
        };
        let function = |body: Body| Function {
            name: body.name().unwrap_or_default().into(),
            nodes: body.nodes().len(),
            inputs: body.arguments().len(),
            outputs: body.returns().len(),
            calls: callees(body.id(), &|_| true),
            reached: reach.is_reached(body.id()),
        };
        let roots = from_roots.chain([rest]).filter(|root| !root.calls.is_empty()).collect();
        Ok(Library { roots, functions: graph.functions().map(function).collect(), lists_all: self.all })
    }
}

impl Function {
    fn size(&self) -> String {
        format!("{}, {} in, {} out", counted(self.nodes, "node"), self.inputs, self.outputs)
    }
}

impl Report for Library {
    fn text(&self, out: &mut Text) {
        let by_name: foldhash::HashMap<_, _> =
            self.functions.iter().rev().map(|function| (&function.name, function)).collect();
        let mut opened = foldhash::HashSet::default();
        fn below(calls: &[String], depth: usize) -> impl Iterator<Item = (&String, usize, bool)> {
            calls.iter().rev().enumerate().map(move |(index, name)| (name, depth, index == 0))
        }
        for root in &self.roots {
            out.line(Tone::Strong, &root.name);
            let (mut pending, mut guides): (Vec<_>, _) = (below(&root.calls, 1).collect(), Guides::default());
            while let Some((name, depth, is_last)) = pending.pop() {
                let Some(function) = by_name.get(name) else { continue };
                guides.draw(out, depth, is_last);
                out.put(Tone::Scope, name).put(Tone::Dim, format_args!("  {}", function.size()));
                let is_new = opened.insert(name);
                out.line(Tone::Dim, if is_new || function.calls.is_empty() { "" } else { "  (see above)" });
                pending.extend(below(&function.calls, depth + 1).filter(|_| is_new));
            }
        }
        let unreached: Vec<_> = self.functions.iter().filter(|function| !function.reached).collect();
        if self.functions.is_empty() {
            out.line(Tone::Plain, "This graph has no functions.");
        } else if !unreached.is_empty() && (self.lists_all || self.roots.is_empty()) {
            out.line(Tone::Strong, "not called by any node");
            Table::stream(
                out,
                2,
                unreached.iter().map(|function| {
                    [Cell::new(Tone::Scope, &function.name), Cell::new(Tone::Dim, function.size())]
                }),
            );
        } else if !unreached.is_empty() {
            out.line(
                Tone::Dim,
                format_args!(
                    "and {} that no node calls (--all lists them)",
                    counted(unreached.len(), "function")
                ),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{run, workspace};

    #[test]
    fn recursion_is_shown_once() {
        let mut workspace =
            workspace("call = f()\n def f() -> () {\n again = f()\n }\n def g(x: float) -> () {\n }");
        let want = "top level\n└ f  1 node, 0 in, 0 out\n  └ f  1 node, 0 in, 0 out  (see above)\nnot called by any node\n  g  0 nodes, 1 in, 0 out\n";
        assert_eq!(run(&mut workspace, "functions --all"), want);
    }
}
