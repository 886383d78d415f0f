//! Names the files that people take for models, and says what to do next.

use memchr::memmem;

use super::sniff;
use crate::proto::wire;
use crate::source::{Span, Window};

pub(super) const LFS_POINTER: &str =
    "this is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`";
const UNPACK: &str = "unpack it, and open what is inside";

/// How the names of such files end. In a folder they are worth trying, if only to say what they are.
pub(super) const ENDINGS: &[&str] = &[".onnx"];

/// An offset, the bytes there, what they mark, and what to do.
const MAGICS: &[(usize, &[u8], &str, &str)] = &[
    (
        0,
        b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f",
        "a chunked SavedModel (saved_model.cpb), which is not supported",
        "export it again without experimental_image_format",
    ),
    (0, b"\x93NUMPY", "a numpy array", "it can be fed to a model with `eval --feed`"),
    (0, b"GGUF", "a GGUF model", "it holds no TensorFlow graph"),
    (8, b"{\"", "a safetensors file", "it holds weights and no TensorFlow graph"),
    (257, b"ustar", "a tar archive inside another", UNPACK),
    (0, b"BZh", "a bzip2 file", UNPACK),
    (0, b"\xfd7zXZ", "an xz file", UNPACK),
    (0, b"\x28\xb5\x2f\xfd", "a Zstandard file", UNPACK),
    (0, b"7z\xbc\xaf", "a 7-Zip archive", UNPACK),
    (0, b"\x1f\x8b\x08", "gzip inside gzip", UNPACK),
    (0, b"\x80\x02", "a Python pickle, such as PyTorch saves", "it holds no TensorFlow graph"),
    (0, b"\x80\x04\x95", "a Python pickle", "it holds no TensorFlow graph"),
];

/// Words in text, what they mark, and what to do.
const TEXTS: &[(&str, &str, &str)] = &[
    (
        "\"modelTopology\"",
        "a TensorFlow.js model with other text before it",
        "remove all that is outside its braces",
    ),
    (
        "\"weightsManifest\"",
        "a TensorFlow.js model with other text before it",
        "remove all that is outside its braces",
    ),
    (
        "num_classes:",
        "an Object Detection pipeline config",
        "open the checkpoint or SavedModel that goes with it",
    ),
    ("item {", "an Object Detection label map", "open the frozen graph or SavedModel that goes with it"),
    ("bottom:", "a Caffe network", "it holds no TensorFlow graph"),
    ("model_config_list", "a TensorFlow Serving config", "open the folder that its base_path names"),
    (
        "max_batch_size:",
        "a Triton model config",
        "open the model.savedmodel or model.graphdef in a version folder",
    ),
    ("input_arg {", "a list of op definitions", "pass it with --ops when opening a model"),
];

fn named(what: &str, next: &str) -> String {
    format!("this is {what}; {next}")
}

fn has(bytes: &[u8], word: &str) -> bool {
    memmem::find(bytes, word.as_bytes()).is_some()
}

/// What these bytes are, if they are something known that is not a model.
pub(super) fn of_span(bytes: &Span) -> Option<String> {
    const HEAD: u64 = 8 << 10;
    let head = bytes.slice(0..HEAD).to_vec().ok()?;
    let starts = |at: usize, magic: &[u8]| head.get(at..).is_some_and(|rest| rest.starts_with(magic));
    if head.is_empty() {
        Some("the file is empty; the download or export that wrote it may have failed".into())
    } else if sniff::is_lfs_pointer(bytes) {
        Some(LFS_POINTER.into())
    } else if sniff::is_text(&head) {
        of_text(&sniff::text_head(bytes).ok()?)
    } else if starts(0, sniff::ZIP) {
        of_zip(bytes).or_else(|| Some(named("a zip archive inside another", UNPACK)))
    } else if let Some((.., what, next)) = MAGICS.iter().find(|known| starts(known.0, known.1)) {
        Some(named(what, next))
    } else {
        of_protobuf(bytes, &head)
    }
}

