//! The full-screen explorer.
//!
//! [`Explorer`] holds all the state, and needs no terminal. Whatever may be slow is a background
//! job that a view asks for on each tick, so no key waits for it.

mod analysis;
mod edits;
mod explorer;
mod faults;
mod frame;
mod help;
mod hints;
mod input;
mod job;
mod keys;
mod mouse;
mod page;
mod paint;
mod prompt;
mod search;
mod session;
mod terminal;
mod tree_order;
mod views;
mod watch;
mod work;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crossterm::event;
pub use explorer::Explorer;
use explorer::TerminalRequest;
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;

use crate::command::{CommandError, InputShape, Workspace};
use crate::graph::NodeId;
use crate::source::ReadError;

/// How long a key's frame waits for background work before it is drawn without.
pub const PATIENCE: Duration = Duration::from_millis(5);
/// How often running work is looked in on.
const BUSY_INTERVAL: Duration = Duration::from_millis(4);
/// Events that pour in are drawn at least this often.
const LONGEST_BURST: Duration = Duration::from_millis(12);

/// How the explorer starts.
#[derive(Debug, Clone, Default)]
pub struct Start {
    /// A model to open in the background; by default, the workspace's own is shown.
    pub open: Option<PathBuf>,
    /// Shapes to fix once that model is open.
    pub input_shapes: Vec<InputShape>,
    /// The node to start at.
    pub at: Option<NodeId>,
    /// Whether the workspace ends with the explorer, as it does anyway if there is a model to open.
    pub is_alone: bool,
    /// Whether to draw with ASCII only.
    pub ascii: bool,
    /// Whether to leave the mouse to the terminal.
    pub no_mouse: bool,
}

/// Runs the explorer until the user quits, and gives the node that was selected last.
pub fn run(workspace: &mut Workspace, start: Start) -> Result<Option<NodeId>, CommandError> {
    if !io::stdout().is_terminal() {
        return Err(CommandError::Usage("the explorer needs a terminal".into()));
    }
    let failed = |error| ReadError::io(Path::new("the terminal"), error);
    let mut explorer = Explorer::new(workspace.clone(), start, crossterm::terminal::size().map_err(failed)?);
    let outcome = drive(&mut explorer);
    *workspace = explorer.workspace.clone();
    let selection = explorer.selection();
    let exit = explorer.exit.take();

    job::discard(explorer);
    outcome.map_err(failed)?;
    exit.unwrap_or(Ok(())).map(|()| selection)
}

fn drive(explorer: &mut Explorer) -> io::Result<()> {
    // A small model is ready, or has failed, before there is any screen to flash.
    explorer.catch_up(4 * PATIENCE);
    if explorer.exit.is_some() {
        return Ok(());
    }
    let screen = terminal::Screen::enter()?;
    let mut terminal =
        Terminal::new(CrosstermBackend::new(io::BufWriter::with_capacity(64 << 10, io::stdout())))?;
    let mut has_mouse = false;
    let mut is_stale = true;
    let mut shows_work = false;
    let mut drawn_at = Instant::now();
    while explorer.exit.is_none() {
        for request in std::mem::take(&mut explorer.terminal_requests) {
            match request {
                TerminalRequest::Copy(text) => screen.copy(&text)?,
                TerminalRequest::Suspend => {
                    screen.suspend()?;
                    has_mouse = false;
                    repaint(&mut terminal)?;
                }
                TerminalRequest::Clear => repaint(&mut terminal)?,
            }
        }
        if has_mouse != explorer.has_mouse {
            has_mouse = explorer.has_mouse;
            screen.set_mouse(has_mouse)?;
        }
        let is_busy = explorer.is_busy();
        if is_stale || shows_work && (!is_busy || drawn_at.elapsed() >= frame::SPIN_INTERVAL) {
            terminal.draw(|frame| explorer.draw(frame))?;
            drawn_at = Instant::now();
        }
        shows_work = explorer.is_busy();
        is_stale = event::poll(if shows_work { BUSY_INTERVAL } else { watch::WATCH_INTERVAL })?;
        if is_stale {
            let start = Instant::now();
            while start.elapsed() < LONGEST_BURST && explorer.exit.is_none() && event::poll(Duration::ZERO)? {
                explorer.handle(event::read()?);
                explorer.tick();
            }
            explorer.catch_up(PATIENCE);
        } else {
            is_stale = explorer.tick();
        }
    }
    Ok(())
}

/// Makes the next frame draw every cell. Unlike `Terminal::clear`, it asks the terminal nothing.
fn repaint(terminal: &mut Terminal<CrosstermBackend<impl io::Write>>) -> io::Result<()> {
    let area = terminal.get_frame().area();
    terminal.resize(area)
}

#[cfg(test)]
mod tests;
