//! Which nodes a run needs, and in what order.
//!
//! A `Switch` and `Merge` loop becomes a stretch of the order that is gone through again and again:
//! its `Enter` nodes come just before the stretch, and whatever uses its `Exit` nodes comes after.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::{HashMap, HashSet};

use super::EvalError;
use super::plan::{broken, is_done, is_placeholder};
use crate::catalog::{Class, Flow};
use crate::graph::{Body, Node, NodeId, Port};

pub enum Scheduled {
    Node(NodeId),
    LoopStart,
    LoopEnd,
}

pub fn is_enter(node: Node) -> bool {
    node.class() == Class::Flow(Flow::Enter)
}

fn is_exit(node: Node) -> bool {
    node.class() == Class::Flow(Flow::Exit)
}

/// Whether a port's value is there from the start, or is a wait for something that is.
pub fn is_given(body: Body, port: Port, fed: &HashSet<Port>) -> bool {
    let stands_for_node = |id| {
        let node = body.graph().node(id);
        (is_placeholder(node) || node.is_argument() || node.is_variable()) && fed.contains(&Port::new(id, 0))
    };
    !fed.is_empty() && (fed.contains(&port) || is_done(port) && port.source().is_some_and(stands_for_node))
}

/// The nodes that must run for `roots`, in file order.
pub fn needed(body: Body, roots: &[Port], fed: &HashSet<Port>) -> Vec<NodeId> {
    let ids = body.ids();
    let mut pending = roots.to_vec();
    let mut is_needed = vec![false; ids.len()];
    while let Some(port) = pending.pop() {
        if let Some(id) = port.source().filter(|id| ids.contains(&id.index()) && !is_given(body, port, fed))
            && !std::mem::replace(&mut is_needed[id.index() - ids.start], true)
        {
            pending.extend(body.graph().node(id).inputs());
        }
    }
    ids.zip(is_needed).filter(|(_, is_needed)| *is_needed).map(|(index, _)| NodeId::new(index)).collect()
}

/// The top level, or one loop.
#[derive(Default)]
struct Frame {
    parent: usize,
    enters_left: usize,
    ready: BinaryHeap<Reverse<NodeId>>,
}

/// Puts the needed nodes in order: after their inputs, and otherwise as the file has them.
pub fn sort(
    body: Body,
    needed: &[NodeId],
    roots: &[Port],
    fed: &HashSet<Port>,
) -> Result<Vec<Scheduled>, EvalError> {
    let graph = body.graph();
    let first = body.ids().start;
    let nodes = || needed.iter().map(|&id| graph.node(id));
    let source = |port: &Port| port.source().filter(|_| !is_given(body, *port, fed));
    let is_back_edge = |node: Node, from: NodeId| node.is_merge() && graph.node(from).is_next_iteration();
    let mut frames = vec![Frame::default()];
    let mut frame_ids = HashMap::default();
    let frame_name = |node: Node<'_>| node.attrs().str("frame_name").unwrap_or_default().to_owned();
    for node in nodes().filter(|&node| is_enter(node)) {
        let id = *frame_ids.entry(frame_name(node)).or_insert(frames.len());
        frames.resize_with(frames.len().max(id + 1), Frame::default);
        frames[id].enters_left += 1;
    }
    let is_sorted = |node: Node| node.inputs().iter().filter_map(source).all(|from| from < node.id());
    if frames.len() == 1 && nodes().all(is_sorted) {
        return Ok(needed.iter().copied().map(Scheduled::Node).collect());
    }

    // A back edge is turned round: the Merge must take the last value before the next is written.
    let mut edges: Vec<_> = nodes()
        .flat_map(|node| node.inputs().iter().filter_map(source).map(move |from| (from, node)))
        .map(|(from, node)| if is_back_edge(node, from) { (node.id(), from) } else { (from, node.id()) })
        .collect();
    edges.sort_unstable();
    let mut waiting = vec![0u32; body.ids().len()];
    edges.iter().for_each(|edge| waiting[edge.1.index() - first] += 1);
    frames[0].ready =
        needed.iter().filter(|id| waiting[id.index() - first] == 0).map(|&id| Reverse(id)).collect();

    // The frame in which each node's outputs are seen, once it has its place.
    let mut seen_in = vec![None; body.ids().len()];
    let mut items = Vec::new();
    let mut open = vec![0];
    while let Some(&frame) = open.last() {
        let Some(Reverse(id)) = frames[frame].ready.pop() else {
            open.pop();
            items.extend((frame > 0).then_some(Scheduled::LoopEnd));
            continue;
        };
        let node = graph.node(id);
        let frame_of = |port: &Port| source(port).map_or(Some(0), |from| seen_in[from.index() - first]);
        if node.inputs().iter().filter_map(frame_of).any(|other| other != frame) {
            return Err(broken(
                node,
                "its inputs are not all in one loop; a tensor inside a loop cannot be fed",
            ));
        }
        items.push(Scheduled::Node(id));
        let mut target = if is_exit(node) { frames[frame].parent } else { frame };
        if is_enter(node) {
            target = frame_ids[&frame_name(node)];
            frames[target].parent = frame;
            frames[target].enters_left -= 1;
            if frames[target].enters_left == 0 {
                open.push(target);
                items.push(Scheduled::LoopStart);
            }
        }
        seen_in[id.index() - first] = Some(target);
        for &(_, next) in
            edges[edges.partition_point(|edge| edge.0 < id)..].iter().take_while(|edge| edge.0 == id)
        {
            waiting[next.index() - first] -= 1;
            if waiting[next.index() - first] == 0 {
                frames[target].ready.push(Reverse(next));
            }
        }
    }
    if let Some(node) = nodes().find(|node| seen_in[node.id().index() - first].is_none()) {
        return Err(broken(node, "it is in a cycle that is not a well-formed loop, or it depends on one"));
    }
    match roots.iter().filter_map(source).find(|id| seen_in[id.index() - first] != Some(0)) {
        Some(id) => Err(broken(graph.node(id), "it is inside a loop; fetch one of the loop's Exit nodes")),
        None => Ok(items),
    }
}
