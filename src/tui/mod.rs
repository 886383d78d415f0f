//! The full-screen explorer.

use std::path::PathBuf;

use crate::command::{CommandError, InputShape, Workspace};
use crate::graph::NodeId;

/// How the explorer starts.
#[derive(Debug, Clone, Default)]
pub struct Start {
    /// A model to open in the background; by default, the workspace's own is shown.
    pub open: Option<PathBuf>,
    /// Shapes to fix once that model is open.
    pub input_shapes: Vec<InputShape>,
    /// The node to start at.
    pub at: Option<NodeId>,
    /// Whether to draw with ASCII only.
    pub ascii: bool,
    /// Whether to leave the mouse to the terminal.
    pub no_mouse: bool,
}

/// Runs the explorer until the user quits, and gives the node that was selected last.
pub fn run(_workspace: &mut Workspace, _start: Start) -> Result<Option<NodeId>, CommandError> {
    Err(CommandError::Usage("this build has no explorer".into()))
}
