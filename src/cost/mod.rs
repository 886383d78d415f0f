//! How much arithmetic a model does: the multiply-accumulates of its convolutions and matrix products.
//!
//! Only what the results need is counted. Each call is counted with its own shapes, and a loop's body
//! once for each trip.
//!
//! ```
//! use std::sync::Arc;
//! use tfscope::{cost, format, infer::Inference};
//! let model = Arc::new(format::open("assets/samples/sample.pb".as_ref(), &Default::default())?);
//! let scores = model.graph.find("scores").unwrap().id();
//! let results = [tfscope::graph::Port::new(scores, 0)];
//!
//! let shapes = Inference::new(model.clone(), Vec::new());
//! let shapes = shapes.with_given(cost::one_example(&shapes, &results));
//! assert!(cost::Costs::new(&shapes).total(&results).is_exact());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod count;
mod example;
mod guards;
mod node;
mod trips;

pub use count::Costs;
pub(crate) use count::taken_branch;
pub use example::one_example;
pub use node::{has_macs, macs};
pub use trips::{Trips, trips};

/// The arithmetic of some nodes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Cost {
    /// The multiply-accumulates that could be counted.
    pub macs: u64,
    /// The nodes whose arithmetic is left out of that, since a shape or a trip count is unknown.
    pub uncounted: u64,
    /// How many of those are loops, or are in loops, whose trip count is unknown.
    pub unknown_trips: u64,
    /// Whether `macs` is the most that there can be: the data picks a branch, or may end a loop early.
    pub is_upper_bound: bool,
}

impl Cost {
    const UNKNOWN: Self = Self { macs: 0, uncounted: 1, unknown_trips: 0, is_upper_bound: false };

    /// Whether every run does just [`Self::macs`].
    pub fn is_exact(self) -> bool {
        self.uncounted == 0 && !self.is_upper_bound
    }

    /// Whether there is no arithmetic, known or unknown.
    pub fn is_zero(self) -> bool {
        self.macs == 0 && self.uncounted == 0
    }

    /// The cost of doing this on each trip of a loop.
    pub fn repeated(self, trips: Trips) -> Self {
        match trips {
            _ if self.is_zero() => self,
            Trips::Exactly(0) | Trips::AtMost(0) => Self::default(),
            Trips::Exactly(count) => Self { macs: self.macs.saturating_mul(count), ..self },
            Trips::AtMost(count) => Self { is_upper_bound: true, ..self.repeated(Trips::Exactly(count)) },
            Trips::Unknown => Self { unknown_trips: 1, ..Self::UNKNOWN },
        }
    }
}

impl std::ops::Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            macs: self.macs.saturating_add(other.macs),
            uncounted: self.uncounted.saturating_add(other.uncounted),
            unknown_trips: self.unknown_trips.saturating_add(other.unknown_trips),
            is_upper_bound: self.is_upper_bound || other.is_upper_bound,
        }
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |total, cost| total + cost)
    }
}

#[cfg(test)]
mod tests;
