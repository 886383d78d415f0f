//! Diagrams of a graph on a grid of character cells.
//!
//! Only what is near the [`View`]'s focus is laid out, so the cost does not grow with the model.
//! The steps are: `region` picks boxes and edges, `caption` words the boxes, `layers` puts them in
//! rows, `place` gives them columns, `route` runs the wires, and `canvas` paints any part of it.

mod canvas;
mod caption;
mod diagram;
mod layers;
mod outline;
mod place;
mod region;
mod route;
mod start;

pub(crate) use canvas::{Canvas, ascii_for, severity_mark};
pub(crate) use caption::{dims_label, function_label, shorten, tone_of};
pub(crate) use diagram::{Area, Diagram, Heading, Stroke};
pub(crate) use outline::{OpenScopes, Outline};
pub(crate) use region::View;

#[cfg(test)]
mod tests;
