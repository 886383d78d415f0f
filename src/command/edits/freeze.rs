//! `freeze`: one GraphDef with the variables' values in it.

use super::extract::{cuts, ports, with_ends_at_top};
use super::{Edited, Output};
use crate::command::{Command, CommandError, Workspace, signature};
use crate::edit::{self, Fetches};

/// Make one GraphDef of a signature, with calls inlined and variables as constants
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Freeze {
    /// The signature [default: serving_default, or the only one]
    #[arg(long, value_name = "SIGNATURE")]
    pub signature: Option<String>,
    /// Freeze these nodes instead, as for a checkpoint's meta graph; separated by commas
    #[arg(long, value_name = "NODE", value_delimiter = ',', conflicts_with = "signature")]
    pub outputs: Vec<String>,
    /// With --outputs, cut at these tensors, as after an input pipeline; they become Placeholders
    #[arg(long, value_name = "TENSOR", value_delimiter = ',', requires = "outputs")]
    pub inputs: Vec<String>,
    /// Where the result goes.
    #[command(flatten)]
    pub output: Output,
}

fn no_signatures() -> CommandError {
    let advice = "name the nodes to keep with --outputs (`summary` lists candidates)";
    CommandError::Usage(format!("this model has no signatures; {advice}"))
}

impl Command for Freeze {
    type Report = Edited;

    fn run(self, workspace: &mut Workspace) -> Result<Edited, CommandError> {
        edit::check_editable(workspace.model()?)?;
        let source = with_ends_at_top(workspace, &self.outputs, &self.inputs)?;
        let open = source.model()?;
        let outputs = ports(&source, &self.outputs)?;
        let inputs = cuts(&source, &self.inputs)?;
        let fetches = match outputs.as_slice() {
            [] => Fetches::Signature(
                signature::choose(open, self.signature.as_deref())?.ok_or_else(no_signatures)?,
            ),
            outputs => Fetches::Nodes { outputs, inputs: &inputs },
        };
        self.output.apply(workspace, "freeze", |_, task| edit::freeze(open, fetches, task))
    }
}
