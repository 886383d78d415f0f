//! The state that commands run on: the open model, and the place in it.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use clap::{Arg, ArgAction, ArgMatches};

use super::session::Request;
use super::{CommandError, Location};
use crate::format::{self, Model, OpenOptions};
use crate::graph::{Graph, Node, Port, ScopeId, nearest};
use crate::infer::Inference;
use crate::source::ReadError;
use crate::task::Task;
use crate::tensor::{Shape, TensorHandle};
use crate::traceable::{Frame, TraceableStack};

/// `NAME=1,224,224,3`: a shape that the user gives a tensor.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InputShape {
    /// The tensor, or its alias in a signature.
    pub name: String,
    /// Its shape.
    pub shape: Shape,
}

impl FromStr for InputShape {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, dims) = text.rsplit_once('=').ok_or("write it as NAME=1,224,224,3")?;
        let dim = |dim: &str| match dim {
            "?" | "-1" | "None" => Ok(None),
            _ => dim
                .parse()
                .ok()
                .filter(|&size: &i64| size >= 0)
                .map(Some)
                .ok_or(format!("'{dim}' is not a size or `?`")),
        };
        let dims = dims.trim_matches(['[', ']', '(', ')']).split_terminator([',', 'x']);
        Ok(Self { name: name.into(), shape: dims.map(str::trim).map(dim).collect::<Result<_, _>>()? })
    }
}

impl InputShape {
    /// The `--input-shape` option.
    pub fn arg() -> Arg {
        let arg =
            Arg::new("input-shape").long("input-shape").value_name("NAME=DIMS").action(ArgAction::Append);
        arg.value_parser(Self::from_str).help("Fix an input's unknown dims, as in image=1,224,224,3")
    }

    /// The values given for [`Self::arg`].
    pub fn all_in(matches: &ArgMatches) -> Vec<Self> {
        matches.try_get_many("input-shape").ok().flatten().into_iter().flatten().cloned().collect()
    }
}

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
    pub results: Vec<(String, TensorHandle)>,
    /// The model as it was before each edit, with the edit's name; the latest is last.
    pub undo: Vec<(String, Arc<Model>)>,
    /// The model as it is on disk. Any other open model has unsaved edits.
    pub saved: Option<Arc<Model>>,
    /// What the screen can show, for commands that lay their result out.
    pub look: crate::report::Look,
    /// The current scope, to which typed names are relative.
    pub location: Location,
    /// The full name of the node that was last shown.
    pub current_node: Option<String>,
    /// The line that is running.
    pub position: Option<Frame>,
    pub(super) previous_location: Location,
    pub(super) dirs: TraceableStack<Location>,
    /// The script files that are running, each traced to the line that sourced it.
    pub(super) scripts: TraceableStack<PathBuf>,
    /// How many of the outermost of those no line sourced.
    pub(super) hidden_frames: usize,
    pub(super) request: Option<Request>,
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
        self.set_aside = Some(model).filter(|_| !self.is_session);
    }

    /// Forgets what made sense only in the open model.
    pub(super) fn leave_model(&mut self) {
        (self.location, self.previous_location, self.dirs, self.current_node) = Default::default();
        self.input_shapes.clear();
    }

    /// The lines that are running, outermost first.
    pub fn frames(&self) -> Vec<Frame> {
        let sourcing = self.scripts.entries().rev().skip(self.hidden_frames).map(|script| &script.origin);
        sourcing.chain(&self.position).cloned().collect()
    }

    /// Makes `model` the open one, with no edits behind it.
    pub fn start_on(&mut self, model: Model) {
        let model = Arc::new(model);
        self.undo.clear();
        self.saved = Some(model.clone());
        self.replace_model(model);
    }

    /// The open model as it was last read or saved, which `diff` compares it with.
    pub fn last_saved(&self) -> Option<&Arc<Model>> {
        self.saved.as_ref()
    }

    /// Notes that `model` has been written to this file or folder, in place of whatever was there.
    pub fn note_written(&mut self, model: &Arc<Model>, _path: &Path) {
        if self.model().is_ok_and(|open| Arc::ptr_eq(open, model)) {
            self.saved = Some(model.clone());
        }
    }

    /// Whether the open model differs from what is on disk.
    pub fn has_unsaved_edits(&self) -> bool {
        self.model().is_ok_and(|model| !self.saved.as_ref().is_some_and(|saved| Arc::ptr_eq(saved, model)))
    }

    /// Makes `model` the open one. Given shapes carry over where their names still exist.
    pub fn replace_model(&mut self, model: Arc<Model>) {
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

    /// The node with this name; a tensor's name gives its node.
    pub fn node(&self, name: &str) -> Result<Node<'_>, CommandError> {
        Ok(self.node_and_slot(name)?.0)
    }

    /// The node with this name, and the slot if one is given. A signature's alias works too, as does a
    /// name that only one function has.
    pub fn node_and_slot(&self, name: &str) -> Result<(Node<'_>, Option<usize>), CommandError> {
        let (graph, relative) = (self.graph()?, self.location.join(name).name());
        // A full name means what it says unless the current scope holds a node of that name.
        let is_relative = graph.find_tensor(&relative).is_some()
            && (self.location != Location::default() || graph.find_tensor(name).is_none());
        let unqualified = |error| match alias_target(self.model()?, name, true)
            .or_else(|| only_in_a_function(graph, name))
        {
            Some(full) => find_tensor(graph, &full),
            None => Err(error),
        };
        find_tensor(graph, if is_relative { &relative } else { name }).or_else(unqualified)
    }

    /// The scope with this name. A function's name, or that of a node which calls one, gives its top.
    pub fn scope(&self, name: &str) -> Result<ScopeId, CommandError> {
        let (graph, place) = (self.graph()?, self.location.join(name));
        let (scopes, absolute) = (graph.scopes(), Location::default().join(name));
        let callee = || {
            let callees = graph.find(&place.name()).or_else(|| graph.find(name))?.kind().callees();
            // A loop's body says more than its condition.
            callees.into_iter().max_by_key(|&body| graph.body(body).nodes().len())
        };
        let function =
            || graph.function(name).map(|body| body.id()).or_else(callee).map(|body| scopes.root(body));
        place.scope(graph).or_else(|| absolute.scope(graph)).or_else(function).ok_or_else(|| {
            match &place.function {
                Some(function) if graph.function(function).is_none() => CommandError::unknown(
                    "function",
                    function,
                    graph.functions().filter_map(|body| body.name()),
                ),
                _ => {
                    let all = scopes
                        .all()
                        .map(|scope| (scopes.prefix(scope).trim_end_matches('/'), scope))
                        .filter(|scope| !scope.0.is_empty());
                    let near = nearest(&absolute.path, all)
                        .into_iter()
                        .map(|scope| Location::of(graph, scope).name());
                    CommandError::Unknown { what: "scope", name: name.into(), near: near.collect() }
                }
            }
        })
    }

    /// The result that a name such as `$1` stands for, with its fetch; `None` for any other name.
    pub(super) fn result(&self, name: &str) -> Result<Option<&(String, TensorHandle)>, CommandError> {
        let Some(number) = name.strip_prefix('$').and_then(|digits| digits.parse::<usize>().ok()) else {
            return Ok(None);
        };
        self.results.get(number.wrapping_sub(1)).map(Some).ok_or_else(|| {
            let given = crate::report::counted(self.results.len(), "result");
            CommandError::Usage(format!("there is no {name}: `eval` has given {given}"))
        })
    }

    /// The tensor with this name; a node's name gives its first output.
    pub fn port(&self, name: &str) -> Result<Port, CommandError> {
        let (node, slot) = self.node_and_slot(name)?;
        Ok(Port::new(node.id(), slot.unwrap_or(0)))
    }
}

