//! Makes a node of each call of a layer. A nested model's layers go under its scope, once for each call.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use serde_json::Value;

use super::attrs;
use super::config::{Call, Layer, Network, Source, dtype_of};
use super::slots::slots;
use super::weights::variable;
use super::writer::{Output, Writer};
use crate::catalog::keras::{Cell, Family, OPERATION_PREFIX, Operation, WEIGHT_OP};
use crate::format::keras::KerasLayer;
use crate::format::keras::json::{class_of, op_of};
use crate::format::{Role, Variable};
use crate::graph::{Graph, NodeId, Port};
use crate::proto::NodeDef;
use crate::proto::attr_value::{self, ListValue};
use crate::tensor::{DType, Shape};

/// A layer with more weights than this takes them as one list.
const MOST_NAMED_WEIGHTS: usize = 16;
const LONGEST_NAME: usize = 4096;

/// A model as nodes.
pub struct Unfolded {
    pub graph: Graph,
    pub layers: Vec<KerasLayer>,
    pub variables: Vec<Variable>,
    /// What is wrong with how the layers are connected.
    pub damage: Vec<String>,
}

/// Where in the nesting of models a layer is.
#[derive(Default)]
struct Place {
    /// Empty, or ends in a slash.
    scope: String,
    /// The same for each use of one Python object.
    identity: String,
    /// Whether the batch is all the steps of a sequence.
    is_per_step: bool,
}

/// Each weight's name within its layer, and its node's output.
type Weights = Vec<(String, Output)>;

#[derive(Default)]
struct Unfolder {
    writer: Writer,
    /// How often each name has been asked for.
    names: HashMap<String, usize>,
    /// By a layer's identity, and also by its class and name.
    weights: HashMap<String, Weights>,
    variables: Vec<Variable>,
    damage: Vec<String>,
}

/// `others` are the tensors that belong to no layer.
pub fn unfold(network: &Network, others: Vec<Variable>) -> Result<Unfolded, String> {
    let mut unfolder = Unfolder::default();
    let (layers, outputs) = unfolder.network(network, &Place::default(), None)?;
    for Variable { name, role, tensor, .. } in others {
        let name = unfolder.unique("", name.trim_end_matches(":0"))?;
        unfolder.variables.push(variable(name, role, tensor));
    }
    let Unfolder { writer, variables, damage, .. } = unfolder;
    let mut graph = writer.finish()?;
    graph.state_outputs(outputs.iter().map(|output| NodeId::new(output.node)).collect());
    Ok(Unfolded { graph, layers, variables, damage })
}

/// Each call, after those that it takes inputs from, and otherwise in the file's order. Those in a cycle
/// come last.
fn order(network: &Network) -> Vec<(usize, usize)> {
    let mut waiting = std::collections::BTreeMap::new();
    let mut users = HashMap::<_, Vec<_>>::default();
    for (position, layer) in network.layers.iter().enumerate() {
        for (index, call) in layer.calls.iter().enumerate() {
            let sources = || call.tensors.iter().filter_map(|tensor| tensor.1);
            sources().for_each(|source| {
                users.entry((source.layer, source.call)).or_default().push((position, index))
            });
            waiting.insert((position, index), sources().count());
        }
    }
    let mut ready: BinaryHeap<_> =
        waiting.iter().filter(|call| *call.1 == 0).map(|call| Reverse(*call.0)).collect();
    let mut sorted = Vec::new();
    while let Some(Reverse(call)) = ready.pop() {
        waiting.remove(&call);
        sorted.push(call);
        for user in users.remove(&call).unwrap_or_default() {
            if *waiting.entry(user).and_modify(|count| *count -= 1).or_default() == 0 {
                ready.push(Reverse(user));
            }
        }
    }
    sorted.extend(waiting.into_keys());
    sorted
}

/// How many states a recurrent layer or its cell has.
fn states(json: &Value) -> usize {
    let config = &json["config"];
    match (Family::of(&op_of(json)), Cell::of(class_of(json))) {
        (Family::Recurrent(cell), _) | (_, Some(cell)) => cell.states(),
        (Family::Rnn, _) => states(&config["cell"]),
        _ => config["cells"].as_array().map_or(0, |cells| cells.iter().map(states).sum()),
    }
}

