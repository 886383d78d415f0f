//! Compares what is around the graph: versions, tags, assets and signatures.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::matching::Matching;
use super::{Delta, Diff, note};
use crate::format::{Format, Model, SignatureTensor, signature_tensors};
use crate::graph::Port;
use crate::proto::SignatureDef;
use crate::report::{byte_size, counted};
use crate::source::Span;

/// Each key of either map, with its value on both sides.
pub fn joined<K: Ord + Clone, V>(mut maps: [BTreeMap<K, V>; 2]) -> impl Iterator<Item = (K, [Option<V>; 2])> {
    let keys: BTreeSet<_> = maps.iter().flat_map(BTreeMap::keys).cloned().collect();
    keys.into_iter().map(move |key| (key.clone(), maps.each_mut().map(|map| map.remove(&key))))
}

pub fn compare(models: [&Model; 2], top: Option<&Matching>, diff: &mut Diff) {
    let Some(top) = top else { return };
    let mut both = |name: &str, value: &dyn Fn(&Model) -> Option<String>| {
        if let [Some(before), Some(after)] = models.map(value) {
            note(&mut diff.model, || name.into(), Delta::between("", Some(before), Some(after)));
        }
    };
    both("producer version", &|model| Some(model.graph.versions().producer.to_string()));
    both("min consumer version", &|model| Some(model.graph.versions().min_consumer.to_string()));
    both("bad consumer versions", &|model| Some(format!("{:?}", model.graph.versions().bad_consumers)));
    both("tags", &|model| (model.format == Format::SavedModel).then(|| format!("{:?}", model.tag_sets)));
    for (model, which) in models.iter().zip(["first", "second"]) {
        let cut = model.cut.map(|offset| format!("cut short at byte {offset}"));
        diff.not_compared.extend(cut.map(|cut| format!("the rest of the {which} model, which is {cut}")));
    }
    if models.iter().all(|model| model.format == Format::SavedModel) {
        assets(models, diff);
    }
    let signatures = models.map(|model| model.meta.iter().flat_map(|meta| meta.signatures()).collect());
    let may_have = |model: &Model| model.meta.iter().any(|meta| meta.signatures().next().is_some());
    if models.iter().all(|model| model.format == Format::SavedModel)
        || diff.both_have("the signatures", models, may_have)
    {
        joined(signatures).for_each(|(key, defs)| signature(key, defs, top, diff));
    }
}

fn describe_file(path: &Path) -> Option<String> {
    let (bytes, mut sum) = (
        Span::open(Some(path).filter(|path| path.is_file())?).ok()?,
        crc32c::Crc32cWriter::new(std::io::sink()),
    );
    bytes.write_to(&mut sum).ok()?;
    Some(format!("{}, checksum {:08x}", byte_size(bytes.len()), sum.crc32c()))
}

fn assets(models: [&Model; 2], diff: &mut Diff) {
    let described = models.map(|model| {
        model
            .assets()
            .into_iter()
            .map(|asset| (asset.filename, asset.path.as_deref().and_then(describe_file)))
            .collect()
    });
    for (file, sides) in joined(described) {
        if sides.iter().all(Option::is_some) && sides.iter().flatten().any(Option::is_none) {
            diff.not_compared.push(format!("the asset {file}, which cannot be read in both models"));
            continue;
        }
        let [before, after] =
            sides.map(|side| side.map(|content| content.unwrap_or_else(|| "unreadable".into())));
        note(&mut diff.model, || format!("asset {file}"), Delta::between("", before, after));
    }
}

fn signature(key: &str, defs: [Option<&SignatureDef>; 2], top: &Matching, diff: &mut Diff) {
    let mut deltas = Vec::new();
    if let [Some(old), Some(new)] = defs {
        deltas.extend(Delta::between("method", Some(old.method_name.clone()), Some(new.method_name.clone())));
        for (side, maps) in [("input", [&old.inputs, &new.inputs]), ("output", [&old.outputs, &new.outputs])]
        {
            let by_alias = maps
                .map(|map| signature_tensors(map).into_iter().map(|one| (one.alias.clone(), one)).collect());
            for (alias, tensors) in joined(by_alias) {
                let is_moved = matches!(&tensors, [Some(old), Some(new)] if !is_same_tensor([old, new], top));
                let [before, after] = tensors.map(|tensor| {
                    let SignatureTensor { tensor, dtype, shape, .. } = tensor?;
                    Some(if is_moved {
                        format!("{dtype} {shape} at {tensor}")
                    } else {
                        format!("{dtype} {shape}")
                    })
                });
                deltas.extend(Delta::between(format!("{side} {alias}"), before, after));
            }
        }
    } else {
        let size = |def: &SignatureDef| {
            format!("{}, {}", counted(def.inputs.len(), "input"), counted(def.outputs.len(), "output"))
        };
        deltas.extend(Delta::between("", defs[0].map(size), defs[1].map(size)));
    }
    note(&mut diff.signatures, || key.into(), deltas);
}

fn is_same_tensor(tensors: [&SignatureTensor; 2], top: &Matching) -> bool {
    let port = |side: usize| {
        let (node, slot) = top.bodies[side].graph().find_tensor(&tensors[side].tensor)?;
        Some(Port::new(node.id(), slot.unwrap_or(0)))
    };
    tensors[0].tensor == tensors[1].tensor
        || port(0).zip(port(1)).is_some_and(|(old, new)| top.is_same_port(old, new))
}
