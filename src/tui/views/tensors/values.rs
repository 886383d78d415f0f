//! Two axes of a tensor, as a heat map of the whole slice or as a grid of numbers that scrolls.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::layout::{Heading, shorten};
use crate::report::Tone;
use crate::schema::format_float;
use crate::sort::SharedSort;
use crate::task::Task;
use crate::tensor::{DType, Data, TensorError, TensorHandle};
use crate::tui::job::{Background, Job};
use crate::tui::keys::{Action, Motion};
use crate::tui::{page, paint};

/// The most elements that a heat map reads in all, and at once.
const LARGEST_MAP: u64 = 1 << 27;
const LARGEST_READ: usize = 1 << 20;

/// A rectangle within one slice of a tensor.
#[derive(Debug, Clone, PartialEq)]
struct Window {
    /// The axes that run down and across. A tensor of low rank lacks some.
    axes: [Option<usize>; 2],
    /// The index along each other axis.
    index: Vec<usize>,
    spans: [Range<usize>; 2],
}

impl Window {
    /// Its elements, row by row.
    fn read(&self, tensor: &TensorHandle) -> Result<Data, TensorError> {
        let span =
            |(axis, &at): (usize, &usize)| match self.axes.iter().position(|&shown| shown == Some(axis)) {
                Some(side) => self.spans[side].clone(),
                None => at..at + 1,
            };
        let ranges: Vec<_> = self.index.iter().enumerate().map(span).collect();
        tensor.window(&ranges).read(0..u64::MAX)
    }
}

#[derive(Debug, Clone)]
enum Picture {
    /// Rows of numbers as text, each with whether it is finite.
    Numbers(Window, Vec<Vec<(String, bool)>>),
    /// Rows of means, and the greatest finite size among them.
    Map(Vec<Vec<f64>>, f64),
    Note(String),
}

#[derive(Default)]
pub(super) struct Values {
    tensor: Option<TensorHandle>,
    shows_numbers: bool,
    axes: [Option<usize>; 2],
    /// The cursor, by axis.
    index: Vec<usize>,
    /// The first row and column in view, and how many of each there is room for.
    corner: [usize; 2],
    room: [usize; 2],
    picture: Option<Picture>,
    job: Job<(Window, Option<[usize; 2]>), Picture>,
}

fn number_text(data: &Data, dtype: DType, at: usize, digits: usize) -> (String, bool) {
    match (data.integer(at).filter(|_| !dtype.is_minifloat()), data.number(dtype, at)) {
        (Some(value), _) if dtype == DType::BOOL => ((value != 0).to_string(), true),
        (Some(value), _) => (value.to_string(), true),
        (_, Some(value)) => (format_float(value, digits), value.is_finite()),
        _ => {
            let complex = |[real, imaginary]: [f64; 2]| {
                let sign = if imaginary.is_sign_negative() { "" } else { "+" };
                let text =
                    format!("{}{sign}{}j", format_float(real, digits), format_float(imaginary, digits));
                (text, real.is_finite() && imaginary.is_finite())
            };
            match data {
                Data::Str(strings) => (String::from_utf8_lossy(&strings[at]).into(), true),
                Data::C64(pairs) => complex(pairs[at].map(f64::from)),
                Data::C128(pairs) => complex(pairs[at]),
                _ => ("?".into(), true),
            }
        }
    }
}

fn numbers(tensor: &TensorHandle, window: Window) -> Result<Picture, TensorError> {
    let data = window.read(tensor)?;
    let text = |row, column| number_text(&data, tensor.dtype(), row * window.spans[1].len() + column, 5);
    let row = |row| (0..window.spans[1].len()).map(|column| text(row, column)).collect();
    Ok(Picture::Numbers(window.clone(), (0..window.spans[0].len()).map(row).collect()))
}

