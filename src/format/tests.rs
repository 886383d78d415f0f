use std::fs;
use std::io::Write;
use std::path::Path;

use super::checkpoint::tests::Bundle;
use super::readers::events::tests::{event, nested};
use super::*;
use crate::proto::descriptor::{META_GRAPH_DEF, SAVED_MODEL};
use crate::proto::{TensorProto, text};
use crate::tensor::{Tensor, mutations};
use crate::testing;

pub(super) fn binary(source: &str) -> Vec<u8> {
    testing::graph(source).bytes().to_vec().unwrap()
}

pub(super) fn names(model: &Model) -> String {
    model.graph.top().nodes().map(|node| node.name()).collect::<Vec<_>>().join(" ")
}

fn from_bytes(bytes: &[u8]) -> Result<Model, OpenError> {
    open_bytes(Path::new("file"), bytes.to_vec().into(), &OpenOptions::default())
}

pub(super) fn error_of(bytes: &[u8]) -> String {
    from_bytes(bytes).unwrap_err().to_string()
}

fn opened(path: &Path) -> Model {
    open(path, &OpenOptions::default()).unwrap()
}

fn write(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

fn strings(values: &str) -> String {
    let count = values.split("',").count();
    format!(
        "Const() value={{tensor {{ dtype: DT_STRING tensor_shape {{ dim {{ size: {count} }} }} string_val: [{values}] }}}}"
    )
}

/// Like a TensorFlow 2 export: the names of the variables say nothing of their keys.
fn meta_graph() -> String {
    let graph = format!(
        "w = VarHandleOp() dtype=float shape=[]
        w_1 = VarHandleOp() dtype=float shape=[1,2]
        lost = VarHandleOp() dtype=float shape=[5]
        file = Placeholder() dtype=string
        restore = StatefulPartitionedCall(file, w_1, w) Tin=(string,resource,resource) Tout=() f=@load
        def load(prefix: string, first: resource, second: resource) -> () {{
            keys = {}
            slices = {}
            read = RestoreV2(prefix, keys:output:0, slices:output:0) dtypes=(float,float)
            same = Identity(read:tensors:0) T=float
            a = AssignVariableOp(first, same:output:0) dtype=float
            b = AssignVariableOp(second, read:tensors:1) dtype=float
        }}",
        strings("'w', 'w_1'"),
        strings("'2 2 1,1:-', ''"),
    );
    let assets =
        "asset_file_def [{ filename: 'v.txt' tensor_info { name: 'file:0' } }, { filename: '../secret' }]";
    format!("graph_def {{ {} }} saver_def {{ restore_op_name: 'restore' }} {assets}", testing::text(&graph))
}

fn bundle() -> Bundle {
    Bundle::default().add_rows("w", &[[1.0, 2.0], [3.0, 4.0]]).add("w_1", &Tensor::new(5f32).unwrap())
}

fn write_saved_model(folder: &Path) {
    let source = format!("saved_model_schema_version: 1 meta_graphs {{ {} }}", meta_graph());
    write(&folder.join("saved_model.pb"), text::to_binary(source.as_bytes(), &SAVED_MODEL).unwrap().bytes);
    bundle().write(&folder.join("variables/variables"));
}

fn value(model: &Model, node: &str) -> Option<Tensor> {
    model.variable_value(model.graph.find(node).unwrap().id()).map(|value| value.to_tensor().unwrap())
}

#[test]
fn variables_follow_the_restore_op_not_their_names() {
    let folder = tempfile::tempdir().unwrap();
    write_saved_model(folder.path());
    let model = opened(folder.path());
    let bare = model
        .with_graph_def(binary("w = VarHandleOp()\n w_1 = VarHandleOp()\n lost = VarHandleOp()").into())
        .unwrap();
    for model in [&model, &bare] {
        assert_eq!(value(model, "w"), Tensor::new(5f32).ok());
        assert_eq!(value(model, "w_1"), Tensor::new([[3f32, 4.0]]).ok());
        assert_eq!(value(model, "lost"), None);
    }
    assert_eq!(model.nodes_of("w"), [model.graph.find("w_1").unwrap().id()]);
    assert_eq!((model.size().parameters, model.restores().len()), (5, 2));
    let assets: Vec<_> = model.assets().into_iter().map(|asset| (asset.path, asset.node.is_some())).collect();
    assert_eq!(assets, [(Some(folder.path().join("assets/v.txt")), true), (None, false)]);
}

#[test]
fn a_serving_folder_opens_its_highest_version_by_any_of_its_paths() {
    let folder = tempfile::tempdir().unwrap();
    ["9", "10"].iter().for_each(|version| write_saved_model(&folder.path().join(version)));
    crate::unix::symlink(folder.path().join("10/saved_model.pb"), folder.path().join("link")).unwrap();
    for path in ["", "10/saved_model.pb", "10/variables", "10/variables/variables.index", "link"] {
        let model = opened(&folder.path().join(path));
        assert_eq!(model.format.id, "savedmodel", "{path}");
        assert!(model.checkpoint().unwrap().prefix().ends_with("10/variables/variables"), "{path}");
    }
}

#[test]
fn every_path_of_a_checkpoint_pairs_graph_and_variables() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    ["m-5", "m-20"].iter().for_each(|prefix| bundle().write(&at(prefix)));
    write(&at("m-5.meta"), text::to_binary(meta_graph().as_bytes(), &META_GRAPH_DEF).unwrap().bytes);
    assert!(opened(&at("")).checkpoint().unwrap().prefix().ends_with("m-20"));
    write(&at("checkpoint"), "\u{feff}model_checkpoint_path: \"C:\\\\elsewhere\\\\m-5\"\r\n");
    for path in ["", "checkpoint", "m-5", "m-5.index", "m-5.meta", "m-5.data-00000-of-00001"] {
        let model = opened(&at(path));
        assert_eq!(model.checkpoint().unwrap().prefix(), at("m-5"), "{path}");
        assert_eq!((value(&model, "w"), model.warnings.len()), (Tensor::new(5f32).ok(), 0), "{path}");
    }
    write(&at("m-5.index"), "version https://git-lfs.github.com/spec/v1\n");
    assert!(
        matches!(opened(&at("m-5.index")).saved, Saved::Unreadable(error) if error.to_string().contains("Git LFS"))
    );
}

