//! Paints a part of a diagram into cells.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::diagram::{Block, Wire};
use super::{Area, Diagram, Marking, Stroke, Subject};
use crate::diagnostic::Severity;
use crate::report::{Tone, bar};

pub(super) const UP: u8 = 1;
pub(super) const DOWN: u8 = 2;
pub(super) const LEFT: u8 = 4;
pub(super) const RIGHT: u8 = 8;
/// By the set of directions in which wires leave a cell.
const THIN: [char; 16] = [' ', '│', '│', '│', '─', '╯', '╮', '┤', '─', '╰', '╭', '├', '─', '┴', '┬', '┼'];
const THICK: [char; 16] = [' ', '┃', '┃', '┃', '━', '┛', '┓', '┫', '━', '┗', '┏', '┣', '━', '┻', '┳', '╋'];

pub(super) fn line_glyph(arms: u8) -> char {
    THIN[usize::from(arms)]
}

/// The ASCII stand-in for a character that diagrams or the explorer draw with.
pub(crate) fn ascii_for(glyph: char) -> char {
    match glyph {
        '│' | '▏' => '|',
        '─' | '–' => '-',
        '━' | '⇒' => '=',
        '┃' | '┏' | '┓' | '┗' | '┛' | '█' | '▇' | '▉' | '▊' | '▋' => '#',
        '╎' | '▃' | '▄' | '▌' | '▍' => ':',
        '╌' | '·' | '░' | '▁' | '▂' | '▎' => '.',
        '▒' | '▅' | '▆' => '+',
        '▓' | '●' => '*',
        '○' => 'o',
        '◆' => '$',
        '≡' => '=',
        '↻' => '@',
        '▐' => '#',
        '▼' | '▾' | '↓' => 'v',
        '▲' | '↑' => '^',
        '▸' | '⟩' | '›' | '→' => '>',
        '⟨' | '‹' | '←' => '<',
        '×' | '✗' => 'x',
        '⚠' => '!',
        '✓' => '+',
        '…' => '~',
        '\u{2500}'..='\u{257f}' => '+',
        other => other,
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Cell {
    /// `None` where nothing is drawn, and `\0` in the second half of a wide character.
    pub glyph: Option<char>,
    pub tone: Tone,
    /// Whether it belongs to the selection or to one of its edges.
    pub is_lit: bool,
    /// Whether it is the selection's own text.
    pub is_cursor: bool,
    pub(super) arms: u8,
    pub(super) net: Option<(usize, Stroke)>,
}

impl Cell {
    pub(super) fn of(tone: Tone) -> Self {
        Self { tone, ..Self::default() }
    }
}

/// The cells of a window onto a diagram.
#[derive(Debug)]
pub(crate) struct Canvas {
    window: Area,
    cells: Vec<Cell>,
}

/// The colour and the sign of a severity.
pub(crate) fn severity_mark(severity: Severity) -> (Tone, &'static str) {
    if severity == Severity::Error { (Tone::Error, "✗") } else { (Tone::Warning, "⚠") }
}

impl Canvas {
    pub(super) fn new(window: Area) -> Self {
        Self { window, cells: vec![Cell::default(); (window.width * window.height).max(0) as usize] }
    }

    pub fn paint(
        diagram: &Diagram,
        window: Area,
        is_selected: &dyn Fn(Subject) -> bool,
        marking: &Marking,
    ) -> Self {
        let mut canvas = Self::new(window);
        let selected: Vec<_> = diagram.blocks.iter().map(|block| is_selected(block.subject)).collect();
        let is_alone = selected.iter().filter(|&&is| is).count() == 1;
        let is_in_view =
            |top: Area, foot: Area| top.y < window.y + window.height && foot.y + foot.height > window.y;
        let area = |block: usize| diagram.blocks[block].area;
        let wires: Vec<_> =
            diagram.wires.iter().filter(|wire| is_in_view(area(wire.upper), area(wire.lower))).collect();
        let blocks = || {
            std::iter::zip(&diagram.blocks, &selected).filter(|(block, _)| is_in_view(block.area, block.area))
        };
        for wire in &wires {
            canvas.wire(wire, is_alone && (selected[wire.upper] || selected[wire.lower]));
        }
        for (block, &is_selected) in blocks() {
            canvas.block(block, is_selected, is_selected && is_alone, marking);
        }
        for wire in &wires {
            canvas.ends(wire, area(wire.upper).height > 1, selected[wire.upper]);
        }
        for wire in &wires {
            let start = wire.points[0];
            let end = wire.points[wire.points.len() - 1];
            canvas.text_if_free(start.0 + 2, start.1, &wire.label, Tone::Type);
            canvas.text_if_free(end.0 + 1, end.1, &wire.note, Tone::Dim);
        }
        blocks().for_each(|(block, _)| canvas.reading(block, marking));
        canvas
    }

    /// Writes a box's reading beside it, with a bar if there is room.
    fn reading(&mut self, block: &Block, marking: &Marking) {
        const BAR_WIDTH: usize = 6;
        let Some((overlay, tone)) = marking.overlay.zip(marking.heat(block.subject)) else { return };
        let reading = overlay.read(block.subject);
        let Area { x, y, width, height } = block.area;
        let text = overlay.scale.text(reading);
        let (sign, bar) = match overlay.scale.verdict(reading) {
            Some(verdict) => (verdict.sign, String::new()),
            None => ("", bar(reading.amount, marking.most, BAR_WIDTH, false)),
        };
        let forms = [format!(" {text} {bar}"), format!(" {text}"), sign.into()];
        _ = forms.iter().any(|form| self.text_if_free(x + width, y + height / 2, form, tone));
    }

    pub fn rows(&self) -> impl Iterator<Item = &[Cell]> {
        self.cells.chunks(self.window.width.max(1) as usize)
    }

    fn cell(&mut self, x: i32, y: i32) -> Option<&mut Cell> {
        let Area { x: left, y: top, width, .. } = self.window;
        self.window.contains(x, y).then(|| &mut self.cells[((y - top) * width + x - left) as usize])
    }

    fn wire(&mut self, wire: &Wire, is_lit: bool) {
        let first = wire.points[0];
        let last = wire.points[wire.points.len() - 1];
        let Area { x: left, y: top, width, height } = self.window;
        // Ends reach into the boxes, so that every cell is visited with both of its arms.
        let mut points = wire.points.clone();
        points.insert(0, (first.0, first.1 - 1));
        points.push((last.0, last.1 + 1));
        points.dedup();
        let way = |from: (i32, i32), to: (i32, i32)| match (to.0.cmp(&from.0), to.1.cmp(&from.1)) {
            (_, std::cmp::Ordering::Less) => UP,
            (_, std::cmp::Ordering::Greater) => DOWN,
            (std::cmp::Ordering::Less, _) => LEFT,
            _ => RIGHT,
        };
        for pair in points.windows(2) {
            let (x0, y0) = pair[0].min(pair[1]);
            let (x1, y1) = pair[0].max(pair[1]);
            if x0 == x1 {
                ((y0 + 1).max(top)..y1.min(top + height))
                    .for_each(|y| self.arms(x0, y, UP | DOWN, wire, is_lit));
            } else {
                ((x0 + 1).max(left)..x1.min(left + width))
                    .for_each(|x| self.arms(x, y0, LEFT | RIGHT, wire, is_lit));
            }
        }
        for turn in points.windows(3) {
            self.arms(turn[1].0, turn[1].1, way(turn[1], turn[0]) | way(turn[1], turn[2]), wire, is_lit);
        }
    }

    fn arms(&mut self, x: i32, y: i32, arms: u8, wire: &Wire, is_lit: bool) {
        let Some(cell) = self.cell(x, y) else { return };
        let net = Some((wire.upper, wire.stroke));
        if cell.net != net {
            // Where wires only cross, the vertical one passes over, so that it is no junction.
            if cell.net.is_some() && arms == LEFT | RIGHT {
                return;
            }
            *cell = Cell { net, ..Cell::default() };
        }
        cell.arms |= arms;
        cell.is_lit |= is_lit;
        cell.glyph = Some(match (wire.stroke, THIN[usize::from(cell.arms)]) {
            (Stroke::Control, '│') => '╎',
            (Stroke::Control, '─') => '╌',
            (Stroke::Data | Stroke::Back, _) if cell.is_lit => THICK[usize::from(cell.arms)],
            (_, thin) => thin,
        });
        cell.tone = match wire.stroke {
            Stroke::Back => Tone::Warning,
            _ if cell.is_lit => Tone::Plain,
            Stroke::Data | Stroke::Control => Tone::Dim,
        };
    }

    /// Draws the arrowhead, and the joint with the upper box.
    fn ends(&mut self, wire: &Wire, is_full: bool, is_upper_selected: bool) {
        let start = wire.points[0];
        let end = wire.points[wire.points.len() - 1];
        let arrow =
            if wire.stroke == Stroke::Back { Some((start, '▲')) } else { is_full.then_some((end, '▼')) };
        if let Some(((x, y), glyph)) = arrow
            && let Some(cell) = self.cell(x, y)
        {
            cell.glyph = Some(glyph);
        }
        if let Some(cell) = self.cell(start.0, start.1 - 1).filter(|_| is_full && wire.stroke != Stroke::Back)
        {
            cell.glyph = Some(if is_upper_selected { '┳' } else { '┬' });
        }
    }

    /// Writes text, and gives the column after it.
    pub(super) fn text(&mut self, mut x: i32, y: i32, text: &str, style: Cell) -> i32 {
        for (glyph, width) in text.chars().map(|c| (c, c.width().unwrap_or(0) as i32)).filter(|c| c.1 > 0) {
            let is_whole = self.window.contains(x, y) && self.window.contains(x + width - 1, y);
            for part in 0..width {
                if let Some(cell) = self.cell(x + part, y) {
                    let glyph = if !is_whole {
                        ' '
                    } else if part == 0 {
                        glyph
                    } else {
                        '\0'
                    };
                    *cell = Cell { glyph: Some(glyph), ..style };
                }
            }
            x += width;
        }
        x
    }

    pub(super) fn put(&mut self, x: i32, y: i32, glyph: char, style: Cell) {
        if let Some(cell) = self.cell(x, y) {
            *cell = Cell { glyph: Some(glyph), ..style };
        }
    }

    /// Makes a stretch of a line the cursor, in one colour.
    pub(super) fn mark_cursor(&mut self, columns: std::ops::Range<i32>, y: i32) {
        for x in columns {
            if let Some(cell) = self.cell(x, y) {
                *cell = Cell { glyph: cell.glyph.or(Some(' ')), is_cursor: true, ..Cell::default() };
            }
        }
    }

    /// Blanks a cell if it holds a level line.
    pub(super) fn clear_rule(&mut self, x: i32, y: i32) {
        if let Some(cell) = self.cell(x, y).filter(|cell| cell.glyph == Some('─')) {
            cell.glyph = Some(' ');
        }
    }

    /// Says whether there was room.
    fn text_if_free(&mut self, x: i32, y: i32, text: &str, tone: Tone) -> bool {
        let is_free =
            (x..x + text.width() as i32).all(|x| self.cell(x, y).is_none_or(|cell| cell.glyph.is_none()));
        if is_free {
            self.text(x, y, text, Cell::of(tone));
        }
        is_free
    }

    fn block(&mut self, block: &Block, is_lit: bool, is_cursor: bool, marking: &Marking) {
        let Area { x, y, width, height } = block.area;
        let is_faded = marking.is_faded(block.subject);
        let ink = |tone| Cell { is_lit, ..Cell::of(if is_faded { Tone::Dim } else { tone }) };
        let (tone, mark) = (marking.fault)(block.subject).map(severity_mark).unzip();
        let frame = ink(tone.unwrap_or(marking.tone(block.subject, || block.caption.tone)));
        let inner = width as usize - 2;
        let centred = |text: &str| {
            let spare = inner.saturating_sub(text.width());
            format!("{}{text}{}", " ".repeat(spare / 2), " ".repeat(spare - spare / 2))
        };
        if height == 1 {
            let text = format!("{}{}]", mark.unwrap_or("["), centred(&block.short_label()));
            self.text(x, y, &text, Cell { is_cursor, ..frame });
            return;
        }
        let line = if is_lit { THICK } else { THIN };
        let glyph = |arms: u8| line[usize::from(arms)].to_string();
        let rule = glyph(LEFT | RIGHT).repeat(inner);
        self.text(x, y, &format!("{}{rule}{}", glyph(DOWN | RIGHT), glyph(DOWN | LEFT)), frame);
        self.text(x, y + 2, &format!("{}{rule}{}", glyph(UP | RIGHT), glyph(UP | LEFT)), frame);
        self.text(x, y + 1, mark.unwrap_or(&glyph(UP | DOWN)), frame);
        let end = self.text(
            x + 1,
            y + 1,
            &centred(&block.caption.marked_name()),
            Cell { is_cursor, ..ink(Tone::Plain) },
        );
        self.text(end, y + 1, &glyph(UP | DOWN), frame);

        let title = if frame.tone == Tone::Dim { ink(Tone::Plain) } else { frame };
        let after = self.text(x + 1, y, &format!(" {} ", block.caption.title), title);
        if !block.caption.weights.is_empty() {
            self.text(after, y, &format!("{} ", block.caption.weights), ink(Tone::Dim));
        }
        for (side, y) in [y, y + 2].into_iter().enumerate() {
            let label = block.hidden_label(side);
            self.text(x + width - 2 - label.width() as i32, y, &label, ink(Tone::Strong));
        }
    }
}
