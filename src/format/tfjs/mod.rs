//! TensorFlow.js graph models: a GraphDef in JSON, with its Consts' values in files beside it.

mod weights;

use std::path::Path;
use std::sync::Arc;

use prost::Message;
use serde::{Deserialize, Deserializer};
pub(super) use weights::Weights;

use super::{Format, Meta, Model, OpenError, OpenOptions, Warning, folder, look_alike, protobuf};
use crate::proto::descriptor::{GRAPH_DEF, SIGNATURE_DEF};
use crate::proto::json::{self, Encoded};
use crate::proto::{SignatureDef, wire};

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
    fn meta(&self) -> Option<Meta> {
        let stated = [&self.signature, &self.user_defined_metadata["signature"]]
            .into_iter()
            .find(|json| json.is_object())?;
        let signature = SignatureDef::decode(&json::encode(stated, &SIGNATURE_DEF).ok()?.bytes[..]).ok()?;
        let mut meta =
            Meta { signature_defs: [("serving_default".into(), signature)].into(), ..Meta::default() };
        meta.info.tensorflow_version = self.generated_by.as_str().unwrap_or_default().into();
        Some(meta)
    }
}

fn has_nodes(graph: &GraphJson) -> bool {
    wire::fields(&graph.0.bytes).flatten().any(|field| field.delimited() == 1)
}

/// Opens a `model.json`, or a bare GraphDef in JSON.
pub(super) fn open(file: &Path, text: &[u8], options: &OpenOptions) -> Result<Model, OpenError> {
    let wrong = |error: serde_json::Error| {
        let (line, column) = (error.line(), error.column());
        let reason = error.to_string().trim_end_matches(&format!(" at line {line} column {column}")).into();
        OpenError::Json { path: file.into(), line, column, reason }
    };
    let foreign = || OpenError::not_a_model(file, look_alike::of_json(text));
    let mut json: ModelJson = serde_json::from_slice(text).map_err(wrong)?;
    let (format, main) = match json.model_topology.take() {
        Some(graph) => (Format::Tfjs, graph),
        None if json.node.is_none() => return Err(foreign()),
        None => (Format::GraphDefText, serde_json::from_slice(text).map_err(wrong)?),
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

    let mut model = Model {
        format,
        graphs: labels,
        graph_index,
        meta: json.meta().filter(|_| graph_index == 0),
        ..protobuf::open_binary(file, &GRAPH_DEF, bytes.into(), options)?
    };
    model.warnings.extend(
        (!unknown.is_empty()).then(|| Warning::UnknownFields(unknown.into_iter().take(10).collect())),
    );
    if format == Format::Tfjs {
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
