//! The time, the memory and the values of each layer in one run.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::LayerIndex;
use crate::anatomy::{Anatomy, LayerId, LayerKind};
use crate::eval::{self, EvalError, Event, Observer, Options, Outputs, Request};
use crate::format::Model;
use crate::graph::NodeId;
use crate::sort::SharedSort;
use crate::task::Task;
use crate::tensor::{Shape, Stats, Tensor, TensorHandle};

/// What a layer's main output held.
#[derive(Debug, Clone, Serialize)]
pub struct Values {
    /// Its shape in this run.
    pub shape: Shape,
    /// Its range, its zeros and what is not finite.
    #[serde(flatten)]
    pub stats: Stats,
    /// The size of its last axis, if it is a batch of floats.
    pub units: Option<usize>,
    /// How many of those were zero for every example and at every place.
    pub dead_units: usize,
}

impl Values {
    fn of(tensor: &Tensor, task: &Task) -> Self {
        // Those of strings would be of their lengths.
        let numbers =
            (tensor.dtype() != crate::tensor::DType::STRING).then(|| TensorHandle::new(tensor.clone()));
        let stats = numbers.and_then(|all| all.stats(task).ok()).unwrap_or_default();
        let is_batch = tensor.dims().len() > 1 && tensor.dtype().is_float() && !tensor.is_empty();
        let units = tensor.dims().last().copied().filter(|_| is_batch);
        let is_dead = |unit: usize, units: usize| {
            (unit..tensor.len())
                .step_by(units)
                .all(|at| tensor.data().number(tensor.dtype(), at) == Some(0.0))
        };
        let dead_units = units.map_or(0, |units| (0..units).filter(|&unit| is_dead(unit, units)).count());
        Self { shape: tensor.shape(), stats, units, dead_units }
    }

    /// Whether it has a NaN or an infinity.
    pub fn is_non_finite(&self) -> bool {
        self.stats.nan + self.stats.inf > 0
    }
}

/// What was measured of one layer.
#[derive(Debug, Clone, Serialize)]
pub struct LayerProfile {
    /// The layer.
    #[serde(skip)]
    pub id: LayerId,
    /// Its name.
    pub name: String,
    /// What it does.
    pub label: String,
    /// The wall time of its ops.
    pub seconds: f64,
    /// The most bytes of tensors that were alive after one of them, on the whole batch.
    pub alive_bytes: u64,
    /// Its main output, if that was worked out.
    pub output: Option<Values>,
}

/// What was measured of all the nodes with one op.
#[derive(Debug, Clone, Default, Serialize)]
pub struct OpProfile {
    /// The op.
    pub op: String,
    /// How many nodes ran.
    pub nodes: usize,
    /// How often, counting each time round a loop.
    pub runs: u64,
    /// Their wall time.
    pub seconds: f64,
    /// The bytes of the largest tensor that one gave.
    pub largest_bytes: u64,
}

/// What was measured of a run. The times are this program's, on this machine.
#[derive(Debug, Clone, Serialize)]
pub struct Profile {
    /// The wall time of the whole run, with the reading of weights.
    pub seconds: f64,
    /// The threads that it could use.
    pub threads: usize,
    /// The most bytes of tensors that were alive at one time, on the whole batch.
    pub peak_bytes: u64,
    /// The first layer whose output has a NaN or an infinity.
    pub first_non_finite: Option<String>,
    /// In the order of execution.
    pub layers: Vec<LayerProfile>,
    /// The slowest first.
    pub ops: Vec<OpProfile>,
    /// The wall time of each node that ran.
    #[serde(skip)]
    pub nodes: BTreeMap<NodeId, Duration>,
}

/// By op: how often it ran, and for how long.
type Times = foldhash::HashMap<Event, (u64, Duration)>;

