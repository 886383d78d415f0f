//! What a graph's restore op reads from the checkpoint, and where each value goes.

use foldhash::HashMap;

use crate::catalog::{Access, Checkpoint, Class, TableUse};
use crate::graph::{CallTree, Instance, Node, NodeId};
use crate::tensor::{DType, Data};

/// One tensor that loading reads from the checkpoint.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Restore {
    /// The Restore op, which may be in a function.
    pub node: NodeId,
    /// The checkpoint key.
    pub key: String,
    /// The part that is read, as [`super::Part::parse`] takes it; empty for all of it.
    pub slice: String,
    /// The dtype that the op expects.
    pub dtype: Option<DType>,
    /// The top-level variable that is assigned the value. Tables and iterators have none.
    pub target: Option<NodeId>,
    /// The top-level table that takes the value, and whether as its values rather than its keys.
    pub table: Option<(NodeId, bool)>,
}

fn strings(tree: &CallTree, at: Instance, input: usize, most: usize) -> Option<Vec<String>> {
    let constant = tree.source_node(at, input)?.constant()?.ok()?;
    let count = constant.stored_elements().ok()?.saturating_add(1 << 16).min(most as u64);
    let Data::Str(strings) = constant.read(0..count).ok()? else { return None };
    Some(strings.iter().map(|string| String::from_utf8_lossy(string).into()).collect())
}

/// Every restore that running `root` leads to.
pub(super) fn restores(root: Node) -> Vec<Restore> {
    let graph = root.graph();
    let tree = CallTree::of_run(graph, &[root.id()], Default::default(), &vec![true; graph.bodies().len()]);
    let of_class = |class| tree.instances().filter(move |(_, node)| node.class() == class);

    let mut targets = HashMap::<_, Vec<_>>::default();
    for (assign, _) in of_class(Class::Access(Access::Assign)) {
        let variable = tree.source_node(assign, 0).filter(|node| node.body().name().is_none());
        if let Some((variable, value)) = variable.zip(tree.source(assign, 1)) {
            targets.entry(value).or_default().extend(variable.is_variable().then_some(variable.id()));
        }
    }
    let mut tables = HashMap::default();
    for (fill, _) in of_class(Class::TableUse(TableUse::Fill)) {
        let Some(table) = tree.source_node(fill, 0) else { continue };
        tables.extend(
            [1, 2]
                .into_iter()
                .filter_map(|input| Some((tree.source(fill, input)?, (table.id(), input == 2)))),
        );
    }
    let mut restores = Vec::new();
    for (at, node) in of_class(Class::Checkpoint(Checkpoint::Restore)) {
        let count = node.output_count().unwrap_or(1);
        let mut slices = strings(&tree, at, 2, count).unwrap_or_default().into_iter();
        for (slot, key) in strings(&tree, at, 1, count).unwrap_or_default().into_iter().enumerate() {
            let slice = slices.next().unwrap_or_default();
            let table = tables.get(&(at, slot)).copied();
            let restore =
                Restore { node: node.id(), key, slice, dtype: node.output_dtype(slot), target: None, table };
            match targets.get(&(at, slot)).filter(|targets| !targets.is_empty()) {
                Some(targets) => {
                    restores.extend(
                        targets.iter().map(|&target| Restore { target: Some(target), ..restore.clone() }),
                    );
                }
                None => restores.push(restore),
            }
        }
    }
    restores
}
