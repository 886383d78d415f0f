use std::fs;
use std::path::Path;
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::command::Workspace;
use crate::diagnostic::Fix;
use crate::format::Model;
use crate::graph::{Graph, NodeId};
use crate::proto::descriptor::SAVED_MODEL;
use crate::proto::{text, wire};
use crate::testing::{self, run};

pub fn session(source: &str) -> Workspace {
    let mut workspace = testing::workspace(source);
    workspace.is_session = true;
    workspace
}

pub fn opened(path: &Path) -> Workspace {
    let mut workspace = Workspace::default();
    workspace.is_session = true;
    workspace.open(path).unwrap();
    workspace
}

fn bytes(workspace: &Workspace) -> Vec<u8> {
    workspace.graph().unwrap().bytes().to_vec().unwrap()
}

/// Each node as `name = Op(inputs)`.
pub fn outline(graph: &Graph) -> Vec<String> {
    let nodes = graph.nodes().filter(|node| !node.is_argument());
    nodes
        .map(|node| format!("{} = {}({})", node.full_name(), node.op(), node.to_def().input.join(", ")))
        .collect()
}

#[track_caller]
pub fn edit(workspace: &mut Workspace, line: &str) -> Vec<String> {
    let said = run(workspace, line);
    assert!(!said.starts_with("error"), "{said}");
    outline(workspace.graph().unwrap())
}

pub const SPLIT: &str = "x = Placeholder() dtype=float shape=[2,3]
    parts = Unpack(x) T=float num=2
    call = PartitionedCall(parts:1) Tin=(float) Tout=(float) f=@used
    y = Add(parts, call) T=float _class=('loc:@x')
    other = Neg(x) T=float
    def used(a: float) -> (b: float = a) {
    }
    def unused(a: float) -> (b: float = a) {
    }";

#[test]
fn extract_keeps_what_is_needed_and_cuts_single_outputs() {
    let workspace = &mut session(SPLIT);
    assert_eq!(edit(workspace, "extract --outputs y").len(), 4);
    assert_eq!(
        workspace.graph().unwrap().functions().filter_map(|body| body.name()).collect::<Vec<_>>(),
        ["used"]
    );
    let cut = edit(workspace, "extract --outputs y --inputs parts:1");
    assert_eq!(
        cut[1..4],
        ["parts_1 = Placeholder()", "parts = Unpack(x)", "call = PartitionedCall(parts_1)"]
    );
    let cut = edit(workspace, "extract --outputs y --inputs parts");
    assert_eq!(cut[..2], ["parts_1 = Placeholder()", "parts = Placeholder()"]);
    assert_eq!(workspace.node("y").unwrap().peers().count(), 0);
    assert!(run(workspace, "extract --outputs call --inputs y").contains("do not depend on it"));
}

#[test]
fn a_branch_is_not_cut_off_from_its_condition() {
    let source = "x = Placeholder() dtype=float
        p = Placeholder() dtype=bool
        fork = Switch(x, p) T=float
        no = Neg(fork) T=float
        yes = Abs(fork:1) T=float
        y = Merge(no, yes) T=float N=2";
    for edit in ["extract", "freeze"] {
        let said = |rest| run(&mut session(source), &format!("{edit} {rest}"));
        assert!(said("--outputs y --inputs yes").contains("'y' would take it"));
        assert!(said("--outputs y --inputs fork:1").contains("'y' would take it"));
        assert!(!said("--outputs y --inputs x").starts_with("error"));
        assert!(!said("--outputs yes --inputs fork:1").starts_with("error"));
    }
}

#[test]
fn an_edit_that_adds_an_error_is_refused_but_an_old_error_is_no_bar() {
    let workspace = &mut session("a = NoOp(^gone)\nb = NoOp()");
    assert!(run(workspace, "rename --move a=b").contains("Node 'b' is not unique"));
    assert!(run(workspace, "rename --prefix _").contains("would add 2 errors"));
    assert!(!workspace.has_unsaved_edits());
    assert_eq!(edit(workspace, "rename --prefix p/"), ["p/a = NoOp(^p/gone)", "p/b = NoOp()"]);
    assert!(run(workspace, "undo").contains("as it is on disk"));
    assert!(run(workspace, "undo").starts_with("error"));
}

