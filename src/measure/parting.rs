//! Runs two models on the same feeds, and finds where their values part.

use std::borrow::Cow;

use serde::Serialize;

use super::LayerIndex;
use super::pairing::{Partners, pair};
use crate::anatomy::{Anatomy, LayerId, LayerKind};
use crate::eval::{self, EvalError, Event, Observer, Options, Outputs, Request};
use crate::graph::Port;
use crate::ops;
use crate::schema::format_float;
use crate::tensor::{DType, Shape, Tensor};

/// How many times a layer may magnify the error that reaches it, before it is itself to blame.
const GROWTH: f64 = 5.0;

/// One model, and what to run.
pub struct Trial<'a> {
    /// Its layers.
    pub anatomy: &'a Anatomy,
    /// Both trials' feeds, and their fetches, correspond by position as far as both go.
    pub request: Request,
}

/// How far apart two tensors are. Both measures are infinite for tensors that cannot be compared.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Distance {
    /// The norm of their difference, as a share of the norm of the first.
    pub error: f64,
    /// The largest difference, as a share of the first's largest magnitude.
    pub largest: f64,
}

fn reals(tensor: &Tensor) -> Option<Cow<'_, [f64]>> {
    let parts =
        tensor.as_slice::<[f32; 2]>().map(|all| all.as_flattened().iter().map(|&x| x.into()).collect());
    let doubles = tensor.as_slice::<[f64; 2]>().map(|all| all.as_flattened().into());
    parts
        .or(doubles)
        .or_else(|| (0..tensor.len()).map(|at| tensor.data().number(tensor.dtype(), at)).collect())
}

fn has_nothing_finite(tensor: &Tensor) -> bool {
    let is_non_finite = |at| tensor.data().number(tensor.dtype(), at).is_some_and(|value| !value.is_finite());
    !tensor.is_empty() && (0..tensor.len()).all(is_non_finite)
}

impl Distance {
    const FAR: Self = Self { error: f64::INFINITY, largest: f64::INFINITY };

    /// A NaN or an infinity is far from all but itself.
    pub fn between(old: &Tensor, new: &Tensor) -> Self {
        if old.dims() != new.dims() {
            return Self::FAR;
        }
        if let Some((old, new)) = old.as_slice::<f32>().zip(new.as_slice::<f32>()) {
            return Self::of(old.iter().zip(new).map(|(&a, &b)| (a.into(), b.into())));
        }
        match reals(old).zip(reals(new)) {
            _ if old.data() == new.data() => Self::default(),
            Some((old, new)) if old.len() == new.len() => {
                Self::of(old.iter().copied().zip(new.iter().copied()))
            }
            _ => Self::FAR,
        }
    }

    fn of(pairs: impl Iterator<Item = (f64, f64)>) -> Self {
        let [mut squares, mut norm, mut gap, mut size] = [0f64; 4];
        for (old, new) in pairs {
            if old.is_finite() && new.is_finite() {
                squares += (old - new) * (old - new);
                norm += old * old;
                gap = gap.max((old - new).abs());
                size = size.max(old.abs());
            } else if old != new && !(old.is_nan() && new.is_nan()) {
                return Self::FAR;
            }
        }
        if gap == 0.0 {
            Self::default()
        } else {
            Self { error: (squares / norm).sqrt(), largest: gap / size }
        }
    }
}

/// `0`, `3e-07`, `0.4%`, `130%`
pub(crate) fn error_text(error: f64) -> String {
    match error {
        f64::INFINITY => "unlike".into(),
        ..0.001 => format_float(error, 1),
        _ => format!("{}%", format_float(100.0 * error, if error < 1.0 { 2 } else { 3 })),
    }
}

/// One output of both models.
#[derive(Debug, Clone, Serialize)]
pub struct OutputDistance {
    /// Its name in the first model.
    pub old: String,
    /// Its name in the second, unless that has nothing like it.
    pub new: Option<String>,
    /// Its shape in each.
    pub shapes: [Option<Shape>; 2],
    /// How far apart they are.
    #[serde(flatten)]
    pub distance: Distance,
    /// Whether that is within the tolerance. Whole numbers and strings must be equal.
    pub agrees: bool,
    /// Whether both hold nothing but the same NaNs and infinities, which says nothing of the models.
    pub is_void: bool,
}

