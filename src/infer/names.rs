//! Names for the open dims of a model's inputs, such as `batch` and `height`.
//!
//! Each gets a name of its own, since two inputs need not be of one size. Those that the graph combines
//! element by element, such as token ids and their mask, then share one.

use foldhash::{HashMap, HashSet};

use super::solver::Solver;
use super::store::{States, Store};
use crate::catalog::{Class, Flow, Operator};
use crate::format::{Model, signature_tensors};
use crate::graph::{Node, NodeId, Port};
use crate::sort::SharedSort;
use crate::tensor::{DType, Dim, Shape};

/// The open dims of further inputs stay unknown.
const MOST_INPUTS: usize = 256;
/// Inputs meet early, if at all, so only this many top-level nodes are searched for that.
const MOST_SEARCHED: usize = 4096;
const LONGEST_PREFIX: usize = 16;

/// A tensor that is fed and has open dims.
struct OpenInput {
    port: Port,
    /// Its alias in a signature, or else its node's name.
    label: String,
    /// In a TensorFlow 2 export each signature has its own placeholders, and runs by itself.
    signature: Option<usize>,
    dtype: Option<DType>,
    /// Whether the graph gives it a batch axis, which it therefore lacks.
    is_one_example: bool,
    dims: Vec<Dim>,
    /// For each axis that is open.
    names: Vec<Option<String>>,
}

/// What people call an axis of such an input.
fn usual_name(input: &OpenInput, axis: usize) -> String {
    let label = input.label.to_ascii_lowercase();
    let is_image = input.dtype == Some(DType::UINT8) || label.contains("image") || label.contains("img");
    let names: &[&str] = match input.dims[..] {
        [Dim::Unknown, Dim::Unknown, Dim::Known(..=4)] if is_image || input.is_one_example => {
            &["height", "width"]
        }
        [_, Dim::Known(..=4), _, Dim::Unknown] => &["batch", "channels", "height", "width"],
        [_, _, _, _] => &["batch", "height", "width", "channels"],
        [_, _, _, _, _] => &["batch", "depth", "height", "width", "channels"],
        [_] | [_, _] | [_, _, _] => &["batch", "length", "channels"],
        _ => &["batch"],
    };
    names.get(axis).map_or_else(|| format!("dim{axis}"), |&name| name.into())
}

/// Whether a new first axis is among the first things that a tensor is given.
fn gains_batch(input: Node) -> bool {
    fn users(node: Node) -> impl Iterator<Item = Node> {
        node.consumers().iter().map(move |edge| node.graph().node(edge.node))
    }
    let is_zero = |axis: Node| {
        let value = axis.constant().and_then(Result::ok).filter(|value| value.elements() == 1);
        value.and_then(|value| value.stats(&Default::default()).ok()?.mean) == Some(0.0)
    };
    let passes = |node: &Node| matches!(node.class(), Class::Convert | Class::PassThrough);
    let mut near = users(input).chain(users(input).filter(passes).flat_map(users));
    near.any(|node| {
        node.class() == Class::Operator(Operator::Reshape) && node.input_node(1).is_some_and(is_zero)
    })
}

/// The end of an input's label, as the start of an identifier.
fn prefix(label: &str) -> String {
    let leaf =
        label.rsplit('/').next().unwrap_or_default().trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    let letters = leaf.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    if leaf.is_empty() { "input".into() } else { letters.take(LONGEST_PREFIX).collect() }
}

fn give_names(inputs: &mut [OpenInput]) {
    let mut taken = HashSet::default();
    for input in inputs {
        let name = |(axis, dim): (usize, &Dim)| {
            let usual = (*dim == Dim::Unknown).then(|| usual_name(input, axis))?;
            let own = format!("{}_{usual}", prefix(&input.label));
            let numbered = (2..).map(|number| format!("{own}{number}"));
            let mut choices = [usual, own.clone()].into_iter().chain(numbered);
            choices.find(|name| taken.insert((input.signature, name.clone())))
        };
        input.names = input.dims.iter().enumerate().map(name).collect();
    }
}

/// The dims of a node's outputs as it states them, without a look at its inputs.
fn stated_shapes(solver: &mut Solver, node: Node) -> Vec<(Port, Shape)> {
    let states = States::new(node.id().index()..node.id().index() + 1);
    solver.solve(&states, [node.id()]);
    let ports = (0..node.output_count().unwrap_or(0).min(MOST_INPUTS)).map(|slot| Port::new(node.id(), slot));
    let facts = ports.map(|port| (port, solver.store.fact(solver.fact_at(&states, port))));
    let tensors = facts.filter(|(_, fact)| !matches!(fact.dtype, DType::RESOURCE | DType::VARIANT));
    tensors.map(|(port, fact)| (port, fact.shape.clone())).collect()
}

