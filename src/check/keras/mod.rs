//! Goes through a Keras configuration as a loader would, notes what stands in its way, and mends what it can.
//!
//! `check` reports the obstacles, and `adapt` writes the mended configuration.

mod code;
mod keras2;
mod keras3;
mod masks;
mod wiring;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::catalog::keras::{Family, OPERATION_PREFIX, Version, is_keras_module};
use crate::format::keras::json::{class_of, is_network, name_of, op_of};
use crate::format::keras::{Keras, Packaging};

/// A few bytes can make an obstacle. Each kind has its own limit, so that a flood of one hides no other.
const MOST_OF_A_KIND: usize = 20_000;

/// How something in a configuration stands in the way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ObstacleKind {
    /// It is Python code.
    Lambda,
    /// It has the loader import or call something that is not a part of a model.
    Import,
    /// It has the loader, or the model, use a path.
    Path,
    /// The loader must be given it. Unless it `is_needed`, the model loads without.
    Custom { is_needed: bool },
    /// The loader stops at it.
    Refused,
    /// The model loads, and then behaves otherwise.
    Differs,
    /// It is harmless, but is mended along with the rest.
    Untidy,
}

#[derive(Debug, Clone)]
pub(crate) struct Obstacle {
    pub kind: ObstacleKind,
    /// The layer's name under those of the models around it; empty for the model itself.
    pub layer: String,
    /// What is wrong, in words that fit any layer.
    pub message: String,
    /// What was done about it.
    pub mend: Option<String>,
    /// What a person can do about it.
    pub help: Option<&'static str>,
}

/// Where an object is in a configuration.
#[derive(Clone, Copy, Default)]
struct Place<'a> {
    layer: &'a str,
    /// The kind of object that the loader expects, such as `layer` or `loss`; empty if that is not known.
    kind: &'static str,
    holder: Holder,
    /// Whether only training needs it.
    is_compiled: bool,
}

/// What a layer is a part of.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Holder {
    #[default]
    File,
    Functional,
    Sequential {
        is_last: bool,
    },
    /// It is in a setting of another object.
    Wrapper,
}

/// A configuration that has been gone through.
pub(crate) struct Review {
    pub obstacles: Vec<Obstacle>,
    /// The model's class and configuration, mended.
    pub config: Value,
    /// What it was compiled with, mended.
    pub training: Value,
}

struct Reviewer {
    /// The loader; with none, only what concerns every loader is noted.
    loader: Option<Version>,
    writer: Version,
    is_hdf5: bool,
    obstacles: BTreeMap<ObstacleKind, Vec<Obstacle>>,
    /// How many models have been given a name.
    named_models: usize,
}

impl Review {
    pub fn new(keras: &Keras, loader: Option<Version>) -> Self {
        let is_hdf5 = keras.packaging == Packaging::Hdf5;
        let mut reviewer =
            Reviewer { loader, writer: keras.writer(), is_hdf5, obstacles: BTreeMap::new(), named_models: 0 };
        let mut config = keras.config.clone();
        let mut training = keras.training.clone();
        reviewer.visit(&mut config, Place { kind: "layer", ..Place::default() });
        reviewer.visit_settings(&mut training, Place { is_compiled: true, ..Place::default() }, true);
        let mut obstacles: Vec<_> = reviewer.obstacles.into_values().flatten().collect();
        let mut seen = foldhash::HashSet::default();
        obstacles.retain(|obstacle| seen.insert((obstacle.layer.clone(), obstacle.message.clone())));
        Self { obstacles, config, training }
    }
}

