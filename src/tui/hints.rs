//! The line of keys at the foot of the screen.

use super::keys::{Action, BINDINGS, Binding};
use super::paint::{self, Spans};
use super::session::Session;
use crate::report::Tone;

/// Below this width, the key that quits gives way to those for the selection.
const ROOM_FOR_QUIT: usize = 100;

/// As many hints as fit, always ending with the last `kept`.
pub(super) fn fit(hints: &[(String, &str)], kept: usize, width: usize) -> Spans {
    let spans =
        |(keys, hint): &(String, &str)| [(Tone::Type, format!(" {keys}")), (Tone::Dim, format!(" {hint} "))];
    let (optional, last) = hints.split_at(hints.len() - kept);
    let mut room = width.saturating_sub(last.iter().map(|hint| paint::width_of(&spans(hint))).sum());
    let fits = |hint: &&(String, &str)| {
        room.checked_sub(paint::width_of(&spans(hint))).map(|left| room = left).is_some()
    };
    optional.iter().filter(fits).chain(last).flat_map(spans).collect()
}

/// The keys that matter for the selection, then those that always do, and last the key for help.
pub(super) fn line(session: Option<&mut Session>, width: usize) -> Spans {
    let Some(session) = session else { return fit(&[("q".into(), "quit")], 1, width) };
    let tab = session.tab;
    let pane = session.pane();
    let mut own = session.views.get(tab).hints(&session.context, pane);
    if !session.context.workspace.history.edits.is_empty() {
        own.insert(own.len().min(1), (Action::Undo, "undo"));
    }
    if session.jumps > 0 && own.iter().all(|hint| hint.0 != Action::Escape) {
        own.insert(own.len().min(2), (Action::Escape, "back"));
    }
    let bindings = || BINDINGS.iter().filter(|binding| binding.applies(tab));
    let does = |binding: &Binding, action| binding.keys.iter().any(|key| key.1 == action);
    let spelt = |&(action, hint): &(Action, &'static str)| {
        Some((bindings().find(|binding| does(binding, action))?.spelling(0), hint))
    };
    let is_hinted = |binding: &&Binding| {
        let is_replaced = own.iter().any(|hint| does(binding, hint.0));
        let gives_way = does(binding, Action::Quit) && width < ROOM_FOR_QUIT && !own.is_empty();
        !binding.hint.is_empty() && !is_replaced && !gives_way
    };
    let general = bindings().filter(is_hinted).map(|binding| (binding.spelling(0), binding.hint));
    let hints: Vec<_> =
        own.iter().filter(|hint| !hint.1.is_empty()).filter_map(spelt).chain(general).collect();
    let kept = hints.iter().rev().position(|hint| hint.1 == "help").map_or(0, |last| last + 1);
    fit(&hints, kept, width)
}
