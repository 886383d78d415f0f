//! Compares what is around the graph: versions, tags, what loading runs and reads, and signatures.

use std::path::Path;

use super::matching::Matching;
use super::printed::first_difference;
use super::unknown::{Fields, Unknown, fingerprint};
use super::{Delta, Diff, collections, joined, note, objects};
use crate::format::{Container, Format, Meta, Model, Saved, SignatureTensor, signature_tensors};
use crate::graph::Port;
use crate::proto::descriptor::{SAVER_DEF, TENSOR_PROTO, TYPE_SPEC_PROTO};
use crate::proto::tensor_info::Encoding;
use crate::proto::{SaverDef, SignatureDef, TensorInfo, TypeSpecProto};
use crate::report::counted;
use crate::source::Span;
use crate::tensor::checksum;

pub fn compare(models: [&Model; 2], unknown: &[Unknown; 2], top: &Matching, diff: &mut Diff) {
    let mut both = |name: &str, value: &dyn Fn(&Model) -> Option<String>| {
        if let sides @ [Some(_), Some(_)] = models.map(value) {
            note(&mut diff.model, || name.into(), Delta::of("", sides));
        }
    };
    both("producer version", &|model| Some(model.graph.versions().producer.to_string()));
    both("min consumer version", &|model| Some(model.graph.versions().min_consumer.to_string()));
    both("bad consumer versions", &|model| Some(format!("{:?}", model.graph.versions().bad_consumers)));
    both("tags", &|model| (model.format == Format::SavedModel).then(|| format!("{:?}", model.tag_sets)));
    note(
        &mut diff.model,
        || "graph".into(),
        Fields::deltas(unknown.each_ref().map(|side| Some(&side.graph))),
    );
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
    if let [Some(old), Some(new)] = models.map(meta_graph) {
        records([old, new], top, diff);
        note(
            &mut diff.model,
            || "meta graph".into(),
            Fields::deltas(unknown.each_ref().map(|side| Some(&side.container))),
        );
    } else {
        diff.both_have("the meta graph", models, |model| meta_graph(model).is_some());
    }
    let signatures = models.map(|model| model.signatures().collect());
    let may_have = |model: &Model| model.signatures().next().is_some();
    if models.iter().all(|model| model.format == Format::SavedModel)
        || diff.both_have("the signatures", models, may_have)
    {
        joined(signatures).for_each(|(key, defs)| signature(key, defs, top, diff));
    }
}

/// A TensorFlow.js model has signatures, but no real meta graph.
fn meta_graph(model: &Model) -> Option<&Meta> {
    model.meta.as_ref().filter(|_| !matches!(model.container, Container::GraphDef))
}

/// Compares what Python's loaders read beside the graph: the saver, collections and objects.
fn records(metas: [&Meta; 2], top: &Matching, diff: &mut Diff) {
    if let [Some(old), Some(new)] = metas.map(|meta| meta.saver.as_ref()) {
        loading_step("save op", [old, new].map(|saver| vec![saver.save_tensor_name.clone()]), top, diff);
        loading_step(
            "checkpoint path",
            [old, new].map(|saver| vec![saver.filename_tensor_name.clone()]),
            top,
            diff,
        );
        let settings = [old, new].map(|saver| {
            let [filename_tensor_name, save_tensor_name, restore_op_name] = Default::default();
            SaverDef { filename_tensor_name, save_tensor_name, restore_op_name, ..*saver }
        });
        note(&mut diff.model, || "saver".into(), first_difference("", settings.each_ref(), &SAVER_DEF));
    }
    collections::compare(metas.map(|meta| &meta.collections), top, &mut diff.model);
    let none = Span::default();
    match objects::compare(metas.map(|meta| meta.object_graph.as_ref().unwrap_or(&none)), top) {
        Ok(changes) => diff.model.extend(changes),
        Err(error) => diff.not_compared.push(format!("the Python objects: {error}")),
    }
}

/// Compares the nodes that loading runs.
fn loading_step(step: &str, names: [Vec<String>; 2], top: &Matching, diff: &mut Diff) {
    let [old, new] = &names;
    if old.len() != new.len() || old.iter().zip(new).any(|(old, new)| !is_same_tensor([old, new], top)) {
        let sides = names.map(|names| (!names.is_empty()).then(|| names.join(", ")));
        note(&mut diff.model, || step.into(), Delta::of("", sides));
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
        note(&mut diff.model, || "variables".into(), Delta::of("", [before, after]));
    }
    is_lost
}

fn describe_file(path: &Path) -> Option<String> {
    let bytes = Span::open(Some(path).filter(|path| path.is_file())?).ok()?;
    Some(fingerprint(bytes.len(), checksum::plain(&bytes).ok()?))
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
        let sides =
            sides.map(|side| side.map(|content| content.unwrap_or_else(|| "missing or unreadable".into())));
        note(&mut diff.model, || format!("asset {file}"), Delta::of("", sides));
    }
}

fn signature(key: &str, defs: [Option<&SignatureDef>; 2], top: &Matching, diff: &mut Diff) {
    let mut deltas = Vec::new();
    if let [Some(old), Some(new)] = defs {
        deltas.extend(Delta::of("method", [old, new].map(|def| Some(def.method_name.clone()))));
        for (alias, values) in joined([old, new].map(|def| def.defaults.iter().collect())) {
            let part = format!("default of {alias}");
            deltas.extend(match values {
                [Some(old), Some(new)] => first_difference(&part, [old, new], &TENSOR_PROTO),
                values => Delta::of(part, values.map(|value| value.map(|_| "a value".into()))),
            });
        }
        for (side, maps) in [("input", [&old.inputs, &new.inputs]), ("output", [&old.outputs, &new.outputs])]
        {
            for (alias, old) in maps[0] {
                if let Some(specs) = type_spec(old).zip(maps[1].get(alias).and_then(type_spec)) {
                    deltas.extend(first_difference(
                        &format!("{side} {alias}"),
                        specs.into(),
                        &TYPE_SPEC_PROTO,
                    ));
                }
            }
            let by_alias = maps
                .map(|map| signature_tensors(map).into_iter().map(|one| (one.alias.clone(), one)).collect());
            for (alias, tensors) in joined(by_alias) {
                let is_moved = matches!(&tensors, [Some(old), Some(new)] if !is_same_tensor([&old.tensor, &new.tensor], top));
                let sides = tensors.map(|tensor| {
                    let SignatureTensor { tensor, dtype, shape, .. } = tensor?;
                    Some(if is_moved {
                        format!("{dtype} {shape} at {tensor}")
                    } else {
                        format!("{dtype} {shape}")
                    })
                });
                deltas.extend(Delta::of(format!("{side} {alias}"), sides));
            }
        }
    } else {
        let size = |def: &SignatureDef| {
            format!("{}, {}", counted(def.inputs.len(), "input"), counted(def.outputs.len(), "output"))
        };
        deltas.extend(Delta::of("", defs.map(|def| def.map(size))));
    }
    note(&mut diff.signatures, || key.into(), deltas);
}

fn type_spec(info: &TensorInfo) -> Option<&TypeSpecProto> {
    let Some(Encoding::CompositeTensor(composite)) = &info.encoding else { return None };
    composite.type_spec.as_ref()
}

fn is_same_tensor(names: [&str; 2], top: &Matching) -> bool {
    let port = |side: usize| {
        let (node, slot) = top.bodies[side].graph().find_tensor(names[side])?;
        Some(Port::new(node.id(), slot.unwrap_or(0)))
    };
    names[0] == names[1] || port(0).zip(port(1)).is_some_and(|(old, new)| top.is_same_port(old, new))
}
