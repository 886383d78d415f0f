//! The lines of `compat` that say who else takes a model.

use clap::ValueEnum;

use crate::check::{Blocker, Consumer, blockers, conversion_blockers};
use crate::diagnostic::Severity;
use crate::infer::Inference;
use crate::report::{Text, Tone, counted};
use crate::task::{Cancelled, Task};

/// What a converter refuses is only counted past this many.
const NAMED: usize = 3;

/// One consumer's verdict.
#[derive(Debug, serde::Serialize)]
pub struct ConsumerVerdict {
    /// The consumer.
    #[serde(rename = "for")]
    pub consumer: Consumer,
    /// The converter that was asked, with its version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    /// Whether nothing is known to stop it.
    pub ok: bool,
    /// What stops it, may stop it, or changes the results.
    pub blockers: Vec<Blocker>,
}

/// A verdict for each consumer that applies, other than TensorFlow's own loaders.
pub(super) fn verdicts(shapes: &Inference, task: &Task) -> Result<Vec<ConsumerVerdict>, Cancelled> {
    let applies = |consumer: &&Consumer| {
        !matches!(consumer, Consumer::Serving | Consumer::Python) && consumer.applies_to(shapes.model())
    };
    let verdict = |&consumer: &Consumer| {
        let program = consumer.converter().map(|converter| converter.program());
        let blockers = match program {
            Some(_) => conversion_blockers(shapes, consumer, task),
            None => blockers(shapes, consumer, task)?,
        };
        let ok = blockers.iter().all(|blocker| blocker.severity != Severity::Error);
        Ok(ConsumerVerdict { consumer, program, ok, blockers })
    };
    Consumer::value_variants().iter().filter(applies).map(verdict).collect()
}

pub(super) fn write_verdicts(out: &mut Text, verdicts: &[ConsumerVerdict]) {
    let width = verdicts.iter().map(|verdict| verdict.consumer.to_string().len()).max().unwrap_or(0);
    for verdict in verdicts {
        let tone = match verdict.ok {
            true if verdict.blockers.is_empty() => Tone::Good,
            true => Tone::Warning,
            false => Tone::Error,
        };
        let words =
            verdict.program.as_ref().map_or_else(|| verdict.of_loader(), |name| verdict.of_converter(name));
        out.put(Tone::Strong, verdict.consumer).pad_to(width + 2).wrapped(tone, &words).end();
    }
    if verdicts.iter().any(|verdict| !verdict.blockers.is_empty()) {
        out.line(Tone::Dim, "`check --for` gives every cause, and the way out.");
    }
}

impl ConsumerVerdict {
    fn of_loader(&self) -> String {
        let verdict = match (self.ok, self.blockers.first()) {
            (_, None) => "loads it".into(),
            (true, Some(first)) => format!("loads it, but {}", first.message),
            (false, Some(first)) => format!("refuses it: {}", first.message),
        };
        match self.blockers.len() {
            0 | 1 => verdict,
            count => format!("{verdict}; and {}", counted(count - 1, "other cause")),
        }
    }

    fn of_converter(&self, program: &str) -> String {
        let causes: Vec<_> = self.blockers.iter().filter(|blocker| blocker.is_doubt() == self.ok).collect();
        let mut named =
            Vec::from_iter(causes.iter().take(NAMED).map(|cause| cause.subject.as_str())).join(", ");
        if causes.len() > NAMED {
            named += &format!(" and {} more", causes.len() - NAMED);
        }
        match causes.iter().filter(|cause| cause.adaptable).count() {
            _ if causes.is_empty() => format!("{program} takes its ops"),
            _ if self.ok => format!("{program} was not tried on {named}"),
            0 => format!("{program} refuses {named}"),
            count if count == causes.len() => format!("{program} refuses {named}; `adapt` mends that"),
            _ => format!("{program} refuses {named}; `adapt` mends some"),
        }
    }
}
