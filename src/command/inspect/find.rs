//! `find`: nodes by name, op, attr, dtype and device.

use std::sync::Arc;

use regex::Regex;
use serde::{Serialize, Serializer};

use super::TensorType;
use super::node::NodeDetails;
use crate::command::{Command, CommandError, Workspace, pattern};
use crate::format::Model;
use crate::graph::{Kind, Node, NodeId};
use crate::infer::Inference;
use crate::report::{Cell, Report, Table, Text, Tone};
use crate::tensor::DType;

/// Find nodes by name, op, attr, dtype or device, inside functions too
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Find {
    /// Part of a name, or a whole one with * and ?; capitals make the case matter
    #[arg(value_name = "PATTERN")]
    pub pattern: Option<String>,
    /// Read the pattern as a regular expression
    #[arg(short = 'e', long)]
    pub regex: bool,
    /// Only these ops; * and ? are allowed
    #[arg(long, value_name = "OP", value_delimiter = ',')]
    pub op: Vec<String>,
    /// Only nodes with this attr, whose value holds this text
    #[arg(long, value_name = "NAME[=TEXT]")]
    pub attr: Vec<String>,
    /// Only nodes with an output of one of these dtypes
    #[arg(long, value_name = "DTYPE", value_delimiter = ',', value_parser = parse_dtype)]
    pub dtype: Vec<DType>,
    /// Only nodes whose device holds this text
    #[arg(long, value_name = "TEXT")]
    pub device: Option<String>,
    /// Show each node's attrs and inputs too
    #[arg(short, long)]
    pub long: bool,
}

fn parse_dtype(name: &str) -> Result<DType, String> {
    DType::from_name(name.to_lowercase().trim_start_matches("dt_"))
        .ok_or_else(|| "use a name such as float, half, int32 or string".into())
}

impl Find {
    fn name_matcher(&self) -> Result<Option<Regex>, CommandError> {
        let compile = |text: &String| if self.regex { pattern::regex(text) } else { pattern::name(text) };
        self.pattern.as_ref().map(compile).transpose()
    }

    fn suits(&self, kind: Kind) -> bool {
        let holds = |text: &str, part: &str| text.to_lowercase().contains(&part.to_lowercase());
        let has_attr = |filter: &String| {
            let (name, text) = filter.split_once('=').unwrap_or((filter, ""));
            // Colocation lists are kept with the nodes.
            name == "_class" || kind.attr_summary(name).is_some_and(|value| holds(&value, text))
        };
        let has_dtype = |wanted: &DType| {
            kind.signature().is_some_and(|ports| ports.outputs.has(|dtype| wanted.accepts(dtype)))
        };
        self.attr.iter().all(has_attr)
            && (self.dtype.is_empty() || self.dtype.iter().any(has_dtype))
            && self
                .device
                .as_ref()
                .is_none_or(|device| !kind.device().is_empty() && holds(kind.device(), device))
    }
}

/// The nodes that matched.
#[derive(Debug)]
pub struct Found {
    /// In file order.
    pub nodes: Vec<NodeId>,
    model: Arc<Model>,
    shapes: Arc<Inference>,
    is_long: bool,
}

impl Command for Find {
    type Report = Found;

