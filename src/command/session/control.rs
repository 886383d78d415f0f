//! `open`, `reload`, `source`, `browse` and `quit`.

use std::path::PathBuf;

use crate::command::{Command, CommandError, Workspace};
use crate::format::Model;
use crate::graph::{Entry, Graph, Node, ScopeId};
use crate::report::{Message, counted};

/// Something that a command leaves for whoever runs the line to do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    /// Run this script.
    Source(PathBuf),
    /// Tell of whatever was amiss in the model that has just been opened.
    Warn,
    /// Show the explorer, at the node of this full name if any.
    Browse(Option<String>),
    /// End the session. Unless forced, ask before dropping unsaved edits.
    Quit {
        /// Whether to drop them without asking.
        force: bool,
    },
}

/// `model.pb: GraphDef, 12 nodes`
pub(crate) fn introduce(model: &Model) -> String {
    format!(
        "{}: {}, {}",
        model.path.display(),
        model.format,
        counted(model.graph.top().nodes().len(), "node")
    )
}

fn check_edits_may_go(workspace: &Workspace, force: bool) -> Result<(), CommandError> {
    if force || !workspace.has_unsaved_edits() {
        return Ok(());
    }
    Err(CommandError::Usage(
        "the open model has unsaved edits; `save` them, or add --force to drop them".into(),
    ))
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
        check_edits_may_go(workspace, self.force)?;
        // A model that fails to open leaves the session as it was.
        let mut next = workspace.clone();
        next.options.tags = self.tags.map(|tags| tags.into_iter().filter(|tag| !tag.is_empty()).collect());
        next.options.graph = self.graph;
        self.ops.iter().try_for_each(|file| next.add_ops(file))?;
        next.leave_model();
        next.open(&self.model)?;
        next.request = Some(Request::Warn);
        *workspace = next;
        Ok(Message { message: format!("Opened {}", introduce(workspace.model()?)) })
    }
}

/// Read the open model again, as its files are now
#[derive(Debug, clap::Args)]
pub(super) struct Reload {
    /// Drop any unsaved edits
    #[arg(long)]
    force: bool,
}

impl Command for Reload {
    type Report = Message;

    fn run(self, workspace: &mut Workspace) -> Result<Message, CommandError> {
        check_edits_may_go(workspace, self.force)?;
        workspace.reload()?;
        workspace.request = Some(Request::Warn);
        Ok(Message { message: format!("Reloaded {}", introduce(workspace.model()?)) })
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

fn first_node(graph: &Graph, mut scope: ScopeId) -> Option<Node<'_>> {
    loop {
        match *graph.scopes().children(scope).first()? {
            Entry::Scope(inner) => scope = inner,
            Entry::Node(node) => return Some(graph.node(node)),
        }
    }
}

impl Command for Browse {
    type Report = Message;

    fn run(self, workspace: &mut Workspace) -> Result<Message, CommandError> {
        let graph = workspace.graph()?;
        let at = match &self.node {
            Some(name) => match workspace.node(name) {
                Ok(node) => Some(node),
                Err(error) => first_node(graph, workspace.scope(name).map_err(|_| error)?),
            },
            None => {
                let shown = workspace.navigation.current_node.as_ref().and_then(|name| graph.find(name));
                shown.or_else(|| first_node(graph, workspace.entered_scope()?))
            }
        };
        workspace.request = Some(Request::Browse(at.map(Node::full_name)));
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
