//! Reads a vocabulary file as `InitializeTableFromTextFile` does, and refuses what it refuses.

use std::hash::Hash;

use foldhash::HashMap;

use super::numerals::{parse_float, parse_integer};
use crate::format::{Asset, is_lfs_file};
use crate::report::{byte_size, counted};
use crate::schema::{AttrError, Attrs};
use crate::source::Span;
use crate::tensor::{DType, Data, Element, Tensor, TensorError};

/// The entries of a table: two vectors, with an element for each line that was read.
#[derive(Debug, Clone)]
pub(crate) struct Vocabulary {
    pub keys: Tensor,
    pub values: Tensor,
}

/// Why a file cannot fill a table. Lines count from 1. The text is to follow the file's name.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum VocabularyError {
    #[error("it is not in the assets folder")]
    Missing,
    #[error("it is a link that leads out of the model's folder; put the file itself there")]
    LinkedOut,
    #[error("it cannot be read: {0}")]
    Unreadable(String),
    /// The file has more bytes than the caller allows. TensorFlow has no such limit.
    #[error("at {}, it is too large", byte_size(*.0))]
    TooLarge(u64),
    /// TensorFlow may well take this, and fill the table with the pointer's three lines.
    #[error("it is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`")]
    LfsPointer,
    #[error("it is empty")]
    Empty,
    #[error("line {line} is empty")]
    EmptyLine { line: usize },
    #[error("it has {}, but vocab_size is {wanted}", counted(*found, "line"))]
    TooFewLines { found: usize, wanted: usize },
    #[error("line {line} has {}, but {wanted} are needed", counted(*found, "column"))]
    TooFewColumns { line: usize, found: usize, wanted: usize },
    #[error("line {line} has {text:?} where a number of type {dtype} is needed")]
    NotANumber { line: usize, text: String, dtype: DType },
    #[error("line {line} repeats the key {key:?} of line {first} with another value")]
    RepeatedKey { line: usize, first: usize, key: String },
    /// The node's attrs do not suit its op or its table, whatever the file holds.
    #[error("{0}")]
    Settings(String),
}

type Result<T> = std::result::Result<T, VocabularyError>;

impl From<AttrError> for VocabularyError {
    fn from(error: AttrError) -> Self {
        Self::Settings(error.to_string())
    }
}

impl From<TensorError> for VocabularyError {
    fn from(error: TensorError) -> Self {
        Self::Settings(error.to_string())
    }
}

/// Reads one of a model's assets, of at most `most_bytes`, and never a file outside the model's folder.
/// `attrs` are those of the `InitializeTableFromTextFile` node, and the dtypes are its table's.
pub(crate) fn read(
    asset: &Asset,
    attrs: Attrs,
    key_dtype: DType,
    value_dtype: DType,
    most_bytes: u64,
) -> Result<Vocabulary> {
    let path = asset.path.as_ref().filter(|path| path.is_file()).ok_or(VocabularyError::Missing)?;
    if asset.is_linked_out {
        return Err(VocabularyError::LinkedOut);
    }
    if is_lfs_file(path) {
        return Err(VocabularyError::LfsPointer);
    }
    let text = match Span::open(path) {
        Ok(file) if file.len() > most_bytes => return Err(VocabularyError::TooLarge(file.len())),
        file => file.and_then(|file| file.to_vec()),
    };
    let text = text.map_err(|error| VocabularyError::Unreadable(error.to_string()))?;
    parse(&text, attrs, key_dtype, value_dtype)
}

/// As [`read`], given the file's text.
pub(crate) fn parse(text: &[u8], attrs: Attrs, key_dtype: DType, value_dtype: DType) -> Result<Vocabulary> {
    let keys = Column::new(attrs, "key", key_dtype)?;
    let values = Column::new(attrs, "value", value_dtype)?;
    let lines = lines(text, usize::try_from(attrs.int("vocab_size").unwrap_or(-1)).ok())?;
    let vocabulary = Vocabulary { keys: keys.read(&lines)?, values: values.read(&lines)? };
    match vocabulary.first_conflict() {
        None => Ok(vocabulary),
        Some((first, index)) => Err(VocabularyError::RepeatedKey {
            line: index + 1,
            first: first + 1,
            key: excerpt(keys.field(lines[index], index)?),
        }),
    }
}

