//! Compares what is around the graph: versions, tags, what loading runs, and signatures.

use super::matching::Matching;
use super::printed::first_difference;
use super::unknown::{Fields, Unknown};
use super::{Delta, Diff, collections, files, joined, note, objects};
use crate::format::{Container, Meta, Model, SignatureTensor, signature_tensors};
use crate::graph::{BodyId, Port};
use crate::proto::descriptor::{SAVER_DEF, TENSOR_PROTO, TYPE_SPEC_PROTO};
use crate::proto::tensor_info::Encoding;
use crate::proto::{SaverDef, SignatureDef, TensorInfo, TypeSpecProto};
use crate::report::counted;
use crate::sort::SharedSort;
use crate::source::Span;

/// The tags of each meta graph. Their order means nothing.
pub fn sorted_tags(model: &Model) -> Vec<Vec<&str>> {
    let mut sets: Vec<Vec<_>> =
        model.tag_sets.iter().map(|tags| tags.iter().map(String::as_str).collect()).collect();
    sets.iter_mut().for_each(|tags| tags.shared_sort());
    sets
}

pub fn compare_tags(models: [&Model; 2], diff: &mut Diff) {
    let describe = |model| {
        let mut sets = sorted_tags(model);
        sets.shared_sort();
        Some(format!("{sets:?}"))
    };
    note(&mut diff.model, || "tags".into(), Delta::of("", models.map(describe)));
}

/// Returns the functions that the Python objects of both models have in the same place.
pub fn compare(
    models: [&Model; 2],
    unknown: &[Unknown; 2],
    top: &Matching,
    diff: &mut Diff,
) -> Vec<[BodyId; 2]> {
    let mut functions = Vec::new();
    let mut both = |name: &str, value: &dyn Fn(&Model) -> Option<String>| {
        if let sides @ [Some(_), Some(_)] = models.map(value) {
            note(&mut diff.model, || name.into(), Delta::of("", sides));
        }
    };
    both("producer version", &|model| Some(model.graph.versions().producer.to_string()));
    both("min consumer version", &|model| Some(model.graph.versions().min_consumer.to_string()));
    both("bad consumer versions", &|model| Some(format!("{:?}", model.graph.versions().bad_consumers)));
    note(
        &mut diff.model,
        || "graph".into(),
        Fields::deltas(unknown.each_ref().map(|side| Some(&side.graph))),
    );
    if let [Some(old), Some(new)] = models.map(|model| model.meta.as_ref()) {
        let restore = |meta: &Meta| meta.saver.iter().map(|saver| saver.restore_op_name.clone()).collect();
        loading_step("restore op", [old, new].map(restore), top, diff);
        loading_step("initialiser", [old, new].map(Meta::init_ops), top, diff);
    }
    if let [Some(old), Some(new)] = models.map(meta_graph) {
        files::compare_asset_names(models, top, diff);
        functions = records([old, new], top, diff);
        note(
            &mut diff.model,
            || "meta graph".into(),
            Fields::deltas(unknown.each_ref().map(|side| Some(&side.container))),
        );
    } else {
        diff.both_have("the meta graph", models, |model| meta_graph(model).is_some());
    }
    // The initialiser's signature has been compared as what loading runs.
    let signatures = models.map(|model| {
        let all = model.meta.iter().flat_map(|meta| &meta.signature_defs);
        all.filter(|(key, _)| *key != "__saved_model_init_op").collect()
    });
    let may_have = |model: &Model| model.signatures().next().is_some();
    if models.iter().all(|model| model.format.is_servable)
        || diff.both_have("the signatures", models, may_have)
    {
        joined(signatures).for_each(|(key, defs)| signature(key, defs, top, diff));
    }
    functions
}

/// A TensorFlow.js model has signatures, but no real meta graph.
fn meta_graph(model: &Model) -> Option<&Meta> {
    model.meta.as_ref().filter(|_| !matches!(model.container, Container::GraphDef))
}

/// Compares what Python's loaders read beside the graph: the saver, collections and objects.
fn records(metas: [&Meta; 2], top: &Matching, diff: &mut Diff) -> Vec<[BodyId; 2]> {
    if let [Some(old), Some(new)] = metas.map(|meta| meta.saver.as_ref()) {
        loading_step("save op", [old, new].map(|saver| vec![saver.save_tensor_name.clone()]), top, diff);
        loading_step(
            "checkpoint path",
            [old, new].map(|saver| vec![saver.filename_tensor_name.clone()]),
            top,
            diff,
        );
        let settings = [old, new].map(|saver| SaverDef {
            filename_tensor_name: String::new(),
            save_tensor_name: String::new(),
            restore_op_name: String::new(),
            ..*saver
        });
        note(&mut diff.model, || "saver".into(), first_difference("", settings.each_ref(), &SAVER_DEF));
    }
    collections::compare(metas.map(|meta| &meta.collections), top, &mut diff.model);
    let none = Span::default();
    match objects::compare(metas.map(|meta| meta.object_graph.as_ref().unwrap_or(&none)), top) {
        Ok(found) => {
            diff.model.extend(found.changes);
            found.functions
        }
        Err(error) => {
            diff.note_unread(format!("the Python objects: {error}"));
            Vec::new()
        }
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
