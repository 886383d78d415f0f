//! Compares models for different runtimes. Their ops do not correspond, so signatures, layers and weights
//! are compared as far as they pair up.

use std::collections::{BTreeMap, VecDeque};
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

use super::weights::{self, TensorPair};
use super::{Delta, Diff, files, joined, note};
use crate::anatomy::{Anatomy, Layer, LayerId, LayerKind, Weight};
use crate::catalog::Class;
use crate::format::{Model, SignatureTensor, signature_tensors};
use crate::graph::{Node, Port};
use crate::infer::Inference;
use crate::ops;
use crate::report::counted;
use crate::serving::{Content, Contents};
use crate::sort::SharedSort;
use crate::task::{Cancelled, Task};
use crate::tensor::{DType, Data, Shape, Tensor, TensorError, TensorHandle};

/// Whether two graphs' nodes are of different kinds, so that matching them would say nothing.
pub fn are_of_different_runtimes(models: [&Model; 2]) -> bool {
    let [old, new] = models.map(|model| model.graph.definitions().dialect);
    old != new && models.iter().all(|model| model.format.has_graph)
}

pub fn compare(shared: [&Arc<Model>; 2], task: &Task) -> Result<Diff, Cancelled> {
    let models = shared.map(|model| &**model);
    let mut diff = Diff::default();
    note(
        &mut diff.model,
        || "format".into(),
        Delta::of("", models.map(|model| Some(model.format.label.into()))),
    );
    diff.not_compared.push("the ops, which are for different runtimes".into());
    files::note_damage(models, &mut diff);

    task.begin("finding layers", 0);
    let anatomies = anatomies(shared);
    if have_signatures(models) {
        compare_signatures(models, &mut diff);
    } else {
        compare_ends(&anatomies, &mut diff);
    }
    let sides = anatomies.each_ref().map(weighted_layers);
    let mut outcomes = Vec::new();
    task.begin("comparing weights", 0);
    for layers in pair_layers(&sides) {
        compare_layers(layers, &mut diff);
        let [Some(old), Some(new)] = layers else { continue };
        for weights in pair_weights([old, new]) {
            task.advance(1)?;
            let [Some(before), Some(after)] = weights else {
                let roles = weights.map(|own| Some(role(own?.0).into()));
                note(&mut diff.layers, || new.layer().name.clone(), Delta::of("", roles));
                continue;
            };
            // Only one pair is in memory at a time.
            let sides =
                [as_in_tensorflow(old, before.0, &before.1), as_in_tensorflow(new, after.0, &after.1)];
            let pair = TensorPair { name: after.0.name.clone(), sides: with_same_shape(sides).map(Some) };
            outcomes.push((pair.name.clone(), weights::compare_pair(&pair, task)));
        }
    }
    task.advance(0)?;
    weights::record(outcomes.into_iter(), &mut diff);
    Ok(diff)
}

/// Compares only what a caller sees: the names, dtypes and shapes of inputs and outputs.
pub fn compare_interfaces(shared: [&Arc<Model>; 2]) -> Diff {
    let models = shared.map(|model| &**model);
    let mut diff = Diff::default();
    if have_signatures(models) {
        compare_signatures(models, &mut diff);
        // Only TensorFlow's own ops tell what a string holds.
        if !are_of_different_runtimes(models) {
            for ((key, part), sides) in joined(models.map(string_contents)) {
                note(&mut diff.signatures, || key.into(), Delta::of(part, sides));
            }
        }
        return diff;
    }
    compare_ends(&anatomies(shared), &mut diff);
    diff.not_compared.push("the names of inputs and outputs, since a model has no signatures".into());
    diff
}

