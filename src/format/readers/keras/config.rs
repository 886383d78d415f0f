//! A model's configuration, as layers and the calls that connect them.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde_json::Value;

use crate::catalog::keras::{Family, INPUT_OP};
use crate::format::keras::json::{class_of, is_network, op_of};
use crate::format::keras::mentions::{FirstCall, Mention, arguments};
use crate::tensor::{DType, Shape, TensorHandle};

/// A reference to a later output than this is taken as broken.
const MOST_OUTPUTS: usize = 1024;

/// One output of one call of a layer in the same model.
#[derive(Clone, Copy)]
pub struct Source {
    pub layer: usize,
    pub call: usize,
    pub output: usize,
}

/// What the file records of a tensor.
#[derive(Clone, Default)]
pub struct Recorded {
    pub dtype: DType,
    pub shape: Shape,
}

#[derive(Default)]
pub struct Call<'j> {
    /// Each tensor with its keyword, which is empty if it is given by position. `None` if it names no layer.
    pub tensors: Vec<(&'j str, Option<Source>)>,
    /// The other arguments, by keyword or position.
    pub constants: Vec<(String, &'j Value)>,
    /// By output, for those that something uses.
    pub used: BTreeMap<usize, Recorded>,
}

pub struct Layer<'j> {
    pub name: String,
    pub class: &'j str,
    /// Its class, qualified where that alone would pass for another.
    pub op: String,
    /// All that the file has on it.
    pub json: &'j Value,
    pub calls: Vec<Call<'j>>,
    /// The model that it is, or that it wraps.
    pub network: Option<Network<'j>>,
    /// Each under its name within the layer.
    pub weights: Vec<(String, TensorHandle)>,
}

#[derive(Default)]
pub struct Network<'j> {
    pub layers: Vec<Layer<'j>>,
    pub inputs: Vec<Option<Source>>,
    pub outputs: Vec<Option<Source>>,
}

pub fn shape_of(json: &Value) -> Option<Shape> {
    let dim = |size: &Value| {
        if size.is_null() { Some(None) } else { size.as_i64().map(|size| (size >= 0).then_some(size)) }
    };
    json.as_array().filter(|dims| dims.len() < 255)?.iter().map(dim).collect()
}

/// The dtype that a layer with this dtype or policy computes in.
pub fn dtype_of(json: &Value) -> Option<DType> {
    let name = json.as_str().or_else(|| json["config"]["name"].as_str())?;
    let name = name.rsplit("_from_").next()?.trim_start_matches("mixed_");
    DType::from_name(name).filter(|dtype| !dtype.is_ref())
}

/// The shape that a layer states for the model's input, if it comes first.
fn input_shape(json: &Value) -> Option<Shape> {
    ["batch_input_shape", "batch_shape"].iter().find_map(|key| shape_of(&json["config"][key]))
}

/// The shape of the one input that a layer was built for.
fn built_for(json: &Value) -> Option<Shape> {
    shape_of(&json["build_config"]["input_shape"]).or_else(|| shape_of(&json["config"]["build_input_shape"]))
}

impl<'j> Layer<'j> {
    fn new(json: &'j Value) -> Self {
        let class = class_of(json);
        let op = op_of(json);
        let model = if Family::of(&op) == Family::TimeDistributed { &json["config"]["layer"] } else { json };
        let name = json["name"].as_str().or(json["config"]["name"].as_str()).filter(|name| !name.is_empty());
        Self {
            name: name.map_or_else(|| op.to_lowercase(), Into::into),
            class,
            op,
            json,
            calls: Vec::new(),
            network: is_network(model).then(|| Network::new(model)),
            weights: Vec::new(),
        }
    }

    fn input(name: String, json: &'j Value, recorded: Recorded) -> Self {
        let calls = vec![Call { used: [(0, recorded)].into(), ..Call::default() }];
        Self { name, class: INPUT_OP, op: INPUT_OP.into(), json, calls, network: None, weights: Vec::new() }
    }

    /// As [`Self::new`], with the one call that an input has.
    fn listed(json: &'j Value) -> Self {
        let layer = Self::new(json);
        if layer.family() != Family::Input {
            return layer;
        }
        let dtype = dtype_of(&json["config"]["dtype"]).unwrap_or(DType::FLOAT);
        Self::input(layer.name, json, Recorded { dtype, shape: input_shape(json).unwrap_or_default() })
    }

    pub fn family(&self) -> Family {
        Family::of(&self.op)
    }

    pub fn config(&self) -> &'j Value {
        &self.json["config"]
    }

    pub fn is_trainable(&self) -> bool {
        self.config()["trainable"] != false
    }
}

impl Recorded {
    fn of(record: &Value) -> Self {
        let known = |dtype| Self { dtype, shape: shape_of(&record["shape"]).unwrap_or_default() };
        dtype_of(&record["dtype"]).map(known).unwrap_or_default()
    }
}

