//! GraphDef, MetaGraphDef and SavedModel files, binary and text.

use std::path::Path;
use std::sync::Arc;

use prost::Message;

use super::{Container, Format, Meta, Model, OpenError, OpenOptions, sniff};
use crate::graph::{Definitions, Graph, IndexError};
use crate::proto::descriptor::{GRAPH_DEF, META_GRAPH_DEF, MessageType};
use crate::proto::wire::{self, WireError};
use crate::proto::{MetaGraphDef, text};
use crate::source::{Span, Window};

pub(super) fn open(file: &Path, bytes: Span, options: &OpenOptions) -> Result<Model, OpenError> {
    let not_a_model =
        || OpenError::NotAModel { path: file.into(), what: "this is not a TensorFlow model".into() };
    if !sniff::is_text(&bytes.slice(0..1024).to_vec()?) {
        return open_binary(file, sniff::binary_message(&bytes).ok_or_else(not_a_model)?, bytes, options);
    }
    let mut source = bytes.to_vec()?;
    if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(&source) {
        source = encoding.decode(&source).0.into_owned().into_bytes();
    }
    let message = sniff::text_message(&source).ok_or_else(not_a_model)?;
    let parsed = text::to_binary(&source, message)
        .map_err(|error| OpenError::Text { path: file.into(), error: error.into() })?;
    let model = open_binary(file, message, parsed.bytes.into(), options)?;
    let chosen = if let Container::SavedModel(_, chosen) = model.container { chosen } else { 0 };
    Ok(Model {
        format: if model.format == Format::GraphDef { Format::GraphDefText } else { model.format },
        is_text: true,
        graph: model.graph.with_lines(parsed.graphs.into_iter().nth(chosen).unwrap_or_default()),
        ..model
    })
}

fn open_binary(
    file: &Path,
    message: &MessageType,
    bytes: Span,
    options: &OpenOptions,
) -> Result<Model, OpenError> {
    let damaged = |error: IndexError| OpenError::Damaged { path: file.into(), error };
    let model = if message.is(&GRAPH_DEF) {
        Graph::index(bytes, Definitions { supplied: options.ops.clone(), declared: Vec::new() })
            .map_err(damaged)?
            .into()
    } else if message.is(&META_GRAPH_DEF) {
        Model {
            format: Format::MetaGraph,
            container: Container::MetaGraph(bytes.clone()),
            ..meta_graph(&bytes, options).map_err(damaged)?
        }
    } else {
        let (metas, cut) = parts(&bytes).map_err(|error| damaged(error.into()))?;
        let metas: Vec<_> = metas.into_iter().filter(|part| part.number == 2).map(|part| part.body).collect();
        let tag_sets =
            metas.iter().map(tags).collect::<Result<Vec<_>, _>>().map_err(|error| damaged(error.into()))?;
        let chosen = choose(&tag_sets, options)
            .map_err(|reason| OpenError::NoSuchGraph { path: file.into(), reason })?;
        let model = meta_graph(&metas[chosen], options).map_err(damaged)?;
        Model {
            format: Format::SavedModel,
            container: Container::SavedModel(bytes, chosen),
            tag_sets,
            cut: model.cut.or(cut),
            ..model
        }
    };
    Ok(Model { path: file.into(), file: file.into(), ..model })
}

struct Part {
    number: u32,
    raw: Span,
    body: Span,
    is_cut: bool,
}

/// The fields of a message, and the offset of the one that is cut short.
fn parts(message: &Span) -> Result<(Vec<Part>, Option<u64>), WireError> {
    let (mut window, mut rest, mut parts) = (Window::new(message), 0..message.len(), Vec::new());
    loop {
        match wire::next_or_cut(&mut window, &mut rest) {
            Ok(Some(field)) => parts.push(Part {
                number: field.delimited(),
                raw: message.slice(field.raw()),
                body: message.slice(field.body),
                is_cut: field.is_cut,
            }),
            Ok(None) => break,
            Err(WireError::Cut(offset)) => return Ok((parts, Some(offset))),
            Err(error) => return Err(error),
        }
    }
    let cut = parts.last().filter(|part| part.is_cut).map(|part| part.raw.offset());
    Ok((parts, cut))
}

fn tags(meta: &Span) -> Result<Vec<String>, WireError> {
    let Some(info) = parts(meta)?.0.into_iter().find(|part| part.number == 1) else { return Ok(Vec::new()) };
    let tags = parts(&info.body)?.0.into_iter().filter(|part| part.number == 4);
    tags.map(|tag| Ok(String::from_utf8_lossy(&tag.body.to_vec()?).into())).collect()
}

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

fn meta_graph(bytes: &Span, options: &OpenOptions) -> Result<Model, IndexError> {
    let (parts, cut) = parts(bytes)?;
    let (mut def, mut graphs, mut object_graph) = (MetaGraphDef::default(), Vec::new(), None);
    for part in parts {
        match part.number {
            2 => graphs.push(part.body),
            _ if part.is_cut => {}
            7 => object_graph = Some(part.body),
            _ => def
                .merge(&part.raw.to_vec().map_err(WireError::from)?[..])
                .map_err(|_| WireError::Malformed(part.raw.offset()))?,
        }
    }
    let mut info = def.meta_info_def.unwrap_or_default();
    let declared = info.stripped_op_list.take().into_iter().flat_map(|list| list.op).map(Arc::new).collect();
    let graph = Graph::index(Span::concat(graphs), Definitions { supplied: options.ops.clone(), declared })?;
    let meta = Meta {
        info,
        saver: def.saver_def,
        collections: def.collection_def,
        signature_defs: def.signature_def,
        asset_file_defs: def.asset_file_def,
        object_graph,
    };
    Ok(Model { cut: graph.cut().or(cut), meta: Some(meta), ..graph.into() })
}
