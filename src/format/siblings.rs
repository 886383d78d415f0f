//! Brings together a graph and the checkpoint beside it, whichever of them was named.

use std::path::{Path, PathBuf};

use super::checkpoint::is_table;
use super::folder::{self, name, parent, split_shard_name, split_step, suffixed};
use super::unpack::Input;
use super::{Checkpoint, Model, OpenError, Saved, Warning, sniff};
use crate::proto::descriptor::CHECKPOINT_STATE;
use crate::proto::{CheckpointState, text};
use crate::source::{self, Snapshot};

/// The file that names the newest checkpoint in its folder.
pub(super) const STATE_NAME: &str = "checkpoint";

/// The path itself, and then the file that it is a link to, whose siblings may be the real ones.
fn with_link_target(path: &Path) -> impl Iterator<Item = PathBuf> {
    std::iter::once(path.to_owned()).chain(path.is_symlink().then(|| path.canonicalize().ok()).flatten())
}

/// The file of debug info that came with a model.
pub(super) fn debug_file(model: &Model) -> Option<PathBuf> {
    with_link_target(&model.file)
        .filter(|_| model.format.is_servable)
        .map(|file| parent(&file).join("debug/saved_model_debug_info.pb"))
        .find(|file| file.exists())
}

fn open_checkpoint(prefix: &Path, snapshot: &Snapshot) -> Saved {
    snapshot.record(&suffixed(prefix, ".index"));
    Checkpoint::open(prefix)
}

/// Finds the checkpoint and debug info of a SavedModel or meta graph that has just been read.
pub(super) fn attach(model: &mut Model, snapshot: &Snapshot) {
    let is_saved_model = model.format.is_servable;
    let prefix_of = |file: PathBuf| match is_saved_model {
        true => parent(&file).join("variables/variables"),
        false => file.with_file_name(name(&file).trim_end_matches(".gz")).with_extension(""),
    };
    let mut prefixes: Vec<_> = with_link_target(&model.file).map(prefix_of).collect();
    model.debug_file = debug_file(model);
    if !is_saved_model && !prefixes.iter().any(|prefix| Checkpoint::exists(prefix)) {
        // Training often writes the meta graph once, and then only the variables at each step.
        let latest = latest_in(parent(&model.file)).filter(|latest| is_same_run(latest, &prefixes[0]));
        model
            .warnings
            .extend(latest.clone().map(|used| Warning::Substitute { wanted: prefixes[0].clone(), used }));
        prefixes.extend(latest);
    }
    let has_saver = model.meta.as_ref().is_some_and(|meta| meta.saver.is_some());
    model.saved = match prefixes.iter().find(|prefix| Checkpoint::exists(prefix)) {
        Some(prefix) => open_checkpoint(prefix, snapshot),
        None if has_saver || model.variable_nodes().next().is_some() => {
            Saved::Missing(prefixes.swap_remove(0))
        }
        None => Saved::NotExpected,
    };
}

/// Whether two prefixes differ only in their steps.
pub(super) fn is_same_run(a: &Path, b: &Path) -> bool {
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

/// The prefix of the checkpoint that an index or a data shard belongs to.
pub(super) fn prefix_of_part(file: &Path) -> Result<PathBuf, OpenError> {
    with_link_target(file)
        .filter_map(|file| prefix_of(&file))
        .find(|prefix| Checkpoint::exists(prefix))
        .ok_or_else(|| {
            let index = suffixed(&prefix_of(file).unwrap_or_default(), ".index");
            let what =
                format!("this is a checkpoint's data, which cannot be read without {}", index.display());
            OpenError::not_a_model(file, what)
        })
}

/// A checkpoint whose graph is still to be looked for.
pub(super) struct FoundCheckpoint {
    pub prefix: PathBuf,
    pub saved: Saved,
    /// How it was chosen, if another was asked for.
    pub note: Option<Warning>,
}

impl FoundCheckpoint {
    pub fn at(prefix: PathBuf, snapshot: &Snapshot) -> Self {
        Self { saved: open_checkpoint(&prefix, snapshot), prefix, note: None }
    }

    /// The one that a file stands for, if that is an index, a V1 checkpoint or a `checkpoint` file.
    pub fn named_by(input: &Input, snapshot: &Snapshot) -> Result<Option<Self>, OpenError> {
        match &input.text_start {
            Some(start) if sniff::starts_as(start, &CHECKPOINT_STATE) => {
                Self::of_state(input, snapshot).map(Some)
            }
            None if is_table(&input.bytes) => Ok(Some(Self::of_table(input, snapshot))),
            _ => Ok(None),
        }
    }

    fn of_table(input: &Input, snapshot: &Snapshot) -> Self {
        let has_data = |prefix: &&PathBuf| {
            let data = format!("{}.data-", name(prefix));
            folder::entries(parent(prefix)).iter().any(|file| name(file).starts_with(&data))
        };
        let prefixes: Vec<_> = with_link_target(input.file).filter_map(|file| prefix_of(&file)).collect();
        if let Some(prefix) = prefixes.iter().find(has_data).or(prefixes.first()) {
            return Self::at(prefix.clone(), snapshot);
        }
        let plain = input.file.with_file_name(name(input.file).trim_end_matches(".gz"));
        let prefix = prefix_of(&plain).unwrap_or(plain);
        Self { saved: Checkpoint::from_table(input.file, &prefix, input.bytes.clone()), prefix, note: None }
    }

    fn of_state(input: &Input, snapshot: &Snapshot) -> Result<Self, OpenError> {
        // Training rewrites this file for each new checkpoint, which changes nothing in the open one.
        snapshot.forget(input.file);
        let state = parse_state(input.file, &input.text()?.to_vec()?)?;
        let wanted = &state.model_checkpoint_path;
        let newest_beside = |file: PathBuf| Some((parent(&file).to_owned(), latest(parent(&file), &state)?));
        let Some((home, used)) = with_link_target(input.file).find_map(newest_beside) else {
            return Err(
                input.refuse(format!("it names the checkpoint '{wanted}', whose files are not beside it"))
            );
        };
        let is_substitute = resolve(&home, wanted).is_none();
        let note = is_substitute.then(|| Warning::Substitute { wanted: wanted.into(), used: used.clone() });
        Ok(Self { note, ..Self::at(used, snapshot) })
    }
}

/// The file of the graph that a checkpoint was saved from.
pub(super) fn graph_beside(prefix: &Path, saved: &Saved) -> Option<PathBuf> {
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

fn parse_state(file: &Path, bytes: &[u8]) -> Result<CheckpointState, OpenError> {
    text::parse(&source::text::decode(bytes), &CHECKPOINT_STATE)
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
    let file = home.join(STATE_NAME);
    let bytes = folder::open_regular(&file).ok()?.slice(0..16 << 20).to_vec().ok()?;
    latest(home, &parse_state(&file, &bytes).ok()?)
}