#[test]
fn strip_takes_only_what_is_asked() {
    let workspace = &mut session(
        "x = Placeholder() dtype=float device='/cpu:0' _output_shapes={list {shape {unknown_rank: true}}}
        __copy_x_0 = Copy(x) T=float
        __dbg_x:0_0_DebugIdentity = DebugIdentity(__copy_x_0) T=float
        y = MatMul(__copy_x_0, x, ^__dbg_x:0_0_DebugIdentity) T=float transpose_a=false transpose_b=true _class=('loc:@gone','loc:@x')",
    );
    let summaries = |workspace: &Workspace| ["x", "y"].map(|name| workspace.node(name).unwrap().summary());
    assert_eq!(edit(workspace, "strip --debug --defaults --colocation").len(), 2);
    let [x, y] = summaries(workspace);
    assert_eq!(y, r#"{{node y}} = MatMul[T=DT_FLOAT, _class=["loc:@x"], transpose_b=true](x, x)"#);
    assert!(x.contains("/cpu:0") && x.contains("_output_shapes"));
    edit(workspace, "strip --devices --shapes");
    assert_eq!(summaries(workspace)[0], "{{node x}} = Placeholder[dtype=DT_FLOAT]()");
}

#[test]
fn each_fix_is_applied() {
    let source = "a = NoOp()\na = NoOp()\nb = Neg(^a, x) T=float odd=1 device='?' _class=('loc:@gone')";
    let fixes =
        [Fix::ControlsLast, Fix::DropAttr("odd".into()), Fix::ClearDevice, Fix::DropPeer("gone".into())];
    let fixes: Vec<_> = fixes
        .map(|fix| (NodeId::new(2), fix))
        .into_iter()
        .chain([(NodeId::new(1), Fix::DropDuplicate)])
        .collect();
    let mended =
        crate::edit::mend(&Arc::new(testing::graph(source).into()), &fixes, &Default::default()).unwrap();
    let summaries: Vec<_> = mended.model.graph.nodes().map(|node| node.summary()).collect();
    assert_eq!(summaries, ["{{node a}} = NoOp[]()", "{{node b}} = Neg[T=DT_FLOAT](x, ^a)"]);
    assert_eq!(mended.notes.len(), 5);
    assert!(mended.notes.contains(&"Removed the attr 'odd' from 'b'.".into()), "{:?}", mended.notes);
}

/// A graph with colocation, loop frames, tensors large enough to stay on disk, and unknown fields.
fn random_graph(nodes: &[(u8, Index)]) -> Vec<u8> {
    const UNKNOWN: &[u8] = b"\xc2\x3e\x06future";
    let mut graph = UNKNOWN.to_vec();
    for (index, (choice, earlier)) in nodes.iter().enumerate() {
        let other = earlier.index(index.max(1));
        let rest = match if index == 0 { 0 } else { *choice } {
            0 => "Placeholder() dtype=float".into(),
            1 => format!("Add(s/n{other}:0, s/n0, ^s/n{other}) T=float _class=('loc:@s/n{other}','other')"),
            2 => format!("Enter(s/n{other}) T=float frame_name='s/frame'"),
            _ => format!(
                "Const(^s/n{other}) dtype=float value={{tensor {{dtype: DT_FLOAT tensor_shape {{dim {{size: 2500}}}} tensor_content: '{}'}}}}",
                "a".repeat(10_000)
            ),
        };
        let one = testing::graph(&format!("s/n{index} = {rest}")).bytes().to_vec().unwrap();
        wire::put_bytes(&mut graph, 1, &[wire::last_body(&one, 1).unwrap(), UNKNOWN].concat());
    }
    graph
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn renaming_and_back_loses_no_byte(
        nodes in vec((0..4u8, any::<Index>()), 1..8),
        prefix in "[a-r][a-z/]{0,140}",
        suffix in "[a-z0-9/]{0,3}",
    ) {
        let original = random_graph(&nodes);
        let mut workspace = Workspace::from(Model::from(Graph::index(original.clone().into(), Default::default()).unwrap()));
        workspace.is_session = true;
        edit(&mut workspace, &format!("rename --prefix {prefix} --suffix '{suffix}'"));
        let found = crate::diff::compare(&workspace.history.edits[0].before, workspace.model().unwrap(), &Default::default()).unwrap();
        prop_assert!(found.edges.is_empty() && found.weights.is_empty());
        prop_assert_eq!(workspace.graph().unwrap().nodes().next().unwrap().name(), format!("{prefix}s/n0{suffix}"));
        edit(&mut workspace, &format!("rename --remove-prefix {prefix} --remove-suffix '{suffix}'"));
        prop_assert_eq!(bytes(&workspace), original);
    }
}

/// Writes a SavedModel of this graph, whose signature takes `x` as `in` and gives `y` as `out`.
pub fn saved_model(folder: &Path, source: &str, rest: &str) {
    let text = format!(
        "saved_model_schema_version: 1 meta_graphs {{ meta_info_def {{ tags: 'serve' }} graph_def {{ {} }} {rest}
        signature_def {{ key: 'serving_default' value {{
            inputs {{ key: 'in' value {{ name: 'x:0' dtype: DT_FLOAT tensor_shape {{ unknown_rank: true }} }} }}
            outputs {{ key: 'out' value {{ name: 'y:0' dtype: DT_FLOAT tensor_shape {{ unknown_rank: true }} }} }} }} }} }}",
        testing::text(source)
    );
    fs::create_dir_all(folder.join("assets")).unwrap();
    fs::write(folder.join("saved_model.pb"), text::to_binary(text.as_bytes(), &SAVED_MODEL).unwrap().bytes)
        .unwrap();
    fs::write(folder.join("assets/words"), "one\r\ntwo\n").unwrap();
}

