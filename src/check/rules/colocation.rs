//! Nodes that ask to be placed with another.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Context, Rule};
use crate::diagnostic::{Finding, Fix, NODE};

pub(super) const RULES: &[&Rule] = &[&STALE];

const STALE: Rule = Rule::error(
    "stale-colocation",
    "A node is colocated with one that does not exist",
    "The `_class` attr names a node that was removed or renamed, typically a variable that freezing or pruning took \
     away. Colocation only affects placement, so `strip --colocation` removes it safely.",
);

pub(super) fn check(cx: &mut Context) {
    let help = cx.edit_command("strip", "--colocation");
    let stale = |peer: &str| {
        let finding =
            STALE.finding(format!("Node '{NODE}' expects to be colocated with unknown node '{peer}'"));
        finding
            .cause("that node was removed or renamed, but the `_class` attr was not updated")
            .help(&help)
            .fix(Fix::DropPeer(peer.into()))
    };
    let mut shared = HashMap::<&str, Arc<Finding>>::default();
    let top = cx.graph.top();
    for (node, peer) in cx.graph.missing_peers() {
        if cx.model.cut.is_none() {
            cx.report(node, shared.entry(peer).or_insert_with(|| stale(peer).into()).clone());
        }
    }
    // A list that also holds other strings is an ordinary attr to the index.
    cx.report_kinds(|_, kind, in_function| {
        let entries = kind.attrs().own("_class").and_then(|value| value.list()).filter(|_| !in_function);
        let peers = entries
            .into_iter()
            .flat_map(|list| &list.s)
            .filter_map(|entry| str::from_utf8(entry).ok()?.strip_prefix("loc:@"));
        peers.filter(|peer| top.find(peer).is_none()).map(stale).collect::<Vec<_>>()
    });
}

#[cfg(test)]
mod tests {
    use crate::check::codes;

    #[test]
    fn only_loc_entries_must_name_a_node() {
        for entries in ["'loc:@a','loc:@gone'", "'other','loc:@gone'"] {
            let want = "error stale-colocation: Node 'a' expects to be colocated with unknown node 'gone'";
            assert_eq!(codes(&format!("a = NoOp() _class=({entries})"), None), [want]);
        }
    }
}
