//! Renaming one node.

use crate::catalog::{Class, Flow};
use crate::proto::NodeDef;
use crate::proto::attr_value::Value;

/// Wraps a node's name, and the name of the loop frame that it enters, so that two copies of a
/// loop stay apart.
pub fn add_prefix_and_suffix(node: &mut NodeDef, prefix: &str, suffix: &str) {
    node.name = format!("{prefix}{}{suffix}", node.name);
    if Class::of(&node.op) == Class::Flow(Flow::Enter)
        && let Some(Value::S(frame)) = node.attr.get_mut("frame_name").and_then(|attr| attr.value.as_mut())
    {
        *frame = [prefix.as_bytes(), frame, suffix.as_bytes()].concat();
    }
}
