//! The shell's front end: reads the arguments, and runs one command, the REPL or the explorer.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches, ValueHint, value_parser};

use crate::command::session::CommandList;
use crate::command::{CommandError, Entry, InputShape, Invocation, Place, Workspace, entries, find_entry};
use crate::console::Console;
use crate::report::{Lines, Look, Report, Text};
use crate::{repl, tui};

const USAGE: &str = "tfscope MODEL                      Explore it full screen (try :sample or :broken)
       tfscope COMMAND MODEL [ARGS]       Run one command; add --json for programs
       tfscope repl [MODEL]               Open a prompt, or run a script with -c or -f
       tfscope completions SHELL | man    Print shell completions, or the manual page";

/// As shells report a process that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// Runs the program with these arguments, the first of which is its own name.
pub fn run(arguments: Vec<OsString>) -> ExitCode {
    // Building every command's parser would take longer than most commands do.
    let named = arguments
        .get(1)
        .and_then(|word| find_entry(word.to_str()?))
        .filter(|entry| entry.place != Place::Session);
    let mut workspace = Workspace::default();
    let parsed = refuse_unknown_command(&arguments)
        .and_then(|()| refuse_early_arguments(parser(named).get_matches_from(&arguments)));
    let matches = match parsed {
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
    // The system frees a million-node model faster than its destructors do.
    std::mem::forget(workspace);
    ExitCode::from(status)
}

/// A mistyped command would otherwise be taken for a model, and the model for a stray argument.
fn refuse_unknown_command(arguments: &[OsString]) -> Result<(), CommandError> {
    const OTHERS: [&str; 4] = ["repl", "completions", "man", "help"];
    let Some(word) = arguments.get(1).and_then(|word| word.to_str()) else { return Ok(()) };
    let second = arguments.get(2).and_then(|word| find_entry(word.to_str()?));
    if let Some(entry) =
        second.filter(|_| find_entry(word).is_none() && !OTHERS.contains(&word) && !word.starts_with('-'))
    {
        return Err(CommandError::Usage(format!("the command comes first: tfscope {} {word}", entry.name)));
    }
    if OTHERS.contains(&word)
        || !word.bytes().all(|byte| byte.is_ascii_lowercase())
        || std::path::Path::new(word).exists()
    {
        return Ok(());
    }
    match find_entry(word) {
        Some(entry) if entry.place == Place::Session => {
            Err(CommandError::Usage(format!("`{word}` works only in the REPL and the explorer")))
        }
        None if arguments.get(2).is_some_and(|next| !next.as_encoded_bytes().starts_with(b"-")) => {
            Err(CommandError::unknown("command", word, shell_entries().map(|entry| entry.name).chain(OTHERS)))
        }
        _ => Ok(()),
    }
}

/// Before a command, these are the explorer's own arguments, which the command would never see.
fn refuse_early_arguments(matches: ArgMatches) -> Result<ArgMatches, CommandError> {
    let is_given = |id| matches.value_source(id) == Some(clap::parser::ValueSource::CommandLine);
    match matches.subcommand_name().filter(|_| ["model", "json", "input-shape"].into_iter().any(is_given)) {
        Some(name) => Err(CommandError::Usage(format!("the command comes first: tfscope {name} ..."))),
        None => Ok(matches),
    }
}

fn shell_entries() -> impl Iterator<Item = &'static Entry> {
    entries().filter(|entry| entry.place != Place::Session)
}

fn model_arg() -> Arg {
    Arg::new("model")
        .value_name("MODEL")
        .value_parser(value_parser!(PathBuf))
        .value_hint(ValueHint::AnyPath)
        .help("A model file or folder, or :sample or :broken")
}

