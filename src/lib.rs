//! Opens, indexes, checks, runs and edits TensorFlow models without TensorFlow.
//!
//! The short way in is a [`command::Workspace`], on which the program's own commands run and return
//! typed reports:
//!
//! ```
//! use tfscope::command::{Command, Workspace, checks::check::Check};
//!
//! let mut workspace = Workspace::default();
//! workspace.open(":broken".as_ref())?;
//! let verdict = Check { target: Some("2.12".parse()?), ..Check::default() }.run(&mut workspace)?;
//! assert!(!verdict.ok);
//! assert_eq!(verdict.problems[0].message(workspace.graph()?), "Op type not registered 'Addons>Mish'");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Beneath that, [`format::open`] gives a [`format::Model`], whose [`graph::Graph`] can be walked:
//!
//! ```
//! use std::sync::Arc;
//! use tfscope::{format, graph::Port, infer::Inference};
//!
//! let model = Arc::new(format::open("assets/samples/sample.pb".as_ref(), &Default::default())?);
//! let scores = model.graph.find("scores").unwrap();
//! assert_eq!(scores.input_node(0).unwrap().op(), "BiasAdd");
//!
//! let shapes = Inference::new(model.clone(), Vec::new());
//! assert_eq!(shapes.shape(Port::new(scores.id(), 0)).to_string(), "[?,10]");
//!
//! let kernel = model.graph.find("head/kernel").unwrap().constant().unwrap()?;
//! assert_eq!(kernel.to_tensor()?.value::<Vec<Vec<f32>>>()?.len(), 32);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`schema`] builds and validates single ops and nodes, [`check`] judges a model, [`eval`] runs it,
//! and [`edit`] and [`diff`] change and compare models.

pub mod anatomy;
pub mod catalog;
pub mod check;
pub mod cli;
pub mod command;
mod console;
pub mod cost;
pub mod diagnostic;
pub mod diff;
pub mod edit;
pub mod eval;
pub mod format;
pub mod graph;
pub mod infer;
mod layout;
pub mod measure;
mod media;
pub mod names;
mod ops;
pub mod output;
pub mod proto;
mod repl;
pub mod report;
mod samples;
pub mod schema;
pub mod serving;
mod sort;
pub mod source;
pub mod task;
pub mod tensor;
#[cfg(test)]
mod testing;
pub mod traceable;
// Public only for its benchmark.
#[doc(hidden)]
pub mod tui;
mod unix;
