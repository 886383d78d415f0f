//! Commands that run a graph.

use super::Entry;

pub(super) static ENTRIES: &[Entry] = &[];
