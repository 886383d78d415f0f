//! Passes a graph through an [`Editor`], node by node.

use foldhash::HashMap;

use super::Result;
use super::splice::{Splice, Step, attr_key, map_fields};
use crate::graph::{Body, Graph, Node};
use crate::proto::field::{function_def, function_def_library, graph_def, map_entry};
use crate::proto::wire::{self, Field};
use crate::proto::{GradientDef, RegisteredGradient};
use crate::source::Span;
use crate::task::Task;

/// What becomes of a node.
pub(super) enum NodeAction {
    Keep,
    Drop,
    /// Its fields go through [`Editor::field`].
    Change,
    /// These NodeDefs come first, and then it gets the other action.
    After(Vec<Span>, Box<NodeAction>),
}

/// One edit's decisions about a graph.
pub(super) trait Editor {
    fn node(&mut self, node: Node) -> Result<NodeAction>;

    /// Whether a field of a changed node stays. What is written to `out` comes before it.
    fn field(&mut self, node: Node, field: &Field, out: &mut Vec<u8>) -> bool;

    fn keeps_function(&self, _name: &str) -> bool {
        true
    }

    /// The results of a function that now come from other tensors: each one's name, and that tensor's.
    fn new_results<'g>(&self, _function: Body<'g>) -> HashMap<&'g [u8], String> {
        HashMap::default()
    }

    fn debug_info(&mut self, _old: Span) -> Result<Step> {
        Ok(Step::Keep)
    }
}

/// The edited GraphDef.
pub(super) fn rewrite(graph: &Graph, editor: &mut dyn Editor, task: &Task) -> Result<Span> {
    let bytes = graph.bytes();
    task.begin("editing", graph.len() as u64);
    let mut splice = Splice::new(bytes);
    let mut rest = 0..bytes.len();
    let mut nodes = graph.top().nodes();
    let mut functions = graph.functions();
    while let Some(field) = splice.next(&mut rest)? {
        let body = || bytes.slice(field.body.clone());
        let step = match field.delimited() {
            graph_def::NODE => {
                node(&mut splice, &field, nodes.next(), editor, task)?;
                continue;
            }
            graph_def::LIBRARY => Step::Body(library(&body(), &mut functions, editor, task)?),
            graph_def::DEBUG_INFO => editor.debug_info(body())?,
            _ => Step::Keep,
        };
        splice.take(&field, step)?;
    }
    splice.finish()
}

/// The edited FunctionDefLibrary, whose functions are the next of `functions`.
fn library(
    old: &Span,
    functions: &mut dyn Iterator<Item = Body>,
    editor: &mut dyn Editor,
    task: &Task,
) -> Result<Span> {
    map_fields(old, &mut |number, body| {
        let owner = match number {
            function_def_library::FUNCTION => {
                match functions.next().filter(|next| editor.keeps_function(next.name().unwrap_or_default())) {
                    Some(kept) => return Ok(Step::Body(function(&body, kept, editor, task)?)),
                    None => return Ok(Step::Drop),
                }
            }
            function_def_library::GRADIENT => wire::decode::<GradientDef>(&body)?.function_name,
            function_def_library::REGISTERED_GRADIENTS => {
                wire::decode::<RegisteredGradient>(&body)?.gradient_func
            }
            _ => return Ok(Step::Keep),
        };
        Ok(if editor.keeps_function(&owner) { Step::Keep } else { Step::Drop })
    })
}

fn function(old: &Span, body: Body, editor: &mut dyn Editor, task: &Task) -> Result<Span> {
    let mut splice = Splice::new(old);
    let mut rest = 0..old.len();
    let mut nodes = body.nodes();
    let results = editor.new_results(body);
    while let Some(field) = splice.next(&mut rest)? {
        match field.delimited() {
            function_def::NODE_DEF => node(&mut splice, &field, nodes.next(), editor, task)?,
            function_def::RET if !results.is_empty() => {
                splice.take(&field, result(old.slice(field.body.clone()), &results)?)?
            }
            _ => splice.keep(field.raw())?,
        }
    }
    splice.finish()
}

