//! Refuses an edit that would add an error.

use std::sync::Arc;

use foldhash::HashMap;

use super::{EditError, Result, listed};
use crate::check::{self, CheckOptions};
use crate::diagnostic::{Diagnostic, Severity};
use crate::format::Model;
use crate::graph::Node;
use crate::infer::Inference;
use crate::report::counted;
use crate::task::Task;

fn errors(model: &Arc<Model>, task: &Task) -> Result<Vec<Diagnostic>> {
    let options = CheckOptions { no_data: true, task: task.clone(), ..CheckOptions::default() };
    let mut problems = check::run(model, &Inference::new(model.clone(), Vec::new()), &options)?;
    problems.retain(|problem| problem.severity == Severity::Error);
    Ok(problems)
}

/// What an edit has done to a node's name, so that an error that was already there is recognized.
pub(super) type NewName<'a> = dyn Fn(Node) -> String + 'a;

/// `new`, unless it has an error that `old` lacks. Without `new_name`, errors are only counted by rule.
pub(super) fn no_worse(
    old: &Arc<Model>,
    new: Model,
    new_name: Option<&NewName>,
    task: &Task,
) -> Result<Arc<Model>> {
    let new = Arc::new(new);
    let mut added = errors(&new, task)?;
    // Most models are sound, and need only the one check.
    if added.is_empty() {
        return Ok(new);
    }
    let mut known = HashMap::<_, usize>::default();
    for error in errors(old, task)? {
        let name = error.node.zip(new_name).map(|(id, new_name)| new_name(old.graph.node(id)));
        *known.entry((error.finding.code, name)).or_default() += 1;
    }
    added.retain(|error| {
        let name = error.node.filter(|_| new_name.is_some()).map(|id| new.graph.node(id).full_name());
        let count = known.get_mut(&(error.finding.code, name)).filter(|count| **count > 0);
        count.map(|count| *count -= 1).is_none()
    });
    if added.is_empty() {
        return Ok(new);
    }
    let list =
        listed(added.iter().map(|error| format!("{} [{}]", error.headline(&new.graph), error.finding.code)));
    Err(EditError::Refused(format!(
        "the edit is refused, since it would add {}:{list}",
        counted(added.len(), "error")
    )))
}
