//! The scripts that are running, each traced to the line that it has come to.

use std::path::{Path, PathBuf};

use super::history::real_path;
use crate::traceable::{Frame, TraceableStack};

/// The file of a script.
#[derive(Debug, Clone)]
pub(in crate::command) struct ScriptFile {
    /// As it was reached.
    path: PathBuf,
    real_path: PathBuf,
}

impl ScriptFile {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), real_path: real_path(path) }
    }
}

/// A script that is typed, piped in or given with `-c` has no file.
#[derive(Debug, Clone, Default)]
pub(in crate::command) struct Scripts(TraceableStack<Option<ScriptFile>>);

impl Scripts {
    pub fn enter_line(&mut self, file: Option<ScriptFile>, line: Frame) {
        self.0.push_from(file, &[line], 0);
    }

    pub fn leave_line(&mut self) {
        self.0.pop();
    }

    /// The lines that are running, outermost first.
    pub fn frames(&self) -> Vec<Frame> {
        self.0.entries().rev().map(|script| script.origin.clone()).collect()
    }

    /// The folder that the running line's relative paths to other scripts start from.
    pub fn folder(&self) -> &Path {
        let innermost = self.0.peek().next().and_then(Option::as_ref);
        innermost.and_then(|file| file.path.parent()).unwrap_or(Path::new(""))
    }

    pub fn is_running(&self, file: &ScriptFile) -> bool {
        self.0.peek().flatten().any(|running| running.real_path == file.real_path)
    }

    /// How many files are running.
    pub fn depth(&self) -> usize {
        self.0.peek().flatten().count()
    }
}
