//! The files, such as vocabularies, that a SavedModel reads while loading.

use std::path::PathBuf;

use super::{Model, folder};
use crate::graph::NodeId;
use crate::proto::AssetFileDef;
use crate::proto::tensor_info::Encoding;

/// A file in a SavedModel's `assets` folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Asset {
    /// Its name, as the model gives it.
    pub filename: String,
    /// Where it should be; `None` if the name leads out of the folder.
    pub path: Option<PathBuf>,
    /// Whether a symbolic link takes it out of the model's folder. An archive can plant one that leads
    /// to any of the user's files, so such an asset is never copied into a result.
    pub is_linked_out: bool,
    /// The node that loading feeds the path to.
    pub node: Option<NodeId>,
}

impl Model {
    /// The assets that the meta graph lists, in either TensorFlow 1's or TensorFlow 2's way.
    pub fn assets(&self) -> Vec<Asset> {
        let Some(meta) = &self.meta else { return Vec::new() };
        let defs = meta.asset_defs();
        if defs.is_empty() {
            return Vec::new();
        }
        let home = folder::parent(&self.file).join("assets");
        // In a download cache every file is a link, to a store that also holds the graph's own file.
        let real_file = self.file.canonicalize().ok();
        let own = [
            folder::parent(&self.file).canonicalize().ok(),
            real_file.map(|file| folder::parent(&file).into()),
        ];
        let is_outside = |real: PathBuf| !own.iter().flatten().any(|own| real.starts_with(own));
        let asset = |def: AssetFileDef| Asset {
            is_linked_out: folder::inside(&home, &def.filename)
                .is_some_and(|path| path.canonicalize().is_ok_and(is_outside)),
            path: folder::inside(&home, &def.filename),
            node: match def.tensor_info.and_then(|info| info.encoding) {
                Some(Encoding::Name(name)) => self.graph.find_tensor(&name).map(|(node, _)| node.id()),
                _ => None,
            },
            filename: def.filename,
        };
        defs.into_iter().flatten().map(asset).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_link_out_of_the_folder_is_noticed() {
        let root = tempfile::tempdir().unwrap();
        let at = |path: &str| root.path().join(path);
        std::fs::create_dir_all(at("model/assets")).unwrap();
        let assets = "asset_file_def: [{ filename: 'own' }, { filename: 'near' }, { filename: 'far' }]";
        std::fs::write(at("model/saved_model.pbtxt"), format!("meta_graphs {{ {assets} }}")).unwrap();
        ["model/assets/own", "private"].iter().for_each(|file| std::fs::write(at(file), "word").unwrap());
        crate::unix::symlink("own", at("model/assets/near")).unwrap();
        crate::unix::symlink("../../private", at("model/assets/far")).unwrap();
        let model = crate::format::open(&at("model"), &Default::default()).unwrap();
        assert_eq!(
            model.assets().iter().map(|asset| asset.is_linked_out).collect::<Vec<_>>(),
            [false, false, true]
        );
    }
}
