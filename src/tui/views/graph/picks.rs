//! The lists from which a place to go is picked.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::Target;
use crate::graph::{BodyId, Entry, Node};
use crate::layout::{OpenScopes, function_label, shorten, tone_of};
use crate::report::{Cell, Tone, counted};
use crate::sort::SharedSort;
use crate::tui::analysis::Analysis;
use crate::tui::page::Page;

const MOST_PICKS: usize = 2000;
/// The room beside a function's name for its size and a note.
const NOTES_WIDTH: usize = 32;

/// The functions that a node calls, a loop's body before its condition.
pub(super) fn calls(node: Node) -> Page {
    let graph = node.graph();
    let mut page = Page::default();
    let role = |name| node.attrs().iter().find(|attr| attr.1.function_names().contains(&name));
    let line = |body| {
        let name = graph.body(body).name().unwrap_or("");
        let nodes = graph.body(body).nodes().len();
        let role = role(name).map(|attr| attr.0).filter(|&role| role != "f").unwrap_or("calls");
        let cells = vec![
            Cell::new(Tone::Dim, role),
            Cell::new(Tone::Scope, function_label(name)),
            Cell::new(Tone::Dim, counted(nodes, "node")),
        ];
        (cells, Some(Target::Call(node.id(), body)))
    };
    page.table(0, node.kind().callees().into_iter().take(MOST_PICKS).map(line));
    page
}

/// What feeds an entry, or what it feeds: for a scope as boxes, and for a node as nodes.
pub(super) fn neighbours(analysis: &Analysis, entry: Entry, is_input: bool, open: &OpenScopes) -> Page {
    let outline = &analysis.outline;
    let graph = analysis.graph();
    let others: Vec<_> = match entry {
        Entry::Node(node) if is_input => {
            graph.node(node).sources().take(MOST_PICKS).map(Entry::Node).collect()
        }
        Entry::Node(node) => {
            graph.node(node).consumers().iter().take(MOST_PICKS).map(|edge| Entry::Node(edge.node)).collect()
        }
        Entry::Scope(_) => {
            let border = outline.border(entry);
            let edges = if is_input { &border.inward } else { &border.outward };
            let ends = edges
                .iter()
                .filter_map(|&(port, consumer)| if is_input { port.source() } else { Some(consumer) });
            ends.take(MOST_PICKS).filter_map(|node| outline.box_for(Entry::Node(node), open)).collect()
        }
    };
    let mut seen = HashSet::default();
    let mut page = Page::default();
    let line = |other| {
        let op = match other {
            Entry::Node(node) => Cell::new(tone_of(graph.node(node).category()), graph.node(node).op()),
            Entry::Scope(_) => Cell::new(Tone::Plain, ""),
        };
        (vec![Cell::new(Tone::Plain, outline.path(other)), op], Some(Target::Entry(other)))
    };
    page.table(0, others.into_iter().filter(|&other| seen.insert(other)).map(line));
    page
}

/// The stored tensors that an entry holds or reads, the largest first.
pub(super) fn weights(analysis: &Analysis, entry: Entry) -> Page {
    let outline = &analysis.outline;
    let graph = analysis.graph();
    let near =
        outline.nodes_in(entry).take(20 * MOST_PICKS).flat_map(|node| node.sources().chain([node.id()]));
    let mut seen = HashSet::default();
    let weights = near
        .filter_map(|node| outline.weight_behind(graph.node(node)))
        .filter(|weight| seen.insert(weight.id()));
    let mut weights: Vec<_> =
        weights.take(MOST_PICKS).filter_map(|weight| Some((weight, outline.stored(weight)?))).collect();
    weights.shared_sort_by_key(|(_, tensor)| Reverse(tensor.elements()));
    let mut page = Page::default();
    page.table(
        0,
        weights.into_iter().map(|(weight, tensor)| {
            let described = format!("{} {}", tensor.dtype(), tensor.shape());
            (
                vec![Cell::new(Tone::Plain, weight.name()), Cell::new(Tone::Type, described)],
                Some(Target::Tensor(weight.id())),
            )
        }),
    );
    page
}

/// Every body, as a tree of calls from the top.
pub(in crate::tui) fn functions_page(analysis: &Analysis, width: usize) -> Page {
    let graph = analysis.graph();
    let outline = &analysis.outline;
    let mut called = vec![Vec::new(); graph.bodies().len()];
    let mut pending = Vec::new();
    for body in graph.bodies().map(|body| body.id()) {
        match outline.caller(body) {
            Some(call) => called[graph.node(call).body().id().index()].push(body),
            None => pending.push((body, 0)),
        }
    }
    pending.reverse();
    let rows = std::iter::from_fn(|| {
        let (body, depth): (BodyId, usize) = pending.pop()?;
        pending.extend(called[body.index()].iter().rev().map(|&callee| (callee, depth + 1)));
        let indent = "  ".repeat(depth.min(12));
        let room = width.saturating_sub(indent.len() + NOTES_WIDTH).max(NOTES_WIDTH);
        let name = indent + &shorten(graph.body(body).name().map_or("top", function_label), room);
        let note = match body {
            _ if body == analysis.main => "main computation",
            _ if depth == 0 && body != BodyId::TOP => "not called",
            _ => "",
        };
        let nodes = counted(graph.body(body).nodes().len(), "node");
        let cells =
            vec![Cell::new(Tone::Scope, name), Cell::right(Tone::Plain, nodes), Cell::new(Tone::Dim, note)];
        Some((cells, Some(Target::Body(body))))
    });
    let mut page = Page::default();
    page.table(0, rows);
    page
}
