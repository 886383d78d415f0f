//! What is painted over the graph: a measure or the differences, a trace, and the marks of problems.

use std::sync::Arc;

use super::Context;
use crate::diagnostic::Severity;
use crate::layout::{Direction, Marking, Measure, Overlay, Reading, Scale, Structure, Subject, Verdict};
use crate::report::Tone;
use crate::task::Task;
use crate::tui::job::{Background, Job, discard};
use crate::tui::paint::Spans;

const SEVERITIES: Scale = Scale::Verdicts(&[
    Verdict { sign: "⚠", word: "warning", tone: Tone::Warning },
    Verdict { sign: "✗", word: "error", tone: Tone::Error },
]);

const BLOCKERS: Scale = Scale::Verdicts(&[
    Verdict { sign: "?", word: "untried", tone: Tone::Type },
    Verdict { sign: "~", word: "mendable", tone: Tone::Warning },
    Verdict { sign: "✗", word: "blocks", tone: Tone::Error },
]);

/// What colours go by, when it is not the kind of op.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Colouring {
    Measure(Measure),
    Differences,
    /// What stops the consumer that the check is for.
    Blockers,
    Run(crate::layout::Gauge),
}

/// An overlay that is made in the background from a key.
struct Slot<K> {
    job: Job<K, Overlay>,
    made: Option<Arc<Overlay>>,
}

impl<K> Default for Slot<K> {
    fn default() -> Self {
        Self { job: Job::default(), made: None }
    }
}

impl<K: Copy + PartialEq + Send + 'static> Slot<K> {
    /// Says whether the overlay has changed. The old one stays until the new one is ready.
    fn refresh(
        &mut self,
        context: &Context,
        key: Option<K>,
        make: fn(&Context, &Structure, K) -> Overlay,
    ) -> bool {
        let Some((key, structure)) = key.zip(context.structure.as_ref()) else {
            self.job = Job::default();
            return self.made.take().map(discard).is_some();
        };
        let fresh = self.job.poll().map(|(_, overlay)| discard(self.made.replace(overlay.into())));
        self.job.want(&key, || {
            let context = context.clone();
            let structure = structure.clone();
            move |_: &Task| make(&context, &structure, key)
        });
        fresh.is_some()
    }
}

#[derive(Default)]
pub(super) struct Paints {
    pub colouring: Option<Colouring>,
    /// Where a trace starts, and which way it runs.
    pub traced: Option<(Subject, Direction)>,
    /// Counts the times that [`Self::overlay`] has changed.
    pub revision: usize,
    /// Whether the last check found any, so that a new find is coloured once.
    has_blockers: bool,
    /// The key of any but a measure has the context's revision.
    overlay: Slot<(Colouring, usize)>,
    trace: Slot<(Subject, Direction)>,
    faults: Slot<usize>,
}

fn make_overlay(context: &Context, structure: &Structure, (colouring, _): (Colouring, usize)) -> Overlay {
    let outline = &context.analysis.outline;
    let workspace = &context.workspace;
    let made = match colouring {
        Colouring::Differences => workspace.differences.as_ref().map(|all| all.overlay(outline, structure)),
        Colouring::Blockers => {
            let blockers = context
                .faults
                .blockers()
                .map(|(node, hindrance)| (node, Reading::from(1 + hindrance as u64)));
            Some(Overlay::of_nodes("blockers", BLOCKERS, outline, structure, blockers, |_, reading| reading))
        }
        Colouring::Run(gauge) => {
            workspace.measured.as_ref().map(|run| run.overlay(gauge, outline, structure))
        }
        Colouring::Measure(measure) => Some(Overlay::of_measure(measure, outline, structure)),
    };
    made.unwrap_or_else(|| Overlay::of_measure(Measure::telling(structure), outline, structure))
}

fn make_trace(context: &Context, structure: &Structure, (start, direction): (Subject, Direction)) -> Overlay {
    Overlay::of_trace(&context.analysis.outline, structure, start, direction)
}

fn make_faults(context: &Context, structure: &Structure, _: usize) -> Overlay {
    let reading = |(node, severity)| (node, Reading::from(1 + u64::from(severity == Severity::Error)));
    Overlay::of_nodes(
        "problems",
        SEVERITIES,
        &context.analysis.outline,
        structure,
        context.faults.nodes().map(reading),
        |_, worst| worst,
    )
}

impl Paints {
    /// The same colouring, for a model that has replaced this one.
    pub fn carried_over(&self) -> Self {
        Self {
            colouring: self.colouring.filter(|own| matches!(own, Colouring::Measure(_))),
            ..Self::default()
        }
    }

