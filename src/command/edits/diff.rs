//! `diff`: what changed between two models.

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;

use crate::command::run::expect::parse_tolerance;
use crate::command::run::parting::{self, RunComparison};
use crate::command::run::setup::RunOptions;
use crate::command::session::Request;
use crate::command::{Command, CommandError, Workspace};
use crate::diff::{self, Change, Delta, EntryChange, Renamed, WeightChange};
use crate::format::Model;
use crate::layout::Differences;
use crate::report::{Cell, Report, Table, Text, Tone, counted, thousands};
use crate::schema::format_float;

/// Compare with another model: signatures, nodes, attrs, edges, shapes and weights
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Diff {
    /// The newer model, in any format. In a session, leave it out to see the unsaved edits
    #[arg(value_name = "FILE")]
    pub other: Option<PathBuf>,
    /// List every change, instead of the first few of each kind
    #[arg(short, long)]
    pub all: bool,
    /// Show the differences on the diagram, in the explorer
    #[arg(long, conflicts_with = "all")]
    pub browse: bool,
    /// Compare only this part of the models
    #[arg(long, value_name = "PART", conflicts_with = "run")]
    pub only: Option<Part>,
    /// Run both on the same inputs, given or random, and show where their values part
    #[arg(long)]
    pub run: bool,
    /// With --run, the share of its largest magnitude by which an output may differ [default: 0.001]
    #[arg(long, value_name = "X", requires = "run", value_parser = parse_tolerance)]
    pub tolerance: Option<f64>,
    /// What `--run` runs them on.
    #[command(flatten)]
    pub inputs: RunOptions,
}

/// What `diff` can be kept to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    /// The names, dtypes and shapes of inputs and outputs
    Signatures,
}

/// How two models differ.
#[derive(Debug, Clone, Serialize)]
pub struct Comparison {
    /// Whether all that both hold was compared, and nothing does.
    pub same: bool,
    /// The differences.
    #[serde(flatten)]
    pub diff: diff::Diff,
    /// With `--run`, how their values compare.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<RunComparison>,
    #[serde(skip)]
    all: bool,
    #[serde(skip)]
    only: Option<Part>,
}

impl Command for Diff {
    type Report = Comparison;

    fn run(self, workspace: &mut Workspace) -> Result<Comparison, CommandError> {
        if !self.run && self.inputs.is_given() {
            return Err(CommandError::Usage("feeds and the other options of a run need --run".into()));
        }
        let open = workspace.model()?.clone();
        let (old, new) = match (&self.other, workspace.last_saved()) {
            (Some(path), _) => {
                // `--graph` numbers the first model's graphs.
                let mut opener = workspace.clone();
                opener.options.graph = None;
                (open, Arc::new(opener.load(path)?))
            }
            (None, Some(saved)) if workspace.is_session => (saved.clone(), open),
            (None, _) => return Err(CommandError::Usage("`diff` needs a second model".into())),
        };
        let run = self.run.then(|| self.run_both(workspace, [&old, &new])).transpose()?;
        let diff = match self.only {
            Some(Part::Signatures) => diff::compare_interfaces([&old, &new]),
            None => self.compare_all(workspace, [&old, &new])?,
        };
        if let Some(run) = &run {
            workspace.measured =
                Some(crate::layout::Measured::of_parting(&run.parting, self.inputs.typed()).into());
        }
        new.snapshot.verify()?;
        if !self.run && (self.browse || workspace.is_session && !self.all) {
            let open_side = usize::from(self.other.is_none());
            workspace.differences = Some(Differences::new(&diff, [&old, &new], open_side).into());
        }
        if self.browse {
            workspace.request = Some(Request::Browse(None));
        }
        workspace.set_aside(new);
        Ok(Comparison {
            same: diff.is_empty() && !diff.is_incomplete,
            diff,
            run,
            all: self.all,
            only: self.only,
        })
    }
}

impl Diff {
    fn compare_all(
        &self,
        workspace: &Workspace,
        [old, new]: [&Arc<Model>; 2],
    ) -> Result<diff::Diff, CommandError> {
        let mut diff = diff::compare(old, new, workspace.task())?;
        diff::name_layers([old, new], &mut diff);
        if self.other.is_some() {
            diff::compare_other_graphs([old, new], &workspace.options, &mut diff)?;
        }
        Ok(diff)
    }

    fn run_both(
        &self,
        workspace: &Workspace,
        models: [&Arc<Model>; 2],
    ) -> Result<RunComparison, CommandError> {
        let [old, new] = models.map(|model| workspace.with_model(model));
        parting::compare([&old, &new], &self.inputs, self.tolerance.unwrap_or(0.001))
    }
}

/// Without `--all`, how many rows a section has.
const ROWS: usize = 20;
/// Without `--all`, more changes than this that are alike share a row.
const ALIKE: usize = 3;

