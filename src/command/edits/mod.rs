//! Commands that edit, export and compare models.

pub mod adapt;
pub mod convert;
pub mod diff;
pub mod export;
pub mod extract;
mod finish;
pub mod freeze;
pub mod rename;
pub mod rewire;
pub mod save;
pub mod strip;
pub mod undo;

pub use finish::{Edited, Output};

use super::{Availability, Entry};

pub(super) static ENTRIES: &[Entry] = &[
    Entry::new::<convert::Convert>("convert", &[], Availability::OnModel),
    Entry::new::<extract::Extract>("extract", &[], Availability::OnModel),
    Entry::new::<rename::Rename>("rename", &[], Availability::OnModel),
    Entry::new::<rewire::Rewire>("rewire", &[], Availability::OnModel),
    Entry::new::<strip::Strip>("strip", &[], Availability::OnModel),
    Entry::new::<freeze::Freeze>("freeze", &[], Availability::OnModel),
    Entry::new::<adapt::Adapt>("adapt", &[], Availability::OnModel),
    Entry::new::<export::Export>("export", &[], Availability::OnModel),
    Entry::new::<diff::Diff>("diff", &[], Availability::OnModel),
    Entry::new::<undo::Undo>("undo", &[], Availability::Session),
    Entry::new::<save::Save>("save", &[], Availability::Session),
];

#[cfg(test)]
mod freeze_tests;
#[cfg(test)]
mod saving_tests;
#[cfg(test)]
mod tests;
