//! Which steps make one layer: those of a name scope that holds just one, or else an op with what follows it.

use foldhash::HashMap;

use super::lists::{Lists, reading_order};
use super::scopes::{ROOT, ScopeId};
use super::steps::{StepId, Steps};
use super::weights::WeightUse;
use crate::catalog::{Category, Class, ConvolutionKind, Operator};
use crate::graph::{Node, NodeId};
use crate::sort::SharedSort;

/// The weight that a step uses, or the first of several.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Used {
    weight: Option<NodeId>,
    /// Whether it is the first step to use one of its weights.
    is_first: bool,
}

/// The weights that some convolutions, products and lookups apply.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Kernels {
    #[default]
    None,
    One(NodeId),
    Several,
}

/// What a scope, or a layer, holds.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Census {
    pub steps: u32,
    /// Convolutions, products and lookups that apply weights.
    pub weighted: u32,
    /// Those that apply a weight for the first time.
    distinct: u32,
    weighted_in_loops: u32,
    depthwise: u32,
    /// Products of two activations.
    pub products: u32,
    pub softmaxes: u32,
    pub sigmoids: u32,
    pub tanhs: u32,
    norms: u32,
    activations: u32,
    concats: u32,
    kernels: Kernels,
}

impl std::ops::AddAssign for Census {
    fn add_assign(&mut self, other: Self) {
        self.steps += other.steps;
        self.weighted += other.weighted;
        self.distinct += other.distinct;
        self.weighted_in_loops += other.weighted_in_loops;
        self.depthwise += other.depthwise;
        self.products += other.products;
        self.softmaxes += other.softmaxes;
        self.sigmoids += other.sigmoids;
        self.tanhs += other.tanhs;
        self.norms += other.norms;
        self.activations += other.activations;
        self.concats += other.concats;
        self.kernels = match (self.kernels, other.kernels) {
            (Kernels::None, only) | (only, Kernels::None) => only,
            (own, other) if own == other => own,
            _ => Kernels::Several,
        };
    }
}

/// Whether a step is what a layer is built around.
pub(super) fn applies_weights(steps: &Steps, step: StepId) -> bool {
    let category = steps.node(step).category();
    steps.get(step).has.weight && (category.is_heavy() || category == Category::Gather)
}

impl Census {
    pub fn of(steps: &Steps, step: StepId, used: Used) -> Self {
        let node = steps.node(step);
        let is = |operator| u32::from(node.class() == Class::Operator(operator));
        let is_weighted = applies_weights(steps, step);
        let is_depthwise = || {
            node.category() == Category::Convolution
                && ConvolutionKind::of(node.op()) == ConvolutionKind::Depthwise
        };
        Self {
            steps: 1,
            concats: (node.category() == Category::Concat).into(),
            kernels: if is_weighted {
                used.weight.map_or(Kernels::Several, Kernels::One)
            } else {
                Kernels::None
            },
            weighted: is_weighted.into(),
            distinct: (is_weighted && used.is_first).into(),
            weighted_in_loops: (is_weighted && steps.get(step).is_in_loop).into(),
            depthwise: is_depthwise().into(),
            products: (!is_weighted && node.category() == Category::Product).into(),
            softmaxes: is(Operator::Softmax),
            sigmoids: is(Operator::Sigmoid),
            tanhs: is(Operator::Tanh),
            activations: (node.category() == Category::Activation).into(),
            norms: (node.category() == Category::Normalization || steps.get(step).has.inverse_root).into(),
        }
    }

    pub fn is_attention(self) -> bool {
        self.softmaxes == 1 && self.activations == 1 && self.products >= 2 && self.weighted <= 4
    }

    /// Whether it is a recurrent cell in a loop, or one that was unrolled.
    pub fn is_recurrent(self) -> bool {
        let repeats = self.weighted_in_loops == self.weighted || self.weighted > 2 * self.distinct.max(1);
        // A cell has a kernel for its input and one for its state, or joins the two, or has gates.
        let has_state = !self.has_one_kernel() || self.concats > 0 || self.tanhs.min(self.sigmoids) > 0;
        self.weighted > 0
            && has_state
            && repeats
            && self.distinct <= 8
            && self.softmaxes == 0
            && self.tanhs + self.sigmoids > 0
    }

