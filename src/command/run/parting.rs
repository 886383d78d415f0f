//! `diff --run`: feeds two models the same, and shows where their values part.

use serde::Serialize;

use super::setup::{Fed, RunOptions, Setup};
use crate::command::inspect::outline::in_ascii;
use crate::command::{CommandError, Workspace};
use crate::eval::Request;
use crate::graph::Port;
use crate::layout::shorten;
use crate::measure::{self, Cause, LayerDistance, OutputDistance, Parting, Trial, error_text};
use crate::ops;
use crate::report::{Cell, Table, Text, Tone, bar, counted};
use crate::schema::format_float;
use crate::tensor::{DType, Shape};

/// How two models' values compare.
#[derive(Debug, Clone, Serialize)]
pub struct RunComparison {
    /// The outputs, the layers and the cause.
    #[serde(flatten)]
    pub parting: Parting,
    /// The share of its largest magnitude by which an output may differ.
    pub tolerance: f64,
    /// What both were fed.
    #[serde(flatten)]
    pub fed: Fed,
}

/// An input or an output of one model.
struct End {
    name: String,
    port: Port,
    dtype: DType,
    shape: Shape,
}

/// For each end of one model, the position of the other's that has its name, or else that is the next
/// one left of its kind.
fn pair_ends(own: &[End], others: &[End]) -> Vec<Option<usize>> {
    let mut found = vec![None; own.len()];
    let is_text = |end: &End| end.dtype == DType::STRING;
    type Test<'a> = &'a dyn Fn(&End, &End) -> bool;
    let tests: [Test; 3] = [
        &|a, b| a.name == b.name,
        &|a, b| a.shape.merge(&b.shape).is_some() && is_text(a) == is_text(b),
        &|_, _| own.len() == 1 && others.len() == 1,
    ];
    for fits in tests {
        for (index, end) in own.iter().enumerate() {
            let is_free = |other: &usize| !found.contains(&Some(*other));
            found[index] =
                found[index].or_else(|| (0..others.len()).filter(is_free).find(|&at| fits(end, &others[at])));
        }
    }
    found
}

fn ends(setup: &Setup, all: impl IntoIterator<Item = (String, Port)>) -> Result<Vec<End>, CommandError> {
    let feeder = setup.feeder();
    let end = |(name, port)| feeder.declared(port).map(|(dtype, shape)| End { name, port, dtype, shape });
    all.into_iter().map(end).collect()
}

fn inputs(setup: &Setup, ports: impl IntoIterator<Item = Port>) -> Result<Vec<End>, CommandError> {
    let feeder = setup.feeder();
    let named = ports.into_iter().map(|port| Ok((feeder.name(port)?, port)));
    ends(setup, named.collect::<Result<Vec<_>, CommandError>>()?)
}

