//! Where in the model a session is.

use crate::command::Location;
use crate::traceable::TraceableStack;

#[derive(Debug, Clone, Default)]
pub(crate) struct Navigation {
    /// The current scope, to which typed names are relative.
    pub location: Location,
    /// The full name of the node that was last shown.
    pub current_node: Option<String>,
    /// The name of what is selected in the explorer, which `.` stands for.
    pub selection: Option<String>,
    /// Where `cd -` goes.
    pub(in crate::command) previous: Location,
    /// The scopes that `pushd` has left.
    pub(in crate::command) pushed: TraceableStack<Location>,
}

impl Navigation {
    /// A name as it was typed, or the selection's for `.`.
    pub(in crate::command) fn resolve<'a>(&'a self, name: &'a str) -> &'a str {
        self.selection.as_deref().filter(|_| name == ".").unwrap_or(name)
    }

    pub(in crate::command) fn go_to(&mut self, location: Location) {
        self.previous = std::mem::replace(&mut self.location, location);
        self.current_node = None;
    }
}
