//! What `eval` reports.

use serde::Serialize;

use super::expect::{self, Comparison};
use crate::command::{CommandError, Workspace};
use crate::eval::NonFiniteStop;
use crate::report::{Cell, Report, Table, Text, Tone, counted, thousands};
use crate::schema::format_float;
use crate::tensor::{DType, MOST_IN_FULL, Printed, Shape, Stats, TensorHandle};

/// The results of a run, or the place where it stopped.
#[derive(Debug, Default, Serialize)]
pub struct EvalReport {
    /// One for each fetch.
    pub results: Vec<TensorSummary>,
    /// The inputs that were given random values, each with its shape.
    pub random: Vec<String>,
    /// What was done to the images that were fed.
    pub notes: Vec<String>,
    /// Each result that `--expect` has an array for, against that array.
    pub expected: Vec<Comparison>,
    /// How many ops ran.
    pub ops_run: u64,
    /// The file that the results went to.
    pub written: Option<String>,
    /// The op that `--until-non-finite` stopped at.
    pub non_finite: Option<Stop>,
    /// The first node that made a NaN or infinity, if none of those reached the results.
    pub passing_non_finite: Option<String>,
    /// Whether the run looked for one.
    #[serde(skip)]
    pub is_watched: bool,
}

/// A tensor that a run made or used.
#[derive(Debug, Serialize)]
pub struct TensorSummary {
    /// Its name, as it was typed.
    pub name: String,
    /// In a session, what `tensor` and `--feed` know it as, such as `$1`.
    pub handle: Option<String>,
    /// Its dtype.
    pub dtype: DType,
    /// Its shape.
    pub shape: Shape,
    /// Its statistics.
    #[serde(flatten)]
    pub stats: Stats,
    /// Its values, if they are few and have not gone to a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<crate::command::tensors::tensor::Values>,
    #[serde(skip)]
    printed: Option<Printed>,
}

/// The op at which the results' NaN or infinity began.
#[derive(Debug, Serialize)]
pub struct Stop {
    /// Its node.
    pub node: String,
    /// Its op.
    pub op: String,
    /// The calls that led to it, outermost first.
    pub callers: Vec<String>,
    /// What it made.
    pub output: TensorSummary,
    /// What it was given.
    pub inputs: Vec<TensorSummary>,
    /// The feed, constant or variable that was not finite to begin with, if the op had it from one.
    pub given: Option<String>,
}

impl TensorSummary {
    /// Sums a tensor up, and in a session keeps it for later commands.
    pub(super) fn new(
        workspace: &mut Workspace,
        name: String,
        tensor: TensorHandle,
        with_values: bool,
    ) -> Result<Self, CommandError> {
        let describe = || {
            Ok(Self {
                name: name.clone(),
                handle: workspace.is_session.then(|| format!("${}", workspace.results.len() + 1)),
                dtype: tensor.dtype(),
                shape: tensor.shape(),
                stats: tensor.stats(workspace.task())?,
                values: (with_values && tensor.elements() <= MOST_IN_FULL)
                    .then(|| tensor.to_tensor())
                    .transpose()?
                    .map(crate::command::tensors::tensor::Values),
                printed: with_values.then(|| Printed::read(&tensor, false)).transpose()?,
            })
        };
        let summary = describe().map_err(|error| CommandError::tensor(&name, error))?;
        if workspace.is_session {
            workspace.results.push((name, tensor));
        }
        Ok(summary)
    }

    fn row(&self, label: &str) -> Vec<Cell> {
        let Stats { min, max, mean, nan, inf, .. } = self.stats;
        let is_plain =
            self.dtype == DType::STRING || self.printed.is_some() && self.shape.elements() <= Some(1);
        let figure = |label, value: Option<f64>| match value.filter(|_| !is_plain) {
            Some(value) => Cell::new(Tone::Dim, format_args!("{label} {}", format_float(value, 6))),
            None => Cell::default(),
        };
        let count = |label, count| {
            if count > 0 {
                Cell::new(Tone::Error, format_args!("{} {label}", thousands(count)))
            } else {
                Cell::default()
            }
        };
        vec![
            Cell::new(Tone::Dim, label),
            Cell::new(Tone::Good, self.handle.as_deref().unwrap_or_default()),
            Cell::new(Tone::Strong, &self.name),
            Cell::new(Tone::Type, format_args!("{} {}", self.dtype, self.shape)),
            figure("min", min),
            figure("max", max),
            figure("mean", mean),
            count("NaN", nan),
            count("inf", inf),
        ]
    }
}

