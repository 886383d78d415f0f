//! `node`: everything about one node.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Serialize, Serializer};

use super::TensorType;
use crate::command::{Command, CommandError, Workspace};
use crate::format::Frame;
use crate::graph::{Node, Port};
use crate::infer::Inference;
use crate::report::{Cell, Report, Table, Text, Tone, thousands};
use crate::schema::summarize_attr;

/// In text, longer lists of inputs, outputs or consumers are cut to this many.
const MOST_ROWS: usize = 20;

/// Show a node: its inputs and outputs by op argument, its attrs and its consumers
#[derive(Debug, Clone, Default, clap::Args)]
pub struct ShowNode {
    /// The node; `node@function` inside a function
    #[arg(value_name = "NODE")]
    pub name: String,
    /// Do not cut long lists and attr values short
    #[arg(short, long, alias = "attributes")]
    pub all: bool,
    /// Show the Python stack that made it, too
    #[arg(short, long)]
    pub traceback: bool,
    /// List its dumped tensors, too
    #[arg(short, long)]
    pub dumps: bool,
}

/// One end of an edge, seen from a node.
#[derive(Debug, Clone, Serialize)]
pub struct Consumer {
    /// The consumer's name in the same body.
    pub node: String,
    /// Its op.
    pub op: String,
    /// The output that it reads; `None` for a control edge.
    pub slot: Option<usize>,
}

/// A node in full.
#[derive(Debug, Clone, Serialize)]
pub struct NodeDetails {
    /// Its name in its body.
    pub name: String,
    /// Its function; `None` at the top level.
    pub function: Option<String>,
    /// Its op.
    pub op: String,
    /// The device that it asks for.
    pub device: String,
    /// Its line, if the graph came from text.
    pub line: Option<u32>,
    /// TensorFlow's one-line form of it.
    pub summary: String,
    /// The attrs that it sets.
    pub attrs: BTreeMap<String, String>,
    /// The attrs that it leaves to their defaults.
    pub defaults: BTreeMap<String, String>,
    /// Its inputs as written.
    pub inputs: Vec<String>,
    /// Which inputs belong to which arg of its op.
    #[serde(serialize_with = "as_map")]
    pub input_ranges: Vec<(String, Range<usize>)>,
    /// Which outputs belong to which arg of its op.
    #[serde(serialize_with = "as_map")]
    pub output_ranges: Vec<(String, Range<usize>)>,
    /// Its outputs; none if its op is unknown, or if it claims absurdly many.
    pub outputs: Vec<TensorType>,
    /// By slot, what the file calls each output, where that is not the node's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tensor_names: BTreeMap<usize, String>,
}

