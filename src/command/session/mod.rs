//! Commands that only the REPL and the explorer have.

use super::Entry;

pub(super) static ENTRIES: &[Entry] = &[];
