//! Commands that edit, export and compare models.

use super::Entry;

pub(super) static ENTRIES: &[Entry] = &[];
