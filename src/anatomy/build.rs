//! Puts an anatomy together.

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::grouping::{Census, Grouping, ScopeRole, applies_weights};
use super::lists::Lists;
use super::ops::{Ops, Workings};
use super::parts::{Part, Reader};
use super::results::Ends;
use super::scopes::{ScopeId, scope_of};
use super::steps::{StepId, Steps, Value};
use super::weights::{Stored, WeightUse, find_uses, given_name};
use super::{
    Anatomy, Group, Layer, LayerId, LayerKind, Output, PeakMemory, Totals, Weight, asides, blocks, memory,
};
use crate::catalog::Category;
use crate::format::Model;
use crate::infer::Inference;
use crate::task::side_by_side;
use crate::tensor::{DType, Shape};

/// A layer's further outputs are left out.
const MOST_OUTPUTS: usize = 16;

impl Anatomy {
    /// The anatomy of the signature with this key. By default that is the first signature, and for a model
    /// with none its likely results.
    pub fn new(shapes: &Inference, signature: Option<&str>) -> Self {
        Self::build(shapes, signature, &mut |_| {})
    }

    /// The default anatomy, and the ops of its layers.
    pub fn with_ops(shapes: &Inference) -> (Self, Ops) {
        let mut ops = Ops::default();
        (Self::build(shapes, None, &mut |workings| ops = Ops::new(workings)), ops)
    }

    fn build(shapes: &Inference, signature: Option<&str>, inspect: &mut dyn FnMut(&Workings)) -> Self {
        let model = shapes.model();
        let sized = || (Stored::new(model), model.size(), model.keras_classes());
        let (ends, (stored, size, classes)) =
            side_by_side(model.graph.len(), || Ends::new(model, signature), sized);
        let results: Vec<_> = ends.results.iter().map(|result| result.0).collect();
        let example = Some(crate::cost::one_example(shapes, &results)).filter(|given| !given.is_empty());
        let example = example.map(|given| shapes.with_given(given));
        let steps = Steps::new(shapes, example.as_ref().unwrap_or(shapes), &ends, &stored);
        let (owners, uses) = find_uses(&steps, &stored);
        let grouping = Grouping::new(&steps, &uses);
        let count = grouping.steps.len();
        let layer_of = |step: StepId| Some(grouping.layer_of[owners[step as usize]? as usize]);

        let mut builder = Builder::new(model, &steps, &grouping, &ends, classes);
        let weights = Lists::new(
            count,
            uses.iter().zip(0..).map(|(used, index)| (grouping.layer_of[used.activation as usize], index)),
        );
        let mut layers: Vec<_> = (0..count)
            .map(|layer| {
                builder.layer(
                    layer,
                    weights.get(layer).iter().map(|&index| uses[index as usize]).collect(),
                    &stored,
                )
            })
            .collect();
        builder.connect(&mut layers);
        builder.group_visits(&mut layers);
        if let Some(keras) = &model.keras {
            builder.groups = super::keras::describe(keras, &steps, &grouping, &mut layers);
        }
        for &(step, cost) in &steps.costs {
            if let Some(layer) = layer_of(step) {
                layers[layer as usize].totals += Totals { cost, ..Totals::default() };
            }
        }
        let order: Vec<_> = (0..count).flat_map(|layer| grouping.steps.get(layer)).copied().collect();
        let (peaks, is_lower_bound) = memory::peaks(&steps, &order, &grouping.layer_of, count);
        layers.iter_mut().zip(&peaks).for_each(|(layer, &peak)| layer.totals.peak_bytes = peak);
        let highest = peaks.iter().enumerate().rev().max_by_key(|peak| peak.1).filter(|peak| *peak.1 > 0);
        let peak =
            highest.map(|(layer, &bytes)| PeakMemory { bytes, layer: LayerId(layer as u32), is_lower_bound });

        let is_open = |layer: &usize| {
            let step = grouping.steps.get(*layer)[0];
            let shape = || steps.example_shape(Value { step, slot: 0 });
            steps.get(step).is_input && shape().elements().is_none()
        };
        let open_input = (0..count).find(is_open).map(|layer| LayerId(layer as u32));

        let members = (0..steps.all.len() as StepId)
            .filter_map(|step| Some((layer_of(step)?, steps.get(step).node.index() as u32)));
        let nodes = Lists::new(count, members);
        inspect(&Workings {
            steps: &steps,
            grouping: &grouping,
            owners: &owners,
            uses: &uses,
            layers: &layers,
        });
        asides::add(model, &ends, &stored, size, &mut layers);
        let (entries, rows) = blocks::arrange(&layers);
        let (groups, is_for_one_example) = (builder.groups, example.is_some());
        Self {
            model: model.clone(),
            signature: ends.signature,
            is_for_one_example,
            peak,
            open_input,
            layers,
            groups,
            nodes,
            entries,
            by_name: Default::default(),
            rows,
        }
    }
}

