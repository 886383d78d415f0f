//! `convert`: binary to text and back, and the graph out of any container.

use std::path::PathBuf;

use super::Edited;
use super::finish::as_opened;
use crate::command::{Command, CommandError, Workspace};
use crate::edit::Destination;

/// Write the graph as binary or text, out of any container
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Convert {
    /// Its name picks the form: NAME.pb or NAME.pbtxt for the graph alone, NAME.meta for the meta
    /// graph, FOLDER/saved_model.pb or FOLDER/saved_model.pbtxt for a whole SavedModel
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// Replace what is there
    #[arg(long)]
    pub force: bool,
}

impl Command for Convert {
    type Report = Edited;

    fn run(self, workspace: &mut Workspace) -> Result<Edited, CommandError> {
        let destination = Destination { path: self.output, replace: self.force };
        let model = workspace.model()?;
        destination.check_spares(as_opened(workspace)?, &model.container)?;
        Ok(destination.convert(model, workspace.task())?.into())
    }
}
