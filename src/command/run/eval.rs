//! `eval`: runs part of the graph.

use std::path::{Path, PathBuf};

use super::feeds::{Feeder, parse_feed};
use super::results::{EvalReport, Stop, TensorSummary};
use crate::command::{Command, CommandError, Workspace, signature};
use crate::eval::{self, EvalError, Options, Request};
use crate::format::{Model, SignatureTensor, signature_tensors};
use crate::graph::Port;
use crate::proto::SignatureDef;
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
    /// Feed any tensor: `x=image.npy`, `x=0.5`, `x=[[1,2],[3,4]]` or `x=$1`
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_feed)]
    pub feed: Vec<(String, String)>,
    /// Feed each array of a .npz file to the tensor that its key names
    #[arg(long, value_name = "FILE")]
    pub feeds: Vec<PathBuf>,
    /// Feed random values to the inputs, and the unsaved variables, that have none
    #[arg(long)]
    pub random: bool,
    /// The seed of --random and of the graph's random ops
    #[arg(long, value_name = "N", default_value_t = Options::default().seed)]
    pub seed: u64,
    /// Show the op at which the results' NaN or infinity began, and its inputs
    #[arg(long)]
    pub until_non_finite: bool,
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

const MEGABYTE: u64 = 1_000_000;

impl Eval {
    /// The signature that was asked for, or else the default one.
    fn signature<'m>(&self, model: &'m Model) -> Result<Option<&'m SignatureDef>, CommandError> {
        match (signature::choose(model, self.signature.as_deref()), &self.signature) {
            (Ok(None), Some(_)) => {
                Err(CommandError::Usage("this model has no signatures; name the tensors to fetch".into()))
            }
            // Tensors that are named need no signature to be chosen.
            (Err(_), None) if !self.fetches.is_empty() => Ok(None),
            (chosen, _) => chosen,
        }
    }

    /// Whether a name that is both an alias and a tensor means the alias.
    fn prefers_alias(&self) -> bool {
        self.signature.is_some() || self.fetches.is_empty()
    }

    /// Each fetch under the name that its result goes by.
    fn fetches(
        &self,
        workspace: &Workspace,
        outputs: &[SignatureTensor],
    ) -> Result<Vec<(String, Port)>, CommandError> {
        let graph = workspace.graph()?;
        let names = match (&self.fetches[..], outputs) {
            ([], []) => graph.roles().outputs.iter().map(|&id| graph.node(id).name().to_owned()).collect(),
            ([], _) => outputs.iter().map(|output| output.alias.clone()).collect(),
            (typed, _) => typed.to_vec(),
        };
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

/// Adds to an error the option that gets past it.
fn with_advice(error: EvalError) -> CommandError {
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

    fn run(self, workspace: &mut Workspace) -> Result<EvalReport, CommandError> {
        let model = workspace.model()?;
        if let Some(why) = model.format.why_not_run {
            return Err(CommandError::Usage(format!("{}: {why}", model.path.display())));
        }
        let archives =
            self.feeds.iter().map(|path| npy::load_npz(path)).collect::<Result<Vec<_>, _>>()?.concat();
        let signature = self.signature(model)?;
        let is_alias = |name: &&str| {
            signature.is_some_and(|def| def.inputs.contains_key(*name) || def.outputs.contains_key(*name))
        };
        let fed = self.feed.iter().map(|feed| &feed.0).chain(archives.iter().map(|array| &array.0));
        let names = self.fetches.iter().chain(fed).map(String::as_str).filter(|name| !is_alias(name));
        let Some(mut inlined) = workspace.with_calls_inlined(names, signature)? else {
            return self.evaluate(workspace, archives);
        };
        let report = self.evaluate(&mut inlined, archives);
        workspace.results = inlined.results;
        report
    }
}

impl Eval {
    /// `archives` are the arrays of the files of feeds.
    fn evaluate(
        self,
        workspace: &mut Workspace,
        archives: Vec<(String, Tensor)>,
    ) -> Result<EvalReport, CommandError> {
        let model = workspace.model()?.clone();
        let options = self.options(workspace);
        let signature = self.signature(&model)?;
        let [inputs, outputs] =
            signature.map(|def| [&def.inputs, &def.outputs].map(signature_tensors)).unwrap_or_default();
        let has_outputs = |fetch: &(String, Port)| {
            fetch.1.source().is_none_or(|id| model.graph.node(id).output_count() != Some(0))
        };
        let (fetches, targets): (Vec<_>, Vec<_>) =
            self.fetches(workspace, &outputs)?.into_iter().partition(has_outputs);
        if let Some(path) = &self.output {
            workspace.check_output(path, self.force)?;
            if is_single_array(path) && fetches.len() != 1 {
                return Err(CommandError::Usage(format!(
                    "a .npy file holds one tensor, not {}; write a .npz file",
                    fetches.len()
                )));
            }
        }
        let mut request = Request {
            fetches: fetches.iter().map(|fetch| fetch.1).collect(),
            targets: targets.iter().filter_map(|target| target.1.source()).collect(),
            feeds: Vec::new(),
        };
        let mut feeder = Feeder::new(workspace, &inputs, self.prefers_alias(), &options);
        archives.into_iter().try_for_each(|(name, tensor)| feeder.add_tensor(&name, tensor))?;
        self.feed.iter().try_for_each(|(name, value)| feeder.add_typed(name, value))?;
        let random = if self.random { feeder.add_random(&request)? } else { Vec::new() };
        let mut report = EvalReport { random, is_watched: self.until_non_finite, ..EvalReport::default() };

        request.feeds = std::mem::take(&mut feeder.fed).into_iter().collect();
        let evaluation = match eval::evaluate(&model, request, &options) {
            Ok(evaluation) => evaluation,
            Err(EvalError::NonFinite(stop)) => {
                return Ok(EvalReport { non_finite: Some(Stop::new(workspace, *stop)?), ..report });
            }
            Err(EvalError::Unfed(unfed)) => {
                let described = unfed.iter().map(|unfed| feeder.describe(unfed.0));
                return Err(with_advice(EvalError::Unfed(described.collect::<Result<_, _>>()?)));
            }
            Err(error) => {
                return Err(match (&error, feeder.guessed) {
                    // With no inputs, no shape can be to blame.
                    (EvalError::Failed { inputs, .. }, Some(guessed)) if !inputs.is_empty() => {
                        CommandError::Usage(format!(
                            "{error}\n--random gave {guessed}; --input-shape NAME=DIMS sets another."
                        ))
                    }
                    _ => with_advice(error),
                });
            }
        };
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
            report.results.push(TensorSummary::new(workspace, name, tensor, self.output.is_none())?);
        }
        Ok(report)
    }
}
