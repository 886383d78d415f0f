//! Colocation lists. They differ from node to node and would make every kind unique, so they are kept apart.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::interner::Interner;
use super::{Graph, Node, NodeId};
use crate::proto::field::{attr_value, map_entry};
use crate::proto::wire;

/// How the map entry of the `_class` attr starts.
const CLASS_KEY: &[u8] = b"\x0a\x06_class";

/// False only if none of these fields of a node is a `_class` attr.
#[inline]
pub(super) fn may_have_class(fields: &[u8]) -> bool {
    static KEY: LazyLock<Finder> = LazyLock::new(|| Finder::new("_class"));
    KEY.find(fields).is_some()
}

#[derive(Default)]
pub(super) struct Peers {
    /// Each node with the id of a name that it lists, sorted by node.
    listed: Vec<(NodeId, u32)>,
    names: Interner,
}

impl Peers {
    /// Takes an attr of `node` if it is a `_class` list of nothing but `loc:@` entries, and says whether it is.
    #[inline]
    pub fn take(&mut self, node: NodeId, entry: &[u8]) -> bool {
        entry.strip_prefix(CLASS_KEY).is_some_and(|value| self.take_list(node, value).is_some())
    }

    /// Drops what was taken of the latest node.
    pub fn forget(&mut self, node: NodeId) {
        while self.listed.pop_if(|peer| peer.0 == node).is_some() {}
    }

    fn take_list(&mut self, node: NodeId, value: &[u8]) -> Option<()> {
        let list = only(only(value, map_entry::VALUE)?, attr_value::LIST).filter(|list| !list.is_empty())?;
        let names = wire::fields(list).map(|item| {
            item.ok()
                .filter(|item| item.delimited() == attr_value::list_value::S)?
                .body
                .strip_prefix(b"loc:@")
        });
        names.clone().try_for_each(|name| name.map(drop))?;
        for name in names.flatten() {
            // A variable's helpers come one after another, and all name it.
            let last = self.listed.last().map(|last| last.1).filter(|&id| self.names.get(id) == name);
            let id = last.unwrap_or_else(|| self.names.intern(&super::as_utf8(name)));
            self.listed.push((node, id));
        }
        Some(())
    }

    fn name(&self, id: u32) -> &str {
        str::from_utf8(self.names.get(id)).unwrap_or_default()
    }
}

/// The body of a message's one field, if it has no other.
fn only(message: &[u8], number: u32) -> Option<&[u8]> {
    let field = wire::fields(message).next()?.ok()?;
    (field.delimited() == number && field.raw.len() == message.len()).then_some(field.body)
}

impl<'g> Node<'g> {
    /// The nodes that its `_class` attr colocates it with: each name, and the node if it exists.
    pub fn peers(self) -> impl Iterator<Item = (&'g str, Option<NodeId>)> {
        let peers = &self.graph().scanned.peers;
        let own = &peers.listed[peers.listed.partition_point(|peer| peer.0 < self.id())..];
        let names = own.iter().take_while(move |peer| peer.0 == self.id()).map(|peer| peers.name(peer.1));
        names.map(move |name| (name, self.body().find(name).map(Node::id)))
    }
}

impl Graph {
    /// Each top-level node that is colocated with one that does not exist, and that one's name.
    pub(crate) fn missing_peers(&self) -> impl Iterator<Item = (NodeId, &str)> {
        let (peers, top) = (&self.scanned.peers, self.top());
        let is_missing: Vec<_> =
            (0..peers.names.len() as u32).map(|id| top.find(peers.name(id)).is_none()).collect();
        let listed = peers.listed.iter().take_while(move |peer| peer.0.index() < top.ids().end);
        listed.filter(move |peer| is_missing[peer.1 as usize]).map(|peer| (peer.0, peers.name(peer.1)))
    }
}
