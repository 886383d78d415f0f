//! What differs between two models, whatever their formats. The order of nodes, attrs that restate
//! their defaults, and the numbers that TensorFlow appends to function names are not differences.

mod across;
mod bodies;
mod collections;
mod files;
mod functions;
mod identity;
mod keras;
mod kinds;
mod layers;
mod lite;
mod matching;
mod metadata;
mod objects;
mod others;
mod printed;
mod seeds;
mod shapes;
mod unknown;
mod vocabulary;
mod weights;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use across::compare_interfaces;
pub use layers::name_layers;
pub use others::compare_other_graphs;
use serde::{Serialize, Serializer};
pub use vocabulary::EntryChange;
pub use weights::{TensorSummary, WeightChange};

use crate::format::Model;
use crate::task::{Cancelled, Task, side_by_side};

/// What the two models are called in messages.
const SIDES: [&str; 2] = ["first", "second"];

/// One thing before and after. A side that lacks it has `None`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Delta {
    /// The part of the subject, such as an attr's name or `input 0`; empty for the whole of it.
    pub part: String,
    /// What the first model has.
    pub before: Option<String>,
    /// What the second has.
    pub after: Option<String>,
}

impl Delta {
    /// `None` if both sides are the same.
    fn of(part: impl Into<String>, [before, after]: [Option<String>; 2]) -> Option<Arc<Self>> {
        (before != after).then(|| Arc::new(Self { part: part.into(), before, after }))
    }

    /// Something that just one side has.
    fn only(part: &str, side: usize, value: String) -> Option<Arc<Self>> {
        Self::of(part, if side == 0 { [Some(value), None] } else { [None, Some(value)] })
    }
}

/// A difference in a node, a signature or a function.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Change {
    /// Its name in the second model, or in the first if it was removed.
    pub name: String,
    /// What differs, which many nodes may share.
    #[serde(flatten, serialize_with = "unshared")]
    pub delta: Arc<Delta>,
    /// The layer that the node is in, once [`name_layers`] has looked.
    pub layer: Option<String>,
}

fn unshared<S: Serializer>(delta: &Arc<Delta>, serializer: S) -> Result<S::Ok, S::Error> {
    Delta::serialize(delta, serializer)
}

fn note(changes: &mut Vec<Change>, name: impl Fn() -> String, deltas: impl IntoIterator<Item = Arc<Delta>>) {
    changes.extend(deltas.into_iter().map(|delta| Change { name: name(), delta, layer: None }));
}

/// Each key of either map, with its value on both sides.
fn joined<K: Ord, V>(maps: [BTreeMap<K, V>; 2]) -> impl Iterator<Item = (K, [Option<V>; 2])> {
    let [mut old, mut new] = maps.map(|map| map.into_iter().peekable());
    std::iter::from_fn(move || match old.next_if(|old| new.peek().is_none_or(|new| old.0 <= new.0)) {
        Some((key, old)) => {
            let new = new.next_if(|new| new.0 == key).map(|new| new.1);
            Some((key, [Some(old), new]))
        }
        None => new.next().map(|(key, new)| (key, [None, Some(new)])),
    })
}

/// A node that has another name but the same place in the graph.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Renamed {
    /// Its name in the first model.
    pub before: String,
    /// Its name in the second.
    pub after: String,
}

/// The differences in one of the other graphs that both files hold.
#[derive(Debug, Clone, Serialize)]
pub struct OtherGraph {
    /// Which one it is, such as "meta graph tagged 'eval'".
    pub label: String,
    /// How it differs.
    #[serde(flatten)]
    pub diff: Diff,
}

/// Every difference between two models.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Diff {
    /// In GraphDef versions, tags, what loading runs and reads, collections and Python objects.
    pub model: Vec<Change>,
    /// In signatures.
    pub signatures: Vec<Change>,
    /// Functions that were added or removed, or whose own attrs or results changed.
    pub functions: Vec<Change>,
    /// In the layers that have weights, if the models are for different runtimes. Nodes are then not compared.
    pub layers: Vec<Change>,
    /// Nodes that were added or removed, or have another op.
    pub nodes: Vec<Change>,
    /// Nodes that were renamed.
    pub renamed: Vec<Renamed>,
    /// In attrs, devices and colocation.
    pub attrs: Vec<Change>,
    /// In inputs.
    pub edges: Vec<Change>,
    /// In the inferred shapes of top-level tensors.
    pub shapes: Vec<Change>,
    /// In constants and variables, the largest change first.
    pub weights: Vec<WeightChange>,
    /// In the tensors that two runs dumped, the earliest first.
    pub dumps: Vec<WeightChange>,
    /// In the graphs that are not open; see [`compare_other_graphs`].
    pub other_graphs: Vec<OtherGraph>,
    /// How many random seeds differ that no signature's output depends on. They are not differences.
    pub idle_seeds: usize,
    /// What was not compared, and why.
    pub not_compared: Vec<String>,
    /// Whether some of that could not be read, so that the models may differ in more than is listed.
    #[serde(rename = "incomplete")]
    pub is_incomplete: bool,
}

