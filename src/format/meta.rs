//! What a MetaGraphDef says beside its graph.

use std::collections::BTreeMap;

use crate::proto::collection_def::Kind;
use crate::proto::meta_graph_def::MetaInfoDef;
use crate::proto::tensor_info::Encoding;
use crate::proto::{Any, AssetFileDef, CollectionDef, SaverDef, SignatureDef, TensorInfo, wire};
use crate::source::Span;
use crate::tensor::{DType, Shape};

/// A meta graph without its graph.
#[derive(Debug, Clone, Default)]
pub struct Meta {
    /// Tags and versions. The op list has moved to the graph's definitions.
    pub info: MetaInfoDef,
    /// The nodes that save and restore variables.
    pub saver: Option<SaverDef>,
    /// Named lists of nodes and values.
    pub collections: BTreeMap<String, CollectionDef>,
    /// Every signature, internal ones included.
    pub signature_defs: BTreeMap<String, SignatureDef>,
    /// The files that the graph reads, as TensorFlow 2 lists them.
    pub asset_file_defs: Vec<AssetFileDef>,
    /// The serialized SavedObjectGraph, which can be larger than the graph.
    pub object_graph: Option<Span>,
}

/// The key of the signature that names a TensorFlow 2 export's init op, and of that signature's output.
const INIT_SIGNATURE: &str = "__saved_model_init_op";

/// Why loaders cannot tell which op initialises a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum MainOpError {
    #[error("the signature {INIT_SIGNATURE} has no output of that name")]
    NoOutput,
    #[error("the collection {collection} names {count} ops")]
    NotOne { collection: &'static str, count: usize },
}

impl Meta {
    /// The signatures that users call, the default one first.
    pub fn signatures(&self) -> impl Iterator<Item = (&str, &SignatureDef)> {
        const DEFAULT: &str = "serving_default";
        let others = self.signature_defs.iter().filter(|(key, _)| !key.starts_with("__") && *key != DEFAULT);
        self.signature_defs
            .get_key_value(DEFAULT)
            .into_iter()
            .chain(others)
            .map(|(key, def)| (key.as_str(), def))
    }

    /// The files that the graph reads, in either TensorFlow 1's or TensorFlow 2's way. An entry that
    /// is not an AssetFileDef gives the type that it claims.
    pub(crate) fn asset_defs(&self) -> Vec<Result<AssetFileDef, &str>> {
        match self.collections.get("saved_model_assets").and_then(|all| all.kind.as_ref()) {
            Some(Kind::AnyList(list)) if self.asset_file_defs.is_empty() => {
                list.value.iter().map(asset_def).collect()
            }
            _ => self.asset_file_defs.iter().cloned().map(Ok).collect(),
        }
    }

    /// The names in a collection of nodes or tensors.
    pub fn node_list(&self, collection: &str) -> &[String] {
        match self.collections.get(collection).and_then(|collection| collection.kind.as_ref()) {
            Some(Kind::NodeList(list)) => &list.value,
            _ => &[],
        }
    }

    /// Whether servers would choose it by its tags, or would but for further tags.
    pub(crate) fn is_tagged_serve(&self) -> bool {
        self.info.tags.iter().any(|tag| tag == "serve")
    }

    /// The node that loaders run once the variables are restored. Of the three places that can name it,
    /// only the first that is there counts.
    pub(crate) fn main_op(&self) -> Result<Option<&str>, MainOpError> {
        if let Some(signature) = self.signature_defs.get(INIT_SIGNATURE) {
            return match &signature.outputs.get(INIT_SIGNATURE).ok_or(MainOpError::NoOutput)?.encoding {
                Some(Encoding::Name(name)) if !name.is_empty() => Ok(Some(name)),
                _ => Ok(None),
            };
        }
        let mut collections = ["saved_model_main_op", "legacy_init_op"].into_iter();
        let Some(collection) = collections.find(|name| self.collections.contains_key(*name)) else {
            return Ok(None);
        };
        match self.node_list(collection) {
            [only] => Ok(Some(only.as_str()).filter(|name| !name.is_empty())),
            all => Err(MainOpError::NotOne { collection, count: all.len() }),
        }
    }

    /// [`Self::main_op`], or all that a collection lists in its place.
    pub(crate) fn main_ops(&self) -> Vec<String> {
        match self.main_op() {
            Err(MainOpError::NotOne { collection, .. }) => self.node_list(collection).to_vec(),
            chosen => chosen.ok().flatten().map(String::from).into_iter().collect(),
        }
    }

    /// [`Self::main_ops`], and the table initialisers that Python's loaders run too.
    pub(crate) fn init_ops(&self) -> Vec<String> {
        [&self.main_ops(), self.node_list("table_initializer")].concat()
    }
}

fn asset_def(any: &Any) -> Result<AssetFileDef, &str> {
    let def = wire::parse(&any.value).ok().filter(|_| any.type_url.ends_with("/tensorflow.AssetFileDef"));
    def.ok_or(&any.type_url)
}

/// One tensor that a signature takes or gives.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct SignatureTensor {
    /// The name that callers use. The parts of a sparse or composite value get a suffix.
    #[serde(skip)]
    pub alias: String,
    /// The tensor in the graph.
    pub tensor: String,
    /// Its stated dtype.
    pub dtype: DType,
    /// Its stated shape.
    pub shape: Shape,
}

/// One side of a signature as plain tensors, sorted by alias.
pub fn signature_tensors(side: &BTreeMap<String, TensorInfo>) -> Vec<SignatureTensor> {
    let mut tensors = Vec::new();
    side.iter().for_each(|(alias, info)| flatten(alias, info, &mut tensors));
    tensors
}

fn flatten(alias: &str, info: &TensorInfo, out: &mut Vec<SignatureTensor>) {
    let dtype = DType(info.dtype);
    let shape = info.tensor_shape.as_ref().map_or_else(Shape::scalar, Shape::from);
    let mut push = |suffix: &str, tensor: &str, dtype, shape| {
        out.push(SignatureTensor { alias: format!("{alias}{suffix}"), tensor: tensor.into(), dtype, shape })
    };
    match &info.encoding {
        Some(Encoding::Name(name)) => push("", name, dtype, shape),
        None => push("", "", dtype, shape),
        Some(Encoding::CooSparse(sparse)) => {
            let rank = shape.rank().map(|rank| rank as i64);
            push(".indices", &sparse.indices_tensor_name, DType::INT64, [None, rank].into_iter().collect());
            push(".values", &sparse.values_tensor_name, dtype, [None].into_iter().collect());
            push(".dense_shape", &sparse.dense_shape_tensor_name, DType::INT64, [rank].into_iter().collect());
        }
        Some(Encoding::CompositeTensor(composite)) => {
            composite
                .components
                .iter()
                .enumerate()
                .for_each(|(index, part)| flatten(&format!("{alias}.{index}"), part, out));
        }
    }
}