impl Layer {
    pub(super) fn new(name: String, kind: LayerKind, parts: SmallVec<Part, 3>) -> Self {
        Self {
            name,
            kind,
            class: None,
            group: None,
            inputs: SmallVec::new(),
            outputs: SmallVec::new(),
            weights: Vec::new(),
            results: Vec::new(),
            totals: Totals::default(),
            parts,
            signature: 0,
        }
    }

    pub(super) fn add_weight(&mut self, weight: Weight) {
        if !weight.is_shared {
            self.totals += Totals { parameters: weight.parameters, bytes: weight.bytes, ..Totals::default() };
        }
        self.weights.push(weight);
    }
}

struct Builder<'s, 'a> {
    model: &'a Model,
    steps: &'s Steps<'a>,
    grouping: &'s Grouping,
    ends: &'s Ends,
    /// Keras's classes, by the names of its layers.
    classes: HashMap<String, Box<str>>,
    groups: Vec<Group>,
    /// By scope: the innermost group that it is or is in.
    group_of: Vec<Option<usize>>,
    /// How many layers have wanted each name.
    names: HashMap<String, u32>,
    /// The names of the weights that have been counted. Two nodes can stand for one variable.
    weight_names: HashMap<crate::graph::NodeId, String>,
    variables: HashSet<String>,
}

impl<'s, 'a> Builder<'s, 'a> {
    fn new(
        model: &'a Model,
        steps: &'s Steps<'a>,
        grouping: &'s Grouping,
        ends: &'s Ends,
        classes: HashMap<String, Box<str>>,
    ) -> Self {
        let mut builder = Self {
            model,
            steps,
            grouping,
            ends,
            classes,
            groups: Vec::new(),
            group_of: vec![None; steps.scopes.len()],
            names: HashMap::default(),
            weight_names: HashMap::default(),
            variables: HashSet::default(),
        };
        for scope in 1..steps.scopes.len() as ScopeId {
            let parent = builder.group_of[steps.scopes.parent(scope) as usize];
            builder.group_of[scope as usize] = parent;
            if grouping.roles[scope as usize] == ScopeRole::Group {
                builder.group_of[scope as usize] = Some(builder.groups.len());
                builder.groups.push(Group {
                    name: builder.path(scope),
                    class: builder.class(scope),
                    parent,
                    outputs: Vec::new(),
                });
            }
        }
        builder
    }

    fn path(&self, scope: ScopeId) -> String {
        self.steps.scopes.path(scope, |scope| self.grouping.roles[scope as usize] != ScopeRole::Wrapper)
    }

    fn class(&self, scope: ScopeId) -> Option<Box<str>> {
        self.classes.get(self.steps.scopes.name(scope)).cloned()
    }

    fn unique(&mut self, name: String) -> String {
        let count = self.names.entry(name.clone()).or_default();
        *count += 1;
        if *count == 1 { name } else { format!("{name}#{count}") }
    }

