//! Paints the rows of a chart: rails, frames, names, labels, shapes and figures.

use unicode_width::UnicodeWidthStr;

use super::canvas::{Cell, DOWN, LEFT, RIGHT, UP, line_glyph};
use super::caption::{cut, shorten_path};
use super::listing::Row;
use super::rails::Crossing;
use super::{
    Area, Canvas, Chart, Item, Marking, Measure, Outline, RowKind, Scale, Structure, shorten, tone_of,
};
use crate::anatomy::LayerKind;
use crate::report::{Tone, bar, thousands};

/// Frames deeper than this are drawn where this one is.
const DEEPEST_INDENT: usize = 5;
/// The columns at the right that are kept for the sides of frames.
const RIGHT_SIDES: i32 = 3;
/// Room is kept for this many rails, so that opening a plain block moves nothing.
const FEWEST_LANES: usize = 2;
/// How many rows are looked at to learn how wide a column should be.
const MOST_MEASURED: usize = 300;
const MOST_FAR_NAMED: usize = 2;
const FIGURE_WIDTH: i32 = 7;
const VERDICT_WIDTH: i32 = 10;

/// How many rails fit beside rows that are this wide in all.
pub(crate) fn most_rails(width: usize) -> usize {
    (width / 7).clamp(3, 16)
}

/// The widths that the names and the shapes of a model would like, whatever is open.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Widths {
    name: usize,
    label: usize,
    shape: usize,
}

impl Widths {
    pub fn new(outline: &Outline, structure: &Structure) -> Self {
        let step = structure.entries.len().div_ceil(MOST_MEASURED).max(1);
        let entries = structure.anatomy.rows().iter().chain(structure.entries.iter().step_by(step));
        let mut widths = Self { name: 18, label: 20, shape: "output".len() };
        for item in entries.map(|&id| Item::Entry(id)) {
            widths.name = widths.name.max(structure.name(item).width() + 2);
            widths.label = widths.label.max(structure.label(item).width());
            widths.shape = widths.shape.max(structure.shape_label(outline, item, 26).width());
        }
        widths
    }
}

/// Where each column starts. One that has no room has no width.
struct Columns {
    /// The distance between rails.
    pitch: i32,
    name: i32,
    label: i32,
    shape: i32,
    /// The measures that are always listed, each with where it ends.
    measures: Vec<(Measure, i32)>,
    /// Where the shapes end, and where the overlay's figure does.
    shape_end: i32,
    figure_end: i32,
    bar_width: i32,
    width: i32,
}

/// A chart, and all that is needed to paint it.
pub(crate) struct Sheet<'a> {
    pub outline: &'a Outline,
    pub structure: &'a Structure,
    pub chart: &'a Chart,
    pub widths: Widths,
    pub marking: Marking<'a>,
    pub selected: Option<usize>,
}

