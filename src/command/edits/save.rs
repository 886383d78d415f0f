//! `save`: writes the open model with its edits.

use std::path::PathBuf;

use super::Edited;
use crate::command::{Command, CommandError, Workspace};
use crate::edit::Destination;

/// Write the open model, with its edits
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Save {
    /// Where to: `.pbtxt` means text, and a SavedModel takes a folder [default: the file that was opened]
    #[arg(value_name = "FILE")]
    pub path: Option<PathBuf>,
    /// Replace what is there
    #[arg(long)]
    pub force: bool,
}

impl Command for Save {
    type Report = Edited;

    fn run(self, workspace: &mut Workspace) -> Result<Edited, CommandError> {
        workspace.verify_unchanged()?;
        let model = workspace.model()?.clone();
        let opened = workspace.as_opened()?;
        let is_in_place = self.path.is_none();
        let path = self.path.unwrap_or_else(|| opened.file.clone());
        let destination = Destination { path, replace: self.force };
        destination.check_keeps_model(opened, &model.container)?;
        if is_in_place && (!opened.file.is_file() || opened.archive().is_some()) {
            return Err(CommandError::Usage("this model has no file to replace; use `save FILE`".into()));
        }
        if is_in_place && !self.force {
            let file = opened.file.display();
            return Err(CommandError::Usage(format!("use `save FILE`, or `save --force` to replace {file}")));
        }
        let written = destination.save(&model, workspace.task())?;
        workspace.note_written(&model, &written.path);
        Ok(written.into())
    }
}
