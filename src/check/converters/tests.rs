use std::collections::BTreeSet;
use std::sync::Arc;

use super::*;
use crate::check::{CheckOptions, Consumer, Judgement, run, served_model};

const X: &str = "x = Placeholder() dtype=float shape=[4,4]";

fn number(name: &str, value: f32) -> String {
    format!(
        "{name} = Const() dtype=float value={{tensor {{ dtype: DT_FLOAT tensor_shape {{}} float_val: {value} }}}}"
    )
}

fn weights(name: &str, dims: &[usize]) -> String {
    let dims: String = dims.iter().map(|size| format!("dim {{ size: {size} }} ")).collect();
    format!(
        "{name} = Const() dtype=float value={{tensor {{ dtype: DT_FLOAT tensor_shape {{ {dims}}} float_val: 1 }}}}"
    )
}

fn ints(name: &str, values: &[i32]) -> String {
    let shape = format!("tensor_shape {{ dim {{ size: {} }} }}", values.len());
    format!("{name} = Const() dtype=int32 value={{tensor {{ dtype: DT_INT32 {shape} int_val: {values:?} }}}}")
}

/// What stops each converter, for a model that takes `x` and gives `y`.
fn obstacles(lines: &[&str]) -> [String; 4] {
    let shapes = Inference::new(Arc::new(served_model(&lines.join("\n"), "")), Vec::new());
    Converter::ALL.map(|converter| {
        let subject = |found: &RefusedNode| found.reason.subject(shapes.model().graph.node(found.node).op());
        let subjects =
            BTreeSet::from_iter(Conversion::new(&shapes, converter).blockers().iter().map(subject));
        Vec::from_iter(subjects).join(", ")
    })
}

/// Each problem's code, message and help, and then what the last line would claim.
fn report(model: Model, consumer: Consumer) -> Vec<String> {
    let model = Arc::new(model);
    let options = CheckOptions { consumer: Some(consumer), ..CheckOptions::default() };
    let problems = run(&model, &Inference::new(model.clone(), Vec::new()), &options).unwrap();
    let lines = problems.iter().map(|problem| {
        let help = problem.finding.help.as_deref().unwrap_or_default();
        format!("{}: {} | {help}", problem.finding.code, problem.message(&model.graph))
    });
    lines.chain([Judgement::new(&model, &options, &problems).outcome]).collect()
}

#[test]
fn an_op_blocks_by_name_or_by_dtype() {
    assert_eq!(obstacles(&[X, "y = Erfinv(x) T=float"]), ["Erfinv", "Erfinv", "Erfinv", ""]);
    let doubles = ["x = Placeholder() dtype=double shape=[4]", "y = Tanh(x) T=double"];
    assert_eq!(obstacles(&doubles), ["Tanh with T=DT_DOUBLE", "", "", ""]);
    assert_eq!(
        obstacles(&["x = Placeholder() dtype=string", "y = Identity(x) T=string"])[3],
        "Identity with T=DT_STRING, string inputs, string outputs"
    );
}

#[test]
fn only_what_the_signature_needs_is_judged() {
    let function = "def f(a: float, b: float) -> (bad: float = d:y:0, good: float = n:y:0) {
        d = Digamma(a) T=float\n n = Neg(b) T=float\n }";
    let calling = |slot| {
        let y = format!("y = Identity(call:{slot}) T=float");
        obstacles(&[X, "e = Erfinv(x) T=float", "call = f(e, x)", &y, function])
    };
    assert_eq!(calling(1), [""; 4]);
    assert_eq!(calling(0)[1], "Digamma, Erfinv");
}

#[test]
fn constants_are_folded_by_all_but_tfjs() {
    let function = "def f(a: float) -> (b: float = c:output:0) {\n c = Cholesky(a) T=float\n }";
    let lines = [X, &weights("w", &[4, 4]), "c = f(w)", "y = Mul(x, c) T=float", function];
    assert_eq!(obstacles(&lines), ["", "", "Cholesky", ""]);
    let lines = [X, &weights("w", &[4, 4]), "c = f(w)", "d = f(x)", "y = Mul(d, c) T=float", function];
    assert_eq!(obstacles(&lines), ["Cholesky", "Cholesky", "Cholesky", ""]);
}

#[test]
fn a_known_shape_needs_none_of_its_tensor() {
    let lines = |x| [x, "e = Erfinv(x) T=float", "y = Shape(e) T=float"];
    assert_eq!(obstacles(&lines(X))[..3], ["", "Erfinv", "Erfinv"]);
    assert_eq!(obstacles(&lines("x = Placeholder() dtype=float shape=[?,4]"))[..3], ["Erfinv"; 3]);
}