/// The items that share a key, in order of first appearance: each run's first item, and its length.
/// A short run is given item by item.
fn grouped<'a, T, K: std::hash::Hash + Eq>(items: &'a [T], key: impl Fn(&'a T) -> K) -> Vec<(&'a T, usize)> {
    let mut counts = HashMap::<K, usize>::default();
    items.iter().for_each(|item| *counts.entry(key(item)).or_default() += 1);
    let rows = items.iter().filter_map(|item| match counts.get_mut(&key(item))? {
        0 => None,
        1..=ALIKE => Some((item, 1)),
        count => Some((item, std::mem::take(count))),
    });
    rows.take(ROWS).collect()
}

/// What is cut from the front and the back of an old name, and what is put there.
fn pattern(renamed: &Renamed) -> [&str; 4] {
    let Renamed { before, after } = renamed;
    // `memcmp` is many times slower on a literal "", whose pointer dangles.
    let none = &before[..0];
    if let Some(prefix) = after.strip_suffix(before.as_str()) {
        return [none, none, prefix, none];
    }
    if let Some((prefix, suffix)) = after.split_once(before.as_str()) {
        return [none, none, prefix, suffix];
    }
    if let Some((prefix, suffix)) = before.split_once(after.as_str()) {
        return [prefix, suffix, none, none];
    }
    let shared =
        before.rsplit('/').zip(after.rsplit('/')).take_while(|(a, b)| a == b).map(|part| part.0.len() + 1);
    let shared = shared.sum::<usize>().saturating_sub(1);
    [&before[..before.len() - shared], none, &after[..after.len() - shared], none]
}

impl Comparison {
    fn rows<'a, T, K: std::hash::Hash + Eq>(
        &self,
        items: &'a [T],
        key: impl Fn(&'a T) -> K,
    ) -> Vec<(&'a T, usize)> {
        if self.all { items.iter().map(|item| (item, 1)).collect() } else { grouped(items, key) }
    }

    fn section(out: &mut Text, title: &str, total: usize, rows: impl Iterator<Item = (Vec<Cell>, usize)>) {
        if total == 0 {
            return;
        }
        out.put(Tone::Strong, title).line(Tone::Dim, format_args!("  {}", thousands(total)));
        let mut left = total;
        rows.inspect(|row| left -= row.1).map(|row| row.0).collect::<Table>().write(out, 2);
        if left > 0 {
            out.line(Tone::Dim, format_args!("  and {} more; --all lists them", thousands(left)));
        }
    }

    fn changes(&self, out: &mut Text, title: &str, changes: &[Change]) {
        let arrow = out.glyph("→", "->");
        let row = |(change, count): (&Change, usize)| {
            let Delta { part, before, after } = &*change.delta;
            let more = if count > 1 { format!(" and {} more", thousands(count - 1)) } else { String::new() };
            let (sign, value) = signed(before.as_deref(), after.as_deref(), arrow);
            let name = Cell::new(Tone::Plain, format_args!("{}{more}", change.name));
            let layer = in_layer(change.layer.as_deref().filter(|_| count == 1), &change.name);
            (vec![sign, name, layer, Cell::new(Tone::Dim, part), Cell::new(Tone::Type, value)], count)
        };
        Self::section(
            out,
            title,
            changes.len(),
            self.rows(changes, |change| &change.delta).into_iter().map(row),
        );
    }

    fn renames(&self, out: &mut Text, renamed: &[Renamed]) {
        let arrow = out.glyph("→", "->");
        let row = |(renamed, count): (&Renamed, usize)| {
            let text = match pattern(renamed) {
                [old_front, old_back, front, back] if count > 1 => {
                    format!("{old_front}*{old_back} {arrow} {front}*{back}  ({})", counted(count, "node"))
                }
                _ => format!("{} {arrow} {}", renamed.before, renamed.after),
            };
            (vec![Cell::new(Tone::Warning, "~"), Cell::new(Tone::Plain, text)], count)
        };
        Self::section(out, "Renamed", renamed.len(), self.rows(renamed, pattern).into_iter().map(row));
    }