/// The seconds of a run and of each op. A short run is repeated and each op's best time is kept, since one
/// interruption would outweigh it.
fn best_times(model: &Model, request: &Request, options: &Options) -> Result<(f64, Times), EvalError> {
    let begun = Instant::now();
    let mut least = Duration::MAX;
    let mut best = Times::default();
    for _ in (0..5).take_while(|&round| round == 0 || begun.elapsed() < Duration::from_millis(250)) {
        let mut totals = Times::default();
        let mut time = |event: Event, taken: Duration| {
            let total = totals.entry(event).or_default();
            *total = (total.0 + 1, total.1 + taken);
        };
        let start = Instant::now();
        eval::observe(model, request.clone(), options, Some(Observer::Times(&mut time)))?;
        least = least.min(start.elapsed());
        for (event, total) in totals {
            best.entry(event).and_modify(|known| known.1 = known.1.min(total.1)).or_insert(total);
        }
    }
    Ok((least.as_secs_f64(), best))
}

/// Runs a request once for its values and memory, and again for its times.
pub fn profile(anatomy: &Anatomy, request: Request, options: &Options) -> Result<Profile, EvalError> {
    let model = anatomy.model();
    let index = LayerIndex::new(anatomy);
    let op = |node: NodeId| model.graph.node(node).op();
    let blank = |(id, layer): (LayerId, &crate::anatomy::Layer)| LayerProfile {
        id,
        name: layer.name.clone(),
        label: anatomy.layer_label(id),
        seconds: 0.0,
        alive_bytes: 0,
        output: None,
    };
    let mut layers: Vec<_> = anatomy.layers().map(blank).collect();
    for (layer, tensor) in request.feeds.iter().filter_map(|feed| index.fed(feed)) {
        layers[layer.index()].output = Some(Values::of(&tensor, &options.task));
    }

    let mut peak_bytes = 0;
    let mut largest = BTreeMap::<&str, u64>::new();
    let mut look = |event: Event, outputs: &Outputs, alive: u64| {
        peak_bytes = peak_bytes.max(alive);
        let sizes = outputs.iter().flatten().filter_map(|tensor| tensor.data().as_bytes().map(<[u8]>::len));
        let most = largest.entry(op(event.node)).or_default();
        *most = sizes.fold(*most, |most, size| most.max(size as u64));
        if let Some(layer) = index.layer(event).map(|layer| &mut layers[layer.index()]) {
            layer.alive_bytes = layer.alive_bytes.max(alive);
        }
        for (layer, tensor) in index.finished(event, outputs) {
            layers[layer.index()].output = Some(Values::of(&tensor, &options.task));
        }
    };
    eval::observe(model, request.clone(), options, Some(Observer::Values(&mut look)))?;

    let (seconds, totals) = best_times(model, &request, options)?;

    let mut nodes = BTreeMap::<_, Duration>::new();
    let mut ops = BTreeMap::<&str, OpProfile>::new();
    for (event, (runs, taken)) in totals {
        let own = ops.entry(op(event.node)).or_default();
        own.nodes += usize::from(!nodes.contains_key(&event.node));
        *nodes.entry(event.node).or_default() += taken;
        own.runs += runs;
        own.seconds += taken.as_secs_f64();
        if let Some(layer) = index.layer(event) {
            layers[layer.index()].seconds += taken.as_secs_f64();
        }
    }
    let named = |(op, own): (&str, OpProfile)| OpProfile {
        op: op.into(),
        largest_bytes: largest.get(op).copied().unwrap_or(0),
        ..own
    };
    let mut ops: Vec<_> = ops.into_iter().map(named).collect();
    // The bits of floats that are not negative are in the order of their values.
    ops.shared_sort_by_key(|own| std::cmp::Reverse(own.seconds.to_bits()));

    layers.retain(|layer| anatomy.layer(layer.id).kind != LayerKind::Aside || layer.seconds > 0.0);
    let non_finite = layers.iter().find(|layer| layer.output.as_ref().is_some_and(Values::is_non_finite));
    let first_non_finite = non_finite.map(|layer| layer.name.clone());
    Ok(Profile {
        seconds,
        threads: rayon::current_num_threads(),
        peak_bytes,
        first_non_finite,
        layers,
        ops,
        nodes,
    })
}
