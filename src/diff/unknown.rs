//! Finds the fields that nothing else here reads, so that they can be compared by their bytes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Delta, joined};
use crate::format::{Container, Model};
use crate::graph::{BodyId, NodeId};
use crate::proto::descriptor::{self as types, FieldKind, MessageType};
use crate::proto::field::node_def;
use crate::proto::wire::{self, WireError};
use crate::report::byte_size;
use crate::source::{Span, Window};
use crate::task::Task;
use crate::tensor::checksum;

const DEEPEST: usize = 100;

/// By message and field number, the size of such fields and the sum of their checksums.
#[derive(Default)]
pub struct Fields(BTreeMap<(&'static str, u32), (u64, u32)>);

/// Those of one model, by where they are.
#[derive(Default)]
pub struct Unknown {
    pub nodes: HashMap<NodeId, Fields>,
    pub functions: HashMap<BodyId, Fields>,
    pub graph: Fields,
    /// In the meta graph and the SavedModel around the graph.
    pub container: Fields,
}

/// Whether a message is walked by itself, or says nothing about what the model does.
fn is_apart(message: &MessageType) -> bool {
    let own = [&types::NODE_DEF, &types::FUNCTION_DEF, &types::GRAPH_DEF, &types::META_GRAPH_DEF];
    own.into_iter().chain([&types::OP_LIST, &types::GRAPH_DEBUG_INFO]).any(|apart| message.is(apart))
}

impl Fields {
    fn of(bytes: &Span, message: &MessageType) -> Result<Self, WireError> {
        let mut fields = Self::default();
        fields.walk(&mut Window::new(bytes), 0..bytes.len(), message, DEEPEST).map(|()| fields)
    }

    /// Notes those in a message, and in the messages up to `depth` levels inside it.
    fn walk(
        &mut self,
        window: &mut Window,
        mut rest: Range<u64>,
        message: &MessageType,
        depth: usize,
    ) -> Result<(), WireError> {
        loop {
            let left = rest.clone();
            let found = match wire::next(window, &mut rest) {
                Ok(Some(found)) => found,
                Ok(None) => return Ok(()),
                Err(error @ WireError::Read(_)) => return Err(error),
                Err(_) => return self.add(message, 0, &window.span().slice(left)),
            };
            match message.field(found.number).map(|field| field.kind) {
                Some(_) if found.number == node_def::EXPERIMENTAL_TYPE && message.is(&types::NODE_DEF) => {}
                Some(FieldKind::Message(inner)) if depth > 0 && found.delimited() > 0 && !is_apart(inner) => {
                    self.walk(window, found.body, inner, depth - 1)?;
                    continue;
                }
                Some(_) => continue,
                None => {}
            }
            self.add(message, found.number, &window.span().slice(found.body))?;
        }
    }

    fn add(&mut self, message: &MessageType, number: u32, bytes: &Span) -> Result<(), WireError> {
        let (size, sum) = self.0.entry((message.name, number)).or_default();
        *size += bytes.len();
        *sum = sum.wrapping_add(checksum::plain(bytes)?);
        Ok(())
    }

    /// The differences between two sides, of which either may have none.
    pub fn deltas(sides: [Option<&Self>; 2]) -> impl Iterator<Item = Arc<Delta>> + use<> {
        let sides = sides.map(|side| side.map(|fields| fields.0.clone()).unwrap_or_default());
        joined(sides).filter_map(|(field, sides)| {
            let part = match field {
                ("NodeDef", node_def::EXPERIMENTAL_TYPE) => "experimental_type".into(),
                (message, 0) => format!("damaged bytes of {message}"),
                (message, number) => format!("unknown field {number} of {message}"),
            };
            Delta::of(part, sides.map(|side| side.map(|(size, sum)| fingerprint(size, sum))))
        })
    }
}

/// Stands for bytes that cannot be shown.
pub fn fingerprint(size: u64, checksum: u32) -> String {
    format!("{}, checksum {checksum:08x}", byte_size(size))
}

impl Unknown {
    pub fn of(model: &Model, task: &Task) -> Result<Self, WireError> {
        let graph = &model.graph;
        let mut unknown = Self::default();
        let window = &mut Window::new(graph.bytes());
        let mut is_clean = vec![false; graph.kinds().len()];
        for node in graph.nodes().take_while(|_| !task.is_cancelled()) {
            // Nodes of one kind have the same attrs, so one that is clean answers for the rest.
            let is_clean = &mut is_clean[node.kind().id().index()];
            let mut fields = Fields::default();
            fields.walk(window, node.byte_range(), &types::NODE_DEF, if *is_clean { 0 } else { DEEPEST })?;
            match fields.0.is_empty() {
                true => *is_clean = !node.is_argument(),
                false => drop(unknown.nodes.insert(node.id(), fields)),
            }
        }
        for function in graph.functions() {
            let mut fields = Fields::default();
            fields.walk(window, function.byte_range(), &types::FUNCTION_DEF, DEEPEST)?;
            unknown.functions.extend((!fields.0.is_empty()).then(|| (function.id(), fields)));
        }
        unknown.graph = Fields::of(graph.bytes(), &types::GRAPH_DEF)?;
        if let Some(meta) = model.meta_graph_bytes()? {
            unknown.container = Fields::of(&meta, &types::META_GRAPH_DEF)?;
        }
        if let Container::SavedModel(bytes, _) = &model.container {
            unknown.container.0.extend(Fields::of(bytes, &types::SAVED_MODEL)?.0);
        }
        Ok(unknown)
    }
}
