//! Compares two messages of any type by their text.

use std::sync::Arc;

use prost::Message;

use super::Delta;
use crate::proto::descriptor::MessageType;
use crate::proto::text;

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
    let (mut lines, mut path) =
        ([old.lines(), new.lines()], Vec::from_iter(Some(part).filter(|part| !part.is_empty())));
    let differing = loop {
        match lines.each_mut().map(|lines| lines.next().map(str::trim)) {
            [Some("}"), Some("}")] => drop(path.pop()),
            [Some(old), Some(new)] if old == new => path.extend(old.strip_suffix(" {")),
            differing => break differing,
        }
    };
    let [before, mut after] = differing.map(|line| {
        let line = line.filter(|&line| line != "}")?.trim_end_matches(" {");
        Some(line[..line.floor_char_boundary(LONGEST)].to_owned())
    });
    if before == after {
        after = Some(after.unwrap_or_default() + " (differs in what is left out here)");
    }
    Delta::of(path.join("."), [before, after])
}
