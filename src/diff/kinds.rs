//! Compares ops, devices and attrs, once for each pair of kinds.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Delta;
use super::identity::{normalized, op_stem, stem};
use crate::graph::{BodyId, Kind, Origin, quantized};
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

/// One line for the scales, zero points and axis of a first output, which may be thousands of numbers.
fn quantization_delta(kinds: [Kind; 2]) -> Option<Arc<Delta>> {
    // If the words are the same, the attrs are compared as any others.
    Delta::of("quantization", kinds.map(|kind| Some(kind.quantization(0)?.ok()?.to_string())))
}

/// The difference between two calls, unless both functions exist or both lack the same one.
pub fn missing_function(names: [&str; 2], exists: [bool; 2]) -> Option<Arc<Delta>> {
    let describe =
        |side: usize| Some(format!("{}{}", names[side], if exists[side] { "" } else { " (missing)" }));
    Delta::of("calls", [0, 1].map(describe)).filter(|_| exists.contains(&false))
}

/// Pairs the functions that two kinds call, and notes those that are missing.
fn compare_calls(kinds: [Kind; 2], diff: &mut KindDiff) {
    let [mut old, mut new] = kinds.map(Kind::called_names);
    // A call by name is just an unknown op where its function is missing.
    match kinds.map(|kind| matches!(kind.origin(), Origin::Function(_))) {
        [true, false] => new.insert(0, kinds[1].op()),
        [false, true] => old.insert(0, kinds[0].op()),
        _ => {}
    }
    // Any other change of name is one of an attr.
    for (old, new) in old.into_iter().zip(new).filter(|(old, new)| old == new || stem(old) == stem(new)) {
        match [kinds[0].graph().function(old), kinds[1].graph().function(new)] {
            [Some(old), Some(new)] => diff.callees.push([old.id(), new.id()]),
            found => diff.attrs.extend(missing_function([old, new], found.map(|body| body.is_some()))),
        }
    }
}

pub fn compare(kinds: [Kind; 2]) -> KindDiff {
    let [old, new] = kinds;
    let mut diff = KindDiff::default();
    if old.op() != new.op() && op_stem(old) != op_stem(new) {
        let op = Delta::of("", kinds.map(|kind| Some(kind.op().into())));
        return KindDiff { op, reshapes: true, ..diff };
    }
    compare_calls(kinds, &mut diff);
    let stored = || old.stored_tensors().chain(new.stored_tensors());
    if old.bytes() == new.bytes() && stored().next().is_none() {
        return diff;
    }
    let quantization = quantization_delta(kinds);
    let own = kinds.iter().flat_map(|kind| kind.attrs().iter()).map(|attr| attr.0);
    for key in own.chain(stored()).collect::<BTreeSet<_>>() {
        if let [Some(a), Some(b)] = kinds.map(|kind| kind.tensor(key)) {
            diff.reshapes |= a.ok().map(|a| a.shape()) != b.ok().map(|b| b.shape())
                || new.attrs().dtype("dtype").is_ok_and(|dtype| !dtype.is_float());
            diff.tensors.push(key.into());
        } else if quantization.is_none() || !quantized::attr::OF_FIRST_OUTPUT.contains(&key) {
            diff.attrs.extend(attr_delta(key, kinds.map(|kind| kind.attrs().get(key))));
        }
    }
    diff.attrs.extend(quantization);
    diff.reshapes |= !diff.attrs.is_empty();
    let devices = kinds.map(|kind| Some(kind.device().to_owned()).filter(|device| !device.is_empty()));
    diff.attrs.extend(Delta::of("device", devices));
    diff
}
