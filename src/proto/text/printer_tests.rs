use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message;

use super::*;
use crate::proto::attr_value::{ListValue, Value};
use crate::proto::descriptor::{ATTR_VALUE, GRAPH_DEF};
use crate::proto::text::to_binary;
use crate::proto::{AttrValue, GraphDef, NameAttrList, NodeDef, TensorProto};

fn printed(bytes: &[u8], message: &'static MessageType) -> Result<String> {
    let mut out = Vec::new();
    print(&bytes.to_vec().into(), message, &mut out)?;
    Ok(String::from_utf8(out).unwrap())
}

fn binary(text: &str, message: &'static MessageType) -> Vec<u8> {
    to_binary(text.as_bytes(), message).unwrap().bytes
}

fn assert_comes_back(bytes: &[u8], message: &'static MessageType) {
    assert_eq!(binary(&printed(bytes, message).unwrap(), message), bytes);
}

fn attr_value() -> impl Strategy<Value = AttrValue> {
    use proptest::num::{f32, f64};
    let floats = || f32::POSITIVE | f32::NEGATIVE | f32::NORMAL | f32::SUBNORMAL | f32::ZERO | f32::INFINITE;
    let doubles = f64::POSITIVE | f64::NEGATIVE | f64::NORMAL | f64::SUBNORMAL | f64::ZERO | f64::INFINITE;
    let tensor = (any::<(i32, Vec<u8>, Vec<i32>, Vec<u64>)>(), vec(doubles, 0..4)).prop_map(
        |((dtype, tensor_content, int_val, uint64_val), double_val)| {
            let rest = TensorProto::default();
            Value::Tensor(
                TensorProto { dtype, tensor_content, int_val, uint64_val, double_val, ..rest }.into(),
            )
        },
    );
    let list = (any::<(Vec<i64>, Vec<bool>)>(), vec(floats(), 0..4), vec(0..40, 0..4)).prop_map(
        |((i, b), f, r#type)| Value::List(ListValue { i, b, f, r#type, ..Default::default() }.into()),
    );
    let leaf = prop_oneof![any::<Vec<u8>>().prop_map(Value::S), floats().prop_map(Value::F), tensor, list];
    leaf.prop_map(AttrValue::from).prop_recursive(2, 8, 2, |inner| {
        (".*", btree_map(".*", inner, 0..3))
            .prop_map(|(name, attr)| Value::Func(NameAttrList { name, attr }).into())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn binary_comes_back_from_text(nodes in vec((".*", vec(".*", 0..3), btree_map(".*", attr_value(), 0..3)), 0..4)) {
        let node = nodes.into_iter().map(|(name, input, attr)| NodeDef { name, input, attr, ..NodeDef::default() });
        assert_comes_back(&GraphDef { node: node.collect(), ..GraphDef::default() }.encode_to_vec(), &GRAPH_DEF);
    }
}

#[test]
fn awkward_floats_and_long_runs_come_back() {
    let f = [0x15ae_43fd, 0x95ae_43fd, 0x7fc0_0000, 0xffc0_0000, 0x7f7f_ffff, 1].map(f32::from_bits).to_vec();
    let list = ListValue { f, i: (0..40_000).map(|n| n * n - 9).collect(), ..ListValue::default() };
    assert_comes_back(&AttrValue::from(list).encode_to_vec(), &ATTR_VALUE);
}

#[test]
fn joined_messages_print_as_they_merge() {
    let parts =
        ["versions { producer: 1 min_consumer: 2 }", "node { name: 'a' }", "versions { producer: 3 }"];
    let joined = parts.map(|part| binary(part, &GRAPH_DEF)).concat();
    let want = "node {\n  name: \"a\"\n}\nversions {\n  min_consumer: 2\n  producer: 3\n}\n";
    assert_eq!(printed(&joined, &GRAPH_DEF).unwrap(), want);
    let rivals = ["list { i: 1 }", "b: true", "list { i: 2 }"].map(|part| binary(part, &ATTR_VALUE)).concat();
    assert_eq!(printed(&rivals, &ATTR_VALUE).unwrap(), "list {\n  i: 2\n}\n");
}

#[test]
fn what_text_would_lose_is_named() {
    let mut graph = Vec::new();
    wire::put_bytes(&mut graph, 1, b"\x0a\x01x\xc2\x3e\x01?");
    let want = "text cannot hold unknown field 1000 of NodeDef in node 'x'; write binary instead";
    assert_eq!(printed(&graph, &GRAPH_DEF).unwrap_err().to_string(), want);
    let marked = AttrValue::from(f32::from_bits(0x7fc0_0001)).encode_to_vec();
    assert!(printed(&marked, &ATTR_VALUE).unwrap_err().to_string().contains("NaN 0x7fc00001"));
}