/// The first `wanted` lines, or all of them. A line ends at LF, and loses one CR from its end.
fn lines(text: &[u8], wanted: Option<usize>) -> Result<Vec<&[u8]>> {
    if wanted == Some(0) {
        return Err(VocabularyError::Settings("vocab_size is 0, but must be positive or -1".into()));
    }
    let mut lines: Vec<_> =
        text.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect();
    lines.pop_if(|last| last.is_empty());
    lines.truncate(wanted.unwrap_or(usize::MAX));
    match (lines.iter().position(|line| line.is_empty()), wanted) {
        (Some(index), _) => Err(VocabularyError::EmptyLine { line: index + 1 }),
        _ if lines.is_empty() => Err(VocabularyError::Empty),
        (_, Some(wanted)) if lines.len() < wanted => {
            Err(VocabularyError::TooFewLines { found: lines.len(), wanted })
        }
        _ => Ok(lines),
    }
}

/// The start of a field, short enough for a message.
fn excerpt(field: &[u8]) -> String {
    const MOST: usize = 60;
    let rest = if field.len() > MOST { "…" } else { "" };
    format!("{}{rest}", String::from_utf8_lossy(&field[..field.len().min(MOST)]))
}

/// Which part of each line is taken.
#[derive(Clone, Copy)]
enum Source {
    LineNumber { offset: i64 },
    WholeLine,
    Field { index: usize, delimiter: u8 },
}

/// The keys or the values.
struct Column {
    source: Source,
    dtype: DType,
}

impl Column {
    /// `side` is `key` or `value`.
    fn new(attrs: Attrs, side: &str, dtype: DType) -> Result<Self> {
        let refuse = |reason: String| Err(VocabularyError::Settings(reason));
        let &[delimiter] = attrs.str("delimiter").unwrap_or("\t").as_bytes() else {
            return refuse("the delimiter must be one byte".into());
        };
        let source = match attrs.int(&format!("{side}_index"))? {
            -1 if dtype == DType::INT64 => Source::LineNumber { offset: attrs.int("offset").unwrap_or(0) },
            -1 => return refuse(format!("the {side}s are line numbers, which are int64, not {dtype}")),
            -2 if matches!(dtype, DType::STRING | DType::INT32 | DType::INT64) => Source::WholeLine,
            -2 => return refuse(format!("the {side}s are whole lines, which cannot be {dtype}")),
            index @ 0.. => Source::Field { index: index as usize, delimiter },
            index => return refuse(format!("{side}_index is {index}, but must be at least -2")),
        };
        Ok(Self { source, dtype })
    }

    fn field<'a>(&self, line: &'a [u8], line_index: usize) -> Result<&'a [u8]> {
        let Source::Field { index, delimiter } = self.source else { return Ok(line) };
        let fields = || line.split(move |&byte| byte == delimiter);
        fields().nth(index).ok_or_else(|| VocabularyError::TooFewColumns {
            line: line_index + 1,
            found: fields().count(),
            wanted: index + 1,
        })
    }

    fn read(&self, lines: &[&[u8]]) -> Result<Tensor> {
        if let Source::LineNumber { offset } = self.source {
            let numbers = (0..lines.len() as i64).map(|index| offset.wrapping_add(index));
            return Ok(Tensor::from_vec([lines.len()], numbers.collect())?);
        }
        // TensorFlow hands a number to its parser as a C string.
        fn before_nul(field: &[u8]) -> &[u8] {
            &field[..memchr::memchr(0, field).unwrap_or(field.len())]
        }
        match self.dtype {
            DType::STRING => self.read_as(lines, |field| Some(field.to_vec())),
            DType::INT32 => self.read_as(lines, |field| parse_integer::<i32>(before_nul(field))),
            DType::INT64 => self.read_as(lines, |field| parse_integer::<i64>(before_nul(field))),
            DType::FLOAT => self.read_as(lines, |field| parse_float::<f32>(before_nul(field))),
            DType::DOUBLE => self.read_as(lines, |field| parse_float::<f64>(before_nul(field))),
            dtype => Err(VocabularyError::Settings(format!("a text file cannot fill a table of {dtype}"))),
        }
    }

    fn read_as<T: Element>(&self, lines: &[&[u8]], parse: fn(&[u8]) -> Option<T>) -> Result<Tensor> {
        let element = |(index, line): (usize, &&[u8])| {
            let field = self.field(line, index)?;
            parse(field).ok_or_else(|| VocabularyError::NotANumber {
                line: index + 1,
                text: excerpt(field),
                dtype: self.dtype,
            })
        };
        Ok(Tensor::from_vec([lines.len()], lines.iter().enumerate().map(element).collect::<Result<_>>()?)?)
    }
}

