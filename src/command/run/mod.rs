//! Commands that run a graph.

pub mod eval;
mod feeds;
pub mod results;

use super::{Availability, Entry};

pub(super) static ENTRIES: &[Entry] = &[Entry::new::<eval::Eval>("eval", &[], Availability::OnModel)];
