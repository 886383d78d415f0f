//! The results of a check, arranged for marking nodes, their scopes and the calls that lead to them.

use foldhash::HashMap;

use super::analysis::Analysis;
use crate::check::{Consumer, Judgement, is_doubt};
use crate::diagnostic::{Diagnostic, Severity};
use crate::graph::{Entry, NodeId};
use crate::schema::Release;

/// Which check to run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Checking {
    pub target: Option<Release>,
    pub consumer: Option<Consumer>,
    pub no_data: bool,
}

impl Checking {
    /// Whose verdict is asked for, such as "Serving on TensorFlow 2.12".
    pub fn asked(self) -> Option<String> {
        match (self.consumer, self.target) {
            (Some(consumer), Some(release)) => Some(format!("{consumer} on TensorFlow {release}")),
            (Some(consumer), None) => Some(consumer.to_string()),
            (None, release) => release.map(|release| format!("TensorFlow {release}")),
        }
    }
}

/// How far a node is in a consumer's way, the least first.
#[derive(Debug, Clone, Copy)]
pub(super) enum Hindrance {
    Untried,
    Adaptable,
    Blocks,
}

#[derive(Debug, Default)]
pub(super) struct Faults {
    /// `None` until a check has finished.
    pub checked: Option<Checking>,
    pub judgement: Judgement,
    /// Errors first.
    pub problems: Vec<Diagnostic>,
    pub errors: usize,
    /// Whether [`Self::blockers`] has any.
    pub has_blockers: bool,
    /// Each node with a problem, and the problem's index; sorted.
    by_node: Vec<(NodeId, usize)>,
    marks: HashMap<Entry, Severity>,
}

impl Faults {
    pub fn new(
        analysis: &Analysis,
        checked: Checking,
        judgement: Judgement,
        problems: Vec<Diagnostic>,
    ) -> Self {
        let outline = &analysis.outline;
        let mut by_node: Vec<_> =
            problems.iter().zip(0..).filter_map(|(problem, at)| Some((problem.node?, at))).collect();
        let mut marks = HashMap::default();
        for &(node, at) in &by_node {
            let mut next = Some(Entry::Node(node));
            // Errors come first, so whatever is marked already is marked badly enough.
            while let Some(entry) = next.filter(|entry| !marks.contains_key(entry)) {
                marks.insert(entry, problems[at].severity);
                let caller = || outline.caller(outline.body(entry)).map(Entry::Node);
                next = outline.parent(entry).map(Entry::Scope).or_else(caller);
            }
        }
        by_node.sort_unstable();
        let errors = problems.partition_point(|problem| problem.severity == Severity::Error);
        let faults =
            Self { checked: Some(checked), judgement, problems, errors, has_blockers: false, by_node, marks };
        let has_blockers = checked.consumer.is_some() && faults.blockers().next().is_some();
        Self { has_blockers, ..faults }
    }

    pub fn warnings(&self) -> usize {
        self.problems.len() - self.errors
    }

    /// The worst that is wrong with an entry or within it.
    pub fn mark(&self, entry: Entry) -> Option<Severity> {
        self.marks.get(&entry).copied()
    }

    pub fn of(&self, node: NodeId) -> impl Iterator<Item = &Diagnostic> {
        let own = &self.by_node[self.by_node.partition_point(|held| held.0 < node)..];
        own.iter().take_while(move |held| held.0 == node).map(|held| &self.problems[held.1])
    }

    /// Each node with a problem, and how bad that is.
    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, Severity)> {
        self.by_node.iter().map(|&(node, at)| (node, self.problems[at].severity))
    }

    /// Each node that stops the consumer that was asked about, or may.
    pub fn blockers(&self) -> impl Iterator<Item = (NodeId, Hindrance)> {
        self.by_node.iter().filter_map(|&(node, at)| {
            let Diagnostic { severity, finding, .. } = &self.problems[at];
            let hindrance = match severity {
                Severity::Error if finding.is_adaptable => Hindrance::Adaptable,
                Severity::Error => Hindrance::Blocks,
                Severity::Warning => is_doubt(finding.code).then_some(Hindrance::Untried)?,
            };
            Some((node, hindrance))
        })
    }

    /// The next or previous node with a problem, going round at the ends.
    pub fn next(&self, from: Option<NodeId>, is_forward: bool) -> Option<NodeId> {
        let split = self
            .by_node
            .partition_point(|held| if is_forward { Some(held.0) <= from } else { Some(held.0) < from });
        let (before, after) = self.by_node.split_at(split);
        Some(if is_forward { after.first().or(before.first()) } else { before.last().or(after.last()) }?.0)
    }
}
