//! TensorFlow.js graph models: a GraphDef in JSON, with its Consts' values in files beside it.

mod ops;
mod signature;
pub(super) mod weights;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use prost::Message;
use serde::{Deserialize, Deserializer};
use weights::Weights;

use super::protobuf::GRAPH_TEXT_FORMAT;
use super::reader::Reader;
use crate::format::model::ExternalWeights;
use crate::format::unpack::Input;
use crate::format::{Editing, Format, Meta, Model, OpenError, OpenOptions, Syntax, Warning, folder};
use crate::graph::{Definitions, Graph};
use crate::proto::descriptor::{GRAPH_DEF, SIGNATURE_DEF};
use crate::proto::field::graph_def;
use crate::proto::json::{self, Encoded};
use crate::proto::{SignatureDef, wire};

const MAIN_NAME: &str = "model.json";

const FORMAT: Format = Format {
    id: "tfjs",
    label: "TensorFlow.js graph model",
    is_for_tensorflow: false,
    syntax: Syntax::Json,
    editing: Editing::WithWeights(
        "The weights are now in the graph; any signature or initializer in model.json is not.",
    ),
    ..Format::GRAPH_DEF
};

/// A GraphDef in JSON with nothing around it.
const BARE_FORMAT: Format = Format { syntax: Syntax::Json, ..GRAPH_TEXT_FORMAT };

pub(super) const READER: Reader = Reader {
    main_names: &[MAIN_NAME],
    main_file_for: model_beside,
    ..Reader::new(|input| input.text_start.as_ref().is_some_and(|start| start.starts_with(b"{")), read)
};

fn model_beside(file: &Path) -> Option<PathBuf> {
    let is_shard = folder::name(file).starts_with("group") && folder::name(file).contains("-shard");
    Some(file.with_file_name(MAIN_NAME)).filter(|main| is_shard && main.is_file())
}

struct GraphJson(Encoded);

impl<'de> Deserialize<'de> for GraphJson {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json::encode(json, &GRAPH_DEF).map(Self)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ModelJson {
    model_topology: Option<GraphJson>,
    model_initializer: Option<GraphJson>,
    weights_manifest: Option<Vec<weights::Group>>,
    /// Only a bare GraphDef has this.
    node: Option<serde::de::IgnoredAny>,
    generated_by: serde_json::Value,
    signature: serde_json::Value,
    user_defined_metadata: serde_json::Value,
}

impl ModelJson {
    fn meta(&self, graph: &Graph) -> Option<Meta> {
        let stated = [&self.signature, &self.user_defined_metadata["signature"]]
            .into_iter()
            .find(|json| json.is_object())?;
        let mut signature =
            SignatureDef::decode(&json::encode(stated, &SIGNATURE_DEF).ok()?.bytes[..]).ok()?;
        signature::complete(&mut signature, graph);
        let mut meta =
            Meta { signature_defs: [("serving_default".into(), signature)].into(), ..Meta::default() };
        let version = self.generated_by.as_str().filter(|text| is_version(text));
        meta.info.tensorflow_version = version.unwrap_or_default().into();
        Some(meta)
    }
}

/// `generatedBy` holds TensorFlow's version, or whatever the model's publisher put there.
fn is_version(text: &str) -> bool {
    let parts: Vec<_> = text.splitn(3, '.').collect();
    matches!(parts[..], [major, minor, patch]
        if major.parse::<u8>().is_ok() && minor.parse::<u8>().is_ok() && !patch.contains(' '))
}

fn has_nodes(graph: &GraphJson) -> bool {
    wire::fields(&graph.0.bytes).flatten().any(|field| field.delimited() == graph_def::NODE)
}

/// Opens a `model.json`, or a bare GraphDef in JSON.
fn read(input: &Input, options: &OpenOptions) -> Result<Model, OpenError> {
    let file = input.file;
    let text = &input.text()?.to_vec()?;
    let wrong = |error| OpenError::json(file, &error);
    let foreign = || {
        input.refuse("this is JSON, but not a TensorFlow.js graph model: it has no nodes under modelTopology")
    };
    let mut json: ModelJson = serde_json::from_slice(text).map_err(wrong)?;
    let (format, main) = match json.model_topology.take() {
        Some(graph) => (FORMAT, graph),
        None if json.node.is_none() => return Err(foreign()),
        None => (BARE_FORMAT, serde_json::from_slice(text).map_err(wrong)?),
    };
    if !has_nodes(&main) {
        return Err(foreign());
    }
    let mut graphs = vec![main];
    graphs.extend(json.model_initializer.take().filter(has_nodes));
    let labels: Vec<_> =
        ["model", "initializer"].iter().take(graphs.len()).map(|&label| label.into()).collect();
    let graph_index = options.choose_graph(file, &labels, 0)?;
    let Encoded { bytes, unknown } = graphs.swap_remove(graph_index).0;

    let native = if format == FORMAT { ops::definitions() } else { Vec::new() };
    let definitions = Definitions { supplied: options.ops.clone(), native, ..Definitions::default() };
    let graph = Graph::index(bytes.into(), definitions)
        .map_err(|error| OpenError::Damaged { path: file.into(), error })?;
    let mut model = Model {
        format,
        graphs: labels,
        graph_index,
        meta: json.meta(&graph).filter(|_| graph_index == 0),
        ..graph.into()
    };
    model.warnings.extend(
        (!unknown.is_empty()).then(|| Warning::UnknownFields(unknown.into_iter().take(10).collect())),
    );
    if format == FORMAT {
        let (weights, faults) =
            Weights::locate(folder::parent(file), json.weights_manifest.unwrap_or_default());
        model.warnings.extend(
            faults.first().map(|first| Warning::AbsentWeights { count: faults.len(), first: first.clone() }),
        );
        weights.attach(&mut model.graph);
        model.lazy.weights = Some(Arc::new(weights));
    }
    Ok(model)
}

#[cfg(test)]
mod tests;
