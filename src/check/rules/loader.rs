//! What loaders demand of a SavedModel before they run any of it.

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::{Context, Rule};
use crate::catalog::Class;
use crate::check::Consumer;
use crate::check::runs::top_node;
use crate::diagnostic::{Blocked, Finding, NODE};
use crate::format::Meta;
use crate::names::TensorName;
use crate::proto::tensor_info::Encoding;
use crate::sort::SharedSort;
use crate::tensor::{DType, TensorError};

pub(super) const RULES: &[&Rule] =
    &[&NOT_SERVABLE, &BAD_VERSION, &BAD_SAVER, &BAD_INIT_OP, &BAD_ASSET, &STALE_COLLECTION];

const NOT_SERVABLE: Rule = Rule::error(
    "not-servable",
    "A model has no signature, or is not tagged just `serve`",
    "Servers load the SavedModel's meta graph whose only tag is `serve`, and call its signatures. This model may be \
     meant only for further use in Python. If not, pass `signatures=` to `tf.saved_model.save`, or use `model.export()`.",
);

const BAD_VERSION: Rule = Rule::error(
    "bad-version-folder",
    "A version's folder is not named by a whole number",
    "Serving is given a base path, and loads the folder in it whose name is the highest whole number. It skips names \
     such as `v2` or `1.0`, so it finds no model, or serves an older one. Rename the folder.",
);

pub(super) const BAD_SAVER: Rule = Rule::error(
    "bad-saver",
    "The saver cannot restore the checkpoint",
    "Loaders feed the checkpoint's path to the saver's filename tensor, and run its restore op. One of those is absent, \
     or the restore op's list of tensors is malformed. The graph was edited after it was exported. Export it again.",
);

const BAD_INIT_OP: Rule = Rule::error(
    "bad-init-op",
    "Loaders cannot tell which op initialises the model",
    "The init op is named by the signature `__saved_model_init_op`, or else the collection `saved_model_main_op`, or else \
     `legacy_init_op`. The first of these that is there must name exactly one op. Join several with `tf.group`.",
);

const BAD_ASSET: Rule = Rule::error(
    "bad-asset",
    "An asset's path cannot be fed",
    "Loaders feed each asset's path to the string tensor that the meta graph names for it. That tensor is absent, has \
     another dtype, or is named twice. The graph was pruned or merged while the list of assets was kept.",
);

const STALE_COLLECTION: Rule = Rule::error(
    "stale-collection",
    "A collection names a node that does not exist",
    "The graph was pruned, but the meta graph's collections were kept. Python's `import_meta_graph` and session loader \
     fail on this; the C++ loader and Serving do not read these collections.",
);

pub(super) fn check(cx: &mut Context) {
    let model = cx.model;
    if !model.format.is_servable && cx.options.consumer == Some(Consumer::Serving) {
        let finding =
            NOT_SERVABLE.finding(format!("Serving loads SavedModels, and this is a {}", model.format));
        cx.report_model(finding.about("format").help("export it as a SavedModel, with a signature"));
    }
    let Some(meta) = model.meta.as_ref().filter(|_| model.cut.is_none()) else { return };
    let mut findings = stale_collections(cx, meta);
    if cx.is_loadable() {
        let for_serving = not_servable(cx, meta).into_iter().chain(bad_versions(cx));
        findings.extend(for_serving.map(|finding| finding.blocking_only(Blocked::Serving)));
        let for_sessions =
            bad_saver(cx, meta).into_iter().chain(bad_init_op(cx, meta)).chain(bad_assets(cx, meta));
        findings.extend(for_sessions.map(|finding| cx.of_session_loader(finding)));
        unused_constants(cx);
    }
    findings.into_iter().for_each(|finding| cx.report_model(finding));
}

fn stale_collections(cx: &Context, meta: &Meta) -> Vec<Finding> {
    let init_ops = meta.init_ops();
    let is_stale = |name: &&String| top_node(cx.graph, name).is_none() && !init_ops.contains(name);
    let judge = |collection: &String| {
        let name = meta.node_list(collection).iter().find(is_stale)?;
        let finding = STALE_COLLECTION
            .finding(format!("The name '{name}' refers to an Operation not in the graph"))
            .about(name)
            .cause(format!("the collection '{collection}' lists it"));
        Some(finding.blocking_only(Blocked::Python).warning_if(cx.model.is_object_export()))
    };
    meta.collections.keys().filter_map(judge).collect()
}

