//! The names of the nodes that tfdbg inserts. They are parsed from the right, since the watched
//! node's own name may hold underscores.

use nom::Parser;
use nom::character::complete::u32 as number;
use nom::combinator::all_consuming;

use super::TensorName;

const COPY_PREFIX: &str = "__copy_";
const DEBUG_PREFIX: &str = "__dbg_";

/// Whether tfdbg made this node to copy a watched tensor.
pub fn is_copy_node(name: &str) -> bool {
    name.starts_with(COPY_PREFIX)
}

/// Whether tfdbg made this node to run a debug op on a watched tensor.
pub fn is_debug_node(name: &str) -> bool {
    name.starts_with(DEBUG_PREFIX)
}

/// Splits `text_7` into `text` and 7.
fn trailing_number(text: &str) -> Option<(&str, u32)> {
    let (before, digits) = text.rsplit_once('_')?;
    Some((before, all_consuming(number::<_, ()>).parse(digits).ok()?.1))
}

/// The parts of `__copy_NODE_SLOT`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CopyNode<'a> {
    /// The watched node.
    pub node: &'a str,
    /// The watched output.
    pub slot: u32,
}

impl<'a> CopyNode<'a> {
    /// `None` if this is not a copy node's name.
    pub fn parse(name: &'a str) -> Option<Self> {
        trailing_number(name.strip_prefix(COPY_PREFIX)?).map(|(node, slot)| Self { node, slot })
    }
}

/// The parts of `__dbg_NODE:SLOT_INDEX_OP`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DebugNode<'a> {
    /// The watched node.
    pub node: &'a str,
    /// The watched output.
    pub slot: u32,
    /// The position of this debug op among those on the same tensor.
    pub index: u32,
    /// The debug op, such as `DebugIdentity`.
    pub op: &'a str,
}

/// Why a name is not a debug node's.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DebugNameError {
    /// It does not start with `__dbg_`.
    #[error("Invalid prefix in debug node name: '{0}'")]
    Prefix(String),
    /// The index or the op is missing.
    #[error("Invalid debug node name: '{0}'")]
    Parts(String),
    /// The watched tensor has no slot.
    #[error("Invalid tensor name in debug node name: '{0}'")]
    Tensor(String),
}

impl<'a> DebugNode<'a> {
    /// Parses a debug node's name.
    pub fn parse(name: &'a str) -> Result<Self, DebugNameError> {
        let rest = name.strip_prefix(DEBUG_PREFIX).ok_or_else(|| DebugNameError::Prefix(name.into()))?;
        let parts = rest.rsplit_once('_').and_then(|(rest, op)| Some((trailing_number(rest)?, op)));
        let ((tensor, index), op) = parts.ok_or_else(|| DebugNameError::Parts(name.into()))?;
        match TensorName::parse(tensor) {
            TensorName { node, slot: Some(slot) } => Ok(Self { node, slot, index, op }),
            _ => Err(DebugNameError::Tensor(name.into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_exact_prefixes_count() {
        assert!(is_copy_node("__copy_s/n3_0") && is_debug_node("__dbg_s/n3:0_0_DebugIdentity"));
        for name in ["copy_s/n3_0", "_copy_s/n3_0", "_copys/n3_0", "__dbg_s/n3_0"] {
            assert!(!is_copy_node(name), "{name}");
        }
        for name in [
            "dbg_s/n:0_0_DebugIdentity",
            "_dbg_s/n:0_0_DebugIdentity",
            "_dbgs/n:0_0_DebugIdentity",
            "__copy_s/n_0",
        ] {
            assert!(!is_debug_node(name), "{name}");
        }
    }

    #[test]
    fn underscores_stay_in_the_watched_name() {
        let want = DebugNode { node: "s_a/s_b/n_c", slot: 1, index: 0, op: "DebugIdentity" };
        assert_eq!(DebugNode::parse("__dbg_s_a/s_b/n_c:1_0_DebugIdentity"), Ok(want));
        assert_eq!(CopyNode::parse("__copy_s_a/n_1_2"), Some(CopyNode { node: "s_a/n_1", slot: 2 }));
    }

    #[test]
    fn each_defect_is_named() {
        for (name, want) in [
            ("__copy_s/n:1_0_DebugIdentity", "Invalid prefix"),
            ("__dbg_n1:0_DebugIdentity", "Invalid debug node name"),
            ("__dbg_n1_0_DebugIdentity", "Invalid tensor name in debug node name"),
        ] {
            assert!(DebugNode::parse(name).unwrap_err().to_string().starts_with(want), "{name}");
        }
    }
}