/// Each cell is the mean of the elements under it, so one NaN or infinity shows.
fn heat_map(
    tensor: &TensorHandle,
    mut window: Window,
    room: [usize; 2],
    task: &Task,
) -> Result<Picture, TensorError> {
    let [rows, columns] = window.spans.clone().map(|span| span.end);
    if (rows as u64).saturating_mul(columns as u64) > LARGEST_MAP {
        return Ok(Picture::Note("This slice is too large for a heat map; m shows its values.".into()));
    }
    let [high, wide] = [rows.min(room[0]), columns.min(room[1])];
    let mut sums = vec![vec![(0.0, 0.0); wide]; high];
    let band = (LARGEST_READ / columns).max(1);
    let stretch = columns.min(LARGEST_READ);
    task.begin("reading values", (rows * columns) as u64);
    for (top, left) in
        (0..rows).step_by(band).flat_map(|top| (0..columns).step_by(stretch).map(move |left| (top, left)))
    {
        window.spans = [top..rows.min(top + band), left..columns.min(left + stretch)];
        let data = window.read(tensor)?;
        let cells: Vec<_> = window.spans[1].clone().map(|column| column * wide / columns).collect();
        for row in window.spans[0].clone() {
            let line = &mut sums[row * high / rows];
            for (column, &cell) in cells.iter().enumerate() {
                let value = data.number(tensor.dtype(), (row - top) * cells.len() + column).unwrap_or(0.0);
                line[cell] = (line[cell].0 + value, line[cell].1 + 1.0);
            }
        }
        if task.advance(data.len() as u64).is_err() {
            break;
        }
    }
    let means: Vec<Vec<f64>> =
        sums.iter().map(|line| line.iter().map(|(sum, count)| sum / count).collect()).collect();
    let scale =
        means.iter().flatten().map(|mean| mean.abs()).filter(|size| size.is_finite()).fold(0.0, f64::max);
    Ok(Picture::Map(means, scale))
}

impl Values {
    /// Starts on another tensor, along its two longest axes.
    pub fn for_tensor(&self, tensor: Option<TensorHandle>) -> Self {
        let dims = tensor.as_ref().map_or(&[][..], TensorHandle::dims);
        let mut longest: Vec<_> = (0..dims.len()).collect();
        longest.shared_sort_by_key(|&axis| dims[axis]);
        let axes = match longest[..] {
            [.., a, b] => [Some(a.min(b)), Some(a.max(b))],
            _ => [longest.first().copied(), None],
        };
        Self {
            axes,
            index: vec![0; dims.len()],
            shows_numbers: self.shows_numbers,
            tensor,
            ..Self::default()
        }
    }

    pub fn job(&mut self) -> &mut dyn Background {
        &mut self.job
    }

    pub fn show_numbers(&mut self) {
        self.shows_numbers = true;
    }

    fn dims(&self) -> &[usize] {
        self.tensor.as_ref().map_or(&[], TensorHandle::dims)
    }

    fn lengths(&self) -> [usize; 2] {
        self.axes.map(|axis| axis.map_or(1, |axis| self.dims()[axis]))
    }

    fn cursor(&self) -> [usize; 2] {
        self.axes.map(|axis| axis.map_or(0, |axis| self.index[axis]))
    }

    fn set_cursor(&mut self, side: usize, at: usize) {
        if let Some(axis) = self.axes[side] {
            self.index[axis] = at.min(self.dims()[axis].saturating_sub(1));
        }
    }

    /// A few values, or values that are not numbers, are no use as a picture.
    fn is_map(&self) -> bool {
        let is_drawable = |tensor: &TensorHandle| {
            tensor.elements() > 16
                && !matches!(tensor.dtype(), DType::STRING | DType::COMPLEX64 | DType::COMPLEX128)
        };
        !self.shows_numbers && self.tensor.as_ref().is_some_and(is_drawable)
    }

    /// The widths of the row labels and of each column.
    fn widths(&self, width: usize) -> (usize, usize) {
        let label = self.lengths()[0].to_string().len() + 1;
        let column = match self.tensor.as_ref().map(TensorHandle::dtype) {
            _ if self.lengths()[1] == 1 => width.saturating_sub(label),
            Some(DType::STRING | DType::COMPLEX64 | DType::COMPLEX128 | DType::INT64 | DType::UINT64) => 22,
            Some(dtype) if dtype.width() == Some(1) && !dtype.is_minifloat() => 7,
            _ => 13,
        };
        (label, column.max(1))
    }

