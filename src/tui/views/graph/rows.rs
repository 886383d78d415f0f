//! The chart: the model as rows, at any level but the finest.

use std::ops::Range;
use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::Context;
use super::paints::Paints;
use crate::layout::{
    Area, Chart, Folding, Item, Marking, Overlay, Profile, RowKind, Sheet, Structure, Widths, most_rails,
};
use crate::task::Task;
use crate::tui::job::{Background, Job, discard};
use crate::tui::keys::Motion;
use crate::tui::page::{self, MARGIN};
use crate::tui::paint;

/// What a chart is made from: a folding, and how many rails fit.
type Shape = (Folding, usize);

/// A chart, and an overlay along it.
struct Made {
    shape: Shape,
    chart: Arc<Chart>,
    widths: Widths,
    overlay: Option<Arc<Overlay>>,
    profile: Profile,
}

#[derive(Default)]
pub(super) struct Rows {
    made: Option<Made>,
    wanted: Option<Folding>,
    job: Job<(Shape, usize), Made>,
    /// The selected row. A loop may have several frames, so the selection alone does not say.
    row: usize,
    top: usize,
    height: usize,
    /// The row that was last scrolled into view.
    followed: Option<usize>,
    /// Counts the charts that there have been.
    pub revision: usize,
}

impl Rows {
    pub fn job(&mut self) -> &mut dyn Background {
        &mut self.job
    }

    /// Gives up on a chart that is no longer to be shown.
    pub fn rest(&mut self) {
        self.job = Job::default();
    }

    /// Whether what is drawn is about to be replaced.
    pub fn is_behind(&self) -> bool {
        self.job.is_running()
    }

    pub fn chart(&self) -> Option<&Arc<Chart>> {
        self.made.as_ref().map(|made| &made.chart)
    }

    /// The chart, if it is of the folding that was last asked for.
    pub fn current_chart(&self) -> Option<&Arc<Chart>> {
        self.made.as_ref().filter(|made| Some(&made.shape.0) == self.wanted.as_ref()).map(|made| &made.chart)
    }

    pub fn row(&self) -> usize {
        self.row
    }

    /// What the selected row stands for, and whether it is open.
    pub fn selected(&self) -> Option<(Item, bool)> {
        self.chart()?.rows.get(self.row).map(|row| (row.item, row.kind != RowKind::Leaf))
    }

    /// What the frame around the selected row stands for.
    pub fn frames(&self) -> impl Iterator<Item = Item> {
        let chart = self.chart().filter(|chart| self.row < chart.rows.len());
        chart.into_iter().flat_map(|chart| chart.frames(self.row).map(|top| chart.rows[top].item))
    }

    /// The largest reading of any row.
    pub fn most(&self) -> u64 {
        self.made.as_ref().map_or(0, |made| made.profile.most)
    }

    /// The rows in view.
    pub fn window(&self) -> Range<usize> {
        self.top..self.top + self.height
    }

    /// Takes in a finished chart, asks for the one that is wanted, and finds the selection's row.
    pub fn refresh(
        &mut self,
        context: &Context,
        folding: &Folding,
        item: Item,
        paints: &Paints,
        pane: Rect,
    ) -> bool {
        let Some(structure) = &context.structure else { return false };
        let line = self.row.saturating_sub(self.top);
        let old = self.job.poll().map(|(_, made)| self.made.replace(made));
        let is_new = old.as_ref().is_some_and(|old| {
            old.as_ref().zip(self.chart()).is_none_or(|(old, new)| !Arc::ptr_eq(&old.chart, new))
        });
        if let Some(chart) = self.chart().filter(|_| self.selected().map(|own| own.0) != Some(item) || is_new)
        {
            self.row = chart.row_of(structure, item).unwrap_or(0);
        }
        if is_new {
            self.revision += 1;
            self.hold_at(line);
        }
        self.wanted = Some(folding.clone());
        if !paints.is_making_overlay() {
            self.request(context, structure, (folding.clone(), most_rails(pane.width.into())), paints);
        }
        old.map(discard).is_some()
    }

    fn request(&mut self, context: &Context, structure: &Arc<Structure>, shape: Shape, paints: &Paints) {
        let widths = self.made.as_ref().map(|made| made.widths);
        let same = self.made.as_ref().filter(|made| made.shape == shape).map(|made| &made.chart);
        self.job.want(&(shape.clone(), paints.revision), || {
            let analysis = context.analysis.clone();
            let structure = structure.clone();
            let same = same.cloned();
            let overlay = paints.overlay().cloned();
            move |_: &Task| {
                let lay_out = || Chart::new(&structure, &shape.0, structure.anatomy.rows(), shape.1).into();
                let chart = same.unwrap_or_else(lay_out);
                let profile =
                    overlay.as_ref().map(|overlay| Profile::new(&chart, overlay)).unwrap_or_default();
                let widths = widths.unwrap_or_else(|| Widths::new(&analysis.outline, &structure));
                Made { shape, chart, widths, overlay, profile }
            }
        });
    }

