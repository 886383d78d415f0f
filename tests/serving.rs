//! What a served model is sent, on the model that `scripts/make_served.py` makes.

use std::path::PathBuf;

use base64::Engine;
use serde_json::{Value, json};
use tfscope::command::{Invocation, Workspace};
use tfscope::report::{Look, write_report};

struct Served {
    folder: tempfile::TempDir,
    workspace: Workspace,
}

impl Served {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let packed = flate2::read::GzDecoder::new(&include_bytes!("fixtures/served.tar.gz")[..]);
        for mut entry in tar::Archive::new(packed).entries().unwrap().map(Result::unwrap) {
            let path = folder.path().join(entry.path().unwrap());
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::io::copy(&mut entry, &mut std::fs::File::create(path).unwrap()).unwrap();
        }
        let mut workspace = Workspace::default();
        workspace.open(&folder.path().join("served")).unwrap();
        Self { folder, workspace }
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.folder.path().join(name), content).unwrap();
        self.folder.path().join(name)
    }

    /// What a command prints, or its error, and whether it has findings. `~` stands for the folder.
    fn outcome(&self, line: &str) -> (String, bool) {
        let folder = self.folder.path().display().to_string();
        let words: Vec<_> =
            shlex::split(line).unwrap().iter().map(|word| word.replace('~', &folder)).collect();
        let invocation = Invocation::parse(&words).unwrap();
        let is_json = invocation.json;
        let mut out = Vec::new();
        match invocation.run(&mut self.workspace.clone()) {
            Ok(report) => {
                write_report(&mut out, &*report, is_json, false, Look::default()).unwrap();
                (String::from_utf8(out).unwrap().replace(&folder, "~"), report.findings())
            }
            Err(error) => (format!("error: {error}").replace(&folder, "~"), false),
        }
    }

    #[track_caller]
    fn says(&self, line: &str, part: &str) {
        let (text, _) = self.outcome(line);
        assert!(text.contains(part), "{line}:\n{text}");
    }

    fn json(&self, line: &str) -> Value {
        let (text, _) = self.outcome(&format!("{line} --json"));
        serde_json::from_str(&text).unwrap_or_else(|_| panic!("{line}: {text}"))
    }

    /// The values of each result of `eval`.
    fn eval(&self, options: &str) -> Value {
        let report = self.json(&format!("eval {options}"));
        let results = report["results"].as_array().unwrap().iter();
        results.map(|result| (result["name"].as_str().unwrap(), result["values"].clone())).collect()
    }

    fn post(&self, body: &Value) -> Value {
        self.write("body.json", body.to_string());
        self.eval("--request ~/body.json")
    }
}

/// A BMP file of one row, from its pixels' red, green and blue.
fn bmp(pixels: &[[u8; 3]]) -> Vec<u8> {
    let numbers = [0, 0, 54, 40, pixels.len() as u32, 1, 1 | 24 << 16, 0, 0, 0, 0, 0, 0];
    let row = pixels.iter().flat_map(|&[red, green, blue]| [blue, green, red]).chain([0; 3]);
    b"BM".iter().copied().chain(numbers.into_iter().flat_map(u32::to_le_bytes)).chain(row).collect()
}

#[test]
fn signatures_say_what_strings_hold() {
    let served = Served::new();
    let all = served.json("signatures");
    let features = &all["serving_default"]["holds"]["rows"]["features"];
    assert_eq!(
        features[3],
        json!({"name": "visits", "dtype": "int64", "shape": [2], "is_list": false, "required": false,
               "default": [0, 7], "holds": null})
    );
    assert_eq!(
        (&features[0]["required"], &features[1]["holds"]["first"]),
        (&json!(true), &json!(["red", "teal"]))
    );
    assert_eq!(all["images"]["holds"], json!({"files": {"kind": "file", "types": ["PNG"]}}));
    assert_eq!(all["pair"]["holds"], json!({}));
    for part in
        ["web-safe base64 of a tf.Example", "a WAV file", "a tf.SequenceExample", "of 5: the, cat, sat"]
    {
        served.says("signatures", part);
    }
    served.says("summary", "rows holds a tf.Example");
}

#[test]
fn every_signature_takes_the_request_that_is_printed_for_it() {
    let served = Served::new();
    let answer = |key| served.post(&served.json(&format!("request --signature {key}")));
    assert_eq!(answer("serving_default"), json!({"age": [0.5], "colour": [10], "visits": [[1, 1]]}));
    assert_eq!(answer("sequences"), json!({"clicks": [[1]]}));
    // Only an image of 32 by 32 gets through.
    assert_eq!(answer("images"), json!({"brightness": [128.0]}));
    assert_eq!(answer("wrapped"), json!({"rate": 16000}));
    assert_eq!(answer("text"), json!({"ids": [1, 2, 3]}));
    // This table's entries are in the checkpoint.
    assert_eq!(answer("saved"), json!({"found": [[1.0, 2.0]]}));
    assert_eq!(served.eval("--signature images --random"), json!({"brightness": [128.0]}));
}