impl Diff {
    /// Whether nothing that was compared differs.
    pub fn is_empty(&self) -> bool {
        let lists = [
            &self.model,
            &self.signatures,
            &self.functions,
            &self.layers,
            &self.nodes,
            &self.attrs,
            &self.edges,
            &self.shapes,
        ];
        lists.iter().all(|list| list.is_empty())
            && self.renamed.is_empty()
            && self.weights.is_empty()
            && self.dumps.is_empty()
            && self.other_graphs.is_empty()
    }

    /// Notes what should have been compared, and could not be.
    fn note_unread(&mut self, what: String) {
        self.not_compared.push(what);
        self.is_incomplete = true;
    }

    /// Whether both models have something. If just one has, says that it was not compared.
    fn both_have(&mut self, what: &str, models: [&Model; 2], has: impl Fn(&Model) -> bool) -> bool {
        match models.map(has) {
            [true, false] => self.not_compared.push(format!("{what}, which only the first model has")),
            [false, true] => self.not_compared.push(format!("{what}, which only the second model has")),
            [both, _] => return both,
        }
        false
    }
}

/// Compares two models: their open graphs, and all that goes with those.
///
/// ```
/// use std::sync::Arc;
/// use tfscope::{diff, format::Model, graph::Graph};
/// let model = |text| Graph::from_text(text).map(|graph| Arc::new(Model::from(graph)));
/// let (old, new) = (model("node { name: 'a' op: 'NoOp' }")?, model("node { name: 'b' op: 'NoOp' }")?);
/// assert_eq!(diff::compare(&old, &new, &Default::default())?.renamed[0].after, "b");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn compare(old: &Arc<Model>, new: &Arc<Model>, task: &Task) -> Result<Diff, Cancelled> {
    match across::are_of_different_runtimes([old, new]) {
        true => across::compare([old, new], task),
        false => compare_graphs([old, new], true, task),
    }
}

/// `is_main` says whether to compare what all of a file's graphs share, such as the variables.
fn compare_graphs(shared: [&Arc<Model>; 2], is_main: bool, task: &Task) -> Result<Diff, Cancelled> {
    let models = shared.map(|model| &**model);
    let [old, new] = models;
    let mut diff = Diff::default();
    let unknown = |model: &Model| {
        // While each model has a thread to itself, it also decodes what will be compared.
        model.graph.functions().for_each(|body| _ = body.returns());
        model.variables();
        unknown::Unknown::of(model, task)
    };
    let (first, second) = side_by_side(new.graph.len(), || unknown(old), || unknown(new));
    let unknown = first.and_then(|first| Ok([first, second?])).unwrap_or_else(|error| {
        diff.note_unread(format!("unknown fields: {error}"));
        Default::default()
    });
    let has_graphs = diff.both_have("the graph", models, |model| model.format.has_graph);
    let mut comparer = bodies::Comparer::new(models, &unknown, task);
    comparer.diff = diff;
    if has_graphs {
        task.begin("comparing nodes", new.graph.len() as u64);
        let top = comparer.bodies([old.graph.top(), new.graph.top()])?;
        let methods = metadata::compare(models, &unknown, &top, &mut comparer.diff);
        lite::compare(models, &top, &mut comparer.diff);
        keras::compare(models, &mut comparer.diff);
        comparer.callees.splice(..0, methods);
        functions::compare(&mut comparer)?;
        comparer.diff.shapes = shapes::compare(shared, &top, std::mem::take(&mut comparer.reshaped), task)?;
    }
    let bodies::Comparer { mut diff, mut tensors, .. } = comparer;
    if is_main {
        files::note_damage(models, &mut diff);
        if models.iter().all(|model| model.format.is_servable) {
            metadata::compare_tags(models, &mut diff);
            files::compare_contents(models, &mut diff);
        }
        if !files::lost_checkpoint(models, &mut diff)
            && diff.both_have("the saved variables", models, |model| {
                !model.variables().is_empty() || !model.format.has_graph
            })
        {
            weights::pair_variables(models, &mut tensors, &mut diff, task);
        } else if !has_graphs {
            diff.note_unread(
                "anything, since one model has only a graph and the other only variables".into(),
            );
        }
        if diff.both_have("the dumped tensors", models, |model| model.format.has_dumps) {
            weights::compare_dumps(models, &mut diff, task)?;
        }
    }
    weights::compare(tensors, &mut diff, task)?;
    Ok(diff)
}

#[cfg(test)]
mod tests;