impl Stop {
    pub(super) fn new(workspace: &mut Workspace, stop: NonFiniteStop) -> Result<Self, CommandError> {
        let model = workspace.model()?.clone();
        let graph = &model.graph;
        let node = model.graph.node(stop.node);
        let mut summary = |port, tensor| {
            TensorSummary::new(
                workspace,
                graph.port_name(port).unwrap_or_default(),
                TensorHandle::new(tensor),
                false,
            )
        };
        Ok(Self {
            node: node.full_name(),
            op: node.op().into(),
            callers: stop.callers.iter().map(|&id| graph.node(id).full_name()).collect(),
            given: stop.given.and_then(|port| graph.port_name(port)),
            inputs: stop
                .inputs
                .into_iter()
                .map(|(port, tensor)| summary(port, tensor))
                .collect::<Result<_, _>>()?,
            output: summary(crate::graph::Port::new(stop.node, stop.output.0), stop.output.1)?,
        })
    }

    fn write(&self, out: &mut Text) {
        let what = if self.output.stats.nan > 0 { "NaN" } else { "infinity" };
        out.put(Tone::Error, format_args!("The first {what}"))
            .plain(" is made by ")
            .put(Tone::Strong, &self.node);
        out.plain(" (").put(Tone::Op, &self.op).plain(")").end();
        self.callers
            .iter()
            .rev()
            .for_each(|caller| out.line(Tone::Dim, format_args!("  called from {caller}")));
        let rows = self.inputs.iter().map(|input| input.row("in")).chain([self.output.row("out")]);
        rows.collect::<Table>().write(out, 2);
        if let Some(given) = &self.given {
            out.line(
                Tone::Warning,
                format_args!("{given} was not finite to begin with: it is a feed, a constant or a variable."),
            );
        }
    }
}

impl Report for EvalReport {
    fn text(&self, out: &mut Text) {
        const MOST_LISTED: usize = 6;
        if !self.random.is_empty() {
            let more =
                self.random.len().checked_sub(MOST_LISTED + 1).map(|more| format!(" and {} more", more + 1));
            let listed = self.random[..self.random.len().min(MOST_LISTED)].join(", ");
            out.line(Tone::Dim, format_args!("Random values for {listed}{}", more.unwrap_or_default()));
        }
        self.notes.iter().for_each(|note| out.wrapped(Tone::Dim, note).end());
        if let Some(stop) = &self.non_finite {
            return stop.write(out);
        }
        if self.written.is_some() || !self.expected.is_empty() {
            self.results.iter().map(|result| result.row("")).collect::<Table>().write(out, 0);
        }
        for (result, printed) in
            self.results.iter().filter_map(|result| Some((result, result.printed.as_ref()?)))
        {
            Table::from_iter([result.row("")]).write(out, 0);
            printed
                .lines(out.look.width.saturating_sub(2))
                .iter()
                .for_each(|line| out.line(Tone::Plain, format_args!("  {line}")));
        }
        if let Some(node) = &self.passing_non_finite {
            let ran = counted(self.ops_run, "op");
            out.line(Tone::Good, format_args!("No NaN or infinity reaches the results ({ran} ran)."));
            out.line(Tone::Dim, format_args!("The first on the way is made by {node}."));
        } else if self.is_watched {
            out.line(
                Tone::Good,
                format_args!("No op made a NaN or infinity ({} ran).", thousands(self.ops_run)),
            );
        } else if self.results.is_empty() {
            out.line(Tone::Plain, format_args!("Ran {}.", counted(self.ops_run, "op")));
        }
        expect::write(out, &self.expected);
        self.written.iter().for_each(|path| out.line(Tone::Good, format_args!("Wrote {path}")));
    }

    fn has_findings(&self) -> bool {
        self.non_finite.is_some() || self.expected.iter().any(|comparison| !comparison.ok)
    }
}
