//! `layers`: the table that Keras's `summary()` prints, for any model.

use std::cmp::Reverse;
use std::sync::Arc;

use serde::Serialize;

use super::cost::count_text;
use super::outline::{describe_peak, headline, in_ascii, known_macs};
use crate::anatomy::{Anatomy, LayerId, LayerKind, Output, Totals};
use crate::command::{Command, CommandError, Workspace};
use crate::layout::{dims_label, shorten};
use crate::report::{Cell, Report, Table, Text, Tone, byte_size, thousands};
use crate::sort::SharedSort;
use crate::tensor::{Dim, Shape};

/// List the layers, with their shapes, parameters and costs
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Layers {
    /// Put the largest first, and list the layers of nested models among the rest
    #[arg(short, long, value_name = "COLUMN")]
    pub sort: Option<Column>,
    /// Show only this many
    #[arg(short = 'n', long, value_name = "N")]
    pub limit: Option<usize>,
    /// List each layer's weights under it
    #[arg(short, long)]
    pub weights: bool,
    /// Show what this signature needs, rather than the default one
    #[arg(long, value_name = "SIGNATURE")]
    pub signature: Option<String>,
}

/// What layers can be sorted by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Column {
    /// The name, in alphabetical order
    Name,
    /// The class or the label, in alphabetical order
    Class,
    /// The elements of the output
    Shape,
    /// The elements of the weights
    #[value(alias = "params")]
    Parameters,
    /// The bytes of the weights and vocabularies
    Bytes,
    /// The multiply-accumulates
    #[value(alias = "cost")]
    Macs,
    /// The bytes of activations that are alive while the layer runs
    Memory,
}

/// A layer, or a nested model with its own layers.
#[derive(Debug, Clone, Serialize)]
pub struct LayerRow {
    /// Its short name.
    pub name: String,
    /// Keras's class, if the file says.
    pub class: Option<Box<str>>,
    /// What it does.
    pub label: String,
    /// The shape of each output.
    pub shapes: Vec<Shape>,
    dims: Vec<Option<Vec<Dim>>>,
    /// The elements of its weights.
    pub parameters: u64,
    /// The bytes of its weights and vocabularies.
    pub bytes: u64,
    /// Its multiply-accumulates, unless some are unknown.
    pub macs: Option<u64>,
    /// The most bytes of activations that are alive while it runs, unless that is unknown.
    pub activation_bytes: Option<u64>,
    /// The names of its weights, which `tensor` takes.
    pub weights: Vec<String>,
    /// The names of the layers and inputs that feed it.
    pub inputs: Vec<String>,
    /// Those of a nested model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub layers: Vec<LayerRow>,
    #[serde(skip)]
    totals: Totals,
    #[serde(skip)]
    layer: Option<LayerId>,
}

/// A model's layers.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct LayerList {
    /// In the order of execution, unless they were sorted.
    pub rows: Vec<LayerRow>,
    #[serde(skip)]
    anatomy: Arc<Anatomy>,
    #[serde(skip)]
    options: Layers,
}

/// Scopes nested deeper than this are listed with the one around them.
const DEEPEST: usize = 8;

/// Its outputs are the `stated` ones, or else its last layer's.
fn row(
    anatomy: &Anatomy,
    layers: &[LayerId],
    name: &str,
    class: Option<Box<str>>,
    stated: &[Output],
) -> LayerRow {
    let all = || layers.iter().map(|&id| anatomy.layer(id));
    let is_inside = |id: &LayerId| layers.binary_search(id).is_ok();
    let mut totals = Totals::default();
    all().for_each(|layer| totals += layer.totals);
    let mut inputs: Vec<_> =
        all().flat_map(|layer| &layer.inputs).filter(|input| !is_inside(input)).collect();
    let mut seen = foldhash::HashSet::default();
    inputs.retain(|input| seen.insert(*input));
    let outputs = all().next_back().filter(|_| stated.is_empty()).map_or(stated, |last| &last.outputs);
    let shapes: Vec<_> = outputs.iter().map(|output| output.shape.clone()).collect();
    let is_memory_known = anatomy.peak.is_some_and(|peak| !peak.is_lower_bound);
    LayerRow {
        name: name.into(),
        class,
        label: String::new(),
        dims: shapes.iter().map(|shape| shape.dims().map(<[_]>::to_vec)).collect(),
        shapes,
        parameters: totals.parameters,
        bytes: totals.bytes,
        macs: known_macs(totals.cost),
        activation_bytes: is_memory_known.then_some(totals.peak_bytes),
        weights: all().flat_map(|layer| &layer.weights).map(|weight| weight.name.clone()).collect(),
        inputs: inputs.into_iter().map(|&input| anatomy.layer(input).name.clone()).collect(),
        layers: Vec::new(),
        totals,
        layer: None,
    }
}

