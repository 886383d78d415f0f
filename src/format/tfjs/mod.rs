//! TensorFlow.js graph models: a GraphDef in JSON, with its Consts' values in files beside it.

mod weights;

use std::path::Path;
use std::sync::Arc;

use prost::Message;
use serde::{Deserialize, Deserializer};
pub(super) use weights::Weights;

use super::{Format, Meta, Model, OpenError, OpenOptions, Warning, folder, look_alike};
use crate::graph::{Definitions, Graph, Node};
use crate::proto::descriptor::{GRAPH_DEF, SIGNATURE_DEF};
use crate::proto::json::{self, Encoded};
use crate::proto::tensor_info::Encoding;
use crate::proto::{OpDef, SignatureDef, TensorInfo, wire};
use crate::schema::parse_op_file;
use crate::tensor::{DType, Shape};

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
        complete(&mut signature, graph);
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

/// Published signatures may give only names, and no inputs. TensorFlow.js takes the rest from the graph.
fn complete(signature: &mut SignatureDef, graph: &Graph) {
    let is_placeholder = |node: &Node| node.op() == "Placeholder";
    if signature.inputs.is_empty() {
        let names = graph.top().nodes().filter(is_placeholder).map(|node| node.name().to_owned());
        signature.inputs = names.map(|name| (name, TensorInfo::default())).collect();
    }
    for (alias, info) in signature.inputs.iter_mut().chain(&mut signature.outputs) {
        let named = || Encoding::Name(if alias.contains(':') { alias.clone() } else { format!("{alias}:0") });
        let Encoding::Name(name) = info.encoding.get_or_insert_with(named) else { continue };
        let found = graph.find_tensor(name);
        if !DType(info.dtype).is_valid() {
            let dtype = found.and_then(|(node, slot)| node.output_dtype(slot.unwrap_or(0)));
            info.dtype = dtype.map_or(info.dtype, |dtype| dtype.0);
        }
        if info.tensor_shape.is_none() {
            let placeholder = found.map(|(node, _)| node).filter(is_placeholder);
            let shape = placeholder.and_then(|node| node.attrs().shape("shape").ok());
            info.tensor_shape = Some((&shape.unwrap_or(Shape::UNKNOWN)).into());
        }
    }
}

/// The ops that the converter writes and that TensorFlow lacks.
fn native_ops() -> Vec<Arc<OpDef>> {
    let specs = "
        op Prelu
          input x: T
          input alpha: T
          output y: T
          attr T: type = DT_FLOAT
        op FusedDepthwiseConv2dNative
          input input: T
          input filter: T
          input args: num_args * T
          output output: T
          attr T: type = DT_FLOAT
          attr num_args: int >= 0 = 0
          attr strides: list(int)
          attr padding: {'SAME', 'VALID', 'EXPLICIT'}
          attr explicit_paddings: list(int) = []
          attr data_format: {'NHWC', 'NCHW'} = 'NHWC'
          attr dilations: list(int) = [1, 1, 1, 1]
          attr fused_ops: list(string) = []
          attr epsilon: float = 0.0001
          attr leakyrelu_alpha: float = 0.2";
    parse_op_file(specs.as_bytes()).into_iter().flatten().map(Arc::new).collect()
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

    let native = if format == Format::Tfjs { native_ops() } else { Vec::new() };
    let definitions = Definitions { supplied: options.ops.clone(), native, ..Definitions::default() };
    let graph = Graph::index(bytes.into(), definitions)
        .map_err(|error| OpenError::Damaged { path: file.into(), error })?;
    let mut model = Model {
        path: file.into(),
        file: file.into(),
        format,
        graphs: labels,
        graph_index,
        meta: json.meta(&graph).filter(|_| graph_index == 0),
        ..graph.into()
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
