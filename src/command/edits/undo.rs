//! `undo`: takes back the last edit.

use crate::command::workspace::PastEdit;
use crate::command::{Command, CommandError, Workspace};
use crate::report::Message;

/// Take back the last edit to the open model
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Undo {}

impl Command for Undo {
    type Report = Message;

    fn run(self, workspace: &mut Workspace) -> Result<Message, CommandError> {
        let PastEdit { name, before } = workspace
            .history
            .edits
            .pop()
            .ok_or_else(|| CommandError::Usage("there is no edit to undo".into()))?;
        workspace.replace_model(before);
        let state = if workspace.has_unsaved_edits() { "has unsaved edits" } else { "is as it is on disk" };
        Ok(Message { message: format!("Undid `{name}`. The open model {state}.") })
    }
}
