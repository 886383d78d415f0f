//! Holds every command to what Keras itself said of the files in `tests/fixtures/keras.zip`.

use serde_json::{Value, json};

use crate::catalog::keras::Version;
use crate::check::keras::Review;
use crate::command::Workspace;
use crate::format::keras::json::items;
use crate::format::keras::{Keras, Packaging};
use crate::testing::run;

struct Fixtures(tempfile::TempDir);

impl Fixtures {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let bytes = std::io::Cursor::new(include_bytes!("../../../../tests/fixtures/keras.zip"));
        zip::ZipArchive::new(bytes).unwrap().extract(&folder).unwrap();
        Self(folder)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), bytes).unwrap();
    }

    /// Copies a file, with the first `old` in it replaced by `new`.
    fn alter(&self, from: &str, old: &str, new: &str, to: &str) {
        let mut bytes = self.read(from);
        let at = memchr::memmem::find(&bytes, old.as_bytes()).unwrap();
        bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
        self.write(to, bytes);
    }

    /// `DIR` in `line` stands for the folder.
    fn text(&self, name: &str, line: &str) -> String {
        let mut workspace = Workspace::default();
        match workspace.open(&self.0.path().join(name)) {
            Ok(_) => run(&mut workspace, &line.replace("DIR", &self.0.path().to_string_lossy())),
            Err(error) => format!("error: {error}"),
        }
    }

    fn json(&self, name: &str, line: &str) -> Value {
        let text = self.text(name, &format!("{line} --json"));
        serde_json::from_str(&text).unwrap_or_else(|_| panic!("{name}: {text}"))
    }

    /// Each problem as its severity and code.
    fn problems(&self, name: &str, flags: &str) -> Vec<String> {
        let report = self.json(name, &format!("check {flags}"));
        let brief =
            |problem: &Value| ["severity", "code"].map(|key| problem[key].as_str().unwrap()).join(" ");
        items(&report["problems"]).iter().map(brief).collect()
    }

    fn facts(&self) -> serde_json::Map<String, Value> {
        serde_json::from_slice(&self.read("facts.json")).unwrap()
    }
}

#[test]
fn layers_have_the_shapes_and_weights_that_keras_gives_them() {
    let fixtures = Fixtures::new();
    for (file, facts) in fixtures.facts() {
        let mut workspace = Workspace::default();
        workspace.open(&fixtures.0.path().join(&file)).unwrap();
        let mut ask = |line: &str| {
            serde_json::from_str::<Value>(&run(&mut workspace, &format!("{line} --json"))).unwrap()
        };
        assert_eq!(ask("summary")["parameters"], facts["parameters"], "{file}");
        assert_eq!(ask("check")["ok"], true, "{file}");
        let rows = ask("layers");
        for (name, want) in
            facts["layers"].as_object().unwrap().iter().filter(|layer| layer.1["class"] != "InputLayer")
        {
            let row = items(&rows)
                .iter()
                .find(|row| row["name"] == *name)
                .unwrap_or_else(|| panic!("{file} {name}"));
            assert_eq!(row["class"], want["class"], "{file} {name}");
            // Keras 3 states other shapes for these than it computes. Keras 2's files hold them too.
            let is_misstated =
                file.starts_with("keras3") && (name.starts_with("einsum") || name == "multi_head_attention");
            let is_opaque = row["shapes"] == json!([null]) && file.contains("with_code");
            if !is_misstated && !is_opaque {
                assert_eq!(row["shapes"], want["shapes"], "{file} {name}");
            }
            let mean = |weight: &Value| ask(&format!("tensor {weight}"))["mean"].as_f64().unwrap();
            let mut means: Vec<_> = items(&row["weights"]).iter().map(mean).collect();
            means.sort_by(f64::total_cmp);
            assert_eq!(json!(means), want["means"], "{file} {name}");
        }
    }
}

#[test]
fn each_loaders_verdict_is_that_of_keras() {
    let fixtures = Fixtures::new();
    for (file, facts) in fixtures.facts() {
        for (loader, loads) in facts["loads"].as_object().unwrap() {
            let report = fixtures.json(&file, &format!("check --no-data --for {loader}"));
            assert_eq!(report["ok"], *loads, "{file} {loader}: {report}");
        }
    }
}