fn not_servable(cx: &Context, meta: &Meta) -> Option<Finding> {
    let is_serve = |tags: &Vec<String>| !tags.is_empty() && tags.iter().all(|tag| tag == "serve");
    if !cx.model.tag_sets.iter().any(is_serve) {
        let sets: Vec<_> =
            cx.model.tag_sets.iter().map(|tags| format!("{{ {} }}", tags.join(", "))).collect();
        let cause = match &meta.info.tags[..] {
            [] => "it has no tags, like a TensorFlow Hub module".into(),
            _ => format!("the tags must match exactly, and the model has {}", sets.join(" and ")),
        };
        let finding = NOT_SERVABLE.finding("Could not find meta graph def matching supplied tags: { serve }");
        return Some(finding.about("tags").cause(cause));
    }
    // Serving would load another meta graph than the one that is open.
    if !is_serve(&meta.info.tags) {
        let finding = NOT_SERVABLE.finding("Serving loads another meta graph than this one").about("tags");
        return Some(finding.help("--tags serve checks that one").warning_if(cx.options.consumer.is_none()));
    }
    meta.signatures().next().is_none().then(|| {
        NOT_SERVABLE
            .finding("The model has no signatures")
            .help("pass signatures= to tf.saved_model.save, or use model.export()")
    })
}

/// If a base path was opened, its folders that hold a SavedModel and that Serving skips.
fn bad_versions(cx: &Context) -> Vec<Finding> {
    let (base, opened) = (&cx.model.path, cx.model.file.parent());
    if opened.and_then(Path::parent) != Some(base) {
        return Vec::new();
    }
    let is_version = |folder: &Path| {
        folder.file_name().and_then(|name| name.to_str()).is_some_and(|name| name.parse::<i64>().is_ok())
    };
    let is_skipped = |folder: &PathBuf| !is_version(folder) && folder.join("saved_model.pb").is_file();
    let folders = base.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut skipped: Vec<_> = folders.filter(is_skipped).collect();
    skipped.shared_sort();
    let serves_another = opened.is_some_and(is_version);
    let finding = |folder: PathBuf| {
        let message = match serves_another {
            true => format!("Serving skips {}", folder.display()),
            false => format!("No versions of servable found under base path {}", base.display()),
        };
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let finding = BAD_VERSION.finding(message).cause(format!("'{name}' is not a whole number"));
        finding.about(name).help("rename it to a number, such as 1").warning_if(serves_another)
    };
    skipped.into_iter().map(finding).collect()
}

/// Why a string cannot be fed to a tensor.
fn unfeedable(cx: &Context, tensor: &str) -> Option<String> {
    let name = TensorName::parse(tensor);
    let slot = name.output_slot() as usize;
    let node =
        cx.graph.top().find(name.node).filter(|node| node.output_count().is_none_or(|count| slot < count));
    let Some(node) = node else {
        return Some(format!(
            "Tensor {tensor}, specified in either feed_devices or fetch_devices was not found in the Graph"
        ));
    };
    let dtype = node.output_dtype(slot).filter(|dtype| dtype.base() != DType::STRING)?;
    Some(format!("Expects {tensor} to be {dtype} but string is provided"))
}

fn bad_saver(cx: &Context, meta: &Meta) -> Option<Finding> {
    let saver = meta.saver.as_ref().filter(|_| cx.runs().restores)?;
    if saver.restore_op_name.is_empty() {
        let finding = BAD_SAVER.finding("PruneForTargets: Some target nodes not found");
        return Some(finding.cause("the saver names no restore op"));
    }
    let finding = BAD_SAVER.finding(unfeedable(cx, &saver.filename_tensor_name)?);
    Some(finding.cause("the saver names it as the tensor that takes the checkpoint's path"))
}

fn bad_init_op(cx: &Context, meta: &Meta) -> Option<Finding> {
    let cause = meta.main_op().err()?.to_string();
    Some(
        BAD_INIT_OP
            .finding(format!("Expected exactly one main op in {}", cx.model.path.display()))
            .cause(cause),
    )
}

fn bad_assets(cx: &Context, meta: &Meta) -> Vec<Finding> {
    // With nothing to run, nothing is fed.
    let is_fed = cx.runs().restores || !meta.main_ops().is_empty();
    let mut fed = HashSet::default();
    let judge = |def| {
        let def: crate::proto::AssetFileDef = match def {
            Ok(def) => def,
            Err(url) => {
                let message = format!("Expected Any type_url for: tensorflow.AssetFileDef. Got: {url}.");
                return Some(BAD_ASSET.finding(message).cause("an entry of saved_model_assets is no asset"));
            }
        };
        let tensor = match def.tensor_info.and_then(|info| info.encoding) {
            Some(Encoding::Name(name)) => name,
            _ => String::new(),
        };
        let name = TensorName::parse(&tensor);
        let is_new = fed.insert((name.node.to_owned(), name.output_slot()));
        let message = unfeedable(cx, &tensor)
            .or((!is_new).then(|| format!("Endpoint \"{tensor}\" fed more than once.")))?;
        let cause = format!("the asset '{}' names it", def.filename);
        Some(BAD_ASSET.finding(message).about(def.filename).cause(cause).warning_if(!is_fed))
    };
    meta.asset_defs().into_iter().filter_map(judge).collect()
}