#[test]
fn tflite_takes_a_whole_gelu_and_no_part_of_one() {
    let gelu = |half, last| {
        let numbers = [number("half", half), number("root", std::f32::consts::FRAC_1_SQRT_2)].join("\n");
        let steps = "n = Neg(x) T=float\n s = Mul(n, root) T=float\n e = Erfc(s) T=float
            h = Mul(half, x) T=float";
        obstacles(&[X, &numbers, steps, last])
    };
    assert_eq!(gelu(0.5, "y = Mul(h, e) T=float"), ["", "Erfc", "Erfc", ""]);
    assert_eq!(gelu(0.4, "y = Mul(h, e) T=float")[0], "Erfc");
    assert_eq!(gelu(0.5, "y = Mul(e, h) T=float")[0], "Erfc");
}

#[test]
fn onnx_takes_a_transform_only_for_its_magnitudes() {
    let onnx = |y| obstacles(&[X, &ints("length", &[4]), "f = RFFT(x, length)", y])[1].clone();
    assert_eq!(onnx("y = ComplexAbs(f)"), "");
    assert_eq!(onnx("y = Identity(f) T=complex64"), "RFFT");
}

#[test]
fn some_uses_of_an_op_are_refused() {
    let axis = "x = Placeholder() dtype=int32 shape=[]";
    let joined = [axis, &weights("w", &[2, 2]), "y = ConcatV2(w, w, x) T=float N=2"];
    assert_eq!(obstacles(&joined)[0], "ConcatV2 with a varying 'axis'");
    assert_eq!(obstacles(&[X, &number("one", 1.0), "y = Atan2(x, one) T=float"])[0], "Atan2 that broadcasts");
    assert_eq!(obstacles(&[X, "y = Atan2(x, x) T=float"])[0], "");
    let einsum = |equation| {
        obstacles(&[X, &format!("y = Einsum(x, x) T=float N=2 equation='{equation}'")])[0].is_empty()
    };
    assert_eq!(["ab,bc->ac", "ab,cd->ac", "aa,ab->b"].map(einsum), [true, false, false]);
    let deep = ["x = Placeholder() dtype=float shape=[2,2,2,2,2,2,2,2]", "y = BatchMatMulV2(x, x) T=float"];
    assert_eq!(obstacles(&deep)[0], "BatchMatMulV2 of this rank");
}

#[test]
fn tflite_must_be_able_to_tell_a_convolutions_channels() {
    let convolving = |shape: &str, input: &str| {
        let x = format!("x = Placeholder() dtype=float shape={shape}");
        let zero = "zero = Const() dtype=int32 value={tensor { dtype: DT_INT32 tensor_shape {} int_val: 0 }}";
        let reshape = "dims = Shape(x) T=float\n rest = Slice(dims, start, three) T=int32 Index=int32
            shape = ConcatV2(first, rest, zero) T=int32 N=2\n r = Reshape(x, shape) T=float\n a = Relu(r) T=float";
        let y = format!("y = Conv2D({input}, w) T=float strides=(1,1,1,1) padding='SAME'");
        let constants = [ints("start", &[1]), ints("three", &[3]), ints("first", &[-1])].join("\n");
        obstacles(&[&x, zero, &constants, &weights("w", &[1, 1, 3, 2]), reshape, &y])[0].clone()
    };
    assert_eq!([convolving("[?,?,?,3]", "x"), convolving("[?,8,8,3]", "a")], ["", ""]);
    assert_eq!([convolving("[1,8,8,?]", "x"), convolving("[?,?,?,3]", "a")], ["Conv2D with open dims"; 2]);
}

#[test]
fn tflite_must_be_able_to_tell_the_shape_of_a_lists_items() {
    let storing = |shape: &str| {
        let x = format!("x = Placeholder() dtype=float shape={shape}");
        let list = "n = Const() dtype=int32 value={tensor { dtype: DT_INT32 tensor_shape {} int_val: 1 }}
            list = TensorListReserve(shape, n) element_dtype=float shape_type=int32
            set = TensorListSetItem(list, n, x) element_dtype=float
            y = TensorListStack(set, shape) element_dtype=float";
        obstacles(&[&x, &ints("shape", &[-1, 4]), list])[0].clone()
    };
    assert_eq!([storing("[1,4]"), storing("[?,4]")], ["", "TensorListReserve with open dims"]);
}

#[test]
fn tflite_takes_no_list_that_grows() {
    let storing = |resizes: bool| {
        let list = format!(
            "n = Const() dtype=int32 value={{tensor {{ dtype: DT_INT32 tensor_shape {{}} int_val: 0 }}}}
            list = TensorListReserve(shape, n) element_dtype=float shape_type=int32
            set = TensorListSetItem(list, n, x) element_dtype=float resize_if_index_out_of_bounds={resizes}
            y = TensorListStack(set, shape) element_dtype=float"
        );
        obstacles(&[X, &ints("shape", &[4, 4]), &list])[0].clone()
    };
    assert_eq!([false, true].map(storing), ["", "TensorListSetItem that grows its list"]);
}

