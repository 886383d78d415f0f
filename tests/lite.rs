//! TFLite models, held to what `scripts/record_lite.py` recorded of LiteRT's reading of them.

use std::path::PathBuf;

use serde_json::{Value, json};
use tfscope::command::{Invocation, Workspace};
use tfscope::report::{Look, write_report};

/// The recorded files, in a folder of their own.
struct Fixtures(tempfile::TempDir);

impl Fixtures {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let packed = flate2::read::GzDecoder::new(&include_bytes!("fixtures/lite.tar.gz")[..]);
        let mut archive = tar::Archive::new(packed);
        for mut entry in archive.entries().unwrap().map(Result::unwrap) {
            let path = folder.path().join(entry.path().unwrap());
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::io::copy(&mut entry, &mut std::fs::File::create(path).unwrap()).unwrap();
        }
        Self(folder)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(if name.contains('.') { name.into() } else { format!("{name}.tflite") })
    }

    fn answers(&self) -> serde_json::Map<String, Value> {
        serde_json::from_slice(&std::fs::read(self.path("answers.json")).unwrap()).unwrap()
    }

    /// What a command prints, or its error. `@name` stands for another of the files.
    fn text(&self, model: &str, line: &str) -> String {
        let expand = |word: &str| {
            word.strip_prefix('@').map_or(word.into(), |name| self.path(name).display().to_string())
        };
        let invocation = Invocation::parse(&line.split(' ').map(expand).collect::<Vec<String>>()).unwrap();
        let is_json = invocation.json;
        let mut workspace = Workspace::default();
        let mut out = Vec::new();
        match workspace.open(&self.path(model)).and_then(|()| invocation.run(&mut workspace)) {
            Ok(report) => write_report(&mut out, &*report, is_json, false, Look::default()).unwrap(),
            Err(error) => return format!("error: {error}"),
        }
        String::from_utf8(out).unwrap().replace(&format!("{}/", self.0.path().display()), "")
    }

    fn json(&self, model: &str, line: &str) -> Value {
        let text = self.text(model, &format!("{line} --json"));
        serde_json::from_str(&text).unwrap_or_else(|_| panic!("{model}: {line}: {text}"))
    }
}

fn flattened(values: &Value) -> Vec<f32> {
    match values {
        Value::Array(all) => all.iter().flat_map(flattened).collect(),
        one => vec![one.as_f64().unwrap() as f32],
    }
}