/// The whole command line, or just enough of it for one command.
fn parser(only: Option<&'static Entry>) -> clap::Command {
    let shared = |name: &'static str, help: &'static str| {
        Arg::new(name).long(name).help(help).global(true).help_heading("Opening and showing")
    };
    let ops = shared("ops", "Add op definitions: an OpList, or lines in the op-spec language");
    let subcommand = |entry: &Entry| {
        let model =
            (entry.place != Place::Standalone).then(|| model_arg().required(entry.place == Place::OnModel));
        entry.parser(model).allow_missing_positional(entry.place == Place::ModelOptional)
    };
    let parser = clap::Command::new("tfscope")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Explore and validate TensorFlow models, with no TensorFlow installed")
        .arg_required_else_help(true)
        .arg(model_arg())
        .arg(InputShape::arg())
        .arg(Arg::new("json").long("json").action(ArgAction::SetTrue).hide(true))
        .arg(
            Arg::new("no-mouse")
                .long("no-mouse")
                .action(ArgAction::SetTrue)
                .help("Leave the mouse to the terminal, for selecting text"),
        )
        .arg(
            shared("tags", "Open the meta graph with these tags [default: serve, else the first]")
                .value_name("A,B"),
        )
        .arg(
            shared("graph", "Open this one of a file's several graphs [default: the newest]")
                .value_name("N")
                .value_parser(value_parser!(usize)),
        )
        .arg(ops.value_name("FILE").value_parser(value_parser!(PathBuf)).action(ArgAction::Append))
        .arg(shared("ascii", "Draw with ASCII characters only").action(ArgAction::SetTrue));
    if let Some(entry) = only {
        return parser.subcommand(subcommand(entry));
    }
    let mut commands = Lines::default();
    CommandList::of(|entry| entry.place != Place::Session)
        .text(&mut Text::new(&mut commands, Look::default()));
    let shell = Arg::new("shell")
        .value_name("SHELL")
        .required(true)
        .value_parser(value_parser!(clap_complete::Shell));
    parser
        .override_usage(USAGE)
        .help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{commands}\nOptions:\n{{options}}\n\nExit status: 0 fine, 1 findings, 2 could not run."))
        .subcommands(shell_entries().map(subcommand))
        .subcommand(repl::Script::augment_args(clap::Command::new("repl").arg(model_arg()).arg(InputShape::arg())))
        .subcommand(clap::Command::new("completions").about("Print completions for a shell").arg(shell))
        .subcommand(clap::Command::new("man").about("Print the manual page, in roff"))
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
        None if !name.is_empty() => return print_manual(matches).map(|()| false),
        None if path.is_none() => {
            return Err(CommandError::Usage("give a model to open; try `tfscope :sample`".into()));
        }
        None if io::stdout().is_terminal() && !matches.get_flag("json") => {
            let (input_shapes, no_mouse) = (InputShape::all_in(matches), matches.get_flag("no-mouse"));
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
            (summary.json, summary.input_shapes) = (matches.get_flag("json"), InputShape::all_in(matches));
            summary
        }
    };
    console.catch_interrupts(true);
    let json = invocation.json;
    let report = console.watching(|| open(workspace).and_then(|()| invocation.run(workspace)))?;
    console.show(&*report, json)?;
    let has_findings = report.findings();
    std::mem::forget(report);
    Ok(has_findings)
}

/// Prints completions for the shell that `matches` name, or else the manual page.
fn print_manual(matches: &ArgMatches) -> Result<(), CommandError> {
    let mut text = Vec::new();
    match matches.try_get_one::<clap_complete::Shell>("shell").ok().flatten() {
        Some(&shell) => clap_complete::generate(shell, &mut parser(None), "tfscope", &mut text),
        None => write_man_page(&mut text).map_err(CommandError::failed)?,
    }
    match io::stdout().write_all(&text) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(CommandError::failed(error)),
        _ => Ok(()),
    }
}

/// One page, with a section for each command.
fn write_man_page(out: &mut Vec<u8>) -> io::Result<()> {
    let whole = parser(None);
    let page = clap_mangen::Man::new(whole.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    writeln!(out, ".SH SYNOPSIS")?;
    for (form, meaning) in USAGE.lines().filter_map(|line| line.trim().split_once("  ")) {
        writeln!(out, ".TP\n.B {form}\n{}", meaning.trim().replace('-', "\\-"))?;
    }
    page.render_options_section(out)?;
    writeln!(out, ".SH \"EXIT STATUS\"\n0 fine, 1 findings, 2 could not run, {INTERRUPTED} interrupted.")?;
    for command in whole.get_subcommands() {
        let (page, mut section) = (clap_mangen::Man::new(command.clone()), Vec::new());
        let usage = command.clone().render_usage().to_string();
        writeln!(section, ".B tfscope {}\n.PP", usage.trim_start_matches("Usage: ").replace('-', "\\-"))?;
        page.render_description_section(&mut section)?;
        page.render_options_section(&mut section)?;
        writeln!(out, ".SH \"TFSCOPE {}\"", command.get_name().to_uppercase())?;
        String::from_utf8_lossy(&section)
            .lines()
            .filter(|line| !line.starts_with(".SH"))
            .try_for_each(|line| writeln!(out, "{line}"))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_command_clashes_with_the_shared_options() {
        super::parser(None).debug_assert();
    }
}
