//! Commands that run a graph.

pub mod eval;
pub mod expect;
pub mod feeds;
pub mod parting;
mod pixels;
pub mod profile;
pub mod request;
pub mod results;
pub mod setup;
mod written;

use super::{Availability, Entry};

pub(super) static ENTRIES: &[Entry] = &[
    Entry::new::<eval::Eval>("eval", &[], Availability::OnModel),
    Entry::new::<request::PrintRequest>("request", &[], Availability::OnModel),
    Entry::new::<profile::Profile>("profile", &[], Availability::OnModel),
];