    pub fn refresh(&mut self, pane: Rect) -> bool {
        let has_changed = self.job.poll().map(|(_, picture)| self.picture = Some(picture)).is_some();
        let Some(tensor) = self.tensor.clone().filter(|tensor| tensor.elements() > 0) else { return false };
        let width = usize::from(pane.width);
        let height = usize::from(pane.height);
        let (label, column) = self.widths(width);
        self.room = [height.saturating_sub(1).max(1), (width.saturating_sub(label) / column).max(1)];
        let cursor = self.cursor();
        let lengths = self.lengths();
        self.corner = [0, 1].map(|side| {
            self.corner[side].clamp((cursor[side] + 1).saturating_sub(self.room[side]), cursor[side])
        });
        let map_room = self.is_map().then_some([height.max(1), width.max(1)]);
        let span = |side: usize| match map_room {
            Some(_) => 0..lengths[side],
            None => self.corner[side]..lengths[side].min(self.corner[side] + self.room[side]),
        };
        let mut index = self.index.clone();
        self.axes.into_iter().flatten().for_each(|axis| index[axis] = 0);
        let window = Window { axes: self.axes, index, spans: [span(0), span(1)] };
        self.job.want(&(window.clone(), map_room), || {
            move |task: &Task| {
                match map_room {
                    Some(room) => heat_map(&tensor, window, room, task),
                    None => numbers(&tensor, window),
                }
                .unwrap_or_else(|error| Picture::Note(error.to_string()))
            }
        });
        has_changed
    }

    pub fn act(&mut self, action: Action) {
        match action {
            Action::ToggleMap | Action::Open => self.shows_numbers ^= true,
            Action::Move(motion) => {
                let (side, distance) = match motion {
                    Motion::Step(Heading::Left) => (1, -1),
                    Motion::Step(Heading::Right) => (1, 1),
                    _ => (0, page::distance(motion, self.room[0])),
                };
                self.set_cursor(side, self.cursor()[side].saturating_add_signed(distance));
                if matches!(motion, Motion::First | Motion::Last) {
                    self.set_cursor(1, 0usize.saturating_add_signed(distance));
                }
                self.shows_numbers = true;
            }
            Action::Slice(step) => {
                // The other axes turn over like an odometer.
                for axis in (0..self.index.len()).rev().filter(|&axis| !self.axes.contains(&Some(axis))) {
                    let len = self.dims()[axis].max(1);
                    let next = self.index[axis].checked_add_signed(step).filter(|&next| next < len);
                    self.index[axis] = next.unwrap_or(if step > 0 { 0 } else { len - 1 });
                    if next.is_some() {
                        break;
                    }
                }
            }
            Action::TurnAxes => {
                if let ([Some(down), Some(across)], rank) = (self.axes, self.index.len()) {
                    let next = [(down, across + 1), (down + 1, down + 2), (0, 1)]
                        .into_iter()
                        .find(|pair| pair.1 < rank);
                    self.axes = [next.map(|pair| pair.0), next.map(|pair| pair.1)];
                }
            }
            _ => {}
        }
    }

    pub fn click(&mut self, (x, y): (u16, u16)) {
        if let (false, Some(row)) = (self.is_map(), usize::from(y).checked_sub(1)) {
            let (label, column) = self.widths(usize::MAX);
            self.set_cursor(0, self.corner[0] + row);
            self.set_cursor(1, self.corner[1] + usize::from(x).saturating_sub(label) / column);
        }
    }

    /// The value under the cursor, with all its digits.
    pub fn at_cursor(&self) -> Option<String> {
        let tensor = self.tensor.as_ref().filter(|tensor| tensor.elements() > 0)?;
        let window = Window { axes: [None; 2], index: self.index.clone(), spans: [0..1, 0..1] };
        let digits = if tensor.dtype() == DType::DOUBLE { 17 } else { 9 };
        Some(number_text(&window.read(tensor).ok()?, tensor.dtype(), 0, digits).0)
    }

