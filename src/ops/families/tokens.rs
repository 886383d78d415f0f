//! Cleaning strings, cutting them into tokens, and writing numbers as strings.

use regex::bytes::{Captures, Regex};

use super::prelude::*;
use super::ragged::rows_of;
use super::text::strings;
use crate::schema::format_float;

pub static ROWS: &[Row] = &[
    like("StringStrip", "A -> A").run(|call| rewrite(call, &|text| Ok(trim_end(trim_start(text)).to_vec()))),
    like("RegexReplace StaticRegexReplace", "A -> A").run(replace),
    like("RegexFullMatch StaticRegexFullMatch", "A -> A").run(|call| {
        let whole = compile(&format!("^(?:{})$", from_re2(argument(call, 1, "pattern")?)))?;
        call.finish(strings(call.tensor(0)?)?.iter().map(|text| i64::from(whole.is_match(text))).collect())
    }),
    op("Substr", super::elementwise::broadcast).run(substring).scratch(Scratch::PerElement {
        first_input: 8,
        other_inputs: 0,
        outputs: 32,
    }),
    like("AsString", "A -> A").run(as_string),
    like("StringSplit StringSplitV2", "[?] [] -> [?,2] [?] [2]").run_many(split),
    like("StringNGrams", "![?] [n] -> [?] [n]").run_many(ngrams).scratch(Scratch::PerElement {
        first_input: 32,
        other_inputs: 48,
        outputs: 8,
    }),
];

/// The most that a string and its indices take in vectors that grow, besides its text.
const TOKEN_BYTES: u64 = 128;

/// New strings, which count against the limit on memory as they are made.
#[derive(Default)]
pub(super) struct NewStrings {
    all: Vec<Vec<u8>>,
    bytes: u64,
}

impl NewStrings {
    pub fn push(&mut self, call: &Call, text: Vec<u8>) -> Res<()> {
        self.bytes += text.len() as u64 + TOKEN_BYTES;
        self.all.push(text);
        call.machine.task.advance(0)?;
        call.machine.afford(self.bytes)
    }

    pub fn into_vector(self) -> Res<Tensor> {
        Ok(Tensor::from_vec([self.all.len()], self.all)?)
    }
}

/// The first output, from its string at each index.
fn make(call: &Call, one: &dyn Fn(usize) -> Res<Vec<u8>>) -> Res<Tensor> {
    let mut made = NewStrings { all: Vec::with_capacity(call.count()?), bytes: 0 };
    (0..call.count()?).try_for_each(|at| made.push(call, one(at)?))?;
    Ok(Tensor::from_vec(call.dims()?, made.all)?)
}

pub(super) fn rewrite(call: &Call, change: &dyn Fn(&[u8]) -> Res<Vec<u8>>) -> Res<Tensor> {
    let all = strings(call.tensor(0)?)?;
    make(call, &|at| change(&all[at]))
}

/// As C has it, which counts the vertical tab.
fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn trim_start(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| is_space(byte)).count()..]
}

fn trim_end(text: &[u8]) -> &[u8] {
    &text[..text.len() - text.iter().rev().take_while(|byte| is_space(byte)).count()]
}

/// A string that is an input of one op and an attr of its static twin.
fn argument<'a>(call: &'a Call, index: usize, attr: &str) -> Res<&'a str> {
    match call.inputs.get(index).map(|input| strings(input.tensor()?)).transpose()? {
        None => Ok(call.attrs.str(attr)?),
        Some([text]) => str::from_utf8(text).map_err(|_| invalid(format!("its {attr} is not UTF-8"))),
        Some(_) => Err(invalid(format!("its {attr} must be a scalar"))),
    }
}

/// Respells an RE2 pattern, whose escapes are ASCII alone and whose classes have no set operators.
fn from_re2(pattern: &str) -> String {
    let mut out = String::new();
    let mut rest = pattern;
    let mut is_in_class = false;
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' => 1 + rest[1..].chars().next().map_or(0, char::len_utf8),
            '[' if is_in_class && rest.starts_with("[:") => rest.find(":]").map_or(1, |end| end + 2),
            '[' if !is_in_class => {
                ["[^]", "[]", "["].iter().find(|s| rest.starts_with(**s)).map_or(1, |s| s.len())
            }
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        out += match token {
            r"\d" => "[0-9]",
            r"\D" => "[^0-9]",
            r"\w" => "[[:word:]]",
            r"\W" => "[[:^word:]]",
            r"\s" => r"[\t\n\f\r ]",
            r"\S" => r"[^\t\n\f\r ]",
            r"\b" => r"(?-u:\b)",
            r"\B" => r"(?-u:\B)",
            r"\<" | r"\>" => &token[1..],
            "[" if is_in_class => r"\[",
            "&" => r"\&",
            "~" => r"\~",
            "-" if out.ends_with('-') => r"\-",
            token => token,
        };
        (rest, is_in_class) = (after, first == '[' || is_in_class && first != ']');
    }
    out
}