fn find_tensor<'g>(graph: &'g Graph, name: &str) -> Result<(Node<'g>, Option<usize>), CommandError> {
    let near = || graph.suggest(name).into_iter().map(Node::full_name).collect();
    let (node, slot) = graph.find_tensor(name).ok_or_else(|| CommandError::Unknown {
        what: "node",
        name: name.into(),
        near: near(),
    })?;
    match slot.zip(node.output_count()) {
        Some((slot, count)) if slot >= count => Err(CommandError::Usage(format!(
            "there is no '{name}': '{}' has {}",
            node.name(),
            crate::report::counted(count, "output")
        ))),
        _ => Ok((node, slot)),
    }
}

/// The tensor that a signature calls `alias`, the default signature first.
fn alias_target(model: &Model, alias: &str, or_output: bool) -> Option<String> {
    let signatures = model.signatures();
    let sides =
        signatures.flat_map(|(_, def)| [&def.inputs].into_iter().chain(or_output.then_some(&def.outputs)));
    sides.flat_map(format::signature_tensors).find(|tensor| tensor.alias == alias).map(|found| found.tensor)
}

fn only_in_a_function(graph: &Graph, name: &str) -> Option<String> {
    let node = crate::names::TensorName::parse(name).node;
    let mut holders = graph.functions().filter(|body| body.find(node).is_some());
    let only = holders.next().filter(|_| holders.next().is_none())?;
    Some(format!("{name}@{}", only.name()?))
}

/// A tensor by its name, or by its alias among the inputs of a signature.
fn input_port(model: &Model, name: &str) -> Result<Port, CommandError> {
    let (node, slot) =
        find_tensor(&model.graph, alias_target(model, name, false).as_deref().unwrap_or(name))?;
    Ok(Port::new(node.id(), slot.unwrap_or(0)))
}
