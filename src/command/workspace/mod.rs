//! The state that commands run on: the open model, and what a session keeps beside it.

mod files;
mod history;
mod input_shape;
mod lifting;
mod lookup;
mod navigation;
mod scripts;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use history::History;
pub(super) use history::PastEdit;
pub use input_shape::InputShape;
use lookup::input_port;
use navigation::Navigation;
pub(super) use scripts::ScriptFile;
use scripts::Scripts;

use super::CommandError;
use super::session::Request;
use crate::anatomy::Anatomy;
use crate::format::{self, Model, OpenOptions};
use crate::graph::{Graph, Port};
use crate::infer::Inference;
use crate::source::ReadError;
use crate::task::Task;
use crate::tensor::TensorHandle;

#[derive(Debug, Clone)]
struct Opened {
    model: Arc<Model>,
    shapes: Arc<Inference>,
    /// Of the first signature.
    anatomy: Arc<OnceLock<Arc<Anatomy>>>,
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
    /// What the screen can show, for commands that lay their result out.
    pub(crate) look: crate::report::Look,
    pub(crate) navigation: Navigation,
    pub(crate) history: History,
    /// What the last `diff` found, for the explorer to show on the open model.
    pub(crate) differences: Option<Arc<crate::layout::Differences>>,
    /// The same for the last `profile` or `diff --run`.
    pub(crate) measured: Option<Arc<crate::layout::Measured>>,
    pub(super) scripts: Scripts,
    /// What the last command has left for the front end to do.
    pub(crate) request: Option<Request>,
    opened: Option<Opened>,
    set_aside: Option<Arc<Model>>,
    pub(super) input_shapes: Vec<InputShape>,
    /// Names that stand for tensors which were in functions, in a copy whose calls have been inlined.
    lifted: Vec<(String, Port)>,
}

impl From<Model> for Workspace {
    fn from(model: Model) -> Self {
        let mut workspace = Self::default();
        workspace.start_on(model);
        workspace
    }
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
        self.navigation = Navigation::default();
        self.input_shapes.clear();
    }

    /// Makes `model` the open one, with no edits behind it.
    fn start_on(&mut self, model: Model) {
        let model = Arc::new(model);
        self.history = History::new(&model);
        self.replace_model(model);
    }

    /// Makes `model` the open one. Given shapes carry over where their names still exist.
    pub(crate) fn replace_model(&mut self, model: Arc<Model>) {
        let given = self
            .input_shapes
            .iter()
            .filter_map(|given| Some((input_port(&model, &given.name).ok()?, given.shape.clone())));
        self.differences = None;
        self.measured = None;
        self.opened = Some(Opened {
            shapes: Arc::new(Inference::new(model.clone(), given.collect())),
            anatomy: Arc::default(),
            model,
        });
    }

    /// The open model.
    pub fn model(&self) -> Result<&Arc<Model>, CommandError> {
        Ok(&self.opened.as_ref().ok_or(CommandError::NoModel)?.model)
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

    /// The layers and blocks of the open model's first signature. They are worked out once, when first asked for.
    pub fn anatomy(&self) -> Result<&Arc<Anatomy>, CommandError> {
        let opened = self.opened.as_ref().ok_or(CommandError::NoModel)?;
        Ok(opened.anatomy.get_or_init(|| Anatomy::new(&opened.shapes, None).into()))
    }

    /// As [`Self::anatomy`], for the signature with this key if one is given.
    pub fn anatomy_of(&self, signature: Option<&str>) -> Result<Arc<Anatomy>, CommandError> {
        self.task().begin("finding layers", 0);
        let Some(key) = signature else { return self.anatomy().cloned() };
        match super::signature::choose(self.model()?, Some(key))? {
            Some(_) => Ok(Anatomy::new(self.shapes()?, Some(key)).into()),
            None => Err(CommandError::Usage("this model has no signatures".into())),
        }
    }

    /// Where commands report progress and look for cancellation.
    pub fn task(&self) -> &Task {
        &self.options.task
    }
}
