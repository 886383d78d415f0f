//! Shell completions and the manual page, made from the command table.

use std::io::{self, Write};

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgMatches};
use clap_complete::Shell;

use super::INTERRUPTED;
use super::arguments::{USAGE, commands, parser};
use crate::check::rules;
use crate::command::CommandError;
use crate::schema::Release;

/// For an empty word, the generated function offers options where a model's path is wanted.
const BASH_PREFERS_FILES: &str = r#"
_tfscope_or_files() {
    _tfscope "$@"
    if [[ -z $2 && ${COMPREPLY[0]} == -* ]]; then COMPREPLY=($(compgen -W "${COMPREPLY[*]}" -X "-*")); fi
}
complete -F _tfscope_or_files -o bashdefault -o default tfscope
"#;

/// Prints completions for the shell that `matches` name, or else the manual page.
pub(super) fn print(matches: &ArgMatches) -> Result<(), CommandError> {
    let mut text = Vec::new();
    match matches.try_get_one::<Shell>("shell").ok().flatten() {
        Some(&shell) => text = completions(shell).into(),
        None => write_man_page(&mut text).map_err(CommandError::failed)?,
    }
    match io::stdout().write_all(&text) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(CommandError::failed(error)),
        _ => Ok(()),
    }
}

fn completions(shell: Shell) -> String {
    // Told of the model, a script takes any first word for it, and looks for the command after that.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut with_hints(commands(None)), "tfscope", &mut script);
    let script = String::from_utf8_lossy(&script);
    match shell {
        Shell::Bash => script.into_owned() + BASH_PREFERS_FILES,
        Shell::Zsh => script.replacen(":: :_tfscope_commands", ":: :{_tfscope_commands; _files}", 1),
        Shell::Fish => script.into_owned() + "complete -c tfscope -n __fish_tfscope_needs_command -F\n",
        _ => script.into(),
    }
}

/// Tells completion scripts which values come from a fixed list.
fn with_hints(command: clap::Command) -> clap::Command {
    let hinted = |arg: Arg| match arg.get_value_names().and_then(<[_]>::first).map(|name| name.as_str()) {
        Some("CODE" | "warnings|CODE") => {
            arg.value_parser(PossibleValuesParser::new(rules().map(|rule| rule.code)))
        }
        Some("RELEASE") => arg.value_parser(PossibleValuesParser::new(Release::all().map(Release::name))),
        _ => arg,
    };
    command.mut_args(hinted).mut_subcommands(with_hints)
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
        let page = clap_mangen::Man::new(command.clone());
        let mut section = Vec::new();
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
    use super::*;

    #[test]
    fn zsh_takes_the_first_word_for_the_command_or_a_file() {
        let script = completions(Shell::Zsh);
        assert!(script.contains("words=($line[1]") && !script.contains("$line[2]"));
        assert!(script.contains("{_tfscope_commands; _files}") && script.contains("dangling-input"));
    }
}
