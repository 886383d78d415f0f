//! What is painted over a chart or a diagram: an overlay, a trace and problems.

use super::{Item, Overlay};
use crate::diagnostic::Severity;
use crate::graph::Entry;
use crate::report::Tone;

/// What a row or a box stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Subject {
    Graph(Entry),
    Chart(Item),
}

impl From<Entry> for Subject {
    fn from(entry: Entry) -> Self {
        Self::Graph(entry)
    }
}

impl From<Item> for Subject {
    fn from(item: Item) -> Self {
        Self::Chart(item)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Marking<'a> {
    /// What figures and bars show.
    pub overlay: Option<&'a Overlay>,
    /// The reading that fills a bar.
    pub most: u64,
    /// Whether colours go by that overlay, rather than by the kind of op.
    pub is_coloured: bool,
    /// Whatever has no reading in this is faded.
    pub trace: Option<&'a Overlay>,
    /// The severity of the worst problem in something, if it has one.
    pub fault: &'a dyn Fn(Subject) -> Option<Severity>,
}

impl Marking<'_> {
    pub const NONE: Self = Self { overlay: None, most: 0, is_coloured: false, trace: None, fault: &|_| None };

    pub(super) fn is_faded(&self, subject: impl Into<Subject>) -> bool {
        self.trace.is_some_and(|trace| trace.read(subject).amount == 0)
    }

    /// The colour of something's reading, if it has one and colours go by that.
    pub(super) fn heat(&self, subject: impl Into<Subject>) -> Option<Tone> {
        let overlay = self.overlay.filter(|_| self.is_coloured)?;
        overlay.scale.tone(overlay.read(subject), self.most)
    }

    /// The colour of something whose kind of op has the colour `own`.
    pub(super) fn tone(&self, subject: impl Into<Subject> + Copy, own: impl FnOnce() -> Tone) -> Tone {
        match self.is_coloured {
            _ if self.is_faded(subject) => Tone::Dim,
            true => self.heat(subject).unwrap_or(Tone::Dim),
            false => own(),
        }
    }
}