/// What this text is, if it is something known that is not a model.
fn of_text(text: &[u8]) -> Option<String> {
    let start = text[..text.len().min(1024)].trim_ascii_start().to_ascii_lowercase();
    if start.starts_with(b"<")
        && ["<!doctype html", "<html", "<head", "<body"].iter().any(|tag| has(&start, tag))
    {
        return Some(named("a saved web page (HTML)", "download the file again from its raw or direct link"));
    }
    if start.starts_with(b"<") {
        return Some(named(
            "XML, such as a server's error page or an OpenVINO model",
            "it holds no TensorFlow graph",
        ));
    }
    let known = mediapipe(text)
        .or_else(|| TEXTS.iter().find(|known| has(text, known.0)).map(|known| named(known.1, known.2)));
    known.or_else(|| match sniff::first_line(text) {
        None => Some("the file is empty but for spaces and comments".into()),
        Some((word @ [_, ..], [b':' | b'{', ..])) => {
            let word = String::from_utf8_lossy(word);
            Some(format!(
                "this text is not a graph: it starts with '{word:.40}', where a GraphDef has 'node'"
            ))
        }
        Some(_) => None,
    })
}

pub(super) fn mediapipe(text: &[u8]) -> Option<String> {
    has(text, "calculator:")
        .then(|| named("a MediaPipe graph", "its nodes are calculators, not TensorFlow ops"))
}

/// What a zip archive is, if it is one that is known to hold no model.
pub(super) fn of_zip(bytes: &Span) -> Option<String> {
    // It starts with its first member's name, and lists them all at its end.
    let first = bytes.slice(0..128).to_vec().ok()?;
    let listing = &bytes.slice(bytes.len().saturating_sub(64 << 10)..u64::MAX).to_vec().ok()?;
    if has(listing, "data.pkl") {
        Some(named("a PyTorch zip archive", "it holds no TensorFlow graph"))
    } else {
        has(&first, ".npy")
            .then(|| named("a numpy zip archive (.npz)", "it can be fed to a model with `eval --feeds`"))
    }
}

/// Whether binary data was once read as text, which replaced its high bytes.
pub(super) fn mangled(head: &[u8]) -> Option<String> {
    let is_mangled = memmem::find_iter(head, "\u{fffd}").count() >= 3
        && head.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty()).count() <= 1;
    is_mangled.then(|| {
        named(
            "a binary file that was damaged by being saved as UTF-8 text",
            "copy it again from its source, as binary",
        )
    })
}

fn of_protobuf(bytes: &Span, head: &[u8]) -> Option<String> {
    // ONNX starts with its version, and the others with a list of messages.
    const FIRST_FIELD: u32 = 1;
    const ONNX_GRAPH: u32 = 7;
    if let Some(what) = mangled(head) {
        return Some(what);
    }
    let fields = sniff::first_fields(&mut Window::new(bytes), 0..bytes.len());
    let has_message = |number| fields.iter().any(|field| field.delimited() == number);
    let starts_with_number = fields
        .first()
        .is_some_and(|field| field.number == FIRST_FIELD && field.wire_type == wire::WireType::Varint);
    if has(head, "_tf_keras_") && has_message(FIRST_FIELD) {
        Some(named("the Keras metadata of a SavedModel", "open the folder that holds it"))
    } else if starts_with_number && has_message(ONNX_GRAPH) {
        Some(named(
            "an ONNX model",
            "open the TensorFlow model that it was converted from, or use an ONNX viewer",
        ))
    } else if has_message(FIRST_FIELD) && has(head, ".py") && !fields.iter().any(|field| field.is_cut) {
        Some(named("a SavedModel's debug info", "open the SavedModel's folder, and use `trace`"))
    } else if head.iter().all(|&byte| byte == 0) {
        Some(
            "the file starts with nothing but zero bytes; the copy or download that wrote it may have failed"
                .into(),
        )
    } else if head.starts_with(b"\x08\x01\x12") && fields.last()?.is_cut {
        Some(format!("this SavedModel is cut short at byte {}, before its first node", bytes.len()))
    } else if head.iter().skip(1).step_by(2).all(|&byte| byte == 0) && head.len() > 8 {
        Some(named("UTF-16 text with no byte-order mark", "save it as UTF-8"))
    } else {
        None
    }
}
