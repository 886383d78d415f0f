//! What the last run showed of each layer, in a form that can be painted.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;

use super::overlay::Readings;
use super::{Outline, Overlay, Reading, Scale, Structure, Verdict};
use crate::anatomy::{LayerId, OpPosition};
use crate::graph::NodeId;
use crate::measure::{Parting, Profile, Values, error_text};
use crate::report::{Tone, duration};
use crate::schema::format_float;

/// What a run can colour a diagram by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Gauge {
    Time,
    Magnitude,
    DeadUnits,
    NonFinite,
    Error,
}

/// Readings are whole numbers, so fractions are counted in these.
const BILLIONTHS: f64 = 1e9;

const NON_FINITE: Scale = Scale::Verdicts(&[
    Verdict { sign: "⚠", word: "NaN/inf", tone: Tone::Warning },
    Verdict { sign: "✗", word: "first", tone: Tone::Error },
]);

#[derive(Debug, Default)]
pub(crate) struct LayerRun {
    pub seconds: f64,
    pub values: Option<Values>,
    /// How far its output is from another model's.
    pub error: Option<f64>,
}

#[derive(Debug, Default)]
pub(crate) struct Measured {
    /// By name, since the run may have been of another signature than the one that is drawn.
    pub layers: HashMap<String, LayerRun>,
    nodes: BTreeMap<NodeId, Duration>,
    /// The layer with the first NaN, or at which two models part.
    pub culprit: Option<String>,
    /// What there is to colour by, the most telling first.
    pub gauges: Vec<Gauge>,
    /// The options that give the same feeds again.
    pub options: Vec<String>,
}

impl Measured {
    pub fn of_profile(profile: &Profile, options: Vec<String>) -> Self {
        let layers = profile.layers.iter().map(|own| {
            (own.name.clone(), LayerRun { seconds: own.seconds, values: own.output.clone(), error: None })
        });
        let culprit = profile.first_non_finite.clone();
        let mut gauges = Vec::from_iter(culprit.as_ref().map(|_| Gauge::NonFinite));
        gauges.extend([Gauge::Time, Gauge::Magnitude, Gauge::DeadUnits]);
        Self { layers: layers.collect(), nodes: profile.nodes.clone(), culprit, gauges, options }
    }

    pub fn of_parting(parting: &Parting, options: Vec<String>) -> Self {
        let layers = parting.layers.iter().map(|place| {
            (place.compared.clone(), LayerRun { error: Some(place.distance.error), ..LayerRun::default() })
        });
        let culprit = parting.cause.as_ref().map(|cause| cause.at.compared.clone());
        Self { layers: layers.collect(), culprit, gauges: vec![Gauge::Error], options, ..Self::default() }
    }

    fn read(&self, gauge: Gauge, name: &str) -> Option<u64> {
        let run = self.layers.get(name)?;
        let values = run.values.as_ref();
        Some(match gauge {
            Gauge::Time => (run.seconds * BILLIONTHS) as u64,
            Gauge::Magnitude => (values?.stats.max?.max(-values?.stats.min?) * BILLIONTHS) as u64,
            Gauge::DeadUnits => (100 * values?.dead_units).div_ceil(values?.units?) as u64,
            Gauge::NonFinite => {
                u64::from(values?.is_non_finite()) + u64::from(self.culprit.as_deref() == Some(name))
            }
            Gauge::Error => (run.error? * BILLIONTHS) as u64,
        })
    }

    pub fn overlay(&self, gauge: Gauge, outline: &Outline, structure: &Structure) -> Overlay {
        let (title, scale) = match gauge {
            Gauge::Time => ("time", Scale::Sum(|amount| duration(amount as f64 / BILLIONTHS))),
            Gauge::Magnitude => {
                ("max abs", Scale::Peak(|amount| format_float(amount as f64 / BILLIONTHS, 3)))
            }
            Gauge::DeadUnits => ("dead", Scale::Peak(|percent| format!("{percent}%"))),
            Gauge::NonFinite => ("NaN", NON_FINITE),
            Gauge::Error => (
                "error",
                Scale::Peak(|amount| match amount {
                    u64::MAX => error_text(f64::INFINITY),
                    _ => error_text(amount as f64 / BILLIONTHS),
                }),
            ),
        };
        let anatomy = &structure.anatomy;
        let layer = |id: LayerId| Reading::from(self.read(gauge, &anatomy.layer(id).name).unwrap_or(0));
        let mut nodes = vec![Reading::default(); outline.graph().len()];
        if gauge == Gauge::Time {
            self.nodes.iter().for_each(|(node, time)| nodes[node.index()].amount = time.as_nanos() as u64);
        } else {
            // The rest is known only of each layer's output.
            for (id, own) in anatomy.layers() {
                if let Some(node) = own.main_output().and_then(|output| output.port.source()) {
                    scale.combine(&mut nodes[node.index()], layer(id));
                }
            }
        }
        let own = nodes.clone();
        let op = |op: OpPosition| own[structure.ops.get(op).node.index()];
        Overlay::new(title, scale, outline, structure, Readings { layer: &layer, op: &op, nodes })
    }
}
