//! One consumer's verdict in brief, for `compat` and `adapt`.

use super::{CheckOptions, Consumer, rules};
use crate::diagnostic::Severity;
use crate::infer::Inference;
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
    /// The nodes that have it.
    pub places: Vec<String>,
    /// What to do about it.
    pub help: Option<String>,
}

/// Each cause once, errors first. The weights' values are not read.
pub fn blockers(shapes: &Inference, consumer: Consumer, task: &Task) -> Result<Vec<Blocker>, Cancelled> {
    let model = shapes.model();
    let options = CheckOptions { consumer: Some(consumer), no_data: true, task: task.clone(), target: None };
    let mut blockers = Vec::new();
    let mut positions = foldhash::HashMap::default();
    for problem in super::run(model, shapes, &options)? {
        let finding = &problem.finding;
        if problem.severity == Severity::Warning && finding.code != rules::DIFFERS.code {
            continue;
        }
        let position = *positions.entry((finding.code, finding.subject.clone())).or_insert(blockers.len());
        if position == blockers.len() {
            blockers.push(Blocker {
                severity: problem.severity,
                code: finding.code,
                message: problem.headline(&model.graph),
                places: Vec::new(),
                help: finding.help.clone(),
            });
        }
        blockers[position].places.extend(problem.node.map(|node| model.graph.node(node).full_name()));
    }
    Ok(blockers)
}
