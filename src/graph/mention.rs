//! Splits an input into the name that it mentions and the rest.

use super::{NodeId, Port};
use crate::names::{BodyInput, split_input};

/// An input as it is written.
pub(super) struct Mention<'a> {
    pub text: &'a [u8],
    /// The part of the text that names a node.
    pub name: &'a [u8],
    slot: i32,
    /// Whether an argument is meant, should a node have the same name.
    pub is_arg: bool,
}

impl<'a> Mention<'a> {
    #[inline(always)]
    pub fn input(text: &'a [u8], is_at_top: bool) -> Self {
        if is_at_top {
            let (name, slot, is_control) = split_input(text);
            let slot = if is_control { Port::CONTROL } else { slot.unwrap_or(0) as i32 };
            return Self { text, name, slot, is_arg: false };
        }
        Self::in_function(text)
    }

    /// Slots in a function body depend on ops, and are numbered later.
    fn in_function(text: &'a [u8]) -> Self {
        let (name, slot, is_arg) = match str::from_utf8(text).map(BodyInput::parse) {
            // A control input may name any tensor of the node that it waits for.
            Ok(BodyInput::Control(name)) => (BodyInput::parse(name).name().as_bytes(), Port::CONTROL, false),
            Ok(BodyInput::Output { node, .. }) => (node.as_bytes(), Port::UNKNOWN, false),
            Ok(BodyInput::Arg { name, .. }) => (name.as_bytes(), Port::UNKNOWN, true),
            Err(_) => (text, Port::UNKNOWN, true),
        };
        Self { text, name, slot, is_arg }
    }

    /// The edge from `source`, and what must be kept of the text to spell it again.
    #[inline]
    pub fn resolve(&self, source: Option<NodeId>) -> (Port, &'a [u8]) {
        let end = self.name.len() + usize::from(self.slot == Port::CONTROL);
        let kept = match (source, self.text.get(end..).unwrap_or_default()) {
            (None, _) => self.text,
            (_, [b':', b'1'..=b'9', ..]) if self.slot > 0 => &[],
            (_, suffix) => suffix,
        };
        (Port::raw(source, self.slot), kept)
    }
}