impl<'j> Network<'j> {
    /// The model that a file describes. One of a class of its own is a single layer.
    pub fn of_model(json: &'j Value) -> Self {
        if is_network(json) { Self::new(json) } else { Self::chain(json, std::slice::from_ref(json)) }
    }

    fn new(json: &'j Value) -> Self {
        let config = &json["config"];
        // In early files, a Sequential's configuration is a bare list.
        let listed = config.as_array().or(config["layers"].as_array()).map_or(&[][..], Vec::as_slice);
        let mut network = if class_of(json) == "Sequential" {
            Self::chain(json, listed)
        } else {
            Self::graph(config, listed)
        };
        network.note_built_shapes();
        network
    }

    fn chain(json: &'j Value, listed: &'j [Value]) -> Self {
        let mut layers: Vec<_> = listed.iter().map(Layer::listed).collect();
        if let Some(first) = layers.first().filter(|first| first.family() != Family::Input) {
            let inner =
                first.network.as_ref().and_then(|inner| inner.layers.first()?.calls.first()?.used.get(&0));
            let stated =
                input_shape(first.json).or_else(|| built_for(json)).or_else(|| built_for(first.json));
            let dtype = input_shape(first.json).and_then(|_| dtype_of(&first.config()["dtype"]));
            let own = stated.map(|shape| Recorded { dtype: dtype.unwrap_or(DType::FLOAT), shape });
            let inner = inner.filter(|_| first.family() != Family::TimeDistributed).cloned();
            let input = Layer::input(
                format!("{}_input", first.name),
                &Value::Null,
                own.or(inner).unwrap_or_default(),
            );
            layers.insert(0, input);
        }
        let result_of = |layer| Some(Source { layer, call: 0, output: 0 });
        for (previous, layer) in layers.iter_mut().skip(1).enumerate() {
            layer.calls = vec![Call { tensors: vec![("", result_of(previous))], ..Call::default() }];
        }
        let Some(last) = layers.len().checked_sub(1) else { return Self::default() };
        Self { layers, inputs: vec![result_of(0)], outputs: vec![result_of(last)] }
    }

    fn graph(config: &'j Value, listed: &'j [Value]) -> Self {
        let mut layers: Vec<_> = listed.iter().map(Layer::listed).collect();
        let positions: HashMap<_, _> = layers.iter().map(|layer| layer.name.clone()).zip(0..).collect();
        let nodes = |json: &'j Value| json["inbound_nodes"].as_array().into_iter().flatten();
        for layer in layers.iter_mut().filter(|layer| layer.family() != Family::Input) {
            layer.calls = nodes(layer.json).map(|_| Call::default()).collect();
        }
        let first_calls = FirstCall::of_nested(config);
        let resolve = |layers: &mut [Layer], mention: Mention, is_output: bool| {
            let output = mention.output;
            let layer: usize = *positions.get(mention.layer).filter(|_| output < MOST_OUTPUTS)?;
            let first = first_calls.get(mention.layer).copied().unwrap_or_default();
            let call =
                mention.call.checked_sub(if is_output { first.in_outputs } else { first.in_inputs })?;
            layers[layer].calls.get_mut(call)?.used.entry(output).or_insert(Recorded::of(mention.record));
            Some(Source { layer, call, output })
        };
        for position in 0..layers.len() {
            for (call, node) in nodes(layers[position].json).enumerate().take(layers[position].calls.len()) {
                for (key, value) in arguments(node) {
                    let mentions = Mention::all_in(value);
                    if mentions.is_empty() {
                        let key = key.map_or_else(|position| position.to_string(), Into::into);
                        layers[position].calls[call].constants.push((key, value));
                    }
                    for mention in mentions {
                        let source = resolve(&mut layers, mention, false);
                        layers[position].calls[call].tensors.push((key.unwrap_or_default(), source));
                    }
                }
            }
        }
        let [inputs, outputs] = ["input_layers", "output_layers"].map(|key| {
            Mention::all_in(&config[key])
                .into_iter()
                .map(|mention| resolve(&mut layers, mention, true))
                .collect()
        });
        Self { layers, inputs, outputs }
    }

    /// What a layer was built for tells the shape that the one before it gives.
    fn note_built_shapes(&mut self) {
        for position in 0..self.layers.len() {
            let layer = &self.layers[position];
            if let [Call { tensors, .. }] = &layer.calls[..]
                && let [("", Some(source))] = tensors[..]
                && let Some(shape) = built_for(layer.json)
                    .filter(|_| layer.network.is_none() && layer.json["shared_object_id"].is_null())
            {
                let recorded =
                    self.layers[source.layer].calls[source.call].used.entry(source.output).or_default();
                if recorded.shape.rank().is_none() {
                    recorded.shape = shape;
                }
            }
        }
    }
}
