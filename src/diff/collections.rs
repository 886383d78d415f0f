//! Compares a meta graph's collections, following the nodes that were renamed.

use std::collections::BTreeMap;

use prost::Message;

use super::identity::hash;
use super::matching::Matching;
use super::unknown::fingerprint;
use super::{Change, Delta, joined, note};
use crate::edit::renamed_collection;
use crate::proto::collection_def::Kind;
use crate::proto::{CollectionDef, wire};
use crate::report::counted;

/// These are compared as what loading runs.
const INITIALISERS: [&str; 3] = ["saved_model_main_op", "legacy_init_op", "table_initializer"];

/// A hash of what may be a message, in which the order of fields does not count.
fn unordered(bytes: &[u8], depth: usize) -> u64 {
    let each = |field: wire::Field| hash((field.number, unordered(field.body, depth - 1)));
    let fields = (depth > 0)
        .then(|| wire::fields(bytes).try_fold(0u64, |sum, field| Some(sum.wrapping_add(each(field.ok()?)))));
    fields.flatten().unwrap_or_else(|| hash(bytes))
}

/// Each item as text that differs if the item does.
fn items(key: &str, collection: &CollectionDef) -> Vec<String> {
    // A control flow context has a map, whose order changes from one export to the next.
    let depth = if key.ends_with("_context") { 50 } else { 0 };
    // Every record that TensorFlow puts in a collection starts with a name.
    const NAME_FIELD: u32 = 1;
    let opaque = |bytes: &[u8]| {
        let name = wire::last_body(bytes, NAME_FIELD).and_then(|name| str::from_utf8(name).ok());
        let name = name.filter(|name| name.len() < 200 && !name.contains(char::is_control));
        let rest = fingerprint(bytes.len() as u64, unordered(bytes, depth) as u32);
        name.map_or(rest.clone(), |name| format!("{name} ({rest})"))
    };
    match &collection.kind {
        Some(Kind::NodeList(list)) => list.value.clone(),
        Some(Kind::BytesList(list)) => list.value.iter().map(|bytes| opaque(bytes)).collect(),
        Some(Kind::Int64List(list)) => list.value.iter().map(i64::to_string).collect(),
        Some(Kind::FloatList(list)) => list.value.iter().map(|value| format!("{value:?}")).collect(),
        Some(Kind::AnyList(list)) => list.value.iter().map(|any| opaque(&any.encode_to_vec())).collect(),
        None => Vec::new(),
    }
}

pub fn compare(sides: [&BTreeMap<String, CollectionDef>; 2], top: &Matching, changes: &mut Vec<Change>) {
    let rename_node = |name: &[u8], out: &mut Vec<u8>| {
        out.extend_from_slice(str::from_utf8(name).map_or(name, |name| top.new_name(name).as_bytes()));
    };
    for (key, [old, new]) in joined(sides.map(|side| side.iter().collect())) {
        if INITIALISERS.contains(&key.as_str()) {
            continue;
        }
        let old = old.map(|old| renamed_collection(key, old, &rename_node));
        let delta = match [old.as_ref(), new].map(|side| side.map(|collection| items(key, collection))) {
            [Some(old), Some(new)] if old.len() == new.len() => {
                let mut pairs = old.into_iter().zip(new).enumerate();
                pairs.find_map(|(at, (old, new))| Delta::of(format!("item {at}"), [Some(old), Some(new)]))
            }
            sides => Delta::of("", sides.map(|items| Some(counted(items?.len(), "item")))),
        };
        note(changes, || format!("collection {key}"), delta);
    }
}