#[test]
fn diff_sees_what_loading_runs_and_reads() {
    let scratch = tempfile::tempdir().unwrap();
    let [old, new] = ["old", "new"].map(|name| scratch.path().join(name));
    let asset = "asset_file_def { tensor_info { name: 'x:0' } filename: 'words' }";
    let loading = "saver_def { restore_op_name: 'call' }
        collection_def { key: 'saved_model_main_op' value { node_list { value: 'other' } } }";
    saved_model(&old, SPLIT, &format!("{asset} {loading}"));
    saved_model(&new, SPLIT, asset);
    fs::remove_file(new.join("assets/words")).unwrap();
    let changed = |other: &Path| {
        let [old, other] = [&old, other].map(|path| opened(path).model().unwrap().clone());
        let found = crate::diff::compare(&old, &other, &Default::default()).unwrap();
        Vec::from_iter(found.model.into_iter().map(|change| change.name))
    };
    assert_eq!(changed(&new), ["restore op", "initialiser", "asset words"]);
    assert_eq!(changed(&new.join("saved_model.pb")), ["restore op", "initialiser"]);
    let workspace = &mut opened(&old);
    edit(workspace, "rename --prefix p/");
    assert!(run(workspace, "diff").starts_with("Renamed"));
}

#[test]
fn a_cut_file_is_not_edited() {
    let scratch = tempfile::tempdir().unwrap();
    let whole = bytes(&session(SPLIT));
    fs::write(scratch.path().join("cut.pb"), &whole[..whole.len() - 5]).unwrap();
    assert!(run(&mut opened(&scratch.path().join("cut.pb")), "strip --devices").contains("cut short"));
}

#[test]
fn export_escapes_names_and_shows_shapes() {
    let workspace = &mut session(
        "s/x = Placeholder() dtype=float shape=[2,?]\n!node { name: 'a\"]<b>\\n' op: 'Neg' input: 's/x' }",
    );
    let dot = run(workspace, "export --dot");
    assert!(
        dot.contains(r#"[label="a\"]<b>\\n\nNeg"]"#)
            && dot.contains("n0 -> n1 [label=\" float [2,length]\"]"),
        "{dot}"
    );
    assert!(run(workspace, "export --mermaid s/x").contains("n1(\"a#34;]#60;b#62;#92;n<br/>Neg\")"));
    let scoped = &mut session("s/a = NoOp()\ns/b = NoOp(^s/a)");
    assert!(run(scoped, "export -d 1").contains(r#"label="s/\n2 nodes""#));
    assert!(run(scoped, "export").contains("subgraph cluster_0 { label=\"s\""));
}

#[test]
fn mermaid_finds_no_statement_or_markdown_in_a_name() {
    for (name, want) in [("direction LR", "direction#32;LR"), ("_a_b", "#95;a_b"), ("1. x", "1.#32;x")] {
        let text = run(&mut session(&format!("!node {{ name: '{name}' op: 'NoOp' }}")), "export --mermaid");
        assert!(text.contains(&format!("\"{want}<br/>")), "{text}");
    }
}

#[test]
fn a_crowd_of_scopes_shares_a_box_unless_a_depth_is_given() {
    let layer = |at: usize| format!("conv_{at}/a = NoOp(^x)\nconv_{at}/b = NoOp(^conv_{at}/a)\n");
    let workspace = &mut session(&((0..501).map(layer).collect::<String>() + "x = NoOp()"));
    let folded = run(workspace, "export --mermaid");
    assert!(folded.contains("conv#42;/<br/>501 scopes") && folded.lines().count() < 10, "{folded}");
    assert!(run(workspace, "export --mermaid -d 1").contains("%% Mermaid's default limits"));
}

#[test]
fn diff_groups_what_is_alike() {
    let workspace = &mut session(SPLIT);
    edit(workspace, "rename --prefix p/");
    assert_eq!(run(workspace, "diff"), "Renamed  5\n  ~  * → p/*  (5 nodes)\n");
}

#[test]
fn a_wait_stays_with_a_node_that_a_cut_leaves_running() {
    let source = "x = Placeholder() dtype=float shape=[2]\n parts = Unpack(x) T=float num=2
        y = Neg(parts, ^parts) T=float\n z = Neg(parts:1) T=float";
    for command in ["extract", "freeze"] {
        let cut =
            |outputs| edit(&mut session(source), &format!("{command} --inputs parts:0 --outputs {outputs}"));
        let both = cut("y,z");
        let waited = both.iter().find_map(|line| line.strip_suffix(')')?.split_once('^')).unwrap().1;
        assert!(both.contains(&format!("{waited} = Unpack(x)")), "{both:?}");
        assert_eq!(cut("y"), ["parts = Placeholder()", "y = Neg(parts, ^parts)"]);
    }
}
