//! What a layer does, as a short list of typed parts.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use smallvec::SmallVec;

use super::grouping::{Census, applies_weights};
use super::steps::{StepId, Steps, Value};
use crate::catalog::{
    Category, Cell, Class, ConvolutionKind, DILATION_ATTRS, Flow, Operator, STRIDE_ATTRS, lite, words,
};
use crate::cost::Trips;
use crate::graph::{Node, OpId};

/// A layer with no weights and more parts than this is told by its size and its rarest ops.
const MOST_PARTS: usize = 5;

/// One thing that a layer does. A size of 0 is unknown.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Part {
    Convolution {
        kind: ConvolutionKind,
        kernel: [u32; 3],
        stride: u32,
        is_dilated: bool,
    },
    Dense {
        units: u64,
    },
    Embedding {
        rows: u64,
        width: u64,
    },
    Attention {
        heads: u64,
    },
    Recurrent {
        cell: Cell,
        units: u64,
        loops: u32,
        is_bidirectional: bool,
    },
    /// A product of two activations.
    Product,
    /// The end of a loop.
    Loop(Trips),
    Norm {
        is_layer_norm: bool,
    },
    Pool {
        op: OpId,
        stride: u32,
    },
    GlobalPool,
    /// An activation function that is made of several ops.
    Activation(&'static str),
    Dropout,
    /// Any other op, under its own name.
    Op {
        op: OpId,
        category: Category,
    },
    /// An op that joins activations from different layers.
    Join {
        op: OpId,
        class: Class,
        category: Category,
    },
    /// Too many ops to list.
    Many(u32),
    /// An activation that an op has fused into itself, or what an aside is.
    Text(Box<str>),
}

impl Part {
    /// Whether it is the kind of part that a layer is named for.
    pub fn is_main(&self) -> bool {
        matches!(
            self,
            Self::Convolution { .. }
                | Self::Dense { .. }
                | Self::Embedding { .. }
                | Self::Attention { .. }
                | Self::Recurrent { .. }
        )
    }

    /// Whether it only finishes what comes before it.
    pub fn is_finish(&self) -> bool {
        match self {
            Self::Op { category, .. } => {
                matches!(category, Category::Activation | Category::Bias | Category::Layout)
            }
            other => matches!(other, Self::Norm { .. } | Self::Activation(_) | Self::Dropout),
        }
    }

    pub fn shrinks(&self) -> bool {
        match self {
            Self::Convolution { kind, stride, .. } => *stride > 1 && *kind != ConvolutionKind::Transposed,
            other => matches!(other, Self::Pool { stride: 2.., .. }),
        }
    }

    pub fn enlarges(&self) -> bool {
        matches!(
            self,
            Self::Convolution { kind: ConvolutionKind::Transposed, .. }
                | Self::Op { category: Category::Resize, .. }
        )
    }
}

pub(super) fn size_at(shape: &crate::tensor::Shape, from_end: usize) -> u64 {
    let dim = shape.dims().and_then(|dims| dims.iter().rev().nth(from_end)).and_then(|dim| dim.known());
    dim.unwrap_or(0).unsigned_abs()
}

/// The activation that an op applies to its own result. A recurrent op's is inside its cell.
fn fused_ops(node: Node<'_>) -> impl Iterator<Item = &str> {
    let attrs = node.attrs();
    let after_bias = attrs.list("fused_ops").into_iter().flat_map(|list| list.s.iter().skip(1).take(2));
    let own = attrs
        .str(lite::ACTIVATION_ATTR)
        .ok()
        .filter(|&own| own != "NONE" && node.category() != Category::Recurrent);
    after_bias.filter_map(|op| str::from_utf8(op).ok()).chain(own)
}

/// What holds of a layer as a whole, and so need not be said of each of its steps.
#[derive(Clone, Copy)]
struct Whole {
    is_norm: bool,
    /// Whether several layers feed it.
    has_join: bool,
    activation: Option<&'static str>,
}

/// The steps of one layer.
pub(super) struct Reader<'s, 'a> {
    pub steps: &'s Steps<'a>,
    pub members: &'s [StepId],
    pub census: Census,
    pub layer_of: &'s [u32],
}

impl Reader<'_, '_> {
    fn has(&self, operator: Operator) -> bool {
        self.members.iter().any(|&step| self.steps.node(step).class() == Class::Operator(operator))
    }

