//! Writes a SavedModel to a folder, with a copy of what lies beside its graph.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::{BINARY, Destination, TEXT, Written, is_empty_folder};
use crate::edit::{EditError, Result};
use crate::format::Model;
use crate::output::{DraftFolder, WriteError, check_free, folder_of, is_same_file, write_file};
use crate::proto::descriptor::SAVED_MODEL;
use crate::proto::text;
use crate::source::{ReadError, Snapshot, Span};
use crate::task::Task;
use crate::unix::{self, Readers};

const FINGERPRINT: &str = "fingerprint.pb";
/// What belongs to a SavedModel whose file was opened by itself, perhaps among unrelated ones.
const COMPANIONS: [&str; 7] =
    ["variables", "assets", "assets.extra", "debug", "keras_metadata.pb", "tfhub_module.pb", FINGERPRINT];

impl Destination {
    pub(super) fn saved_model(&self, model: &Model, bytes: &Span, task: &Task) -> Result<Written> {
        model.snapshot.verify_whole()?;
        let home = folder_of(&model.file);
        let (folder, name) = match self.names_saved_model_file() {
            true => (folder_of(&self.path), self.name()),
            false => (self.path.as_path(), if model.is_text { TEXT } else { BINARY }),
        };
        let has_fingerprint = home.join(FINGERPRINT).exists();
        let has_others = model.tag_sets.len() > 1;
        let is_changed = (has_fingerprint || has_others) && !is_as_on_disk(model, bytes, task);
        let is_stale = is_changed && has_fingerprint;
        let mut written = match is_same_file(folder, home) {
            true => self.in_place(&folder.join(name), model, bytes, is_stale, task)?,
            false => self.elsewhere(folder, name, model, bytes, is_stale, task)?,
        };
        if is_changed && has_others {
            written.notes.push("Only the open meta graph was edited; `--tags` picks another.".into());
        }
        Ok(written)
    }

    fn in_place(
        &self,
        file: &Path,
        model: &Model,
        bytes: &Span,
        is_stale: bool,
        task: &Task,
    ) -> Result<Written> {
        let mut written = Self { path: file.into(), ..*self }.file(model, bytes, &SAVED_MODEL, task)?;
        if file.ends_with(TEXT) && file.with_file_name(BINARY).exists() {
            written.notes.push(format!("TensorFlow reads the {BINARY} beside it first."));
        } else if is_stale {
            written.notes.push(match fs::remove_file(file.with_file_name(FINGERPRINT)) {
                Ok(()) => format!("{FINGERPRINT} is removed: it described the old model."),
                Err(cause) => {
                    format!("{FINGERPRINT} describes the old model, but cannot be removed: {cause}.")
                }
            });
        }
        Ok(written)
    }

    fn elsewhere(
        &self,
        folder: &Path,
        name: &str,
        model: &Model,
        bytes: &Span,
        is_stale: bool,
        task: &Task,
    ) -> Result<Written> {
        let home = folder_of(&model.file);
        let left_out = [BINARY, TEXT, if is_stale { FINGERPRINT } else { "" }];
        let is_wanted = |name: &OsStr| {
            (model.is_opened_as_folder() || COMPANIONS.iter().any(|one| name == *one))
                && !left_out.iter().any(|one| name == *one)
                && !model.file.ends_with(name)
        };
        // A built-in sample has no folder.
        let has_home = model.file.exists() || !model.variables().is_empty();
        let files = if has_home { list_files(home, &is_wanted, folder)? } else { Vec::new() };
        let replaces = folder.symlink_metadata().is_ok() && !is_empty_folder(folder);
        if replaces {
            self.check_replaceable(folder, model, &files)?;
        }
        // The new folder takes the place of the old, and whoever is in that one would be left behind.
        let here = std::env::current_dir().unwrap_or_default();
        if folder.canonicalize().is_ok_and(|real| here.starts_with(real)) {
            return Err(EditError::Refused(format!(
                "{} holds the current folder, and would be made anew; run this from outside it",
                folder.display()
            )));
        }
        let failed = |cause| WriteError::Io { path: folder.into(), cause };
        let draft = DraftFolder::beside(folder).map_err(failed)?;
        let fill = || {
            // A private model, or a private place, stays private.
            restrict(draft.path(), home).and_then(|()| restrict(draft.path(), folder))?;
            let file = Self { path: draft.path().join(name), replace: false };
            let mut written = file.file(model, bytes, &SAVED_MODEL, task)?;
            copy_files(home, &files, draft.path(), &mut written, task)?;
            Ok(written)
        };
        let mut written = fill().map_err(|error| match error {
            EditError::Write(WriteError::Io { cause, .. }) => failed(cause).into(),
            other => other,
        })?;
        task.advance(0)?;
        model.snapshot.verify_whole()?;
        draft.put_in_place(replaces).map_err(failed)?;
        written
            .notes
            .extend(is_stale.then(|| format!("{FINGERPRINT} is left out: it describes the old model.")));
        Ok(Written { path: folder.into(), ..written })
    }

