use super::tests::{edit, opened, outline, saved_model, session};
use crate::command::Workspace;
use crate::format::{Model, Variable};
use crate::tensor::{Tensor, TensorHandle};
use crate::testing::{self, run};

/// Writes a SavedModel that looks its input up in the lines of `assets/words`, as filled from `path`.
fn model_with_vocabulary(path: &str) -> tempfile::TempDir {
    let scratch = tempfile::tempdir().unwrap();
    let source = format!(
        "x = Placeholder() dtype=string
        path = Placeholder() dtype=string
        other = Const() dtype=string value={{tensor {{ dtype: DT_STRING tensor_shape {{}} string_val: '/words' }}}}
        none = Const() dtype=int64 value={{tensor {{ dtype: DT_INT64 tensor_shape {{}} int64_val: -1 }}}}
        table = HashTableV2() key_dtype=string value_dtype=int64 shared_name='t' use_node_name_sharing=true
        fill = InitializeTableFromTextFileV2(table, {path}) key_index=-2 value_index=-1
        y = LookupTableFindV2(table, x, none) Tin=string Tout=int64"
    );
    let rest = "collection_def { key: 'table_initializer' value { node_list { value: 'fill' } } }
        asset_file_def { tensor_info { name: 'path:0' } filename: 'words' }";
    saved_model(scratch.path(), &source, rest);
    scratch
}

const LOOK_UP: &str = r#"eval y --feed "in=['two','six']""#;

#[test]
fn a_vocabulary_is_frozen_into_a_table_that_no_other_model_shares() {
    let scratch = model_with_vocabulary("path");
    let workspace = &mut opened(scratch.path());
    assert!(run(workspace, LOOK_UP).ends_with("[ 1 -1]\n"));
    let frozen = edit(workspace, "freeze");
    assert!(frozen.contains(&"y = LookupTableFindV2(table, in, none, ^fill)".into()), "{frozen:?}");
    assert!(workspace.node("fill/keys").unwrap().summary().contains("values: one two>"));
    assert!(workspace.node("fill/values").unwrap().summary().contains("values: 0 1>"));
    let table = workspace.node("table").unwrap().attrs();
    assert_eq!((table.str("shared_name"), table.bool("use_node_name_sharing")), (Ok(""), Ok(false)));
    assert!(run(workspace, LOOK_UP).ends_with("[ 1 -1]\n"));
}

#[test]
fn a_vocabulary_that_tensorflow_refuses_is_neither_frozen_nor_run() {
    let scratch = model_with_vocabulary("path");
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 8\n";
    for (text, cause) in [("", "it is empty"), ("a\na\n", "line 2 repeats"), (pointer, "it is a Git LFS")] {
        std::fs::write(scratch.path().join("assets/words"), text).unwrap();
        for command in ["freeze", LOOK_UP] {
            let said = run(&mut opened(scratch.path()), command);
            assert!(said.contains(&format!("words: {cause}")), "{said}");
        }
    }
}

#[test]
fn no_vocabulary_is_read_from_outside_the_model() {
    let scratch = model_with_vocabulary("other");
    assert!(run(&mut opened(scratch.path()), LOOK_UP).contains("/words is not one of the model's assets"));

    let scratch = model_with_vocabulary("path");
    let private = tempfile::NamedTempFile::new().unwrap();
    std::fs::remove_file(scratch.path().join("assets/words")).unwrap();
    std::os::unix::fs::symlink(private.path(), scratch.path().join("assets/words")).unwrap();
    assert!(run(&mut opened(scratch.path()), LOOK_UP).contains("leads out of the model's folder"));
}

