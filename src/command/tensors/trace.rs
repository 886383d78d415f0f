//! `trace`: the Python stack that made a node.

use serde::Serialize;

use crate::command::{Command, CommandError, Workspace};
use crate::format::Frame;
use crate::report::{Report, Text, Tone, counted};

/// Show the Python stack that made a node, from the model's debug info
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Trace {
    /// The node
    #[arg(value_name = "NODE")]
    pub node: String,
    /// Show every frame of TensorFlow and other libraries too
    #[arg(short, long)]
    pub all: bool,
}

/// The stack that made a node.
#[derive(Debug, Clone, Serialize)]
pub struct Stack {
    /// The node.
    pub node: String,
    /// Its op.
    pub op: String,
    /// Whether the model has stacks for any nodes.
    pub has_debug_info: bool,
    /// The calls, outermost first; none if no stack is recorded.
    pub frames: Vec<Frame>,
    #[serde(skip)]
    shows_all: bool,
    /// A node that does have a stack, if this one has none.
    #[serde(skip)]
    example: Option<String>,
}

impl Command for Trace {
    type Report = Stack;

    fn run(self, workspace: &mut Workspace) -> Result<Stack, CommandError> {
        const MOST_TRIED: usize = 10_000;
        let model = workspace.model()?;
        let node = workspace.node(&self.node)?;
        let frames = model.trace(node).map_err(CommandError::failed)?;
        let has_debug_info = model.has_traces().map_err(CommandError::failed)?;
        let callees = node.kind().callees();
        let nearby =
            callees.iter().flat_map(|&body| model.graph.body(body).nodes()).chain(model.graph.nodes().rev());
        let mut tried = nearby.take(if frames.is_empty() && has_debug_info { MOST_TRIED } else { 0 });
        let example = tried
            .find(|&node| !node.is_argument() && model.user_frame(node).is_some())
            .map(|node| node.full_name());
        Ok(Stack {
            node: node.full_name(),
            op: node.op().into(),
            has_debug_info,
            frames,
            shows_all: self.all,
            example,
        })
    }
}

fn write_frame(out: &mut Text, frame: &Frame) {
    let (mark, tone) =
        if frame.is_user { (out.glyph("▸ ", "> "), Tone::Strong) } else { ("  ", Tone::Dim) };
    out.put(tone, format_args!("{mark}{}:{}", frame.file, frame.line));
    if !frame.function.is_empty() {
        out.put(Tone::Dim, " in ").put(if frame.is_user { Tone::Scope } else { Tone::Dim }, &frame.function);
    }
    out.end();
    if !frame.code.trim().is_empty() {
        out.line(
            if frame.is_user { Tone::Plain } else { Tone::Dim },
            format_args!("      {}", frame.code.trim()),
        );
    }
}

impl Report for Stack {
    fn text(&self, out: &mut Text) {
        if !self.has_debug_info {
            out.line(
                Tone::Plain,
                "This model has no debug info. To record where each node was made, export it with:",
            );
            return out.line(
                Tone::Strong,
                "  tf.saved_model.save(model, path, options=tf.saved_model.SaveOptions(save_debug_info=True))",
            );
        }
        out.put(Tone::Strong, &self.node).put(Tone::Op, format_args!("  {}", self.op));
        if self.frames.is_empty() {
            out.end();
            out.plain("The debug info has no stack for this node.");
            if let Some(example) = &self.example {
                out.plain(format_args!(" It has one for {example}, for example."));
            }
            return out.end();
        }
        out.line(Tone::Dim, "  most recent call last");
        let folds = !self.shows_all && self.frames.iter().any(|frame| frame.is_user);
        for run in self.frames.chunk_by(|a, b| a.is_user == b.is_user) {
            match run {
                [first, _, _, ..] if folds && !first.is_user => {
                    out.line(
                        Tone::Dim,
                        format_args!("  ... {} (--all shows them)", counted(run.len() - 1, "library frame")),
                    );
                    run.last().into_iter().for_each(|frame| write_frame(out, frame));
                }
                _ => run.iter().for_each(|frame| write_frame(out, frame)),
            }
        }
    }

    fn has_findings(&self) -> bool {
        self.frames.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{run, workspace};

    const GRAPH: &str = "
        a = NoOp()
        b = NoOp()
        def f() -> () {
            c = NoOp()
        }
        !debug_info { files: ['train.py', '/env/site-packages/tensorflow/ops.py']
        !traces { key: 'a@' value { file_line_cols [{ line: 3 func: 'main' code: ' f()' }, { file_index: 9 }] } }
        !name_to_trace_id { key: 'c@f' value: 0 } traces_by_id { key: 0 value { frame_id: [0, 1, 7, 1, 1] } }
        !frames_by_id [{ key: 0 value { line: 8 } }, { key: 1 value { file_index: 1 line: 20 func: 'op' } }] }";

    #[test]
    fn both_layouts_are_read() {
        let old =
            "a  NoOp  most recent call last\n  <UNKNOWN_FILE_NAME>:0\n▸ train.py:3 in main\n      f()\n";
        assert_eq!(run(&mut workspace(GRAPH), "trace a"), old);
        let new = "▸ train.py:8\n  ... 2 library frames (--all shows them)\n  /env/site-packages/tensorflow/ops.py:20 in op\n";
        assert!(run(&mut workspace(GRAPH), "trace c@f").ends_with(new));
    }

    #[test]
    fn no_stack_says_how_to_get_one() {
        assert!(run(&mut workspace(GRAPH), "trace b").contains("It has one for c@f"));
        assert!(run(&mut workspace("a = NoOp()"), "trace a").contains("save_debug_info=True"));
    }
}