#[test]
fn the_curl_line_is_what_a_shell_needs() {
    let served = Served::new();
    let (line, _) = served.outcome(r#"request --signature text --feed "text=it's $HOME""#);
    let words = shlex::split(&line).unwrap();
    assert_eq!(words[..3], ["curl", "http://localhost:8501/v1/models/served:predict", "-d"]);
    assert_eq!(words[3], r#"{"signature_name":"text","inputs":{"text":["it's $HOME"]}}"#);
    served.says("request --signature wrapped", "tfscope request ~/served --json --signature=wrapped | curl");
    let body = served.json("request --signature pair --feed a=[[1,2],[3,4]]");
    assert_eq!(body["inputs"]["b"], json!([[0.5, 0.5], [0.5, 0.5]]));
    served.says("request --signature pair --feed a=nan", "JSON has no numbers for");
    let (text, is_refused) = served.outcome(r#"request --feed 'rows={"colour":"red"}'"#);
    assert!(is_refused && text.contains("'age' is required"), "{text}");
}

#[test]
fn bodies_come_in_rows_columns_and_examples() {
    let served = Served::new();
    let sum = json!({"sum": [[4.0, 6.0]]});
    assert_eq!(
        served.post(&json!({"signature_name": "pair", "instances": [{"a": [1, 2], "b": [3, 4]}]})),
        sum
    );
    assert_eq!(
        served.post(&json!({"signature_name": "pair", "inputs": {"a": [[1, 2]], "b": [[3, 4]]}})),
        sum
    );
    let cat = json!({"ids": [2]});
    assert_eq!(served.post(&json!({"signature_name": "text", "instances": [{"b64": "Y2F0"}]})), cat);
    assert_eq!(served.post(&json!({"signature_name": "text", "inputs": ["cat"]})), cat);
    let answer = served.post(&json!({"context": {"age": 3}, "examples": [{"colour": "teal"}, {"age": 4}]}));
    assert_eq!((&answer["age"], &answer["colour"]), (&json!([3.0, 4.0]), &json!([20, -1])));
    served.write("body.json", r#"{"inputs": {"a": [[NaN, 1]], "b": [[0, -Infinity]]}}"#);
    assert_eq!(served.eval("--signature pair --request ~/body.json"), json!({"sum": [["NaN", "-inf"]]}));
}

#[test]
fn a_body_that_serving_would_refuse_is_refused() {
    let served = Served::new();
    for (body, reason) in [
        ("{'inputs': 1}", "it is not JSON: key must be a string at line 1 column 2"),
        (r#"{"inputs": 1, "instances": [1]}"#, "exactly one of"),
        (r#"{"instances": []}"#, "not empty"),
        (r#"{"instances": [[1, 2]]}"#, "it must name its inputs"),
        (r#"{"instances": [{"a": [1, 2], "b": [1, 2]}, {"a": [1, 2]}]}"#, "in instance 1, it gives a, but"),
        (r#"{"inputs": {"a": [["1", 2]], "b": [[1, 2]]}}"#, "for 'a', expected float values"),
        (r#"{"inputs": {"a": 1, "b": [[1, 2]]}}"#, "but got values of shape []"),
        (r#"{"signature_name": "text", "inputs": []}"#, "it calls 'text', not 'pair'"),
    ] {
        served.write("body.json", body);
        served.says("eval --signature pair --request ~/body.json", "error: ~/body.json: ");
        served.says("eval --signature pair --request ~/body.json", reason);
    }
}

#[test]
fn examples_and_files_are_fed() {
    let served = Served::new();
    let rows = r#"[{"age": 31, "visits": [1, -2]}, {"age": 0.5, "colour": "teal"}]"#;
    let expected = json!({"age": [31.0, 0.5], "colour": [-1, 20], "visits": [[1, -2], [0, 7]]});
    assert_eq!(served.eval(&format!("--feed 'rows={rows}'")), expected);
    served.write("rows.json", rows);
    assert_eq!(served.eval("--feed rows=@~/rows.json"), expected);
    assert_eq!(
        served.eval(r#"--signature sequences --feed 'rows={"clicks":[4,5]}'"#),
        json!({"clicks": [[4, 5]]})
    );
    served.says(r#"eval --feed 'rows={"agee":1}'"#, "did you mean 'age'?");
    served.says(
        r#"eval --feed 'rows={"age":1,"visits":[1.5]}'"#,
        "in the feature 'visits', expected whole numbers",
    );
    served.says("eval --feed rows=~/none", "there is no file ~/none");

    let body = served.json("request --signature images");
    let png = base64::prelude::BASE64_STANDARD.decode(body["inputs"]["files"][0]["b64"].as_str().unwrap());
    served.write("a.png", png.unwrap());
    assert_eq!(served.eval("--signature images --feed files=~/a.png"), json!({"brightness": [128.0]}));
    assert_eq!(served.eval("--signature images --feed files=[@~/a.png,@~/a.png]")["brightness"][1], 128.0);
    served.write("note", "cat on");
    assert_eq!(served.eval("--signature text --feed text=@~/note"), json!({"ids": [2, 4]}));
    assert_eq!(served.eval(r#"--signature text --feed "text='@~/note'""#), json!({"ids": [-1]}));
}

#[test]
fn an_image_is_fitted_to_an_input_of_pixels() {
    let served = Served::new();
    served.write("two.bmp", bmp(&[[255, 0, 0], [0, 0, 255]]));
    served.write("four.bmp", bmp(&[[10, 0, 0], [20, 0, 0], [0, 0, 0], [0, 100, 0]]));
    let pixels = |options| served.eval(&format!("--signature pixels --feed {options}"))["same"][0][0].clone();
    assert_eq!(pixels("image=~/two.bmp --pixels -1..1"), json!([[1.0, -1.0, -1.0], [-1.0, -1.0, 1.0]]));
    assert_eq!(pixels("image=~/four.bmp"), json!([[15.0, 0.0, 0.0], [0.0, 50.0, 0.0]]));
    served.says("eval --signature pixels --feed image=~/four.bmp", "resized to 2x1");
    served.says("eval --signature pair --feed a=~/two.bmp", "is not the shape of an image");
}

#[test]
fn expected_results_are_a_gate() {
    let served = Served::new();
    let run = |options| served.outcome(&format!("eval --signature pair --feed a=100 {options}"));
    run("--feed b=0 -o ~/good.npz");
    assert!(!run("--feed b=0.05 --expect ~/good.npz").1);
    let (text, has_failed) = run("--feed b=[[0,1]] --expect ~/good.npz");
    assert!(has_failed && text.contains("1 of 2 values off; the worst, at [0,1], is 101 for 100"), "{text}");
    assert!(run("--feed b=1 --expect ~/good.npz --atol 1").0.contains("is as expected"));
    run("--feed b=0 -o ~/good.npy");
    assert!(run("--feed b=1 --expect ~/good.npy").1);
    served.says("eval --random --expect ~/good.npy", "holds one tensor, not 3");
}

/// tf.Transform's models are like this.
#[test]
fn a_table_that_a_function_makes_is_filled() {
    let constant = |name: &str, value: &str| {
        format!(
            "node {{ name: '{name}' op: 'Const' attr {{ key: 'dtype' value {{ type: DT_STRING }} }}
               attr {{ key: 'value' value {{ tensor {{ dtype: DT_STRING tensor_shape {{ dim {{ size: 1 }} }}
                 string_val: '{value}' }} }} }} }}"
        )
    };
    let strings = |names: [&str; 2]| {
        names.map(|name| format!("attr {{ key: '{name}' value {{ type: DT_STRING }} }}")).concat()
    };
    let graph = [
        constant("key", "cat"),
        constant("value", "chat"),
        "node { name: 'table' op: 'make' }".into(),
        format!(
            "node {{ name: 'init_all_tables' op: 'InitializeTableV2' input: ['table', 'key', 'value'] {} }}
             node {{ name: 'found' op: 'LookupTableFindV2' input: ['table', 'key', 'key'] {} }}
             library {{ function {{ signature {{ name: 'make' output_arg {{ name: 'made' type: DT_RESOURCE }} }}
               node_def {{ name: 'words' op: 'HashTableV2' {} }}
               ret {{ key: 'made' value: 'words:table_handle:0' }} }} }}",
            strings(["Tkey", "Tval"]),
            strings(["Tin", "Tout"]),
            strings(["key_dtype", "value_dtype"]),
        ),
    ];
    let mut served = Served::new();
    let path = served.write("graph.pbtxt", graph.concat());
    served.workspace.open(&path).unwrap();
    assert_eq!(served.eval("found"), json!({"found": ["chat"]}));
}
