//! Shows long results a screen at a time. It is built in, since servers often lack `less`, and so
//! that a million-line result is only produced as far as it is read.

use std::io::{self, Write};

use crossterm::event::{self, KeyCode, KeyModifiers};
use crossterm::terminal;
use unicode_width::UnicodeWidthStr;

use crate::console::Console;
use crate::report::{Sink, Stream, Tone};

pub(super) struct Pager<'a> {
    stream: Stream<Box<dyn Write + 'a>>,
    width: usize,
    page: usize,
    rows_left: usize,
    line_width: usize,
    is_closed: bool,
}

impl<'a> Pager<'a> {
    pub fn new(console: &'a Console) -> Self {
        let page = terminal::size()
            .ok()
            .filter(|size| size.1 > 2)
            .map_or(usize::MAX, |size| usize::from(size.1) - 1);
        Self {
            stream: Stream::new(Box::new(console.stdout()), console.has_colour()),
            width: console.look().width,
            page,
            rows_left: page,
            line_width: 0,
            is_closed: false,
        }
    }

    /// Waits for the user if the screen is full, and says whether to go on.
    fn has_room(&mut self) -> bool {
        if self.rows_left == 0 && !self.is_closed {
            self.stream.flush();
            match ask("-- more: Space page, Enter line, a all, q stop --") {
                Some(KeyCode::Enter | KeyCode::Down | KeyCode::Char('j')) => self.rows_left = 1,
                Some(KeyCode::Char('a' | 'G')) => self.rows_left = usize::MAX,
                Some(KeyCode::Char('q') | KeyCode::Esc) | None => self.is_closed = true,
                Some(_) => self.rows_left = self.page,
            }
        }
        !self.is_closed
    }

    pub fn finish(self) {
        let _ = self.stream.finish();
    }
}

impl Sink for Pager<'_> {
    fn span(&mut self, tone: Tone, text: &str) {
        if self.has_room() {
            self.line_width += text.width();
            self.stream.span(tone, text);
        }
    }

    fn newline(&mut self) {
        if self.has_room() {
            self.stream.newline();
            self.rows_left = self
                .rows_left
                .saturating_sub(std::mem::take(&mut self.line_width).div_ceil(self.width).max(1));
        }
    }

    fn is_closed(&self) -> bool {
        self.is_closed || self.stream.is_closed()
    }
}

/// Shows a question until a key is pressed; `None` for Ctrl-C, or if there is no terminal.
fn ask(question: &str) -> Option<KeyCode> {
    let mut out = io::stdout();
    terminal::enable_raw_mode().ok()?;
    let shown = write!(out, "{question} ").and_then(|()| out.flush());
    let key = std::iter::from_fn(|| event::read().ok())
        .take_while(|_| shown.is_ok())
        .find_map(|event| event.as_key_press_event());
    let _ = write!(out, "\r\x1b[K").and_then(|()| out.flush());
    let _ = terminal::disable_raw_mode();
    key.filter(|key| !key.modifiers.contains(KeyModifiers::CONTROL)).map(|key| key.code)
}

/// Asks a question whose default answer is no. If nobody is there to answer, there is no staying.
pub(super) fn confirm(question: &str) -> bool {
    matches!(ask(&format!("{question} [y/N]")), Some(KeyCode::Char('y' | 'Y'))) || terminal::size().is_err()
}
