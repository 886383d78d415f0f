//! `freeze`: one GraphDef with the variables' values in it.

use super::extract::{cuts, ports};
use super::{Edited, Output};
use crate::command::{Command, CommandError, Workspace};
use crate::edit::{self, Fetches};
use crate::format::Model;
use crate::proto::SignatureDef;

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

fn signature<'a>(model: &'a Model, wanted: Option<&str>) -> Result<&'a SignatureDef, CommandError> {
    let all: Vec<_> = model.meta.iter().flat_map(|meta| meta.signatures()).collect();
    let keys = || all.iter().map(|signature| signature.0).collect::<Vec<_>>().join(", ");
    let found = all.iter().find(|signature| signature.0 == wanted.unwrap_or("serving_default"));
    let message = match (found, all.as_slice(), wanted) {
        (Some(only), ..) | (None, [only], None) => return Ok(only.1),
        (None, [], _) => {
            "this model has no signatures; name the nodes to keep with --outputs (`summary` lists candidates)"
                .into()
        }
        (None, _, None) => format!("choose a signature with --signature: {}", keys()),
        (None, _, Some(wanted)) => format!("no signature is named '{wanted}'; there are: {}", keys()),
    };
    Err(CommandError::Usage(message))
}

impl Command for Freeze {
    type Report = Edited;

    fn run(self, workspace: &mut Workspace) -> Result<Edited, CommandError> {
        let (open, outputs) = (workspace.model()?.clone(), ports(workspace, &self.outputs)?);
        let inputs = cuts(workspace, &self.inputs)?;
        let fetches = match outputs.as_slice() {
            [] => Fetches::Signature(signature(&open, self.signature.as_deref())?),
            outputs => Fetches::Nodes { outputs, inputs: &inputs },
        };
        self.output.apply(workspace, "freeze", |model, task| edit::freeze(model, fetches, task))
    }
}
