//! A model as its author sees it: layers, blocks and repeats, across function calls.
//!
//! The ops that the results need are laid out as one list of steps. Name scopes, or else the wiring, group
//! those into [`Layer`]s. The wiring alone groups layers into a tree of [`Entry`]s.
//!
//! ```
//! use std::sync::Arc;
//! use tfscope::{anatomy::Anatomy, format, infer::Inference};
//! let model = Arc::new(format::open("assets/samples/sample.pb".as_ref(), &Default::default())?);
//! let anatomy = Anatomy::new(&Inference::new(model.clone(), Vec::new()), None);
//! let parameters: u64 = anatomy.rows().iter().map(|&row| anatomy.entry(row).totals.parameters).sum();
//! assert_eq!(parameters, model.size().parameters);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod asides;
mod blocks;
mod build;
mod entry;
mod finder;
mod fold;
mod grouping;
mod keras;
mod label;
mod lists;
mod loops;
mod masks;
mod memory;
mod names;
mod ops;
mod parts;
mod repeats;
mod results;
mod scopes;
mod screen;
mod steps;
mod visits;
mod weights;

use std::sync::{Arc, OnceLock};

pub use entry::{Block, Entry, EntryId, EntryKind, Join, Shortcut};
pub use finder::LayerFinder;
use lists::Lists;
pub use loops::LoopId;
pub use memory::PeakMemory;
pub use names::Named;
pub use ops::{LayerOp, Loop, LoopState, OpPosition, Ops};
use parts::Part;
pub use screen::Line;
use smallvec::SmallVec;
pub use weights::Weight;

use crate::cost::Cost;
use crate::format::Model;
use crate::graph::{NodeId, Port};
use crate::tensor::Shape;

/// What some layers store and compute, together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Totals {
    /// The elements of their weights. A shared weight counts where it is first used.
    pub parameters: u64,
    /// The bytes of their weights and vocabularies.
    pub bytes: u64,
    /// Their arithmetic, for one example.
    pub cost: Cost,
    /// The most bytes of activations that are alive while one of them runs, for one example.
    pub peak_bytes: u64,
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.parameters = self.parameters.saturating_add(other.parameters);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.cost = self.cost + other.cost;
        self.peak_bytes = self.peak_bytes.max(other.peak_bytes);
    }
}

/// A layer's position in the order of execution.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LayerId(u32);

impl LayerId {
    /// Its position in [`Anatomy::layers`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a layer stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LayerKind {
    /// A tensor that is fed.
    Input,
    /// Ops that compute something.
    Ops,
    /// Something beside the forward pass, such as the gradients, or weights that it does not use.
    Aside,
}

/// A tensor that leaves a layer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output {
    /// The tensor, which may be in a function.
    pub port: Port,
    /// Which of the signature's calls of that function it is in, counting from 0.
    pub call: usize,
    /// Its shape in this call of that function.
    pub shape: Shape,
}

/// Some ops that a person would take as one.
#[derive(Debug, Clone)]
pub struct Layer {
    /// Its short name, which no other layer has.
    pub name: String,
    /// What it stands for.
    pub kind: LayerKind,
    /// Keras's class, if the file says.
    pub class: Option<Box<str>>,
    /// The nested model or scope that it is in, as a position in [`Anatomy::groups`].
    pub group: Option<usize>,
    /// The layers that feed it.
    pub inputs: SmallVec<LayerId, 2>,
    /// What it gives to other layers, or as results.
    pub outputs: SmallVec<Output, 1>,
    /// Its weights and vocabularies.
    pub weights: Vec<Weight>,
    /// The names of the model's results that it gives.
    pub results: Vec<String>,
    /// What it stores and computes.
    pub totals: Totals,
    parts: SmallVec<Part, 3>,
    /// Equal for layers with the same ops, whatever their widths.
    signature: u64,
}

impl Layer {
    /// The output with the most axes; of several such, the last.
    pub fn main_output(&self) -> Option<&Output> {
        self.outputs.iter().max_by_key(|output| output.shape.rank().unwrap_or(1))
    }
}

