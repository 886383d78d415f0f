//! A checkpoint's entries, and what their keys mean: their readable names, and which of them are weights.

use foldhash::{HashMap, HashSet};

use crate::proto::field::trackable_object_graph::trackable_object::serialized_tensor;
use crate::proto::field::trackable_object_graph::{self, trackable_object};
use crate::proto::wire;
use crate::tensor::{DType, TensorHandle};

pub(super) const OBJECT_GRAPH: &str = "_CHECKPOINTABLE_OBJECT_GRAPH";
const VALUE_SUFFIX: &str = "/.ATTRIBUTES/VARIABLE_VALUE";
/// TensorFlow 1 names an optimizer's slots after its variable and then itself.
const SLOT_NAMES: &[&str] = &[
    "Adadelta",
    "Adagrad",
    "AdagradDA",
    "Adam",
    "AdamW",
    "AdaMax",
    "ExponentialMovingAverage",
    "Ftrl",
    "LazyAdam",
    "Momentum",
    "Nadam",
    "ProximalAdagrad",
    "RMSProp",
    "adam_m",
    "adam_v",
    "beta1_power",
    "beta2_power",
];
/// Keras names them after itself and then the variable.
const KERAS_OPTIMIZERS: &[&str] =
    &["Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "Ftrl", "Nadam", "RMSprop", "SGD"];

/// One entry of a checkpoint.
#[derive(Debug, Clone)]
pub struct Variable {
    /// Its key in the checkpoint.
    pub key: String,
    /// The name that people know it by.
    pub name: String,
    /// What it is for.
    pub role: Role,
    /// Its value.
    pub tensor: TensorHandle,
}

impl Variable {
    /// Whether the entry with this key is Python's record of the saved objects, rather than a variable.
    pub(crate) fn is_object_graph(key: &str) -> bool {
        key == OBJECT_GRAPH
    }

    /// A variable whose name and role follow from its key.
    pub fn new(key: impl Into<String>, tensor: TensorHandle) -> Self {
        let key = key.into();
        Self { name: path_of(&key), role: Role::of(&key, tensor.dtype(), tensor.dims().len()), key, tensor }
    }
}

/// What a stored tensor is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Parameters of the model.
    Weight,
    /// An optimizer's slots and settings.
    Optimizer,
    /// Anything else: counters, metrics, tables, shapes, the object graph.
    Other,
}

impl Role {
    /// The role of a variable with this key or node name, as far as that tells.
    pub(in crate::format) fn of(name: &str, dtype: DType, rank: usize) -> Self {
        fn unnumbered(part: &str) -> &str {
            part.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('_')
        }
        let (scope, leaf) = name.rsplit_once('/').unwrap_or(("", name));
        let is_optimizer = if name.ends_with(VALUE_SUFFIX) {
            name.contains("/.OPTIMIZER_SLOT/") || name.starts_with("optimizer/") && !is_borrowed(name)
        } else {
            SLOT_NAMES.contains(&unnumbered(leaf))
                || scope.split('/').any(|part| KERAS_OPTIMIZERS.contains(&unnumbered(part)))
        };
        let is_metric =
            name.contains("keras_api/metrics/") || rank == 0 && matches!(unnumbered(leaf), "total" | "count");
        match () {
            () if is_optimizer => Self::Optimizer,
            () if is_metric || !holds_weights(dtype) => Self::Other,
            () => Self::Weight,
        }
    }
}

/// Whether weights are ever of this type. Wider integers are counters, seeds and indexes.
pub(in crate::format) fn holds_weights(dtype: DType) -> bool {
    let is_quantized =
        matches!(dtype, DType::QINT8 | DType::QUINT8 | DType::QINT16 | DType::QUINT16 | DType::QINT32);
    dtype.is_float()
        || dtype.is_complex_number()
        || is_quantized
        || dtype.width() == Some(1) && dtype != DType::BOOL
}

/// Keras 3 optimizers list the model's own weights, which may then be saved under that path.
fn is_borrowed(key: &str) -> bool {
    key.contains("/_trainable_variables/")
}

