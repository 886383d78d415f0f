//! `convert`: binary to text and back, and the graph out of any container.

use std::path::PathBuf;
use std::sync::Arc;

use super::Edited;
use crate::command::{Command, CommandError, Workspace};
use crate::edit::Destination;
use crate::format::Container;
use crate::proto::descriptor::{GRAPH_DEF, META_GRAPH_DEF, SAVED_MODEL};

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
        let model = workspace.model()?.clone();
        destination.check_keeps_model(workspace.as_opened()?, &model.container)?;
        let written = destination.convert(&model, workspace.task())?;
        // If only a part was written, the file is noted as holding some other model.
        let whole = match model.container {
            Container::GraphDef => &GRAPH_DEF,
            Container::MetaGraph(_) => &META_GRAPH_DEF,
            Container::SavedModel(..) => &SAVED_MODEL,
        };
        workspace
            .note_written(&if written.message == whole.name { model } else { Arc::default() }, &written.path);
        Ok(written.into())
    }
}
