//! The JSON bodies of TensorFlow Serving's REST calls.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value as Json, json};

use super::{Content, encode_example, given_bytes};
use crate::eval::{self, Literal};
use crate::tensor::{DType, Data, Shape, Tensor, shortest};

/// What a request gives for its inputs.
enum Form<'a> {
    /// `instances`: a list with an item for each example.
    Rows(Vec<Literal<'a>>),
    /// `inputs`: whole tensors.
    Columns(Literal<'a>),
    /// `examples`, as the classify and regress calls take them, each with the `context` before its own features.
    Examples(Vec<Literal<'a>>),
}

/// A request's body.
pub(crate) struct Body<'a> {
    /// The signature that it names.
    pub signature: Option<String>,
    form: Form<'a>,
}

/// Fails unless the text is JSON, in which Serving also takes `NaN` and `Infinity`.
fn check_syntax(text: &str) -> Result<(), String> {
    // Numbers of the same length keep the columns right, and in a string they change nothing that matters here.
    let plain = text.replace("NaN", "0.0").replace("Infinity", "1.000000");
    let checked = serde_json::from_str::<serde::de::IgnoredAny>(&plain);
    checked.map(drop).map_err(|error| format!("it is not JSON: {error}"))
}

/// The entries of an object that names inputs, which `{"b64": ...}` does not.
fn by_name<'a>(literal: Literal<'a>) -> Result<Vec<(String, Literal<'a>)>, Literal<'a>> {
    match literal {
        Literal::Object(entries) if !matches!(&entries[..], [(key, Literal::Quoted(_))] if key == "b64") => {
            Ok(entries)
        }
        other => Err(other),
    }
}

impl<'a> Body<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        check_syntax(text)?;
        let Literal::Object(entries) = Literal::parse_whole(text)? else {
            return Err("it must be an object, such as {\"instances\": [...]}".into());
        };
        let mut entries = BTreeMap::from_iter(entries);
        let signature = match entries.remove("signature_name") {
            Some(Literal::Quoted(name)) => Some(String::from_utf8_lossy(&name).into_owned()),
            Some(_) => return Err("signature_name must be a string".into()),
            None => None,
        };
        let form = match ["instances", "inputs", "examples"].map(|key| entries.remove(key)) {
            [Some(Literal::List(rows)), None, None] if !rows.is_empty() => Form::Rows(rows),
            [None, Some(columns), None] => Form::Columns(columns),
            [None, None, Some(Literal::List(mut examples))] if !examples.is_empty() => {
                let context = entries.remove("context").map(by_name).transpose();
                let context = context.map_err(|_| "its context must be an object")?.unwrap_or_default();
                for example in &mut examples {
                    let Literal::Object(own) = example else {
                        return Err("each example must be an object".into());
                    };
                    own.splice(..0, context.iter().cloned());
                }
                Form::Examples(examples)
            }
            [Some(_), None, None] | [None, None, Some(_)] => {
                return Err("its instances or examples must be a list that is not empty".into());
            }
            _ => return Err("it must have exactly one of the keys instances, inputs and examples".into()),
        };
        Ok(Self { signature: signature.filter(|name| !name.is_empty()), form })
    }

    /// The value of each input, for a signature whose inputs have these aliases. It must give them all.
    pub fn values(self, aliases: &[&str]) -> Result<Vec<(String, Given<'a>)>, String> {
        let is_examples = matches!(self.form, Form::Examples(_));
        let unnamed = |value| match aliases {
            [only] => Ok(vec![(only.to_string(), value)]),
            _ => Err(format!("it must name its inputs, since the signature has: {}", aliases.join(", "))),
        };
        let named = |literal| {
            let entries = by_name(literal).or_else(unnamed)?;
            let mut given: Vec<_> = entries.iter().map(|entry| entry.0.as_str()).collect();
            let mut wanted = aliases.to_vec();
            given.sort_unstable();
            wanted.sort_unstable();
            match given == wanted {
                true => Ok(entries),
                false => Err(format!(
                    "it gives {}, but the signature takes {}",
                    given.join(", "),
                    wanted.join(", ")
                )),
            }
        };
        let values = match self.form {
            Form::Columns(columns) => named(columns)?,
            Form::Examples(examples) => unnamed(Literal::List(examples))?,
            Form::Rows(rows) => {
                let mut columns = BTreeMap::<_, Vec<_>>::new();
                for (at, row) in rows.into_iter().enumerate() {
                    let entries = named(row).map_err(|why| format!("in instance {at}, {why}"))?;
                    entries
                        .into_iter()
                        .for_each(|(alias, value)| columns.entry(alias).or_default().push(value));
                }
                columns.into_iter().map(|(alias, rows)| (alias, Literal::List(rows))).collect()
            }
        };
        Ok(values.into_iter().map(|(alias, literal)| (alias, Given { literal, is_examples })).collect())
    }
}

/// What a body gives for one input.
pub(crate) struct Given<'a> {
    literal: Literal<'a>,
    is_examples: bool,
}

impl Given<'_> {
    /// As strict as Serving: a number is not in quotes, and one value is a scalar.
    pub fn into_tensor(
        mut self,
        dtype: DType,
        shape: &Shape,
        content: Option<&Content>,
    ) -> Result<Tensor, String> {
        let features = content.and_then(Content::features).unwrap_or_default();
        self.literal.replace_leaves(&mut |leaf| {
            let is_flag = matches!(leaf, Literal::Word("true" | "false"));
            let bytes = match (&leaf, dtype) {
                (Literal::Object(entries), DType::STRING) if self.is_examples => {
                    encode_example(entries, features, &|_, _| Err("expected strings".into()))
                }
                (_, DType::STRING) => given_bytes(&leaf)
                    .unwrap_or_else(|| Err("expected strings, or {\"b64\": \"...\"}".into())),
                (Literal::Word(word), _) if is_flag == (dtype == DType::BOOL) && *word != "null" => {
                    return Ok(leaf);
                }
                _ => Err(format!("expected {dtype} values, but got {}", leaf.describe())),
            };
            bytes.map(Literal::Quoted)
        })?;
        eval::exact_tensor(&self.literal, dtype, shape)
    }
}

pub(super) fn bytes_to_json(bytes: &[u8], is_binary: bool) -> Json {
    match str::from_utf8(bytes) {
        Ok(text) if !is_binary => text.into(),
        _ => json!({ "b64": STANDARD.encode(bytes) }),
    }
}

/// A tensor as nested lists. Strings that are binary, or not UTF-8, become `{"b64": ...}`.
pub(crate) fn to_json(tensor: &Tensor, is_binary: bool) -> Json {
    let dtype = tensor.dtype();
    tensor.nested(&|at| match tensor.data() {
        Data::Str(all) => bytes_to_json(&all[at], is_binary),
        Data::Bool(all) => all[at].into(),
        Data::U64(all) => all[at].into(),
        data if dtype.is_float() => data.number(dtype, at).map(|value| shortest(value, dtype)).into(),
        data => data.integer(at).map(|value| value as i64).into(),
    })
}
