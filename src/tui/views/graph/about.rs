//! What is said about a selected layer, block, repeat or loop.

use foldhash::HashSet;

use super::details::{write_differences, write_op, write_problems};
use super::{Context, Target};
use crate::command::run::profile::{dead_text, range_text};
use crate::graph::NodeId;
use crate::layout::{Chart, Item, Measure, Structure, dims_label, tone_of};
use crate::measure::error_text;
use crate::report::duration;
use crate::report::{Cell, Tone, byte_size, counted, thousands};
use crate::tui::page::Page;
use crate::tui::paint::Spans;

/// The most lines of one kind.
const MOST_LINES: usize = 200;
/// A layer of no more ops than this has them listed.
const MOST_OPS_LISTED: usize = 12;

/// The nodes of an item, with those that prepare its weights.
pub(super) fn nodes(structure: &Structure, item: Item) -> Box<dyn Iterator<Item = NodeId> + '_> {
    match item {
        Item::Op(_) | Item::Loop(_) => Box::new(structure.ops_in(item).map(|op| structure.ops.get(op).node)),
        _ => Box::new(structure.layers(item).flat_map(|layer| structure.anatomy.nodes(layer))),
    }
}

/// The rows that feed an item, or that it feeds, each with the shape that is passed.
pub(super) fn neighbours(
    structure: &Structure,
    chart: &Chart,
    item: Item,
    is_input: bool,
) -> Vec<(Spans, Option<Target>)> {
    let mut seen = HashSet::default();
    let line = |(other, passed)| {
        let row = chart.row_of(structure, Item::Op(other)).filter(|&row| seen.insert(row))?;
        let other = chart.rows[row].item;
        let cells = vec![
            (Tone::Plain, structure.title(other)),
            (Tone::Type, dims_label(structure.ops.shape(passed))),
            (Tone::Dim, structure.label(other)),
        ];
        Some((cells, Some(Target::Item(other))))
    };
    structure.border(item, is_input).into_iter().filter_map(line).take(10 * MOST_LINES).collect()
}

/// The weights of an item's layers, in their order.
pub(super) fn weights(context: &Context, structure: &Structure, item: Item) -> Page {
    let analysis = &context.analysis;
    let weights = structure.layers(item).flat_map(|layer| &structure.anatomy.layer(layer).weights);
    let line = |weight: &crate::anatomy::Weight| {
        let stored = weight.node.and_then(|node| analysis.outline.stored(analysis.graph().node(node)));
        let size =
            stored.map_or(byte_size(weight.bytes), |tensor| format!("{} {}", tensor.dtype(), tensor.shape()));
        let cells = vec![
            Cell::new(Tone::Plain, &weight.name),
            Cell::new(Tone::Type, size),
            Cell::new(Tone::Dim, if weight.is_shared { "shared" } else { "" }),
        ];
        (cells, Some(weight.node.map_or_else(|| Target::Variable(weight.name.clone()), Target::Tensor)))
    };
    let mut page = Page::default();
    page.table(0, weights.take(10 * MOST_LINES).map(line));
    page
}

/// What an item stores and computes, each with its share of the whole model's.
fn figures(structure: &Structure, item: Item) -> Vec<Spans> {
    let totals = structure.totals(item);
    let figure = |measure: Measure, words: &str| {
        let reading = measure.read(&structure.anatomy, totals);
        let text = Some(measure.scale().text(reading)).filter(|text| !text.is_empty())?;
        let share = measure
            .scale()
            .share(reading, measure.total(&structure.anatomy))
            .filter(|_| measure != Measure::Bytes);
        Some(vec![
            (Tone::Strong, text),
            (Tone::Dim, format!(" {words}{}", share.map_or(String::new(), |own| format!(" ({own})")))),
        ])
    };
    let all = [
        figure(Measure::Macs, "MACs"),
        figure(Measure::Parameters, "parameters"),
        figure(Measure::Bytes, "stored"),
        figure(Measure::Memory, "of activations alive"),
    ];
    all.into_iter().flatten().collect()
}

