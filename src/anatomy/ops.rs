//! The finest level of the tree: each layer's ops, without plumbing, and the loops that they are in.

use foldhash::HashMap;

use super::grouping::Grouping;
use super::lists::Lists;
use super::loops::{LoopId, Loops};
use super::steps::{StepId, Steps, Value};
use super::weights::WeightUse;
use super::{Layer, LayerId, Totals, memory};
use crate::catalog::{Class, Flow};
use crate::cost::Trips;
use crate::graph::NodeId;
use crate::sort::SharedSort;
use crate::tensor::{DType, Shape};

const HIDDEN: u32 = u32::MAX;

/// The position of an op among those of all layers. An op comes after those that feed it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OpPosition(u32);

impl OpPosition {
    /// Its position in [`Ops::all`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An op that computes an activation, in one call of its function.
#[derive(Debug, Clone, Copy)]
pub struct LayerOp {
    /// Its node.
    pub node: NodeId,
    /// Its layer.
    pub layer: LayerId,
    /// The innermost loop that it is in.
    pub within: Option<LoopId>,
    /// Whether it stands for a variable of that loop.
    pub is_state: bool,
    /// What it stores and computes.
    pub totals: Totals,
    shape: u32,
}

/// A variable of a loop.
#[derive(Debug, Clone, Copy)]
pub struct LoopState {
    /// The op that stands for it.
    pub op: OpPosition,
    /// The op that gives it for the next trip.
    pub next: Option<OpPosition>,
}

/// A loop of either kind.
#[derive(Debug, Clone)]
pub struct Loop {
    /// How often its body runs.
    pub trips: Trips,
    /// The loop that it is in.
    pub parent: Option<LoopId>,
    /// Its variables, without counters.
    pub states: Vec<LoopState>,
}

/// The ops of an anatomy's layers.
#[derive(Debug, Default)]
pub struct Ops {
    ops: Vec<LayerOp>,
    inputs: Lists,
    /// By layer: its first op.
    starts: Vec<u32>,
    shapes: Vec<Shape>,
    loops: Vec<Loop>,
}

/// What an anatomy was made from.
pub(super) struct Workings<'s, 'a> {
    pub steps: &'s Steps<'a>,
    pub grouping: &'s Grouping,
    /// By step: the activation that it counts towards.
    pub owners: &'s [Option<StepId>],
    pub uses: &'s [WeightUse],
    pub layers: &'s [Layer],
}

impl Workings<'_, '_> {
    /// By step: whether it depends on what is fed, on any trip. A loop's counter does not.
    fn find_data(&self, loops: &Loops) -> Vec<bool> {
        const MOST_TRIPS_FOLLOWED: usize = 8;
        let steps = self.steps;
        let mut is_data = vec![false; steps.all.len()];
        for _ in 0..MOST_TRIPS_FOLLOWED {
            for step in steps.activations() {
                let is_fed = steps.inputs(step).any(|(_, input)| is_data[input.step as usize]);
                is_data[step as usize] |= is_fed || steps.get(step).is_input;
            }
            let is_late =
                |&(&state, next): &(&StepId, &Value)| is_data[next.step as usize] && !is_data[state as usize];
            let late: Vec<_> = loops.next_values.iter().filter(is_late).map(|(&state, _)| state).collect();
            if late.is_empty() {
                break;
            }
            late.into_iter().for_each(|state| is_data[state as usize] = true);
        }
        is_data
    }

    /// Whether a step only takes a value to the next trip, or out of its loop, within one layer.
    fn is_loop_exit(&self, step: StepId) -> bool {
        let layer_of = &self.grouping.layer_of;
        let mut inputs = self.steps.activations_into(step).peekable();
        (self.steps.trips.contains_key(&step) || self.steps.node(step).is_next_iteration())
            && inputs.peek().is_some()
            && inputs.all(|input| layer_of[input.step as usize] == layer_of[step as usize])
    }

