//! The open model against the disk: whether it is saved, whether it is stale, and what may be written.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::Workspace;
use super::history::real_path;
use crate::command::CommandError;
use crate::format::Model;
use crate::output::{self, Draft, WriteError};
use crate::source::ReadError;

impl Workspace {
    /// The open model before any edit.
    pub(in crate::command) fn as_opened(&self) -> Result<&Arc<Model>, CommandError> {
        self.history.edits.first().map_or_else(|| self.model(), |first| Ok(&first.before))
    }

    /// What `diff` compares the open model with: itself if it is on disk, else what was last read or saved.
    pub(crate) fn last_saved(&self) -> Option<&Arc<Model>> {
        if self.has_unsaved_edits() { self.history.latest_on_disk() } else { self.model().ok() }
    }

    /// Notes that `model` has been written to this file or folder, in place of whatever was there.
    pub(crate) fn note_written(&mut self, model: &Arc<Model>, path: &Path) {
        self.history.note_replaced(path);
        if self.model().is_ok_and(|open| Arc::ptr_eq(open, model)) {
            self.history.note_saved(model, path);
        }
    }

    /// Whether the file that was opened holds the open model.
    pub(crate) fn is_in_own_file(&self) -> bool {
        let Ok(open) = self.model() else { return false };
        let file = real_path(&open.file);
        self.history.paths_of(open).any(|path| file.starts_with(path))
    }

    /// The file that the open model was last saved to, unless the one that was opened holds it.
    pub(crate) fn saved_elsewhere(&self) -> Option<&Path> {
        self.history.paths_of(self.model().ok()?).last().filter(|_| !self.is_in_own_file())
    }

    /// Whether no file holds the open model.
    pub fn has_unsaved_edits(&self) -> bool {
        self.model().is_ok_and(|open| self.history.paths_of(open).next().is_none())
    }

    /// Fails if a report or a tensor may not be written to `path`.
    pub(in crate::command) fn check_output(&self, path: &Path, replace: bool) -> Result<(), WriteError> {
        output::check_keeps_model(path, || self.as_opened().map(|model| model.files()).unwrap_or_default())?;
        output::check_free(path, replace)
    }

    /// Writes a file that is made from the open model, if there is one.
    pub(in crate::command) fn write_output(
        &self,
        path: &Path,
        replace: bool,
        fill: impl FnOnce(&mut Draft) -> io::Result<()>,
    ) -> Result<(), WriteError> {
        let source = self.model().map(|model| model.snapshot.clone()).unwrap_or_default();
        output::write_file(path, replace, &source, self.task(), fill)
    }

    /// Fails if any file of the open model has changed since it was read.
    pub fn verify_unchanged(&self) -> Result<(), CommandError> {
        let Ok(model) = self.model() else { return Ok(()) };
        let remedy = match (self.is_session, self.has_unsaved_edits()) {
            (false, _) => "run this again once it is written",
            (true, false) => "`reload` reads the model again",
            (true, true) => "`reload --force` reads the model again, and drops your edits",
        };
        model.snapshot.verify().map_err(|error| match error {
            ReadError::Changed(file) => CommandError::Stale { file, remedy },
            error => error.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{run, text};

    #[test]
    fn a_model_counts_as_saved_while_any_file_holds_it() {
        for (steps, is_saved) in [
            ("EDIT; save DIR/x.pb; undo", true),
            ("EDIT; save --force; undo", false),
            ("EDIT; save DIR/./m.pbtxt --force; undo", false),
            ("EDIT; save DIR/x.pb; EDIT; save DIR/y.pb; undo", true),
            ("EDIT; save DIR/x.pb; EDIT; save DIR/x.pb --force; undo", false),
            ("EDIT; save DIR/x.pb; EDIT -o DIR/x.pb --force", false),
            ("EDIT -o DIR/x.pb", true),
            ("EDIT; convert -o DIR/x.pb", true),
            ("strip --devices", true),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let mut workspace = Workspace::default();
            std::fs::write(folder.path().join("m.pbtxt"), text("a = NoOp()")).unwrap();
            workspace.is_session = true;
            workspace.open(&folder.path().join("m.pbtxt")).unwrap();
            let line =
                steps.replace("EDIT", "rename --prefix p/").replace("DIR", folder.path().to_str().unwrap());
            assert!(line.split(';').all(|step| !run(&mut workspace, step).starts_with("error")), "{steps}");
            assert_eq!(workspace.has_unsaved_edits(), !is_saved, "{steps}");
            assert!(!is_saved || run(&mut workspace, "diff --json").contains(r#""same":true"#), "{steps}");
        }
    }
}
