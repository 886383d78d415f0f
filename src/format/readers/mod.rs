//! A file for each format, and the table that says in which order they are asked.

pub(super) mod checkpoint;
pub(super) mod dump;
pub(super) mod events;
mod keras;
mod lite;
pub(super) mod protobuf;
mod reader;
mod tfjs;

use reader::Reader;

use super::unpack::Input;
use super::{Model, OpenError, OpenOptions, folder, look_alike, sniff};

/// The first that recognises a file reads it. Nearly anything passes for binary protobuf, so that is last.
pub(super) static READERS: &[Reader] = &[
    lite::READER,
    events::READER,
    keras::ARCHIVE_READER,
    keras::HDF5_READER,
    keras::JSON_READER,
    tfjs::READER,
    protobuf::TEXT_READER,
    dump::GRAPH_READER,
    protobuf::BINARY_READER,
];

pub(super) fn recognise(input: &Input) -> Option<&'static Reader> {
    if sniff::is_lfs_pointer(&input.bytes) {
        return None;
    }
    READERS.iter().find(|reader| (reader.recognises)(input))
}

/// The model in a file, without what lies beside it.
pub(super) fn read(input: &Input, options: &OpenOptions) -> Result<Model, OpenError> {
    let Some(reader) = recognise(input) else {
        let unknown = || {
            "this is not a TensorFlow graph, SavedModel, checkpoint, event file, TFLite or Keras model".into()
        };
        return Err(input.refuse(look_alike::of_span(&input.bytes).unwrap_or_else(unknown)));
    };
    let mut model = (reader.read)(input, options)?;
    model.path = input.file.into();
    model.file = input.file.into();
    // A log ends anywhere, and warns of that itself.
    if !model.format.is_log {
        model.cut = model.cut.or(input.is_cut.then_some(input.bytes.len()));
        model.is_misnamed_graph =
            model.meta.is_none() && folder::SAVED_MODEL_NAMES.contains(&folder::name(input.file));
        model.misencoding = model.meta.as_ref().and_then(|_| misencoding(input, model.is_text));
    }
    Ok(model)
}

/// Loaders go by the name of a SavedModel's file, and undo nothing.
fn misencoding(input: &Input, is_text: bool) -> Option<&'static str> {
    match folder::name(input.file) {
        "saved_model.pb" | "saved_model.pbtxt" if input.was_gzipped => Some("is gzipped"),
        "saved_model.pb" if is_text => Some("holds text, where its name says binary"),
        "saved_model.pbtxt" if !is_text => Some("does not hold the text format, as its name says"),
        "saved_model.pbtxt" if crate::source::text::has_byte_order_mark(&input.head) => {
            Some("starts with a byte-order mark")
        }
        _ => None,
    }
}
