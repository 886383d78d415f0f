//! Commands that run a graph.

pub mod eval;
mod feeds;
pub mod results;

use super::{Entry, Place};

pub(super) static ENTRIES: &[Entry] = &[Entry::new::<eval::Eval>("eval", &[], Place::OnModel)];
