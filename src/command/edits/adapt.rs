//! `adapt`: a copy that a consumer takes.

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;

use super::{Edited, Output};
use crate::check::{self, Blocker, Consumer};
use crate::command::{Command, CommandError, Workspace};
use crate::edit::{self, Adaptation, Comparison, Destination, Rewritten};
use crate::infer::Inference;
use crate::report::{Report, Text, Tone, thousands};

/// Write a copy that a consumer takes, and say what could not be changed
#[derive(Debug, Clone, clap::Args)]
pub struct Adapt {
    /// What is to take the copy. For a converter, the ops that it lacks are rewritten; for keras3, an old .h5
    /// file's configuration is mended
    #[arg(long = "for", value_name = "CONSUMER", value_parser = consumer_parser())]
    pub consumer: Consumer,
    /// Where the copy goes.
    #[command(flatten)]
    pub output: Output,
}

/// Offers only those that a model can be adapted for. The others parse, so that their refusal can say what to do.
fn consumer_parser() -> impl TypedValueParser<Value = Consumer> {
    let values = Consumer::value_variants().iter().filter_map(|&consumer| {
        let is_offered = consumer == Consumer::Keras3 || consumer.converter().is_some();
        Some(consumer.to_possible_value()?.hide(!is_offered))
    });
    PossibleValuesParser::new(values).try_map(|name| Consumer::from_str(&name, false))
}

/// What `adapt` did, and what it left.
#[derive(Debug, Clone, Serialize)]
pub struct AdaptReport {
    /// Whether the consumer takes the copy, and gets the same results from it.
    pub ok: bool,
    /// The consumer.
    #[serde(rename = "for")]
    pub consumer: Consumer,
    /// What was changed.
    pub changes: Vec<Adaptation>,
    /// Each change that loses more than rounding.
    pub losses: Vec<String>,
    /// The results before and after, if ops were rewritten.
    pub comparison: Option<Comparison>,
    /// What still stands in the way.
    pub remaining: Vec<Blocker>,
    /// What was written.
    #[serde(flatten)]
    pub edited: Edited,
}

impl Command for Adapt {
    type Report = AdaptReport;

    fn run(self, workspace: &mut Workspace) -> Result<AdaptReport, CommandError> {
        let Self { consumer, output } = self;
        let mut copy = workspace.model()?.clone();
        let mut rewritten = Rewritten::default();
        let edited = match (consumer.converter(), &output.output) {
            (Some(converter), _) => output.apply(workspace, "adapt", |model, task| {
                let edit;
                (edit, rewritten) = edit::adapt_for_converter(model, converter, task)?;
                copy = edit.model.clone();
                Ok(edit)
            })?,
            (None, Some(path)) => {
                let destination = Destination { path: path.clone(), replace: output.force };
                destination.check_free()?;
                let adapted = edit::adapt(&copy, consumer, &destination, workspace.task())?;
                (copy, rewritten.changes) = (adapted.model, adapted.changes);
                adapted.written.into()
            }
            (None, None) => {
                return Err(CommandError::Usage("`adapt` needs -o FILE to say where the copy goes".into()));
            }
        };
        let Rewritten { changes, losses, comparison } = rewritten;
        let remaining = check::blockers(&Inference::new(copy, Vec::new()), consumer, workspace.task())?;
        let ok = remaining.iter().all(Blocker::is_doubt)
            && !comparison.as_ref().is_some_and(Comparison::is_alarming);
        Ok(AdaptReport { ok, consumer, changes, losses, comparison, remaining, edited })
    }
}

fn write_item(out: &mut Text, text: &str, places: &[String]) {
    const MOST_PLACES: usize = 3;
    let mut named = places[..places.len().min(MOST_PLACES)].join(", ");
    if places.len() > MOST_PLACES {
        named += &format!(" and {} more", thousands(places.len() - MOST_PLACES));
    }
    out.pad_to(2)
        .wrapped(Tone::Plain, &if places.is_empty() { text.into() } else { format!("{text}: {named}") })
        .end();
}

impl Report for AdaptReport {
    fn text(&self, out: &mut Text) {
        let heading = match (self.changes.is_empty(), self.edited.written.is_some()) {
            (false, _) => "Changed",
            (true, false) => "Nothing was changed",
            (true, true) => "Nothing was changed, so the copy is the same model",
        };
        out.line(Tone::Strong, heading);
        self.changes.iter().for_each(|change| write_item(out, &change.change, &change.places));
        for loss in &self.losses {
            out.wrapped(Tone::Warning, &format!("{loss}.")).end();
        }
        if let Some(comparison) = &self.comparison {
            let tone = if comparison.is_alarming() { Tone::Warning } else { Tone::Plain };
            out.wrapped(tone, &format!("{comparison}.")).end();
        }
        if !self.remaining.is_empty() {
            out.line(Tone::Warning, "Could not mend");
        }
        for blocker in &self.remaining {
            write_item(out, &blocker.message, &blocker.places);
            blocker.help.iter().for_each(|help| out.pad_to(4).wrapped(Tone::Dim, help).end());
        }
        self.edited.text(out);
        match self.ok {
            true => out.line(
                Tone::Good,
                format_args!("{} Nothing known stands in {}'s way.", out.glyph("✓", "ok:"), self.consumer),
            ),
            false if self.remaining.iter().all(Blocker::is_doubt) => out.line(
                Tone::Error,
                format_args!(
                    "{} Nothing known stands in {}'s way, but the copy gives other results.",
                    out.glyph("✗", "failed:"),
                    self.consumer
                ),
            ),
            false => out.line(
                Tone::Error,
                format_args!("{} The copy is not yet fit for {}.", out.glyph("✗", "failed:"), self.consumer),
            ),
        }
    }

    fn has_findings(&self) -> bool {
        !self.ok
    }
}