fn ports(outputs: &[Output]) -> Vec<Port> {
    outputs.iter().map(|output| Port::new(NodeId::new(output.node), output.slot)).collect()
}

fn constant<'j>(call: &Call<'j>, key: &str) -> &'j Value {
    call.constants.iter().find(|constant| constant.0 == key).map_or(&Value::Null, |constant| constant.1)
}

fn output_count(layer: &Layer, call: &Call) -> usize {
    let returned = |json: &Value| if json["config"]["return_state"] == true { states(json) } else { 0 };
    let own = match layer.family() {
        Family::Bidirectional => {
            1 + usize::from(layer.config()["merge_mode"].is_null()) + 2 * returned(&layer.config()["layer"])
        }
        _ => 1 + returned(layer.json) + usize::from(constant(call, "return_attention_scores") == true),
    };
    own.max(call.used.last_key_value().map_or(0, |last| last.0 + 1))
}

fn operation_of(layer: &Layer) -> Option<Operation> {
    let config = layer.config();
    let function = config["function"].as_str().or(config["node_def"]["op"].as_str());
    Operation::of(function.unwrap_or(&layer.op)).filter(|_| layer.family() == Family::Operation)
}

/// The dtype that a layer gives, as far as its class tells.
fn output_dtype(layer: &Layer, call: &Call, given: DType) -> Option<DType> {
    let config = layer.config();
    let gives_indexes =
        config["output_mode"].as_str().is_none_or(|mode| mode == "int") && config["invert"] != true;
    match (layer.family(), operation_of(layer)) {
        (_, Some(Operation::Test)) => Some(DType::BOOL),
        (_, Some(Operation::Cast)) if layer.op.starts_with(OPERATION_PREFIX) => dtype_of(&config["dtype"]),
        (_, Some(Operation::Cast)) => dtype_of(constant(call, "dtype")),
        (_, Some(Operation::Arithmetic | Operation::Reduce)) => given.is_float().then_some(given),
        (_, Some(_)) => Some(given),
        (Family::Lookup | Family::TextVectorization, _) => gives_indexes.then_some(DType::INT64),
        (family, _) if family.is_open() => None,
        (family, _) if family.keeps_integers() && given.is_valid() && !given.is_float() => Some(given),
        _ => dtype_of(&config["dtype"]).or(Some(DType::FLOAT)),
    }
}

/// A call's node, with the layer's settings and the call's constant arguments as attrs.
fn describe(layer: &Layer, call: &Call, name: String) -> NodeDef {
    let mut node = NodeDef { name, op: layer.op.clone(), ..NodeDef::default() };
    attrs::set_all(&mut node, "", layer.config());
    let is_index = operation_of(layer) == Some(Operation::Index);
    for (key, value) in &call.constants {
        match attrs::index_text(value)
            .filter(|_| is_index && matches!(key.as_str(), "slice_spec" | "key" | "1"))
        {
            Some(index) => node.set_attr("call.index", index.as_str()),
            None => attrs::set(&mut node, &format!("call.{key}"), value),
        }
    }
    node
}

/// The attrs by which inputs and variables state what they hold.
fn state_tensor(node: &mut NodeDef, dtype: DType, shape: &Shape) {
    node.attr.retain(|name, _| !matches!(name.as_str(), "batch_shape" | "batch_input_shape"));
    node.set_attr("dtype", attr_value::Value::Type(dtype.0));
    node.set_attr("shape", shape);
}

impl Unfolder {
    /// A name that no node has yet, and that reads as a node's and nothing more.
    fn unique(&mut self, scope: &str, name: &str) -> Result<String, String> {
        let wanted = format!("{scope}{}", name.replace([':', '^', '@', '#'], "_"));
        if wanted.len() > LONGEST_NAME {
            return Err(format!("a layer's name is longer than {LONGEST_NAME} bytes"));
        }
        self.writer.spend(1 + wanted.len() / 32)?;
        // Only a scope that is called again has a `#`, and never at the end.
        Ok(match self.names.entry(wanted.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => wanted,
            count => format!("{wanted}#{count}"),
        })
    }

