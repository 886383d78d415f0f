//! Runs a model before and after it is adapted, on the same random inputs.

use std::fmt;
use std::sync::Arc;

use super::Result;
use crate::catalog::Converter;
use crate::check::Ends;
use crate::eval::{self, EvalError, Options, Request};
use crate::format::Model;
use crate::graph::Port;
use crate::infer::Inference;
use crate::task::Task;
use crate::tensor::{Shape, Tensor};

/// The sizes that are tried for the open dims after the batch. Layers that halve an image need a round one.
const OPEN_SIZES: [usize; 2] = [32, 1];

/// How far apart two models' outputs are.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Comparison {
    /// Both ran.
    Made {
        /// Infinite if only one of them gave a NaN somewhere.
        largest_difference: f64,
        /// The largest finite magnitude among the old outputs.
        largest_output: f64,
    },
    /// One could not be run.
    NotMade {
        /// Why not.
        not_compared: String,
    },
}

impl Comparison {
    /// Whether the outputs are further apart than a rewrite should put them.
    pub fn is_alarming(&self) -> bool {
        matches!(*self, Self::Made { largest_difference, largest_output } if largest_difference > 1e-3 * largest_output)
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Made { largest_difference: 0.0, .. } => {
                f.write_str("On random inputs, the outputs are the same")
            }
            Self::Made { largest_difference, largest_output } => write!(
                f,
                "On random inputs, the outputs differ by at most {largest_difference:.1e}; they reach {largest_output:.1e}"
            ),
            Self::NotMade { not_compared } => write!(f, "The outputs were not compared: {not_compared}"),
        }
    }
}

pub(super) fn compare(
    old: &Arc<Model>,
    new: &Model,
    converter: Converter,
    task: &Task,
) -> Result<Comparison> {
    let options = Options { task: task.clone(), ..Options::default() };
    let mut why_not = String::new();
    for size in OPEN_SIZES {
        match run_both(old, new, converter, size, &options) {
            Ok([before, after]) => return Ok(measure(&before, &after)),
            Err(EvalError::Cancelled(cancelled)) => return Err(cancelled.into()),
            Err(error) => why_not = Vec::from_iter(error.to_string().split_whitespace()).join(" "),
        }
    }
    Ok(Comparison::NotMade { not_compared: why_not })
}

fn run_both(
    old: &Arc<Model>,
    new: &Model,
    converter: Converter,
    size: usize,
    options: &Options,
) -> std::result::Result<[Vec<Tensor>; 2], EvalError> {
    let shapes = Inference::new(old.clone(), Vec::new());
    let mut request = Request { fetches: Ends::new(old, converter).outputs, ..Request::default() };
    for (port, seed) in request.unfed(old, std::iter::empty()).into_iter().zip(0..) {
        let shape = shapes.shape(port);
        let dims = shape.dims().unwrap_or_default().iter().enumerate();
        let dims = dims.map(|(axis, dim)| dim.known().or(Some(if axis == 0 { 1 } else { size as i64 })));
        let dtype = old.graph.dtype(port).unwrap_or_default().base();
        let feed = eval::random_tensor(dtype, &Shape::from_iter(dims), seed, options.max_memory);
        let name = old.graph.port_name(port).unwrap_or_default();
        request.feeds.push((port, feed.map_err(|reason| EvalError::Feed { name, reason })?));
    }
    // Every node keeps its name.
    let moved = |port: Port| {
        let node = new.graph.top().find(old.graph.node(port.source()?).name())?;
        Some(Port::new(node.id(), port.slot()?))
    };
    let again = Request {
        fetches: request.fetches.iter().filter_map(|&port| moved(port)).collect(),
        feeds: request.feeds.iter().filter_map(|(port, feed)| Some((moved(*port)?, feed.clone()))).collect(),
        ..Request::default()
    };
    Ok([eval::evaluate(old, request, options)?.tensors, eval::evaluate(new, again, options)?.tensors])
}

fn measure(before: &[Tensor], after: &[Tensor]) -> Comparison {
    let mut largest_difference = 0f64;
    let mut largest_output = 0f64;
    for (old, new) in before.iter().zip(after) {
        let number = |tensor: &Tensor, index| tensor.data().number(tensor.dtype(), index);
        let has_numbers = old.dims() == new.dims() && !old.is_empty() && number(old, 0).is_some();
        if !has_numbers && old != new {
            largest_difference = f64::INFINITY;
        }
        let indices = (0..old.len()).filter(|_| has_numbers);
        for (old, new) in indices.filter_map(|index| number(old, index).zip(number(new, index))) {
            if old != new && !(old.is_nan() && new.is_nan()) {
                let apart = (old - new).abs();
                largest_difference =
                    largest_difference.max(if apart.is_nan() { f64::INFINITY } else { apart });
            }
            largest_output = largest_output.max(if old.is_finite() { old.abs() } else { 0.0 });
        }
    }
    Comparison::Made { largest_difference, largest_output }
}
