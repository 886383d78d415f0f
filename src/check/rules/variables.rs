//! The graph's variables against the checkpoint, and the assets beside it.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Context, Rule, did_you_mean};
use crate::catalog::{Access, Class};
use crate::diagnostic::{Blocked, Finding, NODE};
use crate::format::{Checkpoint, Part, Restore, Saved, Warning, is_lfs_file};
use crate::graph::{Node, nearest};
use crate::tensor::Shape;

pub(super) const RULES: &[&Rule] =
    &[&NO_CHECKPOINT, &BAD_SHARD, &MISSING_KEY, &MISMATCH, &UNINITIALISED, &MISSING_ASSET, &BAD_DEBUG_INFO];

const NO_CHECKPOINT: Rule = Rule::error(
    "missing-checkpoint",
    "The variables' checkpoint is absent or unreadable",
    "A SavedModel keeps its weights in `variables/`, which must be copied with `saved_model.pb`. A `.meta` file often \
     travels without its checkpoint, so if that file is opened, the rules about checkpoints give only warnings.",
);

const BAD_SHARD: Rule = Rule::error(
    "bad-shard",
    "A checkpoint's data file is absent or incomplete",
    "The index names a `.data-` file that is missing, is shorter than its tensors need, or is a Git LFS pointer. Such \
     files are large, so they are the ones that copies and clones drop. Get the file again, or run `git lfs pull`.",
);

const MISSING_KEY: Rule = Rule::error(
    "missing-key",
    "The graph restores a tensor that the checkpoint lacks",
    "The graph and the checkpoint come from different versions of the model, or a variable or its scope was renamed. \
     `variables` lists the keys that there are.",
);

const MISMATCH: Rule = Rule::error(
    "variable-mismatch",
    "A saved tensor's shape or dtype is not its variable's",
    "The checkpoint was written by a model with another size of layer or vocabulary, or at another precision. Use the \
     checkpoint that was exported with this graph.",
);

pub(super) const UNINITIALISED: Rule = Rule::error(
    "uninitialised-variable",
    "A signature or the init op reads a variable that nothing restores or initialises",
    "The variable was captured by a function, but was not tracked by the object that was saved, as with a Keras 3 model \
     inside a tf.Module. Python can load and call such an export; Serving and the C++ API fail on the first request. \
     Use `model.export()`, or assign the variables to an attribute of the module before saving.",
);

const MISSING_ASSET: Rule = Rule::error(
    "missing-asset",
    "A file that the model needs is not in assets/",
    "Vocabularies and the like are read from `assets/` when the model is loaded, so that folder must be copied too. A \
     name that leads out of the folder is reported, and is not followed.",
);

const BAD_DEBUG_INFO: Rule = Rule::error(
    "bad-debug-info",
    "The model's debug info does not parse",
    "`tf.saved_model.load` reads `debug/saved_model_debug_info.pb` if it is there, and fails if it is damaged. Nothing else \
     needs that file, so it can be deleted.",
);