    /// Gives the calls of a model's layers, and its outputs. A nested model is `given` its inputs.
    fn network(
        &mut self,
        network: &Network,
        place: &Place,
        given: Option<Vec<Output>>,
    ) -> Result<(Vec<KerasLayer>, Vec<Output>), String> {
        let mut results = HashMap::<(usize, usize), Vec<Output>>::default();
        let mut calls = order(network);
        self.writer
            .spend(network.layers.len() + calls.len() + network.inputs.len() + network.outputs.len())?;
        match given {
            Some(given) => {
                let inputs = network.inputs.iter().zip(given);
                results.extend(inputs.filter_map(|(input, given)| Some((((*input)?.layer, 0), vec![given]))));
            }
            // The model's inputs come in the order in which it takes them.
            None => drop(
                calls.splice(..0, network.inputs.iter().flatten().map(|input| (input.layer, input.call))),
            ),
        }
        let find = |results: &HashMap<_, Vec<Output>>, source: Option<Source>| {
            source.and_then(|source| results.get(&(source.layer, source.call))?.get(source.output).cloned())
        };
        let mut layers = Vec::new();
        for (position, index) in calls {
            if results.contains_key(&(position, index)) {
                continue;
            }
            let layer = &network.layers[position];
            let call = &layer.calls[index];
            let name = self.unique(&place.scope, &layer.name)?;
            self.writer.spend(call.tensors.len())?;
            let inputs = call.tensors.iter().map(|&(keyword, source)| {
                Some((
                    if keyword.is_empty() { "inputs".into() } else { format!("call.{keyword}") },
                    find(&results, source)?,
                ))
            });
            let inputs = inputs.collect::<Option<Vec<_>>>().unwrap_or_else(|| {
                self.damage.push(format!("the layer {name} takes an input that no layer before it gives"));
                Vec::new()
            });
            let (described, outputs) = self.call(layer, call, name, place, inputs)?;
            layers.push(described);
            results.insert((position, index), outputs);
        }
        let outputs: Vec<_> = network.outputs.iter().filter_map(|&output| find(&results, output)).collect();
        if outputs.len() < network.outputs.len() {
            self.damage.push("a model has an output that none of its layers gives".into());
        }
        Ok((layers, outputs))
    }

    fn call(
        &mut self,
        layer: &Layer,
        call: &Call,
        name: String,
        place: &Place,
        mut inputs: Vec<(String, Output)>,
    ) -> Result<(KerasLayer, Vec<Output>), String> {
        let shared = layer.json["shared_object_id"].as_u64();
        let identity =
            shared.map_or_else(|| format!("{}/{}", place.identity, layer.name), |id| format!("#{id}"));
        let class =
            if layer.class == "Model" && layer.network.is_some() { "Functional" } else { layer.class };
        let mut described = KerasLayer { name: name.clone(), class: class.into(), ..KerasLayer::default() };
        let outputs = if let Some(network) = &layer.network {
            let is_wrapper = layer.family() == Family::TimeDistributed;
            let inner =
                Place { scope: format!("{name}/"), identity, is_per_step: place.is_per_step || is_wrapper };
            let tensors = inputs.into_iter().filter(|input| input.0 != "call.mask").map(|input| input.1);
            let mut given: Vec<_> = tensors.collect();
            let sequence = given.first().cloned().filter(|_| is_wrapper);
            if is_wrapper {
                given = self.steps(&mut described, "merge", None, given)?;
            }
            let (layers, mut outputs) = self.network(network, &inner, Some(given))?;
            described.layers.extend(layers);
            if is_wrapper {
                outputs = self.steps(&mut described, "split", sequence, outputs)?;
            }
            outputs
        } else {
            let is_first_use = !self.weights.contains_key(&identity);
            let weights = self.weights_of(layer, &name, identity)?;
            described.borrows_weights = is_first_use && layer.weights.is_empty() && !weights.is_empty();
            described.expected_weights = slots(layer.json).map(|slots| slots.len());
            described.weights =
                weights.iter().map(|(name, output)| (name.clone(), NodeId::new(output.node))).collect();
            let are_named =
                described.expected_weights == Some(weights.len()) && weights.len() <= MOST_NAMED_WEIGHTS;
            let given = inputs.first().map_or(DType::INVALID, |input| input.1.dtype);
            inputs.extend(
                weights
                    .into_iter()
                    .map(|(name, output)| (if are_named { name } else { "weights".into() }, output)),
            );
            let (mut node, dtypes) = typed_node(layer, call, name, given);
            if place.is_per_step {
                node.set_attr("_per_step", true);
            }
            let (node, outputs) = self.writer.add(node, inputs, dtypes)?;
            described.node = Some(NodeId::new(node));
            outputs
        };
        described.outputs = ports(&outputs);
        Ok((described, outputs))
    }

