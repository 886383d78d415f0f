//! Writes a model to a file, or a SavedModel to a folder.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::mem::discriminant;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{EditError, LARGEST_MESSAGE, Result, container, editable};
use crate::format::{Container, Format, Model};
use crate::output::{WriteError, check_free, write_file};
use crate::proto::descriptor::{GRAPH_DEF, META_GRAPH_DEF, MessageType, SAVED_MODEL};
use crate::proto::text::{self, PrintError};
use crate::report::byte_size;
use crate::source::{ReadError, Span};
use crate::task::Task;

const BINARY: &str = "saved_model.pb";
const TEXT: &str = "saved_model.pbtxt";
const FINGERPRINT: &str = "fingerprint.pb";
/// What belongs to a SavedModel whose file was opened by itself, perhaps among unrelated ones.
const COMPANIONS: [&str; 7] =
    ["variables", "assets", "assets.extra", "debug", "keras_metadata.pb", "tfhub_module.pb", FINGERPRINT];
/// Endings that promise something other than a protobuf file or a SavedModel's folder.
const OTHER_FORMATS: [&str; 9] = ["gz", "h5", "json", "keras", "npz", "onnx", "tar", "tflite", "zip"];

/// Where a model is to be written. A name that ends in `.pbtxt` means text.
#[derive(Debug, Clone)]
pub struct Destination {
    /// A file; for a SavedModel a folder, or the `saved_model.pb` or `saved_model.pbtxt` in one.
    pub path: PathBuf,
    /// Whether something that is already there may be replaced.
    pub replace: bool,
}

/// What was written.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Written {
    /// The file or folder.
    pub path: PathBuf,
    /// `GraphDef`, `MetaGraphDef` or `SavedModel`.
    pub message: &'static str,
    /// Whether that is in the text format.
    pub is_text: bool,
    /// Its size, with all that was copied beside it.
    pub bytes: u64,
    /// What else the user should know.
    #[serde(skip)]
    pub notes: Vec<String>,
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn is_same_place(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    identity(a).is_some_and(|a| Some(a) == identity(b))
}

impl Destination {
    fn name(&self) -> &str {
        self.path.file_name().and_then(OsStr::to_str).unwrap_or_default()
    }

    fn has_extension(&self, any: &[&str]) -> bool {
        self.path
            .extension()
            .is_some_and(|extension| any.iter().any(|one| extension.eq_ignore_ascii_case(one)))
    }

    fn is_text(&self) -> bool {
        self.has_extension(&["pbtxt", "txtpb", "textproto", "txt"])
    }

    fn names_saved_model_file(&self) -> bool {
        matches!(self.name(), BINARY | TEXT)
    }

    fn names_meta_graph(&self) -> bool {
        self.name().ends_with(".meta") || self.name().contains(".meta.")
    }

    fn names_saved_model(&self) -> bool {
        self.names_saved_model_file() || !(self.is_text() || self.has_extension(&["pb", "meta"]))
    }

    /// Fails if something is in the way, so that long work can be refused before it starts.
    pub fn check_free(&self) -> Result<()> {
        Ok(check_free(&self.path, self.replace || is_empty_folder(&self.path))?)
    }

    /// Whether this is the file that holds the model's graph.
    pub(crate) fn is_file_of(&self, model: &Model) -> bool {
        is_same_place(&self.path, &model.file)
    }

    /// Fails if this is the file that `opened` came from, and a result in `container` would lose
    /// what else that holds.
    pub fn check_spares(&self, opened: &Model, container: &Container) -> Result<()> {
        let is_one_message = matches!(
            opened.format,
            Format::GraphDef | Format::GraphDefText | Format::SavedModel | Format::MetaGraph
        );
        let fits = is_one_message && discriminant(&opened.container) == discriminant(container);
        if fits || !self.is_file_of(opened) {
            return Ok(());
        }
        Err(EditError::Refused(format!(
            "the graph alone cannot replace the {} that it came from; write it to another file",
            opened.format
        )))
    }

    /// Fails if the name asks for something that is never written.
    fn check_name(&self, model: &Model) -> Result<()> {
        let why = if self.path == Path::new("-") {
            "a model is not written to standard output; give a file's name"
        } else if self.has_extension(&["gz"]) {
            "models are written uncompressed; choose a name without .gz"
        } else if model.format == Format::GraphDefText && !model.is_text && self.is_file_of(model) {
            "this file is JSON, which is not written; name a .pb or a .pbtxt"
        } else if self.has_extension(&OTHER_FORMATS) && !self.is_file_of(model) {
            "that format is not written; name a .pb, a .pbtxt, a .meta or a SavedModel's folder"
        } else {
            return Ok(());
        };
        Err(EditError::Refused(format!("{}: {why}", self.path.display())))
    }

