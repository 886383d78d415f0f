use prost::Message;

use super::*;
use crate::proto::{GraphDef, NodeDef};
use crate::tensor::{DType, Tensor};
use crate::testing::graph;

fn names(graph: &Graph, ids: &[NodeId]) -> String {
    ids.iter().map(|&id| graph.node(id).name()).collect::<Vec<_>>().join(" ")
}

fn index(node: Vec<NodeDef>) -> Graph {
    Graph::index(GraphDef { node, ..GraphDef::default() }.encode_to_vec().into(), Definitions::default())
        .unwrap()
}

#[test]
fn inputs_keep_their_spelling_and_resolve_forwards() {
    let graph = graph(
        "n = Custom(a, a:0, a:01, gone:2, a:1, ^a, ^gone) _class=('loc:@a','loc:@far')\n a = Unique() T=float\n a = NoOp()",
    );
    let (n, a) = (graph.find("n").unwrap(), graph.find("a").unwrap());
    assert_eq!(
        n.summary(),
        r#"{{node n}} = Custom[_class=["loc:@a", "loc:@far"]](a, a:0, a:01, gone:2, a:1, ^a, ^gone)"#
    );
    assert_eq!(
        n.data_inputs().map(|port| graph.dtype(port)).collect::<Vec<_>>(),
        [Some(DType::FLOAT), Some(DType::FLOAT), Some(DType::INT32), None, Some(DType::INT32)]
    );
    assert_eq!(a.consumers().iter().map(|edge| edge.input).collect::<Vec<_>>(), [0, 1, 2, 4, 5]);
    assert_eq!(graph.missing_peers().collect::<Vec<_>>(), [(n.id(), "far")]);
    assert_eq!(
        (graph.duplicates(), a.line(), n.kind().origin()),
        (&[NodeId(2)][..], Some(2), Origin::Unknown)
    );
}

#[test]
fn attr_order_does_not_split_a_kind() {
    let graph = graph(
        "a = Cast() SrcT=float DstT=int32\n b = Cast() DstT=int32 SrcT=float _class=('loc:@a')\n c = Cast() SrcT=int32 DstT=float",
    );
    assert_eq!(graph.nodes().map(|node| node.kind().id().index()).collect::<Vec<_>>(), [0, 0, 1]);
}

#[test]
fn function_bodies_get_flat_slots() {
    let graph = graph(
        "call = f()
         def f(x: float) -> (y: int32 = u:idx:0, lost: float) {
           u = Unique(x) T=float
           parts = Unpack(u:y:0) T=float num=2
           sum = AddN(parts:output, u:idx:0, u:nope:0, u, ^x) T=float N=2
         }",
    );
    let (sum, function) = (graph.find("sum@f").unwrap(), graph.function("f").unwrap());
    assert_eq!(
        sum.data_inputs().map(Port::slot).collect::<Vec<_>>(),
        [Some(0), Some(1), Some(1), None, None]
    );
    assert_eq!(sum.to_def().input, ["parts:output", "u:idx:0", "u:nope:0", "u", "^x"]);
    assert_eq!(
        function.returns().iter().map(|value| graph.port_name(value.port)).collect::<Vec<_>>(),
        [Some("u:1@f".into()), None]
    );
    assert_eq!((graph.find("x@f").unwrap().output_dtype(0), sum.line()), (Some(DType::FLOAT), Some(5)));
    assert_eq!(graph.top().calls(), [(NodeId(0), function.id())]);
    assert_eq!(graph.find_tensor("u:1@f").map(|(node, slot)| (node.name(), slot)), Some(("u", Some(1))));
}

#[test]
fn loops_sort_but_other_cycles_stick() {
    let graph = graph(
        "next = NextIteration(merge)\n merge = Merge(enter, next)\n enter = Enter()\n p = Neg(q)\n q = Neg(p)\n after = Neg(q)\n last = NoOp()",
    );
    let order = graph.top().order();
    assert_eq!(
        (names(&graph, &order.sorted), names(&graph, &order.stuck)),
        ("enter merge next last".into(), "p q after".into())
    );
}

#[test]
fn a_deep_backwards_chain_links_across_threads() {
    let node = |at: usize| NodeDef {
        name: format!("n{at}"),
        op: "Neg".into(),
        input: Vec::from_iter(at.checked_sub(1).map(|at| format!("n{at}"))),
        ..NodeDef::default()
    };
    let graph = index((0..60_000).rev().map(node).collect());
    assert_eq!(graph.top().order().sorted, (0..60_000).rev().map(NodeId).collect::<Vec<_>>());
    assert!(graph.needed_by([NodeId(0)], |_| false).iter().all(|&needed| needed));
}

