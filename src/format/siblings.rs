//! Brings together a graph and the checkpoint beside it, whichever of them was named.

use std::path::{Path, PathBuf};

use super::checkpoint::{split_shard_name, suffixed};
use super::folder::{self, name, parent, split_step};
use super::{Checkpoint, Format, Model, OpenError, OpenOptions, Saved, Warning, input};
use crate::proto::descriptor::CHECKPOINT_STATE;
use crate::proto::{CheckpointState, text};
use crate::source::Span;

/// The path itself, and then the file that it is a link to, whose siblings may be the real ones.
fn homes(path: &Path) -> impl Iterator<Item = PathBuf> {
    std::iter::once(path.to_owned()).chain(path.is_symlink().then(|| path.canonicalize().ok()).flatten())
}

fn debug_file(saved_model: &Path) -> Option<PathBuf> {
    homes(saved_model)
        .map(|file| parent(&file).join("debug/saved_model_debug_info.pb"))
        .find(|file| file.exists())
}

/// Finds the checkpoint and debug info of a SavedModel or meta graph that has just been read.
pub(super) fn attach(model: &mut Model) {
    let is_saved_model = model.format == Format::SavedModel;
    let prefix_of = |file: PathBuf| match is_saved_model {
        true => parent(&file).join("variables/variables"),
        false => file.with_file_name(name(&file).trim_end_matches(".gz")).with_extension(""),
    };
    let mut prefixes: Vec<_> = homes(&model.file).map(prefix_of).collect();
    if is_saved_model {
        model.debug_file = debug_file(&model.file);
    } else if !prefixes.iter().any(|prefix| Checkpoint::exists(prefix)) {
        // Training often writes the meta graph once, and then only the variables at each step.
        let latest = latest_in(parent(&model.file)).filter(|latest| is_same_run(latest, &prefixes[0]));
        model
            .warnings
            .extend(latest.clone().map(|used| Warning::Substitute { wanted: prefixes[0].clone(), used }));
        prefixes.extend(latest);
    }
    let has_saver = model.meta.as_ref().is_some_and(|meta| meta.saver.is_some());
    model.saved = match prefixes.iter().find(|prefix| Checkpoint::exists(prefix)) {
        Some(prefix) => Checkpoint::open(prefix),
        None if has_saver || model.variable_nodes().next().is_some() => {
            Saved::Missing(prefixes.swap_remove(0))
        }
        None => Saved::NotExpected,
    };
}

fn is_same_run(a: &Path, b: &Path) -> bool {
    split_step(name(a)).0 == split_step(name(b)).0
}

/// The checkpoint prefix in the name of an index or a shard.
fn prefix_of(file: &Path) -> Option<PathBuf> {
    let whole = name(file);
    let stem = whole
        .strip_suffix(".index")
        .or_else(|| Some(split_shard_name(whole)?.0.trim_end_matches(".data")))?;
    Some(file.with_file_name(stem))
}

/// Opens the checkpoint that a data shard belongs to.
pub(super) fn open_shard(file: &Path, options: &OpenOptions) -> Result<Model, OpenError> {
    match homes(file).filter_map(|file| prefix_of(&file)).find(|prefix| Checkpoint::exists(prefix)) {
        Some(prefix) => open_prefix(&prefix, options),
        None => {
            let index = suffixed(&prefix_of(file).unwrap_or_default(), ".index");
            let what =
                format!("this is a checkpoint's data, which cannot be read without {}", index.display());
            Err(OpenError::not_a_model(file, what))
        }
    }
}

/// Opens a bundle's index or a V1 checkpoint.
pub(super) fn open_table(file: &Path, table: Span, options: &OpenOptions) -> Result<Model, OpenError> {
    let has_data = |prefix: &PathBuf| {
        let data = format!("{}.data-", name(prefix));
        folder::entries(parent(prefix)).iter().any(|file| name(file).starts_with(&data))
    };
    let prefixes: Vec<_> = homes(file).filter_map(|file| prefix_of(&file)).collect();
    if let Some(prefix) = prefixes.iter().find(|prefix| has_data(prefix)).or(prefixes.first()) {
        return open_prefix(prefix, options);
    }
    let plain = file.with_file_name(name(file).trim_end_matches(".gz"));
    let prefix = prefix_of(&plain).unwrap_or(plain);
    with_graph(&prefix, Checkpoint::from_table(file, &prefix, table), options)
}

/// Opens the checkpoint at `prefix`, with its graph if that is beside it.
pub(super) fn open_prefix(prefix: &Path, options: &OpenOptions) -> Result<Model, OpenError> {
    with_graph(prefix, Checkpoint::open(prefix), options)
}

