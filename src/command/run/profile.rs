//! `profile`: the measured time and memory of each layer and op.

use std::cmp::Reverse;

use serde::Serialize;

use super::setup::{Fed, RunOptions, Setup};
use crate::command::inspect::outline::in_ascii;
use crate::command::{Command, CommandError, Workspace};
use crate::eval::Request;
use crate::layout::{Measured, dims_label, shorten};
use crate::measure::{self, LayerProfile, OpProfile, Values};
use crate::report::{Cell, Report, Table, Text, Tone, bar, byte_size, counted, duration, thousands};
use crate::schema::format_float;
use crate::sort::SharedSort;

/// Run the model, and show the time, memory and values of each layer and op
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Profile {
    /// What to run it on.
    #[command(flatten)]
    pub run: RunOptions,
    /// List every layer in order, and every op, instead of the slowest
    #[arg(short, long)]
    pub all: bool,
}

/// What a run measured.
#[derive(Debug, Clone, Serialize)]
pub struct ProfileReport {
    /// The measurements.
    #[serde(flatten)]
    pub profile: measure::Profile,
    /// What was fed.
    #[serde(flatten)]
    pub fed: Fed,
    #[serde(skip)]
    all: bool,
}

/// Without `--all`, how many layers and ops are listed.
const LAYERS: usize = 15;
const OPS: usize = 8;

impl Command for Profile {
    type Report = ProfileReport;

    fn run(self, workspace: &mut Workspace) -> Result<ProfileReport, CommandError> {
        if self.run.signature.is_some() {
            workspace.anatomy_of(self.run.signature.as_deref())?;
        }
        let setup = Setup::new(workspace, &self.run)?;
        let mut fed = setup.feed(&self.run.feeds)?;
        let request = Request { feeds: std::mem::take(&mut fed.tensors), ..setup.request() };
        let profile =
            measure::profile(&setup.anatomy, request, &setup.options).map_err(|error| fed.explain(error))?;
        workspace.measured = Some(Measured::of_profile(&profile, self.run.typed()).into());
        Ok(ProfileReport { profile, fed, all: self.all })
    }
}

/// `0…6`, or what is not finite.
pub(crate) fn range_text(values: &Values) -> String {
    let ends = values.stats.min.zip(values.stats.max);
    match (values.stats.nan, values.stats.inf, ends) {
        (0, 0, Some((least, most))) => format!("{}…{}", format_float(least, 2), format_float(most, 2)),
        (0, 0, None) => String::new(),
        (0, infinite, _) => format!("{} infinite", thousands(infinite)),
        (nan, ..) => format!("{} NaN", thousands(nan)),
    }
}

/// `3 of 64`, or nothing if no unit is dead.
pub(crate) fn dead_text(values: &Values) -> String {
    let units = values.units.filter(|_| values.dead_units > 0);
    units.map(|units| format!("{} of {}", thousands(values.dead_units), thousands(units))).unwrap_or_default()
}

impl ProfileReport {
    /// A time, its share of the run, and a bar that the slowest fills.
    fn time_cells(&self, out: &Text, seconds: f64, slowest: f64) -> [Cell; 3] {
        let percent = (100.0 * seconds / self.profile.seconds).round();
        [
            Cell::right(Tone::Plain, if seconds > 0.0 { duration(seconds) } else { String::new() }),
            Cell::right(Tone::Dim, if percent > 0.0 { format!("{percent}%") } else { String::new() }),
            Cell::new(Tone::Op, bar((seconds * 1e9) as u64, (slowest * 1e9) as u64, 8, out.look.ascii)),
        ]
    }

