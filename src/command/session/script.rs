//! Runs lines and scripts, keeping track of which line of which file is running.

use std::path::Path;

use super::Request;
use super::line::{self, Existing};
use crate::command::workspace::ScriptFile;
use crate::command::{CommandError, Invocation, Workspace};
use crate::output::{self, WriteError};
use crate::report::{AnyReport, Look, write_report};
use crate::source::{ReadError, Snapshot, text};
use crate::traceable::Frame;

/// Scripts that source one another deeper than this are refused.
const DEEPEST: usize = 64;

/// What a front end does with the results of a line.
pub trait Show {
    /// Shows a report.
    fn report(&mut self, report: Box<dyn AnyReport>, json: bool) -> Result<(), CommandError>;

    /// Carries out any request but [`Request::Source`], and says whether to stop.
    fn request(&mut self, workspace: &mut Workspace, request: Request) -> Result<bool, CommandError>;
}

/// How a line or a script ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Outcome {
    /// Whether any command had findings.
    pub has_findings: bool,
    /// Whether the session is to end.
    pub quit: bool,
}

impl Outcome {
    fn add(&mut self, later: Self) -> bool {
        *self = Self { has_findings: self.has_findings || later.has_findings, quit: later.quit };
        self.quit
    }
}

/// Runs the commands of one line, and stops at the first that fails.
pub fn run_line(workspace: &mut Workspace, line: &str, show: &mut dyn Show) -> Result<Outcome, CommandError> {
    let mut outcome = Outcome::default();
    for statement in line::parse(line)? {
        workspace.task().advance(0)?;
        let invocation = Invocation::parse(&statement.words)?;
        if let Some((file, existing)) = &statement.redirect {
            workspace.check_output(file, *existing != Existing::Refuse).map_err(|error| match error {
                WriteError::Exists(_) => CommandError::Usage(format!(
                    "{} already exists; use >! to replace it, or >> to add to it",
                    file.display()
                )),
                error => error.into(),
            })?;
        }
        let json = invocation.json;
        let report = invocation.run(workspace)?;
        let has_findings = report.findings();
        let failure = report.failed();
        match &statement.redirect {
            Some((file, existing)) => redirect(workspace, &*report, json, file, *existing)?,
            None => show.report(report, json)?,
        }
        if let Some(why) = failure {
            return Err(CommandError::Incomplete(why));
        }
        let next = match workspace.request.take() {
            Some(Request::Source(file)) => run_file(workspace, &file, show)?,
            Some(request) => Outcome { has_findings, quit: show.request(workspace, request)? },
            None => Outcome { has_findings, quit: false },
        };
        if outcome.add(next) {
            break;
        }
    }
    Ok(outcome)
}

fn redirect(
    workspace: &Workspace,
    report: &dyn AnyReport,
    json: bool,
    file: &Path,
    existing: Existing,
) -> Result<(), WriteError> {
    let look = Look::new(None, workspace.look.ascii);
    if existing == Existing::Append && file.exists() {
        // A file that is added to stays as readable as it was.
        return output::write_file(file, true, &Snapshot::default(), workspace.task(), |out| {
            std::io::copy(&mut std::fs::File::open(file)?, out)?;
            write_report(out, report, json, false, look)
        });
    }
    workspace
        .write_output(file, existing != Existing::Refuse, |out| write_report(out, report, json, false, look))
}

/// Runs a script file. Inside another script, a relative path starts from that one's folder.
pub(crate) fn run_file(
    workspace: &mut Workspace,
    file: &Path,
    show: &mut dyn Show,
) -> Result<Outcome, CommandError> {
    let file = workspace.scripts.folder().join(file);
    let bytes = std::fs::read(&file).map_err(|cause| ReadError::io(&file, cause))?;
    let script = ScriptFile::new(&file);
    if workspace.scripts.is_running(&script) {
        return Err(CommandError::Usage(format!(
            "{} is already running; a script cannot source itself",
            file.display()
        )));
    }
    if workspace.scripts.depth() >= DEEPEST {
        return Err(CommandError::Usage(format!("scripts are nested more than {DEEPEST} deep")));
    }
    run_lines(
        workspace,
        &file.to_string_lossy(),
        Some(script),
        text::lines(&text::decode(&bytes)).zip(1..),
        show,
    )
}

