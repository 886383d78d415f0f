//! Standard output and standard error, as the shell and the REPL use them.

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::path::Path;

use anstream::{AutoStream, ColorChoice};

use crate::report::{AnyReport, Look, Stream, Text, Tone};
use crate::source::ReadError;

/// Writes reports to standard output and failures to standard error.
#[derive(Debug, Clone, Copy)]
pub struct Console {
    ascii: bool,
}

impl Console {
    /// With `ascii`, nothing else is drawn with.
    pub fn new(ascii: bool) -> Self {
        Self { ascii }
    }

    /// What standard output can show now.
    pub fn look(&self) -> Look {
        let size = io::stdout().is_terminal().then(crossterm::terminal::size).and_then(Result::ok);
        let width = size.map(|size| usize::from(size.0)).filter(|&width| width > 0);
        Look { width: width.unwrap_or(Look::default().width), ascii: self.ascii }
    }

    /// Prints a report. A reader that has gone away is not an error.
    pub fn show(&self, report: &dyn AnyReport, json: bool) -> Result<(), ReadError> {
        let colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        match write_report(&mut io::stdout().lock(), report, json, colour, self.look()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(ReadError::io(Path::new("standard output"), error))
            }
            _ => Ok(()),
        }
    }

    /// Prints why something could not be done.
    pub fn fail(&self, message: &dyn Display) {
        self.say(Tone::Error, "error: ", message);
    }

    /// Prints something that the user should know beside the result.
    pub fn warn(&self, message: &dyn Display) {
        self.say(Tone::Warning, "warning: ", message);
    }

    fn say(&self, tone: Tone, label: &str, message: &dyn Display) {
        let mut stream = Stream::new(io::stderr(), AutoStream::choice(&io::stderr()) != ColorChoice::Never);
        let mut out = Text::new(&mut stream, self.look());
        out.put(tone, label);
        message.to_string().lines().for_each(|line| out.line(Tone::Plain, line));
        let _ = stream.finish();
    }
}

/// Writes a report as JSON or as text.
pub fn write_report(
    out: &mut dyn io::Write,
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
