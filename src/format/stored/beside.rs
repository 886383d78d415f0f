//! What a SavedModel holds beside its open meta graph.

use std::path::PathBuf;

use crate::format::{Container, Model, OpenError, container, folder};

impl Model {
    /// The position of the open meta graph in a SavedModel.
    pub(crate) fn meta_graph_index(&self) -> Option<usize> {
        if let Container::SavedModel(_, index) = self.container { Some(index) } else { None }
    }

    /// Another of a SavedModel's meta graphs, without the checkpoint.
    pub(crate) fn meta_graph_at(&self, index: usize) -> Result<Self, OpenError> {
        let read =
            container::saved_model_at(self.message().clone(), index, &self.graph.definitions().supplied)
                .map_err(|error| OpenError::Damaged { path: self.file.clone(), error })?;
        Ok(Self { path: self.path.clone(), file: self.file.clone(), format: self.format, ..read })
    }

    /// Keras's description, and all that is in the two folders of assets, listed or not: each file's
    /// path within the model's folder, and its whole path.
    pub(crate) fn side_files(&self) -> Vec<(PathBuf, PathBuf)> {
        const DEEPEST: usize = 16;
        let home = folder::parent(&self.file);
        let folders = ["assets", "assets.extra"].into_iter().map(|name| home.join(name));
        let assets =
            folders.filter(|path| !path.is_symlink()).flat_map(|path| folder::files_below(&path, DEEPEST));
        let description = Some(home.join("keras_metadata.pb")).filter(|file| file.is_file());
        let with_relative = |path: PathBuf| Some((path.strip_prefix(home).ok()?.to_owned(), path));
        assets.chain(description).filter_map(with_relative).collect()
    }
}