    fn write_layers(&self, out: &mut Text) {
        let all = &self.profile.layers;
        let mut shown: Vec<_> = all.iter().collect();
        if !self.all && all.len() > LAYERS {
            shown.shared_sort_by_key(|layer| Reverse(layer.seconds.to_bits()));
            shown.truncate(LAYERS);
        }
        let slowest = all.iter().map(|layer| layer.seconds).fold(0.0, f64::max);
        let plain = |text: String| if out.look.ascii { in_ascii(&text) } else { text };
        let fit = |text: &str, share: usize| match out.look.is_screen {
            true => shorten(text, out.look.width / share),
            false => text.into(),
        };
        let row = |layer: &&LayerProfile| {
            let values = layer.output.as_ref();
            let of = |text: &dyn Fn(&Values) -> String| plain(values.map(text).unwrap_or_default());
            let tone = if values.is_some_and(Values::is_non_finite) { Tone::Error } else { Tone::Plain };
            let mut cells = vec![
                Cell::new(Tone::Strong, plain(fit(&layer.name, 5))),
                Cell::new(Tone::Plain, plain(shorten(&fit(&layer.label, 6), 24))),
                Cell::new(Tone::Type, of(&|values| dims_label(&values.shape))),
            ];
            cells.extend(self.time_cells(out, layer.seconds, slowest));
            cells.extend([
                Cell::right(
                    Tone::Plain,
                    if layer.alive_bytes > 0 { byte_size(layer.alive_bytes) } else { String::new() },
                ),
                Cell::new(tone, of(&range_text)),
                Cell::right(Tone::Warning, of(&dead_text)),
            ]);
            cells
        };
        let has_dead =
            shown.iter().filter_map(|layer| layer.output.as_ref()).any(|values| values.dead_units > 0);
        let titles = [
            "layer",
            "does",
            "output",
            "time",
            "",
            "",
            "alive",
            "values",
            if has_dead { "dead" } else { "" },
        ];
        let table: Table = [header(&titles, &[3, 6, 8])].into_iter().chain(shown.iter().map(row)).collect();
        table.write(out, 0);
        if shown.len() < all.len() {
            let rest = counted(all.len() - shown.len(), "faster layer");
            out.line(Tone::Dim, format_args!("and {rest}; --all lists every one, in order"));
        }
    }

    fn write_ops(&self, out: &mut Text) {
        let ops = &self.profile.ops;
        let row = |op: &OpProfile| {
            let mut cells = vec![
                Cell::new(Tone::Op, &op.op),
                Cell::right(Tone::Plain, thousands(op.nodes)),
                Cell::right(Tone::Plain, thousands(op.runs)),
            ];
            cells.extend(self.time_cells(out, op.seconds, ops[0].seconds));
            cells.push(Cell::right(Tone::Plain, byte_size(op.largest_bytes)));
            cells
        };
        let titles = header(&["op", "nodes", "runs", "time", "", "", "largest"], &[1, 2, 3, 6]);
        let rows = ops.iter().take(if self.all { usize::MAX } else { OPS }).map(row);
        let table: Table = [titles].into_iter().chain(rows).collect();
        table.write(out, 0);
    }
}

fn header(titles: &[&str], on_the_right: &[usize]) -> Vec<Cell> {
    let cell = |(index, title)| match on_the_right.contains(&index) {
        true => Cell::right(Tone::Dim, title),
        false => Cell::new(Tone::Dim, title),
    };
    titles.iter().enumerate().map(cell).collect()
}

impl Report for ProfileReport {
    fn text(&self, out: &mut Text) {
        let profile = &self.profile;
        self.fed.write(out);
        self.write_layers(out);
        out.end();
        self.write_ops(out);
        out.end();
        if let Some(layer) = &profile.first_non_finite {
            out.put(Tone::Error, format_args!("The first NaN or infinity is in {layer}"));
            out.line(Tone::Plain, "; `eval --until-non-finite` finds the op.");
        }
        out.put(Tone::Strong, duration(profile.seconds));
        let threads = counted(profile.threads, "thread");
        out.line(
            Tone::Plain,
            format_args!(" on {threads}, with at most {} alive", byte_size(profile.peak_bytes)),
        );
        out.line(Tone::Dim, "These are tfscope's times, not TensorFlow's: a guide to proportions.");
    }
}