    /// The name of a layer that has no scope: that of its weights' scope, or else its main op's.
    fn loose_name(&self, main: StepId, uses: &[WeightUse]) -> String {
        let node = self.steps.node(main);
        let own = node.name().rsplit('/').next().unwrap_or_default();
        let is_made_up = own.starts_with(|c: char| c.is_uppercase());
        let weight = uses.first().filter(|used| is_made_up && !used.is_shared);
        let weight = weight.and_then(|used| given_name(self.model, node.graph().node(used.weight)));
        let scope = self.path(self.steps.get(main).scope);
        let of_weight = weight.as_deref().map(scope_of).filter(|of_weight| {
            !of_weight.is_empty() && !of_weight.ends_with(&scope) || scope.is_empty() && !of_weight.is_empty()
        });
        match (of_weight, &*scope) {
            (Some(of_weight), _) => of_weight.into(),
            (None, "") => own.into(),
            (None, scope) => format!("{scope}/{own}"),
        }
    }

    fn layer(&mut self, index: usize, uses: Vec<WeightUse>, stored: &Stored) -> Layer {
        let steps = self.steps;
        let members = self.grouping.steps.get(index);
        let first = steps.get(members[0]);
        if first.is_input {
            let name = self
                .ends
                .fed
                .get(&first.node)
                .cloned()
                .unwrap_or_else(|| steps.node(members[0]).name().into());
            let dtype = steps
                .node(members[0])
                .output_dtype(0)
                .map_or("input".into(), |dtype| format!("input, {dtype}"));
            return Layer::new(
                self.unique(name),
                LayerKind::Input,
                SmallVec::from([Part::Text(dtype.into())]),
            );
        }
        let mut census = Census::default();
        members.iter().for_each(|&step| census += Census::of(steps, step, self.grouping.used[step as usize]));
        let reader = Reader { steps, members, census, layer_of: &self.grouping.layer_of };
        let scope = match self.grouping.roles[first.scope as usize] {
            ScopeRole::InLayer(scope) => Some(scope),
            _ => None,
        };
        let name = scope.map(|scope| self.path(scope)).unwrap_or_else(|| {
            let telling = |step: &&StepId| steps.node(**step).category() != Category::Layout;
            let main =
                members.iter().find(|&&step| applies_weights(steps, step)).or(members.iter().find(telling));
            self.loose_name(*main.unwrap_or(&members[0]), &uses)
        });
        let mut layer = Layer::new(self.unique(name), LayerKind::Ops, reader.parts());
        layer.signature = reader.signature(&layer.parts);
        layer.class = scope.and_then(|scope| self.class(scope));
        layer.group = self.group_of[first.scope as usize];
        let is_in_norm = reader.has_unfused_norm();
        let mut seen = HashSet::default();
        let mut roles = HashMap::default();
        for used in uses.into_iter().filter(|used| seen.insert(used.weight)) {
            let node = steps.graph.node(used.weight);
            let made_up = || {
                // The projections of an attention layer have a scope each.
                let inner = scope
                    .filter(|_| census.weighted > 2)
                    .and_then(|scope| self.child_towards(scope, used.activation));
                let role = used.role(steps, is_in_norm);
                let name = inner.map_or(format!("{}/{role}", layer.name), |inner| {
                    format!("{}/{inner}/{role}", layer.name)
                });
                let count = roles.entry(name.clone()).and_modify(|count| *count += 1).or_insert(0);
                if *count == 0 { name } else { format!("{name}_{count}") }
            };
            let name = self
                .weight_names
                .get(&used.weight)
                .cloned()
                .or_else(|| given_name(self.model, node))
                .unwrap_or_else(made_up);
            let size = stored.sizes[&used.weight];
            let is_whole = self
                .model
                .variable_of(used.weight)
                .is_some_and(|variable| variable.tensor.elements() == size.parameters);
            let is_shared = self.weight_names.contains_key(&used.weight)
                || (is_whole
                    && !self.variables.insert(
                        self.model
                            .variable_of(used.weight)
                            .map(|variable| variable.key.clone())
                            .unwrap_or_default(),
                    ));
            self.weight_names.insert(used.weight, name.clone());
            layer.add_weight(Weight {
                name,
                node: Some(used.weight),
                parameters: size.parameters,
                bytes: size.content_bytes(),
                is_shared,
            });
        }
        layer
    }