#[test]
fn products_are_counted_for_one_example() {
    let rows = Fixtures::new().json("keras3-every_layer.keras", "layers");
    let macs = |name: &str| items(&rows).iter().find(|row| row["name"] == name).unwrap()["macs"].as_u64();
    assert_eq!(macs("dense"), Some(7 * 4 * 3));
    assert_eq!(macs("conv2d"), Some((4 * 3) * (3 * 2 * 2 * 4)));
    assert_eq!(macs("depthwise_conv2d"), Some((7 * 6) * (3 * 3 * 4 * 2)));
    assert_eq!(macs("lstm"), Some(7 * (4 + 2) * 8));
    assert_eq!(macs("conv2d_2"), None);
}

#[test]
fn the_optimizer_is_named_and_its_state_set_apart() {
    let fixtures = Fixtures::new();
    for file in ["keras2-trained.h5", "keras3-trained.keras"] {
        let keras = &fixtures.json(file, "summary")["keras"];
        assert_eq!(keras["losses"], json!(["mse"]));
        assert_eq!(keras["optimizer"].as_str().unwrap().to_lowercase(), "adam");
        assert!(keras["optimizer_bytes"].as_u64() >= Some(2 * 21 * 4));
    }
    for file in ["keras2-weights.h5", "keras3.weights.h5"] {
        let summary = fixtures.json(file, "summary");
        assert_eq!((&summary["format"], &summary["parameters"]), (&json!("keras-weights"), &json!(21)));
    }
}

#[test]
fn code_is_reported_and_an_unknown_layer_has_no_shape() {
    let fixtures = Fixtures::new();
    let file = "keras2-with_code.h5";
    assert_eq!(fixtures.problems(file, ""), ["warning keras-lambda", "warning custom-object"]);
    assert_eq!(fixtures.problems(file, "--for keras2"), ["error custom-object", "warning keras-lambda"]);
    assert_eq!(fixtures.json(file, "layers")[1]["shapes"], json!([null]));

    let system = json!({"module": "os", "class_name": "function", "config": "system"});
    let fetch = json!({"module": "keras.utils", "class_name": "function", "config": "get_file"});
    for (layer, want) in [
        (json!({"class_name": "Activation", "config": {"activation": system}}), "warning keras-import"),
        (
            json!({"class_name": "Identity", "config": {}, "build_config": {"x": [fetch]}}),
            "warning keras-import",
        ),
        (
            json!({"class_name": "TFOpLambda", "config": {"function": "io.write_file"}}),
            "warning touches-outside",
        ),
        (
            json!({"class_name": "StringLookup", "config": {"vocabulary": "words.txt"}}),
            "warning touches-outside",
        ),
        (
            json!({"class_name": "TimeDistributed", "config": {"layer": {"class_name": "Lambda"}}}),
            "warning keras-lambda",
        ),
    ] {
        fixtures.write("layers.json", json!({"class_name": "Sequential", "config": [layer]}).to_string());
        assert_eq!(fixtures.problems("layers.json", "")[0], want);
    }
}

#[test]
fn links_out_of_the_file_are_not_followed() {
    let fixtures = Fixtures::new();
    fixtures.write("elsewhere.bin", 7f32.to_le_bytes());
    assert_eq!(fixtures.problems("unusual.h5", ""), ["error keras-link", "error keras-link"]);
    assert!(fixtures.text("unusual.h5", "tensor y/bias").contains("another file"));
    assert_eq!(fixtures.json("unusual.h5", "tensor hidden/kernel")["max"], 11.0);
}

