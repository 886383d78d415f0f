//! Edits. Each makes a new model whose bytes are pieces of the old one's, so that whatever it does
//! not touch, known to us or not, passes through as it was. One that would add an error is refused.

mod adapt;
mod container;
mod extract;
mod freeze;
mod guard;
mod mend;
mod mentions;
mod rename;
mod rewire;
mod rewrite;
mod save;
mod splice;
mod strip;
mod values;

use std::sync::Arc;

pub use adapt::{Adaptation, Adapted, Comparison, Rewritten, adapt, adapt_for_converter};
pub use extract::extract;
pub use freeze::{Fetches, InnerTensor, freeze, inline_calls};
pub use mend::mend;
pub(crate) use mentions::renamed_collection;
pub use rename::{Renaming, rename};
pub use rewire::rewire;
pub use save::{Destination, Written};
pub use strip::{Stripping, strip};

use crate::format::{Editing, Model};
use crate::graph::IndexError;
use crate::output::WriteError;
use crate::proto::text::PrintError;
use crate::proto::wire::{LARGEST_MESSAGE, WireError};
use crate::source::ReadError;
use crate::task::{Cancelled, Task};
use crate::tensor::TensorError;

/// Why an edit was not made. Nothing has been written.
#[derive(Debug, thiserror::Error)]
pub enum EditError {
    /// The edit makes no sense for this model, or would lose or break something.
    #[error("{0}")]
    Refused(String),
    /// The model's bytes could not be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// They are damaged.
    #[error(transparent)]
    Wire(#[from] WireError),
    /// The edited graph could not be indexed.
    #[error(transparent)]
    Index(#[from] IndexError),
    /// It could not be turned into text.
    #[error(transparent)]
    Print(#[from] PrintError),
    /// It could not be written.
    #[error(transparent)]
    Write(#[from] WriteError),
    /// A value that belongs in the graph could not be read.
    #[error("cannot read the value of '{name}': {error}")]
    Tensor {
        /// The node.
        name: String,
        /// The cause.
        error: TensorError,
    },
    /// The work was stopped on request.
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

type Result<T> = std::result::Result<T, EditError>;

/// An edited model, not yet written anywhere.
#[derive(Debug)]
pub struct Edit {
    /// The new model.
    pub model: Arc<Model>,
    /// What was done, such as "Renamed 12 nodes".
    pub summary: String,
    /// What else the user should know.
    pub notes: Vec<String>,
}

/// Fails if nothing can be made of this kind of model, so that no option is asked for in vain.
pub(crate) fn check_editable(model: &Model) -> Result<()> {
    match model.format.editing {
        Editing::Refused(why) => Err(EditError::Refused(format!("{}: {why}", model.path.display()))),
        _ => Ok(()),
    }
}

/// The model with all of its graph in its bytes, and what the user should know about that.
fn editable(model: &Arc<Model>, task: &Task) -> Result<(Arc<Model>, Vec<String>)> {
    let refuse = |why: String| Err(EditError::Refused(format!("{}: {why}", model.path.display())));
    if let Some(offset) = model.cut {
        return refuse(format!("the file is cut short at byte {offset}, and an edit would hide that"));
    }
    check_editable(model)?;
    match model.format.editing {
        Editing::WithWeights(note) => {
            let whole = container::bare(model, values::embed_attached(&model.graph, task)?)?;
            Ok((whole.into(), vec![note.into()]))
        }
        _ => Ok((model.clone(), Vec::new())),
    }
}

/// Items on lines of their own, the first few of them.
fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    const MOST: usize = 8;
    let more = items.len().checked_sub(MOST).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    items.take(MOST).chain(more).map(|item| format!("\n  {item}")).collect()
}
