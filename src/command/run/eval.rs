//! `eval`: runs part of the graph.

use std::path::{Path, PathBuf};

use super::expect::Tolerance;
use super::feeds::{Feeder, Feeds};
use super::results::{EvalReport, Stop, TensorSummary};
use super::written::read_json;
use crate::command::{Command, CommandError, Workspace, signature};
use crate::eval::{self, EvalError, Options, Request};
use crate::format::{Model, SignatureTensor, signature_tensors};
use crate::graph::Port;
use crate::proto::SignatureDef;
use crate::serving::Body;
use crate::tensor::{Tensor, TensorHandle, npy};

/// Run the graph as far as some tensors, on the CPU
#[derive(Debug, Clone, clap::Args)]
pub struct Eval {
    /// The tensors to work out [default: the signature's outputs, or else the graph's]
    #[arg(value_name = "TENSOR")]
    pub fetches: Vec<String>,
    /// Name feeds and results by this signature's aliases
    #[arg(long, value_name = "SIGNATURE")]
    pub signature: Option<String>,
    /// The values of inputs.
    #[command(flatten)]
    pub feeds: Feeds,
    /// Feed the signature from a JSON body for TensorFlow Serving, in row or column form
    #[arg(long, value_name = "FILE")]
    pub request: Option<PathBuf>,
    /// Feed random values to the inputs, and the unsaved variables, that have none
    #[arg(long)]
    pub random: bool,
    /// The seed of --random and of the graph's random ops
    #[arg(long, value_name = "N", default_value_t = Options::default().seed)]
    pub seed: u64,
    /// Show the op at which the results' NaN or infinity began, and its inputs
    #[arg(long)]
    pub until_non_finite: bool,
    /// Exit with 1 unless the results are those in this .npz or .npy file
    #[arg(long, value_name = "FILE")]
    pub expect: Option<PathBuf>,
    /// How near they must be.
    #[command(flatten)]
    pub tolerance: Tolerance,
    /// Write the results to a .npz file, or a single result to a .npy file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long)]
    pub force: bool,
    /// The most loop iterations and function calls, all told
    #[arg(long, value_name = "N", default_value_t = Options::default().max_iterations)]
    pub max_iterations: u64,
    /// The most memory for tensors, in megabytes
    #[arg(long, value_name = "MB", default_value_t = Options::default().max_memory / MEGABYTE)]
    pub max_memory: u64,
}

pub(super) const MEGABYTE: u64 = 1_000_000;

impl Eval {
    /// The signature that was asked for, or else the default one.
    fn signature<'m>(&self, model: &'m Model) -> Result<Option<&'m SignatureDef>, CommandError> {
        match (signature::choose(model, self.signature.as_deref()), &self.signature) {
            (Ok(None), Some(_)) => {
                Err(CommandError::Usage("this model has no signatures; name the tensors to fetch".into()))
            }
            // Tensors that are named need no signature to be chosen.
            (Err(_), None) if !self.fetches.is_empty() && self.request.is_none() => Ok(None),
            (chosen, _) => chosen,
        }
    }

    /// Whether a name that is both an alias and a tensor means the alias.
    fn prefers_alias(&self) -> bool {
        self.signature.is_some() || self.request.is_some() || self.fetches.is_empty()
    }

    /// Each fetch under the name that its result goes by.
    fn fetches(
        &self,
        workspace: &Workspace,
        outputs: &[SignatureTensor],
        expected: &[(String, Tensor)],
    ) -> Result<Vec<(String, Port)>, CommandError> {
        let graph = workspace.graph()?;
        let mut names: Vec<_> = match (&self.fetches[..], outputs) {
            ([], []) => graph.roles().outputs.iter().map(|&id| graph.node(id).name().to_owned()).collect(),
            ([], _) => outputs.iter().map(|output| output.alias.clone()).collect(),
            (typed, _) => typed.to_vec(),
        };
        for (name, _) in expected.iter().filter(|array| !array.0.is_empty()) {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
        if names.is_empty() {
            return Err(CommandError::Usage(
                "name the tensors to fetch; `ls` and `find` list the nodes".into(),
            ));
        }

        names
            .into_iter()
            .map(|name| {
                Ok((name.clone(), super::feeds::resolve(workspace, &name, outputs, self.prefers_alias())?))
            })
            .collect()
    }

    fn options(&self, workspace: &Workspace) -> Options {
        Options {
            seed: self.seed,
            max_iterations: self.max_iterations,
            max_memory: self.max_memory.saturating_mul(MEGABYTE),
            until_non_finite: self.until_non_finite,
            task: workspace.task().clone(),
        }
    }
}

