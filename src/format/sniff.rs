//! Tells GraphDefs, MetaGraphDefs and SavedModels apart, from their first few fields.

use std::ops::Range;

use crate::proto::descriptor::{GRAPH_DEF, META_GRAPH_DEF, MessageType, SAVED_MODEL};
use crate::proto::wire::{self, Located, WireType};
use crate::source::{Span, Window};

/// Whether the start of a file is text rather than binary.
pub(super) fn is_text(head: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(head).is_some() || !head.iter().any(|byte| matches!(byte, 0..9 | 14..32))
}

/// The message that text holds, going by its first field.
pub(super) fn text_message(text: &[u8]) -> Option<&'static MessageType> {
    let line = text
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii)
        .find(|line| !line.is_empty() && line[0] != b'#')?;
    let word = line.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').next()?;
    [&GRAPH_DEF, &META_GRAPH_DEF, &SAVED_MODEL]
        .into_iter()
        .find(|message| message.fields.iter().any(|field| field.name.as_bytes() == word))
}

/// The message that binary data holds. Nearly anything parses as any message, so this looks for nodes.
pub(super) fn binary_message(bytes: &Span) -> Option<&'static MessageType> {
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

fn first_fields(window: &mut Window, mut rest: Range<u64>) -> Vec<Located> {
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
