//! The tokens of the text format: names, numbers, strings and punctuation.

use super::TextError;

pub(super) type Result<T> = std::result::Result<T, Box<TextError>>;

pub(super) struct Lexer<'a> {
    pub text: &'a [u8],
    pub at: usize,
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

impl<'a> Lexer<'a> {
    #[cold]
    pub fn error_at(&self, offset: usize, reason: impl Into<String>) -> Box<TextError> {
        Box::new(TextError::new(self.text, offset, reason.into()))
    }

    #[cold]
    pub fn expected(&self, what: &str, offset: usize) -> Box<TextError> {
        let rest = &self.text[offset.min(self.text.len())..];
        let len = rest.iter().take(40).take_while(|&&byte| is_word(byte) || byte == b'.').count().max(1);
        let found = match rest.get(..len) {
            Some([b'"' | b'\'']) => "a string".to_owned(),
            Some(token) => format!("`{}`", token.escape_ascii()),
            None => "the end of the file".to_owned(),
        };
        self.error_at(offset, format!("expected {what}, found {found}"))
    }

    /// Skips blanks and comments, and gives the next byte without taking it.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.get(self.at)? {
                b' ' | b'\t'..=b'\r' => self.at += 1,
                b'#' => {
                    let rest = &self.text[self.at..];
                    self.at += memchr::memchr(b'\n', rest).unwrap_or(rest.len());
                }
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        let rest = &self.text[self.at..];
        let len = rest.iter().position(|&byte| !is_word(byte)).unwrap_or(rest.len());
        self.at += len;
        &rest[..len]
    }

    /// An optional minus sign, then the run of characters that could make a number.
    fn number(&mut self) -> (bool, &'a str) {
        let negative = self.eat(b'-');
        self.peek();
        let rest = &self.text[self.at..];
        let mut len = 0;
        while rest.get(len).is_some_and(|&byte| {
            is_word(byte)
                || byte == b'.'
                || (matches!(byte, b'+' | b'-') && len > 0 && rest[len - 1] | 32 == b'e')
        }) {
            len += 1;
        }
        self.at += len;
        (negative, str::from_utf8(&rest[..len]).unwrap_or_default())
    }

    pub fn integer(&mut self, least: i128, most: i128) -> Result<i128> {
        self.peek();
        let start = self.at;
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
        value
            .filter(|value| (least..=most).contains(value))
            .ok_or_else(|| self.error_at(start, format!("this integer must lie between {least} and {most}")))
    }

    pub fn float(&mut self) -> Result<f64> {
        self.peek();
        let start = self.at;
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
            return Err(self.expected("a quoted string", self.at));
        }
        while let Some(quote @ (b'"' | b'\'')) = self.peek() {
            let start = self.at;
            self.at += 1;
            loop {
                let rest = &self.text[self.at..];
                // Tensor contents are escape after escape; searching for each would dominate.
                let plain = match rest.first() {
                    Some(b'\\') => 0,
                    _ => memchr::memchr3(quote, b'\\', b'\n', rest).unwrap_or(rest.len()),
                };
                out.extend_from_slice(&rest[..plain]);
                self.at += plain + 1;
                match rest.get(plain) {
                    Some(b'\\') => self.escape(out)?,
                    Some(&byte) if byte == quote => break,
                    _ => return Err(self.error_at(start, "this string is not closed on its line")),
                }
            }
        }
        Ok(())
    }

    /// Takes up to `most` digits, and gives their value if there are at least `least`.
    #[inline]
    fn digits(&mut self, radix: u32, least: usize, most: usize) -> Option<u32> {
        let (mut value, mut count) = (0, 0);
        while count < most
            && let Some(digit) = self.text.get(self.at).and_then(|&byte| char::from(byte).to_digit(radix))
        {
            value = value * radix + digit;
            count += 1;
            self.at += 1;
        }
        (count >= least).then_some(value)
    }

    /// Reads what follows a backslash.
    #[inline]
    fn escape(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let start = self.at - 1;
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