/// One place that both models have.
#[derive(Debug, Clone, Serialize)]
pub struct LayerDistance {
    /// The layer of the first model. Where the other has fused several, the first and the last of them.
    pub old: String,
    /// The same of the second model.
    pub new: String,
    /// The layer of the first model whose output was compared.
    pub compared: String,
    #[serde(skip)]
    id: LayerId,
    /// How far apart their outputs are.
    #[serde(flatten)]
    pub distance: Distance,
    /// The largest error among the places that feed it.
    pub incoming: f64,
}

/// Where the outputs' difference begins.
#[derive(Debug, Clone, Serialize)]
pub struct Cause {
    /// The place.
    #[serde(flatten)]
    pub at: LayerDistance,
    /// Whether no place adds more than rounding would. This one then adds the most.
    pub is_gradual: bool,
}

/// How two runs compare.
#[derive(Debug, Clone, Serialize)]
pub struct Parting {
    /// The outputs of the first model.
    pub outputs: Vec<OutputDistance>,
    /// `None` if the outputs agree.
    pub cause: Option<Cause>,
    /// In the first model's order of execution.
    pub layers: Vec<LayerDistance>,
    /// The error that rounding alone may add in one layer, given how the weights are stored.
    pub rounding: f64,
}

/// A model that has run.
pub(super) struct Side<'a> {
    pub anatomy: &'a Anatomy,
    /// By layer: its main output, and the layers that it feeds.
    pub values: Vec<Option<Tensor>>,
    pub readers: Vec<Vec<LayerId>>,
    /// By feed and by fetch: its layer.
    inputs: Vec<Option<LayerId>>,
    ends: Vec<Option<LayerId>>,
    results: Vec<Tensor>,
}

impl<'a> Side<'a> {
    /// `kept` counts the bytes of layers' outputs, which both models' runs must leave room for.
    fn run(
        Trial { anatomy, request }: Trial<'a>,
        options: &Options,
        kept: &mut u64,
    ) -> Result<Self, EvalError> {
        let index = LayerIndex::new(anatomy);
        let mut values = vec![None; anatomy.layers().len()];
        let mut inputs = Vec::new();
        for feed in &request.feeds {
            let found = index.fed(feed);
            inputs.push(found.as_ref().map(|found| found.0));
            if let Some((layer, tensor)) = found {
                values[layer.index()] = Some(tensor);
            }
        }
        let mut first_too_many = None;
        let mut keep = |event: Event, outputs: &Outputs, _| {
            for (layer, tensor) in index.finished(event, outputs) {
                *kept += tensor.data().as_bytes().map_or(0, <[u8]>::len) as u64;
                match *kept <= options.max_memory {
                    true => values[layer.index()] = Some(tensor),
                    false => _ = first_too_many.get_or_insert(layer),
                }
            }
        };
        let fetches = request.fetches.clone();
        let results =
            eval::observe(anatomy.model(), request, options, Some(Observer::Values(&mut keep)))?.tensors;
        if let Some(layer) = first_too_many {
            let node = anatomy.layer(layer).name.clone();
            return Err(EvalError::TooMuchMemory { node, needed: *kept, limit: options.max_memory });
        }

        let mut readers = vec![Vec::new(); values.len()];
        for (id, layer) in anatomy.layers().filter(|(_, layer)| layer.kind == LayerKind::Ops) {
            layer.inputs.iter().for_each(|input| readers[input.index()].push(id));
        }
        let maker = |result: &Tensor| {
            let is_it =
                |id: &LayerId| values[id.index()].as_ref().is_some_and(|own| own.shares_data_with(result));
            anatomy.layers().map(|(id, _)| id).rfind(is_it)
        };
        let ends = results.iter().map(maker).collect();
        let real = |(port, result): (&Port, &Tensor)| ops::real_values(&anatomy.model().graph, *port, result);
        let results = fetches.iter().zip(&results).map(real).collect();
        Ok(Self { anatomy, values, readers, inputs, ends, results })
    }

