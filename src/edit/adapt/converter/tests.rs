use super::*;
use crate::testing::{graph, run, workspace};

fn adapted(source: &str, converter: Converter) -> (Arc<Model>, Rewritten) {
    let (edit, rewritten) =
        adapt_for_converter(&Arc::new(Model::from(graph(source))), converter, &Task::default()).unwrap();
    assert!(
        Conversion::new(&Inference::new(edit.model.clone(), Vec::new()), converter).blockers().is_empty()
    );
    (edit.model, rewritten)
}

fn assert_close(rewritten: &Rewritten, most: f64) {
    let comparison = &rewritten.comparison;
    let Some(Comparison::Made { largest_difference, largest_output }) = comparison else {
        panic!("{comparison:?}")
    };
    assert!(*largest_output > 0.0 && *largest_difference <= most, "{comparison:?}");
}

#[test]
fn in_a_function_readers_and_results_follow_the_new_outputs() {
    let source = "x = Placeholder() dtype=float shape=[?,8]\n call = f(x)\n y = Add(call, call:1) T=float
        def f(x: float) -> (a: float = first:y:0, b: float = third:y:0) {
        first = Cosh(x) T=float\n second = Tan(first:y:0) T=float\n third = Tanh(second:y:0, ^first) T=float\n }";
    let (model, rewritten) = adapted(source, Converter::Tflite);
    assert_eq!(model.graph.find("third@f").unwrap().to_def().input, ["second:z:0", "^first"]);
    assert_eq!(rewritten.changes[1].change, "Rewrote Tan with Sin, Cos, RealDiv");
    assert_close(&rewritten, 1e-5);
}

#[test]
fn new_nodes_keep_the_device_and_the_controls_and_take_no_name() {
    let source = "x = Placeholder() dtype=float shape=[8]\n wait = NoOp()\n y/Sin_0 = Neg(x) T=float
        y = Tan(y/Sin_0, ^wait) T=float device='/cpu:0'";
    let (model, rewritten) = adapted(source, Converter::Tflite);
    let sine = model.graph.find("y/Sin_1").unwrap().to_def();
    assert_eq!((sine.input, sine.device), (vec!["y/Sin_0".into(), "^wait".into()], "/cpu:0".into()));
    assert_close(&rewritten, 1e-6);
}

#[test]
fn a_constant_joins_the_frame_of_its_loop() {
    let source = "x = Placeholder() dtype=float shape=[8]\n e = Enter(x) T=float frame_name='loop'
        s = Softsign(e) T=float\n y = Exit(s) T=float";
    let (model, _) = adapted(source, Converter::Tfjs);
    let constant = model.graph.nodes().find(|node| node.op() == "Const").unwrap();
    assert_eq!(constant.to_def().input, ["^e"]);
}

#[test]
fn another_float_is_computed_as_a_float_and_a_double_says_so() {
    let of = |dtype| {
        let x = format!("x = Placeholder() dtype={dtype} shape=[8]");
        adapted(&format!("{x}\n s = Sqrt(x) T={dtype}\n y = Cosh(s) T={dtype}"), Converter::Tflite).1
    };
    let (half, double) = (of("half"), of("double"));
    assert_eq!((&*half.changes[0].change, half.losses.len()), ("Rewrote Sqrt to compute in float", 0));
    assert_eq!(double.losses[1], "Sqrt now has only a float's precision and range");
    assert_close(&double, 1e-6);
}

#[test]
fn a_rewrite_keeps_its_ops_attrs() {
    let source = "x = Placeholder() dtype=float shape=[2,8]
        axis = Const() dtype=int32 value={tensor { dtype: DT_INT32 tensor_shape {} int_val: 1 }}
        y = EuclideanNorm(x, axis) T=float keep_dims=true";
    assert_close(&adapted(source, Converter::Tflite).1, 1e-6);
}

#[test]
fn what_cannot_be_rewritten_is_named() {
    let mut workspace = workspace(
        "x = Placeholder() dtype=float shape=[4,4]\n e = Erfc(x) T=float\n y = Cholesky(e) T=float",
    );
    workspace.is_session = true;
    let text = run(&mut workspace, "adapt --for onnx");
    assert!(
        text.contains("Rewrote Erfc") && text.contains("Could not mend\n  ONNX has no Cholesky: y"),
        "{text}"
    );
    assert!(text.contains("The outputs were not compared"), "{text}");
    assert!(run(&mut workspace, "adapt --for onnx").contains("not yet fit"));
    assert!(run(&mut workspace, "adapt --for xla").contains("Nothing was changed"));
    run(&mut workspace, "undo");
    assert_eq!(workspace.node("e").unwrap().op(), "Erfc");
}

#[test]
fn a_copy_that_converts_but_gives_other_results_says_so() {
    let mut workspace = workspace(
        "x = Placeholder() dtype=double shape=[64]
        far = Const() dtype=double value={tensor { dtype: DT_DOUBLE tensor_shape {} double_val: 1.7e9 }}
        minute = Const() dtype=double value={tensor { dtype: DT_DOUBLE tensor_shape {} double_val: 60 }}
        time = AddV2(x, far) T=double\n y = FloorMod(time, minute) T=double",
    );
    workspace.is_session = true;
    let text = run(&mut workspace, "adapt --for tflite");
    assert!(text.contains("but the copy gives other results"), "{text}");
}

#[test]
fn a_wrong_rewrite_shows_in_the_comparison() {
    let model = |op| {
        Arc::new(Model::from(graph(&format!(
            "x = Placeholder() dtype=float shape=[8]\n y = {op}(x) T=float"
        ))))
    };
    let compare =
        |op| compare::compare(&model("Tanh"), &model(op), Converter::Onnx, &Task::default()).unwrap();
    assert_eq!(["Tanh", "Sin", "Acosh"].map(|op| compare(op).is_alarming()), [false, true, true]);
}
