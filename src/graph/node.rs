//! One node of an indexed graph, and the ends of its edges.

use std::ops::Range;

use super::linked::PLAIN;
use super::slots::CONTINUED;
use super::{Body, Graph, Kind};
use crate::catalog::{Category, Class};
use crate::proto::NodeDef;
use crate::proto::attr_value::ListValue;
use crate::schema::{Attrs, summarize_attr, summarize_node_with};
use crate::tensor::{DType, TensorError, TensorHandle};

/// Identifies a node within one graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub(super) u32);

impl NodeId {
    /// The id at this position in [`Graph::nodes`].
    #[inline]
    pub fn new(index: usize) -> Self {
        Self(index as u32)
    }

    /// Its position in [`Graph::nodes`].
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Where an edge starts: one output of a node, or the node itself for a control edge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Port {
    node: u32,
    slot: i32,
}

impl Port {
    const NO_NODE: u32 = u32::MAX;
    pub(super) const CONTROL: i32 = -1;
    pub(super) const UNKNOWN: i32 = -2;
    pub(super) const DANGLING: Self = Self { node: Self::NO_NODE, slot: Self::UNKNOWN };

    /// One output of a node.
    pub fn new(node: NodeId, slot: usize) -> Self {
        Self::raw(Some(node), i32::try_from(slot).unwrap_or(Self::UNKNOWN))
    }

    pub(super) fn raw(node: Option<NodeId>, slot: i32) -> Self {
        Self { node: node.map_or(Self::NO_NODE, |id| id.0), slot }
    }

    /// The node, unless the input names none that exists.
    #[inline]
    pub fn source(self) -> Option<NodeId> {
        (self.node != Self::NO_NODE).then_some(NodeId(self.node))
    }

    /// The output's number. `None` for a control edge, and for an input in a function body whose
    /// output name could not be matched.
    #[inline]
    pub fn slot(self) -> Option<usize> {
        usize::try_from(self.slot).ok()
    }

    /// Whether it carries only ordering.
    #[inline]
    pub fn is_control(self) -> bool {
        self.slot == Self::CONTROL
    }
}

/// A node of a graph, or an argument of a function, which appears as an `_Arg` node.
#[derive(Clone, Copy)]
pub struct Node<'g> {
    graph: &'g Graph,
    id: NodeId,
}

impl Graph {
    /// The node with this id.
    #[inline]
    pub fn node(&self, id: NodeId) -> Node<'_> {
        Node { graph: self, id }
    }

    /// The dtype that a port carries, if known.
    #[inline]
    pub fn dtype(&self, port: Port) -> Option<DType> {
        self.node(port.source()?).output_dtype(port.slot()?)
    }
}

impl<'g> Node<'g> {
    /// Its id.
    #[inline]
    pub fn id(self) -> NodeId {
        self.id
    }

