//! `export`: a diagram for Graphviz or Mermaid.

mod outline;
mod picture;
mod syntax;

use std::io::Write;
use std::path::PathBuf;

use clap::ArgGroup;
use picture::Picture;
use serde::Serialize;

use crate::command::{Command, CommandError, Workspace};
use crate::report::{Report, Text, Tone, counted};

/// Write a diagram of the outline, a scope, or the nodes around one, for Graphviz or Mermaid
#[derive(Debug, Clone, Default, clap::Args)]
#[command(group = ArgGroup::new("language"))]
pub struct Export {
    /// A node, a scope (end it with `/` if a node has its name) or a function [default: the current scope]
    #[arg(value_name = "NODE")]
    pub name: Option<String>,
    /// Draw the layers, blocks and repeats that `outline` lists, rather than nodes
    #[arg(long, conflicts_with = "name")]
    pub outline: bool,
    /// Write Graphviz's DOT [default, unless the file is a .mmd or .mermaid]
    #[arg(long, group = "language")]
    pub dot: bool,
    /// Write a Mermaid flowchart
    #[arg(long, group = "language")]
    pub mermaid: bool,
    /// Levels of scopes to open, or edges to follow from a node [default: as many as stay readable]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=picture::DEEPEST as i64))]
    pub depth: Option<u8>,
    /// Write it here instead of printing it
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Replace what is there
    #[arg(long, requires = "output")]
    pub force: bool,
}

/// A diagram's source.
#[derive(Debug, Clone, Serialize)]
pub struct Exported {
    /// `dot` or `mermaid`.
    pub language: &'static str,
    /// How many boxes it has.
    pub boxes: usize,
    /// How many arrows.
    pub arrows: usize,
    /// The source.
    pub text: String,
    /// The file that it was written to.
    pub path: Option<PathBuf>,
    /// Why it may not render.
    pub warning: Option<&'static str>,
}

impl Command for Export {
    type Report = Exported;

    fn run(self, workspace: &mut Workspace) -> Result<Exported, CommandError> {
        let graph = workspace.graph()?;
        let shapes = workspace.shapes()?;
        let depth = self.depth.map(usize::from);
        let name = self.name.as_deref().unwrap_or(".");
        let picture = match workspace.graph_node(name) {
            _ if self.outline => Picture::of_outline(workspace.anatomy()?, depth),
            Ok((node, _)) if !name.ends_with('/') => Picture::around(node, depth, shapes),
            node => {
                let scope = workspace.scope(name).map_err(|error| node.err().unwrap_or(error))?;
                Picture::of_scope(graph, scope, depth, shapes)
            }
        };
        let extension = self.output.as_ref().and_then(|path| path.extension()?.to_str());
        let (language, mut text) =
            match self.mermaid || (!self.dot && matches!(extension, Some("mmd" | "mermaid"))) {
                true => ("mermaid", syntax::mermaid(&picture)),
                false => ("dot", syntax::dot(&picture)),
            };
        let warning = syntax::past_mermaid_limits(&picture, &text).filter(|_| language == "mermaid");
        text.extend(warning.map(|warning| format!("  %% {warning}\n")));
        if let Some(path) = &self.output {
            workspace.check_output(path, self.force)?;
            workspace.write_output(path, self.force, |out| out.write_all(text.as_bytes()))?;
        }
        Ok(Exported {
            language,
            boxes: picture.boxes.len(),
            arrows: picture.arrows.len(),
            text,
            path: self.output,
            warning,
        })
    }
}

impl Report for Exported {
    fn text(&self, out: &mut Text) {
        let Some(path) = &self.path else {
            return self.text.lines().for_each(|line| out.line(Tone::Plain, line));
        };
        if let Some(warning) = self.warning {
            out.wrapped(Tone::Warning, warning).end();
        }
        out.put(Tone::Good, "Wrote ").put(Tone::Strong, path.display());
        out.line(
            Tone::Dim,
            format_args!("  {}, {}", counted(self.boxes, "node"), counted(self.arrows, "edge")),
        );
    }
}
