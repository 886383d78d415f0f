//! What Keras 3 refuses or misreads in one object's configuration, and how that is mended.
//!
//! Keras 3 has two readers. A model's layer that names no module goes to the one for old files, which
//! rewrites a few settings. Everything else goes to the one for `.keras` files.

use serde_json::{Value, json};

use super::{Holder, ObstacleKind, Place, Reviewer, remove, set, unknown_settings};
use crate::catalog::keras::{Family, INPUT_OP, Norm, OPERATION_PREFIX, Version, is_keras_module};
use crate::format::keras::json::{class_of, is_network, items, op_of};

/// Classes that live on under another name.
const RENAMED: [(&str, &str); 4] = [
    ("BatchNormalizationV1", "BatchNormalization"),
    ("BatchNormalizationV2", "BatchNormalization"),
    ("SyncBatchNormalization", "BatchNormalization"),
    ("ThresholdedReLU", "ReLU"),
];

/// Settings that live on under another name.
const RENAMED_SETTINGS: [(&str, &str); 2] = [("lr", "learning_rate"), ("theta", "threshold")];

/// Settings on which no layer that has lost them based its results.
const IDLE_SETTINGS: &str = "batch_input_shape dynamic enable_caching_device implementation kernel_constraint \
    kernel_initializer kernel_regularizer key_shape query_shape rng_type seed trainable value_shape";

/// The reader for old files takes any text that names a function of `keras.layers` for that function.
const FUNCTION_NAMES: [&str; 8] =
    ["add", "average", "concatenate", "dot", "maximum", "minimum", "multiply", "subtract"];

fn is_idle(key: &str, value: &Value) -> bool {
    match key {
        "groups" => value == 1,
        "num_constants" => value == 0,
        _ => value.is_null() || value == false || IDLE_SETTINGS.split(' ').any(|idle| idle == key),
    }
}

/// Early GRUs had no such setting, and worked as if it were off. It is now on by default.
pub(super) fn lacks_reset_after(json: &Value) -> bool {
    matches!(class_of(json), "GRU" | "GRUCell") && json["config"]["reset_after"].is_null()
}

/// Whether a layer works on inputs of any rank.
fn takes_any_rank(layer: &Value) -> bool {
    match Family::of(class_of(layer)) {
        Family::Dense | Family::Embedding | Family::Activation => true,
        Family::SameShape => !class_of(layer).starts_with("Spatial"),
        Family::Norm(_) => layer["config"]["axis"] == -1,
        _ => false,
    }
}

impl Reviewer {
    pub(super) fn load_in_keras_3(&mut self, json: &mut Value, place: Place) {
        if class_of(json) == "Sequential" {
            self.name_layer_list(json, place);
            self.add_input_layer(json, place);
        } else if is_network(json) {
            self.rewire(json, place);
        }
        let is_foreign = json["module"].as_str().is_some_and(|module| !is_keras_module(module));
        if is_foreign || !json["config"].is_object() {
            return;
        }
        if place.kind == "layer" {
            self.rename(json, place);
            self.choose_reader(json, place);
            self.mend_values(json, place);
        } else if place.kind == "loss" && json["config"]["reduction"] == "auto" {
            set(&mut json["config"], "reduction", "sum_over_batch_size");
            self.mended(place, "Keras 3's losses have no reduction 'auto'", "Spelt out a loss's reduction");
        } else if self.writer == Version::Two && json["module"].as_str().is_some_and(is_retired) {
            let module = remove(json, "module").unwrap_or_default();
            self.mended(place, format!("Keras 3 has no module {module}"), "Dropped a module that is gone");
        }
        self.drop_settings(json, place);
    }

    fn name_layer_list(&mut self, json: &mut Value, place: Place) {
        if json["config"].is_array() {
            self.named_models += 1;
            let numbered = || format!("sequential_{}", self.named_models);
            let name = json["name"].as_str().map_or_else(numbered, Into::into);
            json["config"] = json!({"name": name, "layers": json["config"].take()});
            let message = "Keras 3 does not read a Sequential whose configuration is a bare list";
            self.mended(place, message, "Gave a Sequential's list of layers a name");
        }
    }