    /// Writes the model in the container that it has.
    pub fn save(&self, model: &Arc<Model>, task: &Task) -> Result<Written> {
        self.check_name(model)?;
        if let Container::SavedModel(bytes, _) = &model.container
            && !self.names_saved_model()
        {
            // One that was found in a file of another name has no folder to keep.
            if model.file.is_file() && !model.file.ends_with(BINARY) && !model.file.ends_with(TEXT) {
                return self.file(&editable(model, task)?.0, bytes, &SAVED_MODEL, task);
            }
            return Err(EditError::Refused(format!(
                "a SavedModel is a folder, and {} names a file; give a folder's name, or `convert` to get \
                 the graph alone",
                self.path.display()
            )));
        }
        if model.format == Format::Events {
            // Its meta graph, if it has one, is there by chance.
            return self.convert(model, task);
        }
        let (model, notes) = editable(model, task)?;
        let mut written = match &model.container {
            Container::SavedModel(bytes, _) => self.saved_model(&model, bytes, task)?,
            Container::MetaGraph(bytes) => self.file(&model, bytes, &META_GRAPH_DEF, task)?,
            Container::GraphDef => self.file(&model, model.graph.bytes(), &GRAPH_DEF, task)?,
        };
        written.notes.splice(..0, notes);
        Ok(written)
    }

    /// Writes the container that the name asks for: a SavedModel to a folder, a MetaGraphDef to a
    /// `.meta` file, and otherwise the GraphDef alone.
    pub fn convert(&self, model: &Arc<Model>, task: &Task) -> Result<Written> {
        self.check_name(model)?;
        if !self.names_saved_model_file() && !self.names_meta_graph() {
            self.check_spares(model, &Container::GraphDef)?;
        }
        let (model, mut notes) = editable(model, task)?;
        let mut written = match container::meta_graph(&model)? {
            Some(_) if matches!(model.container, Container::SavedModel(..)) && self.names_saved_model() => {
                self.save(&model, task)?
            }
            Some(bytes) if self.names_meta_graph() => self.file(&model, &bytes, &META_GRAPH_DEF, task)?,
            None if self.names_meta_graph() => {
                return Err(EditError::Refused(
                    "this model has no meta graph; write a .pb or a .pbtxt".into(),
                ));
            }
            meta => {
                if meta.is_some() {
                    notes.push("This is the graph alone, without signatures or the values of variables; `freeze` keeps those.".into());
                }
                self.file(&model, model.graph.bytes(), &GRAPH_DEF, task)?
            }
        };
        written.notes.splice(..0, notes);
        Ok(written)
    }

    fn file(
        &self,
        model: &Model,
        bytes: &Span,
        message: &'static MessageType,
        task: &Task,
    ) -> Result<Written> {
        let is_own = self.is_file_of(model);
        let is_folder = self.path.is_dir() || self.path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let promised = match message {
            _ if is_folder => Some("a folder"),
            _ if self.names_saved_model_file() && !message.is(&SAVED_MODEL) => Some("a SavedModel"),
            _ if self.has_extension(&["meta"]) && !message.is(&META_GRAPH_DEF) => Some("a meta graph"),
            _ => None,
        };
        if let Some(promised) = promised.filter(|_| !is_own) {
            let (path, name) = (self.path.display(), message.name);
            let example = if message.is(&META_GRAPH_DEF) { "model.meta" } else { "graph.pb" };
            return Err(EditError::Refused(format!(
                "{path} names {promised}, but the result is a {name}; give a name such as {example}"
            )));
        }
        // A text file under any name stays text.
        let is_text = self.is_text() || (is_own && model.is_text);
        if !is_text && bytes.len() > LARGEST_MESSAGE {
            let size = byte_size(bytes.len());
            return Err(EditError::Refused(format!(
                "the result has {size}, and TensorFlow reads at most 2 GiB"
            )));
        }
        task.begin("writing", if is_text { 0 } else { bytes.len() });
        let mut refusal = None;
        let outcome = write_file(&self.path, self.replace, task, |out| match is_text {
            false => bytes.write_to(out),
            true => text::print(bytes, message, out).map_err(|error| match error {
                PrintError::Io(cause) => cause,
                other => io::Error::other(refusal.insert(other).to_string()),
            }),
        });
        if let Some(refusal) = refusal {
            return Err(refusal.into());
        }
        outcome?;
        let mut notes = Vec::new();
        if model.is_text && is_text {
            notes.push("Comments and layout in the original text are not kept.".into());
        }
        if message.is(&META_GRAPH_DEF) && !is_own && !model.variables().is_empty() {
            notes
                .push("The checkpoint is not copied; this meta graph restores from the original one.".into());
        }
        let bytes = self.path.metadata().map_or(0, |found| found.len());
        Ok(Written { path: self.path.clone(), message: message.name, is_text, bytes, notes })
    }

