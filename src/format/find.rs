//! Finds what to read for a path, by names alone: the model in a folder, or the one that a file is part of.

use std::path::{Path, PathBuf};

use super::folder::{self, name, parent, saved_model_in, split_shard_name, split_step, suffixed};
use super::readers::{READERS, dump, events};
use super::{Checkpoint, OpenError, Warning, look_alike, siblings};
use crate::sort::SharedSort;
use crate::source::ReadError;

/// What is to be read.
pub(super) enum Target {
    /// A file or a pipe, whose content tells its format.
    File(PathBuf),
    /// A path that goes on past a file, which may be an archive.
    Member { archive: PathBuf, name: PathBuf },
    /// The checkpoint at this prefix.
    Checkpoint(PathBuf),
    /// The folder of a tfdbg dump.
    Dump(PathBuf),
    /// The event files below a folder, and the models to fall back on if they hold no graph.
    Logs { folder: PathBuf, files: Vec<PathBuf>, models: Vec<PathBuf> },
}

pub(super) struct Found {
    pub target: Target,
    /// How it was chosen, if there were others.
    pub note: Option<Warning>,
}

impl Target {
    fn alone(self) -> Found {
        Found { target: self, note: None }
    }

    fn newest_of(self, count: usize, what: &'static str, chosen: &Path) -> Found {
        Found {
            target: self,
            note: (count > 1).then(|| Warning::Newest { what, count, chosen: chosen.into() }),
        }
    }
}

pub(super) fn find(path: &Path) -> Result<Found, OpenError> {
    if path == Path::new("-") {
        return Ok(Target::File(crate::unix::STANDARD_INPUT.into()).alone());
    }
    let is_prefix = !path.is_file()
        && !name(path).is_empty()
        && Checkpoint::exists(path)
        && saved_model_in(path).is_none();
    if is_prefix {
        Ok(Target::Checkpoint(path.into()).alone())
    } else if path.is_dir() {
        in_folder(path)
    } else {
        Ok(as_member(path).map_or_else(|| for_file(path), Ok)?.alone())
    }
}

fn as_member(path: &Path) -> Option<Target> {
    let archive = path.ancestors().skip(1).find(|above| above.exists()).filter(|above| above.is_file())?;
    Some(Target::Member { archive: archive.into(), name: path.strip_prefix(archive).ok()?.into() })
}

/// Only files that have no meaning on their own are told by their names.
fn for_file(file: &Path) -> Result<Target, OpenError> {
    file.metadata().map_err(|cause| ReadError::io(file, cause))?;
    if split_shard_name(name(file)).is_some_and(|(stem, _)| stem.ends_with(".data")) {
        return siblings::prefix_of_part(file).map(Target::Checkpoint);
    }
    let file = READERS.iter().find_map(|reader| (reader.main_file_for)(file)).unwrap_or_else(|| file.into());
    Ok(match dump::root_of(&file) {
        Some(root) if !dump::is_graph_file(&file) => Target::Dump(root.into()),
        _ => Target::File(file),
    })
}

fn in_folder(home: &Path) -> Result<Found, OpenError> {
    home.read_dir().map_err(|cause| ReadError::io(home, cause))?;
    let main_file = || main_names().map(|name| home.join(name)).find(|file| file.is_file());
    if let Some(file) = saved_model_in(home).or_else(main_file) {
        return Ok(for_file(&file)?.alone());
    }
    let entries = folder::entries(home);
    if dump::is_dump(&entries) {
        return Ok(Target::Dump(home.into()).alone());
    }
    if let Some(found) = newest_version(&entries)? {
        return Ok(found);
    }
    let state = home.join(siblings::STATE_NAME);
    if state.is_file() && siblings::latest_in(home).is_some() {
        return Ok(for_file(&state)?.alone());
    }
    let prefixes = checkpoint_prefixes(&entries);
    if let Some((first, last)) = prefixes.first().zip(prefixes.last())
        && siblings::is_same_run(first, last)
    {
        return Ok(Target::Checkpoint(last.clone()).newest_of(prefixes.len(), "checkpoints", last));
    }
    let mut models = prefixes.clone();
    models.extend(entries.iter().filter(|path| is_model_file(path, &prefixes)).cloned());
    if models.is_empty() {
        const DEEPEST: usize = 3;
        let mut files = folder::files_below(home, DEEPEST);
        models.extend(
            files.iter().filter_map(|file| home_of(file)).filter(|inner| *inner != home).map(Into::into),
        );
        models.shared_sort();
        models.dedup();
        files.retain(|file| events::has_log_name(file));
        if !files.is_empty() {
            return Ok(Target::Logs { folder: home.into(), files, models }.alone());
        }
    }
    match models[..] {
        [] if entries.is_empty() => Err(OpenError::not_a_model(home, "this folder is empty")),
        [] if state.is_file() => Ok(for_file(&state)?.alone()),
        _ => find(only(home, &models)?),
    }
}