    /// Keras 3 takes a first layer's `batch_input_shape` for the shape of one example.
    fn add_input_layer(&mut self, json: &mut Value, place: Place) {
        let layers = items(&json["config"]["layers"]);
        let Some(first) = layers.first().filter(|first| class_of(first) != INPUT_OP) else { return };
        let Some(shape) = first["config"].get("batch_input_shape").filter(|shape| shape.is_array()) else {
            return;
        };
        let name = format!("{}_input", first["config"]["name"].as_str().unwrap_or("first").replace('/', "_"));
        let dtype = first["config"]["dtype"].as_str().unwrap_or("float32");
        let input = json!({"class_name": INPUT_OP, "config": {"name": name, "dtype": dtype, "batch_input_shape": shape}});
        let loads = layers.iter().all(takes_any_rank) && json["config"]["build_input_shape"].is_null();
        let kind = if loads { ObstacleKind::Differs } else { ObstacleKind::Refused };
        let message = "Keras 3 gives a Sequential with no InputLayer an input with one dim too many";
        self.note(kind, place, message).mend = Some("Added an InputLayer".into());
        json["config"]["layers"]
            .as_array_mut()
            .into_iter()
            .for_each(|layers| layers.insert(0, input.clone()));
    }

    fn rename(&mut self, json: &mut Value, place: Place) {
        if let Some((old, new)) = RENAMED.into_iter().find(|names| names.0 == class_of(json)) {
            set(json, "class_name", new);
            remove(json, "registered_name");
            self.mended(place, format!("Keras 3 has no layer '{old}'"), format!("Made {old} a {new}"));
        }
        if let Some(name) =
            json["config"]["name"].as_str().filter(|name| name.contains('/')).map(String::from)
        {
            set(&mut json["config"], "name", name.replace('/', "_"));
            // The other layers and the weights go on knowing it by this.
            if json["name"].is_null() {
                set(json, "name", name);
            }
            self.mended(place, "Keras 3 allows no / in a layer's name", "Put _ for / in names");
        }
    }

    /// Sees to it that a layer goes to a reader that finds its class, and keeps its settings.
    fn choose_reader(&mut self, json: &mut Value, place: Place) {
        let class = class_of(json).to_owned();
        let config = &json["config"];
        let is_operation = op_of(json).starts_with(OPERATION_PREFIX);
        let module = match &*class {
            _ if is_operation && json["module"].is_null() => {
                let message = "Keras 3 does not read back the operations that it writes to an .h5 file";
                self.note(ObstacleKind::Refused, place, message).help =
                    Some("save the model as a .keras file");
                return;
            }
            "Sequential" => "keras",
            "Functional" | "Model" => "keras.src.models.functional",
            _ if !is_operation && Version::Three.find("layer", &class).is_some() => "keras.layers",
            _ => return,
        };
        let names_function = |(key, value): &(&String, &Value)| {
            *key != "name" && value.as_str().is_some_and(|text| FUNCTION_NAMES.contains(&text))
        };
        let mistaken = config.as_object().into_iter().flatten().find(names_function);
        let loses_axis = config
            .get("axis")
            .is_some_and(|axis| axis.is_null() || axis.is_array() && items(axis).len() != 1);
        let (kind, message) = match (json["module"].as_str(), mistaken) {
            (Some(stated), _) if self.writer == Version::Two && stated != module && is_retired(stated) => {
                (ObstacleKind::Refused, format!("Keras 3 has no module {stated}"))
            }
            (Some(_), _) => return,
            (None, _) if place.holder == Holder::Wrapper => (
                ObstacleKind::Refused,
                format!("Keras 3 does not find a wrapped {class} that names no module"),
            ),
            (None, Some((key, value))) => (
                ObstacleKind::Refused,
                format!("Keras 3 takes the {key} {value} of a {class} for a function"),
            ),
            (None, None) if loses_axis => {
                let has_weights = matches!(Family::of(&class), Family::Norm(_)) && config["mean"].is_null();
                let kind = if has_weights { ObstacleKind::Refused } else { ObstacleKind::Differs };
                (kind, format!("Keras 3 ignores the axis of a {class}, unless it is just one"))
            }
            (None, None) => return,
        };
        self.note(kind, place, message).mend = Some(format!("Named the module of {class}"));
        set(json, "module", module);
        remove(json, "registered_name");
        if class == "Model" {
            set(json, "class_name", "Functional");
        }
    }

