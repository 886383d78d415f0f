//! Copies of a model that a consumer takes.

mod converter;
mod hdf5;
mod keras;

use std::sync::Arc;

pub use converter::{Comparison, Rewritten, adapt_for_converter};

use super::{Destination, EditError, Result, Written};
use crate::check::Consumer;
use crate::format::Model;
use crate::task::Task;

/// One kind of change, and where it was made.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Adaptation {
    /// What was done, such as "Dropped groups from DepthwiseConv2D".
    pub change: String,
    /// The layers or nodes; none if it concerns the whole model.
    pub places: Vec<String>,
}

/// A copy that has been written.
#[derive(Debug)]
pub struct Adapted {
    /// The copy, as it opens.
    pub model: Arc<Model>,
    /// How it differs.
    pub changes: Vec<Adaptation>,
    /// Where it is.
    pub written: Written,
}

/// Writes a copy with all mended that can be, of what keeps `consumer` from taking the model.
pub fn adapt(model: &Model, consumer: Consumer, destination: &Destination, task: &Task) -> Result<Adapted> {
    match consumer {
        Consumer::Keras3 => keras::adapt(model, destination, task),
        _ => Err(EditError::Refused(format!(
            "nothing adapts a model for {consumer}; `check --for` says what stands in the way"
        ))),
    }
}

/// Gathers changes that are alike, in the order in which they first come. An empty place is the model.
fn gather(changes: impl Iterator<Item = (String, String)>) -> Vec<Adaptation> {
    let mut gathered = Vec::<Adaptation>::new();
    let mut positions = foldhash::HashMap::default();
    for (change, place) in changes {
        let position = *positions.entry(change.clone()).or_insert(gathered.len());
        if position == gathered.len() {
            gathered.push(Adaptation { change, places: Vec::new() });
        }
        let places = &mut gathered[position].places;
        if !place.is_empty() && places.last() != Some(&place) {
            places.push(place);
        }
    }
    gathered
}