/// Runs both. The feeds are named as the first model names its inputs.
pub(in crate::command) fn compare(
    workspaces: [&Workspace; 2],
    given: &RunOptions,
    tolerance: f64,
) -> Result<RunComparison, CommandError> {
    let [old, new] = [Setup::new(workspaces[0], given)?, Setup::new(workspaces[1], given)?];
    let about = |side: usize, error: CommandError| match error {
        CommandError::Cancelled(_) => error,
        _ => CommandError::Usage(format!("in the {} model: {error}", ["first", "second"][side])),
    };

    let [old_outputs, new_outputs] = [ends(&old, old.outputs.clone())?, ends(&new, new.outputs.clone())?];
    let mut outputs: Vec<_> = old_outputs.iter().zip(pair_ends(&old_outputs, &new_outputs)).collect();
    let unpaired: Vec<_> = outputs.extract_if(.., |output| output.1.is_none()).collect();
    outputs.extend(unpaired);
    let partner = |at: Option<usize>| at.map(|at| &new_outputs[at]);
    let mut old_request =
        Request { fetches: outputs.iter().map(|own| own.0.port).collect(), ..Request::default() };
    let mut new_request = Request {
        fetches: outputs.iter().filter_map(|own| Some(partner(own.1)?.port)).collect(),
        ..Request::default()
    };

    let mut fed = old.feed(&given.feeds)?;
    let mut tensors = std::mem::take(&mut fed.tensors);
    let offered = inputs(&old, tensors.iter().map(|feed| feed.0))?;
    let needed = inputs(&new, new_request.unfed(new.anatomy.model(), std::iter::empty()))?;
    let mut feeder = new.feeder();
    for (input, found) in needed.iter().zip(pair_ends(&needed, &offered)) {
        let End { name, dtype, shape, port } = input;
        let lacking =
            || CommandError::Usage(format!("the first model has no input like '{name}' ({dtype} {shape})"));
        let feed = &tensors[found.ok_or_else(lacking)?];
        let real = ops::real_values(&old.anatomy.model().graph, feed.0, &feed.1);
        feeder
            .add_tensor(name, ops::stored_values(&new.anatomy.model().graph, *port, &real))
            .map_err(|error| about(1, error))?;
        old_request.feeds.push(feed.clone());
        new_request.feeds.extend(feeder.fed.remove_entry(port));
    }
    tensors.retain(|feed| old_request.feeds.iter().all(|taken| taken.0 != feed.0));
    old_request.feeds.extend(tensors);

    let names =
        outputs.iter().map(|own| (own.0.name.clone(), partner(own.1).map(|end| end.name.clone()))).collect();
    let trials = [
        Trial { anatomy: &old.anatomy, request: old_request },
        Trial { anatomy: &new.anatomy, request: new_request },
    ];
    let parting = measure::part(trials, names, tolerance, &old.options);
    let parting = parting.map_err(|(side, error)| about(side, fed.explain(error)))?;
    Ok(RunComparison { parting, tolerance, fed })
}

/// Without `--all`, how many places are plotted.
const PLACES: usize = 20;

impl RunComparison {
    pub(in crate::command) fn agrees(&self) -> bool {
        self.parting.outputs.iter().all(|output| output.agrees)
    }

    /// Whether no output differs, but some output gave nothing to compare.
    pub(in crate::command) fn is_inconclusive(&self) -> bool {
        self.agrees() && self.parting.outputs.iter().any(|output| output.is_void)
    }

    /// The places to plot: those around the cause, and the rest at even steps.
    fn plotted(&self, shows_all: bool) -> Vec<&LayerDistance> {
        let layers = &self.parting.layers;
        let cause = self
            .parting
            .cause
            .as_ref()
            .and_then(|cause| layers.iter().position(|own| own.compared == cause.at.compared));
        let step = if shows_all { 1 } else { layers.len().div_ceil(PLACES).max(1) };
        let is_shown = |at: usize| {
            (layers.len() - 1 - at).is_multiple_of(step) || cause.is_some_and(|cause| at.abs_diff(cause) <= 1)
        };
        (0..layers.len()).filter(|&at| is_shown(at)).map(|at| &layers[at]).collect()
    }