    /// The value that a loop's exit passes on.
    fn past_exits(&self, value: Value) -> Value {
        let passed = |value: &Value| {
            let mut inputs = self.steps.inputs(value.step);
            let input = match self.steps.node(value.step).class() {
                _ if !self.is_loop_exit(value.step) => None,
                Class::Flow(Flow::Exit | Flow::NextIteration) => inputs.last(),
                _ => inputs.find(|input| input.0 == value.slot as usize),
            };
            Some(input?.1)
        };
        std::iter::successors(Some(value), passed).last().unwrap_or(value)
    }

    /// The steps to show of a layer that has loops, with those of each loop together.
    fn arrange(&self, members: &[StepId], loops: &Loops, is_data: &[bool]) -> Vec<StepId> {
        let steps = self.steps;
        let ends: HashMap<_, _> =
            members.iter().filter_map(|&step| Some((loops.outermost(step)?, step))).collect();
        // A loop's steps wait for its last one, and so does whatever they feed.
        let mut turns = HashMap::<StepId, StepId>::default();
        for &step in members {
            let own = loops.outermost(step).map_or(step, |outermost| ends[&outermost]);
            let inputs = steps.activations_into(step).filter_map(|input| turns.get(&input.step));
            let turn = inputs.copied().fold(own, StepId::max);
            turns.insert(step, turn);
        }
        let has_data = members.iter().any(|&step| is_data[step as usize] && !self.is_loop_exit(step));
        let is_counter = |step: StepId| {
            let dtype = steps.node(step).output_dtype(0);
            has_data && !is_data[step as usize] && matches!(dtype, Some(DType::INT32 | DType::INT64))
        };
        let mut shown = members.to_vec();
        shown.retain(|&step| !self.is_loop_exit(step) && !is_counter(step));
        shown.shared_sort_by_cached_key(|step| (turns[step], !loops.around.contains_key(step), *step));
        shown
    }

    /// The steps to show, layer by layer, and where each layer's start.
    fn shown(&self, loops: &Loops) -> (Vec<StepId>, Vec<u32>) {
        let is_data = if loops.all.is_empty() { Vec::new() } else { self.find_data(loops) };
        let is_of_loop =
            |step: &StepId| loops.around.contains_key(step) || self.steps.trips.contains_key(step);
        let mut shown = Vec::new();
        let mut starts = vec![0];
        for members in (0..self.layers.len()).map(|layer| self.grouping.steps.get(layer)) {
            match !loops.all.is_empty() && members.iter().any(is_of_loop) {
                true => shown.extend(self.arrange(members, loops, &is_data)),
                false => shown.extend(members),
            }
            starts.push(shown.len() as u32);
        }
        (shown, starts)
    }

