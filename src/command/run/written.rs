//! Feeds that are written out on the command line, with the files and examples that they may hold.

use std::io::Read;
use std::path::Path;

use base64::Engine;

use crate::eval::{self, Literal};
use crate::ops::WEB_SAFE_BASE64;
use crate::report::byte_size;
use crate::serving::{Content, encode_example, given_bytes};
use crate::tensor::{DType, Shape, Tensor};

/// The most memory that a byte of JSON takes on its way to a tensor.
const MEMORY_PER_BYTE: u64 = 32;

/// A whole file or pipe, of at most `most_bytes`.
pub fn read_file(path: &Path, most_bytes: u64) -> Result<Vec<u8>, String> {
    let failed = |error| crate::source::ReadError::io(path, error).to_string();
    let too_large = || {
        format!("{} is larger than {}; --max-memory raises the limit", path.display(), byte_size(most_bytes))
    };
    let file = std::fs::File::open(path).map_err(failed)?;
    if file.metadata().map_err(failed)?.len() > most_bytes {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    file.take(most_bytes.saturating_add(1)).read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() as u64 > most_bytes { Err(too_large()) } else { Ok(bytes) }
}

pub fn read_json(path: &Path, max_memory: u64) -> Result<String, String> {
    let bytes = read_file(path, max_memory / MEMORY_PER_BYTE)?;
    String::from_utf8(bytes).map_err(|_| format!("{} is not JSON: it is not text", path.display()))
}

/// Reads the strings of one input.
pub struct Strings<'a> {
    pub content: Option<&'a Content>,
    pub max_memory: u64,
}

impl Strings<'_> {
    pub fn tensor(&self, text: &str, shape: &Shape) -> Result<Tensor, String> {
        let takes_examples = self.content.and_then(Content::features).is_some();
        let takes_bytes = self.content.is_some_and(|content| content.decoded().is_binary());
        let path =
            text.strip_prefix('@').or(Some(text).filter(|text| takes_bytes && Path::new(text).is_file()));
        let json;
        let mut literal = match path {
            Some(path) if takes_examples && path.ends_with(".json") => {
                json = read_json(Path::new(path), self.max_memory)?;
                Literal::parse_whole(&json).map_err(|why| format!("{path}: {why}"))?
            }
            Some(path) => Literal::Quoted(self.file(path)?),
            None if text.trim_start().starts_with('{') && (takes_examples || text.contains("b64")) => {
                Literal::parse_whole(text)?
            }
            None => match (Literal::parse_strings(text)?, self.content) {
                (Literal::Word(_), Some(content)) if content.is_binary() => {
                    let or_json =
                        if takes_examples { "; it can also be written as {\"feature\": value}" } else { "" };
                    return Err(format!("it takes {content}, and there is no file {text}{or_json}"));
                }
                (Literal::Word(plain), _) => Literal::Quoted(plain.into()),
                (literal, _) => literal,
            },
        };
        literal.replace_leaves(&mut |leaf| self.bytes(&leaf).map(Literal::Quoted))?;
        eval::filling_tensor(&literal, DType::STRING, shape, self.max_memory)
    }

    fn file(&self, path: &str) -> Result<Vec<u8>, String> {
        read_file(Path::new(path), self.max_memory).map(|bytes| self.encoded(bytes))
    }

    fn encoded(&self, bytes: Vec<u8>) -> Vec<u8> {
        if let Some(Content::Base64 { .. }) = self.content {
            WEB_SAFE_BASE64.encode(bytes).into()
        } else {
            bytes
        }
    }

    /// What one item stands for.
    fn bytes(&self, item: &Literal) -> Result<Vec<u8>, String> {
        given_bytes(item).unwrap_or_else(|| match (item, self.content.and_then(Content::features)) {
            (Literal::Word(word), _) if word.starts_with('@') => self.file(&word[1..]),
            (Literal::Object(entries), Some(features)) => {
                let names = || features.iter().map(|feature| feature.name.as_str());
                let stranger =
                    entries.iter().find(|entry| !features.is_empty() && names().all(|name| name != entry.0));
                if let Some((name, _)) = stranger {
                    return Err(crate::command::CommandError::unknown("feature", name, names()).to_string());
                }
                let example = encode_example(entries, features, &|item, feature| {
                    if matches!(item, Literal::Word(word) if !word.starts_with('@')) {
                        return Err(format!("it takes strings, not {}", item.describe()));
                    }
                    Strings { content: feature.and_then(|feature| feature.holds.as_ref()), ..*self }
                        .bytes(item)
                });
                example.map(|bytes| self.encoded(bytes))
            }
            (Literal::Object(_), None) => Err("the model does not parse it as a tf.Example".into()),
            // The shell and the prompt both take one layer of quotes away.
            _ => Err(format!("{} has no quotes; write \"NAME=['a','b']\", in both kinds", item.describe())),
        })
    }
}
