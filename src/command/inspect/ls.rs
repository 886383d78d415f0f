//! `ls`: one level of the name tree.

use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::TensorType;
use super::cost::{self, Cost};
use crate::command::{Command, CommandError, Workspace};
use crate::format::{Model, Variable};
use crate::graph::{Entry, NodeId, ScopeId, Scopes};
use crate::infer::Inference;
use crate::report::{Cell, Report, Table, Text, Tone, byte_size, counted, short_count};
use crate::tensor::DType;

/// List one level of the name tree, with node counts and sizes
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Ls {
    /// A scope, `@function`, or a node that calls one [default: the current scope]
    #[arg(value_name = "SCOPE")]
    pub scope: Option<String>,
    /// Put the largest first
    #[arg(short = 'S', long)]
    pub by_size: bool,
    /// Count multiply-accumulates
    #[arg(long)]
    pub cost: bool,
}

/// An amount for each node, and its sum in each scope.
#[derive(Debug, Default)]
struct Amounts {
    nodes: foldhash::HashMap<NodeId, u64>,
    scopes: Vec<u64>,
}

impl Amounts {
    fn new(scopes: Scopes, amounts: impl Iterator<Item = (NodeId, u64)>) -> Self {
        let nodes: foldhash::HashMap<_, _> = amounts.filter(|amount| amount.1 > 0).collect();
        Self { scopes: scopes.totals(nodes.iter().map(|(&node, &amount)| (node, amount))), nodes }
    }

    fn of(&self, entry: Entry) -> u64 {
        match entry {
            Entry::Scope(scope) => self.scopes[scope.index()],
            Entry::Node(node) => self.nodes.get(&node).copied().unwrap_or(0),
        }
    }
}

/// The arithmetic of the listed entries.
#[derive(Debug)]
struct EntryCosts {
    entries: foldhash::HashMap<Entry, Cost>,
    is_for_one_example: bool,
}

impl EntryCosts {
    /// Those directly inside `scope`, for all that the signatures or else the likely outputs need.
    fn new(shapes: &Inference, scope: ScopeId) -> Self {
        let model = shapes.model();
        let scopes = model.graph.scopes();
        let mut results = model.signature_outputs();
        if results.is_empty() {
            results = cost::outputs_of(&model.graph, &model.graph.roles().outputs);
        }
        let (costs, is_for_one_example) = cost::by_node(shapes, &results, scopes.body(scope));
        let mut entries = foldhash::HashMap::<Entry, Cost>::default();
        for (node, cost) in costs {
            let holders = std::iter::successors(Some(scopes.of(node)), |&inner| scopes.parent(inner));
            let entry =
                holders.take_while(|&holder| holder != scope).last().map_or(Entry::Node(node), Entry::Scope);
            let total = entries.entry(entry).or_default();
            *total = *total + cost;
        }
        Self { entries, is_for_one_example }
    }

    fn of(&self, entry: Entry) -> Cost {
        self.entries.get(&entry).copied().unwrap_or_default()
    }
}

/// The scopes and nodes directly inside a scope.
#[derive(Debug)]
pub struct Listing {
    /// In file order, unless sorted by size.
    pub entries: Vec<Entry>,
    parameters: Amounts,
    bytes: Amounts,
    costs: Option<EntryCosts>,
    /// The bytes of the checkpoint's strings that belong to no variable, such as a table's keys.
    table_bytes: u64,
    is_top: bool,
    model: Arc<Model>,
    shapes: Arc<Inference>,
}

impl Command for Ls {
    type Report = Listing;

    fn run(self, workspace: &mut Workspace) -> Result<Listing, CommandError> {
        let model = workspace.model()?;
        let shapes = workspace.shapes()?;
        let name = self.scope.as_deref().unwrap_or(".");
        let graph = &model.graph;
        let scopes = model.graph.scopes();
        let (scope, mut entries) = match workspace.scope(name) {
            Ok(scope) => (scope, scopes.children(scope).to_vec()),
            Err(error) => workspace
                .node(name)
                .map(|node| (scopes.of(node.id()), vec![Entry::Node(node.id())]))
                .map_err(|_| error)?,
        };
        let sizes = model.node_sizes();
        let costs = self.cost.then(|| EntryCosts::new(shapes, scope));
        let bytes = Amounts::new(scopes, sizes.iter().map(|(node, size)| (*node, size.content_bytes())));
        if self.by_size {
            let nodes = |entry| if let Entry::Scope(scope) = entry { scopes.node_count(scope) } else { 1 };
            entries.sort_by_cached_key(|&entry| {
                std::cmp::Reverse((
                    costs.as_ref().map(|costs| costs.of(entry).macs),
                    bytes.of(entry),
                    nodes(entry),
                ))
            });
        }
        Ok(Listing {
            entries,
            parameters: Amounts::new(scopes, sizes.iter().map(|(node, size)| (*node, size.parameters))),
            bytes,
            costs,
            table_bytes: table_bytes(model),
            is_top: scope == scopes.root(graph.top().id()),
            model: model.clone(),
            shapes: shapes.clone(),
        })
    }
}

