//! The files that a model is made of.

use std::path::PathBuf;

use super::{Model, Saved, folder};

impl Model {
    /// Every path that it was read from, or that it needs: the graph's, the weights' and the assets'.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let mut files = self.parts();
        files.push(self.path.clone());
        files.extend(self.archive().map(Into::into));
        files.extend(self.dumps.iter().map(|dump| dump.path.clone()));
        files
    }

    /// Whether the whole of its folder was opened, and not one file in that.
    pub(crate) fn is_opened_as_folder(&self) -> bool {
        self.path.is_dir() || self.archive().is_some()
    }

    /// The files that must stay as they are for it to be one model. Dumps are left out: each is written once.
    pub(super) fn parts(&self) -> Vec<PathBuf> {
        let mut files = vec![self.file.clone()];
        files.extend(self.checkpoint().into_iter().flat_map(|checkpoint| checkpoint.files()));
        files.extend(self.lazy.weights.iter().flat_map(|weights| weights.files().iter().cloned()));
        files.extend(self.keras.iter().flat_map(|keras| keras.files.iter().cloned()));
        files.extend(self.assets().into_iter().filter_map(|asset| asset.path));
        files.extend(self.debug_file.clone());
        if let Saved::Missing(prefix) = &self.saved {
            files.push(folder::suffixed(prefix, ".index"));
        }
        if self.format.is_servable {
            let home = crate::output::folder_of(&self.file);
            files.extend([home.into(), home.join("keras_metadata.pb")]);
            files.extend(self.side_files().into_iter().map(|(_, file)| file));
        }
        files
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