#[test]
fn a_newer_checkpoint_changes_nothing_in_the_open_one() {
    let folder = tempfile::tempdir().unwrap();
    let save = |prefix: &str| {
        bundle().write(&folder.path().join(prefix));
        write(&folder.path().join("checkpoint"), format!("model_checkpoint_path: '{prefix}'"));
    };
    save("m-5");
    let model = opened(folder.path());
    save("m-20");
    model.snapshot.verify_whole().unwrap();
    write(&folder.path().join("m-5.data-00000-of-00001"), "other weights");
    assert!(model.snapshot.verify().is_err());
}

#[test]
fn calls_that_never_end_are_not_followed_forever() {
    let graph = testing::text("restore = f()\n def f() -> () {\n a = f()\n b = f()\n }");
    let model =
        from_bytes(format!("graph_def {{ {graph} }} saver_def {{ restore_op_name: 'restore' }}").as_bytes());
    assert_eq!(model.unwrap().restores(), []);
}

#[test]
fn consts_are_parameters_only_where_no_variables_are() {
    let constants = "
        w = Const() value={tensor { dtype: DT_HALF tensor_shape { dim { size: 6 } } }}
        shape = Const() value={tensor { dtype: DT_INT32 tensor_shape { dim { size: 2 } } }}
        step = VariableV2() dtype=int64 shape=[]";
    let size = |source: &str| Model::from(testing::graph(source)).size();
    assert_eq!(size(constants), Size { parameters: 6, parameter_bytes: 12, bytes: 28, ..Size::default() });
    let variables = "v = VariableV2() dtype=float shape=[3]\n v/Adam = VariableV2() dtype=float shape=[3]";
    assert_eq!(
        size(&format!("{constants}\n{variables}")),
        Size { parameters: 3, parameter_bytes: 12, bytes: 52, ..Size::default() }
    );
}

