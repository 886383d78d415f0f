use super::*;
use crate::proto::attr_value::{ListValue, Value};
use crate::proto::descriptor::{ATTR_VALUE, GRAPH_DEF, NODE_DEF};
use crate::proto::{AttrValue, NodeDef};

fn value(text: &str) -> Option<Value> {
    parse::<AttrValue>(text, &ATTR_VALUE).ok()?.value
}

#[test]
fn scalars_in_every_spelling() {
    for (text, want) in [("i: 0x1F", 31), ("i: 017", 15), ("i: - 5", -5), ("i: 0;", 0)] {
        assert_eq!(value(text), Some(Value::I(want)), "{text}");
    }
    for (text, want) in [
        ("f: 1.", 1.0),
        ("f: .5", 0.5),
        ("f: 1e-3", 1e-3),
        ("f: 1f", 1.0),
        ("f: -Infinity", f32::NEG_INFINITY),
        ("f: 1e99", f32::INFINITY),
    ] {
        assert_eq!(value(text), Some(Value::F(want)), "{text}");
    }
    assert_eq!(value("b: t"), Some(Value::B(true)));
    assert_eq!(value("type: 77"), Some(Value::Type(77)));
    assert_eq!(
        value(r#"s: 'a' "\777\X41\?\ud83d\ude00""#),
        Some(Value::S([b"a\xffA?", "😀".as_bytes()].concat()))
    );
}

#[test]
fn what_tensorflow_rejects() {
    let scalars = [
        "i: +5",
        "i: 08",
        "i: 1.0",
        "i: 1L",
        "i: 9223372036854775808",
        "f: 0x1",
        "f: 010",
        "f: inff",
        "b: TRUE",
        "b: 2",
    ];
    let others = [
        "type: dt_float",
        "s: '\\q'",
        "s: 'a\nb'",
        "i 1",
        "i: 1 f: 2",
        "i: [1]",
        "list { i: [1,] }",
        "list { >",
        "3: 1",
        "// no",
        "s: '\\",
    ];
    for text in scalars.into_iter().chain(others) {
        assert!(to_binary(text.as_bytes(), &ATTR_VALUE).is_err(), "{text}");
    }
    assert!(
        to_binary("func { attr { value { ".repeat(40).as_bytes(), &ATTR_VALUE)
            .unwrap_err()
            .reason
            .contains("100 levels")
    );
}

#[test]
fn lists_repeats_and_maps_mix() {
    let text = "name: '' name: 'n' input: ['a','b'] input: 'c' # note\n attr: [{key: 'k' value <i: 1>}, {value {list {i: 1 i: [2, 3] f: 1 i: 4}} key: 'k'}]";
    let node: NodeDef = parse(text, &NODE_DEF).unwrap();
    assert_eq!((node.name.as_str(), node.input.len()), ("n", 3));
    assert_eq!(node.attr["k"].list().unwrap().i, [1, 2, 3, 4]);
}

#[test]
fn errors_show_the_line() {
    let error = to_binary("node {\n  name: 'é' op \"Relu\"\n}".as_bytes(), &GRAPH_DEF).unwrap_err();
    let want =
        "2:16: expected `:` after `op`, found a string\n 2 |   name: 'é' op \"Relu\"\n   |                ^";
    assert_eq!(error.to_string(), want);
}

#[test]
fn node_lines_are_kept() {
    let parsed =
        to_binary(b"node {}\n\nlibrary { function {\n node_def {} } }\nnode {}", &GRAPH_DEF).unwrap();
    assert_eq!(parsed.graphs, [NodeLines { top: vec![1, 5], functions: vec![vec![4]] }]);
}

/// What parsing gives, in a form that can be compared.
fn outcome(parsed: Result<Parsed<Vec<u8>>, TextError>) -> Result<(Vec<u8>, Vec<NodeLines>), String> {
    parsed.map(|parsed| (parsed.bytes, parsed.graphs)).map_err(|error| error.to_string())
}

#[test]
fn halves_give_what_the_whole_does() {
    let nodes = "node {\n  name: \"a\\001\" # why\n}\n".repeat(6);
    let library = "library { function {\n node_def {} } }\n";
    let sound = format!("versions {{}}\n{nodes}{library}");
    let twice = format!("{library}{nodes}{library}");
    let nested = format!("library {{\n{nodes}}}");
    let mutated = crate::tensor::mutations(sound.as_bytes(), 500);
    let mut counts = [0, 0];
    for text in [sound.into(), twice.into(), nested.into()].into_iter().chain(mutated) {
        let halves = match read(&text.clone().into(), &GRAPH_DEF, &Task::default()) {
            Ok(Parsed { bytes, graphs }) => Ok(Parsed { bytes: bytes.to_vec().unwrap(), graphs }),
            Err(ParseError::Text(error)) => Err(error),
            Err(other) => panic!("{other}"),
        };
        counts[usize::from(halves.is_ok())] += 1;
        assert_eq!(outcome(halves), outcome(to_binary(&text, &GRAPH_DEF)), "{}", text.escape_ascii());
    }
    assert!(counts.iter().all(|&count| count > 20), "{counts:?}");
}

#[test]
fn a_token_may_be_cut_anywhere_by_the_buffer() {
    let text = r#"list { s: "a\001\ud83d\ude00b\"\377\7z" 'c' # note
        f: -1.5e-3 i: 0x1234567 type: DT_FLOAT }"#;
    let want = AttrValue::from(ListValue {
        s: vec![["a\x01😀b\"".as_bytes(), b"\xff\x07zc"].concat()],
        f: vec![-1.5e-3],
        i: vec![0x123_4567],
        r#type: vec![1],
        ..ListValue::default()
    });
    for shift in 0..2 * lexer::CHUNK {
        assert_eq!(parse(&(" ".repeat(shift) + text), &ATTR_VALUE), Ok(want.clone()), "{shift}");
        let error = to_binary(("\n".repeat(shift) + text + " odd").as_bytes(), &ATTR_VALUE).unwrap_err();
        assert_eq!((error.line, error.column), (shift + 2, 50));
    }
}

