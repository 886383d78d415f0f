//! How results are shown: as styled text for people, or as JSON for programs.

mod table;
mod text;
mod units;

use std::io::{self, Write};

pub(crate) use table::{Cell, Table};
pub(crate) use text::{Lines, Sink, Stream, Tone, printable};
pub use text::{Look, Text};
pub(crate) use units::{bar, byte_size, counted, duration, short_count, thousands};

/// The result of a command. Its JSON is its [`serde::Serialize`] form.
pub trait Report: serde::Serialize + Send + 'static {
    /// Writes it for people.
    fn text(&self, out: &mut Text);

    /// Whether the process should exit with 1: an error was found, models differ, nothing matched.
    fn has_findings(&self) -> bool {
        false
    }

    /// Why the command failed, though it has something to show. The process exits with 2.
    fn failure(&self) -> Option<&'static str> {
        None
    }
}

/// Any [`Report`], behind a pointer.
pub trait AnyReport: Send {
    /// As [`Report::text`].
    fn write_text(&self, out: &mut Text);
    /// Writes it as one JSON value and a newline.
    fn write_json(&self, out: &mut dyn Write) -> io::Result<()>;
    /// As [`Report::has_findings`].
    fn findings(&self) -> bool;
    /// As [`Report::failure`].
    fn failed(&self) -> Option<&'static str>;
}

impl<R: Report> AnyReport for R {
    fn write_text(&self, out: &mut Text) {
        self.text(out);
    }

    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = io::BufWriter::with_capacity(64 << 10, out);
        self.serialize(&mut serde_json::Serializer::with_formatter(&mut out, InertJson))?;
        out.write_all(b"\n")?;
        out.flush()
    }

    fn findings(&self) -> bool {
        self.has_findings()
    }

    fn failed(&self) -> Option<&'static str> {
        self.failure()
    }
}

/// A report's JSON, for use within text.
pub(crate) fn json_text(report: &dyn AnyReport) -> String {
    let mut json = Vec::new();
    report
        .write_json(&mut json)
        .map_or_else(|_| String::new(), |()| String::from_utf8_lossy(&json).trim_end().into())
}

/// Writes a report as JSON or as text.
pub fn write_report(
    out: &mut dyn Write,
    report: &dyn AnyReport,
    json: bool,
    colour: bool,
    look: Look,
) -> io::Result<()> {
    if json {
        return report.write_json(out);
    }
    let mut stream = Stream::new(out, colour);
    report.write_text(&mut Text::new(&mut stream, look));
    stream.finish()
}

/// Compact JSON that also escapes the control characters that JSON allows but terminals obey.
struct InertJson;

impl serde_json::ser::Formatter for InertJson {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        if fragment.bytes().all(|byte| byte < 0x7f) {
            return out.write_all(fragment.as_bytes());
        }
        fragment.chars().try_for_each(|c| {
            if text::is_unsafe(c) { write!(out, "\\u{:04x}", c as u32) } else { write!(out, "{c}") }
        })
    }
}

/// A command that only has something to say, such as "Saved model.pb".
#[derive(Debug, Clone, Default, serde::Serialize)]
pub struct Message {
    /// The text; nothing is shown if it is empty.
    pub message: String,
}

impl Report for Message {
    fn text(&self, out: &mut Text) {
        self.message.lines().for_each(|line| out.line(Tone::Plain, line));
    }
}
