//! What is said about the selected node or scope.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::picks::{calls, weights};
use super::{Context, Target};
use crate::diff::Delta;
use crate::graph::{Entry, Node, NodeId, Port, ScopeId};
use crate::layout::severity_mark;
use crate::layout::{Chart, Item, Subject, shorten};
use crate::proto::AttrValue;
use crate::proto::attr_value::Value;
use crate::proto::op_def::ArgDef;
use crate::report::{Cell, Tone, counted, short_count, thousands};
use crate::schema::{Ports, summarize_attr, summarize_tensor};
use crate::sort::SharedSort;
use crate::tui::page::Page;

use crate::tui::views::problems::write_advice;

/// The most edges of one kind that the details list.
const MOST_EDGES: usize = 200;

const MOST_OPS: usize = 8;
const ROOMY: usize = 70;

/// The column of a [`Line`] that names the node at an edge's other end.
const NAMES: usize = 2;
/// In fewer columns than this, shapes take the room of the args' names.
const NARROW: usize = 48;

type Span = (Tone, String);
type Line = (Vec<Span>, Option<Target>);

#[derive(Debug, Default)]
pub(super) struct Details {
    pub subject: Option<Subject>,
    pub page: Page,
    /// The tensors whose shapes are not worked out yet.
    pub pending: Vec<Port>,
}

fn link(node: NodeId) -> Option<Target> {
    Some(Target::node(node))
}

/// The name of the arg that starts at `index`, with the range that it covers: `values [0,4)`.
/// Where room is short, a range of one is left out.
fn arg_label(args: Option<(&Ports, &[ArgDef])>, index: usize, width: usize) -> String {
    let arg = args.and_then(|(ports, args)| {
        ports.named(args).find(|(_, range)| range.start == index && !range.is_empty())
    });
    arg.map_or(String::new(), |(name, range)| match width < ROOMY && range.len() == 1 {
        true => shorten(name, 12),
        false => format!("{} [{},{})", shorten(name, 16), range.start, range.end),
    })
}

/// Whether an attr says something that the node's edges and its op's defaults do not.
fn is_telling(node: Node, name: &str, value: &AttrValue) -> bool {
    let is_plain = match &value.value {
        Some(Value::List(list)) => !list.i.is_empty() || !list.f.is_empty(),
        other => matches!(other, Some(Value::S(_) | Value::I(_) | Value::F(_) | Value::B(_))),
    };
    is_plain && name != "N" && !name.starts_with('_') && !node.attrs().restates_default(name)
}

pub(super) fn write_problems(
    page: &mut Page,
    context: &Context,
    nodes: impl IntoIterator<Item = NodeId>,
    width: usize,
) {
    let nodes = nodes.into_iter().take_while(|_| !context.faults.problems.is_empty());
    for problem in nodes.flat_map(|node| context.faults.of(node)).take(MOST_EDGES) {
        let (tone, sign) = severity_mark(problem.severity);
        let headline = problem.headline(context.analysis.graph());
        page.add(width, problem.node.map(Target::node), |out| {
            out.put(tone, format_args!("{sign} ")).wrapped(tone, &headline).end()
        });
        write_advice(page, problem, width);
    }
}

/// Adds both sides of each difference at some nodes.
pub(super) fn write_differences(
    page: &mut Page,
    context: &Context,
    nodes: impl IntoIterator<Item = NodeId>,
    width: usize,
) {
    let Some(differences) = &context.workspace.differences else { return };
    for difference in nodes.into_iter().flat_map(|node| differences.at(node)).take(MOST_EDGES) {
        let Delta { part, before, after } = &*difference.delta;
        let name = shorten(difference.name.split('@').next().unwrap_or_default(), width / 2);
        let title = vec![(Tone::Strong, name), (Tone::Dim, format!(" {part}"))];
        let side =
            |tone, sign, text: &Option<String>| Some(vec![(tone, format!("{sign} {}", text.as_ref()?))]);
        let phrases = [Some(title), side(Tone::Error, "-", before), side(Tone::Good, "+", after)];
        page.phrases(width, Some(Target::node(difference.node)), phrases.into_iter().flatten());
    }
}

