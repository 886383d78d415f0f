//! Finding nodes and tensors by the names that people type, and suggesting near ones.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Graph, Node, Port};
use crate::names::TensorName;

const MOST_SUGGESTIONS: usize = 3;

/// The names that a format gives its tensors, where they are not those of the nodes.
#[derive(Default)]
pub(super) struct TensorNames {
    ports: HashMap<Arc<str>, Port>,
    names: HashMap<Port, Arc<str>>,
}

impl Graph {
    /// Lets a tensor be found by another name, unless that is taken. In a function it ends in `@function`.
    pub(crate) fn name_tensor(&mut self, name: &str, port: Port) {
        let name = Arc::<str>::from(name);
        if self.find(&name).is_none() {
            self.tensor_names.ports.entry(name.clone()).or_insert(port);
        }
        self.tensor_names.names.insert(port, name);
    }

    /// The name that the file gives a tensor, if that is not its node's.
    pub fn tensor_name(&self, port: Port) -> Option<&str> {
        self.tensor_names.names.get(&port).map(|name| &**name)
    }

    /// The node called `node` or `node@function`.
    pub fn find(&self, name: &str) -> Option<Node<'_>> {
        self.top().find(name).or_else(|| {
            let (node, function) = name.rsplit_once('@')?;
            self.function(function)?.find(node)
        })
    }

    /// The node and any slot named by `node`, `node:slot`, `node:slot@function` or `node@function:slot`.
    /// In a function, `node:output:index` will also do, and anywhere a [`Self::tensor_name`].
    pub fn find_tensor(&self, name: &str) -> Option<(Node<'_>, Option<usize>)> {
        if let Some(port) = self.tensor_names.ports.get(name) {
            return Some((self.node(port.source()?), port.slot()));
        }
        let slot = |tensor: TensorName| tensor.slot.map(|slot| slot as usize);
        let tensor = TensorName::parse(name);
        self.find(name)
            .map(|node| (node, None))
            .or_else(|| Some((self.find(tensor.node)?, slot(tensor))))
            .or_else(|| {
                let (tensor, function) = name.rsplit_once('@')?;
                let (body, parsed) = (self.function(function)?, TensorName::parse(tensor));
                body.find(parsed.node).map(|node| (node, slot(parsed))).or_else(|| {
                    let (node, slots) = body.outputs_named(tensor)?;
                    Some((node, Some(slots?.start)))
                })
            })
    }

    /// A port as `node:slot`, `node:slot@function` or `^node`; `None` if it dangles.
    pub fn port_name(&self, port: Port) -> Option<String> {
        let node = self.node(port.source()?);
        let function = node.body().name().map_or(String::new(), |name| format!("@{name}"));
        Some(match port.slot() {
            Some(slot) => format!("{}:{slot}{function}", node.name()),
            None if port.is_control() => format!("^{}{function}", node.name()),
            None => format!("{}{function}", node.name()),
        })
    }

    /// The few nodes whose names are nearest to one that was not found.
    pub fn suggest(&self, name: &str) -> Vec<Node<'_>> {
        let (node, function) = name.rsplit_once('@').unwrap_or((name, ""));
        let node = TensorName::parse(node).node;
        match self.function(function) {
            Some(body) => nearest(node, body.nodes().chain(body.arguments()).map(|node| (node.name(), node))),
            None => nearest(node, self.nodes().map(|node| (node.name(), node))),
        }
    }
}

/// The few candidates whose text is nearest to `wanted`, best first; none if none is near.
pub(crate) fn nearest<'a, T>(wanted: &str, candidates: impl IntoIterator<Item = (&'a str, T)>) -> Vec<T> {
    let mut best: Vec<(usize, T)> = Vec::new();
    for (text, item) in candidates {
        let Some(score) = distance(wanted, text) else { continue };
        let place = best.partition_point(|held| held.0 <= score);
        if place < MOST_SUGGESTIONS {
            best.insert(place, (score, item));
            best.truncate(MOST_SUGGESTIONS);
        }
    }
    let closest = best.first().map_or(0, |held| held.0);
    best.into_iter().filter(|held| held.0 <= closest + 1).map(|held| held.1).collect()
}

/// Two points per typo, and one for leaving out the scope.
fn distance(wanted: &str, text: &str) -> Option<usize> {
    let leaf = text.rsplit_once('/').filter(|_| !wanted.contains('/')).map(|(_, leaf)| leaf);
    let in_scope =
        |long: &str, short: &str| long.strip_suffix(short).is_some_and(|scope| scope.ends_with('/'));
    if in_scope(text, wanted) || in_scope(wanted, text) {
        return Some(1);
    }
    typos(wanted, text).map(|count| 2 * count).or_else(|| Some(2 * typos(wanted, leaf?)? + 1))
}

fn typos(wanted: &str, text: &str) -> Option<usize> {
    // Past this many differing bytes, an edit distance is slow and would be too large anyway.
    const WIDEST_DIFFERENCE: usize = 12;
    // One letter is no nearer to another than to anything else.
    let allowed = (wanted.len() / 3).clamp(1, 3).min(wanted.len().max(text.len()).saturating_sub(1));
    let (mut a, mut b) = (wanted.as_bytes(), text.as_bytes());
    if a.len().abs_diff(b.len()) > allowed {
        return None;
    }
    while let ([x, a_rest @ ..], [y, b_rest @ ..]) = (a, b)
        && x.eq_ignore_ascii_case(y)
    {
        (a, b) = (a_rest, b_rest);
    }
    while let ([a_rest @ .., x], [b_rest @ .., y]) = (a, b)
        && x.eq_ignore_ascii_case(y)
    {
        (a, b) = (a_rest, b_rest);
    }
    if a.len().max(b.len()) > WIDEST_DIFFERENCE || a.iter().filter(|byte| !b.contains(byte)).count() > allowed
    {
        return None;
    }
    Some(strsim::osa_distance(&String::from_utf8_lossy(a), &String::from_utf8_lossy(b)))
        .filter(|&count| count <= allowed)
}
