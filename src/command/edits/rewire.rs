//! `rewire`: points one input of a node at another tensor.

use super::{Edited, Output};
use crate::command::{Command, CommandError, Workspace};
use crate::edit;
use crate::graph::{Node, Port, Use};
use crate::names::{BodyInput, Input};

/// Point one input of a node at another tensor
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Rewire {
    /// The node
    #[arg(value_name = "NODE")]
    pub node: String,
    /// The input: its position, counted from 0, or what it names now
    #[arg(value_name = "INPUT")]
    pub input: String,
    /// What it is to read instead
    #[arg(value_name = "TENSOR")]
    pub tensor: String,
    /// Where the result goes.
    #[command(flatten)]
    pub output: Output,
}

/// The position of the input that was typed.
fn find_input(node: Node, typed: &str) -> Result<usize, CommandError> {
    let texts: Vec<_> = (0..node.inputs().len()).map(|position| node.input_text(position)).collect();
    let is_in_function = node.body().name().is_some();
    let is_named = |&position: &usize| {
        let text = &texts[position];
        let source = if is_in_function { BodyInput::parse(text).name() } else { Input::parse(text).node() };
        text == typed || source == typed
    };
    let named: Vec<_> = (0..texts.len()).filter(is_named).collect();
    let fault = match (typed.parse().ok().filter(|&position| position < texts.len()), &named[..]) {
        (Some(position), _) | (None, &[position]) => return Ok(position),
        (None, []) => format!("has no input '{typed}'"),
        (None, _) => format!("reads '{typed}' more than once, so give a position"),
    };
    const MOST_LISTED: usize = 12;
    let listed: Vec<_> = texts.iter().zip(0..MOST_LISTED).map(|(text, at)| format!("{at} {text}")).collect();
    let listed =
        if listed.is_empty() { "it has none".into() } else { format!("it has {}", listed.join(", ")) };
    Err(CommandError::Usage(format!("'{}' {fault}; {listed}", node.full_name())))
}

impl Command for Rewire {
    type Report = Edited;

    fn run(self, workspace: &mut Workspace) -> Result<Edited, CommandError> {
        let node = workspace.graph_node(&self.node)?.0;
        let edge = Use { node: node.id(), input: find_input(node, &self.input)? as u32 };
        let beside = node.body().name().and_then(|function| {
            let (source, slot) = workspace.graph_node(&format!("{}@{function}", self.tensor)).ok()?;
            Some(Port::new(source.id(), slot.unwrap_or(0)))
        });
        let tensor = beside.map_or_else(|| workspace.port(&self.tensor), Ok)?;
        self.output.apply(workspace, "rewire", |model, task| edit::rewire(model, edge, tensor, task))
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{run, workspace};

    const GRAPH: &str = "x = Placeholder() dtype=float
        n = Placeholder() dtype=int32
        y = AddV2(x, xx, ^gone) T=float
        z = AddV2(y, y) T=float
        def f(a: float) -> (b: float = sum:z:0) {
          neg = Neg(a) T=float
          sum = AddV2(a, nag:y:0) T=float
        }";

    #[test]
    fn an_input_is_spelt_as_its_place_requires() {
        let mut workspace = workspace(GRAPH);
        workspace.is_session = true;
        for (line, said) in [
            ("rewire y xx x", "Input 1 of 'y' is now 'x', not 'xx'"),
            ("rewire y gone n", "Input 2 of 'y' is now '^n', not '^gone'"),
            ("rewire sum@f 1 neg", "Input 1 of 'sum@f' is now 'neg:y:0', not 'nag:y:0'"),
        ] {
            let text = run(&mut workspace, line);
            assert!(text.starts_with(said), "{text}");
        }
        assert!(run(&mut workspace, "check --json").contains(r#""ok":true"#));
    }

    #[test]
    fn what_is_unclear_or_would_add_an_error_is_refused() {
        let mut workspace = workspace(GRAPH);
        workspace.is_session = true;
        for (line, said) in [
            ("rewire z y x", "more than once"),
            ("rewire z 2 x", "has no input '2'; it has 0 y, 1 y"),
            ("rewire z 0 n", "int32"),
            ("rewire z 0 z", "cycle"),
            ("rewire z 0 neg@f", "not in the same function"),
        ] {
            let text = run(&mut workspace, line);
            assert!(text.starts_with("error") && text.contains(said), "{line}: {text}");
        }
        assert!(!workspace.has_unsaved_edits());
    }
}
