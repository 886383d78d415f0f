//! `open`, `source`, `browse` and `quit`.

use std::path::PathBuf;

use crate::command::{Command, CommandError, Workspace};
use crate::graph::{Entry, NodeId};
use crate::report::{Message, counted};

/// Something that a command leaves for whoever runs the line to do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    /// Run this script.
    Source(PathBuf),
    /// Show the explorer, at this node if any.
    Browse(Option<NodeId>),
    /// End the session. Unless forced, ask before dropping unsaved edits.
    Quit {
        /// Whether to drop them without asking.
        force: bool,
    },
}

/// Open another model
#[derive(Debug, clap::Args)]
pub(super) struct Open {
    /// A model file or folder
    #[arg(value_name = "MODEL")]
    model: PathBuf,
    /// Open the meta graph with these tags
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tags: Option<Vec<String>>,
    /// Open this one of a file's several graphs
    #[arg(long, value_name = "N")]
    graph: Option<usize>,
    /// Add op definitions: an OpList, or lines in the op-spec language
    #[arg(long, value_name = "FILE")]
    ops: Vec<PathBuf>,
    /// Drop any unsaved edits
    #[arg(long)]
    force: bool,
}

impl Command for Open {
    type Report = Message;

    fn run(self, workspace: &mut Workspace) -> Result<Message, CommandError> {
        if workspace.has_unsaved_edits() && !self.force {
            return Err(CommandError::Usage(
                "the open model has unsaved edits; `save` them, or add --force to drop them".into(),
            ));
        }
        // A model that fails to open leaves the session as it was.
        let mut next = workspace.clone();
        next.options.tags = self.tags.map(|tags| tags.into_iter().filter(|tag| !tag.is_empty()).collect());
        next.options.graph = self.graph;
        self.ops.iter().try_for_each(|file| next.add_ops(file))?;
        next.leave_model();
        next.open(&self.model)?;
        *workspace = next;
        let model = workspace.model()?;
        Ok(Message {
            message: format!(
                "Opened {}: {}, {}",
                model.path.display(),
                model.format,
                counted(model.graph.top().nodes().len(), "node")
            ),
        })
    }
}

/// Run the commands in a file
#[derive(Debug, clap::Args)]
pub(super) struct Source {
    /// The script; inside another script, relative to that one
    #[arg(value_name = "FILE")]
    file: PathBuf,
}

impl Command for Source {
    type Report = Message;

    fn run(self, workspace: &mut Workspace) -> Result<Message, CommandError> {
        workspace.request = Some(Request::Source(self.file));
        Ok(Message::default())
    }
}

/// Enter the explorer, and come back on leaving it
#[derive(Debug, clap::Args)]
pub(super) struct Browse {
    /// Where to start [default: the node last shown, else the current scope]
    #[arg(value_name = "NODE")]
    node: Option<String>,
}

impl Command for Browse {
    type Report = Message;

    fn run(self, workspace: &mut Workspace) -> Result<Message, CommandError> {
        let graph = workspace.graph()?;
        let first_in = |scope| {
            let mut entries = std::iter::successors(Some(Entry::Scope(scope)), |entry| match entry {
                Entry::Scope(scope) => graph.scopes().children(*scope).first().copied(),
                Entry::Node(_) => None,
            });
            entries.find_map(|entry| if let Entry::Node(node) = entry { Some(node) } else { None })
        };
        let at = match &self.node {
            Some(name) => workspace
                .node(name)
                .map(|node| Some(node.id()))
                .or_else(|error| workspace.scope(name).map(first_in).map_err(|_| error))?,
            None => {
                workspace.current_node.as_ref().and_then(|name| Some(graph.find(name)?.id())).or_else(|| {
                    workspace
                        .location
                        .scope(graph)
                        .filter(|_| workspace.location != Default::default())
                        .and_then(first_in)
                })
            }
        };
        workspace.request = Some(Request::Browse(at));
        Ok(Message::default())
    }
}

/// Leave
#[derive(Debug, clap::Args)]
pub(super) struct Quit {
    /// Drop any unsaved edits without asking
    #[arg(long)]
    force: bool,
}

impl Command for Quit {
    type Report = Message;

    fn run(self, workspace: &mut Workspace) -> Result<Message, CommandError> {
        workspace.request = Some(Request::Quit { force: self.force });
        Ok(Message::default())
    }
}
