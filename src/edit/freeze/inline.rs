//! Inlines just the calls that lead to some tensors, and leaves the rest of the model as it is.

use std::sync::Arc;

use super::flat::{Budget, Edge, Flat};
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
    flat.settle_names(&top, &order);

    let name = |&InnerTensor { port, call }: &InnerTensor| {
        let is_copy = |index: &usize| flat.items[*index].source.map(|node| node.id()) == port.source();
        let copies: Vec<_> = order.iter().copied().filter(is_copy).collect();
        let own = graph.port_name(port).unwrap_or_default();
        match (&copies[..], call.and_then(|call| copies.get(call))) {
            (_, Some(&copy)) | (&[copy], None) => {
                Ok(format!("{}:{}", flat.items[copy].name, port.slot().unwrap_or(0)))
            }
            ([], _) => Err(format!(
                "'{own}' is in a loop or a branch, or the signature does not run it; name a tensor after that"
            )),
            _ => Err(format!(
                "'{own}' runs {} times; name its layer instead, as `layers` lists it",
                copies.len()
            )),
        }
    };
    let names = wanted.iter().map(name).collect::<std::result::Result<_, _>>().map_err(EditError::Refused)?;

    let added = order.iter().copied().filter(|&index| index >= top.len());
    let mut out = Splice::new(graph.bytes());
    flat.emit(&top.iter().copied().chain(added).collect::<Vec<_>>(), false, &mut out, task)?;
    let rest = map_fields(graph.bytes(), &mut |number, _| {
        Ok(if number == graph_def::NODE { Step::Drop } else { Step::Keep })
    })?;
    let inlined = container::with_graph(&model, Span::concat([out.finish()?, rest]), &|_, _| Ok(Step::Keep))?;
    Ok((inlined.into(), names))
}
