//! What Keras 3 refuses in how a functional model of Keras 2 connects its layers, and how that is mended.

use foldhash::{HashMap, HashSet};
use serde_json::{Map, Value, json};

use super::masks::mask_takers;
use super::{Holder, ObstacleKind, Place, Reviewer, set};
use crate::catalog::Category;
use crate::catalog::keras::{Family, OPERATIONS, Version};
use crate::format::keras::json::{class_of, items};
use crate::format::keras::mentions::{FirstCall, Mention, arguments};

/// A value with each tensor in it as Keras 3 writes one. The loader does not look at the dtype and shape.
fn with_tensors(value: &Value) -> Value {
    match (Mention::of(value), value) {
        (Some(Mention { layer, call, output, .. }), _) => {
            let config = json!({"shape": [], "dtype": null, "keras_history": [layer, call, output]});
            json!({"class_name": "__keras_tensor__", "config": config})
        }
        (None, Value::Array(items)) => items.iter().map(with_tensors).collect(),
        (None, Value::Object(fields)) => {
            fields.iter().map(|(key, value)| (key.clone(), with_tensors(value))).collect()
        }
        _ => value.clone(),
    }
}

/// A call of Keras 2's as Keras 3 writes it, with why it must be; `None` if Keras 3 reads it as it is.
fn rewritten_call(class: &str, node: &Value) -> Option<(Value, &'static str)> {
    let named = arguments(node).into_iter().filter_map(|(key, value)| Some((key.ok()?, value)));
    let named: Vec<_> = named.collect();
    let mut keywords: Map<_, _> =
        named.iter().map(|&(key, value)| (key.into(), with_tensors(value))).collect();
    let (inputs, why) = match items(node) {
        _ if node["args"].is_array() || node[0].is_string() => return None,
        [sequence, states @ ..]
            if !states.is_empty() && Family::of(class).category() == Category::Recurrent =>
        {
            keywords.insert("initial_state".into(), states.iter().map(with_tensors).collect());
            (sequence, "Keras 3 does not take a recurrent layer's initial state among its inputs")
        }
        _ if node.is_object() => (node, "Keras 3 does not read Keras 2's dicts of inputs"),
        _ if named.iter().all(|(_, value)| Mention::all_in(value).is_empty()) => return None,
        all => (
            if let [only] = all { only } else { node },
            "Keras 3 does not find a tensor that Keras 2 passed by keyword",
        ),
    };
    Some((json!({"args": [with_tensors(inputs)], "kwargs": keywords}), why))
}

/// A TFOpLambda as an operation of Keras 3, if it has one that does the same.
fn as_operation(layer: &Value) -> Option<Value> {
    let (_, module, class) =
        OPERATIONS.into_iter().find(|operation| layer["config"]["function"] == operation.0)?;
    let call = |node: &Value| {
        let given = arguments(node).into_iter().filter(|(key, _)| *key != Ok("name"));
        let operand = |(key, value): (Result<&str, usize>, &Value)| {
            let is_plain = value.is_number() || Mention::of(value).is_some();
            (is_plain && matches!(key, Err(0) | Ok("y"))).then(|| with_tensors(value))
        };
        Some(json!({"args": given.map(operand).collect::<Option<Vec<_>>>()?, "kwargs": {}}))
    };
    let calls: Vec<_> = items(&layer["inbound_nodes"]).iter().map(call).collect::<Option<_>>()?;
    Some(json!({
        "module": format!("keras.src.ops.{module}"),
        "class_name": class,
        "config": {"name": layer["config"]["name"]},
        "name": layer["name"],
        "inbound_nodes": calls,
    }))
}

/// Adds each layer's shift to the calls of it that `value` mentions. Gives the layers that this changed.
fn renumber(value: &mut Value, shift: &dyn Fn(&str) -> isize, changed: &mut Vec<String>) {
    if let Some(Mention { layer, call, .. }) = Mention::of(value).filter(|_| value.is_array())
        && let Some(new) = call.checked_add_signed(shift(layer)).filter(|&new| new != call)
    {
        changed.push(layer.into());
        value[1] = new.into();
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| renumber(item, shift, changed)),
        Value::Object(fields) => fields.values_mut().for_each(|field| renumber(field, shift, changed)),
        _ => {}
    }
}