fn open_inputs(model: &Model, solver: &mut Solver) -> Vec<OpenInput> {
    let graph = &model.graph;
    let mut aliases = HashMap::default();
    for (number, (_, def)) in model.signatures().enumerate() {
        for input in signature_tensors(&def.inputs) {
            if let Some((node, slot)) = graph.find_tensor(&input.tensor) {
                aliases.entry(Port::new(node.id(), slot.unwrap_or(0))).or_insert((number, input.alias));
            }
        }
    }
    // An input that is read inside a loop may have another size on each trip.
    let has_loops = graph.has_class(|class| class == Class::Flow(Flow::NextIteration));
    let nodes = graph.input_nodes().filter(|node| !has_loops || node.inputs().is_empty());
    let shapes = nodes.take(16 * MOST_INPUTS).flat_map(|node| stated_shapes(solver, node));
    let open = |(port, shape): (Port, Shape)| {
        let dims = shape.dims().filter(|dims| dims.contains(&Dim::Unknown))?.to_vec();
        let (signature, alias) = aliases.remove(&port).unzip();
        let label = alias.or_else(|| Some(graph.node(port.source()?).name().into()))?;
        let is_one_example = matches!(dims[..], [Dim::Unknown, Dim::Unknown, Dim::Known(..=4)])
            && gains_batch(graph.node(port.source()?));
        Some((
            signature,
            OpenInput {
                port,
                label,
                signature: None,
                dtype: graph.dtype(port),
                is_one_example,
                dims,
                names: Vec::new(),
            },
        ))
    };
    let mut inputs: Vec<_> = shapes.filter_map(open).take(MOST_INPUTS).collect();
    // The default signature gets the plainest names.
    inputs.shared_sort_by_key(|(signature, _)| signature.unwrap_or(usize::MAX));
    let is_export = model.is_object_export();
    inputs
        .into_iter()
        .map(|(signature, input)| OpenInput { signature: signature.filter(|_| is_export), ..input })
        .collect()
}

/// The inputs' shapes with their names, followed by `given`, sorted by node.
fn named_shapes(inputs: &[OpenInput], given: &[(Port, Shape)]) -> Vec<(Port, Shape)> {
    let shape = |input: &OpenInput| {
        let dim = |(axis, name): (usize, &Option<String>)| match name {
            Some(name) => Dim::named(axis, name),
            None => input.dims[axis],
        };
        (input.port, input.names.iter().enumerate().map(dim).collect())
    };
    let mut shapes: Vec<_> = inputs.iter().map(shape).chain(given.iter().cloned()).collect();
    shapes.shared_sort_by_key(|(port, _)| port.source());
    shapes
}

/// Gives one name to the same axis of inputs that have been broadcast together.
fn share_names(inputs: &mut [OpenInput], store: &Store) {
    let dims = store.facts().flat_map(|fact| fact.shape.dims().unwrap_or_default());
    let mut seen = HashSet::default();
    let mut renamed = HashMap::<String, String>::default();
    for dim in dims {
        let Dim::Formula(formula) = *dim else { continue };
        if !seen.insert(formula) {
            continue;
        }
        let current = |name| renamed.get(name).map_or(name, String::as_str).to_owned();
        let met: HashSet<_> = formula.broadcast_names().map(current).collect();
        if met.len() < 2 {
            continue;
        }
        let mut first_by_axis = HashMap::default();
        for (axis, name) in inputs.iter_mut().flat_map(|input| input.names.iter_mut().enumerate()) {
            if let Some(name) = name.as_mut().filter(|name| met.contains(*name)) {
                let first: &String = first_by_axis.entry(axis).or_insert_with(|| name.clone());
                renamed.values_mut().filter(|other| *other == name).for_each(|other| other.clone_from(first));
                renamed.insert(std::mem::replace(name, first.clone()), first.clone());
            }
        }
    }
}

/// The shapes to fix so that the inputs' open dims have names, with those that the solver is given.
pub fn name_inputs(model: &Model, solver: &mut Solver) -> Vec<(Port, Shape)> {
    let mut inputs = open_inputs(model, solver);
    give_names(&mut inputs);
    let mut signatures = HashSet::default();
    if inputs.iter().any(|input| !signatures.insert(input.signature)) {
        let searched = 0..model.graph.top().ids().end.min(MOST_SEARCHED);
        let roots: Vec<_> = match model.is_object_export() {
            true => model.signature_outputs().into_iter().filter_map(Port::source).collect(),
            false => searched.clone().map(NodeId::new).collect(),
        };
        let provisional = named_shapes(&inputs, solver.given);
        Solver::new(solver.graph, &provisional, solver.view, solver.store, solver.memory)
            .solve(&States::new(searched), roots);
        share_names(&mut inputs, solver.store);
    }
    named_shapes(&inputs, solver.given)
}