    fn has_one_kernel(self) -> bool {
        matches!(self.kernels, Kernels::One(_))
    }

    fn is_one_layer(self) -> bool {
        let is_separable = self.distinct == 2 && self.depthwise == 1 && self.norms == 0 && self.steps <= 12;
        (self.distinct <= 1 && self.weighted <= 2)
            || self.has_one_kernel()
            || is_separable
            || self.is_attention()
            || self.is_recurrent()
    }
}

/// What a scope is to the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ScopeRole {
    /// It is around the whole model, and is left out of names.
    Wrapper,
    /// It holds several layers.
    Group,
    /// It is this layer's scope, or lies in that.
    InLayer(ScopeId),
}

/// The layers, in the order of execution.
pub(super) struct Grouping {
    pub roles: Vec<ScopeRole>,
    /// By step, for live activations.
    pub layer_of: Vec<u32>,
    /// By layer.
    pub steps: Lists,
    /// By step.
    pub used: Vec<Used>,
}

fn scope_roles(steps: &Steps, used: &[Used]) -> Vec<ScopeRole> {
    let scopes = &steps.scopes;
    let mut censuses = vec![Census::default(); scopes.len()];
    for step in steps.activations().filter(|&step| !steps.get(step).is_input) {
        censuses[steps.get(step).scope as usize] += Census::of(steps, step, used[step as usize]);
    }
    let own_steps: Vec<_> = censuses.iter().map(|census| census.steps).collect();
    for scope in (1..scopes.len()).rev() {
        let census = censuses[scope];
        censuses[scopes.parent(scope as ScopeId) as usize] += census;
    }
    let mut roles = vec![ScopeRole::Wrapper; scopes.len()];
    for scope in 1..scopes.len() {
        let parent = scopes.parent(scope as ScopeId);
        let (own, outer) = (censuses[scope], censuses[parent as usize]);
        // Exporters put a few ops around a model, such as a cast or a decoder.
        let is_all = own.steps == outer.steps
            || (parent == ROOT && own.weighted > 1 && own.weighted == outer.weighted);
        roles[scope] = match roles[parent as usize] {
            inside @ ScopeRole::InLayer(_) => inside,
            ScopeRole::Wrapper if is_all && (own_steps[scope] == 0 || !own.is_one_layer()) => {
                ScopeRole::Wrapper
            }
            _ if own.is_one_layer() => ScopeRole::InLayer(scope as ScopeId),
            _ => ScopeRole::Group,
        };
    }
    roles
}

/// Whether an op starts a layer of its own, whatever comes before it.
fn starts_layer(node: Node) -> bool {
    match node.category() {
        Category::Pooling | Category::Concat | Category::Resize | Category::Gather => true,
        Category::Reduction => node.attrs().bool("keep_dims") != Ok(true),
        category => category.is_heavy() || matches!(node.class(), Class::TableUse(_) | Class::Call(_)),
    }
}

/// Groups the steps that no scope makes a layer of, by their wiring. Each gets the number of the step that
/// its layer starts at or after, doubled, and plus one in the second case.
struct Wiring<'s, 'a> {
    steps: &'s Steps<'a>,
    is_loose: &'s [bool],
    /// By step: the op that it only rearranges an input for.
    leads_to: Vec<Option<StepId>>,
    /// By step: the last op before it that starts a layer, or that joins two such.
    anchors: Vec<StepId>,
    /// By step: whether a layer ends at it.
    is_end: Vec<bool>,
}

