//! Cuts out the part of a graph that some outputs need.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use prost::Message;

use super::rewrite::{Editor, NodeAction, functions_needed, retain_peers, rewrite};
use super::{Edit, EditError, Result, container, editable, guard};
use crate::catalog::{Class, Flow};
use crate::format::Model;
use crate::graph::{BodyId, Graph, Node, NodeId, Port};
use crate::names::Input;
use crate::proto::NodeDef;
use crate::proto::field::node_def;
use crate::proto::wire::{self, Field};
use crate::report::{counted, thousands};
use crate::task::Task;
use crate::tensor::{DType, Shape};

/// A Placeholder with no name yet.
pub(super) fn placeholder(dtype: DType, shape: &Shape) -> NodeDef {
    let mut def = NodeDef { op: "Placeholder".into(), ..NodeDef::default() };
    def.set_attr("dtype", dtype.base());
    def.set_attr("shape", shape);
    def
}

/// Whether a node's outputs exist only inside a loop of `Enter` and `Exit` nodes. All of a node's
/// inputs come from one frame, so following any one of them tells.
fn is_in_loop(node: Node) -> bool {
    let graph = node.graph();
    let forward =
        |node: &Node| node.sources().map(|id| graph.node(id)).find(|next| !next.is_next_iteration());
    let mut exits = 0;
    std::iter::successors(Some(node), forward).take(graph.len()).any(|node| {
        exits += match node.class() {
            Class::Flow(Flow::Exit) => 1,
            Class::Flow(Flow::Enter) => -1,
            _ => 0,
        };
        exits < 0
    })
}

/// Marks, by node index, what must still run for `outputs` once `cuts` are fed. A wait for a node
/// that has an output cut does not keep that node.
pub(super) fn still_needed(graph: &Graph, outputs: &[Port], cuts: &[Port]) -> Vec<bool> {
    let cuts: HashSet<_> = cuts.iter().collect();
    let cut_nodes: HashSet<_> = cuts.iter().map(|cut| cut.source()).collect();
    let is_cut =
        |port: Port| cut_nodes.contains(&port.source()) && (port.is_control() || cuts.contains(&port));
    let mut pending = outputs.to_vec();
    let mut needed = vec![false; graph.len()];
    while let Some(port) = pending.pop() {
        if let Some(id) = port.source().filter(|_| !is_cut(port))
            && !std::mem::replace(&mut needed[id.index()], true)
        {
            let node = graph.node(id);
            pending.extend(node.inputs());
            // TensorFlow keeps the nodes that one is colocated with. Across a cut, they would
            // bring back all that was cut off.
            if cuts.is_empty() {
                pending.extend(node.peers().filter_map(|peer| Some(Port::new(peer.1?, 0))));
            }
        }
    }
    needed
}

struct Extractor<'g> {
    graph: &'g Graph,
    kept: Vec<bool>,
    functions: Vec<bool>,
    /// The Placeholders for each node that has outputs cut, with their slots.
    cuts: HashMap<NodeId, Vec<(usize, NodeDef)>>,
}

impl Extractor<'_> {
    /// The Placeholder that takes the place of an edge's source. One that waited for a node which
    /// is now cut off waits for its Placeholder.
    fn stand_in(&self, source: NodeId, slot: Option<usize>) -> Option<&NodeDef> {
        let cuts = self.cuts.get(&source).filter(|_| slot.is_some() || !self.kept[source.index()])?;
        cuts.iter().find(|cut| slot.is_none_or(|slot| slot == cut.0)).map(|cut| &cut.1)
    }

    fn stays(&self, peer: Option<NodeId>) -> bool {
        peer.is_none_or(|peer| self.kept[peer.index()])
    }

    /// The cuts that `outputs` or the kept nodes use.
    fn reached(&self, outputs: &[Port]) -> HashSet<(NodeId, usize)> {
        let kept = self.graph.top().nodes().filter(|node| self.kept[node.id().index()]);
        let cut = |port: &Port| {
            let id = port.source().filter(|&id| self.stand_in(id, port.slot()).is_some())?;
            Some((id, port.slot().unwrap_or(self.cuts[&id][0].0)))
        };
        outputs.iter().chain(kept.flat_map(Node::inputs)).filter_map(cut).collect()
    }
}