impl Vocabulary {
    /// The first entry whose key an earlier one has with another value: the index of that one, and its own.
    fn first_conflict(&self) -> Option<(usize, usize)> {
        match self.keys.data() {
            Data::Str(keys) => self.conflict_among(keys),
            Data::I32(keys) => self.conflict_among(keys),
            Data::I64(keys) => self.conflict_among(keys),
            // No table has keys of another type.
            _ => None,
        }
    }

    fn conflict_among<K: Hash + Eq>(&self, keys: &[K]) -> Option<(usize, usize)> {
        let value = |index: usize| self.values.data().slice(index..index + 1);
        let mut seen = HashMap::with_capacity_and_hasher(keys.len(), Default::default());
        keys.iter().enumerate().find_map(|(index, key)| {
            let first = *seen.entry(key).or_insert(index);
            (first != index && value(first) != value(index)).then_some((first, index))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    const WORDS: &str = "key_index=-2 value_index=-1";
    const PAIRS: &str = "key_index=0 value_index=1";

    fn parsed(text: &str, attrs: &str, value_dtype: DType) -> Result<Vocabulary> {
        let graph = testing::graph(&format!("fill = InitializeTableFromTextFileV2() {attrs}"));
        parse(text.as_bytes(), graph.find("fill").unwrap().attrs(), DType::STRING, value_dtype)
    }

    fn entries(text: &str, attrs: &str) -> String {
        let Vocabulary { keys, values } = parsed(text, attrs, DType::INT64).unwrap();
        let pairs = keys.as_slice::<Vec<u8>>().unwrap().iter().zip(values.as_slice::<i64>().unwrap());
        pairs.map(|(key, value)| format!("{}={value};", String::from_utf8_lossy(key))).collect()
    }

    #[test]
    fn entries_are_those_of_tensorflow() {
        assert_eq!(entries("a\r\nb\tc\n \n\r", WORDS), "a=0;b\tc=1; =2;");
        assert_eq!(entries("a\rb\r\r\nc", WORDS), "a\rb\r=0;c=1;");
        assert_eq!(entries("a\nb\nb\n\n", &format!("{WORDS} vocab_size=2 offset=5")), "a=5;b=6;");
        assert_eq!(entries("a\t +1 \tx\n\t-2\na\t01", &format!("{PAIRS} offset=5")), "a=1;=-2;a=1;");
        assert_eq!(entries("7,a", "key_index=1 value_index=0 delimiter=','"), "a=7;");
    }

    #[test]
    fn refusals_name_the_line_and_the_cause() {
        let cases = [
            ("", WORDS, DType::INT64, "it is empty"),
            ("a\n\r\nb", WORDS, DType::INT64, "line 2 is empty"),
            ("a\n\n", WORDS, DType::INT64, "line 2 is empty"),
            ("a\nb\na\n", WORDS, DType::INT64, "line 3 repeats the key \"a\" of line 1 with another value"),
            ("a\tnan\na\tnan", PAIRS, DType::FLOAT, "line 2 repeats the key"),
            ("a\n", "key_index=-2 value_index=-1 vocab_size=2", DType::INT64, "1 line, but vocab_size is 2"),
            ("a\n", "key_index=-2 value_index=-1 vocab_size=0", DType::INT64, "vocab_size is 0"),
            ("a\t1\nb", PAIRS, DType::INT64, "line 2 has 1 column, but 2 are needed"),
            ("a\t1.0", PAIRS, DType::INT64, "line 1 has \"1.0\" where a number of type int64 is needed"),
            ("a\t3000000000", PAIRS, DType::INT32, "a number of type int32"),
            ("a\t1", PAIRS, DType::BOOL, "cannot fill a table of bool"),
            ("a", WORDS, DType::INT32, "the values are line numbers, which are int64, not int32"),
            ("1", "key_index=0 value_index=-2", DType::FLOAT, "whole lines, which cannot be float"),
            ("a", "key_index=-2 value_index=-1 delimiter=',;'", DType::INT64, "one byte"),
        ];
        for (text, attrs, dtype, wanted) in cases {
            let said = parsed(text, attrs, dtype).unwrap_err().to_string();
            assert!(said.contains(wanted), "{text:?}: {said}");
        }
    }
}
