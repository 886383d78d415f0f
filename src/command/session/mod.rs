//! Commands that only the REPL and the explorer have, and the running of whole lines and scripts.

mod control;
mod help;
mod line;
mod navigate;
mod script;

pub use control::Request;
pub(crate) use control::introduce;
pub(crate) use help::CommandList;
pub(super) use line::{escape, expand_home, last_command};
pub use script::{Outcome, Show, run_line};
pub(crate) use script::{run_file, run_script, run_typed};

use super::{Entry, Place};

pub(super) static ENTRIES: &[Entry] = &[
    Entry::new::<control::Open>("open", &[], Place::Session),
    Entry::new::<control::Reload>("reload", &[], Place::Session),
    Entry::new::<navigate::Cd>("cd", &[], Place::Session),
    Entry::new::<navigate::Pwd>("pwd", &[], Place::Session),
    Entry::new::<navigate::Pushd>("pushd", &[], Place::Session),
    Entry::new::<navigate::Popd>("popd", &[], Place::Session),
    Entry::new::<navigate::Dirs>("dirs", &[], Place::Session),
    Entry::new::<control::Source>("source", &[], Place::Session),
    Entry::new::<control::Browse>("browse", &[], Place::Session),
    Entry::new::<help::Help>("help", &["?"], Place::Session),
    Entry::new::<control::Quit>("quit", &["exit", "q"], Place::Session),
];
