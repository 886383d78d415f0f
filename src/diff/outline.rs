//! Compares what is around the graph: versions, tags, what loading runs and reads, and signatures.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::matching::Matching;
use super::{Delta, Diff, note};
use crate::format::{Format, Meta, Model, Saved, SignatureTensor, signature_tensors};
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
    if models.iter().any(|model| model.tag_sets.len() > 1) {
        diff.not_compared.push("the other meta graphs; `--tags` picks one".into());
    }
    if let [Some(old), Some(new)] = models.map(|model| model.meta.as_ref()) {
        let restore = |meta: &Meta| meta.saver.iter().map(|saver| saver.restore_op_name.clone()).collect();
        loading_step("restore op", [old, new].map(restore), top, diff);
        loading_step("initialiser", [old, new].map(Meta::init_ops), top, diff);
    }
    let signatures = models.map(|model| model.signatures().collect());
    let may_have = |model: &Model| model.signatures().next().is_some();
    if models.iter().all(|model| model.format == Format::SavedModel)
        || diff.both_have("the signatures", models, may_have)
    {
        joined(signatures).for_each(|(key, defs)| signature(key, defs, top, diff));
    }
}

/// Compares the nodes that loading runs.
fn loading_step(step: &str, names: [Vec<String>; 2], top: &Matching, diff: &mut Diff) {
    let [old, new] = &names;
    if old.len() != new.len() || old.iter().zip(new).any(|(old, new)| !is_same_tensor([old, new], top)) {
        let [before, after] = names.map(|names| (!names.is_empty()).then(|| names.join(", ")));
        note(&mut diff.model, || step.into(), Delta::between("", before, after));
    }
}

/// Whether a file that just one side has is a difference. A `saved_model.pb` that is given by
/// itself, as git gives it, may have been taken out of its folder.
fn are_whole_folders(models: [&Model; 2]) -> bool {
    models.iter().all(|model| model.format == Format::SavedModel && model.path.is_dir())
}

/// Notes a checkpoint that one SavedModel has and the other has lost. Returns whether there is one.
pub fn lost_checkpoint(models: [&Model; 2], diff: &mut Diff) -> bool {
    let [before, after] = models.map(|model| match model.saved {
        Saved::NotExpected => None,
        Saved::Missing(_) => Some("missing".to_owned()),
        Saved::Unreadable(_) => Some("unreadable".into()),
        Saved::Found(_) => Some("present".into()),
    });
    let is_lost = are_whole_folders(models) && before.is_some() && after.is_some() && before != after;
    if is_lost {
        note(&mut diff.model, || "variables".into(), Delta::between("", before, after));
    }
    is_lost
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
        let unread = sides.iter().flatten().filter(|content| content.is_none()).count();
        if sides.iter().all(Option::is_some) && unread > usize::from(are_whole_folders(models)) {
            diff.not_compared.push(format!("the asset {file}, which cannot be read in both models"));
            continue;
        }
        let [before, after] =
            sides.map(|side| side.map(|content| content.unwrap_or_else(|| "missing or unreadable".into())));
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
                let is_moved = matches!(&tensors, [Some(old), Some(new)] if !is_same_tensor([&old.tensor, &new.tensor], top));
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

fn is_same_tensor(names: [&str; 2], top: &Matching) -> bool {
    let port = |side: usize| {
        let (node, slot) = top.bodies[side].graph().find_tensor(names[side])?;
        Some(Port::new(node.id(), slot.unwrap_or(0)))
    };
    names[0] == names[1] || port(0).zip(port(1)).is_some_and(|(old, new)| top.is_same_port(old, new))
}