fn is_single_array(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "npy")
}

/// Adds to an error the option that gets past it. `guessed` names a random input whose shape was made up.
pub(super) fn with_advice(error: EvalError, guessed: Option<&str>) -> CommandError {
    // With no inputs, no shape can be to blame.
    if let (EvalError::Failed { inputs, .. }, Some(guessed)) = (&error, guessed)
        && !inputs.is_empty()
    {
        return CommandError::Usage(format!(
            "{error}\n--random gave {guessed}; --input-shape NAME=DIMS sets another."
        ));
    }
    let advice = match &error {
        EvalError::Cancelled(cancelled) => return (*cancelled).into(),
        EvalError::Unfed(_) => "; use --feed NAME=VALUE, --feeds FILE.npz or --random",
        EvalError::Unrunnable(_) => "\nTo get past an op, feed its output.",
        EvalError::TooManyIterations { .. } => "; --max-iterations raises the limit",
        EvalError::TooMuchMemory { .. } => "; --max-memory raises it",
        EvalError::Failed { is_uninitialized: true, .. } => {
            "\nNo checkpoint holds that variable: feed it, or use --random."
        }
        _ => return CommandError::failed(error),
    };
    CommandError::Usage(format!("{error}{advice}"))
}

impl Command for Eval {
    type Report = EvalReport;

    fn run(mut self, workspace: &mut Workspace) -> Result<EvalReport, CommandError> {
        let model = workspace.model()?;
        if let Some(why) = model.format.why_not_run {
            return Err(CommandError::Usage(format!("{}: {why}", model.path.display())));
        }
        let max_memory = self.options(workspace).max_memory;
        let text = self
            .request
            .as_ref()
            .map(|path| read_json(path, max_memory))
            .transpose()
            .map_err(CommandError::Usage)?;
        let body = text.as_deref().map(|text| self.read_request(model, text)).transpose()?;
        let files = Files { archives: self.feeds.archives()?, expected: self.expected()?, body };

        let signature = self.signature(model)?;
        let is_alias = |name: &&str| {
            signature.is_some_and(|def| def.inputs.contains_key(*name) || def.outputs.contains_key(*name))
        };
        let arrays = files.archives.iter().chain(&files.expected).map(|array| &array.0);
        let names = self.fetches.iter().chain(self.feeds.feed.iter().map(|feed| &feed.0)).chain(arrays);
        let names = names.map(String::as_str).filter(|name| !is_alias(name));
        let Some(mut inlined) = workspace.with_calls_inlined(names, signature)? else {
            return self.evaluate(workspace, files);
        };
        let report = self.evaluate(&mut inlined, files);
        workspace.results = inlined.results;
        report
    }
}

/// What the files that the options name hold.
struct Files<'a> {
    archives: Vec<(String, Tensor)>,
    /// The array of a .npy file has an empty name.
    expected: Vec<(String, Tensor)>,
    body: Option<Body<'a>>,
}

