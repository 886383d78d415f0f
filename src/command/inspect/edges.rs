//! `inputs` and `outputs`: the tree of what feeds a node, or of what it feeds.

use std::sync::Arc;

use serde::ser::{Serialize, Serializer};

use super::TensorType;
use crate::command::{Command, CommandError, Workspace};
use crate::format::Model;
use crate::graph::{Node, NodeId, Use};
use crate::infer::Inference;
use crate::report::{Report, Text, Tone};

/// How far `-r` goes unless told, as in tfdbg.
const RECURSIVE_DEPTH: usize = 20;
/// Deeper rows give their depth as a number instead of being indented further.
const DEEPEST_INDENT: usize = 24;

/// The arguments that both commands take.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Walk {
    /// The node, or one of its tensors
    #[arg(value_name = "NODE")]
    pub name: String,
    /// Keep going, up to 20 edges away
    #[arg(short, long)]
    pub recursive: bool,
    /// Go up to this many edges away
    #[arg(short, long, value_name = "N")]
    pub depth: Option<usize>,
    /// Follow control edges too
    #[arg(short, long)]
    pub control: bool,
    /// Accepted for tfdbg's sake; ops are always shown
    #[arg(short = 't', long = "op_type", hide = true)]
    pub op_type: bool,
}

/// Show what feeds a node, as a tree
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Inputs {
    /// Where to start and how far to go
    #[command(flatten)]
    pub walk: Walk,
}

/// Show what a node feeds, as a tree
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Outputs {
    /// Where to start and how far to go
    #[command(flatten)]
    pub walk: Walk,
}

/// One edge of the tree.
#[derive(Debug, Clone, Copy)]
pub struct Branch {
    /// The edge.
    pub edge: Use,
    /// How many edges from the root it is, from 1.
    pub depth: usize,
    /// Whether it is the last under its parent.
    pub is_last: bool,
    /// Whether its far end was already opened further up.
    pub is_repeat: bool,
    /// Whether its far end has edges that the depth left out.
    pub has_more: bool,
}

/// A tree of edges, depth first.
#[derive(Debug)]
pub struct EdgeTree {
    /// The node that it starts from.
    pub root: NodeId,
    /// Its edges.
    pub branches: Vec<Branch>,
    is_upstream: bool,
    model: Arc<Model>,
    shapes: Arc<Inference>,
}

impl Walk {
    fn run(self, workspace: &mut Workspace, is_upstream: bool) -> Result<EdgeTree, CommandError> {
        let (root, slot) = workspace.node_and_slot(&self.name)?;
        let graph = root.graph();
        let most = self.depth.unwrap_or(if self.recursive { RECURSIVE_DEPTH } else { 1 });
        let edges = |node: Node| {
            let inputs = (0..node.inputs().len() as u32).map(|input| Use { node: node.id(), input });
            let mut edges: Vec<_> = if is_upstream { inputs.collect() } else { node.consumers().to_vec() };
            edges.retain(|&edge| self.control || !graph.port_of(edge).is_control());
            edges
        };
        let branches = |edges: Vec<Use>, depth| {
            edges.into_iter().rev().enumerate().map(move |(index, edge)| Branch {
                edge,
                depth,
                is_last: index == 0,
                is_repeat: false,
                has_more: false,
            })
        };
        let mut first = edges(root);
        first.retain(|&edge| {
            most > 0 && (is_upstream || slot.is_none() || graph.port_of(edge).slot() == slot)
        });
        let mut tree = EdgeTree {
            root: root.id(),
            branches: Vec::new(),
            is_upstream,
            model: workspace.model()?.clone(),
            shapes: workspace.shapes()?.clone(),
        };
        let (mut pending, mut opened): (Vec<_>, _) =
            (branches(first, 1).collect(), foldhash::HashSet::from_iter([root.id()]));
        while let Some(mut branch) = pending.pop() {
            if let Some(far) = tree.far_end(branch.edge) {
                branch.is_repeat = opened.contains(&far.id());
                let further = if branch.is_repeat { Vec::new() } else { edges(far) };
                branch.has_more = branch.depth >= most && !further.is_empty();
                if branch.depth < most && !further.is_empty() {
                    opened.insert(far.id());
                    pending.extend(branches(further, branch.depth + 1));
                }
            }
            tree.branches.push(branch);
        }
        workspace.navigation.current_node = Some(root.full_name());
        Ok(tree)
    }
}

impl Command for Inputs {
    type Report = EdgeTree;

    fn run(self, workspace: &mut Workspace) -> Result<EdgeTree, CommandError> {
        self.walk.run(workspace, true)
    }
}

impl Command for Outputs {
    type Report = EdgeTree;

    fn run(self, workspace: &mut Workspace) -> Result<EdgeTree, CommandError> {
        self.walk.run(workspace, false)
    }
}

#[derive(serde::Serialize)]
struct Row<'a> {
    depth: usize,
    name: String,
    op: Option<&'a str>,
    slot: Option<usize>,
    control: bool,
    #[serde(flatten)]
    tensor: TensorType,
    repeat: bool,
}