/// The C++ loader looks at every constant, even in functions that nothing calls.
fn unused_constants(cx: &mut Context) {
    let graph = cx.graph;
    let unreached: Vec<_> = graph.functions().filter(|body| !cx.reach.is_reached(body.id())).collect();
    for node in
        unreached.into_iter().flat_map(|body| body.nodes()).filter(|node| node.class() == Class::Constant)
    {
        let fault = match node.constant() {
            None => "no value has been provided",
            Some(Err(TensorError::BadShape(_))) => "its shape is not valid",
            Some(_) => continue,
        };
        let message = format!("Saved model contains node \"{NODE}\" which is a constant tensor but {fault}");
        cx.report(node.id(), super::weights::BAD_CONST.finding(message).blocking_only(Blocked::Serving));
    }
}

#[cfg(test)]
mod tests {
    use crate::check::{Consumer, saved_model, served_model, verdict};
    use crate::testing::{run, text};

    const GRAPH: &str = "x = Placeholder() dtype=float\n y = Neg(x) T=float\n init = NoOp()\n path = Placeholder() dtype=string";

    #[test]
    fn what_one_loader_refuses_is_an_error_only_for_that_loader() {
        let severities = |model: &dyn Fn() -> _| {
            [None, Some(Consumer::Serving), Some(Consumer::Python)]
                .map(|consumer| verdict(model(), consumer).join(", "))
        };
        let tagged = || saved_model(GRAPH, "meta_info_def { tags: ['serve', 'gpu'] }");
        assert_eq!(
            severities(&tagged),
            ["warning not-servable", "error not-servable", "warning not-servable"]
        );
        let stale =
            || served_model(GRAPH, "collection_def { key: 'c' value { node_list { value: 'gone' } } }");
        assert_eq!(
            severities(&stale),
            ["warning stale-collection", "warning stale-collection", "error stale-collection"]
        );
        assert!(
            run(&mut tagged().into(), "check")
                .contains("loads in Python on TensorFlow 2.22, on a CPU, but does not serve")
        );
    }

    #[test]
    fn a_model_that_each_loader_refuses_has_errors() {
        let rest =
            "meta_info_def { tags: 'gpu' } collection_def { key: 'c' value { node_list { value: 'gone' } } }";
        assert_eq!(verdict(saved_model(GRAPH, rest), None), ["error stale-collection", "error not-servable"]);
    }

    #[test]
    fn the_init_op_and_the_assets_must_be_named_soundly() {
        let init = |names| {
            format!("collection_def {{ key: 'legacy_init_op' value {{ node_list {{ value: {names} }} }} }}")
        };
        let has =
            |rest: String, problem: &str| verdict(served_model(GRAPH, &rest), None).contains(&problem.into());
        assert!(has(init("['init', 'y']"), "error bad-init-op"));
        assert!(has("signature_def { key: '__saved_model_init_op' value {} }".into(), "error bad-init-op"));
        let asset =
            |tensor| format!("asset_file_def {{ filename: 'words' tensor_info {{ name: '{tensor}' }} }}");
        assert!(!has(init("'init'") + &asset("path:0"), "error bad-asset"));
        for assets in [asset("gone:0"), asset("x:0"), asset("path:1"), asset("path") + &asset("path:0")] {
            assert!(has(init("'init'") + &assets, "error bad-asset"), "{assets}");
        }
    }

    #[test]
    fn serving_finds_only_versions_that_are_whole_numbers() {
        let base = tempfile::tempdir().unwrap();
        let add = |version: &str| {
            let source = format!(
                "meta_graphs {{ meta_info_def {{ tags: 'serve' }} graph_def {{ {} }} signature_def {{ key: 'run' }} }}",
                text(GRAPH)
            );
            let binary =
                crate::proto::text::to_binary(source.as_bytes(), &crate::proto::descriptor::SAVED_MODEL)
                    .unwrap();
            std::fs::create_dir(base.path().join(version)).unwrap();
            std::fs::write(base.path().join(version).join("saved_model.pb"), binary.bytes).unwrap();
            verdict(crate::format::open(base.path(), &Default::default()).unwrap(), Some(Consumer::Serving))
        };
        assert_eq!(add("v2"), ["error bad-version-folder"]);
        assert_eq!(add("1"), ["warning bad-version-folder"]);
    }
}
