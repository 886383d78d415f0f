//! Inlines just the calls that lead to some tensors, and leaves the rest of the model as it is.

use std::sync::Arc;

use super::flat::{Budget, Edge, Flat};
use crate::catalog::Class;
use crate::edit::splice::{Splice, Step, map_fields};
use crate::edit::{EditError, Result, container, editable};
use crate::format::Model;
use crate::graph::{NodeId, Port};
use crate::proto::field::graph_def;
use crate::source::Span;
use crate::task::Task;

/// A tensor in a function.
#[derive(Debug, Clone, Copy)]
pub struct InnerTensor {
    /// The tensor.
    pub port: Port,
    /// Which call of the function is meant, in the order of execution. With `None` there must be just one.
    pub call: Option<usize>,
}

/// The model with the plain calls inlined that the top-level nodes `results` need, and the name that each
/// of `wanted` then has at the top level.
pub fn inline_calls(
    model: &Arc<Model>,
    results: &[NodeId],
    wanted: &[InnerTensor],
    task: &Task,
) -> Result<(Arc<Model>, Vec<String>)> {
    let (model, _) = editable(model, task)?;
    let graph = &model.graph;
    task.begin("inlining", 0);
    let mut budget = Budget::for_graph(graph);
    let mut flat = Flat::new(graph.top(), &mut budget)?;
    if let Some(broken) =
        flat.items.iter().find(|item| item.inputs.iter().any(|edge| edge.node >= flat.items.len()))
    {
        return Err(EditError::Refused(format!(
            "'{}' has an input that does not exist; run `check`",
            broken.name
        )));
    }
    let top: Vec<_> = (0..flat.items.len()).collect();
    let roots: Vec<_> = results.iter().map(|result| Edge::control(result.index())).collect();
    let order = flat.needed(&roots, &mut budget, task)?;
    flat.items[top.len()..].iter_mut().for_each(|item| item.name = without_calls(&item.name).into());
    flat.settle_names(&top, &order);

    let edge = |&InnerTensor { port, call }: &InnerTensor| {
        let is_copy = |index: &usize| flat.items[*index].source.map(|node| node.id()) == port.source();
        let copies: Vec<_> = order.iter().copied().filter(is_copy).collect();
        let own = graph.port_name(port).unwrap_or_default();
        match (&copies[..], call.and_then(|call| copies.get(call))) {
            (_, Some(&copy)) | (&[copy], None) => Ok(Edge { node: copy, slot: port.slot().or(Some(0)) }),
            ([], _) => Err(format!(
                "'{own}' is in a loop or a branch, or the signature does not run it; name a tensor after that"
            )),
            _ => Err(format!(
                "'{own}' runs {} times; name its layer instead, as `layers` lists it",
                copies.len()
            )),
        }
    };
    let edges: Vec<_> =
        wanted.iter().map(edge).collect::<std::result::Result<_, _>>().map_err(EditError::Refused)?;
    read_directly(&mut flat, &order, &edges);
    let name = |edge: &Edge| format!("{}:{}", flat.items[edge.node].name, edge.slot.unwrap_or(0));
    let names = edges.iter().map(name).collect();

    let added = order.iter().copied().filter(|&index| index >= top.len());
    let mut out = Splice::new(graph.bytes());
    flat.emit(&top.iter().copied().chain(added).collect::<Vec<_>>(), false, &mut out, task)?;
    let rest = map_fields(graph.bytes(), &mut |number, _| {
        Ok(if number == graph_def::NODE { Step::Drop } else { Step::Keep })
    })?;
    let inlined = container::with_graph(&model, Span::concat([out.finish()?, rest]), &|_, _| Ok(Step::Keep))?;
    Ok((inlined.into(), names))
}

/// A name without the scopes at its start that only say that it was in a call.
fn without_calls(mut name: &str) -> &str {
    while let Some((scope, rest)) = name.split_once('/')
        && Class::of(scope.trim_end_matches(|c: char| c == '_' || c.is_ascii_digit())).call().is_some()
    {
        name = rest;
    }
    name
}

/// Makes whatever gets one of `tensors` by way of a call's results read it directly. A call waits for all of
/// its results, so it would go on needing what a feed of that one replaces.
fn read_directly(flat: &mut Flat, order: &[usize], tensors: &[Edge]) {
    for &index in order {
        for position in 0..flat.items[index].inputs.len() {
            let edge = flat.items[index].inputs[position];
            let source = &flat.items[edge.node];
            if let Some(&passed) = edge.slot.and_then(|slot| source.inputs.get(slot))
                && tensors.contains(&passed)
                && !tensors.contains(&edge)
                && matches!(source.op(), "Identity" | "IdentityN")
            {
                flat.items[index].inputs[position] = passed;
            }
        }
    }
}