    fn saved_model(&self, model: &Model, bytes: &Span, task: &Task) -> Result<Written> {
        let home = folder_of(&model.file);
        let (folder, name) = match self.names_saved_model_file() {
            true => (folder_of(&self.path), self.name()),
            false => (self.path.as_path(), if model.is_text { TEXT } else { BINARY }),
        };
        let is_changed = !model.is_text && !Span::open(&model.file).is_ok_and(|old| same_bytes(&old, bytes));
        let is_stale = is_changed && home.join(FINGERPRINT).exists();
        let mut written = if is_same_place(folder, home) {
            let mut written =
                Self { path: folder.join(name), ..*self }.file(model, bytes, &SAVED_MODEL, task)?;
            if name == TEXT && home.join(BINARY).exists() {
                written.notes.push(format!("TensorFlow reads the {BINARY} beside it first."));
            }
            written.notes.extend(is_stale.then(|| format!("{FINGERPRINT} still describes the old model.")));
            written
        } else {
            let left_out = [BINARY, TEXT, if is_stale { FINGERPRINT } else { "" }];
            let is_wanted = |name: &OsStr| {
                (model.path.is_dir() || COMPANIONS.iter().any(|one| name == *one))
                    && !left_out.iter().any(|one| name == *one)
            };
            // A built-in sample has no folder.
            let has_home = model.file.exists() || !model.variables().is_empty();
            let files = if has_home { list_files(home, &is_wanted, folder)? } else { Vec::new() };
            let replaces = folder.symlink_metadata().is_ok() && !is_empty_folder(folder);
            if replaces {
                self.check_replaceable(folder, model, &files)?;
            }
            let mut written = Self::fill_folder(folder, replaces, task, &|draft| {
                let file = Self { path: draft.join(name), replace: false };
                let mut written = file.file(model, bytes, &SAVED_MODEL, task)?;
                // A private model, or a private place, stays private.
                for (new, old) in [
                    (&file.path, &model.file),
                    (&draft.into(), &home.into()),
                    (&draft.into(), &folder.into()),
                ] {
                    restrict(new, old)?;
                }
                copy_files(home, &files, draft, &mut written, task)?;
                Ok(written)
            })?;
            written
                .notes
                .extend(is_stale.then(|| format!("{FINGERPRINT} is left out: it describes the old model.")));
            written
        };
        if model.tag_sets.len() > 1 && is_changed {
            written.notes.push("Only the open meta graph was edited; `--tags` picks another.".into());
        }
        Ok(written)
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
        check_free(folder, self.replace)?;
        let failed = |cause| ReadError::io(folder, cause);
        let (target, home) = (folder.canonicalize().map_err(failed)?, folder_of(&model.file));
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
        for entry in folder.read_dir().map_err(failed)? {
            let name = entry.map_err(failed)?.file_name();
            if !COMPANIONS.iter().chain(&[BINARY, TEXT]).any(|one| name == *one)
                && !files.iter().any(|file| file.0 == name)
            {
                let name = name.to_string_lossy();
                return refuse(format!(
                    "is not replaced, as that would delete {name}, which is no part of a model; move that, or name a new folder"
                ));
            }
        }
        Ok(())
    }

