//! GraphDef, MetaGraphDef and SavedModel files, binary and text.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::reader::Reader;
use crate::format::sniff::{self, first_fields};
use crate::format::unpack::Input;
use crate::format::{Container, Format, Model, OpenError, OpenOptions, container, folder, look_alike};
use crate::graph::{Definitions, Graph, IndexError};
use crate::proto::descriptor::{GRAPH_DEF, META_GRAPH_DEF, MessageType, SAVED_MODEL};
use crate::proto::field::{graph_def, meta_graph_def, node_def, saved_model};
use crate::proto::text::{self, ParseError};
use crate::proto::wire::{self, WireType};
use crate::source::{Span, Window};

pub(super) const GRAPH_TEXT_FORMAT: Format =
    Format { id: "graphdef-text", label: "GraphDef (text)", ..Format::GRAPH_DEF };
const META_GRAPH_FORMAT: Format =
    Format { id: "metagraph", label: "MetaGraph", has_optional_checkpoint: true, ..Format::GRAPH_DEF };
const SAVED_MODEL_FORMAT: Format =
    Format { id: "savedmodel", label: "SavedModel", is_servable: true, ..Format::GRAPH_DEF };

pub(super) const TEXT_READER: Reader =
    Reader { endings: &[".pbtxt"], ..Reader::new(|input| text_message(input).is_some(), read_text) };

pub(super) const BINARY_READER: Reader = Reader {
    endings: &[".pb", ".meta", ".graphdef"],
    main_names: &folder::SAVED_MODEL_NAMES,
    main_file_for: saved_model_beside,
    ..Reader::new(|input| input.text_start.is_none() && binary_message(&input.bytes).is_some(), read_binary)
};

fn saved_model_beside(file: &Path) -> Option<PathBuf> {
    let is_part = matches!(folder::name(file), "tfhub_module.pb" | "fingerprint.pb");
    is_part.then(|| folder::saved_model_in(folder::parent(file)))?
}

/// The message that text holds, going by its first field.
fn text_message(input: &Input) -> Option<&'static MessageType> {
    let start = input.text_start.as_ref()?;
    [&GRAPH_DEF, &META_GRAPH_DEF, &SAVED_MODEL].into_iter().find(|message| sniff::starts_as(start, message))
}

/// The message that binary data holds. Nearly anything parses as any message, so this looks for nodes.
fn binary_message(bytes: &Span) -> Option<&'static MessageType> {
    let window = &mut Window::new(bytes);
    let all = 0..bytes.len();
    if has_nodes(window, all.clone()) {
        Some(&GRAPH_DEF)
    } else if has_graph(window, all.clone()) {
        Some(&META_GRAPH_DEF)
    } else if any_field(window, all.clone(), saved_model::META_GRAPHS, has_graph) {
        Some(&SAVED_MODEL)
    } else {
        let fields = first_fields(window, all);
        let has_only_library = fields.iter().all(|field| {
            matches!(field.delimited(), graph_def::LIBRARY | graph_def::VERSIONS) && !field.is_cut
        });
        (has_only_library && fields.iter().any(|field| field.number == graph_def::VERSIONS))
            .then_some(&GRAPH_DEF)
    }
}

fn any_field(
    window: &mut Window,
    mut rest: Range<u64>,
    number: u32,
    test: impl Fn(&mut Window, Range<u64>) -> bool,
) -> bool {
    for _ in 0..16 {
        match wire::next_or_cut(window, &mut rest) {
            Ok(Some(field)) if field.delimited() == number && test(window, field.body.clone()) => {
                return true;
            }
            Ok(Some(_)) => {}
            _ => break,
        }
    }
    false
}

fn has_graph(window: &mut Window, meta_graph: Range<u64>) -> bool {
    any_field(window, meta_graph, meta_graph_def::GRAPH_DEF, has_nodes)
}

