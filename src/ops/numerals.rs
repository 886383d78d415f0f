//! Numbers written as text, as TensorFlow's kernels read them.

use std::str::FromStr;

use num_traits::{Float, NumCast};

/// The text without the white space around it, as C's `isspace` sees that.
fn trimmed(text: &[u8]) -> Option<&str> {
    Some(str::from_utf8(text).ok()?.trim_matches(|c: char| c.is_ascii_whitespace() || c == '\x0b'))
}

/// A decimal integer that fits in `T`.
pub fn parse_integer<T: FromStr>(text: &[u8]) -> Option<T> {
    trimmed(text)?.parse().ok()
}

/// A float in any of C's spellings. One that is too large for `T` is infinite.
pub fn parse_float<T: Float + FromStr>(text: &[u8]) -> Option<T> {
    let text = trimmed(text)?;
    text.parse().ok().or_else(|| {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
        let size = match unsigned.strip_prefix("0x") {
            Some(digits) => <T as NumCast>::from(hexadecimal(digits)?)?,
            None => (unsigned.starts_with("nan(") && unsigned.ends_with(')')).then(T::nan)?,
        };
        Some(if text.starts_with('-') { -size } else { size })
    })
}

/// What follows `0x` in a float, such as `1.8p3`.
fn hexadecimal(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once('p').unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut digits = whole.chars().chain(fraction.chars());
    let mantissa = digits.try_fold(0.0, |sum, digit| Some(sum * 16.0 + digit.to_digit(16)? as f64))?;
    let shift = i32::try_from(fraction.len()).ok()?.checked_mul(4)?;
    Some(libm::ldexp(mantissa, exponent.parse::<i32>().ok()?.checked_sub(shift)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_read_in_every_spelling_of_c() {
        let read = |text: &str| parse_float::<f32>(text.as_bytes());
        let good = [(" 1.5\x0b", 1.5), ("+.5", 0.5), ("-0x10", -16.0), ("0x1.8p1", 3.0), ("1e-99", 0.0)];
        good.into_iter().for_each(|(text, value)| assert_eq!(read(text), Some(value), "{text}"));
        assert_eq!(read("1e99"), Some(f32::INFINITY));
        assert!(read("nan(1)").is_some_and(f32::is_nan));
        ["", "1f", "1e", "+-1", "0x", "\u{a0}1"].into_iter().for_each(|text| assert_eq!(read(text), None));
    }
}
