//! `help`, and the list of commands that the shell's `--help` shows too.

use crate::command::{Command, CommandError, Entry, entries, find_entry, groups};
use crate::report::{Message, Report, Text, Tone};

/// List the commands, or describe one
#[derive(Debug, clap::Args)]
pub(super) struct Help {
    /// The command to describe
    #[arg(value_name = "COMMAND")]
    command: Option<String>,
}

#[derive(Debug, serde::Serialize)]
struct Listed {
    group: &'static str,
    name: &'static str,
    aliases: &'static [&'static str],
    about: String,
}

/// Commands under their headings.
#[derive(Debug, serde::Serialize)]
pub struct CommandList(Vec<Listed>);

impl CommandList {
    /// The commands for which `keep` holds.
    pub fn of(keep: impl Fn(&Entry) -> bool) -> Self {
        let all =
            groups().into_iter().flat_map(|(group, entries)| entries.iter().map(move |entry| (group, entry)));
        let about = |entry: &Entry| entry.parser([]).get_about().map(ToString::to_string).unwrap_or_default();
        Self(
            all.filter(|(_, entry)| keep(entry))
                .map(|(group, entry)| Listed {
                    group,
                    name: entry.name,
                    aliases: entry.aliases,
                    about: about(entry),
                })
                .collect(),
        )
    }
}

impl Report for CommandList {
    fn text(&self, out: &mut Text) {
        for group in self.0.chunk_by(|a, b| a.group == b.group) {
            out.line(Tone::Strong, format_args!("{}:", group[0].group));
            for command in group {
                out.plain("  ").put(Tone::Op, command.name);
                if let Some(alias) = command.aliases.first() {
                    out.put(Tone::Dim, format_args!(", {alias}"));
                }
                out.pad_to(16).wrapped(Tone::Plain, &command.about).end();
            }
        }
    }
}

#[derive(Debug, serde::Serialize)]
#[serde(untagged)]
pub(super) enum HelpPage {
    All(CommandList),
    One(Message),
}

impl Command for Help {
    type Report = HelpPage;

    fn run(self, workspace: &mut crate::command::Workspace) -> Result<HelpPage, CommandError> {
        let Some(name) = self.command else { return Ok(HelpPage::All(CommandList::of(|_| true))) };
        let entry = find_entry(&name)
            .ok_or_else(|| CommandError::unknown("command", &name, entries().map(|entry| entry.name)))?;
        Ok(HelpPage::One(Message {
            message: entry.parser([]).term_width(workspace.look.width).render_long_help().to_string(),
        }))
    }
}

impl Report for HelpPage {
    fn text(&self, out: &mut Text) {
        match self {
            Self::One(page) => page.text(out),
            Self::All(list) => {
                list.text(out);
                out.end();
                out.wrapped(Tone::Dim, "`help COMMAND` says more. Tab completes, `;` separates commands, and `> FILE` saves the output.").end();
            }
        }
    }
}
