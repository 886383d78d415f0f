//! The state that commands run on: the open model, and the place in it.

mod input_shape;
mod lookup;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use input_shape::InputShape;
use lookup::input_port;

use super::session::Request;
use super::{CommandError, Location};
use crate::format::{self, Model, OpenOptions};
use crate::graph::Graph;
use crate::infer::Inference;
use crate::output::{self, Draft, WriteError};
use crate::source::ReadError;
use crate::task::Task;
use crate::tensor::TensorHandle;
use crate::traceable::{Frame, TraceableStack};

#[derive(Debug, Clone)]
struct Opened {
    model: Arc<Model>,
    shapes: Arc<Inference>,
}

/// What commands run on. It is cheap to clone, so that one can run in the background.
#[derive(Debug, Clone, Default)]
pub struct Workspace {
    /// How models are opened.
    pub options: OpenOptions,
    /// Whether this is the REPL or the explorer, where edits and results stay for later commands.
    pub is_session: bool,
    /// The results of `eval` with their names; `$1` is the first.
    pub(crate) results: Vec<(String, TensorHandle)>,
    /// The model as it was before each edit, with the edit's name; the latest is last.
    pub(crate) undo: Vec<(String, Arc<Model>)>,

    /// What the screen can show, for commands that lay their result out.
    pub(crate) look: crate::report::Look,
    /// The current scope, to which typed names are relative.
    pub(crate) location: Location,
    /// The full name of the node that was last shown.
    pub(crate) current_node: Option<String>,

    pub(super) previous_location: Location,
    pub(super) dirs: TraceableStack<Location>,
    /// The scripts that are running, each traced to the line that it has come to. One that is typed,
    /// piped in or given with `-c` has no file.
    pub(super) scripts: TraceableStack<Option<PathBuf>>,
    pub(super) request: Option<Request>,
    /// The files and folders that hold the open model or one in `undo`, with what each holds. The
    /// latest is last.
    on_disk: Vec<(PathBuf, Arc<Model>)>,
    opened: Option<Opened>,
    set_aside: Option<Arc<Model>>,
    input_shapes: Vec<InputShape>,
}

impl From<Model> for Workspace {
    fn from(model: Model) -> Self {
        let mut workspace = Self::default();
        workspace.start_on(model);
        workspace
    }
}

/// The one name of a file, however it was reached. A built-in sample or a pipe has no other.
pub(super) fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

impl Workspace {
    /// Opens a model in place of the current one.
    pub fn open(&mut self, path: &Path) -> Result<(), CommandError> {
        self.start_on(self.load(path)?);
        Ok(())
    }

    /// Reads a model, or a built-in sample such as `:sample`, without making it the open one.
    pub fn load(&self, path: &Path) -> Result<Model, CommandError> {
        self.task().begin("opening", 0);
        Ok(match crate::samples::sample(path) {
            Some(bytes) => format::open_bytes(path, bytes, &self.options)?,
            None => format::open(path, &self.options)?,
        })
    }

    /// Adds the op definitions in a file to those that models are opened with.
    pub fn add_ops(&mut self, file: &Path) -> Result<(), CommandError> {
        let bytes = std::fs::read(file).map_err(|cause| ReadError::io(file, cause))?;
        let ops = crate::schema::parse_op_file(&bytes)
            .map_err(|error| CommandError::Usage(format!("{}:{error}", file.display())))?;
        self.options.ops.extend(ops.into_iter().map(Arc::new));
        Ok(())
    }

    /// Lets go of a model that a command is done with. Outside a session it goes only with the
    /// workspace, so that a process which is about to end need not free it piece by piece.
    pub(super) fn set_aside(&mut self, model: Arc<Model>) {
        self.set_aside = (!self.is_session).then_some(model);
    }

    /// Forgets what made sense only in the open model.
    pub(super) fn leave_model(&mut self) {
        (self.location, self.previous_location, self.dirs, self.current_node) = Default::default();
        self.input_shapes.clear();
    }

    /// The lines that are running, outermost first.
    pub(super) fn frames(&self) -> Vec<Frame> {
        self.scripts.entries().rev().map(|script| script.origin.clone()).collect()
    }

    /// Makes `model` the open one, with no edits behind it.
    fn start_on(&mut self, model: Model) {
        let model = Arc::new(model);
        self.undo.clear();
        self.on_disk = vec![(real_path(&model.file), model.clone())];
        self.replace_model(model);
    }