/// Adds a line with a node's op and its telling attrs.
pub(super) fn write_op(page: &mut Page, node: Node, target: Option<Target>, width: usize) {
    let kind = node.kind();
    page.add(width, target, |out| {
        match node.body().argument_position(node.id()) {
            Some(position) => out.put(Tone::Strong, format_args!("Argument {position}")),
            None => out.put(Tone::Op, node.op()),
        };
        for (name, value) in
            kind.attrs().iter().filter(|&(name, value)| is_telling(node, name, value)).take(MOST_OPS)
        {
            out.put(Tone::Dim, format_args!("  {name}=")).plain(shorten(&summarize_attr(value), 32));
        }
        if !kind.device().is_empty() {
            out.put(Tone::Dim, format_args!("  {}", kind.device()));
        }
        if let Some(line) = node.line() {
            out.put(Tone::Dim, format_args!("  line {line}"));
        }
        out.end();
    });
}

struct Writer<'a> {
    context: &'a Context,
    details: Details,
    width: usize,
}

impl Writer<'_> {
    fn tensor(&mut self, port: Port) -> Span {
        let analysis = &self.context.analysis;
        let (Some(source), false) = (port.source(), port.is_control()) else { return Span::default() };
        let dtype = analysis.graph().dtype(port).map_or("?".into(), |dtype| dtype.to_string());
        let text = match (
            analysis.outline.dumped_shape(port).cloned().or_else(|| self.context.shapes.cached_shape(port)),
            analysis.outline.stored(analysis.graph().node(source)),
        ) {
            (_, Some(held)) if dtype == "resource" => {
                format!("resource of {} {}", held.dtype(), held.shape())
            }
            (Some(shape), _) if shape.rank().is_some() => format!("{dtype} {shape}"),
            (Some(_), _) => dtype,
            (None, _) => {
                self.details.pending.push(port);
                dtype
            }
        };
        (Tone::Type, text)
    }

    /// Another node's name, without the scopes that it shares with `from`.
    fn name(&self, other: NodeId, from: &str, suffix: &str) -> String {
        let name = self.context.analysis.graph().node(other).name();
        let shared = std::iter::zip(name.bytes(), from.bytes()).take_while(|(a, b)| a == b).count();
        let start =
            name.as_bytes()[..shared].iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
        shorten(&format!("{}{suffix}", &name[start..]), (self.width * 3 / 5).max(16))
    }

    fn source(&self, port: Port, from: &str) -> Option<String> {
        let slot = port.slot().filter(|&slot| slot > 0).map_or(String::new(), |slot| format!(":{slot}"));
        Some(format!(
            "{}{}",
            if port.is_control() { "^" } else { "" },
            self.name(port.source()?, from, &slot)
        ))
    }

    fn edge(&mut self, side: &str, arg: String, name: Span, port: Port, target: Option<Target>) -> Line {
        let arg = if self.width < NARROW && !port.is_control() { String::new() } else { arg };
        (vec![(Tone::Dim, side.into()), (Tone::Dim, arg), name, self.tensor(port)], target)
    }

    fn inputs(&mut self, node: Node, lines: &mut Vec<Line>) {
        let args = node
            .kind()
            .signature()
            .zip(node.kind().op_def())
            .map(|(ports, op)| (&ports.inputs, &op.input_arg[..]));
        for (index, &port) in node.inputs().iter().enumerate().take(MOST_EDGES) {
            let arg = if port.is_control() { "control".into() } else { arg_label(args, index, self.width) };
            let name = match self.source(port, node.name()) {
                Some(name) => (Tone::Plain, name),
                None => (Tone::Error, format!("{} (missing)", node.input_text(index))),
            };
            lines.push(self.edge(
                if index == 0 { "in" } else { "" },
                arg,
                name,
                port,
                port.source().and_then(link),
            ));
        }
        lines.extend(more(node.inputs().len()));
    }

    fn outputs(&mut self, node: Node, lines: &mut Vec<Line>) {
        let graph = node.graph();
        let args = node
            .kind()
            .signature()
            .zip(node.kind().op_def())
            .map(|(ports, op)| (&ports.outputs, &op.output_arg[..]));
        let consumers = node.consumers().iter().take(MOST_EDGES).map(|&edge| {
            (
                graph.port_of(edge),
                (Tone::Plain, format!("→ {}", self.name(edge.node, node.name(), ""))),
                link(edge.node),
            )
        });
        let returns = node
            .body()
            .returns()
            .iter()
            .enumerate()
            .filter(|(_, value)| value.port.source() == Some(node.id()));
        let returns = returns
            .take(MOST_EDGES)
            .map(|(at, value)| (value.port, (Tone::Strong, format!("⇒ out {at}")), None));
        let mut uses: Vec<_> = consumers.chain(returns).collect();
        if node.consumers().len() <= MOST_EDGES {
            let ports =
                (0..node.output_count().unwrap_or(0).min(MOST_EDGES)).map(|slot| Port::new(node.id(), slot));
            let unused: Vec<_> = ports.filter(|&port| uses.iter().all(|used| used.0 != port)).collect();
            uses.extend(unused.into_iter().map(|port| (port, (Tone::Dim, "unused".to_owned()), None)));
        }
        uses.shared_sort_by_key(|used| used.0.slot().unwrap_or(usize::MAX));
        let mut previous = None;
        for (port, name, target) in uses {
            let arg = match port.slot() {
                _ if previous == Some(port) => String::new(),
                Some(slot) => Some(arg_label(args, slot, self.width))
                    .filter(|label| !label.is_empty())
                    .unwrap_or(format!(":{slot}")),
                None => if port.is_control() { "control" } else { "?" }.into(),
            };
            lines.push(self.edge(if previous.is_none() { "out" } else { "" }, arg, name, port, target));
            previous = Some(port);
        }
        lines.extend(more(node.consumers().len()));
    }

    fn node(&mut self, node: Node) {
        let context = self.context;
        let width = self.width;
        let kind = node.kind();
        let page = &mut self.details.page;
        write_differences(page, context, [node.id()], width);
        write_problems(page, context, [node.id()], width);
        write_op(page, node, (!node.is_argument()).then_some(Target::Op(kind.op_id())), width);
        page.prefer(page.rows.len());
        page.rows.extend(calls(node).rows);
        let mut lines = Vec::new();
        if let Some(given) = context.analysis.outline.first_given(node) {
            let name = (Tone::Plain, self.name(given.id(), "", ""));
            lines
                .push((vec![(Tone::Dim, "in".into()), (Tone::Dim, "caller".into()), name], link(given.id())));
        }
        self.inputs(node, &mut lines);
        self.outputs(node, &mut lines);
        self.details.page.table_within(width, 0, NAMES, lines);
        self.facts(node);
    }

    /// A node's values, where it was made, and all its attrs.
    fn facts(&mut self, node: Node) {
        let context = self.context;
        let outline = &context.analysis.outline;
        let kind = node.kind();
        let mut lines = Vec::new();
        let mut line = |label: &str, text: String, target| {
            lines.push((vec![Cell::new(Tone::Dim, label), Cell::new(Tone::Plain, text)], target))
        };
        if let Some((weight, tensor)) = outline.weight_behind(node).zip(outline.stored(node)) {
            let text =
                if weight.id() == node.id() { summarize_tensor(&tensor) } else { weight.name().into() };
            line("value", text, Some(Target::Tensor(weight.id())));
        }
        let model = context.analysis.model();
        for dumped in model.dumped_at(node.id()).take(MOST_OPS) {
            let text = dumped.tensor.as_ref().map_or_else(ToString::to_string, summarize_tensor);
            line("dumped", text, Some(Target::Tensor(node.id())));
        }
        if let Some(name) = model.graph.tensor_name(Port::new(node.id(), 0)) {
            line("tensor", name.into(), None);
        }
        if let Some(frame) = model.user_frame(node) {
            line("made at", format!("{}:{}", frame.file, frame.line), None);
        }
        let mut attrs: Vec<_> = kind
            .attrs()
            .iter()
            .map(|attr| attr.0)
            .filter(|&name| name != "value" || !matches!(node.constant(), Some(Ok(_))))
            .collect();
        attrs.shared_sort_by_key(|name| name.starts_with('_'));
        for name in attrs.into_iter().take(MOST_EDGES) {
            line(name, kind.attr_summary(name).unwrap_or_default(), None);
        }
        node.peers()
            .take(MOST_EDGES)
            .for_each(|(name, peer)| line("colocated with", name.into(), peer.and_then(link)));
        self.details.page.table(0, lines);
    }

    fn scope(&mut self, scope: ScopeId) {
        let analysis = &self.context.analysis;
        let entry = Entry::Scope(scope);
        let outline = &analysis.outline;
        let path = analysis.outline.path(entry);
        write_differences(
            &mut self.details.page,
            self.context,
            outline.nodes_in(entry).map(Node::id),
            self.width,
        );
        let mut counts = HashMap::<_, u64>::default();
        let computing = outline.nodes_in(entry).filter(|node| !outline.is_folded(node.id()));
        computing.for_each(|node| *counts.entry(node.kind().op_id()).or_default() += 1);
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.shared_sort_by_key(|&(op, count)| (Reverse(count), op));
        self.details.page.add(self.width, None, |out| {
            out.put(Tone::Strong, counted(analysis.graph().scopes().node_count(scope), "node"));
            if analysis.parameters(entry) > 0 {
                out.plain(", ").put(
                    Tone::Strong,
                    format_args!("{} parameters", short_count(analysis.parameters(entry))),
                );
            }
            for &(op, count) in counts.iter().take(MOST_OPS) {
                out.plain("  ").put(analysis.op_tone(op), analysis.op_name(op));
                out.put(Tone::Dim, if count > 1 { format!("×{}", thousands(count)) } else { String::new() });
            }
            out.end();
        });
        let border = outline.border(entry);
        let mut lines = Vec::new();
        for (side, edges) in [("in", &border.inward), ("out", &border.outward)] {
            let mut seen = HashSet::default();
            let distinct = edges
                .iter()
                .filter(|&&(port, consumer)| seen.insert((port, (side == "out").then_some(consumer))));
            let mut distinct: Vec<_> = distinct.collect();
            distinct.shared_sort_by_cached_key(|edge| {
                (edge.0.is_control(), analysis.graph().node(edge.1).name().contains("gradients"))
            });
            for (index, &&(port, consumer)) in distinct.iter().enumerate().take(MOST_EDGES) {
                let (name, other) = match side {
                    "in" => (self.source(port, path).unwrap_or_default(), port.source()),
                    _ => (format!("→ {}", self.name(consumer, path, "")), Some(consumer)),
                };
                let arg = if port.is_control() { "control" } else { "" };
                lines.push(self.edge(
                    if index == 0 { side } else { "" },
                    arg.into(),
                    (Tone::Plain, name),
                    port,
                    other.and_then(link),
                ));
            }
            lines.extend(more(distinct.len()));
        }
        self.details.page.table_within(self.width, 0, NAMES, lines);
        for (index, mut row) in weights(analysis, entry).rows.into_iter().take(MOST_EDGES).enumerate() {
            row.spans.insert(0, (Tone::Dim, if index == 0 { "uses " } else { "     " }.into()));
            self.details.page.rows.push(row);
        }
    }
}

