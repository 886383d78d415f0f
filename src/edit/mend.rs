//! Applies the fixes that `check` offers.

use std::sync::Arc;

use foldhash::HashMap;

use super::rewrite::{Editor, Fate, retain_peers, rewrite};
use super::splice::{Step, attr_key};
use super::{Edit, Result, container, editable};
use crate::diagnostic::Fix;
use crate::format::Model;
use crate::graph::{Node, NodeId};
use crate::proto::wire::{self, Field};
use crate::report::counted;
use crate::task::Task;

struct Mender<'a> {
    fixes: HashMap<NodeId, Vec<&'a Fix>>,
    has_written_inputs: bool,
}

impl Editor for Mender<'_> {
    fn node(&mut self, node: Node) -> Result<Fate> {
        self.has_written_inputs = false;
        Ok(match self.fixes.get(&node.id()) {
            None => Fate::Keep,
            Some(fixes) if fixes.contains(&&Fix::DropDuplicate) => Fate::Drop,
            Some(_) => Fate::Change,
        })
    }

    fn field(&mut self, node: Node, field: &Field, out: &mut Vec<u8>) -> bool {
        let fixes = self.fixes.get(&node.id()).map_or(&[][..], Vec::as_slice);
        match (field.delimited(), attr_key(field)) {
            (3, _) if fixes.contains(&&Fix::ControlsLast) => {
                if !std::mem::replace(&mut self.has_written_inputs, true) {
                    let mut inputs = node.to_def().input;
                    inputs.sort_by_key(|input| input.starts_with('^'));
                    inputs.iter().for_each(|input| wire::put_bytes(out, 3, input.as_bytes()));
                }
                false
            }
            (4, _) => !fixes.contains(&&Fix::ClearDevice),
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

/// Applies each fix to its node.
pub fn mend(model: &Arc<Model>, fixes: &[(NodeId, Fix)], task: &Task) -> Result<Edit> {
    let (model, notes) = editable(model, task)?;
    let mut mender = Mender { fixes: HashMap::default(), has_written_inputs: false };
    fixes.iter().for_each(|(node, fix)| mender.fixes.entry(*node).or_default().push(fix));
    let graph = rewrite(&model.graph, &mut mender, task)?;
    Ok(Edit {
        model: container::with_graph(&model, graph, &|_, _| Ok(Step::Keep))?.into(),
        summary: format!("Mended {}", counted(mender.fixes.len(), "node")),
        notes,
    })
}
