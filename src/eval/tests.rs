use super::*;
use crate::format::Variable;
use crate::infer::tests::ints;
use crate::tensor::{DType, Shape, TensorHandle};
use crate::testing::{graph, run, workspace};

fn identity(dtype: DType, input: &Tensor) -> Tensor {
    let mut node = NodeDef { op: "Identity".into(), ..NodeDef::default() };
    node.set_attr("T", dtype);
    run_op(&node, std::slice::from_ref(input)).unwrap().remove(0)
}

fn eval(source: &str, arguments: &str) -> String {
    run(&mut workspace(source), &format!("eval {arguments}"))
}

#[test]
fn identity_hands_on_any_tensor_without_a_copy() {
    let words = Tensor::new(["A", "b", "C", "d", "E", "f"].map(String::from));
    for input in
        [Tensor::new([1, 2, 3, 4, 5, 6]), Tensor::new([[1, 2, 3], [4, 5, 6]]), words].map(Result::unwrap)
    {
        let output = identity(input.dtype(), &input);
        assert!(output == input && output.shares_data_with(&input));
    }
}

#[test]
fn a_reference_reads_the_checkpoint_and_writes_last_one_run() {
    let source = ints("one", &[2], &[1, 1])
        + "w = VariableV2() dtype=int32 shape=[2]
           add = AssignAdd(w, one) T=int32
           read = Identity(w, ^add) T=int32";
    let saved = Variable::new("w", TensorHandle::new(Tensor::new([5, 7]).unwrap()));
    let mut workspace = Model::from(graph(&source)).with_variables(vec![saved]).into();
    for _ in 0..2 {
        assert!(run(&mut workspace, "eval read").ends_with("[6 8]\n"));
    }
    assert!(eval(&source, "read").contains("uninitialized value w"));
    assert!(eval(&source, "read --feed w=[0,3]").ends_with("[1 4]\n"));
}

fn counting_loop() -> String {
    ints("zero", &[], &[0])
        + &ints("step", &[], &[1])
        + "limit = Placeholder() dtype=int32 shape=[]
           start = Enter(zero) T=int32 frame_name='f'
           most = Enter(limit) T=int32 frame_name='f' is_constant=true
           by = Enter(step) T=int32 frame_name='f' is_constant=true
           merge = Merge(start, next) T=int32 N=2
           less = Less(merge, most) T=int32
           go = LoopCond(less)
           switch = Switch(merge, go) T=int32
           sum = AddV2(switch:1, by) T=int32
           next = NextIteration(sum) T=int32
           exit = Exit(switch) T=int32"
}

#[test]
fn loops_run_within_their_limit() {
    let source = counting_loop();
    assert_eq!(eval(&source, "exit --feed limit=12"), "exit  int32 []\n  12\n");
    assert!(eval(&source, "exit --feed limit=12 --max-iterations 5").contains("--max-iterations raises"));
    assert!(eval(&source, "sum --feed limit=1").contains("inside a loop"));
}

#[test]
fn a_cancelled_task_stops_the_run() {
    let model = Model::from(graph(&ints("a", &[], &[1])));
    let options = Options::default();
    options.task.cancel();
    let request = Request { fetches: vec![Port::new(NodeId::new(0), 0)], ..Request::default() };
    assert!(matches!(evaluate(&model, request, &options), Err(EvalError::Cancelled(_))));
}

#[test]
fn endless_calls_and_huge_tensors_are_refused() {
    let recursive = "x = Placeholder() dtype=float shape=[]\ny = f(x)\ndef f(a: float) -> (b: float = n:b:0) {\nn = f(a)\n}";
    assert!(eval(recursive, "y --random").contains("nested more than 100 deep"));
    let huge =
        ints("dims", &[2], &[100_000, 100_000]) + &ints("one", &[], &[1]) + "y = Fill(dims, one) T=int32";
    assert!(eval(&huge, "y").contains("40.0 GB, past the limit of 4.0 GB"));
}

#[test]
fn every_op_that_cannot_run_is_named_first() {
    let source = "path = Placeholder() dtype=string shape=[]
                  file = ReadFile(path)
                  image = DecodeWebP(file)
                  y = Cast(image) SrcT=uint8 DstT=float";
    let refusal = eval(source, "y");
    assert!(
        refusal.contains("DecodeWebP has no kernel: 'image'") && refusal.contains("ReadFile touches files"),
        "{refusal}"
    );
    assert!(eval(source, "y --feed image=[[[7]]]").ends_with("[[[7.]]]\n"));
}

