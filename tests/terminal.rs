//! The explorer and the REPL in a real pseudo-terminal.
#![cfg(unix)]

use std::io::{Read, Write};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);
const PROGRAM: &str = env!("CARGO_BIN_EXE_tfscope");

struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keys: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    raw: Vec<u8>,
    child: Box<dyn Child + Send + Sync>,
    /// The terminal's modes before the program started.
    modes: String,
}

fn cells(count: u16) -> std::num::NonZeroU16 {
    count.try_into().unwrap()
}

fn size(cols: u16, rows: u16) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}

impl Terminal {
    fn run(words: &[&str]) -> Self {
        let pair = native_pty_system().openpty(size(100, 30)).unwrap();
        let modes = format!("{:?}", pair.master.get_termios());
        let mut command = CommandBuilder::from_argv(words.iter().map(Into::into).collect());
        command.env("TERM", "xterm-256color");
        command.env("LC_ALL", "C.UTF-8");
        // The REPL saves its history.
        for name in ["HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"] {
            command.env(name, env!("CARGO_TARGET_TMPDIR"));
        }
        let child = pair.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                let _ = sender.send(buffer[..count].to_vec());
            }
        });
        let (keys, parser) =
            (pair.master.take_writer().unwrap(), vt100::Parser::new(cells(30), cells(100), 0));
        Self { master: pair.master, keys, output, parser, raw: Vec::new(), child, modes }
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    fn until(&mut self, is_ready: impl Fn(&Self) -> bool) -> &mut Self {
        while !is_ready(self) {
            let Ok(bytes) = self.output.recv_timeout(PATIENCE) else {
                panic!("it never came; the screen is\n{}", self.parser.screen().contents());
            };
            self.parser.process(&bytes);
            self.raw.extend(bytes);
        }
        self
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        self.until(|terminal| terminal.parser.screen().contents().contains(text))
    }

    /// Waits until the REPL reads a line.
    fn prompts(&mut self) -> &mut Self {
        self.until(|terminal| terminal.parser.screen().bracketed_paste())
    }

    fn signal(&mut self, name: &str) -> &mut Self {
        let line = format!("kill -{name} {}", self.child.process_id().unwrap());
        assert!(std::process::Command::new("sh").args(["-c", &line]).status().unwrap().success());
        self
    }

    fn is_screen_restored(&self) -> bool {
        let screen = self.parser.screen();
        let has_mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
        !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste() || has_mouse)
    }

    /// Waits for the program to end, and checks that it has left the terminal as it found it.
    #[track_caller]
    fn end(&mut self) -> portable_pty::ExitStatus {
        let status = self.until(Self::is_screen_restored).child.wait().unwrap();
        assert_eq!(format!("{:?}", self.master.get_termios()), self.modes);
        status
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
        }
    }
}

#[test]
fn start_search_copy_resize_and_quit() {
    let mut terminal = Terminal::run(&[PROGRAM, ":sample"]);
    assert!(terminal.shows("Parameters by stage").parser.screen().alternate_screen());
    terminal
        .press("/op:maxpool")
        .shows("1 match")
        .press("\r")
        .shows("out  mixed/concat")
        .press("y")
        .shows("Copied mixed/pool");
    assert!(String::from_utf8_lossy(&terminal.raw).contains("\x1b]52;c;bWl4ZWQvcG9vbA==\x07"));

    terminal.parser.screen_mut().set_size(cells(10), cells(40));
    terminal.master.resize(size(40, 10)).unwrap();
    terminal.shows("1  2 Graph  3  4  5").press("z").shows("┏ max pool");
    assert!(terminal.press("q").end().success());
}

#[test]
fn a_check_against_a_release_leads_to_the_node() {
    let mut terminal = Terminal::run(&[PROGRAM, ":broken"]);
    terminal.shows("q quit").press("v").shows("Check against").press("G\r").shows("for TensorFlow 1.15");
    terminal.press("\r").shows("> detail").shows("Op type not registered");
    assert!(terminal.press("q").end().success());
}

#[test]
fn a_signal_ends_it_with_the_terminal_restored() {
    // Rust aborts when memory runs out.
    for name in ["TERM", "HUP", "INT", "ABRT"] {
        let status = Terminal::run(&[PROGRAM, ":sample"]).shows("q quit").signal(name).end();
        assert!(!status.success(), "{name}: {status}");
    }
}