impl Eval {
    /// Parses a body, and takes on the signature that it names.
    fn read_request<'t>(&mut self, model: &Model, text: &'t str) -> Result<Body<'t>, CommandError> {
        let file = self.request.clone().unwrap_or_default();
        let refused = |why: String| CommandError::Usage(format!("{}: {why}", file.display()));
        let body = Body::parse(text).map_err(refused)?;
        match (&body.signature, &self.signature) {
            _ if model.signatures().next().is_none() => {
                Err(refused("the model has no signature to call".into()))
            }
            (Some(named), Some(asked)) if named != asked => {
                Err(refused(format!("it calls '{named}', not '{asked}'")))
            }
            _ => {
                self.signature = self.signature.take().or(body.signature.clone());
                Ok(body)
            }
        }
    }

    fn expected(&self) -> Result<Vec<(String, Tensor)>, CommandError> {
        let Some(path) = &self.expect else { return Ok(Vec::new()) };
        let arrays = if is_single_array(path) {
            vec![(String::new(), npy::load(path)?)]
        } else {
            npy::load_npz(path)?
        };
        if arrays.is_empty() {
            return Err(CommandError::Usage(format!("{} holds no arrays to compare with", path.display())));
        }
        Ok(arrays)
    }

    fn evaluate(self, workspace: &mut Workspace, files: Files) -> Result<EvalReport, CommandError> {
        let model = workspace.model()?.clone();
        let options = self.options(workspace);
        let signature = self.signature(&model)?;
        let [inputs, outputs] =
            signature.map(|def| [&def.inputs, &def.outputs].map(signature_tensors)).unwrap_or_default();
        let has_outputs = |fetch: &(String, Port)| {
            fetch.1.source().is_none_or(|id| model.graph.node(id).output_count() != Some(0))
        };
        let (fetches, targets): (Vec<_>, Vec<_>) =
            self.fetches(workspace, &outputs, &files.expected)?.into_iter().partition(has_outputs);
        if let Some(path) = &self.output {
            workspace.check_output(path, self.force)?;
        }
        if self.output.iter().chain(&self.expect).any(|path| is_single_array(path)) && fetches.len() != 1 {
            let count = fetches.len();
            return Err(CommandError::Usage(format!(
                "a .npy file holds one tensor, not {count}; use a .npz file"
            )));
        }
        let mut request = Request {
            fetches: fetches.iter().map(|fetch| fetch.1).collect(),
            targets: targets.iter().filter_map(|target| target.1.source()).collect(),
            feeds: Vec::new(),
        };
        let mut feeder = Feeder::new(workspace, &inputs, self.prefers_alias(), &options);
        if let Some((path, body)) = self.request.as_ref().zip(files.body) {
            feeder.add_request(path, body)?;
        }
        feeder.add_all(&self.feeds, files.archives)?;
        let random = if self.random { feeder.add_random(&request)? } else { Vec::new() };
        let notes = std::mem::take(&mut feeder.notes);
        let mut report =
            EvalReport { random, notes, is_watched: self.until_non_finite, ..EvalReport::default() };

        request.feeds = std::mem::take(&mut feeder.fed).into_iter().collect();
        let evaluation = match eval::evaluate(&model, request, &options) {
            Ok(evaluation) => evaluation,
            Err(EvalError::NonFinite(stop)) => {
                return Ok(EvalReport { non_finite: Some(Stop::new(workspace, *stop)?), ..report });
            }
            Err(EvalError::Unfed(unfed)) => {
                let described = unfed.iter().map(|unfed| feeder.describe(unfed.0));
                return Err(with_advice(EvalError::Unfed(described.collect::<Result<_, _>>()?), None));
            }
            Err(error) => return Err(with_advice(error, feeder.guessed.as_deref())),
        };
        for (key, expected) in &files.expected {
            let mut results = fetches.iter().map(|fetch| &fetch.0).zip(&evaluation.tensors);
            let found = results.find(|(name, _)| key.is_empty() || *name == key);
            let (name, got) =
                found.ok_or_else(|| CommandError::Usage(format!("'{key}' has no value to compare")))?;
            report.expected.push(self.tolerance.compare(name, got, expected));
        }
        for (name, port) in &fetches {
            let steps = crate::ops::own_quantization(&model.graph, *port).and_then(|own| own.uniform());
            report.notes.extend(steps.map(|(scale, zero)| {
                format!("{name} is quantized: it stands for (value - {zero}) * {scale}")
            }));
        }
        let named = fetches.into_iter().zip(evaluation.tensors);
        let results: Vec<_> = named.map(|((name, _), tensor)| (name, TensorHandle::new(tensor))).collect();
        if let Some(path) = &self.output {
            options.task.begin("writing", 0);
            workspace.write_output(path, self.force, |out| match &results[..] {
                [(_, only)] if is_single_array(path) => npy::write(out, only),
                all => npy::write_npz(out, all),
            })?;
            report.written = Some(path.display().to_string());
        }
        report.ops_run = evaluation.ops_run;
        report.passing_non_finite = evaluation.passing_non_finite.map(|id| model.graph.node(id).full_name());
        for (name, tensor) in results {
            let with_values = self.output.is_none() && self.expect.is_none();
            report.results.push(TensorSummary::new(workspace, name, tensor, with_values)?);
        }
        Ok(report)
    }
}