    fn mend_values(&mut self, json: &mut Value, place: Place) {
        let class = class_of(json).to_owned();
        let takes_one_axis = matches!(Family::of(&class), Family::Norm(Norm::Batch | Norm::Group));
        let is_old_gru = lacks_reset_after(json);
        let has_module = json["module"].is_string();
        let config = &mut json["config"];
        if let [axis] = items(&config["axis"])
            && takes_one_axis
            && has_module
        {
            config["axis"] = axis.clone();
            self.mended(
                place,
                format!("Keras 3's {class} takes no list as its axis"),
                "Made an axis a number",
            );
        }
        if config.get("dtype").is_some_and(|dtype| class_of(dtype) == "Policy") {
            config["dtype"] = config["dtype"]["config"]["name"].clone();
            self.mended(
                place,
                "Keras 3 does not know Keras 2's dtype policies",
                "Gave a dtype policy by its name",
            );
        }
        if is_old_gru {
            set(config, "reset_after", false);
            let message =
                format!("A {class} from before reset_after has weights that its default does not fit");
            self.mended(place, message, "Turned reset_after off");
        }
    }

    fn drop_settings(&mut self, json: &mut Value, place: Place) {
        if op_of(json).starts_with(OPERATION_PREFIX) {
            return;
        }
        let class = class_of(json).trim_start_matches("Custom>").to_owned();
        let is_read_as_old = place.kind == "layer" && json["module"].is_null();
        let is_taken_out = |key: &String| match key.as_str() {
            "batch_input_shape" => is_read_as_old,
            "jit_compile" | "is_legacy_optimizer" => self.is_hdf5,
            _ => false,
        };
        let mut unknown = unknown_settings(Version::Three, place.kind, json);
        unknown.retain(|key| !is_taken_out(key));
        let config = &mut json["config"];
        let refusal = |keys: &str| format!("Keras 3's {class} does not take {keys}");
        for (old, new) in RENAMED_SETTINGS {
            if let Some(value) =
                unknown.extract_if(.., |key| key == old).next().and_then(|_| remove(config, old))
            {
                set(config, new, value);
                self.mended(place, refusal(old), format!("Renamed {class}'s {old} to {new}"));
            }
        }
        // Only layers bear on predictions.
        let (idle, needed): (Vec<_>, Vec<_>) =
            unknown.into_iter().partition(|key| place.kind != "layer" || is_idle(key, &config[key]));
        if !idle.is_empty() {
            idle.iter().for_each(|key| _ = remove(config, key));
            let keys = idle.join(", ");
            self.mended(place, refusal(&keys), format!("Dropped {keys} from {class}"));
        }
        for key in needed {
            let setting = format!("{key}={}", config[&key]);
            self.note(ObstacleKind::Refused, place, refusal(&setting));
        }
    }
}

/// Whether a module that Keras 2 names is not in Keras 3.
fn is_retired(module: &str) -> bool {
    module
        .split('.')
        .any(|part| matches!(part, "tf_keras" | "tensorflow" | "src" | "engine" | "legacy" | "experimental"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::keras::Review;
    use crate::format::keras::{Keras, Packaging};

    fn review(config: Value, training: Value) -> Review {
        Review::new(
            &Keras { packaging: Packaging::Hdf5, config, training, ..Keras::default() },
            Some(Version::Three),
        )
    }

    #[test]
    fn an_early_sequential_is_mended_in_one_go() {
        let zeros = json!({"class_name": "Zeros", "config": {"dtype": "float32"}});
        let gru = json!({"class_name": "GRU", "config": {"units": 2, "time_major": false, "bias_initializer": zeros}});
        let both = json!({"name": "a/b", "batch_input_shape": [null, 3, 4], "layer": gru});
        let old = review(
            json!({"class_name": "Sequential", "config": [{"class_name": "Bidirectional", "config": both}]}),
            json!({"optimizer_config": {"class_name": "Adam", "config": {"lr": 0.5}}}),
        );
        let layers = &old.config["config"]["layers"];
        assert_eq!(layers[0]["config"]["batch_input_shape"], json!([null, 3, 4]));
        assert_eq!(layers[1]["config"]["name"], "a_b");
        let settings = json!({"units": 2, "reset_after": false, "bias_initializer": {"class_name": "Zeros", "config": {}}});
        assert_eq!(
            layers[1]["config"]["layer"],
            json!({"module": "keras.layers", "class_name": "GRU", "config": settings})
        );
        assert_eq!(old.training["optimizer_config"]["config"], json!({"learning_rate": 0.5}));
        assert_eq!(review(old.config, old.training).obstacles.len(), 0);
    }

    #[test]
    fn a_setting_that_bears_on_results_is_not_dropped() {
        let layer = json!({"class_name": "LSTM", "config": {"time_major": true}});
        let old = review(layer.clone(), Value::Null);
        assert_eq!(
            (old.config, old.obstacles[0].kind, &old.obstacles[0].mend),
            (layer, ObstacleKind::Refused, &None)
        );
    }
}
