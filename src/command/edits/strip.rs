//! `strip`: takes out what a graph runs as well without.

use clap::ArgGroup;

use super::{Edited, Output};
use crate::command::{Command, CommandError, Workspace};
use crate::edit::{self, Stripping};

/// Remove default-valued attrs, devices, tfdbg nodes, stale colocation or stored shapes
#[derive(Debug, Clone, Default, clap::Args)]
#[command(group = ArgGroup::new("what").required(true).multiple(true))]
pub struct Strip {
    /// Attrs that have their default value, so that older releases load the graph
    #[arg(long, group = "what")]
    pub defaults: bool,
    /// The devices that nodes are pinned to
    #[arg(long, group = "what")]
    pub devices: bool,
    /// tfdbg's copy and debug nodes, restoring the original wiring
    #[arg(long, group = "what")]
    pub debug: bool,
    /// Colocation with nodes that do not exist
    #[arg(long, group = "what")]
    pub colocation: bool,
    /// The shapes stored in `_output_shapes`
    #[arg(long, group = "what")]
    pub shapes: bool,
    /// Where the result goes.
    #[command(flatten)]
    pub output: Output,
}

impl Command for Strip {
    type Report = Edited;

    fn run(self, workspace: &mut Workspace) -> Result<Edited, CommandError> {
        let Self { defaults, devices, debug, colocation, shapes, output } = self;
        let what = Stripping { defaults, devices, debug, colocation, shapes };
        output.apply(workspace, "strip", |model, task| edit::strip(model, what, task))
    }
}
