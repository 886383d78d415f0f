//! What lets a SavedModel import, and still fail when it is served.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::{Context, Rule};
use crate::catalog::{Class, Table};
use crate::check::runs::resource_name;
use crate::diagnostic::NODE;
use crate::graph::{CallTree, Node, NodeId};

pub(super) const RULES: &[&Rule] = &[&UNFED, &UNFILLED_TABLE];

pub(super) const UNFED: Rule = Rule::error(
    "unfed-placeholder",
    "A signature, or loading, needs a placeholder that nothing feeds",
    "Callers can give only a signature's inputs, and loaders feed only the paths of the checkpoint and the assets. It is typically a dropout rate or a \
     training flag. Make it a `placeholder_with_default`, or add it to the signature.",
);

const UNFILLED_TABLE: Rule = Rule::error(
    "uninitialised-table",
    "A signature reads a lookup table that nothing fills",
    "Tables are not saved in the checkpoint; the model's init op fills them as it loads. Export with \
     `main_op=tf.tables_initializer()`, or with that as `legacy_init_op`.",
);

pub(super) fn check(cx: &mut Context) {
    if !cx.is_loadable() {
        return;
    }
    for (node, key) in cx.runs().unfed.clone() {
        let finding = UNFED
            .finding(format!("You must feed a value for placeholder tensor '{NODE}'"))
            .about(cx.graph.node(node).name())
            .cause(format!("signature '{key}' needs it, but has no input for it"))
            .help("give it a default with placeholder_with_default, or add it to the signature");
        cx.report(node, cx.of_request(finding));
    }
    for table in unfilled_tables(cx) {
        let finding = UNFILLED_TABLE
            .finding("Table not initialized.")
            .cause("the model's init op does not fill it")
            .help("export with main_op=tf.tables_initializer()");
        cx.report(table, cx.of_request(finding));
    }
}

fn unfilled_tables(cx: &Context) -> Vec<NodeId> {
    let is_table = |class| class == Class::Table(Table::Fixed);
    if !cx.graph.has_class(is_table) {
        return Vec::new();
    }
    let enters = cx.graph.bodies_leading_to(|op| matches!(op.traits.class, Class::TableUse(_)));
    let [restore, init] = cx.runs().at_load(&enters);
    let trees = [restore, init, cx.runs().of_requests(&enters)];
    let mut filled = HashSet::default();
    let mut read = Vec::new();
    for tree in &trees {
        for (at, node) in tree.instances().filter(|(_, node)| matches!(node.class(), Class::TableUse(_))) {
            match tree.source_node(at, 0).filter(|table| is_table(table.class())) {
                Some(table) if node.class().fills_table() => _ = filled.insert(resource_name(table)),
                Some(table) => read.push(table),
                // It may fill any table.
                None if node.class().fills_table() && !is_mutable_table(tree.source_node(at, 0)) => {
                    return Vec::new();
                }
                None => {}
            }
        }
    }
    let unfilled = read.into_iter().filter(|table| !filled.contains(resource_name(*table)));
    let unfilled: BTreeSet<_> = unfilled.map(Node::id).collect();
    unfilled.into_iter().filter(|_| trees.iter().all(CallTree::is_complete)).collect()
}

fn is_mutable_table(node: Option<Node>) -> bool {
    node.is_some_and(|node| matches!(node.class(), Class::Table(Table::Mutable | Table::OfTensors)))
}

#[cfg(test)]
mod tests {
    use crate::check::{Consumer, served_model, verdict};

    const LOOKUP: &str = "x = Placeholder() dtype=int64\n table = HashTableV2() key_dtype=int64 value_dtype=int64
        keys = Const() dtype=int64 value={tensor { dtype: DT_INT64 tensor_shape { dim { size: 1 } } int64_val: 1 }}
        fill = LookupTableImportV2(table, keys, keys) Tin=int64 Tout=int64";

    fn collection(name: &str, node: &str) -> String {
        format!("collection_def {{ key: '{name}' value {{ node_list {{ value: '{node}' }} }} }}")
    }

    #[test]
    fn a_signature_needs_its_inputs_and_its_tables() {
        let judge = |default: &str, collections: &str| {
            let graph = format!(
                "{LOOKUP}\n other = Placeholder() dtype=int64\n y = LookupTableFindV2(table, x, {default}) Tin=int64 Tout=int64"
            );
            verdict(served_model(&graph, collections), None)
        };
        let filled = collection("legacy_init_op", "fill");
        assert!(judge("x", &filled).is_empty());
        assert_eq!(judge("other", &filled), ["error unfed-placeholder"]);
        assert_eq!(judge("x", &collection("table_initializer", "fill")), ["error uninitialised-table"]);
        let overruled = format!("{filled} {}", collection("saved_model_main_op", "keys"));
        assert_eq!(judge("x", &overruled), ["error uninitialised-table"]);
    }

    #[test]
    fn only_pythons_loader_judges_every_function_of_an_export() {
        let graph = "x = Placeholder() dtype=float\n y = Neg(x) T=float\n def f(x: int32) -> () {\n a = Sqrt(x) T=int32\n }";
        let export = || served_model(graph, "object_graph_def { nodes {} }");
        assert_eq!(verdict(served_model(graph, ""), Some(Consumer::Python)), ["warning bad-attr"]);
        assert_eq!(verdict(export(), Some(Consumer::Python)), ["error bad-attr"]);
        assert_eq!(verdict(export(), Some(Consumer::Serving)), ["warning bad-attr"]);
    }
}
