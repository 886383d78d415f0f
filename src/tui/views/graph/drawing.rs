//! The diagram pane. It keeps one layout for as long as it can, so that walking only scrolls.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::Context;
use crate::graph::{Entry, Port};
use crate::layout::{Area, Canvas, Diagram, Heading, OpenScopes, View};
use crate::task::Task;
use crate::tui::job::{Background, Job};
use crate::tui::paint;

const MOST_BOXES: usize = 140;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Style {
    pub hides_control: bool,
    pub is_compact: bool,
}

#[derive(Default)]
pub(super) struct Drawing {
    pub style: Style,
    diagram: Diagram,
    /// What `diagram` shows, and what it should.
    shown: Option<View>,
    wanted: Option<View>,
    job: Job<(View, usize), Diagram>,
    /// The box that stands for the cursor.
    focus: Option<Entry>,
    /// The box that was last scrolled into view.
    followed: Option<Entry>,
    window: Area,
}

/// Moves a window along one axis so that it shows a stretch with a margin, or centres a distant one.
fn follow(start: i32, size: i32, (at, len): (i32, i32), margin: i32) -> i32 {
    let margin = margin.min((size - len) / 2);
    if at + len < start - size / 2 || at > start + size + size / 2 {
        return at + (len - size) / 2;
    }
    start.max(at + len + margin - size).min(at - margin)
}

impl Drawing {
    pub fn job(&mut self) -> &mut dyn Background {
        &mut self.job
    }

    pub fn is_busy(&self) -> bool {
        self.job.is_running()
    }

    pub fn is_behind(&self) -> bool {
        self.is_busy() && self.shown != self.wanted
    }

    pub fn pending(&self) -> &[Port] {
        &self.diagram.pending
    }

    fn block(&self) -> Option<usize> {
        self.diagram.find(self.focus?)
    }

    /// About how many rows of boxes are in view.
    pub fn boxes_high(&self) -> usize {
        (self.window.height / if self.style.is_compact { 2 } else { 4 }) as usize
    }

    /// Takes in a finished layout, placed so that the selection stays where it is on the screen.
    pub fn receive(&mut self) -> bool {
        let Some(((view, _), diagram)) = self.job.poll() else { return false };
        let place =
            |diagram: &Diagram, entry: Option<Entry>| Some(diagram.blocks[diagram.find(entry?)?].area);
        let before = place(&self.diagram, self.focus).or(place(&self.diagram, self.followed));
        if let Some(after) = place(&diagram, self.focus).or(place(&diagram, Some(view.focus))) {
            let Area { x, y, width, height } = self.window;
            let (column, line) =
                before.map_or((width / 2, height / 2 - 1), |area| (area.centre() - x, area.y - y));
            (self.window.x, self.window.y) = (after.centre() - column, after.y - line);
        }
        if self.shown.as_ref() != Some(&view) {
            self.followed = None;
        }
        (self.diagram, self.shown) = (diagram, Some(view));
        true
    }

    pub fn request(
        &mut self,
        context: &Context,
        cursor: Entry,
        open: &Arc<OpenScopes>,
        pane: Rect,
        revision: usize,
    ) {
        if (self.window.width, self.window.height) == (0, 0) {
            (self.window.width, self.window.height) = (pane.width.into(), pane.height.into());
        }
        self.focus = context.analysis.outline.box_for(cursor, open);
        let Some(focus) = self.focus else { return };
        let mut view = View {
            focus,
            open: open.clone(),
            within: None,
            depth: None,
            most_boxes: MOST_BOXES,
            shows_control: !self.style.hides_control,
            is_compact: self.style.is_compact,
            width: pane.width.into(),
        };
        let lookahead = self.boxes_high().clamp(2, 24);
        if let Some(shown) = &self.shown
            && *shown == (View { focus: shown.focus, ..view.clone() })
            && self.block().is_some_and(|block| !self.diagram.ends_near(block, lookahead))
        {
            view.focus = shown.focus;
        }
        self.job.want(&(view.clone(), revision), || {
            let context = context.clone();
            let view = view.clone();
            move |_: &Task| {
                Diagram::new(&context.analysis.outline, &view, &|port| context.shapes.cached_shape(port))
            }
        });
        self.wanted = Some(view);
    }

