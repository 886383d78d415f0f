//! What nodes share: an op, and with it a device and attrs.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::interner::Interner;
use super::{BodyId, Graph, NodeId};
use crate::catalog::{Call, Class, OpTraits};
use crate::proto::attr_value::Value;
use crate::proto::field::node_def;
use crate::proto::{NodeDef, OpDef, wire};
use crate::schema::{AttrList, Attrs, Release, Signature, summarize_attr, summarize_tensor};
use crate::tensor::{TensorError, TensorHandle};

/// Identifies an op among those that one graph uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct OpId(u32);

impl OpId {
    /// Its position in [`Graph::ops`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Where an op's definition comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The newest TensorFlow release.
    BuiltIn,
    /// A function of the graph's library, called by name.
    Function(BodyId),
    /// The runtime that the model is for, which is not TensorFlow.
    Native,
    /// The user.
    Supplied,
    /// The last release that had it.
    Removed(Release),
    /// The model's own list of ops.
    Declared,
    /// Nowhere.
    Unknown,
}

/// An op that a graph uses.
#[derive(Debug)]
pub struct Op {
    /// Its name.
    pub name: Box<str>,
    /// Where its definition comes from.
    pub origin: Origin,
    /// Its definition.
    pub def: Option<Arc<OpDef>>,
    /// What the catalogue says of it.
    pub traits: OpTraits,
    /// Whether its attrs may name functions.
    takes_functions: bool,
}

/// Identifies a [`Kind`] within one graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct KindId(pub(super) u32);

impl KindId {
    /// Its position in [`Graph::kinds`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub(super) struct KindData {
    op: OpId,
    decoded: OnceLock<Box<Decoded>>,
}

struct Decoded {
    attrs: AttrList,
    is_damaged: bool,
    signature: Option<Signature>,
}

/// An op with a device and attrs, shared by all the nodes that have just those. Plain colocation
/// lists are not part of it: see [`super::Node::peers`].
#[derive(Clone, Copy)]
pub struct Kind<'g> {
    graph: &'g Graph,
    id: KindId,
}