/// The one model in a folder.
pub(super) fn only<'a>(home: &Path, models: &'a [PathBuf]) -> Result<&'a Path, OpenError> {
    const MOST_LISTED: usize = 10;
    let what = match models {
        [only] => return Ok(only),
        [] => {
            "this folder holds no SavedModel, checkpoint, graph, .tflite, model.json, event file or tfdbg dump".into()
        }
        _ => {
            let listed: String =
                models.iter().take(MOST_LISTED).map(|model| format!("\n  {}", model.display())).collect();
            let more = if models.len() > MOST_LISTED { "\n  ..." } else { "" };
            let is_version = |model: &PathBuf| model.parent() == Some(home) && model.join("saved_model.pb").is_file();
            let serving = if models.iter().all(is_version) { "\nServing would find none: it takes only folders named by whole numbers." } else { "" };
            format!("this folder holds {} models; open one:{listed}{more}{serving}", models.len())
        }
    };
    Err(OpenError::not_a_model(home, what))
}

/// The SavedModel that a server would load from a folder of numbered versions.
fn newest_version(entries: &[PathBuf]) -> Result<Option<Found>, OpenError> {
    let version = |path: &PathBuf| Some((name(path).parse::<u64>().ok()?, saved_model_in(path)?));
    let versions: Vec<_> = entries.iter().filter_map(version).collect();
    let Some((number, newest)) = versions.iter().max() else { return Ok(None) };
    // A server would choose the highest number, whatever is in it.
    let is_later =
        |path: &&PathBuf| path.is_dir() && name(path).parse().is_ok_and(|later: u64| later > *number);
    if let Some(later) = entries.iter().find(is_later) {
        let what = format!(
            "this version has no saved_model.pb; the newest that does is {}",
            parent(newest).display()
        );
        return Err(OpenError::not_a_model(later, what));
    }
    Ok(Some(for_file(newest)?.newest_of(versions.len(), "versions", parent(newest))))
}

/// The prefixes of the checkpoints among a folder's entries, with later steps last.
fn checkpoint_prefixes(entries: &[PathBuf]) -> Vec<PathBuf> {
    let prefix = |path: &PathBuf| {
        let name = name(path);
        let stem = name
            .strip_suffix(".index")
            .or(name.strip_suffix(".meta"))
            .or_else(|| Some(split_shard_name(name)?.0));
        Some(path.with_file_name(stem.or(name.contains("ckpt").then_some(name))?))
    };
    let mut prefixes: Vec<_> =
        entries.iter().filter_map(prefix).filter(|prefix| !name(prefix).ends_with(".data")).collect();
    prefixes.shared_sort_by(|a, b| split_step(name(a)).cmp(&split_step(name(b))));
    prefixes.dedup();
    prefixes.retain(|prefix| Checkpoint::exists(prefix));
    prefixes
}

/// Whether a file is worth trying, if only to say what it is, and is no part of these checkpoints.
fn is_model_file(path: &Path, prefixes: &[PathBuf]) -> bool {
    let name = name(path).trim_end_matches(".gz");
    let mut endings = READERS.iter().flat_map(|reader| reader.endings).chain(look_alike::ENDINGS);
    endings.any(|ending| name.ends_with(ending))
        && !prefixes.iter().any(|prefix| suffixed(prefix, ".meta") == path)
        && path.is_file()
}

fn main_names() -> impl Iterator<Item = &'static str> {
    READERS.iter().flat_map(|reader| reader.main_names).copied()
}

/// The folder of the model that a file marks.
fn home_of(file: &Path) -> Option<&Path> {
    let is_mark = name(file) == siblings::STATE_NAME || main_names().any(|main| main == name(file));
    if is_mark { file.parent() } else { dump::root_of(file) }
}