    fn run(self, workspace: &mut Workspace) -> Result<Found, CommandError> {
        let graph = workspace.graph()?;
        let matcher = self.name_matcher()?;
        let op_patterns = self.op.iter().map(|op| pattern::whole(op)).collect::<Result<Vec<_>, _>>()?;
        let ops: Vec<_> = graph
            .ops()
            .iter()
            .map(|op| self.op.is_empty() || op_patterns.iter().any(|pattern| pattern.is_match(&op.name)))
            .collect();
        let kinds: Vec<_> = graph.kinds().map(|kind| ops[kind.op_id().index()] && self.suits(kind)).collect();
        let peers: Vec<_> = self
            .attr
            .iter()
            .filter_map(|filter| {
                let (name, text) = filter.split_once('=').unwrap_or((filter, ""));
                (name == "_class").then(|| text.trim_start_matches("loc:@"))
            })
            .collect();
        let names_function = self.pattern.as_ref().is_some_and(|pattern| pattern.contains('@'));
        let here = &workspace.navigation.location;
        let prefix = if here.path.is_empty() { String::new() } else { format!("{}/", here.path) };
        let is_match = |node: &Node| {
            kinds[node.kind().id().index()]
                && (prefix.is_empty() || node.name().starts_with(&prefix))
                && (!node.is_argument() || matcher.is_some() || !self.op.is_empty())
                && matcher.as_ref().is_none_or(|matcher| {
                    if names_function {
                        matcher.is_match(&node.full_name())
                    } else {
                        matcher.is_match(node.name())
                    }
                })
                && peers.iter().all(|part| node.peers().any(|(peer, _)| peer.contains(part)))
        };
        let bodies = graph
            .bodies()
            .filter(|body| *here == Default::default() || body.name() == here.function.as_deref());
        let nodes = bodies
            .flat_map(|body| body.arguments().chain(body.nodes()))
            .filter(is_match)
            .map(Node::id)
            .collect();
        Ok(Found {
            nodes,
            model: workspace.model()?.clone(),
            shapes: workspace.shapes()?.clone(),
            is_long: self.long,
        })
    }
}

impl Found {
    fn each(&self) -> impl Iterator<Item = Node<'_>> {
        self.nodes.iter().map(|&id| self.model.graph.node(id))
    }
}

impl Serialize for Found {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Brief<'a> {
            name: &'a str,
            function: Option<&'a str>,
            op: &'a str,
        }
        match self.is_long {
            true => serializer.collect_seq(self.each().map(|node| NodeDetails::of(node, &self.shapes))),
            false => serializer.collect_seq(self.each().map(|node| Brief {
                name: node.name(),
                function: node.body().name(),
                op: node.op(),
            })),
        }
    }
}

impl Report for Found {
    fn text(&self, out: &mut Text) {
        let row = |node: Node| {
            [
                Cell::new(Tone::Plain, node.full_name()),
                Cell::new(Tone::Op, node.op()),
                Cell::new(Tone::Type, TensorType::describe_outputs(node, &self.shapes)),
            ]
        };
        if self.nodes.is_empty() {
            out.line(Tone::Dim, "No node matches.");
        } else if !self.is_long {
            Table::stream(out, 0, self.each().map(row));
        }
        for node in self.each().take_while(|_| self.is_long) {
            Table::stream(out, 0, [row(node)]);
            out.line(Tone::Dim, format_args!("  {}", node.summary()));
            if out.is_closed() {
                return;
            }
        }
    }

    fn has_findings(&self) -> bool {
        self.nodes.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{run, workspace};

    #[test]
    fn filters_combine() {
        let mut workspace = workspace(
            "a/Conv = Conv2D() T=half padding='SAME' device='/gpu:0'\n a/act = Relu() T=float _class=('loc:@a/Conv')\n def f(x: float) -> () {\n act = Relu6(x) T=float\n }",
        );
        for (arguments, want) in [
            ("", "a/Conv a/act act@f"),
            ("conv", "a/Conv"),
            ("ACT", "No"),
            ("a/*t", "a/act"),
            ("@f", "x@f act@f"),
            ("-e ^act$", "act@f"),
            ("--op relu*", "a/act act@f"),
            ("--attr padding=same --device GPU --dtype float16", "a/Conv"),
            ("--attr data_format=NHWC", "a/Conv"),
            ("--attr _class=Conv", "a/act"),
        ] {
            let text = run(&mut workspace, &format!("find {arguments}"));
            assert_eq!(
                text.lines().filter_map(|line| line.split(' ').next()).collect::<Vec<_>>().join(" "),
                want,
                "{arguments}"
            );
        }
    }

    #[test]
    fn an_attr_that_only_starts_like_colocation_is_an_ordinary_one() {
        assert_eq!(run(&mut workspace("a = NoOp() _classes=3"), "find --attr _classes=3"), "a  NoOp\n");
    }
}
