//! Finds every reason why a model would not load or serve, in one pass.

mod blockers;
mod compat;
mod context;
mod converters;
mod cycles;
mod judgement;
pub(crate) mod keras;
mod paths;
mod reach;
mod rules;
mod runs;

use std::sync::Arc;

pub(crate) use blockers::is_doubt;
pub use blockers::{Blocker, blockers, conversion_blockers};
pub use compat::{Compatibility, Need, NeedKind, compatibility};
use context::Context;
pub(crate) use converters::{Conversion, Ends, why_not_converted};
pub use judgement::{Consumer, Judgement};
pub(crate) use reach::Reach;
pub use reach::Usage;
pub use rules::{Rule, rules};

use crate::catalog::Converter;
use crate::catalog::keras::Version;
use crate::diagnostic::{Blocked, Diagnostic, Severity};
use crate::format::Model;
use crate::infer::Inference;
use crate::schema::Release;
use crate::sort::SharedSort;
use crate::task::{Cancelled, Task};

/// What to check a model against.
#[derive(Debug, Clone, Default)]
pub struct CheckOptions {
    /// The release whose verdict is wanted. By default ops are the newest release's, and an attr
    /// that the op lacks is an error.
    pub target: Option<Release>,
    /// The loader whose verdict is wanted. By default, what only one of them refuses is a warning.
    pub consumer: Option<Consumer>,
    /// Whether to leave the values of weights unread.
    pub no_data: bool,
    /// Where progress goes.
    pub task: Task,
}

impl CheckOptions {
    fn converter(&self) -> Option<Converter> {
        self.consumer?.converter()
    }

    /// Whether the model is to be loaded by Python, as the converters load it.
    fn is_for_python(&self) -> bool {
        self.consumer == Some(Consumer::Python) || self.converter().is_some()
    }
}

/// Runs every rule. Errors come first, then the rules' order, then the nodes'.
///
/// ```
/// use std::sync::Arc;
/// use tfscope::{check, format::Model, graph::Graph, infer::Inference};
/// let model = Arc::new(Model::from(Graph::from_text("node { name: 'a' op: 'NoOp' input: '^b' }")?));
/// let problems = check::run(&model, &Inference::new(model.clone(), Vec::new()), &Default::default())?;
/// assert_eq!(problems[0].message(&model.graph), "Node 'a': Unknown input node '^b'");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn run(model: &Model, shapes: &Inference, options: &CheckOptions) -> Result<Vec<Diagnostic>, Cancelled> {
    options.task.begin("checking", 0);
    let loader = options.consumer.and_then(Consumer::keras);
    let in_python = CheckOptions { consumer: Some(Consumer::Python), ..options.clone() };
    let mut context = match (&model.keras, loader, &model.lite) {
        _ if options.converter().is_some() && !model.format.is_for_tensorflow => Context::new(model, options),
        (Some(keras), ..) => {
            let mut context = Context::new(model, options);
            rules::check_keras(&mut context, keras, shapes)?;
            context
        }
        (_, Some(Version::Two), _) if model.format.is_servable => {
            let mut context = check_graph(model, shapes, &in_python)?;
            context.options = options;
            rules::check_saved_model(&mut context);
            context
        }
        (_, Some(loader), _) => {
            let mut context = Context::new(model, options);
            rules::refuse_format(&mut context, loader);
            context
        }
        (.., Some(lite)) => {
            let mut context = Context::new(model, options);
            rules::check_lite(&mut context, lite, shapes.conflicts())?;
            context
        }
        _ => check_graph(model, shapes, options)?,
    };
    rules::check_conversion(&mut context, shapes);
    let mut problems = context.into_problems();
    let stops = |blocked| problems.iter().any(|problem| problem.blocks == Some(blocked));
    // Each loader refuses it, if for different reasons.
    if options.consumer.is_none() && stops(Blocked::Serving) && stops(Blocked::Python) {
        let refusals = problems
            .iter_mut()
            .filter(|problem| matches!(problem.blocks, Some(Blocked::Serving | Blocked::Python)));
        refusals.for_each(|problem| problem.severity = Severity::Error);
    }
    if model.archive().is_some() {
        for finding in problems.iter_mut().map(|problem| Arc::make_mut(&mut problem.finding)) {
            let texts = [&mut finding.message].into_iter().chain(&mut finding.cause).chain(&mut finding.help);
            texts.for_each(|text| *text = model.with_shown_paths(&text));
        }
    }
    problems.shared_sort_by_key(|problem| problem.severity);
    Ok(problems)
}

fn check_graph<'m>(
    model: &'m Model,
    shapes: &Inference,
    options: &'m CheckOptions,
) -> Result<Context<'m>, Cancelled> {
    let structure = || {
        let mut context = Context::new(model, options);
        rules::check_structure(&mut context).map(|()| context)
    };
    // This thread has less to do, so it first decodes what the other will want, from the far end.
    let meanwhile = || {
        model.graph.kinds().rev().for_each(|kind| _ = kind.signature());
        model.graph.functions().for_each(|body| _ = body.returns());
        model.restores();
        (shapes.conflicts(), model.parse_fault())
    };
    let (context, (conflicts, parse_fault)) =
        crate::task::side_by_side(model.graph.len(), structure, meanwhile);
    let mut context = context?;
    rules::check_shapes_and_data(&mut context, conflicts, parse_fault)?;
    Ok(context)
}

#[cfg(test)]
fn codes(source: &str, target: Option<&str>) -> Vec<String> {
    let model = std::sync::Arc::new(Model::from(crate::testing::graph(source)));
    let options =
        CheckOptions { target: target.map(|target| target.parse().unwrap()), ..CheckOptions::default() };
    let problems = run(&model, &Inference::new(model.clone(), Vec::new()), &options).unwrap();
    problems
        .iter()
        .map(|problem| {
            format!("{} {}: {}", problem.severity, problem.finding.code, problem.headline(&model.graph))
        })
        .collect()
}

/// The problems of a model for one loader, each as its severity and code.
#[cfg(test)]
fn verdict(model: Model, consumer: Option<Consumer>) -> Vec<String> {
    let (model, options) = (std::sync::Arc::new(model), CheckOptions { consumer, ..CheckOptions::default() });
    let problems = run(&model, &Inference::new(model.clone(), Vec::new()), &options).unwrap();
    problems.iter().map(|problem| format!("{} {}", problem.severity, problem.finding.code)).collect()
}

/// A SavedModel tagged `serve`, whose one signature takes the node `x` and gives `y`.
#[cfg(test)]
fn served_model(graph: &str, rest: &str) -> Model {
    let sides = "inputs { key: 'x' value { name: 'x:0' } } outputs { key: 'y' value { name: 'y:0' } }";
    let signature = format!("signature_def {{ key: 'run' value {{ {sides} }} }}");
    saved_model(graph, &format!("meta_info_def {{ tags: 'serve' }} {signature} {rest}"))
}

/// A SavedModel with this graph, and `rest` as the other fields of its meta graph.
#[cfg(test)]
fn saved_model(graph: &str, rest: &str) -> Model {
    let source = format!("meta_graphs {{ graph_def {{ {} }} {rest} }}", crate::testing::text(graph));
    crate::format::open_bytes(
        "absent/saved_model.pbtxt".as_ref(),
        source.into_bytes().into(),
        &Default::default(),
    )
    .unwrap()
}