#[test]
fn wrappings_do_not_change_the_graph() {
    let source = testing::text("a = NoOp()\n b = NoOp()");
    let bytes = binary("a = NoOp()\n b = NoOp()");
    let windows = format!("\u{feff}{}", source.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let json = br#"{"node": [{"name": "a", "op": "NoOp"}, {"name": "b", "op": "NoOp"}]}"#;
    for file in [windows.as_bytes(), &utf16, &gzip(&utf16), &gzip(&bytes), json] {
        assert_eq!(from_bytes(file).unwrap().graph.bytes().to_vec().unwrap(), bytes);
    }
    let cut = from_bytes(&gzip(&bytes)[..15 + bytes.len() / 2]).unwrap();
    assert_eq!((names(&cut), cut.cut), ("a".into(), Some(bytes.len() as u64 / 2)));
}

#[test]
fn a_pipe_is_read_and_an_endless_device_is_not() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&binary("a = NoOp()")).unwrap();
    drop(writer);
    assert_eq!(
        names(&opened(Path::new(&format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&reader))))),
        "a"
    );
    assert!(
        open(Path::new("/dev/zero"), &OpenOptions::default()).unwrap_err().to_string().contains("zero bytes")
    );
}

#[test]
fn look_alikes_are_named() {
    for (bytes, want) in [
        (&b""[..], "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\n<!DOCTYPE html>", "web page"),
        (b"\x08\x08\x12\x01p\x3a\x00", "ONNX"),
        (b"\x1c\0\0\0TFL3", "TFLite model cannot be read"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f\0", "saved_model.cpb"),
        (b"node { calculator: 'X' }", "MediaPipe"),
        (b"# labels\nentry { id: 1 }", "starts with 'entry'"),
        (b"\x0a\x02\x08\x01", "not a TensorFlow graph"),
    ] {
        assert!(error_of(bytes).contains(want), "{}", error_of(bytes));
    }
}

#[test]
fn a_dump_is_read_in_time_order() {
    let folder = tempfile::tempdir().unwrap();
    let device = folder.path().join("_tfdbg_device_,job_a_b,task_0,device_XLA_CPU_0");
    write(&device.join("_tfdbg_graph_hash1_5"), event(&nested(&[4], &binary("s/a_1 = Log()\n b = Neg()"))));
    let summary = vec![1.0, 9.0, 2.0, 1.0, 0.0, 0.0, 0.0, 3.0, f64::INFINITY];
    for (file, tensor) in [
        ("b_0_DebugIdentity_1000", Tensor::new(f32::NAN)),
        ("b_0_DebugIdentity_2000", Tensor::new(2f32)),
        ("s/a_1_0_DebugNumericSummary_900", Tensor::new(summary)),
    ] {
        let proto = prost::Message::encode_to_vec(&TensorProto::from(&tensor.unwrap()));
        write(&device.join(file), event(&nested(&[5, 1, 8], &proto)));
    }
    let model = opened(&device.join("b_0_DebugIdentity_1000"));
    assert_eq!(model.dumps[0].device, "/job:a_b/task:0/device:XLA_CPU:0");
    let mut workspace = model.into();
    let want = "0.000 ms  s/a_1:0:DebugNumericSummary  Log  double [9]  72 B  2 NaN, 4 inf\n0.100 ms  b:0 ";
    assert!(testing::run(&mut workspace, "lt -f has_inf_or_nan").starts_with(want));
    assert!(testing::run(&mut workspace, "pt b -n 1").ends_with("\n2.0\n"));
    assert!(testing::run(&mut workspace, "watches").contains("2 dumps"));
}

#[test]
fn damaged_meta_graphs_never_panic() {
    let bytes = text::to_binary(meta_graph().as_bytes(), &META_GRAPH_DEF).unwrap().bytes;
    let models = mutations(&bytes, 2000).filter_map(|bytes| from_bytes(&bytes).ok());
    assert!(
        models
            .filter(|model| model.size().bytes > 0 && model.restores().len() + model.assets().len() > 2)
            .count()
            > 100
    );
}

#[test]
fn a_checkpoint_file_never_leads_out_of_its_folder() {
    let root = tempfile::tempdir().unwrap();
    bundle().write(&root.path().join("run"));
    fs::copy(root.path().join("run.index"), root.path().join("run-00000-of-00001")).unwrap();
    for stated in ["../run", ".", "x/", root.path().join("run").to_str().unwrap()] {
        let file = root.path().join("run/checkpoint");
        write(&file, format!("model_checkpoint_path: '{stated}'"));
        let error = open(&file, &OpenOptions::default()).unwrap_err().to_string();
        assert!(error.ends_with("whose files are not beside it"), "{stated}: {error}");
    }
}
