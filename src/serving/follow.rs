//! Follows an input forward, through calls and loops, to the ops that read it.

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::vocabulary::Vocabularies;
use super::{Column, Content, Feature, to_json};
use crate::catalog::{Class, Flow, Operator};
use crate::format::Model;
use crate::graph::{CallTree, Instance, Node, Port};
use crate::ops::features::{self, Layout};
use crate::ops::reading::Reading;
use crate::ops::{Fault, is_in_table};
use crate::tensor::{DType, Dim, Shape, Tensor};

/// One thing is held inside another at most this deep, as in base64 of an example that holds an image.
const DEEPEST: usize = 4;

/// A constant with more elements than this is not a list of keys or a default.
const LARGEST_CONSTANT: u64 = 1 << 20;

/// A default with more elements than this is not shown.
const LONGEST_DEFAULT: usize = 16;

/// An output in one call of its function.
type Place = (Instance, usize);

/// Works out what a model's inputs hold. Nothing is done until the first question.
pub(crate) struct Contents<'m> {
    model: &'m Model,
    /// `None` if the model has no op that could tell.
    tree: OnceCell<Option<CallTree<'m>>>,
    vocabularies: OnceCell<Vocabularies>,
    longest_vocabulary: u64,
    /// How many more edges may be followed, since every feature may lead through the whole graph.
    budget: Cell<usize>,
}

/// The ops that read a value, other than to pass it on.
#[derive(Default)]
struct Readers {
    found: Vec<(Instance, Reading)>,
    is_split: bool,
}

impl<'m> Contents<'m> {
    /// For a quick answer, which does not read large vocabulary files.
    pub fn new(model: &'m Model) -> Self {
        let budget = Cell::new(16 * model.graph.len() + 100_000);
        Self {
            model,
            tree: OnceCell::new(),
            vocabularies: OnceCell::new(),
            longest_vocabulary: 1 << 20,
            budget,
        }
    }

    pub fn with_all_vocabularies(self) -> Self {
        Self { longest_vocabulary: 1 << 27, ..self }
    }

    /// What the elements of a top-level tensor are.
    pub fn of(&self, port: Port) -> Option<Content> {
        let graph = &self.model.graph;
        let dtype = graph
            .dtype(port)
            .filter(|dtype| matches!(*dtype, DType::STRING | DType::INT64 | DType::INT32))?;
        let tree = self.tree.get_or_init(|| {
            graph.ops().iter().any(|op| Reading::is_telling(&op.name)).then(|| {
                let roots = graph.top().nodes().map(Node::id).collect();
                CallTree::of_nodes(graph.top(), roots, &vec![true; graph.bodies().len()])
            })
        });
        self.content(tree.as_ref()?, (Instance::outermost(port.source()?), port.slot()?), dtype, 0)
    }

    fn readers(&self, tree: &CallTree, start: Place, is_text: bool) -> Readers {
        let mut readers = Readers::default();
        let mut seen = HashSet::default();
        let mut pending = vec![start];
        while let Some((at, slot)) = pending.pop() {
            if !seen.insert((at, slot)) {
                continue;
            }
            pending.extend(tree.returned_as(at, slot));
            for edge in tree.node(at).consumers() {
                let Some(left) = self.budget.get().checked_sub(1) else { return Readers::default() };
                self.budget.set(left);
                if self.model.graph.port_of(*edge).slot() != Some(slot) {
                    continue;
                }
                let reader = at.beside(edge.node);
                let input = edge.input as usize;
                let node = tree.node(reader);
                let reading = Reading::of(node.op(), input);
                readers.is_split |= reading == Some(Reading::Words);
                match (reading, node.class()) {
                    (_, Class::Call(_)) => pending.extend(tree.passed_as(reader, input)),
                    (_, Class::PassThrough) => pending.push((reader, input)),
                    (Some(Reading::Other), _) => {}
                    _ if !is_in_table(node.kind()) || node.kind().traits().always_reaches_outside() => {}
                    (None | Some(Reading::Words | Reading::Stored | Reading::Moved), _) => {
                        pending.extend(carrying(node, input, is_text).map(|slot| (reader, slot)));
                    }
                    (Some(reading), _) => readers.found.push((reader, reading)),
                }
            }
        }
        readers
    }

