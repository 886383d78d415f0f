//! What the user chooses about how a model is opened.

use std::path::Path;
use std::sync::Arc;

use super::OpenError;
use crate::proto::OpDef;
use crate::task::Task;

/// Choices for opening a model.
#[derive(Debug, Clone, Default)]
pub struct OpenOptions {
    /// The tags of the meta graph to open. By default `serve`, or else the first.
    pub tags: Option<Vec<String>>,
    /// Which of a file's several graphs to open, from 1. By default the newest.
    pub graph: Option<usize>,
    /// Definitions of ops that TensorFlow itself lacks.
    pub ops: Vec<Arc<OpDef>>,
    /// Where progress goes.
    pub task: Task,
}

impl OpenOptions {
    /// The position of the graph that is asked for, among those with these labels.
    pub(super) fn choose_graph(
        &self,
        path: &Path,
        labels: &[String],
        default: usize,
    ) -> Result<usize, OpenError> {
        const MOST_LISTED: usize = 20;
        let Some(number) = self.graph else { return Ok(default) };
        number.checked_sub(1).filter(|&position| position < labels.len()).ok_or_else(|| {
            let listed = labels.iter().zip(1..).skip(labels.len().saturating_sub(MOST_LISTED));
            let listed: String =
                listed.map(|(label, number)| format!("\n  --graph {number}  {label}")).collect();
            let choices = if labels.len() > 1 {
                format!("{} graphs:{listed}", labels.len())
            } else {
                "only one".into()
            };
            OpenError::NoSuchGraph {
                path: path.into(),
                reason: format!("there is no graph {number}; it holds {choices}"),
            }
        })
    }
}