    /// Its graph.
    pub fn graph(self) -> &'g Graph {
        self.graph
    }

    /// Its name within its body.
    #[inline]
    pub fn name(self) -> &'g str {
        self.graph.linked.name(self.id.0)
    }

    /// The name that finds it: `node`, or `node@function`.
    pub fn full_name(self) -> String {
        match self.body().name() {
            Some(function) => format!("{}@{function}", self.name()),
            None => self.name().into(),
        }
    }

    /// The top level or the function that it is in.
    pub fn body(self) -> Body<'g> {
        self.graph.body_of(self.id)
    }

    /// Its op, device and attrs.
    #[inline]
    pub fn kind(self) -> Kind<'g> {
        self.graph.kind(self.graph.scanned.node_kinds[self.id.index()])
    }

    /// The name of its op.
    #[inline]
    pub fn op(self) -> &'g str {
        self.kind().op()
    }

    /// Its op's part in the graph's structure.
    #[inline]
    pub fn class(self) -> Class {
        self.kind().class()
    }

    /// What a reader would call its op.
    #[inline]
    pub fn category(self) -> Category {
        self.kind().traits().category
    }

    /// Whether it is a variable, of either the reference or the resource kind.
    pub fn is_variable(self) -> bool {
        self.class().is_variable()
    }

    /// Its attrs, with the op's defaults behind them.
    pub fn attrs(self) -> Attrs<'g> {
        self.kind().attrs()
    }

    /// The value of a Const.
    pub fn constant(self) -> Option<Result<TensorHandle, TensorError>> {
        if self.class() == Class::Constant { self.kind().tensor("value") } else { None }
    }

    /// Where its NodeDef lies in [`Graph::bytes`]; empty for a function's argument.
    pub(crate) fn byte_range(self) -> Range<u64> {
        let range = &self.graph.scanned.node_bytes[self.id.index()];
        range.start.into()..range.end.into()
    }

    /// Whether it stands for an argument of its function.
    #[inline]
    pub fn is_argument(self) -> bool {
        self.graph.scanned.node_bytes[self.id.index()].end == 0
    }

    /// The line on which it starts, if the graph came from text.
    pub fn line(self) -> Option<u32> {
        let (body, lines) = (self.body(), &self.graph.lines);
        let lines =
            body.id().index().checked_sub(1).map_or(Some(&lines.top), |index| lines.functions.get(index))?;
        lines.get(self.id.index() - body.ids().start).copied()
    }

    #[inline]
    pub(super) fn input_range(self) -> Range<usize> {
        let bounds = &self.graph.linked.input_bounds[self.id.index()..][..2];
        bounds[0] as usize..bounds[1] as usize
    }

    /// Its data and control inputs, in the order written.
    #[inline]
    pub fn inputs(self) -> &'g [Port] {
        &self.graph.linked.inputs[self.input_range()]
    }

    /// Its data inputs.
    #[inline]
    pub fn data_inputs(self) -> impl Iterator<Item = Port> + Clone + 'g {
        self.inputs().iter().copied().filter(|port| !port.is_control())
    }

    /// The nodes that feed it by data or control, with repeats.
    #[inline]
    pub fn sources(self) -> impl Iterator<Item = NodeId> + 'g {
        self.inputs().iter().filter_map(|port| port.source())
    }

    /// The node that feeds one data input.
    pub fn input_node(self, index: usize) -> Option<Node<'g>> {
        let port = self.inputs().get(index).filter(|port| !port.is_control())?;
        Some(self.graph.node(port.source()?))
    }

    /// The text of an entry of [`Self::inputs`], as the file spells it.
    pub fn input_text(self, index: usize) -> String {
        let (linked, range) = (&self.graph.linked, self.input_range());
        let Some(&port) = self.inputs().get(index) else { return String::new() };
        let mut spellings = (range.start..=range.start + index).map(|input| linked.spelling_of(input));
        let spelling = spellings.rfind(|&id| id != CONTINUED).unwrap_or(PLAIN);
        let suffix = linked.spelling(spelling);
        match (port.source().map(|id| linked.name(id.0)), port.slot()) {
            (Some(name), _) if port.is_control() => format!("^{name}{suffix}"),
            (Some(name), Some(slot @ 1..)) if spelling == PLAIN => format!("{name}:{slot}"),
            (Some(name), _) => format!("{name}{suffix}"),
            (None, _) => suffix.into(),
        }
    }

    /// How many outputs it has, if known.
    #[inline]
    pub fn output_count(self) -> Option<usize> {
        Some(self.kind().signature()?.outputs.len())
    }

    /// Whether it has this output, or may have since the number is unknown.
    #[inline]
    pub fn may_have_output(self, slot: usize) -> bool {
        self.output_count().is_none_or(|count| slot < count)
    }

    /// The dtype of one output, if known.
    #[inline]
    pub fn output_dtype(self, slot: usize) -> Option<DType> {
        self.kind().signature()?.outputs.dtype(slot)
    }

    /// The node as a message, with tensor attrs as in [`Kind::attrs`].
    pub fn to_def(self) -> NodeDef {
        let (linked, range) = (&self.graph.linked, self.input_range());
        let written = (0..range.len()).filter(|index| linked.spelling_of(range.start + index) != CONTINUED);
        let mut def = NodeDef {
            name: self.name().into(),
            input: written.map(|index| self.input_text(index)).collect(),
            ..self.kind().to_def()
        };
        let peers: Vec<_> = self.peers().map(|(name, _)| format!("loc:@{name}").into_bytes()).collect();
        if !peers.is_empty() {
            def.set_attr("_class", ListValue { s: peers, ..ListValue::default() });
        }
        def
    }

    /// `{{node n}} = Op[T=DT_FLOAT](a, b:1)`
    pub fn summary(self) -> String {
        summarize_node_with(&self.to_def(), |name, value| {
            self.kind().attr_summary(name).unwrap_or_else(|| summarize_attr(value))
        })
    }
}

impl std::fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} ({})", self.full_name(), self.op())
    }
}
