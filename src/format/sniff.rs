//! Tells what a file holds from its start.

use std::ops::Range;

use super::{checkpoint, dump, events, look_alike};
use crate::proto::descriptor::{CHECKPOINT_STATE, GRAPH_DEF, META_GRAPH_DEF, MessageType, SAVED_MODEL};
use crate::proto::wire::{self, Located, WireType};
use crate::source::{ReadError, Span, Window, text};

pub(super) const GZIP: &[u8] = b"\x1f\x8b\x08";

/// What a file holds.
pub(super) enum Content {
    Binary(&'static MessageType),
    Text(&'static MessageType),
    Json,
    Records,
    Table,
    /// The GraphDef in one bare Event, as tfdbg dumps it.
    Event(Span),
}

/// What these bytes are, if they are any kind of model.
pub(super) fn content(bytes: &Span) -> Result<Option<Content>, ReadError> {
    let head = bytes.slice(0..1024).to_vec()?;
    Ok(if events::is_records(&head) {
        Some(Content::Records)
    } else if look_alike::is_lfs_pointer(bytes) {
        None
    } else if is_text(&head) {
        text_content(&text_head(bytes)?)
    } else if checkpoint::is_table(bytes) {
        Some(Content::Table)
    } else {
        dump::graph_in(bytes).map(Content::Event).or_else(|| binary_message(bytes).map(Content::Binary))
    })
}

/// Whether a longer stream that starts with these bytes could be a model.
pub(super) fn may_be_model(start: &Span) -> bool {
    // A table is marked only at its end, but starts with an empty key and a value.
    let is_unmarked = |head: Vec<u8>| head == GZIP || matches!(head[..], [0, 0, 1..=255]);
    let is_all_comments = || {
        start.slice(0..1).to_vec().is_ok_and(|first| first == b"#")
            && text_head(start).is_ok_and(|head| head.is_empty())
    };
    start.slice(0..3).to_vec().is_ok_and(is_unmarked)
        || matches!(content(start), Ok(Some(_)))
        || is_all_comments()
}

/// Whether the start of a file is text rather than binary.
pub(super) fn is_text(head: &[u8]) -> bool {
    text::has_byte_order_mark(head) || !head.iter().any(|byte| matches!(byte, 0..9 | 14..32))
}

/// The start of a text as UTF-8, from the first thing in it that is not a blank or a comment.
pub(super) fn text_head(text: &Span) -> Result<Vec<u8>, ReadError> {
    const CHUNK: u64 = 8 << 10;
    let text = text::as_utf8(text)?;
    let mut window = Window::new(&text);
    let mut in_comment = false;
    for at in (0..text.len()).step_by(CHUNK as usize) {
        let start = window.bytes(at..text.len().min(at + CHUNK))?.iter().position(|&byte| {
            in_comment = byte == b'#' || in_comment && byte != b'\n';
            !in_comment && !byte.is_ascii_whitespace()
        });
        if let Some(start) = start.map(|start| at + start as u64) {
            return text.slice(start..start + CHUNK).to_vec();
        }
    }
    Ok(Vec::new())
}

/// The name of the first field in text, with the rest of its line.
pub(super) fn first_line(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    let line = lines.find(|line| !line.is_empty() && line[0] != b'#')?;
    let len = line.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_').count();
    Some((&line[..len], line[len..].trim_ascii()))
}

/// The message that text holds, going by its first field.
fn text_content(text: &[u8]) -> Option<Content> {
    let (word, rest) = first_line(text)?;
    if word.is_empty() && rest.starts_with(b"{") {
        return Some(Content::Json);
    }
    [&GRAPH_DEF, &META_GRAPH_DEF, &SAVED_MODEL, &CHECKPOINT_STATE]
        .into_iter()
        .find(|message| message.fields.iter().any(|field| field.name.as_bytes() == word))
        .map(Content::Text)
}

/// The message that binary data holds. Nearly anything parses as any message, so this looks for nodes.
fn binary_message(bytes: &Span) -> Option<&'static MessageType> {
    let window = &mut Window::new(bytes);
    let all = 0..bytes.len();
    if has_nodes(window, all.clone()) {
        Some(&GRAPH_DEF)
    } else if any_field(window, all.clone(), 2, has_nodes) {
        Some(&META_GRAPH_DEF)
    } else if any_field(window, all.clone(), 2, |window, meta| any_field(window, meta, 2, has_nodes)) {
        Some(&SAVED_MODEL)
    } else {
        let fields = first_fields(window, all);
        let has_only_library = fields.iter().all(|field| matches!(field.delimited(), 2 | 4) && !field.is_cut);
        (has_only_library && fields.iter().any(|field| field.number == 4)).then_some(&GRAPH_DEF)
    }
}

pub(super) fn first_fields(window: &mut Window, mut rest: Range<u64>) -> Vec<Located> {
    std::iter::from_fn(|| wire::next_or_cut(window, &mut rest).ok()?).take(16).collect()
}

fn any_field(
    window: &mut Window,
    mut rest: Range<u64>,
    number: u32,
    test: impl Fn(&mut Window, Range<u64>) -> bool,
) -> bool {
    for _ in 0..16 {
        match wire::next_or_cut(window, &mut rest) {
            Ok(Some(field)) if field.delimited() == number && test(window, field.body.clone()) => {
                return true;
            }
            Ok(Some(_)) => {}
            _ => break,
        }
    }
    false
}

fn has_nodes(window: &mut Window, graph: Range<u64>) -> bool {
    any_field(window, graph, 1, |window, node| {
        let fields = first_fields(window, node);
        let is_word = |bytes: &[u8]| !bytes.is_empty() && !bytes.iter().any(u8::is_ascii_control);
        fields.iter().all(|field| field.number > 7 || field.wire_type == WireType::LengthDelimited)
            && fields.iter().any(|field| {
                field.number == 2
                    && field.body.end - field.body.start < 4096
                    && window.bytes(field.body.clone()).is_ok_and(is_word)
            })
    })
}
