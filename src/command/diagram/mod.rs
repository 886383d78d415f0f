//! Commands that draw a graph.

mod draw;

pub use draw::{Draw, Drawing};

use super::{Availability, Entry};

pub(super) static ENTRIES: &[Entry] = &[Entry::new::<Draw>("draw", &[], Availability::OnModel)];
