//! Which entry of the checkpoint each variable node stands for.

use foldhash::HashMap;

use super::model::{Link, Pairing};
use super::{Checkpoint, Model, Part, Restore, Saved, Variable, restore};
use crate::graph::{Node, NodeId};
use crate::names::Input;
use crate::proto::VariableDef;
use crate::proto::collection_def::Kind;
use crate::sort::SharedSort;
use crate::tensor::TensorHandle;

/// Handles with the same container and shared name are one variable.
fn shared_name(node: Node<'_>) -> Option<(&str, &str)> {
    let name = node.attrs().str("shared_name").ok().filter(|name| !name.is_empty())?;
    Some((node.attrs().str("container").unwrap_or_default(), name))
}

impl Model {
    /// The checkpoint, if one was found and could be read.
    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        if let Saved::Found(checkpoint) = &self.saved { Some(checkpoint) } else { None }
    }

    /// The checkpoint's entries, sorted by key.
    pub fn variables(&self) -> &[Variable] {
        self.checkpoint().map_or(&[], Checkpoint::variables)
    }

    /// The variable with this key, or else this readable name.
    pub fn variable(&self, name: &str) -> Option<&Variable> {
        let by_key = self.checkpoint()?.position(name).map(|position| &self.variables()[position]);
        by_key.or_else(|| self.variables().iter().find(|variable| variable.name == name))
    }

    /// The node that loading runs to restore the variables.
    pub(crate) fn restore_op(&self) -> Option<Node<'_>> {
        self.graph.top().find(Input::parse(&self.meta.as_ref()?.saver.as_ref()?.restore_op_name).node())
    }

    /// All that [`Self::restore_op`] reads from the checkpoint.
    pub(crate) fn restores(&self) -> &[Restore] {
        self.lazy.restores.get_or_init(|| self.restore_op().map(restore::restores).unwrap_or_default())
    }

    /// The checkpoint keys that a table's keys and values are restored from.
    pub(crate) fn table_keys(&self, table: NodeId) -> Option<[&str; 2]> {
        let key =
            |is_values| self.restores().iter().find(|restore| restore.table == Some((table, is_values)));
        Some([&key(false)?.key, &key(true)?.key])
    }

    /// The checkpoint's tensor under a key.
    pub(crate) fn saved_tensor(&self, key: &str) -> Option<TensorHandle> {
        let checkpoint = self.checkpoint()?;
        Some(checkpoint.entries()[checkpoint.position(key)?].tensor.clone())
    }

    /// The top-level variable nodes.
    pub fn variable_nodes(&self) -> impl Iterator<Item = Node<'_>> {
        let is_variable: Vec<_> = self.graph.ops().iter().map(|op| op.traits.class.is_variable()).collect();
        let count = if is_variable.contains(&true) { usize::MAX } else { 0 };
        self.graph.top().nodes().take(count).filter(move |node| is_variable[node.kind().op_id().index()])
    }

    /// The saved value of a top-level variable node; of a partitioned variable, the node's own part.
    pub fn variable_value(&self, node: NodeId) -> Option<TensorHandle> {
        let (position, part) = self.link(node)?;
        let whole = &self.checkpoint()?.entries()[*position].tensor;
        let ranges = part.within(whole.dims())?;
        let is_whole = ranges.iter().map(ExactSizeIterator::len).eq(whole.dims().iter().copied());
        let value = if is_whole { whole.clone() } else { whole.window(&ranges) };
        Some(value.on_device(self.graph.node(node).kind().device()))
    }

    /// The checkpoint's entry that a top-level variable node is restored from.
    pub fn variable_of(&self, node: NodeId) -> Option<&Variable> {
        let (position, _) = self.link(node).filter(|_| self.graph.node(node).is_variable())?;
        self.variables().get(*position)
    }

    /// The nodes that are restored from a key: one, or one for each part.
    pub fn nodes_of(&self, key: &str) -> Vec<NodeId> {
        let Some(position) = self.checkpoint().and_then(|checkpoint| checkpoint.position(key)) else {
            return Vec::new();
        };
        let all = &self.pairing().nodes;
        let later = all[all.partition_point(|pair| pair.0 < position)..].iter();
        later.take_while(|pair| pair.0 == position).map(|pair| pair.1).collect()
    }

    pub(super) fn link(&self, node: NodeId) -> Option<&Link> {
        self.pairing().links.get(&node)
    }

    /// The links by node name, for a model made from this one that may have lost its restore op.
    pub(super) fn links_by_name(&self) -> HashMap<String, Link> {
        self.pairing()
            .links
            .iter()
            .map(|(&node, link)| (self.graph.node(node).name().into(), link.clone()))
            .collect()
    }

    fn pairing(&self) -> &Pairing {
        self.lazy.pairing.get_or_init(|| {
            let Some(checkpoint) = self.checkpoint() else { return Pairing::default() };
            let mut links: HashMap<_, _> = match self.restore_op() {
                Some(_) => {
                    self.restores().iter().filter_map(|restore| restored(checkpoint, restore)).collect()
                }
                None => self.links_without_saver(checkpoint),
            };
            let loose: Vec<_> =
                self.variable_nodes().filter(|node| !links.contains_key(&node.id())).collect();
            if !loose.is_empty() {
                let named =
                    |(&node, link): (_, &Link)| Some((shared_name(self.graph.node(node))?, link.clone()));
                let shared: HashMap<_, _> = links.iter().filter_map(named).collect();
                links.extend(
                    loose
                        .iter()
                        .filter_map(|&node| Some((node.id(), shared.get(&shared_name(node)?)?.clone()))),
                );
            }
            let mut nodes: Vec<_> = links.iter().map(|(&node, link)| (link.0, node)).collect();
            nodes.shared_sort();
            Pairing { links, nodes }
        })
    }

    /// With no restore op, TensorFlow 1 goes by the names of the nodes.
    fn links_without_saver(&self, checkpoint: &Checkpoint) -> HashMap<NodeId, Link> {
        let listed =
            match self.meta.as_ref().and_then(|meta| meta.collections.get("variables")?.kind.as_ref()) {
                Some(Kind::BytesList(list)) => &list.value[..],
                _ => &[],
            };
        let partition = |bytes: &Vec<u8>| {
            let def: VariableDef = crate::proto::wire::parse(bytes).ok()?;
            let info = def.save_slice_info_def?;
            let link = (
                checkpoint.position(&info.full_name)?,
                Part::from_offsets(&info.var_offset, &info.var_shape)?,
            );
            Some((Input::parse(&def.variable_name).node().to_owned(), link))
        };
        let partitions: HashMap<_, _> = listed.iter().filter_map(partition).collect();
        let link = |name: &str| match &self.lazy.inherited {
            Some(inherited) => inherited.get(name).cloned(),
            None => {
                partitions.get(name).cloned().or_else(|| Some((checkpoint.position(name)?, Part::default())))
            }
        };
        self.variable_nodes().filter_map(|node| Some((node.id(), link(node.name())?))).collect()
    }
}

fn restored(checkpoint: &Checkpoint, restore: &Restore) -> Option<(NodeId, Link)> {
    let part = if restore.slice.is_empty() { Part::default() } else { Part::parse(&restore.slice)?.1 };
    Some((restore.target?, (checkpoint.position(&restore.key)?, part)))
}
