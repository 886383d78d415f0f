//! The grammars of node, tensor, input, device and tfdbg names.

mod debug;
mod device;
mod shortened;

pub use debug::{CopyNode, DebugNameError, DebugNode, is_copy_node, is_debug_node};
pub use device::Device;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_till1, take_while};
use nom::character::complete::{char, digit0, digit1, one_of, satisfy, u32 as number};
use nom::combinator::{all_consuming, not, opt, recognize};
use nom::multi::many0_count;
use nom::sequence::preceded;
use nom::{IResult, Parser};
pub(crate) use shortened::{is_shortened, with_ellipses};

fn may_start(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '.'
}

fn may_follow(byte: u8) -> bool {
    matches!(byte, b'-'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'_')
}

fn segment(text: &str) -> IResult<&str, &str> {
    recognize((satisfy(may_start), segment_tail)).parse(text)
}

fn segment_tail(text: &str) -> IResult<&str, &str> {
    take_while(|letter| u8::try_from(letter).is_ok_and(may_follow)).parse(text)
}

fn node_name(text: &str) -> IResult<&str, &str> {
    recognize((segment, many0_count(preceded(char('>'), segment)))).parse(text)
}

/// Whether users may give a node this name.
pub fn is_node_name(text: &str) -> bool {
    // Nearly every name is one segment, and a loop with no early exit is vectorised.
    let is_one_segment =
        text.starts_with(may_start) && text.bytes().fold(true, |all, byte| all & may_follow(byte));
    is_one_segment || all_consuming(node_name).parse(text).is_ok()
}

/// Whether the runtime may give a node this name; it alone may start one with `_`.
pub fn is_internal_node_name(text: &str) -> bool {
    let internal = recognize((char('_'), segment_tail, many0_count(preceded(char('>'), segment))));
    all_consuming(alt((node_name, internal))).parse(text).is_ok()
}

/// Whether this is `node`, `node:slot` or `^node` in the strict form that external graphs must use.
pub fn is_external_input(text: &str) -> bool {
    let slot = alt((tag("0"), recognize((one_of("123456789"), digit0))));
    let data = recognize((node_name, opt(preceded(char(':'), slot))));
    all_consuming(alt((preceded(char('^'), node_name), data))).parse(text).is_ok()
}

/// As [`TensorName::parse`], for bytes that may not be text.
#[inline]
fn split_slot(text: &[u8]) -> (&[u8], Option<u32>) {
    // Names may hold colons, so the slot is found from the right.
    let digits = text.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    if let ([node @ .., b':'], slot) = text.split_at(text.len() - digits)
        && let Ok((_, slot)) = number::<_, ()>(slot)
        && i32::try_from(slot).is_ok()
        && !node.is_empty()
    {
        return (node, Some(slot));
    }
    (text, None)
}

/// As [`Input::parse`], for bytes that may not be text: the node, any slot, and whether it is a control input.
#[inline]
pub(crate) fn split_input(text: &[u8]) -> (&[u8], Option<u32>, bool) {
    match split_slot(text) {
        ([b'^', node @ ..], None) => (node, None, true),
        (node, slot) => (node, slot, false),
    }
}

/// A node's name, with an output slot if one was written.
///
/// ```
/// use tfscope::names::TensorName;
/// assert_eq!(TensorName::parse("dense/out:2"), TensorName { node: "dense/out", slot: Some(2) });
/// assert_eq!(TensorName::parse("dense/out").output_slot(), 0);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TensorName<'a> {
    /// The node.
    pub node: &'a str,
    /// The slot after the colon.
    pub slot: Option<u32>,
}

impl<'a> TensorName<'a> {
    /// Splits off a final `:` and digits that fit an int32. Any other text is all node name.
    #[inline]
    pub fn parse(text: &'a str) -> Self {
        let (node, slot) = split_slot(text.as_bytes());
        Self { node: &text[..node.len()], slot }
    }

    /// The slot, which is 0 unless written.
    pub fn output_slot(&self) -> u32 {
        self.slot.unwrap_or(0)
    }
}

/// An input of a top-level node, as the importer resolves it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Input<'a> {
    /// `node` or `node:slot`.
    Data(TensorName<'a>),
    /// `^node`.
    Control(&'a str),
}

impl<'a> Input<'a> {
    /// Never fails: what fits no form is a node name that will not be found.
    #[inline]
    pub fn parse(text: &'a str) -> Self {
        match split_input(text.as_bytes()) {
            (_, _, true) => Self::Control(&text[1..]),
            (node, slot, _) => Self::Data(TensorName { node: &text[..node.len()], slot }),
        }
    }

    /// The node that it names.
    pub fn node(&self) -> &'a str {
        match self {
            Self::Data(tensor) => tensor.node,
            Self::Control(node) => node,
        }
    }
}