/// A nested model, or a name scope that holds several layers.
#[derive(Debug, Clone)]
pub struct Group {
    /// Its short name.
    pub name: String,
    /// Keras's class, if the file says.
    pub class: Option<Box<str>>,
    /// The group that it is in, which comes before it.
    pub parent: Option<usize>,
    /// What it gives, if the file says.
    pub outputs: Vec<Output>,
}

/// The layers, blocks and repeats that one signature, or a graph's results, need.
#[derive(Debug)]
pub struct Anatomy {
    model: Arc<Model>,
    /// The signature's key.
    pub signature: Option<String>,
    /// Whether an open batch was counted as one example.
    pub is_for_one_example: bool,
    /// Where activations take the most memory.
    pub peak: Option<PeakMemory>,
    /// The first input whose size is open even for one example.
    pub open_input: Option<LayerId>,
    layers: Vec<Layer>,
    groups: Vec<Group>,
    /// By layer: its nodes, with those that only prepare its weights or work out its shapes.
    nodes: Lists,
    /// The first ones stand for the layers, in their order.
    entries: Vec<Entry>,
    rows: Vec<EntryId>,
    by_name: OnceLock<Vec<LayerId>>,
}

impl Anatomy {
    /// The model.
    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    /// Every layer, in the order of execution, and then the asides.
    pub fn layers(&self) -> impl ExactSizeIterator<Item = (LayerId, &Layer)> + DoubleEndedIterator + Clone {
        self.layers.iter().enumerate().map(|(index, layer)| (LayerId(index as u32), layer))
    }

    /// The layer with this id.
    pub fn layer(&self, id: LayerId) -> &Layer {
        &self.layers[id.index()]
    }

    /// The nested models and the scopes that hold several layers, each after the one that it is in.
    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    /// A layer's nodes in the order of execution. Pass-throughs and plain calls are in no layer.
    pub fn nodes(&self, layer: LayerId) -> impl Iterator<Item = NodeId> {
        self.nodes.get(layer.index()).iter().map(|&index| NodeId::new(index as usize))
    }

    /// By node index, the first layer that each node is in.
    pub fn layers_by_node(&self) -> Vec<Option<LayerId>> {
        let mut layers = vec![None; self.model.graph.len()];
        for (id, _) in self.layers().rev() {
            self.nodes(id).for_each(|node| layers[node.index()] = Some(id));
        }
        layers
    }

    /// The top of the tree: few enough entries for one screen, which together hold every layer.
    pub fn rows(&self) -> &[EntryId] {
        &self.rows
    }

    /// The entry with this id.
    pub fn entry(&self, id: EntryId) -> &Entry {
        &self.entries[id.index()]
    }

    /// What the whole model stores and computes.
    pub fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        self.rows.iter().for_each(|&row| totals += self.entry(row).totals);
        totals
    }

    /// The layers in an entry, in order.
    pub fn layers_in(&self, id: EntryId) -> impl Iterator<Item = LayerId> {
        let mut pending = vec![id];
        std::iter::from_fn(move || {
            loop {
                let entry = self.entry(pending.pop()?);
                if entry.kind == EntryKind::Layer {
                    return Some(entry.first);
                }
                pending.extend(entry.children.iter().rev());
            }
        })
    }

    /// For each of some entries that do not overlap, the positions of those among them that feed it.
    pub fn sources(&self, entries: &[EntryId]) -> Vec<Vec<usize>> {
        let mut positions = foldhash::HashMap::default();
        for (position, &entry) in entries.iter().enumerate() {
            positions.extend(self.layers_in(entry).map(|layer| (layer, position)));
        }
        let sources = |(position, &entry): (usize, &EntryId)| {
            let inputs = self.layers_in(entry).flat_map(|layer| &self.layer(layer).inputs);
            let found: std::collections::BTreeSet<_> =
                inputs.filter_map(|input| positions.get(input)).collect();
            found.into_iter().copied().filter(|&source| source != position).collect()
        };
        entries.iter().enumerate().map(sources).collect()
    }
}

#[cfg(test)]
mod tests;
