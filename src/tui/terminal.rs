//! Takes over the terminal, and gives it back on every way out.

use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::thread::{self, ThreadId};

use base64::Engine;
use crossterm::event::{DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste};
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, terminal};

use crate::unix::signals::{self, Interrupt};

/// Reports buttons and drags but not bare motion, which would wake the explorer for nothing.
const REPORT_MOUSE: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";

/// The thread that has the terminal, while one does.
static OWNER: Mutex<Option<ThreadId>> = Mutex::new(None);
/// What the last panic in a background thread said.
static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The terminal in raw mode on its alternate screen, until this is dropped.
pub(super) struct Screen {
    /// What an interrupt does outside the explorer.
    outer_interrupt: Interrupt,
}

impl Screen {
    pub fn enter() -> io::Result<Self> {
        static HOOKS: Once = Once::new();
        HOOKS.call_once(|| {
            watch_panics();
            signals::before_ending(give_back_for_good);
        });
        let screen = Self { outer_interrupt: signals::set_interrupt(Interrupt::End) };
        take()?;
        Ok(screen)
    }

    pub fn set_mouse(&self, is_on: bool) -> io::Result<()> {
        match is_on {
            true => execute!(io::stdout(), crossterm::style::Print(REPORT_MOUSE)),
            false => execute!(io::stdout(), DisableMouseCapture),
        }
    }

    /// Stops the process as Ctrl-Z does in a shell, and returns when it is continued.
    pub fn suspend(&self) -> io::Result<()> {
        give_back();
        signals::suspend()?;
        take()
    }

    /// Asks the terminal to set the clipboard (OSC 52), which also works over SSH.
    pub fn copy(&self, text: &str) -> io::Result<()> {
        let mut out = io::stdout();
        write!(out, "\x1b]52;c;{}\x07", base64::engine::general_purpose::STANDARD.encode(text))?;
        out.flush()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
        signals::set_interrupt(self.outer_interrupt.clone());
    }
}

fn take() -> io::Result<()> {
    *lock(&OWNER) = Some(thread::current().id());
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)
}

fn give_back() {
    give_back_through(io::stdout());
}

fn give_back_through(mut out: impl Write) {
    if lock(&OWNER).take().is_some() {
        // The terminal may be gone, and then there is nobody to tell.
        let _ = execute!(out, DisableMouseCapture, DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}

pub(super) fn last_panic() -> String {
    lock(&LAST_PANIC).clone()
}

fn watch_panics() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if lock(&OWNER).is_some_and(|owner| owner != thread::current().id()) {
            // The explorer outlives its background work, and shows this itself.
            *lock(&LAST_PANIC) = panic.to_string();
        } else {
            give_back();
            usual(panic);
        }
    }));
}

/// For a process that a signal is ending.
fn give_back_for_good() {
    if let Some(out) = signals::output_while_aborting() {
        give_back_through(out);
    } else if lock(&OWNER).is_some() {
        // No more frames are drawn.
        std::mem::forget(io::stdout().lock());
        give_back();
    }
}

#[cfg(all(test, unix))]
mod tests {
    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    /// Runs itself again in a pseudo-terminal, and panics there.
    #[test]
    fn a_panic_is_told_only_after_the_terminal_is_given_back() {
        if std::env::var_os("TFSCOPE_TEST_PANIC").is_some() {
            // Forgotten, so that only the hook can give the terminal back.
            std::mem::forget(Screen::enter().unwrap());
            assert!(thread::spawn(|| panic!("in a job")).join().is_err());
            assert!(terminal::is_raw_mode_enabled().unwrap() && last_panic().contains("in a job"));
            panic!("in a frame");
        }
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let modes = pair.master.get_termios();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["--nocapture", "a_panic_is_told_only_after"]);
        command.env("TFSCOPE_TEST_PANIC", "1");
        let mut child = pair.slave.spawn_command(command).unwrap();
        drop(pair.slave);
        let output = io::read_to_string(pair.master.try_clone_reader().unwrap()).unwrap();
        assert!(!child.wait().unwrap().success());
        let (_, after) = output.split_once("\x1b[?1049l").expect(&output);
        assert!(after.contains("in a frame") && !output.contains("in a job"), "{output}");
        assert_eq!(pair.master.get_termios(), modes);
    }
}
