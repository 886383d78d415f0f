//! What fails while a loader restores a SavedModel's variables and runs its init op.

use foldhash::{HashMap, HashSet};

use super::loader::BAD_SAVER;
use super::serving::UNFED;
use super::variables::UNINITIALISED;
use super::{Context, Rule};
use crate::catalog::{Access, Checkpoint, Class, Input, Storage, TableUse};
use crate::check::paths::{Path, Paths};
use crate::check::runs::resource_name;
use crate::diagnostic::{Finding, NODE};
use crate::format::Part;
use crate::graph::{CallTree, Instance, Node, NodeId};
use crate::ops::vocabulary::{self, VocabularyError};
use crate::tensor::Shape;

pub(super) const RULES: &[&Rule] = &[&BAD_VOCABULARY];

const BAD_VOCABULARY: Rule = Rule::error(
    "bad-vocabulary",
    "A table cannot be filled from its file",
    "Loading reads each vocabulary into its table. That fails on an empty file or line, a key that is repeated with \
     another value, too few lines or columns, or text where a number should be. A file over 1 GiB, or linked from \
     outside the model's folder, is not read and gives a warning.",
);

const LARGEST_VOCABULARY: u64 = 1 << 30;

pub(super) fn check(cx: &mut Context) {
    if !cx.is_loadable() {
        return;
    }
    let [restore, init] = cx.runs().at_load(&vec![true; cx.graph.bodies().len()]);
    let mut of_sessions = unfed(&restore, "restores the variables");
    of_sessions.extend(unfed(&init, "initialises the model"));
    of_sessions.extend(bad_restores(cx, &restore));
    of_sessions.extend(unset_variables(&restore, &init));
    for (node, finding) in of_sessions {
        cx.report(node, cx.of_session_loader(finding));
    }
    for (node, finding) in bad_vocabularies(cx, &init) {
        cx.report(node, finding);
    }
}

fn unfed(tree: &CallTree, purpose: &str) -> Vec<(NodeId, Finding)> {
    let finding = |node: Node| {
        UNFED
            .finding(format!("You must feed a value for placeholder tensor '{NODE}'"))
            .about(node.name())
            .cause(format!("the op that {purpose} needs it, and loaders do not feed it"))
    };
    let is_unfed =
        |node: &Node| node.class() == Class::Input(Input::Placeholder) && node.body().name().is_none();
    tree.instances().map(|(_, node)| node).filter(is_unfed).map(|node| (node.id(), finding(node))).collect()
}

fn bad_restores(cx: &Context, tree: &CallTree) -> Vec<(NodeId, Finding)> {
    let paths =
        Paths { tree, given: cx.runs().saver_paths(), variables: &HashMap::default(), is_idle: false };
    let judge = |at: Instance, node: Node| {
        if let Path::Known(texts) = paths.at(at, 0) {
            let finding =
                BAD_SAVER.finding(format!("Failed to find any matching files for {}", texts.join(" or ")));
            return Some(finding.cause("the restore op reads this path, and not the one that loaders feed"));
        }
        // Only the second version takes lists.
        node.attrs().get("dtypes")?;
        let wanted: Shape = [Some(node.output_count()? as i64)].into_iter().collect();
        let given = [1, 2].map(|input| Some(tree.source_node(at, input)?.constant()?.ok()?.shape()));
        let [Some(names), Some(slices)] = given else { return None };
        (names != wanted || slices != wanted).then(|| {
            BAD_SAVER.finding(format!(
                "Input tensor_names and shape_and_slices should be {wanted}, got {names} and {slices}"
            ))
        })
    };
    let readers = tree.instances().filter(|(_, node)| node.class() == Class::Checkpoint(Checkpoint::Restore));
    let mut found: Vec<_> = readers.filter_map(|(at, node)| Some((node.id(), judge(at, node)?))).collect();
    let restores = cx.model.restores().iter().filter(|_| cx.runs().restores);
    for restore in
        restores.filter(|restore| !restore.slice.is_empty() && Part::parse(&restore.slice).is_none())
    {
        let message =
            format!("Malformed shape_and_slice specification for {}: {}", restore.key, restore.slice);
        found.push((restore.node, BAD_SAVER.finding(message).about(&restore.key)));
    }
    found
}

