//! Feeds bytes to the parsers, and runs commands on whatever opens. Nothing may panic, hang or
//! exhaust memory.

use std::path::{Path, PathBuf};

use tfscope::command::session::{Request, Show, run_line};
use tfscope::command::{CommandError, Workspace, complete};
use tfscope::graph::Node;

use tfscope::report::{AnyReport, Look, write_report};
use tfscope::{format, names, schema};

/// Takes `bytes` as what `mode` says, and tells whether they were accepted. Files go in `folder`.
pub fn feed(mode: &str, bytes: &[u8], folder: &Path) -> bool {
    let write = |name: &str, bytes: &[u8]| {
        std::fs::write(folder.join(name), bytes).unwrap();
        folder.join(name)
    };
    let alone =
        || opened(format::open_bytes(&folder.join("model"), bytes.to_vec().into(), &Default::default()));
    let open = |path: PathBuf| opened(format::open(&path, &Default::default())).map(inspect);
    let outcome = match mode {
        "names" => grammars(&String::from_utf8_lossy(bytes)),
        "lines" => command_line(&String::from_utf8_lossy(bytes)),
        // A binary or text graph, meta graph or SavedModel, or anything else that one file can be.
        "file" => alone().map(inspect),
        "edit" => alone().map(edit),
        "eval" => alone().map(evaluate),
        // A model against itself with one byte changed, as the first three bytes say.
        "diff" => bytes.split_first_chunk().and_then(|(&[low, high, flip], old)| {
            let mut new = old.to_vec();
            *new.get_mut((usize::from(u16::from_le_bytes([low, high])) * old.len()) >> 16)? ^= flip;
            let mut workspace = opened(format::open(&write("old", old), &Default::default()))?;
            run(&mut workspace, &format!("diff '{}'", write("new", &new).display()))
        }),
        "table" => {
            write("c.data-00000-of-00001", &[1; 4096]);
            open(write("c.index", &table(bytes)))
        }
        "records" => {
            open(write("events.out.tfevents.1", &[record(b"\x1a\x0dbrain.Event:2"), record(bytes)].concat()))
        }
        "tfjs" => {
            write("group1-shard1of1.bin", &[1; 4096]);
            open(write("model.json", bytes))
        }
        // The mark is put back, so that the fuzzer stays in this reader.
        "lite" => {
            let marked =
                [bytes.get(..4).unwrap_or(&[0; 4]), b"TFL3", bytes.get(8..).unwrap_or_default()].concat();
            let path = write("model.tflite", &marked);
            opened(format::open(&path, &Default::default())).map(|mut workspace| {
                for line in [
                    "tensors --non-finite",
                    "eval --random --max-iterations 50 --max-memory 2",
                    "diff :sample",
                    &format!("diff '{}'", path.display()),
                ] {
                    run(&mut workspace, line);
                }
                let stored = workspace.model().unwrap().stored_tensors().take(8).map(|stored| stored.name);
                for name in stored.collect::<Vec<_>>() {
                    run(&mut workspace, &format!("tensor -- '{}'", name.replace('\'', "")));
                }
                inspect(workspace);
            })
        }
        "hdf5" => {
            let marked = [b"\x89HDF\r\n\x1a\n", bytes.get(8..).unwrap_or_default()].concat();
            inspect_keras(&write("model.h5", &marked))
        }
        // The configuration in a `.keras` file. Its length chooses the version that saved it.
        "keras" => {
            let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
            let metadata = format!(r#"{{"keras_version": "{}.0.0"}}"#, 2 + bytes.len() % 2);
            let stored =
                zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
            for (name, content) in [("metadata.json", metadata.as_bytes()), ("config.json", bytes)] {
                archive.start_file(name, stored).unwrap();
                std::io::Write::write_all(&mut archive, content).unwrap();
            }
            inspect_keras(&write("model.keras", archive.finish().unwrap().get_ref()))
        }
        "archive" => open(write("archive", &with_tar_checksums(bytes))),
        "request" => {
            let body = write("body.json", bytes);
            run(&mut served(folder), &format!("eval --request '{}' --max-memory 20", body.display()))
        }
        // A serialized example, or an image or a sound in a file of its own.
        "example" | "media" => {
            let file = write("bytes", bytes);
            let feeds = match mode {
                "example" => ["--feed 'rows=@FILE'", "--signature sequences --feed 'rows=@FILE'"],
                _ => [
                    "--signature pixels --feed 'image=@FILE'",
                    r#"--signature wrapped --feed 'text={"sound":@FILE}'"#,
                ],
            };
            let line = |feed: &str| {
                format!("eval --max-memory 20 {}", feed.replace("FILE", &file.display().to_string()))
            };
            feeds.map(|feed| run(&mut served(folder), &line(feed))).into_iter().flatten().next()
        }
        "npy" => {
            let tensor = tfscope::tensor::npy::load(&write("a.npy", bytes)).ok();
            tensor.map(|tensor| drop(tfscope::tensor::TensorHandle::new(tensor).stats(&Default::default())))
        }
        other => panic!("no mode is called {other}"),
    };
    outcome.is_some()
}

/// The model that `scripts/make_served.py` makes, which is opened once.
fn served(folder: &Path) -> Workspace {
    static OPENED: std::sync::OnceLock<Workspace> = std::sync::OnceLock::new();
    let open = || {
        let path = folder.join("served.tar.gz");
        std::fs::write(&path, include_bytes!("../fixtures/served.tar.gz")).unwrap();
        format::open(&path, &Default::default()).unwrap().into()
    };
    OPENED.get_or_init(open).clone()
}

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

fn run(workspace: &mut Workspace, line: &str) -> Option<()> {
    workspace.is_session = true;
    run_line(workspace, line, &mut Discard).map_err(|error| error.to_string()).ok().map(drop)
}

fn grammars(text: &str) -> Option<()> {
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
    let _ = schema::parse_op_file(text.as_bytes());
    schema::OpBuilder::new("A").attr(text).build().ok().map(|op| drop(schema::summarize_op(&op)))
}

fn command_line(line: &str) -> Option<()> {
    let mut workspace = Workspace::default();
    workspace.open(Path::new(":sample")).unwrap();
    complete(&workspace, line).common_prefix();
    // Lines that could name a file are only completed.
    let letters: String = line.chars().filter(|c| !"'\"\\".contains(*c)).collect();
    let is_output = |word: &str| word.starts_with('-') && !word.starts_with("--") && word.contains('o');
    let names_file =
        ["open", "source", "save", "diff", ">", "feed", "--out"].iter().any(|word| letters.contains(word));
    if names_file || letters.split_whitespace().any(is_output) { None } else { run(&mut workspace, line) }
}

fn opened(outcome: Result<format::Model, format::OpenError>) -> Option<Workspace> {
    outcome.map_err(|error| error.to_string()).ok().map(Workspace::from)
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
        "layers --weights --sort memory",
        "outline",
        "outline --depth 3",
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
            .for_each(|command| _ = run(&mut workspace, &format!("{command} {name}")));
    }
}

fn inspect_keras(path: &Path) -> Option<()> {
    let mut workspace = opened(format::open(path, &Default::default()))?;
    run(&mut workspace, &format!("diff '{}'", path.display()));
    run(
        &mut workspace,
        &format!("adapt --for keras3 --force -o '{}'", path.with_file_name("new.h5").display()),
    );
    inspect(workspace);
    Some(())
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

/// Gives each block that is marked as a tar header its checksum.
fn with_tar_checksums(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for block in bytes.as_chunks_mut::<512>().0.iter_mut().filter(|block| block[257..].starts_with(b"ustar"))
    {
        block[148..156].fill(b' ');
        let sum: u32 = block.iter().copied().map(u32::from).sum();
        block[148..156].copy_from_slice(format!("{sum:07o}\0").as_bytes());
    }
    bytes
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
        let mut handle = Vec::new();
        for value in [file.len(), stored.len().saturating_sub(1)] {
            prost::encoding::encode_varint(value as u64, &mut handle);
        }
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
