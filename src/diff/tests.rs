use crate::format::{Model, Variable};
use crate::proto::descriptor::META_GRAPH_DEF;
use crate::proto::{text, wire};
use crate::tensor::{Tensor, TensorError, TensorHandle};
use crate::testing::{self, graph};

use super::*;

fn diff(old: &str, new: &str) -> Diff {
    let [old, new] = [old, new].map(|source| Arc::new(Model::from(graph(source))));
    compare(&old, &new, &Task::default()).unwrap()
}

fn lines(changes: &[Change]) -> Vec<String> {
    let side = |text: &Option<String>| text.clone().unwrap_or("-".into());
    let line = |Change { name, delta, .. }: &Change| {
        format!("{name}|{}|{}|{}", delta.part, side(&delta.before), side(&delta.after))
    };
    changes.iter().map(line).collect()
}

fn constant(name: &str, size: u64, values: &str) -> String {
    format!(
        "{name} = Const() dtype=float value={{tensor {{dtype: DT_FLOAT tensor_shape {{dim {{size: {size}}}}} float_val: [{values}]}}}}\n"
    )
}

const CHAIN: &str = "x = Placeholder() dtype=float shape=[2]
    a = Neg(x) T=float
    b = Neg(x) T=float
    y = Sub(a, b, ^x, ^a) T=float";

#[test]
fn order_spelling_and_defaults_are_not_differences() {
    let other = "y = Sub(a:0, b, ^a, ^x) T=float\nb = Neg(x) T=float\na = Neg(x) T=float\nx = Placeholder() shape=[2] dtype=float";
    assert!(diff(CHAIN, other).is_empty());
    assert!(diff("m = MatMul(a, b) T=float transpose_a=false", "m = MatMul(a, b) T=float").is_empty());
    assert!(diff(&constant("c", 3, "1"), &constant("c", 3, "1, 1, 1")).is_empty());
}

#[test]
fn twins_are_told_apart_by_their_consumers() {
    let other = "x = Placeholder() dtype=float shape=[2]\nq = Neg(x) T=float\np = Neg(x) T=float\ny = Sub(p, q, ^x, ^p) T=float";
    let found = diff(CHAIN, other);
    let renames: Vec<_> = found.renamed.iter().map(|one| format!("{}>{}", one.before, one.after)).collect();
    assert_eq!(renames, ["b>q", "a>p"]);
    assert!(found.nodes.is_empty() && found.edges.is_empty());
}

#[test]
fn each_kind_of_change_is_found() {
    let other = "x = Placeholder() dtype=float shape=[3]
        a = Abs(x) T=float
        b = Neg(x) T=float device='/cpu:0'
        y = Sub(b, b, ^x) T=float
        z = NoOp()";
    let found = diff(CHAIN, other);
    assert_eq!(lines(&found.nodes), ["z||-|NoOp", "a||Neg|Abs"]);
    assert_eq!(lines(&found.attrs), ["x|shape|[2]|[3]", "b|device|-|/cpu:0"]);
    assert_eq!(lines(&found.edges), ["y|input 0|a|b", "y|control input|^a|-"]);
    assert_eq!(lines(&found.shapes)[0], "x:0||[2]|[3]");
}

#[test]
fn weights_come_largest_first_and_are_never_expanded() {
    let model = |small, large, odd| {
        constant("small", 1 << 50, small) + &constant("large", 2, large) + &constant("odd", 1, odd)
    };
    let found = diff(&model("0, 1", "3, 4", "1"), &model("0, 1.5", "3, 9", "nan"));
    let got: Vec<_> =
        found.weights.iter().map(|one| (one.name.as_str(), one.changed, one.max_change)).collect();
    assert_eq!(got, [("odd", 1, None), ("large", 1, Some(5.0)), ("small", (1 << 50) - 1, Some(0.5))]);
    assert_eq!(found.weights[1].relative_change, Some(1.0));
}

#[test]
fn a_lost_checkpoint_is_a_difference_between_folders() {
    let folder = tempfile::tempdir().unwrap();
    let model = || Model {
        format: crate::format::Format { is_servable: true, ..Default::default() },
        path: folder.path().into(),
        ..graph(CHAIN).into()
    };
    let lost = Model { saved: crate::format::Saved::Missing("variables".into()), ..model() };
    let found = compare(&model().with_variables(Vec::new()).into(), &lost.into(), &Task::default()).unwrap();
    assert_eq!(lines(&found.model), ["variables||present|missing"]);
}

