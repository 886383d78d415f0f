//! Compares two bodies, node by node.

use std::cell::OnceCell;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::identity::{KindHashes, is_same_name, stem};
use super::kinds::{self, KindDiff, attr_delta};
use super::matching::Matching;
use super::seeds::{Served, is_seed_attr};
use super::unknown::{Fields, Unknown};
use super::weights::TensorPair;
use super::{Delta, Diff, Renamed, joined, note};
use crate::catalog::Class;
use crate::format::Model;
use crate::graph::{Body, BodyId, Kind, KindId, Node, NodeId, Port};
use crate::task::{Cancelled, Task};

pub struct Comparer<'g> {
    pub models: [&'g Model; 2],
    pub diff: Diff,
    pub kind_hashes: [KindHashes; 2],
    /// Functions that are called in the same place, and so stand for each other.
    pub callees: Vec<[BodyId; 2]>,
    pub tensors: Vec<TensorPair>,
    /// The new model's nodes whose outputs may have other shapes.
    pub reshaped: Vec<NodeId>,
    /// The Consts that repeat each export's objects, which are compared as objects.
    object_graphs: [Option<NodeId>; 2],
    /// What each side's signatures run, if both have some.
    served: OnceCell<Option<[Served<'g>; 2]>>,
    shared_names: SharedNames<'g>,
    unknown: &'g [Unknown; 2],
    kinds: HashMap<[KindId; 2], KindDiff>,
    task: &'g Task,
}

/// For each side's shared names, the other side's. Serial numbers may change, but not who shares.
#[derive(Default)]
struct SharedNames<'g>([HashMap<&'g str, &'g str>; 2]);

impl<'g> SharedNames<'g> {
    /// The difference, if two nodes' resources are shared on one side and not on the other.
    fn pair(&mut self, kinds: [Kind<'g>; 2]) -> Option<Arc<Delta>> {
        let has_one = |kind: Kind| {
            kind.op_def().is_some_and(|op| op.attr.iter().any(|attr| attr.name == "shared_name"))
        };
        let name = |kind: Kind<'g>| kind.attrs().str("shared_name").ok().filter(|name| !name.is_empty());
        let names = [name(Some(kinds[0]).filter(|&kind| has_one(kind))?)?, name(kinds[1])?];
        let partners = [0, 1].map(|side| *self.0[side].entry(names[1 - side]).or_insert(names[side]));
        let [before, after] = names.map(|name| Some(name.to_owned()));
        (partners != names)
            .then(|| Arc::new(Delta { part: "shared with other nodes as".into(), before, after }))
    }
}

/// The source of an edge, in terms that are equal on both sides if it is the same one.
#[derive(PartialEq, Eq, Hash)]
enum Source {
    /// By its id in the old model.
    Paired(NodeId, Option<usize>),
    Unpaired(usize, Port),
    /// By its text, which resolves to nothing or to an output that cannot be numbered.
    Written(String),
}

/// Whether two sources differ. One that does not resolve, as when only one model describes a custom op,
/// is the same as any that is written alike.
fn differ(sides: [Option<(&Source, &str)>; 2]) -> bool {
    match sides {
        [Some((Source::Written(_), old)), Some((_, new))]
        | [Some((_, old)), Some((Source::Written(_), new))] => old != new,
        [old, new] => old.map(|old| old.0) != new.map(|new| new.0),
    }
}

impl Matching<'_> {
    fn source(&self, side: usize, port: Port, text: impl FnOnce() -> String) -> Source {
        let Some(id) = port.source().filter(|_| port.is_control() || port.slot().is_some()) else {
            return Source::Written(text());
        };
        match self.partner(side, id) {
            Some(partner) => Source::Paired(if side == 0 { id } else { partner }, port.slot()),
            None => Source::Unpaired(side, port),
        }
    }

    /// Whether an old port and a new one are the same.
    pub fn is_same_port(&self, old: Port, new: Port) -> bool {
        let partner = old.source().and_then(|id| self.partner(0, id));
        let is_resolved = old.slot().is_some() || old.is_control();
        partner.is_some()
            && partner == new.source()
            && old.slot() == new.slot()
            && is_resolved
            && old.is_control() == new.is_control()
    }

    fn edge_deltas(&self, nodes: [Node; 2]) -> Vec<Arc<Delta>> {
        let [old, new] = nodes.map(Node::inputs);
        if old.len() == new.len() && old.iter().zip(new).all(|(&a, &b)| self.is_same_port(a, b)) {
            return Vec::new();
        }
        let [(old_waits, old_data), (new_waits, new_data)] = [0, 1].map(|side| {
            let inputs = nodes[side].inputs().iter().enumerate().map(|(index, &port)| {
                let text = nodes[side].input_text(index);
                (self.source(side, port, || text.clone()), text)
            });
            inputs.partition::<Vec<_>, _>(|input| input.1.starts_with('^'))
        });
        let data = (0..old_data.len().max(new_data.len())).filter_map(|index| {
            let [before, after] = [&old_data, &new_data].map(|inputs| inputs.get(index));
            let text = |input: Option<&(Source, String)>| input.map(|input| input.1.clone());
            differ([before, after].map(|input| input.map(|input| (&input.0, &*input.1)))).then(|| {
                let [before, mut after] = [before, after].map(text);
                if before == after {
                    after = after.map(|name| name + " (another node of that name)");
                }
                Arc::new(Delta { part: format!("input {index}"), before, after })
            })
        });
        data.chain(set_deltas("control input", [old_waits, new_waits])).collect()
    }

    fn peer_deltas(&self, nodes: [Node; 2]) -> Vec<Arc<Delta>> {
        let peers = |side: usize| {
            nodes[side].peers().map(move |(name, id)| match id {
                Some(id) => (self.source(side, Port::new(id, 0), String::new), name),
                // In a function, this is one of the caller's tensors, by its serial number.
                None if self.bodies[side].name().is_some() => (Source::Written(stem(name).into()), name),
                None => (Source::Written(name.into()), name),
            })
        };
        if peers(0).map(|peer| peer.0).eq(peers(1).map(|peer| peer.0)) {
            return Vec::new();
        }
        set_deltas("colocation", [0, 1].map(|side| peers(side).map(|peer| (peer.0, peer.1.into())).collect()))
    }

    /// Differences in what two functions return, and in their own attrs.
    fn header_deltas(&self) -> Vec<Arc<Delta>> {
        let returns = self.bodies.map(Body::returns);
        let results = (0..returns[0].len().max(returns[1].len())).filter_map(|index| {
            let each = [0, 1].map(|side| {
                let value = returns[side].get(index)?;
                let text = value.text.as_deref().unwrap_or_default();
                Some((self.source(side, value.port, || text.into()), text))
            });
            differ(each.each_ref().map(|value| value.as_ref().map(|value| (&value.0, value.1)))).then(|| {
                let [before, after] = returns.map(|values| values.get(index)?.text.clone());
                Arc::new(Delta { part: format!("result {index}"), before, after })
            })
        });
        let effects = [0, 1].map(|side| {
            let effect =
                |node: Node| (self.source(side, Port::new(node.id(), 0), String::new), node.name().into());
            self.bodies[side].control_returns().map(effect).collect()
        });
        let dtypes = returns[0].iter().zip(returns[1]).enumerate().filter_map(|(index, (old, new))| {
            let names =
                (old.dtype != new.dtype).then(|| [old, new].map(|result| Some(result.dtype?.to_string())))?;
            Delta::of(format!("dtype of result {index}"), names)
        });
        results.chain(dtypes).chain(set_deltas("side effect", effects)).chain(self.attr_deltas()).collect()
    }

    fn attr_deltas(&self) -> Vec<Arc<Delta>> {
        // Decoding a header costs more than all the rest of a small function's comparison.
        if self.bodies[0].has_attrs_of(self.bodies[1]) {
            return Vec::new();
        }
        let attrs = self.bodies.map(|body| &body.header().attr);
        // Keras puts a random id in `api_implements`.
        let keys = attrs[0].keys().chain(attrs[1].keys().filter(|key| !attrs[0].contains_key(*key)));
        let attrs = keys
            .filter(|key| *key != "api_implements")
            .filter_map(|key| attr_delta(key, attrs.map(|all| all.get(key))));
        let defaults = self.bodies.map(|body| {
            let declared = body.signature().attr.iter();
            declared.filter_map(|attr| Some((&attr.name, attr.default_value.as_ref()?))).collect()
        });
        let defaults =
            joined(defaults).filter_map(|(key, values)| attr_delta(&format!("default of {key}"), values));
        attrs.chain(defaults).collect()
    }
}

/// What only one side has, where order and repeats mean nothing.
fn set_deltas(part: &str, sides: [Vec<(Source, String)>; 2]) -> Vec<Arc<Delta>> {
    let mut deltas = Vec::new();
    for (side, items) in sides.iter().enumerate() {
        let mut seen: HashSet<_> = sides[1 - side].iter().map(|item| &item.0).collect();
        let own = items.iter().filter(|item| seen.insert(&item.0));
        deltas.extend(own.filter_map(|item| Delta::only(part, side, item.1.clone())));
    }
    deltas
}

/// The Const that a TensorFlow 2 export's saver writes into checkpoints as their object graph.
fn saved_object_graph(model: &Model) -> Option<NodeId> {
    let saver = model.meta.as_ref().filter(|_| model.is_object_export())?.saver.as_ref()?;
    let save = model.graph.find_tensor(&saver.save_tensor_name)?.0;
    let last = model.graph.node(save.data_inputs().last()?.source()?);
    (last.class() == Class::Constant && last.consumers().len() == 1).then_some(last.id())
}

impl<'g> Comparer<'g> {
    pub fn new(models: [&'g Model; 2], unknown: &'g [Unknown; 2], task: &'g Task) -> Self {
        Self {
            models,
            diff: Diff::default(),
            kind_hashes: models.map(|model| KindHashes::new(&model.graph)),
            callees: Vec::new(),
            tensors: Vec::new(),
            reshaped: Vec::new(),
            object_graphs: models.map(saved_object_graph),
            served: OnceCell::new(),
            shared_names: SharedNames::default(),
            unknown,
            kinds: HashMap::default(),
            task,
        }
    }

    /// Notes every difference between two bodies.
    pub fn bodies(&mut self, bodies: [Body<'g>; 2]) -> Result<Matching<'g>, Cancelled> {
        const STRIDE: usize = 1024;
        let matching = Matching::new(bodies, &self.kind_hashes);
        let mut lone = HashMap::default();
        for side in [0, 1] {
            for node in matching.unpaired(side) {
                let delta =
                    lone.entry((side, node.op())).or_insert_with(|| Delta::only("", side, node.op().into()));
                note(&mut self.diff.nodes, || node.full_name(), delta.clone());
            }
        }
        for (count, nodes) in matching.pairs().enumerate() {
            if count % STRIDE == 0 {
                self.task.advance(STRIDE.min(bodies[1].ids().len()) as u64)?;
            }
            self.nodes(nodes, &matching);
        }
        if let Some(name) = bodies[1].name() {
            let unknown =
                Fields::deltas([0, 1].map(|side| self.unknown[side].functions.get(&bodies[side].id())));
            note(
                &mut self.diff.functions,
                || name.into(),
                matching.header_deltas().into_iter().chain(unknown),
            );
        }
        Ok(matching)
    }

    fn nodes(&mut self, nodes: [Node<'g>; 2], matching: &Matching) {
        let [old, new] = nodes;
        let name = || new.full_name();
        if !is_same_name(old.name(), new.name()) && !new.is_argument() {
            self.diff.renamed.push(Renamed { before: old.full_name(), after: name() });
        }
        let kinds = nodes.map(Node::kind);
        let of_kinds = self.kinds.entry(kinds.map(|kind| kind.id())).or_insert_with(|| {
            let mut of_kinds = kinds::compare(kinds);
            let sharing = self.shared_names.pair(kinds);
            if of_kinds.attrs.is_empty() {
                of_kinds.attrs.extend(sharing);
            }
            self.callees.extend(&of_kinds.callees);
            of_kinds
        });
        note(&mut self.diff.nodes, name, of_kinds.op.clone());
        for delta in &of_kinds.attrs {
            let served = || self.served.get_or_init(|| Served::of_both(self.models)).as_ref();
            let is_unused = |[before, after]: &[Served; 2]| !before.runs(old.id()) && !after.runs(new.id());
            if is_seed_attr(&delta.part) && served().is_some_and(is_unused) {
                self.diff.idle_seeds += 1;
            } else {
                note(&mut self.diff.attrs, name, [delta.clone()]);
            }
        }
        note(&mut self.diff.attrs, name, matching.peer_deltas(nodes));
        let unknown = [0, 1].map(|side| self.unknown[side].nodes.get(&nodes[side].id()));
        if unknown.iter().any(Option::is_some) {
            note(&mut self.diff.attrs, name, Fields::deltas(unknown));
        }
        for attr in
            of_kinds.tensors.iter().filter(|_| self.object_graphs != nodes.map(|node| Some(node.id())))
        {
            let name = if attr == "value" { name() } else { format!("{} ({attr})", name()) };
            // The same integers stand for other numbers if their scales differ.
            let real = |node: Node| node.real_constant().filter(|real| attr == "value" && real.is_ok());
            let sides = nodes.map(|node| real(node).or_else(|| node.kind().tensor(attr)));
            self.tensors.push(TensorPair { name, sides });
        }
        if of_kinds.op.is_some() {
            // A variable on one side may have been frozen on the other.
            let value = |side: usize| {
                nodes[side].constant().or_else(|| self.models[side].variable_value(nodes[side].id()).map(Ok))
            };
            let sides = [0, 1].map(value);
            self.tensors
                .extend(sides.iter().all(Option::is_some).then(|| TensorPair { name: name(), sides }));
        }
        let edges = matching.edge_deltas(nodes);
        if of_kinds.reshapes || !edges.is_empty() {
            self.reshaped.push(new.id());
        }
        note(&mut self.diff.edges, name, edges);
    }
}