impl Editor for Extractor<'_> {
    fn node(&mut self, node: Node) -> Result<NodeAction> {
        if !self.graph.top().ids().contains(&node.id().index()) {
            return Ok(NodeAction::Keep);
        }
        let is_touched = || {
            node.sources().any(|id| self.cuts.contains_key(&id))
                || node.peers().any(|peer| !self.stays(peer.1))
        };
        let action = match self.kept[node.id().index()] {
            false => NodeAction::Drop,
            true if !self.cuts.is_empty() && is_touched() => NodeAction::Change,
            true => NodeAction::Keep,
        };
        Ok(match self.cuts.get(&node.id()) {
            Some(cuts) => NodeAction::After(
                cuts.iter().map(|cut| cut.1.encode_to_vec().into()).collect(),
                action.into(),
            ),
            None => action,
        })
    }

    fn field(&mut self, _: Node, field: &Field, out: &mut Vec<u8>) -> bool {
        let find = |name: &str| self.graph.top().find(name).map(Node::id);
        if field.delimited() != node_def::INPUT {
            return retain_peers(field, out, |name| self.stays(find(name)));
        }
        let input = Input::parse(str::from_utf8(field.body).unwrap_or_default());
        let (caret, slot) = match input {
            Input::Control(_) => ("^", None),
            Input::Data(tensor) => ("", Some(tensor.output_slot() as usize)),
        };
        let stand_in = find(input.node()).and_then(|id| self.stand_in(id, slot));
        let moved = stand_in.filter(|def| def.name != input.node());
        moved
            .inspect(|def| wire::put_bytes(out, node_def::INPUT, format!("{caret}{}", def.name).as_bytes()))
            .is_none()
    }

    fn keeps_function(&self, name: &str) -> bool {
        self.graph.function(name).is_some_and(|body| self.functions[body.id().index()])
    }
}

pub(super) fn top_level(graph: &Graph, port: Port) -> Result<(Node<'_>, usize)> {
    match port.source().map(|id| graph.node(id)) {
        Some(node) if node.body().id() == BodyId::TOP => Ok((node, port.slot().unwrap_or(0))),
        _ => Err(EditError::Refused(format!(
            "'{}' is inside a function; `freeze` inlines calls, and then it can be cut out",
            graph.port_name(port).unwrap_or_default()
        ))),
    }
}

fn refuse(node: Node, slot: usize, why: &str) -> EditError {
    EditError::Refused(format!("cannot cut at '{}:{slot}': {why}", node.name()))
}

/// The node, slot and dtype of a tensor that a Placeholder can stand for.
pub(super) fn cut_point(graph: &Graph, port: Port) -> Result<(Node<'_>, usize, DType)> {
    let (node, slot) = top_level(graph, port)?;
    match graph.dtype(port) {
        None => Err(refuse(node, slot, "it has no known dtype")),
        Some(_) if is_in_loop(node) => {
            Err(refuse(node, slot, "it is inside a loop, where nothing can be fed"))
        }
        Some(dtype) => Ok((node, slot, dtype)),
    }
}

/// The `Merge` nodes of a conditional that have an input which no `Switch` can turn off.
fn undecided_merges(graph: &Graph) -> impl Iterator<Item = Node<'_>> {
    let switches = graph.top().nodes().filter(|node| node.class() == Class::Flow(Flow::Switch));
    let mut pending = Vec::from_iter(switches);
    let mut is_switched = vec![false; graph.len()];
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut is_switched[node.id().index()], true) {
            pending.extend(node.consumers().iter().map(|edge| graph.node(edge.node)));
        }
    }
    graph.top().nodes().filter(move |node| {
        node.is_merge()
            && !node.sources().any(|id| graph.node(id).is_next_iteration())
            && node.sources().any(|id| !is_switched[id.index()])
    })
}