    fn draw_numbers(
        &self,
        window: &Window,
        rows: &[Vec<(String, bool)>],
        area: Rect,
        buffer: &mut Buffer,
        has_focus: bool,
    ) {
        let (label, width) = self.widths(area.width.into());
        let cell = |text: &str| match self.lengths()[1] {
            1 => format!(" {text}"),
            _ => format!("{:>width$}", shorten(text, width - 1)),
        };
        let columns = window.spans[1]
            .clone()
            .filter(|_| self.axes[1].is_some())
            .map(|column| cell(&column.to_string()));
        paint::write(buffer, area, &[(Tone::Dim, " ".repeat(label) + &columns.collect::<String>())], 0);
        for (y, (row, texts)) in window.spans[0].clone().zip(rows).enumerate() {
            let tone = |(text, is_finite): &(String, bool)| match (is_finite, text.as_str()) {
                (false, _) => Tone::Error,
                (_, "0") => Tone::Dim,
                _ => Tone::Plain,
            };
            let numbers = texts.iter().map(|number| (tone(number), cell(&number.0)));
            let spans: Vec<_> =
                [(Tone::Dim, format!("{row:>0$} ", label - 1))].into_iter().chain(numbers).collect();
            let line = paint::line_of(area, y + 1);
            paint::write(buffer, line, &spans, 0);
            if has_focus && row == self.cursor()[0] && window.spans[1].contains(&self.cursor()[1]) {
                let x = (label + width * (self.cursor()[1] - window.spans[1].start)).min(area.width.into())
                    as u16;
                paint::highlight(
                    buffer,
                    Rect { x: area.x + x, width: width as u16, ..line }.intersection(line),
                    true,
                );
            }
        }
    }

    pub fn draw(&self, area: Rect, buffer: &mut Buffer, has_focus: bool) -> (String, String) {
        let spell = |is_whole: bool| {
            let part = |(axis, at): (usize, &usize)| {
                if is_whole && self.axes.contains(&Some(axis)) { ":".into() } else { at.to_string() }
            };
            let parts: Vec<_> = self.index.iter().enumerate().map(part).collect();
            if parts.is_empty() { String::new() } else { format!("[{}]", parts.join(",")) }
        };
        match &self.picture {
            None => Default::default(),
            Some(Picture::Note(text)) => {
                paint::write(buffer, area, &[(Tone::Warning, text.clone())], 0);
                ("Values".into(), String::new())
            }
            Some(Picture::Numbers(window, rows)) => {
                self.draw_numbers(window, rows, area, buffer, has_focus);
                (format!("Values {}", spell(true)).trim_end().into(), spell(false))
            }
            Some(Picture::Map(means, scale)) => {
                draw_map(means, *scale, area, buffer);
                let [rows, columns] = self.lengths();
                let is_pooled = means.len() < rows || means[0].len() < columns;
                let what = if is_pooled { "means" } else { "values" };
                (
                    format!("Heat map {}", spell(true)),
                    format!("{what} up to {}; blue is below 0", format_float(*scale, 3)),
                )
            }
        }
    }
}

/// Small maps are stretched to fill the pane.
fn draw_map(means: &[Vec<f64>], scale: f64, area: Rect, buffer: &mut Buffer) {
    let wide = (usize::from(area.width) / means[0].len()).clamp(1, 12);
    let high = (usize::from(area.height) / means.len()).clamp(1, wide.div_ceil(2));
    let shade = |&mean: &f64| {
        let level = (mean.abs() / scale * 4.0).ceil().min(4.0) as usize;
        let (tone, glyph) = match mean {
            _ if !mean.is_finite() => (Tone::Error, "!"),
            0.0 => (Tone::Dim, "·"),
            _ => (if mean < 0.0 { Tone::Scope } else { Tone::Warning }, ["░", "░", "▒", "▓", "█"][level]),
        };
        (tone, glyph.repeat(wide))
    };
    for (y, row) in means.iter().flat_map(|row| std::iter::repeat_n(row, high)).enumerate() {
        paint::write(buffer, paint::line_of(area, y), &row.iter().map(shade).collect::<Vec<_>>(), 0);
    }
}