#[test]
fn damage_and_weights_that_do_not_fit_are_errors() {
    let fixtures = Fixtures::new();
    fixtures.alter("keras2-trained.h5", r#""units": 1"#, r#""units": 2"#, "wide.h5");
    assert!(
        fixtures.text("wide.h5", "check").contains("needs a kernel of shape [4,2], but the file's is [4,1]")
    );
    assert!(fixtures.text("keras2-trained.h5", "diff DIR/wide.h5").contains("units"));
    fixtures.alter("keras2-trained.h5", r#""use_bias": true,"#, r#""use_bias":false,"#, "bare.h5");
    assert_eq!(fixtures.problems("bare.h5", ""), ["error keras-weights"]);
    fixtures.alter("keras3-trained.keras", "date_saved", "date_faked", "changed.keras");
    assert_eq!(fixtures.problems("changed.keras", ""), ["error keras-damaged"]);

    for file in ["keras2-trained.h5", "keras3-trained.keras"] {
        let whole = fixtures.read(file);
        for eighths in 1..8 {
            fixtures.write("cut", &whole[..whole.len() * eighths / 8]);
            let said = fixtures.text("cut", "check");
            assert!(said.starts_with("error") && said.contains("cut short"), "{said}");
        }
    }
}

#[test]
fn a_web_model_has_its_weights_beside_it() {
    let fixtures = Fixtures::new();
    let dense =
        json!({"class_name": "Dense", "config": {"name": "d", "units": 2, "batch_input_shape": [null, 1]}});
    let weight = |name, shape| json!({"name": name, "shape": shape, "dtype": "float32"});
    let weights = [weight("d/kernel", json!([1, 2])), weight("d/bias", json!([2]))];
    let topology = json!({"model_config": {"class_name": "Sequential", "config": [dense]}});
    let manifest = json!([{"paths": ["w.bin"], "weights": weights}]);
    fixtures.write("model.json", json!({"modelTopology": topology, "weightsManifest": manifest}).to_string());
    assert_eq!(fixtures.problems("model.json", ""), ["error keras-damaged"]);
    fixtures.write("w.bin", [1f32, 2., 3., 5.].map(f32::to_le_bytes).as_flattened());
    assert_eq!(fixtures.json("model.json", "tensor d/bias")["mean"], 4.0);
    assert_eq!(fixtures.problems("model.json", "--for keras3"), ["error wrong-format"]);
}

#[test]
fn weights_alone_are_paired_with_those_of_their_model() {
    let fixtures = Fixtures::new();
    let mut archive =
        zip::ZipArchive::new(std::io::Cursor::new(fixtures.read("keras3-nested.keras"))).unwrap();
    let mut weights = Vec::new();
    std::io::copy(&mut archive.by_name("model.weights.h5").unwrap(), &mut weights).unwrap();
    fixtures.write("own.weights.h5", weights);
    assert_eq!(fixtures.json("keras3-nested.keras", "diff DIR/own.weights.h5")["weights"], json!([]));
    assert_eq!(fixtures.json("own.weights.h5", "diff DIR/keras3-nested.keras")["weights"], json!([]));
    assert_ne!(fixtures.json("keras3-nested.keras", "diff DIR/keras3.weights.h5")["weights"], json!([]));
    assert_eq!(fixtures.json("keras3-trained.keras", "summary")["ops"].get("Weight"), None);
}

#[test]
fn shards_of_weights_are_opened_by_their_list() {
    let fixtures = Fixtures::new();
    let list = |second: &str| {
        let groups = json!({"/a/vars": ["keras3.weights.h5"], "/b/vars": second});
        fixtures.write("m.weights.json", json!({"weight_map": groups}).to_string());
    };
    list("keras3.weights.h5");
    assert_eq!(fixtures.json("m.weights.json", "summary")["parameters"], 21);
    list("absent.weights.h5");
    assert_eq!(fixtures.problems("m.weights.json", ""), ["error keras-damaged"]);
    list("../keras3.weights.h5");
    assert!(fixtures.text("m.weights.json", "summary").contains("outside its folder"));
}

#[test]
fn a_configuration_of_countless_values_is_refused() {
    let fixtures = Fixtures::new();
    let lists = "[],".repeat(super::MOST_CONTAINERS);
    fixtures.write("wide.json", format!(r#"{{"class_name": "Sequential", "config": [{lists} []]}}"#));
    assert!(fixtures.text("wide.json", "summary").contains("1,000,000 lists and objects"));
}

#[test]
fn a_compressed_member_with_a_false_size_is_named() {
    let fixtures = Fixtures::new();
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for name in ["metadata.json", "config.json"] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut archive, &[b' '; 999]).unwrap();
    }
    let mut bytes = archive.finish().unwrap().into_inner();
    let size_at = memchr::memmem::rfind(&bytes, b"PK\x01\x02").unwrap() + 24;
    for (size, want) in [(9u32, "cut short (config.json: "), (1 << 31, "config.json unpacks to over 256 MiB")]
    {
        bytes[size_at..][..4].copy_from_slice(&size.to_le_bytes());
        fixtures.write("false.keras", &bytes);
        let said = fixtures.text("false.keras", "summary");
        assert!(said.contains(want), "{said}");
    }
}

#[test]
fn what_needs_ops_asks_for_an_export() {
    let fixtures = Fixtures::new();
    for line in
        ["eval y --random", "freeze -o DIR/a.pb", "convert -o DIR/a.pb", "extract --outputs y -o DIR/a.pb"]
    {
        assert!(fixtures.text("keras3-trained.keras", line).contains("needs an export"), "{line}");
    }
}

#[test]
fn adapting_mends_the_configuration_and_keeps_the_weights() {
    let fixtures = Fixtures::new();
    for file in ["keras2-every_layer.h5", "keras2-nested.h5", "keras2-stateful.h5"] {
        assert_eq!(fixtures.json(file, "check --for keras3")["ok"], false);
        let report = fixtures.json(file, "adapt --for keras3 -o DIR/new.h5 --force");
        // Its ConvLSTM has a hard_sigmoid.
        assert_eq!(report["ok"], !file.contains("every"), "{report}");
        assert_eq!(fixtures.json("new.h5", "check --for keras3")["ok"], true);
        let diff = fixtures.json(file, "diff DIR/new.h5");
        assert_eq!(json!([diff["weights"], diff["shapes"], diff["nodes"]]), json!([[], [], []]), "{file}");
    }
    fixtures.text("keras2-every_layer.h5", "adapt --for keras3 -o DIR/every.h5");
    assert!(fixtures.text("every.h5", "check --for keras2").contains("needs a query_shape"));
    assert!(fixtures.text("keras2-nested.h5", "adapt --for keras3 -o DIR/new.h5").contains("already exists"));
    assert!(
        fixtures.text("new.h5", "adapt --for keras3 -o DIR/new.h5 --force").contains("part of the model")
    );
    let said = fixtures.text("keras2-trained.h5", "adapt --for keras3 -o DIR/hard.h5");
    assert!(said.contains("Could not mend\n  hard_sigmoid"), "{said}");
    assert!(fixtures.0.path().join("hard.h5").exists());
}

#[test]
fn weights_in_another_form_are_not_read_and_not_judged() {
    let fixtures = Fixtures::new();
    let repack = |weights: &str| {
        let mut old =
            zip::ZipArchive::new(std::io::Cursor::new(fixtures.read("keras3-trained.keras"))).unwrap();
        let mut new = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for name in ["metadata.json", "config.json"] {
            new.raw_copy_file(old.by_name(name).unwrap()).unwrap();
        }
        new.start_file(weights, zip::write::SimpleFileOptions::default()).unwrap();
        fixtures.write("other.keras", new.finish().unwrap().into_inner());
    };
    for weights in ["model.weights.npz", "model.weights.json"] {
        repack(weights);
        assert_eq!(fixtures.problems("other.keras", ""), [""; 0]);
        assert!(fixtures.text("other.keras", "check").contains("not read"));
        assert_eq!(fixtures.json("other.keras", "check --for keras3")["ok"], false);
    }
    repack("notes.txt");
    assert_eq!(fixtures.problems("other.keras", ""), ["error keras-damaged"]);
}

/// Replaces one value, at a random depth.
fn scramble(json: &mut Value, random: &mut fastrand::Rng) {
    let mut children: Vec<_> = match json {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    // Most of a configuration is in its few lists and dicts.
    if children.iter().any(|child| child.is_array() || child.is_object()) && random.u8(..4) > 0 {
        children.retain(|child| child.is_array() || child.is_object());
    }
    if let Some(child) = random.choice(children).filter(|_| random.u8(..12) > 0) {
        return scramble(child, random);
    }
    let others =
        json!([null, 0, -1, i64::MAX, true, "Sequential", "GRU", [], {}, [[]], ["left", 9, 9], [0, -1]]);
    *json = random.choice(items(&others)).unwrap().clone();
}

#[test]
fn a_configuration_with_values_of_the_wrong_type_never_panics() {
    let fixtures = Fixtures::new();
    let mut random = fastrand::Rng::with_seed(1);
    for file in ["keras2-nested.h5", "keras2-operations.h5", "keras3-operations.h5", "keras2-every_layer.h5"]
    {
        let good =
            crate::format::open(&fixtures.0.path().join(file), &Default::default()).unwrap().keras.unwrap();
        let mut opened = 0;
        for _ in 0..10 {
            let mut config = good.config.clone();
            let layers = &mut config["config"]["layers"];
            for _ in 0..=items(layers).len() / 4 {
                scramble(layers, &mut random);
            }
            let keras = Keras { config, packaging: Packaging::Hdf5, ..Keras::default() };
            Review::new(&keras, Some(Version::Three));
            fixtures.write("config.json", keras.config.to_string());
            opened += usize::from(fixtures.text("config.json", "layers").contains("output"));
            fixtures.text("config.json", "check");
        }
        assert!(opened > 0, "{file}");
    }
}
