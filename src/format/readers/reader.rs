//! What a format must say for its files to be opened.

use std::path::{Path, PathBuf};

use crate::format::unpack::Input;
use crate::format::{Model, OpenError, OpenOptions};

type Read = fn(&Input, &OpenOptions) -> Result<Model, OpenError>;

/// A format's answers to two questions: is this file mine, and what model does it hold?
pub(in crate::format) struct Reader {
    /// Judges by content, and reads little. It may be given only the start of a long stream.
    pub recognises: fn(&Input) -> bool,
    /// The model's paths are filled in afterwards. Weights should stay on disk, as slices of the input.
    pub read: Read,
    /// How its files' names usually end, for finding one in a folder.
    pub endings: &'static [&'static str],
    /// The names of files that make their whole folder a model.
    pub main_names: &'static [&'static str],
    /// The file to read in place of one that is only a part of such a model.
    pub main_file_for: fn(&Path) -> Option<PathBuf>,
}

impl Reader {
    /// The reader of a format whose files have no telling names.
    pub const fn new(recognises: fn(&Input) -> bool, read: Read) -> Self {
        Self { recognises, read, endings: &[], main_names: &[], main_file_for: |_| None }
    }
}
