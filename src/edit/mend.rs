//! Applies the fixes that `check` offers.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::rewrite::{Editor, NodeAction, retain_peers, rewrite};
use super::splice::{Step, attr_key};
use super::{Edit, Result, container, editable};
use crate::diagnostic::Fix;
use crate::format::Model;
use crate::graph::{Graph, Node, NodeId};
use crate::proto::field::node_def;
use crate::proto::wire::{self, Field};
use crate::report::{counted, thousands};
use crate::sort::SharedSort;
use crate::task::Task;

struct Mender<'a> {
    fixes: HashMap<NodeId, Vec<&'a Fix>>,
    has_written_inputs: bool,
}

impl Editor for Mender<'_> {
    fn node(&mut self, node: Node) -> Result<NodeAction> {
        self.has_written_inputs = false;
        Ok(match self.fixes.get(&node.id()) {
            None => NodeAction::Keep,
            Some(fixes) if fixes.contains(&&Fix::DropDuplicate) => NodeAction::Drop,
            Some(_) => NodeAction::Change,
        })
    }

    fn field(&mut self, node: Node, field: &Field, out: &mut Vec<u8>) -> bool {
        let fixes = self.fixes.get(&node.id()).map_or(&[][..], Vec::as_slice);
        match (field.delimited(), attr_key(field)) {
            (node_def::INPUT, _) if fixes.contains(&&Fix::ControlsLast) => {
                if !std::mem::replace(&mut self.has_written_inputs, true) {
                    let mut inputs = node.to_def().input;
                    inputs.shared_sort_by_key(|input| input.starts_with('^'));
                    inputs.iter().for_each(|input| wire::put_bytes(out, node_def::INPUT, input.as_bytes()));
                }
                false
            }
            (node_def::DEVICE, _) => !fixes.contains(&&Fix::ClearDevice),
            (_, Some(key))
                if fixes.iter().any(|fix| matches!(fix, Fix::DropAttr(name) if name.as_bytes() == key)) =>
            {
                false
            }
            _ => retain_peers(field, out, |name| {
                !fixes.iter().any(|fix| matches!(fix, Fix::DropPeer(peer) if peer == name))
            }),
        }
    }
}

/// A line for each kind of fix, with the first few nodes that get it.
fn describe(graph: &Graph, fixes: &[(NodeId, Fix)]) -> Vec<String> {
    const NAMED: usize = 3;
    let mut by_deed = BTreeMap::<_, Vec<_>>::new();
    for (node, fix) in fixes {
        let deed = match fix {
            Fix::DropAttr(name) => format!("Removed the attr '{name}' from"),
            Fix::DropPeer(_) => "Removed colocation with a missing node from".into(),
            Fix::ControlsLast => "Put the control inputs last in".into(),
            Fix::ClearDevice => "Removed the device of".into(),
            Fix::DropDuplicate => "Removed an exact copy of".into(),
        };
        by_deed.entry(deed).or_default().push(*node);
    }
    let line = |(deed, mut nodes): (String, Vec<NodeId>)| {
        nodes.shared_sort();
        nodes.dedup();
        let names = nodes.iter().take(NAMED).map(|&id| format!("'{}'", graph.node(id).full_name()));
        let names = Vec::from_iter(names).join(", ");
        match nodes.len().saturating_sub(NAMED) {
            0 => format!("{deed} {names}."),
            more => format!("{deed} {names} and {} more.", thousands(more)),
        }
    };
    by_deed.into_iter().map(line).collect()
}

/// Applies each fix to its node.
pub fn mend(model: &Arc<Model>, fixes: &[(NodeId, Fix)], task: &Task) -> Result<Edit> {
    let (model, mut notes) = editable(model, task)?;
    let mut mender = Mender { fixes: HashMap::default(), has_written_inputs: false };
    fixes.iter().for_each(|(node, fix)| mender.fixes.entry(*node).or_default().push(fix));
    let graph = rewrite(&model.graph, &mut mender, task)?;
    notes.extend(describe(&model.graph, fixes));
    Ok(Edit {
        model: container::with_graph(&model, graph, &|_, _| Ok(Step::Keep))?.into(),
        summary: format!("Mended {}", counted(mender.fixes.len(), "node")),
        notes,
    })
}
