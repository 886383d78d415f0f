//! What Keras 2 writes beside a SavedModel, so that it can build its layers again.

use std::borrow::Cow;

use prost::Message;

use super::Model;
use crate::proto::wire::WireError;
use crate::source::Span;

#[derive(Clone, prost::Message)]
struct SavedMetadata {
    #[prost(message, repeated, tag = "1")]
    objects: Vec<KerasObject>,
}

/// A layer, a model or a metric.
#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct KerasObject {
    /// Its class and configuration, as Python's JSON.
    #[prost(string, tag = "5")]
    pub json: String,
}

/// The members that come before a Keras object's configuration.
#[derive(serde::Deserialize)]
struct Heading {
    name: String,
    class_name: String,
}

impl Model {
    /// The class of each Keras layer, by the layer's name.
    pub(crate) fn keras_classes(&self) -> foldhash::HashMap<String, Box<str>> {
        let heading = |json: &str| {
            let (start, _) = json.split_once(r#", "config": {"#)?;
            let heading: Heading = serde_json::from_str(&format!("{start}}}")).ok()?;
            Some((heading.name, heading.class_name.into()))
        };
        self.keras_texts().iter().filter_map(|json| heading(json)).collect()
    }

    /// The JSON of each Keras object in a SavedModel. Before TensorFlow 2.5, that was in the object graph.
    pub(crate) fn keras_texts(&self) -> Vec<String> {
        let mut texts: Vec<_> =
            self.keras_objects().unwrap_or_default().into_iter().map(|object| object.json).collect();
        if texts.is_empty() {
            let objects = self.object_graph().into_iter().flat_map(|graph| graph.objects);
            texts.extend(objects.filter_map(|object| Some(object.user_object?.metadata)));
        }
        texts.retain(|json| !json.is_empty());
        texts
    }

    /// The objects in `keras_metadata.pb`; none if there is no such file.
    pub(crate) fn keras_objects(&self) -> Result<Vec<KerasObject>, WireError> {
        let path = self.file.with_file_name("keras_metadata.pb");
        if !self.is_object_export() || !path.is_file() {
            return Ok(Vec::new());
        }
        let bytes = Span::open(&path)?.to_vec()?;
        Ok(SavedMetadata::decode(&bytes[..]).map_err(|_| WireError::Malformed(0))?.objects)
    }
}

/// The strings of a JSON text in order, keys included. Python writes NaN and Infinity, which a JSON parser
/// would refuse, so the text between them is not looked at.
fn strings(json: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let mut rest = json;
    std::iter::from_fn(move || {
        rest = &rest[rest.find('"')?..];
        let mut end = 1;
        loop {
            end += memchr::memchr2(b'"', b'\\', rest.as_bytes().get(end..)?)?;
            if rest.as_bytes()[end] == b'"' {
                break;
            }
            end += 2;
        }
        let literal;
        (literal, rest) = rest.split_at(end + 1);
        Some(match literal.contains('\\') {
            true => Cow::Owned(serde_json::from_str(literal).unwrap_or_default()),
            false => Cow::Borrowed(&literal[1..end]),
        })
    })
}

/// The names of the Lambda layers in a Keras configuration.
pub(crate) fn lambda_layers(json: &str) -> Vec<String> {
    // An escape can spell any letter.
    if !json.contains("ambda") && !json.contains("\\u") {
        return Vec::new();
    }
    let is_lambda = |class: &str| matches!(class, "Lambda" | "__lambda__") || class.ends_with(">Lambda");
    let (mut names, mut previous, mut wants_name) = (Vec::<String>::new(), Cow::Borrowed(""), false);
    for string in strings(json) {
        if previous == "class_name" && is_lambda(&string) {
            names.push(String::new());
            wants_name = true;
        } else if let Some(name) = names.last_mut().filter(|_| wants_name && previous == "name") {
            name.push_str(&string);
            wants_name = false;
        }
        previous = string;
    }
    names
}

#[cfg(test)]
mod tests {
    use super::lambda_layers;

    #[test]
    fn lambdas_are_found_however_they_are_spelt() {
        let layer = |class| {
            format!(r#"{{"max": NaN, "x": "\"", "class_name": "{class}", "config": {{"name": "twice"}}}}"#)
        };
        assert_eq!(lambda_layers(&layer("Lambda")), ["twice"]);
        assert_eq!(lambda_layers(&layer(r"L\u0061mbda")), ["twice"]);
        assert!(lambda_layers(&layer("TFOpLambda")).is_empty() && lambda_layers("\"ambda\\").is_empty());
    }
}
