use serde_json::json;

use super::*;
use crate::format::open_bytes;
use crate::format::tests::error_of;
use crate::task::Task;
use crate::tensor::{Tensor, mutations};
use crate::testing::run;

const WEIGHTS: &[u8] = b"\x00\x04\x02\x00\x00\x00hi\xff\xff\xff\xff\x00\x3e";

fn model_json(second_shard: &str) -> Vec<u8> {
    let constant =
        |name, dtype| json!({"name": name, "op": "Const", "attr": {"value": {"tensor": {"dtype": dtype}}}});
    let model = json!({
        "modelTopology": {"node": [constant("q", "DT_FLOAT"), constant("s", "DT_STRING"), constant("i", "DT_INT64"), constant("h", "DT_FLOAT")]},
        "signature": {"outputs": {"out": {"name": "q:0"}}},
        "weightsManifest": [{"paths": ["a.bin", second_shard], "weights": [
            {"name": "q", "shape": [2], "dtype": "float32", "quantization": {"dtype": "uint8", "scale": 0.5, "min": -1}},
            {"name": "s", "shape": [], "dtype": "string"},
            {"name": "i", "shape": [], "dtype": "int32"},
            {"name": "h", "shape": [], "dtype": "float32", "quantization": {"dtype": "float16"}},
        ]}],
    });
    model.to_string().into()
}

fn folder_with(weights: &[u8]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.bin"), &weights[..7]).unwrap();
    std::fs::write(folder.path().join("b.bin"), &weights[7..]).unwrap();
    folder
}

fn opened(folder: &Path, json: Vec<u8>) -> Result<Model, OpenError> {
    open_bytes(&folder.join("model.json"), json.into(), &OpenOptions::default())
}

fn values(model: &Model) -> Vec<Option<Tensor>> {
    model.stored_tensors().map(|stored| stored.tensor.ok()?.to_tensor().ok()).collect()
}

#[test]
fn weights_take_the_graphs_dtypes_across_shards() {
    let folder = folder_with(WEIGHTS);
    let model = opened(folder.path(), model_json("b.bin")).unwrap();
    let want =
        [Tensor::new([-1f32, 1.0]), Tensor::new("hi".to_owned()), Tensor::new(-1i64), Tensor::new(1.5f32)]
            .map(Result::ok);
    assert_eq!((values(&model), model.warnings.len()), (want.to_vec(), 0));
    assert_eq!(values(&model.with_container(model.graph.bytes().clone()).unwrap()), want);
    assert_eq!(model.meta.unwrap().signatures().count(), 1);
}

#[test]
fn weights_that_may_be_wrong_are_not_shown() {
    let longer = [WEIGHTS, b"!"].concat();
    for (weights, shard, readable, want) in [
        (WEIGHTS, "gone.bin", 1, "gone.bin: the file is missing"),
        (WEIGHTS, "../b.bin", 1, "leads out of the model's folder"),
        (&WEIGHTS[..13], "b.bin", 0, "at 'h'"),
        (&longer, "b.bin", 0, "1 more byte"),
    ] {
        let model = opened(folder_with(weights).path(), model_json(shard)).unwrap();
        assert!(model.warnings[0].to_string().contains(want), "{}", model.warnings[0]);
        assert_eq!(values(&model).iter().flatten().count(), readable, "{want}");
    }
}

#[test]
fn the_advice_fits_the_fault() {
    for (weights, shard, advice) in [
        (WEIGHTS, "gone.bin", "put the .bin files beside"),
        (&WEIGHTS[..13], "b.bin", "all from one conversion"),
    ] {
        let model = opened(folder_with(weights).path(), model_json(shard)).unwrap();
        let said = run(&mut model.into(), "check");
        assert!(said.contains(advice), "{said}");
    }
}

#[test]
fn a_published_model_has_its_own_ops_and_a_bare_signature() {
    let shape = json!({"dim": [{"size": -1}, {"size": 4}, {"size": 4}, {"size": 1}]});
    let float = json!({"type": "DT_FLOAT"});
    let window =
        json!({"num_args": {"i": 1}, "padding": {"s": "U0FNRQ=="}, "strides": {"list": {"i": [1, 1, 1, 1]}}});
    let json = json!({
        "generatedBy": "a converter",
        "signature": {"outputs": {"y": {"name": "act:0"}}},
        "modelTopology": {"node": [
            {"name": "x", "op": "Placeholder", "attr": {"dtype": float, "shape": {"shape": shape}}},
            {"name": "any", "op": "Placeholder", "attr": {"dtype": float}},
            {"name": "conv", "op": "FusedDepthwiseConv2dNative", "input": ["x", "any", "any"], "attr": window},
            {"name": "act", "op": "Prelu", "input": ["conv", "any"]},
        ]},
    });
    let model = opened(Path::new("nowhere"), json.to_string().into()).unwrap();
    assert_eq!(model.meta.as_ref().unwrap().info.tensorflow_version, "");
    let workspace = &mut model.into();
    let signature = run(workspace, "signatures");
    assert!(signature.contains("float [?,4,4,1]") && !signature.contains("INVALID"), "{signature}");
    assert!(!run(workspace, "check").contains("unknown-op"));
    assert!(run(workspace, "check --target 2.22").contains("error[unknown-op]"));
}

#[test]
fn complex128_is_widened_again() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.bin"), bytemuck::cast_slice(&[1.5f32, -2.0])).unwrap();
    let json = json!({
        "modelTopology": {"node": [{"name": "c", "op": "Const", "attr": {"value": {"tensor": {"dtype": "DT_COMPLEX128"}}}}]},
        "weightsManifest": [{"paths": ["a.bin"], "weights": [{"name": "c", "shape": [1], "dtype": "complex64"}]}],
    });
    let model = opened(folder.path(), json.to_string().into()).unwrap();
    assert_eq!(values(&model), [Tensor::from_vec([1], vec![[1.5f64, -2.0]]).ok()]);
}

#[test]
fn other_json_is_named() {
    assert!(
        error_of(br#"{"modelTopology": {"class_name": "Sequential"}}"#)
            .contains("neither a Keras configuration")
    );
    assert!(
        error_of(br#"{"name": "package", "version": "1.0.0"}"#).contains("not a TensorFlow.js graph model")
    );
    assert!(error_of(br#"{"modelTopology": {"no"#).contains("the file is cut short"));
    assert_eq!(error_of(b"{\"modelTopology\":\n {\"node\": [}}"), "file:2:12: expected value");
}

#[test]
fn damaged_models_never_panic() {
    let folder = folder_with(WEIGHTS);
    let models = mutations(&model_json("b.bin"), 3000).filter_map(|json| opened(folder.path(), json).ok());
    let read = models
        .flat_map(|model| model.stored_tensors().collect::<Vec<_>>())
        .filter(|stored| stored.non_finite(&Task::default()).is_ok());
    assert!(read.count() > 100);
}