pub(super) fn check(cx: &mut Context) {
    let model = cx.model;
    // A meta graph that was named by itself promises no checkpoint.
    let is_harmless = model.format.has_optional_checkpoint && model.path == model.file;
    let mut findings = Vec::new();
    match &model.saved {
        Saved::Missing(prefix) if !model.restores().is_empty() => {
            let finding =
                NO_CHECKPOINT.finding(format!("Failed to find any matching files for {}", prefix.display()));
            findings.push((
                None,
                finding.help(if is_harmless {
                    "put the checkpoint beside this file to check it too"
                } else {
                    "copy the whole folder, with variables/"
                }),
            ));
        }
        Saved::Unreadable(error) => {
            findings.push((None, NO_CHECKPOINT.finding(format!("Unable to open table file {error}"))))
        }
        Saved::Found(checkpoint) => {
            let faults = checkpoint
                .shards()
                .iter()
                .filter_map(|shard| Some(format!("{}: {}", shard.path().display(), shard.fault()?)));
            findings
                .extend(faults.map(|message| (None, BAD_SHARD.finding(message).help("get the file again"))));
            let mut suggestions_left = 20;
            let judge = |restore: &Restore| {
                Some((
                    Some(restore.target.unwrap_or(restore.node)),
                    judge_restore(cx, checkpoint, restore, &mut suggestions_left)?,
                ))
            };
            let restores = model.restores();
            let absent: Vec<_> =
                restores.iter().filter(|restore| checkpoint.position(&restore.key).is_none()).collect();
            match restores {
                all @ [first, _, ..] if absent.len() * 2 > all.len() => {
                    let cause = format!(
                        "it lacks {} of the {} keys that are restored, so it belongs to another model",
                        absent.len(),
                        all.len()
                    );
                    let help = format!("{} lists the keys that there are", cx.command("variables", ""));
                    let finding = |restore: &Restore| {
                        MISSING_KEY
                            .finding(format!("Key {} not found in checkpoint", restore.key))
                            .cause(&cause)
                            .help(&help)
                    };
                    findings.extend(
                        absent
                            .into_iter()
                            .map(|restore| (Some(restore.target.unwrap_or(first.node)), finding(restore))),
                    );
                }
                all => findings.extend(all.iter().filter_map(judge)),
            }
        }
        _ => {}
    }
    for warning in &model.warnings {
        if let Warning::AbsentWeights { first, .. } = warning {
            findings.push((None, BAD_SHARD.finding(warning.to_string()).help(first.remedy())));
        }
    }
    if let Some(error) =
        model.has_traces().err().filter(|error| model.format.is_servable && error.path != model.file)
    {
        let cause =
            if is_lfs_file(&error.path) { "it is a Git LFS pointer".into() } else { error.error.to_string() };
        findings.push((
            None,
            BAD_DEBUG_INFO
                .finding(format!("Cannot parse file {}", error.path.display()))
                .cause(cause)
                .help("get it again, or delete it"),
        ));
    }
    for asset in model.assets().into_iter().filter(|_| model.format.is_servable) {
        let name = &asset.filename;
        let finding = match &asset.path {
            Some(path) if is_lfs_file(path) => MISSING_ASSET
                .finding(format!("{} is a Git LFS pointer, not the file itself", path.display()))
                .help("run `git lfs pull`"),
            Some(path) if path.exists() => continue,
            Some(path) => MISSING_ASSET
                .finding(format!("{}; No such file or directory", path.display()))
                .help("copy the whole folder, with assets/"),
            None => MISSING_ASSET.finding(format!("The asset '{name}' leads out of the model's folder")),
        };
        findings.push((asset.node, finding.about(name)));
    }
    for (node, finding) in findings {
        cx.report_at(node, finding.warning_if(is_harmless));
    }
    if cx.is_loadable() {
        uninitialised(cx);
    }
}

fn judge_restore(
    cx: &Context,
    checkpoint: &Checkpoint,
    restore: &Restore,
    suggestions_left: &mut usize,
) -> Option<Finding> {
    let key = &restore.key;
    let Some(saved) = checkpoint.position(key).map(|index| &checkpoint.entries()[index].tensor) else {
        *suggestions_left = suggestions_left.saturating_sub(1);
        let keys = checkpoint
            .entries()
            .iter()
            .take_while(|_| *suggestions_left > 0)
            .map(|entry| (entry.key.as_str(), entry.key.as_str()));
        let help = did_you_mean(&nearest(key, keys))
            .unwrap_or_else(|| format!("{} lists the keys that there are", cx.command("variables", "")));
        return Some(MISSING_KEY.finding(format!("Key {key} not found in checkpoint")).about(key).help(help));
    };
    let (dtype, shape) = (saved.dtype(), saved.shape());
    let declared = restore.target.and_then(|id| cx.graph.node(id).attrs().shape("shape").ok());
    // Graphs older than version 22 wrote an unknown shape as a scalar's.
    let declared =
        declared.filter(|declared| *declared != Shape::scalar() || cx.graph.versions().producer > 21);
    let message = match (
        restore.dtype,
        Part::parse(&restore.slice).filter(|_| !restore.slice.is_empty()),
        declared,
    ) {
        (Some(wanted), ..) if wanted.base() != dtype => {
            format!("tensor_name = {key}; expected dtype {wanted} does not equal original dtype {dtype}")
        }
        (_, Some((full, _)), _) if full.merge(&shape).is_none() => {
            format!(
                "tensor_name = {key}; shape in shape_and_slice spec {full} does not match the shape stored in checkpoint: {shape}"
            )
        }
        (_, None, Some(declared)) if declared.merge(&shape).is_none() => format!(
            "Assign requires shapes of both tensors to match. lhs shape= {declared} rhs shape= {shape}"
        ),
        _ => return None,
    };
    Some(MISMATCH.finding(message).about(key).cause(format!("the checkpoint holds {key} as {dtype} {shape}")))
}

