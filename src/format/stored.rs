//! All the tensors that a model stores, and how large they are.

use std::ops::AddAssign;

use serde::Serialize;

use super::checkpoint::holds_weights;
use super::restore::is_variable_op;
use super::{Model, Role};
use crate::graph::{Kind, Node, NodeId};
use crate::proto::wire;
use crate::task::Task;
use crate::tensor::{DType, NonFinite, TensorError, TensorHandle};

/// Where a [`StoredTensor`] is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Store {
    /// In a tfdbg dump.
    Dump,
    /// In the checkpoint.
    Variable,
    /// In a Const node.
    Const,
}

impl std::fmt::Display for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(match self {
            Self::Dump => "dump",
            Self::Variable => "variable",
            Self::Const => "const",
        })
    }
}

/// A Const's value, a variable or a dumped tensor.
#[derive(Debug, Clone)]
pub struct StoredTensor {
    /// The name that people know it by.
    pub name: String,
    /// Where it is kept.
    pub store: Store,
    /// Its node, if the graph has it; of a partitioned variable, the first.
    pub node: Option<NodeId>,
    /// When it was dumped, in microseconds since the first tensor was.
    pub time: Option<u64>,
    /// The debug op whose result was dumped; empty if it is the tensor itself.
    pub debug_op: String,
    /// Its value, unless even its dtype and shape are unreadable.
    pub tensor: Result<TensorHandle, TensorError>,
}

impl StoredTensor {
    /// As [`TensorHandle::non_finite`]. If tfdbg dumped a summary of a tensor, this is what that says.
    pub fn non_finite(&self, task: &Task) -> Result<NonFinite, TensorError> {
        let tensor = self.tensor.as_ref().map_err(Clone::clone)?;
        let (nan, inf): (_, &[usize]) = match &*self.debug_op {
            "DebugNanCount" => (0, &[]),
            "DebugNumericSummary" => (2, &[3, 7]),
            _ => return tensor.non_finite(task),
        };
        let counts = tensor.read(0..8)?;
        let count = |index| counts.number(tensor.dtype(), index).unwrap_or(0.0) as u64;
        Ok(NonFinite {
            nan: count(nan),
            inf: inf.iter().map(|&index| count(index)).fold(0, u64::saturating_add),
        })
    }
}

/// How much a node, a scope or a model stores.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Size {
    /// The elements of its weights. Optimizer slots, counters and shapes are not weights.
    pub parameters: u64,
    /// The bytes of those.
    pub parameter_bytes: u64,
    /// The bytes of all its tensors in memory, strings aside.
    pub bytes: u64,
}

impl Size {
    fn without_weights(self) -> Self {
        Self { bytes: self.bytes, ..Self::default() }
    }