impl Sheet<'_> {
    fn columns(&self, width: i32) -> Columns {
        let lanes = self.chart.rails.lane_count().max(FEWEST_LANES) as i32;
        let pitch = if 2 * lanes <= width / 7 { 2 } else { 1 };
        let name = 1 + (lanes - 1) * pitch + 2;
        let overlay = self.marking.overlay;
        let is_verdict = overlay.is_some_and(|overlay| matches!(overlay.scale, Scale::Verdicts(_)));
        let is_empty = overlay.is_none_or(|overlay| overlay.total == Default::default());
        let figure_width =
            FIGURE_WIDTH + 2 * i32::from(overlay.is_some_and(|overlay| overlay.total.is_partial));
        let (figure_width, bar_width) = match width {
            _ if is_empty && !self.marking.is_coloured => (0, 0),
            _ if is_verdict => (VERDICT_WIDTH, 0),
            ..56 => (figure_width, 0),
            56..100 => (figure_width, 4),
            _ => (figure_width, width / 16),
        };
        let mut measures = Vec::new();
        let is_listed = |measure: &Measure| {
            overlay.is_none_or(|overlay| overlay.title != measure.title())
                && measure.total(&self.structure.anatomy) != Default::default()
        };
        let listed = [Measure::Parameters, Measure::Macs].into_iter().find(is_listed).filter(|_| width >= 96);
        let figures_width = (figure_width + 1) + (bar_width + 1) + listed.map_or(0, |_| FIGURE_WIDTH + 1);
        let room = width - RIGHT_SIDES - name - figures_width;
        let shape_width = if width < 56 { 0 } else { (self.widths.shape as i32).min(room / 3) };
        let text_width = (room - shape_width - 2).max(0);
        // What labels leave over goes to the names inside frames.
        let wanted = (self.widths.name as i32).max((text_width - self.widths.label as i32).min(32));
        let name_width = wanted.min(text_width * 9 / 20).min(44);
        let label_width = (text_width - name_width - 1).min((self.widths.label as i32).max(56));
        let shape = name + name_width + 1 + label_width + 2;
        let mut end = shape + shape_width;
        if let Some(measure) = listed {
            end += FIGURE_WIDTH + 1;
            measures.push((measure, end));
        }
        let figure_end = end + figure_width + 1;
        Columns {
            pitch,
            name,
            label: name + name_width + 1,
            shape,
            measures,
            shape_end: shape + shape_width,
            figure_end,
            bar_width,
            width: (figure_end + 1 + bar_width + RIGHT_SIDES).min(width),
        }
    }

    /// The names of the columns, on one line.
    pub fn heading(&self, width: i32) -> Canvas {
        let columns = self.columns(width);
        let mut canvas = Canvas::new(Area { width, height: 1, ..Area::default() });
        let ink = Cell::of(Tone::Dim);
        if columns.shape_end > columns.shape {
            canvas.text(columns.shape, 0, "output", ink);
        }
        let overlay = self.marking.overlay.filter(|_| columns.figure_end > columns.shape_end + FIGURE_WIDTH);
        let overlay = overlay.filter(|own| self.marking.is_coloured || own.total != Default::default());
        let measures = columns.measures.iter().map(|&(measure, end)| (measure.title(), end));
        for (title, end) in measures.chain(overlay.map(|overlay| (overlay.title, columns.figure_end))) {
            canvas.text(end - title.width() as i32, 0, title, ink);
        }
        canvas
    }

    /// The rows that a window shows.
    pub fn paint(&self, window: Area) -> Canvas {
        let columns = self.columns(window.width);
        let mut canvas = Canvas::new(window);
        for row in (window.y as usize..self.chart.rows.len()).take(window.height as usize) {
            self.rails(&mut canvas, &columns, row);
            self.frames(&mut canvas, &columns, row);
            match self.chart.rows[row].kind {
                RowKind::Foot => self.foot(&mut canvas, &columns, row),
                _ => {
                    self.words(&mut canvas, &columns, row);
                    self.figures(&mut canvas, &columns, row);
                }
            }
            if self.selected == Some(row) {
                canvas.mark_cursor(self.start(&columns, row) - 1..columns.figure_end + 1, row as i32);
            }
        }
        canvas
    }

    fn is_faded(&self, row: usize) -> bool {
        self.marking.is_faded(self.chart.rows[row].item)
    }

    /// The colour of a row's own mark and label.
    fn tone(&self, row: usize) -> Tone {
        let item = self.chart.rows[row].item;
        self.marking.tone(item, || tone_of(self.structure.category(item)))
    }

    fn sign(&self, item: Item) -> char {
        let anatomy = &self.structure.anatomy;
        let last = self.structure.ends(item)[1];
        let layer = anatomy.layer(last);
        match item {
            _ if layer.kind == LayerKind::Input => '○',
            _ if layer.kind == LayerKind::Aside => '·',
            _ if self.structure.is_state(item) => '↻',
            Item::Op(op) if self.structure.ops.of(last).next_back() != Some(op) => '●',
            Item::Entry(id) if anatomy.entry(id).has_result => '◆',
            _ if !layer.results.is_empty() => '◆',
            Item::Copies(_) => '≡',
            Item::Entry(id) if anatomy.entry(id).repeat() > 1 => '≡',
            _ => '●',
        }
    }

    fn rails(&self, canvas: &mut Canvas, columns: &Columns, row: usize) {
        let rails = &self.chart.rails;
        let crossings: Vec<_> = (0..rails.lane_count()).map(|lane| rails.crossing(row, lane)).collect();
        let is_joined = |crossing: &Crossing| crossing.feeds || crossing.is_stop;
        let first = crossings.iter().position(is_joined).unwrap_or(0);
        let last = crossings.iter().rposition(is_joined).unwrap_or(0);
        // The selection's own edges are lit, from end to end.
        let is_lit = |source: usize| {
            let feeds = |selected| {
                selected >= row && rails.has_edge(source, selected) && !rails.is_far(source, selected)
            };
            self.selected.is_some_and(|selected| selected == source || feeds(selected))
        };
        let is_lit_across = self.selected == Some(row)
            || crossings
                .iter()
                .any(|own| own.feeds && own.source == self.selected && self.selected.is_some());
        let ink = |is_lit, is_faded: bool| match (is_lit, self.marking.trace) {
            (true, _) => Cell { is_lit, ..Cell::of(Tone::Type) },
            (_, Some(_)) if !is_faded => Cell::of(Tone::Plain),
            _ => Cell::of(Tone::Dim),
        };
        let across = ink(is_lit_across, self.is_faded(row));
        let y = row as i32;
        for (lane, crossing) in crossings.iter().enumerate() {
            let x = 1 + lane as i32 * columns.pitch;
            if (first..last).contains(&lane) {
                (x..x + columns.pitch).for_each(|x| canvas.put(x, y, '─', across));
            }
            if crossing.is_stop {
                canvas.put(x, y, self.sign(self.chart.rows[row].item), Cell::of(self.tone(row)));
            } else if let Some(source) = crossing.source {
                // With no room between rails, a level line shows only by passing over them.
                if columns.pitch == 1 && !crossing.feeds && (first..last).contains(&lane) {
                    continue;
                }
                let arms = [
                    (crossing.continues, DOWN),
                    (crossing.feeds && lane > first, LEFT),
                    (crossing.feeds && lane < last, RIGHT),
                ];
                let arms = arms.iter().filter(|arm| arm.0).fold(UP, |all, arm| all | arm.1);
                canvas.put(x, y, line_glyph(arms), ink(is_lit(source), self.is_faded(source)));
            }
        }
    }

    /// The columns of the sides of a frame that is inside this many others.
    fn sides(columns: &Columns, depth: usize) -> [i32; 2] {
        [
            columns.name + 2 * depth.min(DEEPEST_INDENT) as i32,
            columns.width - 1 - (depth as i32).min(RIGHT_SIDES - 1),
        ]
    }

    fn frames(&self, canvas: &mut Canvas, columns: &Columns, row: usize) {
        let ink = |row: usize| match self.chart.rows[row].item {
            Item::Loop(_) if !self.is_faded(row) => Cell::of(Tone::Warning),
            _ => Cell::of(Tone::Dim),
        };
        let y = row as i32;
        let depth = self.chart.frames(row).count();
        for (top, depth) in self.chart.frames(row).zip((0..depth).rev()) {
            Self::sides(columns, depth).into_iter().for_each(|x| canvas.put(x, y, '│', ink(top)));
        }
        let upright = match self.chart.rows[row].kind {
            RowKind::Leaf => return,
            RowKind::Top => DOWN,
            RowKind::Foot => UP,
        };
        let [left, right] = Self::sides(columns, depth);
        (left..right).for_each(|x| canvas.put(x, y, '─', ink(row)));
        canvas.put(left, y, line_glyph(upright | RIGHT), ink(row));
        canvas.put(right, y, line_glyph(upright | LEFT), ink(row));
    }

    /// A loop's foot says what each variable becomes.
    fn foot(&self, canvas: &mut Canvas, columns: &Columns, row: usize) {
        let Item::Loop(id) = self.chart.rows[row].item else { return };
        let name = |op| {
            let own = self
                .structure
                .as_layer(self.chart.rows[self.chart.row_of(self.structure, Item::Op(op))?].item);
            let name =
                own.map_or(self.structure.op_name(op), |layer| &self.structure.anatomy.layer(layer).name);
            name.rsplit('/').next()
        };
        let states = self.structure.ops.get_loop(id).states.iter().take(MOST_MEASURED);
        let fed = states.filter_map(|state| {
            Some(format!("{} ← {}", name(state.op)?, name(state.next.filter(|&next| next != state.op)?)?))
        });
        let fed = fed.take(8).collect::<Vec<_>>().join(", ");
        let [left, right] = Self::sides(columns, self.chart.frames(row).count());
        if !fed.is_empty() {
            let text = cut(&format!("↻ {fed}"), (right - left - 4).max(0) as usize);
            canvas.text(left + 1, row as i32, &format!(" {text} "), Cell::of(Tone::Warning));
        }
    }

    /// What a row's rails leave out.
    fn far_note(&self, row: usize) -> String {
        let rails = &self.chart.rails;
        let mut far = rails.neighbours(row, true).filter(|&source| rails.is_far(source, row));
        let name = |source| shorten(&self.chart.name(self.structure, source), 16);
        let named: Vec<_> = far.by_ref().take(MOST_FAR_NAMED + 1).map(name).collect();
        let sources = match named.len() {
            0 => None,
            1..=MOST_FAR_NAMED => Some(format!("← {}", named.join(", "))),
            count => Some(format!("← {} more", thousands(count + far.count()))),
        };
        let consumers = Some(rails.far_consumers(row)).filter(|&count| count > 0);
        let consumers = consumers.map(|count| format!("→ {} more", thousands(count)));
        sources.into_iter().chain(consumers).collect::<Vec<_>>().join(" ")
    }

    /// Writes on a row. On a frame's top it keeps the line a space away.
    fn write(&self, canvas: &mut Canvas, x: i32, row: usize, text: &str, ink: Cell) -> i32 {
        if text.is_empty() {
            return x;
        }
        let ink = if self.is_faded(row) { Cell::of(Tone::Dim) } else { ink };
        let end = canvas.text(x, row as i32, text, ink);
        if self.chart.rows[row].kind == RowKind::Top {
            canvas.clear_rule(x - 1, row as i32);
            canvas.clear_rule(end, row as i32);
        }
        end
    }

    /// The column at which a row's text starts.
    fn start(&self, columns: &Columns, row: usize) -> i32 {
        match self.chart.frames(row).count() {
            depth if self.chart.rows[row].kind == RowKind::Top => Self::sides(columns, depth)[0] + 2,
            0 => columns.name,
            depth => Self::sides(columns, depth - 1)[0] + 2,
        }
    }

    fn words(&self, canvas: &mut Canvas, columns: &Columns, row: usize) {
        let structure = self.structure;
        let Row { item, kind, .. } = self.chart.rows[row];
        let mut x = self.start(columns, row);
        if kind == RowKind::Leaf {
            self.write(canvas, x, row, if structure.opens(item) { "▸" } else { "" }, Cell::of(Tone::Dim));
            x += 2;
        }
        let fault = (self.marking.fault)(item.into());
        if let Some((tone, sign)) = fault.map(super::severity_mark) {
            x = self.write(canvas, x, row, sign, Cell::of(tone)) + 1;
        }
        // A deep row's name pushes its label along rather than vanish.
        let name_end = (columns.label - 1).max(x + 8).min(columns.shape - 2);
        let name = shorten_path(&self.chart.name(structure, row), (name_end - x).max(0) as usize);
        let tone = if kind == RowKind::Top { Tone::Strong } else { Tone::Plain };
        let x = self.write(canvas, x, row, &name, Cell::of(tone));
        let x = columns.label.max(x + 1);

        let room = (columns.shape - 1 - x).max(0) as usize;
        let label = self.label(item);
        let note = self.far_note(row);
        let note = cut(&note, (room / 2).max(room.saturating_sub(label.width() + 1)));
        let label = cut(&label, room.saturating_sub(if note.is_empty() { 0 } else { note.width() + 1 }));
        let x = self.write(canvas, x, row, &label, Cell::of(self.tone(row)));
        self.write(canvas, x + 1, row, &note, Cell::of(Tone::Strong));

        let room = (columns.shape_end - columns.shape) as usize;
        let shape = shorten(&structure.shape_label(self.outline, item, room), room);
        self.write(canvas, columns.shape, row, &shape, Cell::of(Tone::Type));
    }

    /// An op is labelled as its box would be, with the weights and constants that it reads.
    fn label(&self, item: Item) -> String {
        let label = self.structure.label(item);
        match item {
            Item::Op(op) => {
                format!("{label} {}", self.outline.weights_label(self.structure.node(op))).trim_end().into()
            }
            _ => label,
        }
    }

    fn figures(&self, canvas: &mut Canvas, columns: &Columns, row: usize) {
        let Row { item, kind, .. } = self.chart.rows[row];
        let plain = if kind == RowKind::Top { Tone::Dim } else { Tone::Plain };
        for &(measure, end) in &columns.measures {
            let text =
                measure.scale().text(measure.read(&self.structure.anatomy, self.structure.totals(item)));
            self.write(canvas, end - text.width() as i32, row, &text, Cell::of(plain));
        }
        let Some(overlay) = self.marking.overlay else { return };
        let reading = overlay.read(item);
        let heat = self.marking.heat(item);
        let text = overlay.scale.text(reading);
        let tone = heat.filter(|_| kind == RowKind::Leaf).unwrap_or(plain);
        self.write(canvas, columns.figure_end - text.width() as i32, row, &text, Cell::of(tone));
        let (text, tone) = match kind {
            _ if columns.bar_width == 0 => return,
            RowKind::Top => (overlay.scale.share(reading, overlay.total).unwrap_or_default(), Tone::Dim),
            _ => (
                bar(reading.amount, self.marking.most, columns.bar_width as usize, false),
                heat.unwrap_or(Tone::Op),
            ),
        };
        self.write(canvas, columns.figure_end + 1, row, &text, Cell::of(tone));
    }
}
