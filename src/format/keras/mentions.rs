//! How a functional model's configuration refers to tensors: by layer, call and output.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde_json::Value;

use super::json::{class_of, is_network, items};

/// A reference to a tensor as the file has it.
pub struct Mention<'j> {
    pub layer: &'j str,
    pub call: usize,
    pub output: usize,
    /// Keras 3 records the tensor's `dtype` and `shape` here.
    pub record: &'j Value,
    /// Keras 2 puts a call's keyword arguments here.
    pub keywords: &'j Value,
}

impl<'j> Mention<'j> {
    pub fn of(json: &'j Value) -> Option<Self> {
        let record = &json["config"];
        let history = if class_of(json) == "__keras_tensor__" { &record["keras_history"] } else { json };
        let [layer, call, output, ..] = items(history) else { return None };
        Some(Self {
            layer: layer.as_str()?,
            call: call.as_u64()? as usize,
            output: output.as_u64()? as usize,
            record,
            keywords: &history[3],
        })
    }

    /// All those in nested lists and dicts, in the order in which Keras flattens them.
    pub fn all_in(json: &'j Value) -> Vec<Self> {
        match (Self::of(json), json) {
            (Some(mention), _) => vec![mention],
            (None, Value::Array(items)) => items.iter().flat_map(Self::all_in).collect(),
            (None, Value::Object(fields)) => fields.values().flat_map(Self::all_in).collect(),
            _ => Vec::new(),
        }
    }
}

/// The arguments of one call, each with its keyword, or else its position.
pub fn arguments(node: &Value) -> Vec<(Result<&str, usize>, &Value)> {
    let (positional, keywords) = match node["args"].as_array() {
        Some(args) => (args.iter().collect(), &node["kwargs"]),
        None if node[0] == "_CONSTANT_VALUE" => (vec![&node[2]], &node[3]),
        None => (vec![node], Mention::all_in(node).first().map_or(&Value::Null, |first| first.keywords)),
    };
    let positional = positional.into_iter().enumerate().map(|(position, value)| (Err(position), value));
    let named = keywords.as_object().into_iter().flatten().map(|(key, value)| (Ok(key.as_str()), value));
    positional.chain(named).collect()
}

/// The number of a nested model's first call. Some releases count its making as call 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct FirstCall {
    /// Where a layer takes its result.
    pub in_inputs: usize,
    /// Where the model around it gives its result.
    pub in_outputs: usize,
}

impl FirstCall {
    const FROM_ONE: Self = Self { in_inputs: 1, in_outputs: 1 };

    /// How Keras 3 numbers the calls of this model.
    pub fn in_keras_3(model: &Value) -> Self {
        Self { in_inputs: 0, in_outputs: (class_of(model) != "Sequential").into() }
    }

    /// By name, for the models that are nested in a functional one. Every call that is saved is used, so
    /// the numbers tell.
    pub fn of_nested(config: &Value) -> HashMap<&str, Self> {
        let layers = items(&config["layers"]);
        let nested = layers.iter().filter(|layer| is_network(layer));
        let mut used: HashMap<_, (&Value, [BTreeSet<usize>; 2])> =
            nested.filter_map(|layer| Some((layer["name"].as_str()?, (layer, Default::default())))).collect();
        if used.is_empty() {
            return HashMap::default();
        }
        let nodes = layers.iter().flat_map(|layer| items(&layer["inbound_nodes"]));
        let inputs = nodes.flat_map(arguments).map(|argument| (0, argument.1));
        for (side, value) in inputs.chain([(1, &config["output_layers"])]) {
            for mention in Mention::all_in(value) {
                if let Some((_, calls)) = used.get_mut(mention.layer) {
                    calls[side].insert(mention.call);
                }
            }
        }
        used.into_iter().map(|(name, (model, calls))| (name, Self::that_fits(model, &calls))).collect()
    }

    fn that_fits(model: &Value, [inputs, outputs]: &[BTreeSet<usize>; 2]) -> Self {
        let nodes = items(&model["inbound_nodes"]);
        let fits = |first: &Self| {
            let inputs = inputs.iter().map(|call| call.checked_sub(first.in_inputs));
            let calls: BTreeSet<_> =
                inputs.chain(outputs.iter().map(|call| call.checked_sub(first.in_outputs))).collect();
            calls.into_iter().eq((0..nodes.len()).map(Some))
        };
        let usual = match model["inbound_nodes"][0]["args"].is_array() {
            true => Self::in_keras_3(model),
            false => Self::FROM_ONE,
        };
        [usual, Self::in_keras_3(model), Self::default(), Self::FROM_ONE]
            .into_iter()
            .find(fits)
            .unwrap_or(usual)
    }
}
