//! `save`: writes the open model with its edits.

use std::mem::discriminant;
use std::path::PathBuf;

use super::Edited;
use crate::command::{Command, CommandError, Workspace};
use crate::edit::Destination;
use crate::format::{Format, Model};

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

/// Whether `edited` can take the place of the file that `opened` came from, with nothing else lost.
fn fits_in_place(opened: &Model, edited: &Model) -> bool {
    matches!(opened.format, Format::GraphDef | Format::GraphDefText | Format::SavedModel | Format::MetaGraph)
        && discriminant(&opened.container) == discriminant(&edited.container)
}

impl Command for Save {
    type Report = Edited;

    fn run(self, workspace: &mut Workspace) -> Result<Edited, CommandError> {
        let model = workspace.model()?.clone();
        let opened = workspace.undo.first().map_or(&model, |first| &first.1);
        let path = match self.path {
            Some(path) => path,
            None if !fits_in_place(opened, &model) => {
                let why = format!("the graph alone cannot replace the {} that it came from", opened.format);
                return Err(CommandError::Usage(format!("{why}; use `save FILE`")));
            }
            None if !self.force => {
                let file = model.file.display();
                return Err(CommandError::Usage(format!(
                    "use `save FILE`, or `save --force` to replace {file}"
                )));
            }
            None => model.file.clone(),
        };
        let written = Destination { path, replace: self.force }.save(&model, workspace.task())?;
        workspace.saved = Some(model);
        Ok(written.into())
    }
}
