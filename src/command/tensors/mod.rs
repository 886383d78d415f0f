//! Commands on stored tensors and source traces.

use super::Entry;

pub(super) static ENTRIES: &[Entry] = &[];