    pub fn value(&self, layer: LayerId) -> Option<&Tensor> {
        self.values[layer.index()].as_ref()
    }

    /// A layer, with the unpaired ones that follow it alone: the other model may have fused those into one.
    fn stretch(&self, first: LayerId, partners: &[Option<LayerId>]) -> Vec<LayerId> {
        let next = |layer: &LayerId| match self.readers[layer.index()][..] {
            [only] if partners[only.index()].is_none() && self.anatomy.layer(only).inputs.len() == 1 => {
                Some(only)
            }
            _ => None,
        };
        std::iter::successors(Some(first), next).take(8).collect()
    }

    fn name(&self, first: LayerId, last: LayerId) -> String {
        let [first, last] = [first, last].map(|id| &self.anatomy.layer(id).name);
        if first == last { first.clone() } else { format!("{first}…{last}") }
    }

    /// The error that one layer's rounding may add.
    fn rounding(&self) -> f64 {
        let totals = self.anatomy.totals();
        let dtypes = || self.values.iter().flatten().map(Tensor::dtype);
        match totals.bytes as f64 / totals.parameters as f64 {
            ..1.8 => 0.03,
            _ if dtypes().any(|dtype| dtype == DType::BFLOAT16) => 0.01,
            ..3.0 => 0.002,
            _ if dtypes().any(|dtype| dtype == DType::HALF) => 0.002,
            _ => 1e-4,
        }
    }
}

/// Runs both models. `names` are those of the first one's fetches, each with that of its partner. An error
/// comes with the position of the model that it is about.
pub fn part(
    [old, new]: [Trial; 2],
    names: Vec<(String, Option<String>)>,
    tolerance: f64,
    options: &Options,
) -> Result<Parting, (usize, EvalError)> {
    let mut kept = 0;
    let old = &Side::run(old, options, &mut kept).map_err(|error| (0, error))?;
    let new = &Side::run(new, options, &mut kept).map_err(|error| (1, error))?;

    let output = |(index, (name, other)): (usize, (String, Option<String>))| {
        let tensors = [old, new].map(|side| side.results.get(index));
        let both = tensors[0].zip(tensors[1]);
        let distance = both.map_or(Distance::FAR, |(old, new)| Distance::between(old, new));
        let is_rounded = |tensor: &Tensor| tensor.dtype().is_float() || tensor.dtype().is_complex_number();
        let agrees = both.is_some_and(|(old, new)| match is_rounded(old) || is_rounded(new) {
            true => distance.largest <= tolerance,
            false => distance.largest == 0.0 && (old.dtype() != new.dtype() || old == new),
        });
        let is_void = agrees && both.is_some_and(|(old, _)| has_nothing_finite(old));
        OutputDistance {
            is_void,
            old: name,
            new: other,
            shapes: tensors.map(|own| own.map(Tensor::shape)),
            distance,
            agrees,
        }
    };
    let outputs: Vec<_> = names.into_iter().enumerate().map(output).collect();

    let inputs: Vec<_> =
        old.inputs.iter().zip(&new.inputs).filter_map(|(&old, &new)| Some([old?, new?])).collect();
    let layers = compare_layers([old, new], &pair([old, new], &inputs));
    let rounding = old.rounding().max(new.rounding());
    let cause = outputs.iter().position(|output| !output.agrees).and_then(|first| {
        let ends = old.ends.iter().zip(&outputs).filter(|(_, output)| !output.agrees).map(|(&end, _)| end);
        cause(old, ends.collect(), &layers, rounding, &outputs[first])
    });
    Ok(Parting { outputs, cause, layers, rounding })
}