fn has_nodes(window: &mut Window, graph: Range<u64>) -> bool {
    any_field(window, graph, graph_def::NODE, |window, node| {
        let fields = first_fields(window, node);
        let is_word = |bytes: &[u8]| !bytes.is_empty() && !bytes.iter().any(u8::is_ascii_control);
        fields.iter().all(|field| {
            field.number > node_def::EXPERIMENTAL_TYPE || field.wire_type == WireType::LengthDelimited
        }) && fields.iter().any(|field| {
            field.number == node_def::OP
                && field.body.end - field.body.start < 4096
                && window.bytes(field.body.clone()).is_ok_and(is_word)
        })
    })
}

fn read_text(input: &Input, options: &OpenOptions) -> Result<Model, OpenError> {
    let message = text_message(input).unwrap_or(&GRAPH_DEF);
    let source = input.text()?;
    options.task.begin("parsing", source.len());
    let parsed = text::read(&source, message, &options.task).map_err(|error| match error {
        ParseError::Read(error) => error.into(),
        ParseError::Cancelled(cancelled) => cancelled.into(),
        // MediaPipe's graphs start with `node` too.
        ParseError::Text(error) => match input.text_start.as_deref().and_then(look_alike::mediapipe) {
            Some(what) => input.refuse(what),
            None => OpenError::Text { path: input.file.into(), error: error.into() },
        },
    })?;
    options.task.begin("opening", 0);
    let model = index(input.file, message, parsed.bytes, options)?;
    let chosen = if let Container::SavedModel(_, chosen) = model.container { chosen } else { 0 };
    Ok(Model {
        format: if message.is(&GRAPH_DEF) { GRAPH_TEXT_FORMAT } else { model.format },
        is_text: true,
        graph: model.graph.with_lines(parsed.graphs.into_iter().nth(chosen).unwrap_or_default()),
        ..model
    })
}

fn read_binary(input: &Input, options: &OpenOptions) -> Result<Model, OpenError> {
    let message = binary_message(&input.bytes).unwrap_or(&GRAPH_DEF);
    match index(input.file, message, input.bytes.clone(), options) {
        Ok(model) if model.cut.is_none() => Ok(model),
        outcome => match look_alike::mangled(&input.bytes.slice(0..8 << 10).to_vec()?) {
            Some(what) => Err(input.refuse(what)),
            None => outcome,
        },
    }
}

/// The model in a binary message that lies in `file`.
pub(in crate::format) fn index(
    file: &Path,
    message: &MessageType,
    bytes: Span,
    options: &OpenOptions,
) -> Result<Model, OpenError> {
    let damaged = |error: IndexError| OpenError::Damaged { path: file.into(), error };
    let model = if message.is(&GRAPH_DEF) {
        let definitions = Definitions { supplied: options.ops.clone(), ..Definitions::default() };
        Graph::index(bytes, definitions).map_err(damaged)?.into()
    } else if message.is(&META_GRAPH_DEF) {
        Model { format: META_GRAPH_FORMAT, ..container::meta_graph(&bytes, &options.ops).map_err(damaged)? }
    } else {
        let tag_sets = container::tag_sets(&bytes).map_err(|error| damaged(error.into()))?;
        let chosen = choose(&tag_sets, options)
            .map_err(|reason| OpenError::NoSuchGraph { path: file.into(), reason })?;
        Model {
            format: SAVED_MODEL_FORMAT,
            ..container::saved_model_at(bytes, chosen, &options.ops).map_err(damaged)?
        }
    };
    Ok(Model { path: file.into(), file: file.into(), ..model })
}

/// The position of the meta graph that is asked for.
fn choose(tag_sets: &[Vec<String>], options: &OpenOptions) -> Result<usize, String> {
    let position = |wanted: &[String]| {
        tag_sets.iter().position(|tags| {
            tags.iter().all(|tag| wanted.contains(tag)) && wanted.iter().all(|tag| tags.contains(tag))
        })
    };
    match &options.tags {
        _ if tag_sets.is_empty() => Err("this SavedModel holds no meta graph".into()),
        None => Ok(position(&["serve".into()]).unwrap_or(0)),
        Some(wanted) => position(wanted).ok_or_else(|| {
            let choices: Vec<_> =
                tag_sets.iter().map(|tags| format!("--tags '{}'", tags.join(","))).collect();
            format!("no meta graph has the tags '{}'; use {}", wanted.join(","), choices.join(" or "))
        }),
    }
}
