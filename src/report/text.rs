//! Styled text. Everything written here is made safe for a terminal, since it may come from a model.

use std::borrow::Cow;
use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

/// What a piece of text is, which decides its colour.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Tone {
    /// Ordinary text.
    #[default]
    Plain,
    /// A title, or what matters most.
    Strong,
    /// What matters least.
    Dim,
    /// A scope or a function.
    Scope,
    /// An op.
    Op,
    /// A dtype or a shape.
    Type,
    /// Success, or something added.
    Good,
    /// A warning, or something changed.
    Warning,
    /// An error, or something removed.
    Error,
}

impl Tone {
    /// Its style, from the terminal's own 16 colours so that light and dark themes both work.
    pub fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Dim => Style::new().dimmed(),
            Self::Scope => AnsiColor::Blue.on_default().bold(),
            Self::Op => AnsiColor::Magenta.on_default(),
            Self::Type => AnsiColor::Cyan.on_default(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Warning => AnsiColor::Yellow.on_default().bold(),
            Self::Error => AnsiColor::Red.on_default().bold(),
        }
    }
}

/// Control characters, and those that reorder the text around them.
pub(super) fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

/// The text with anything that a terminal would obey spelt out as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, 0x20..0x7f)) || !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() })
        .collect::<String>()
        .into()
}

/// Where styled text goes.
pub trait Sink {
    /// Adds printable text to the current line.
    fn span(&mut self, tone: Tone, text: &str);
    /// Ends the line.
    fn newline(&mut self);
    /// Whether nothing more is wanted, as when a pipe has closed.
    fn is_closed(&self) -> bool {
        false
    }
}

/// Writes to a stream, with or without colour.
pub struct Stream<W: Write> {
    out: io::BufWriter<W>,
    colour: bool,
    outcome: io::Result<()>,
}

impl<W: Write> Stream<W> {
    /// Nothing need reach `out` before [`Self::finish`].
    pub fn new(out: W, colour: bool) -> Self {
        Self { out: io::BufWriter::with_capacity(64 << 10, out), colour, outcome: Ok(()) }
    }

    /// Passes on what has been written so far.
    pub fn flush(&mut self) {
        if self.outcome.is_ok() {
            self.outcome = self.out.flush();
        }
    }

    /// Flushes, and gives the first error in writing.
    pub fn finish(mut self) -> io::Result<()> {
        self.outcome.and_then(|()| self.out.flush())
    }
}

impl<W: Write> Sink for Stream<W> {
    fn span(&mut self, tone: Tone, text: &str) {
        if self.outcome.is_ok() {
            self.outcome = match tone.style() {
                style if self.colour && tone != Tone::Plain => write!(self.out, "{style}{text}{style:#}"),
                _ => self.out.write_all(text.as_bytes()),
            };
        }
    }

    fn newline(&mut self) {
        self.span(Tone::Plain, "\n");
    }

    fn is_closed(&self) -> bool {
        self.outcome.is_err()
    }
}

/// Collects plain text, which it displays.
#[derive(Debug, Clone, Default)]
pub struct Lines(String);

impl Sink for Lines {
    fn span(&mut self, _: Tone, text: &str) {
        self.0.push_str(text);
    }

    fn newline(&mut self) {
        self.0.push('\n');
    }
}

impl Display for Lines {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// What the reader's screen can show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Look {
    /// Its width in columns.
    pub width: usize,
    /// Whether to draw with ASCII only.
    pub ascii: bool,
    /// Whether it is a screen, rather than a file or a pipe, where a table's row stays one line.
    pub is_screen: bool,
}

impl Look {
    /// For a screen of this many columns, or else for a file or a pipe.
    pub(crate) fn new(screen_width: Option<usize>, ascii: bool) -> Self {
        Self { width: screen_width.unwrap_or(100), ascii, is_screen: screen_width.is_some() }
    }
}

impl Default for Look {
    fn default() -> Self {
        Self::new(None, false)
    }
}

/// What a report writes its lines of styled text to. [`super::write_report`] makes one.
pub struct Text<'a> {
    /// What the screen can show.
    pub(crate) look: Look,
    sink: &'a mut dyn Sink,
    scratch: String,
    column: usize,
}

impl<'a> Text<'a> {
    /// At the start of a line.
    pub(crate) fn new(sink: &'a mut dyn Sink, look: Look) -> Self {
        Self { look, sink, scratch: String::new(), column: 0 }
    }

    /// Adds to the current line.
    pub(crate) fn put(&mut self, tone: Tone, text: impl Display) -> &mut Self {
        self.scratch.clear();
        let _ = write!(self.scratch, "{text}");
        let text = printable(&self.scratch);
        if !text.is_empty() {
            self.column += if text.is_ascii() { text.len() } else { text.width() };
            self.sink.span(tone, &text);
        }
        self
    }

    /// Adds ordinary text to the current line.
    pub(crate) fn plain(&mut self, text: impl Display) -> &mut Self {
        self.put(Tone::Plain, text)
    }

    /// Adds spaces up to a column.
    pub(crate) fn pad_to(&mut self, column: usize) -> &mut Self {
        self.plain(" ".repeat(column.saturating_sub(self.column)))
    }

    /// Adds text that breaks between words, continuing under where it began.
    pub(crate) fn wrapped(&mut self, tone: Tone, text: &str) -> &mut Self {
        let margin = self.column;
        for (index, word) in text.split(' ').enumerate() {
            if index > 0 && self.column + 1 + word.width() > self.look.width.max(margin + 30) {
                self.end();
                self.pad_to(margin);
            } else if index > 0 {
                self.plain(" ");
            }
            self.put(tone, word);
        }
        self
    }

    /// Ends the current line.
    pub(crate) fn end(&mut self) {
        self.sink.newline();
        self.column = 0;
    }

    /// Adds to the current line and ends it.
    pub(crate) fn line(&mut self, tone: Tone, text: impl Display) {
        self.put(tone, text).end();
    }

    /// How many columns the current line has.
    pub(crate) fn column(&self) -> usize {
        self.column
    }

    /// The one of two spellings that the screen can show.
    pub(crate) fn glyph(&self, unicode: &'static str, ascii: &'static str) -> &'static str {
        if self.look.ascii { ascii } else { unicode }
    }

    /// As [`Sink::is_closed`].
    pub(crate) fn is_closed(&self) -> bool {
        self.sink.is_closed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_drive_the_terminal() {
        let mut lines = Lines::default();
        Text::new(&mut lines, Look::default()).line(Tone::Plain, "é\x1b[2J\n\u{9b}\u{202e}");
        assert_eq!(lines.to_string(), "é\\u{1b}[2J\\n\\u{9b}\\u{202e}\n");
    }
}
