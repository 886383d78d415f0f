//! One pass over a GraphDef's bytes, through a small reused buffer. Indexing makes two side by side.

use std::ops::Range;

use crate::proto::field::{function_def, function_def_library, graph_def, op_def};
use crate::proto::wire::{self, Located, WireError};
use crate::source::{Span, Window};

/// A node larger than this is not read whole, so that its tensors stay on disk.
pub(super) const LARGE_NODE: u64 = 1024;

/// The message that a field belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Level {
    Graph,
    Library,
    Function,
    Node,
}

/// A serialized NodeDef, and where it ends.
pub(super) type SmallNode<'a> = (&'a [u8], u64);

/// Is shown the top level, then each function.
pub(super) trait Visitor {
    /// Consecutive nodes that are in the buffer.
    fn small_nodes(&mut self, nodes: &[SmallNode]) -> Result<(), WireError>;
    fn large_node(&mut self, window: &mut Window, bytes: Range<u64>) -> Result<(), WireError>;
    /// A field that is neither a node, a library nor a function.
    fn field(&mut self, window: &mut Window, level: Level, field: Located) -> Result<(), WireError>;
    /// The end of the function in these bytes, or of the top level.
    fn end_body(&mut self, function: Option<Range<u64>>) -> Result<(), WireError>;
}

/// Walks a GraphDef. If it is cut short, gives the offset of the first incomplete field.
pub(super) fn walk(bytes: &Span, visitor: &mut impl Visitor) -> Result<Option<u64>, WireError> {
    let mut walker = Walker { window: Window::new(bytes), visitor };
    let cut_in = |outcome| match outcome {
        Err(WireError::Cut(offset)) => Ok(Some(offset)),
        outcome => outcome.map(|()| None),
    };
    let mut libraries = Vec::new();
    let mut cut = cut_in(walker.top_level(&mut libraries))?;
    walker.visitor.end_body(None)?;
    for library in libraries {
        cut = cut_in(walker.library(library))?.or(cut);
    }
    Ok(cut)
}

struct Walker<'a, V> {
    window: Window<'a>,
    visitor: &'a mut V,
}

impl<V: Visitor> Walker<'_, V> {
    fn top_level(&mut self, libraries: &mut Vec<Range<u64>>) -> Result<(), WireError> {
        let mut rest = 0..self.window.span().len();
        while let Some(field) = wire::next_or_cut(&mut self.window, &mut rest)? {
            if field.delimited() == graph_def::LIBRARY {
                libraries.push(field.body.clone());
            }
            match field.delimited() {
                _ if field.is_cut => return Err(WireError::Cut(self.window.span().offset() + field.start)),
                graph_def::NODE => self.nodes(field, &mut rest)?,
                graph_def::LIBRARY => {}
                _ => self.visitor.field(&mut self.window, Level::Graph, field)?,
            }
        }
        Ok(())
    }

    fn library(&mut self, mut rest: Range<u64>) -> Result<(), WireError> {
        while let Some(field) = wire::next(&mut self.window, &mut rest)? {
            match field.delimited() {
                function_def_library::FUNCTION => self.function(field.body).map_err(inside_whole_field)?,
                _ => self.visitor.field(&mut self.window, Level::Library, field)?,
            }
        }
        Ok(())
    }

    fn function(&mut self, bytes: Range<u64>) -> Result<(), WireError> {
        let mut rest = bytes.clone();
        while let Some(field) = wire::next(&mut self.window, &mut rest)? {
            match field.delimited() {
                function_def::NODE_DEF => self.nodes(field, &mut rest)?,
                _ => self.visitor.field(&mut self.window, Level::Function, field)?,
            }
        }
        self.visitor.end_body(Some(bytes))
    }

    /// Visits `first`, and takes off `rest` the small nodes that were read with it.
    fn nodes(&mut self, first: Located, rest: &mut Range<u64>) -> Result<(), WireError> {
        // Few enough that what a visitor notes of them stays in the nearest cache.
        const MOST: usize = 128;
        if first.body.end - first.body.start > LARGE_NODE {
            return self.visitor.large_node(&mut self.window, first.body).map_err(inside_whole_field);
        }
        let held = self.window.bytes_and_beyond(first.raw(), rest.end)?;
        let (mut nodes, mut end) = (smallvec::SmallVec::<SmallNode, MOST>::new(), first.start);
        for field in wire::fields(held).take(MOST).map_while(Result::ok) {
            if field.delimited() != first.number || field.body.len() as u64 > LARGE_NODE {
                break;
            }
            end += field.raw.len() as u64;
            nodes.push((field.body, end));
        }
        rest.start = rest.start.max(end);
        self.visitor.small_nodes(&nodes)
    }
}

/// A field that overruns a complete message is damage, not a cut.
fn inside_whole_field(error: WireError) -> WireError {
    if let WireError::Cut(offset) = error { WireError::Malformed(offset) } else { error }
}

/// How many nodes to make room for at the start. Room costs nothing until it is used, whereas
/// growing into fresh pages takes a third of the time on a graph of middling size.
pub(super) fn likely_nodes(bytes: &Span) -> usize {
    (bytes.len() / 64).min(1 << 17) as usize
}

/// The serialized ArgDefs of a function's inputs, given its signature.
pub(super) fn arguments(signature: &[u8]) -> impl Iterator<Item = &[u8]> {
    wire::fields(signature)
        .flatten()
        .filter(|field| field.delimited() == op_def::INPUT_ARG)
        .map(|field| field.body)
}
