//! A number or a verdict for each part of a model, with the legend that explains it.
//!
//! Whatever is to be painted on a diagram is said once, for each layer, op and node. An [`Overlay`] adds it
//! up for blocks, repeats, scopes and calls.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{Item, Outline, Structure, Subject};
use crate::anatomy::{Anatomy, EntryKind, LayerId, OpPosition, Totals};
use crate::graph::{Entry, NodeId};
use crate::report::{Tone, byte_size, short_count};
use crate::sort::SharedSort;

/// What is known of one part. An amount of 0 says nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Reading {
    /// A quantity, or the number of a verdict, counted from 1.
    pub amount: u64,
    /// Whether some of the quantity is unknown.
    pub is_partial: bool,
}

impl From<u64> for Reading {
    fn from(amount: u64) -> Self {
        Self { amount, is_partial: false }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Verdict {
    pub sign: &'static str,
    pub word: &'static str,
    pub tone: Tone,
}

/// What readings mean, and how those of several parts make one.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Scale {
    /// Quantities that add up, with their spelling.
    Sum(fn(u64) -> String),
    /// Quantities of which the largest counts.
    Peak(fn(u64) -> String),
    /// Verdicts, of which a later one outweighs an earlier.
    Verdicts(&'static [Verdict]),
}

/// The tones of small, middling and large quantities, each with the least that it takes, in sixths of the largest.
const HEAT: [(u64, Tone); 3] = [(0, Tone::Good), (2, Tone::Warning), (4, Tone::Error)];

impl Scale {
    pub(super) fn combine(self, total: &mut Reading, part: Reading) {
        total.is_partial |= part.is_partial;
        total.amount = match self {
            Self::Sum(_) => total.amount.saturating_add(part.amount),
            Self::Peak(_) | Self::Verdicts(_) => total.amount.max(part.amount),
        };
    }

    pub fn verdict(self, reading: Reading) -> Option<Verdict> {
        let Self::Verdicts(all) = self else { return None };
        all.get(usize::try_from(reading.amount.checked_sub(1)?).ok()?).copied()
    }

    /// A reading in a few characters.
    pub fn text(self, reading: Reading) -> String {
        match (self, reading.amount, reading.is_partial) {
            (Self::Verdicts(_), ..) => {
                self.verdict(reading).map(|own| format!("{} {}", own.sign, own.word)).unwrap_or_default()
            }
            (_, 0, false) => String::new(),
            (_, 0, true) => "?".into(),
            (Self::Sum(spell) | Self::Peak(spell), amount, is_partial) => {
                spell(amount) + if is_partial { "+?" } else { "" }
            }
        }
    }

    /// The colour of a reading, where the largest that is drawn is `most`.
    pub fn tone(self, reading: Reading, most: u64) -> Option<Tone> {
        let sixths = (u128::from(reading.amount) * 6).checked_div(most.into()).unwrap_or(0);
        match self {
            Self::Verdicts(_) => Some(self.verdict(reading)?.tone),
            _ if reading.amount == 0 => None,
            _ => HEAT.iter().rfind(|step| sixths >= step.0.into()).map(|step| step.1),
        }
    }

    /// A reading's share of a whole, as `12%`, where quantities add up.
    pub fn share(self, reading: Reading, whole: Reading) -> Option<String> {
        let percent = (u128::from(reading.amount) * 200).checked_div(whole.amount.into())?.div_ceil(2);
        (matches!(self, Self::Sum(_)) && percent > 0 && !whole.is_partial).then(|| format!("{percent}%"))
    }

    /// What each colour stands for.
    pub fn legend(self, most: u64) -> Vec<(Tone, String)> {
        match self {
            Self::Verdicts(all) => {
                all.iter().map(|own| (own.tone, format!("{} {}", own.sign, own.word))).collect()
            }
            _ if most == 0 => vec![(Tone::Dim, "none known".into())],
            Self::Sum(spell) | Self::Peak(spell) => {
                let bound = |sixths: u64| spell((u128::from(most) * u128::from(sixths)).div_ceil(6) as u64);
                let limits = HEAT.iter().skip(1).map(|step| step.0).chain([6]);
                HEAT.iter()
                    .zip(limits)
                    .map(|(step, limit)| (step.1, format!("█ to {}", bound(limit))))
                    .collect()
            }
        }
    }
}

/// The quantities that every anatomy has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Measure {
    /// Multiply-accumulates
    Macs,
    /// Parameters
    Parameters,
    /// Bytes of weights
    Bytes,
    /// Bytes of activations that are alive at once
    Memory,
}

impl Measure {
    pub(crate) const ALL: [Self; 4] = [Self::Macs, Self::Parameters, Self::Bytes, Self::Memory];