    /// Whether it normalises with plain arithmetic.
    pub fn has_unfused_norm(&self) -> bool {
        self.members
            .iter()
            .any(|&step| self.steps.get(step).has.inverse_root || self.borrows_batch_norm(step))
    }

    /// Whether a step is the fused op as a layer norm uses it: on a reshaped input, with its statistics unread.
    fn borrows_batch_norm(&self, step: StepId) -> bool {
        let node = self.steps.node(step);
        node.category() == Category::Normalization
            && node.attrs().bool("is_training") == Ok(true)
            && node.consumers().iter().all(|&edge| node.graph().port_of(edge).slot() != Some(1))
            && self.steps.activations_into(step).any(|input| {
                self.steps.node(input.step).class() == Class::Operator(Operator::Reshape)
                    && self.layer_of[input.step as usize] == self.layer_of[step as usize]
            })
    }

    fn scales_by_root(&self, step: StepId) -> bool {
        self.steps.activations_into(step).any(|input| self.steps.get(input.step).has.inverse_root)
    }

    fn largest(&self, step: StepId, names: &[&str]) -> u32 {
        let attrs = self.steps.node(step).attrs();
        let listed = |name| attrs.ints(name).ok()?.iter().max().copied();
        let most = names.iter().filter_map(|name| attrs.int(name).ok().or_else(|| listed(name))).max();
        most.and_then(|most| most.try_into().ok()).unwrap_or(1)
    }

    fn weight_shape(&self, step: StepId) -> crate::tensor::Shape {
        let is_weight = |value: &Value| {
            !self.steps.get(value.step).is_activation && self.steps.get(value.step).has.weight
        };
        let input = self.steps.inputs(step).find(|(_, value)| is_weight(value)).map_or(1, |(input, _)| input);
        self.steps.input_shape(step, input)
    }

    fn convolution(&self, step: StepId) -> Part {
        let node = self.steps.node(step);
        let mut sizes = self.weight_shape(step).sizes().unwrap_or_default();
        if let Some(axes) =
            node.kind().traits().filter_axes(node.op()).filter(|axes| axes.len() == sizes.len())
        {
            sizes = axes.iter().map(|&axis| sizes[axis]).collect();
        }
        let mut spatial = &sizes[..sizes.len().saturating_sub(2)];
        // A convolution in one dimension is one in two, over an added axis.
        let is_expanded =
            |value: Value| self.steps.node(value.step).class() == Class::Operator(Operator::Reshape);
        if let [1, rest @ ..] = spatial
            && self
                .steps
                .activations_into(step)
                .any(|value| is_expanded(value) && self.steps.input_shape(value.step, 0).rank() == Some(3))
        {
            spatial = rest;
        }
        let mut kernel = [0; 3];
        kernel.iter_mut().zip(spatial).for_each(|(side, &size)| *side = size.try_into().unwrap_or(0));
        Part::Convolution {
            kind: ConvolutionKind::of(node.op()),
            kernel,
            stride: self.largest(step, STRIDE_ATTRS),
            is_dilated: kernel.iter().any(|&side| side > 1)
                && (self.largest(step, DILATION_ATTRS) > 1 || self.has(Operator::Dilate)),
        }
    }

    fn recurrent(&self) -> Part {
        let steps = self.steps;
        let is_loop = |step: &&StepId| {
            steps.trips.contains_key(step)
                && !steps.get(**step).is_in_loop
                && matches!(steps.node(**step).class(), Class::Call(_))
        };
        let weighted = self.members.iter().filter(|&&step| applies_weights(steps, step));
        let widest =
            weighted.map(|&step| size_at(&steps.shape(Value { step, slot: 0 }), 0)).max().unwrap_or(0);
        let tanh =
            self.members.iter().rfind(|&&step| steps.node(step).class() == Class::Operator(Operator::Tanh));
        let units = tanh.map_or(0, |&step| size_at(&steps.shape(Value { step, slot: 0 }), 0));
        let cell = match (widest.checked_div(units), self.census.sigmoids) {
            (Some(4), _) => Cell::Lstm,
            (Some(2 | 3), _) => Cell::Gru,
            (_, 0) => Cell::Simple,
            (_, sigmoids) if 2 * sigmoids == 3 * self.census.tanhs => Cell::Lstm,
            _ => Cell::Gru,
        };
        let loops = self.members.iter().filter(is_loop).count() as u32;
        Part::Recurrent { cell, units, loops, is_bidirectional: loops == 2 && self.has(Operator::Reverse) }
    }