fn graph_beside(prefix: &Path, saved: &Saved) -> Option<PathBuf> {
    let meta = suffixed(prefix, ".meta");
    if meta.is_file() {
        return Some(meta);
    }
    let home = parent(prefix);
    if name(prefix) == "variables" {
        return folder::saved_model_in(&if name(home) == "variables" {
            parent(home).into()
        } else {
            home.join("..")
        });
    }
    let is_by_name = matches!(saved, Saved::Found(found) if !found.has_object_graph());
    let is_its_meta =
        |file: &PathBuf| name(file).ends_with(".meta") && is_same_run(&file.with_extension(""), prefix);
    let mut all = folder::entries(home).into_iter().filter(|_| is_by_name);
    all.clone().rfind(is_its_meta).or_else(|| all.find(|file| name(file) == "graph.pbtxt"))
}

fn with_graph(prefix: &Path, saved: Saved, options: &OpenOptions) -> Result<Model, OpenError> {
    let mut warnings = Vec::new();
    if let Some(file) = graph_beside(prefix, &saved) {
        let opened = input::open(&file, &options.task)
            .and_then(|bytes| super::open_content(&file, bytes, options, false));
        match opened {
            Ok(mut model) => {
                model.debug_file = debug_file(&file).filter(|_| model.format == Format::SavedModel);
                return Ok(Model { saved, ..model });
            }
            Err(error @ (OpenError::NoSuchGraph { .. } | OpenError::Cancelled(_))) => return Err(error),
            Err(error) => warnings.push(Warning::Skipped(error)),
        }
    }
    let index = suffixed(prefix, ".index");
    let file = if index.exists() { index } else { prefix.into() };
    match saved {
        Saved::Unreadable(error) => Err(error.into()),
        Saved::Found(_) => {
            Ok(Model { file, format: Format::Checkpoint, saved, warnings, ..Model::default() })
        }
        _ => Err(OpenError::not_a_model(prefix, "there is no checkpoint at this prefix")),
    }
}

fn parse_state(file: &Path, source: Vec<u8>) -> Result<CheckpointState, OpenError> {
    text::parse(&crate::source::text::decode(&source), &CHECKPOINT_STATE)
        .map_err(|error| OpenError::Text { path: file.into(), error: error.into() })
}

/// The longest ending of a stated path that is a checkpoint in `home`. The start of it is often
/// another machine's, and must not lead elsewhere on this one.
fn resolve(home: &Path, stated: &str) -> Option<PathBuf> {
    let parts: Vec<_> = stated.split(['/', '\\']).collect();
    let endings = (parts.len().saturating_sub(8)..parts.len())
        .filter_map(|at| folder::inside(home, &parts[at..].join("/")));
    endings
        .map(|path| split_shard_name(name(&path)).map_or(path.clone(), |(stem, _)| path.with_file_name(stem)))
        // A path that ends in `.` or a slash is the folder itself, whose files would lie beside it.
        .filter(|prefix| prefix != home)
        .find(|prefix| Checkpoint::exists(prefix))
}

/// The newest checkpoint that a state lists and that is still there.
fn latest(home: &Path, state: &CheckpointState) -> Option<PathBuf> {
    let stated =
        std::iter::once(&state.model_checkpoint_path).chain(state.all_model_checkpoint_paths.iter().rev());
    stated.filter(|path| !path.is_empty()).find_map(|path| resolve(home, path))
}

/// As [`latest`], for the `checkpoint` file in a folder.
pub(super) fn latest_in(home: &Path) -> Option<PathBuf> {
    let file = home.join("checkpoint");
    let source = input::open_regular(&file).ok()?.slice(0..16 << 20).to_vec().ok()?;
    latest(home, &parse_state(&file, source).ok()?)
}

/// Opens the checkpoint that a `checkpoint` file names.
pub(super) fn open_state(file: &Path, source: Vec<u8>, options: &OpenOptions) -> Result<Model, OpenError> {
    let state = parse_state(file, source)?;
    let wanted = &state.model_checkpoint_path;
    let Some((home, used)) =
        homes(file).find_map(|file| Some((parent(&file).to_owned(), latest(parent(&file), &state)?)))
    else {
        return Err(OpenError::not_a_model(
            file,
            format!("it names the checkpoint '{wanted}', whose files are not beside it"),
        ));
    };
    let mut model = open_prefix(&used, options)?;
    if resolve(&home, wanted).is_none() {
        model.warnings.push(Warning::Substitute { wanted: wanted.into(), used });
    }
    Ok(model)
}
