//! Commands that judge a model.

use super::Entry;

pub(super) static ENTRIES: &[Entry] = &[];