    fn attention(&self) -> Part {
        let softmax = self
            .members
            .iter()
            .find(|&&step| self.steps.node(step).class() == Class::Operator(Operator::Softmax));
        let shape = softmax
            .map(|&step| self.steps.shape(Value { step, slot: 0 }))
            .filter(|shape| shape.rank() == Some(4));
        Part::Attention { heads: shape.map_or(0, |shape| size_at(&shape, 2)) }
    }

    /// The activation function that its arithmetic makes up, if that is a well-known one.
    fn composed_activation(&self) -> Option<&'static str> {
        let steps = self.steps;
        let is = |step: StepId, operator| steps.node(step).class() == Class::Operator(operator);
        let inputs = |step: StepId| steps.activations_into(step).map(|input| input.step);
        let comes_from =
            |step: StepId, origin| inputs(step).any(|input| input == origin || inputs(input).eq([origin]));
        let is_swish = |&step: &StepId| {
            let gate = inputs(step).find(|&input| is(input, Operator::Sigmoid));
            is(step, Operator::Multiply)
                && gate.is_some_and(|gate| inputs(step).any(|input| comes_from(gate, input)))
        };
        let scales = |&step: &StepId| is(step, Operator::Multiply) && steps.get(step).has.weight;
        let has_kink = self.has(Operator::Select) || self.has(Operator::Negate) || self.has(Operator::Clip);
        if self.has(Operator::ErrorFunction) {
            Some("gelu")
        } else if self.members.iter().any(is_swish) {
            Some("swish")
        } else {
            (has_kink
                && self.members.len() <= 12
                && !self.has_unfused_norm()
                && self.members.iter().any(scales))
            .then_some("prelu")
        }
    }

    /// How many other layers feed it, up to two.
    fn source_count(&self) -> usize {
        let own = self.layer_of[self.members[0] as usize];
        let inputs = self.members.iter().flat_map(|&step| self.steps.activations_into(step));
        let mut sources =
            inputs.map(|input| self.layer_of[input.step as usize]).filter(|&layer| layer != own);
        sources.next().map_or(0, |first| 1 + usize::from(sources.any(|other| other != first)))
    }

    /// `None` for what goes without saying.
    fn part(&self, step: StepId, whole: Whole) -> Option<Part> {
        let steps = self.steps;
        let node = steps.node(step);
        let op = node.kind().op_id();
        let category = node.category();
        let has = steps.get(step).has;
        let output = || steps.shape(Value { step, slot: 0 });
        let mut sources = steps.activations_into(step).map(|input| self.layer_of[input.step as usize]);
        let is_join =
            whole.has_join && sources.next().is_some_and(|first| sources.any(|other| other != first));
        Some(match (category, node.class()) {
            (Category::Convolution, _) => self.convolution(step),
            (Category::Product, _) if has.weight => Part::Dense { units: size_at(&output(), 0) },
            (Category::Product, _) => Part::Product,
            (Category::Recurrent, _) if let Some(cell) = lite::cell(node.op()) => {
                Part::Recurrent { cell, units: size_at(&output(), 0), loops: 1, is_bidirectional: false }
            }
            (Category::Gather, _) if has.weight => {
                let variable = steps
                    .inputs(step)
                    .next()
                    .map(|(_, table)| steps.node(table.step))
                    .filter(|node| node.is_variable());
                let table = variable.and_then(|variable| variable.attrs().shape("shape").ok());
                let table = table.unwrap_or_else(|| steps.input_shape(step, 0));
                Part::Embedding { rows: size_at(&table, 1), width: size_at(&output(), 0) }
            }
            (Category::Normalization, _) => Part::Norm { is_layer_norm: self.borrows_batch_norm(step) },
            (Category::Pooling, _) => Part::Pool { op, stride: self.largest(step, STRIDE_ATTRS) },
            _ if steps.trips.contains_key(&step) => Part::Loop(steps.trips[&step]),
            _ if has.inverse_root => Part::Norm { is_layer_norm: self.has(Operator::Mean) },
            (_, Class::Operator(Operator::Mean)) if whole.is_norm => return None,
            (_, Class::Operator(Operator::Multiply)) if whole.is_norm && self.scales_by_root(step) => {
                return None;
            }
            (Category::Other, Class::Compute) if steps.get(step).is_in_loop && self.census.weighted > 0 => {
                return None;
            }
            (_, Class::Operator(Operator::Mean)) if steps.input_shape(step, 0).rank() >= Some(3) => {
                Part::GlobalPool
            }
            (_, Class::Operator(Operator::Select | Operator::Multiply)) if has.random => Part::Dropout,
            (Category::Activation, _) => whole.activation.map_or(Part::Op { op, category }, Part::Activation),
            (Category::Resize, _) => Part::Op { op, category },
            (Category::Bias | Category::Layout | Category::Boundary, _) | (_, Class::Convert) => return None,
            (_, Class::Flow(flow)) if flow != Flow::Merge || node.is_loop_merge() => return None,
            (_, class) if is_join || category == Category::Concat => Part::Join { op, class, category },
            _ if whole.is_norm || whole.activation.is_some() || self.census.weighted > 0 => return None,
            _ => Part::Op { op, category },
        })
    }

    pub fn parts(&self) -> SmallVec<Part, 3> {
        if self.steps.are_layers() {
            return super::keras::parts(self.steps, self.members[0]);
        }
        if self.census.is_recurrent() {
            return SmallVec::from([self.recurrent()]);
        }
        if self.census.is_attention() {
            return SmallVec::from([self.attention()]);
        }
        let mut parts = SmallVec::<Part, 3>::new();
        if self.members.len() <= 400 || self.census.weighted > 0 {
            let activation = self.composed_activation();
            let whole =
                Whole { is_norm: self.has_unfused_norm(), has_join: self.source_count() > 1, activation };
            for &step in self.members.iter().take(2000) {
                let Some(part) = self.part(step, whole) else { continue };
                if !parts.contains(&part) {
                    parts.push(part);
                }
                parts.extend(fused_ops(self.steps.node(step)).map(|op| Part::Text(words(op).into())));
            }
            parts.extend(activation.map(Part::Activation).filter(|part| !parts.contains(part)));
        }
        if self.census.weighted == 0 && (parts.len() > MOST_PARTS || self.members.len() > 400) {
            return self.gist();
        }
        if let Some(&last) = self.members.last().filter(|_| parts.is_empty()) {
            let node = self.steps.node(last);
            let own = Part::Op { op: node.kind().op_id(), category: node.category() };
            parts.push(if node.is_argument() { Part::Text("loop state".into()) } else { own });
        }
        parts
    }

    /// Its size, and the ops with the longest names, which are those that say the most.
    fn gist(&self) -> SmallVec<Part, 3> {
        let is_telling = |node: &Node| {
            matches!(node.class(), Class::Compute | Class::TableUse(_) | Class::Operator(_))
                && node.category() != Category::Layout
                && !matches!(
                    node.output_dtype(0),
                    None | Some(crate::tensor::DType::RESOURCE | crate::tensor::DType::VARIANT)
                )
                && !node.kind().op_def().is_some_and(|def| def.is_stateful && node.class() == Class::Compute)
        };
        let nodes = self.members.iter().map(|&step| self.steps.node(step)).filter(is_telling);
        let ops: std::collections::BTreeSet<_> =
            nodes.map(|node| (std::cmp::Reverse(node.op().len()), node.kind().op_id())).collect();
        let named = ops.into_iter().take(2).map(|(_, op)| Part::Op { op, category: Category::Other });
        [Part::Many(self.members.len() as u32)].into_iter().chain(named).collect()
    }

    /// Equal for layers with the same ops and windows, in any order.
    pub fn signature(&self, parts: &[Part]) -> u64 {
        let hasher = FixedState::default();
        // A mask may reach some copies of a layer and not others.
        let unmasked = self.members.iter().filter(|&&step| !self.steps.get(step).has.mask);
        let ops = unmasked
            .map(|&step| self.steps.node(step))
            .filter(|node| node.category() != Category::Layout)
            .map(|node| hasher.hash_one(node.kind().op_id()));
        let windows = parts.iter().filter_map(|part| match part {
            Part::Convolution { kernel, stride, .. } => Some(hasher.hash_one((kernel, stride))),
            Part::Pool { stride, .. } => Some(hasher.hash_one(stride)),
            Part::Text(fused) => Some(hasher.hash_one(fused)),
            _ => None,
        });
        ops.chain(windows).fold(0, u64::wrapping_add)
    }
}
