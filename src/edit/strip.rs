//! Takes out of a graph what it runs as well without.

use std::sync::Arc;

use super::rewrite::{Editor, NodeAction, retain_peers, rewrite};
use super::splice::{Step, attr_key};
use super::{Edit, Result, container, editable, guard};
use crate::format::Model;
use crate::graph::{Body, BodyId, Kind, Node, Origin};
use crate::names::{Input, is_copy_node, is_debug_node};
use crate::proto::AttrValue;
use crate::proto::field::{map_entry, meta_graph_def, node_def};
use crate::proto::wire::{self, Field};
use crate::report::counted;
use crate::schema::same_value;
use crate::source::Span;
use crate::task::Task;

/// What to take out.
#[derive(Debug, Clone, Copy, Default)]
pub struct Stripping {
    /// Attrs that have their default value, which an older release may not know.
    pub defaults: bool,
    /// The devices that nodes ask for.
    pub devices: bool,
    /// tfdbg's copy and debug nodes.
    pub debug: bool,
    /// Colocation with top-level nodes that do not exist.
    pub colocation: bool,
    /// The `_output_shapes` attrs.
    pub shapes: bool,
}

const SHAPES: &str = "_output_shapes";

/// What goes from every node of one kind.
struct Removals {
    attrs: Vec<Box<[u8]>>,
    device: bool,
}

#[derive(Default)]
struct Counts {
    defaults: usize,
    devices: usize,
    debug: usize,
    colocation: usize,
    shapes: usize,
}

struct Stripper {
    what: Stripping,
    by_kind: Vec<Option<Removals>>,
    counts: Counts,
}

fn is_tfdbg(name: &str) -> bool {
    is_copy_node(name) || is_debug_node(name)
}

/// The input that the graph had before tfdbg put its nodes in; `None` if it had none.
fn unwatched(top: Body, input: &str) -> Option<String> {
    let mut input = input.to_owned();
    // A debug node reads a copy, which reads the watched tensor.
    for _ in 0..2 {
        let parsed = Input::parse(&input);
        let Some(node) = top.find(parsed.node()).filter(|node| is_tfdbg(node.name())) else { break };
        input = match parsed {
            Input::Control(name) if is_debug_node(name) => return None,
            Input::Control(_) => format!("^{}", node.input_node(0)?.name()),
            Input::Data(_) => node.input_text(0),
        };
    }
    Some(input)
}

fn removals(what: Stripping, kind: Kind) -> Removals {
    let defaults = kind.op_def().filter(|_| what.defaults && !matches!(kind.origin(), Origin::Function(_)));
    let entries =
        || wire::fields(kind.bytes()).flatten().filter_map(|field| Some((attr_key(&field)?, field.body)));
    // Decoding the whole kind, and keeping it, would cost far more where few nodes share one.
    let is_default = |key: &[u8]| {
        let default =
            defaults?.attr.iter().find(|attr| attr.name.as_bytes() == key)?.default_value.as_ref()?;
        let (_, entry) = entries().filter(|entry| entry.0 == key).last()?;
        let own = wire::parse::<AttrValue>(&wire::merged_body(entry, map_entry::VALUE)).ok()?;
        Some(same_value(&own, default))
    };
    let goes =
        |key: &&[u8]| if *key == SHAPES.as_bytes() { what.shapes } else { is_default(key) == Some(true) };
    Removals {
        attrs: entries().map(|entry| entry.0).filter(goes).map(Into::into).collect(),
        device: what.devices && !kind.device().is_empty(),
    }
}

impl Editor for Stripper {
    fn node(&mut self, node: Node) -> Result<NodeAction> {
        let what = self.what;
        let graph = node.graph();
        let is_top = graph.top().ids().contains(&node.id().index());
        if what.debug && is_top && is_tfdbg(node.name()) {
            self.counts.debug += 1;
            return Ok(NodeAction::Drop);
        }
        let removals =
            self.by_kind[node.kind().id().index()].get_or_insert_with(|| removals(what, node.kind()));
        // In a function, colocation may name a node of the caller's.
        let stale = match what.colocation && is_top {
            true => node.peers().filter(|peer| peer.1.is_none()).count(),
            false => 0,
        };
        self.counts.colocation += stale;
        let is_watched = what.debug && is_top && node.sources().any(|id| is_tfdbg(graph.node(id).name()));
        let changes = removals.device || !removals.attrs.is_empty() || stale > 0 || is_watched;
        Ok(if changes { NodeAction::Change } else { NodeAction::Keep })
    }

    fn field(&mut self, node: Node, field: &Field, out: &mut Vec<u8>) -> bool {
        let Some(removals) = &self.by_kind[node.kind().id().index()] else { return true };
        let top = node.graph().top();
        let is_top = || node.body().id() == BodyId::TOP;
        let count = match (field.delimited(), attr_key(field)) {
            (node_def::DEVICE, _) if removals.device => &mut self.counts.devices,
            (_, Some(key)) if removals.attrs.iter().any(|attr| **attr == *key) => {
                match key == SHAPES.as_bytes() {
                    true => &mut self.counts.shapes,
                    false => &mut self.counts.defaults,
                }
            }
            (node_def::INPUT, _) if self.what.debug && is_top() => {
                let Ok(input) = str::from_utf8(field.body) else { return true };
                unwatched(top, input)
                    .inspect(|input| wire::put_bytes(out, node_def::INPUT, input.as_bytes()));
                return false;
            }
            (_, Some(b"_class"))
                if self.what.colocation && is_top() && node.peers().any(|peer| peer.1.is_none()) =>
            {
                return retain_peers(field, out, |name| top.find(name).is_some());
            }
            _ => return true,
        };
        *count += 1;
        false
    }
}

/// Strips a model's graph and its functions.
pub fn strip(model: &Arc<Model>, what: Stripping, task: &Task) -> Result<Edit> {
    let (model, notes) = editable(model, task)?;
    let by_kind = model.graph.kinds().map(|_| None).collect();
    let mut stripper = Stripper { what, by_kind, counts: Counts::default() };
    let graph = rewrite(&model.graph, &mut stripper, task)?;
    let is_marked = model.meta.as_ref().is_some_and(|meta| meta.info.stripped_default_attrs);
    let in_meta = &|number, info: Span| {
        // The key of a bool field, and true.
        let mark = || {
            Step::Body(Span::concat([
                info,
                vec![(meta_graph_def::meta_info_def::STRIPPED_DEFAULT_ATTRS << 3) as u8, 1].into(),
            ]))
        };
        Ok(if number == meta_graph_def::META_INFO_DEF && what.defaults && !is_marked {
            mark()
        } else {
            Step::Keep
        })
    };
    let Counts { defaults, devices, debug, colocation, shapes } = stripper.counts;
    let parts = [
        (what.defaults, defaults, "default-valued attr"),
        (what.devices, devices, "device"),
        (what.debug, debug, "tfdbg node"),
        (what.colocation, colocation, "stale colocation"),
        (what.shapes, shapes, "stored shape list"),
    ];
    let parts: Vec<_> = parts.into_iter().filter(|part| part.0).map(|part| counted(part.1, part.2)).collect();
    Ok(Edit {
        model: guard::no_worse(
            &model,
            container::with_graph(&model, graph, in_meta)?,
            guard::NodeMatching::SameNames,
            task,
        )?,
        summary: format!("Removed {}", parts.join(", ")),
        notes,
    })
}