#[test]
fn tflite_pools_only_over_space_and_counts_a_slices_new_axes() {
    let image = "x = Placeholder() dtype=float shape=[1,8,8,4]";
    let pooling = |window| {
        obstacles(&[
            image,
            &format!("y = MaxPool(x) T=float ksize={window} strides={window} padding='VALID'"),
        ])[0]
            .clone()
    };
    assert_eq!(["(1,2,2,1)", "(1,1,1,2)"].map(pooling), ["", "MaxPool with ksize=[1, 1, 1, 2]"]);
    let slicing = |mask| {
        let y = format!(
            "y = StridedSlice(x, at, at, step) T=float Index=int32 begin_mask=15 end_mask=15 new_axis_mask={mask}"
        );
        obstacles(&[image, &ints("at", &[0; 4]), &ints("step", &[1, 1, 1, 2]), &y])[0].clone()
    };
    assert_eq!([1, 7].map(slicing), ["", "StridedSlice of this rank"]);
}

const ZERO: &str = "zero = Const() dtype=int32 value={tensor { dtype: DT_INT32 tensor_shape {} int_val: 0 }}";

#[test]
fn xla_needs_a_loop_to_keep_its_shapes() {
    let looping = |step: &str| {
        let body =
            format!("def step(a: float) -> (b: float = next:output:0) {{\n {ZERO}\n next = {step}\n }}");
        let test = "def more(a: float) -> (b: bool = c:y:0) {\n c = Cast(a) SrcT=float DstT=bool\n }";
        obstacles(&[X, "y = StatelessWhile(x) T=(float) body=@step cond=@more", &body, test])[3].clone()
    };
    assert_eq!(looping("Identity(a) T=float"), "");
    assert_eq!(
        looping("ConcatV2(a, a, zero:output:0) T=float N=2"),
        "StatelessWhile in which a variable changes shape"
    );
}

#[test]
fn xla_needs_branches_of_one_rank() {
    let choosing = |step: &str| {
        let same = "def same(a: float) -> (b: float = c:output:0) {\n c = Identity(a) T=float\n }";
        let other = format!("def other(a: float) -> (b: float = c:output:0) {{\n {ZERO}\n c = {step}\n }}");
        let y =
            "y = StatelessIf(x, x) Tcond=float Tin=(float) Tout=(float) then_branch=@same else_branch=@other";
        obstacles(&[X, y, same, &other])[3].clone()
    };
    assert_eq!(choosing("ConcatV2(a, a, zero:output:0) T=float N=2"), "");
    assert_eq!(
        choosing("ExpandDims(a, zero:output:0) T=float"),
        "StatelessIf whose branches give different ranks"
    );
}

#[test]
fn what_was_never_tried_is_not_promised() {
    let quantized = served_model("x = Placeholder() dtype=qint8 shape=[4]\n y = Relu(x) T=qint8", "");
    let lines = report(quantized, Consumer::Tflite);
    let [.., doubt, outcome] = &lines[..] else { panic!("{lines:?}") };
    assert!(doubt.starts_with("untried-op") && outcome.starts_with("may convert with TFLiteConverter 2."));
    let lines = report(served_model(&format!("{X}\n y = Relu(x) T=float"), ""), Consumer::Onnx);
    assert!(matches!(&lines[..], [outcome] if outcome.starts_with("converts with tf2onnx 1.")), "{lines:?}");
}

#[test]
fn each_blocker_has_its_way_out() {
    let first = |lines: &[&str], consumer| report(served_model(&lines.join("\n"), ""), consumer).remove(0);
    assert!(first(&[X, "y = Erfc(x) T=float"], Consumer::Tfjs).ends_with("--for tfjs -o fixed`"));
    assert!(first(&[X, "y = Cholesky(x) T=float"], Consumer::Tflite).contains("SELECT_TF_OPS"));
    let bits = ["x = Placeholder() dtype=int32 shape=[4]", "y = BitwiseAnd(x, x) T=int32"];
    assert!(first(&bits, Consumer::Onnx).ends_with("convert with --opset 18"));
    let layer = [X, &weights("w", &[4, 4]), "d = Digamma(x) T=float", "m = MatMul(d, w) T=float"].join("\n");
    let cut = first(&[&layer, "y = Digamma(m) T=float"], Consumer::Onnx);
    assert!(cut.ends_with("--inputs d --outputs m -o core.pb` cuts it off"), "{cut}");
}

#[test]
fn a_graph_must_be_frozen() {
    let graph = format!("{X}\n w = VariableV2() dtype=float shape=[4,4]\n y = MatMul(x, w) T=float");
    let lines = report(Model::from(crate::testing::graph(&graph)), Consumer::Tflite);
    assert!(lines[0].starts_with("not-convertible") && lines[0].contains("tfscope freeze"), "{lines:?}");
}
