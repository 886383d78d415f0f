use serde_json::{Value, json};

use crate::testing::{run, text, workspace};

/// Three dense layers, each with an activation. A layer's name is its scope.
fn network(names: [&str; 3], activations: [&str; 3], weights: [f32; 3]) -> String {
    let mut source = "x = Placeholder() dtype=float shape=[4,3]\n".to_owned();
    let mut last = "x".to_owned();
    for ((name, activation), weight) in names.into_iter().zip(activations).zip(weights) {
        let values = format!("float_val: [{weight}, -1, 0, 0.5, 1, 0, -0.25, 2, 0]");
        let shape = "tensor_shape { dim { size: 3 } dim { size: 3 } }";
        source += &format!(
            "{name}/kernel = Const() dtype=float value={{tensor {{ dtype: DT_FLOAT {shape} {values} }}}}
             {name}/MatMul = MatMul({last}, {name}/kernel) T=float
             {name}/out = {activation}({name}/MatMul) T=float\n"
        );
        last = format!("{name}/out");
    }
    source
}

const NAMES: [&str; 3] = ["first", "second", "third"];
const TANH: [&str; 3] = ["Tanh"; 3];
const WEIGHTS: [f32; 3] = [1.0; 3];

fn diff(old: &str, new: &str, options: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new.pbtxt");
    std::fs::write(&path, text(new)).unwrap();
    run(&mut workspace(old), &format!("diff {} {options}", path.display()))
}

fn parting(old: &str, new: &str) -> Value {
    serde_json::from_str::<Value>(&diff(old, new, "--run --json")).unwrap()["run"].take()
}

#[test]
fn the_cause_is_the_first_layer_that_differs() {
    let old = network(NAMES, TANH, WEIGHTS);
    assert_eq!(parting(&old, &old)["cause"], Value::Null);
    for new in [network(NAMES, TANH, [1.0, 2.0, 3.0]), network(NAMES, ["Tanh", "Sigmoid", "Tanh"], WEIGHTS)] {
        let run = parting(&old, &new);
        assert_eq!([&run["cause"]["old"], &run["cause"]["is_gradual"]], [&json!("second"), &json!(false)]);
        assert_eq!(run["outputs"][0]["agrees"], false);
    }
}

#[test]
fn layers_pair_up_under_other_names_and_numbers() {
    let old = network(["dense", "dense_1", "dense_2"], TANH, WEIGHTS);
    for names in [["dense_1", "dense_2", "dense_3"], ["a", "b", "c"]] {
        let run = parting(&old, &network(names, TANH, [1.0, 1.0, 2.0]));
        assert_eq!([&run["cause"]["old"], &run["cause"]["new"]], ["dense_2", names[2]]);
        assert_eq!(run["layers"].as_array().unwrap().len(), 3);
    }
}

#[test]
fn the_tolerance_decides_and_a_nan_never_agrees() {
    let old = network(NAMES, TANH, WEIGHTS);
    let near = network(NAMES, TANH, [1.0, 1.0, 1.01]);
    assert!(diff(&old, &near, "--run --tolerance 0.1").contains("the outputs agree within 0.1"));
    assert!(diff(&old, &near, "--run --tolerance 1e-6").contains("They part at third"));
    let broken = network(NAMES, TANH, [1.0, f32::NAN, 1.0]).replace("NaN", "nan");
    assert!(diff(&old, &broken, "--run --tolerance 100").contains("They part at second"));
    assert!(diff(&old, &near, "--run --feed x=nan").contains("so nothing was compared"));
}

#[test]
fn only_signatures_passes_over_weights() {
    let old = network(NAMES, TANH, WEIGHTS);
    let new = network(NAMES, TANH, [2.0; 3]);
    assert!(diff(&old, &new, "--only signatures").starts_with("No differences in the inputs and outputs."));
    assert!(diff(&old, &new.replace("[4,3]", "[5,3]"), "--only signatures").contains("[4,3]"));
    assert!(diff(&old, &new, "--feed x=1").contains("need --run"));
}

#[test]
fn a_profile_has_each_layers_values_and_each_ops_runs() {
    let mut workspace = workspace(&network(NAMES, ["Relu", "Log", "Tanh"], WEIGHTS));
    let profile: Value = serde_json::from_str(&run(&mut workspace, "profile --feed x=1 --json")).unwrap();
    let first = &profile["layers"][1];
    assert_eq!(first["name"], "first");
    assert_eq!([&first["output"]["max"], &first["output"]["dead_units"]], [&json!(2.0), &json!(1)]);
    assert_eq!(profile["first_non_finite"], "second");
    let products = profile["ops"].as_array().unwrap().iter().find(|op| op["op"] == "MatMul").unwrap();
    assert_eq!([&products["nodes"], &products["largest_bytes"]], [3, 48]);
    assert!(run(&mut workspace, "profile").contains("not TensorFlow's"));
}