/// The variables that the init op reads, and that neither it nor the restore op sets.
fn unset_variables(restore: &CallTree, init: &CallTree) -> Vec<(NodeId, Finding)> {
    let mut read = Vec::new();
    for (at, node) in init.instances().filter(|(_, node)| node.class() != Class::PassThrough) {
        let reads = |input: usize, variable: &Node| match (node.class(), variable.class()) {
            (Class::Access(Access::Assign | Access::Inspect), _) if input == 0 => false,
            (Class::Access(_), Class::Variable(_)) => true,
            // A branch may be there to ask whether the variable is set.
            (Class::Flow(_) | Class::Call(_), _) => false,
            (_, class) => class == Class::Variable(Storage::Reference),
        };
        let is_conditional =
            init.with_callers(at).skip(1).any(|call| init.node(call).kind().direct_callee().is_none());
        let inputs = (0..node.data_inputs().count()).filter(|_| !is_conditional);
        read.extend(
            inputs.filter_map(|input| init.source_node(at, input).filter(|source| reads(input, source))),
        );
    }
    if read.is_empty() {
        return Vec::new();
    }
    let mut done = HashSet::default();
    for tree in [restore, init] {
        let assigns = tree.instances().filter(|(_, node)| node.class() == Class::Access(Access::Assign));
        done.extend(assigns.filter_map(|(at, _)| tree.source_node(at, 0)).map(resource_name));
    }
    let finding = UNINITIALISED
        .finding(format!("Attempting to use uninitialized value {NODE}"))
        .about("loading")
        .cause("the init op reads it, but nothing restores or sets it");
    let unset = read.into_iter().filter(|variable| done.insert(resource_name(*variable)));
    unset.map(|variable| (variable.id(), finding.clone())).collect()
}

fn bad_vocabularies(cx: &Context, tree: &CallTree) -> Vec<(NodeId, Finding)> {
    let paths =
        Paths { tree, given: cx.runs().asset_paths(), variables: &HashMap::default(), is_idle: false };
    let variables = paths.assigned_variables();
    let paths = Paths { variables: &variables, ..paths };
    let judge = |at: Instance, node: Node| {
        let Path::Asset(index) = paths.at(at, 1) else { return None };
        let asset = &cx.runs().assets[index];
        let table = tree.source_node(at, 0)?.attrs();
        let (keys, values) = (table.dtype("key_dtype").ok()?, table.dtype("value_dtype").ok()?);
        let (message, is_unread) =
            match vocabulary::read(asset, node.attrs(), keys, values, LARGEST_VOCABULARY).err()? {
                // The rule for missing assets has these.
                VocabularyError::Missing | VocabularyError::LfsPointer => return None,
                error @ (VocabularyError::LinkedOut | VocabularyError::TooLarge(_)) => {
                    (format!("is not checked: {error}"), true)
                }
                error => (format!("cannot fill its table: {error}"), false),
            };
        let finding = BAD_VOCABULARY.finding(format!("The vocabulary assets/{} {message}", asset.filename));
        Some((node.id(), finding.about(&asset.filename).warning_if(is_unread)))
    };
    let fills =
        |node: Node| node.class() == Class::TableUse(TableUse::FillFromFile) && !cx.has_error(node.id());
    let fills = tree.instances().filter(|(_, node)| !cx.options.no_data && fills(*node));
    fills.filter_map(|(at, node)| judge(at, node)).collect()
}

#[cfg(test)]
mod tests {
    use crate::check::{served_model, verdict};
    use crate::command::Workspace;
    use crate::testing::{run, text};

    const ENDS: &str = "x = Placeholder() dtype=float\n y = Neg(x) T=float";
    const INIT: &str = "collection_def { key: 'legacy_init_op' value { node_list { value: 'init' } } }";

    #[test]
    fn the_init_op_gets_no_feeds_and_no_unset_variables() {
        let judge = |nodes: &str| verdict(served_model(&format!("{ENDS}\n{nodes}"), INIT), None);
        let variables = "v = VariableV2() dtype=float shape=[]\n w = VariableV2() dtype=float shape=[]";
        assert_eq!(judge(&format!("{variables}\n init = Assign(v, x) T=float")), ["error unfed-placeholder"]);
        let copy = "read = Identity(w) T=float\n init = Assign(v, read) T=float";
        assert_eq!(judge(&format!("{variables}\n {copy}")), ["error uninitialised-variable"]);
        assert!(judge(&format!("{variables}\n init = IsVariableInitialized(v) dtype=float")).is_empty());
    }

    #[test]
    fn a_vocabulary_is_read_as_loading_would() {
        let folder = tempfile::tempdir().unwrap();
        let graph = text(&format!(
            "{ENDS}\n path = Placeholder() dtype=string\n table = HashTableV2() key_dtype=string value_dtype=int64
             init = InitializeTableFromTextFileV2(table, path) key_index=-2 value_index=-1"
        ));
        let rest = "meta_info_def { tags: 'serve' } signature_def { key: 'run' }
            asset_file_def { filename: 'words.txt' tensor_info { name: 'path:0' } }";
        let source = format!("meta_graphs {{ graph_def {{ {graph} }} {INIT} {rest} }}");
        std::fs::write(folder.path().join("saved_model.pbtxt"), source).unwrap();
        std::fs::create_dir(folder.path().join("assets")).unwrap();
        let judge = |words: &str| {
            std::fs::write(folder.path().join("assets/words.txt"), words).unwrap();
            let mut workspace = Workspace::default();
            workspace.open(folder.path()).unwrap();
            run(&mut workspace, "check")
        };
        assert!(judge("cat\ndog\n").starts_with("✓ No problems: loads and serves"));
        assert!(
            judge("cat\ndog\ncat\n")
                .contains("words.txt cannot fill its table: line 3 repeats the key \"cat\"")
        );
        assert!(judge("cat\n\ndog\n").contains("line 2 is empty"));
    }
}