    fn write_plot(&self, out: &mut Text, shows_all: bool) {
        const COLUMNS_A_DECADE: usize = 3;
        const DECADES: usize = 8;
        let places = self.plotted(shows_all);
        if places.is_empty() {
            return out.line(Tone::Dim, "No layers could be paired.");
        }
        let name = |text: &str| {
            let text = if out.look.is_screen { shorten(text, out.look.width / 4) } else { text.into() };
            if out.look.ascii { in_ascii(&text) } else { text }
        };
        let begins = out.glyph("← begins here", "<- begins here");
        let row = |place: &&LayerDistance| {
            let error = place.distance.error;
            let is_cause = self
                .parting
                .cause
                .as_ref()
                .is_some_and(|cause| cause.at.compared == place.compared && !cause.is_gradual);
            let height = (100.0 * (error.log10() + DECADES as f64)) as u64;
            let tone =
                if error > self.parting.rounding.max(self.tolerance) { Tone::Warning } else { Tone::Dim };
            vec![
                Cell::new(if is_cause { Tone::Error } else { Tone::Plain }, name(&place.old)),
                Cell::new(Tone::Dim, if place.new == place.old { String::new() } else { name(&place.new) }),
                Cell::right(Tone::Plain, error_text(error)),
                Cell::new(
                    tone,
                    bar(height, 100 * DECADES as u64, COLUMNS_A_DECADE * DECADES, out.look.ascii),
                ),
                Cell::new(Tone::Error, if is_cause { begins } else { "" }),
            ]
        };
        let is_renamed = places.iter().any(|place| place.old != place.new);
        let titles = vec![
            Cell::new(Tone::Dim, "layer"),
            Cell::new(Tone::Dim, if is_renamed { "in the second" } else { "" }),
            Cell::right(Tone::Dim, "error"),
            Cell::new(Tone::Dim, "1e-8     1e-5     1%   1"),
        ];
        let table: Table = [titles].into_iter().chain(places.iter().map(row)).collect();
        table.write(out, 0);
        if places.len() < self.parting.layers.len() {
            let all = counted(self.parting.layers.len(), "paired layer");
            out.line(Tone::Dim, format_args!("{} of {all}; --all plots every one", places.len()));
        }
    }

    fn write_outputs(&self, out: &mut Text) {
        let [good, bad] = [out.glyph("✓", "ok"), out.glyph("✗", "FAIL")];
        let row = |output: &OutputDistance| {
            let largest = output.distance.largest;
            let said = match &output.shapes {
                [_, None] => "is not in the second model".into(),
                [Some(old), Some(new)] if old != new => {
                    format!("has the shape {old}, and in the second {new}")
                }
                _ if output.is_void => "is all NaN or infinite in both, so nothing was compared".into(),
                _ if largest == 0.0 && output.agrees => "is exactly the same".into(),
                _ if largest == 0.0 || largest.is_infinite() => "has other values".into(),
                _ => format!("differs by up to {} of its largest magnitude", error_text(largest)),
            };
            let other = output.new.as_ref().filter(|name| **name != output.old);
            let name =
                format!("{}{}", output.old, other.map(|name| format!(" ({name})")).unwrap_or_default());
            let mark = if output.agrees && !output.is_void {
                Cell::new(Tone::Good, good)
            } else {
                Cell::new(Tone::Error, bad)
            };
            vec![mark, Cell::new(Tone::Strong, name), Cell::new(Tone::Plain, said)]
        };
        self.parting.outputs.iter().map(row).collect::<Table>().write(out, 0);
    }

    pub(in crate::command) fn write(&self, out: &mut Text, shows_all: bool) {
        self.fed.write(out);
        self.write_plot(out, shows_all);
        out.end();
        self.write_outputs(out);
        let tolerance = format_float(self.tolerance, 3);
        let Some(Cause { at, is_gradual }) = &self.parting.cause else {
            if self.agrees() && !self.is_inconclusive() {
                out.line(Tone::Good, format_args!("On these inputs, the outputs agree within {tolerance}."));
            }
            return;
        };
        let place = if out.look.ascii { in_ascii(&at.old) } else { at.old.clone() };
        let [from, to] = [at.incoming, at.distance.error].map(error_text);
        let said = match is_gradual {
            true => format!(
                "No layer adds more error than rounding or quantization explains; {place} adds the most. \
                 If that is acceptable, raise --tolerance from {tolerance}."
            ),
            false if at.distance.error.is_infinite() => {
                format!("They part at {place}, whose outputs differ in shape, in kind or in what is finite.")
            }
            false => format!("They part at {place}, where the error goes from {from} to {to}."),
        };
        out.wrapped(Tone::Strong, &said).end();
    }
}
