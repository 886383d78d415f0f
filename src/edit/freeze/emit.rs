//! Writes a flat body out as NodeDefs.

use foldhash::{HashMap, HashSet};
use prost::Message;

use super::flat::{Edge, Flat, FlatNode};
use crate::edit::splice::{Splice, attr_key};
use crate::edit::values::with_tensor;
use crate::edit::{EditError, Result};
use crate::proto::NodeDef;
use crate::proto::field::{function_def, graph_def, node_def};
use crate::proto::wire;
use crate::schema::{Ports, Release};
use crate::task::Task;

/// Hands out names that are not taken.
#[derive(Default)]
pub struct Names(HashMap<String, usize>);

impl Names {
    pub fn unique(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.0.contains_key(&name) {
            let tried = self.0.entry(wanted.into()).or_default();
            *tried += 1;
            name = format!("{wanted}_{tried}");
        }
        self.0.insert(name.clone(), 0);
        name
    }
}

impl Flat<'_> {
    /// Settles the names of the items in `order`. Those in `first` have the first pick.
    pub fn settle_names(&mut self, first: &[usize], order: &[usize]) {
        let mut names = Names::default();
        let mut is_named = vec![false; self.items.len()];
        for &index in first.iter().chain(order) {
            if !std::mem::replace(&mut is_named[index], true) {
                self.items[index].name = names.unique(&self.items[index].name);
            }
        }
    }

    /// An input as the top level spells it, or as a function does.
    pub fn spell(&self, edge: Edge, in_function: bool) -> Result<String> {
        let item = &self.items[edge.node];
        let name = &item.name;
        match edge.slot {
            None => Ok(format!("^{name}")),
            Some(0) if !in_function || is_argument(item) => Ok(name.clone()),
            Some(slot) if !in_function => Ok(format!("{name}:{slot}")),
            Some(slot) => {
                let op = match (&item.def, item.source) {
                    (None, Some(node)) => node.kind().op_def(),
                    _ => Release::newest().op(item.op()).map(|op| &**op),
                };
                let spelt = op.and_then(|op| {
                    let ports = Ports::resolve(&op.output_arg, item.attrs()).ok()?;
                    let (arg, range) = ports.named(&op.output_arg).find(|arg| arg.1.contains(&slot))?;
                    Some(format!("{name}:{arg}:{}", slot - range.start))
                });
                spelt.ok_or_else(|| {
                    EditError::Refused(format!("cannot freeze: '{name}' has no output {slot}"))
                })
            }
        }
    }

    /// Adds the items in `order` to a GraphDef or a FunctionDef. `out` must be on the graph's bytes.
    pub fn emit(&self, order: &[usize], in_function: bool, out: &mut Splice, task: &Task) -> Result<()> {
        let number = if in_function { function_def::NODE_DEF } else { graph_def::NODE };
        for item in order.iter().map(|&index| &self.items[index]).filter(|item| !is_argument(item)) {
            task.advance(1)?;
            let mut waits = HashSet::default();
            let data = item.inputs.iter().filter(|edge| edge.slot.is_some());
            let edges =
                data.chain(item.inputs.iter().filter(|edge| edge.slot.is_none() && waits.insert(edge.node)));
            let input = edges.map(|&edge| self.spell(edge, in_function)).collect::<Result<Vec<_>>>()?;
            if let Some(def) = &item.def {
                let def = NodeDef { name: item.name.clone(), input, ..NodeDef::clone(def) };
                let bytes = match &item.value {
                    Some(value) => with_tensor(&def, "value", value, task)?,
                    None => def.encode_to_vec().into(),
                };
                out.put(number, bytes)?;
            } else if let Some(node) = item.source {
                out.put_node(number, node.byte_range(), &mut |field, out| {
                    if field.delimited() == node_def::OP {
                        wire::put_bytes(out, node_def::NAME, item.name.as_bytes());
                        out.extend_from_slice(field.raw);
                        input.iter().for_each(|text| wire::put_bytes(out, node_def::INPUT, text.as_bytes()));
                    }
                    // Colocation mostly names variables, which are gone.
                    !matches!(field.delimited(), node_def::NAME | node_def::OP | node_def::INPUT)
                        && attr_key(field) != Some(b"_class")
                })?;
            }
        }
        Ok(())
    }
}

fn is_argument(item: &FlatNode) -> bool {
    item.source.is_some_and(|node| node.is_argument())
}
