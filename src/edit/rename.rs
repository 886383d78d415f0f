//! Renames top-level nodes, and everything that mentions them.

use std::sync::Arc;

use super::mentions::{self, Layout, RenameNode, rename_tensor};
use super::rewrite::{Editor, NodeAction, rewrite};
use super::splice::{Step, attr_key};
use super::{Edit, EditError, Result, container, editable, guard};
use crate::catalog::{Class, Flow};
use crate::format::Model;
use crate::graph::Node;
use crate::proto::field::node_def;
use crate::proto::wire::{self, Field};
use crate::report::counted;
use crate::source::Span;
use crate::task::Task;

/// How names change. The steps apply in the order of the fields.
#[derive(Debug, Clone, Default)]
pub struct Renaming {
    /// Old and new names, each of a node, a scope or both. The first that fits applies.
    pub moves: Vec<(String, String)>,
    /// Taken off the front of each name that has it.
    pub remove_prefix: String,
    /// Taken off the end of each name that has it.
    pub remove_suffix: String,
    /// Put before every name.
    pub prefix: String,
    /// Put after every name.
    pub suffix: String,
}

impl Renaming {
    fn rename_node(&self, name: &[u8], out: &mut Vec<u8>) {
        let moved = self.moves.iter().find_map(|(old, new)| {
            let rest = name.strip_prefix(old.as_bytes()).filter(|rest| matches!(rest, [] | [b'/', ..]))?;
            Some([new.as_bytes(), rest].concat())
        });
        let mut name = moved.as_deref().unwrap_or(name);
        // Comparing with an empty string, whose pointer dangles, takes a slow path in `memcmp`.
        if !self.remove_prefix.is_empty() {
            name = name.strip_prefix(self.remove_prefix.as_bytes()).unwrap_or(name);
        }
        if !self.remove_suffix.is_empty() {
            name = name.strip_suffix(self.remove_suffix.as_bytes()).unwrap_or(name);
        }
        [self.prefix.as_bytes(), name, self.suffix.as_bytes()]
            .iter()
            .for_each(|part| out.extend_from_slice(part));
    }
}

struct Renamer<'a> {
    rename_node: &'a RenameNode<'a>,
    renamed: usize,
}

impl Editor for Renamer<'_> {
    fn node(&mut self, node: Node) -> Result<NodeAction> {
        Ok(if node.graph().top().ids().contains(&node.id().index()) {
            NodeAction::Change
        } else {
            NodeAction::Keep
        })
    }

    fn field(&mut self, node: Node, field: &Field, out: &mut Vec<u8>) -> bool {
        let layout = match attr_key(field) {
            None if matches!(field.delimited(), node_def::NAME | node_def::INPUT) => None,
            Some(b"_class") => Some(&mentions::CLASS_ATTR),
            Some(b"frame_name") if node.class() == Class::Flow(Flow::Enter) => Some(&mentions::STRING_ATTR),
            _ => return true,
        };
        let body = wire::open(out, field.number);
        match layout {
            Some(layout) => layout.rename_all(field.body, self.rename_node, out),
            None if field.number == node_def::INPUT => rename_tensor(field.body, self.rename_node, out),
            None => {
                (self.rename_node)(field.body, out);
                self.renamed += usize::from(out[body..] != *field.body);
            }
        }
        wire::close(out, body);
        false
    }

    fn debug_info(&mut self, old: Span) -> Result<Step> {
        renamed(&mentions::DEBUG_INFO, &old, self.rename_node)
    }
}

fn renamed(layout: &Layout, old: &Span, rename_node: &RenameNode) -> Result<Step> {
    let mut new = Vec::new();
    layout.rename_all(&old.to_vec()?, rename_node, &mut new);
    Ok(Step::Body(new.into()))
}

/// Renames the top-level nodes. Inputs, colocation, loop frames, signatures, savers, assets and
/// collections follow.
pub fn rename(model: &Arc<Model>, renaming: &Renaming, task: &Task) -> Result<Edit> {
    let (model, mut notes) = editable(model, task)?;
    let rename_node = &|name: &[u8], out: &mut Vec<u8>| renaming.rename_node(name, out);
    let is_renamed = |node: &Node| {
        let mut name = Vec::new();
        rename_node(node.name().as_bytes(), &mut name);
        name != node.name().as_bytes()
    };
    if model.meta.as_ref().is_some_and(|meta| meta.saver.is_none() && meta.object_graph.is_none()) {
        let mut variables =
            model.graph.top().nodes().filter(|node| model.variable_value(node.id()).is_some());
        if let Some(variable) = variables.find(is_renamed) {
            return Err(EditError::Refused(format!(
                "this model has no saver, so its variables are restored by name, and renaming '{}' would \
                 part it from its value; `freeze` it first",
                variable.name()
            )));
        }
    }
    let mut renamer = Renamer { rename_node, renamed: 0 };
    let graph = rewrite(&model.graph, &mut renamer, task)?;
    let in_meta = &|number, old: Span| match mentions::in_meta_graph(number) {
        Some(layout) => renamed(layout, &old, rename_node),
        None => Ok(Step::Keep),
    };
    if model.meta.as_ref().is_some_and(|meta| meta.collections.contains_key("serving_signatures")) {
        notes.push("The SessionBundle signatures in `serving_signatures` still use the old names.".into());
    }
    Ok(Edit {
        model: guard::no_worse(
            &model,
            container::with_graph(&model, graph, in_meta)?,
            guard::NodeMatching::SameIds,
            task,
        )?,
        summary: format!("Renamed {}", counted(renamer.renamed, "node")),
        notes,
    })
}
