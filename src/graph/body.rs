//! The top level of a graph, and the functions of its library.

use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use prost::Message;

use super::linked::LinkedBody;
use super::scan::ScannedFunction;
use super::slots::named_slots;
use super::{Graph, Node, NodeId, Port};
use crate::names::BodyInput;
use crate::proto::field::{function_def, op_def};
use crate::proto::op_def::ArgDef;
use crate::proto::{FunctionDef, OpDef, wire};
use crate::tensor::DType;

/// Identifies the top level, or a function, within one graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BodyId(pub(super) u32);

impl BodyId {
    /// The top level.
    pub const TOP: Self = Self(0);

    /// Its position in [`Graph::bodies`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One value that a function returns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Return {
    /// The name of the output arg.
    pub name: String,
    /// Its dtype, unless the caller decides that.
    pub dtype: Option<DType>,
    /// What the function gives for it, as written.
    pub text: Option<String>,
    /// Where that comes from.
    pub port: Port,
}

/// What is decoded of a function when first asked for.
#[derive(Default)]
pub(super) struct Lazy {
    signature: OnceLock<Arc<OpDef>>,
    header: OnceLock<Box<FunctionDef>>,
    returns: OnceLock<Vec<Return>>,
}

impl ScannedFunction {
    pub(super) fn signature(&self) -> &Arc<OpDef> {
        self.lazy.signature.get_or_init(|| {
            let bytes = &*wire::merged_body(&self.header, function_def::SIGNATURE);
            let count = |number| wire::fields(bytes).flatten().filter(|field| field.number == number).count();
            // An arg is large, and a list left to grow starts with room for four.
            let (input_arg, output_arg) =
                (Vec::with_capacity(count(op_def::INPUT_ARG)), Vec::with_capacity(count(op_def::OUTPUT_ARG)));
            let mut def = OpDef { input_arg, output_arg, ..OpDef::default() };
            Arc::new(if def.merge(bytes).is_ok() { def } else { wire::parse(bytes).unwrap_or_default() })
        })
    }
}

/// A set of nodes with their own names and edges: the top level, or a function.
#[derive(Clone, Copy)]
pub struct Body<'g> {
    graph: &'g Graph,
    id: BodyId,
}

impl Graph {
    /// The body with this id.
    pub fn body(&self, id: BodyId) -> Body<'_> {
        Body { graph: self, id }
    }

    /// The top level.
    pub fn top(&self) -> Body<'_> {
        self.body(BodyId::TOP)
    }

    /// The top level, then each function.
    pub fn bodies(&self) -> impl ExactSizeIterator<Item = Body<'_>> + Clone {
        (0..self.linked.bodies.len() as u32).map(|id| self.body(BodyId(id)))
    }

    /// Each function, in file order.
    pub fn functions(&self) -> impl ExactSizeIterator<Item = Body<'_>> + Clone {
        self.bodies().skip(1)
    }

    /// The first function of this name.
    pub fn function(&self, name: &str) -> Option<Body<'_>> {
        self.function_ids.get(name).map(|&id| self.body(id))
    }

    fn find_calls(&self) -> Vec<(NodeId, BodyId)> {
        if self.scanned.functions.is_empty() {
            return Vec::new();
        }
        let callees: Vec<_> = self.kinds().map(|kind| kind.callees()).collect();
        let mut calls = Vec::new();
        for node in self.nodes() {
            calls.extend(callees[node.kind().id().index()].iter().map(|&callee| (node.id(), callee)));
        }
        calls
    }

    pub(super) fn body_of(&self, node: NodeId) -> Body<'_> {
        self.body(BodyId(self.linked.bodies.partition_point(|body| body.ids.end <= node.0) as u32))
    }
}

