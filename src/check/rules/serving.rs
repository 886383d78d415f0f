//! What lets a SavedModel import, and still fail when it is served.

use super::{Context, Rule};
use crate::check::Usage;
use crate::diagnostic::NODE;
use crate::format::signature_tensors;
use crate::graph::{Node, NodeId};
use crate::names::TensorName;

pub(super) const RULES: &[&Rule] = &[&UNFED, &UNFILLED_TABLE, &NOT_SERVABLE, &STALE_COLLECTION];

const UNFED: Rule = Rule::error(
    "unfed-placeholder",
    "A signature needs a placeholder that it does not feed",
    "Every request fails, since callers can give only the signature's inputs. It is typically a dropout rate or a \
     training flag. Make it a `placeholder_with_default`, or add it to the signature.",
);

const UNFILLED_TABLE: Rule = Rule::error(
    "uninitialised-table",
    "A signature reads a lookup table that nothing fills",
    "Tables are not saved in the checkpoint; the model's init op fills them as it loads. Export with \
     `main_op=tf.tables_initializer()`, or with that as `legacy_init_op`.",
);

const NOT_SERVABLE: Rule = Rule::warning(
    "not-servable",
    "A SavedModel has no signature, or no `serve` tag",
    "Servers load the meta graph tagged `serve` and call its signatures. This model may be meant only for further use in \
     Python. If not, pass `signatures=` to `tf.saved_model.save`, or use `model.export()`.",
);

const STALE_COLLECTION: Rule = Rule::warning(
    "stale-collection",
    "A collection names a node that does not exist",
    "The graph was pruned, but the meta graph's collections were kept. Python's `import_meta_graph` and session loader \
     fail on this; the C++ loader and Serving do not read these collections.",
);

pub(super) fn check(cx: &mut Context) {
    let (model, graph) = (cx.model, cx.graph);
    let Some(meta) = model.meta.as_ref().filter(|_| model.cut.is_none()) else { return };
    let find = |tensor: &str| graph.top().find(TensorName::parse(tensor).node).map(Node::id);
    let init_ops = meta.init_ops();
    for collection in meta.collections.keys() {
        if let Some(name) =
            meta.node_list(collection).iter().find(|name| find(name).is_none() && !init_ops.contains(name))
        {
            let finding = STALE_COLLECTION
                .finding(format!("The name '{name}' refers to an Operation not in the graph"));
            cx.report_model(finding.about(name).cause(format!("the collection '{collection}' lists it")));
        }
    }
    if !model.format.is_servable {
        return;
    }

    // A Hub module has no tags at all.
    if model.tag_sets.iter().all(|tags| !tags.is_empty() && !tags.iter().any(|tag| tag == "serve")) {
        cx.report_model(
            NOT_SERVABLE
                .finding("Could not find meta graph def matching supplied tags: { serve }")
                .about("tags"),
        );
    } else if meta.signatures().next().is_none() {
        cx.report_model(
            NOT_SERVABLE
                .finding("The model has no signatures")
                .help("pass signatures= to tf.saved_model.save, or use model.export()"),
        );
    }

    for (key, def) in meta.signatures() {
        let fed: Option<foldhash::HashSet<_>> =
            signature_tensors(&def.inputs).iter().map(|input| find(&input.tensor)).collect();
        // An input that is not found has been reported, and probably meant the placeholder.
        let Some(fed) = fed else { continue };
        let outputs = signature_tensors(&def.outputs);
        let needed = graph.needed_by(outputs.iter().filter_map(|output| find(&output.tensor)), |node| {
            fed.contains(&node.id())
        });
        for node in graph.top().nodes().filter(|node| {
            needed[node.id().index()] && node.op() == "Placeholder" && !fed.contains(&node.id())
        }) {
            let finding = UNFED
                .finding(format!("You must feed a value for placeholder tensor '{NODE}'"))
                .about(node.name());
            let cause = format!("signature '{key}' needs it, but has no input for it");
            cx.report(
                node.id(),
                finding
                    .cause(cause)
                    .help("give it a default with placeholder_with_default, or add it to the signature"),
            );
        }
    }
    // Hub modules and transforms are loaded by Python, which fills every table.
    let init_ops = if meta.info.tags.iter().any(|tag| tag == "serve") { meta.main_ops() } else { init_ops };
    unfilled_tables(cx, init_ops.iter().filter_map(|name| find(name)));
}

