//! Compares two messages of any type by their text.

use std::str::Lines;
use std::sync::Arc;

use prost::Message;

use super::Delta;
use crate::proto::descriptor::MessageType;
use crate::proto::text;

/// Whether a field's line is among the rest of the same message's.
fn comes_later(line: &str, rest: &Lines) -> bool {
    let indent = &line[..line.len() - line.trim_start().len()];
    line.trim() != "}"
        && rest.clone().take_while(|later| later.starts_with(indent)).any(|later| later == line)
}

/// The first line at which two messages differ, with the fields that lead to it as the part.
pub fn first_difference(
    part: &str,
    sides: [&impl Message; 2],
    message: &'static MessageType,
) -> Option<Arc<Delta>> {
    const LONGEST: usize = 100;
    let [old, new] = sides.map(Message::encode_to_vec);
    if old == new {
        return None;
    }
    let [old, new] = [old, new].map(|bytes| {
        // What cannot be printed is still known to differ.
        let mut text = Vec::new();
        let _ = text::print(&bytes.into(), message, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    });
    let mut lines = [old.lines(), new.lines()];
    let mut path = Vec::from_iter(Some(part).filter(|part| !part.is_empty()));
    let mut differing = loop {
        match lines.each_mut().map(Iterator::next) {
            [Some(old), Some(new)] if old == new => match old.trim() {
                "}" => drop(path.pop()),
                line => path.extend(line.strip_suffix(" {")),
            },
            differing => break differing,
        }
    };
    // If one side's line comes later on the other side, it has just skipped a field.
    if let Some(side) =
        (0..2).find(|&side| differing[side].is_some_and(|line| comes_later(line, &lines[1 - side])))
    {
        differing[side] = None;
    }
    let [before, mut after] = differing.map(|line| {
        let line = line.map(str::trim).filter(|&line| line != "}")?.trim_end_matches(" {");
        Some(line[..line.floor_char_boundary(LONGEST)].to_owned())
    });
    if before == after {
        after = Some(after.unwrap_or_default() + " (differs in what is left out here)");
    }
    Delta::of(path.join("."), [before, after])
}
