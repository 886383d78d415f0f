//! Commands that judge a model.

pub mod check;
pub mod compat;
pub mod consumers;
pub mod explain;

use super::{Availability, Entry};

pub(super) static ENTRIES: &[Entry] = &[
    Entry::new::<check::Check>("check", &[], Availability::OnModel),
    Entry::new::<compat::Compat>("compat", &[], Availability::OnModel),
    Entry::new::<explain::Explain>("explain", &[], Availability::Standalone),
];
