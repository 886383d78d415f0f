//! The op table: each op's shape rule and kernel, side by side in the file of its family.
//!
//! Inference runs the rules on what is partly known, and folds small constants with the kernels.
//! Evaluation runs an op's rule on its real inputs first. So a kernel starts with shapes that have
//! been checked, and with outputs whose size is known before any memory is taken for them.

mod backlog;
mod call;
mod demands;
mod dims;
mod fact;
mod families;
pub(crate) mod features;
mod fold;
mod interpret;
pub(crate) mod keras;
mod lite;
mod moves;
mod number;
mod numerals;
mod numeric;
mod pattern;
mod product;
mod ranks;
pub(crate) mod reading;
mod site;
mod table;
mod value;
pub(crate) mod vocabulary;

pub(crate) use backlog::{Backlog, Timer};
pub(crate) use call::Machine;
pub(crate) use dims::{check_shape, merge};
pub(crate) use fact::Fact;
pub(crate) use families::control::Callees;
pub(crate) use families::encodings::WEB_SAFE_BASE64;
pub(crate) use families::random::below_one;
pub(crate) use families::tables::Table;
pub(crate) use families::variables::slice_shapes;
pub(crate) use interpret::{Operator, own_quantization, real_values, stored_values};
pub(crate) use moves::{broadcast_to, transpose};
pub(crate) use number::cast;
pub(crate) use site::{MOST_OUTPUTS, Site, View, fits_signature, flag};
#[cfg(test)]
pub(crate) use table::ops_with_kernels;
pub(crate) use table::{Row, Rules, find, is_in_table, row_of, signature_of};
pub(crate) use value::{Resource, Value};

use crate::schema::AttrError;
use crate::task::Cancelled;
use crate::tensor::TensorError;

/// Why a rule or a kernel stopped.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Fault {
    /// Too little is known to go on. A rule's outputs stay as it has set them so far.
    #[error("its inputs do not settle the shape of its output")]
    Unknown,
    /// TensorFlow's importer refuses the node, with these words.
    #[error("{0}")]
    Conflict(String),
    /// The node cannot run, though the importer may let it pass.
    #[error("{0}")]
    Invalid(String),
    /// The variable of this name is read before anything has set it.
    #[error("Attempting to use uninitialized value {0}")]
    Uninitialized(String),
    /// The node needs this many more bytes than the limit leaves.
    #[error("it needs {0} bytes")]
    Memory(u64),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

type Res<T> = Result<T, Fault>;

impl From<AttrError> for Fault {
    fn from(error: AttrError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<TensorError> for Fault {
    fn from(error: TensorError) -> Self {
        Self::Invalid(error.to_string())
    }
}

/// A [`Fault::Conflict`] with these words.
macro_rules! conflict {
    ($($message:tt)+) => {
        $crate::ops::Fault::Conflict(format!($($message)+))
    };
}

/// Unless the condition holds, returns the [`Fault::Conflict`] with which TensorFlow refuses to import the node.
macro_rules! ensure_imports {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::ops::conflict!($($message)+));
        }
    }};
}

/// Unless the condition holds, returns a [`Fault::Invalid`]: the node may import, but cannot run.
macro_rules! ensure_runs {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::ops::invalid(format!($($message)+)));
        }
    }};
}
use {conflict, ensure_imports, ensure_runs};

fn invalid(message: impl Into<String>) -> Fault {
    Fault::Invalid(message.into())
}

#[cfg(test)]
mod tests;
