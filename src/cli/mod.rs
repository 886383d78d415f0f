//! The shell's front end: reads the arguments, and runs one command, the REPL or the explorer.

mod arguments;
mod manual;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgMatches, FromArgMatches};

use crate::command::session::Request;
use crate::command::{CommandError, InputShape, Invocation, Workspace, find_entry};
use crate::console::Console;
use crate::unix::signals;
use crate::{output, repl, tui};

/// As shells report a process that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// Runs the program with these arguments, the first of which is its own name.
pub fn run(arguments: Vec<OsString>) -> ExitCode {
    signals::catch_limits();
    signals::before_ending(|| std::mem::forget(output::remove_drafts()));
    let mut workspace = Workspace::default();
    let matches = match arguments::parse(&arguments) {
        Ok(matches) => matches,
        Err(error) => {
            Console::new(false, workspace.task().clone()).fail(&error);
            return ExitCode::from(2);
        }
    };
    let (name, matches) = matches.subcommand().unwrap_or(("", &matches));
    let console = Console::new(matches.get_flag("ascii"), workspace.task().clone());
    let outcome = dispatch(&mut workspace, name, matches, &console);
    let status = match outcome {
        _ if workspace.task().is_cancelled() && !name.is_empty() => INTERRUPTED,
        Ok(has_findings) => u8::from(has_findings),
        Err(_) => 2,
    };
    if let Err(error) = outcome {
        console.fail(&error);
    }
    // The explorer may have been left while it was saving.
    output::remove_drafts();
    // The system frees a million-node model faster than its destructors do.
    std::mem::forget(workspace);
    ExitCode::from(status)
}

/// Says whether there were findings.
fn dispatch(
    workspace: &mut Workspace,
    name: &str,
    matches: &ArgMatches,
    console: &Console,
) -> Result<bool, CommandError> {
    let tags = matches.get_one::<String>("tags");
    workspace.options.tags = tags
        .map(|tags| tags.split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(Into::into).collect());
    workspace.options.graph = matches.get_one("graph").copied();
    workspace.look = console.look();
    matches.get_many::<PathBuf>("ops").into_iter().flatten().try_for_each(|file| workspace.add_ops(file))?;
    let path = matches.try_get_one::<PathBuf>("model").ok().flatten();
    let open = |workspace: &mut Workspace| {
        let Some(path) = path else { return Ok(()) };
        workspace.open(path)?;
        console.warn_about(workspace.model()?, name == "check");
        Ok::<_, CommandError>(())
    };
    let usage = |error: clap::Error| CommandError::Usage(error.to_string());
    let invocation = match find_entry(name) {
        Some(entry) => entry.invocation(matches).map_err(usage)?,
        None if name == "repl" => {
            console.watching(|| open(workspace))?;
            workspace.add_input_shapes(&InputShape::all_in(matches))?;
            return repl::run(workspace, &repl::Script::from_arg_matches(matches).map_err(usage)?, console);
        }
        None if !name.is_empty() => return manual::print(matches).map(|()| false),
        None if path.is_none() => {
            return Err(CommandError::Usage("give a model to open; try `tfscope :sample`".into()));
        }
        None if io::stdout().is_terminal() && !matches.get_flag("json") => {
            let input_shapes = InputShape::all_in(matches);
            let no_mouse = matches.get_flag("no-mouse");
            workspace.is_session = true;
            return tui::run(
                workspace,
                tui::Start {
                    open: path.cloned(),
                    input_shapes,
                    ascii: console.look().ascii,
                    no_mouse,
                    ..tui::Start::default()
                },
            )
            .map(|_| false);
        }
        None => {
            let mut summary = Invocation::parse(&["summary".into()])?;
            summary.json = matches.get_flag("json");
            summary.input_shapes = InputShape::all_in(matches);
            summary
        }
    };
    console.catch_interrupts(true);
    let json = invocation.json;
    let report = console.watching(|| open(workspace).and_then(|()| invocation.run(workspace)))?;
    if let Some(Request::Browse(_)) = workspace.request.take() {
        workspace.is_session = true;
        tui::run(
            workspace,
            tui::Start { ascii: console.look().ascii, is_alone: true, ..tui::Start::default() },
        )?;
    } else {
        console.show(&*report, json)?;
    }
    let outcome = report.failed().map_or(Ok(report.findings()), |why| Err(CommandError::Incomplete(why)));
    std::mem::forget(report);
    outcome
}