impl EdgeTree {
    fn far_end(&self, edge: Use) -> Option<Node<'_>> {
        let graph = &self.model.graph;
        Some(graph.node(if self.is_upstream { graph.port_of(edge).source()? } else { edge.node }))
    }

    fn row(&self, branch: &Branch) -> Row<'_> {
        let graph = &self.model.graph;
        let far = self.far_end(branch.edge);
        let port = graph.port_of(branch.edge);
        Row {
            depth: branch.depth,
            name: far.map_or_else(
                || {
                    graph
                        .node(branch.edge.node)
                        .input_text(branch.edge.input as usize)
                        .trim_start_matches('^')
                        .into()
                },
                |node| node.name().into(),
            ),
            op: far.map(Node::op),
            slot: port.slot(),
            control: port.is_control(),
            tensor: TensorType::of(graph, &self.shapes, port),
            repeat: branch.is_repeat,
        }
    }
}

impl Serialize for EdgeTree {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.branches.iter().map(|branch| self.row(branch)))
    }
}

/// Draws the lines to the left of the rows of a tree that is listed depth first.
#[derive(Default)]
pub(super) struct Guides(Vec<bool>);

impl Guides {
    /// Starts a row at `depth`, from 1.
    pub fn draw(&mut self, out: &mut Text, depth: usize, is_last: bool) {
        self.0.resize(depth - 1, true);
        let above: String = self
            .0
            .iter()
            .take(DEEPEST_INDENT)
            .map(|&ended| if ended { "  " } else { out.glyph("│ ", "| ") })
            .collect();
        let branch = if is_last { out.glyph("└ ", "` ") } else { out.glyph("├ ", "+ ") };
        out.put(Tone::Dim, above + branch);
        if depth > DEEPEST_INDENT {
            out.put(Tone::Dim, format_args!("({depth}) "));
        }
        self.0.push(is_last);
    }
}

impl Report for EdgeTree {
    fn text(&self, out: &mut Text) {
        let root = self.model.graph.node(self.root);
        out.put(Tone::Strong, root.full_name()).put(Tone::Op, format_args!("  {}", root.op()));
        out.line(
            Tone::Type,
            format_args!("  {}", TensorType::describe_outputs(root, &self.shapes)).to_string().trim_end(),
        );
        let mut guides = Guides::default();
        for branch in &self.branches {
            let row = self.row(branch);
            guides.draw(out, branch.depth, branch.is_last);
            out.plain(if row.control { "^" } else { "" }).plain(&row.name);
            let slot = row.slot.filter(|&slot| slot > 0 && row.op.is_some());
            slot.filter(|_| self.is_upstream).iter().for_each(|slot| _ = out.plain(format_args!(":{slot}")));
            out.plain("  ")
                .put(if row.op.is_some() { Tone::Op } else { Tone::Error }, row.op.unwrap_or("missing"));
            if let Some(far) = self.far_end(branch.edge).filter(|_| !row.control) {
                let tensor = if self.is_upstream {
                    row.tensor.to_string()
                } else {
                    TensorType::describe_outputs(far, &self.shapes)
                };
                out.put(Tone::Type, format_args!("{}{tensor}", if tensor.is_empty() { "" } else { "  " }));
            }
            slot.filter(|_| !self.is_upstream)
                .iter()
                .for_each(|slot| _ = out.put(Tone::Dim, format_args!("  from :{slot}")));
            let calls =
                self.far_end(branch.edge).map(super::describe_calls).filter(|calls| !calls.is_empty());
            calls.iter().for_each(|calls| _ = out.put(Tone::Dim, format_args!("  {calls}")));
            let is_deep = branch.has_more && branch.depth > 1;
            out.line(
                Tone::Dim,
                if branch.is_repeat {
                    "  (see above)"
                } else if is_deep {
                    "  ..."
                } else {
                    ""
                },
            );
            if out.is_closed() {
                return;
            }
        }
        if self.branches.is_empty() {
            out.line(Tone::Dim, if self.is_upstream { "  no data inputs" } else { "  no data consumers" });
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{run, workspace};

    #[test]
    fn a_shared_input_is_opened_once() {
        let mut workspace = workspace("x = X()\n y = Y(x)\n z = Z(y, y:1, gone, ^x)");
        assert_eq!(
            run(&mut workspace, "li -r -c z"),
            "z  Z  ?\n├ y  Y  ?\n│ └ x  X  ?\n├ y:1  Y  ?  (see above)\n├ gone  missing\n└ ^x  X\n"
        );
        assert_eq!(
            run(&mut workspace, "lo x -d 2"),
            "x  X  ?\n└ y  Y  ?\n  ├ z  Z  ?\n  └ z  Z  ?  from :1\n"
        );
        assert_eq!(run(&mut workspace, "outputs y:1").lines().count(), 2);
    }
}
