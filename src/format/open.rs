//! The way from a path to a model: find, unpack, recognise, read, and add what lies beside it.

use std::path::Path;
use std::sync::Arc;

use super::archive::{Packing, Unpacked};
use super::find::{self, Target};
use super::readers::{self, checkpoint, dump, events};
use super::siblings::{self, FoundCheckpoint};
use super::unpack::{self, Input};
use super::{Model, OpenError, OpenOptions, Warning, folder, sniff};
use crate::source::{Snapshot, Span};

/// Opens a model: a file, a folder, a checkpoint's prefix, an archive, a path through one, or a pipe.
/// `-` is standard input.
pub fn open(path: &Path, options: &OpenOptions) -> Result<Model, OpenError> {
    let opener = Opener::new(options);
    let model = opener.path(path)?;
    if model.graphs.is_empty() {
        options.choose_graph(path, &[String::new()], 0)?;
    }
    let snapshot = opener.snapshot;
    if model.archive().is_none() {
        model.parts().iter().for_each(|file| snapshot.record(file));
    }
    if model.format.is_log {
        snapshot.allow_growth(&model.file);
    }
    Ok(Model { path: path.into(), snapshot, ..model })
}

/// Opens bytes as if they were the content of `file`, together with what lies beside that.
pub fn open_bytes(file: &Path, bytes: Span, options: &OpenOptions) -> Result<Model, OpenError> {
    Opener::new(options).bytes(file, bytes)
}

struct Opener<'a> {
    options: &'a OpenOptions,
    /// Files are recorded before they are read, so that a change during the reading counts too.
    snapshot: Snapshot,
    /// An archive in an archive is not unpacked, since each level would multiply the limits.
    is_in_archive: bool,
}

impl<'a> Opener<'a> {
    fn new(options: &'a OpenOptions) -> Self {
        Self { options, snapshot: Snapshot::default(), is_in_archive: false }
    }

    fn path(&self, path: &Path) -> Result<Model, OpenError> {
        let found = find::find(path)?;
        let mut model = match found.target {
            Target::File(file) => self.file(&file)?,
            Target::Member { archive, name } => {
                let bytes = self.read(&archive)?;
                let no_folder = || {
                    OpenError::not_a_model(
                        path,
                        "this path leads through a file that is not a tar or zip archive",
                    )
                };
                self.archive(&archive, &bytes, self.packing(&archive, &bytes).ok_or_else(no_folder)?, &name)?
            }
            Target::Checkpoint(prefix) => self.checkpoint(FoundCheckpoint::at(prefix, &self.snapshot))?,
            Target::Dump(root) => dump::read_folder(&root, self.options)?,
            Target::Logs { folder, files, models } => {
                match events::read_folder(&folder, &files, self.options) {
                    Err(OpenError::NotAModel { .. }) if !models.is_empty() => {
                        self.path(find::only(&folder, &models)?)?
                    }
                    outcome => outcome?,
                }
            }
        };
        model.warnings.extend(found.note);
        Ok(model)
    }

    fn file(&self, file: &Path) -> Result<Model, OpenError> {
        match self.bytes(file, self.read(file)?) {
            // Whatever is in an index that is not one, the graph beside it can still be shown.
            Err(OpenError::NotAModel { .. }) if folder::name(file).ends_with(".index") => {
                self.checkpoint(FoundCheckpoint::at(siblings::prefix_of_part(file)?, &self.snapshot))
            }
            outcome => outcome,
        }
    }

    fn read(&self, file: &Path) -> Result<Span, OpenError> {
        self.snapshot.record(file);
        unpack::open(file, may_be_model, &self.options.task)
    }

    fn bytes(&self, file: &Path, bytes: Span) -> Result<Model, OpenError> {
        if let Some(packing) = self.packing(file, &bytes) {
            return self.archive(file, &bytes, packing, Path::new(""));
        }
        let input = Input::unpack(file, bytes, may_be_model, &self.options.task)?;
        if let Some(found) = FoundCheckpoint::named_by(&input, &self.snapshot)? {
            return self.checkpoint(found);
        }
        let mut model = readers::read(&input, self.options)?;
        if (model.format.is_servable || model.format.has_optional_checkpoint) && file.exists() {
            siblings::attach(&mut model, &self.snapshot);
        }
        Ok(model)
    }

    /// How a file is packed, if it is an archive to unpack. Some formats are zip files of their own.
    fn packing(&self, file: &Path, bytes: &Span) -> Option<Packing> {
        let is_format =
            || Input::new(file, bytes.clone()).is_ok_and(|input| readers::recognise(&input).is_some());
        Packing::of(bytes).filter(|&packing| !self.is_in_archive && (packing != Packing::Zip || !is_format()))
    }

    /// The model in an archive, or in a member of it. Only the archive itself is watched for changes.
    fn archive(
        &self,
        file: &Path,
        bytes: &Span,
        packing: Packing,
        member: &Path,
    ) -> Result<Model, OpenError> {
        let unpacked = Unpacked::new(file, bytes, packing, &self.options.task)?;
        let inner = Self { is_in_archive: true, ..Self::new(self.options) };
        let mut model = inner.path(&unpacked.member(member)?).map_err(|error| match error {
            OpenError::Cancelled(_) => error,
            _ => {
                let skipped = unpacked.warning.iter().map(|warning| format!("\n{warning}"));
                OpenError::InArchive(unpacked.shown(error) + &skipped.collect::<String>())
            }
        })?;
        model.warnings.extend(unpacked.warning.clone());
        model.lazy.unpacked = Some(Arc::new(unpacked));
        Ok(model)
    }

    /// A checkpoint, with its graph if that is beside it.
    fn checkpoint(&self, found: FoundCheckpoint) -> Result<Model, OpenError> {
        let FoundCheckpoint { prefix, saved, note } = found;
        let graph = siblings::graph_beside(&prefix, &saved).map(|file| self.graph_alone(&file));
        let mut model = match graph {
            Some(Ok(model)) => Model { saved, ..model },
            Some(Err(error @ (OpenError::NoSuchGraph { .. } | OpenError::Cancelled(_)))) => {
                return Err(error);
            }
            Some(Err(error)) => {
                Model { warnings: vec![Warning::Skipped(error)], ..checkpoint::read(&prefix, saved)? }
            }
            None => checkpoint::read(&prefix, saved)?,
        };
        model.warnings.extend(note);
        Ok(model)
    }

    fn graph_alone(&self, file: &Path) -> Result<Model, OpenError> {
        let input = Input::unpack(file, self.read(file)?, may_be_model, &self.options.task)?;
        let model = readers::read(&input, self.options)?;
        Ok(Model { debug_file: siblings::debug_file(&model), ..model })
    }
}

/// Whether a longer stream that starts with these bytes could be a model.
fn may_be_model(start: &Span) -> bool {
    Input::new(Path::new(""), start.clone()).is_ok_and(|input| {
        // A checkpoint's table is marked only at its end, but starts with an empty key and a value.
        let is_unmarked =
            input.head.starts_with(sniff::GZIP) || matches!(input.head[..], [0, 0, 1..=255, ..]);
        let is_all_comments =
            input.head.starts_with(b"#") && input.text_start.as_ref().is_some_and(Vec::is_empty);
        is_unmarked || is_all_comments || Packing::of(start).is_some() || readers::recognise(&input).is_some()
    })
}