#[test]
fn large_tensors_stay_out_of_the_index() {
    let weights = |fill: f32| {
        let mut node = NodeDef { name: format!("w{fill}"), op: "Const".into(), ..NodeDef::default() };
        node.set_attr("value", &Tensor::new(vec![fill; 1000]).unwrap());
        node
    };
    let graph = index(vec![weights(1.0), weights(2.0)]);
    let second = graph.find("w2").unwrap();
    assert!(second.kind().bytes().len() < 40);
    assert_eq!(
        second.summary(),
        "{{node w2}} = Const[value=Tensor<type: float shape: [1000] values: 2 2 2...>]()"
    );
}

#[test]
fn a_cut_at_any_byte_keeps_the_whole_nodes() {
    let whole = graph("a = NoOp()\n b = NoOp(^a)\n def f() -> () {\n c = NoOp()\n }");
    for len in 1..whole.bytes().len() {
        let cut = Graph::index(whole.bytes().slice(0..len), Definitions::default()).unwrap();
        let ends: Vec<_> =
            whole.top().nodes().map(|node| node.byte_range().end).filter(|&end| end <= len).collect();
        assert_eq!((cut.len(), cut.cut().is_some()), (ends.len(), !ends.contains(&len)), "{len}");
    }
}

#[test]
fn invalid_utf8_still_links() {
    let graph = Graph::from_text(r"node { name: 'a\377' } node { name: 'b' input: 'a\377' }").unwrap();
    assert_eq!(graph.find("b").unwrap().input_node(0).unwrap().name(), "a\u{fffd}");
}

#[test]
fn scopes_count_and_keep_file_order() {
    let graph = graph(
        "b/x/one = NoOp()\n a = NoOp()\n b/two = NoOp()\n a/three = NoOp()\n b/x/four = NoOp()\n a//five = NoOp()",
    );
    let scopes = graph.scopes();
    let root = scopes.root(BodyId::TOP);
    let labels = |scope| scopes.children(scope).iter().map(|&entry| scopes.label(entry)).collect::<Vec<_>>();
    let inner = scopes.find(root, "b/x/").unwrap();
    assert_eq!((labels(root), labels(inner)), (vec!["b", "a", "a"], vec!["one", "four"]));
    assert_eq!(
        (scopes.prefix(inner), scopes.node_count(scopes.parent(inner).unwrap()), scopes.node_count(root)),
        ("b/x/", 3, 6)
    );
    assert_eq!(labels(scopes.find(root, "a//").unwrap()), ["five"]);
}

#[test]
fn near_names_are_suggested() {
    let graph = graph("head/scores = NoOp()\n dense/kernel/read = NoOp()\n other = NoOp()");
    let suggested = |name| graph.suggest(name).iter().map(|node| node.name()).collect::<Vec<_>>();
    assert_eq!(
        (suggested("scroes"), suggested("Dense/kernel/raed:0")),
        (vec!["head/scores"], vec!["dense/kernel/read"])
    );
    assert!(suggested("unrelated").is_empty());
}

#[test]
fn every_node_reads_back_and_links_to_the_first_of_a_name() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        // Enough nodes, in some graphs, to need several reads and a second thread.
        let count = [5, 300, 6000][seed as usize % 3];
        let stem = ["n", "scope/é", "a:1/n"][seed as usize % 4 % 3];
        let node = |at: usize| {
            let name = |random: &mut fastrand::Rng| {
                let near = [at.saturating_sub(1), random.usize(..count + 9)];
                format!("{stem}{}", near[random.usize(..2)])
            };
            let own =
                if seed > 5 && random.u8(..20) == 0 { name(&mut random) } else { format!("{stem}{at}") };
            let mut node = NodeDef { name: own, op: "Custom".into(), ..NodeDef::default() };
            for _ in 0..if random.u8(..100) == 0 { 200 } else { random.usize(..4) } {
                let (before, after) = [("", ""), ("^", ""), ("", ":0"), ("", ":12")][random.usize(..4)];
                node.input.push(format!("{before}{}{after}", name(&mut random)));
            }
            let peers = (0..random.usize(..3)).map(|_| format!("loc:@{}", name(&mut random)).into_bytes());
            let peers = crate::proto::attr_value::ListValue { s: peers.collect(), ..Default::default() };
            node.set_attr("_class", peers);
            node.set_attr("n", random.i64(..3));
            node
        };
        let defs: Vec<_> = (0..count).map(node).collect();
        let first: HashMap<_, _> =
            defs.iter().zip(0..count).rev().map(|(def, at)| (&*def.name, at)).collect();
        let graph = index(defs.clone());
        for (node, def) in graph.nodes().zip(&defs) {
            assert_eq!(node.to_def(), *def);
            let named =
                def.input.iter().map(|text| first.get(crate::names::Input::parse(text).node()).copied());
            assert!(node.inputs().iter().map(|port| port.source().map(NodeId::index)).eq(named), "{node:?}");
            assert!(node.peers().all(|(name, id)| id.map(NodeId::index) == first.get(name).copied()));
        }
        assert_eq!((graph.len(), graph.duplicates().len()), (count, count - first.len()));
        assert_eq!(
            graph.top().is_sorted(),
            graph.nodes().all(|node| node.sources().all(|id| id < node.id()))
        );
    }
}