fn layer_row(anatomy: &Anatomy, id: LayerId) -> LayerRow {
    let layer = anatomy.layer(id);
    LayerRow {
        label: anatomy.layer_label(id),
        layer: Some(id),
        ..row(anatomy, &[id], &layer.name, layer.class.clone(), &[])
    }
}

/// The rows for some layers, which are all in `depth` groups. A group stands where its first layer does.
fn nested_rows(anatomy: &Anatomy, layers: &[LayerId], depth: usize) -> Vec<LayerRow> {
    let group_of = |id: LayerId| {
        let around = std::iter::successors(anatomy.layer(id).group, |&inner| anatomy.groups()[inner].parent);
        around.collect::<Vec<_>>().into_iter().rev().nth(depth).filter(|_| depth < DEEPEST)
    };
    let mut members = foldhash::HashMap::<_, Vec<_>>::default();
    layers.iter().for_each(|&id| members.entry(group_of(id)).or_default().push(id));
    let to_row = |&id: &LayerId| {
        let Some(group) = group_of(id) else { return Some(layer_row(anatomy, id)) };
        let (inside, group) = (members.remove(&Some(group))?, &anatomy.groups()[group]);
        let label =
            crate::report::counted(inside.len(), "layer") + anatomy.sharing_note(inside.iter().copied());
        let layers = nested_rows(anatomy, &inside, depth + 1);
        Some(LayerRow {
            label,
            layers,
            ..row(anatomy, &inside, &group.name, group.class.clone(), &group.outputs)
        })
    };
    layers.iter().filter_map(to_row).collect()
}

impl Command for Layers {
    type Report = LayerList;

    fn run(self, workspace: &mut Workspace) -> Result<LayerList, CommandError> {
        let anatomy = workspace.anatomy_of(self.signature.as_deref())?;
        let mut ids: Vec<_> =
            anatomy.layers().filter(|(_, layer)| layer.kind != LayerKind::Input).map(|(id, _)| id).collect();
        let limit = self.limit.unwrap_or(usize::MAX);
        let rows = match self.sort {
            None => {
                ids.truncate(limit);
                nested_rows(&anatomy, &ids, 0)
            }
            Some(column) => {
                ids.shared_sort_by_cached_key(|&id| sort_key(&anatomy, id, column));
                ids.iter().take(limit).map(|&id| layer_row(&anatomy, id)).collect()
            }
        };
        Ok(LayerList { rows, anatomy, options: self })
    }
}

fn sort_key(anatomy: &Anatomy, id: LayerId, column: Column) -> (String, Reverse<u64>) {
    let layer = anatomy.layer(id);
    let known = |shape: &Shape| {
        shape
            .dims()
            .unwrap_or_default()
            .iter()
            .filter_map(|dim| dim.known())
            .map(i64::unsigned_abs)
            .fold(1, u64::saturating_mul)
    };
    let amount = match column {
        Column::Name => return (layer.name.clone(), Reverse(0)),
        Column::Class => {
            return (layer.class.as_deref().map_or_else(|| anatomy.layer_label(id), Into::into), Reverse(0));
        }
        Column::Shape => layer.outputs.iter().map(|output| known(&output.shape)).fold(0, u64::saturating_add),
        Column::Parameters => layer.totals.parameters,
        Column::Bytes => layer.totals.bytes,
        Column::Macs => layer.totals.cost.macs,
        Column::Memory => layer.totals.peak_bytes,
    };
    (String::new(), Reverse(amount))
}