fn more(count: usize) -> Option<Line> {
    let text = format!("and {} more", thousands(count.checked_sub(MOST_EDGES).filter(|&more| more > 0)?));
    Some((vec![Span::default(), Span::default(), (Tone::Dim, text)], None))
}

impl Details {
    /// `chart` is what a row's neighbours are named after.
    pub fn of(context: &Context, subject: Subject, chart: Option<&Chart>, width: usize) -> Self {
        let mut writer =
            Writer { context, details: Self { subject: Some(subject), ..Self::default() }, width };
        match (subject, context.structure.as_deref().zip(chart)) {
            (Subject::Graph(Entry::Node(node)), _) => writer.node(context.analysis.graph().node(node)),
            (Subject::Graph(Entry::Scope(scope)), _) => writer.scope(scope),
            (Subject::Chart(Item::Op(op)), Some((structure, _))) => writer.node(structure.node(op)),
            (Subject::Chart(item), Some((structure, chart))) => {
                super::about::write(&mut writer.details.page, context, structure, chart, item, width);
                // A layer of one op does not open, so this is where that op is told of.
                if structure.as_layer(item).is_some() && !structure.opens(item) {
                    structure.ops_in(item).for_each(|op| writer.facts(structure.node(op)));
                }
            }
            (Subject::Chart(_), None) => {}
        }
        writer.details
    }
}