    /// Gives each further visit to a nested model a group of its own, such as `encoder#2`.
    fn group_visits(&mut self, layers: &mut [Layer]) {
        if !layers.iter().flat_map(|layer| &layer.weights).any(|weight| weight.is_shared) {
            return;
        }
        let scope_of = |layer: usize| match self.grouping.roles
            [self.steps.get(self.grouping.steps.get(layer)[0]).scope as usize]
        {
            ScopeRole::InLayer(scope) => Some(scope),
            _ => None,
        };
        let mut counts = HashMap::<ScopeId, usize>::default();
        let mut count = |scope| *counts.entry(scope).and_modify(|count| *count += 1).or_insert(1);
        let visits: Vec<_> = (0..layers.len()).map(|layer| scope_of(layer).map_or(1, &mut count)).collect();
        // A model is visited as often as the least visited of its layers.
        let mut least = vec![usize::MAX; self.groups.len()];
        for (index, layer) in layers.iter().enumerate() {
            if let Some(group) = layer.group {
                least[group] = least[group].min(scope_of(index).map_or(1, |scope| counts[&scope]));
            }
        }
        for group in (0..least.len()).rev() {
            if let Some(parent) = self.groups[group].parent {
                least[parent] = least[parent].min(least[group]);
            }
        }
        let mut copies = HashMap::default();
        for (layer, visit) in layers.iter_mut().zip(visits).filter(|(_, visit)| *visit > 1) {
            let around = std::iter::successors(layer.group, |&inner| self.groups[inner].parent);
            let revisited: Vec<_> = around.take_while(|&group| least[group] >= visit).collect();
            let Some(&outermost) = revisited.last() else { continue };
            layer.group = self.groups[outermost].parent;
            for group in revisited.into_iter().rev() {
                layer.group = Some(*copies.entry((group, visit)).or_insert_with(|| {
                    let name = format!("{}#{visit}", self.groups[group].name);
                    self.groups.push(Group { name, parent: layer.group, ..self.groups[group].clone() });
                    self.groups.len() - 1
                }));
            }
        }
    }

    /// The name of the scope in `scope` that a step is in.
    fn child_towards(&self, scope: ScopeId, step: StepId) -> Option<&'a str> {
        let scopes = &self.steps.scopes;
        let chain =
            std::iter::successors(Some(self.steps.get(step).scope), |&inner| Some(scopes.parent(inner)));
        chain.take_while(|&inner| inner > scope).last().map(|child| scopes.name(child))
    }

    /// Gives each layer its inputs, its outputs and its results.
    fn connect(&self, layers: &mut [Layer]) {
        let (steps, layer_of) = (self.steps, &self.grouping.layer_of);
        let mut leaving = Vec::new();
        let mut last_consumer = vec![u32::MAX; layers.len()];
        for (layer, index) in layers.iter_mut().zip(0..) {
            let inputs =
                self.grouping.steps.get(index as usize).iter().flat_map(|&step| steps.activations_into(step));
            for input in inputs.filter(|input| layer_of[input.step as usize] != index) {
                leaving.push(input);
                let source = layer_of[input.step as usize];
                if std::mem::replace(&mut last_consumer[source as usize], index) != index {
                    layer.inputs.push(LayerId(source));
                }
            }
        }
        for (result, (_, name)) in steps.results.iter().zip(&self.ends.results) {
            if let Some(value) = result.filter(|value| steps.get(value.step).is_activation) {
                layers[layer_of[value.step as usize] as usize].results.push(name.clone());
                leaving.push(value);
            }
        }
        leaving.sort_unstable();
        leaving.dedup();
        let output = |value: Value| Output {
            port: steps.port(value),
            call: steps.call_number(value.step),
            // The shape of a list's handle says nothing of the list.
            shape: match steps.graph.dtype(steps.port(value)) {
                Some(DType::VARIANT) => Shape::UNKNOWN,
                _ => steps.named_shape(value),
            },
        };
        for value in leaving {
            let outputs = &mut layers[layer_of[value.step as usize] as usize].outputs;
            outputs.extend((outputs.len() < MOST_OUTPUTS).then(|| output(value)));
        }
    }
}