fn unfilled_tables(cx: &mut Context, init_ops: impl Iterator<Item = NodeId>) {
    let is_table = |node: &Node| matches!(node.op(), "HashTable" | "HashTableV2");
    let tables: Vec<_> = cx.graph.top().nodes().filter(is_table).collect();
    if tables.is_empty() {
        return;
    }
    let (served, initialised) = (cx.needed_for(Usage::Serving), cx.graph.needed_by(init_ops, |_| false));
    // Nodes with one shared name are one table.
    let identity = |table: &Node| {
        table
            .attrs()
            .str("shared_name")
            .ok()
            .filter(|name| !name.is_empty())
            .unwrap_or(table.name())
            .to_owned()
    };
    let is_only_read = |table: &Node| {
        let mut users = table.consumers().iter().filter(|edge| served[edge.node.index()]);
        users.all(|edge| {
            ["LookupTableFind", "LookupTableSize"]
                .iter()
                .any(|start| cx.graph.node(edge.node).op().starts_with(start))
        })
    };
    let is_filled = |table: &&Node| {
        initialised[table.id().index()] || (served[table.id().index()] && !is_only_read(table))
    };
    let filled: foldhash::HashSet<_> = tables.iter().filter(is_filled).map(identity).collect();
    for table in
        tables.iter().filter(|table| served[table.id().index()] && !filled.contains(&identity(table)))
    {
        let finding =
            UNFILLED_TABLE.finding("Table not initialized.").cause("the model's init op does not fill it");
        cx.report(table.id(), finding.help("export with main_op=tf.tables_initializer()"));
    }
}

#[cfg(test)]
mod tests {
    use crate::check::saved_model;
    use crate::testing::run;

    const LOOKUP: &str = "keys = Placeholder() dtype=int64\n table = HashTableV2() key_dtype=int64 value_dtype=int64
        fill = LookupTableImportV2(table, keys, keys) Tin=int64 Tout=int64\n found = LookupTableFindV2(table, keys, keys) Tin=int64 Tout=int64";

    #[test]
    fn a_signature_needs_its_inputs_and_its_tables() {
        let judge = |inputs: &str, collection: &str, node: &str| {
            let signature = format!(
                "signature_def {{ key: 'run' value {{ {inputs} outputs {{ key: 'y' value {{ name: 'found:0' }} }} }} }}"
            );
            let collection = format!(
                "collection_def {{ key: '{collection}' value {{ node_list {{ value: '{node}' }} }} }}"
            );
            run(
                &mut saved_model(
                    LOOKUP,
                    &format!("meta_info_def {{ tags: 'serve' }} {signature} {collection}"),
                )
                .into(),
                "check",
            )
        };
        let fed = "inputs { key: 'x' value { name: 'keys:0' } }";
        assert_eq!(judge(fed, "legacy_init_op", "fill"), "✓ No problems\n");
        assert!(
            judge("", "legacy_init_op", "fill")
                .starts_with("error[unfed-placeholder]: You must feed a value for placeholder tensor 'keys'")
        );
        assert!(judge(fed, "table_initializer", "fill").starts_with("error[uninitialised-table]"));
        let unfilled = judge(fed, "train_op", "gone");
        assert!(
            unfilled.starts_with("error[uninitialised-table]")
                && unfilled.contains("warning[stale-collection]"),
            "{unfilled}"
        );
    }

    #[test]
    fn pythons_loader_judges_every_function_of_an_export() {
        let graph = "def f(x: int32) -> () {\n a = Sqrt(x) T=int32\n }";
        assert!(run(&mut saved_model(graph, "").into(), "check").contains("0 errors, 2 warnings"));
        assert!(
            run(&mut saved_model(graph, "object_graph_def { nodes {} }").into(), "check")
                .starts_with("error[bad-attr]")
        );
    }
}
