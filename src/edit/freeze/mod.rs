//! Turns a model with variables into one GraphDef that gives the same outputs.

mod emit;
mod flat;
mod functions;
mod inline;
mod seeds;
mod tables;
mod variables;

use std::sync::Arc;

use emit::Names;
use flat::{Budget, Edge, Flat, passing_on};
use foldhash::{HashMap, HashSet};
pub use inline::{InnerTensor, inline_calls};
use variables::{Frozen, FrozenEdges};

use super::extract::{check_branches, cut_point, placeholder, still_needed, top_level};
use super::splice::{Splice, Step, map_fields};
use super::{Edit, EditError, LARGEST_MESSAGE, Result, container, editable, guard, listed};
use crate::format::{Asset, Model, SignatureTensor, signature_tensors};
use crate::graph::{BodyId, Graph, Node, NodeId, Port};
use crate::names::is_node_name;
use crate::proto::SignatureDef;
use crate::proto::field::graph_def;
use crate::report::{byte_size, counted};
use crate::source::Span;
use crate::task::Task;
use crate::tensor::Shape;

/// What a frozen graph computes.
#[derive(Debug, Clone, Copy)]
pub enum Fetches<'a> {
    /// A signature, whose aliases become the names of the inputs and outputs.
    Signature(&'a SignatureDef),
    /// Top-level nodes, which keep their names.
    Nodes {
        /// The nodes.
        outputs: &'a [Port],
        /// Tensors that become Placeholders of these shapes.
        inputs: &'a [(Port, Shape)],
    },
}

struct Freezer<'g> {
    model: &'g Model,
    task: &'g Task,
    budget: Budget,
    /// The nodes that loading feeds the path of an asset.
    assets: HashMap<NodeId, Asset>,
    set_on_load: HashSet<NodeId>,
    filled_tables: HashSet<NodeId>,
    remade: HashMap<(BodyId, Vec<Option<Frozen>>), functions::FrozenFunction>,
    function_names: Names,
    nesting: usize,
    library: Vec<Span>,
    /// The nodes that are written as they were, so that any functions they name must be too.
    untouched: Vec<Node<'g>>,
    variables: usize,
    /// All that cannot be frozen.
    obstacles: Vec<String>,
}

impl<'g> Freezer<'g> {
    fn new(model: &'g Model, task: &'g Task) -> Self {
        let mut function_names = Names::default();
        model
            .graph
            .functions()
            .filter_map(|body| body.name())
            .for_each(|name| drop(function_names.unique(name)));
        Self {
            model,
            task,
            budget: Budget::for_graph(&model.graph),
            assets: model.assets().into_iter().filter_map(|asset| Some((asset.node?, asset))).collect(),
            set_on_load: HashSet::default(),
            filled_tables: HashSet::default(),
            remade: HashMap::default(),
            function_names,
            nesting: 0,
            library: Vec::new(),
            untouched: Vec::new(),
            variables: 0,
            obstacles: Vec::new(),
        }
    }

    /// Freezes what `roots` need, and gives the items that are left of it.
    fn freeze_body(
        &mut self,
        flat: &mut Flat<'g>,
        roots: &[Edge],
        marks: &mut FrozenEdges,
    ) -> Result<Vec<usize>> {
        let order = flat.needed(roots, &mut self.budget, self.task)?;
        self.freeze_items(flat, &order, marks)?;
        let order = flat.needed(roots, &mut self.budget, self.task)?;
        flat.drop_idle_waits(&order);
        let order = flat.needed(roots, &mut self.budget, self.task)?;
        let items = order.iter().map(|&index| &flat.items[index]);
        self.untouched.extend(items.filter(|item| item.def.is_none()).filter_map(|item| item.source));
        Ok(order)
    }
}

/// An input or an output of the frozen graph.
struct Endpoint {
    alias: String,
    item: usize,
}

fn resolve<'g>(graph: &'g Graph, tensor: &SignatureTensor) -> Result<(Node<'g>, Port)> {
    let (node, slot) = graph.find_tensor(&tensor.tensor).ok_or_else(|| {
        let SignatureTensor { alias, tensor, .. } = tensor;
        EditError::Refused(format!(
            "cannot freeze: the signature's '{alias}' is '{tensor}', which does not exist"
        ))
    })?;
    let port = Port::new(node.id(), slot.unwrap_or(0));
    Ok((top_level(graph, port)?.0, port))
}