/// What the last run showed of some layers: their time, and the last one's output.
fn measured(context: &Context, structure: &Structure, item: Item) -> Vec<Spans> {
    let run =
        context.workspace.measured.as_ref().filter(|_| matches!(item, Item::Entry(_) | Item::Copies(_)));
    let found = |id| run?.layers.get(&structure.anatomy.layer(id).name);
    let layers: Vec<_> = run.into_iter().flat_map(|_| structure.layers(item)).filter_map(found).collect();
    let seconds: f64 = layers.iter().map(|layer| layer.seconds).sum();
    let values = layers.last().and_then(|layer| layer.values.as_ref());
    let all = [
        ((seconds > 0.0).then(|| duration(seconds)), " to run"),
        (values.map(range_text), " in its output"),
        (values.map(dead_text), " units dead"),
        (layers.last().and_then(|layer| layer.error).map(error_text), " from the other model"),
    ];
    let phrase = |(text, words): (Option<String>, &str)| {
        Some(vec![(Tone::Strong, text.filter(|text| !text.is_empty())?), (Tone::Dim, words.into())])
    };
    all.into_iter().filter_map(phrase).collect()
}

/// How much an item holds, and how much of that no row shows.
fn contents(structure: &Structure, item: Item) -> String {
    let layers = structure.layers(item).count();
    let ops = structure.ops_in(item).count();
    let hidden = nodes(structure, item).count().saturating_sub(ops);
    let counts = [
        (layers > 1).then(|| counted(layers, "layer")),
        (ops > 1).then(|| counted(ops, "op")),
        (hidden > 0).then(|| format!("{} hidden", counted(hidden, "node"))),
    ];
    counts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub(super) fn write(
    page: &mut Page,
    context: &Context,
    structure: &Structure,
    chart: &Chart,
    item: Item,
    width: usize,
) {
    write_differences(page, context, nodes(structure, item), width);
    write_problems(page, context, nodes(structure, item), width);
    let layer = structure.as_layer(item);
    let class = layer.and_then(|layer| structure.anatomy.layer(layer).class.as_deref());
    page.add(width, None, |out| {
        out.wrapped(tone_of(structure.category(item)), &structure.label(item));
        class.into_iter().for_each(|class| _ = out.put(Tone::Strong, format_args!("  {class}")));
        out.put(Tone::Dim, format_args!("  {}", contents(structure, item))).end();
    });
    page.phrases(width, None, figures(structure, item));
    page.phrases(width, None, measured(context, structure, item));

    let mut lines = Vec::new();
    for (side, is_input) in [("in", true), ("out", false)] {
        let all = neighbours(structure, chart, item, is_input);
        let more = all.len().saturating_sub(MOST_LINES);
        for (index, (mut cells, target)) in all.into_iter().take(MOST_LINES).enumerate() {
            cells[2] = (Tone::Dim, if index == 0 { side } else { "" }.into());
            cells.rotate_right(1);
            lines.push((cells, target));
        }
        lines.extend(
            (more > 0).then(|| {
                (vec![Default::default(), (Tone::Dim, format!("and {} more", thousands(more)))], None)
            }),
        );
    }
    let results = structure.layers(item).flat_map(|layer| &structure.anatomy.layer(layer).results);
    let result = |name: &String| (vec![(Tone::Dim, "result".into()), (Tone::Strong, name.clone())], None);
    lines.extend(results.take(MOST_LINES).map(result));
    page.table_within(width, 0, 1, lines);

    let listed = layer.map(|layer| structure.ops.of(layer)).filter(|ops| ops.len() <= MOST_OPS_LISTED);
    for op in listed.into_iter().flatten() {
        write_op(page, structure.node(op), Some(Target::Item(Item::Op(op))), width);
    }
    for (index, mut row) in weights(context, structure, item).rows.into_iter().take(MOST_LINES).enumerate() {
        row.spans.insert(0, (Tone::Dim, if index == 0 { "uses " } else { "     " }.into()));
        page.rows.push(row);
    }
}
