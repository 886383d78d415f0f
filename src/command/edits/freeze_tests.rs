use super::tests::{edit, opened, outline, saved_model, session};
use crate::command::Workspace;
use crate::format::{Model, Variable};
use crate::tensor::{Tensor, TensorHandle};
use crate::testing::{self, run};

#[test]
fn a_vocabulary_is_frozen_in() {
    let scratch = tempfile::tempdir().unwrap();
    let source = "x = Placeholder() dtype=string
        path = Placeholder() dtype=string
        none = Placeholder() dtype=int64
        table = HashTableV2() key_dtype=string value_dtype=int64
        fill = InitializeTableFromTextFileV2(table, path) key_index=-2 value_index=-1
        y = LookupTableFindV2(table, x, none) Tin=string Tout=int64";
    let rest = "collection_def { key: 'table_initializer' value { node_list { value: 'fill' } } }
        asset_file_def { tensor_info { name: 'path:0' } filename: 'words' }";
    saved_model(scratch.path(), source, rest);
    let workspace = &mut opened(scratch.path());
    let frozen = edit(workspace, "freeze");
    assert!(frozen.contains(&"y = LookupTableFindV2(table, in, none, ^fill)".into()), "{frozen:?}");
    assert!(workspace.node("fill/keys").unwrap().summary().contains("values: one two>"));
    assert!(workspace.node("fill/values").unwrap().summary().contains("values: 0 1>"));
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