    /// Gives each op its share of its layer's totals.
    fn add_totals(&self, ops: &mut [LayerOp], positions: &[u32]) {
        let mut add = |step: StepId, totals| {
            if let Some(op) = ops.get_mut(positions[step as usize] as usize) {
                op.totals += totals;
            }
        };
        for &(step, cost) in &self.steps.costs {
            if let Some(owner) = self.owners[step as usize] {
                add(owner, Totals { cost, ..Totals::default() });
            }
        }
        let users: HashMap<_, _> =
            self.uses.iter().rev().map(|used| (used.weight, used.activation)).collect();
        for weight in self.layers.iter().flat_map(|layer| &layer.weights).filter(|weight| !weight.is_shared) {
            if let Some(&user) = weight.node.and_then(|node| users.get(&node)) {
                add(user, Totals { parameters: weight.parameters, bytes: weight.bytes, ..Totals::default() });
            }
        }
        let members = &self.grouping.steps;
        let order: Vec<_> = (0..members.len()).flat_map(|layer| members.get(layer)).copied().collect();
        let each_alone: Vec<_> = (0..positions.len() as u32).collect();
        let (peaks, _) = memory::peaks(self.steps, &order, &each_alone, positions.len());
        for step in order {
            add(step, Totals { peak_bytes: peaks[step as usize], ..Totals::default() });
        }
    }
}

impl Ops {
    pub(super) fn new(workings: &Workings) -> Self {
        let steps = workings.steps;
        let loops = Loops::find(steps);
        let (shown, starts) = workings.shown(&loops);
        let mut positions = vec![HIDDEN; steps.all.len()];
        shown.iter().zip(0..).for_each(|(&step, position)| positions[step as usize] = position);
        let position_of = |step: StepId| Some(positions[step as usize]).filter(|&own| own != HIDDEN);
        let source =
            |value: Value| position_of(value.step).or_else(|| position_of(workings.past_exits(value).step));

        let mut shapes = Vec::new();
        let mut known_shapes = HashMap::default();
        let op = |&step: &StepId| {
            let shape = steps.named_shape(Value { step, slot: 0 });
            let shape = *known_shapes.entry(shape).or_insert_with_key(|shape| {
                shapes.push(shape.clone());
                shapes.len() as u32 - 1
            });
            LayerOp {
                node: steps.get(step).node,
                layer: LayerId(workings.grouping.layer_of[step as usize]),
                within: loops.around.get(&step).copied(),
                is_state: false,
                totals: Totals::default(),
                shape,
            }
        };
        let mut ops: Vec<_> = shown.iter().map(op).collect();
        workings.add_totals(&mut ops, &positions);

        let mut edges = Vec::with_capacity(shown.len());
        for (&step, position) in shown.iter().zip(0..) {
            edges.extend(steps.activations_into(step).filter_map(source).map(|input| (position, input)));
        }
        let state = |step: &StepId| {
            let handed = |value: Value| {
                steps.inputs(value.step).next().filter(|_| steps.node(value.step).is_next_iteration())
            };
            let next = loops.next_values.get(step).map(|&value| handed(value).map_or(value, |input| input.1));
            let next = next.and_then(source).map(OpPosition);
            Some(LoopState { op: OpPosition(position_of(*step)?), next })
        };
        let finished = loops.all.iter().map(|found| Loop {
            trips: found.trips,
            parent: found.parent,
            states: found.states.iter().filter_map(state).collect(),
        });
        let loops: Vec<_> = finished.collect();
        loops.iter().flat_map(|own| &own.states).for_each(|state| ops[state.op.index()].is_state = true);
        Self { inputs: Lists::new(ops.len(), edges.iter().copied()), ops, starts, shapes, loops }
    }

    /// Every op, in the order of execution.
    pub fn all(&self) -> impl ExactSizeIterator<Item = OpPosition> + DoubleEndedIterator + Clone + use<> {
        (0..self.ops.len() as u32).map(OpPosition)
    }

    /// The op at this position.
    pub fn get(&self, op: OpPosition) -> &LayerOp {
        &self.ops[op.index()]
    }

    /// The ops of one layer. An aside has none.
    pub fn of(
        &self,
        layer: LayerId,
    ) -> impl ExactSizeIterator<Item = OpPosition> + DoubleEndedIterator + use<> {
        let range = match self.starts.get(layer.index()..layer.index() + 2) {
            Some(&[start, end]) => start..end,
            _ => 0..0,
        };
        range.map(OpPosition)
    }

    /// The ops that feed one, through any calls and pass-throughs.
    pub fn inputs(&self, op: OpPosition) -> impl Iterator<Item = OpPosition> + Clone {
        self.inputs.get(op.index()).iter().copied().map(OpPosition)
    }

    /// The shape of an op's first output.
    pub fn shape(&self, op: OpPosition) -> &Shape {
        &self.shapes[self.get(op).shape as usize]
    }

    /// Every loop.
    pub fn loops(&self) -> &[Loop] {
        &self.loops
    }

    /// The loop with this id.
    pub fn get_loop(&self, id: LoopId) -> &Loop {
        &self.loops[id.index()]
    }

    /// A loop and those around it, from the inside out.
    pub fn loops_from(&self, innermost: Option<LoopId>) -> impl Iterator<Item = LoopId> + Clone {
        std::iter::successors(innermost, |&inner| self.get_loop(inner).parent)
    }
}