#[test]
fn a_wrong_feed_names_what_was_expected() {
    let source = "x = Placeholder() dtype=uint8 shape=[?,2]";
    assert!(eval(source, "x").contains("no value is fed for 'x' (uint8 [?,2])"));
    assert!(eval(source, "x --feed x=[1,2]").contains("expected uint8 [?,2], but got values of shape [2]"));
    assert!(eval(source, "x --feed x=[[1,300]]").contains("values that do not fit"));
    assert!(fit(&Tensor::new(0.5f64).unwrap(), DType::INT32, &Shape::UNKNOWN).is_err());
    assert_eq!(eval(source, "x --random --seed 3"), eval(source, "x --random --seed 3"));
    assert_ne!(eval(source, "x --random --seed 3"), eval(source, "x --random --seed 4"));
}

#[test]
fn the_first_nan_is_found_and_kept() {
    let mut workspace =
        workspace("x = Placeholder() dtype=float shape=[2]\nlog = Log(x) T=float\ny = Neg(log) T=float");
    workspace.is_session = true;
    let report = run(&mut workspace, "eval y --feed x=[-1,1] --until-non-finite");
    assert!(
        report.starts_with("The first NaN is made by log (Log)") && report.contains("min -1"),
        "{report}"
    );
    assert!(run(&mut workspace, "eval x --feed x=$1").starts_with("$3  x"));
}

#[test]
fn a_split_can_have_more_sizes_than_inference_follows() {
    let mut node = NodeDef { op: "SplitV".into(), ..NodeDef::default() };
    node.set_attr("T", DType::INT64);
    node.set_attr("num_split", 300);
    let inputs = [Tensor::new(Vec::from_iter(0..300i64)), Tensor::new(vec![1i64; 300]), Tensor::new(0)];
    assert_eq!(run_op(&node, &inputs.map(Result::unwrap)).unwrap()[299], Tensor::new([299i64]).unwrap());
}

#[test]
fn a_converter_s_fused_ops_run_without_today_s_attrs() {
    for op in ["_FusedConv2D", "FusedDepthwiseConv2dNative"] {
        let source = format!(
            "x = Placeholder() dtype=float shape=[1,1,2,1]
             w = Placeholder() dtype=float shape=[1,1,1,1]
             b = Placeholder() dtype=float shape=[1]
             y = {op}(x, w, b) T=float num_args=1 strides=(1,1,1,1) padding='SAME' fused_ops=('BiasAdd','Relu')"
        );
        let report = eval(&source, "y --feed x=[[[[-4],[3]]]] --feed w=2 --feed b=1 --json");
        assert!(report.contains("[[[[0.0],[7.0]]]]"), "{report}");
    }
}

#[test]
fn one_value_fills_a_tensor_with_unknown_dims() {
    assert!(eval("x = Placeholder() dtype=string shape=[?]", "x --feed x=hello").ends_with("['hello']\n"));
    assert!(eval("x = Placeholder() dtype=int32 shape=[?,2]", "x --feed x=3").ends_with("[[3 3]]\n"));
}

#[test]
fn a_failure_names_a_shape_that_was_made_up() {
    let refusal = eval("x = Placeholder() dtype=float\ny = MatMul(x, x) T=float", "y --random");
    assert!(refusal.contains("--random gave 'x' the shape []; --input-shape"), "{refusal}");
}

#[test]
fn the_text_of_repeated_strings_counts_as_memory() {
    let source =
        ints("dims", &[1], &[10_000]) + "s = Placeholder() dtype=string shape=[]\ny = Fill(dims, s) T=string";
    let fill = |length| eval(&source, &format!("y --max-memory 1 --feed s={}", "a".repeat(length)));
    assert!(fill(200).contains("--max-memory raises") && fill(2).starts_with("y  string [10000]"));
}

#[test]
fn a_convolution_needs_no_room_for_its_patches() {
    let source = "x = Placeholder() dtype=float shape=[1,1,200,1]
                  w = Placeholder() dtype=float shape=[1,100000,1,1]
                  y = Conv2D(x, w) T=float strides=(1,1,1,1) padding='SAME'";
    assert!(eval(source, "y --feed x=1 --feed w=2 --max-memory 9").contains("min 400  max 400"));
}

#[test]
fn inputs_and_working_copies_count_as_memory() {
    let source = |dtype| format!("x = Placeholder() dtype={dtype} shape=[1000000]\ny = Neg(x) T={dtype}");
    let fits =
        |dtype, limit| eval(&source(dtype), &format!("y --feed x=1 --max-memory {limit}")).starts_with("y ");
    assert_eq!(
        [fits("float", 7), fits("float", 8), fits("int8", 9), fits("int8", 18)],
        [false, true, false, true]
    );
}

#[test]
fn random_values_stand_in_for_an_input_pipeline() {
    let workspace = &mut crate::testing::workspace(
        "data = IteratorV2() shared_name='' container='' output_types=(float,float) output_shapes=([2],[3])
         next = IteratorGetNext(data) output_types=(float,float) output_shapes=([2],[3])
         arg = _Arg() T=float index=0\n y = Mul(next:1, arg) T=float",
    );
    let said = crate::testing::run(workspace, "eval y --random");
    assert!(said.starts_with("Random values for next:1 [3], arg []\n"), "{said}");
}

