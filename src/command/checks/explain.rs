//! `explain`: what a rule of `check` means.

use crate::check::{Rule, rules};
use crate::command::{Command, CommandError, Workspace};
use crate::diagnostic::Severity;
use crate::report::{Cell, Report, Table, Text, Tone};

/// Explain one of check's rules, or list them all
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Explain {
    /// The rule's code, such as dangling-input
    #[arg(value_name = "CODE")]
    pub code: Option<String>,
}

/// One rule, or all of them.
#[derive(Debug, serde::Serialize)]
pub struct Rules(pub Vec<&'static Rule>);

pub(super) fn find_rule(code: &str) -> Result<&'static Rule, CommandError> {
    rules()
        .find(|rule| rule.code == code)
        .ok_or_else(|| CommandError::unknown("rule", code, rules().map(|rule| rule.code)))
}

impl Command for Explain {
    type Report = Rules;

    fn run(self, _: &mut Workspace) -> Result<Rules, CommandError> {
        Ok(Rules(match self.code {
            Some(code) => vec![find_rule(&code)?],
            None => rules().collect(),
        }))
    }
}

impl Report for Rules {
    fn text(&self, out: &mut Text) {
        let tone = |rule: &Rule| if rule.severity == Severity::Error { Tone::Error } else { Tone::Warning };
        if let [rule] = self.0[..] {
            out.put(tone(rule), format_args!("{}[{}]", rule.severity, rule.code))
                .line(Tone::Strong, format_args!(": {}", rule.title));
            out.end();
            out.wrapped(Tone::Plain, rule.explanation).end();
        } else {
            let row = |rule: &&Rule| {
                [
                    Cell::new(Tone::Strong, rule.code),
                    Cell::new(tone(rule), rule.severity),
                    Cell::new(Tone::Plain, rule.title),
                ]
            };
            Table::stream(out, 0, self.0.iter().map(row));
        }
    }
}