/// The ways to compare a pair of layers, with those that end latest first. Each has its distance.
fn readings([old, new]: [&Side; 2], partners: &Partners, first: [LayerId; 2]) -> Vec<LayerDistance> {
    let others = new.stretch(first[1], &partners.0[1]);
    let mut all = Vec::new();
    for &own in old.stretch(first[0], &partners.0[0]).iter().rev() {
        for &other in others.iter().rev() {
            let Some((a, b)) = old.value(own).zip(new.value(other)) else { continue };
            if a.dims() == b.dims() || all.is_empty() && [own, other] == first {
                let distance = Distance::between(a, b);
                let compared = old.anatomy.layer(own).name.clone();
                let [old, new] = [old.name(first[0], own), new.name(first[1], other)];
                all.push(LayerDistance { old, new, compared, id: own, distance, incoming: 0.0 });
            }
        }
    }
    all
}

fn compare_layers(sides: [&Side; 2], partners: &Partners) -> Vec<LayerDistance> {
    let old = sides[0];
    let mut chosen = vec![None::<LayerDistance>; old.values.len()];
    // By layer, the largest error among the nearest places that it feeds.
    let mut later = vec![None::<f64>; old.values.len()];
    for (id, layer) in old.anatomy.layers().rev() {
        let after = later[id.index()];
        let mut own = None;
        if let Some(partner) = partners.0[0][id.index()] {
            let all = readings(sides, partners, [id, partner]);
            // An error that is gone again in the next place was none: the models cut the same work elsewhere.
            let lasts = |reading: &&LayerDistance| {
                after.is_none_or(|after| reading.distance.error <= (30.0 * after).max(0.01))
            };
            let reading =
                all.iter().find(lasts).filter(|reading| layer.kind == LayerKind::Ops || reading.id != id);
            own = reading.map(|reading| reading.distance.error);
            if let Some(reading) = reading {
                chosen[reading.id.index()] = Some(reading.clone());
            }
        }
        for input in &layer.inputs {
            later[input.index()] = later[input.index()].into_iter().chain(own.or(after)).reduce(f64::max);
        }
    }

    let mut carried = vec![0f64; old.values.len()];
    let mut layers = Vec::new();
    for ((id, layer), reading) in old.anatomy.layers().zip(chosen) {
        let incoming = layer.inputs.iter().map(|input| carried[input.index()]).fold(0.0, f64::max);
        carried[id.index()] = reading.as_ref().map_or(incoming, |reading| reading.distance.error);
        layers.extend(reading.map(|reading| LayerDistance { incoming, ..reading }));
    }
    layers
}

/// The first place before the outputs that differ, whose layers are `ends`, where the error jumps.
fn cause(
    old: &Side,
    ends: Vec<Option<LayerId>>,
    layers: &[LayerDistance],
    rounding: f64,
    output: &OutputDistance,
) -> Option<Cause> {
    let mut matters = vec![ends.contains(&None); old.values.len()];
    ends.iter().flatten().for_each(|end| matters[end.index()] = true);
    for (id, layer) in old.anatomy.layers().rev() {
        if matters[id.index()] {
            layer.inputs.iter().for_each(|input| matters[input.index()] = true);
        }
    }
    let before = || layers.iter().filter(|place| matters[place.id.index()]);
    let jumps = |place: &LayerDistance| place.distance.error > rounding + GROWTH * place.incoming;

    // What follows the last paired layer is the last suspect.
    let at_output = old.anatomy.layers().next_back().map(|(last, _)| LayerDistance {
        old: ends[0].map_or(&output.old, |end| &old.anatomy.layer(end).name).clone(),
        new: output.new.clone().unwrap_or_default(),
        compared: old.anatomy.layer(ends[0].unwrap_or(last)).name.clone(),
        id: ends[0].unwrap_or(last),
        distance: output.distance,
        incoming: before().next_back().map_or(0.0, |place| place.distance.error),
    });
    let suspects = || before().chain(&at_output);
    let added = |place: &&LayerDistance| (place.distance.error - place.incoming).max(0.0).to_bits();
    let found = suspects().find(|place| jumps(place));
    let at = found.or_else(|| suspects().max_by_key(added))?.clone();
    Some(Cause { at, is_gradual: found.is_none() })
}
