//! Finds the model in a folder, and the files that belong with one.

use std::path::{Component, Path, PathBuf};

use super::checkpoint::{split_shard_name, suffixed};
use super::{Checkpoint, Model, OpenError, OpenOptions, Warning, dump, events, siblings};

pub(super) const SAVED_MODEL_NAMES: [&str; 5] =
    ["saved_model.pb", "saved_model.pbtxt", "saved_model.pb.gz", "saved_model.pbtxt.gz", "saved_model.cpb"];

/// Files that are worth trying, if only to say what they are.
const MODEL_ENDINGS: [&str; 8] = [".pb", ".pbtxt", ".meta", ".graphdef", ".onnx", ".tflite", ".h5", ".keras"];

/// A path's last part; empty if it has none that is text.
pub(super) fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The folder that a file is in. It is empty for the current one, so that paths stay as typed.
pub(super) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// What a folder holds, sorted by name.
pub(super) fn entries(folder: &Path) -> Vec<PathBuf> {
    let listed = folder.join(".").read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = listed.map(|entry| folder.join(entry.file_name())).collect();
    paths.sort_unstable();
    paths
}

/// The files in a folder and in those below it. Links to folders are not followed, as they may loop.
pub(super) fn files_below(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let (mut files, mut pending) = (Vec::new(), vec![(folder.to_owned(), depth)]);
    while let Some((folder, depth)) = pending.pop() {
        for path in entries(&folder) {
            if path.is_file() {
                files.push(path);
            } else if depth > 0 && !path.is_symlink() {
                pending.push((path, depth - 1));
            }
        }
    }
    files
}

/// The path that a model gives relative to `folder`, unless it leads out of that.
pub(super) fn inside(folder: &Path, relative: &str) -> Option<PathBuf> {
    let stays =
        Path::new(relative).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    stays.then(|| folder.join(relative))
}

pub(super) fn saved_model_in(folder: &Path) -> Option<PathBuf> {
    SAVED_MODEL_NAMES.iter().map(|name| folder.join(name)).find(|file| file.symlink_metadata().is_ok())
}

/// The number that ends a name such as `model.ckpt-1000`, and the text before it.
pub(super) fn split_step(name: &str) -> (&str, Option<u64>) {
    name.rsplit_once('-')
        .and_then(|(stem, step)| Some((stem, Some(step.parse().ok()?))))
        .unwrap_or((name, None))
}

/// The prefixes of the checkpoints in a folder, with later steps last.
pub(super) fn checkpoints(all: &[PathBuf]) -> Vec<PathBuf> {
    let prefix = |path: &PathBuf| {
        let name = name(path);
        let stem = name
            .strip_suffix(".index")
            .or(name.strip_suffix(".meta"))
            .or_else(|| Some(split_shard_name(name)?.0));
        Some(path.with_file_name(stem.or(name.contains("ckpt").then_some(name))?))
    };
    let mut prefixes: Vec<_> =
        all.iter().filter_map(prefix).filter(|prefix| !name(prefix).ends_with(".data")).collect();
    prefixes.sort_by(|a, b| split_step(name(a)).cmp(&split_step(name(b))));
    prefixes.dedup();
    prefixes.retain(|prefix| Checkpoint::exists(prefix));
    prefixes
}

/// Opens the model that a folder stands for.
pub(super) fn open(folder: &Path, options: &OpenOptions) -> Result<Model, OpenError> {
    folder.read_dir().map_err(|cause| crate::source::ReadError::io(folder, cause))?;
    if let Some(file) =
        saved_model_in(folder).or(Some(folder.join("model.json")).filter(|file| file.is_file()))
    {
        return super::open_file(&file, options);
    }
    let all = entries(folder);
    if dump::is_dump(&all) {
        return dump::open(folder, options);
    }
    let version = |path: &PathBuf| Some((name(path).parse::<u64>().ok()?, saved_model_in(path)?));
    let versions: Vec<_> = all.iter().filter_map(version).collect();
    if let Some((number, newest)) = versions.iter().max() {
        // A server would choose the highest number, whatever is in it.
        let is_later =
            |path: &&PathBuf| path.is_dir() && name(path).parse().is_ok_and(|later: u64| later > *number);
        if let Some(later) = all.iter().find(is_later) {
            let reason = format!(
                "this version has no saved_model.pb; the newest that does is {}",
                parent(newest).display()
            );
            return Err(OpenError::not_a_model(later, reason));
        }
        return Ok(chosen_among(
            super::open_file(newest, options)?,
            "versions",
            parent(newest),
            versions.len(),
        ));
    }
    let state = folder.join("checkpoint");
    if state.is_file() && siblings::latest_in(folder).is_some() {
        return super::open_file(&state, options);
    }
    let prefixes = checkpoints(&all);
    if let Some(first) = prefixes.first()
        && let Some(last) =
            prefixes.last().filter(|last| split_step(name(last)).0 == split_step(name(first)).0)
    {
        return Ok(chosen_among(siblings::open_prefix(last, options)?, "checkpoints", last, prefixes.len()));
    }
    let is_graph = |path: &&PathBuf| {
        let name = name(path).trim_end_matches(".gz");
        MODEL_ENDINGS.iter().any(|end| name.ends_with(end))
            && !prefixes.iter().any(|prefix| suffixed(prefix, ".meta") == **path)
    };
    let mut choices: Vec<_> =
        prefixes.iter().chain(all.iter().filter(is_graph).filter(|path| path.is_file())).cloned().collect();
    if choices.is_empty() {
        let below = files_below(folder, 3);
        let is_log =
            |file: &&PathBuf| name(file).contains("tfevents") || name(file).starts_with("tfdbg_events.");
        let logs: Vec<_> = below.iter().filter(is_log).cloned().collect();
        choices = below
            .iter()
            .filter_map(|file| home_of(file))
            .filter(|home| *home != folder)
            .map(Into::into)
            .collect();
        choices.sort_unstable();
        choices.dedup();
        if !logs.is_empty() {
            match events::open_folder(folder, &logs, options) {
                Err(OpenError::NotAModel { .. }) if !choices.is_empty() => {}
                outcome => return outcome,
            }
        }
    }
    match &choices[..] {
        [only] => super::open(only, options),
        [] if all.is_empty() => Err(OpenError::not_a_model(folder, "this folder is empty")),
        [] if state.is_file() => super::open_file(&state, options),
        [] => Err(OpenError::not_a_model(
            folder,
            "this folder holds no SavedModel, checkpoint, graph, model.json, event file or tfdbg dump",
        )),
        _ => {
            let shown: String =
                choices.iter().take(10).map(|choice| format!("\n  {}", choice.display())).collect();
            let more = if choices.len() > 10 { "\n  ..." } else { "" };
            Err(OpenError::not_a_model(
                folder,
                format!("this folder holds {} models; open one:{shown}{more}", choices.len()),
            ))
        }
    }
}

/// The folder of the model that a file marks.
fn home_of(file: &Path) -> Option<&Path> {
    let is_mark =
        SAVED_MODEL_NAMES.contains(&name(file)) || matches!(name(file), "model.json" | "checkpoint");
    if is_mark { file.parent() } else { dump::root_of(file) }
}

fn chosen_among(mut model: Model, what: &'static str, chosen: &Path, count: usize) -> Model {
    model.warnings.extend((count > 1).then(|| Warning::Newest { what, count, chosen: chosen.into() }));
    model
}
