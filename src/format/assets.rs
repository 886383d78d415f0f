//! The files, such as vocabularies, that a SavedModel reads while loading.

use std::path::PathBuf;

use prost::Message;

use super::{Model, folder};
use crate::graph::NodeId;
use crate::proto::AssetFileDef;
use crate::proto::collection_def::Kind;
use crate::proto::tensor_info::Encoding;

/// A file in a SavedModel's `assets` folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Asset {
    /// Its name, as the model gives it.
    pub filename: String,
    /// Where it should be; `None` if the name leads out of the folder.
    pub path: Option<PathBuf>,
    /// The node that loading feeds the path to.
    pub node: Option<NodeId>,
}

impl Model {
    /// The assets that the meta graph lists, in either TensorFlow 1's or TensorFlow 2's way.
    pub fn assets(&self) -> Vec<Asset> {
        let Some(meta) = &self.meta else { return Vec::new() };
        let mut defs = meta.asset_file_defs.clone();
        if defs.is_empty()
            && let Some(Kind::AnyList(list)) =
                meta.collections.get("saved_model_assets").and_then(|all| all.kind.as_ref())
        {
            defs.extend(list.value.iter().filter_map(|any| AssetFileDef::decode(&any.value[..]).ok()));
        }
        let home = folder::parent(&self.file).join("assets");
        let asset = |def: AssetFileDef| Asset {
            path: folder::inside(&home, &def.filename),
            node: match def.tensor_info.and_then(|info| info.encoding) {
                Some(Encoding::Name(name)) => self.graph.find_tensor(&name).map(|(node, _)| node.id()),
                _ => None,
            },
            filename: def.filename,
        };
        defs.into_iter().map(asset).collect()
    }
}