#[test]
fn variables_become_constants_in_calls_and_loops() {
    let graph = testing::graph(
        "x = Placeholder() dtype=float
        w = VarHandleOp() dtype=float shape=[]
        y = StatefulPartitionedCall(x, w) Tin=(float,resource) Tout=(float) f=@serve
        step = AssignVariableOp(w, x) dtype=float
        def serve(a: float, h: resource) -> (b: float = loop:output:0) {
            loop = While(a, h) T=(float,resource) cond=@test body=@grow
        }
        def test(a: float, h: resource) -> (b: bool = less:z:0) {
            read = ReadVariableOp(h) dtype=float
            less = Less(a, read:value:0) T=float
        }
        def grow(a: float, h: resource) -> (b: float = sum:z:0, same: resource = h) {
            sum = AddV2(a, a) T=float
        }",
    );
    let value = TensorHandle::new(Tensor::new(9.0f32).unwrap());
    let workspace = &mut Workspace::from(Model::from(graph).with_variables(vec![Variable::new("w", value)]));
    workspace.is_session = true;
    assert!(run(workspace, "freeze --outputs step").contains("(AssignVariableOp) changes the variable 'w'"));
    let want = [
        "x = Placeholder()",
        "w = Const()",
        "y/loop = While(x, w)",
        "y = Identity(y/loop)",
        "read@test_frozen = Identity(h)",
        "less@test_frozen = Less(a, read:output:0)",
        "sum@grow_frozen = AddV2(a, a)",
    ];
    assert_eq!(edit(workspace, "freeze --outputs y"), want);
    assert!(workspace.node("w").unwrap().summary().contains("values: 9>"));
    assert!(workspace.node("y/loop").unwrap().summary().contains("T=[DT_FLOAT, DT_FLOAT]"));
}

#[test]
fn recursion_and_state_are_named() {
    let recursive = "y = f()\ndef f() -> (r: float = again:r:0) {\nagain = f()\n}";
    assert!(run(&mut session(recursive), "freeze --outputs y").contains("'f' calls itself"));
    let stateful =
        "q = FIFOQueueV2() component_types=(float)\nv = VariableV2() dtype=float shape=[]\ny = NoOp(^q, ^v)";
    let said = run(&mut session(stateful), "freeze --outputs y");
    assert!(
        said.contains("'q' (FIFOQueueV2) keeps state") && said.contains("'v' has no saved value"),
        "{said}"
    );
}

#[test]
fn an_input_pipeline_can_be_cut_off() {
    let source = "q = FIFOQueueV2() component_types=(float)
        x = QueueDequeueV2(q) component_types=(float)
        y = Neg(x) T=float";
    assert_eq!(
        edit(&mut session(source), "freeze --outputs y --inputs x"),
        ["x = Placeholder()", "y = Neg(x)"]
    );
}

#[test]
fn an_output_that_does_not_exist_is_not_frozen_in() {
    let source = "x = Placeholder() dtype=float\n y = f(x)
        def f(a: float) -> (b: float = p:y:0) {\n n = Neg(a) T=float\n p = Neg(n:y:1) T=float\n }";
    assert!(run(&mut session(source), "freeze --outputs y").contains("an output that does not exist"));
}

#[test]
fn a_keras_seed_may_be_stepped_if_no_output_uses_it() {
    let freeze = |outputs: &str| {
        let graph = testing::graph(
            "x = Placeholder() dtype=float\n seed_generator_state = VarHandleOp() dtype=float shape=[]
             read = ReadVariableOp(seed_generator_state) dtype=float\n next = Neg(read) T=float
             step = AssignVariableOp(seed_generator_state, next) dtype=float
             y = Neg(x, ^step) T=float\n noisy = Add(y, read) T=float",
        );
        let seed = Variable::new("seed_generator_state", TensorHandle::new(Tensor::new(1f32).unwrap()));
        let mut workspace = session("");
        workspace.replace_model(Model::from(graph).with_variables(vec![seed]).into());
        let said = run(&mut workspace, &format!("freeze --outputs {outputs}"));
        (said, outline(workspace.graph().unwrap()))
    };
    assert_eq!(freeze("y").1, ["x = Placeholder()", "y = Neg(x)"]);
    assert!(freeze("noisy").0.contains("changes the variable 'seed_generator_state'"));
}
