//! The shell's front end: reads the arguments, and runs one command, the REPL or the explorer.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, value_parser};

use crate::command::{CommandError, Entry, Place, Workspace, entries, find_entry};
use crate::console::Console;

/// Runs the program with these arguments, the first of which is its own name.
pub fn run(arguments: Vec<OsString>) -> ExitCode {
    // Building every command's parser would take longer than most commands do.
    let named = arguments.get(1).and_then(|word| find_entry(word.to_str()?));
    let matches = match parser(named).try_get_matches_from(arguments) {
        Ok(matches) => matches,
        Err(error) => error.exit(),
    };
    let (name, matches) = matches.subcommand().unwrap_or(("", &matches));
    let console = Console::new(matches.get_flag("ascii"));
    match dispatch(name, matches, &console) {
        Ok(has_findings) => ExitCode::from(u8::from(has_findings)),
        Err(error) => {
            console.fail(&error);
            ExitCode::from(2)
        }
    }
}

fn model_arg() -> Arg {
    Arg::new("model").value_name("MODEL").value_parser(value_parser!(PathBuf)).help("A model file or folder")
}

/// The whole command line, or just enough of it for one command.
fn parser(only: Option<&Entry>) -> clap::Command {
    let shared = |name: &'static str, help: &'static str| {
        Arg::new(name).long(name).help(help).global(true).help_heading("Opening and showing")
    };
    let chosen = entries()
        .filter(|entry| entry.place != Place::Session && only.is_none_or(|only| only.name == entry.name));
    clap::Command::new("tfscope")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Explore and validate TensorFlow models, with no TensorFlow installed")
        .arg_required_else_help(true)
        .arg(model_arg())
        .arg(
            shared("tags", "Open the meta graph with these tags [default: serve, else the first]")
                .value_name("A,B"),
        )
        .arg(
            shared("graph", "Open this one of a file's several graphs [default: the newest]")
                .value_name("N")
                .value_parser(value_parser!(usize)),
        )
        .arg(shared("ascii", "Draw with ASCII characters only").action(ArgAction::SetTrue))
        .subcommands(chosen.map(|entry| {
            entry.parser(
                (entry.place != Place::Standalone)
                    .then(|| model_arg().required(entry.place == Place::OnModel)),
            )
        }))
}

/// Says whether there were findings.
fn dispatch(name: &str, matches: &ArgMatches, console: &Console) -> Result<bool, CommandError> {
    let mut workspace = Workspace::default();
    let tags = matches.get_one::<String>("tags");
    workspace.options.tags = tags
        .map(|tags| tags.split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(Into::into).collect());
    workspace.options.graph = matches.get_one("graph").copied();
    if let Ok(Some(path)) = matches.try_get_one::<PathBuf>("model") {
        workspace.open(path)?;
    }
    let entry = find_entry(name).ok_or_else(|| CommandError::Usage("give a command".into()))?;
    let invocation = entry.invocation(matches).map_err(|error| CommandError::Usage(error.to_string()))?;
    let json = invocation.json;
    let report = invocation.run(&mut workspace)?;
    console.show(&*report, json)?;
    let has_findings = report.findings();
    // The system frees a million-node model faster than its destructors do.
    std::mem::forget((workspace, report));
    Ok(has_findings)
}
