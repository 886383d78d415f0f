//! Compares inferred shapes, downstream of what changed.

use std::sync::Arc;

use foldhash::HashMap;

use super::matching::Matching;
use super::{Change, Delta};
use crate::format::Model;
use crate::graph::{Node, NodeId, Port};
use crate::infer::Inference;
use crate::task::{Cancelled, Task, side_by_side};
use crate::tensor::Shape;

/// A count attr may claim billions of outputs.
const MOST_OUTPUTS: usize = 1024;

pub fn compare(
    models: [&Arc<Model>; 2],
    top: &Matching,
    mut changed: Vec<NodeId>,
    task: &Task,
) -> Result<Vec<Change>, Cancelled> {
    let graph = &models[1].graph;
    let in_top = |id: &NodeId| graph.top().ids().contains(&id.index());
    if !changed.iter().all(in_top) {
        changed.retain(in_top);
        changed.extend(graph.top().calls().iter().map(|call| call.0));
    }
    if changed.is_empty() {
        return Ok(Vec::new());
    }
    let mut is_downstream = vec![false; graph.top().ids().len()];
    while let Some(id) = changed.pop() {
        if !std::mem::replace(&mut is_downstream[id.index()], true) {
            changed.extend(graph.node(id).consumers().iter().map(|edge| edge.node));
        }
    }
    let outputs = |nodes: [Node; 2]| {
        nodes.map(|node| node.output_count().unwrap_or(0)).into_iter().fold(MOST_OUTPUTS, usize::min)
    };
    let ports: Vec<[Port; 2]> = (top.pairs().filter(|nodes| is_downstream[nodes[1].id().index()]))
        .flat_map(|nodes| (0..outputs(nodes)).map(move |slot| nodes.map(|node| Port::new(node.id(), slot))))
        .collect();
    task.begin("comparing shapes", 2 * ports.len() as u64);
    // Each side's distinct shapes, and for each port the position of its own among them.
    let shapes = |side: usize| -> Result<(Vec<Shape>, Vec<u32>), Cancelled> {
        let inference = Inference::new(models[side].clone(), Vec::new());
        let mut distinct = Vec::new();
        let mut known = HashMap::default();
        let mut positions = Vec::new();
        for chunk in ports.chunks(1024) {
            task.advance(chunk.len() as u64)?;
            positions.extend(chunk.iter().map(|ports| {
                *known.entry(inference.shape(ports[side])).or_insert_with_key(|shape: &Shape| {
                    distinct.push(shape.clone());
                    distinct.len() as u32 - 1
                })
            }));
        }
        Ok((distinct, positions))
    };
    let (old, new) = side_by_side(graph.len(), || shapes(0), || shapes(1));
    let (old_shapes, old) = old?;
    let (new_shapes, new) = new?;
    let mut deltas = HashMap::default();
    let changes = ports.iter().zip(old.into_iter().zip(new)).filter_map(|(ports, (old, new))| {
        let text = |shapes: &[Shape], at: u32| Some(shapes[at as usize].to_string());
        let delta = deltas
            .entry((old, new))
            .or_insert_with(|| Delta::of("", [text(&old_shapes, old), text(&new_shapes, new)]));
        Some(Change { layer: None, delta: delta.clone()?, name: graph.port_name(ports[1])? })
    });
    Ok(changes.collect())
}