impl<'g> Body<'g> {
    pub(super) fn linked(self) -> &'g LinkedBody {
        &self.graph.linked.bodies[self.id.index()]
    }

    fn function(self) -> Option<&'g ScannedFunction> {
        self.graph.scanned.functions.get(self.id.index().checked_sub(1)?)
    }

    /// Its id.
    pub fn id(self) -> BodyId {
        self.id
    }

    /// Its graph.
    pub fn graph(self) -> &'g Graph {
        self.graph
    }

    /// The function's name; `None` for the top level.
    pub fn name(self) -> Option<&'g str> {
        self.function().map(|function| &*function.name)
    }

    /// The indexes of its nodes, followed by those of its arguments.
    pub(crate) fn ids(self) -> Range<usize> {
        self.linked().ids.start as usize..self.linked().ids.end as usize
    }

    /// Its nodes in file order, without the arguments.
    pub fn nodes(self) -> impl ExactSizeIterator<Item = Node<'g>> + DoubleEndedIterator + Clone {
        let LinkedBody { ids, arg_count, .. } = self.linked();
        self.graph.nodes_in(ids.start..ids.end - arg_count)
    }

    /// Its arguments in order.
    pub fn arguments(self) -> impl ExactSizeIterator<Item = Node<'g>> + DoubleEndedIterator + Clone {
        let LinkedBody { ids, arg_count, .. } = self.linked();
        self.graph.nodes_in(ids.end - arg_count..ids.end)
    }

    /// The position of an argument among the function's.
    pub(crate) fn argument_position(self, node: NodeId) -> Option<usize> {
        let LinkedBody { ids, arg_count, .. } = self.linked();
        node.0
            .checked_sub(ids.end - arg_count)
            .filter(|position| position < arg_count)
            .map(|position| position as usize)
    }

    /// The first node of this name, or else the argument.
    #[inline]
    pub fn find(self, name: &str) -> Option<Node<'g>> {
        self.graph.linked.find(self.linked(), name.as_bytes(), false).map(|id| self.graph.node(id))
    }

    /// Where its FunctionDef lies in [`Graph::bytes`]; all of them for the top level.
    pub(crate) fn byte_range(self) -> Range<u64> {
        self.function().map_or(0..self.graph.bytes.len(), |function| function.bytes.clone())
    }

    /// The function's signature; empty for the top level.
    pub fn signature(self) -> &'g OpDef {
        static NONE: LazyLock<OpDef> = LazyLock::new(OpDef::default);
        self.function().map_or(&NONE, |function| function.signature())
    }

    /// [`Self::header`], serialized.
    pub(crate) fn header_bytes(self) -> &'g [u8] {
        self.function().map_or(&[], |function| &function.header)
    }

    /// The FunctionDef without its nodes; empty for the top level.
    pub fn header(self) -> &'g FunctionDef {
        static NONE: LazyLock<FunctionDef> = LazyLock::new(FunctionDef::default);
        let decode = |header: &[u8]| Box::new(wire::parse(header).unwrap_or_default());
        self.function()
            .map_or(&NONE, |function| function.lazy.header.get_or_init(|| decode(&function.header)))
    }

    /// The entries of one of the FunctionDef's maps of strings, without decoding the rest of it. Of
    /// those with one key, the last holds.
    fn string_map(self, number: u32) -> impl Iterator<Item = (&'g str, &'g str)> {
        let entries = wire::fields(self.function().map_or(&[][..], |function| &function.header)).flatten();
        let part = |entry, number| {
            str::from_utf8(wire::last_body(entry, number).unwrap_or_default()).unwrap_or_default()
        };
        entries
            .filter(move |field| field.delimited() == number)
            .map(move |field| (part(field.body, 1), part(field.body, 2)))
    }

    /// Whether the function's own attrs, and those that it declares, are written just as another's.
    pub(crate) fn has_attrs_of(self, other: Self) -> bool {
        fn bodies(message: &[u8], number: u32) -> impl Iterator<Item = &[u8]> {
            wire::fields(message)
                .flatten()
                .filter(move |field| field.delimited() == number)
                .map(|field| field.body)
        }
        let declared = |body: Self| {
            bodies(body.header_bytes(), function_def::SIGNATURE)
                .flat_map(|signature| bodies(signature, op_def::ATTR))
        };
        let own = |body: Self| bodies(body.header_bytes(), function_def::ATTR);
        own(self).eq(own(other)) && declared(self).eq(declared(other))
    }

    /// What the function returns, in the order of its signature.
    pub fn returns(self) -> &'g [Return] {
        let resolve = || {
            let written: foldhash::HashMap<_, _> = self.string_map(function_def::RET).collect();
            // Decoding the whole signature would cost far more, for its many arguments.
            let signature =
                self.function().map(|function| wire::merged_body(&function.header, function_def::SIGNATURE));
            let signature = signature.unwrap_or_default();
            let outputs =
                wire::fields(&signature).flatten().filter(|field| field.delimited() == op_def::OUTPUT_ARG);
            let value = |arg: ArgDef| {
                let text = written.get(arg.name.as_str()).copied();
                let dtype =
                    Some(DType(arg.r#type)).filter(|dtype| dtype.is_valid() && arg.number_attr.is_empty());
                Return {
                    name: arg.name,
                    dtype,
                    text: text.map(Into::into),
                    port: text.map_or(Port::DANGLING, |text| self.port(text, dtype.is_some())),
                }
            };
            outputs.map(|field| value(wire::parse(field.body).unwrap_or_default())).collect()
        };
        self.function().map_or(&[], |function| function.lazy.returns.get_or_init(resolve))
    }

    /// The nodes that must run whenever the function does, for their side effects.
    pub fn control_returns(self) -> impl Iterator<Item = Node<'g>> {
        let latest: foldhash::HashMap<_, _> = self.string_map(function_def::CONTROL_RET).collect();
        let current = self
            .string_map(function_def::CONTROL_RET)
            .filter(move |(key, node)| latest.get(key) == Some(node));
        current.filter_map(move |(_, node)| self.find(node))
    }

    /// The node that a body's input names, and those of its outputs that it does.
    pub(crate) fn outputs_named(self, text: &str) -> Option<(Node<'g>, Option<Range<usize>>)> {
        let input = BodyInput::parse(text);
        let is_arg = matches!(input, BodyInput::Arg { .. });
        let source =
            self.graph.node(self.graph.linked.find(self.linked(), input.name().as_bytes(), is_arg)?);
        Some((source, text.strip_prefix(input.name()).and_then(|suffix| named_slots(source, suffix))))
    }

    fn port(self, text: &str, is_single: bool) -> Port {
        let (source, slots) = self.outputs_named(text).unzip();
        let slots = slots.flatten().filter(|slots| slots.len() == 1 || !is_single);
        let slot = slots.and_then(|slots| i32::try_from(slots.start).ok());
        Port::raw(source.map(Node::id), slot.unwrap_or(Port::UNKNOWN))
    }

    /// Each call in it: the calling node and the function called.
    pub fn calls(self) -> &'g [(NodeId, BodyId)] {
        let all = self.graph.calls.get_or_init(|| self.graph.find_calls());
        let place = |end: usize| all.partition_point(|call| call.0.index() < end);
        &all[place(self.ids().start)..place(self.ids().end)]
    }
}