/// An input of a node in a function body, or a value that the function returns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BodyInput<'a> {
    /// `^node` or `^arg`.
    Control(&'a str),
    /// `arg` or `arg:index`.
    Arg {
        /// The function's argument.
        name: &'a str,
        /// An element of it, or all of them.
        index: Option<u32>,
    },
    /// `node:output` or `node:output:index`.
    Output {
        /// The node.
        node: &'a str,
        /// The output arg of its op.
        output: &'a str,
        /// An element of that output, or all of them.
        index: Option<u32>,
    },
}

impl<'a> BodyInput<'a> {
    /// Never fails: what fits no form is an argument name that will not be found.
    #[inline]
    pub fn parse(text: &'a str) -> Self {
        if let Some(name) = text.strip_prefix('^') {
            return Self::Control(name);
        }
        let (name, suffix) = text.split_at(memchr::memchr(b':', text.as_bytes()).unwrap_or(text.len()));
        Self::with_suffix(name, suffix).unwrap_or(Self::Arg { name: text, index: None })
    }

    /// Parses the part from the first colon on, for the node or argument `name`.
    pub fn with_suffix(name: &'a str, suffix: &'a str) -> Option<Self> {
        // TensorFlow looks these names up as text, so `01` is not 1.
        let index = || opt(preceded((char::<_, ()>(':'), not((char('0'), digit1))), number));
        let output = (preceded(char(':'), take_till1(|c| c == ':')), index());
        let forms = alt((
            all_consuming(index()).map(|index| Self::Arg { name, index }),
            all_consuming(output).map(|(output, index)| Self::Output { node: name, output, index }),
        ));
        { forms }.parse(suffix).ok().map(|(_, input)| input)
    }

    /// The node or argument that it names.
    pub fn name(&self) -> &'a str {
        match *self {
            Self::Control(name) | Self::Arg { name, .. } | Self::Output { node: name, .. } => name,
        }
    }
}

/// A letter, then letters, digits and underscores.
pub(crate) fn identifier(text: &str) -> IResult<&str, &str> {
    let tail = take_while(|c: char| c.is_ascii_alphanumeric() || c == '_');
    recognize((satisfy(|c| c.is_ascii_alphabetic()), tail)).parse(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn node_names() {
        for name in ["0", ".a", "a/", "a//b", "a>b", "n-"] {
            assert!(is_node_name(name) && is_internal_node_name(name), "{name}");
        }
        for name in ["", "-a", "/a", "a>", "a>_b", "a b", "a:0", "é", "a\\"] {
            assert!(!is_node_name(name) && !is_internal_node_name(name), "{name}");
        }
        assert!(!is_node_name("_arg_x_0") && is_internal_node_name("_arg_x_0"));
    }

    #[test]
    fn tensor_names_split_at_the_last_colon() {
        assert_eq!(TensorName::parse("scope/n_1"), TensorName { node: "scope/n_1", slot: None });
        assert_eq!(TensorName::parse("scope/n_2:3"), TensorName { node: "scope/n_2", slot: Some(3) });
        assert_eq!(TensorName::parse("_b:01"), TensorName { node: "_b", slot: Some(1) });
        assert_eq!(["a", "a:0"].map(|text| TensorName::parse(text).output_slot()), [0, 0]);
        for whole in ["a:", "a:-1", "a:2147483648", "7", ":1"] {
            assert_eq!(TensorName::parse(whole).node, whole);
        }
    }

    #[test]
    fn inputs_resolve_as_the_importer_does() {
        assert_eq!(Input::parse("^a"), Input::Control("a"));
        assert_eq!(Input::parse("^a:0").node(), "^a");
        assert_eq!(Input::parse("a:output:0").node(), "a:output");
    }

    #[test]
    fn body_inputs() {
        assert_eq!(BodyInput::parse("x"), BodyInput::Arg { name: "x", index: None });
        assert_eq!(BodyInput::parse("x:2"), BodyInput::Arg { name: "x", index: Some(2) });
        assert_eq!(BodyInput::parse("n:y"), BodyInput::Output { node: "n", output: "y", index: None });
        assert_eq!(BodyInput::parse("n:y:1"), BodyInput::Output { node: "n", output: "y", index: Some(1) });
        assert_eq!(BodyInput::parse("^n"), BodyInput::Control("n"));
        assert_eq!(BodyInput::parse("n:y:z").name(), "n:y:z");
    }
}
