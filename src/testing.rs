//! A terse way to write graphs in tests.
//!
//! Each line is a node, `name = Op(input, ...) attr=value ...`. A value is a dtype, an integer, a
//! bool, a `[shape]`, a `'string'`, an `@function`, a `(list)` of dtypes or integers, or any
//! text-format AttrValue in braces. `def f(x: float) -> (y: float = node:out:0) {` opens a
//! function and `}` closes it. Any line that starts with `!` is passed through as text format.

use crate::command::{Invocation, Workspace};

use crate::format::Model;
use crate::graph::Graph;
use crate::report::{Look, write_report};
use crate::tensor::DType;

/// The graph that `source` describes.
pub fn graph(source: &str) -> Graph {
    Graph::from_text(&text(source)).unwrap()
}

/// The text format of the graph that `source` describes, line for line.
pub fn text(source: &str) -> String {
    let mut in_function = false;
    let mut lines: Vec<String> = Vec::new();
    for line in source.lines().map(str::trim) {
        let text = match line {
            "" => String::new(),
            "}" => "} }".into(),
            _ if line.starts_with('!') => line[1..].into(),
            // The library field may be given only once, so functions must be adjacent.
            _ if line.starts_with("def ") => {
                match lines.iter_mut().rfind(|line| !line.is_empty()).filter(|last| *last == "} }") {
                    Some(last) => {
                        last.truncate(1);
                        function(&line[4..])
                    }
                    None => format!("library {{ {}", function(&line[4..])),
                }
            }
            _ => format!("{} {{ {} }}", if in_function { "node_def" } else { "node" }, node(line)),
        };
        in_function = line.starts_with("def ") || (in_function && line != "}");
        lines.push(text);
    }
    lines.join("\n")
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

fn dtype(name: &str) -> &'static str {
    DType::from_name(name.trim()).unwrap().enum_name()
}

fn function(line: &str) -> String {
    let parts: Vec<_> = line.split(['(', ')']).collect();
    let (mut signature, mut returns) = (format!("name: '{}'", parts[0]), String::new());
    for (name, kind) in items(parts[1]).map(|arg| arg.split_once(':').unwrap()) {
        signature += &format!(" input_arg {{ name: '{name}' type: {} }}", dtype(kind));
    }
    for (name, rest) in items(parts[3]).map(|arg| arg.split_once(':').unwrap()) {
        let (kind, value) = rest.split_once(" = ").unwrap_or((rest, ""));
        signature += &format!(" output_arg {{ name: '{name}' type: {} }}", dtype(kind));
        if !value.is_empty() {
            returns += &format!(" ret {{ key: '{name}' value: '{value}' }}");
        }
    }
    format!("function {{ signature {{ {signature} }}{returns}")
}

fn node(line: &str) -> String {
    let (name, rest) = line.split_once(" = ").unwrap();
    let (op, rest) = rest.split_once('(').unwrap();
    let (inputs, mut rest) = rest.split_once(')').unwrap();
    let mut text = format!("name: '{name}' op: '{op}'");
    text.extend(items(inputs).map(|input| format!(" input: '{input}'")));
    while let Some((key, after)) = rest.split_once('=') {
        let mut depth = 0;
        let ends = |c| {
            depth += i32::from("{[(".contains(c)) - i32::from("}])".contains(c));
            depth == 0 && c == ' '
        };
        let (value, later) = after.split_at(after.find(ends).unwrap_or(after.len()));
        text += &match key.trim() {
            "device" => format!(" device: {value}"),
            key => format!(" attr {{ key: '{key}' value {{ {} }} }}", attr(value)),
        };
        rest = later;
    }
    text
}

fn attr(value: &str) -> String {
    let inner = value.get(1..value.len() - 1).unwrap_or_default();
    match value.as_bytes()[0] {
        b'{' => inner.into(),
        b'\'' => format!("s: {value}"),
        b'@' => format!("func {{ name: '{}' }}", &value[1..]),
        b'(' => format!("list {{ {} }}", items(inner).map(attr).collect::<Vec<_>>().join(" ")),
        b'[' => format!(
            "shape {{ {} }}",
            items(inner)
                .map(|dim| format!("dim {{ size: {} }} ", dim.replace('?', "-1")))
                .collect::<String>()
        ),
        _ if value.parse::<bool>().is_ok() => format!("b: {value}"),
        _ if value.parse::<i64>().is_ok() => format!("i: {value}"),
        _ if value.parse::<f32>().is_ok() => format!("f: {value}"),
        _ => format!("type: {}", dtype(value)),
    }
}

/// A workspace on the graph that `source` describes.
pub fn workspace(source: &str) -> Workspace {
    Model::from(graph(source)).into()
}

/// What a session command prints, or its error.
pub fn run(workspace: &mut Workspace, line: &str) -> String {
    let words = shlex::split(line).unwrap();
    let shown = Invocation::parse(&words).and_then(|invocation| {
        let (json, mut out) = (invocation.json, Vec::new());
        write_report(&mut out, &*invocation.run(workspace)?, json, false, Look::default()).unwrap();
        Ok(String::from_utf8(out).unwrap())
    });
    shown.unwrap_or_else(|error| format!("error: {error}"))
}