    /// The one that says most about where a model's weight lies.
    pub(crate) fn telling(structure: &Structure) -> Self {
        let totals = structure.anatomy.totals();
        if totals.cost.macs == 0 && totals.parameters > 0 { Self::Parameters } else { Self::Macs }
    }

    pub(crate) fn title(self) -> &'static str {
        ["MACs", "params", "bytes", "memory"][self as usize]
    }

    pub(crate) fn scale(self) -> Scale {
        match self {
            Self::Macs | Self::Parameters => Scale::Sum(short_count),
            Self::Bytes => Scale::Sum(byte_size),
            Self::Memory => Scale::Peak(byte_size),
        }
    }

    pub(crate) fn read(self, anatomy: &Anatomy, totals: Totals) -> Reading {
        match self {
            Self::Macs => Reading { amount: totals.cost.macs, is_partial: totals.cost.uncounted > 0 },
            Self::Parameters => totals.parameters.into(),
            Self::Bytes => totals.bytes.into(),
            Self::Memory => Reading {
                amount: totals.peak_bytes,
                is_partial: totals.peak_bytes > 0 && anatomy.peak.is_some_and(|peak| peak.is_lower_bound),
            },
        }
    }

    /// That of a whole model.
    pub(crate) fn total(self, anatomy: &Anatomy) -> Reading {
        self.read(anatomy, anatomy.totals())
    }
}

#[derive(Debug)]
pub(crate) struct Overlay {
    pub title: &'static str,
    pub scale: Scale,
    /// That of the whole model.
    pub total: Reading,
    entries: Vec<Reading>,
    ops: Vec<Reading>,
    /// Those of later copies and of loops.
    others: HashMap<Item, Reading>,
    nodes: Vec<Reading>,
    scopes: Vec<Reading>,
}

/// Where an overlay's readings come from.
pub(crate) struct Readings<'a> {
    pub layer: &'a dyn Fn(LayerId) -> Reading,
    pub op: &'a dyn Fn(OpPosition) -> Reading,
    /// By node.
    pub nodes: Vec<Reading>,
}

impl Overlay {
    pub fn new(
        title: &'static str,
        scale: Scale,
        outline: &Outline,
        structure: &Structure,
        readings: Readings,
    ) -> Self {
        let mut overlay = Self {
            title,
            scale,
            total: Reading::default(),
            entries: vec![Reading::default(); structure.entry_count()],
            ops: structure.ops.all().map(readings.op).collect(),
            others: HashMap::default(),
            nodes: readings.nodes,
            scopes: Vec::new(),
        };
        overlay.add_up_entries(structure, readings.layer);
        overlay.add_up_scopes(outline);
        overlay
    }

    pub fn of_measure(measure: Measure, outline: &Outline, structure: &Structure) -> Self {
        let scale = measure.scale();
        let op = |op| measure.read(&structure.anatomy, structure.ops.get(op).totals);
        let mut nodes = vec![Reading::default(); outline.graph().len()];
        for position in structure.ops.all() {
            scale.combine(&mut nodes[structure.ops.get(position).node.index()], op(position));
        }
        let layer = |layer| measure.read(&structure.anatomy, structure.anatomy.layer(layer).totals);
        Self::new(measure.title(), scale, outline, structure, Readings { layer: &layer, op: &op, nodes })
    }