#[test]
fn an_attr_that_was_seen_before_gives_the_same_bytes() {
    // The line that would close the attr comes in the right place, too early and too late.
    let attrs = [" attr {key:'a'\n  }", " attr {value {\n  } key:'a'}", " attr {key:'a'} attr {\n  }"];
    for attr in attrs {
        let node = |name| format!("node {{{attr} name:'{name}'}}\n");
        let binary = |text: String| to_binary(text.as_bytes(), &GRAPH_DEF).unwrap();
        let all = binary((0..20).map(node).collect());
        assert_eq!(all.bytes, (0..20).flat_map(|name| binary(node(name)).bytes).collect::<Vec<_>>());
        assert_eq!(all.graphs[0].top, Vec::from_iter((1..40).step_by(2)));
    }
}

#[test]
fn text_that_stops_being_readable_is_not_taken_to_end() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let task = Task::default();
    std::fs::write(&file, "node {}\nnode {}\n").unwrap();
    let text = Span::open(file.path()).unwrap();
    task.cancel();
    assert!(matches!(read(&text, &GRAPH_DEF, &task), Err(ParseError::Cancelled(_))));
    std::fs::write(&file, "node {}\n").unwrap();
    assert!(matches!(read(&text, &GRAPH_DEF, &Task::default()), Err(ParseError::Read(_))));
}

#[test]
fn an_expanded_any_is_its_url_and_its_bytes() {
    use crate::proto::descriptor::ANY;
    let any = |text: &str| parse::<crate::proto::Any>(text, &ANY);
    let plain = any(r"type_url: 'type.googleapis.com/tensorflow.AssetFileDef' value: '\022\001f'").unwrap();
    let expanded = "[type.googleapis.com/tensorflow.AssetFileDef] { filename: 'f' }";
    for text in [expanded, "[ type.googleapis.com / tensorflow.AssetFileDef ]: < filename: 'f' >;"] {
        assert_eq!(any(text).as_ref(), Ok(&plain));
    }
    let mut printed = Vec::new();
    print(&to_binary(expanded.as_bytes(), &ANY).unwrap().bytes.into(), &ANY, &mut printed).unwrap();
    assert_eq!(any(str::from_utf8(&printed).unwrap()), Ok(plain));

    let reason = |text: &str| any(text).unwrap_err().reason;
    assert_eq!(reason(&expanded.repeat(2)), "this Any is already set");
    assert!(reason("[type.googleapis.com/my.Own] {}").starts_with("the fields of `my.Own` are not known"));
    assert!(reason("[example.com/tensorflow.AssetFileDef] {}").starts_with("expected a type"));
}

#[test]
fn text_that_is_cut_anywhere_says_so() {
    let text = "node {\n  name: \"a\\001\\n\"\n  attr { key: 'k' value { list { type: DT_FLOAT f: [-1e-3, 2] b: true } } }\n}";
    for len in 1..text.len() {
        let error = to_binary(&text.as_bytes()[..len], &GRAPH_DEF).unwrap_err();
        assert!(error.reason.starts_with("the file is cut short"), "{len}: {error}");
    }
    assert_eq!(to_binary(b"node { nam: 'a' }", &GRAPH_DEF).unwrap_err().reason, "NodeDef has no field `nam`");
}
