//! GraphDef, MetaGraphDef and SavedModel files, binary and text.

use std::path::Path;
use std::sync::Arc;

use super::{Container, Format, Meta, Model, OpenError, OpenOptions, look_alike};
use crate::graph::{Definitions, Graph, IndexError};
use crate::proto::descriptor::{GRAPH_DEF, META_GRAPH_DEF, MessageType, SAVED_MODEL};
use crate::proto::fault::{FaultFinder, ParseFault};
use crate::proto::text::{self, ParseError};
use crate::proto::wire::{self, WireError};
use crate::proto::{MetaGraphDef, OpDef};
use crate::source::{Span, Window};

pub(super) fn open_text(
    file: &Path,
    message: &'static MessageType,
    source: &Span,
    options: &OpenOptions,
) -> Result<Model, OpenError> {
    options.task.begin("parsing", source.len());
    let parsed = text::read(source, message, &options.task).map_err(|error| match error {
        ParseError::Read(error) => error.into(),
        ParseError::Cancelled(cancelled) => cancelled.into(),
        // MediaPipe's graphs start with `node` too.
        ParseError::Text(error) => {
            match look_alike::mediapipe(&source.slice(0..8 << 10).to_vec().unwrap_or_default()) {
                Some(what) => OpenError::not_a_model(file, what),
                None => OpenError::Text { path: file.into(), error: error.into() },
            }
        }
    })?;
    options.task.begin("opening", 0);
    let model = open_binary(file, message, parsed.bytes, options)?;
    let chosen = if let Container::SavedModel(_, chosen) = model.container { chosen } else { 0 };
    Ok(Model {
        format: if model.format == Format::GraphDef { Format::GraphDefText } else { model.format },
        is_text: true,
        graph: model.graph.with_lines(parsed.graphs.into_iter().nth(chosen).unwrap_or_default()),
        ..model
    })
}

