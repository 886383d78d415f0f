//! Values typed on a command line, in the spellings of JSON and of Python.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_while1};
use nom::character::complete::{char, multispace0};
use nom::combinator::{cut, opt};
use nom::error::{Error, ErrorKind};
use nom::multi::separated_list0;
use nom::sequence::{delimited, preceded};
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
}

impl<'a> Literal<'a> {
    /// Text that opens a list must be one. Any other text that is not one quoted string is a word.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let rest = match value(text, 0) {
            Ok(("", literal @ (Self::List(_) | Self::Quoted(_)))) => return Ok(literal),
            _ if !text.trim_start().starts_with('[') => return Ok(Self::Word(text)),
            Ok((rest, _)) => rest,
            Err(nom::Err::Error(error) | nom::Err::Failure(error)) => error.input,
            Err(nom::Err::Incomplete(_)) => "",
        };
        Err(match rest.chars().next() {
            None => "the list is not closed".into(),
            Some(found) => {
                let column = text[..text.len() - rest.len()].chars().count() + 1;
                format!("the list is malformed at character {column}, {found:?}")
            }
        })
    }
}

fn failure(input: &str) -> nom::Err<Error<&str>> {
    nom::Err::Failure(Error::new(input, ErrorKind::Fail))
}

fn value(input: &str, depth: usize) -> IResult<&str, Literal<'_>> {
    if depth > DEEPEST {
        return Err(failure(input));
    }
    let items = separated_list0(char(','), |input| value(input, depth + 1));
    let end = (opt(char(',')), multispace0, cut(char(']')));
    let list = delimited((char('['), multispace0), items, end).map(Literal::List);
    let quoted = preceded(opt(tag("b")), quoted).map(Literal::Quoted);
    let word = take_while1(|c: char| !c.is_whitespace() && !"[],'\"".contains(c)).map(Literal::Word);
    delimited(multispace0, alt((list, quoted, word)), multispace0).parse(input)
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
        let deep = "[".repeat(100_000);
        for text in ["['a]", "[1,,2]", "[1]]", "[CLS] hi", r"['\q']", r"['\ud800']", &deep] {
            assert!(refusal(text).contains("malformed"), "{text}");
        }
    }
}
