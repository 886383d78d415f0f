//! What every edit ends with: writing the result, or making it the open model.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use crate::command::workspace::PastEdit;
use crate::command::{CommandError, Workspace};
use crate::edit::{Destination, Edit, EditError, Written};
use crate::format::Model;
use crate::report::{Report, Text, Tone, byte_size};
use crate::task::Task;

impl From<EditError> for CommandError {
    fn from(error: EditError) -> Self {
        match error {
            EditError::Cancelled(cancelled) => cancelled.into(),
            EditError::Write(error) => error.into(),
            error => Self::failed(error),
        }
    }
}

/// Where an edit's result goes.
#[derive(Debug, Clone, Default, clap::Args)]
#[group(skip)]
#[command(about = None, long_about = None)]
pub struct Output {
    /// Write the result here: `.pbtxt` means text, and a SavedModel takes a folder. In a session,
    /// leave it out to edit the open model
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Replace what is there
    #[arg(long, requires = "output")]
    pub force: bool,
}

/// What an edit did.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Edited {
    /// Such as "Renamed 12 nodes"; empty if the model was only written.
    pub summary: String,
    /// Where the result went; `None` if it became the open model, or if there was nothing to do.
    pub written: Option<Written>,
    /// What else the user should know.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub(crate) changed_open_model: bool,
}

impl From<Written> for Edited {
    fn from(mut written: Written) -> Self {
        Self { notes: std::mem::take(&mut written.notes), written: Some(written), ..Self::default() }
    }
}

impl Output {
    /// Has `make` edit the open model, and writes the result or opens it. `name` is what `undo` calls the edit.
    pub(crate) fn apply(
        self,
        workspace: &mut Workspace,
        name: &str,
        make: impl FnOnce(&Arc<Model>, &Task) -> Result<Edit, EditError>,
    ) -> Result<Edited, CommandError> {
        let destination = self.output.map(|path| Destination { path, replace: self.force });
        match &destination {
            Some(destination) => destination.check_free()?,
            None if workspace.is_session => {}
            None => {
                return Err(CommandError::Usage(format!(
                    "`{name}` needs -o FILE to say where the result goes"
                )));
            }
        }
        let before = workspace.model()?.clone();
        let Edit { model, summary, mut notes } = make(&before, workspace.task())?;
        let Some(destination) = destination else {
            let changed_open_model = !model.message().has_same_bytes(before.message());
            if changed_open_model {
                workspace.history.edits.push(PastEdit { name: name.into(), before });
                workspace.replace_model(model);
            }
            return Ok(Edited { summary, written: None, notes, changed_open_model });
        };
        destination.check_keeps_model(workspace.as_opened()?, &model.container)?;
        let mut written = destination.save(&model, workspace.task())?;
        workspace.note_written(&model, &written.path);
        notes.append(&mut written.notes);
        workspace.set_aside(model);
        Ok(Edited { summary, written: Some(written), notes, changed_open_model: false })
    }
}

impl Report for Edited {
    fn text(&self, out: &mut Text) {
        if !self.summary.is_empty() {
            out.line(Tone::Plain, format_args!("{}.", self.summary));
        }
        for note in &self.notes {
            out.pad_to(if self.summary.is_empty() { 0 } else { 2 }).wrapped(Tone::Dim, note).end();
        }
        match &self.written {
            Some(Written { path, message, is_text, bytes, .. }) => {
                let form = if *is_text { " as text" } else { "" };
                out.put(Tone::Good, "Wrote ").put(Tone::Strong, path.display());
                out.line(Tone::Dim, format_args!("  {message}{form}, {}", byte_size(*bytes)));
            }
            None if !self.changed_open_model => {}
            None => {
                out.line(Tone::Dim, "The open model is edited; `save` writes it, and `undo` takes this back.")
            }
        }
    }
}