fn compile(pattern: &str) -> Res<Regex> {
    Regex::new(pattern).map_err(|_| invalid(format!("the pattern {pattern} is not supported")))
}

fn replace(call: &mut Call) -> Res<Tensor> {
    let pattern = compile(&from_re2(argument(call, 1, "pattern")?))?;
    let template = argument(call, 2, "rewrite")?.as_bytes();
    let expand = |found: &Captures, out: &mut Vec<u8>| {
        let mut bytes = template.iter().copied();
        while let Some(byte) = bytes.next() {
            match (byte == b'\\').then(|| bytes.next()).flatten() {
                Some(digit @ b'0'..=b'9') => {
                    out.extend(found.get((digit - b'0').into()).map_or(&[][..], |group| group.as_bytes()));
                    call.machine.afford(out.len() as u64)?;
                }
                escaped => out.push(escaped.unwrap_or(byte)),
            }
        }
        call.machine.afford(out.len() as u64)
    };
    let most = if call.flag("replace_global") { usize::MAX } else { 1 };
    rewrite(call, &|text| {
        let mut out = Vec::new();
        let mut done = 0;
        for found in pattern.captures_iter(text).take(most) {
            let whole = found.get_match();
            // An empty match may fall inside a character.
            if whole.is_empty() && text.get(whole.start()).is_some_and(|&byte| continues(byte)) {
                continue;
            }
            out.extend(&text[done..whole.start()]);
            expand(&found, &mut out)?;
            done = whole.end();
        }
        out.extend(&text[done..]);
        Ok(out)
    })
}

/// Whether a byte of UTF-8 is not the first of its character.
fn continues(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

fn substring(call: &mut Call) -> Res<Tensor> {
    let all = strings(call.tensor(0)?)?;
    let dims = call.dims()?;
    let by_byte = call.attrs.str("unit")? == "BYTE";
    let which = Tensor::from_vec(call.tensor(0)?.dims(), Vec::from_iter(0..all.len() as i64))?;
    let spread = |tensor| Ok::<_, Fault>(view::<i64>(&moves::broadcast_to(tensor, &dims)?)?.into_owned());
    let which = spread(&which)?;
    let starts = spread(call.tensor(1)?)?;
    let lengths = spread(call.tensor(2)?)?;
    make(call, &|at| {
        let text = &all[which[at] as usize];
        let start = starts[at];
        let edges =
            || (0..=text.len()).filter(|&at| by_byte || !text.get(at).is_some_and(|&byte| continues(byte)));
        let skipped = if start < 0 { start.saturating_add(edges().count() as i64 - 1) } else { start };
        let first = usize::try_from(skipped).ok().and_then(|skipped| edges().nth(skipped));
        let first =
            first.ok_or_else(|| invalid(format!("pos {start} out of range for string at index {at}")))?;
        // A negative length takes all that is left of bytes, but none of characters.
        let length = if by_byte { lengths[at] } else { lengths[at].max(0) };
        let end = usize::try_from(length).ok().and_then(|n| edges().nth(n.saturating_add(skipped as usize)));
        Ok(text[first..end.unwrap_or(text.len())].to_vec())
    })
}

fn as_string(call: &mut Call) -> Res<Tensor> {
    const WIDEST: i64 = 1000;
    let input = call.tensor(0)?;
    let fill = call.attrs.str("fill")?;
    let precision = call.attrs.int("precision")?;
    let width = call.attrs.int("width")?.max(0);
    ensure_runs!(precision.max(width) <= WIDEST, "a precision or width past {WIDEST} is not supported");
    ensure_runs!(matches!(fill, "" | " " | "0"), "the fill '{fill}' is not supported");
    let digits = usize::try_from(precision).unwrap_or(6);
    let real = |value: f64| match format!("{value:.digits$e}").split_once('e') {
        _ if call.flag("shortest") || !value.is_finite() => format_float(value, digits),
        Some((mantissa, exponent)) if call.flag("scientific") => {
            format!("{mantissa}e{:+03}", exponent.parse().unwrap_or(0))
        }
        _ => format!("{value:.digits$}"),
    };
    make(call, &|at| {
        let dtype = input.dtype();
        let data = input.data();
        let text = match dtype {
            DType::STRING => Some(strings(input)?[at].clone()),
            DType::BOOL => return Ok((data.number(dtype, at) != Some(0.0)).to_string().into()),
            _ if dtype.is_float() => data.number(dtype, at).map(|value| real(value).into()),
            _ => data.integer(at).map(|value| value.to_string().into()),
        };
        let mut text = text.ok_or_else(|| invalid(format!("there is no kernel that writes {dtype}")))?;
        let has_zeros = fill == "0" && dtype != DType::STRING && text.last().is_some_and(u8::is_ascii_digit);
        let start = usize::from(has_zeros && text[0] == b'-');
        let lacking = (width as usize).saturating_sub(text.len());
        text.splice(start..start, vec![if has_zeros { b'0' } else { b' ' }; lacking]);
        Ok(text)
    })
}

/// Cuts at a separator, or at runs of white space if that is empty, at most `most` times.
fn cut<'a>(text: &'a [u8], separator: &[u8], most: usize) -> Vec<&'a [u8]> {
    let mut tokens = Vec::new();
    let mut rest = if separator.is_empty() { trim_start(text) } else { text };
    while tokens.len() < most {
        let end = match separator {
            [] if rest.is_empty() => return tokens,
            [] => rest.iter().position(is_space).or(Some(rest.len())),
            _ => memchr::memmem::find(rest, separator),
        };
        let Some(end) = end else { break };
        tokens.push(&rest[..end]);
        rest = if separator.is_empty() { trim_start(&rest[end..]) } else { &rest[end + separator.len()..] };
    }
    tokens.push(rest);
    tokens
}

