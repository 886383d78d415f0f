//! Times the explorer from a key to its frame: `cargo bench --bench explorer -- MODEL...`.
//!
//! Each key is handled as the event loop handles it, and the frame is encoded for a terminal of
//! 160×48 but not sent to one. "Frame" is the first frame after the key. "Complete" is the first in
//! which nothing that the key asked for is still being worked out. Keys start as soon as the model is
//! open, so the first of them share the machine with the check and the search for layers.
//!
//! The keys suit any model. `first` and `last` are the ends of the graphs that the `commands`
//! benchmark makes, and find other nodes or none elsewhere.

use std::io;
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode};
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Rect;
use ratatui::{Terminal, TerminalOptions, Viewport};
use tfscope::command::Workspace;
use tfscope::tui::{Explorer, PATIENCE, Start};

const SIZE: (u16, u16) = (160, 48);

/// A name, the keys, and how often they repeat. `⏎` is Enter, `⇥` Tab, `⎋` Esc and `⇟` Page Down.
const SCENES: [(&str, &str, usize); 23] = [
    ("overview", "1jjlj⇟Ggh", 5),
    ("before the layers", "2jjjk", 4),
    ("change the level", "2<<<<jj>j>j>j<<", 5),
    ("walk the outline", "<<<gjj⏎jjljh⇟Gku⏎", 10),
    ("walk the layers", ">jjjk⇟⇟G⏎jugmm", 10),
    ("overlays", "CjmjjC⇟CjCjCjC>jj⇟mCjGg<", 5),
    ("traces", "tj⇟t⇟tt>tj⎋<", 5),
    ("layers as boxes", "zjjjjljjhjk⇟Gkgz", 5),
    ("every node", ">>>gtjjCjj⎋", 1),
    ("walk the diagram", "2jjjjjljjjhjk", 40),
    ("open and close scopes", "gj⏎⎋j⏎⎋juj", 15),
    ("leap in the diagram", "G⇟g⇟⇟zjzcc", 10),
    ("the tree", "⎋⇥⇥jjjjljjlljjhk⇟⇟Gkg⏎⏎", 15),
    ("search", "⎋/n4321⏎/layer_7 matmul⏎/e⏎nN/op:add⏎/twr9lyr3⏎/attr:t=f⏎[]", 2),
    ("edges and weights", "/last⏎iG⏎⎋kuiG⎋o⎋w⎋2/first⏎oG⏎⎋w⎋2⇥j⇟G⎋", 3),
    ("functions", "fG⏎⎋jfj⏎⎋fg⏎", 3),
    ("complete a name", "⎋:node /⇥⇥⎋:node /n99⇥⎋:cd /zz⇥⎋:tensor l⇥⎋:op s⇥⎋", 3),
    ("a long result", ":ls /⏎⇟G⎋", 2),
    ("problems", "3jj⇟Gg⏎eeE", 10),
    ("tensors", "4jj⇟Gg⏎jl.xm⎋ssss/a1⏎⎋w", 5),
    ("ops", "5jjk⇟Ggss/e⏎⎋⏎jG⎋", 5),
    ("switch views", "12?⎋345", 20),
    ("check again", "vj⏎1234", 2),
];

/// A key, and the times to the first frame after it and to the complete one.
type Timed = (char, [Duration; 2]);

struct Bench {
    explorer: Explorer,
    terminal: Terminal<CrosstermBackend<io::Sink>>,
}

impl Bench {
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

    fn press(&mut self, key: char) -> io::Result<Timed> {
        let code = match key {
            '⏎' => KeyCode::Enter,
            '⇥' => KeyCode::Tab,
            '⎋' => KeyCode::Esc,
            '⇟' => KeyCode::PageDown,
            other => KeyCode::Char(other),
        };
        let start = Instant::now();
        self.explorer.handle(Event::Key(code.into()));
        Ok((key, self.frames(start, PATIENCE)?))
    }
}

fn print_row(name: &str, times: &[Timed]) {
    print!("{name:<24}{:>6}", times.len());
    for which in 0..2 {
        let mut times: Vec<_> = times.iter().map(|(key, pair)| (pair[which], key)).collect();
        times.sort_unstable();
        for percent in [50, 99, 100] {
            print!("{:>9.1}", times[(times.len() * percent).div_ceil(100) - 1].0.as_secs_f64() * 1e3);
        }
        print!(" {}", times[times.len() - 1].1);
    }
    println!();
}

fn time(model: &str) -> io::Result<()> {
    let start = Instant::now();
    let viewport = Viewport::Fixed(Rect::new(0, 0, SIZE.0, SIZE.1));
    let mut bench = Bench {
        explorer: Explorer::new(
            Workspace::default(),
            Start { open: Some(model.into()), ..Start::default() },
            SIZE,
        ),
        terminal: Terminal::with_options(CrosstermBackend::new(io::sink()), TerminalOptions { viewport })?,
    };
    let opening = bench.frames(start, 4 * PATIENCE)?;
    if bench.explorer.selection().is_none() {
        return Err(io::Error::other(format!("{model} does not open, or has no graph")));
    }
    println!("{model}, in milliseconds\n{:>57}{:>29}", "frame", "complete");
    println!("{:>30}{}", "keys", format!("{:>9}{:>9}{:>9}  ", "median", "99%", "worst").repeat(2));
    print_row("open", &[(' ', opening)]);
    let mut all = Vec::new();
    for (name, keys, repeats) in SCENES {
        // There are no levels until the layers are found, and no problems until the check has ended.
        while ["change the level", "problems"].contains(&name) && bench.explorer.is_busy() {
            std::thread::sleep(PATIENCE);
            bench.explorer.tick();
        }
        let times =
            keys.repeat(repeats).chars().map(|key| bench.press(key)).collect::<io::Result<Vec<_>>>()?;
        print_row(name, &times);
        all.extend(times);
    }
    print_row("all keys", &all);
    Ok(())
}

fn main() -> io::Result<()> {
    let models: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    if models.is_empty() { time(":sample") } else { models.iter().try_for_each(|model| time(model)) }
}
