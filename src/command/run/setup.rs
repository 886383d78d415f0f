//! What `profile` and `diff --run` share: a whole signature, run on given or random feeds.

use std::sync::Arc;

use super::eval::{MEGABYTE, with_advice};
use super::feeds::{Feeder, Feeds, resolve};
use crate::anatomy::Anatomy;
use crate::command::{CommandError, Workspace, signature};
use crate::eval::{EvalError, Options, Request};
use crate::format::{SignatureTensor, signature_tensors};
use crate::graph::Port;
use crate::report::{Text, Tone};
use crate::tensor::Tensor;

/// How to run a whole model.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct RunOptions {
    /// Run this signature, rather than the default one
    #[arg(long, value_name = "SIGNATURE")]
    pub signature: Option<String>,
    /// The values of inputs.
    #[command(flatten)]
    pub feeds: Feeds,
    /// Inputs that are not fed get random values with or without this
    #[arg(long, hide = true)]
    pub random: bool,
    /// The seed of the inputs that are not fed, and of the graph's random ops [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// The most loop iterations and function calls, all told [default: 1000000]
    #[arg(long, value_name = "N")]
    pub max_iterations: Option<u64>,
    /// The most memory for tensors, in megabytes [default: 4000]
    #[arg(long, value_name = "MB")]
    pub max_memory: Option<u64>,
}

impl RunOptions {
    /// Those that decide what is fed, as they would be typed.
    pub(in crate::command) fn typed(&self) -> Vec<String> {
        let signature = self.signature.iter().map(|key| format!("--signature={key}"));
        let seed = self.seed.map(|seed| format!("--seed={seed}"));
        signature.chain(self.feeds.options()).chain(seed).collect()
    }

    pub(in crate::command) fn is_given(&self) -> bool {
        let numbers = [self.seed, self.max_iterations, self.max_memory];
        self.random
            || self.signature.is_some()
            || numbers != [None; 3]
            || self.feeds.options().next().is_some()
    }
}

/// A model whose inputs and outputs have been found.
pub(in crate::command) struct Setup<'a> {
    workspace: &'a Workspace,
    pub anatomy: Arc<Anatomy>,
    pub options: Options,
    aliases: Vec<SignatureTensor>,
    pub outputs: Vec<(String, Port)>,
}

/// What a model is fed.
#[derive(Debug, Clone, Default, serde::Serialize)]
pub struct Fed {
    /// The inputs that got random values, each with its shape.
    pub random: Vec<String>,
    /// What was done to the images that were fed.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub(in crate::command) tensors: Vec<(Port, Tensor)>,
    #[serde(skip)]
    guessed: Option<String>,
}

impl<'a> Setup<'a> {
    pub fn new(workspace: &'a Workspace, given: &RunOptions) -> Result<Self, CommandError> {
        let model = workspace.model()?;
        let refused = |why: &str| CommandError::Usage(format!("{}: {why}", model.path.display()));
        if let Some(why) = model.format.why_not_run {
            return Err(refused(why));
        }
        // A graph with no signatures can be compared with any signature of another model.
        let key = given.signature.as_deref().filter(|_| model.signatures().next().is_some());
        let def = signature::choose(model, key)?;
        let [aliases, results] =
            def.map(|def| [&def.inputs, &def.outputs].map(signature_tensors)).unwrap_or_default();
        let graph = &model.graph;
        let outputs: Vec<_> = match def {
            Some(_) => {
                let port = |own: &SignatureTensor| {
                    Ok((own.alias.clone(), resolve(workspace, &own.alias, &results, true)?))
                };
                results.iter().map(port).collect::<Result<_, CommandError>>()?
            }
            None => {
                let ends = graph.roles().outputs.into_iter().map(|id| graph.node(id));
                let ends = ends.filter(|node| node.output_count() != Some(0));
                ends.map(|node| (node.name().to_owned(), Port::new(node.id(), 0))).collect()
            }
        };
        if outputs.is_empty() {
            return Err(refused("it has no outputs to work out"));
        }
        let usual = Options::default();
        let options = Options {
            seed: given.seed.unwrap_or(usual.seed),
            max_iterations: given.max_iterations.unwrap_or(usual.max_iterations),
            max_memory: given.max_memory.map_or(usual.max_memory, |most| most.saturating_mul(MEGABYTE)),
            task: workspace.task().clone(),
            ..usual
        };
        Ok(Self { workspace, anatomy: workspace.anatomy_of(key)?, options, aliases, outputs })
    }

    pub fn feeder(&self) -> Feeder<'_> {
        Feeder::new(self.workspace, &self.aliases, true, &self.options)
    }

    /// The request for every output, with no feeds yet.
    pub fn request(&self) -> Request {
        Request { fetches: self.outputs.iter().map(|output| output.1).collect(), ..Request::default() }
    }

    /// The given feeds, and random values for what they leave out.
    pub fn feed(&self, feeds: &Feeds) -> Result<Fed, CommandError> {
        let mut feeder = self.feeder();
        feeder.add_all(feeds, feeds.archives()?)?;
        let random = feeder.add_random(&self.request())?;
        Ok(Fed {
            random,
            notes: feeder.notes,
            tensors: feeder.fed.into_iter().collect(),
            guessed: feeder.guessed,
        })
    }
}

impl Fed {
    pub(in crate::command) fn explain(&self, error: EvalError) -> CommandError {
        with_advice(error, self.guessed.as_deref())
    }

    pub(in crate::command) fn write(&self, out: &mut Text) {
        if !self.random.is_empty() {
            out.put(Tone::Dim, "Random inputs: ").wrapped(Tone::Dim, &self.random.join(", ")).end();
        }
        self.notes.iter().for_each(|note| out.line(Tone::Dim, note));
    }
}
