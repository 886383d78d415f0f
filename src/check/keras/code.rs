//! What in a configuration is code, imports code, or reaches for files.

use serde_json::Value;

use super::{ObstacleKind, Place, Reviewer, is_built_in};
use crate::catalog::OpTraits;
use crate::catalog::keras::{Family, Version, is_keras_module};
use crate::format::keras::json::{class_of, name_of};

/// Some releases take these from Python's `builtins` if a file asks.
const POWERFUL_BUILTINS: [&str; 7] =
    ["__import__", "breakpoint", "compile", "eval", "exec", "getattr", "open"];

/// Whether a function that a Keras 2 model calls between its layers can reach outside the model.
fn reaches_outside(function: &str) -> bool {
    let op = function.rsplit_once("raw_ops.").map_or(function, |(_, op)| op);
    let is_callback =
        ["numpy_function", "py_function", "py_func", "print"].iter().any(|name| function.ends_with(name));
    let is_in_module =
        function.split('.').any(|part| matches!(part, "io" | "data" | "saved_model" | "train"));
    OpTraits::of(op).always_reaches_outside() || is_callback || is_in_module && !function.contains("decode")
}

fn is_bytecode(function: &Value) -> bool {
    function.is_array() || class_of(function) == "__lambda__"
}

impl Reviewer {
    pub(super) fn note_code(&mut self, json: &Value, place: Place) {
        let class = class_of(json);
        let config = &json["config"];
        if matches!(class, "Lambda" | "__lambda__") || class.ends_with(">Lambda") {
            self.note(
                ObstacleKind::Lambda,
                place,
                "A Lambda runs Python code when Keras loads or calls the model",
            );
            let is_safe_mode = self.loader == Some(Version::Three) || self.loader.is_some() && !self.is_hdf5;
            if is_safe_mode && (is_bytecode(&config["function"]) || is_bytecode(json)) {
                self.note(
                    ObstacleKind::Refused,
                    place,
                    "load_model refuses a Lambda's bytecode by default",
                )
                .help = Some(
                    "if you trust its author, load it with safe_mode=False on the Python version that saved it",
                );
            } else if let Some(name) = config["function"].as_str() {
                self.look_up(
                    name,
                    &serde_json::json!({"class_name": "function"}),
                    Place { kind: "", ..place },
                );
            }
        }
        self.note_import(json, place);

        let function = config["function"].as_str().or(config["node_def"]["op"].as_str());
        let path = match Family::of(class) {
            Family::Operation
                if let Some(function) = function.filter(|function| reaches_outside(function)) =>
            {
                format!("A {class} calls TensorFlow's {function}, which reaches outside the model")
            }
            Family::Lookup | Family::TextVectorization if let Some(path) = config["vocabulary"].as_str() => {
                format!("A {class} reads the file {path} when Keras loads the model")
            }
            _ if class == "TFSMLayer" => format!("A {class} loads the SavedModel at {}", config["filepath"]),
            _ => return,
        };
        self.note(ObstacleKind::Path, place, path);
    }

    fn note_import(&mut self, json: &Value, place: Place) {
        let name = name_of(json).unwrap_or_default();
        let is_function = class_of(json) == "function" || name.starts_with(char::is_lowercase);
        let is_arithmetic = |module: &str| module.split('.').any(|part| part == "ops");
        let message = match json["module"].as_str() {
            _ if name == "TorchModuleWrapper" => {
                format!("A {name} holds a pickle, which runs code when it is read")
            }
            Some("builtins") if POWERFUL_BUILTINS.contains(&name) => {
                format!("The file asks for Python's {name}")
            }
            None | Some("builtins" | "") => return,
            Some(module) if !is_keras_module(module) => {
                format!("The file asks the loader to import {name} from {module}, which is outside Keras")
            }
            Some(module) if is_function && !is_arithmetic(module) && !is_built_in(place.kind, name) => {
                format!("The file asks for the function {module}.{name}, which is not a part of a model")
            }
            Some(_) => return,
        };
        self.note(ObstacleKind::Import, place, message);
    }
}
