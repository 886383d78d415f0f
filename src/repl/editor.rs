//! Line editing: the prompt, completion, hints, colour and saved history.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::path::PathBuf;

use rustyline::completion::{Completer, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter, HistoryHinter};
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{ColorMode, CompletionType, Config, Context};

use crate::command::{Workspace, complete, entries, find_entry};
use crate::console::Console;
use crate::report::{Tone, printable};
use crate::source::text;

const HISTORY_LINES: usize = 2000;

pub(super) struct Editor<'a> {
    inner: rustyline::Editor<Helper, FileHistory>,
    history: Option<PathBuf>,
    /// Lines that were entered together, and have not yet been given out.
    pasted: VecDeque<String>,
    console: &'a Console,
}

fn history_file() -> Option<PathBuf> {
    std::env::var_os("TFSCOPE_HISTORY")
        .map(PathBuf::from)
        .or_else(|| Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("tfscope/history")))
}

impl<'a> Editor<'a> {
    pub fn new(console: &'a Console) -> rustyline::Result<Self> {
        let config =
            Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_LINES)?;
        let config =
            config.color_mode(if console.has_colour() { ColorMode::Enabled } else { ColorMode::Disabled });
        // Long lists are cut short and paged, so a question with their count would only mislead.
        let config = config.completion_prompt_limit(usize::MAX);
        // Otherwise Esc waits for ever to be taken as Alt, and swallows the next key.
        let config = config.keyseq_timeout(Some(250));
        let mut inner =
            rustyline::Editor::with_config(config.completion_show_all_if_ambiguous(true).build())?;
        // Saving would change the permissions of a device such as /dev/null.
        let is_kept = |file: &PathBuf| !file.as_os_str().is_empty() && (file.is_file() || !file.exists());
        let history = history_file().filter(is_kept);
        if let Some(file) = &history {
            // There is none on the first run.
            let _ = inner.load_history(file);
        }
        Ok(Self { inner, history, pasted: VecDeque::new(), console })
    }

    /// The next line: one that was pasted with the last, or else one that is prompted for.
    pub fn read(&mut self, workspace: &Workspace) -> rustyline::Result<String> {
        if self.pasted.is_empty() {
            self.pasted = text::lines(&self.prompt(workspace)?).map(String::from).collect();
        }
        let line = self.pasted.pop_front().unwrap_or_default();
        self.remember(&line)?;
        Ok(line)
    }

    /// Forgets the pasted lines that have not been given out.
    pub fn drop_pasted(&mut self) {
        self.pasted.clear();
    }

    fn prompt(&mut self, workspace: &Workspace) -> rustyline::Result<String> {
        // Index the scopes while the user types, so that the first Tab is as quick as the rest.
        if let Ok(model) = workspace.model().cloned() {
            let _ = std::thread::Builder::new().spawn(move || _ = model.graph.scopes());
        }
        self.inner
            .set_helper(Some(Helper { workspace: workspace.clone(), has_colour: self.console.has_colour() }));
        let name = workspace
            .model()
            .ok()
            .and_then(|model| model.path.file_name())
            .map_or("tfscope".into(), |name| name.to_string_lossy());
        let scope = if workspace.navigation.location == Default::default() {
            String::new()
        } else {
            format!(" {}", workspace.navigation.location)
        };
        let prompt = format!("{name}{}{scope}> ", if workspace.has_unsaved_edits() { "*" } else { "" });
        self.inner.readline(printable(&prompt).as_ref())
    }

    fn remember(&mut self, line: &str) -> rustyline::Result<()> {
        if self.inner.add_history_entry(line)?
            && let Some(file) = self.history.clone()
        {
            let folder = file.parent().map_or(Ok(()), std::fs::create_dir_all);
            if let Err(error) = folder.map_err(Into::into).and_then(|()| self.inner.append_history(&file)) {
                self.console.warn(&format_args!("history is not being saved: {}: {error}", file.display()));
                self.history = None;
            }
        }
        Ok(())
    }
}

struct Helper {
    workspace: Workspace,
    has_colour: bool,
}

impl rustyline::Helper for Helper {}

impl Validator for Helper {}

impl Completer for Helper {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let completion = complete(&self.workspace, &line[..cursor]);
        let folder = line[completion.start..cursor].rfind('/').map_or(0, |slash| slash + 1);
        let is_only = completion.candidates.len() == 1;
        let pair = |text: &String| {
            let gap = if is_only && !text.ends_with('/') { " " } else { "" };
            Pair {
                display: printable(text.get(folder..).unwrap_or(text)).into(),
                replacement: format!("{}{gap}", printable(text)),
            }
        };
        let more = completion.is_cut().then(|| Pair {
            display: "(and more)".into(),
            replacement: printable(completion.common_prefix()).into(),
        });
        Ok((completion.start, completion.candidates.iter().map(pair).chain(more).collect()))
    }
}

/// Grey text after the cursor: the rest of an earlier line, or what a command takes.
struct Suggestion {
    text: String,
    can_be_taken: bool,
}

impl Hint for Suggestion {
    fn display(&self) -> &str {
        &self.text
    }

    fn completion(&self) -> Option<&str> {
        self.can_be_taken.then_some(&self.text)
    }
}

impl Hinter for Helper {
    type Hint = Suggestion;

    fn hint(&self, line: &str, cursor: usize, context: &Context) -> Option<Suggestion> {
        // Without colour, a hint would look as if it had been typed.
        if !self.has_colour || cursor < line.len() {
            return None;
        }
        HistoryHinter::new()
            .hint(line, cursor, context)
            .map(|text| Suggestion { text, can_be_taken: true })
            .or_else(|| {
                let parser = find_entry(line.strip_suffix(' ')?)?.parser([]);
                let names = parser
                    .get_positionals()
                    .filter_map(|arg| Some((arg.get_value_names()?.first()?, arg.is_required_set())));
                let names: Vec<_> = names
                    .map(
                        |(name, is_required)| {
                            if is_required { name.to_string() } else { format!("[{name}]") }
                        },
                    )
                    .collect();
                Some(Suggestion { text: names.join(" "), can_be_taken: false })
            })
    }
}

fn styled(tone: Tone, text: &str) -> String {
    format!("{0}{text}{0:#}", tone.style())
}

fn highlighted(line: &str) -> String {
    let (name, rest) = line.split_at(line.find([' ', ';']).unwrap_or(line.len()));
    let is_being_typed = rest.is_empty() && entries().any(|entry| entry.name.starts_with(name));
    let tone = match find_entry(name) {
        Some(_) => Tone::Op,
        None if is_being_typed || name.starts_with('#') => Tone::Plain,
        None => Tone::Error,
    };
    let words = rest
        .split_inclusive(' ')
        .map(|word| if word.starts_with('-') { styled(Tone::Type, word) } else { word.into() });
    styled(tone, name) + &words.collect::<String>()
}

impl Highlighter for Helper {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        Vec::from_iter(line.split('\n').map(highlighted)).join("\n").into()
    }

    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        styled(Tone::Scope, prompt).into()
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        styled(Tone::Dim, hint).into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}
