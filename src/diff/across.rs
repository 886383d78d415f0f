//! Compares models for different runtimes. Their ops do not correspond, so signatures, layers and weights
//! are compared as far as they pair up.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::weights::{self, TensorPair};
use super::{Delta, Diff, files, joined, note};
use crate::anatomy::{Anatomy, Layer, LayerId, LayerKind, Weight};
use crate::catalog::Class;
use crate::format::{Model, SignatureTensor, signature_tensors};
use crate::graph::Node;
use crate::infer::Inference;
use crate::ops;
use crate::report::{counted, thousands};
use crate::sort::SharedSort;
use crate::task::{Cancelled, Task};
use crate::tensor::{DType, Shape, Tensor, TensorError, TensorHandle};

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
    let has = |key: &&str| models[1].signatures().any(|signature| signature.0 == *key);
    let key = models[0].signatures().map(|signature| signature.0).find(has);
    let anatomies = shared.map(|model| Anatomy::new(&Inference::new(model.clone(), Vec::new()), key));
    if models.iter().all(|model| model.signatures().next().is_some()) {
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
        for pair in pair_weights([old, new]) {
            task.advance(1)?;
            outcomes.push((pair.name.clone(), weights::compare_pair(&pair, task)));
        }
    }
    task.advance(0)?;
    weights::record(outcomes.into_iter(), &mut diff);
    Ok(diff)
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

/// Gives each of `old` that has no partner the first free one of `new` with the same key.
fn pair_by<K: std::hash::Hash + Eq>(
    [old, new]: &[Vec<WeightedLayer>; 2],
    partners: &mut [Option<usize>],
    key: impl Fn(&WeightedLayer) -> K,
) {
    let taken: HashSet<_> = partners.iter().flatten().copied().collect();
    let mut free = HashMap::<K, VecDeque<usize>>::default();
    for index in (0..new.len()).filter(|index| !taken.contains(index)) {
        free.entry(key(&new[index])).or_default().push_back(index);
    }
    for (layer, partner) in old.iter().zip(partners).filter(|(_, partner)| partner.is_none()) {
        *partner = free.get_mut(&key(layer)).and_then(VecDeque::pop_front);
    }
}

/// Pairs layers by name, and the rest in their order by the sizes of their weights.
fn pair_layers<'s, 'a>(sides: &'s [Vec<WeightedLayer<'a>>; 2]) -> Vec<[Option<&'s WeightedLayer<'a>>; 2]> {
    let [old, new] = sides;
    let mut partners = vec![None; old.len()];
    pair_by(sides, &mut partners, |layer| (layer.layer().name.clone(), layer.sizes()));
    // Keras 3 numbers the scopes of a layer that it traces again.
    pair_by(sides, &mut partners, |layer| {
        (layer.layer().name.trim_end_matches("_1").to_owned(), layer.sizes())
    });
    pair_by(sides, &mut partners, |layer| layer.sizes());
    pair_by(sides, &mut partners, |layer| layer.layer().name.clone());
    // Axes may have been merged.
    pair_by(sides, &mut partners, |layer| (layer.weights[0].1.elements(), layer.sizes().len() > 1));
    let taken: HashSet<_> = partners.iter().flatten().copied().collect();
    let added = (0..new.len()).filter(|index| !taken.contains(index)).map(|index| [None, Some(&new[index])]);
    let kept =
        old.iter().zip(&partners).map(|(layer, partner)| [Some(layer), partner.map(|index| &new[index])]);
    kept.chain(added).collect()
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
    both("parameters", &|own| {
        Some(thousands(own.weights.iter().map(|weight| weight.0.parameters).sum::<u64>()))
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

/// Pairs the weights that have as many elements, in order. A norm that was folded away has no partner.
/// Each is read only when its turn comes.
fn pair_weights(layers: [&WeightedLayer; 2]) -> impl Iterator<Item = TensorPair> {
    let mut free = HashMap::<u64, VecDeque<_>>::default();
    for own in &layers[0].weights {
        free.entry(own.1.elements()).or_default().push_back(own);
    }
    layers[1].weights.iter().filter_map(move |new| {
        let old = free.get_mut(&new.1.elements())?.pop_front()?;
        let before = as_in_tensorflow(layers[0], old.0, &old.1);
        let after = as_in_tensorflow(layers[1], new.0, &new.1);
        Some(TensorPair { name: new.0.name.clone(), sides: with_same_shape([before, after]).map(Some) })
    })
}

/// Runtimes differ in which axes they merge, as of a depthwise filter or of attention's heads.
fn with_same_shape(sides: [Result<TensorHandle, TensorError>; 2]) -> [Result<TensorHandle, TensorError>; 2] {
    match sides {
        [Ok(old), Ok(new)] if old.dims() != new.dims() && old.dims().len() + new.dims().len() > 4 => {
            let reshaped = new.to_tensor().and_then(|tensor| tensor.reshaped(old.dims()));
            [Ok(old), reshaped.map(TensorHandle::new)]
        }
        sides => sides,
    }
}
