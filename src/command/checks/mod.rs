//! Commands that judge a model.

pub mod check;
pub mod compat;
pub mod explain;

use super::{Entry, Place};

pub(super) static ENTRIES: &[Entry] = &[
    Entry::new::<check::Check>("check", &[], Place::OnModel),
    Entry::new::<compat::Compat>("compat", &[], Place::OnModel),
    Entry::new::<explain::Explain>("explain", &[], Place::Standalone),
];