fn as_map<S: Serializer>(ranges: &[(String, Range<usize>)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(ranges.iter().map(|(arg, range)| (arg, [range.start, range.end])))
}

impl NodeDetails {
    /// Describes a node.
    pub fn of(node: Node, shapes: &Inference) -> Self {
        let kind = node.kind();
        let def = node.to_def();
        let named = |ports: &crate::schema::Ports, args| {
            ports.named(args).map(|(arg, range)| (arg.into(), range)).collect()
        };
        let ranges = kind
            .signature()
            .zip(kind.op_def())
            .map(|(ports, op)| (named(&ports.inputs, &op.input_arg), named(&ports.outputs, &op.output_arg)));
        let (input_ranges, output_ranges) = ranges.unwrap_or_default();
        let attrs: BTreeMap<_, _> = def
            .attr
            .iter()
            .map(|(name, value)| {
                (name.clone(), kind.attr_summary(name).unwrap_or_else(|| summarize_attr(value)))
            })
            .collect();
        let unset = kind
            .op_def()
            .iter()
            .flat_map(|op| &op.attr)
            .filter(|attr| !def.attr.contains_key(&attr.name))
            .collect::<Vec<_>>();
        let output = |slot| TensorType::of(node.graph(), shapes, Port::new(node.id(), slot));
        let slots = 0..node.output_count().filter(|&count| count <= crate::ops::MOST_OUTPUTS).unwrap_or(0);
        let tensor_name = |slot| Some((slot, node.graph().tensor_name(Port::new(node.id(), slot))?.into()));
        Self {
            function: node.body().name().map(Into::into),
            line: node.line(),
            summary: crate::schema::summarize_node_with(&def, |name, _| attrs[name].clone()),
            attrs,
            defaults: unset
                .iter()
                .filter_map(|attr| Some((attr.name.clone(), summarize_attr(attr.default_value.as_ref()?))))
                .collect(),
            input_ranges,
            output_ranges,
            outputs: slots.clone().map(output).collect(),
            tensor_names: slots.filter_map(tensor_name).collect(),
            name: def.name,
            op: def.op,
            device: def.device,
            inputs: def.input,
        }
    }
}

/// What feeds one input.
#[derive(Debug, Clone, Serialize)]
pub struct Source {
    /// The input as written.
    pub input: String,
    /// The op of its node; `None` if there is no such node.
    pub op: Option<String>,
    /// What it carries; `None` for a control edge.
    pub tensor: Option<TensorType>,
}

/// A node with its neighbours.
#[derive(Debug, Clone, Serialize)]
pub struct NodeReport {
    /// The node itself.
    #[serde(flatten)]
    pub details: NodeDetails,
    /// What feeds it.
    pub sources: Vec<Source>,
    /// What it feeds.
    pub consumers: Vec<Consumer>,
    /// The outputs of its function that it gives.
    pub returns: Vec<String>,
    /// The Python stack that made it, outermost first, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceback: Option<Vec<Frame>>,
    /// The name and debug op of each of its dumped tensors, if those were asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dumps: Vec<[String; 2]>,
    #[serde(skip)]
    is_whole: bool,
}

impl NodeReport {
    /// Describes a node. With `is_whole`, its text leaves nothing out.
    pub fn of(node: Node, shapes: &Inference, is_whole: bool) -> Self {
        let graph = node.graph();
        let source = |(index, port): (usize, &Port)| Source {
            input: node.input_text(index),
            op: port.source().map(|id| graph.node(id).op().into()),
            tensor: (!port.is_control()).then(|| TensorType::of(graph, shapes, *port)),
        };
        let consumer = |&edge: &crate::graph::Use| {
            let consumer = graph.node(edge.node);
            let port = graph.port_of(edge);
            Consumer {
                node: consumer.name().into(),
                op: consumer.op().into(),
                slot: port.slot().or((!port.is_control()).then_some(0)),
            }
        };
        Self {
            details: NodeDetails::of(node, shapes),
            sources: node.inputs().iter().enumerate().map(source).collect(),
            consumers: node.consumers().iter().map(consumer).collect(),
            returns: node
                .body()
                .returns()
                .iter()
                .filter(|value| value.port.source() == Some(node.id()))
                .map(|value| value.name.clone())
                .collect(),
            traceback: None,
            dumps: Vec::new(),
            is_whole,
        }
    }

    fn section<R: Into<Vec<Cell>>>(
        &self,
        out: &mut Text,
        title: &str,
        rows: impl ExactSizeIterator<Item = R>,
    ) {
        let count = rows.len();
        let most = if self.is_whole { usize::MAX } else { MOST_ROWS };
        if count > 0 {
            out.line(Tone::Strong, title);
            Table::stream(out, 2, rows.take(most));
        }
        if count > most {
            out.line(Tone::Dim, format_args!("  and {} more (--all lists them)", thousands(count - most)));
        }
    }
}

/// The cells that name the arg of a port, on the first of its ports only.
fn arg_cells(ranges: &[(String, Range<usize>)], index: usize) -> [Cell; 2] {
    match ranges.iter().find(|(_, range)| range.start == index && !range.is_empty()) {
        Some((arg, range)) => [
            Cell::new(Tone::Plain, arg),
            Cell::new(Tone::Dim, format_args!("[{},{})", range.start, range.end)),
        ],
        None => Default::default(),
    }
}

impl Command for ShowNode {
    type Report = NodeReport;

    fn run(self, workspace: &mut Workspace) -> Result<NodeReport, CommandError> {
        let node = workspace.node(&self.name)?;
        let model = workspace.model()?;
        let traceback =
            self.traceback.then(|| model.trace(node)).transpose().map_err(CommandError::failed)?;
        let dumped = model.dumped_at(node.id()).take_while(|_| self.dumps);
        let dumps = dumped.map(|dumped| [dumped.name, dumped.debug_op]).collect();
        let report = NodeReport { traceback, dumps, ..NodeReport::of(node, workspace.shapes()?, self.all) };
        workspace.navigation.current_node = Some(node.full_name());
        Ok(report)
    }
}

impl Report for NodeReport {
    fn text(&self, out: &mut Text) {
        let node = &self.details;
        let clip = |text: &str, room: usize| match text.char_indices().nth(room.max(40)) {
            Some((end, _)) if !self.is_whole => format!("{}...", &text[..end]),
            _ => text.into(),
        };
        out.put(Tone::Strong, &node.name);
        node.function.iter().for_each(|function| _ = out.put(Tone::Scope, format_args!("@{function}")));
        out.put(Tone::Op, format_args!("  {}", node.op));
        if !node.device.is_empty() {
            out.plain(format_args!("  on {}", node.device));
        }
        node.line.iter().for_each(|line| _ = out.put(Tone::Dim, format_args!("  line {line}")));
        out.end();
        out.line(Tone::Dim, clip(&node.summary, out.look.width.saturating_sub(1).saturating_mul(3)));

        let (data, control): (Vec<_>, Vec<_>) =
            self.sources.iter().partition(|source| source.tensor.is_some());
        let inputs = data.iter().chain(&control).enumerate().map(|(index, source)| {
            let [arg, range] =
                if index < data.len() { arg_cells(&node.input_ranges, index) } else { Default::default() };
            let op =
                source.op.as_ref().map_or(Cell::new(Tone::Error, "missing"), |op| Cell::new(Tone::Op, op));
            let tensor = source
                .tensor
                .as_ref()
                .map_or(Cell::new(Tone::Dim, "control"), |tensor| Cell::new(Tone::Type, tensor));
            [arg, range, Cell::new(Tone::Plain, &source.input), op, tensor]
        });
        self.section(out, "Inputs", inputs.collect::<Vec<_>>().into_iter());
        let out_width = out.look.width;
        let outputs = node.outputs.iter().enumerate().map(|(slot, tensor)| {
            let [arg, range] = arg_cells(&node.output_ranges, slot);
            let name = node.tensor_names.get(&slot).map(|name| clip(name, out_width / 2)).unwrap_or_default();
            let slot = Cell::new(Tone::Plain, format_args!(":{slot}"));
            [arg, range, slot, Cell::new(Tone::Type, tensor), Cell::new(Tone::Dim, name)]
        });
        self.section(out, "Outputs", outputs);
        if let Some((_, last)) = node.output_ranges.last().filter(|last| last.1.end > node.outputs.len()) {
            out.put(Tone::Strong, "Outputs")
                .line(Tone::Plain, format_args!("  {}, too many to list", thousands(last.end)));
        }

        let room = out.look.width.saturating_sub(24);
        let own = node
            .attrs
            .iter()
            .map(|(name, value)| [Cell::new(Tone::Plain, name), Cell::new(Tone::Plain, clip(value, room))]);
        let defaults = node.defaults.iter().map(|(name, value)| {
            [Cell::new(Tone::Dim, name), Cell::new(Tone::Dim, format_args!("{value} (default)"))]
        });
        self.section(out, "Attrs", own.chain(defaults).collect::<Vec<_>>().into_iter());
        let consumers = self.consumers.iter().map(|consumer| {
            let slot = consumer.slot.map_or("control".into(), |slot| format!(":{slot}"));
            [
                Cell::new(Tone::Dim, slot),
                Cell::new(Tone::Plain, &consumer.node),
                Cell::new(Tone::Op, &consumer.op),
            ]
        });
        self.section(out, "Consumers", consumers);
        self.section(
            out,
            "Dumps",
            self.dumps.iter().map(|[name, op]| [Cell::new(Tone::Plain, name), Cell::new(Tone::Op, op)]),
        );
        match self.traceback.as_deref() {
            Some([]) => {
                out.line(Tone::Dim, "There is no Python stack for it; `trace` says how to export one.")
            }
            frames => {
                let row = |frame: &Frame| {
                    [
                        Cell::new(Tone::Plain, format_args!("{}:{}", frame.file, frame.line)),
                        Cell::new(Tone::Scope, &frame.function),
                    ]
                };
                self.section(out, "Made at", frames.unwrap_or_default().iter().map(row));
            }
        }
        self.section(out, "Returned as", self.returns.iter().map(|name| [Cell::new(Tone::Plain, name)]));
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{run, workspace};

    const GRAPH: &str = "!versions { producer: 27 }\n x = Placeholder() dtype=float shape=[2]\n axis = Placeholder() dtype=int32 shape=[]\n joined = ConcatV2(x, gone, axis, ^x) T=float N=2\n out = Neg(joined) T=float";

    #[test]
    fn inputs_are_grouped_by_arg() {
        let text = run(&mut workspace(GRAPH), "ni joined:0");
        let want = "Inputs\n  values  [0,2)  x     Placeholder  float [2]\n                 gone  missing      ?\n  axis    [2,3)  axis  Placeholder  int32 []\n                 ^x    Placeholder  control\n";
        assert!(
            text.contains(want)
                && text.contains("Tidx  DT_INT32 (default)")
                && text.ends_with("Consumers\n  :0  out  Neg\n"),
            "{text}"
        );
    }

    #[test]
    fn json_has_the_ranges() {
        assert!(
            run(&mut workspace(GRAPH), "node joined --json")
                .contains(r#""input_ranges":{"values":[0,2],"axis":[2,3]},"output_ranges":{"output":[0,1]}"#)
        );
        assert_eq!(
            run(&mut workspace(GRAPH), "node jioned"),
            "error: no node is named 'jioned'; did you mean 'joined'?"
        );
    }
}
