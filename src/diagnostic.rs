//! A problem in a model, with its cause and its fix, as plain data.

use std::sync::Arc;

use crate::graph::{Graph, NodeId};

/// How much a problem matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Loading or serving would fail.
    Error,
    /// Someone should look.
    Warning,
}

impl std::fmt::Display for Severity {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(if *self == Self::Error { "error" } else { "warning" })
    }
}

/// The one way of using a model that a problem stops, when it leaves the others open.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Blocked {
    /// Serving, and the C++ loader that it calls.
    Serving,
    /// Python's loader.
    Python,
    /// Running on a machine with only a CPU.
    Cpu,
}

/// A change to one node that mends a problem and cannot change what the graph computes.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Fix {
    /// Remove this attr.
    DropAttr(String),
    /// Remove `loc:@NAME` from the `_class` attr.
    DropPeer(String),
    /// Move the control inputs after the data inputs.
    ControlsLast,
    /// Remove the device.
    ClearDevice,
    /// Remove the node, which is an exact copy of an earlier one.
    DropDuplicate,
}

/// Stands for the node's name in a [`Finding`]'s message, so that a million nodes can share one.
pub(crate) const NODE: &str = "\u{fdd0}";

/// Stands for the text of the input at fault, likewise.
pub(crate) const INPUT: &str = "\u{fdd1}";

/// What is said about a problem. All the nodes that have the same one share it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// The code of its rule, such as `dangling-input`.
    pub code: &'static str,
    /// The root cause, such as the missing node's name. Findings with one code and subject are alike.
    pub subject: String,
    /// What probably led to it.
    pub cause: Option<String>,
    /// What to do about it.
    pub help: Option<String>,
    /// A safe mend.
    pub fix: Option<Fix>,
    /// For an input that dangles, the node that was probably meant.
    pub(crate) meant: Option<Box<str>>,
    /// Whether `adapt` removes it.
    pub is_adaptable: bool,
    pub(crate) severity: Severity,
    pub(crate) blocks: Option<Blocked>,
    pub(crate) message: String,
    /// The message without the definition or the node that it quotes, if it quotes one.
    pub(crate) brief: Option<Box<str>>,
}

impl Finding {
    pub(crate) fn about(self, subject: impl Into<String>) -> Self {
        Self { subject: subject.into(), ..self }
    }

    pub(crate) fn brief(self, brief: String) -> Self {
        Self { brief: Some(brief.into()), ..self }
    }

    pub(crate) fn cause(self, cause: impl Into<String>) -> Self {
        Self { cause: Some(cause.into()), ..self }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub(crate) fn fix(self, fix: Fix) -> Self {
        Self { fix: Some(fix), ..self }
    }

    /// An error that stops only one loader is a warning, unless that loader's verdict is wanted.
    pub(crate) fn blocking_only(self, blocks: impl Into<Option<Blocked>>) -> Self {
        Self { blocks: blocks.into(), ..self }
    }

    pub(crate) fn warning_if(self, is_harmless: bool) -> Self {
        Self { severity: if is_harmless { Severity::Warning } else { self.severity }, ..self }
    }
}

/// One problem in one place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    /// How much it matters here.
    pub severity: Severity,
    /// What it stops, if it stops only one way of using the model.
    pub blocks: Option<Blocked>,
    /// The node, unless it concerns the whole model.
    pub node: Option<NodeId>,
    /// What is said about it.
    pub finding: Arc<Finding>,
    /// Which of the node's inputs [`INPUT`] stands for.
    pub(crate) input: u32,
}

impl Diagnostic {
    /// The message, which opens with TensorFlow's own words where it has any.
    pub fn message(&self, graph: &Graph) -> String {
        self.fill(&self.finding.message, graph)
    }

    /// The message on one line, without the op's whole definition.
    pub fn headline(&self, graph: &Graph) -> String {
        let text = self.finding.brief.as_deref().unwrap_or(&self.finding.message);
        self.fill(&text.replace("\n\t ", " ").replace("\n\t", " "), graph)
    }

    /// For a warning that is one loader's error, which loader that is.
    pub fn loader_note(&self) -> Option<&'static str> {
        match self.blocks.filter(|_| self.severity == Severity::Warning)? {
            Blocked::Serving => Some("Serving and the C++ loader; it is an error with --for serving"),
            Blocked::Python => Some("Python's loader; it is an error with --for python"),
            Blocked::Cpu => None,
        }
    }

    fn fill(&self, text: &str, graph: &Graph) -> String {
        let node = self.node.map(|id| graph.node(id));
        let parts = text.split(INPUT).map(|part| part.replace(NODE, node.map_or("", |node| node.name())));
        let input = node.filter(|_| text.contains(INPUT)).map(|node| node.input_text(self.input as usize));
        parts.collect::<Vec<_>>().join(&input.unwrap_or_default())
    }
}
