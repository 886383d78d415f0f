//! Commands that draw a graph.

mod draw;

pub use draw::{Draw, Drawing};

use super::{Entry, Place};

pub(super) static ENTRIES: &[Entry] = &[Entry::new::<Draw>("draw", &[], Place::OnModel)];
