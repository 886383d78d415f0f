//! Commands that run a graph.

pub mod eval;
pub mod expect;
pub mod feeds;
mod pixels;
pub mod request;
pub mod results;
mod written;

use super::{Availability, Entry};

pub(super) static ENTRIES: &[Entry] = &[
    Entry::new::<eval::Eval>("eval", &[], Availability::OnModel),
    Entry::new::<request::PrintRequest>("request", &[], Availability::OnModel),
];