    fn content(&self, tree: &CallTree, start: Place, dtype: DType, depth: usize) -> Option<Content> {
        if depth > DEEPEST || dtype.is_float() {
            return None;
        }
        let Readers { found, is_split } = self.readers(tree, start, dtype == DType::STRING);
        let inner = |at, slot| self.content(tree, (at, slot), tree.node(at).output_dtype(slot)?, depth + 1);
        let strict = found.iter().find(|(_, reading)| *reading != Reading::Keys);
        let Some(&(at, reading)) = strict else {
            let vocabularies = self.vocabularies.get_or_init(|| Vocabularies::of(tree));
            let words =
                |&(at, _): &(Instance, _)| vocabularies.words(self.model, tree, at, self.longest_vocabulary);
            return found.iter().find_map(words).map(|(count, first)| Content::Words {
                is_split,
                count,
                first,
            });
        };
        Some(match reading {
            Reading::Examples { is_sequence } => {
                let parsers = found.iter().filter(|reader| reader.1 == reading).map(|reader| reader.0);
                Content::Example { is_sequence, features: features_of(tree, parsers, &inner) }
            }
            Reading::File(_) => {
                let types = found
                    .iter()
                    .flat_map(|reader| if let Reading::File(types) = reader.1 { types } else { &[] });
                Content::File {
                    types: BTreeSet::from_iter(types).into_iter().map(|own| own.name()).collect(),
                }
            }
            Reading::Base64 => Content::Base64 { holds: inner(at, 0).map(Box::new) },
            Reading::Csv => csv(tree.node(at), &|slot| inner(at, slot))?,
            Reading::Raw => Content::Raw { dtype: tree.node(at).output_dtype(0)? },
            _ => Content::Number,
        })
    }
}

/// The outputs in which a node passes on what an input holds. Nearly any op that gives strings does.
fn carrying(node: Node, input: usize, is_text: bool) -> impl Iterator<Item = usize> {
    let only_moves = match (node.class(), Reading::of(node.op(), input)) {
        (_, Some(Reading::Moved | Reading::Stored)) | (Class::Flow(Flow::Merge), _) => true,
        (Class::Flow(_) | Class::Convert | Class::Operator(Operator::Reshape), _) => input == 0,
        _ => false,
    };
    let count = node.output_count().unwrap_or(0).min(crate::ops::MOST_OUTPUTS);
    let count = if node.class() == Class::Flow(Flow::Merge) { 1 } else { count };
    let holds_text = move |slot| matches!(node.output_dtype(slot), Some(DType::STRING | DType::VARIANT));
    (0..count).filter(move |&slot| only_moves || is_text && holds_text(slot))
}

/// All that some parsers ask for, by name.
fn features_of(
    tree: &CallTree,
    parsers: impl Iterator<Item = Instance>,
    content: &dyn Fn(Instance, usize) -> Option<Content>,
) -> Vec<Feature> {
    let mut by_name = BTreeMap::<_, Feature>::new();
    for at in parsers {
        let node = tree.node(at);
        let input = |index| constant(tree, at, index).ok_or(Fault::Unknown);
        let Ok(asked) = features::asked_for(node.op(), node.attrs(), &input) else { return Vec::new() };
        for feature in asked {
            let holds = content(at, feature.values_output());
            let new = describe(feature, holds);
            let known = by_name.entry((new.is_list, new.name.clone())).or_insert_with(|| new.clone());
            // The strictest reader of a feature decides what it must be.
            if new.required || known.shape.sizes().is_none() {
                *known = Feature {
                    holds: known.holds.take().or(new.holds),
                    required: known.required || new.required,
                    ..new
                };
            }
        }
    }
    by_name.into_values().collect()
}

/// An input's value, if it is a constant. A default is often reshaped on its way.
fn constant(tree: &CallTree, at: Instance, input: usize) -> Option<Tensor> {
    let (source, _) = tree.source(at, input)?;
    let is_reshaped = tree.node(source).class() == Class::Operator(Operator::Reshape);
    let node = if is_reshaped { tree.source_node(source, 0)? } else { tree.node(source) };
    node.constant()?.ok().filter(|handle| handle.elements() <= LARGEST_CONSTANT)?.to_tensor().ok()
}

fn describe(feature: features::Feature, holds: Option<Content>) -> Feature {
    let (own, default, required) = match feature.layout {
        Layout::Sparse | Layout::Ragged(_) => (vec![Dim::Unknown], None, false),
        Layout::Dense { shape, default } => {
            let required = default.is_none() && shape.sizes().is_some();
            (shape.dims().unwrap_or_default().to_vec(), default.filter(|_| shape.sizes().is_some()), required)
        }
    };
    let is_shown = |default: &Tensor| (1..=LONGEST_DEFAULT).contains(&default.len());
    Feature {
        name: String::from_utf8_lossy(&feature.key).into(),
        dtype: feature.dtype,
        shape: Shape::from_iter(feature.is_list.then_some(Dim::Unknown).into_iter().chain(own)),
        is_list: feature.is_list,
        required,
        default: default.filter(is_shown).map(|default| to_json(&default, false)),
        holds,
    }
}

fn csv(node: Node, content: &dyn Fn(usize) -> Option<Content>) -> Option<Content> {
    const MOST_COLUMNS: usize = 1 << 16;
    let selected = node.attrs().ints("select_cols").unwrap_or_default();
    let mut columns = Vec::new();
    for slot in 0..node.output_count()? {
        let place = selected.get(slot).map_or(slot, |&place| place as usize);
        (columns.len()..MOST_COLUMNS).contains(&place).then_some(())?;
        columns.resize(place, Column { dtype: None, holds: None });
        columns.push(Column { dtype: node.output_dtype(slot), holds: content(slot) });
    }
    Some(Content::Csv { delimiter: node.attrs().str("field_delim").ok()?.into(), columns })
}
