//! The first words of the table that an op looks things up in.

use foldhash::HashMap;

use crate::catalog::{Access, Class, TableUse};
use crate::format::Model;
use crate::graph::{CallTree, Instance, Node, NodeId};
use crate::ops::vocabulary;
use crate::tensor::{Data, TensorHandle};

/// So many entries are looked at, for so many to be shown.
const LOOKED_AT: u64 = 1000;
const SHOWN: usize = 3;

/// What loading does to tables, and to the variables that hold the paths of their files.
pub(super) struct Vocabularies {
    fillers: HashMap<String, Instance>,
    assigned: HashMap<NodeId, NodeId>,
}

/// Nodes that share a name are one table.
fn identity(table: Node) -> String {
    let shared = table.attrs().str("shared_name").ok().filter(|name| !name.is_empty());
    shared.map_or_else(|| table.full_name(), Into::into)
}

impl Vocabularies {
    pub fn of(tree: &CallTree) -> Self {
        let mut fillers = HashMap::default();
        let mut assigned = HashMap::default();
        for (at, node) in tree.instances() {
            if node.class().fills_table() {
                fillers.extend(tree.source_node(at, 0).map(|table| (identity(table), at)));
            } else if node.class() == Class::Access(Access::Assign)
                && let Some((variable, value)) = tree.source_node(at, 0).zip(tree.source_node(at, 1))
                && value.body().name().is_none()
            {
                assigned.insert(variable.id(), value.id());
            }
        }
        Self { fillers, assigned }
    }

    /// The number of keys in the table that `lookup` reads, and the first few that look like real words.
    pub fn words(
        &self,
        model: &Model,
        tree: &CallTree,
        lookup: Instance,
        most_bytes: u64,
    ) -> Option<(u64, Vec<String>)> {
        let keys = self.keys(model, tree, tree.source_node(lookup, 0)?, most_bytes)?;
        let texts: Vec<_> = match keys.read(0..keys.elements().min(LOOKED_AT)).ok()? {
            Data::Str(all) => all.into_iter().filter_map(|word| String::from_utf8(word).ok()).collect(),
            numbers => (0..numbers.len()).filter_map(|at| Some(numbers.integer(at)?.to_string())).collect(),
        };
        let is_word =
            |text: &String| !text.trim().is_empty() && !text.starts_with(['[', '<']) && text.len() <= 40;
        // Among words, a number is as a rule a marker too.
        let (numbers, words): (Vec<_>, Vec<_>) =
            texts.into_iter().filter(is_word).partition(|text| text.parse::<i64>().is_ok());
        let first: Vec<_> = words.into_iter().chain(numbers).take(SHOWN).collect();
        (!first.is_empty()).then_some((keys.elements(), first))
    }

    fn keys(&self, model: &Model, tree: &CallTree, table: Node, most_bytes: u64) -> Option<TensorHandle> {
        let filler = *self.fillers.get(&identity(table))?;
        let (given, _) = tree.source(filler, 1)?;
        if tree.node(filler).class() == Class::TableUse(TableUse::Fill) {
            // A table that takes markers is saved with its unused places.
            let saved =
                || model.saved_tensor(model.table_keys(table.id()).filter(|_| table.inputs().is_empty())?[0]);
            return tree.node(given).constant().map_or_else(saved, Result::ok);
        }
        let is_read = tree.node(given).class() == Class::Access(Access::Read);
        let path = if is_read { tree.source_node(given, 0)?.id() } else { given.node };
        let path = self.assigned.get(&path).unwrap_or(&path);
        let asset = model.assets().into_iter().find(|asset| asset.node == Some(*path))?;
        let dtype = |name| table.attrs().dtype(name).ok();
        let read = vocabulary::read(
            &asset,
            tree.node(filler).attrs(),
            dtype("key_dtype")?,
            dtype("value_dtype")?,
            most_bytes,
        );
        Some(TensorHandle::new(read.ok()?.keys))
    }
}
