//! What a MetaGraphDef says beside its graph.

use std::collections::BTreeMap;

use crate::proto::collection_def::Kind;
use crate::proto::meta_graph_def::MetaInfoDef;
use crate::proto::tensor_info::Encoding;
use crate::proto::{AssetFileDef, CollectionDef, SaverDef, SignatureDef, TensorInfo};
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

    /// The names in a collection of nodes or tensors.
    pub fn node_list(&self, collection: &str) -> &[String] {
        match self.collections.get(collection).and_then(|collection| collection.kind.as_ref()) {
            Some(Kind::NodeList(list)) => &list.value,
            _ => &[],
        }
    }

    /// The nodes that a server runs once the variables are restored.
    pub(crate) fn main_ops(&self) -> Vec<String> {
        let signature = self.signature_defs.get("__saved_model_init_op");
        let outputs =
            signature.into_iter().flat_map(|def| signature_tensors(&def.outputs)).map(|output| output.tensor);
        let listed =
            ["saved_model_main_op", "legacy_init_op"].into_iter().flat_map(|name| self.node_list(name));
        outputs.chain(listed.cloned()).collect()
    }

    /// [`Self::main_ops`], and the table initialisers that Python's loaders run too.
    pub(crate) fn init_ops(&self) -> Vec<String> {
        [&self.main_ops(), self.node_list("table_initializer")].concat()
    }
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
