//! `draw`: the explorer's diagram, printed.

use super::drawing::{Drawing, Picture, Scene, chart_width};
use crate::anatomy::{EntryId, EntryKind, Named};
use crate::command::{Command, CommandError, Workspace};
use crate::graph::{Entry, ScopeId};
use crate::layout::{
    Chart, Diagram, Folding, Item, Level, Measure, OpenScopes, Outline, Overlay, Structure, View, most_rails,
};

const DEFAULT_DEPTH: usize = 3;
const DEFAULT_LIMIT: usize = 400;
/// Unless a level is given, it is the finest that takes no more lines than this.
const FITTING_LINES: usize = 100;
/// Unless a limit is given, boxes are left out until the rest are no wider than this.
const WIDEST: i32 = 320;
/// In a graph of more nodes than this, boxes do without their layers' labels rather than wait for them.
const MOST_NODES_LABELLED: usize = 100_000;

/// Draw the model, a block, a scope, a function, or what is around a node
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Draw {
    /// A node, a block, a scope (`NAME/` if a node has the same name) or a function [default: the current
    /// scope, or the whole model]
    #[arg(value_name = "NODE")]
    pub name: Option<String>,
    /// How much to draw [default: the finest that fits in 100 lines; all for a node or a scope]
    #[arg(long, value_name = "LEVEL")]
    pub level: Option<Level>,
    /// Draw boxes and wires at any level, rather than rows
    #[arg(long)]
    pub boxes: bool,
    /// Colour by this, and show its figures
    #[arg(long, value_name = "MEASURE")]
    pub overlay: Option<Measure>,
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
    /// Stop after this many boxes [default: 400]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=2000))]
    pub limit: Option<u16>,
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

    /// Whether an option that only a diagram of nodes has is given.
    fn has_node_options(&self) -> bool {
        self.depth.is_some() || self.expand > 0 || self.compact || self.no_control
    }

    /// Whether a chart is asked for, or may be the best answer.
    fn may_chart(&self, workspace: &Workspace) -> Result<bool, CommandError> {
        let is_block = |name: &str| {
            let Ok(anatomy) = workspace.anatomy() else { return false };
            matches!(anatomy.find(name), Some(Named::Entry(id)) if anatomy.entry(id).kind != EntryKind::Layer)
        };
        Ok(match (self.level, self.name.as_deref().map(|name| workspace.navigation.resolve(name))) {
            (Some(Level::All), _) => false,
            (Some(_), _) if self.has_node_options() => {
                return Err(CommandError::Usage(
                    "-d, -x, --compact and --no-control need --level all".into(),
                ));
            }
            (Some(_), _) => true,
            _ if self.has_node_options() || self.limit.is_some() => false,
            (None, None) => workspace.entered_scope().is_none(),
            (None, Some(name)) => {
                !name.ends_with('/') && workspace.graph_node(name).is_err() && is_block(name)
            }
        })
    }

    /// The entries to chart, and how far they are open.
    fn folding(
        &self,
        workspace: &Workspace,
        outline: &Outline,
        structure: &Structure,
    ) -> Result<(Vec<EntryId>, Folding), CommandError> {
        let anatomy = &structure.anatomy;
        let Some(name) = self.name.as_deref().map(|name| workspace.navigation.resolve(name)) else {
            let folding = match self.level {
                Some(level) => Folding::fitted(structure, level, FITTING_LINES),
                None if self.boxes => Folding::new(Level::Layers),
                None => Folding::finest(outline, structure, FITTING_LINES),
            };
            return Ok((anatomy.rows().to_vec(), folding));
        };
        let roots = match anatomy.find(name) {
            Some(Named::Entry(id)) => vec![id],
            Some(Named::Group(group)) => anatomy.entries_of_group(group),
            _ => {
                let layers = anatomy.layers().map(|(_, layer)| layer.name.as_str());
                return Err(CommandError::unknown("layer or block", name, layers));
            }
        };
        let mut folding = Folding::new(self.level.unwrap_or(Level::Layers));
        if let [only] = roots[..] {
            folding.open(structure, Item::Entry(only));
        }
        Ok((roots, folding))
    }

    fn scene(&self, outline: Outline, structure: Option<Structure>, picture: Picture) -> Scene {
        let overlay = structure.as_ref().and_then(|structure| {
            let listed = matches!(picture, Picture::Chart(..)).then(|| Measure::telling(structure));
            Some(Overlay::of_measure(self.overlay.or(listed)?, &outline, structure))
        });
        Scene { outline, structure, picture, overlay, is_coloured: self.overlay.is_some() }
    }

    /// The diagram of as many boxes as are allowed, and whether that may have left some out.
    fn limited(&self, lay_out: &dyn Fn(usize) -> Diagram) -> (Diagram, bool) {
        let mut limit = self.limit.map_or(DEFAULT_LIMIT, usize::from);
        loop {
            let diagram = lay_out(limit);
            let count = diagram.blocks.len();
            if diagram.width <= WIDEST || self.limit.is_some() || count < 2 {
                return (diagram, count >= limit);
            }
            limit = count * 2 / 3;
        }
    }

    fn draw_chart(
        &self,
        workspace: &Workspace,
        outline: Outline,
        structure: Structure,
        (roots, folding): (Vec<EntryId>, Folding),
    ) -> Drawing {
        let chart = Chart::new(&structure, &folding, &roots, most_rails(chart_width(workspace.look)));
        let end = |count: usize| chart.leaves().nth(count).unwrap_or(chart.rows.len());
        let (picture, is_cut) = if self.boxes {
            let width = workspace.look.width;
            let (diagram, _) =
                self.limited(&|count| Diagram::of_chart(&outline, &structure, &chart, 0..end(count), width));
            let is_cut = end(diagram.blocks.len()) < chart.rows.len();
            (Picture::Boxes(diagram, None), is_cut)
        } else {
            let end = end(self.limit.map_or(usize::MAX, usize::from));
            let is_cut = end < chart.rows.len();
            (Picture::Chart(chart, end), is_cut)
        };
        Drawing::new(self.scene(outline, Some(structure), picture), folding.level, is_cut)
    }

    fn draw_nodes(
        &self,
        workspace: &Workspace,
        outline: Outline,
        structure: Option<Structure>,
    ) -> Result<Drawing, CommandError> {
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
            most_boxes: DEFAULT_LIMIT,
            shows_control: !self.no_control,
            is_compact: self.compact,
            width: workspace.look.width,
        };
        let shapes = workspace.shapes()?;
        let (diagram, is_cut) = self.limited(&|most_boxes| {
            let view = View { most_boxes, ..view.clone() };
            Diagram::new(&outline, structure.as_ref(), &view, &|port| Some(shapes.named_shape(port)))
        });
        let function = outline.graph().body(body).name().map(Into::into);
        let picture = Picture::Boxes(diagram, matches!(subject, Entry::Node(_)).then_some(focus));
        let mut drawing = Drawing::new(self.scene(outline, structure, picture), Level::All, is_cut);
        drawing.function = function;
        Ok(drawing)
    }
}

impl Command for Draw {
    type Report = Drawing;

    fn run(self, workspace: &mut Workspace) -> Result<Drawing, CommandError> {
        let outline = Outline::new(workspace.model()?.clone());
        let may_chart = self.may_chart(workspace)?;
        if !may_chart && self.overlay.is_none() && outline.graph().len() > MOST_NODES_LABELLED {
            return self.draw_nodes(workspace, outline, None);
        }
        let structure = Structure::new(workspace.shapes()?);
        let charted = may_chart.then(|| self.folding(workspace, &outline, &structure)).transpose()?;
        match charted.filter(|(_, folding)| folding.level != Level::All) {
            Some(charted) => Ok(self.draw_chart(workspace, outline, structure, charted)),
            None => self.draw_nodes(workspace, outline, Some(structure)),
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
