//! Finds the stored tensor that a typed name stands for.

use super::variables::no_checkpoint;
use crate::anatomy::Named;
use crate::command::{CommandError, Workspace};
use crate::format::{Dump, Model};
use crate::graph::Node;
use crate::names::TensorName;
use crate::report::counted;
use crate::sort::SharedSort;
use crate::tensor::{Quantization, TensorError, TensorHandle};

pub(super) struct Found {
    pub name: String,
    /// What kind of thing it is, in a few words.
    pub origin: String,
    pub tensor: Result<TensorHandle, TensorError>,
    /// How `tensor` stands for real numbers, if it is quantized.
    pub quantization: Option<Result<Quantization, TensorError>>,
}

impl Found {
    fn new(name: String, origin: String, tensor: Result<TensorHandle, TensorError>) -> Self {
        Self { name, origin, tensor, quantization: None }
    }

    /// With the real numbers in place of the integers that stand for them.
    pub fn dequantized(self) -> Self {
        let (Some(quantization), Ok(stored)) = (&self.quantization, &self.tensor) else { return self };
        let tensor = quantization.clone().and_then(|quantization| stored.dequantized(quantization));
        let with_help = |error| TensorError::Invalid(format!("{error}; --raw shows what is stored"));
        Self {
            origin: format!("{} stored as {}", self.origin, stored.dtype()),
            tensor: tensor.map_err(with_help),
            ..self
        }
    }
}

/// A result, a checkpoint key, a variable's name, a dumped tensor, a packed file or a node, in that order.
pub(super) fn find(workspace: &Workspace, name: &str, number: Option<usize>) -> Result<Found, CommandError> {
    if let Some((fetch, tensor)) = workspace.result(name)? {
        return Ok(Found::new(name.into(), format!("result of {fetch}"), Ok(tensor.clone())));
    }
    let model = workspace.model()?;
    if let Some(found) = dumped(model, name, number)? {
        return Ok(found);
    }
    if let Some(file) =
        model.packed_files().iter().find(|file| file.name == name && model.graph.find(name).is_none())
    {
        return Ok(Found::new(name.into(), "lines of a packed file".into(), file.lines()));
    }
    let is_here =
        workspace.graph_node(name).is_ok_and(|(node, _)| node.full_name() != TensorName::parse(name).node);
    if let Some(variable) =
        model.variable(name).or_else(|| model.variable(name.strip_suffix(":0")?)).filter(|_| !is_here)
    {
        let device =
            model.nodes_of(&variable.key).first().map_or("", |&node| model.graph.node(node).kind().device());
        let tensor = Ok(variable.tensor.clone().on_device(device));
        return Ok(Found::new(variable.name.clone(), "variable".into(), tensor));
    }
    match workspace.node(name) {
        Ok(node) if workspace.graph_node(name).is_err() => of_layer(workspace, name, node),
        Ok(node) => of_node(model, node),
        Err(CommandError::Unknown { near, .. }) => {
            let dumps: Vec<_> = model.dumps.iter().map(Dump::name).collect();
            let variables = model.variables().iter().map(|variable| &variable.name);
            let mut known: Vec<_> = variables.chain(&dumps).chain(&near).map(String::as_str).collect();
            known.shared_sort();
            known.dedup();
            Err(CommandError::unknown("tensor", name, known))
        }
        Err(error) => Err(error),
    }
}

fn dumped(model: &Model, name: &str, number: Option<usize>) -> Result<Option<Found>, CommandError> {
    let wanted = TensorName::parse(name);
    let named = |dump: &&Dump| name.starts_with(&dump.node) && dump.name() == name;
    let watches = |dump: &&Dump| dump.node == wanted.node && dump.slot == wanted.output_slot();
    let first = model
        .dumps
        .iter()
        .find(named)
        .or_else(|| model.dumps.iter().filter(watches).min_by_key(|dump| dump.name().len()));
    let Some(first) = first else {
        return match number {
            Some(_) if model.dumps.is_empty() => {
                Err(CommandError::Usage("--number is for tfdbg dumps".into()))
            }
            _ => Ok(None),
        };
    };
    let is_same =
        |dump: &&Dump| (&dump.node, dump.slot, &dump.debug_op) == (&first.node, first.slot, &first.debug_op);
    let all = model.dumps.iter().filter(is_same).collect::<Vec<_>>();
    let number = number.unwrap_or(0);
    let stored = model.dumped_tensor(all.get(number).ok_or_else(|| {
        CommandError::Usage(format!("{name} was dumped {}, numbered from 0", counted(all.len(), "time")))
    })?);
    let mut origin = format!("dumped at {:.3} ms", stored.time.unwrap_or(0) as f64 / 1000.0);
    if all.len() > 1 {
        origin += &format!(", number {number} of 0 to {} (choose with -n)", all.len() - 1);
    }
    Ok(Some(Found::new(stored.name, origin, stored.tensor)))
}

/// A weight by the name that its layer gives it, or the only weight of a layer. `node` is what the name stands for.
fn of_layer(workspace: &Workspace, name: &str, node: Node) -> Result<Found, CommandError> {
    let anatomy = workspace.anatomy()?;
    let weights: Vec<_> = match anatomy.find(name) {
        Some(Named::Weight(weight)) => vec![weight],
        Some(Named::Entry(entry)) => {
            anatomy.layers_in(entry).flat_map(|layer| &anatomy.layer(layer).weights).collect()
        }
        _ => Vec::new(),
    };
    match weights[..] {
        [] => of_node(anatomy.model(), node),
        [only] => {
            let found = of_node(anatomy.model(), only.node.map_or(node, |own| node.graph().node(own)))?;
            Ok(Found { name: only.name.clone(), ..found })
        }
        _ => {
            let names: Vec<_> = weights.iter().take(8).map(|weight| weight.name.as_str()).collect();
            let more = if weights.len() > names.len() { ", ..." } else { "" };
            Err(CommandError::Usage(format!(
                "'{name}' has {}; name one: {}{more}",
                counted(weights.len(), "weight"),
                names.join(", ")
            )))
        }
    }
}

/// The value of a Const or a variable, or of a node that only passes one on.
fn of_node(model: &Model, asked: Node) -> Result<Found, CommandError> {
    const LONGEST_CHAIN: usize = 100;
    let passes_on = |node: &Node| node.class().keeps_value() && node.output_count() == Some(1);
    let chain = std::iter::successors(Some(asked), |node| node.input_node(0).filter(|_| passes_on(node)));
    let node = chain.take(LONGEST_CHAIN).last().unwrap_or(asked);
    let name = node.full_name();
    if let Some(tensor) = node.constant() {
        return Ok(Found {
            quantization: node.kind().quantization(0),
            ..Found::new(name, "const".into(), tensor)
        });
    }
    if let Some(tensor) = model.variable_value(node.id()) {
        return Ok(Found::new(name, "variable".into(), Ok(tensor)));
    }
    Err(CommandError::Usage(match model.checkpoint() {
        Some(_) if node.is_variable() => {
            format!("nothing in the checkpoint is restored to the variable '{name}'")
        }
        None if node.is_variable() => format!("'{name}' is a variable, and {}", no_checkpoint(model)),
        _ if !model.dumps.is_empty() => {
            format!("'{}' was not dumped; `tensors` lists what was", asked.full_name())
        }
        _ if model.format.why_not_run.is_some() => {
            format!("'{}' ({}) has no stored value", asked.full_name(), asked.op())
        }
        _ => format!("'{}' ({}) has no stored value; `eval` computes one", asked.full_name(), asked.op()),
    }))
}
