//! Compares ops, devices and attrs, once for each pair of kinds.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Delta;
use super::identity::{normalized, op_stem, stem};
use crate::graph::{BodyId, Kind};
use crate::proto::AttrValue;
use crate::schema::summarize_attr;

#[derive(Default)]
pub struct KindDiff {
    pub op: Option<Arc<Delta>>,
    pub attrs: Vec<Arc<Delta>>,
    /// The tensor attrs whose values may differ.
    pub tensors: Vec<String>,
    /// The functions that both call in the same place.
    pub callees: Vec<[BodyId; 2]>,
    /// Whether the outputs may have other shapes.
    pub reshapes: bool,
}

/// The difference between two values of an attr.
pub fn attr_delta(key: &str, values: [Option<&AttrValue>; 2]) -> Option<Arc<Delta>> {
    let [before, after] = values.map(|value| value.map(|value| normalized(key, value)));
    (before != after).then(|| {
        // Many exporters store no shapes, and that should take one row of a report, not one a node.
        let is_lone_cache = key == "_output_shapes" && values.contains(&None);
        let describe = |value| if is_lone_cache { "stored shapes".into() } else { summarize_attr(value) };
        let [before, mut after] = values.map(|value| value.map(describe));
        if before == after {
            after = after.map(|text| text + " (differs in what is left out here)");
        }
        Arc::new(Delta { part: key.into(), before, after })
    })
}

pub fn compare(kinds: [Kind; 2]) -> KindDiff {
    let [old, new] = kinds;
    let mut diff = KindDiff::default();
    if old.op() != new.op() && op_stem(old) != op_stem(new) {
        let op = Delta::of("", kinds.map(|kind| Some(kind.op().into())));
        return KindDiff { op, reshapes: true, ..diff };
    }
    let [old_names, new_names] = kinds.map(Kind::called_names);
    if !old_names.is_empty() {
        let [old_ids, new_ids] = kinds.map(Kind::callees);
        if (old_ids.len(), new_ids.len()) == (old_names.len(), new_names.len()) {
            let alike = old_names.iter().zip(&new_names).map(|(a, b)| a == b || stem(a) == stem(b));
            diff.callees = old_ids
                .into_iter()
                .zip(new_ids)
                .zip(alike)
                .filter(|pair| pair.1)
                .map(|pair| pair.0.into())
                .collect();
        }
    }
    let stored = || old.stored_tensors().chain(new.stored_tensors());
    if old.bytes() == new.bytes() && stored().next().is_none() {
        return diff;
    }
    let own = kinds.iter().flat_map(|kind| kind.attrs().iter()).map(|attr| attr.0);
    for key in own.chain(stored()).collect::<BTreeSet<_>>() {
        if let [Some(a), Some(b)] = kinds.map(|kind| kind.tensor(key)) {
            diff.reshapes |= a.ok().map(|a| a.shape()) != b.ok().map(|b| b.shape())
                || new.attrs().dtype("dtype").is_ok_and(|dtype| !dtype.is_float());
            diff.tensors.push(key.into());
        } else {
            diff.attrs.extend(attr_delta(key, kinds.map(|kind| kind.attrs().get(key))));
        }
    }
    diff.reshapes |= !diff.attrs.is_empty();
    let devices = kinds.map(|kind| Some(kind.device().to_owned()).filter(|device| !device.is_empty()));
    diff.attrs.extend(Delta::of("device", devices));
    diff
}