fn library(called: u32, negating: u32, squaring: u32, op: &str) -> String {
    let function = |name: String, op: &str| {
        format!(
            "def {name}(arg_{called}: float) -> (y: float = n:y:0) {{\nn = {op}(arg_{called}) T=float\n}}\n"
        )
    };
    format!(
        "x = Placeholder() dtype=float\ncall = PartitionedCall(x) Tin=(float) Tout=(float) f=@f_{called}\n"
    ) + &function(format!("f_{squaring}"), "Square")
        + &function(format!("f_{called}"), op)
        + &function(format!("f_{negating}"), "Neg")
}

#[test]
fn function_numbers_are_not_differences() {
    assert!(diff(&library(1, 2, 3, "Abs"), &library(2, 30, 1, "Abs")).is_empty());
    let found = diff(&library(1, 2, 3, "Abs"), &library(2, 30, 1, "Exp"));
    assert_eq!(lines(&found.nodes), ["n@f_2||Abs|Exp"]);
    assert!(found.functions.is_empty() && found.attrs.is_empty());
}

#[test]
fn eight_bit_floats_are_shown_by_value() {
    let graph =
        |bits| format!("c = Const() value={{tensor {{ dtype: DT_FLOAT8_E4M3FN tensor_content: '{bits}' }}}}");
    assert_eq!(
        diff(&graph('8'), &graph('@')).weights[0].after.as_ref().unwrap().to_string(),
        "float8_e4m3fn [] 2.0"
    );
}

fn binary(source: &str) -> Vec<u8> {
    text::to_binary(source.as_bytes(), &META_GRAPH_DEF).unwrap().bytes
}

fn meta_graph(rest: &str) -> Vec<u8> {
    binary(&format!("graph_def {{ {} }} {rest}", testing::text(CHAIN)))
}

/// Every change between two meta graphs, without checksums.
fn all_changes(old: Vec<u8>, new: Vec<u8>) -> Vec<String> {
    let open =
        |bytes: Vec<u8>| crate::format::open_bytes("absent".as_ref(), bytes.into(), &Default::default());
    let [old, new] = [old, new].map(|bytes| Arc::new(open(bytes).unwrap()));
    let found = compare(&old, &new, &Task::default()).unwrap();
    let checksum = regex::Regex::new(", checksum [0-9a-f]+").unwrap();
    let all = [found.model, found.signatures, found.functions, found.attrs].concat();
    lines(&all).iter().map(|line| checksum.replace_all(line, "").into()).collect()
}

#[test]
fn collections_the_saver_and_defaults_are_compared() {
    let rest = |node, step, extra| {
        meta_graph(&format!(
            "collection_def {{ key: 'outs' value {{ node_list {{ value: ['x', '{node}'] }} }} }}
            collection_def {{ key: '{extra}' value {{ int64_list {{ value: 1 }} }} }}
            saver_def {{ max_to_keep: {step} }}
            signature_def {{ key: 's' value {{ defaults {{ key: 'in' value {{ int_val: {step} }} }} }} }}"
        ))
    };
    assert_eq!(all_changes(rest("a", 1, "one"), rest("a", 1, "one")), [""; 0]);
    let want = [
        "saver||max_to_keep: 1|max_to_keep: 2",
        "collection one||1 item|-",
        "collection outs|item 1|a|b",
        "collection two||-|1 item",
        "s|default of in|int_val: 1|int_val: 2",
    ];
    assert_eq!(all_changes(rest("a", 1, "one"), rest("b", 2, "two")), want);
}

