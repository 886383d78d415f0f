//! Feeds libFuzzer's bytes to the parsers, and runs commands on whatever opens. Nothing may panic,
//! hang or exhaust memory. `FUZZ_MODE` picks what the bytes are.

#![no_main]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tfscope::command::session::{Request, Show, run_line};
use tfscope::command::{CommandError, Workspace, complete};
use tfscope::graph::Node;
use tfscope::proto::wire;
use tfscope::report::{AnyReport, Look, write_report};
use tfscope::{format, names, schema};

static MODE: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_MODE").expect("FUZZ_MODE is set"));

/// The working folder, which also catches any file that a command writes.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = std::env::temp_dir().join(format!("tfscope-fuzz-{}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    folder
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match MODE.as_str() {
    "names" => grammars(&String::from_utf8_lossy(bytes)),
    "lines" => command_line(&String::from_utf8_lossy(bytes)),
    // A binary or text graph, meta graph or SavedModel, or anything else that one file can be.
    "file" => open_bytes(bytes).into_iter().for_each(inspect),
    "edit" => open_bytes(bytes).into_iter().for_each(edit),
    "eval" => open_bytes(bytes).into_iter().for_each(evaluate),
    "table" => open_files(&[("c.index", &table(bytes)), ("c.data-00000-of-00001", &[1; 4096])]),
    "records" =>
        open_files(&[("events.out.tfevents.1", &[record(b"\x1a\x0dbrain.Event:2"), record(bytes)].concat())]),
    "tfjs" => open_files(&[("model.json", bytes), ("group1-shard1of1.bin", &[1; 4096])]),
    "npy" => drop(
        tfscope::tensor::npy::load(&write("a.npy", bytes))
            .map(|tensor| tfscope::tensor::TensorHandle::new(tensor).stats(&Default::default()))
    ),
    other => panic!("no mode is called {other}"),
});

struct Discard;

impl Show for Discard {
    fn report(&mut self, report: Box<dyn AnyReport>, _: bool) -> Result<(), CommandError> {
        [false, true].into_iter().for_each(|json| {
            write_report(&mut std::io::sink(), &*report, json, false, Look::default()).unwrap()
        });
        Ok(())
    }

    fn request(&mut self, _: &mut Workspace, _: Request) -> Result<bool, CommandError> {
        Ok(false)
    }
}

fn run(workspace: &mut Workspace, line: &str) {
    workspace.is_session = true;
    drop(run_line(workspace, line, &mut Discard).map_err(|error| error.to_string()));
}

fn grammars(text: &str) {
    let _ = (
        names::is_external_input(text),
        names::is_internal_node_name(text),
        names::Input::parse(text),
        names::BodyInput::parse(text),
    );
    let _ = (
        names::Device::parse(text).map(|device| device.to_string()),
        names::DebugNode::parse(text),
        names::CopyNode::parse(text),
    );
    let _ = schema::OpBuilder::new("A").attr("N: int").attr("T: type").input(text).build();
    let _ = schema::OpBuilder::new("A").attr(text).build().map(|op| schema::summarize_op(&op));
    let _ = schema::parse_op_file(text.as_bytes());
}

fn command_line(line: &str) {
    let mut workspace = Workspace::default();
    workspace.open(Path::new(":sample")).unwrap();
    complete(&workspace, line).common_prefix();
    // Lines that could name a file are only completed.
    let letters: String = line.chars().filter(|c| !"'\"\\".contains(*c)).collect();
    if !["open", "source", "save", "diff", ">", "feed", "-o"].iter().any(|word| letters.contains(word))
        && !letters
            .split_whitespace()
            .any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains('o'))
    {
        run(&mut workspace, line);
    }
}

fn open_bytes(bytes: &[u8]) -> Option<Workspace> {
    format::open_bytes(&FOLDER.join("model"), bytes.to_vec().into(), &Default::default())
        .map_err(|error| error.to_string())
        .ok()
        .map(Workspace::from)
}

fn write(name: &str, bytes: &[u8]) -> PathBuf {
    std::fs::write(FOLDER.join(name), bytes).unwrap();
    FOLDER.join(name)
}

fn open_files(files: &[(&str, &[u8])]) {
    let paths: Vec<_> = files.iter().map(|(name, bytes)| write(name, bytes)).collect();
    format::open(&paths[0], &Default::default())
        .map_err(|error| error.to_string())
        .map(Workspace::from)
        .into_iter()
        .for_each(inspect);
}

/// The names of the last few nodes, quoted.
fn last_names(workspace: &Workspace, count: usize) -> Vec<String> {
    let nodes = workspace.graph().unwrap().top().nodes().rev().filter(|node| !node.name().starts_with('-'));
    nodes.take(count).map(Node::full_name).map(|name| format!("'{}'", name.replace('\'', ""))).collect()
}

fn inspect(mut workspace: Workspace) {
    for line in [
        "summary --cost",
        "check",
        "compat",
        "ls",
        "find --long",
        "functions",
        "signatures",
        "variables",
        "tensors",
        "watches",
    ] {
        run(&mut workspace, line);
    }
    for name in last_names(&workspace, 1) {
        ["node", "inputs -rc", "tensor", "trace", "draw"]
            .into_iter()
            .for_each(|command| run(&mut workspace, &format!("{command} {name}")));
    }
}

fn edit(workspace: Workspace) {
    let extract = last_names(&workspace, 1).into_iter().map(|name| format!("extract --outputs {name}"));
    let edits = [
        "rename --prefix p/",
        "strip --defaults --devices --debug --colocation --shapes",
        "check --fix",
        "freeze",
        "export --mermaid",
    ];
    for line in extract.chain(edits.map(String::from)) {
        run(&mut workspace.clone(), &format!("{line}; diff"));
    }
}

fn evaluate(mut workspace: Workspace) {
    run(&mut workspace, "check");
    for name in last_names(&workspace, 2) {
        run(&mut workspace, &format!("eval {name} --random --max-iterations 50 --max-memory 2"));
    }
}

fn masked_crc(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

/// Checksums would stop the fuzzer at the door, so its bytes are framed properly.
fn record(bytes: &[u8]) -> Vec<u8> {
    let length = (bytes.len() as u64).to_le_bytes();
    [&length[..], &masked_crc(&length), bytes, &masked_crc(bytes)].concat()
}

/// A table whose one data block, type byte included, is `bytes`.
fn table(bytes: &[u8]) -> Vec<u8> {
    fn block(file: &mut Vec<u8>, stored: &[u8]) -> Vec<u8> {
        let varint = |value: usize| {
            let mut field = Vec::new();
            wire::put_header(&mut field, 1, value as u64);
            field.split_off(1)
        };
        let handle = [varint(file.len()), varint(stored.len().saturating_sub(1))].concat();
        file.extend([stored, &masked_crc(stored)].concat());
        handle
    }
    const NO_MORE: [u8; 9] = [0, 0, 0, 0, 1, 0, 0, 0, 0];
    let mut file = Vec::new();
    let data = block(&mut file, bytes);
    let mut footer = [
        block(&mut file, &NO_MORE),
        block(&mut file, &[&[0, 1, data.len() as u8, 0xff], &data[..], &NO_MORE].concat()),
    ]
    .concat();
    footer.resize(40, 0);
    [file, footer, 0xdb47_7524_8b80_fb57_u64.to_le_bytes().to_vec()].concat()
}