/// Fails if a cut made a branch run whatever its condition is. TensorFlow would load the result,
/// and its `Merge` would pass on whichever branch finishes first.
pub(super) fn check_branches(whole: &Graph, part: &Graph) -> Result<()> {
    let before: HashSet<_> = undecided_merges(whole).map(Node::name).collect();
    match undecided_merges(part).find(|merge| !before.contains(merge.name())) {
        None => Ok(()),
        Some(merge) => Err(EditError::Refused(format!(
            "cannot cut inside a branch: '{}' would take it whatever the condition is; cut there, or before the branch",
            merge.name()
        ))),
    }
}

/// A GraphDef of what `outputs` need, with the functions that it calls. Each of `inputs` becomes a
/// Placeholder of the given shape.
pub fn extract(model: &Arc<Model>, outputs: &[Port], inputs: &[(Port, Shape)], task: &Task) -> Result<Edit> {
    let (model, mut notes) = editable(model, task)?;
    let graph = &model.graph;
    outputs.iter().try_for_each(|&port| top_level(graph, port).map(drop))?;
    let kept = still_needed(graph, outputs, &inputs.iter().map(|input| input.0).collect::<Vec<_>>());
    let mut extractor = Extractor { graph, kept, functions: Vec::new(), cuts: HashMap::default() };
    for (port, shape) in inputs {
        let (node, slot, dtype) = cut_point(graph, *port)?;
        if extractor.stand_in(node.id(), Some(slot)).is_none() {
            extractor.cuts.entry(node.id()).or_default().push((slot, placeholder(dtype, shape)));
        }
    }
    let reached = if inputs.is_empty() { HashSet::default() } else { extractor.reached(outputs) };
    let mut made = Vec::new();
    for (port, shape) in inputs {
        let (node, slot) = top_level(graph, *port)?;
        if !reached.contains(&(node.id(), slot)) {
            return Err(refuse(node, slot, "the outputs do not depend on it"));
        }
        let mut name = node.name().to_owned();
        if slot > 0 || extractor.kept[node.id().index()] {
            name += &format!("_{slot}");
            while graph.top().find(&name).is_some() || made.contains(&name) {
                name.push('_');
            }
        }
        let mut cuts = extractor.cuts.get_mut(&node.id()).into_iter().flatten();
        if let Some((_, def)) = cuts.find(|cut| cut.0 == slot && cut.1.name.is_empty()) {
            let dtype = graph.dtype(*port).unwrap_or_default().base();
            notes.push(format!("Feed '{name}', a Placeholder of {dtype} {shape}."));
            def.name.clone_from(&name);
            made.push(name);
        }
    }
    let kept = || graph.top().nodes().filter(|node| extractor.kept[node.id().index()]);
    let replaced = extractor.cuts.keys().filter(|id| !extractor.kept[id.index()]).count();
    let count = kept().count() + replaced;
    let functions = functions_needed(graph, kept());
    let valued = match model.variables() {
        [] => 0,
        _ => kept().filter(|node| model.variable_value(node.id()).is_some()).count(),
    };
    if valued > 0 {
        let variables = counted(valued, "variable");
        notes.push(format!(
            "A GraphDef does not hold the values of its {variables}; `freeze --outputs` does."
        ));
    }
    let mut summary = format!("Kept {} of {}", thousands(count), counted(graph.top().nodes().len(), "node"));
    if graph.functions().len() > 0 {
        let called = thousands(functions.iter().filter(|&&needed| needed).count());
        summary += &format!(" and {called} of {}", counted(graph.functions().len(), "function"));
    }
    extractor.functions = functions;
    let part = container::bare(&model, rewrite(graph, &mut extractor, task)?)?;
    if !inputs.is_empty() {
        check_branches(graph, &part.graph)?;
    }
    let model = guard::no_worse(&model, part, guard::NodeMatching::SameNames, task)?;
    Ok(Edit { model, summary, notes })
}