impl Wiring<'_, '_> {
    fn find_leads(&mut self) {
        const SEVERAL: StepId = StepId::MAX;
        let steps = self.steps;
        let mut consumers = vec![None; steps.all.len()];
        steps.results.iter().flatten().for_each(|result| consumers[result.step as usize] = Some(SEVERAL));
        for step in steps.activations().rev() {
            let only =
                consumers[step as usize].filter(|&only| only != SEVERAL && self.is_loose[only as usize]);
            if let Some(consumer) = only
                .filter(|_| self.is_loose[step as usize] && steps.node(step).category() == Category::Layout)
            {
                let category = steps.node(consumer).category();
                let is_heavy = category.is_heavy() || category == Category::Pooling;
                self.leads_to[step as usize] =
                    self.leads_to[consumer as usize].or(is_heavy.then_some(consumer));
            }
            for input in steps.activations_into(step) {
                let known = &mut consumers[input.step as usize];
                *known = Some(if known.is_none_or(|known| known == step) { step } else { SEVERAL });
            }
        }
    }

    fn find_anchors(&mut self) {
        let steps = self.steps;
        // By step: whether it is an anchor that applies no weights, or only an activation function away from one.
        let mut is_bare = vec![false; steps.all.len()];
        for step in steps.activations() {
            let (index, node) = (step as usize, steps.node(step));
            let inputs = steps.activations_into(step).map(|input| input.step as usize);
            let follows = |input: usize| {
                self.is_loose[input] && steps.all[input].is_in_loop == steps.get(step).is_in_loop
            };
            let first = inputs.clone().next().map(|input| self.anchors[input]);
            let shared = first
                .filter(|&first| inputs.clone().all(|input| follows(input) && self.anchors[input] == first));
            let anchor = shared
                .filter(|_| self.is_loose[index] && self.leads_to[index].is_none() && !starts_layer(node));
            self.anchors[index] = anchor.unwrap_or(step);
            let stays_bare = matches!(node.category(), Category::Activation | Category::Layout);
            is_bare[index] = match anchor {
                Some(_) => stays_bare && inputs.clone().all(|input| is_bare[input]),
                None => {
                    self.is_loose[index]
                        && !node.category().is_heavy()
                        && !steps.get(step).has.weight
                        && inputs.clone().count() > 1
                }
            };
            // A norm after a sum belongs to neither side, as it does in a pre-activation network.
            for input in inputs.filter(|&input| anchor.is_none() || (is_bare[input] && !stays_bare)) {
                self.is_end[input] = true;
            }
        }
    }

    fn keys(&self) -> Vec<u64> {
        let mut keys = vec![0; self.steps.all.len()];
        for step in self.steps.activations() {
            let index = step as usize;
            let key = |input: StepId| {
                if self.is_end[input as usize] { 2 * u64::from(input) + 1 } else { keys[input as usize] }
            };
            keys[index] = match self.leads_to[index] {
                Some(consumer) => 2 * u64::from(consumer),
                None if self.anchors[index] == step => 2 * u64::from(step),
                None => self.steps.activations_into(step).map(|input| key(input.step)).max().unwrap_or(0),
            };
        }
        keys
    }
}

