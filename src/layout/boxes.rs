//! Some rows of a chart as a diagram of boxes.

use std::ops::Range;

use super::caption::{Caption, WIDEST_NAME, WIDEST_TITLE, cut};
use super::diagram::{Block, Connection};
use super::{Area, Chart, Diagram, Item, Outline, RowKind, Stroke, Structure, shorten, tone_of};

/// A box with more consumers than this has wires to the first few, and counts the rest.
const WIDEST_FAN: usize = 24;

impl Diagram {
    /// A box for each of these rows that is not a frame.
    pub fn of_chart(
        outline: &Outline,
        structure: &Structure,
        chart: &Chart,
        rows: Range<usize>,
        width: usize,
    ) -> Self {
        let rows: Vec<_> = rows.filter(|&row| chart.rows[row].kind == RowKind::Leaf).collect();
        let block = |&row: &usize| {
            let item = chart.rows[row].item;
            let hidden = [true, false].map(|is_input| chart.neighbours(row, is_input).len());
            let weights = match item {
                Item::Op(op) => outline.weights_label(structure.node(op)),
                // No wire below it can carry its shape.
                _ if hidden[1] == 0 => structure.shape_label(outline, item, WIDEST_NAME),
                _ => String::new(),
            };
            // There is no frame to say what a name is relative to.
            let name =
                if let Item::Copies(_) = item { chart.name(structure, row) } else { structure.title(item) };
            let caption = Caption {
                title: cut(&structure.label(item), WIDEST_TITLE),
                weights,
                name: shorten(&name, WIDEST_NAME),
                opens: structure.opens(item),
                goes_by_name: false,
                tone: tone_of(structure.category(item)),
            };
            Block { subject: item.into(), area: Area::default(), caption, hidden, is_cut: false }
        };
        let mut blocks: Vec<_> = rows.iter().map(block).collect();
        let mut connections = Vec::new();
        for (from, &row) in rows.iter().enumerate() {
            let shapes = Vec::from_iter(structure.shape(outline, chart.rows[row].item).cloned());
            let consumers = chart.neighbours(row, false).take(WIDEST_FAN);
            for to in consumers.filter_map(|consumer| rows.binary_search(&consumer).ok()) {
                blocks[from].hidden[1] -= 1;
                blocks[to].hidden[0] -= 1;
                connections
                    .push(Connection { shapes: shapes.clone(), ..Connection::new(from, to, Stroke::Data) });
            }
        }
        let place = |op| rows.binary_search(&chart.row_of(structure, Item::Op(op))?).ok();
        let states = structure.ops.loops().iter().flat_map(|own| &own.states);
        let fed_back = states.filter_map(|state| Some((place(state.next?)?, place(state.op)?)));
        connections.extend(
            fed_back.filter(|(from, to)| from > to).map(|(from, to)| Connection::new(from, to, Stroke::Back)),
        );
        Self::arrange(blocks, connections, false, width)
    }
}
