//! One consumer's verdict in brief, for `compat` and `adapt`.

use super::{CheckOptions, Consumer, Context, rules};
use crate::diagnostic::{Diagnostic, Severity};
use crate::format::Model;
use crate::infer::Inference;
use crate::sort::SharedSort;
use crate::task::{Cancelled, Task};

/// Something that keeps a consumer from taking a model, or from getting the same results.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Blocker {
    /// It is a warning if the model loads all the same.
    pub severity: Severity,
    /// The code of its rule.
    pub code: &'static str,
    /// What it is.
    pub message: String,
    /// The same in a few words, such as an op's name.
    pub subject: String,
    /// Whether `adapt` removes it.
    pub adaptable: bool,
    /// The nodes that have it.
    pub places: Vec<String>,
    /// What to do about it.
    pub help: Option<String>,
}

impl Blocker {
    /// Whether it is only that the consumer's verdict is not known.
    pub fn is_doubt(&self) -> bool {
        is_doubt(self.code)
    }
}

/// Whether the rule with this code only says that a consumer's verdict is not known.
pub(crate) fn is_doubt(code: &str) -> bool {
    code == rules::UNTRIED.code
}

fn options(consumer: Consumer, task: &Task) -> CheckOptions {
    CheckOptions { consumer: Some(consumer), no_data: true, task: task.clone(), target: None }
}

/// Each cause once, errors first. The weights' values are not read.
pub fn blockers(shapes: &Inference, consumer: Consumer, task: &Task) -> Result<Vec<Blocker>, Cancelled> {
    let model = shapes.model();
    Ok(gather(model, super::run(model, shapes, &options(consumer, task))?))
}

/// As [`blockers`], with only what a converter itself refuses. Whether the model loads is not looked into.
pub fn conversion_blockers(shapes: &Inference, consumer: Consumer, task: &Task) -> Vec<Blocker> {
    let options = options(consumer, task);
    let mut context = Context::new(shapes.model(), &options);
    rules::check_conversion(&mut context, shapes);
    let mut problems = context.into_problems();
    problems.shared_sort_by_key(|problem| problem.severity);
    gather(shapes.model(), problems)
}

fn gather(model: &Model, problems: Vec<Diagnostic>) -> Vec<Blocker> {
    let mut blockers = Vec::new();
    let mut positions = foldhash::HashMap::default();
    for problem in problems {
        let finding = &problem.finding;
        if problem.severity == Severity::Warning
            && finding.code != rules::DIFFERS.code
            && !is_doubt(finding.code)
        {
            continue;
        }
        let position = *positions.entry((finding.code, finding.subject.clone())).or_insert(blockers.len());
        if position == blockers.len() {
            blockers.push(Blocker {
                severity: problem.severity,
                code: finding.code,
                message: problem.headline(&model.graph),
                subject: finding.subject.clone(),
                adaptable: finding.is_adaptable,
                places: Vec::new(),
                help: finding.help.clone(),
            });
        }
        blockers[position].places.extend(problem.node.map(|node| model.graph.node(node).full_name()));
    }
    blockers
}
