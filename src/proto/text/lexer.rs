//! The tokens of the text format: names, numbers, strings and punctuation. The text passes through a
//! small buffer, however long its lines and strings are.

use std::ops::{Range, RangeInclusive};

use super::{ParseError, TextError};
use crate::source::Span;
use crate::task::Task;

pub(super) type Result<T> = std::result::Result<T, Box<ParseError>>;

/// How much is read at a time. Tests and the fuzzer take a few bytes, so that tokens are cut everywhere.
pub(super) const CHUNK: usize = if cfg!(any(test, fuzzing)) { 97 } else { 64 << 10 };
pub(super) const CUT_SHORT: &str = "the file is cut short: it ends";
const LONGEST_ESCAPE: usize = r"\ud83d\ude00".len();

pub(super) struct Lexer<'a> {
    source: &'a Span,
    task: &'a Task,
    /// The part of the source that starts at `base`.
    text: Vec<u8>,
    base: u64,
    at: usize,
    /// A position in `text`, and the number of line ends before it.
    counted: (usize, usize),
    /// Why the text seemed to end early.
    pub failure: Option<ParseError>,
}

static IS_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

fn is_word(byte: u8) -> bool {
    IS_WORD[usize::from(byte)]
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a Span, task: &'a Task) -> Self {
        Self { source, task, text: Vec::new(), base: 0, at: 0, counted: (0, 0), failure: None }
    }

    /// The offset of the next byte.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.base + self.at as u64
    }

    /// Whether all of the text has been taken.
    pub fn is_at_end(&self) -> bool {
        self.offset() >= self.source.len()
    }

    /// How many lines have ended so far.
    pub fn lines_ended(&mut self) -> usize {
        let (at, lines) = self.counted;
        self.counted = (self.at, lines + memchr::memchr_iter(b'\n', &self.text[at..self.at]).count());
        self.counted.1
    }

    /// Drops the text that has been taken, and reads more, if there is any.
    #[cold]
    fn refill(&mut self) -> bool {
        let start = self.base + self.text.len() as u64;
        let kept = self.text.len() - self.at;
        // Doubling keeps an endless token from taking quadratic time.
        let len = (self.source.len() - start).min(CHUNK.max(kept) as u64) as usize;
        if len == 0 || self.failure.is_some() {
            return false;
        }
        self.counted = (0, self.lines_ended());
        self.text.copy_within(self.at.., 0);
        self.text.resize(kept + len, 0);
        (self.base, self.at) = (self.offset(), 0);
        let read = self.source.read_at(start, &mut self.text[kept..]).map_err(ParseError::from);
        self.failure = read.and_then(|()| Ok(self.task.advance(len as u64)?)).err();
        if self.failure.is_some() {
            self.text.truncate(kept);
        }
        self.failure.is_none()
    }

    #[cold]
    pub fn error_at(&self, offset: u64, reason: impl Into<String>) -> Box<ParseError> {
        let error = TextError::in_source(self.source, offset, reason.into());
        Box::new(error.map_or_else(ParseError::from, ParseError::from))
    }

    #[cold]
    pub fn expected(&self, what: &str, offset: u64) -> Box<ParseError> {
        let rest = self.source.slice(offset..offset + 40).to_vec().unwrap_or_default();
        let len = rest.iter().take_while(|&&byte| is_word(byte) || byte == b'.').count().max(1);
        let found = match rest.get(..len) {
            Some([b'"' | b'\'']) => "a string".to_owned(),
            Some(token) => format!("`{}`", token.escape_ascii()),
            None => return self.error_at(offset, format!("{CUT_SHORT} where {what} should follow")),
        };
        self.error_at(offset, format!("expected {what}, found {found}"))
    }

    /// Skips blanks and comments, and gives the next byte without taking it.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        let starts_token = |byte: u8| byte > b'#' || byte == b'"';
        // Nearly always, the token is next, or comes after one space or after a line's indent.
        if let Some(&[first, ref rest @ ..]) = self.text[self.at..].first_chunk::<32>() {
            if starts_token(first) {
                return Some(first);
            }
            let indent = u128::from_le_bytes(*rest.first_chunk()?) ^ u128::from_le_bytes([b' '; 16]);
            let spaces = indent.trailing_zeros() as usize / 8;
            if matches!(first, b' ' | b'\n') && starts_token(rest[spaces]) {
                self.at += 1 + spaces;
                return Some(rest[spaces]);
            }
        }
        self.skip_blanks()
    }

    #[inline(never)]
    fn skip_blanks(&mut self) -> Option<u8> {
        let mut in_comment = false;
        loop {
            for &byte in &self.text[self.at..] {
                in_comment = byte == b'#' || in_comment && byte != b'\n';
                if !in_comment && !matches!(byte, b' ' | b'\t'..=b'\r') {
                    return Some(byte);
                }
                self.at += 1;
            }
            if !self.refill() {
                return None;
            }
        }
    }

    /// As much of the coming text as has been read.
    pub fn ahead(&self) -> &[u8] {
        &self.text[self.at..]
    }

    /// Takes bytes that have been looked at.
    #[inline(always)]
    pub fn skip(&mut self, len: usize) {
        self.at += len;
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    /// Takes the bytes up to the one that `find_end` finds, and gives their place in the buffer.
    #[inline(always)]
    fn token(&mut self, find_end: impl Fn(&[u8]) -> Option<usize>) -> Range<usize> {
        let len = loop {
            match find_end(&self.text[self.at..]) {
                Some(len) => break len,
                None if self.refill() => {}
                None => break self.text.len() - self.at,
            }
        };
        self.at += len;
        self.at - len..self.at
    }

    #[inline(always)]
    pub fn word(&mut self) -> &[u8] {
        let word = self.token(|rest| rest.iter().position(|&byte| !is_word(byte)));
        &self.text[word]
    }

    /// An optional minus sign, then the run of characters that could make a number.
    fn number(&mut self) -> (bool, &str) {
        let negative = self.eat(b'-');
        self.peek();
        let number = self.token(|rest| {
            (0..rest.len()).find(|&at| match rest[at] {
                b'+' | b'-' => at == 0 || rest[at - 1] | 32 != b'e',
                byte => !is_word(byte) && byte != b'.',
            })
        });
        (negative, str::from_utf8(&self.text[number]).unwrap_or_default())
    }

    pub fn integer(&mut self, range: RangeInclusive<i128>) -> Result<i128> {
        self.peek();
        let start = self.offset();
        let (negative, digits) = self.number();
        let magnitude = match digits.as_bytes() {
            [b'0', b'x' | b'X', ..] => u64::from_str_radix(&digits[2..], 16),
            [b'0', ..] => u64::from_str_radix(digits, 8),
            _ => digits.parse(),
        };
        let value = match magnitude {
            Ok(magnitude) if negative => Some(-i128::from(magnitude)),
            Ok(magnitude) => Some(i128::from(magnitude)),
            Err(error) if *error.kind() == std::num::IntErrorKind::PosOverflow => None,
            Err(_) => return Err(self.expected("an integer", start)),
        };
        let least = range.start();
        let most = range.end();
        value
            .filter(|value| range.contains(value))
            .ok_or_else(|| self.error_at(start, format!("this integer must lie between {least} and {most}")))
    }

    pub fn float(&mut self) -> Result<f64> {
        self.peek();
        let start = self.offset();
        let (negative, token) = self.number();
        let magnitude = match token.as_bytes() {
            [b'0', b'0'..=b'9', ..] => None,
            [b'0'..=b'9' | b'.', ..] => token.strip_suffix(['f', 'F']).unwrap_or(token).parse().ok(),
            _ => token.parse::<f64>().ok(),
        };
        let magnitude = magnitude.ok_or_else(|| self.expected("a number", start))?;
        Ok(if negative { -magnitude } else { magnitude })
    }

    /// Appends one string literal, or several adjacent ones.
    #[inline]
    pub fn string(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if !matches!(self.peek(), Some(b'"' | b'\'')) {
            return Err(self.expected("a quoted string", self.offset()));
        }
        while let Some(quote @ (b'"' | b'\'')) = self.peek() {
            let start = self.offset();
            self.at += 1;
            loop {
                let rest = &self.text[self.at..];
                let plain = memchr::memchr3(quote, b'\\', b'\n', rest).unwrap_or(rest.len());
                out.extend_from_slice(&rest[..plain]);
                self.at += plain;
                match rest.get(plain).copied() {
                    Some(byte) if byte == quote => break,
                    Some(b'\\') => {
                        self.escape(out)?;
                        self.content(quote, out);
                    }
                    None if self.refill() => {}
                    _ => return Err(self.error_at(start, "this string is not closed on its line")),
                }
            }
            self.at += 1;
        }
        Ok(())
    }

    /// Takes plain bytes and three-digit escapes. A tensor's content mixes them at random, so they are
    /// told apart without a branch.
    fn content(&mut self, quote: u8, out: &mut Vec<u8>) {
        let mut rest = &self.text[self.at..];
        while let Some(&next) = rest.first_chunk() {
            let first = next[0];
            let next = u32::from_be_bytes(next);
            let is_octal = next & 0xfff8_f8f8 == u32::from_be_bytes(*b"\\000");
            if !is_octal & ((first == quote) | (first == b'\\') | (first == b'\n')) {
                break;
            }
            let octal = (next >> 10 & 0o300 | next >> 5 & 0o70 | next & 0o7) as u8;
            out.push(std::hint::select_unpredictable(is_octal, octal, first));
            rest = &rest[1 + 3 * usize::from(is_octal)..];
        }
        self.at = self.text.len() - rest.len();
    }

    /// Takes up to `most` digits, and gives their value if there are at least `least`.
    #[inline]
    fn digits(&mut self, radix: u32, least: usize, most: usize) -> Option<u32> {
        let mut value = 0;
        let mut count = 0;
        while count < most
            && let Some(digit) = self.text.get(self.at).and_then(|&byte| char::from(byte).to_digit(radix))
        {
            value = value * radix + digit;
            count += 1;
            self.at += 1;
        }
        (count >= least).then_some(value)
    }

    /// Reads a backslash and what follows it.
    fn escape(&mut self, out: &mut Vec<u8>) -> Result<()> {
        while self.text.len() - self.at < LONGEST_ESCAPE && self.refill() {}
        let start = self.offset();
        self.at += 1;
        if let Some(octal) = self.digits(8, 1, 3) {
            out.push(octal as u8);
            return Ok(());
        }
        let letter = self.text.get(self.at).copied().unwrap_or(0);
        self.at += 1;
        let done = match letter {
            b'x' | b'X' => self.digits(16, 1, 2).map(|value| out.push(value as u8)),
            b'u' | b'U' => self
                .code_point(if letter == b'u' { 4 } else { 8 })
                .map(|point| out.extend_from_slice(point.encode_utf8(&mut [0; 4]).as_bytes())),
            _ => memchr::memchr(letter, b"abfnrtv?\\'\"")
                .map(|index| out.push(b"\x07\x08\x0c\n\r\t\x0b?\\'\""[index])),
        };
        done.ok_or_else(|| self.error_at(start, "invalid escape in a string"))
    }

    fn code_point(&mut self, digits: usize) -> Option<char> {
        let first = self.digits(16, digits, digits)?;
        if (0xd800..0xdc00).contains(&first) && self.text[self.at..].starts_with(b"\\u") {
            self.at += 2;
            let pair = [first as u16, self.digits(16, 4, 4)? as u16];
            return char::decode_utf16(pair).next()?.ok();
        }
        char::from_u32(first)
    }
}