fn uninitialised(cx: &mut Context) {
    let (model, graph, runs) = (cx.model, cx.graph, cx.runs());
    let is_served = |node: &Node| runs.served[node.id().index()];
    let initialised = graph.needed_by(runs.init.iter().copied(), |_| false);
    let mut is_set: HashSet<_> = model.restores().iter().filter_map(|restore| restore.target).collect();
    let assigns = graph.top().nodes().filter(|node| node.class() == Class::Access(Access::Assign));
    is_set.extend(assigns.filter(is_served).filter_map(|assign| assign.input_node(0)).map(Node::id));
    let is_unset = |node: &Node| !initialised[node.id().index()] && !is_set.contains(&node.id());
    let unset: Vec<_> = model.variable_nodes().filter(is_served).filter(is_unset).collect();
    let saver = model.meta.as_ref().and_then(|meta| meta.saver.as_ref());
    // A saver that has lost its restore op is reported as that.
    if saver.is_some() && runs.restores && runs.restore.is_none() {
        return;
    }
    let finding = UNINITIALISED.finding(format!(
        "Could not find variable {NODE}: it is read by a signature, but is never restored or initialised"
    ));
    let untracked = finding
        .clone()
        .cause("it was not saved, since the exported object does not track it")
        .help("export with model.export(), or keep the variables in an attribute of the tf.Module");
    let untracked = Arc::new(cx.of_request(untracked));
    let no_saver = finding
        .about("saver")
        .cause("the meta graph has no saver_def; Python restores the checkpoint without one, but Serving does not")
        .blocking_only(Blocked::Serving);
    let no_saver = Arc::new(no_saver);
    for variable in unset {
        let python_restores = model.is_object_export() || model.variable_value(variable.id()).is_some();
        let finding = if saver.is_none() && python_restores { &no_saver } else { &untracked };
        cx.report(variable.id(), finding.clone());
    }
}

#[cfg(test)]
mod tests {
    use crate::command::Workspace;
    use crate::format::{Model, Variable};
    use crate::tensor::{Tensor, TensorHandle};
    use crate::testing::run;

    /// A SavedModel that restores `w`, and whose signature gives the tensor `output`.
    fn saved_model(output: &str, rest: &str) -> Model {
        let strings = |value| {
            format!(
                "Const() dtype=string value={{tensor {{ dtype: DT_STRING tensor_shape {{ dim {{ size: 1 }} }} string_val: '{value}' }}}}"
            )
        };
        let graph = format!(
            "w = VariableV2() dtype=float shape=[2]\n loose = VariableV2() dtype=float shape=[2]\n path = Placeholder() dtype=string
             asset = Placeholder() dtype=string
             keys = {}\n slices = {}\n read = RestoreV2(path, keys, slices) dtypes=(float)\n restore = Assign(w, read) T=float",
            strings("dense/kernel"),
            strings("")
        );
        let signature =
            format!("signature_def {{ key: 'run' value {{ outputs {{ key: 'y' value {{ {output} }} }} }} }}");
        crate::check::saved_model(
            &graph,
            &format!(
                "meta_info_def {{ tags: 'serve' }} saver_def {{ restore_op_name: 'restore' filename_tensor_name: 'path:0' }} {signature} {rest}"
            ),
        )
    }

    fn check(model: Model, key: &str, saved: Tensor) -> String {
        run(
            &mut Workspace::from(model.with_variables(vec![Variable::new(key, TensorHandle::new(saved))])),
            "check",
        )
    }

    #[test]
    fn the_checkpoint_must_hold_what_is_restored() {
        let judge =
            |key, saved: Result<Tensor, _>| check(saved_model("name: 'w:0'", ""), key, saved.unwrap());
        assert!(judge("dense/kernel", Tensor::new([1f32, 2.0])).starts_with("✓ No problems"));
        let renamed = judge("dense/kernal", Tensor::new([1f32, 2.0]));
        assert!(
            renamed.contains("Key dense/kernel not found") && renamed.contains("did you mean 'dense/kernal'"),
            "{renamed}"
        );
        assert!(judge("dense/kernel", Tensor::new([1f32; 3])).contains("lhs shape= [2] rhs shape= [3]"));
        assert!(
            judge("dense/kernel", Tensor::new([1, 2]))
                .contains("expected dtype float does not equal original dtype int32")
        );
        assert!(
            judge("dense/kernel", Tensor::new([1.0, f32::NAN]))
                .starts_with("warning[non-finite-weights]: Variable dense/kernel has 1 NaN")
        );
    }

    #[test]
    fn signatures_and_assets_must_exist() {
        for (output, rest, code) in [
            ("name: 'loose:0'", "", "uninitialised-variable"),
            ("name: 'w:1'", "", "signature-tensor"),
            ("name: 'w:0' dtype: DT_INT32", "", "signature-dtype"),
            (
                "name: 'w:0'",
                "asset_file_def { filename: 'vocabulary' tensor_info { name: 'asset' } }",
                "missing-asset",
            ),
            (
                "name: 'w:0'",
                "asset_file_def { filename: '../../Cargo.toml' tensor_info { name: 'asset' } }",
                "missing-asset",
            ),
        ] {
            let said = check(saved_model(output, rest), "dense/kernel", Tensor::new([0f32; 2]).unwrap());
            assert!(
                said.starts_with(&format!("error[{code}]")) && said.contains("1 error, 0 warnings"),
                "{said}"
            );
        }
    }
}
