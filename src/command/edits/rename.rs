//! `rename`: new names for nodes, which everything that mentions them follows.

use clap::ArgGroup;

use super::{Edited, Output};
use crate::command::{Command, CommandError, Workspace};
use crate::edit::{self, Renaming};
use crate::graph::BodyId;

/// Rename nodes; inputs, colocation, loop frames and signatures follow
#[derive(Debug, Clone, Default, clap::Args)]
#[command(group = ArgGroup::new("how").required(true).multiple(true))]
pub struct Rename {
    /// Put this before every name, as in `encoder/`
    #[arg(long, value_name = "TEXT", group = "how")]
    pub prefix: Option<String>,
    /// Put this after every name
    #[arg(long, value_name = "TEXT", group = "how")]
    pub suffix: Option<String>,
    /// Take this off each name that starts with it, as in `import/`
    #[arg(long, value_name = "TEXT", group = "how")]
    pub remove_prefix: Option<String>,
    /// Take this off each name that ends with it
    #[arg(long, value_name = "TEXT", group = "how")]
    pub remove_suffix: Option<String>,
    /// Give one node or scope another name; may be repeated
    #[arg(long = "move", value_name = "OLD=NEW", value_parser = old_and_new, group = "how")]
    pub moves: Vec<(String, String)>,
    /// Where the result goes.
    #[command(flatten)]
    pub output: Output,
}

fn old_and_new(text: &str) -> Result<(String, String), &'static str> {
    let (old, new) = text.split_once('=').ok_or("write it as OLD=NEW")?;
    Ok((old.trim_end_matches('/').into(), new.trim_end_matches('/').into()))
}

impl Command for Rename {
    type Report = Edited;

    fn run(self, workspace: &mut Workspace) -> Result<Edited, CommandError> {
        let graph = workspace.graph()?;
        for (old, _) in &self.moves {
            let is_scope = || graph.scopes().find(graph.scopes().root(BodyId::TOP), old).is_some();
            if graph.top().find(old).is_none() && !is_scope() {
                let names = graph.top().nodes().map(|node| node.name());
                return Err(CommandError::unknown("top-level node or scope", old, names));
            }
        }
        let renaming = Renaming {
            moves: self.moves,
            remove_prefix: self.remove_prefix.unwrap_or_default(),
            remove_suffix: self.remove_suffix.unwrap_or_default(),
            prefix: self.prefix.unwrap_or_default(),
            suffix: self.suffix.unwrap_or_default(),
        };
        self.output.apply(workspace, "rename", |model, task| edit::rename(model, &renaming, task))
    }
}