fn path_of(model: Place, layer: &str) -> String {
    format!("{}{}{layer:.1000}", model.layer, if model.layer.is_empty() { "" } else { "/" })
}

impl Reviewer {
    /// `json` is a functional model.
    pub(super) fn rewire(&mut self, json: &mut Value, place: Place) {
        let config = &mut json["config"];
        self.unwrap_only_ends(config, place);
        if self.writer == Version::Two {
            self.renumber_calls(config, place);
            self.note_lost_masks(config, place);
        }
        let mut names = HashSet::default();
        for layer in config["layers"].as_array_mut().into_iter().flatten().filter(|layer| layer.is_object()) {
            let path = path_of(place, layer["name"].as_str().unwrap_or_default());
            let place = Place { layer: &path, ..place };
            let class = class_of(layer).to_owned();
            if layer["config"]["name"].as_str().is_some_and(|name| !names.insert(name.to_owned())) {
                self.note(ObstacleKind::Refused, place, "Two layers of one model have the same name");
            }
            if let Some(operation) = as_operation(layer).filter(|_| class == "TFOpLambda") {
                *layer = operation;
                self.mended(
                    place,
                    "Keras 3 has no layer 'TFOpLambda'",
                    "Made TFOpLambda an operation of Keras",
                );
            }
            for node in layer.get_mut("inbound_nodes").and_then(Value::as_array_mut).into_iter().flatten() {
                if let Some((call, why)) = rewritten_call(&class, node) {
                    *node = call;
                    self.mended(place, why, format!("Rewrote how {class} is called"));
                }
            }
        }
    }

    fn note_lost_masks(&mut self, config: &Value, place: Place) {
        for layer in mask_takers(items(&config["layers"])) {
            let path = path_of(place, layer);
            let message = "Keras 3's MultiHeadAttention takes the mask off a tensor that another layer reads too, \
                so the model may predict otherwise on padded input";
            self.note(ObstacleKind::Differs, Place { layer: &path, ..place }, message).help =
                Some("compare the predictions of both versions on padded input");
        }
    }

    /// Keras 2 lists a model's only input or output, and gives it bare. Keras 3 gives the list.
    fn unwrap_only_ends(&mut self, config: &mut Value, place: Place) {
        let is_fed_on = matches!(place.holder, Holder::Wrapper | Holder::Sequential { is_last: false });
        for key in ["input_layers", "output_layers"] {
            let [only] = items(&config[key]) else { continue };
            let is_refused = is_fed_on && key == "output_layers";
            if Mention::of(only).is_some() && (is_refused || self.writer == Version::Two) {
                let only = only.clone();
                set(config, key, only);
                let kind = if is_refused { ObstacleKind::Refused } else { ObstacleKind::Untidy };
                self.note(kind, place, format!("Keras 3 keeps a model's only entry of {key} in a list"))
                    .mend = Some("Took a model's only input or output out of its list".into());
            }
        }
    }

    fn renumber_calls(&mut self, config: &mut Value, place: Place) {
        let found = FirstCall::of_nested(config);
        let shift = |layer: &Value| {
            let name = layer["name"].as_str()?;
            let first = found.get(name)?;
            let wanted = FirstCall::in_keras_3(layer);
            let sides = [(wanted.in_inputs, first.in_inputs), (wanted.in_outputs, first.in_outputs)];
            Some((name.to_owned(), sides.map(|(wanted, first)| wanted as isize - first as isize)))
        };
        let shifts: HashMap<_, _> = items(&config["layers"]).iter().filter_map(shift).collect();
        let on_side = |layer: &str, side: usize| shifts.get(layer).map_or(0, |shifts| shifts[side]);
        let mut changed = Vec::new();
        let layers = config["layers"].as_array_mut().into_iter().flatten();
        for nodes in layers.filter_map(|layer| layer.get_mut("inbound_nodes")) {
            renumber(nodes, &|layer| on_side(layer, 0), &mut changed);
        }
        renumber(&mut config["output_layers"], &|layer| on_side(layer, 1), &mut changed);
        for layer in changed {
            let path = path_of(place, &layer);
            let message = "Keras 3 numbers the calls of a nested model from 0, and this file from 1";
            self.mended(Place { layer: &path, ..place }, message, "Renumbered the calls of a nested model");
        }
    }
}
