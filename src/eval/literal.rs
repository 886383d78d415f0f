//! Values typed on a command line, in the spellings of JSON and of Python.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_while1};
use nom::character::complete::{char, multispace0};
use nom::combinator::{cut, opt};
use nom::error::{Error, ErrorKind};
use nom::multi::separated_list0;
use nom::sequence::{delimited, preceded, separated_pair};
use nom::{IResult, Parser};

/// No tensor has more dims, and the parser recurses once for each.
const DEEPEST: usize = 254;

#[derive(Debug, Clone, PartialEq)]
pub enum Literal<'a> {
    /// What stood in quotes, with its escapes undone.
    Quoted(Vec<u8>),
    /// A number or a flag, whose meaning depends on the dtype.
    Word(&'a str),
    List(Vec<Literal<'a>>),
    Object(Vec<(String, Literal<'a>)>),
}

impl<'a> Literal<'a> {
    /// Text that opens a list must be one. Any other text that is not one quoted string is a word.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        match Self::parse_whole(text) {
            Ok(quoted @ Self::Quoted(_)) => Ok(quoted),
            list if text.trim_start().starts_with('[') => list,
            _ => Ok(Self::Word(text)),
        }
    }

    /// As [`Self::parse`], for a tensor of strings.
    pub fn parse_strings(text: &'a str) -> Result<Self, String> {
        Self::parse(text)
            .map_err(|fault| format!("{fault}; for one string that starts with [, write \"NAME='[...'\""))
    }

    /// Text that must be one value, which may be an object.
    pub fn parse_whole(text: &'a str) -> Result<Self, String> {
        let rest = match value(text, 0) {
            Ok(("", literal)) => return Ok(literal),
            Ok((rest, _)) => rest,
            Err(nom::Err::Error(error) | nom::Err::Failure(error)) => error.input,
            Err(nom::Err::Incomplete(_)) => "",
        };
        let what = if text.trim_start().starts_with('{') { "object" } else { "list" };
        Err(match rest.chars().next() {
            None => format!("the {what} is not closed"),
            Some(found) => {
                let column = text[..text.len() - rest.len()].chars().count() + 1;
                format!("the {what} is malformed at character {column}, {found:?}")
            }
        })
    }

    /// Replaces everything that is not a list, however deep in lists it lies.
    pub fn replace_leaves(
        &mut self,
        replace: &mut dyn FnMut(Self) -> Result<Self, String>,
    ) -> Result<(), String> {
        match self {
            Self::List(items) => items.iter_mut().try_for_each(|item| item.replace_leaves(replace)),
            leaf => replace(std::mem::replace(leaf, Self::Word(""))).map(|new| *leaf = new),
        }
    }

    /// How a message names it.
    pub fn describe(&self) -> String {
        match self {
            Self::Quoted(bytes) => format!("the string \"{:.40}\"", String::from_utf8_lossy(bytes)),
            Self::Word(word) => format!("'{word:.40}'"),
            Self::List(_) => "a list".into(),
            Self::Object(_) => "an object".into(),
        }
    }
}

fn failure(input: &str) -> nom::Err<Error<&str>> {
    nom::Err::Failure(Error::new(input, ErrorKind::Fail))
}

fn value(input: &str, depth: usize) -> IResult<&str, Literal<'_>> {
    let input = input.trim_start();
    // Choosing here keeps the frames of the other kinds off the stack.
    let (rest, literal) = match input.as_bytes().first() {
        _ if depth > DEEPEST => Err(failure(input)),
        Some(b'[') => list(input, depth),
        Some(b'{') => object(input, depth),
        _ => single(input),
    }?;
    Ok((rest.trim_start(), literal))
}

fn closing(bracket: char) -> impl Fn(&str) -> IResult<&str, char> {
    move |input| preceded((opt(char(',')), multispace0), cut(char(bracket))).parse(input)
}

fn list(input: &str, depth: usize) -> IResult<&str, Literal<'_>> {
    let (rest, items) = separated_list0(char(','), |input| value(input, depth + 1)).parse(&input[1..])?;
    Ok((closing(']')(rest)?.0, Literal::List(items)))
}

