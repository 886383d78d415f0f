//! `cd`, `pwd`, `pushd`, `popd` and `dirs`.

use crate::command::{Command, CommandError, Location, Workspace};
use crate::report::{Cell, Message, Report, Table, Text, Tone};
use crate::traceable::Frame;

fn location_of(workspace: &Workspace, name: &str) -> Result<Location, CommandError> {
    Ok(if name == "-" {
        workspace.navigation.previous.clone()
    } else {
        Location::of(workspace.graph()?, workspace.scope(name)?)
    })
}

/// Change the current scope, to which names are relative
#[derive(Debug, clap::Args)]
pub(super) struct Cd {
    /// A scope, `..`, `-`, `@function`, or a node that calls one [default: the top]
    #[arg(value_name = "SCOPE")]
    scope: Option<String>,
}

impl Command for Cd {
    type Report = Message;

    fn run(self, workspace: &mut Workspace) -> Result<Message, CommandError> {
        let location = location_of(workspace, self.scope.as_deref().unwrap_or("/"))?;
        workspace.navigation.go_to(location);
        Ok(Message::default())
    }
}

/// Show the current scope
#[derive(Debug, clap::Args)]
pub(super) struct Pwd {}

impl Command for Pwd {
    type Report = Message;

    fn run(self, workspace: &mut Workspace) -> Result<Message, CommandError> {
        Ok(Message { message: workspace.navigation.location.to_string() })
    }
}

/// Change scope, and remember the current one for popd
#[derive(Debug, clap::Args)]
pub(super) struct Pushd {
    /// As for cd
    #[arg(value_name = "SCOPE")]
    scope: String,
    /// Credit this to the script N levels further out, as a helper script would
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: usize,
}

impl Command for Pushd {
    type Report = Message;

    fn run(self, workspace: &mut Workspace) -> Result<Message, CommandError> {
        let location = location_of(workspace, &self.scope)?;
        let frames = workspace.scripts.frames();
        let traced = workspace.navigation.pushed.push_from(
            workspace.navigation.location.clone(),
            &frames,
            self.offset,
        );
        workspace.navigation.go_to(location);
        let guess = "Fewer scripts than that are running, so the outermost line is a guess.";
        Ok(Message {
            message: if traced == crate::traceable::Traced::Guessed { guess.into() } else { String::new() },
        })
    }
}

/// Go back to the scope that the last pushd left
#[derive(Debug, clap::Args)]
pub(super) struct Popd {}

impl Command for Popd {
    type Report = Message;

    fn run(self, workspace: &mut Workspace) -> Result<Message, CommandError> {
        let location = workspace
            .navigation
            .pushed
            .pop()
            .ok_or_else(|| CommandError::Usage("there is no pushd to go back from".into()))?;
        workspace.navigation.go_to(location);
        Ok(Message::default())
    }
}

/// List the remembered scopes, each with the line that pushed it
#[derive(Debug, clap::Args)]
pub(super) struct Dirs {}

#[derive(Debug, serde::Serialize)]
struct Dir {
    scope: String,
    pushed_at: Option<Frame>,
}

#[derive(Debug, serde::Serialize)]
pub(super) struct DirList(Vec<Dir>);

impl Command for Dirs {
    type Report = DirList;

    fn run(self, workspace: &mut Workspace) -> Result<DirList, CommandError> {
        let pushed = workspace
            .navigation
            .pushed
            .entries()
            .map(|entry| Dir { scope: entry.object.to_string(), pushed_at: Some(entry.origin.clone()) });
        Ok(DirList(
            [Dir { scope: workspace.navigation.location.to_string(), pushed_at: None }]
                .into_iter()
                .chain(pushed)
                .collect(),
        ))
    }
}

impl Report for DirList {
    fn text(&self, out: &mut Text) {
        let note =
            |dir: &Dir| dir.pushed_at.as_ref().map_or("current".into(), |frame| format!("pushed at {frame}"));
        Table::stream(
            out,
            0,
            self.0.iter().map(|dir| [Cell::new(Tone::Scope, &dir.scope), Cell::new(Tone::Dim, note(dir))]),
        );
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{run, workspace};

    #[test]
    fn scopes_work_as_folders_do() {
        let mut workspace =
            workspace("a/b/n = NoOp()\n a/n = Neg()\n call = f()\n def f() -> () {\n s/n = Abs()\n }");
        for (command, place, op) in [
            ("cd a/b", "/a/b", "NoOp"),
            ("cd ..", "/a", "Neg"),
            ("cd s@f", "/s@f", "Abs"),
            ("cd -", "/a", "Neg"),
            ("pushd /a/b/", "/a/b", "NoOp"),
            ("popd", "/a", "Neg"),
        ] {
            assert_eq!(run(&mut workspace, command), "");
            assert_eq!(run(&mut workspace, "pwd").trim(), place);
            assert!(run(&mut workspace, "node n").contains(op), "{command}");
        }
        assert!(run(&mut workspace, "node a/b/n").contains("NoOp"));
        run(&mut workspace, "cd /call");
        assert_eq!(run(&mut workspace, "pwd"), "@f\n");
        assert_eq!(run(&mut workspace, "cd /aa"), "error: no scope is named '/aa'; did you mean 'a'?");
    }
}
