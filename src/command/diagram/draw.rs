//! `draw`: the explorer's diagram, printed.

use serde::Serialize;

use crate::command::{Command, CommandError, Workspace};
use crate::graph::{Entry, ScopeId};
use crate::layout::{Area, Canvas, Diagram, OpenScopes, Outline, Stroke, View, ascii_for};
use crate::report::{Report, Text, Tone, thousands};

const DEFAULT_DEPTH: usize = 3;
/// Lines are painted in bands, so that memory does not grow with the diagram's area.
const BAND_HEIGHT: i32 = 64;

/// Draw the graph, a scope, a function, or what is around a node
#[derive(Debug, Clone, clap::Args)]
pub struct Draw {
    /// A node, a scope (`NAME/` if a node has the same name) or a function [default: the current scope, or
    /// the main computation]
    #[arg(value_name = "NODE")]
    pub name: Option<String>,
    /// Draw this many steps around a node [default: 3]
    #[arg(short, long, value_name = "N")]
    pub depth: Option<usize>,
    /// Open this many more levels of scopes
    #[arg(short = 'x', long, value_name = "N", default_value_t = 0)]
    pub expand: usize,
    /// Draw each box as one line
    #[arg(long)]
    pub compact: bool,
    /// Leave out control edges
    #[arg(long)]
    pub no_control: bool,
    /// Stop after this many boxes
    #[arg(long, value_name = "N", default_value_t = 400, value_parser = clap::value_parser!(u16).range(1..=2000))]
    pub limit: u16,
}

#[derive(Debug, Clone, Serialize)]
struct DrawnBox {
    name: String,
    title: String,
    hidden_inputs: usize,
    hidden_outputs: usize,
}

#[derive(Debug, Clone, Serialize)]
struct DrawnEdge {
    from: String,
    to: String,
    kind: Stroke,
}

/// A diagram. Its JSON lists the boxes and edges.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Drawing {
    function: Option<String>,
    boxes: Vec<DrawnBox>,
    edges: Vec<DrawnEdge>,
    /// Whether the limit on boxes was reached.
    truncated: bool,
    #[serde(skip)]
    diagram: Diagram,
    #[serde(skip)]
    marked: Option<Entry>,
}

impl Draw {
    /// What was asked for: a node, a scope, or the root scope of a body.
    fn subject(&self, workspace: &Workspace, outline: &Outline) -> Result<Entry, CommandError> {
        let graph = outline.graph();
        let main = outline.main_body();
        let root = graph.scopes().root(main);
        let Some(name) = &self.name else {
            return Ok(Entry::Scope(workspace.entered_scope().unwrap_or(root)));
        };
        let scope = || workspace.scope(name).ok().map(Entry::Scope);
        match workspace.node(name) {
            Ok(node) if name.ends_with('/') => Ok(scope().unwrap_or(Entry::Node(node.id()))),
            Ok(node) => Ok(Entry::Node(node.id())),
            // The names that a bare `draw` shows should work without their function.
            Err(error) => scope()
                .or_else(|| graph.body(main).find(name).map(|node| Entry::Node(node.id())))
                .or_else(|| graph.scopes().find(root, name).map(Entry::Scope))
                .ok_or(error),
        }
    }

    fn open_further(&self, outline: &Outline, root: ScopeId, open: &mut OpenScopes) {
        let mut pending = vec![(root, self.expand)];
        while let Some((scope, levels)) = pending.pop() {
            for &child in outline.graph().scopes().children(scope) {
                if let Entry::Scope(child) = child
                    && let Some(left) =
                        if open.contains(&child) { Some(levels) } else { levels.checked_sub(1) }
                {
                    open.insert(child);
                    pending.push((child, left));
                }
            }
        }
    }
}

impl Command for Draw {
    type Report = Drawing;

