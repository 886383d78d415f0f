//! The MetaGraphDef or SavedModel around a graph, as binary messages that stay on disk.

use std::sync::Arc;

use super::{Container, Meta, Model, OpenError, Syntax, fields};
use crate::graph::{Definitions, Graph, IndexError};
use crate::proto::descriptor::{GRAPH_DEF, META_GRAPH_DEF, SAVED_MODEL};
use crate::proto::fault::{FaultFinder, ParseFault};
use crate::proto::field::meta_graph_def::{self, meta_info_def};
use crate::proto::field::saved_model;
use crate::proto::wire::{self, WireError};
use crate::proto::{MetaGraphDef, OpDef};
use crate::source::{Span, Window};

struct Field {
    number: u32,
    raw: Span,
    body: Span,
    is_cut: bool,
}

/// The fields of a message, and the offset of the one that is cut short.
fn parts(message: &Span) -> Result<(Vec<Field>, Option<u64>), WireError> {
    let mut window = Window::new(message);
    let mut rest = 0..message.len();
    let mut parts = Vec::new();
    loop {
        match wire::next_or_cut(&mut window, &mut rest) {
            Ok(Some(field)) => parts.push(Field {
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
    for info in parts(meta)?.0.into_iter().filter(|part| part.number == meta_graph_def::META_INFO_DEF) {
        for tag in parts(&info.body)?.0.into_iter().filter(|part| part.number == meta_info_def::TAGS) {
            tags.push(String::from_utf8_lossy(&tag.body.to_vec()?).into());
        }
    }
    Ok(tags)
}

/// The tags of each meta graph in a SavedModel.
pub(super) fn tag_sets(saved_model: &Span) -> Result<Vec<Vec<String>>, WireError> {
    meta_graphs(saved_model)?.0.iter().map(tags).collect()
}

/// The meta graph at a position in a SavedModel, and the tags of them all.
pub(super) fn saved_model_at(bytes: Span, chosen: usize, ops: &[Arc<OpDef>]) -> Result<Model, IndexError> {
    let (metas, cut) = meta_graphs(&bytes)?;
    let model = meta_graph(metas.get(chosen).ok_or(WireError::Malformed(0))?, ops)?;
    Ok(Model {
        container: Container::SavedModel(bytes, chosen),
        tag_sets: metas.iter().map(tags).collect::<Result<_, _>>()?,
        cut: model.cut.or(cut),
        ..model
    })
}

fn meta_graphs(saved_model: &Span) -> Result<(Vec<Span>, Option<u64>), WireError> {
    let (parts, cut) = parts(saved_model)?;
    Ok((
        parts
            .into_iter()
            .filter(|part| part.number == saved_model::META_GRAPHS)
            .map(|part| part.body)
            .collect(),
        cut,
    ))
}

pub(super) fn meta_graph(bytes: &Span, ops: &[Arc<OpDef>]) -> Result<Model, IndexError> {
    let (parts, cut) = parts(bytes)?;
    let mut graphs = Vec::new();
    let mut object_graphs = Vec::new();
    let mut others = Vec::new();
    for part in parts {
        match part.number {
            meta_graph_def::GRAPH_DEF => graphs.push(part.body),
            _ if part.is_cut => {}
            meta_graph_def::OBJECT_GRAPH_DEF => object_graphs.push(part.body),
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
        Definitions { supplied: ops.into(), declared, ..Definitions::default() },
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
    pub(crate) fn parse_fault(&self) -> Option<ParseFault> {
        if self.is_text || self.format.syntax != Syntax::Protobuf {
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
        let is_in_one_part =
            |meta: &Span| fields::all(meta, &[meta_graph_def::GRAPH_DEF]).is_ok_and(|parts| parts.len() == 1);
        let meta =
            self.meta_graph_bytes().ok().flatten().filter(|meta| is_graph_sound && is_in_one_part(meta));
        let range = meta.map(|meta| {
            let start = meta.offset() - bytes.offset();
            start..start + meta.len()
        });
        FaultFinder::new(bytes).skipping_graph_in(range).first_fault(message)
    }

    /// The position of the open meta graph in a SavedModel.
    pub(crate) fn meta_graph_index(&self) -> Option<usize> {
        if let Container::SavedModel(_, index) = self.container { Some(index) } else { None }
    }

    /// Another of a SavedModel's meta graphs, without the checkpoint.
    pub(crate) fn meta_graph_at(&self, index: usize) -> Result<Self, OpenError> {
        let read = saved_model_at(self.message().clone(), index, &self.graph.definitions().supplied)
            .map_err(|error| OpenError::Damaged { path: self.file.clone(), error })?;
        Ok(Self { path: self.path.clone(), file: self.file.clone(), format: self.format, ..read })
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