/// The kind of object that a setting of a built-in class holds.
fn kind_of(key: &str, holder: &'static str) -> &'static str {
    let suffix = ["activation", "initializer", "regularizer", "constraint"]
        .into_iter()
        .find(|kind| key.ends_with(kind));
    match key {
        "layer" | "backward_layer" | "layers" | "cell" | "cells" => "layer",
        "loss" => "loss",
        "metrics" | "weighted_metrics" => "metric",
        "optimizer" | "optimizer_config" | "inner_optimizer" | "learning_rate" => "optimizer",
        "fn" => holder,
        _ => suffix.unwrap_or_default(),
    }
}

/// Whether a version finds an object of this kind by its name.
fn has(version: Version, kind: &str, name: &str) -> bool {
    let has_as = |kind: &str| version.find(kind, name).is_some();
    match kind {
        "layer" => has_as(kind) || matches!(name, "Sequential" | "Functional" | "Model"),
        "activation" => has_as(kind) || has_as("layer"),
        "metric" => {
            has_as(kind) || has_as("loss") || matches!(name, "accuracy" | "acc" | "ce" | "crossentropy")
        }
        "optimizer" => version.find(kind, &name.trim_start_matches("Custom>").to_lowercase()).is_some(),
        "" => ["activation", "loss", "metric", "layer"].into_iter().any(has_as),
        _ => has_as(kind),
    }
}

fn is_built_in(kind: &str, name: &str) -> bool {
    has(Version::Two, kind, name) || has(Version::Three, kind, name)
}

/// The settings that a version's class does not take.
fn unknown_settings(version: Version, kind: &str, json: &Value) -> Vec<String> {
    let class = class_of(json).trim_start_matches("Custom>");
    let class = if kind == "optimizer" { class.to_lowercase() } else { class.into() };
    // A Lambda's loader takes several out first.
    let Some(arguments) = version.find(kind, &class).filter(|_| class != "Lambda" && !is_network(json))
    else {
        return Vec::new();
    };
    let keys = json["config"].as_object().into_iter().flat_map(|config| config.keys());
    keys.filter(|key| !arguments.has(key)).cloned().collect()
}

/// Sets a field, if `json` is an object.
fn set(json: &mut Value, key: &str, value: impl Into<Value>) {
    json.as_object_mut().map(|fields| fields.insert(key.into(), value.into()));
}

fn remove(json: &mut Value, key: &str) -> Option<Value> {
    json.as_object_mut()?.remove(key)
}

impl Reviewer {
    fn note(&mut self, kind: ObstacleKind, place: Place, message: impl Into<String>) -> &mut Obstacle {
        let message = format!("{:.1000}", message.into());
        let alike = self.obstacles.entry(kind).or_default();
        alike.truncate(MOST_OF_A_KIND - 1);
        alike.push_mut(Obstacle { kind, layer: place.layer.into(), message, mend: None, help: None })
    }

    /// Notes something that stops the loader, and how it has been mended.
    fn mended(&mut self, place: Place, message: impl Into<String>, mend: impl Into<String>) {
        self.note(ObstacleKind::Refused, place, message).mend = Some(mend.into());
    }

    /// The parser limits how deep this goes.
    fn visit(&mut self, json: &mut Value, place: Place) {
        let is_object = !class_of(json).is_empty();
        match json {
            Value::String(name) if !place.kind.is_empty() => self.look_up(name, &Value::Null, place),
            Value::Array(items) => items.iter_mut().for_each(|item| self.visit(item, place)),
            _ if is_object => self.visit_object(json, place),
            Value::Object(fields) => fields.values_mut().for_each(|value| self.visit(value, place)),
            _ => {}
        }
    }

    fn visit_object(&mut self, json: &mut Value, place: Place) {
        let path = match (place.holder, json["name"].as_str().or(json["config"]["name"].as_str())) {
            (Holder::File | Holder::Wrapper, _) | (_, None) => place.layer.into(),
            (_, Some(name)) if place.layer.is_empty() => format!("{name:.1000}"),
            (_, Some(name)) => format!("{:.1000}/{name:.1000}", place.layer),
        };
        let place = Place { layer: &path, ..place };
        self.note_code(json, place);
        match self.loader {
            Some(Version::Two) => self.load_in_keras_2(json, place),
            Some(Version::Three) => self.load_in_keras_3(json, place),
            None => {}
        }
        let name = name_of(json).unwrap_or_default().to_owned();
        self.look_up(&name, json, place);

        let is_known = is_built_in(place.kind, &name);
        let is_chain = class_of(json) == "Sequential";
        let has_layers = is_network(json);
        let inside = Place { holder: Holder::Wrapper, ..place };
        for (key, value) in json.as_object_mut().into_iter().flatten() {
            if key != "config" {
                self.visit(value, Place { kind: "", ..inside });
                continue;
            }
            let listed = if value.is_array() { Some(&mut *value) } else { value.get_mut("layers") };
            let mut listed = listed.filter(|_| has_layers).and_then(Value::as_array_mut).map(std::mem::take);
            let count = listed.as_ref().map_or(0, Vec::len);
            for (index, layer) in listed.iter_mut().flatten().enumerate() {
                let holder = if is_chain {
                    Holder::Sequential { is_last: index + 1 == count }
                } else {
                    Holder::Functional
                };
                self.visit(layer, Place { kind: "layer", holder, ..place });
            }
            self.visit_settings(value, inside, is_known);
            match listed {
                Some(listed) if value.is_array() => *value = listed.into(),
                Some(listed) => set(value, "layers", listed),
                None => {}
            }
        }
    }

    /// Only in a class that is built in does a setting's name tell what it holds.
    fn visit_settings(&mut self, settings: &mut Value, place: Place, is_known: bool) {
        let Value::Object(fields) = settings else {
            return self.visit(settings, Place { kind: "", ..place });
        };
        for (key, value) in fields {
            let kind = if is_known { kind_of(key, place.kind) } else { "" };
            self.visit(value, Place { kind, ..place });
        }
    }

    /// Notes an object that the loader does not find. `json` is null if only its name is given.
    fn look_up(&mut self, name: &str, json: &Value, place: Place) {
        let module = json["module"].as_str().filter(|&module| module != "builtins");
        let is_foreign = module.is_some_and(|module| !is_keras_module(module));
        let is_function = class_of(json) == "function";
        let is_operation = place.kind == "layer" && op_of(json).starts_with(OPERATION_PREFIX);
        // Keras 3 imports these of its own parts by their modules.
        let is_imported =
            self.writer == Version::Three && module.is_some_and(|module| module.starts_with("keras.src."));
        let is_plain_data = place.kind.is_empty() && !is_foreign && !is_function || name.starts_with("__");
        if is_plain_data || is_operation || is_imported {
            return;
        }
        if name == "hard_sigmoid" && self.loader.is_some_and(|loader| loader != self.writer) {
            let message = "hard_sigmoid is 0.2x + 0.5 in Keras 2 and x/6 + 0.5 in Keras 3, so the model predicts otherwise";
            self.note(ObstacleKind::Differs, place, message).help = (self.is_hdf5 && self.writer == Version::Two).then_some(
                "give load_model custom_objects={'hard_sigmoid': lambda x: keras.ops.clip(0.2 * x + 0.5, 0, 1)}",
            );
        }
        let kind = if place.kind.is_empty() { "object" } else { place.kind };
        let is_known =
            is_built_in(place.kind, name) || place.kind == "layer" && Family::of(name) != Family::Unknown;
        // Keras 3 looks for these only when training starts.
        let is_deferred = place.is_compiled && json.is_null() && self.loader == Some(Version::Three);
        if is_foreign || !is_known {
            let package = module.and_then(|module| module.split('.').next());
            let is_kin = matches!(package, Some("keras_hub" | "keras_cv" | "keras_nlp"));
            let is_needed = !is_kin && !is_deferred;
            let message =
                format!("The {kind} '{name}' is not a part of Keras, so the loader must be given it");
            self.note(ObstacleKind::Custom { is_needed }, place, message).help = Some(match () {
                () if is_kin => "install the package that has it",
                () if place.is_compiled => {
                    "pass it to load_model in custom_objects, or load with compile=False"
                }
                () => "pass it to load_model in custom_objects",
            });
        } else if let Some(loader) =
            self.loader.filter(|&loader| !has(loader, place.kind, name) && !is_deferred)
        {
            self.note(ObstacleKind::Refused, place, format!("{loader} has no {kind} '{name}'")).help =
                place.is_compiled.then_some("load it with compile=False");
        }
    }
}
