//! Compares what two Keras files say beside their layers.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Delta, Diff, joined, note};
use crate::format::keras::mentions::Mention;
use crate::format::{Keras, Model, Role, Variable};

/// Each thing that a file states, by label.
fn statements(keras: &Keras) -> BTreeMap<String, String> {
    let mut all: BTreeMap<_, _> =
        keras.version.iter().map(|version| ("Keras version".to_owned(), version.clone())).collect();
    // Callers go by the positions of inputs and outputs.
    for (key, side) in [("input_layers", "input"), ("output_layers", "output")] {
        for (position, Mention { layer, output, .. }) in
            Mention::all_in(&keras.config["config"][key]).iter().enumerate()
        {
            all.insert(format!("{side} {position}"), format!("{layer}:{output}"));
        }
    }
    all.extend(keras.optimizer.iter().map(|optimizer| ("optimizer".into(), optimizer.clone())));
    for (key, value) in keras.training.as_object().into_iter().flatten() {
        let is_optimizer = key.starts_with("optimizer");
        let settings = value["config"].as_object().filter(|_| is_optimizer).into_iter().flatten();
        let settings = settings.map(|(key, value)| (format!("optimizer {key}"), value));
        let stated = settings
            .chain((!is_optimizer).then(|| (key.clone(), value)))
            .filter(|(_, value)| !value.is_null());
        all.extend(stated.map(|(label, value): (_, &Value)| (label, value.to_string())));
    }
    all
}

/// The variables to pair with those of `other`. Weights alone do not have their layers' names.
pub fn variables_against<'m>(model: &'m Model, other: &Model) -> &'m [Variable] {
    let Some(keras) = model.keras.as_deref().filter(|_| !other.format.has_graph) else {
        return model.variables();
    };
    let weights = other.variables().iter().filter(|variable| variable.role == Role::Weight);
    let keys: foldhash::HashSet<_> = weights.map(|variable| &variable.key).collect();
    let has_same_paths = keras.by_path.iter().any(|variable| keys.contains(&variable.key));
    if has_same_paths { &keras.by_path } else { model.variables() }
}

pub fn compare(models: [&Model; 2], diff: &mut Diff) {
    let [Some(old), Some(new)] = models.map(|model| model.keras.as_deref()) else { return };
    for (label, sides) in joined([old, new].map(statements)) {
        note(&mut diff.model, || label.clone(), Delta::of("", sides));
    }
}