    /// Has `fill` write a temporary folder, and then moves that into place.
    fn fill_folder(
        folder: &Path,
        replaces: bool,
        task: &Task,
        fill: &dyn Fn(&Path) -> Result<Written>,
    ) -> Result<Written> {
        let failed = |cause| WriteError::Io { path: folder.into(), cause };
        let target = folder.canonicalize().unwrap_or_else(|_| folder.into());
        let temporary = || {
            let mut builder = tempfile::Builder::new();
            folder_of(&target).metadata()?;
            builder
                .prefix(".tfscope-")
                .permissions(Permissions::from_mode(0o777))
                .tempdir_in(folder_of(&target))
        };
        let draft = temporary().map_err(failed)?;
        let written = fill(draft.path()).map_err(|error| match error {
            EditError::Write(WriteError::Io { cause, .. }) => failed(cause).into(),
            other => other,
        })?;
        task.advance(0)?;
        let aside = replaces.then(temporary).transpose().map_err(failed)?;
        if let Some(aside) = &aside {
            sync_all(draft.path()).and_then(|()| fs::rename(&target, aside.path())).map_err(failed)?;
        }
        if let Err(cause) = fs::rename(draft.path(), &target) {
            if let Some(aside) = aside {
                fs::rename(aside.keep(), &target).map_err(failed)?;
            }
            return Err(failed(cause).into());
        }
        Ok(Written { path: folder.into(), ..written })
    }
}

fn is_empty_folder(path: &Path) -> bool {
    path.read_dir().is_ok_and(|mut entries| entries.next().is_none())
}

fn same_bytes(a: &Span, b: &Span) -> bool {
    const CHUNK: u64 = 1 << 20;
    let chunk = |span: &Span, at| span.slice(at..at + CHUNK).to_vec().ok();
    a.len() == b.len() && (0..a.len()).step_by(CHUNK as usize).all(|at| chunk(a, at) == chunk(b, at))
}

/// Everything under the wanted entries of `home` but for `output`, relative to `home`, each folder
/// before its content. Links are not followed.
fn list_files(
    home: &Path,
    is_wanted: &dyn Fn(&OsStr) -> bool,
    output: &Path,
) -> Result<Vec<(PathBuf, fs::FileType)>> {
    let (mut found, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = pending.pop() {
        let failed = |cause| ReadError::io(&home.join(&folder), cause);
        for entry in home.join(&folder).read_dir().map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let (path, kind) = (folder.join(entry.file_name()), entry.file_type().map_err(failed)?);
            if (folder != Path::new("") || is_wanted(&entry.file_name()))
                && !is_same_place(&entry.path(), output)
            {
                pending.extend(kind.is_dir().then(|| path.clone()));
                found.push((path, kind));
            }
        }
    }
    Ok(found)
}

/// Lets others do no more with `new` than they may with `old`, if that exists.
fn restrict(new: &Path, old: &Path) -> Result<()> {
    let Ok(old) = old.metadata() else { return Ok(()) };
    let narrowed = new.metadata().map(|new| Permissions::from_mode(new.mode() & (old.mode() | 0o7700)));
    narrowed
        .and_then(|permissions| fs::set_permissions(new, permissions))
        .map_err(|cause| WriteError::Io { path: new.into(), cause }.into())
}

fn copy_files(
    home: &Path,
    files: &[(PathBuf, fs::FileType)],
    to: &Path,
    written: &mut Written,
    task: &Task,
) -> Result<()> {
    for (path, kind) in files {
        let (old, new) = (home.join(path), to.join(path));
        let failed = |cause| WriteError::Io { path: new.clone(), cause };
        if kind.is_dir() {
            fs::create_dir(&new).map_err(failed)?;
            restrict(&new, &old)?;
        } else if kind.is_symlink() {
            // Copying what a link leads to could put any of the user's files into the model.
            let target = old.canonicalize().or_else(|_| old.read_link());
            target.and_then(|target| std::os::unix::fs::symlink(target, &new)).map_err(failed)?;
            written.notes.push(format!("{} is a link, and still leads to the same place.", path.display()));
        } else if kind.is_file() {
            let bytes = Span::open(&old)?;
            task.begin("copying", bytes.len());
            write_file(&new, false, task, |out| bytes.write_to(out).and_then(|()| out.flush()))?;
            restrict(&new, &old)?;
            written.bytes += bytes.len();
        }
    }
    Ok(())
}

/// A crash must not leave the old folder gone and the new one unwritten.
fn sync_all(folder: &Path) -> io::Result<()> {
    let files = list_files(folder, &|_| true, Path::new("")).map_err(io::Error::other)?;
    files
        .iter()
        .filter(|file| file.1.is_file())
        .try_for_each(|file| fs::File::open(folder.join(&file.0))?.sync_all())
}