    fn weights(&self, out: &mut Text, title: &str, weights: &[WeightChange]) {
        let arrow = out.glyph("→", "->");
        let row = |change: &WeightChange| {
            // Where only the values differ, the dtype and shape are said once.
            let has_new_values = change.elements.is_some() && change.before != change.after;
            let [before, after] =
                [&change.before, &change.after].map(|side| side.as_ref().map(ToString::to_string));
            let values =
                change.after.as_ref().filter(|_| has_new_values).and_then(|after| after.values.as_deref());
            let (sign, value) = signed(before.as_deref(), values.or(after.as_deref()), arrow);
            let name = change.weight.as_ref().unwrap_or(&change.name);
            let layer = in_layer(change.layer.as_deref(), name);
            let mut cells = vec![sign, Cell::new(Tone::Plain, name), layer, Cell::new(Tone::Type, value)];
            if let Some(elements) = change.elements.filter(|_| change.before == change.after) {
                let cell = |tone, text: Option<String>| Cell::new(tone, text.unwrap_or_default());
                cells.extend([
                    cell(Tone::Plain, change.max_change.map(|max| format!("max {}", format_float(max, 3)))),
                    cell(
                        Tone::Plain,
                        change
                            .relative_change
                            .map(|ratio| format!("{}% of the norm", format_float(100.0 * ratio, 3))),
                    ),
                    cell(
                        Tone::Dim,
                        Some(format!("{} of {} differ", thousands(change.changed), thousands(elements))),
                    ),
                    cell(
                        Tone::Error,
                        (change.non_finite > 0)
                            .then(|| format!("{} NaN or infinite", thousands(change.non_finite))),
                    ),
                ]);
            }
            let entry = |entry: &EntryChange| {
                let (_, value) = signed(entry.before.as_deref(), entry.after.as_deref(), arrow);
                let what = match (&entry.before, &entry.after) {
                    (None, _) => "added ",
                    (_, None) => "removed ",
                    _ => "",
                };
                let index = Cell::new(Tone::Dim, format_args!("  [{}]", entry.index));
                (
                    vec![
                        Cell::default(),
                        index,
                        Cell::default(),
                        Cell::new(Tone::Type, format_args!("{what}{value}")),
                    ],
                    0,
                )
            };
            [(cells, 1)].into_iter().chain(change.entries.iter().map(entry)).collect::<Vec<_>>()
        };
        Self::section(
            out,
            title,
            weights.len(),
            weights.iter().take(if self.all { usize::MAX } else { ROWS }).flat_map(row),
        );
    }

    fn sections(&self, out: &mut Text, diff: &diff::Diff) {
        self.changes(out, "Signatures", &diff.signatures);
        self.changes(out, "Model", &diff.model);
        self.changes(out, "Functions", &diff.functions);
        self.changes(out, "Layers", &diff.layers);
        self.changes(out, "Nodes", &diff.nodes);
        self.renames(out, &diff.renamed);
        self.changes(out, "Attrs", &diff.attrs);
        self.changes(out, "Edges", &diff.edges);
        self.changes(out, "Shapes", &diff.shapes);
        self.weights(out, "Weights", &diff.weights);
        self.weights(out, "Dumped tensors", &diff.dumps);
    }
}

/// `in dense_1`, unless the name of what has changed starts with that.
fn in_layer(layer: Option<&str>, name: &str) -> Cell {
    let is_evident = |layer: &&str| {
        name.strip_prefix(*layer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', ':']))
    };
    layer
        .filter(|layer| !is_evident(layer))
        .map_or_else(Cell::default, |layer| Cell::new(Tone::Dim, format_args!("in {layer}")))
}

/// The sign of a change, and its values.
fn signed(before: Option<&str>, after: Option<&str>, arrow: &str) -> (Cell, String) {
    match (before, after) {
        (Some(before), Some(after)) if before != after => {
            (Cell::new(Tone::Warning, "~"), format!("{before} {arrow} {after}"))
        }
        (Some(same), Some(_)) => (Cell::new(Tone::Warning, "~"), same.into()),
        (Some(before), None) => (Cell::new(Tone::Error, "-"), before.into()),
        (None, after) => (Cell::new(Tone::Good, "+"), after.unwrap_or_default().into()),
    }
}

impl Report for Comparison {
    fn text(&self, out: &mut Text) {
        if let Some(run) = &self.run {
            run.write(out, self.all);
            if !self.same && !run.agrees() {
                out.line(Tone::Dim, "Without --run, `diff` lists what differs in their graphs and weights.");
            }
            return;
        }
        let diff = &self.diff;
        if self.same {
            let caveat = match self.only {
                Some(Part::Signatures) => " in the inputs and outputs",
                None if diff.not_compared.is_empty() => "",
                None => " in what could be compared",
            };
            out.line(Tone::Good, format_args!("No differences{caveat}."));
        }
        self.sections(out, diff);
        for other in &diff.other_graphs {
            out.line(Tone::Warning, format_args!("In the {}:", other.label));
            self.sections(out, &other.diff);
        }
        if diff.idle_seeds > 0 {
            let seeds = counted(diff.idle_seeds, "changed seed");
            out.line(Tone::Dim, format_args!("Left out: {seeds} that no signature's output depends on"));
        }
        for what in &diff.not_compared {
            out.put(Tone::Warning, "Not compared: ").wrapped(Tone::Plain, what).end();
        }
    }

    fn has_findings(&self) -> bool {
        !self.run.as_ref().map_or(self.same, RunComparison::agrees)
    }

    fn failure(&self) -> Option<&'static str> {
        self.run
            .as_ref()
            .map_or(self.diff.is_incomplete, RunComparison::is_inconclusive)
            .then_some("the models could not be compared in full")
    }
}
