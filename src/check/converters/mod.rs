//! What keeps a model from converting: each node that a signature needs, held to the converter's answers.

mod constants;
mod cut;
mod ends;
mod gelu;
mod lite;
mod needed;
mod trials;
mod xla;

use std::cell::RefCell;

use foldhash::HashMap;

use constants::Constants;
pub(super) use cut::Cut;
pub(crate) use ends::Ends;
use gelu::Gelu;
use needed::Needed;
pub(crate) use trials::Reason;
use trials::{Refusal, Suspicions};

use crate::catalog::{Answer, Converter, DTYPE_ATTR, Recipe};
use crate::format::Model;
use crate::graph::{Node, NodeId, Port};
use crate::infer::Inference;

/// A node that a converter refuses, or was never asked about.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct RefusedNode {
    pub node: NodeId,
    pub reason: Reason,
    /// Whether the converter's option gets past it.
    pub has_option: bool,
    /// The op that the converter makes of it, and then refuses.
    pub lowered_to: Option<&'static str>,
    /// What `adapt` would put in its place.
    pub recipe: Option<std::rc::Rc<Recipe>>,
}

impl RefusedNode {
    /// Whether the converter is known to refuse it.
    pub fn is_certain(&self) -> bool {
        !matches!(self.reason, Reason::Untried(_))
    }
}

/// Why the converters do not take this kind of file, if they do not.
pub(crate) fn why_not_converted(model: &Model) -> Option<String> {
    let format = model.format;
    if !format.has_graph || !format.is_for_tensorflow || model.from_runtime {
        Some(format!("Converters are judged on a SavedModel or a frozen graph, and this is a {format}"))
    } else if format.is_servable && model.signatures().next().is_none() {
        Some("A SavedModel is converted by its signatures, and this one has none".into())
    } else {
        None
    }
}

/// One converter's view of a model.
pub(crate) struct Conversion<'m> {
    converter: Converter,
    shapes: &'m Inference,
    outputs: Vec<Port>,
    needed: Needed<'m>,
    constants: RefCell<Constants>,
}

impl<'m> Conversion<'m> {
    /// Works out what the converter would look at.
    pub fn new(shapes: &'m Inference, converter: Converter) -> Self {
        let ends = Ends::new(shapes.model(), converter);
        let needed = Needed::new(shapes, converter, &ends);
        Self { converter, shapes, outputs: ends.outputs, needed, constants: RefCell::default() }
    }

    /// Every node that is refused, or that the converter was never tried on.
    pub fn blockers(&self) -> Vec<RefusedNode> {
        let mut suspicions = Suspicions::new(self.shapes.model(), self.converter);
        let mut recipes = HashMap::default();
        let mut blockers = Vec::new();
        for node in self.needed.nodes() {
            let refusals = suspicions.of(node.kind(), self.needed.is_fed(node.id()));
            let Some(refusal) = refusals.iter().find(|refusal| self.meets(node, refusal)) else { continue };
            let gelu = gelu::recognize(self.shapes, node);
            let is_fused = self.converter == Converter::Tflite && gelu == Some(Gelu::Fusable);
            if is_fused || (refusal.reason != Reason::NotFrozen && self.is_folded(node)) {
                continue;
            }
            let find = || {
                let can_help = matches!(refusal.reason, Reason::Op | Reason::DType(..) | Reason::Open(..));
                let dtype = node.attrs().dtype(DTYPE_ATTR).ok();
                let dtype = dtype.filter(|_| can_help && node.output_count() == Some(1))?;
                // Runtimes know a GELU by its short form, and its tail does not matter.
                Recipe::find(self.converter, node.op(), dtype, gelu.is_some()).map(Into::into)
            };
            blockers.push(RefusedNode {
                node: node.id(),
                reason: refusal.reason.clone(),
                has_option: refusal.answer == Answer::WithOption,
                lowered_to: refusal.lowered_to,
                recipe: recipes.entry((node.kind().id(), gelu.is_some())).or_insert_with(find).clone(),
            });
        }
        blockers.extend(self.refused_outputs());
        blockers
    }

    /// XLA passes out only the dtypes that it passes in.
    fn refused_outputs(&self) -> impl Iterator<Item = RefusedNode> {
        let graph = &self.shapes.model().graph;
        self.outputs.iter().filter_map(|&port| {
            let dtype = graph.dtype(port).filter(|&dtype| !trials::passes(self.converter, dtype))?;
            let reason = Reason::Output(dtype);
            Some(RefusedNode {
                node: port.source()?,
                reason,
                has_option: false,
                lowered_to: None,
                recipe: None,
            })
        })
    }

    /// Whether the converter works a node out, and then has no more use for its op.
    fn is_folded(&self, node: Node) -> bool {
        self.converter.folds_constants() && self.is_constant(node.id(), 0)
    }

    fn is_constant(&self, node: NodeId, slot: usize) -> bool {
        self.constants.borrow_mut().holds(self, (node, slot))
    }

    /// Whether a refusal of some nodes of a kind is one of this node.
    fn meets(&self, node: Node, refusal: &Refusal) -> bool {
        let shape = |port| self.shapes.shape(port);
        match refusal.reason {
            Reason::Rank(rank) => node
                .data_inputs()
                .next()
                .and_then(|port| shape(port).rank())
                .map(|own| own + if self.converter == Converter::Tflite { lite::new_axes(node) } else { 0 })
                .is_some_and(|own| own == rank || (rank == trials::HIGHEST_RANK && own > rank)),
            Reason::Fed(input) => node.inputs_named(input).iter().any(|port| {
                port.source().zip(port.slot()).is_some_and(|(id, slot)| !self.is_constant(id, slot))
            }),
            Reason::Open(dims, input) => node.inputs_named(input).iter().any(|&port| {
                trials::is_open(&shape(port), dims)
                    || (self.converter == Converter::Tflite && lite::loses_dims(self.shapes, port, dims))
            }),
            Reason::LoopShape | Reason::BranchRanks => xla::varies_shape(self.shapes, node),
            Reason::ListShape => !lite::knows_items(self.shapes, node),
            Reason::Broadcast(input) => {
                let first = node.data_inputs().next().map(shape);
                node.inputs_named(input)
                    .iter()
                    .any(|&port| first.as_ref().is_some_and(|first| first.merge(&shape(port)).is_none()))
            }
            _ => !refusal
                .unless
                .iter()
                .any(|tests| tests.iter().all(|&test| trials::has_neighbour(node, test))),
        }
    }
}

impl<'g> Node<'g> {
    /// What feeds the input arg of this name.
    fn inputs_named(self, name: &str) -> &'g [Port] {
        let find = || {
            let mut args = self.kind().signature()?.inputs.named(&self.kind().op_def()?.input_arg);
            self.inputs().get(args.find(|arg| arg.0 == name)?.1)
        };
        find().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests;
