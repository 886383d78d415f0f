//! Commands on stored tensors and source traces.

pub mod list;
mod lookup;
pub mod ranges;
pub mod tensor;
pub mod trace;
pub mod variables;
pub mod watches;

use super::{Entry, Place};

pub(super) static ENTRIES: &[Entry] = &[
    Entry::new::<variables::Variables>("variables", &[], Place::OnModel),
    Entry::new::<list::Tensors>("tensors", &["lt", "list_tensors"], Place::OnModel),
    Entry::new::<tensor::ShowTensor>("tensor", &["pt", "print_tensor"], Place::OnModel),
    Entry::new::<watches::Watches>("watches", &[], Place::OnModel),
    Entry::new::<trace::Trace>("trace", &[], Place::OnModel),
];
