//! The weights that a layer's configuration calls for. Keras loads them by position, and a `.keras` file
//! does not name them.

use foldhash::HashMap;
use serde_json::Value;

use crate::catalog::keras::{Cell, Convolution, Family, Norm};
use crate::format::keras::json::{class_of, op_of};

/// The place for one weight.
#[derive(Clone)]
pub struct Slot {
    /// Its name within the layer.
    pub name: String,
    /// In a `.keras` file, the path from the layer's group to that of the object which owns it.
    pub owner: String,
    pub is_trainable: bool,
}

/// Names the groups of a list of objects as a `.keras` file does: `dense`, `dense_1`.
#[derive(Default)]
pub struct GroupNames(HashMap<String, usize>);

impl GroupNames {
    pub fn next(&mut self, class: &str) -> String {
        let name = snake_case(class.rsplit('>').next().unwrap_or(class));
        match self.0.entry(name.clone()).and_modify(|count| *count += 1).or_default() {
            0 => name,
            count => format!("{name}_{count}"),
        }
    }
}

/// A word starts at a capital that has a small letter on either side.
fn snake_case(class: &str) -> String {
    let letters: Vec<_> = class.chars().filter(|&letter| letter.is_alphanumeric() || letter == '_').collect();
    let is_small = |at: usize| letters.get(at).is_some_and(char::is_ascii_lowercase);
    let mut name = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let starts_word = at > 0 && letter.is_ascii_uppercase() && (is_small(at - 1) || is_small(at + 1));
        name.extend(starts_word.then_some('_'));
        name.extend(letter.to_lowercase());
    }
    name
}

/// The slots with these names, of those that are there.
fn own(names: &[(&str, bool)]) -> Vec<Slot> {
    let is_statistic =
        |name: &str| name.starts_with("moving_") || matches!(name, "mean" | "variance" | "count");
    let slot = |&(name, _): &(&str, bool)| Slot {
        name: name.into(),
        owner: String::new(),
        is_trainable: !is_statistic(name),
    };
    names.iter().filter(|name| name.1).map(slot).collect()
}

/// The slots of an object that a layer keeps in its attribute `owner`.
fn within(prefix: &str, owner: &str, slots: Vec<Slot>) -> Vec<Slot> {
    let moved = |slot: Slot| Slot {
        name: format!("{prefix}{}", slot.name),
        owner: format!("{owner}/{}", slot.owner),
        ..slot
    };
    slots.into_iter().map(moved).collect()
}

fn of_cell(json: &Value) -> Option<Vec<Slot>> {
    let config = &json["config"];
    if class_of(json) != "StackedRNNCells" {
        return Cell::of(&op_of(json)).map(|_| cell_slots(config));
    }
    let mut groups = GroupNames::default();
    let mut slots = Vec::new();
    for (index, cell) in config["cells"].as_array()?.iter().enumerate() {
        let owner = format!("cells/{}", groups.next(class_of(cell)));
        slots.extend(within(&format!("{index}/"), &owner, of_cell(cell)?));
    }
    Some(slots)
}

fn cell_slots(config: &Value) -> Vec<Slot> {
    own(&[("kernel", true), ("recurrent_kernel", true), ("bias", config["use_bias"] != false)])
}

/// In Keras's order. `None` if the layer's class or its settings do not settle them.
pub fn slots(json: &Value) -> Option<Vec<Slot>> {
    let config = &json["config"];
    let policy = &config["dtype"];
    let is_quantized = policy.as_str().is_some_and(|name| name.contains("_from_"))
        || !matches!(class_of(policy), "" | "DTypePolicy" | "FloatDTypePolicy" | "Policy");
    let has_extras =
        ["lora_rank", "renorm", "use_gate"].iter().any(|key| !config[key].is_null() && config[key] != false);
    if is_quantized || has_extras {
        return None;
    }
    let unless_off = |name, key: &str| (name, config[key] != false);
    let kernel = ("kernel", true);
    let bias = unless_off("bias", "use_bias");
    let gamma = unless_off("gamma", "scale");
    let beta = unless_off("beta", "center");
    Some(match Family::of(&op_of(json)) {
        Family::Dense | Family::Convolution(Convolution::Plain | Convolution::Transposed, _) => {
            own(&[kernel, bias])
        }
        Family::EinsumDense => own(&[kernel, ("bias", !config["bias_axes"].is_null())]),
        Family::Convolution(Convolution::Depthwise, _) => own(&[("depthwise_kernel", true), bias]),
        Family::Convolution(Convolution::Separable, _) => {
            own(&[("depthwise_kernel", true), ("pointwise_kernel", true), bias])
        }
        Family::Embedding => own(&[("embeddings", true)]),
        Family::PRelu => own(&[("alpha", true)]),
        Family::Norm(Norm::Batch) => own(&[gamma, beta, ("moving_mean", true), ("moving_variance", true)]),
        Family::Norm(Norm::Layer) if config["rms_scaling"] == true => own(&[("gamma", true)]),
        Family::Norm(Norm::Layer | Norm::Group) => own(&[gamma, beta]),
        Family::Norm(Norm::Rms) => own(&[("scale", true)]),
        Family::Norm(Norm::Adapted) if config["mean"].is_null() => {
            own(&[("mean", true), ("variance", true), ("count", true)])
        }
        // Many people have written a layer of this name themselves.
        Family::Attention | Family::AdditiveAttention => own(&[
            ("scale", config["use_scale"].as_bool()?),
            ("concat_score_weight", config["score_mode"] == "concat"),
        ]),
        Family::MultiHeadAttention | Family::GroupedQueryAttention => {
            config.get("key_dim").or(config.get("head_dim"))?;
            let part = |part| within(&format!("{part}/"), &format!("{part}_dense"), own(&[kernel, bias]));
            ["query", "key", "value", "output"].into_iter().flat_map(part).collect()
        }
        Family::Recurrent(_) => within("", "cell", cell_slots(config)),
        Family::Rnn => within("", "cell", of_cell(&config["cell"])?),
        Family::TimeDistributed => within("", "layer", slots(&config["layer"])?),
        Family::Bidirectional if class_of(&config["layer"]) != "Bidirectional" => {
            let forward = slots(&config["layer"]).filter(|slots| slots.len() <= 64)?;
            let backward = if config["backward_layer"].is_null() {
                forward.clone()
            } else {
                slots(&config["backward_layer"])?
            };
            [within("forward/", "forward_layer", forward), within("backward/", "backward_layer", backward)]
                .concat()
        }
        // These may store a table, or a random generator's state.
        Family::Lookup
        | Family::TextVectorization
        | Family::CategoryEncoding
        | Family::SameShape
        | Family::Resizing => return None,
        Family::Bidirectional | Family::Norm(Norm::Adapted) | Family::Lambda | Family::Unknown => {
            return None;
        }
        _ => Vec::new(),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn groups_are_named_after_classes() {
        let mut names = super::GroupNames::default();
        let classes =
            ["Conv2D", "Conv2DTranspose", "PReLU", "SimpleRNN", "ConvLSTM2D", "Conv2D", "mine>LSTMCell"];
        let expected =
            ["conv2d", "conv2d_transpose", "p_re_lu", "simple_rnn", "conv_lstm2d", "conv2d_1", "lstm_cell"];
        assert_eq!(classes.map(|class| names.next(class)), expected);
    }
}