/// What each string input holds, and each feature of an example, by signature. A vocabulary is no part of that.
fn string_contents(model: &Model) -> BTreeMap<(&str, String), String> {
    let contents = Contents::new(model);
    let mut all = BTreeMap::new();
    for (key, def) in model.signatures() {
        for input in signature_tensors(&def.inputs).into_iter().filter(|input| input.dtype == DType::STRING) {
            let port = model
                .graph
                .find_tensor(&input.tensor)
                .map(|(node, slot)| Port::new(node.id(), slot.unwrap_or(0)));
            let content = port.and_then(|port| contents.of(port));
            let Some(content) = content.filter(|own| !matches!(own, Content::Words { .. })) else { continue };
            all.insert((key, format!("content of {}", input.alias)), content.to_string());
            for feature in content.features().unwrap_or_default() {
                let presence = if feature.required { "required" } else { "optional" };
                let part = format!("feature {} of {}", feature.name, input.alias);
                all.insert((key, part), format!("{} {} {presence}", feature.dtype, feature.shape));
            }
        }
    }
    all
}

fn have_signatures(models: [&Model; 2]) -> bool {
    models.iter().all(|model| model.signatures().next().is_some())
}

/// Those of a signature that both have.
fn anatomies(models: [&Arc<Model>; 2]) -> [Anatomy; 2] {
    let has = |key: &&str| models[1].signatures().any(|signature| signature.0 == *key);
    let key = models[0].signatures().map(|signature| signature.0).find(has);
    models.map(|model| Anatomy::new(&Inference::new(model.clone(), Vec::new()), key))
}

fn compare_signatures(models: [&Model; 2], diff: &mut Diff) {
    for (key, defs) in joined(models.map(|model| model.signatures().collect())) {
        let [Some(old), Some(new)] = defs else {
            let size = defs.map(|def| Some(counted(def?.inputs.len(), "input")));
            note(&mut diff.signatures, || key.into(), Delta::of("", size));
            continue;
        };
        for (side, maps) in [("input", [&old.inputs, &new.inputs]), ("output", [&old.outputs, &new.outputs])]
        {
            let described =
                |tensor: SignatureTensor| (tensor.alias, format!("{} {}", tensor.dtype, tensor.shape));
            for (alias, sides) in
                joined(maps.map(|map| signature_tensors(map).into_iter().map(described).collect()))
            {
                note(&mut diff.signatures, || key.into(), Delta::of(format!("{side} {alias}"), sides));
            }
        }
    }
}

/// Without signatures, names say little, so inputs and outputs are paired by position.
fn compare_ends(anatomies: &[Anatomy; 2], diff: &mut Diff) {
    let is_input: fn(&Layer) -> bool = |layer| layer.kind == LayerKind::Input;
    for (side, is_end) in [("input", is_input), ("output", |layer| !layer.results.is_empty())] {
        let described = anatomies.each_ref().map(|anatomy| {
            let outputs = anatomy
                .layers()
                .filter(|(_, layer)| is_end(layer))
                .filter_map(|(_, layer)| layer.main_output());
            let texts = outputs.map(|output| {
                let dtype = anatomy.model().graph.dtype(output.port).unwrap_or_default();
                format!("{dtype} {}", output.shape.without_names())
            });
            texts.enumerate().collect::<BTreeMap<_, _>>()
        });
        for (position, sides) in joined(described) {
            note(&mut diff.signatures, || format!("{side} {position}"), Delta::of("", sides));
        }
    }
}

/// A layer that has weights. The others are fused, or not, as each converter sees fit.
struct WeightedLayer<'a> {
    anatomy: &'a Anatomy,
    id: LayerId,
    /// With their values, the one of the highest rank first.
    weights: Vec<(&'a Weight, TensorHandle)>,
}

impl WeightedLayer<'_> {
    fn layer(&self) -> &Layer {
        self.anatomy.layer(self.id)
    }

    /// The sizes of its main weight, whatever the order of its axes.
    fn sizes(&self) -> Vec<usize> {
        let mut sizes: Vec<_> = self.weights[0].1.dims().iter().copied().filter(|&size| size != 1).collect();
        sizes.shared_sort();
        sizes
    }
}

