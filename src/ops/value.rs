//! What flows along an edge while a graph runs.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use foldhash::HashMap;

use super::backlog::Pending;
use super::numeric::gemm::Weights;
use super::{Fact, Res, Table, invalid};
use crate::tensor::{DType, Data, Shape, Tensor, TensorError, TensorHandle};

/// What a string takes besides its bytes.
const STRING_OVERHEAD: u64 = size_of::<Vec<u8>>() as u64;

/// What an item of a list takes besides its elements.
pub(super) const ITEM_OVERHEAD: u64 = 128;

#[derive(Debug, Clone, Default)]
pub(crate) enum Value {
    /// The side of a `Switch` that was not taken, or a place that holds nothing yet.
    #[default]
    Dead,
    /// What a control edge carries once its node has run.
    Done,
    Tensor(Tensor),
    /// A constant or a saved variable, which is read only once a kernel needs its elements.
    Stored(Arc<Stored>),
    /// The output of an op in the [`Backlog`](super::Backlog).
    Pending(Arc<Pending>),
    List(Arc<List>),
    /// A resource handle, or a reference to a variable.
    Resource(Arc<Mutex<Resource>>),
}

/// A constant or a saved variable, in the forms in which it has been read.
#[derive(Debug)]
pub(crate) struct Stored {
    pub(super) handle: TensorHandle,
    pub(super) tensor: OnceLock<Result<Tensor, TensorError>>,
    /// As the right side of a product.
    pub(super) packed: OnceLock<Res<(Weights, Arc<dyn Any + Send + Sync>)>>,
}

/// The contents of a tensor list or a TensorArray.
#[derive(Debug, Clone, Default)]
pub(crate) struct List {
    pub(super) dtype: DType,
    pub(super) element: Shape,
    /// Items that were never written are `None`, and read as zeros.
    pub(super) items: Vec<Option<Tensor>>,
    pub(super) item_bytes: u64,
    /// The items that the backlog owes, by index.
    pub(super) owed: HashMap<usize, Value>,
}

#[derive(Debug)]
pub(crate) enum Resource {
    /// A variable's name, and its value unless that is [`Value::Dead`].
    Variable(String, Value),
    Array {
        list: List,
        grows: bool,
        /// Whether writes to one place add up, as those of a gradient do.
        sums: bool,
        gradients: HashMap<String, Value>,
    },
    Stack(Vec<Value>),
    Table(Table),
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<TensorHandle> for Value {
    fn from(handle: TensorHandle) -> Self {
        Self::Stored(Arc::new(Stored { handle, tensor: OnceLock::new(), packed: OnceLock::new() }))
    }
}

impl Stored {
    /// A tensor that is in memory, with a place to keep it packed.
    pub(super) fn of(tensor: Tensor) -> Self {
        Self { handle: TensorHandle::new(tensor.clone()), tensor: Ok(tensor).into(), packed: OnceLock::new() }
    }
}

impl From<List> for Value {
    fn from(list: List) -> Self {
        Self::List(Arc::new(list))
    }
}

impl From<Resource> for Value {
    fn from(resource: Resource) -> Self {
        Self::Resource(Arc::new(Mutex::new(resource)))
    }
}

/// The memory that this many elements take, at the least.
pub(super) fn bytes_of(dtype: DType, elements: u64) -> u64 {
    elements.saturating_mul(dtype.width().map_or(STRING_OVERHEAD, |width| width as u64))
}

pub(super) fn tensor_bytes(tensor: &Tensor) -> u64 {
    let text = if let Data::Str(all) = tensor.data() { all.iter().map(Vec::len).sum() } else { 0 };
    bytes_of(tensor.dtype(), tensor.len() as u64) + text as u64
}

impl Value {
    pub fn is_dead(&self) -> bool {
        matches!(self, Self::Dead)
    }

    pub fn tensor(&self) -> Res<&Tensor> {
        match self {
            Self::Tensor(tensor) => Ok(tensor),
            Self::Stored(stored) => stored
                .tensor
                .get_or_init(|| stored.handle.to_tensor())
                .as_ref()
                .map_err(|error| error.clone().into()),
            Self::Pending(pending) => {
                pending.result.get().ok_or_else(|| invalid("it has not been worked out"))
            }
            Self::Done => Err(invalid("it has no value")),
            Self::Dead => Err(invalid("it is on a branch that was not taken")),
            Self::List(_) => Err(invalid("it is a tensor list, not a tensor")),
            Self::Resource(_) => Err(invalid("it is a resource handle, not a tensor")),
        }
    }