fn table_bytes(model: &Model) -> u64 {
    let entries = model.checkpoint().map_or(&[][..], |checkpoint| checkpoint.entries());
    let strings = entries.iter().filter(|entry| entry.tensor.dtype() == DType::STRING);
    let loose = strings
        .filter(|entry| !Variable::is_object_graph(&entry.key) && model.nodes_of(&entry.key).is_empty());
    loose.filter_map(|entry| entry.tensor.measured_bytes()).fold(0, u64::saturating_add)
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    /// `None` for a scope.
    op: Option<&'a str>,
    nodes: u64,
    parameters: u64,
    bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost: Option<Cost>,
}

impl Listing {
    fn row(&self, entry: Entry) -> Row<'_> {
        let scopes = self.model.graph.scopes();
        let (op, nodes) = match entry {
            Entry::Scope(scope) => (None, scopes.node_count(scope)),
            Entry::Node(node) => (Some(self.model.graph.node(node).op()), 1),
        };
        let cost = self.costs.as_ref().map(|costs| costs.of(entry));
        Row {
            name: scopes.label(entry),
            op,
            nodes,
            parameters: self.parameters.of(entry),
            bytes: self.bytes.of(entry),
            cost,
        }
    }

    fn cells(&self, entry: Entry, at_most: &str) -> [Cell; 6] {
        let row = self.row(entry);
        let unless_zero = |amount: u64, text: &dyn Fn(u64) -> String| {
            Cell::right(Tone::Plain, if amount == 0 { String::new() } else { text(amount) })
        };
        let (name, what, tensor) = match entry {
            Entry::Scope(_) => (
                Cell::new(Tone::Scope, format_args!("{}/", row.name)),
                Cell::new(Tone::Dim, counted(row.nodes, "node")),
                String::new(),
            ),
            Entry::Node(node) => (
                Cell::new(Tone::Plain, row.name),
                Cell::new(Tone::Op, row.op.unwrap_or_default()),
                TensorType::describe_outputs(self.model.graph.node(node), &self.shapes),
            ),
        };
        let macs = cost::cell_text(row.cost.unwrap_or_default(), at_most);
        let parameters = unless_zero(row.parameters, &|count| format!("{} params", short_count(count)));
        [
            name,
            what,
            parameters,
            unless_zero(row.bytes, &byte_size),
            Cell::right(Tone::Plain, macs),
            Cell::new(Tone::Type, tensor),
        ]
    }
}

impl Serialize for Listing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.entries.iter().map(|&entry| self.row(entry)))
    }
}

impl Report for Listing {
    fn text(&self, out: &mut Text) {
        let at_most = out.glyph("≤", "<=");
        Table::stream(out, 0, self.entries.iter().map(|&entry| self.cells(entry, at_most)));
        if self.costs.as_ref().is_some_and(|costs| costs.is_for_one_example) {
            out.line(Tone::Dim, "MACs are for one example");
        }
        if self.is_top && self.table_bytes > 0 {
            let size = byte_size(self.table_bytes);
            out.line(
                Tone::Dim,
                format_args!("and {size} of strings in the checkpoint: `variables` lists them"),
            );
        }
        let functions = self.model.graph.functions().len();
        if self.model.graph.is_empty() {
            out.line(Tone::Dim, "There are no nodes.");
        } else if self.is_top && functions > 0 {
            out.line(
                Tone::Dim,
                format_args!(
                    "and {}: `functions` lists them, and `ls @NAME` looks inside one",
                    counted(functions, "function")
                ),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::command::Workspace;
    use crate::testing::run;

    fn sample() -> Workspace {
        let mut workspace = Workspace::default();
        workspace.open(":sample".as_ref()).unwrap();
        workspace
    }

    #[test]
    fn scopes_sum_their_weights_and_arithmetic() {
        let listing = run(&mut sample(), "ls --cost --input-shape image=1,32,32,3 --json");
        // 3*3*3*8 weights and 8 biases, applied at 16*16 places.
        assert!(listing.contains(r#"{"name":"stem","op":null,"nodes":5,"parameters":224,"bytes":896,"cost":{"macs":55296,"uncounted":0,"#), "{listing}");
        assert!(run(&mut sample(), "ls -S").starts_with("mixed/"));
    }

    #[test]
    fn an_open_batch_counts_as_one_example() {
        let mut workspace = sample();
        assert!(
            run(&mut workspace, "summary --cost --input-shape image=2,32,32,3")
                .contains("857K multiply-accumulates\n")
        );
        assert!(run(&mut workspace, "summary --cost").contains("K multiply-accumulates for one example\n"));
        assert!(run(&mut workspace, "ls --cost").ends_with("MACs are for one example\n"));
        assert_eq!(
            run(&mut workspace, "ls --input-shape image=1,8,8,3"),
            "error: 'image' has shape [?,32,32,3], which [1,8,8,3] does not fit"
        );
    }
}
