//! `extract`: the part of a graph that some outputs need.

use super::{Edited, Output};
use crate::command::{Command, CommandError, Workspace};
use crate::edit;
use crate::graph::Port;
use crate::tensor::Shape;

/// Keep only what some outputs need, with the functions that it calls
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Extract {
    /// The nodes to keep, separated by commas
    #[arg(long, value_name = "NODE", value_delimiter = ',', required = true)]
    pub outputs: Vec<String>,
    /// Cut at these tensors, which become Placeholders of their inferred dtype and shape
    #[arg(long, value_name = "TENSOR", value_delimiter = ',')]
    pub inputs: Vec<String>,
    /// Where the result goes.
    #[command(flatten)]
    pub output: Output,
}

pub(super) fn ports(workspace: &Workspace, names: &[String]) -> Result<Vec<Port>, CommandError> {
    names.iter().map(|name| workspace.port(name)).collect()
}

/// The workspace, with calls inlined if any of these names is of a tensor in a function.
pub(super) fn with_ends_at_top(
    workspace: &Workspace,
    outputs: &[String],
    inputs: &[String],
) -> Result<Workspace, CommandError> {
    let names = outputs.iter().chain(inputs).map(String::as_str);
    Ok(workspace.with_calls_inlined(names, None)?.unwrap_or_else(|| workspace.clone()))
}

/// Each tensor with its inferred shape.
pub(super) fn cuts(workspace: &Workspace, names: &[String]) -> Result<Vec<(Port, Shape)>, CommandError> {
    let shapes = workspace.shapes()?;
    Ok(ports(workspace, names)?.into_iter().map(|port| (port, shapes.shape(port))).collect())
}

impl Command for Extract {
    type Report = Edited;

    fn run(self, workspace: &mut Workspace) -> Result<Edited, CommandError> {
        let source = with_ends_at_top(workspace, &self.outputs, &self.inputs)?;
        let outputs = ports(&source, &self.outputs)?;
        let inputs = cuts(&source, &self.inputs)?;
        let model = source.model()?;
        self.output.apply(workspace, "extract", |_, task| edit::extract(model, &outputs, &inputs, task))
    }
}