/// Marks all that lies under an optimizer, whatever that was called. Its step counter gives it away.
pub(super) fn mark_optimizers(variables: &mut [Variable]) {
    let owner = |variable: &Variable| {
        let (owner, leaf) = variable.key.strip_suffix(VALUE_SUFFIX)?.rsplit_once('/')?;
        matches!(leaf, "iter" | "iterations" | "_iterations").then(|| owner.to_owned())
    };
    let owners: HashSet<_> = variables.iter().filter_map(owner).collect();
    for variable in variables.iter_mut().filter(|variable| !owners.is_empty() && !is_borrowed(&variable.key))
    {
        if variable.key.match_indices('/').any(|(at, _)| owners.contains(&variable.key[..at])) {
            variable.role = Role::Optimizer;
        }
    }
}

/// The path of Python attributes that a key stands for.
fn path_of(key: &str) -> String {
    let Some((path, attribute)) = key.rsplit_once("/.ATTRIBUTES/") else { return key.into() };
    let path = match path.contains('.') {
        true => path
            .replace("/.OPTIMIZER_SLOT", "")
            .split("..")
            .map(|part| part.replace(".S", "/"))
            .collect::<Vec<_>>()
            .join("."),
        false => path.into(),
    };
    if attribute == "VARIABLE_VALUE" { path } else { format!("{path}/{attribute}") }
}

/// The variables under the names that the serialized object graph has for them, where those tell them apart.
pub(super) fn renamed(variables: &[Variable], object_graph: &[u8]) -> Vec<Variable> {
    let within =
        |bytes, number| wire::fields(bytes).flatten().filter(move |field| field.delimited() == number);
    let text = |bytes, number| str::from_utf8(wire::last_body(bytes, number)?).ok();
    let attributes = within(object_graph, trackable_object_graph::NODES)
        .flat_map(|object| within(object.body, trackable_object::ATTRIBUTES));
    let names: HashMap<_, _> = attributes
        .filter_map(|attribute| {
            text(attribute.body, serialized_tensor::CHECKPOINT_KEY)
                .zip(text(attribute.body, serialized_tensor::FULL_NAME))
        })
        .collect();
    let stated: Vec<_> = variables.iter().map(|variable| names.get(&*variable.key).copied()).collect();
    let mut uses = HashMap::<&str, usize>::with_capacity_and_hasher(2 * variables.len(), Default::default());
    for (variable, stated) in variables.iter().zip(&stated) {
        for name in stated.filter(|&name| name != variable.name).into_iter().chain([&*variable.name]) {
            *uses.entry(name).or_default() += 1;
        }
    }
    let rename = |(variable, stated): (&Variable, Option<&str>)| {
        let Variable { key, name, role, tensor } = variable;
        let is_distinctive = |name: &&str| !matches!(*name, "" | "Variable") && uses[name] == 1;
        let name = stated.filter(|_| key.ends_with(VALUE_SUFFIX)).filter(is_distinctive).unwrap_or(name);
        Variable { key: key.clone(), name: name.into(), role: *role, tensor: tensor.clone() }
    };
    variables.iter().zip(stated).map(rename).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_are_told_from_training_state() {
        for (key, want) in [
            ("dense/kernel", Role::Weight),
            ("dense/kernel/Adam_1", Role::Optimizer),
            ("training/Adam/dense/kernel/m", Role::Optimizer),
            ("beta1_power", Role::Optimizer),
            ("layer-0/kernel/.OPTIMIZER_SLOT/opt/m/.ATTRIBUTES/VARIABLE_VALUE", Role::Optimizer),
            ("optimizer/_trainable_variables/0/.ATTRIBUTES/VARIABLE_VALUE", Role::Weight),
            ("keras_api/metrics/0/total/.ATTRIBUTES/VARIABLE_VALUE", Role::Other),
        ] {
            assert_eq!(Role::of(key, DType::FLOAT, 1), want, "{key}");
        }
        assert_eq!(Role::of("global_step", DType::INT64, 0), Role::Other);
    }

    #[test]
    fn keys_lose_their_escapes() {
        assert_eq!(path_of("a..Sb.Sc/w/.ATTRIBUTES/VARIABLE_VALUE"), "a.Sb/c/w");
        assert_eq!(path_of("a.b"), "a.b");
    }
}