    /// What figures and bars show, also while colours go by the kind of op.
    pub fn overlay(&self) -> Option<&Arc<Overlay>> {
        self.overlay.made.as_ref()
    }

    pub fn is_making_overlay(&self) -> bool {
        self.overlay.job.is_running()
    }

    /// Says whether to redraw.
    pub fn refresh(&mut self, context: &Context) -> bool {
        self.follow_blockers(context);
        let listed = context.structure.as_deref().map(Measure::telling).map(Colouring::Measure);
        let key = |own| (own, if matches!(own, Colouring::Measure(_)) { 0 } else { context.revision });
        let has_new_overlay = self.overlay.refresh(context, self.colouring.or(listed).map(key), make_overlay);
        self.revision += usize::from(has_new_overlay);
        let faults = context.faults.nodes().next().map(|_| context.revision);
        has_new_overlay
            | self.trace.refresh(context, self.traced, make_trace)
            | self.faults.refresh(context, faults, make_faults)
    }

    /// Colours by blockers when a check finds some, and stops when they are gone.
    fn follow_blockers(&mut self, context: &Context) {
        let had_blockers = std::mem::replace(&mut self.has_blockers, context.faults.has_blockers);
        if self.has_blockers && !had_blockers {
            self.colouring = Some(Colouring::Blockers);
        } else if !self.has_blockers && self.colouring == Some(Colouring::Blockers) {
            self.colouring = None;
        }
    }

    pub fn jobs(&mut self) -> [&mut dyn Background; 3] {
        [&mut self.overlay.job, &mut self.trace.job, &mut self.faults.job]
    }

    /// Goes on to the next thing to colour by, and after the last to none.
    pub fn next_colouring(&mut self, context: &Context) {
        let Some(structure) = &context.structure else { return };
        let measures =
            Measure::ALL.into_iter().filter(|measure| measure.total(&structure.anatomy).amount > 0);
        let differences = context.workspace.differences.as_ref().map(|_| Colouring::Differences);
        let blockers = self.has_blockers.then_some(Colouring::Blockers);
        let gauges =
            context.workspace.measured.iter().flat_map(|run| &run.gauges).copied().map(Colouring::Run);
        let all: Vec<_> =
            gauges.chain(measures.map(Colouring::Measure)).chain(differences).chain(blockers).collect();
        let next = all.iter().position(|&own| Some(own) == self.colouring).map_or(0, |at| at + 1);
        self.colouring = all.get(next).copied();
    }

    /// Traces what something depends on, then what it feeds, and then nothing.
    pub fn next_trace(&mut self, start: Subject) {
        self.traced = match self.traced.filter(|traced| traced.0 == start) {
            None => Some((start, Direction::Upstream)),
            Some((_, Direction::Upstream)) => Some((start, Direction::Downstream)),
            Some(_) => None,
        };
    }

    /// The worst that is wrong with something or within it.
    pub fn fault(&self, context: &Context, subject: Subject) -> Option<Severity> {
        match subject {
            Subject::Graph(entry) => context.faults.mark(entry),
            Subject::Chart(_) => {
                let verdict = self.faults.made.as_ref()?.verdict(subject)?;
                Some(if verdict.tone == Tone::Error { Severity::Error } else { Severity::Warning })
            }
        }
    }

    /// `most` is the largest reading that is drawn.
    pub fn marking<'a>(&'a self, most: u64, fault: &'a dyn Fn(Subject) -> Option<Severity>) -> Marking<'a> {
        let overlay = self.overlay().map(Arc::as_ref);
        Marking {
            overlay,
            most,
            is_coloured: self.colouring.is_some(),
            trace: self.trace.made.as_deref(),
            fault,
        }
    }

    pub fn legend(&self, most: u64) -> Spans {
        let trace = self.traced.map(|(_, direction)| match direction {
            Direction::Upstream => (Tone::Type, "lit: what it depends on".into()),
            Direction::Downstream => (Tone::Type, "lit: what it feeds".into()),
        });
        let overlay = self.overlay().filter(|_| self.colouring.is_some());
        let colours = overlay.into_iter().flat_map(|overlay| {
            let title =
                (!matches!(overlay.scale, Scale::Verdicts(_))).then(|| (Tone::Strong, overlay.title.into()));
            title.into_iter().chain(overlay.scale.legend(most).into_iter().rev())
        });
        trace.into_iter().chain(colours).collect()
    }
}
