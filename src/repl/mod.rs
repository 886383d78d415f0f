//! The prompt, and scripts run from the shell.

mod editor;
mod pager;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use rustyline::error::ReadlineError;

use crate::command::session::{self, Request, Show};
use crate::command::{CommandError, Location, Workspace};
use crate::console::Console;
use crate::report::{AnyReport, Message, Text};
use crate::source::text;
use crate::tui;

/// Where the REPL's commands come from. With neither, they come from standard input.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(about = "Open a prompt, or run a script of commands", long_about = None)]
pub(crate) struct Script {
    /// Run these commands, separated by `;`
    #[arg(short, long, value_name = "COMMANDS")]
    command: Vec<String>,
    /// Run the commands in this file
    #[arg(short, long, value_name = "FILE", conflicts_with = "command")]
    file: Option<PathBuf>,
}

struct Printer<'a> {
    console: &'a Console,
    is_prompt: bool,
}

/// Runs a script, and says whether it had findings; or else runs the prompt until the user leaves.
pub(crate) fn run(
    workspace: &mut Workspace,
    script: &Script,
    console: &Console,
) -> Result<bool, CommandError> {
    workspace.is_session = true;
    let printer = &mut Printer { console, is_prompt: false };
    if script.file.is_some() || !script.command.is_empty() || !io::stdin().is_terminal() {
        console.catch_interrupts(true);
    }
    let outcome = match script {
        Script { file: Some(file), .. } => console.watching(|| session::run_file(workspace, file, printer)),
        Script { command, .. } if !command.is_empty() => console.watching(|| {
            session::run_script(
                workspace,
                "-c",
                command.iter().flat_map(|script| text::lines(script)),
                printer,
            )
        }),
        _ if io::stdin().is_terminal() => return prompt(workspace, console).map(|()| false),
        _ => {
            let lines = io::BufRead::split(io::stdin().lock(), b'\n').map_while(Result::ok);
            let split = |mut line: Vec<u8>| {
                line.push(b'\n');
                Vec::from_iter(text::lines(&text::decode(&line)).map(String::from))
            };
            session::run_script(workspace, "stdin", lines.flat_map(split), printer)
        }
    }?;
    if workspace.has_unsaved_edits() && !outcome.quit {
        console.warn(
            &"the script's edits were not saved; end it with `save`, or with `quit --force` to drop them",
        );
    }
    Ok(outcome.has_findings)
}

fn prompt(workspace: &mut Workspace, console: &Console) -> Result<(), CommandError> {
    let mut editor = editor::Editor::new(console).map_err(CommandError::failed)?;
    let printer = &mut Printer { console, is_prompt: true };
    let task = workspace.task().clone();
    let greeting = match workspace.model() {
        Ok(model) => format!("{}.", session::introduce(model)),
        Err(_) => "No model is open: try `open :sample`.".into(),
    };
    console.show(
        &Message { message: format!("{greeting}\n`help` lists the commands; Tab completes.") },
        false,
    )?;
    console.catch_interrupts(false);
    for number in 1.. {
        let line = match editor.read(workspace) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => "quit".into(),
            Err(error) => return Err(CommandError::failed(error)),
        };
        task.reset();
        workspace.look = console.look();
        match console.watching(|| session::run_typed(workspace, &line, number, printer)) {
            Ok(outcome) if outcome.quit => break,
            Ok(_) => {}
            Err(error) => console.fail(&error),
        }
        if task.is_cancelled() {
            editor.drop_pasted();
        }
    }
    task.reset();
    Ok(())
}

impl Show for Printer<'_> {
    fn report(&mut self, report: Box<dyn AnyReport>, json: bool) -> Result<(), CommandError> {
        if json || !self.is_prompt || !io::stdout().is_terminal() {
            return Ok(self.console.show(&*report, json)?);
        }
        let _quiet = self.console.pause_progress();
        let mut pager = pager::Pager::new(self.console);
        report.write_text(&mut Text::new(&mut pager, self.console.look()));
        pager.finish();
        Ok(())
    }

    fn request(&mut self, workspace: &mut Workspace, request: Request) -> Result<bool, CommandError> {
        if request == Request::Warn {
            self.console.warn_about(workspace.model()?, false);
        }
        let _quiet = self.console.pause_progress();
        match request {
            Request::Quit { force } if force || !workspace.has_unsaved_edits() => Ok(true),
            Request::Quit { .. } if self.is_prompt => {
                Ok(pager::confirm("There are unsaved edits. Drop them and quit?"))
            }
            Request::Quit { .. } => Err(CommandError::Usage(
                "there are unsaved edits; `save` them, or add --force to drop them".into(),
            )),
            Request::Browse(name) => {
                let at = name.and_then(|name| Some(workspace.graph().ok()?.find(&name)?.id()));
                let last = tui::run(
                    workspace,
                    tui::Start { at, ascii: self.console.look().ascii, ..tui::Start::default() },
                )?;
                if let Some(id) = last {
                    let graph = workspace.graph()?;
                    let name = graph.node(id).full_name();
                    workspace.navigation.location = Location::of(graph, graph.scopes().of(id));
                    workspace.navigation.current_node = Some(name);
                }
                Ok(false)
            }
            Request::Source(_) | Request::Warn => Ok(false),
        }
    }
}
