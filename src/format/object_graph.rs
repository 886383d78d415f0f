//! The Python objects of a TensorFlow 2 export, without their argument specs, which are most of the bytes.

use std::collections::BTreeMap;

use super::Model;
use crate::proto::descriptor::{Described, MessageType, SAVED_OBJECT_GRAPH};
use crate::proto::{SavedAsset, SavedConstant, SavedUserObject, wire};

/// The parts of a SavedObjectGraph that tie its objects to each other and to the graph.
#[derive(Clone, prost::Message)]
pub(crate) struct ObjectGraph {
    #[prost(message, repeated, tag = "1")]
    pub objects: Vec<Object>,
    /// By the function's name.
    #[prost(btree_map = "string, message", tag = "2")]
    pub concrete_functions: BTreeMap<String, ConcreteFunction>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Object {
    #[prost(message, repeated, tag = "1")]
    pub children: Vec<Child>,
    #[prost(message, optional, tag = "4")]
    pub user_object: Option<SavedUserObject>,
    #[prost(message, optional, tag = "5")]
    pub asset: Option<SavedAsset>,
    #[prost(message, optional, tag = "6")]
    pub function: Option<FunctionNames>,
    #[prost(message, optional, tag = "8")]
    pub bare_function: Option<FunctionNames>,
    #[prost(message, optional, tag = "9")]
    pub constant: Option<SavedConstant>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct Child {
    #[prost(int32, tag = "1")]
    pub object: i32,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct FunctionNames {
    #[prost(string, repeated, tag = "1")]
    pub names: Vec<String>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub(crate) struct ConcreteFunction {
    /// The objects that its last arguments stand for.
    #[prost(int32, repeated, tag = "2")]
    pub bound_inputs: Vec<i32>,
}

impl Described for ObjectGraph {
    const TYPE: &'static MessageType = &SAVED_OBJECT_GRAPH;
}

impl ObjectGraph {
    pub fn object(&self, id: i32) -> Option<&Object> {
        self.objects.get(usize::try_from(id).ok()?)
    }
}

impl Model {
    /// Its objects, if it is a TensorFlow 2 export and they decode.
    pub(crate) fn object_graph(&self) -> Option<ObjectGraph> {
        wire::decode(self.meta.as_ref()?.object_graph.as_ref()?).ok()
    }
}