#[test]
fn check_refuses_what_litert_refuses() {
    let fixtures = Fixtures::new();
    for (name, answer) in fixtures.answers() {
        let refusal = answer["refusal"].as_str();
        let report = fixtures.json(&name, "check");
        match refusal {
            Some(refusal) if refusal.contains("custom op") => {
                assert_eq!(report["problems"][0]["code"], "lite-custom-op");
            }
            _ => assert_eq!(report["ok"], refusal.is_none(), "{name}: {refusal:?}: {report}"),
        }
    }
    let codes = |name| {
        fixtures.json(name, "check")["problems"]
            .as_array()
            .unwrap()
            .iter()
            .map(|problem| problem["code"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(codes("mixed"), ["lite-float-op"]);
    assert_eq!(codes("flow"), ["lite-flex-op"]);
    assert!(codes("int8").is_empty());
}

#[test]
fn shapes_are_litert_s_for_a_batch_of_two() {
    let fixtures = Fixtures::new();
    let answers = fixtures.answers();
    for name in ["float", "int8", "mixed"] {
        let mut workspace = Workspace::default();
        workspace.open(&fixtures.path(name)).unwrap();
        let model = workspace.model().unwrap().clone();
        let input = workspace.port("serving_default_image:0").unwrap();
        let given = vec![(input, tfscope::tensor::Shape::known(&[2, 8, 8, 3]))];
        let shapes = tfscope::infer::Inference::new(model, given);
        for (tensor, want) in answers[name]["shapes"].as_object().unwrap() {
            assert_eq!(&json!(shapes.shape(workspace.port(tensor).unwrap())), want, "{name}: {tensor}");
        }
    }
}

#[test]
fn a_detector_s_outputs_have_shapes_that_its_file_lacks() {
    let fixtures = Fixtures::new();
    let outputs = fixtures.json("detector", "summary")["outputs"].as_array().unwrap().clone();
    assert_eq!(outputs.len(), 4);
    for output in outputs {
        assert_eq!(
            output["shape"],
            fixtures.answers()["detector"]["shapes"][output["name"].as_str().unwrap()]
        );
    }
}

#[test]
fn layers_read_as_those_of_the_graph_that_was_converted() {
    let layers = Fixtures::new().text("int8", "layers");
    for label in [
        "Conv 3×3 /2 · relu ",
        "Depthwise 3×3 ",
        "Transposed conv 2×2 ×2 ",
        "max pool /2 ",
        "Dense 5 · softmax ",
    ] {
        assert!(layers.contains(label), "{label}\n{layers}");
    }
}

#[test]
fn every_way_of_storing_a_tensor_gives_litert_s_values() {
    let fixtures = Fixtures::new();
    for name in ["storage", "storage-behind"] {
        let values = fixtures.answers()[name]["values"].as_object().unwrap().clone();
        assert_eq!(values.len(), 6);
        for (tensor, want) in &values {
            let got = fixtures.json(name, &format!("tensor {tensor}"));
            assert_eq!(flattened(&got["values"]), flattened(want), "{name}: {tensor}");
        }
        assert_eq!(fixtures.json(name, "tensor words")["values"], json!(["yes", "no"]));
        assert_eq!(fixtures.json(name, "tensor nibbles --raw")["values"], json!([-1, -8, 1, 7, 3]));
        assert_eq!(fixtures.json(name, "tensor channels[1,2]")["values"], json!([16.0, 20.0]));
    }
    assert_eq!(fixtures.json("storage", "diff @storage-behind")["same"], true);
}

#[test]
fn options_metadata_and_signatures_are_read() {
    let fixtures = Fixtures::new();
    let attrs = &fixtures.json("custom", "node y")["attrs"];
    assert_eq!(
        ["gain", "taps", "mode", "wraps"].map(|name| &attrs[name]),
        ["0.5", "300", "\"fast\"", "true"]
    );
    assert_eq!(fixtures.json("metadata", "tensor labels.txt[-2:]")["values"], json!(["ring", "cross"]));
    let signatures = fixtures.json("flow", "signatures");
    assert_eq!(signatures["tally"]["outputs"]["b"]["shape"], json!([1, 2]));
    // Three trips of a product with a 4×4 matrix.
    assert!(fixtures.text("flow", "layers --signature loop").contains("48 MACs"));
    let summary = fixtures.text("metadata", "summary --cost");
    for line in [
        "22 nodes · 340 parameters (376 B)",
        "2.5K multiply-accumulates for one example",
        "Quantized  int8 weights scaled per channel, int8 activations",
        "           PartitionedCall:0: real = (stored + 128) * 0.00390625",
        "Normalise  serving_default_image:0: real = (value - 127.5) / 64",
        "Runtime    TensorFlow Lite 2.2.0 or later",
        "Metadata   license: CC0",
        "Packed     labels.txt (30 B)",
    ] {
        assert!(summary.lines().any(|own| own == line), "{line}\n{summary}");
    }
}

#[test]
fn diff_compares_metadata_and_real_values() {
    let fixtures = Fixtures::new();
    let diff = fixtures.json("int8", "diff @metadata");
    let names: Vec<_> = diff["model"].as_array().unwrap().iter().map(|change| &change["name"]).collect();
    assert_eq!(
        names,
        ["file labels.txt", "metadata TFLITE_METADATA", "stated license", "stated name", "stated version"]
    );
    let diff = fixtures.json("float", "diff @int8");
    let changes =
        diff["weights"].as_array().unwrap().iter().filter_map(|change| change["relative_change"].as_f64());
    assert!(changes.clone().count() >= 4 && changes.into_iter().all(|change| change < 0.01), "{diff}");
    assert_eq!(fixtures.json("int8", "diff @changed/short-buffer")["incomplete"], true);
}

#[test]
fn a_graph_and_its_conversion_have_the_same_weights() {
    let diff = Fixtures::new().json("frozen.pb", "diff @float");
    assert_eq!(diff["model"][0]["name"], "format");
    assert_eq!([&diff["signatures"], &diff["weights"]], [&json!([]); 2]);
    // The converter folds an addition into the first convolution, and gives the second a bias of zeros.
    let changed: Vec<_> = diff["layers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| [&change["before"], &change["after"]])
        .collect();
    assert_eq!(json!(changed), json!([[null, "bias"], ["add", null], [null, "bias"]]));
}

#[test]
fn a_weight_that_is_made_dense_is_no_activation() {
    let scheme = &Fixtures::new().json("hybrid", "summary")["quantization"];
    assert_eq!([&scheme["weights"], &scheme["activations"]], [&json!(["int8"]), &json!([])]);
}

#[test]
fn only_operators_are_counted_as_ops() {
    let summary = Fixtures::new().json("flow", "summary");
    for key in ["ops", "function_ops"] {
        let ops = summary[key].as_object().unwrap();
        assert!(!ops.is_empty());
        assert!(["Const", "Placeholder", "Subgraph"].iter().all(|op| !ops.contains_key(*op)), "{ops:?}");
    }
}

#[test]
fn sparse_indexes_that_do_not_fit_are_an_error() {
    let fixtures = Fixtures::new();
    let mut bytes = std::fs::read(fixtures.path("storage")).unwrap();
    bytes[816] = 3;
    std::fs::write(fixtures.path("askew"), bytes).unwrap();
    let said = fixtures.text("askew", "check");
    assert!(
        said.contains("The values of blocks cannot be read") && said.contains("sparse indexes"),
        "{said}"
    );
}

#[test]
fn a_small_file_cannot_stand_for_an_endless_one() {
    assert!(Fixtures::new().text("repetitive", "check").contains("the same bytes over and over"));
}

#[test]
fn edits_say_that_they_cannot() {
    let fixtures = Fixtures::new();
    for line in ["strip --devices -o @out.pb", "convert -o @out.pb", "freeze -o @out.pb"] {
        assert!(fixtures.text("float", line).contains("a TFLite model cannot be"), "{line}");
    }
    assert!(!fixtures.path("out.pb").exists());
}

#[test]
fn a_file_that_is_cut_anywhere_does_not_pass() {
    let fixtures = Fixtures::new();
    for name in ["int8", "storage-behind"] {
        let whole = std::fs::read(fixtures.path(name)).unwrap();
        for end in (8..whole.len() - 16).step_by(37) {
            std::fs::write(fixtures.path("cut"), &whole[..end]).unwrap();
            assert!(fixtures.text("cut", "check").contains("error"), "{name} at {end}");
        }
    }
}

/// `scripts/record_lite_runs.py` made the models, and recorded what LiteRT's reference kernels give.
#[test]
fn models_give_what_litert_gives() {
    let fixtures = Fixtures::new();
    let runs = std::io::Cursor::new(include_bytes!("fixtures/lite-runs.zip"));
    zip::ZipArchive::new(runs).unwrap().extract(fixtures.0.path()).unwrap();
    // Whole numbers may be a step off, since LiteRT rounds twice.
    for (model, slack) in [
        ("convolutions-float", 1e-5),
        ("convolutions-int8", 1.0),
        ("activations-float", 1e-5),
        ("activations-int8", 1.0),
        ("arrangements-float", 1e-5),
        ("products-dynamic", 1e-5),
        ("recurrences-float", 1e-5),
    ] {
        let line = format!("eval --feeds @{model}.feeds.npz --expect @{model}.results.npz --atol {slack}");
        let report = fixtures.json(model, &line);
        let comparisons = report["expected"].as_array().unwrap();
        assert!(
            !comparisons.is_empty() && comparisons.iter().all(|one| one["ok"] == true),
            "{model}: {comparisons:?}"
        );
    }
}