    /// Keeps the selection on this line of the screen, unless that hides part of a frame that it starts.
    fn hold_at(&mut self, line: usize) {
        self.top = self.row.saturating_sub(line);
        self.followed = None;
        let Some((chart, (item, true))) = self.chart().zip(self.selected()) else { return };
        let rest = chart.rows[self.row..].iter().take(self.height);
        let length = rest.take_while(|row| row.item != item || row.kind != RowKind::Foot).count() + 1;
        self.top = self.top.max((self.row + length).saturating_sub(self.height)).min(self.row);
        self.followed = (line < self.height).then_some(self.row);
    }

    fn select(&mut self, row: usize) -> Option<Item> {
        let item = self.chart()?.rows.get(row).filter(|row| row.kind != RowKind::Foot)?.item;
        self.row = row;
        Some(item)
    }

    pub fn go(&mut self, motion: Motion) -> Option<Item> {
        let rows = &self.chart()?.rows;
        let distance = page::distance(motion, self.height);
        let aim = self.row.saturating_add_signed(distance).min(rows.len().checked_sub(1)?);
        let is_selectable = |&row: &usize| rows[row].kind != RowKind::Foot;
        let below = (aim..rows.len()).find(is_selectable).filter(|_| distance > 0);
        let row = below.or((0..=aim).rfind(is_selectable))?;
        if matches!(motion, Motion::Leap(_)) {
            self.top = self.top.saturating_add_signed(distance);
        }
        self.select(row)
    }

    /// Selects the row with the largest reading, or from one of the largest the next. Gives its rank too.
    pub fn go_to_largest(&mut self) -> Option<(Item, usize)> {
        let largest = &self.made.as_ref()?.profile.largest;
        let rank =
            largest.iter().position(|&row| row == self.row).map_or(0, |rank| (rank + 1) % largest.len());
        Some((self.select(*largest.get(rank)?)?, rank))
    }

    pub fn click(&mut self, line: usize) -> Option<Item> {
        self.select(self.top + line.checked_sub(1)?)
    }

    pub fn scroll_by(&mut self, lines: isize) {
        self.top = self.top.saturating_add_signed(lines);
    }

    fn scroll(&mut self, height: usize, count: usize) {
        let is_resized = std::mem::replace(&mut self.height, height) != height;
        if self.followed.replace(self.row) != Some(self.row) || is_resized {
            let margin = MARGIN.min(height.saturating_sub(1) / 2);
            let is_far = self.row + height / 2 < self.top || self.row > self.top + height + height / 2;
            let near = self
                .top
                .min(self.row.saturating_sub(margin))
                .max((self.row + margin + 1).saturating_sub(height));
            self.top = if is_far { self.row.saturating_sub(height / 2) } else { near };
        }
        self.top = self.top.min(count.saturating_sub(height));
    }

    /// The overlay's readings in this many equal parts of the chart.
    pub fn minimap(&self, count: usize) -> Option<(&Overlay, Vec<crate::layout::Reading>)> {
        let made = self.made.as_ref()?;
        let overlay = made.overlay.as_deref()?;
        Some((overlay, made.profile.parts(overlay, count)))
    }

    pub fn draw(
        &mut self,
        context: &Context,
        marking: Marking,
        area: Rect,
        buffer: &mut Buffer,
        has_focus: bool,
    ) {
        let body = Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area };
        self.scroll(body.height.into(), self.chart().map_or(0, |chart| chart.rows.len()));
        let Some((made, structure)) = self.made.as_ref().zip(context.structure.as_ref()) else { return };
        let sheet = Sheet {
            outline: &context.analysis.outline,
            structure,
            chart: &made.chart,
            widths: made.widths,
            marking: Marking { overlay: made.overlay.as_deref(), ..marking },
            selected: Some(self.row),
        };
        let window = Area { x: 0, y: self.top as i32, width: area.width.into(), height: body.height.into() };
        paint::canvas(buffer, area, &sheet.heading(window.width), has_focus);
        paint::canvas(buffer, body, &sheet.paint(window), has_focus);
    }
}
