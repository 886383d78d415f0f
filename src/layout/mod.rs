//! Pictures of a model on a grid of character cells. There are two kinds.
//!
//! A [`Chart`] lists a model's [`Structure`] as rows: `folding` says what is open, `listing` makes the rows,
//! `rails` runs their edges, and `sheet` paints any of them.
//!
//! A [`Diagram`] has boxes and wires. Only what is near its focus is laid out, so the cost does not grow with
//! the model. `region` picks the boxes among a graph's nodes, or `boxes` among a chart's rows. Then `caption`
//! words them, `layers` puts them in rows, `place` gives them columns, `route` runs the wires, and `canvas`
//! paints any part.
//!
//! An [`Overlay`] is painted on either.

mod boxes;
mod canvas;
mod caption;
mod chart;
mod diagram;
mod differences;
mod folding;
mod layers;
mod listing;
mod marking;
mod measured;
mod outline;
mod overlay;
mod place;
mod profile;
mod rails;
mod region;
mod route;
mod sheet;
mod start;
mod structure;
mod trace;
mod walk;

pub(crate) use canvas::{Canvas, ascii_for, severity_mark};
pub(crate) use caption::{dims_label, function_label, shorten, tone_of};
pub(crate) use chart::Chart;
pub(crate) use diagram::{Area, Diagram, Stroke};
pub(crate) use differences::Differences;
pub use folding::Level;
pub(crate) use folding::{Folding, LINES_PER_BOX};
pub(crate) use listing::RowKind;
pub(crate) use marking::{Marking, Subject};
pub(crate) use measured::{Gauge, Measured};
pub(crate) use outline::{OpenScopes, Outline};
pub use overlay::Measure;
pub(crate) use overlay::{Overlay, Reading, Scale, Verdict};
pub(crate) use profile::Profile;
pub(crate) use region::View;
pub(crate) use sheet::{Sheet, Widths, most_rails};
pub(crate) use structure::{Item, Structure};
pub(crate) use trace::Direction;
pub(crate) use walk::Heading;

#[cfg(test)]
mod tests;

#[cfg(test)]
mod chart_tests;