    /// What `diff` compares the open model with: itself if it is on disk, else what was last read or saved.
    pub(crate) fn last_saved(&self) -> Option<&Arc<Model>> {
        let open = self.model().ok()?;
        let mut saved = self.on_disk.iter().map(|(_, model)| model);
        saved.clone().find(|saved| Arc::ptr_eq(saved, open)).or(saved.next_back())
    }

    /// Notes that `model` has been written to this file or folder, in place of whatever was there.
    pub(crate) fn note_written(&mut self, model: &Arc<Model>, path: &Path) {
        let path = real_path(path);
        self.on_disk.retain(|(old, _)| !old.starts_with(&path) && !path.starts_with(old));
        if self.model().is_ok_and(|open| Arc::ptr_eq(open, model)) {
            self.on_disk.push((path, model.clone()));
        }
    }

    /// Whether the file that was opened holds the open model.
    pub(crate) fn is_in_own_file(&self) -> bool {
        let Ok(open) = self.model() else { return false };
        let file = real_path(&open.file);
        self.on_disk.iter().any(|(path, model)| Arc::ptr_eq(model, open) && file.starts_with(path))
    }

    /// Whether no file holds the open model.
    pub fn has_unsaved_edits(&self) -> bool {
        self.model().is_ok_and(|open| !self.last_saved().is_some_and(|saved| Arc::ptr_eq(saved, open)))
    }

    /// Makes `model` the open one. Given shapes carry over where their names still exist.
    pub(crate) fn replace_model(&mut self, model: Arc<Model>) {
        let given = self
            .input_shapes
            .iter()
            .filter_map(|given| Some((input_port(&model, &given.name).ok()?, given.shape.clone())));
        self.opened =
            Some(Opened { shapes: Arc::new(Inference::new(model.clone(), given.collect())), model });
    }

    /// The open model.
    pub fn model(&self) -> Result<&Arc<Model>, CommandError> {
        Ok(&self.opened.as_ref().ok_or(CommandError::NoModel)?.model)
    }

    /// The open model before any edit.
    pub(in crate::command) fn as_opened(&self) -> Result<&Arc<Model>, CommandError> {
        self.undo.first().map_or_else(|| self.model(), |first| Ok(&first.1))
    }

    /// Fails if a report or a tensor may not be written to `path`.
    pub(in crate::command) fn check_output(&self, path: &Path, replace: bool) -> Result<(), WriteError> {
        output::check_spares(path, || self.as_opened().map(|model| model.files()).unwrap_or_default())?;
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

    /// Opens the model again from the same path, with the same options.
    pub fn reload(&mut self) -> Result<(), CommandError> {
        let path = self.model()?.path.clone();
        if path == Path::new("-") || crate::unix::is_pipe(&path) {
            return Err(CommandError::Usage("a pipe cannot be read again".into()));
        }
        self.open(&path)
    }

    /// The open model's graph.
    pub fn graph(&self) -> Result<&Graph, CommandError> {
        Ok(&self.model()?.graph)
    }

    /// The open model's shapes.
    pub fn shapes(&self) -> Result<&Arc<Inference>, CommandError> {
        Ok(&self.opened.as_ref().ok_or(CommandError::NoModel)?.shapes)
    }

    /// Where commands report progress and look for cancellation.
    pub fn task(&self) -> &Task {
        &self.options.task
    }

    /// Fixes the shapes of inputs from now on.
    pub fn add_input_shapes(&mut self, shapes: &[InputShape]) -> Result<(), CommandError> {
        for InputShape { name, shape } in shapes {
            let model = self.model()?.clone();
            let stated = Inference::new(model.clone(), Vec::new()).shape(input_port(&model, name)?);
            let shape = stated.merge(shape).ok_or_else(|| {
                CommandError::Usage(format!("'{name}' has shape {stated}, which {shape} does not fit"))
            })?;
            self.input_shapes.insert(0, InputShape { name: name.clone(), shape });
            self.replace_model(model);
        }
        Ok(())
    }

    /// Runs `work` with the shapes of some inputs fixed just for it.
    pub(super) fn with_input_shapes<T>(
        &mut self,
        shapes: &[InputShape],
        work: impl FnOnce(&mut Self) -> Result<T, CommandError>,
    ) -> Result<T, CommandError> {
        if shapes.is_empty() {
            return work(self);
        }
        let before = self.input_shapes.clone();
        let outcome = self.add_input_shapes(shapes).and_then(|()| work(self));
        self.input_shapes = before;
        self.replace_model(self.model()?.clone());
        outcome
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
            let (folder, mut workspace) = (tempfile::tempdir().unwrap(), Workspace::default());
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
