//! A layer's configuration as attrs. What is nested gets dotted names, such as `layer.units`.

use serde_json::Value;

use super::config::shape_of;
use crate::format::keras::json::{class_of, op_of};
use crate::proto::NodeDef;
use crate::proto::attr_value::ListValue;

/// What is nested deeper than a name of this length is kept as JSON.
const LONGEST_NAME: usize = 200;

/// Sets an attr for each setting of a configuration. `prefix` is empty or ends in a dot.
pub fn set_all(node: &mut NodeDef, prefix: &str, config: &Value) {
    for (key, value) in config.as_object().into_iter().flatten().filter(|field| field.0 != "name") {
        set(node, &format!("{prefix}{key}"), value);
    }
}

/// The items of nested lists, in order.
fn leaves(json: &Value) -> Vec<&Value> {
    json.as_array().map_or_else(|| vec![json], |items| items.iter().flat_map(leaves).collect())
}

fn plain_list(json: &Value) -> Option<ListValue> {
    let items = leaves(json);
    let empty = ListValue::default;
    let ints =
        || Some(ListValue { i: items.iter().map(|item| item.as_i64()).collect::<Option<_>>()?, ..empty() });
    let floats = || {
        Some(ListValue {
            f: items.iter().map(|item| Some(item.as_f64()? as f32)).collect::<Option<_>>()?,
            ..empty()
        })
    };
    let texts = || {
        Some(ListValue {
            s: items.iter().map(|item| Some(item.as_str()?.into())).collect::<Option<_>>()?,
            ..empty()
        })
    };
    // Several shapes in a row would pass for one.
    let is_nested = json[0].is_array();
    let is_shapes = is_nested && items.iter().any(|item| item.is_null());
    if is_shapes { None } else { ints().or_else(floats).or_else(texts) }
}

/// Sets one attr, or several if the value has parts. `None` sets nothing.
pub fn set(node: &mut NodeDef, name: &str, value: &Value) {
    let config = &value["config"];
    match value {
        Value::Null => {}
        Value::Bool(flag) => node.set_attr(name, *flag),
        Value::Number(number) if let Some(int) = number.as_i64() => node.set_attr(name, int),
        Value::Number(number) => node.set_attr(name, number.as_f64().unwrap_or(f64::NAN) as f32),
        Value::String(text) => node.set_attr(name, text.as_str()),
        Value::Array(_)
            if !(name.ends_with("shape") && value[0].is_array())
                && let Some(list) = plain_list(value) =>
        {
            node.set_attr(name, list)
        }
        Value::Array(_) if let Some(shape) = shape_of(value) => node.set_attr(name, &shape),
        _ if name.len() > LONGEST_NAME => node.set_attr(name, value.to_string().as_str()),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| set(node, &format!("{name}.{index}"), item));
        }
        Value::Object(_) => match class_of(value) {
            "" => set_all(node, &format!("{name}."), value),
            "__numpy__" | "__tensor__" => set(node, name, &config["value"]),
            "DTypePolicy" | "FloatDTypePolicy" | "Policy" => set(node, name, &config["name"]),
            _ if !config.is_object() && !config.is_null() => set(node, name, config),
            _ => {
                node.set_attr(name, op_of(value).as_str());
                set_all(node, &format!("{name}."), config);
            }
        },
    }
}

/// An index such as `[:, 0]` in Python's spelling, without its brackets.
pub fn index_text(json: &Value) -> Option<String> {
    let item = |item: &Value| {
        let slice = if class_of(item) == "__slice__" { &item["config"] } else { item };
        let bound = |key| {
            if slice[key].is_null() {
                Some(String::new())
            } else {
                slice[key].as_i64().map(|at| at.to_string())
            }
        };
        match item {
            Value::Null => Some("None".into()),
            Value::Number(position) => position.as_i64().map(|position| position.to_string()),
            _ if class_of(item) == "__ellipsis__" => Some("...".into()),
            _ if slice.get("start").is_none() => None,
            _ if slice["step"].is_null() => Some(format!("{}:{}", bound("start")?, bound("stop")?)),
            _ => Some(format!("{}:{}:{}", bound("start")?, bound("stop")?, bound("step")?)),
        }
    };
    let items = json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice);
    Some(items.iter().map(item).collect::<Option<Vec<String>>>()?.join(", "))
}