#[test]
fn lists_are_fed_in_python_s_spelling_or_refused() {
    let words = "x = Placeholder() dtype=string shape=[?]";
    assert!(eval(words, r#"x --feed "x=['cat', 'dog']""#).ends_with("['cat' 'dog']\n"));
    assert!(eval(words, r#"x --feed "x=['cat','dog'""#).contains("the list is not closed"));
    assert!(eval(words, "x --feed x=['cat','dog']").contains("'cat' has no quotes"));
    assert!(eval(words, r#"x --feed "x=['a',['b']]""#).contains("rows differ"));
    assert!(eval("x = Placeholder() dtype=bool", "x --feed x=[True,false]").ends_with("[ True False]\n"));
    assert!(eval("x = Placeholder() dtype=float", "x --feed x=[1.,-inf,.5]").contains("1 inf"));
}

#[test]
fn made_up_feeds_have_the_signature_s_shape() {
    let scratch = tempfile::tempdir().unwrap();
    let tensor = "name: 'x:0' dtype: DT_FLOAT tensor_shape { dim { size: -1 } dim { size: 3 } }";
    let text = format!(
        "meta_graphs {{ graph_def {{ {} }} signature_def {{ key: 'serving_default' value {{
            inputs {{ key: 'in' value {{ {tensor} }} }} outputs {{ key: 'out' value {{ {tensor} }} }} }} }} }}",
        crate::testing::text("x = Placeholder() dtype=float")
    );
    std::fs::write(scratch.path().join("saved_model.pbtxt"), text).unwrap();
    let workspace = &mut crate::format::open(scratch.path(), &Default::default()).unwrap().into();
    assert!(run(workspace, "eval --random").contains("out  float [1,3]"));
    assert!(run(workspace, "eval --feed in=2").contains("out  float [1,3]"));
    assert!(run(workspace, "eval --feed in=[2,2]").contains("out  float [2]"));
}

#[test]
fn prelu_scales_what_is_negative() {
    let source = "x = Placeholder() dtype=float shape=[?,2]
                  slope = Placeholder() dtype=float shape=[2]
                  y = Prelu(x, slope)";
    assert!(run(&mut workspace(source), "node y").contains("[batch,2]"));
    let report = eval(source, "y --feed x=[[-4,-4],[3,-1]] --feed slope=[0.5,2] --json");
    assert!(report.contains("[[-2.0,-8.0],[3.0,-2.0]]"), "{report}");
}

/// What `--until-non-finite` says of `fetch`, among ops that make and drop NaNs and infinities.
fn traced(fetch: &str, x: &str) -> String {
    let source = ints("any", &[], &[-1])
        + "x = Placeholder() dtype=float shape=[2]
           mask = Const() dtype=float value={tensor { dtype: DT_FLOAT tensor_shape { dim { size: 2 } } float_val: [0, -inf] }}
           masked = AddV2(x, mask) T=float
           scores = Softmax(masked) T=float
           share = RealDiv(scores, x) T=float
           undone = Sub(masked, mask) T=float
           log = Log(x) T=float
           entropy = Mul(x, log) T=float
           checked = CheckNumerics(entropy) T=float message='m'
           root = Sqrt(x) T=float
           positive = Greater(x, scores) T=float
           chosen = SelectV2(positive, log, root) T=float
           list = TensorListFromTensor(log, any) element_dtype=float shape_type=int32
           stacked = TensorListStack(list, any) element_dtype=float
           w = VarHandleOp() dtype=float shape=[2]
           train = AssignVariableOp(w, entropy) dtype=float";
    eval(&source, &format!("{fetch} --feed x={x} --until-non-finite"))
}

#[test]
fn an_infinity_that_is_masked_out_is_not_blamed() {
    let sound = traced("scores", "[1,2]");
    assert!(
        sound.contains("No NaN or infinity reaches the results") && sound.contains("by masked"),
        "{sound}"
    );
    assert!(traced("share", "[1,0]").starts_with("The first NaN is made by share"));
    let undone = traced("undone", "[1,2]");
    assert!(
        undone.starts_with("The first NaN is made by undone") && undone.contains("not finite to begin with")
    );
    assert!(traced("masked", "[1,2]").contains("mask:0 was not finite to begin with"));
}

#[test]
fn a_nan_is_traced_to_where_it_began() {
    for fetch in ["entropy", "checked", "stacked", "train"] {
        let said = traced(fetch, "[0,2]");
        assert!(said.starts_with("The first infinity is made by log"), "{fetch}: {said}");
    }
    assert!(traced("chosen", "[-1,2]").starts_with("The first NaN is made by root"));
}

#[test]
fn random_bytes_of_either_sign_take_any_value() {
    let source = "x = Placeholder() dtype=int8 shape=[4000]";
    assert!(eval(source, "x --random").contains("min -128  max 127"));
}
