//! Protobuf's rules for what no ordinary writer gives: repeats, groups, wrong wire types and damage.

use std::path::Path;

use super::readers::protobuf;
use super::{Model, OpenOptions, open_bytes};
use crate::proto::descriptor::{ATTR_VALUE, GRAPH_DEF, MessageType, NODE_DEF, SAVED_MODEL};
use crate::proto::fault::FaultFinder;
use crate::proto::{text, wire};
use crate::tensor::Data;

const GROUP: &[u8] = b"\x0b\x08\x01\x13\x0a\x01\x0c\x14\x0c";
/// Fields 1 to 5 as 32 fixed bits, which none of them is in the messages here.
const WRONG_WIRE_TYPES: &[u8] = b"\x0d\0\0\0\0\x15\0\0\0\0\x1d\0\0\0\0\x25\0\0\0\0";

fn binary(source: &str, message: &MessageType) -> Vec<u8> {
    text::to_binary(source.as_bytes(), message).unwrap().bytes
}

/// `parts` inside fields with these numbers, outermost first.
fn nested(path: &[u32], parts: &[&[u8]]) -> Vec<u8> {
    path.iter().rfold(parts.concat(), |body, &number| {
        let mut field = Vec::new();
        wire::put_bytes(&mut field, number, &body);
        field
    })
}

fn open(message: &MessageType, bytes: &[u8]) -> Model {
    protobuf::index(Path::new("m"), message, bytes.to_vec().into(), &OpenOptions::default()).unwrap()
}

fn floats(value: u8, count: usize) -> Vec<u8> {
    let values = format!("float_val: {value} ").repeat(count);
    binary(
        &format!("tensor {{ dtype: DT_FLOAT tensor_shape {{ dim {{ size: {count} }} }} {values} }}"),
        &ATTR_VALUE,
    )
}

fn value_attr(values: &[&[u8]]) -> Vec<u8> {
    let values: Vec<_> = values.iter().flat_map(|value| nested(&[2], &[value])).collect();
    nested(&[5], &[b"\x0a\x05value", &values])
}

/// The first two values of a Const with these further fields.
fn constant(fields: &[&[u8]]) -> Option<Data> {
    let model =
        open(&GRAPH_DEF, &nested(&[1], &[&binary("name: 'c' op: 'Const'", &NODE_DEF), &fields.concat()]));
    assert!(model.parse_fault().is_none());
    Some(model.graph.find("c").unwrap().constant()?.unwrap().read(0..2).unwrap())
}

#[test]
fn a_tensor_follows_the_same_rules_whatever_its_size() {
    for count in [2, 9000] {
        let ones = floats(1, count);
        let pair = |value: f32| Some(Data::F32(vec![value; 2]));
        assert_eq!(constant(&[&value_attr(&[&ones]), &value_attr(&[&floats(7, 2)])]), pair(7.0));
        assert_eq!(constant(&[&value_attr(&[&floats(7, 2)]), &value_attr(&[&ones])]), pair(1.0));
        assert_eq!(constant(&[&value_attr(&[&ones]), &value_attr(&[b"\x18\x01"])]), None);
        assert_eq!(constant(&[&value_attr(&[&ones, b"\x18\x01"])]), None);
        // Values that come first, in a tensor that merges with the rest.
        let earlier = binary("tensor { float_val: [3, 3] }", &ATTR_VALUE);
        assert_eq!(constant(&[&value_attr(&[&earlier, &ones])]), pair(3.0));
        let odd_tensor = nested(&[8], &[GROUP, WRONG_WIRE_TYPES, b"\x28\x09"]);
        let odd_value = value_attr(&[&odd_tensor, &ones, GROUP, b"\x1d\0\0\0\0"]);
        assert_eq!(constant(&[GROUP, WRONG_WIRE_TYPES, &odd_value]), pair(1.0));
    }
}

#[test]
fn the_last_colocation_list_holds() {
    let class = |entry: &str| format!("attr {{ key: '_class' value {{ list {{ s: '{entry}' }} }} }}");
    for (first, second, peers) in [("loc:@a", "loc:@b", "b"), ("x", "loc:@b", "b"), ("loc:@a", "x", "")] {
        let source = format!("node {{ name: 'n' op: 'NoOp' {} {} }}", class(first), class(second));
        let model = open(&GRAPH_DEF, &binary(&source, &GRAPH_DEF));
        let node = model.graph.find("n").unwrap();
        assert_eq!(node.peers().map(|peer| peer.0).collect::<String>(), peers);
        assert_eq!(node.attrs().own("_class").is_some(), peers.is_empty());
    }
}