fn weighted_layers(anatomy: &Anatomy) -> Vec<WeightedLayer<'_>> {
    let model = anatomy.model();
    let values = |weight: &Weight| match weight.node {
        Some(id) => {
            model.graph.node(id).real_constant().and_then(Result::ok).or_else(|| model.variable_value(id))
        }
        None => Some(model.variable(&weight.name)?.tensor.clone()),
    };
    let layers = anatomy.layers().filter(|(_, layer)| layer.kind == LayerKind::Ops).map(|(id, layer)| {
        let numbers = layer.weights.iter().filter(|weight| weight.parameters > 0);
        let mut weights: Vec<_> = numbers.filter_map(|weight| Some((weight, values(weight)?))).collect();
        weights.shared_sort_by_key(|(_, tensor)| std::cmp::Reverse(tensor.dims().len()));
        WeightedLayer { anatomy, id, weights }
    });
    layers.filter(|layer| !layer.weights.is_empty()).collect()
}

/// Two lists, whose items are paired by one key after another.
struct Pairing<'s, T> {
    sides: [&'s [T]; 2],
    /// For each of the first list, a position in the second.
    partners: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

impl<'s, T> Pairing<'s, T> {
    fn new(sides: [&'s [T]; 2]) -> Self {
        Self { sides, partners: vec![None; sides[0].len()], is_taken: vec![false; sides[1].len()] }
    }

    /// Gives each that has no partner the first free one with the same key.
    fn by<K: Hash + Eq>(&mut self, key: impl Fn(&'s T) -> K) {
        let [old, new] = self.sides;
        let mut free = HashMap::<K, VecDeque<usize>>::default();
        for index in (0..new.len()).filter(|&index| !self.is_taken[index]) {
            free.entry(key(&new[index])).or_default().push_back(index);
        }
        for (item, partner) in old.iter().zip(&mut self.partners).filter(|(_, partner)| partner.is_none()) {
            *partner = free.get_mut(&key(item)).and_then(VecDeque::pop_front);
            partner.iter().for_each(|&index| self.is_taken[index] = true);
        }
    }

    fn into_pairs(self) -> Vec<[Option<&'s T>; 2]> {
        let [old, new] = self.sides;
        let kept = old
            .iter()
            .zip(self.partners)
            .map(|(item, partner)| [Some(item), partner.map(|index| &new[index])]);
        let added = new.iter().zip(self.is_taken).filter(|(_, is_taken)| !is_taken);
        kept.chain(added.map(|(item, _)| [None, Some(item)])).collect()
    }
}

/// Pairs layers by name, and the rest in their order by the sizes of their weights.
fn pair_layers<'s, 'a>(sides: &'s [Vec<WeightedLayer<'a>>; 2]) -> Vec<[Option<&'s WeightedLayer<'a>>; 2]> {
    let mut pairing = Pairing::new(sides.each_ref().map(Vec::as_slice));
    pairing.by(|layer| (&layer.layer().name, layer.sizes()));
    // Keras 3 numbers the scopes of a layer that it traces again.
    pairing.by(|layer| (layer.layer().name.trim_end_matches("_1"), layer.sizes()));
    pairing.by(WeightedLayer::sizes);
    pairing.by(|layer| &layer.layer().name);
    // Axes may have been merged.
    pairing.by(|layer| (layer.weights[0].1.elements(), layer.sizes().len() > 1));
    pairing.into_pairs()
}

fn compare_layers(layers: [Option<&WeightedLayer>; 2], diff: &mut Diff) {
    let name = || layers[1].or(layers[0]).map(|named| named.layer().name.clone()).unwrap_or_default();
    let mut both = |part: &str, value: &dyn Fn(&WeightedLayer) -> Option<String>| {
        note(&mut diff.layers, name, Delta::of(part, layers.map(|layer| value(layer?))));
    };
    if layers.iter().any(Option::is_none) {
        return both("", &|own| Some(own.anatomy.layer_label(own.id)));
    }
    // The batch is the signature's business.
    both("shape of one example", &|own| {
        let shape = own.layer().main_output()?.shape.without_names();
        Some(Shape::from_iter(shape.dims()?.iter().skip(1).copied()).to_string())
    });
}

/// A weight as floats, with its axes as TensorFlow has them.
fn as_in_tensorflow(
    layer: &WeightedLayer,
    weight: &Weight,
    tensor: &TensorHandle,
) -> Result<TensorHandle, TensorError> {
    let graph = &layer.anatomy.model().graph;
    let mut users = layer.anatomy.nodes(layer.id).map(|id| graph.node(id));
    let is_filter = |user: &Node| {
        let direct = user.input_node(1);
        let converted = direct.filter(|node| node.class() == Class::Convert);
        [direct, converted.and_then(|node| node.input_node(0))]
            .iter()
            .flatten()
            .any(|node| Some(node.id()) == weight.node)
    };
    let order = users.find(is_filter).and_then(|user| user.kind().traits().filter_axes(user.op()));
    let order = order.filter(|order| order.len() == tensor.dims().len());
    if order.is_none() && tensor.dtype() != DType::HALF {
        return Ok(tensor.clone());
    }
    let rearranged = |mut tensor: Tensor| {
        if tensor.dtype() == DType::HALF {
            tensor = ops::cast(&tensor, DType::FLOAT)?;
        }
        order.map_or(Ok(tensor.clone()), |order| ops::transpose(&tensor, order))
    };
    let whole = rearranged(tensor.to_tensor()?).map_err(|_| TensorError::Opaque(tensor.dtype()))?;
    Ok(TensorHandle::new(whole))
}

/// The last part of a weight's name, such as `bias`.
fn role(weight: &Weight) -> &str {
    weight.name.rsplit('/').next().unwrap_or_default()
}

fn starts_with_zeros(tensor: &TensorHandle) -> bool {
    let is_zero = |data: &Data, index| data.number(tensor.dtype(), index) == Some(0.0);
    tensor.dims().len() == 1
        && tensor.read(0..64).is_ok_and(|data| (0..data.len()).all(|index| is_zero(&data, index)))
}

/// Pairs weights by their roles and sizes. Those of a norm that was folded away have no partners.
fn pair_weights<'s, 'a>(
    layers: [&'s WeightedLayer<'a>; 2],
) -> Vec<[Option<&'s (&'a Weight, TensorHandle)>; 2]> {
    let mut pairing = Pairing::new(layers.map(|layer| &layer.weights[..]));
    // The converter gives a bias of zeros to a convolution that had none, so zeros pair last with other values.
    pairing.by(|(weight, tensor)| {
        (
            role(weight).trim_end_matches(|c: char| c == '_' || c.is_ascii_digit()),
            tensor.elements(),
            starts_with_zeros(tensor),
        )
    });
    pairing.by(|(weight, tensor)| (role(weight), tensor.elements()));
    pairing.by(|(_, tensor)| tensor.elements());
    pairing.by(|(weight, _)| role(weight));
    pairing.into_pairs()
}

/// Runtimes differ in which axes they merge, as of a depthwise filter or of attention's heads.
fn with_same_shape(sides: [Result<TensorHandle, TensorError>; 2]) -> [Result<TensorHandle, TensorError>; 2] {
    match sides {
        [Ok(old), Ok(new)]
            if old.dims() != new.dims()
                && old.elements() == new.elements()
                && old.dims().len() + new.dims().len() > 4 =>
        {
            let reshaped = new.to_tensor().and_then(|tensor| tensor.reshaped(old.dims()));
            [Ok(old), reshaped.map(TensorHandle::new)]
        }
        sides => sides,
    }
}