#[test]
fn objects_are_paired_by_name_whatever_their_numbers() {
    let objects = |[w, v, f]: [usize; 3], serial: u32, trainable: bool, captures_w: bool, name: &str| {
        let mut nodes = vec![String::new(); 4];
        nodes[0] = format!(
            "children [{{ node_id: {w} local_name: 'w' }}, {{ node_id: {v} local_name: '{name}' }}, {{ node_id: {f} local_name: 'f' }}]"
        );
        (nodes[w], nodes[v]) =
            (format!("variable {{ trainable: {trainable} name: 'w' }}"), "variable {}".into());
        nodes[f] = format!("function {{ concrete_functions: 'f_{serial}' }}");
        let nodes = nodes.join("} nodes {");
        let captured = if captures_w { w } else { v };
        meta_graph(&format!(
            "object_graph_def {{ nodes {{ {nodes} }} concrete_functions {{ key: 'f_{serial}' value {{ bound_inputs: {captured} }} }} }}"
        ))
    };
    let against = |new| all_changes(objects([1, 2, 3], 7, true, true, "v"), new);
    assert_eq!(against(objects([3, 1, 2], 99, true, true, "v")), [""; 0]);
    assert_eq!(against(objects([3, 1, 2], 7, false, true, "v")), ["object w|variable|trainable: true|-"]);
    assert_eq!(
        against(objects([1, 2, 3], 7, true, true, "u")),
        ["object u||-|variable", "object v||variable|-"]
    );
    assert_eq!(
        against(objects([1, 2, 3], 7, true, false, "v")),
        ["object f.(capture 0 of trace 0)|refers to|object w|object v"]
    );
    assert_eq!(against(meta_graph("")), ["root object||object|-"]);
    let damaged = crate::tensor::mutations(&objects([1, 2, 3], 7, true, true, "v"), 500);
    let opens = |bytes: &Vec<u8>| {
        crate::format::open_bytes("absent".as_ref(), bytes.clone().into(), &Default::default()).is_ok()
    };
    assert!(damaged.filter(opens).filter(|bytes| !against(bytes.clone()).is_empty()).count() > 20);
}

#[test]
fn unknown_fields_are_compared_wherever_they_are() {
    let field = |number: u32, body: &[u8]| {
        let mut field = Vec::new();
        wire::put_bytes(&mut field, number, body);
        field
    };
    let node = |rest: &[u8]| field(2, &field(1, &[b"\x0a\x01n\x12\x04NoOp", rest].concat()));
    type Wrap<'a> = &'a dyn Fn(&[u8]) -> Vec<u8>;
    let places: [(Wrap, &str, &str); 5] = [
        (&|odd| odd.into(), "meta graph", "MetaGraphDef"),
        (&|odd| field(2, odd), "graph", "GraphDef"),
        (&node, "n", "NodeDef"),
        (&|odd| node(&field(5, &[field(1, b"_a"), field(2, odd)].concat())), "n", "AttrValue"),
        (&|odd| field(2, &field(2, &field(1, &[b"\x0a\x03\x0a\x01f", odd].concat()))), "f", "FunctionDef"),
    ];
    for (wrap, name, message) in places {
        let with = |value: &[u8]| [meta_graph(""), wrap(&field(1000, value))].concat();
        assert_eq!(all_changes(with(b"a"), with(b"a")), [""; 0]);
        assert_eq!(
            all_changes(with(b"a"), with(b"b")),
            [format!("{name}|unknown field 1000 of {message}|1 B|1 B")]
        );
    }
}

#[test]
fn the_order_in_which_keras_lists_all_variables_is_no_difference() {
    let objects = |all: &[usize]| {
        let list = |ids: &[usize]| {
            let item = |(at, id)| format!("children {{ node_id: {id} local_name: '{at}' }}");
            ids.iter().enumerate().map(item).collect::<String>()
        };
        meta_graph(&format!(
            "object_graph_def {{
                nodes {{ children {{ node_id: 1 local_name: '_all_variables' }} children {{ node_id: 2 local_name: 'variables' }} }}
                nodes {{ {} }} nodes {{ {} }}
                nodes {{ variable {{ name: 'w' }} }} nodes {{ variable {{ name: 'b' }} }} nodes {{ variable {{ name: 'seed' }} }} }}",
            list(all),
            list(&[3, 4])
        ))
    };
    assert_eq!(all_changes(objects(&[3, 4, 5]), objects(&[5, 4, 3])), [""; 0]);
    assert_eq!(
        all_changes(objects(&[3, 4, 5]), objects(&[4, 3])),
        ["object _all_variables.(other 0)||variable|-"]
    );
}

#[test]
fn what_only_one_export_describes_or_numbers_is_no_difference() {
    let export = |described: &str, serial: u32| {
        let graph = testing::text(&format!(
            "t = MutableHashTableV2() shared_name='table_{serial}'
             objects = Const() value={{tensor {{ dtype: DT_STRING string_val: '{serial}' }}}}\n save = Saver(objects)
             call = f()\n def f() -> (y: float = a:out:0) {{\n a = Mine()\n b = Neg(a:out:0) T=float\n }}"
        ));
        let rest = "saver_def { save_tensor_name: 'save:0' } object_graph_def { nodes {} }";
        let bytes = binary(&format!("meta_info_def {{ {described} }} graph_def {{ {graph} }} {rest}"));
        Arc::new(crate::format::open_bytes("absent".as_ref(), bytes.into(), &Default::default()).unwrap())
    };
    let described = "stripped_op_list { op { name: 'Mine' output_arg { name: 'out' type: DT_FLOAT } } }";
    let found = compare(&export(described, 7), &export("", 912), &Task::default()).unwrap();
    assert!(found.is_empty(), "{found:?}");
}

