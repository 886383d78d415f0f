//! Compares what two TFLite files say beside their graphs.

use std::collections::BTreeMap;

use super::matching::Matching;
use super::unknown::fingerprint;
use super::{Delta, Diff, SIDES, joined, note};
use crate::format::{End, Lite, Model};
use crate::tensor::checksum;

/// Each thing that a file states, by label.
fn statements(lite: &Lite) -> BTreeMap<String, String> {
    let mut all = BTreeMap::from([("description".to_owned(), lite.description.clone())]);
    for (name, bytes) in &lite.entries {
        let content = checksum::plain(bytes).map(|sum| fingerprint(bytes.len(), sum));
        all.insert(format!("metadata {name}"), content.unwrap_or_else(|error| error.to_string()));
    }
    all.extend(
        lite.runtime.oldest.clone().map(|version| (format!("metadata {}", Lite::OLDEST_RUNTIME), version)),
    );
    all.extend(lite.metadata.iter().map(|(key, value)| (format!("stated {key}"), value.clone())));
    all.extend(
        lite.files.iter().map(|file| (format!("file {}", file.name), fingerprint(file.bytes, file.crc32))),
    );
    all
}

/// Callers go by the positions of inputs and outputs, or by their tensors' names.
fn compare_ends(side: &str, ends: [&[End]; 2], top: &Matching, diff: &mut Diff) {
    for position in 0..ends[0].len().max(ends[1].len()) {
        let pair = ends.map(|ends| ends.get(position));
        let mut names = pair.map(|end| Some(end?.name.clone()));
        if let [Some(old), Some(new)] = pair
            && old.name == new.name
            && !top.is_same_port(old.port, new.port)
        {
            names[1] = Some(format!("{}, from another operator", new.name));
        }
        note(&mut diff.model, || format!("{side} {position}"), Delta::of("", names));
    }
}

pub fn compare(models: [&Model; 2], top: &Matching, diff: &mut Diff) {
    let [Some(old), Some(new)] = models.map(|model| model.lite.as_deref()) else { return };
    compare_ends("input", [&old.inputs, &new.inputs], top, diff);
    compare_ends("output", [&old.outputs, &new.outputs], top, diff);
    for (label, sides) in joined([old, new].map(statements)) {
        note(&mut diff.model, || label.clone(), Delta::of("", sides));
    }
    // What is wrong with a file may not show in its graph.
    for (lite, which) in [old, new].into_iter().zip(SIDES) {
        if let Some(fault) = lite.faults.iter().find(|fault| fault.kind.hides_something()) {
            diff.note_unread(format!("part of the {which} model: {}", fault.message));
        }
    }
}