#[test]
fn ctrl_z_gives_the_terminal_back_until_it_is_continued() {
    let script = format!("set -m; '{PROGRAM}' :sample; echo suspended; read line; fg");
    let mut terminal = Terminal::run(&["sh", "-c", &script]);
    terminal.shows("q quit").press("2").shows("> detail").press("\x1a").shows("suspended");
    assert!(terminal.is_screen_restored());
    assert_eq!(format!("{:?}", terminal.master.get_termios()), terminal.modes);
    assert!(terminal.press("\n").shows("> detail").shows("? help").press("q").end().success());
}

#[test]
fn a_changed_file_is_read_again_at_the_same_place() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.pbtxt");
    std::fs::write(&path, "node { name: 'a' op: 'NoOp' } node { name: 'b' op: 'NoOp' input: '^a' }").unwrap();
    let mut terminal = Terminal::run(&[PROGRAM, path.to_str().unwrap()]);
    terminal.shows("q quit").press("2j").shows("^a");
    std::fs::write(&path, "node { name: 'fresh' op: 'NoOp' } node { name: 'b' op: 'NoOp' input: '^fresh' }")
        .unwrap();
    assert!(terminal.shows("^fresh").press("q").end().success());
}

#[test]
fn what_is_not_a_model_gets_one_line() {
    let mut terminal = Terminal::run(&[PROGRAM, "no-such-model.pb"]);
    assert_eq!(terminal.shows("no-such-model.pb:").end().exit_code(), 2);
}

#[test]
fn browse_comes_back_to_the_repl() {
    let mut terminal = Terminal::run(&[PROGRAM, "repl", ":sample"]);
    terminal.prompts().press("browse mixed/pool\r");
    terminal.shows("╭ mixed/pool ").press("q").until(|terminal| {
        let screen = terminal.parser.screen();
        !screen.alternate_screen() && screen.bracketed_paste()
    });
    assert!(terminal.press("op Relu\r").shows("Used by").press("quit\r").end().success());
}

#[test]
fn a_history_file_that_cannot_be_written_is_warned_of_once() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let history = format!("TFSCOPE_HISTORY={}/history", file.path().display());
    let mut terminal = Terminal::run(&["env", &history, PROGRAM, "repl", ":sample"]);
    terminal.prompts().press("cd head\r").shows("history is not being saved").shows(":sample /head> ");
    assert!(terminal.press("cd ../stem\r").shows(":sample /stem> ").press("quit\r").end().success());
    assert_eq!(terminal.parser.screen().contents().matches("history is not").count(), 1);
}

#[test]
fn escape_sequences_in_names_never_reach_the_terminal() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m\x1b]0;x\x07.pbtxt");
    let text = r"node { name: 's#/a#' op: 'Const' device: '#' attr { key: 'k#' value { s: '#' } }
                        attr { key: 'value' value { tensor { dtype: DT_STRING string_val: '#' } } } }
                 node { name: 's#/b#' op: 'Op#' input: 's#/a#' input: 'gone#' }";
    std::fs::write(&path, text.replace('#', r"\033]0;x\007\302\233")).unwrap();
    let mut terminal = Terminal::run(&[PROGRAM, "repl", path.to_str().unwrap()]);
    terminal.prompts().press("node s\t").shows(r"node s\u{1b}]0");
    terminal.press("\x15browse\r").shows("made of").press("2ji").shows("Scopes");
    terminal.press("3").shows("Details").press("4").shows("lengths:").press("5").shows("Definition");
    terminal.press("2/b").shows("1 match").press("\r:find\r").shows("Esc close").press("qq");
    assert!(terminal.shows(r"/s\u{1b}]0;x\u{7}\u{9b}> ").press("quit\r").end().success());
    let raw = String::from_utf8_lossy(&terminal.raw);
    assert!(!raw.contains("\x1b]0;") && !raw.contains('\u{9b}'));
}

#[test]
fn a_script_is_warned_of_a_model_that_it_opens_cut_short() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &include_bytes!("../assets/samples/sample.pb")[..3000]).unwrap();
    let line = format!("open '{}'", file.path().display());
    assert!(Terminal::run(&[PROGRAM, "repl", "-c", &line]).shows("truncated").end().success());
}

#[test]
fn pasted_lines_each_run() {
    for paste in
        ["cd head\rcd ../stem\rcd ../mixed\r", "\x1b[200~cd head # one\rcd ../stem\rcd ../mixed\x1b[201~\r"]
    {
        let mut terminal = Terminal::run(&[PROGRAM, "repl", ":sample"]);
        terminal.prompts().press(paste).shows(":sample /mixed> ");
        assert!(!terminal.parser.screen().contents().contains("error"));
        assert!(terminal.press("cd -\r").shows(":sample /stem> ").press("quit\r").end().success());
    }
}
