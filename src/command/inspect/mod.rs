//! Commands that show a model's structure.

pub mod signatures;

use super::{Entry, Place};

pub(super) static ENTRIES: &[Entry] =
    &[Entry::new::<signatures::Signatures>("signatures", &[], Place::OnModel)];
