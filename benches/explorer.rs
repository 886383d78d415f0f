//! Times the explorer from a key to its frame: `cargo bench --bench explorer -- MODEL`.
//!
//! Each key is handled as the event loop handles it, and the frame is encoded for a terminal of
//! 160×48 but not sent to one. "Frame" is the first frame after the key. "Complete" is the first in
//! which nothing that the key asked for is still being worked out.

use std::io;
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode};
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Rect;
use ratatui::{Terminal, TerminalOptions, Viewport};
use tfscope::command::Workspace;
use tfscope::tui::{Explorer, PATIENCE, Start};

const SIZE: (u16, u16) = (160, 48);

/// A name, the keys that lead there untimed, the keys that are timed, and how often they repeat.
/// `\n` is Enter, `\t` Tab, `\x1b` Esc and `\x0c` Page Down.
const SCENES: [(&str, &str, &str, usize); 9] = [
    ("walk the diagram", "2", "jjjjjljjjhjk", 60),
    ("open and close scopes", "g", "j\njuj", 40),
    ("leap in the diagram", "", "G\x0cg\x0c\x0czjz", 20),
    ("move in the tree", "\t\t", "jjjjjjjjljjjjhk", 40),
    ("leap in the tree", "", "G\x0cg\x0c\x0c\x0c", 30),
    ("search", "\x1b", "/n4321\n/layer_7 matmul\n/e\n/op:add\n/twr9lyr3\n", 4),
    ("tensors", "4", "jjjj\x0c", 20),
    ("ops", "5", "jjjkkk", 15),
    ("switch views", "", "12345", 30),
];

struct Bench {
    explorer: Explorer,
    terminal: Terminal<CrosstermBackend<io::Sink>>,
}

impl Bench {
    /// The times to the first frame and to the complete one.
    fn frames(&mut self, start: Instant, patience: Duration) -> io::Result<[Duration; 2]> {
        self.explorer.catch_up(patience);
        let is_complete = !self.explorer.is_catching_up();
        self.terminal.draw(|frame| self.explorer.draw(frame))?;
        let first = start.elapsed();
        if !is_complete {
            self.explorer.catch_up(Duration::MAX);
            self.terminal.draw(|frame| self.explorer.draw(frame))?;
        }
        Ok([first, start.elapsed()])
    }

    fn press(&mut self, key: char) -> io::Result<[Duration; 2]> {
        let code = match key {
            '\n' => KeyCode::Enter,
            '\t' => KeyCode::Tab,
            '\x1b' => KeyCode::Esc,
            '\x0c' => KeyCode::PageDown,
            other => KeyCode::Char(other),
        };
        let start = Instant::now();
        self.explorer.handle(Event::Key(code.into()));
        self.frames(start, PATIENCE)
    }
}

fn print_row(name: &str, times: &[[Duration; 2]]) {
    print!("{name:<24}{:>6}", times.len());
    for which in 0..2 {
        let mut times: Vec<_> = times.iter().map(|pair| pair[which]).collect();
        times.sort_unstable();
        for percent in [50, 99, 100] {
            print!("{:>9.1}", times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3);
        }
    }
    println!();
}

fn main() -> io::Result<()> {
    let model = std::env::args().skip(1).find(|word| !word.starts_with("--")).unwrap_or(":sample".into());
    let start = Instant::now();
    let viewport = Viewport::Fixed(Rect::new(0, 0, SIZE.0, SIZE.1));
    let mut bench = Bench {
        explorer: Explorer::new(
            Workspace::default(),
            Start { open: Some(model.as_str().into()), ..Start::default() },
            SIZE,
        ),
        terminal: Terminal::with_options(CrosstermBackend::new(io::sink()), TerminalOptions { viewport })?,
    };
    let opening = bench.frames(start, 4 * PATIENCE)?;
    if bench.explorer.selection().is_none() {
        return Err(io::Error::other(format!("{model} does not open, or has no graph")));
    }
    println!("{model}, in milliseconds\n{:>57}{:>27}", "frame", "complete");
    println!("{:>30}{}", "keys", format!("{:>9}{:>9}{:>9}", "median", "99%", "worst").repeat(2));
    print_row("open", &[opening]);
    let mut all = Vec::new();
    for (name, lead, keys, repeats) in SCENES {
        lead.chars().try_for_each(|key| bench.press(key).map(drop))?;
        let times =
            keys.repeat(repeats).chars().map(|key| bench.press(key)).collect::<io::Result<Vec<_>>>()?;
        print_row(name, &times);
        all.extend(times);
    }
    print_row("all keys", &all);
    Ok(())
}