    /// The box that is up to `steps` steps away.
    pub fn walk(&self, heading: Heading, steps: usize) -> Option<Entry> {
        let path = std::iter::successors(self.block(), |&block| self.diagram.step(block, heading));
        Some(self.diagram.blocks[path.skip(1).take(steps).last()?].entry)
    }

    pub fn pan(&mut self, (columns, lines): (i32, i32)) {
        (self.window.x, self.window.y) = (self.window.x + columns, self.window.y + lines);
    }

    pub fn nudge(&mut self, heading: Heading) {
        self.pan(match heading {
            Heading::Up => (0, -4),
            Heading::Down => (0, 4),
            Heading::Left => (-12, 0),
            Heading::Right => (12, 0),
        });
    }

    pub fn entry_at(&self, (column, line): (u16, u16)) -> Option<Entry> {
        let x = self.window.x + i32::from(column);
        let y = self.window.y + i32::from(line);
        self.diagram.blocks.iter().find(|block| block.area.contains(x, y)).map(|block| block.entry)
    }

    fn scroll(&mut self, area: Rect) {
        let width = i32::from(area.width);
        let height = i32::from(area.height);
        let is_resized = (self.window.width, self.window.height) != (width, height);
        let Area { mut x, mut y, .. } = self.window;
        if let Some(block) = self.block().filter(|_| is_resized || self.followed != self.focus) {
            let block = self.diagram.blocks[block].area;
            y = follow(y, height, (block.y, block.height), height / 3);
            // As much as fits of what is beside the selection, and the selection in any case.
            let beside = self
                .diagram
                .blocks
                .iter()
                .map(|block| block.area)
                .filter(|other| (y..y + height).contains(&other.y));
            let (left, right) = beside.fold((block.x, block.x), |(left, right), other| {
                (left.min(other.x), right.max(other.x + other.width))
            });
            x = match right - left <= width {
                true => follow(x, width, (left, right - left), 2),
                false => x.clamp(left, right - width),
            };
            x = follow(x, width, (block.x, block.width), 6);
            self.followed = self.focus;
        }
        let within = |start: i32, spare: i32| if spare <= 0 { spare / 2 } else { start.clamp(0, spare) };
        self.window = Area {
            x: within(x, self.diagram.width - width),
            y: within(y, self.diagram.height - height),
            width,
            height,
        };
    }

    /// Gives a note on what is not shown.
    pub fn draw(
        &mut self,
        context: &Context,
        cursor: Entry,
        area: Rect,
        buffer: &mut Buffer,
        has_focus: bool,
    ) -> String {
        self.scroll(area);
        let outline = &context.analysis.outline;
        let is_selected = |entry| Some(entry) == self.focus || outline.holds(cursor, entry);
        let fault = |entry| context.faults.mark(entry);
        let canvas = Canvas::paint(&self.diagram, self.window, &is_selected, &fault);
        for (row, y) in canvas.rows().zip(area.y..) {
            for (cell, x) in row.iter().zip(area.x..) {
                let Some(glyph) = cell.glyph.filter(|&glyph| glyph != '\0') else { continue };
                let mut style = paint::style(cell.tone);
                style = if cell.is_lit { style.bold() } else { style };
                style = if cell.is_cursor && has_focus { style.reversed() } else { style };
                buffer[(x, y)].set_char(glyph).set_style(style);
            }
        }
        let Area { x, y, width, height } = self.window;
        let in_rows = || {
            self.diagram
                .blocks
                .iter()
                .map(|block| block.area)
                .filter(|area| (y..y + height).contains(&area.y))
        };
        let notes = [
            (self.style.hides_control, "control edges hidden"),
            (in_rows().any(|area| area.x < x), "← more"),
            (in_rows().any(|area| area.x + area.width > x + width), "more →"),
        ];
        notes.iter().filter(|note| note.0).map(|note| note.1).collect::<Vec<_>>().join("  ")
    }
}