fn split(call: &mut Call) -> Res<Vec<Value>> {
    let all = strings(call.tensor(0)?)?;
    let separator = &strings(call.tensor(1)?)?[0];
    let most =
        call.attrs.int("maxsplit").ok().filter(|&most| most > 0).map_or(usize::MAX, |most| most as usize);
    let mut made = NewStrings::default();
    let mut indices = Vec::new();
    let mut longest = 0;
    let is_kept = |token: &&[u8]| !(token.is_empty() && call.flag("skip_empty"));
    for (row, text) in (0i64..).zip(all) {
        call.machine.afford(made.bytes + (text.len() * 3 * size_of::<&[u8]>()) as u64)?;
        let tokens = match call.op {
            "StringSplitV2" => cut(text, separator, most),
            _ if separator.is_empty() || text.is_empty() => text.chunks(1).collect(),
            _ => text.split(|byte| separator.contains(byte)).filter(is_kept).collect(),
        };
        longest = longest.max(tokens.len() as i64);
        for (column, token) in (0..).zip(tokens) {
            made.push(call, token.to_vec())?;
            indices.extend([row, column]);
        }
    }
    let count = made.all.len();
    let outputs = [
        Tensor::from_vec([count, 2], indices)?,
        made.into_vector()?,
        Tensor::new([all.len() as i64, longest])?,
    ];
    Ok(outputs.map(Value::from).into())
}

fn ngrams(call: &mut Call) -> Res<Vec<Value>> {
    let text = |name| call.attrs.str(name).map(str::as_bytes);
    let separator = text("separator")?;
    let left = text("left_pad")?;
    let right = text("right_pad")?;
    let all = strings(call.tensor(0)?)?;
    let widths = call.attrs.ints("ngram_widths")?;
    let most_pads = usize::try_from(call.attrs.int("pad_width")?).ok();
    ensure_runs!(widths.iter().all(|&width| width > 0), "ngram_widths must be positive");
    let mut made = NewStrings::default();
    let mut splits = vec![0];
    for row in rows_of(&call.ints(1)?, all.len())? {
        let tokens = &all[row];
        let before = made.all.len();
        let padded = |pads: usize| {
            call.machine
                .afford_tensor(DType::STRING, &[pads, 2 + left.len() + right.len() + separator.len()])?;
            let own = tokens.iter().map(Vec::as_slice).collect();
            Ok::<_, Fault>([vec![left; pads], own, vec![right; pads]].concat())
        };
        for width in widths.iter().map(|&width| width as usize).filter(|_| !all.is_empty()) {
            let row = padded(most_pads.unwrap_or(width).min(width - 1))?;
            row.windows(width).try_for_each(|gram| made.push(call, gram.join(separator)))?;
        }
        if call.flag("preserve_short_sequences") && made.all.len() == before && !tokens.is_empty() {
            made.push(call, padded(most_pads.unwrap_or(0))?.join(separator))?;
        }
        splits.push(made.all.len() as i64);
    }
    let splits = narrow(splits, call.outputs[1].dtype, call.dims_of(1)?)?;
    Ok(vec![made.into_vector()?.into(), splits.into()])
}