/// The nearest name to an alias that a node may have.
fn node_name(alias: &str) -> String {
    let name = alias.replace(|c: char| !c.is_ascii_alphanumeric() && !"._/-".contains(c), "_");
    if is_node_name(&name) { name } else { format!("x{name}") }
}

/// Gives each input a Placeholder named after its alias.
fn feed(
    flat: &mut Flat,
    graph: &Graph,
    inputs: &[SignatureTensor],
    outputs: &[Port],
) -> Result<(Vec<Endpoint>, HashMap<Edge, Edge>)> {
    let mut endpoints = Vec::new();
    let mut fed = HashMap::<Edge, Edge>::default();
    let mut cuts = Vec::new();
    for input in inputs {
        let (node, port) = resolve(graph, input)?;
        cuts.push(port);
        let edge = flat.edge(port);
        let name = node_name(&input.alias);
        let stand_in = fed.entry(edge).or_insert_with(|| {
            if node.op().starts_with("Placeholder") {
                flat.items[edge.node].name = name;
                return edge;
            }
            let dtype = graph.dtype(port).unwrap_or(input.dtype);
            Edge::first_of(flat.add(name, placeholder(dtype, &input.shape), Vec::new()))
        });
        endpoints.push(Endpoint { alias: input.alias.clone(), item: stand_in.node });
    }
    let still_runs = still_needed(graph, outputs, &cuts);
    for edge in flat.items.iter_mut().flat_map(|item| &mut item.inputs) {
        match fed.get(&Edge { slot: edge.slot.or(Some(0)), ..*edge }) {
            Some(&stand_in) if edge.slot.is_some() => *edge = stand_in,
            Some(stand_in) if !still_runs[edge.node] => edge.node = stand_in.node,
            _ => {}
        }
    }
    Ok((endpoints, fed))
}

/// The inputs of a signature, and then its outputs.
fn endpoints(flat: &mut Flat, graph: &Graph, signature: &SignatureDef) -> Result<[Vec<Endpoint>; 2]> {
    let results = signature_tensors(&signature.outputs);
    let found: Vec<_> = results.iter().map(|output| resolve(graph, output)).collect::<Result<_>>()?;
    let ports: Vec<_> = found.iter().map(|found| found.1).collect();
    let (inputs, fed) = feed(flat, graph, &signature_tensors(&signature.inputs), &ports)?;
    let mut outputs = Vec::new();
    for (output, (node, port)) in results.into_iter().zip(found) {
        let edge = *fed.get(&flat.edge(port)).unwrap_or(&flat.edge(port));
        let name = node_name(&output.alias);
        let item = if flat.items[edge.node].name == name && edge.slot == Some(0) {
            edge.node
        } else if node.output_count() == Some(0) {
            flat.add(name, passing_on(&[]), vec![Edge::control(edge.node)])
        } else {
            flat.add(name, passing_on(&[graph.dtype(port).unwrap_or(output.dtype)]), vec![edge])
        };
        outputs.push(Endpoint { alias: output.alias, item });
    }
    Ok([inputs, outputs])
}

fn describe(flat: &Flat, side: &str, endpoints: &[Endpoint]) -> Option<String> {
    let spell = |endpoint: &Endpoint| match &flat.items[endpoint.item].name {
        name if *name == endpoint.alias => name.clone(),
        name => format!("{name} (for '{}')", endpoint.alias),
    };
    let names: Vec<_> = endpoints.iter().map(spell).collect();
    (!names.is_empty()).then(|| format!("{side}: {}", names.join(", ")))
}