/// `12%`, or nothing for less than half of one.
fn share(part: u64, whole: u64) -> String {
    let percent = (u128::from(part) * 100 + u128::from(whole) / 2).checked_div(whole.into()).unwrap_or(0);
    if percent == 0 { String::new() } else { format!("{percent}%") }
}

impl LayerList {
    fn add_cells(&self, out: &Text, row: &LayerRow, depth: usize, whole: Totals, table: &mut Vec<Vec<Cell>>) {
        let plain = |text: String| if out.look.ascii { in_ascii(&text) } else { text };
        let amount = |amount: u64, text: fn(u64) -> String| {
            Cell::right(Tone::Plain, if amount > 0 { text(amount) } else { String::new() })
        };
        let mut shapes: Vec<_> = row.shapes.iter().take(2).map(dims_label).collect();
        shapes.extend((row.shapes.len() > 2).then(|| format!("+{}", row.shapes.len() - 2)));
        let indent = "  ".repeat(depth);
        let fit = |text: &str, width| if out.look.is_screen { shorten(text, width) } else { text.into() };
        let shows_memory = self.options.sort == Some(Column::Memory);
        table.push(vec![
            Cell::new(
                if row.layers.is_empty() { Tone::Strong } else { Tone::Scope },
                format_args!("{indent}{}", fit(&row.name, out.look.width / 3)),
            ),
            Cell::new(Tone::Op, row.class.as_deref().unwrap_or_default()),
            Cell::new(Tone::Plain, plain(fit(&row.label, out.look.width / 4))),
            Cell::new(Tone::Type, plain(shapes.join(", "))),
            amount(row.parameters, thousands),
            Cell::right(Tone::Dim, share(row.parameters, whole.parameters)),
            amount(row.bytes, byte_size),
            Cell::right(Tone::Plain, count_text(row.totals.cost, out.glyph("≤", "<="))),
            Cell::right(Tone::Dim, share(row.totals.cost.macs, whole.cost.macs)),
            amount(row.activation_bytes.filter(|_| shows_memory).unwrap_or(0), byte_size),
        ]);
        let layer = row.layer.filter(|_| self.options.weights).map(|id| self.anatomy.layer(id));
        for weight in layer.iter().flat_map(|layer| &layer.weights) {
            let mut cells = vec![Cell::default(); 7];
            cells[0] = Cell::new(Tone::Dim, format_args!("{indent}  {}", weight.name));
            cells[2] = Cell::new(Tone::Dim, if weight.is_shared { "shared" } else { "" });
            cells[4] = Cell::right(Tone::Dim, thousands(weight.parameters));
            cells[6] = Cell::right(Tone::Dim, byte_size(weight.bytes));
            table.push(cells);
        }
        row.layers.iter().for_each(|inner| self.add_cells(out, inner, depth + 1, whole, table));
    }
}

impl Report for LayerList {
    fn text(&self, out: &mut Text) {
        if self.rows.is_empty() {
            return out.line(
                Tone::Plain,
                "There are no layers: nothing here computes a result. `ls` lists the nodes.",
            );
        }
        let has_classes = self.anatomy.layers().any(|(_, layer)| layer.class.is_some());
        let left = ["layer", if has_classes { "class" } else { "" }, "does", "output"]
            .map(|title| Cell::new(Tone::Dim, title));
        let memory = if self.options.sort == Some(Column::Memory) { "alive" } else { "" };
        let right = ["params", "", "bytes", "MACs", "", memory].map(|title| Cell::right(Tone::Dim, title));
        let mut table = vec![left.into_iter().chain(right).collect()];
        let whole = self.anatomy.totals();
        self.rows.iter().for_each(|row| self.add_cells(out, row, 0, whole, &mut table));
        Table::stream(out, 0, table);
        let mut facts = headline(&self.anatomy, out.glyph("≤", "<="));
        facts.extend((whole.bytes > 0).then(|| format!("{} stored", byte_size(whole.bytes))));
        out.line(Tone::Plain, facts.join(out.glyph(" · ", ", ")));
        if let Some(peak) = describe_peak(&self.anatomy) {
            out.line(Tone::Dim, peak);
        }
    }
}
