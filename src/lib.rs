//! Opens, indexes, checks and runs TensorFlow models without TensorFlow.

pub mod check;
pub mod cli;
pub mod command;
mod console;
pub mod diagnostic;
pub mod diff;
pub mod edit;
pub mod eval;
pub mod format;
pub mod graph;
pub mod infer;
pub mod layout;
pub mod names;
pub mod ops;
pub mod output;
pub mod proto;
mod repl;
pub mod report;
mod samples;
pub mod schema;
pub mod source;
pub mod task;
pub mod tensor;
#[cfg(test)]
mod testing;
pub mod traceable;
pub mod tui;