/// One GraphDef that computes `fetches`, with calls inlined and variables turned into constants.
pub fn freeze(model: &Arc<Model>, fetches: Fetches, task: &Task) -> Result<Edit> {
    let (model, mut notes) = editable(model, task)?;
    let graph = &model.graph;
    let mut freezer = Freezer::new(&model, task);
    task.begin("freezing", 0);
    let mut flat = Flat::new(graph.top(), &mut freezer.budget)?;
    let is_cut = matches!(&fetches, Fetches::Nodes { inputs, .. } if !inputs.is_empty());
    let [mut inputs, outputs] = match fetches {
        Fetches::Signature(signature) => endpoints(&mut flat, graph, signature)?,
        Fetches::Nodes { outputs, inputs } => {
            let cut = |(port, shape): &(Port, Shape)| {
                let (node, slot, dtype) = cut_point(graph, *port)?;
                let tensor = format!("{}:{slot}", node.name());
                let alias = if slot == 0 { node.name().into() } else { tensor.clone() };
                Ok(SignatureTensor { alias, tensor, dtype, shape: shape.clone() })
            };
            let (inputs, fed) =
                feed(&mut flat, graph, &inputs.iter().map(cut).collect::<Result<Vec<_>>>()?, outputs)?;
            let endpoint = |&port| {
                let node = top_level(graph, port)?.0;
                let edge = flat.edge(port);
                Ok(Endpoint { alias: node.name().into(), item: fed.get(&edge).unwrap_or(&edge).node })
            };
            [inputs, outputs.iter().map(endpoint).collect::<Result<_>>()?]
        }
    };
    let ends: Vec<_> = inputs.iter().chain(&outputs).map(|endpoint| endpoint.item).collect();
    let roots: Vec<_> = ends.iter().copied().map(Edge::control).collect();
    let mut served = flat.needed(&roots, &mut freezer.budget, task)?;
    if flat.drop_idle_seed_updates(&served, &ends) {
        served = flat.needed(&roots, &mut freezer.budget, task)?;
    }
    freezer.tie_in_loading(&mut flat, &served)?;
    let order = freezer.freeze_body(&mut flat, &roots, &mut FrozenEdges::default())?;
    let library = freezer.finish_library();
    if !freezer.obstacles.is_empty() {
        freezer.obstacles.dedup();
        let list = listed(freezer.obstacles.into_iter());
        return Err(EditError::Refused(format!("cannot freeze {}:{list}", model.path.display())));
    }
    let values = order.iter().filter_map(|&index| flat.items[index].value.as_ref()?.bytes());
    if let size @ LARGEST_MESSAGE.. = values.fold(0, u64::saturating_add) {
        let size = byte_size(size);
        return Err(EditError::Refused(format!(
            "the variables have {size}, and a GraphDef holds at most 2 GiB"
        )));
    }

    flat.settle_names(&ends, &order);
    let mut out = Splice::new(graph.bytes());
    flat.emit(&order, false, &mut out, task)?;
    if !library.is_empty() {
        out.put(graph_def::LIBRARY, library)?;
    }
    // The versions, and any fields that we do not know. The traces are of nodes that have moved.
    let rest = map_fields(graph.bytes(), &mut |number, _| {
        Ok(if matches!(number, graph_def::NODE | graph_def::LIBRARY | graph_def::DEBUG_INFO) {
            Step::Drop
        } else {
            Step::Keep
        })
    })?;
    let frozen = container::bare(&model, Span::concat([out.finish()?, rest]))?;

    let declared: HashSet<_> = inputs.iter().map(|input| input.item).collect();
    let others =
        order.iter().filter(|&index| flat.items[*index].op() == "Placeholder" && !declared.contains(index));
    inputs.extend(others.map(|&item| Endpoint { alias: flat.items[item].name.clone(), item }));
    notes.extend(
        [describe(&flat, "Inputs", &inputs), describe(&flat, "Outputs", &outputs)].into_iter().flatten(),
    );
    let tables = match freezer.filled_tables.len() {
        0 => String::new(),
        count => format!(" and {}", counted(count, "lookup table")),
    };
    let variables = counted(freezer.variables, "variable");
    let nodes = counted(order.len(), "node");
    let summary = format!("Froze {variables}{tables} into a graph of {nodes}");
    if is_cut {
        check_branches(graph, &frozen.graph)?;
    }
    Ok(Edit { model: guard::no_worse(&model, frozen, guard::NodeMatching::Unrelated, task)?, summary, notes })
}