impl Graph {
    /// The kind with this id.
    #[inline]
    pub fn kind(&self, id: KindId) -> Kind<'_> {
        Kind { graph: self, id }
    }

    /// Every kind.
    pub fn kinds(&self) -> impl ExactSizeIterator<Item = Kind<'_>> + DoubleEndedIterator {
        (0..self.kinds.len() as u32).map(|id| self.kind(KindId(id)))
    }

    /// By kind index, how many nodes have it at the top level and how many in functions.
    pub(crate) fn kind_counts(&self) -> Vec<[usize; 2]> {
        let mut counts = vec![[0; 2]; self.kinds.len()];
        for body in self.bodies() {
            let place = usize::from(body.name().is_some());
            body.nodes().for_each(|node| counts[node.kind().id().index()][place] += 1);
        }
        counts
    }

    /// Every op that is used.
    pub fn ops(&self) -> &[Op] {
        &self.ops
    }

    /// Whether it uses an op of such a class.
    pub fn has_class(&self, test: impl Fn(Class) -> bool) -> bool {
        self.ops.iter().any(|op| test(op.traits.class))
    }

    /// Gives a node's tensor attr values that are kept outside the GraphDef.
    pub(crate) fn attach(&mut self, node: NodeId, attr: &str, tensor: Result<TensorHandle, TensorError>) {
        let shared = self.scanned.node_kinds[node.index()];
        let bytes = self.scanned.kinds.get(shared.0).to_vec();
        let own = KindId(self.scanned.kinds.push_unshared(&bytes));
        self.kinds.push(KindData { op: self.kinds[shared.index()].op, decoded: OnceLock::new() });
        self.scanned.node_kinds[node.index()] = own;
        let mut stored = self.scanned.stored.get(&shared).cloned().unwrap_or_default();
        stored.retain(|stored| stored.0 != attr);
        stored.push((attr.into(), tensor));
        self.scanned.stored.insert(own, stored);
    }

    pub(super) fn define_ops(&mut self) {
        let mut names = Interner::default();
        let op_of = |id| {
            OpId(
                names.intern(last_before_attrs(self.scanned.kinds.get(id), node_def::OP).unwrap_or_default()),
            )
        };
        self.kinds = (0..self.scanned.kinds.len() as u32)
            .map(op_of)
            .map(|op| KindData { op, decoded: OnceLock::new() })
            .collect();

        let by_name = |defs: &[Arc<OpDef>]| -> HashMap<_, _> {
            defs.iter().map(|def| (def.name.clone(), def.clone())).collect()
        };
        let (supplied, declared) = (by_name(&self.definitions.supplied), by_name(&self.definitions.declared));
        let native = by_name(&self.definitions.native);
        let define = |name: &str| {
            (native.get(name).map(|def| (Origin::Native, def.clone())))
                .or_else(|| Some((Origin::BuiltIn, Release::newest().op(name)?.clone())))
                .or_else(|| {
                    let &id = self.function_ids.get(name)?;
                    Some((Origin::Function(id), self.scanned.functions[id.index() - 1].signature().clone()))
                })
                .or_else(|| Some((Origin::Supplied, supplied.get(name)?.clone())))
                .or_else(|| {
                    Release::all()
                        .rev()
                        .find_map(|release| Some((Origin::Removed(release), release.op(name)?.clone())))
                })
                .or_else(|| Some((Origin::Declared, declared.get(name)?.clone())))
        };
        let op = |id| {
            let name: Box<str> = String::from_utf8_lossy(names.get(id)).into();
            let (origin, def) = define(&name).unzip();
            let takes_functions =
                def.as_ref().is_none_or(|def| def.attr.iter().any(|attr| attr.r#type.contains("func")));
            let origin = origin.unwrap_or(Origin::Unknown);
            let traits = match origin {
                Origin::Function(_) => OpTraits::FUNCTION,
                Origin::Native => OpTraits::native(self.definitions.dialect, &name),
                _ => OpTraits::of(&name),
            };
            Op { name, origin, def, traits, takes_functions }
        };
        self.ops = (0..names.len() as u32).map(op).collect();
    }
}

/// A kind's op or device. Its fields are in order, so its attrs need not be walked.
fn last_before_attrs(kind: &[u8], number: u32) -> Option<&[u8]> {
    let fields = wire::fields(kind).flatten().take_while(|field| field.number <= number);
    fields.last().filter(|field| field.number == number).map(|field| field.body)
}

impl<'g> Kind<'g> {
    /// Its id.
    pub fn id(self) -> KindId {
        self.id
    }

    /// Its graph.
    pub fn graph(self) -> &'g Graph {
        self.graph
    }

    /// The id of its op.
    #[inline]
    pub(crate) fn op_id(self) -> OpId {
        self.graph.kinds[self.id.index()].op
    }

    /// The name of its op.
    #[inline]
    pub fn op(self) -> &'g str {
        &self.graph.ops[self.op_id().index()].name
    }

    /// What the catalogue says of its op.
    #[inline]
    pub fn traits(self) -> &'g OpTraits {
        &self.graph.ops[self.op_id().index()].traits
    }

    /// Its op's part in the graph's structure.
    #[inline]
    pub fn class(self) -> Class {
        self.traits().class
    }

    /// Where its op is defined.
    pub fn origin(self) -> Origin {
        self.graph.ops[self.op_id().index()].origin
    }

    /// The definition of its op.
    pub fn op_def(self) -> Option<&'g OpDef> {
        self.graph.ops[self.op_id().index()].def.as_deref()
    }

    /// Its op, device and attrs as a serialized NodeDef. Equal bytes mean equal kinds, even across
    /// graphs, but for the values of [`Self::stored_tensors`].
    pub(crate) fn bytes(self) -> &'g [u8] {
        self.graph.scanned.kinds.get(self.id.0)
    }

    /// The device that it asks for; empty if none.
    pub fn device(self) -> &'g str {
        match last_before_attrs(self.bytes(), node_def::DEVICE) {
            Some(device) => str::from_utf8(device).unwrap_or("\u{fffd}"),
            None => "",
        }
    }

    #[inline]
    fn decoded(self) -> &'g Decoded {
        self.graph.kinds[self.id.index()].decoded.get_or_init(|| {
            let (attrs, is_whole) = AttrList::decode(self.bytes());
            let signature = self.op_def().and_then(|op| Signature::resolve(op, attrs.with_op(Some(op))).ok());
            let mut names =
                wire::fields(self.bytes()).flatten().take_while(|field| field.number < node_def::ATTR);
            let is_damaged = !is_whole || names.any(|name| str::from_utf8(name.body).is_err());
            Box::new(Decoded { attrs, is_damaged, signature })
        })
    }

    /// Its op, device and [`Self::attrs`] as a message.
    pub fn to_def(self) -> NodeDef {
        let attr = self.attrs().iter().map(|(name, value)| (name.into(), value.clone())).collect();
        NodeDef { op: self.op().into(), device: self.device().into(), attr, ..NodeDef::default() }
    }

    /// Whether some of its bytes do not decode.
    pub(crate) fn is_damaged(self) -> bool {
        self.decoded().is_damaged
    }

    /// Its attrs, with the op's defaults behind them. A tensor attr may hold only a dtype and shape
    /// here: read values through [`Self::tensor`].
    pub fn attrs(self) -> Attrs<'g> {
        self.decoded().attrs.with_op(self.op_def())
    }

    /// Its inputs and outputs, unless its op is unknown or its attrs do not settle them.
    #[inline]
    pub fn signature(self) -> Option<&'g Signature> {
        self.decoded().signature.as_ref()
    }

    /// The names of the tensor attrs whose values are on disk. Only one node has such a kind.
    pub(crate) fn stored_tensors(self) -> impl Iterator<Item = &'g str> {
        self.graph.scanned.stored.get(&self.id).into_iter().flatten().map(|stored| stored.0.as_str())
    }

    /// A tensor attr, such as a Const's `value`; `None` if there is no such attr.
    pub fn tensor(self, attr: &str) -> Option<Result<TensorHandle, TensorError>> {
        let stored = self
            .graph
            .scanned
            .stored
            .get(&self.id)
            .and_then(|all| all.iter().rfind(|stored| stored.0 == attr));
        let handle = match stored {
            Some((_, handle)) => handle.clone(),
            None => match self.attrs().get(attr)?.value.as_ref()? {
                Value::Tensor(proto) => TensorHandle::from_proto(proto),
                _ => return None,
            },
        };
        Some(handle.map(|handle| handle.on_device(self.device())))
    }

    /// One attr in TensorFlow's short form.
    pub fn attr_summary(self, attr: &str) -> Option<String> {
        match self.tensor(attr) {
            Some(Ok(tensor)) => Some(summarize_tensor(&tensor)),
            Some(Err(error)) => Some(format!("<Invalid TensorProto: {error}>")),
            None => self.attrs().get(attr).map(summarize_attr),
        }
    }

    /// The names of the functions that it calls, by op name or through attrs.
    pub(crate) fn called_names(self) -> Vec<&'g str> {
        let op = &self.graph.ops[self.op_id().index()];
        let is_function = matches!(op.origin, Origin::Function(_));
        let mut names = Vec::from_iter(is_function.then_some(&*op.name));
        if is_function || op.takes_functions {
            let attrs = self.attrs().iter().filter(|attr| !attr.0.starts_with('_'));
            attrs.for_each(|attr| names.extend(attr.1.function_names()));
        }
        names
    }

    /// The function that it calls once and unconditionally.
    pub fn direct_callee(self) -> Option<BodyId> {
        match (self.origin(), self.class()) {
            (Origin::Function(body), _) => Some(body),
            (_, Class::Call(Call::Direct)) => {
                Some(self.graph.function(&self.attrs().func("f").ok()?.name)?.id())
            }
            _ => None,
        }
    }

    /// The functions that it calls and that exist.
    pub fn callees(self) -> Vec<BodyId> {
        self.called_names().into_iter().filter_map(|name| Some(self.graph.function(name)?.id())).collect()
    }
}