    /// One of the two nodes of a TimeDistributed around a model: it merges steps into the batch, or splits
    /// them out as `sequence` has them.
    fn steps(
        &mut self,
        wrapper: &mut KerasLayer,
        part: &str,
        sequence: Option<Output>,
        tensors: Vec<Output>,
    ) -> Result<Vec<Output>, String> {
        let name = self.unique(&format!("{}/", wrapper.name), &format!("{part}_steps"))?;
        let class = wrapper.class.clone();
        let mut node = NodeDef { name: name.clone(), op: class.clone(), ..NodeDef::default() };
        node.set_attr("steps", part);
        let dtypes = tensors.iter().map(|tensor| tensor.dtype).collect();
        let inputs = sequence.into_iter().chain(tensors).map(|input| ("inputs".into(), input)).collect();
        let (node, outputs) = self.writer.add(node, inputs, dtypes)?;
        let node = Some(NodeId::new(node));
        wrapper.layers.push(KerasLayer {
            name,
            class,
            node,
            outputs: ports(&outputs),
            ..KerasLayer::default()
        });
        Ok(outputs)
    }

    /// Adds the nodes of a layer's weights, unless an earlier use of the layer has.
    fn weights_of(&mut self, layer: &Layer, name: &str, identity: String) -> Result<Weights, String> {
        // A `.keras` file stores a layer that two models share only under the first.
        let namesake = format!("{} {}", layer.class, layer.name);
        let stored_elsewhere = || self.weights.get(&namesake).filter(|_| layer.weights.is_empty());
        if let Some(weights) = self.weights.get(&identity).or_else(stored_elsewhere) {
            return Ok(weights.clone());
        }
        let mut weights = Vec::new();
        for (own_name, tensor) in &layer.weights {
            let name = self.unique(&format!("{name}/"), own_name)?;
            let mut node = NodeDef { name: name.clone(), op: WEIGHT_OP.into(), ..NodeDef::default() };
            state_tensor(&mut node, tensor.dtype(), &tensor.shape());
            weights.push((
                own_name.clone(),
                self.writer.add(node, Vec::new(), vec![tensor.dtype()])?.1.remove(0),
            ));
            self.variables.push(variable(name, Role::Weight, tensor.clone()));
        }
        if !weights.is_empty() {
            self.weights.extend([(identity, weights.clone()), (namesake, weights.clone())]);
        }
        Ok(weights)
    }
}

/// A call's node with what the file records of its outputs, and their dtypes. `given` is its first input's.
fn typed_node(layer: &Layer, call: &Call, name: String, given: DType) -> (NodeDef, Vec<DType>) {
    let mut node = describe(layer, call, name);
    let recorded: Vec<_> = (0..output_count(layer, call))
        .map(|slot| call.used.get(&slot).cloned().unwrap_or_default())
        .collect();
    let usual = output_dtype(layer, call, given).unwrap_or_default();
    match layer.family() {
        Family::Input => {
            state_tensor(&mut node, recorded[0].dtype, &recorded[0].shape);
            return (node, vec![recorded[0].dtype]);
        }
        family if family.may_lack_shape() && recorded.iter().any(|output| output.shape.rank().is_some()) => {
            let shape = recorded.iter().map(|output| (&output.shape).into()).collect();
            node.set_attr("_output_shapes", ListValue { shape, ..ListValue::default() });
        }
        _ => {}
    }
    (node, recorded.iter().map(|output| if output.dtype.is_valid() { output.dtype } else { usual }).collect())
}