/// Runs lines that come from no file, such as those of `-c`, as the script called `name`.
pub(crate) fn run_script(
    workspace: &mut Workspace,
    name: &str,
    lines: impl Iterator<Item = impl AsRef<str>>,
    show: &mut dyn Show,
) -> Result<Outcome, CommandError> {
    run_lines(workspace, name, None, lines.zip(1..), show)
}

/// Runs the line that was typed as number `number` at a prompt.
pub(crate) fn run_typed(
    workspace: &mut Workspace,
    line: &str,
    number: u32,
    show: &mut dyn Show,
) -> Result<Outcome, CommandError> {
    run_lines(workspace, "prompt", None, std::iter::once((line, number)), show)
}

/// An error gives the chain of lines that led to it.
fn run_lines(
    workspace: &mut Workspace,
    name: &str,
    file: Option<ScriptFile>,
    lines: impl Iterator<Item = (impl AsRef<str>, u32)>,
    show: &mut dyn Show,
) -> Result<Outcome, CommandError> {
    let mut outcome = Outcome::default();
    for (text, line) in lines {
        workspace.scripts.enter_line(file.clone(), Frame { file: name.into(), line });
        let next = run_line(workspace, text.as_ref(), show).map_err(|error| match error {
            CommandError::InScript { .. } => error,
            _ => CommandError::InScript { error: Box::new(error), frames: workspace.scripts.frames() },
        });
        workspace.scripts.leave_line();
        if outcome.add(next?) {
            break;
        }
    }
    Ok(outcome)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::workspace;

    impl Show for Vec<u8> {
        fn report(&mut self, report: Box<dyn AnyReport>, json: bool) -> Result<(), CommandError> {
            write_report(self, &*report, json, false, Default::default()).map_err(CommandError::failed)
        }

        fn request(&mut self, _: &mut Workspace, _: Request) -> Result<bool, CommandError> {
            Ok(true)
        }
    }

    fn run_outer(outer: &str, inner: &str) -> (String, Result<Outcome, String>) {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("outer"), outer).unwrap();
        std::fs::write(folder.path().join("inner"), inner).unwrap();
        let mut shown = Vec::new();
        let outcome = run_file(&mut workspace("a/n = NoOp()"), &folder.path().join("outer"), &mut shown);
        let short = |text: &str| text.replace(&format!("{}/", folder.path().display()), "");
        (short(str::from_utf8(&shown).unwrap()), outcome.map_err(|error| short(&error.to_string())))
    }

    #[test]
    fn a_failure_stops_and_gives_the_chain() {
        let (shown, outcome) = run_outer("\u{feff}pwd\r\nsource inner\r\npwd", "# note\n\npopd");
        assert_eq!(
            (shown.as_str(), outcome.unwrap_err().as_str()),
            ("/\n", "there is no pushd to go back from\n  at inner:3\n  sourced from outer:2")
        );
    }

    #[test]
    fn lines_may_end_in_a_bare_return() {
        let (shown, outcome) = run_outer("# first\rcd a\rpwd\rpopd\r", "");
        assert_eq!(shown, "/a\n");
        assert!(outcome.unwrap_err().ends_with("at outer:4"));
    }

    #[test]
    fn a_script_cannot_source_itself() {
        assert!(
            run_outer("source inner", "source ./outer")
                .1
                .unwrap_err()
                .contains("cannot source itself\n  at inner:1\n  sourced from outer:1")
        );
    }

    #[test]
    fn pushed_scopes_know_their_line() {
        let (shown, outcome) =
            run_outer("\nsource inner\ndirs; find nothing > /dev/null/x", "pushd a\npushd / --offset 1");
        assert_eq!(shown, "/   current\n/a  pushed at outer:2\n/   pushed at inner:1\n");
        assert!(outcome.unwrap_err().starts_with("cannot write /dev/null/x"));
        assert_eq!(
            run_outer("find nothing; quit; popd\npopd", "").1,
            Ok(Outcome { has_findings: true, quit: true })
        );
    }
}
