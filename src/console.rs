//! Standard output and standard error, as the shell and the REPL use them.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};

use crate::format::{Model, Warning};
use crate::report::{AnyReport, Look, Stream, Text, Tone, write_report};
use crate::source::ReadError;
use crate::task::{Progress, Task};
use crate::unix::signals::{self, Interrupt};

/// Work that ends sooner shows no progress.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// Writes reports to standard output, and failures and progress to standard error.
#[derive(Debug)]
pub(crate) struct Console {
    ascii: bool,
    /// Whether a progress line is on the screen. It is held while anything else is written.
    shows_progress: Mutex<bool>,
    task: Task,
}

impl Console {
    /// With `ascii`, nothing else is drawn with.
    pub fn new(ascii: bool, task: Task) -> Self {
        Self { ascii, shows_progress: Mutex::new(false), task }
    }

    /// What standard output can show now.
    pub fn look(&self) -> Look {
        let size = io::stdout().is_terminal().then(crossterm::terminal::size).and_then(Result::ok);
        let width = size.map(|size| usize::from(size.0)).filter(|&width| width > 0);
        Look::new(width, self.ascii)
    }

    /// Whether standard output takes colour.
    pub fn has_colour(&self) -> bool {
        AutoStream::choice(&io::stdout()) != ColorChoice::Never
    }

    /// Makes Ctrl-C cancel the task. With `second_kills`, the process ends if the task is already cancelled.
    pub fn catch_interrupts(&self, second_kills: bool) {
        let flag = self.task.cancel_flag();
        signals::set_interrupt(if second_kills {
            Interrupt::CancelThenEnd(flag)
        } else {
            Interrupt::Cancel(flag)
        });
    }

    /// Runs `work`, and shows the task's progress on a terminal if it takes long.
    pub fn watching<T>(&self, work: impl FnOnce() -> T) -> T {
        if !io::stderr().is_terminal() {
            return work();
        }
        let (running, ended) = mpsc::channel::<()>();
        let outcome = std::thread::scope(|scope| {
            let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
                let mut wait = PROGRESS_DELAY;
                while ended.recv_timeout(std::mem::replace(&mut wait, PROGRESS_INTERVAL))
                    == Err(mpsc::RecvTimeoutError::Timeout)
                {
                    self.draw_progress();
                }
            });
            let _running = running;
            work()
        });
        drop(self.pause_progress());
        outcome
    }

    fn draw_progress(&self) {
        let (Ok(mut is_shown), Some(Progress { label, done, total })) =
            (self.shows_progress.try_lock(), self.task.progress())
        else {
            return;
        };
        let share = (u128::from(done) * 100)
            .checked_div(total.into())
            .map_or("...".into(), |percent| format!(" {}%", percent.min(100)));
        *is_shown = write!(io::stderr(), "\r{label}{share}\x1b[K").is_ok();
    }

    /// Clears the progress line, and keeps it away while the result is held.
    pub fn pause_progress(&self) -> MutexGuard<'_, bool> {
        let mut is_shown = self.shows_progress.lock().unwrap_or_else(PoisonError::into_inner);
        self.task.end();
        if std::mem::take(&mut *is_shown) {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
        is_shown
    }

    /// Prints a report. A reader that has gone away is not an error.
    pub fn show(&self, report: &dyn AnyReport, json: bool) -> Result<(), ReadError> {
        let _quiet = self.pause_progress();
        match write_report(&mut self.stdout(), report, json, self.has_colour(), self.look()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(ReadError::io(Path::new("standard output"), error))
            }
            _ => Ok(()),
        }
    }

    /// Standard output, which stops taking text once the user interrupts.
    pub fn stdout(&self) -> impl Write + '_ {
        Interruptible(&self.task)
    }

    /// Prints why something could not be done.
    pub fn fail(&self, message: &dyn Display) {
        self.say(Tone::Error, "error: ", message);
    }

    /// Prints something that the user should know beside the result.
    pub fn warn(&self, message: &dyn Display) {
        self.say(Tone::Warning, "warning: ", message);
    }

    /// Prints what was amiss in opening a model, less a cut if the command reports that itself.
    pub fn warn_about(&self, model: &Model, reports_cut: bool) {
        model.warnings.iter().for_each(|warning| match warning {
            Warning::Newest { .. } => self.say(Tone::Dim, "note: ", &model.with_shown_paths(warning)),
            _ => self.warn(&model.with_shown_paths(warning)),
        });
        if let Some(offset) = model.cut.filter(|_| !reports_cut) {
            self.warn(&format_args!(
                "{} is truncated at byte {offset}; only what comes before that is shown",
                model.with_shown_paths(model.file.display())
            ));
        }
    }

    fn say(&self, tone: Tone, label: &str, message: &dyn Display) {
        let _quiet = self.pause_progress();
        let mut stream = Stream::new(io::stderr(), AutoStream::choice(&io::stderr()) != ColorChoice::Never);
        let mut out = Text::new(&mut stream, self.look());
        out.put(tone, label);
        message.to_string().lines().for_each(|line| out.line(Tone::Plain, line));
        let _ = stream.finish();
    }
}

struct Interruptible<'a>(&'a Task);

impl Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.is_cancelled() { Err(io::ErrorKind::BrokenPipe.into()) } else { io::stdout().write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
