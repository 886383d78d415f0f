//! What the elements of an input stand for.

use serde::Serialize;
use serde_json::Value as Json;

use crate::report::{counted, thousands};
use crate::tensor::{DType, Shape};

/// What each element of a tensor must be, going by the ops that read it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Content {
    /// A serialized `tf.Example`.
    Example {
        /// Whether it is a `tf.SequenceExample`.
        is_sequence: bool,
        /// What is read from it, by name. Empty if the model works the names out as it runs.
        features: Vec<Feature>,
    },
    /// The bytes of a file.
    File {
        /// The types that are expected, such as `JPEG`.
        types: Vec<&'static str>,
    },
    /// Web-safe base64.
    Base64 {
        /// What that encodes.
        holds: Option<Box<Content>>,
    },
    /// A line of CSV.
    Csv {
        /// What separates its fields.
        delimiter: String,
        /// Its fields, as far as the last that is read.
        columns: Vec<Column>,
    },
    /// A number, written out.
    Number,
    /// The bytes of some numbers.
    Raw {
        /// Their type.
        dtype: DType,
    },
    /// Something to look up in a vocabulary.
    Words {
        /// Whether it is first cut into words.
        is_split: bool,
        /// How many entries the vocabulary has.
        count: u64,
        /// The first few, without the markers for padding and unknown words.
        first: Vec<String>,
    },
}

/// One feature of an example.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Feature {
    /// Its key.
    pub name: String,
    /// The type of its values.
    pub dtype: DType,
    /// Their shape in one example. A feature list has its steps first.
    pub shape: Shape,
    /// Whether it is a feature list of a sequence example.
    pub is_list: bool,
    /// Whether an example without it is refused.
    pub required: bool,
    /// What stands in for it, if that is short.
    pub default: Option<Json>,
    /// What each value is.
    pub holds: Option<Content>,
}

/// One field of a line of CSV.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Column {
    /// Its type; `None` if it is skipped.
    pub dtype: Option<DType>,
    /// What its value is.
    pub holds: Option<Content>,
}

impl Content {
    /// What it is beneath any base64.
    pub fn decoded(&self) -> &Self {
        match self {
            Self::Base64 { holds: Some(inner) } => inner.decoded(),
            content => content,
        }
    }

    /// The features, if it is an example.
    pub fn features(&self) -> Option<&[Feature]> {
        if let Self::Example { features, .. } = self.decoded() { Some(features) } else { None }
    }

    /// Whether it is bytes rather than text.
    pub fn is_binary(&self) -> bool {
        matches!(self, Self::Example { .. } | Self::File { .. } | Self::Raw { .. })
    }
}

impl std::fmt::Display for Content {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Example { is_sequence: false, .. } => f.write_str("a tf.Example"),
            Self::Example { .. } => f.write_str("a tf.SequenceExample"),
            Self::File { types } => match types.split_last() {
                Some((last, others @ [_, ..])) => write!(f, "a {} or {last} file", others.join(", ")),
                _ => write!(f, "a {} file", types.concat()),
            },
            Self::Base64 { holds: None } => f.write_str("web-safe base64"),
            Self::Base64 { holds: Some(inner) } => write!(f, "web-safe base64 of {inner}"),
            Self::Csv { delimiter, columns } => {
                let name = |column: &Column| column.dtype.map_or("skipped".into(), |dtype| dtype.to_string());
                let names: Vec<_> = columns.iter().map(name).collect();
                write!(f, "a CSV line of {}: {}", counted(columns.len(), "field"), names.join(delimiter))
            }
            Self::Number => f.write_str("a number, as text"),
            Self::Raw { dtype } => write!(f, "the bytes of {dtype} values"),
            Self::Words { is_split, count, first } => {
                let what = if *is_split { "text, for a vocabulary of" } else { "one of" };
                let more = if (first.len() as u64) < *count { ", ..." } else { "" };
                write!(f, "{what} {}: {}{more}", thousands(*count), first.join(", "))
            }
        }
    }
}