    fn new(dtype: DType, elements: u64, is_weight: bool) -> Self {
        let bytes = elements.saturating_mul(dtype.width().unwrap_or(0) as u64);
        if is_weight {
            Self { parameters: elements, parameter_bytes: bytes, bytes }
        } else {
            Self { bytes, ..Self::default() }
        }
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, other: Self) {
        self.parameters = self.parameters.saturating_add(other.parameters);
        self.parameter_bytes = self.parameter_bytes.saturating_add(other.parameter_bytes);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

/// The dtype, rank and element count that a Const or a variable states.
#[derive(Clone, Copy)]
struct Stated {
    dtype: DType,
    rank: usize,
    elements: u64,
    is_variable: bool,
}

impl Stated {
    /// Walks the bytes, since decoding a million different Consts would take seconds.
    fn of(kind: Kind) -> Option<Self> {
        let attr = |name: &[u8]| {
            let entries = wire::fields(kind.bytes()).flatten().filter(|field| field.delimited() == 5);
            wire::last_body(
                entries.filter(|entry| wire::last_body(entry.body, 1) == Some(name)).last()?.body,
                2,
            )
        };
        let number = |bytes, number| {
            wire::fields(bytes).flatten().filter(|field| field.number == number).last()?.varint()
        };
        let is_variable = is_variable_op(kind.op());
        let (dtype, shape) = if is_variable {
            (
                number(attr(b"dtype")?, 6)?,
                wire::last_body(attr(b"shape")?, 7).filter(|shape| number(shape, 3) != Some(1))?,
            )
        } else {
            let tensor = wire::last_body(attr(b"value")?, 8)?;
            (number(tensor, 1)?, wire::last_body(tensor, 2).unwrap_or_default())
        };
        let mut dims = wire::fields(shape).flatten().filter(|field| field.delimited() == 2);
        let (rank, elements) = dims.try_fold((0, 1u64), |(rank, elements), dim| {
            let size = i64::try_from(number(dim.body, 1).unwrap_or(0)).ok()?;
            Some((rank + 1, elements.checked_mul(size as u64)?))
        })?;
        Some(Self { dtype: DType(dtype as i32), rank, elements, is_variable })
    }
}

fn is_const(op: &str) -> bool {
    matches!(op, "Const" | "HostConst")
}

impl Model {
    /// Every stored tensor: dumped ones in time order, then variables, then Consts.
    pub fn stored_tensors(&self) -> impl Iterator<Item = StoredTensor> {
        let plain = |name, store, node, tensor| StoredTensor {
            name,
            store,
            node,
            time: None,
            debug_op: String::new(),
            tensor,
        };
        let variables = self.variables().iter().map(move |variable| {
            let node = self.nodes_of(&variable.key).first().copied();
            plain(variable.name.clone(), Store::Variable, node, Ok(variable.tensor.clone()))
        });
        let constants = self.graph.nodes().filter_map(move |node| {
            node.constant().map(|tensor| plain(node.full_name(), Store::Const, Some(node.id()), tensor))
        });
        self.dumped_tensors().chain(variables).chain(constants)
    }

    /// Calls `visit` for each Const, and each variable if asked, with what it states.
    fn each_stated(&self, variables: bool, mut visit: impl FnMut(Node, Stated)) {
        let wanted = |op: &str| is_const(op) || variables && is_variable_op(op);
        let wanted: Vec<_> = self.graph.ops().iter().map(|op| wanted(&op.name)).collect();
        let stated = |kind: Kind| if wanted[kind.op_id().index()] { Stated::of(kind) } else { None };
        let by_kind: Vec<_> = self.graph.kinds().map(stated).collect();
        for node in self.graph.nodes() {
            if let Some(stated) = by_kind[node.kind().id().index()] {
                visit(node, stated);
            }
        }
    }

    fn saved_size(&self) -> Option<Size> {
        let mut total = Size::default();
        for entry in self.checkpoint()?.entries() {
            total += Size::new(entry.tensor.dtype(), entry.tensor.elements(), entry.role == Role::Weight);
        }
        Some(total)
    }

    /// Calls `visit` with each Const and variable, and its size if all such were weights.
    fn each_size(&self, mut visit: impl FnMut(NodeId, bool, Size)) {
        self.each_stated(true, |node, Stated { dtype, rank, elements, is_variable }| {
            let is_weight = match self.checkpoint() {
                _ if !is_variable => rank > 0 && holds_weights(dtype),
                Some(checkpoint) => {
                    self.link(node.id()).is_some_and(|link| checkpoint.entries()[link.0].role == Role::Weight)
                }
                None => Role::of(node.name(), dtype, rank) == Role::Weight,
            };
            visit(node.id(), is_variable, Size::new(dtype, elements, is_weight));
        });
    }

    /// The size of each Const and variable node.
    ///
    /// The weights are the variables'. Only if those have none are they the Consts of rank 1 and
    /// above, since beside variables such Consts are mostly initial values.
    pub fn node_sizes(&self) -> Vec<(NodeId, Size)> {
        let (mut sizes, mut has_weights) =
            (Vec::new(), self.saved_size().is_some_and(|size| size.parameters > 0));
        self.each_size(|node, is_variable, size| {
            has_weights |= is_variable && size.parameters > 0;
            sizes.push((node, size));
        });
        let constants =
            sizes.iter_mut().filter(|sized| has_weights && !self.graph.node(sized.0).is_variable());
        constants.for_each(|(_, size)| *size = size.without_weights());
        sizes
    }

    /// The size of the whole model: its variables and its Consts, with weights as in [`Self::node_sizes`].
    pub fn size(&self) -> Size {
        let (mut total, mut constants) = (Size::default(), Size::default());
        match self.saved_size() {
            Some(saved) => {
                total = saved;
                self.each_stated(false, |_, Stated { dtype, rank, elements, .. }| {
                    constants += Size::new(dtype, elements, rank > 0 && holds_weights(dtype));
                });
            }
            None => self.each_size(|_, is_variable, size| {
                *(if is_variable { &mut total } else { &mut constants }) += size
            }),
        }
        total += if total.parameters > 0 { constants.without_weights() } else { constants };
        total
    }
}