#[test]
fn a_call_to_a_missing_function_differs() {
    let calling = |number| library(1, 2, 3, "Abs").replace("f=@f_1", &format!("f=@f_{number}"));
    assert_eq!(lines(&diff(&calling(1), &calling(9)).attrs), ["call|calls|f_1|f_9 (missing)"]);
    assert_eq!(lines(&diff(&calling(8), &calling(9)).attrs), ["call|calls|f_8 (missing)|f_9 (missing)"]);
    assert!(diff(&calling(9), &calling(9)).is_empty());
    let by_name = |number| format!("call = f_1()\n def f_{number}() -> () {{\n}}");
    assert_eq!(lines(&diff(&by_name(1), &by_name(2)).attrs), ["call|calls|f_1|f_1 (missing)"]);
}

#[test]
fn tables_that_come_to_share_a_name_differ() {
    let tables = |a, b| format!("a = HashTableV2() shared_name='{a}'\n b = HashTableV2() shared_name='{b}'");
    assert!(diff(&tables(1, 2), &tables(2, 3)).is_empty());
    assert_eq!(lines(&diff(&tables(1, 2), &tables(3, 3)).attrs), ["b|shared with other nodes as|2|3"]);
}

#[test]
fn methods_that_swap_their_bodies_differ() {
    let export = |first: &str, second: &str| {
        let function = |number, op| {
            format!("def f_{number}(x: float) -> (y: float = n:y:0) {{\nn = {op}(x) T=float\n}}\n")
        };
        let graph = testing::text(&format!("{CHAIN}\n{}{}", function(1, first), function(2, second)));
        let objects =
            "nodes { function { concrete_functions: 'f_1' } } concrete_functions { key: 'f_1' value {} }";
        let bytes = binary(&format!("graph_def {{ {graph} }} object_graph_def {{ {objects} }}"));
        Arc::new(crate::format::open_bytes("absent".as_ref(), bytes.into(), &Default::default()).unwrap())
    };
    let found = compare(&export("Abs", "Neg"), &export("Neg", "Abs"), &Task::default()).unwrap();
    assert_eq!(lines(&found.nodes)[0], "n@f_1||Abs|Neg");
}

#[test]
fn a_seed_differs_only_if_an_output_depends_on_it() {
    let export = |seed: i64, result: &str| {
        let graph = testing::text(&format!(
            "seed_generator = VarHandleOp() dtype=int64 shape=[] shared_name='seed_generator_{seed}/state'
             x = Placeholder() dtype=int64\n y = f(x, seed_generator)\n unused = RandomUniform(x) seed2={seed}
             def f(x: int64, state: resource) -> (y: int64 = {result}) {{
               read = ReadVariableOp(state) dtype=int64\n next = Neg(read:value:0) T=int64
               step = AssignVariableOp(state, next:y:0) dtype=int64
             }}"
        ));
        let signature = "signature_def { key: 's' value { outputs { key: 'y' value { name: 'y:0' } } } }";
        let bytes = binary(&format!("graph_def {{ {graph} }} {signature}"));
        let model = crate::format::open_bytes("absent".as_ref(), bytes.into(), &Default::default()).unwrap();
        let state = Variable::new("seed_generator", TensorHandle::new(Tensor::new(seed).unwrap()));
        Arc::new(model.with_variables(vec![state]))
    };
    let with = |result| compare(&export(1, result), &export(2, result), &Task::default()).unwrap();
    assert!(with("x").is_empty());
    assert_eq!(with("x").idle_seeds, 2);
    assert_eq!(with("next:y:0").weights[0].name, "seed_generator");
}

