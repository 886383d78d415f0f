//! Rewrites the ops that a converter lacks with ops that it has, in functions too.

mod compare;
mod nodes;

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

pub use compare::Comparison;

use super::{Adaptation, gather};
use crate::catalog::{Converter, Recipe};
use crate::check::{Conversion, why_not_converted};
use crate::edit::rewrite::{Editor, NodeAction, rewrite};
use crate::edit::splice::Step;
use crate::edit::{Edit, EditError, Result, container, editable, guard};
use crate::format::Model;
use crate::graph::{Body, Graph, Node, NodeId, Port};
use crate::infer::Inference;
use crate::proto::field::node_def;
use crate::proto::wire::{self, Field};
use crate::task::Task;

/// What was rewritten for a converter.
#[derive(Debug, Clone, Default)]
pub struct Rewritten {
    /// The ops, and what now does their work.
    pub changes: Vec<Adaptation>,
    /// A sentence for each rewrite that loses more than rounding.
    pub losses: Vec<String>,
    /// How far apart the old model's results and the new one's are, if anything changed.
    pub comparison: Option<Comparison>,
}

/// Puts each recipe's nodes in its node's place.
struct Adapter<'m> {
    replacements: HashMap<NodeId, nodes::Replacement>,
    graph: &'m Graph,
    /// How many inputs of the node that is being changed have gone by.
    inputs_seen: usize,
}

impl<'m> Adapter<'m> {
    fn new(graph: &'m Graph, recipes: &[(NodeId, &Recipe)]) -> Result<Self> {
        let plan =
            |&(id, recipe): &(NodeId, &Recipe)| Ok((id, nodes::Replacement::new(graph.node(id), recipe)?));
        Ok(Self { replacements: recipes.iter().map(plan).collect::<Result<_>>()?, graph, inputs_seen: 0 })
    }

    /// In a function, a tensor's name holds that of its op's output, and so may have changed.
    fn new_name(&self, port: Port) -> Option<&str> {
        let replacement = self.replacements.get(&port.source().filter(|_| !port.is_control())?)?;
        self.graph.node(port.source()?).body().name().map(|_| replacement.result.as_str())
    }
}

impl Editor for Adapter<'_> {
    fn node(&mut self, node: Node) -> Result<NodeAction> {
        self.inputs_seen = 0;
        if let Some(replacement) = self.replacements.get(&node.id()) {
            let defs = replacement.encode(node, |port| self.new_name(port));
            return Ok(NodeAction::After(defs, NodeAction::Drop.into()));
        }
        let reads_replaced = node.inputs().iter().any(|&port| self.new_name(port).is_some());
        Ok(if reads_replaced { NodeAction::Change } else { NodeAction::Keep })
    }

    fn field(&mut self, node: Node, field: &Field, out: &mut Vec<u8>) -> bool {
        if field.delimited() != node_def::INPUT {
            return true;
        }
        self.inputs_seen += 1;
        let name = node.inputs().get(self.inputs_seen - 1).and_then(|&port| self.new_name(port));
        name.inspect(|name| wire::put_bytes(out, node_def::INPUT, name.as_bytes())).is_none()
    }

    fn new_results<'g>(&self, function: Body<'g>) -> HashMap<&'g [u8], String> {
        let results = function.returns().iter();
        results
            .filter_map(|result| Some((result.name.as_bytes(), self.new_name(result.port)?.into())))
            .collect()
    }
}

/// The model with each of these nodes replaced.
fn apply(model: &Arc<Model>, recipes: &[(NodeId, &Recipe)], task: &Task) -> Result<Arc<Model>> {
    let graph = rewrite(&model.graph, &mut Adapter::new(&model.graph, recipes)?, task)?;
    let adapted = container::with_graph(model, graph, &|_, _| Ok(Step::Keep))?;
    guard::no_worse(model, adapted, guard::NodeMatching::SameNames, task)
}

/// Such as "Rewrote Erfc with Erf, Sub".
fn describe(node: Node, recipe: &Recipe) -> String {
    let mut seen = HashSet::default();
    let ops: Vec<_> = recipe.ops().filter(|op| seen.insert(*op)).collect();
    let how = match &ops[..] {
        [] => String::new(),
        few if few.len() <= 4 => format!(" with {}", few.join(", ")),
        _ => format!(" as {} simpler ops", recipe.ops().count()),
    };
    let cast =
        if nodes::is_cast(node, recipe) { format!(" to compute in {}", recipe.dtype) } else { String::new() };
    format!("Rewrote {}{how}{cast}", node.op())
}

/// Rewrites what `converter` refuses, wherever a rewrite is known.
pub fn adapt_for_converter(
    model: &Arc<Model>,
    converter: Converter,
    task: &Task,
) -> Result<(Edit, Rewritten)> {
    if let Some(why) = why_not_converted(model) {
        return Err(EditError::Refused(format!("{}: {why}", model.path.display())));
    }
    let (model, notes) = editable(model, task)?;
    let refused = Conversion::new(&Inference::new(model.clone(), Vec::new()), converter).blockers();
    let recipes: Vec<_> =
        refused.iter().filter_map(|found| Some((found.node, found.recipe.as_deref()?))).collect();
    if recipes.is_empty() {
        return Ok((Edit { model, summary: String::new(), notes }, Rewritten::default()));
    }
    let adapted = apply(&model, &recipes, task)?;
    let nodes = recipes.iter().map(|&(id, recipe)| (model.graph.node(id), recipe));
    let losses = nodes
        .clone()
        .flat_map(|(node, recipe)| recipe.losses.iter().map(move |loss| format!("{} now {loss}", node.op())));
    let rewritten = Rewritten {
        changes: gather(nodes.map(|(node, recipe)| (describe(node, recipe), node.full_name()))),
        losses: BTreeSet::from_iter(losses).into_iter().collect(),
        comparison: Some(compare::compare(&model, &adapted, converter, task)?),
    };
    Ok((Edit { model: adapted, summary: String::new(), notes }, rewritten))
}

#[cfg(test)]
mod accuracy_tests;
#[cfg(test)]
mod tests;
