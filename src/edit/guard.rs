//! Refuses an edit that would add an error.

use std::sync::Arc;

use foldhash::HashMap;

use super::{EditError, Result, listed};
use crate::check::{self, CheckOptions};
use crate::diagnostic::{Diagnostic, Severity};
use crate::format::Model;
use crate::graph::{Graph, Node, NodeId};
use crate::infer::Inference;
use crate::report::counted;
use crate::task::{Task, side_by_side};

fn errors(model: &Arc<Model>, task: &Task) -> Result<Vec<Diagnostic>> {
    let options = CheckOptions { no_data: true, task: task.clone(), ..CheckOptions::default() };
    let mut problems = check::run(model, &Inference::new(model.clone(), Vec::new()), &options)?;
    problems.retain(|problem| problem.severity == Severity::Error);
    Ok(problems)
}

/// How the nodes of an edited model are known among those of the old one, so that an error that was
/// already there is recognized.
#[derive(Clone, Copy)]
pub(super) enum NodeMatching {
    SameIds,
    SameNames,
    /// Errors are only counted by rule.
    Unrelated,
}

/// What tells an error from others: its rule, and its node's id, or its function and name.
type Identity<'g> = (&'static str, Option<NodeId>, Option<(Option<&'g str>, &'g str)>);

fn identity<'g>(error: &Diagnostic, graph: &'g Graph, matching: NodeMatching) -> Identity<'g> {
    let (id, name) = match (matching, error.node.map(|id| graph.node(id))) {
        (NodeMatching::SameIds, _) => (error.node, None),
        (NodeMatching::SameNames, Some(node)) => (None, Some((node.body().name(), node.name()))),
        _ => (None, None),
    };
    (error.finding.code, id, name)
}

/// `new`, unless it has an error that `old` lacks.
pub(super) fn no_worse(
    old: &Arc<Model>,
    new: Model,
    matching: NodeMatching,
    task: &Task,
) -> Result<Arc<Model>> {
    let new = Arc::new(new);
    // Most models are sound, and need only the one check. One that plainly is not needs both.
    let (mut added, before) = if old.graph.nodes().flat_map(Node::inputs).any(|port| port.source().is_none())
    {
        let (added, before) = side_by_side(old.graph.len(), || errors(&new, task), || errors(old, task));
        (added?, before?)
    } else {
        match errors(&new, task)? {
            added if added.is_empty() => return Ok(new),
            added => (added, errors(old, task)?),
        }
    };
    let before = before.iter().map(|error| identity(error, &old.graph, matching));
    if before.clone().eq(added.iter().map(|error| identity(error, &new.graph, matching))) {
        return Ok(new);
    }
    let mut known = HashMap::<_, usize>::default();
    before.for_each(|error| *known.entry(error).or_default() += 1);
    added.retain(|error| {
        let count = known.get_mut(&identity(error, &new.graph, matching)).filter(|count| **count > 0);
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
