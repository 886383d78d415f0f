//! `adapt`: a copy that a consumer takes.

use std::path::PathBuf;

use serde::Serialize;

use super::Edited;
use crate::check::{self, Blocker, Consumer};
use crate::command::{Command, CommandError, Workspace};
use crate::edit::{self, Adaptation, Adapted, Destination};
use crate::infer::Inference;
use crate::report::{Report, Text, Tone, thousands};

/// Write a copy that a consumer takes, and say what could not be changed
#[derive(Debug, Clone, clap::Args)]
pub struct Adapt {
    /// What is to take the copy. For keras3, an old .h5 file's configuration is mended
    #[arg(long = "for", value_name = "CONSUMER")]
    pub consumer: Consumer,
    /// Write the copy here
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// Replace what is there
    #[arg(long)]
    pub force: bool,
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
    /// What still stands in the way.
    pub remaining: Vec<Blocker>,
    /// What was written.
    #[serde(flatten)]
    pub edited: Edited,
}

impl Command for Adapt {
    type Report = AdaptReport;

    fn run(self, workspace: &mut Workspace) -> Result<AdaptReport, CommandError> {
        let destination = Destination { path: self.output, replace: self.force };
        destination.check_free()?;
        let task = workspace.task();
        let Adapted { model, changes, written } =
            edit::adapt(workspace.model()?, self.consumer, &destination, task)?;
        let remaining = check::blockers(&Inference::new(model, Vec::new()), self.consumer, task)?;
        Ok(AdaptReport {
            ok: remaining.is_empty(),
            consumer: self.consumer,
            changes,
            remaining,
            edited: written.into(),
        })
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
        out.line(Tone::Strong, if self.changes.is_empty() { "Nothing was changed" } else { "Changed" });
        self.changes.iter().for_each(|change| write_item(out, &change.change, &change.places));
        if !self.ok {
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
