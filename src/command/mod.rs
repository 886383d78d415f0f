//! The commands that the shell, the REPL and the explorer share. Each is declared once, in its own
//! file, as a struct of arguments that runs on a [`Workspace`] and returns a typed report. None prints.

mod complete;
mod error;
mod location;
mod pattern;
mod signature;
mod table;
mod workspace;

pub mod checks;
pub mod diagram;
pub mod edits;
pub mod inspect;
pub mod run;
// The front ends' own commands; public for the fuzzer.
#[doc(hidden)]
pub mod session;
pub mod tensors;

#[doc(hidden)]
pub use complete::{Completion, complete};
pub use error::CommandError;
pub(crate) use location::Location;
pub use table::Invocation;
pub(crate) use table::find_entry;
// Public for the tests that hold the docs and the shell to the table.
#[doc(hidden)]
pub use table::{Availability, Entry, entries, groups};
pub use workspace::{InputShape, Workspace};

use crate::report::Report;

/// A command with its arguments. Its doc comments are its help, and an argument's value name
/// (`NODE`, `SCOPE`, `OP`, `FILE` and so on) decides how it is completed.
pub trait Command: clap::Args + Send + 'static {
    /// What it returns.
    type Report: Report;

    /// Runs it on the open model.
    fn run(self, workspace: &mut Workspace) -> Result<Self::Report, CommandError>;
}
