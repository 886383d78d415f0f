//! A model's anatomy down to its ops, indexed so that a chart can ask about any part at once.

use foldhash::{HashMap, HashSet};

use super::{Outline, dims_label, function_label};
use crate::anatomy::{Anatomy, EntryId, EntryKind, LayerId, LayerKind, LoopId, OpPosition, Ops, Totals};
use crate::catalog::Category;
use crate::cost::Trips;
use crate::graph::{Node, NodeId, Port};
use crate::infer::Inference;
use crate::report::{counted, thousands};
use crate::tensor::{DType, Shape};

/// The name and the label of an entry with more layers than this take too long to work out for each frame.
const MOST_LAYERS_LABELLED_LATE: u32 = 48;
/// How many ops of a layer, or layers of an entry, are looked at to find its main one.
const MOST_SAMPLED: usize = 64;

/// What a row of a chart stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Item {
    Entry(EntryId),
    /// The copies of this repeat after the first.
    Copies(EntryId),
    Op(OpPosition),
    Loop(LoopId),
}

impl From<LayerId> for Item {
    fn from(layer: LayerId) -> Self {
        Self::Entry(layer.into())
    }
}

#[derive(Debug)]
pub(crate) struct Structure {
    pub anatomy: Anatomy,
    pub ops: Ops,
    /// Every entry, each before those in it.
    pub(super) entries: Vec<EntryId>,
    /// By entry.
    parents: Vec<Option<EntryId>>,
    /// By node: the first op that it is, and the first layer that it is in.
    op_of_node: Vec<Option<OpPosition>>,
    layer_of_node: Vec<Option<LayerId>>,
    /// The layers of each loop, from the first to the last.
    loop_layers: HashMap<LoopId, [LayerId; 2]>,
    /// Pairs of a layer and one that it feeds, sorted.
    consumers: Vec<(LayerId, LayerId)>,
    /// Those of the large entries.
    names: HashMap<EntryId, String>,
    labels: HashMap<EntryId, String>,
    /// Whether anything is computed. Without that there is nothing to chart.
    pub has_layers: bool,
    /// How many nodes are no op, and so are drawn only at the finest level.
    pub hidden_nodes: usize,
}

impl Structure {
    pub fn new(shapes: &Inference) -> Self {
        let (anatomy, ops) = Anatomy::with_ops(shapes);
        let entries: Vec<_> = anatomy.all_entries().collect();
        let mut parents = vec![None; entries.iter().map(|id| id.index() + 1).max().unwrap_or(0)];
        for &id in &entries {
            anatomy.entry(id).children.iter().for_each(|child| parents[child.index()] = Some(id));
        }
        let mut op_of_node = vec![None; anatomy.model().graph.len()];
        let mut loop_layers = HashMap::default();
        for position in ops.all().rev() {
            let op = ops.get(position);
            op_of_node[op.node.index()] = Some(position);
            for id in ops.loops_from(op.within) {
                loop_layers.entry(id).or_insert([op.layer; 2])[0] = op.layer;
            }
        }
        let large = entries.iter().filter(|&&id| anatomy.entry(id).layer_count > MOST_LAYERS_LABELLED_LATE);
        let edges =
            anatomy.layers().flat_map(|(id, layer)| layer.inputs.iter().map(move |&input| (input, id)));
        let mut consumers: Vec<_> = edges.collect();
        consumers.sort_unstable();
        let has_layers = anatomy.layers().any(|(_, layer)| layer.kind == LayerKind::Ops);
        Self {
            consumers,
            has_layers,
            names: large.clone().map(|&id| (id, anatomy.name(id))).collect(),
            labels: large.map(|&id| (id, anatomy.label(id))).collect(),
            hidden_nodes: op_of_node.iter().filter(|op| op.is_none()).count(),
            layer_of_node: anatomy.layers_by_node(),
            anatomy,
            ops,
            entries,
            parents,
            op_of_node,
            loop_layers,
        }
    }

