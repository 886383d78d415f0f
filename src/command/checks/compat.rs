//! `compat`: the oldest release that loads the model, and why.

use std::sync::Arc;

use super::consumers::{ConsumerVerdict, verdicts, write_verdicts};
use crate::check::{Compatibility, Need, NeedKind, Usage, compatibility};
use crate::command::{Command, CommandError, Workspace};
use crate::format::Model;
use crate::report::{Cell, Report, Table, Text, Tone, counted};
use crate::schema::Release;

/// Find the oldest TensorFlow release that loads the model, what sets that floor, and who else takes it
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Compat {}

/// Which releases load a model.
#[derive(Debug, serde::Serialize)]
pub struct Floor {
    /// The releases, and what decides them; `None` if the model is not for TensorFlow itself.
    #[serde(flatten)]
    pub found: Option<Compatibility>,
    /// The verdicts of the other programs that people load or convert such a model with.
    pub consumers: Vec<ConsumerVerdict>,
    #[serde(skip)]
    model: Arc<Model>,
}

impl Command for Compat {
    type Report = Floor;

    fn run(self, workspace: &mut Workspace) -> Result<Floor, CommandError> {
        let model = workspace.model()?.clone();
        if model.graph.is_empty() {
            return Err(CommandError::Usage(format!("{} has no graph to judge", model.path.display())));
        }
        if let Some(lite) = &model.lite {
            let path = model.path.display();
            return Err(CommandError::Usage(format!(
                "{path} is for LiteRT, not for TensorFlow. Its runtime: {}",
                lite.runtime
            )));
        }
        let consumers = verdicts(workspace.shapes()?, workspace.task())?;
        Ok(Floor { found: model.keras.is_none().then(|| compatibility(&model)), consumers, model })
    }
}

impl Floor {
    fn row(&self, need: &Need) -> [Cell; 6] {
        let releases = match (need.since, need.until) {
            (None, _) => "none".into(),
            (Some(since), None) => format!("{since}+"),
            (Some(since), Some(until)) => format!("{since} to {until}"),
        };
        let kind = match need.kind {
            NeedKind::Op => "op",
            NeedKind::Attr => "attr",
            NeedKind::DType => "dtype",
            NeedKind::Value => "value",
            NeedKind::Version => "version",
        };
        let usage = match need.usage {
            Usage::Serving if self.model.signatures().next().is_some() => "on the serving path",
            Usage::Serving => "",
            Usage::Initialising => "in the initialiser",
            Usage::SaveRestore => "only save and restore",
            Usage::Other => "outside the signatures",
            Usage::Unreached => "in uncalled functions",
        };
        let nodes = if need.nodes == 0 { String::new() } else { counted(need.nodes, "node") };
        [
            Cell::new(Tone::Strong, releases),
            Cell::new(Tone::Dim, kind),
            Cell::new(Tone::Op, &need.name),
            Cell::right(Tone::Plain, nodes),
            Cell::new(Tone::Plain, usage),
            Cell::new(Tone::Dim, if need.strippable { "a default" } else { "" }),
        ]
    }

    fn write_releases(&self, out: &mut Text, found: &Compatibility) {
        match found.oldest.zip(found.releases.last().copied()) {
            None => out.put(Tone::Error, "No TensorFlow release loads this model; `check` says why"),
            Some((oldest, newest)) if newest != Release::newest() => {
                out.put(Tone::Strong, format_args!("Needs TensorFlow {oldest} to {newest}"))
            }
            Some((oldest, _)) if oldest == Release::oldest() => out.put(
                Tone::Good,
                format_args!("Suits every TensorFlow release from {oldest} to {}", Release::newest()),
            ),
            Some((oldest, _)) => out.put(Tone::Strong, format_args!("Needs TensorFlow {oldest} or later")),
        };
        let is_gap = |release: &Release| {
            Some(*release) > found.oldest
                && Some(release) < found.releases.last()
                && !found.releases.contains(release)
        };
        let gaps: Vec<_> = Release::all().filter(is_gap).map(|release| release.to_string()).collect();
        if !gaps.is_empty() {
            out.put(Tone::Warning, format_args!(", but not {}", gaps.join(" or ")));
        }
        out.line(
            Tone::Warning,
            if found.custom_ops.is_empty() || found.oldest.is_none() {
                ""
            } else {
                ", with custom ops registered"
            },
        );
        if !found.needs.is_empty() {
            out.end();
            Table::stream(out, 2, found.needs.iter().map(|need| self.row(need)));
        }
        let is_lower = |floor: &Release| found.oldest.is_none_or(|oldest| *floor < oldest);
        let skipped = found.needs.iter().filter(|need| !need.strippable && need.added > need.since);
        let skipped: Vec<_> =
            skipped.filter_map(|need| Some(format!("{} until {}", need.name, need.added?))).collect();
        let has_attrs = found.needs.iter().any(|need| need.added > need.since);
        let notes = [
            has_attrs.then(|| match &skipped[..] {
                [] => "From 2.5, TensorFlow skips the attrs that it does not know.".into(),
                _ => format!(
                    "From 2.5, TensorFlow skips the attrs that it does not know: {}.",
                    skipped.join(", ")
                ),
            }),
            found
                .oldest_stripped
                .filter(is_lower)
                .map(|floor| format!("`strip --defaults` lowers the floor to {floor}.")),
            found
                .oldest_serving
                .filter(is_lower)
                .map(|floor| format!("The serving path alone, as `freeze` writes it, needs only {floor}.")),
            (!found.custom_ops.is_empty()).then(|| {
                format!("No release has {}; `check` says where to get them.", found.custom_ops.join(", "))
            }),
        ];
        for (index, note) in notes.iter().flatten().enumerate() {
            if index == 0 {
                out.end();
            }
            out.wrapped(Tone::Plain, note).end();
        }
        if let Some(oldest) = found.oldest {
            out.wrapped(
                Tone::Dim,
                &format!(
                    "This goes by ops, attrs and dtypes; `check --target {oldest}` gives the whole verdict."
                ),
            )
            .end();
        }
    }
}

impl Report for Floor {
    fn text(&self, out: &mut Text) {
        if let Some(found) = &self.found {
            self.write_releases(out, found);
        }
        if self.found.is_some() && !self.consumers.is_empty() {
            out.end();
        }
        write_verdicts(out, &self.consumers);
    }

    fn has_findings(&self) -> bool {
        let none_loads = || self.consumers.iter().all(|verdict| !verdict.ok);
        self.found.as_ref().map_or_else(none_loads, |found| found.oldest.is_none())
    }
}
