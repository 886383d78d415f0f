//! Boxes and wires. It keeps one layout for as long as it can, so that walking only scrolls.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::Context;
use crate::graph::{Entry, Port};
use crate::layout::{
    Area, Canvas, Chart, Diagram, Heading, LINES_PER_BOX, Marking, OpenScopes, Overlay, RowKind, Subject,
    View,
};
use crate::task::Task;
use crate::tui::job::{Background, Job};
use crate::tui::paint;

/// So many that most models are laid out whole, and nothing moves as they are walked.
const MOST_BOXES: usize = 500;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Style {
    pub hides_control: bool,
    pub is_compact: bool,
}

/// What a diagram is of.
#[derive(Debug, Clone, PartialEq)]
enum Source {
    Nodes(View),
    /// These rows of the chart with this revision.
    Rows(usize, Range<usize>),
}

#[derive(Default)]
pub(super) struct Drawing {
    pub style: Style,
    diagram: Diagram,
    /// What `diagram` shows, and what it should.
    shown: Option<Source>,
    wanted: Option<Source>,
    job: Job<(Source, usize), Diagram>,
    /// The box that stands for the cursor.
    focus: Option<Subject>,
    /// The box that was last scrolled into view.
    followed: Option<Subject>,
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

    /// The largest reading of any box.
    pub fn most(&self, overlay: &Overlay) -> u64 {
        self.diagram.most(overlay)
    }

    /// The box with the largest reading, or after one of them the next. Gives its rank too.
    pub fn largest(&self, overlay: &Overlay) -> Option<(Subject, usize)> {
        let blocks = &self.diagram.blocks;
        let ranked = (0..blocks.len()).map(|at| (Reverse(overlay.read(blocks[at].subject).amount), at));
        let mut ranked: Vec<_> = ranked.filter(|own| own.0.0 > 0).collect();
        ranked.sort_unstable();
        let rank = ranked
            .iter()
            .position(|own| Some(own.1) == self.block())
            .map_or(0, |rank| (rank + 1) % ranked.len());
        Some((blocks[ranked.get(rank)?.1].subject, rank))
    }

    /// Whether there is more than the window shows.
    pub fn is_scrolled(&self) -> bool {
        self.diagram.height > self.window.height
    }

    /// About how many rows of boxes are in view.
    pub fn boxes_high(&self) -> usize {
        self.window.height as usize / if self.style.is_compact { 2 } else { LINES_PER_BOX }
    }

    /// Takes in a finished layout, placed so that the selection stays where it is on the screen.
    pub fn receive(&mut self) -> bool {
        let Some(((view, _), diagram)) = self.job.poll() else { return false };
        let place =
            |diagram: &Diagram, entry: Option<Subject>| Some(diagram.blocks[diagram.find(entry?)?].area);
        let before = place(&self.diagram, self.focus).or(place(&self.diagram, self.followed));
        if let Some(after) = place(&diagram, self.focus) {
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

    /// Asks for boxes of a chart's rows. They are laid out a stretch at a time, and neighbouring stretches overlap.
    pub fn request_rows(
        &mut self,
        context: &Context,
        (chart, revision): (&Arc<Chart>, usize),
        row: usize,
        pane: Rect,
    ) {
        let Some(structure) = &context.structure else { return };
        (self.window.width, self.window.height) = (pane.width.into(), pane.height.into());
        let leaf = (row..chart.rows.len()).find(|&row| chart.rows[row].kind == RowKind::Leaf);
        self.focus = leaf.map(|row| chart.rows[row].item.into());
        let start = (row / MOST_BOXES * MOST_BOXES).saturating_sub(MOST_BOXES / 2);
        let rows = if chart.rows.len() <= 2 * MOST_BOXES {
            0..chart.rows.len()
        } else {
            start..chart.rows.len().min(start + 2 * MOST_BOXES)
        };
        let source = Source::Rows(revision, rows.clone());
        self.job.want(&(source.clone(), pane.width.into()), || {
            let analysis = context.analysis.clone();
            let structure = structure.clone();
            let chart = chart.clone();
            move |_: &Task| Diagram::of_chart(&analysis.outline, &structure, &chart, rows, pane.width.into())
        });
        self.wanted = Some(source);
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
        let focus = context.analysis.outline.box_for(cursor, open);
        self.focus = focus.map(Subject::Graph);
        let Some(focus) = focus else { return };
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
        if let Some(Source::Nodes(shown)) = &self.shown
            && *shown == (View { focus: shown.focus, ..view.clone() })
            && self.block().is_some_and(|block| !self.diagram.ends_near(block, lookahead))
        {
            view.focus = shown.focus;
        }
        self.job.want(&(Source::Nodes(view.clone()), revision), || {
            let context = context.clone();
            let view = view.clone();
            move |_: &Task| {
                Diagram::new(&context.analysis.outline, context.structure.as_deref(), &view, &|port| {
                    context.shapes.cached_shape(port)
                })
            }
        });
        self.wanted = Some(Source::Nodes(view));
    }

    /// The box that is up to `steps` steps away.
    pub fn walk(&self, heading: Heading, steps: usize) -> Option<Subject> {
        let path = std::iter::successors(self.block(), |&block| self.diagram.step(block, heading));
        Some(self.diagram.blocks[path.skip(1).take(steps).last()?].subject)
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

    pub fn subject_at(&self, (column, line): (u16, u16)) -> Option<Subject> {
        let x = self.window.x + i32::from(column);
        let y = self.window.y + i32::from(line);
        self.diagram.blocks.iter().find(|block| block.area.contains(x, y)).map(|block| block.subject)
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
        marking: &Marking,
        area: Rect,
        buffer: &mut Buffer,
        has_focus: bool,
    ) -> String {
        self.scroll(area);
        let outline = &context.analysis.outline;
        let is_selected = |subject| {
            Some(subject) == self.focus
                || matches!(subject, Subject::Graph(entry) if outline.holds(cursor, entry))
        };
        paint::canvas(
            buffer,
            area,
            &Canvas::paint(&self.diagram, self.window, &is_selected, marking),
            has_focus,
        );
        let Area { x, y, width, height } = self.window;
        let in_rows = || {
            self.diagram
                .blocks
                .iter()
                .map(|block| block.area)
                .filter(|area| (y..y + height).contains(&area.y))
        };
        let notes = [
            (
                self.style.hides_control && matches!(self.shown, Some(Source::Nodes(_))),
                "control edges hidden",
            ),
            (in_rows().any(|area| area.x < x), "← more"),
            (in_rows().any(|area| area.x + area.width > x + width), "more →"),
        ];
        notes.iter().filter(|note| note.0).map(|note| note.1).collect::<Vec<_>>().join("  ")
    }
}