impl Grouping {
    pub fn new(steps: &Steps, uses: &[WeightUse]) -> Self {
        let count = steps.all.len();
        let mut used = vec![Used::default(); count];
        for found in uses {
            let own = &mut used[found.activation as usize];
            own.weight.get_or_insert(found.weight);
            own.is_first |= !found.is_shared;
        }
        let roles = scope_roles(steps, &used);
        let layer_scope = |step: &super::steps::Step| match roles[step.scope as usize] {
            ScopeRole::InLayer(scope) if !step.is_input => Some(scope),
            _ => None,
        };
        let is_loose: Vec<_> = steps
            .all
            .iter()
            .map(|step| !step.is_input && !steps.are_layers() && layer_scope(step).is_none())
            .collect();
        let mut wiring = Wiring {
            steps,
            is_loose: &is_loose,
            leads_to: vec![None; count],
            anchors: vec![0; count],
            is_end: vec![false; count],
        };
        wiring.find_leads();
        wiring.find_anchors();
        let keys = wiring.keys();
        let mut in_order: Vec<_> = steps.activations().collect();
        let mut visits = HashMap::default();
        if uses.iter().any(|found| found.is_shared && applies_weights(steps, found.activation)) {
            let kernel = |step: StepId| used[step as usize].weight.filter(|_| applies_weights(steps, step));
            visits = super::visits::find(steps, |step| layer_scope(steps.get(step)), kernel);
            // So the visit that was written first is listed first.
            in_order.shared_sort_by_key(|&step| steps.place_in_file(step));
        }
        let key = |step: StepId| match (visits.get(&step), layer_scope(steps.get(step))) {
            (Some(&visit), _) => u64::from(visit) << 2 | 2,
            (None, Some(scope)) => u64::from(scope) << 2 | 1,
            (None, None) => keys[step as usize] << 2,
        };

        let (mut layer_of, mut layers) = number(steps, &in_order, key);
        let mut order = sort(steps, &layer_of, layers);
        if order.len() < layers {
            let generations = generations(steps, &layer_of, layers, &order);
            (layer_of, layers) = number(steps, &in_order, |step| {
                u64::from(layer_of[step as usize]) << 32 | u64::from(generations[step as usize])
            });
            order = sort(steps, &layer_of, layers);
        }
        let mut positions = vec![0; layers];
        order.iter().zip(0..).for_each(|(&layer, position)| positions[layer as usize] = position);
        steps
            .activations()
            .for_each(|step| layer_of[step as usize] = positions[layer_of[step as usize] as usize]);
        let members = Lists::new(layers, steps.activations().map(|step| (layer_of[step as usize], step)));
        Self { roles, layer_of, steps: members, used }
    }
}

/// Numbers the activations' keys as they first appear in `order`, and gives how many there are.
fn number(steps: &Steps, order: &[StepId], key: impl Fn(StepId) -> u64) -> (Vec<u32>, usize) {
    let mut numbers = HashMap::default();
    let mut layer_of = vec![0; steps.all.len()];
    for &step in order {
        let next = numbers.len() as u32;
        layer_of[step as usize] = *numbers.entry(key(step)).or_insert(next);
    }
    (layer_of, numbers.len())
}

fn edges(steps: &Steps, layer_of: &[u32]) -> Vec<(u32, u32)> {
    let into = |step: StepId| {
        steps
            .activations_into(step)
            .map(move |input| (layer_of[input.step as usize], layer_of[step as usize]))
    };
    steps.activations().flat_map(into).filter(|(source, consumer)| source != consumer).collect()
}

fn sort(steps: &Steps, layer_of: &[u32], layers: usize) -> Vec<u32> {
    let mut is_input = vec![false; layers];
    steps
        .activations()
        .for_each(|step| is_input[layer_of[step as usize] as usize] = steps.get(step).is_input);
    reading_order(layers, edges(steps, layer_of), |layer| is_input[layer as usize])
}

/// A scope can be left and entered again, as a shared layer's is. This counts, for each step of the layers
/// that such cycles tie together, how many of them lie before it, so that each visit can be a layer.
fn generations(steps: &Steps, layer_of: &[u32], layers: usize, sorted: &[u32]) -> Vec<u32> {
    let backwards = edges(steps, layer_of).into_iter().map(|(source, consumer)| (consumer, source)).collect();
    let mut is_tied = vec![true; layers];
    for &layer in sorted.iter().chain(&reading_order(layers, backwards, |_| false)) {
        is_tied[layer as usize] = false;
    }
    let mut generations = vec![0; steps.all.len()];
    let mut latest = vec![0; layers];
    for step in steps.activations().filter(|&step| is_tied[layer_of[step as usize] as usize]) {
        let layer = layer_of[step as usize];
        let tied = steps
            .activations_into(step)
            .map(|input| input.step as usize)
            .filter(|&input| is_tied[layer_of[input] as usize]);
        let least =
            tied.map(|input| generations[input] + u32::from(layer_of[input] != layer)).max().unwrap_or(0);
        latest[layer as usize] = least.max(latest[layer as usize]);
        generations[step as usize] = latest[layer as usize];
    }
    generations
}