/// What becomes of an entry of a function's `ret` map.
fn result(entry: Span, results: &HashMap<&[u8], String>) -> Result<Step> {
    let entry = entry.to_vec()?;
    let name = wire::last_body(&entry, map_entry::KEY).unwrap_or_default();
    let Some(tensor) = results.get(name) else { return Ok(Step::Keep) };
    let mut new = Vec::new();
    wire::put_bytes(&mut new, map_entry::KEY, name);
    wire::put_bytes(&mut new, map_entry::VALUE, tensor.as_bytes());
    Ok(Step::Body(new.into()))
}

#[inline]
fn node(
    splice: &mut Splice,
    field: &wire::Located,
    node: Option<Node>,
    editor: &mut dyn Editor,
    task: &Task,
) -> Result<()> {
    const STRIDE: usize = 1024;
    let Some(node) = node else { return splice.keep(field.raw()) };
    if node.id().index() % STRIDE == 0 {
        task.advance(STRIDE as u64)?;
    }
    let mut action = editor.node(node)?;
    loop {
        match action {
            NodeAction::Keep => return splice.keep(field.raw()),
            NodeAction::Drop => return Ok(()),
            NodeAction::Change => {
                let each = &mut |part: &Field, out: &mut Vec<u8>| editor.field(node, part, out);
                return splice.put_node(field.number, field.body.clone(), each);
            }
            NodeAction::After(added, then) => {
                added.into_iter().try_for_each(|def| splice.put(field.number, def))?;
                action = *then;
            }
        }
    }
}

/// Drops the names that are not `wanted` from a `_class` attr, and the attr itself if none is left.
/// Answers as [`Editor::field`] does, and lets any other field stay.
pub(super) fn retain_peers(field: &Field, out: &mut Vec<u8>, wanted: impl Fn(&str) -> bool) -> bool {
    if attr_key(field) != Some(b"_class") {
        return true;
    }
    let value = wire::parse::<crate::proto::AttrValue>(&wire::merged_body(field.body, map_entry::VALUE));
    let Some(mut list) = value.ok().and_then(|value| value.list().cloned()) else { return true };
    let before = list.s.len();
    list.s.retain(|entry| {
        entry.strip_prefix(b"loc:@").is_none_or(|name| wanted(&String::from_utf8_lossy(name)))
    });
    let is_same = list.s.len() == before;
    if !is_same && !list.s.is_empty() {
        super::splice::put_attr(out, "_class", &list.into());
    }
    is_same
}

/// Marks, by body index, the functions that `roots` name, all that those call, and their gradients.
pub(super) fn functions_needed<'g>(graph: &'g Graph, roots: impl Iterator<Item = Node<'g>>) -> Vec<bool> {
    let mut needed = vec![false; graph.bodies().len()];
    if needed.len() == 1 {
        return needed;
    }
    let gradients: HashMap<_, _> = graph
        .gradients()
        .iter()
        .map(|pair| (pair.function_name.as_str(), pair.gradient_func.as_str()))
        .collect();
    let mut seen = vec![false; graph.kinds().len()];
    let mut visit = |node: Node<'g>, pending: &mut Vec<&'g str>| {
        if !std::mem::replace(&mut seen[node.kind().id().index()], true) {
            // Internal attrs, which the runtime follows too, count here.
            pending.push(node.op());
            pending.extend(node.attrs().iter().flat_map(|attr| attr.1.function_names()));
        }
    };
    let mut pending = Vec::new();
    roots.for_each(|node| visit(node, &mut pending));
    while let Some(name) = pending.pop() {
        if let Some(body) = graph.function(name)
            && !std::mem::replace(&mut needed[body.id().index()], true)
        {
            pending.extend(gradients.get(name));
            body.nodes().for_each(|node| visit(node, &mut pending));
        }
    }
    needed
}
