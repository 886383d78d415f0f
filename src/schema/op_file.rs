//! Files of op definitions that users supply.

use std::sync::LazyLock;

use prost::Message;
use regex::Regex;

use super::{OpBuilder, SpecError};
use crate::proto::{OpDef, OpList, descriptor, text};

/// A line such as `input x: T`, or a call such as `.Input("x: T")` in an op's C++ registration.
static PART: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"^\s*(?<word>op|input|output|attr)\s+(?<spec>.*\S)|\b(?<call>REGISTER_OP|Input|Output|Attr)\(\s*"(?<quoted>(?:[^"\\]|\\.)*)""#).ok()
});

/// Reads an OpList in binary or text, or lines in the op-spec language. An error starts with its line.
pub fn parse_op_file(bytes: &[u8]) -> Result<Vec<OpDef>, SpecError> {
    let is_named = |list: &OpList| !list.op.is_empty() && list.op.iter().all(|op| !op.name.is_empty());
    if let Some(list) = OpList::decode(bytes).ok().filter(is_named) {
        return Ok(list.op);
    }
    let source = crate::source::text::decode(bytes);
    let first = source.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    let ops = match first
        .and_then(|line| line.strip_prefix("op"))
        .is_some_and(|rest| rest.trim_start().starts_with(['{', ':', '<']))
    {
        true => {
            text::parse::<OpList>(&source, &descriptor::OP_LIST)
                .map_err(|error| SpecError(error.to_string()))?
                .op
        }
        false => parse_specs(&source)?,
    };
    if ops.is_empty() {
        Err(SpecError(
            "1: no op is defined here; give an OpList, or lines such as `op Name` and `input x: float`"
                .into(),
        ))
    } else {
        Ok(ops)
    }
}

fn parse_specs(source: &str) -> Result<Vec<OpDef>, SpecError> {
    let is_cpp = source.contains("REGISTER_OP");
    let mut builders: Vec<(usize, OpBuilder)> = Vec::new();
    for (line, number) in source
        .lines()
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty() && !line.trim().starts_with(['#', '/']))
    {
        let parts: Vec<_> = PART
            .iter()
            .flat_map(|part| part.captures_iter(line))
            .filter(|found| found.name("call").is_some() == is_cpp)
            .collect();
        if parts.is_empty() && !is_cpp {
            return Err(SpecError(format!("{number}: expected `op`, `input`, `output` or `attr`")));
        }
        for found in parts {
            let (word, spec) = if is_cpp {
                (&found["call"], found["quoted"].replace("\\\"", "\""))
            } else {
                (&found["word"], found["spec"].into())
            };
            let add = match word.to_lowercase().as_str() {
                "input" => OpBuilder::input,
                "output" => OpBuilder::output,
                "attr" => OpBuilder::attr,
                _ => {
                    builders.push((number, OpBuilder::new(&spec)));
                    continue;
                }
            };
            let (start, builder) = builders
                .pop()
                .ok_or_else(|| SpecError(format!("{number}: this comes before any op is named")))?;
            builders.push((start, add(builder, &spec)));
        }
    }
    builders
        .into_iter()
        .map(|(line, builder)| builder.build().map_err(|error| SpecError(format!("{line}: {error}"))))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_gives_the_same_op() {
        let lines =
            parse_op_file(b"\xef\xbb\xbf# mine\r\nop Twice\r\n  input x: T\r\n  attr T: type\r\n").unwrap();
        let cpp =
            parse_op_file(b"#include <x>\nREGISTER_OP(\"Twice\").Input(\"x: T\")\n  .Attr(\"T: type\");")
                .unwrap();
        let text = parse_op_file(
            b"op { name: 'Twice' input_arg { name: 'x' type_attr: 'T' } attr { name: 'T' type: 'type' } }",
        )
        .unwrap();
        let binary = parse_op_file(&OpList { op: text.clone() }.encode_to_vec()).unwrap();
        assert!(lines == text && cpp == text && binary == text);
    }

    #[test]
    fn errors_give_the_line() {
        assert_eq!(
            parse_op_file(b"op A\ninptu x: T").unwrap_err().0,
            "2: expected `op`, `input`, `output` or `attr`"
        );
        assert!(
            parse_op_file(b"op A\n\nop B\ninput x: T")
                .unwrap_err()
                .0
                .starts_with("3: Reference to unknown attr 'T'")
        );
    }
}