    pub(super) fn resource(&self) -> Res<MutexGuard<'_, Resource>> {
        match self {
            Self::Resource(resource) => Ok(resource.lock().unwrap_or_else(PoisonError::into_inner)),
            _ => Err(invalid("an input is not a resource handle")),
        }
    }

    /// The present value if this stands for a variable, and otherwise itself.
    pub fn read(self) -> Res<Self> {
        if let Self::Resource(_) = self
            && let Resource::Variable(name, value) = &*self.resource()?
        {
            return match value {
                Self::Dead => Err(super::Fault::Uninitialized(name.to_string())),
                value => Ok(value.clone()),
            };
        }
        Ok(self)
    }

    /// The dtype and the number of elements of a tensor, whether or not it has been read.
    pub(super) fn size(&self) -> (DType, u64) {
        match self {
            Self::Tensor(tensor) => (tensor.dtype(), tensor.len() as u64),
            Self::Stored(stored) => (stored.handle.dtype(), stored.handle.elements()),
            Self::Pending(pending) => (pending.fact.dtype, pending.fact.shape.elements().unwrap_or(0)),
            _ => (DType::INVALID, 0),
        }
    }

    /// The tensor, if an op has worked it out.
    pub fn computed(&self) -> Option<&Tensor> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    /// The dims of a tensor, without reading it.
    pub(super) fn dims(&self) -> Res<&[usize]> {
        match self {
            Self::Stored(stored) => Ok(stored.handle.dims()),
            _ => self.tensor().map(Tensor::dims),
        }
    }

    /// Whether it is an output of the backlog, or a list with one among its items.
    pub fn is_owed(&self) -> bool {
        match self {
            Self::Pending(_) => true,
            Self::List(list) => !list.owed.is_empty(),
            _ => false,
        }
    }

    /// Puts in what the backlog owed it, once that has been worked out.
    pub fn collect(&mut self) {
        match self {
            Self::Pending(pending) => {
                if let Some(tensor) = pending.result.get().cloned() {
                    *self = tensor.into();
                }
            }
            Self::List(list) if !list.owed.is_empty() => {
                let List { items, item_bytes, owed, .. } = Arc::make_mut(list);
                for (index, item) in owed.drain() {
                    items[index] = item.tensor().ok().cloned();
                    *item_bytes += items[index].as_ref().map_or(0, tensor_bytes);
                }
            }
            _ => {}
        }
    }

    /// The memory that it holds now.
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Tensor(tensor) => tensor_bytes(tensor),
            Self::List(list) => list.item_bytes + list.items.len() as u64 * ITEM_OVERHEAD,
            _ => 0,
        }
    }

    /// The memory that reading its elements would add.
    pub fn unread_bytes(&self) -> u64 {
        match self {
            Self::Stored(stored) if stored.tensor.get().is_none() && stored.packed.get().is_none() => {
                bytes_of(stored.handle.dtype(), stored.handle.elements())
            }
            _ => 0,
        }
    }

    /// As [`Self::unread_bytes`], if that memory would stay in use after this value is gone.
    pub(super) fn lasting_bytes(&self) -> u64 {
        if matches!(self, Self::Stored(stored) if Arc::strong_count(stored) > 1) {
            self.unread_bytes()
        } else {
            0
        }
    }

    pub(super) fn fact(&self) -> Fact {
        let handle = |dtype, held: Option<(DType, Shape)>| Fact {
            held: held.map(|held| [held].into()),
            ..Fact::new(dtype, Shape::scalar())
        };
        // Rules read floats only as the ends and the step of a range.
        let (dtype, elements) = self.size();
        let is_read = Fact::follows(dtype, elements) && (elements == 1 || !dtype.is_float());
        match self {
            Self::Stored(stored) if !is_read => Fact::new(dtype, stored.handle.shape()),
            Self::Tensor(tensor) if !is_read => Fact::new(dtype, tensor.shape()),
            Self::Pending(pending) if pending.result.get().is_none() => pending.fact.clone(),
            Self::List(_) => handle(DType::VARIANT, None),
            Self::Resource(_) => match self.resource().as_deref() {
                Ok(Resource::Variable(_, value @ (Self::Tensor(_) | Self::Stored(_)))) => {
                    let Fact { dtype, shape, .. } = value.fact();
                    handle(DType::RESOURCE, Some((dtype, shape)))
                }
                _ => Fact::new(DType::RESOURCE, Shape::UNKNOWN),
            },
            _ => self.tensor().map(Fact::of).unwrap_or_default(),
        }
    }
}
