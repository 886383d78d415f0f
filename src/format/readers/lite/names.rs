//! Names for nodes. TFLite names only tensors, with any text, and not always each with its own.

use foldhash::{HashMap, HashSet};

use crate::catalog::{Class, ConvolutionKind, lite};

/// Each use of a tensor repeats its node's name, and a converter's names can run to kilobytes.
pub(super) const LONGEST: usize = 160;

/// Gives out names that differ from each other.
#[derive(Default)]
pub(super) struct Names {
    given: HashSet<String>,
    /// Names that only the tensors which have them may get.
    reserved: HashSet<String>,
    /// Those of them that several tensors have.
    repeated: HashSet<String>,
    /// The last number that was put after each stem.
    counts: HashMap<String, usize>,
}

/// A fused op's tensor lists the nodes that it replaced, with `;` between them. This is the one that says
/// most about the operator, such as a convolution among its norm and its activation.
pub(super) fn main_part<'a>(tensor: &'a str, op: &str) -> &'a str {
    let is_main = |part: &&str| lite::may_be_made_from(op, part.rsplit('/').next().unwrap_or_default());
    let is_same_kind = |part: &&str| ConvolutionKind::of(part) == ConvolutionKind::of(op);
    let mut parts = tensor.rsplit(';').filter(is_main);
    parts.clone().find(is_same_kind).or_else(|| parts.next()).unwrap_or(tensor)
}

/// Whether a tensor is named only for being a result, as `StatefulPartitionedCall:0` is, or by the converter.
pub(super) fn tells_no_layer(tensor: &str) -> bool {
    let class = Class::of(tensor.trim_end_matches(|c: char| c.is_ascii_digit() || "_:".contains(c)));
    class == Class::PassThrough || class.call().is_some() || tensor.starts_with("tfl.")
}

/// Whether a constant has a name that the converter made up, or that of all the ops that were folded into it.
pub(super) fn says_nothing(tensor: &str) -> bool {
    const MADE_UP: [&str; 3] = ["arith.constant", "std.constant", "tfl.pseudo_"];
    tensor.is_empty() || tensor.contains(';') || MADE_UP.iter().any(|start| tensor.starts_with(start))
}

/// What a node can be called for a tensor.
fn stem(tensor: &str) -> String {
    let first = tensor.split(';').find(|part| !part.is_empty()).unwrap_or_default();
    let first = first.strip_suffix(":0").unwrap_or(first);
    first[..first.floor_char_boundary(LONGEST)].replace([':', '@', '^'], "_")
}

impl Names {
    pub fn reserving<'a>(tensors: impl Iterator<Item = &'a str>) -> Self {
        let mut names = Self::default();
        for tensor in tensors {
            names.repeated.extend(names.reserved.replace(tensor.into()));
        }
        names
    }

    pub fn is_repeated(&self, tensor: &str) -> bool {
        self.repeated.contains(tensor)
    }

    /// The name for the node that gives a tensor. `fallback` stands in if that has none.
    pub fn give(&mut self, tensor: &str, fallback: impl FnOnce() -> String) -> String {
        let stem =
            Some(stem(tensor)).filter(|stem| !stem.is_empty()).unwrap_or_else(|| self::stem(&fallback()));
        let mut name = stem.clone();
        while name.is_empty() || self.given.contains(&name) || self.belongs_to_another(&name, tensor) {
            let count = self.counts.entry(stem.clone()).or_default();
            *count += 1;
            name = format!("{stem}_{count}");
        }
        self.given.insert(name.clone());
        name
    }

    /// Both `name` and `name:0` lead to a node's first output.
    fn belongs_to_another(&self, name: &str, tensor: &str) -> bool {
        let is_own =
            tensor == name || tensor.strip_suffix(":0") == Some(name) && !self.reserved.contains(name);
        !is_own && (self.reserved.contains(name) || self.reserved.contains(&format!("{name}:0")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tensor_keeps_its_own_name_whatever_comes_before_it() {
        let tensors = ["conv;relu", "conv", "call:1", "call;x", "call:0", "", "conv", "^a@b"];
        let mut names = Names::reserving(tensors.into_iter());
        assert_eq!(
            tensors.map(|tensor| names.give(tensor, || "add".into())),
            ["conv_1", "conv", "call_1", "call_2", "call", "add", "conv_2", "_a_b"]
        );
    }
}
