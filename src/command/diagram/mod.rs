//! Commands that draw a graph.

use super::Entry;

pub(super) static ENTRIES: &[Entry] = &[];
