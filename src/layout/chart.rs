//! A model as rows in the order of execution, with frames around what is open and rails for the edges.
//!
//! A chart is made whole, once for each folding, so nothing in it moves as it is scrolled.

use foldhash::HashMap;

use super::listing::{self, NO_ROW, Row, RowKind};
use super::rails::Rails;
use super::{Folding, Item, Structure};
use crate::anatomy::{EntryId, LayerId, OpPosition};

#[derive(Debug, Default)]
pub(crate) struct Chart {
    pub rows: Vec<Row>,
    pub(super) rails: Rails,
    /// By layer: the row that it is, is in, or starts with.
    layer_rows: Vec<u32>,
    /// By op, for those with a row of their own. Empty if none has.
    op_rows: Vec<u32>,
    /// The rows of all other items.
    other_rows: HashMap<Item, u32>,
}

impl Chart {
    /// Lays out some entries, with at most this many rails side by side.
    pub fn new(structure: &Structure, folding: &Folding, roots: &[EntryId], most_rails: usize) -> Self {
        let mut chart = Self {
            rows: listing::rows(structure, folding, roots, usize::MAX),
            layer_rows: vec![NO_ROW; structure.anatomy.layers().len()],
            ..Self::default()
        };
        chart.index(structure);
        chart.rails = Rails::new(chart.rows.len(), chart.edges(structure), most_rails, |row| {
            chart.rows[row].kind == RowKind::Leaf
        });
        chart
    }

    fn index(&mut self, structure: &Structure) {
        for (row, at) in self.rows.iter().zip(0..).filter(|(row, _)| row.kind != RowKind::Foot) {
            match (row.item, structure.as_layer(row.item)) {
                (_, Some(layer)) => self.layer_rows[layer.index()] = at,
                (Item::Op(op), _) => {
                    self.op_rows.resize(structure.ops.all().len(), NO_ROW);
                    self.op_rows[op.index()] = at;
                }
                (item, _) => {
                    self.other_rows.entry(item).or_insert(at);
                    if row.kind == RowKind::Leaf {
                        structure.layers(item).for_each(|layer| self.layer_rows[layer.index()] = at);
                    }
                }
            }
        }
    }

    fn op_row(&self, structure: &Structure, op: OpPosition) -> u32 {
        let own = self.op_rows.get(op.index()).filter(|&&row| row != NO_ROW);
        own.copied().unwrap_or(self.layer_rows[structure.ops.get(op).layer.index()])
    }

    /// Every edge, as the rows of its source and of its consumer.
    fn edges(&self, structure: &Structure) -> Vec<(u32, u32)> {
        let ops = &structure.ops;
        let mut edges = Vec::with_capacity(self.rows.len());
        let mut add = |from: u32, to: u32| {
            if from != to && from != NO_ROW && to != NO_ROW {
                edges.push((from, to));
            }
        };
        let end_row = |layer: LayerId, op: Option<OpPosition>| {
            op.map_or(self.layer_rows[layer.index()], |op| self.op_row(structure, op))
        };
        // By layer: the last layer in which an op was found to read it.
        let mut readers = vec![None; self.layer_rows.len()];
        for (id, layer) in structure.anatomy.layers() {
            for op in ops.of(id) {
                for input in ops.inputs(op) {
                    readers[ops.get(input).layer.index()] = Some(id);
                    add(self.op_row(structure, input), self.op_row(structure, op));
                }
            }
            // An edge that runs through plumbing alone still joins its layers.
            for &input in layer.inputs.iter().filter(|input| readers[input.index()] != Some(id)) {
                add(end_row(input, ops.of(input).next_back()), end_row(id, ops.of(id).next()));
            }
        }
        edges
    }

    /// The row that is an item, or else that holds it or that it starts with.
    pub fn row_of(&self, structure: &Structure, item: Item) -> Option<usize> {
        let row = match (item, self.other_rows.get(&item)) {
            (_, Some(&row)) => row,
            (Item::Op(op), _) => self.op_row(structure, op),
            _ => self.layer_rows[structure.ends(item)[0].index()],
        };
        (row != NO_ROW).then_some(row as usize)
    }

    /// The rows that are no part of a frame.
    pub fn leaves(&self) -> impl Iterator<Item = usize> {
        (0..self.rows.len()).filter(|&row| self.rows[row].kind == RowKind::Leaf)
    }

    /// The top rows of the frames around a row, from the inside out.
    pub fn frames(&self, row: usize) -> impl Iterator<Item = usize> + Clone {
        let around =
            |row: usize| Some(self.rows[row].frame).filter(|&top| top != NO_ROW).map(|top| top as usize);
        std::iter::successors(around(row), move |&top| around(top))
    }

    /// The rows that feed one, or that it feeds.
    pub fn neighbours(&self, row: usize, is_input: bool) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.rails.neighbours(row, is_input)
    }

    /// A row's name, without what the frames around it have said.
    pub fn name(&self, structure: &Structure, row: usize) -> String {
        let name = match self.rows[row].item {
            Item::Op(op) => return structure.op_name(op).into(),
            Item::Copies(_) => return "…".into(),
            item => structure.name(item),
        };
        let relative = |top: usize| {
            let [first, last] =
                structure.ends(self.rows[top].item).map(|layer| &*structure.anatomy.layer(layer).name);
            let same = first.bytes().zip(last.bytes()).take_while(|(a, b)| a == b).count();
            let base = &first[..=first.as_bytes()[..same].iter().rposition(|byte| b"/_-.".contains(byte))?];
            // Of `dense_1` and `dense_2`, a bare number would say too little.
            let rest = name.strip_prefix(base)?;
            let is_telling = rest.contains(char::is_alphabetic) || base.contains(char::is_numeric);
            (is_telling && !rest.is_empty()).then(|| rest.replace(&format!("…{base}"), "…"))
        };
        self.frames(row).find_map(relative).unwrap_or_else(|| name.clone())
    }
}
