//! A checkpoint with no graph beside it.

use std::path::Path;

use crate::format::folder::suffixed;
use crate::format::{Editing, Format, Model, OpenError, Saved, Syntax};

const NO_GRAPH: &str = "a checkpoint has no graph; open its .meta file or its SavedModel";

const FORMAT: Format = Format {
    id: "checkpoint",
    label: "checkpoint",
    has_graph: false,
    syntax: Syntax::Other,
    editing: Editing::Refused(NO_GRAPH),
    why_not_run: Some(NO_GRAPH),
    ..Format::GRAPH_DEF
};

pub(in crate::format) fn read(prefix: &Path, saved: Saved) -> Result<Model, OpenError> {
    let index = suffixed(prefix, ".index");
    let file = if index.exists() { index } else { prefix.into() };
    match saved {
        Saved::Found(_) => Ok(Model { file, format: FORMAT, saved, ..Model::default() }),
        Saved::Unreadable(error) => Err(error.into()),
        Saved::Missing(_) | Saved::NotExpected => {
            Err(OpenError::not_a_model(prefix, "there is no checkpoint at this prefix"))
        }
    }
}
