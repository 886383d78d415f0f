use std::io::Write;

use super::*;
use crate::format::tests::{binary, error_of, names};
use crate::format::{self, open_bytes};
use crate::tensor::mutations;

/// `body` inside fields with these numbers, outermost first.
pub(in crate::format) fn nested(path: &[u32], body: &[u8]) -> Vec<u8> {
    path.iter().rfold(body.to_vec(), |body, &number| {
        let mut field = Vec::new();
        wire::put_bytes(&mut field, number, &body);
        field
    })
}

/// An Event with a time and this field.
pub(in crate::format) fn event(field: &[u8]) -> Vec<u8> {
    [&[9, 0, 0, 0, 0, 0, 0, 0, 0], field].concat()
}

fn record(event: &[u8]) -> Vec<u8> {
    let sealed = |bytes: &[u8]| [bytes, &checksum::masked(bytes).to_le_bytes()].concat();
    [sealed(&(event.len() as u64).to_le_bytes()), sealed(event)].concat()
}

fn graph(name: &str) -> Vec<u8> {
    event(&nested(&[4], &binary(&format!("{name} = NoOp()"))))
}

fn function_trace() -> Vec<u8> {
    let value = [
        nested(&[1], b"step"),
        nested(&[8, 8, 4, 2], &binary("traced = NoOp()")),
        nested(&[9, 1, 1], b"graph_run_metadata_graph"),
    ];
    event(&nested(&[5, 1], &value.concat()))
}

fn log() -> Vec<u8> {
    [event(&nested(&[3], b"brain.Event:2")), graph("old"), graph("new"), function_trace()]
        .map(|event| record(&event))
        .concat()
}

fn opened(bytes: Vec<u8>, graph: Option<usize>) -> Result<Model, OpenError> {
    open_bytes(Path::new("log"), bytes.into(), &OpenOptions { graph, ..OpenOptions::default() })
}

#[test]
fn the_newest_whole_graph_is_the_default() {
    let model = opened(log(), None).unwrap();
    assert_eq!((names(&model), model.graph_index, model.from_runtime), ("new".into(), 1, false));
    assert_eq!(model.graphs, ["graph", "graph", "tf.function trace 'step'"]);
    let traced = opened(log(), Some(3)).unwrap();
    assert_eq!((names(&traced), traced.from_runtime), ("traced".into(), true));
    assert!(opened(log(), Some(4)).unwrap_err().to_string().contains("--graph 3  tf.function trace"));
}

#[test]
fn records_before_a_cut_or_damage_stay_readable() {
    let tail = record(&graph("late"));
    for (tail, want) in [(&tail[..5], "truncated"), (&tail[..20], "truncated"), (&[7; 40], "corrupted")] {
        let model = opened([&log(), tail].concat(), None).unwrap();
        assert_eq!(names(&model), "new");
        assert!(model.warnings[0].to_string().contains(&format!("{want} record at {}", log().len())));
    }
    let mut flipped = tail.clone();
    flipped[28] ^= 1;
    assert!(error_of(&flipped).contains("checksum does not match"));
    assert!(error_of(&record(&event(&[]))).contains("no graph is among its 1 event"));
    assert!(error_of(&record(&nested(&[1], b""))).contains("TFRecord"));
}

#[test]
fn a_log_may_grow_while_it_is_open() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("train")).unwrap();
    let mut file = std::fs::File::create(folder.path().join("train/events.out.tfevents.1.host")).unwrap();
    file.write_all(&log()).unwrap();
    let model = format::open(folder.path(), &OpenOptions::default()).unwrap();
    file.write_all(&log()).unwrap();
    assert_eq!(model.graph.bytes().to_vec().unwrap(), binary("new = NoOp()"));
}

#[test]
fn damaged_logs_never_panic() {
    let resealed = mutations(&function_trace(), 1000).map(|event| record(&event));
    let opened =
        resealed.chain(mutations(&log(), 1000)).filter(|bytes| opened(bytes.clone(), None).is_ok()).count();
    assert!((100..1900).contains(&opened), "{opened}");
}
