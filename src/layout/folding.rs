//! Which parts of a model's structure are open: a level of detail, and what has been opened or closed since.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Item, Outline, Structure};
use crate::anatomy::{EntryId, EntryKind};
use crate::graph::{BodyId, Entry};

/// A box and the wire below it.
pub(crate) const LINES_PER_BOX: usize = 4;

/// How much of a model is drawn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Stages and blocks, with repeats folded
    Outline,
    /// Every layer
    Layers,
    /// Every op, without plumbing
    Ops,
    /// Every node, by name scope and function
    #[default]
    All,
}

impl Level {
    /// From the coarsest to the finest.
    pub(crate) const ALL: [Self; 4] = [Self::Outline, Self::Layers, Self::Ops, Self::All];

    pub(crate) fn name(self) -> &'static str {
        ["outline", "layers", "ops", "all"][self as usize]
    }
}

/// How an item is drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fold {
    /// As one row.
    Closed,
    /// As what it holds, inside a frame.
    Framed,
    /// As what it holds.
    Bare,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Folding {
    pub level: Level,
    /// Whether each of these is open, whatever the level says.
    chosen: Arc<HashMap<Item, bool>>,
}

impl Folding {
    pub fn new(level: Level) -> Self {
        Self { level, chosen: Arc::default() }
    }

    /// A level as it is first shown on this many lines: an outline opens its vaguest rows while they fit.
    pub fn fitted(structure: &Structure, level: Level, height: usize) -> Self {
        let anatomy = &structure.anatomy;
        let within = |most: usize| {
            let mut folding = Self::new(level);
            let lines = anatomy.screenful(anatomy.rows(), most);
            let open = lines.iter().filter(|line| line.is_open);
            open.for_each(|line| folding.open(structure, Item::Entry(line.entry)));
            Some(folding).filter(|folding| folding.fits(structure, height))
        };
        let tries = (anatomy.rows().len() + 1..=height).rev().filter(|_| level == Level::Outline);
        tries.filter_map(within).next().unwrap_or(Self::new(level))
    }

    /// The finest level that fits on this many lines, or else the outline. Plumbing is never shown unasked.
    pub fn finest(outline: &Outline, structure: &Structure, height: usize) -> Self {
        let graph = outline.graph();
        let boxes = outline.shown(Entry::Scope(graph.scopes().root(BodyId::TOP))) as usize;
        let has_plumbing = graph.functions().len() > 0 || boxes > structure.ops.all().len();
        if !structure.has_layers || (!has_plumbing && boxes * LINES_PER_BOX <= height) {
            return Self::new(Level::All);
        }
        let fitting =
            [Level::Ops, Level::Layers].map(Self::new).into_iter().find(|own| own.fits(structure, height));
        fitting.unwrap_or_else(|| Self::fitted(structure, Level::Outline, height))
    }

    fn fits(&self, structure: &Structure, height: usize) -> bool {
        super::listing::rows(structure, self, structure.anatomy.rows(), height + 1).len() <= height
    }

    pub(super) fn fold(&self, structure: &Structure, item: Item) -> Fold {
        let kind = match item {
            Item::Entry(id) => Some(structure.anatomy.entry(id).kind),
            _ => None,
        };
        match (self.chosen.get(&item), self.level, kind) {
            _ if !structure.opens(item) => Fold::Closed,
            (Some(false), ..) | (None, Level::Outline, _) => Fold::Closed,
            (_, _, None) => Fold::Bare,
            (Some(true), ..) => Fold::Framed,
            (None, Level::Layers, Some(EntryKind::Layer)) => Fold::Closed,
            // The loop's frame matters more.
            (None, Level::Layers, Some(EntryKind::Block(_))) if structure.crosses_loop(item) => Fold::Bare,
            (None, Level::Layers, Some(EntryKind::Block(_))) | (None, _, Some(EntryKind::Layer)) => {
                Fold::Framed
            }
            (None, ..) => Fold::Bare,
        }
    }

    pub fn is_open(&self, structure: &Structure, item: Item) -> bool {
        self.fold(structure, item) != Fold::Closed
    }

    /// What the first row of an entry stands for.
    pub fn first_row(&self, structure: &Structure, entry: EntryId) -> Item {
        super::listing::rows(structure, self, &[entry], 1).first().map_or(Item::Entry(entry), |row| row.item)
    }

    fn set(&mut self, item: Item, is_open: bool) {
        Arc::make_mut(&mut self.chosen).insert(item, is_open);
    }

    /// Opens an item. A repeat also opens its first copy, since the copies alone would say nothing new.
    pub fn open(&mut self, structure: &Structure, item: Item) {
        self.set(item, true);
        if let Item::Entry(id) = item
            && let entry = structure.anatomy.entry(id)
            && entry.repeat() > 1
        {
            let first = Item::Entry(entry.children[0]);
            if structure.as_layer(first).is_none() {
                self.open(structure, first);
            }
            Arc::make_mut(&mut self.chosen).remove(&Item::Copies(id));
        }
    }

    pub fn close(&mut self, item: Item) {
        self.set(item, false);
    }

    /// Opens whatever hides an item.
    pub fn reveal(&mut self, structure: &Structure, item: Item) {
        for around in structure.ancestors(item) {
            if structure.opens(around) && !self.is_open(structure, around) {
                self.set(around, true);
            }
        }
    }
}