/// What `diff` says of two folders with these files, and its exit status.
fn diff_folders(folders: [&[(&str, &[u8])]; 2]) -> (String, u8) {
    let homes = folders.map(|files| {
        let home = tempfile::tempdir().unwrap();
        for (name, content) in files {
            std::fs::create_dir_all(home.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(home.path().join(name), content).unwrap();
        }
        home
    });
    let mut workspace = crate::command::Workspace::default();
    workspace.open(homes[0].path()).unwrap();
    let words = ["diff".into(), homes[1].path().display().to_string()];
    let report = crate::command::Invocation::parse(&words).unwrap().run(&mut workspace).unwrap();
    let status = if report.failed().is_some() { 2 } else { report.findings().into() };
    let text = testing::run(&mut workspace, &words.join(" "));
    (text.split_whitespace().collect::<Vec<_>>().join(" "), status)
}

fn saved_model(meta_graphs: &[(&str, &str, &str)]) -> Vec<u8> {
    let each = |(tag, graph, rest): &(&str, &str, &str)| {
        format!(
            "meta_graphs {{ meta_info_def {{ tags: '{tag}' }} graph_def {{ {} }} {rest} }}",
            testing::text(graph)
        )
    };
    meta_graphs.iter().map(each).collect::<String>().into()
}

#[test]
fn every_meta_graph_is_compared() {
    let model = |second| saved_model(&[("serve", CHAIN, ""), ("eval", second, "")]);
    let against =
        |new| diff_folders([&[("saved_model.pbtxt", &model(CHAIN))], &[("saved_model.pbtxt", &model(new))]]);
    assert_eq!(against(CHAIN), ("No differences.".into(), 0));
    let changed = CHAIN.replace("Sub", "Mul");
    assert_eq!(against(&changed), ("In the meta graph tagged 'eval': Nodes 1 ~ y Sub → Mul".into(), 1));
}

#[test]
fn assets_are_compared_by_use_and_by_content() {
    let model = |a: &str, b: &str| {
        let def = |node, file| {
            format!("asset_file_def {{ tensor_info {{ name: '{node}:0' }} filename: '{file}' }}")
        };
        saved_model(&[("serve", CHAIN, &(def("a", a) + &def("b", b)))])
    };
    let [plain, swapped] = [model("one", "two"), model("two", "one")];
    let files: [(&str, &[u8]); 4] = [
        ("saved_model.pbtxt", &plain),
        ("assets/one", b"1"),
        ("assets/unlisted", b"3"),
        ("assets/two", b"2"),
    ];
    let changed = |position: usize, content: &[u8]| {
        let mut other = files;
        other[position].1 = content;
        diff_folders([&files, &other])
    };
    assert_eq!(changed(1, b"1").1, 0);
    assert_eq!(
        changed(0, &swapped),
        ("Model 2 ~ asset fed to a one → two ~ asset fed to b two → one".into(), 1)
    );
    assert!(changed(1, b"9").0.starts_with("Model 2 ~ asset one"));
    assert!(changed(2, b"9").0.starts_with("Model 1 ~ asset unlisted"));
    assert_eq!(diff_folders([&files, &files[..3]]).1, 2);
}

#[test]
fn what_cannot_be_read_is_a_failure() {
    let model = saved_model(&[("serve", CHAIN, "saver_def { restore_op_name: 'y' }")]);
    let files: [(&str, &[u8]); 2] = [("saved_model.pbtxt", &model), ("variables/variables.index", b"cut")];
    let (text, status) = diff_folders([&files, &files]);
    assert!(text.starts_with("Not compared: the first model's variables") && status == 2, "{text}");

    let with_value =
        |value| Arc::new(Model::from(graph(CHAIN)).with_variables(vec![Variable::new("w", value)]));
    let whole = TensorHandle::new(Tensor::new(1f32).unwrap());
    let lost =
        TensorHandle::stored(whole.dtype(), &whole.shape(), TensorError::Absent("no shard".into())).unwrap();
    assert!(compare(&with_value(whole), &with_value(lost), &Task::default()).unwrap().is_incomplete);
}

#[test]
fn dumped_values_are_compared() {
    let dump = |value: f32| {
        let proto = crate::proto::TensorProto::from(&Tensor::new(value).unwrap());
        [8, 1, 5].into_iter().fold(prost::Message::encode_to_vec(&proto), |body, number| {
            let mut field = Vec::new();
            wire::put_bytes(&mut field, number, &body);
            field
        })
    };
    let first = "_tfdbg_device_,job_a/b_0_DebugIdentity_1000";
    let later = "_tfdbg_device_,job_a/b_0_DebugIdentity_7000";
    let against = |value| diff_folders([&[(first, &dump(1.0))], &[(later, &dump(value))]]);
    assert_eq!(against(1.0).1, 0);
    assert_eq!(against(2.0), ("Dumped tensors 1 ~ b:0 float [] 1.0 → 2.0".into(), 1));
}