    fn run(self, workspace: &mut Workspace) -> Result<Drawing, CommandError> {
        let outline = Outline::new(workspace.model()?.clone());
        let subject = self.subject(workspace, &outline)?;
        let body = outline.body(subject);
        let mut open: OpenScopes = outline.ancestors(subject).collect();
        let mut start = Some(subject);
        let mut within = None;
        let mut depth = self.depth;
        match subject {
            Entry::Node(node) => {
                depth = depth.or(Some(DEFAULT_DEPTH));
                let scope = outline.graph().scopes().of(node);
                outline.open(scope, &mut open);
                self.open_further(&outline, scope, &mut open);
            }
            Entry::Scope(scope) => {
                match outline.parent(subject) {
                    None => start = outline.start_in(body, &mut open),
                    Some(_) => within = Some(subject),
                }
                outline.open(scope, &mut open);
                self.open_further(&outline, scope, &mut open);
            }
        }
        let Some(focus) = start.and_then(|start| outline.box_for(start, &open)) else {
            return Ok(Drawing::default());
        };
        let view = View {
            focus,
            open: open.into(),
            within,
            depth,
            most_boxes: self.limit.into(),
            shows_control: !self.no_control,
            is_compact: self.compact,
            width: workspace.look.width,
        };
        let shapes = workspace.shapes()?;
        let diagram = Diagram::new(&outline, &view, &|port| Some(shapes.named_shape(port)));
        let name = |block: usize| outline.path(diagram.blocks[block].entry).to_owned();
        let boxes = diagram.blocks.iter().enumerate().map(|(at, block)| DrawnBox {
            name: name(at),
            title: block.caption.title.clone(),
            hidden_inputs: block.hidden[0],
            hidden_outputs: block.hidden[1],
        });
        let edges = diagram.wires.iter().map(|wire| {
            let (from, to) =
                if wire.stroke == Stroke::Back { (wire.lower, wire.upper) } else { (wire.upper, wire.lower) };
            DrawnEdge { from: name(from), to: name(to), kind: wire.stroke }
        });
        Ok(Drawing {
            function: outline.graph().body(body).name().map(Into::into),
            boxes: boxes.collect(),
            edges: edges.collect(),
            truncated: diagram.blocks.len() >= view.most_boxes,
            marked: matches!(subject, Entry::Node(_)).then_some(focus),
            diagram,
        })
    }
}

impl Report for Drawing {
    fn text(&self, out: &mut Text) {
        if self.boxes.is_empty() {
            return out.line(Tone::Plain, "There are no nodes to draw.");
        }
        if let Some(function) = &self.function {
            out.put(Tone::Dim, "Function ").line(Tone::Scope, function);
        }
        let Diagram { width, height, .. } = self.diagram;
        let is_ascii = out.look.ascii;
        for y in (0..height).step_by(BAND_HEIGHT as usize) {
            let band = Area { x: 0, y, width, height: BAND_HEIGHT.min(height - y) };
            for row in
                Canvas::paint(&self.diagram, band, &|entry| Some(entry) == self.marked, &|_| None).rows()
            {
                let used = row.iter().rposition(|cell| cell.glyph.is_some()).map_or(0, |last| last + 1);
                for run in row[..used].chunk_by(|a, b| a.tone == b.tone) {
                    let glyphs =
                        run.iter().map(|cell| cell.glyph.unwrap_or(' ')).filter(|&glyph| glyph != '\0');
                    let text: String =
                        glyphs.map(|glyph| if is_ascii { ascii_for(glyph) } else { glyph }).collect();
                    out.put(run[0].tone, text);
                }
                out.end();
            }
            if out.is_closed() {
                return;
            }
        }
        if self.truncated {
            let count = thousands(self.boxes.len());
            out.line(
                Tone::Dim,
                format_args!("Stopped at {count} boxes. Name a scope or a node, or raise --limit."),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{run, workspace};

    #[test]
    fn a_scope_is_found_from_the_current_one_and_beside_a_node_of_its_name() {
        let mut workspace = workspace("a/b = NoOp()\n a/b/inner = NoOp()");
        assert!(run(&mut workspace, "draw a/b/ --json").contains("a/b/inner"));
        assert!(!run(&mut workspace, "draw a/b --json").contains("a/b/inner"));
        run(&mut workspace, "cd a");
        assert!(run(&mut workspace, "draw b/ --json").contains("a/b/inner"));
        run(&mut workspace, "cd b");
        assert_eq!(run(&mut workspace, "draw"), run(&mut workspace, "draw /a/b/"));
    }
}