pub(super) fn open_binary(
    file: &Path,
    message: &MessageType,
    bytes: Span,
    options: &OpenOptions,
) -> Result<Model, OpenError> {
    let damaged = |error: IndexError| OpenError::Damaged { path: file.into(), error };
    let model = if message.is(&GRAPH_DEF) {
        Graph::index(bytes, Definitions { supplied: options.ops.clone(), ..Definitions::default() })
            .map_err(damaged)?
            .into()
    } else if message.is(&META_GRAPH_DEF) {
        meta_graph(&bytes, &options.ops).map_err(damaged)?
    } else {
        let tag_sets =
            meta_graphs(&bytes).and_then(|(metas, _)| metas.iter().map(tags).collect::<Result<Vec<_>, _>>());
        let chosen = choose(&tag_sets.map_err(|error| damaged(error.into()))?, options)
            .map_err(|reason| OpenError::NoSuchGraph { path: file.into(), reason })?;
        saved_model_at(bytes, chosen, &options.ops).map_err(damaged)?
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
    let mut tags = Vec::new();
    for info in parts(meta)?.0.into_iter().filter(|part| part.number == 1) {
        for tag in parts(&info.body)?.0.into_iter().filter(|part| part.number == 4) {
            tags.push(String::from_utf8_lossy(&tag.body.to_vec()?).into());
        }
    }
    Ok(tags)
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

/// The meta graph at a position in a SavedModel, and the tags of them all.
pub(super) fn saved_model_at(bytes: Span, chosen: usize, ops: &[Arc<OpDef>]) -> Result<Model, IndexError> {
    let (metas, cut) = meta_graphs(&bytes)?;
    let model = meta_graph(metas.get(chosen).ok_or(WireError::Malformed(0))?, ops)?;
    Ok(Model {
        format: Format::SavedModel,
        container: Container::SavedModel(bytes, chosen),
        tag_sets: metas.iter().map(tags).collect::<Result<_, _>>()?,
        cut: model.cut.or(cut),
        ..model
    })
}

fn meta_graphs(saved_model: &Span) -> Result<(Vec<Span>, Option<u64>), WireError> {
    let (parts, cut) = parts(saved_model)?;
    Ok((parts.into_iter().filter(|part| part.number == 2).map(|part| part.body).collect(), cut))
}

pub(super) fn meta_graph(bytes: &Span, ops: &[Arc<OpDef>]) -> Result<Model, IndexError> {
    let (parts, cut) = parts(bytes)?;
    let mut graphs = Vec::new();
    let mut object_graphs = Vec::new();
    let mut others = Vec::new();
    for part in parts {
        match part.number {
            2 => graphs.push(part.body),
            _ if part.is_cut => {}
            7 => object_graphs.push(part.body),
            _ => others.push(part.raw),
        }
    }
    let def: MetaGraphDef = wire::decode(&Span::concat(others.iter().cloned())).map_err(|whole| {
        // The part that is to blame has the offset that counts.
        others.iter().find_map(|part| wire::decode::<MetaGraphDef>(part).err()).unwrap_or(whole)
    })?;
    let object_graph = (!object_graphs.is_empty()).then(|| Span::concat(object_graphs));
    let mut info = def.meta_info_def.unwrap_or_default();
    let declared = info.stripped_op_list.take().into_iter().flat_map(|list| list.op).map(Arc::new).collect();
    let graph = Graph::index(
        Span::concat(graphs),
        Definitions { supplied: ops.into(), declared, native: Vec::new() },
    )?;
    let meta = Meta {
        info,
        saver: def.saver_def,
        collections: def.collection_def,
        signature_defs: def.signature_def,
        asset_file_defs: def.asset_file_def,
        object_graph,
    };
    Ok(Model {
        format: Format::MetaGraph,
        container: Container::MetaGraph(bytes.clone()),
        cut: graph.cut().or(cut),
        meta: Some(meta),
        ..graph.into()
    })
}

impl Model {
    /// The first place at which TensorFlow's C++ parser would refuse the binary message that holds the
    /// graph, in whichever meta graph. A file that is cut short has one. Text has none: it was parsed
    /// in full on opening, by that format's own rules.
    #[cfg_attr(not(test), allow(dead_code))]
    pub(crate) fn parse_fault(&self) -> Option<ParseFault> {
        if self.is_text || matches!(self.format, Format::Checkpoint | Format::Tfjs) {
            return None;
        }
        let (message, graph_depth) = match self.container {
            Container::GraphDef => (&GRAPH_DEF, 0),
            Container::MetaGraph(_) => (&META_GRAPH_DEF, 1),
            Container::SavedModel(..) => (&SAVED_MODEL, 2),
        };
        let bytes = self.message();
        let is_graph_sound = self.graph.is_known_to_parse(graph_depth);
        if message.is(&GRAPH_DEF) && is_graph_sound && bytes.len() <= wire::LARGEST_MESSAGE {
            return None;
        }
        // The parts of a graph that is given in several may each be broken, and yet join up.
        let is_in_one_part = |meta: &Span| super::fields::all(meta, &[2]).is_ok_and(|parts| parts.len() == 1);
        let meta =
            self.meta_graph_bytes().ok().flatten().filter(|meta| is_graph_sound && is_in_one_part(meta));
        let place = meta.map(|meta| {
            let start = meta.offset() - bytes.offset();
            start..start + meta.len()
        });
        FaultFinder::new(bytes).skipping_graph_in(place).first_fault(message)
    }

    /// The serialized MetaGraphDef that is open, if there is one.
    pub(crate) fn meta_graph_bytes(&self) -> Result<Option<Span>, WireError> {
        Ok(match &self.container {
            Container::GraphDef => None,
            Container::MetaGraph(bytes) => Some(bytes.clone()),
            Container::SavedModel(bytes, chosen) => meta_graphs(bytes)?.0.into_iter().nth(*chosen),
        })
    }
}
