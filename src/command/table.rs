//! The one list of commands, from which parsing, help and completion follow.

use clap::{Arg, ArgAction, ArgMatches};

use super::{Command, CommandError, InputShape, Workspace};
use crate::report::AnyReport;

/// Where a command can be used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Availability {
    /// Everywhere; in the shell its first argument is the model.
    OnModel,
    /// Everywhere; in the shell the model may be left out.
    ModelOptional,
    /// Everywhere, with no model.
    Standalone,
    /// Only in the REPL and the explorer.
    Session,
}

type Runner = Box<dyn FnOnce(&mut Workspace) -> Result<Box<dyn AnyReport>, CommandError> + Send>;

/// One row of the command table.
pub struct Entry {
    /// What is typed.
    pub name: &'static str,
    /// Other spellings, such as tfdbg's.
    pub aliases: &'static [&'static str],
    /// Where it can be used.
    pub availability: Availability,
    augment: fn(clap::Command) -> clap::Command,
    prepare: fn(&ArgMatches) -> Result<Runner, clap::Error>,
}

/// Each group of commands under its heading, in the order in which help lists them.
pub fn groups() -> [(&'static str, &'static [Entry]); 7] {
    use super::{checks, diagram, edits, inspect, run, session, tensors};
    [
        ("Structure", inspect::ENTRIES),
        ("Diagrams", diagram::ENTRIES),
        ("Tensors and traces", tensors::ENTRIES),
        ("Checks", checks::ENTRIES),
        ("Running", run::ENTRIES),
        ("Edits and comparison", edits::ENTRIES),
        ("Session", session::ENTRIES),
    ]
}

/// Every command.
pub fn entries() -> impl Iterator<Item = &'static Entry> {
    groups().into_iter().flat_map(|(_, entries)| entries)
}

/// The command with this name or alias.
pub fn find_entry(name: &str) -> Option<&'static Entry> {
    entries().find(|entry| entry.name == name || entry.aliases.contains(&name))
}

impl Entry {
    pub(super) const fn new<C: Command>(
        name: &'static str,
        aliases: &'static [&'static str],
        availability: Availability,
    ) -> Self {
        fn prepare<C: Command>(matches: &ArgMatches) -> Result<Runner, clap::Error> {
            let command = C::from_arg_matches(matches)?;
            Ok(Box::new(move |workspace| Ok(Box::new(command.run(workspace)?))))
        }
        Self { name, aliases, availability, augment: C::augment_args, prepare: prepare::<C> }
    }

    /// Its parser and help, with any arguments of the front end's own placed first.
    pub fn parser(&self, leading: impl IntoIterator<Item = Arg>) -> clap::Command {
        let parser =
            (self.augment)(clap::Command::new(self.name).visible_aliases(self.aliases).args(leading));
        let parser = parser
            .arg(Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print the result as JSON"));
        if self.availability == Availability::OnModel { parser.arg(InputShape::arg()) } else { parser }
    }

    /// The command that `matches`, which came from [`Self::parser`], ask for.
    pub fn invocation(&self, matches: &ArgMatches) -> Result<Invocation, clap::Error> {
        Ok(Invocation {
            json: matches.get_flag("json"),
            input_shapes: InputShape::all_in(matches),
            reads_model: self.availability == Availability::OnModel,
            run: (self.prepare)(matches)?,
        })
    }
}

/// A parsed command, ready to run.
pub struct Invocation {
    /// Whether the report is wanted as JSON.
    pub json: bool,
    /// Shapes to fix just for it.
    pub input_shapes: Vec<InputShape>,
    reads_model: bool,
    run: Runner,
}

impl Invocation {
    /// Parses the words of a session's command, which has no MODEL.
    pub fn parse(words: &[String]) -> Result<Self, CommandError> {
        let name = words.first().map_or("", String::as_str);
        let entry = find_entry(name)
            .ok_or_else(|| CommandError::unknown("command", name, entries().map(|entry| entry.name)))?;
        // clap would read this flag of tfdbg's as `-f enn`.
        let words = words
            .iter()
            .map(|word| if word == "-fenn" && entry.name == "tensors" { "--exclude" } else { word });
        let parsed =
            entry.parser([]).try_get_matches_from(words).and_then(|matches| entry.invocation(&matches));
        parsed.or_else(|error| {
            let message = error.render().to_string();
            if error.use_stderr() {
                return Err(CommandError::Usage(message.trim_start_matches("error: ").trim_end().into()));
            }
            let run: Runner = Box::new(move |_| Ok(Box::new(crate::report::Message { message })));
            Ok(Self { json: false, input_shapes: Vec::new(), reads_model: false, run })
        })
    }

    /// Runs it, unless it reads a model whose files have changed.
    pub fn run(self, workspace: &mut Workspace) -> Result<Box<dyn AnyReport>, CommandError> {
        if !self.reads_model {
            return (self.run)(workspace);
        }
        workspace.verify_unchanged()?;
        let report = workspace.with_input_shapes(&self.input_shapes, self.run);
        // A file that changed meanwhile may have given wrong values, or a misleading error.
        workspace.verify_unchanged()?;
        report
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_has_no_clashes_and_no_gaps() {
        for entry in entries() {
            let parser = entry.parser([]);
            assert!(parser.get_about().is_some(), "{}", entry.name);
            assert!(parser.get_arguments().all(|arg| arg.get_help().is_some()), "{}", entry.name);
            assert!(
                entry
                    .aliases
                    .iter()
                    .chain([&entry.name])
                    .all(|name| std::ptr::eq(find_entry(name).unwrap(), entry))
            );
            parser.debug_assert();
        }
    }
}
