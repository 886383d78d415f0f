//! Puts an edited graph back into the message that it came in.

use super::Result;
use super::splice::{Step, map_fields};
use crate::format::{Container, Model};
use crate::proto::field::{meta_graph_def, saved_model};
use crate::source::Span;

/// Decides about each field of a MetaGraphDef other than its graph, by number.
pub(super) type MetaEditor<'a> = dyn Fn(u32, Span) -> Result<Step> + 'a;

/// A model of this GraphDef alone, made from `old`.
pub(super) fn bare(old: &Model, graph: Span) -> Result<Model> {
    let mut model = old.with_graph_def(graph)?;
    model.is_text = old.is_text;
    if !matches!(old.container, Container::GraphDef) {
        // No file holds this graph by itself.
        model.file.clear();
    }
    Ok(model)
}

/// `old` with another GraphDef.
pub(super) fn with_graph(old: &Model, graph: Span, in_meta: &MetaEditor) -> Result<Model> {
    let meta_graph = |bytes: &Span| {
        // A graph that was given in several parts goes where the first one was.
        let mut graph = Some(graph.clone());
        map_fields(bytes, &mut |number, body| match number {
            meta_graph_def::GRAPH_DEF => Ok(graph.take().map_or(Step::Drop, Step::Body)),
            _ => in_meta(number, body),
        })
    };
    let bytes = match &old.container {
        Container::GraphDef => return bare(old, graph),
        Container::MetaGraph(bytes) => meta_graph(bytes)?,
        Container::SavedModel(bytes, chosen) => {
            let mut positions = 0..;
            map_fields(bytes, &mut |number, body| match number == saved_model::META_GRAPHS
                && positions.next() == Some(*chosen)
            {
                true => meta_graph(&body).map(Step::Body),
                false => Ok(Step::Keep),
            })?
        }
    };
    let mut model = old.with_container(bytes)?;
    model.is_text = old.is_text;
    Ok(model)
}
