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

use super::{Availability, Entry};

pub(super) static ENTRIES: &[Entry] = &[
    Entry::new::<control::Open>("open", &[], Availability::Session),
    Entry::new::<control::Reload>("reload", &[], Availability::Session),
    Entry::new::<navigate::Cd>("cd", &[], Availability::Session),
    Entry::new::<navigate::Pwd>("pwd", &[], Availability::Session),
    Entry::new::<navigate::Pushd>("pushd", &[], Availability::Session),
    Entry::new::<navigate::Popd>("popd", &[], Availability::Session),
    Entry::new::<navigate::Dirs>("dirs", &[], Availability::Session),
    Entry::new::<control::Source>("source", &[], Availability::Session),
    Entry::new::<control::Browse>("browse", &[], Availability::Session),
    Entry::new::<help::Help>("help", &["?"], Availability::Session),
    Entry::new::<control::Quit>("quit", &["exit", "q"], Availability::Session),
];
