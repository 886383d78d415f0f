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

/// Each tensor with its inferred shape.
pub(super) fn cuts(workspace: &Workspace, names: &[String]) -> Result<Vec<(Port, Shape)>, CommandError> {
    let shapes = workspace.shapes()?;
    Ok(ports(workspace, names)?.into_iter().map(|port| (port, shapes.shape(port))).collect())
}

impl Command for Extract {
    type Report = Edited;

    fn run(self, workspace: &mut Workspace) -> Result<Edited, CommandError> {
        let outputs = ports(workspace, &self.outputs)?;
        let inputs = cuts(workspace, &self.inputs)?;
        self.output.apply(workspace, "extract", |model, task| edit::extract(model, &outputs, &inputs, task))
    }
}