    /// From readings of nodes. An op has its node's. A layer has those of its nodes, as `judge` revises them.
    pub fn of_nodes(
        title: &'static str,
        scale: Scale,
        outline: &Outline,
        structure: &Structure,
        known: impl IntoIterator<Item = (NodeId, Reading)>,
        judge: impl Fn(LayerId, Reading) -> Reading,
    ) -> Self {
        let mut nodes = vec![Reading::default(); outline.graph().len()];
        known.into_iter().for_each(|(node, reading)| scale.combine(&mut nodes[node.index()], reading));
        let own = nodes.clone();
        let layer = |layer| {
            let mut total = Reading::default();
            structure.anatomy.nodes(layer).for_each(|node| scale.combine(&mut total, own[node.index()]));
            judge(layer, total)
        };
        let op = |op| own[structure.ops.get(op).node.index()];
        Self::new(title, scale, outline, structure, Readings { layer: &layer, op: &op, nodes })
    }

    fn add_up_entries(&mut self, structure: &Structure, of_layer: &dyn Fn(LayerId) -> Reading) {
        let scale = self.scale;
        for &id in structure.entries.iter().rev() {
            let entry = structure.anatomy.entry(id);
            let mut total =
                if entry.kind == EntryKind::Layer { of_layer(entry.first) } else { Reading::default() };
            for (position, child) in entry.children.iter().enumerate().rev() {
                if position == 0 && entry.repeat() > 1 {
                    self.others.insert(Item::Copies(id), total);
                }
                scale.combine(&mut total, self.entries[child.index()]);
            }
            self.entries[id.index()] = total;
        }
        structure
            .anatomy
            .rows()
            .iter()
            .for_each(|row| scale.combine(&mut self.total, self.entries[row.index()]));
        for op in structure.ops.all() {
            for id in structure.ops.loops_from(structure.ops.get(op).within) {
                scale.combine(self.others.entry(Item::Loop(id)).or_default(), self.ops[op.index()]);
            }
        }
    }

    /// A scope has what is in it, and a call what is in its functions.
    fn add_up_scopes(&mut self, outline: &Outline) {
        let graph = outline.graph();
        let scopes = graph.scopes();
        let mut order: Vec<_> = scopes.all().collect();
        self.scopes = vec![Reading::default(); order.len()];
        for (index, &reading) in self.nodes.iter().enumerate() {
            self.scale.combine(&mut self.scopes[scopes.of(NodeId::new(index)).index()], reading);
        }
        order.reverse();
        if graph.bodies().len() > 1 {
            order.shared_sort_by_cached_key(|&scope| Reverse(outline.call_rank(scopes.body(scope))));
        }
        for scope in order {
            let reading = self.scopes[scope.index()];
            let body = scopes.body(scope);
            let caller = outline.caller(body).filter(|_| scopes.parent(scope).is_none());
            if let Some(caller) = caller {
                self.scale.combine(&mut self.nodes[caller.index()], reading);
            }
            if let Some(around) = scopes.parent(scope).or(caller.map(|caller| scopes.of(caller))) {
                self.scale.combine(&mut self.scopes[around.index()], reading);
            }
        }
    }

    pub fn read(&self, subject: impl Into<Subject>) -> Reading {
        match subject.into() {
            Subject::Graph(Entry::Node(node)) => self.nodes[node.index()],
            Subject::Graph(Entry::Scope(scope)) => self.scopes[scope.index()],
            Subject::Chart(Item::Entry(id)) => self.entries[id.index()],
            Subject::Chart(Item::Op(op)) => self.ops[op.index()],
            Subject::Chart(item) => self.others.get(&item).copied().unwrap_or_default(),
        }
    }

    pub fn verdict(&self, subject: impl Into<Subject>) -> Option<Verdict> {
        self.scale.verdict(self.read(subject))
    }
}
