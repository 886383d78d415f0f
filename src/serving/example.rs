//! A `tf.Example` that is written as JSON: an object with a value, or a list of values, for each feature.

use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;

use super::Feature;
use crate::eval::Literal;
use crate::proto::example::{Example, Values};
use crate::tensor::DType;

/// Reads a value that is not a plain string, such as the name of a file, for a feature.
type ReadBytes<'a> = &'a dyn Fn(&Literal, Option<&Feature>) -> Result<Vec<u8>, String>;

/// The bytes of a string, or of `{"b64": "..."}`. `None` for anything else.
pub(crate) fn given_bytes(literal: &Literal) -> Option<Result<Vec<u8>, String>> {
    match literal {
        Literal::Quoted(bytes) => Some(Ok(bytes.clone())),
        Literal::Object(entries) => match &entries[..] {
            [(key, Literal::Quoted(text))] if key == "b64" => Some(
                STANDARD_PAD_INDIFFERENT.decode(text).map_err(|_| "a b64 value is not valid base64".into()),
            ),
            _ => None,
        },
        _ => None,
    }
}

/// The innermost items, in order.
fn leaves<'a>(literal: &'a Literal<'a>) -> Vec<&'a Literal<'a>> {
    match literal {
        Literal::List(items) => items.iter().flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}

fn numbers<T: FromStr>(items: &[&Literal]) -> Option<Vec<T>> {
    items.iter().map(|item| if let Literal::Word(word) = item { word.parse().ok() } else { None }).collect()
}

/// The values of one feature. If the model does not say what type they are, their spelling does.
fn values(literal: &Literal, feature: Option<&Feature>, read_bytes: ReadBytes) -> Result<Values, String> {
    let items = leaves(literal);
    let ints = || numbers(&items).map(Values::Ints);
    let floats = || numbers(&items).map(Values::Floats);
    let strings = || {
        let one = |item: &&Literal| given_bytes(item).unwrap_or_else(|| read_bytes(item, feature));
        items.iter().map(one).collect::<Result<_, _>>().map(Values::Bytes)
    };
    match feature.map(|feature| feature.dtype) {
        Some(DType::INT64) => ints().ok_or_else(|| "expected whole numbers".into()),
        Some(DType::FLOAT) => floats().ok_or_else(|| "expected numbers".into()),
        Some(_) => strings(),
        None => ints().or_else(floats).map_or_else(strings, Ok),
    }
}

/// Serializes an example, with the types that the model's `features` have. A feature list has an item for
/// each step.
pub(crate) fn encode_example<'a>(
    entries: impl IntoIterator<Item = &'a (String, Literal<'a>)>,
    features: &[Feature],
    read_bytes: ReadBytes,
) -> Result<Vec<u8>, String> {
    let by_name: foldhash::HashMap<_, _> = features.iter().map(|feature| (&feature.name, feature)).collect();
    let mut example = Example::default();
    for (name, literal) in entries {
        let feature = by_name.get(name).copied();
        let read = |literal| {
            values(literal, feature, read_bytes).map_err(|why| format!("in the feature '{name}', {why}"))
        };
        match literal {
            _ if !feature.is_some_and(|feature| feature.is_list) => {
                example.features.push((name.clone(), read(literal)?))
            }
            Literal::List(steps) => {
                example.feature_lists.push((name.clone(), steps.iter().map(read).collect::<Result<_, _>>()?));
            }
            _ => {
                return Err(format!(
                    "'{name}' is a feature list, so it takes a list with an item for each step"
                ));
            }
        }
    }
    Ok(example.write())
}
