//! A chart or a diagram as a command's result.

use std::sync::Arc;

use serde::Serialize;

use crate::graph::Entry;
use crate::layout::{
    Area, Canvas, Chart, Diagram, Level, Marking, Outline, Overlay, Profile, RowKind, Sheet, Stroke,
    Structure, Subject, Widths, ascii_for,
};
use crate::report::{Report, Text, Tone, counted, thousands};

/// Lines are painted in bands, so that memory does not grow with the picture's area.
const BAND_HEIGHT: i32 = 64;
/// A chart's width in a file or a pipe.
const CHART_WIDTH: usize = 120;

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

#[derive(Debug)]
pub(super) enum Picture {
    /// With how many of its rows are shown.
    Chart(Chart, usize),
    /// With the box that was asked for.
    Boxes(Diagram, Option<Entry>),
}

/// A picture, and what it was made from.
#[derive(Debug)]
pub(super) struct Scene {
    pub outline: Outline,
    pub structure: Option<Structure>,
    pub picture: Picture,
    pub overlay: Option<Overlay>,
    /// Whether colours go by that overlay.
    pub is_coloured: bool,
}

/// A picture of a model. Its JSON lists the boxes or rows, and the edges.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Drawing {
    pub(super) function: Option<String>,
    level: Level,
    boxes: Vec<DrawnBox>,
    edges: Vec<DrawnEdge>,
    /// Whether it stops short of the whole.
    truncated: bool,
    #[serde(skip)]
    scene: Option<Arc<Scene>>,
}

impl Drawing {
    pub(super) fn new(scene: Scene, level: Level, truncated: bool) -> Self {
        let mut drawing = Self { level, truncated, ..Self::default() };
        match (&scene.picture, &scene.structure) {
            (Picture::Boxes(diagram, _), _) => drawing.list_boxes(&scene, diagram),
            (Picture::Chart(chart, count), Some(structure)) => drawing.list_rows(structure, chart, *count),
            (Picture::Chart(..), None) => {}
        }
        Self { scene: Some(scene.into()), ..drawing }
    }

    fn list_boxes(&mut self, scene: &Scene, diagram: &Diagram) {
        let name = |block: usize| match diagram.blocks[block].subject {
            Subject::Graph(entry) => scene.outline.path(entry).to_owned(),
            Subject::Chart(item) => scene.structure.as_ref().map(|own| own.name(item)).unwrap_or_default(),
        };
        self.boxes.extend(diagram.blocks.iter().enumerate().map(|(at, block)| DrawnBox {
            name: name(at),
            title: block.caption.title.clone(),
            hidden_inputs: block.hidden[0],
            hidden_outputs: block.hidden[1],
        }));
        self.edges.extend(diagram.wires.iter().map(|wire| {
            let (from, to) =
                if wire.stroke == Stroke::Back { (wire.lower, wire.upper) } else { (wire.upper, wire.lower) };
            DrawnEdge { from: name(from), to: name(to), kind: wire.stroke }
        }));
    }

    fn list_rows(&mut self, structure: &Structure, chart: &Chart, count: usize) {
        let name = |row: usize| structure.name(chart.rows[row].item);
        for row in (0..count).filter(|&row| chart.rows[row].kind == RowKind::Leaf) {
            let hidden = |is_input| chart.neighbours(row, is_input).filter(|&other| other >= count).count();
            self.boxes.push(DrawnBox {
                name: name(row),
                title: structure.label(chart.rows[row].item),
                hidden_inputs: hidden(true),
                hidden_outputs: hidden(false),
            });
            let sources = chart.neighbours(row, true).filter(|&source| source < count);
            self.edges.extend(sources.map(|from| DrawnEdge {
                from: name(from),
                to: name(row),
                kind: Stroke::Data,
            }));
        }
    }
}

fn write_canvas(out: &mut Text, canvas: &Canvas) {
    let is_ascii = out.look.ascii;
    for row in canvas.rows() {
        let used = row.iter().rposition(|cell| cell.glyph.is_some()).map_or(0, |last| last + 1);
        for run in row[..used].chunk_by(|a, b| a.tone == b.tone) {
            let glyphs = run.iter().map(|cell| cell.glyph.unwrap_or(' ')).filter(|&glyph| glyph != '\0');
            let text: String = glyphs.map(|glyph| if is_ascii { ascii_for(glyph) } else { glyph }).collect();
            out.put(run[0].tone, text);
        }
        out.end();
    }
}

fn write_bands(out: &mut Text, width: i32, height: i32, paint: &dyn Fn(Area) -> Canvas) {
    for y in (0..height).step_by(BAND_HEIGHT as usize) {
        if !out.is_closed() {
            write_canvas(out, &paint(Area { x: 0, y, width, height: BAND_HEIGHT.min(height - y) }));
        }
    }
}

impl Scene {
    fn write(&self, out: &mut Text) {
        let overlay = self.overlay.as_ref();
        let most = overlay.map_or(0, |overlay| match &self.picture {
            Picture::Chart(chart, _) => Profile::new(chart, overlay).most,
            Picture::Boxes(diagram, _) => diagram.most(overlay),
        });
        let marking = Marking { overlay, most, is_coloured: self.is_coloured, ..Marking::NONE };
        match (&self.picture, &self.structure) {
            (Picture::Boxes(diagram, marked), _) => {
                let is_marked = |subject| Some(subject) == marked.map(Subject::Graph);
                // A reading stands to the right of its box.
                let width = diagram.width + if self.is_coloured { 16 } else { 0 };
                write_bands(out, width, diagram.height, &|band| {
                    Canvas::paint(diagram, band, &is_marked, &marking)
                });
            }
            (Picture::Chart(chart, count), Some(structure)) => {
                let widths = Widths::new(&self.outline, structure);
                let sheet =
                    Sheet { outline: &self.outline, structure, chart, widths, marking, selected: None };
                let width = chart_width(out.look) as i32;
                write_canvas(out, &sheet.heading(width));
                write_bands(out, width, *count as i32, &|band| sheet.paint(band));
            }
            (Picture::Chart(..), None) => {}
        }
        if let Some(overlay) = overlay.filter(|_| self.is_coloured) {
            out.put(Tone::Strong, overlay.title);
            for (tone, text) in overlay.scale.legend(most) {
                out.put(tone, format_args!("  {}", text.replace('█', out.glyph("█", "#"))));
            }
            out.end();
        }
    }
}

pub(super) fn chart_width(look: crate::report::Look) -> usize {
    if look.is_screen { look.width } else { CHART_WIDTH }
}

impl Report for Drawing {
    fn text(&self, out: &mut Text) {
        let Some(scene) = self.scene.as_ref().filter(|_| !self.boxes.is_empty()) else {
            return out.line(Tone::Plain, "There are no nodes to draw.");
        };
        if let Some(function) = &self.function {
            out.put(Tone::Dim, "Function ").line(Tone::Scope, function);
        }
        scene.write(out);
        if self.truncated {
            let count = thousands(self.boxes.len());
            let advice = "Name a scope or a node, or raise --limit.";
            out.line(Tone::Dim, format_args!("Stopped at {count} boxes. {advice}"));
        }
        let hidden = scene.structure.as_ref().map_or(0, |structure| structure.hidden_nodes);
        if hidden > 0 && self.level != Level::All {
            let hidden = counted(hidden, "node");
            out.line(
                Tone::Dim,
                format_args!("Left out: {hidden} of weights and plumbing; --level all draws them."),
            );
        }
    }
}
