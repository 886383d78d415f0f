//! The program's command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, ValueHint, value_parser};

use crate::command::session::CommandList;
use crate::command::{Availability, CommandError, Entry, InputShape, entries, find_entry};
use crate::repl;
use crate::report::{Lines, Look, Report, Text};

pub(super) const USAGE: &str =
    "tfscope MODEL                      Explore it full screen (try :sample or :broken)
       tfscope COMMAND MODEL [ARGS]       Run one command; add --json for programs
       tfscope repl [MODEL]               Open a prompt, or run a script with -c or -f
       tfscope completions SHELL | man    Print shell completions, or the manual page";

/// Prints help and exits if that is asked for, or if clap refuses the arguments.
pub(super) fn parse(arguments: &[OsString]) -> Result<ArgMatches, CommandError> {
    refuse_unknown_command(arguments)?;
    // Building every command's parser would take longer than most commands do.
    let named = arguments.get(1).and_then(|word| find_entry(word.to_str()?));
    refuse_early_arguments(
        parser(named.filter(|entry| entry.availability != Availability::Session)).get_matches_from(arguments),
    )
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
    let word = second.filter(|_| word == "help").map_or(word, |entry| entry.name);
    if OTHERS.contains(&word)
        || !word.bytes().all(|byte| byte.is_ascii_lowercase())
        || std::path::Path::new(word).exists()
    {
        return Ok(());
    }
    match find_entry(word) {
        Some(entry) if entry.availability == Availability::Session => {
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
    entries().filter(|entry| entry.availability != Availability::Session)
}

fn model_arg() -> Arg {
    Arg::new("model")
        .value_name("MODEL")
        .value_parser(value_parser!(PathBuf))
        .value_hint(ValueHint::AnyPath)
        .help("A model file or folder, or :sample or :broken")
}

/// The whole command line, or just enough of it for one command.
pub(super) fn parser(only: Option<&'static Entry>) -> clap::Command {
    commands(only).arg(model_arg())
}

/// As [`parser`], without the model that is given in place of a command.
pub(super) fn commands(only: Option<&'static Entry>) -> clap::Command {
    let shared = |name: &'static str, help: &'static str| {
        Arg::new(name).long(name).help(help).global(true).help_heading("Opening and showing")
    };
    let ops = shared("ops", "Add op definitions: an OpList, or lines in the op-spec language");
    let subcommand = |entry: &Entry| {
        let model = (entry.availability != Availability::Standalone)
            .then(|| model_arg().required(entry.availability == Availability::OnModel));
        entry.parser(model).allow_missing_positional(entry.availability == Availability::ModelOptional)
    };
    let parser = clap::Command::new("tfscope")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Explore and validate TensorFlow models, with no TensorFlow installed")
        .arg_required_else_help(true)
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
    CommandList::of(|entry| entry.availability != Availability::Session)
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

#[cfg(test)]
mod tests {
    #[test]
    fn no_command_clashes_with_the_shared_options() {
        super::parser(None).debug_assert();
    }
}
