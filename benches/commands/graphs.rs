//! Graphs of awkward shapes, each with a node called `first` that reaches one called `last`.

use prost::Message;
use tfscope::proto::op_def::ArgDef;
use tfscope::proto::{FunctionDef, FunctionDefLibrary, GraphDef, NodeDef, OpDef};
use tfscope::tensor::{DType, Shape, Tensor};

/// Makes a graph with about this many hundredths of its full size.
pub type Maker = fn(usize) -> Vec<u8>;

pub const GRAPHS: [(&str, Maker); 7] = [
    ("chain", chain),
    ("wide", wide),
    ("functions", functions),
    ("deep-scopes", deep_scopes),
    ("distinct-attrs", distinct_attrs),
    ("faults", faults),
    ("constants", constants),
];

fn node(name: &str, op: &str, inputs: &[&str]) -> NodeDef {
    let mut node = NodeDef {
        name: name.into(),
        op: op.into(),
        input: inputs.iter().map(|&input| input.into()).collect(),
        ..NodeDef::default()
    };
    node.set_attr("T", DType::FLOAT);
    node
}

fn source(name: &str, op: &str) -> NodeDef {
    let mut node = NodeDef { name: name.into(), op: op.into(), ..NodeDef::default() };
    node.set_attr("dtype", DType::FLOAT);
    node
}

fn first() -> NodeDef {
    let mut first = source("first", "Placeholder");
    first.set_attr("shape", &Shape::known(&[4]));
    first
}

/// Serialized graphs concatenate, so nodes need not all be held at once.
fn encode(nodes: impl IntoIterator<Item = NodeDef>) -> Vec<u8> {
    nodes
        .into_iter()
        .flat_map(|node| GraphDef { node: vec![node], ..GraphDef::default() }.encode_to_vec())
        .collect()
}

/// `count` nodes in a row between `first` and `last`.
fn row(count: usize, name: impl Fn(usize) -> String, make: impl Fn(usize, &str, &str) -> NodeDef) -> Vec<u8> {
    let before = |index: usize| index.checked_sub(1).map_or("first".into(), &name);
    let middle = (0..count).map(|index| make(index, &name(index), &before(index)));
    encode([first()].into_iter().chain(middle).chain([node("last", "Identity", &[&before(count)])]))
}

/// A million siblings.
fn chain(size: usize) -> Vec<u8> {
    row(size * 10_000, |index| format!("n{index}"), |_, name, input| node(name, "Neg", &[input]))
}

/// 100,000 inputs to one node.
fn wide(size: usize) -> Vec<u8> {
    let names: Vec<_> = (0..size * 1000).map(|index| format!("part/n{index}")).collect();
    let mut sum = node("last", "AddN", &names.iter().map(String::as_str).collect::<Vec<_>>());
    sum.set_attr("N", names.len() as i64);
    encode([first()].into_iter().chain(names.iter().map(|name| node(name, "Neg", &["first"]))).chain([sum]))
}

/// 20,000 functions, called one after another.
fn functions(size: usize) -> Vec<u8> {
    let arg = |name: &str| vec![ArgDef { name: name.into(), r#type: DType::FLOAT.0, ..ArgDef::default() }];
    let function = |index| FunctionDef {
        signature: Some(OpDef {
            name: format!("step_{index}x"),
            input_arg: arg("x"),
            output_arg: arg("y"),
            ..OpDef::default()
        }),
        node_def: vec![node("a", "Neg", &["x"]), node("b", "AddV2", &["a:y:0", "x"])],
        ret: [("y".into(), "b:z:0".into())].into(),
        ..FunctionDef::default()
    };
    let library = FunctionDefLibrary {
        function: (0..size * 200).map(function).collect(),
        ..FunctionDefLibrary::default()
    };
    let call = |index, name: &str, input: &str| NodeDef {
        attr: Default::default(),
        ..node(name, &format!("step_{index}x"), &[input])
    };
    [
        row(size * 200, |index| format!("call{index}"), call),
        GraphDef { library: Some(library), ..GraphDef::default() }.encode_to_vec(),
    ]
    .concat()
}

/// Scopes 1,000 deep, twenty times over.
fn deep_scopes(size: usize) -> Vec<u8> {
    row(
        size * 200,
        |index| format!("t{}/{}n", index / 1000, "s/".repeat(index % 1000)),
        |_, name, input| node(name, "Neg", &[input]),
    )
}

/// A million nodes, no two with the same attrs.
fn distinct_attrs(size: usize) -> Vec<u8> {
    row(
        size * 10_000,
        |index| format!("layer{}/n{index}", index / 1000),
        |index, name, input| {
            let mut node = node(name, "LeakyRelu", &[input]);
            node.set_attr("alpha", index as f32 / 1e7);
            node
        },
    )
}

/// A million nodes, each waiting for another node that does not exist.
fn faults(size: usize) -> Vec<u8> {
    row(
        size * 10_000,
        |index| format!("n{index}"),
        |index, name, input| node(name, "Neg", &[input, &format!("^gone{index}")]),
    )
}

/// 100,000 different constants.
fn constants(size: usize) -> Vec<u8> {
    let constant = |index: usize| {
        let mut node = source(&format!("c{index}"), "Const");
        node.set_attr("value", &Tensor::new([index as f32; 4]).expect("four floats make a tensor"));
        node
    };
    let add = |index, name: &str, input: &str| node(name, "AddV2", &[input, &format!("c{index}")]);
    [encode((0..size * 1000).map(constant)), row(size * 1000, |index| format!("add{index}"), add)].concat()
}
