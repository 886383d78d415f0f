//! JSON as Keras writes it.

use serde_json::Value;

use crate::catalog::keras::{Family, OPERATION_PREFIX, Version, is_keras_module};

const NON_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// What stands for a number that JSON does not have.
fn stand_in(word: &str) -> String {
    format!(r#"{{"class_name":"__float__","config":"{word}"}}"#)
}

/// Parses Python's JSON. Its `NaN` and `Infinity` become objects, and its tuples become lists.
pub fn parse(text: &[u8]) -> Result<Value, serde_json::Error> {
    let mut json =
        serde_json::from_slice(text).or_else(|_| serde_json::from_slice(&without_non_finite(text)))?;
    untuple(&mut json);
    Ok(json)
}

/// Prints JSON as Python would read it back, in ASCII.
pub fn print(json: &Value) -> String {
    let text = NON_FINITE.iter().fold(json.to_string(), |text, word| text.replace(&stand_in(word), word));
    let mut ascii = String::with_capacity(text.len());
    for unit in text.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x80) => ascii.push(byte.into()),
            _ => ascii += &format!("\\u{unit:04x}"),
        }
    }
    ascii
}

fn without_non_finite(mut text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    let mut is_in_string = false;
    while let [first, ..] = text {
        if let Some(word) = NON_FINITE.iter().find(|word| !is_in_string && text.starts_with(word.as_bytes()))
        {
            plain.extend(stand_in(word).bytes());
            text = &text[word.len()..];
            continue;
        }
        is_in_string ^= *first == b'"';
        let (taken, rest) = text.split_at(text.len().min(1 + usize::from(*first == b'\\')));
        plain.extend(taken);
        text = rest;
    }
    plain
}

/// The parser limits how deep this goes.
fn untuple(json: &mut Value) {
    // With any further field, a loader might read what is dropped here.
    let has_at_most = |json: &Value, count| json.as_object().is_none_or(|fields| fields.len() <= count);
    if matches!(class_of(json), "__tuple__" | "TensorShape")
        && has_at_most(json, 2)
        && has_at_most(&json["config"], 1)
    {
        let place =
            ["/items", "/config/value", "/config"].into_iter().find(|place| json.pointer(place).is_some());
        if let Some(items) = place.and_then(|place| json.pointer_mut(place)) {
            *json = items.take();
        }
    }
    match json {
        Value::Array(items) => items.iter_mut().for_each(untuple),
        Value::Object(fields) => fields.values_mut().for_each(untuple),
        _ => {}
    }
}

/// The class of a serialized object; empty if it is something else.
pub fn class_of(json: &Value) -> &str {
    json["class_name"].as_str().unwrap_or_default()
}

/// What something is called that may be given by name, as a function or as an object.
pub fn name_of(json: &Value) -> Option<&str> {
    match class_of(json) {
        "" => json.as_str(),
        "function" => json["config"].as_str(),
        class => Some(class),
    }
}

/// The op for a serialized layer.
pub fn op_of(json: &Value) -> String {
    let class = class_of(json);
    let module = json["module"].as_str();
    // In an HDF5 file, an operation is told from a layer only by how little it has.
    let is_operation = module.map_or_else(
        || {
            json["config"]["trainable"].is_null()
                && json["inbound_nodes"][0]["args"].is_array()
                && Version::Three.find("operation", class).is_some()
        },
        |module| module.starts_with("keras.src.ops"),
    );
    match Family::of(class) {
        _ if is_operation => format!("{OPERATION_PREFIX}{class}"),
        Family::Unknown if !class.is_empty() => class.into(),
        Family::Weight | Family::Unknown => format!("custom.{class}"),
        _ if module.is_some_and(|module| !is_keras_module(module)) => format!("custom.{class}"),
        _ => class.into(),
    }
}

/// Whether it is a model that lists its layers.
pub fn is_network(json: &Value) -> bool {
    let config = &json["config"];
    class_of(json) == "Sequential" || config["layers"].is_array() && !config["output_layers"].is_null()
}

/// The items of a list; none if it is something else.
pub fn items(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    #[test]
    fn pythons_extensions_are_read_and_written() {
        let text = r#"{"a\"NaN é": [NaN, -Infinity], "b": {"class_name": "__tuple__", "items": [1, null]}}"#;
        let json = super::parse(text.as_bytes()).unwrap();
        assert_eq!(super::print(&json), r#"{"a\"NaN \u00e9":[NaN,-Infinity],"b":[1,null]}"#);
    }
}
