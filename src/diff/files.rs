//! Compares the files that lie beside two graphs, and notes what could not be read of either model.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::matching::Matching;
use super::unknown::fingerprint;
use super::{Delta, Diff, SIDES, joined, note, vocabulary};
use crate::format::{Asset, Model, Saved, Warning};
use crate::source::Span;
use crate::tensor::checksum;

/// Whether a file that it lacks is lost. A `saved_model.pb` that is given by itself, as git gives it,
/// may have been taken out of its folder.
fn is_whole_folder(model: &Model) -> bool {
    model.format.is_servable && model.is_opened_as_folder()
}

/// Notes the parts of each model that were found wanting when it was opened.
pub fn note_damage(models: [&Model; 2], diff: &mut Diff) {
    for (model, which) in models.into_iter().zip(SIDES) {
        if let Some(offset) = model.cut {
            diff.note_unread(format!("the rest of the {which} model, which is cut short at byte {offset}"));
        }
        match &model.saved {
            Saved::Unreadable(error) => diff.note_unread(format!("the {which} model's variables: {error}")),
            Saved::Missing(prefix) if is_whole_folder(model) && !model.restores().is_empty() => {
                diff.note_unread(format!("the {which} model's variables: {} is missing", prefix.display()));
            }
            _ => {}
        }
        for warning in &model.warnings {
            let part = format!("part of the {which} model: {warning}");
            match warning {
                Warning::Record { .. }
                | Warning::Skipped(_)
                | Warning::Damaged { .. }
                | Warning::UnreadWeights(_) => diff.note_unread(part),
                Warning::UnknownFields(_) | Warning::Substitute { .. } => diff.not_compared.push(part),
                _ => {}
            }
        }
    }
}

/// Notes a checkpoint that one SavedModel has and the other has lost. Returns whether there is one.
pub fn lost_checkpoint(models: [&Model; 2], diff: &mut Diff) -> bool {
    let [before, after] = models.map(|model| match model.saved {
        Saved::NotExpected => None,
        Saved::Missing(_) => Some("missing".to_owned()),
        Saved::Unreadable(_) => Some("unreadable".into()),
        Saved::Found(_) => Some("present".into()),
    });
    let is_lost =
        models.into_iter().all(is_whole_folder) && before.is_some() && after.is_some() && before != after;
    if is_lost {
        note(&mut diff.model, || "variables".into(), Delta::of("", [before, after]));
    }
    is_lost
}

/// Compares which file each node is given the path of.
pub fn compare_asset_names(models: [&Model; 2], top: &Matching, diff: &mut Diff) {
    let [old, new] = models.map(Model::assets);
    let old_by_node = old.iter().filter_map(|asset| Some((top.partner(0, asset.node?)?, &asset.filename)));
    let new_by_node = new.iter().filter_map(|asset| Some((asset.node?, &asset.filename)));
    let count = diff.model.len();
    for (node, names) in joined([old_by_node.collect(), new_by_node.collect()]) {
        let name = || format!("asset fed to {}", models[1].graph.node(node).name());
        note(&mut diff.model, name, Delta::of("", names.map(|name| name.cloned())));
    }
    // Python's objects go by an asset's position in the list.
    if diff.model.len() == count && models.iter().all(|model| model.is_object_export()) {
        for (position, pair) in old.iter().zip(&new).enumerate() {
            let names = <[&Asset; 2]>::from(pair).map(|asset| Some(asset.filename.clone()));
            note(&mut diff.model, || format!("asset {position}"), Delta::of("", names));
        }
    }
}

fn describe_file(path: &Path) -> Option<String> {
    let bytes = Span::open(Some(path).filter(|path| path.is_file())?).ok()?;
    Some(fingerprint(bytes.len(), checksum::plain(&bytes).ok()?))
}

/// A SavedModel's files other than its graph and variables, by label. Some ops read files from
/// `assets` that the meta graph does not list.
fn labelled_files(model: &Model, with_unlisted: bool) -> BTreeMap<String, Option<PathBuf>> {
    let label = |relative: &Path| match relative.strip_prefix("assets") {
        Ok(name) => format!("asset {}", name.display()),
        Err(_) => format!("file {}", relative.display()),
    };
    let mut files = BTreeMap::new();
    if with_unlisted {
        files.extend(model.side_files().into_iter().map(|(relative, path)| (label(&relative), Some(path))));
    }
    files.extend(model.assets().into_iter().map(|asset| (format!("asset {}", asset.filename), asset.path)));
    files
}

/// Compares the contents of two SavedModels' assets, and of the other files that loaders read.
pub fn compare_contents(models: [&Model; 2], diff: &mut Diff) {
    let is_in_folder = |model: &Model| is_whole_folder(model) || model.checkpoint().is_some();
    let with_unlisted = models.into_iter().all(is_in_folder);
    for (label, paths) in joined(models.map(|model| labelled_files(model, with_unlisted))) {
        let contents = paths.clone().map(|listed| listed.map(|path| describe_file(&path?)));
        let is_unread = |side: usize| contents[side] == Some(None);
        let lost = (0..2).find(|&side| is_unread(side) && is_whole_folder(models[side]));
        if let Some(side) = lost {
            diff.note_unread(format!(
                "the {label}, which is missing or unreadable in the {} model",
                SIDES[side]
            ));
        } else if contents.iter().all(Option::is_some) && (0..2).any(is_unread) {
            diff.not_compared.push(format!("the {label}, which is not beside both models"));
            continue;
        }
        let sides = contents.map(|side| Some(side?.unwrap_or_else(|| "missing or unreadable".into())));
        let Some(delta) = Delta::of("", sides) else { continue };
        note(&mut diff.model, || label.clone(), [delta]);
        // A link may lead to any of the user's files, whose text must not end up in a report.
        let is_own = |path: &Path, side: usize| {
            let is_listed = models[side]
                .assets()
                .iter()
                .any(|asset| asset.path.as_deref() == Some(path) && !asset.is_linked_out);
            is_listed && path.is_file()
        };
        if let [Some(Some(old)), Some(Some(new))] = &paths
            && is_own(old, 0)
            && is_own(new, 1)
        {
            let lines = vocabulary::of_files([old, new]).into_iter();
            note(
                &mut diff.model,
                || label.clone(),
                lines.filter_map(|line| {
                    Delta::of(format!("line {}", line.index + 1), [line.before, line.after])
                }),
            );
        }
    }
}