    /// Replacing a folder deletes all that is in it. So it must be named outright, hold a model and
    /// nothing that the new one has no counterpart of, and not hold what the new one is made from.
    fn check_replaceable(
        &self,
        folder: &Path,
        model: &Model,
        files: &[(PathBuf, fs::FileType)],
    ) -> Result<()> {
        let refuse = |why: String| Err(EditError::Refused(format!("{} {why}", folder.display())));
        if self.names_saved_model_file() || ![BINARY, TEXT].iter().any(|name| folder.join(name).is_file()) {
            return refuse(
                "is in use; a SavedModel needs a new folder, or the name of one to replace".into(),
            );
        }
        if let Ok(target) = folder.components().as_path().read_link() {
            return refuse(format!(
                "is a link to {}; name that folder to replace it, or name a new one",
                target.display()
            ));
        }
        check_free(folder, self.replace)?;
        let failed = |cause| ReadError::io(folder, cause);
        let target = folder.canonicalize().map_err(failed)?;
        let home = folder_of(&model.file);
        let links = files.iter().filter(|file| file.1.is_symlink()).map(|file| home.join(&file.0));
        let mut needed = links.chain([model.file.clone()]);
        if let Some(path) =
            needed.find(|path| path.canonicalize().is_ok_and(|real| real.starts_with(&target)))
        {
            let path = path.display();
            return refuse(format!(
                "is not replaced, as that would delete what {path} holds; name a new folder"
            ));
        }
        let kept: foldhash::HashSet<_> = files.iter().map(|file| &file.0).collect();
        let old = list_files(folder, &|_| true, Path::new(""))?;
        match old.iter().find(|(path, kind)| !kind.is_dir() && !is_model_part(path) && !kept.contains(path)) {
            Some((path, _)) => refuse(format!(
                "is not replaced, as that would delete {}, which is no part of a model; move that, or name a new folder",
                path.display()
            )),
            None => Ok(()),
        }
    }
}

/// Whether an exporter writes this path, which is relative to a SavedModel's folder.
fn is_model_part(path: &Path) -> bool {
    let parts: Vec<_> = path.iter().map(|part| part.to_str().unwrap_or_default()).collect();
    match parts[..] {
        [name] => [BINARY, TEXT].contains(&name) || COMPANIONS.contains(&name),
        ["variables", name] => name == "variables.index" || name.starts_with("variables.data-"),
        ["assets", ..] | ["debug", "saved_model_debug_info.pb"] => true,
        _ => false,
    }
}

/// Whether these are the bytes of the SavedModel in the file that the model came from.
fn is_as_on_disk(model: &Model, bytes: &Span, task: &Task) -> bool {
    let old = Span::open(&model.file).ok().and_then(|old| match model.is_text {
        true => Some(text::read(&old, &SAVED_MODEL, task).ok()?.bytes),
        false => Some(old),
    });
    old.is_some_and(|old| old.has_same_bytes(bytes))
}

/// Everything under the wanted entries of `home` but for `output`, relative to `home`, each folder
/// before its content. Links are not followed.
fn list_files(
    home: &Path,
    is_wanted: &dyn Fn(&OsStr) -> bool,
    output: &Path,
) -> Result<Vec<(PathBuf, fs::FileType)>> {
    let mut found = Vec::new();
    let mut pending = vec![PathBuf::new()];
    while let Some(folder) = pending.pop() {
        let failed = |cause| ReadError::io(&home.join(&folder), cause);
        for entry in home.join(&folder).read_dir().map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let path = folder.join(entry.file_name());
            let kind = entry.file_type().map_err(failed)?;
            if (folder != Path::new("") || is_wanted(&entry.file_name()))
                && !is_same_file(&entry.path(), output)
            {
                pending.extend(kind.is_dir().then(|| path.clone()));
                found.push((path, kind));
            }
        }
    }
    Ok(found)
}

/// Closes `new` to those who may not read `old`, if that exists.
fn restrict(new: &Path, old: &Path) -> Result<()> {
    let Ok(old) = old.metadata() else { return Ok(()) };
    Readers::of(&old).restrict(new).map_err(|cause| WriteError::Io { path: new.into(), cause }.into())
}

fn copy_files(
    home: &Path,
    files: &[(PathBuf, fs::FileType)],
    to: &Path,
    written: &mut Written,
    task: &Task,
) -> Result<()> {
    for (path, kind) in files {
        let old = home.join(path);
        let new = to.join(path);
        let failed = |cause| WriteError::Io { path: new.clone(), cause };
        if kind.is_dir() {
            fs::create_dir(&new).map_err(failed)?;
            restrict(&new, &old)?;
        } else if kind.is_symlink() {
            // Copying what a link leads to could put any of the user's files into the model.
            let target = old.canonicalize().or_else(|_| old.read_link());
            target.and_then(|target| unix::symlink(target, &new)).map_err(failed)?;
            written.notes.push(format!("{} is a link, and still leads to the same place.", path.display()));
        } else if kind.is_file() {
            let source = Snapshot::default();
            source.record(&old);
            let bytes = Span::open(&old)?;
            task.begin("copying", bytes.len());
            write_file(&new, false, &source, task, |out| bytes.write_to(out))?;
            written.bytes += bytes.len();
        }
    }
    Ok(())
}
