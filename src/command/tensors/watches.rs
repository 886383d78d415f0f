//! `watches`: the tensors that tfdbg watches in a graph or a dump.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::command::{Command, CommandError, Workspace};
use crate::names::{DebugNode, is_debug_node};
use crate::report::{Cell, Report, Table, Text, Tone, counted};
use crate::sort::SharedSort;

/// List tfdbg's debug nodes: the tensor that each watches, its index and its debug op
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Watches {}

/// One debug op on one tensor.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Watch {
    /// The watched tensor.
    pub tensor: String,
    /// The position of this debug op among those on the same tensor.
    pub index: Option<u32>,
    /// The debug op.
    pub debug_op: String,
    /// The debug node, if it is in the open graph.
    pub node: Option<String>,
    /// Where it sends the tensor.
    pub urls: Vec<String>,
    /// How many times it was dumped, if a dump is open.
    pub dumps: Option<usize>,
    /// What is wrong with the debug node's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// A model's watches, sorted by tensor.
#[derive(Debug, Clone, Serialize)]
pub struct WatchList(pub Vec<Watch>);

impl Command for Watches {
    type Report = WatchList;

    fn run(self, workspace: &mut Workspace) -> Result<WatchList, CommandError> {
        let model = workspace.model()?;
        let mut dumped = BTreeMap::<_, usize>::new();
        model
            .dumps
            .iter()
            .for_each(|dump| *dumped.entry((&*dump.node, dump.slot, &*dump.debug_op)).or_default() += 1);
        let mut watches = Vec::new();
        let mut unmatched = dumped.clone();
        for node in model.graph.nodes().filter(|node| is_debug_node(node.name())) {
            let urls = node.attrs().list("debug_urls").into_iter().flat_map(|list| &list.s);
            let urls = urls.map(|url| String::from_utf8_lossy(url).into()).collect();
            let watch =
                Watch { node: Some(node.full_name()), debug_op: node.op().into(), urls, ..Watch::default() };
            watches.push(match DebugNode::parse(node.name()) {
                Ok(DebugNode { node, slot, index, op }) => {
                    unmatched.remove(&(node, slot, op));
                    let dumps =
                        (!dumped.is_empty()).then(|| dumped.get(&(node, slot, op)).copied().unwrap_or(0));
                    Watch {
                        tensor: format!("{node}:{slot}"),
                        index: Some(index),
                        debug_op: op.into(),
                        dumps,
                        ..watch
                    }
                }
                Err(error) => Watch { error: Some(error.to_string()), ..watch },
            });
        }
        // These were watched on other devices, or in other runs.
        watches.extend(unmatched.into_iter().map(|((node, slot, op), count)| Watch {
            tensor: format!("{node}:{slot}"),
            debug_op: op.into(),
            dumps: Some(count),
            ..Watch::default()
        }));
        watches.shared_sort_by(|a, b| (&a.tensor, a.index).cmp(&(&b.tensor, b.index)));
        Ok(WatchList(watches))
    }
}

impl Report for WatchList {
    fn text(&self, out: &mut Text) {
        if self.0.is_empty() {
            return out.line(Tone::Plain, "Nothing is watched: this graph has no tfdbg debug nodes.");
        }
        self.0
            .iter()
            .filter_map(|watch| watch.error.as_ref())
            .for_each(|error| out.line(Tone::Warning, error));
        let cells = |watch: &Watch| {
            [
                Cell::new(Tone::Plain, &watch.tensor),
                Cell::right(Tone::Dim, watch.index.map_or(String::new(), |index| index.to_string())),
                Cell::new(Tone::Op, &watch.debug_op),
                Cell::new(
                    Tone::Dim,
                    watch.dumps.map_or_else(|| watch.urls.join(" "), |count| counted(count, "dump")),
                ),
            ]
        };
        Table::stream(out, 0, self.0.iter().filter(|watch| watch.error.is_none()).map(cells));
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{run, workspace};

    #[test]
    fn names_are_split_and_bad_ones_reported() {
        let graph = "
            __dbg_a_b/c:1_1_DebugNanCount = DebugNanCount()
            __dbg_a_b/c:1_0_DebugIdentity = DebugIdentity() debug_urls=('file:///d')
            __dbg_c_0_DebugIdentity = DebugIdentity()";
        let want = "Invalid tensor name in debug node name: '__dbg_c_0_DebugIdentity'\na_b/c:1  0  DebugIdentity  file:///d\na_b/c:1  1  DebugNanCount\n";
        assert_eq!(run(&mut workspace(graph), "watches"), want);
    }
}
