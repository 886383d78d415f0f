//! Commands that edit, export and compare models.

pub mod convert;
pub mod diff;
pub mod export;
pub mod extract;
mod finish;
pub mod freeze;
pub mod rename;
pub mod save;
pub mod strip;
pub mod undo;

pub use finish::{Edited, Output};

use super::{Entry, Place};

pub(super) static ENTRIES: &[Entry] = &[
    Entry::new::<convert::Convert>("convert", &[], Place::OnModel),
    Entry::new::<extract::Extract>("extract", &[], Place::OnModel),
    Entry::new::<rename::Rename>("rename", &[], Place::OnModel),
    Entry::new::<strip::Strip>("strip", &[], Place::OnModel),
    Entry::new::<freeze::Freeze>("freeze", &[], Place::OnModel),
    Entry::new::<export::Export>("export", &[], Place::OnModel),
    Entry::new::<diff::Diff>("diff", &[], Place::OnModel),
    Entry::new::<undo::Undo>("undo", &[], Place::Session),
    Entry::new::<save::Save>("save", &[], Place::Session),
];

#[cfg(test)]
mod freeze_tests;
#[cfg(test)]
mod saving_tests;
#[cfg(test)]
mod tests;
