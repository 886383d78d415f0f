//! The edits that single keys stand for. Each is a command, and `undo` takes it back.

use crate::command::edits::extract::Extract;
use crate::command::edits::rewire::Rewire;
use crate::command::edits::undo::Undo;
use crate::command::edits::{Edited, Output};
use crate::command::{Command, CommandError, Workspace};
use crate::diagnostic::{Diagnostic, Fix};
use crate::graph::{Graph, NodeId};
use crate::names::{BodyInput, Input};

#[derive(Debug, Clone, PartialEq)]
pub(super) enum KeyEdit {
    Fix(NodeId, Fix),
    Rewire { node: String, input: u32, tensor: String },
    Cut { inputs: Vec<String>, outputs: Vec<String> },
    Undo,
}

impl KeyEdit {
    pub fn can_mend(problem: &Diagnostic) -> bool {
        problem.node.is_some() && (problem.finding.fix.is_some() || problem.finding.meant.is_some())
    }

    /// The edit that mends a problem, if it offers one.
    pub fn mending(graph: &Graph, problem: &Diagnostic) -> Option<Self> {
        let node = graph.node(problem.node?);
        if let Some(fix) = &problem.finding.fix {
            return Some(Self::Fix(node.id(), fix.clone()));
        }
        // Only the name was wrong, so the same output is meant.
        let written = node.input_text(problem.input as usize);
        let written = written.trim_start_matches('^');
        let missing = match node.body().name() {
            Some(_) => BodyInput::parse(written).name(),
            None => Input::parse(written).node(),
        };
        let tensor = format!("{}{}", problem.finding.meant.as_ref()?, written.strip_prefix(missing)?);
        Some(Self::Rewire { node: node.full_name(), input: problem.input, tensor })
    }

    pub fn label(&self) -> &'static str {
        match self {
            Self::Fix(..) | Self::Rewire { .. } => "fixing",
            Self::Cut { .. } => "cutting",
            Self::Undo => "undoing",
        }
    }

    /// Makes the edit, and says what was done.
    pub fn run(&self, workspace: &mut Workspace) -> Result<String, CommandError> {
        // The names are full ones.
        let location = std::mem::take(&mut workspace.navigation.location);
        let said = self.clone().apply(workspace);
        workspace.navigation.location = location;
        said
    }

    fn apply(self, workspace: &mut Workspace) -> Result<String, CommandError> {
        workspace.verify_unchanged()?;
        let output = Output::default();
        let Edited { summary, notes, .. } = match self {
            Self::Undo => return Ok(Undo {}.run(workspace)?.message),
            Self::Cut { inputs, outputs } => Extract { outputs, inputs, output }.run(workspace)?,
            Self::Rewire { node, input, tensor } => {
                Rewire { node, input: input.to_string(), tensor, output }.run(workspace)?
            }
            Self::Fix(node, fix) => {
                let mend = |model: &_, task: &_| crate::edit::mend(model, &[(node, fix)], task);
                output.apply(workspace, "check --fix", mend)?
            }
        };
        Ok([format!("{summary}."), "U undoes it.".into()]
            .into_iter()
            .chain(notes)
            .collect::<Vec<_>>()
            .join(" "))
    }
}