/// Objects take more of the stack than lists, and never need to be deep.
fn object(input: &str, depth: usize) -> IResult<&str, Literal<'_>> {
    let key =
        delimited(multispace0, quoted, multispace0).map(|key| String::from_utf8_lossy(&key).into_owned());
    let entry = separated_pair(key, cut(char(':')), cut(|input| value(input, depth + 8)));
    let (rest, entries) = separated_list0(char(','), entry).parse(&input[1..])?;
    Ok((closing('}')(rest)?.0, Literal::Object(entries)))
}

fn single(input: &str) -> IResult<&str, Literal<'_>> {
    let quoted = preceded(opt(tag("b")), quoted).map(Literal::Quoted);
    let word = take_while1(|c: char| !c.is_whitespace() && !"[]{},'\"".contains(c)).map(Literal::Word);
    alt((quoted, word)).parse(input)
}

fn quoted(input: &str) -> IResult<&str, Vec<u8>> {
    let (mut rest, quote) = alt((char('\''), char('"'))).parse(input)?;
    let mut bytes = Vec::new();
    loop {
        let (plain, after) = rest.split_at(rest.find([quote, '\\']).ok_or_else(|| failure(input))?);
        bytes.extend(plain.bytes());
        if let Some(after) = after.strip_prefix(quote) {
            return Ok((after, bytes));
        }
        rest = unescape(&after[1..], &mut bytes).ok_or_else(|| failure(after))?;
    }
}

/// Appends what the escape after a backslash stands for, and gives the text that follows it.
fn unescape<'a>(text: &'a str, bytes: &mut Vec<u8>) -> Option<&'a str> {
    let hex = |text: &'a str, digits| {
        let (number, rest) = text.split_at_checked(digits)?;
        Some((u32::from_str_radix(number, 16).ok()?, rest))
    };
    let (letter, rest) = text.split_at_checked(1)?;
    let (code, rest) = match letter {
        "x" => return hex(rest, 2).inspect(|(byte, _)| bytes.push(*byte as u8)).map(|(_, rest)| rest),
        "U" => hex(rest, 8)?,
        "u" => match hex(rest, 4)? {
            // JSON spells a character past U+FFFF as a pair.
            (high @ 0xd800..0xdc00, rest) => {
                let (low, rest) = hex(rest.strip_prefix("\\u")?, 4)?;
                (char::decode_utf16([high as u16, low as u16]).next()?.ok()?.into(), rest)
            }
            single => single,
        },
        "n" => (b'\n'.into(), rest),
        "r" => (b'\r'.into(), rest),
        "t" => (b'\t'.into(), rest),
        "b" => (0x08, rest),
        "f" => (0x0c, rest),
        "\\" | "/" | "'" | "\"" => (letter.as_bytes()[0].into(), rest),
        _ => return None,
    };
    bytes.extend(char::from_u32(code)?.encode_utf8(&mut [0; 4]).bytes());
    Some(rest)
}

#[cfg(test)]
mod tests {
    use super::Literal::{self, List, Quoted, Word};

    #[test]
    fn json_and_python_are_both_read() {
        let quoted = |text: &str| Quoted(text.into());
        let words = List(vec![quoted("it's"), quoted("a,\"b\"]\n"), quoted("é😀"), Quoted(vec![0xff])]);
        let text = r#" ["it's", 'a,"b"]\n', "\u00e9\ud83d\ude00", b'\xff', ]"#;
        assert_eq!(Literal::parse(text), Ok(words));
        let rows = List(vec![List(vec![Word("1."), Word("-inf")]), List(vec![])]);
        assert_eq!(Literal::parse("[[1., -inf],[ ]]"), Ok(rows));
        assert_eq!(Literal::parse("'[CLS] hi'"), Ok(quoted("[CLS] hi")));
        assert_eq!(Literal::parse("'tis so"), Ok(Word("'tis so")));
    }

    #[test]
    fn a_malformed_list_is_refused_with_its_place() {
        let refusal = |text| Literal::parse(text).unwrap_err();
        assert_eq!(refusal("['a','b'"), "the list is not closed");
        assert_eq!(refusal("['é' 'b']"), "the list is malformed at character 6, '\\''");
        assert!(Literal::parse_whole(&"{'a':".repeat(100_000)).is_err());
        let deep = "[".repeat(100_000);
        for text in ["['a]", "[1,,2]", "[1]]", "[CLS] hi", r"['\q']", r"['\ud800']", &deep] {
            assert!(refusal(text).contains("malformed"), "{text}");
        }
    }
}