#[test]
fn messages_merge_at_every_level() {
    let part = |tag: &str, graph: &str| {
        let source = format!(
            "meta_graphs {{ meta_info_def {{ tags: '{tag}' }} object_graph_def {{ nodes {{}} }}
             graph_def {{ node {{ name: '{tag}' op: 'NoOp' }} debug_info {{ files: '{tag}' }} {graph} }} }}"
        );
        wire::last_body(&binary(&source, &SAVED_MODEL), 2).unwrap().to_vec()
    };
    let odd = [GROUP, WRONG_WIRE_TYPES].concat();
    let function = [
        nested(&[1], &[b"\x0a\x01f", &nested(&[2], &[b"\x0a\x01x\x18\x01", &odd])]),
        nested(&[1], &[&nested(&[2], &[b"\x0a\x01y"]), &odd]),
        nested(&[3], &[b"\x0a\x01a"]),
        nested(&[3], &[b"\x0a\x01b"]),
        nested(&[6], &[b"\x0a\x01k\x12\x01a"]),
        nested(&[6], &[b"\x0a\x01k\x12\x01b"]),
    ];
    let library = nested(&[2], &[&odd, &nested(&[1], &[&function.concat(), &odd])]);
    let last_graph = nested(&[2], &[&odd, &library, &nested(&[4], &[&odd])]);
    let parts = [part("serve", "versions { producer: 5 }"), part("gpu", "versions { min_consumer: 3 }")];
    let model =
        open(&SAVED_MODEL, &[&odd[..], &nested(&[2], &[&parts.concat(), &odd, &last_graph])].concat());

    assert!(model.parse_fault().is_none());
    assert_eq!(model.tag_sets, [["serve", "gpu"]]);
    assert_eq!(model.graph.top().nodes().len(), 2);
    assert_eq!((model.graph.versions().producer, model.graph.versions().min_consumer), (5, 3));
    assert_eq!(model.graph.debug_info().unwrap().to_vec().unwrap(), b"\x0a\x05serve\x0a\x03gpu");
    assert_eq!(
        model.meta.as_ref().unwrap().object_graph.as_ref().unwrap().to_vec().unwrap(),
        b"\x0a\0\x0a\0"
    );
    let function = model.graph.function("f").unwrap();
    assert_eq!(function.arguments().map(|arg| arg.name()).collect::<String>(), "xy");
    assert_eq!(function.find("x").unwrap().output_dtype(0), Some(crate::tensor::DType::FLOAT));
    assert_eq!(function.signature().input_arg.len(), 2);
    assert_eq!(function.control_returns().map(|node| node.name()).collect::<String>(), "b");
}

fn sound_saved_model() -> Vec<u8> {
    let graph = crate::testing::text(
        "a = Const() dtype=int32 value={tensor { dtype: DT_INT32 int_val: [1, 300] }}
         b = f(a) _class={list { s: 'loc:@a' }}
         !versions { bad_consumers: [1, 2] } debug_info { files: 'model.py' }
         def f(x: int32) -> (y: int32 = n:y:0) {
           n = Neg(x) T=int32
           m = Neg(n:y:0, ^n) T=int32
         }",
    );
    let objects = "object_graph_def { nodes { children { local_name: 'layer' } } }";
    binary(&format!("meta_graphs {{ graph_def {{ {graph} }} {objects} }}"), &SAVED_MODEL)
}

#[test]
fn a_fault_is_found_anywhere_in_the_file() {
    let in_other_meta_graph = |path: &[u32], body: &[u8]| {
        let model =
            open(&SAVED_MODEL, &[sound_saved_model(), nested(&[2], &[&nested(path, &[body])])].concat());
        model
            .parse_fault()
            .map(|fault| fault.to_string().split_once(", in meta_graphs.").unwrap().1.to_owned())
    };
    let fault = in_other_meta_graph(&[7, 1, 1, 2], b"\xff").unwrap();
    assert_eq!(fault, "object_graph_def.nodes.children.local_name: the string is not UTF-8");
    assert_eq!(in_other_meta_graph(&[2, 5, 1], b"\xff"), None);
    assert!(
        in_other_meta_graph(&[2, 2, 1, 1], b"\x0c")
            .unwrap()
            .starts_with("graph_def.library.function.signature:")
    );
    for len in [3, 40_003] {
        let tensor_field = |number, body: &[u8]| in_other_meta_graph(&[2, 1, 5, 2, 8, number], body);
        assert!(
            tensor_field(5, &vec![0; len])
                .unwrap()
                .ends_with("float_val: the packed numbers do not fill their field")
        );
        assert!(tensor_field(7, &[vec![0; len], vec![0x80]].concat()).is_some());
        assert!(tensor_field(7, &[vec![0; len], vec![0x80; 10], vec![0]].concat()).is_some());
        assert!(tensor_field(7, &[vec![0; len], vec![0x80; 9], vec![0]].concat()).is_none());
        assert!(tensor_field(4, &vec![0xff; len]).is_none());
    }
    // The meta graph, its graph, a node and its type take four levels.
    let types = |levels: usize| [vec![2, 1, 7], vec![2; levels - 4]].concat();
    assert_eq!(in_other_meta_graph(&types(100), b""), None);
    assert!(in_other_meta_graph(&types(101), b"").unwrap().ends_with("nested more than 100 levels deep"));
    assert_eq!(in_other_meta_graph(&types(98), GROUP), None);
    assert!(in_other_meta_graph(&types(99), GROUP).is_some());
}

#[test]
fn what_the_index_vouches_for_is_what_a_whole_walk_finds() {
    let sound = sound_saved_model();
    let mut counts = [0, 0];
    for bit in 0..sound.len() * 8 {
        let mut bytes = sound.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        let whole = FaultFinder::new(&bytes.clone().into()).first_fault(&SAVED_MODEL);
        if let Ok(model) =
            protobuf::index(Path::new("m"), &SAVED_MODEL, bytes.into(), &OpenOptions::default())
        {
            counts[usize::from(whole.is_some())] += 1;
            assert_eq!(
                model.parse_fault().map(|fault| fault.offset),
                whole.map(|fault| fault.offset),
                "{bit}"
            );
        }
    }
    assert!(counts.iter().all(|&count| count > 200), "{counts:?}");
}

#[test]
fn comments_of_any_length_may_come_first() {
    let comments = "# A line of a long licence.\n".repeat(5000);
    let open = |text: String| open_bytes(Path::new("m"), text.into_bytes().into(), &OpenOptions::default());
    assert_eq!(open(format!("{comments}node {{ name: 'n' op: 'NoOp' }}")).unwrap().graph.len(), 1);
    assert!(open(format!("{comments}colour: 3")).unwrap_err().to_string().contains("starts with 'colour'"));
    assert!(open(comments).unwrap_err().to_string().ends_with("empty but for spaces and comments"));
}
