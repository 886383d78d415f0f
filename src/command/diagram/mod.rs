//! Commands that draw a graph.

mod draw;
mod drawing;

pub use draw::Draw;
pub use drawing::Drawing;

pub use crate::layout::{Level, Measure};

use super::{Availability, Entry};

pub(super) static ENTRIES: &[Entry] = &[Entry::new::<Draw>("draw", &[], Availability::OnModel)];