    pub fn node(&self, op: OpPosition) -> Node<'_> {
        self.anatomy.model().graph.node(self.ops.get(op).node)
    }

    pub(super) fn entry_count(&self) -> usize {
        self.parents.len()
    }

    /// The layer that an item is, if it is just one.
    pub fn as_layer(&self, item: Item) -> Option<LayerId> {
        let Item::Entry(id) = item else { return None };
        Some(self.anatomy.entry(id)).filter(|entry| entry.kind == EntryKind::Layer).map(|entry| entry.first)
    }

    /// The first op that a node is.
    pub fn op_of(&self, node: NodeId) -> Option<OpPosition> {
        self.op_of_node[node.index()]
    }

    /// The op that a node is, or else the layer that it serves.
    pub fn item_of(&self, node: NodeId) -> Option<Item> {
        self.op_of(node).map(Item::Op).or(self.layer_of(node).map(Item::from))
    }

    pub fn layer_of(&self, node: NodeId) -> Option<LayerId> {
        self.layer_of_node[node.index()]
    }

    /// What stands for the copies of a repeat after the first: one of them needs nothing else to.
    pub(super) fn later_copies(&self, repeat: EntryId) -> Item {
        match self.anatomy.entry(repeat).children[..] {
            [_, second] => Item::Entry(second),
            _ => Item::Copies(repeat),
        }
    }

    /// What an item is directly in. A loop is in what holds its first op.
    pub fn parent(&self, item: Item) -> Option<Item> {
        match item {
            Item::Op(op) => Some(self.ops.get(op).layer.into()),
            Item::Loop(_) => Some(self.ends(item)[0].into()),
            Item::Copies(repeat) => Some(Item::Entry(repeat)),
            Item::Entry(id) => {
                let parent = self.parents[id.index()]?;
                let entry = self.anatomy.entry(parent);
                let is_later_copy = entry.repeat() > 2 && entry.children[0] != id;
                Some(if is_later_copy { Item::Copies(parent) } else { Item::Entry(parent) })
            }
        }
    }

    /// What an item is in, from the inside out.
    pub fn ancestors(&self, item: Item) -> impl Iterator<Item = Item> {
        std::iter::successors(self.parent(item), |&item| self.parent(item))
    }

    /// Whether there is more to an item than its row shows.
    pub fn opens(&self, item: Item) -> bool {
        match item {
            Item::Op(_) | Item::Loop(_) => false,
            _ => self.as_layer(item).is_none_or(|layer| self.ops.of(layer).len() > 1),
        }
    }

    /// An item's first layer and its last.
    pub fn ends(&self, item: Item) -> [LayerId; 2] {
        let entry = |id| self.anatomy.entry(id);
        match item {
            Item::Entry(id) => [entry(id).first, entry(id).last],
            Item::Copies(id) => [entry(entry(id).children[1]).first, entry(id).last],
            Item::Op(op) => [self.ops.get(op).layer; 2],
            Item::Loop(id) => self.loop_layers[&id],
        }
    }

    /// The layers that an item is, holds, or is part of.
    pub fn layers(&self, item: Item) -> Box<dyn Iterator<Item = LayerId> + '_> {
        let anatomy = &self.anatomy;
        match item {
            Item::Entry(id) => Box::new(anatomy.layers_in(id)),
            Item::Copies(id) => {
                Box::new(anatomy.entry(id).children[1..].iter().flat_map(|&copy| anatomy.layers_in(copy)))
            }
            Item::Op(_) | Item::Loop(_) => {
                let [first, last] = self.ends(item);
                let rest = anatomy.layers().skip(first.index()).map(|(id, _)| id);
                Box::new(rest.take_while(move |&id| id <= last))
            }
        }
    }

    /// The ops that an item is or holds.
    pub fn ops_in(&self, item: Item) -> Box<dyn Iterator<Item = OpPosition> + '_> {
        let all = || self.layers(item).flat_map(|layer| self.ops.of(layer));
        match item {
            Item::Op(op) => Box::new(std::iter::once(op)),
            Item::Loop(id) => Box::new(
                all().filter(move |&op| self.ops.loops_from(self.ops.get(op).within).any(|own| own == id)),
            ),
            _ => Box::new(all()),
        }
    }

    /// The ops outside an item that feed it, or that it feeds, each with the op whose output is passed.
    pub fn border(&self, item: Item, is_input: bool) -> Vec<(OpPosition, OpPosition)> {
        let inside: HashSet<_> = self.ops_in(item).collect();
        let mut found = Vec::new();
        if is_input {
            let inputs = self.ops_in(item).flat_map(|op| self.ops.inputs(op));
            found.extend(inputs.filter(|input| !inside.contains(input)).map(|input| (input, input)));
        } else {
            let fed = |layer: LayerId| {
                let rest = &self.consumers[self.consumers.partition_point(|edge| edge.0 < layer)..];
                rest.iter().take_while(move |edge| edge.0 == layer).map(|edge| edge.1).chain([layer])
            };
            let near: HashSet<_> = self.layers(item).flat_map(fed).collect();
            for op in near.into_iter().flat_map(|layer| self.ops.of(layer)).filter(|op| !inside.contains(op))
            {
                found.extend(
                    self.ops.inputs(op).filter(|input| inside.contains(input)).map(|input| (op, input)),
                );
            }
            found.sort_unstable();
        }
        found
    }

    /// The loops that all of an item is in, from the inside out.
    pub(super) fn loops_around(&self, item: Item) -> impl Iterator<Item = LoopId> + Clone {
        self.ops.loops_from(self.loop_around(item))
    }

    /// Whether some of an item's layers are in a loop that others are not in.
    pub(super) fn crosses_loop(&self, item: Item) -> bool {
        let whole = self.loop_around(item);
        !self.ops.loops().is_empty() && self.layers(item).any(|layer| self.loop_around(layer.into()) != whole)
    }

    /// Whether an item is no more than a loop's variable.
    pub(super) fn is_state(&self, item: Item) -> bool {
        !self.opens(item)
            && !matches!(item, Item::Loop(_))
            && self.ops_in(item).any(|op| self.ops.get(op).is_state)
    }

    fn loop_around(&self, item: Item) -> Option<LoopId> {
        let within = |op: Option<OpPosition>| self.ops.loops_from(op.and_then(|op| self.ops.get(op).within));
        match item {
            _ if self.ops.loops().is_empty() => None,
            Item::Op(op) => self.ops.get(op).within,
            _ => {
                let [first, last] = self.ends(item);
                let at_end = within(self.ops.of(last).next_back());
                let shared = |id: &LoopId| at_end.clone().any(|other| other == *id);
                // A loop within one layer is drawn when that layer is opened.
                let is_larger = |id: &LoopId| self.loop_layers[id][0] != self.loop_layers[id][1];
                within(self.ops.of(first).next()).filter(shared).find(is_larger)
            }
        }
    }

    /// The tensor that an item gives.
    pub fn output(&self, item: Item) -> Option<Port> {
        let first_of = |op: OpPosition| Port::new(self.ops.get(op).node, 0);
        let last = self.ends(item)[1];
        match item {
            Item::Op(op) => Some(first_of(op)),
            Item::Loop(id) => self.ops.get_loop(id).states.first().map(|state| first_of(state.op)),
            _ => {
                let given = self.anatomy.layer(last).main_output().map(|output| output.port);
                given.or(self.ops.of(last).next_back().map(first_of))
            }
        }
    }

    /// An item's name, as commands take it.
    pub fn name(&self, item: Item) -> String {
        match item {
            Item::Entry(id) | Item::Copies(id) => {
                self.names.get(&id).cloned().unwrap_or_else(|| self.anatomy.name(id))
            }
            Item::Op(op) => self.node(op).full_name(),
            Item::Loop(_) => "loop".into(),
        }
    }

    /// An item's name for a reader: an op's has no function.
    pub fn title(&self, item: Item) -> String {
        if let Item::Op(op) = item { self.node(op).name().into() } else { self.name(item) }
    }

    /// An op's name without its layer's scope.
    pub fn op_name(&self, op: OpPosition) -> &str {
        let name = self.node(op).name();
        let layer = &self.anatomy.layer(self.ops.get(op).layer).name;
        let scope = format!("{}/", layer.rsplit('/').next().unwrap_or(layer));
        let name = name.split_once(&scope).map_or(name, |(_, inner)| inner);
        // A loop's frame stands for its scope.
        name.split_once('/').filter(|_| self.ops.get(op).within.is_some()).map_or(name, |(_, inner)| inner)
    }

    /// What an item does.
    pub fn label(&self, item: Item) -> String {
        match item {
            _ if self.is_state(item) => "state".into(),
            Item::Entry(id) => self.labels.get(&id).cloned().unwrap_or_else(|| self.anatomy.label(id)),
            Item::Copies(id) => format!("{} more like it", thousands(self.anatomy.entry(id).repeat() - 1)),
            Item::Op(op) => function_label(self.node(op).op()).into(),
            Item::Loop(id) => match self.ops.get_loop(id).trips {
                Trips::Exactly(count) => counted(count, "trip"),
                Trips::AtMost(count) => format!("up to {}", counted(count, "trip")),
                Trips::Unknown => "an unknown number of trips".into(),
            },
        }
    }

    /// The shape that an item gives, as it was dumped or else as it is inferred.
    pub fn shape<'s>(&'s self, outline: &'s Outline, item: Item) -> Option<&'s Shape> {
        let inferred = || match item {
            Item::Op(op) => Some(self.ops.shape(op)),
            _ => self.anatomy.layer(self.ends(item)[1]).main_output().map(|output| &output.shape),
        };
        let port = self.output(item).filter(|_| !matches!(item, Item::Loop(_)))?;
        outline.dumped_shape(port).or_else(inferred)
    }

    /// The same in words, without the names of its dims if they need more than `width` columns.
    pub fn shape_label(&self, outline: &Outline, item: Item, width: usize) -> String {
        let Some(shape) = self.shape(outline, item) else { return String::new() };
        // A list of tensors is one handle, whose own shape says nothing.
        if self.output(item).and_then(|port| outline.graph().dtype(port)) == Some(DType::VARIANT) {
            return "variant".into();
        }
        let named = Some(dims_label(shape)).filter(|text| text.chars().count() <= width);
        named.unwrap_or_else(|| dims_label(&shape.without_names()))
    }

    /// What an item stores and computes. Later copies have no peak of their own, and a loop has nothing.
    pub fn totals(&self, item: Item) -> Totals {
        match item {
            Item::Entry(id) => self.anatomy.entry(id).totals,
            Item::Op(op) => self.ops.get(op).totals,
            Item::Loop(_) => Totals::default(),
            Item::Copies(id) => {
                let repeat = self.anatomy.entry(id);
                let first = self.anatomy.entry(repeat.children[0]).totals;
                let mut rest = repeat.totals;
                rest.parameters = rest.parameters.saturating_sub(first.parameters);
                rest.bytes = rest.bytes.saturating_sub(first.bytes);
                rest.cost.macs = rest.cost.macs.saturating_sub(first.cost.macs);
                rest.cost.uncounted = rest.cost.uncounted.saturating_sub(first.cost.uncounted);
                Totals { peak_bytes: 0, ..rest }
            }
        }
    }

    /// The kind of work that an item is there for.
    pub fn category(&self, item: Item) -> Category {
        if let Item::Loop(_) = item {
            return Category::ControlFlow;
        }
        let categories = self.ops_in(item).take(MOST_SAMPLED).map(|op| self.node(op).category());
        categories.min_by_key(|&category| super::caption::telling_rank(category)).unwrap_or(Category::Layout)
    }
}
