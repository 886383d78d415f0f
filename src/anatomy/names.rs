//! The names of entries, and what a typed name stands for.

use super::{Anatomy, EntryId, EntryKind, LayerId, Weight};
use crate::graph::Port;
use crate::names::{is_shortened, with_ellipses};
use crate::sort::SharedSort;

const ELLIPSIS: char = '…';
const SEPARATORS: [char; 4] = ['/', '_', '-', '.'];

/// What a name stands for.
#[derive(Debug, Clone, Copy)]
pub enum Named<'a> {
    /// A layer, a block or a repeat.
    Entry(EntryId),
    /// The nested model or the scope at this position in [`Anatomy::groups`].
    Group(usize),
    /// A weight.
    Weight(&'a Weight),
}

pub(super) fn common_start<'a>(first: &'a str, second: &str) -> &'a str {
    let same = first.bytes().zip(second.bytes()).take_while(|(a, b)| a == b).count();
    &first[..first.floor_char_boundary(same)]
}

fn is_separator(c: char) -> bool {
    SEPARATORS.contains(&c)
}

fn starts_with_part(name: &str, start: &str) -> bool {
    name.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with(is_separator))
}

/// `conv2_block2…3`, or `dense…softmax`.
fn range(first: &str, last: &str) -> String {
    let shared = common_start(first, last);
    let shared = match last[shared.len()..].starts_with(|c: char| c.is_ascii_digit()) {
        true => shared.trim_end_matches(|c: char| c.is_ascii_digit()),
        false => shared,
    };
    let is_numbering =
        |name: &str| name.len() - shared.len() <= 3 && !name[shared.len()..].contains(is_separator);
    let kept = match shared.rfind(is_separator) {
        _ if is_numbering(first) && is_numbering(last) && shared.len() > 2 => shared.len(),
        _ if starts_with_part(last, first) => first.len() + 1,
        Some(separator) => separator + 1,
        None => 0,
    };
    format!("{first}{ELLIPSIS}{}", last.get(kept..).filter(|end| !end.is_empty()).unwrap_or(last))
}

impl Anatomy {
    /// How many layers have a name that is `prefix`, or goes on from it with another part.
    fn count_named(&self, prefix: &str) -> usize {
        let name = |layer: &LayerId| self.layer(*layer).name.as_str();
        let sorted = self.by_name.get_or_init(|| {
            let mut all: Vec<_> = self.layers().map(|(id, _)| id).collect();
            all.shared_sort_by_key(name);
            all
        });
        let starting = |start: &str| {
            let later = &sorted[sorted.partition_point(|layer| name(layer) < start)..];
            later.partition_point(|layer| name(layer).starts_with(start))
        };
        let exact = sorted.binary_search_by(|layer| name(layer).cmp(prefix)).is_ok();
        SEPARATORS.iter().map(|separator| starting(&format!("{prefix}{separator}"))).sum::<usize>()
            + usize::from(exact)
    }

    /// What the names of an entry's layers start with, if no other layer's does. Layers with no weights
    /// need not have it, since people often leave those unnamed.
    fn own_prefix(&self, id: EntryId) -> Option<&str> {
        let names = |with_weights: bool| {
            let layers = self.layers_in(id).map(|layer| self.layer(layer));
            layers
                .filter(move |layer| !with_weights || layer.totals.parameters > 0)
                .map(|layer| layer.name.as_str())
        };
        let prefix = |with_weights: bool| {
            let shared =
                names(with_weights).reduce(common_start).filter(|_| names(with_weights).nth(1).is_some())?;
            let prefix = shared[..shared.rfind(is_separator)?].trim_end_matches(is_separator);
            // In `dense_1…dense_4`, the shared word is only the layers' class.
            let is_class = names(with_weights)
                .all(|name| name[prefix.len()..].chars().all(|c| c == '_' || c.is_ascii_digit()));
            let inside =
                names(false).filter(|name| *name != prefix && starts_with_part(name, prefix)).count();
            (!prefix.is_empty() && !is_class && self.count_named(prefix) == inside).then_some(prefix)
        };
        prefix(false).or_else(|| prefix(true))
    }

    /// An entry's short name, which [`Self::find`] takes.
    pub fn name(&self, id: EntryId) -> String {
        let entry = self.entry(id);
        let layer_name = |layer: LayerId| self.layer(layer).name.as_str();
        let (Some(&first), Some(&last)) = (entry.children.first(), entry.children.last()) else {
            return layer_name(entry.first).into();
        };
        match self.own_prefix(id).filter(|_| entry.repeat() == 1) {
            Some(prefix) => prefix.into(),
            None => range(
                self.own_prefix(first).unwrap_or(layer_name(entry.first)),
                self.own_prefix(last).unwrap_or(layer_name(entry.last)),
            ),
        }
    }

    /// Every entry, each before those in it.
    pub fn all_entries(&self) -> impl Iterator<Item = EntryId> {
        let mut pending: Vec<_> = self.rows.iter().rev().copied().collect();
        std::iter::from_fn(move || {
            pending.pop().inspect(|&id| pending.extend(self.entry(id).children.iter().rev()))
        })
    }

    /// The layer, block, repeat, nested model or weight with this name. `..` or `~` may stand for `…`.
    /// A shortened name that fits several stands for none.
    pub fn find(&self, name: &str) -> Option<Named<'_>> {
        if let [only] = self.fitting(name)[..] { Some(only) } else { None }
    }

    /// The whole names of all that a name may stand for.
    pub fn candidates(&self, name: &str) -> Vec<String> {
        let whole = |named| match named {
            Named::Entry(id) => self.name(id),
            Named::Group(group) => self.groups[group].name.clone(),
            Named::Weight(weight) => weight.name.clone(),
        };
        self.fitting(name).into_iter().map(whole).collect()
    }

    fn fitting(&self, name: &str) -> Vec<Named<'_>> {
        let name = with_ellipses(name);
        let weights = || self.layers.iter().flat_map(|layer| &layer.weights);
        let groups = || self.groups.iter().enumerate();
        let layer =
            self.layers().find(|(_, layer)| layer.name == name).map(|(id, _)| Named::Entry(id.into()));
        let weight = || weights().find(|weight| weight.name == name).map(Named::Weight);
        let mut entries = self.all_entries().filter(|&id| self.entry(id).kind != EntryKind::Layer);
        let entry = || entries.find(|&id| self.name(id) == name).map(Named::Entry);
        let group = || groups().find(|group| group.1.name == name).map(|group| Named::Group(group.0));
        let exact = layer.or_else(weight).or_else(entry).or_else(group);
        if exact.is_some() || !name.contains(ELLIPSIS) {
            return Vec::from_iter(exact);
        }
        // Of entries that lie in one another, the outermost is the one that an outline shows.
        let mut found = Vec::new();
        let mut level = self.rows.clone();
        while found.is_empty() && !level.is_empty() {
            found.extend(
                level.iter().copied().filter(|&id| is_shortened(&name, &self.name(id))).map(Named::Entry),
            );
            level = level.iter().flat_map(|&id| &self.entry(id).children).copied().collect();
        }
        if found.is_empty() {
            let fits = |weight: &&Weight| !weight.is_shared && is_shortened(&name, &weight.name);
            found.extend(weights().filter(fits).map(Named::Weight));
        }
        if found.is_empty() {
            let fitting = groups().filter(|group| is_shortened(&name, &group.1.name));
            found.extend(fitting.map(|group| Named::Group(group.0)));
        }
        found
    }

    /// The layers of a nested model or a scope, with those of the groups in it.
    pub fn layers_of_group(&self, group: usize) -> impl Iterator<Item = LayerId> {
        let is_inside = move |own: Option<usize>| {
            std::iter::successors(own, |&inner| self.groups[inner].parent).any(|outer| outer == group)
        };
        self.layers().filter(move |(_, layer)| is_inside(layer.group)).map(|(id, _)| id)
    }

    /// The fewest entries that hold just the layers of a nested model or a scope.
    pub fn entries_of_group(&self, group: usize) -> Vec<EntryId> {
        let inside: foldhash::HashSet<_> = self.layers_of_group(group).collect();
        let mut pending: Vec<_> = self.rows.iter().rev().copied().collect();
        let mut found = Vec::new();
        while let Some(id) = pending.pop() {
            match self.layers_in(id).all(|layer| inside.contains(&layer)) {
                true => found.push(id),
                false => pending.extend(self.entry(id).children.iter().rev()),
            }
        }
        found
    }

    /// The tensor that a name stands for: a layer's or a block's output, or a weight. With it comes which
    /// call of its function is meant.
    pub fn find_tensor(&self, name: &str) -> Option<(Port, usize)> {
        let last = match self.find(name)? {
            Named::Entry(entry) => self.entry(entry).last,
            Named::Group(group) => self.layers_of_group(group).last()?,
            Named::Weight(weight) => return Some((Port::new(weight.node?, 0), 0)),
        };
        self.layer(last).main_output().map(|output| (output.port, output.call))
    }

    /// The name of each weight that a node holds.
    pub fn weight_names(&self) -> foldhash::HashMap<crate::graph::NodeId, &str> {
        let weights = self.layers.iter().flat_map(|layer| &layer.weights);
        weights.filter_map(|weight| Some((weight.node?, weight.name.as_str()))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_drops_what_its_ends_share() {
        assert_eq!(range("conv2_block2", "conv2_block3"), "conv2_block2…3");
        assert_eq!(range("dense_10", "dense_12"), "dense_10…12");
        assert_eq!(range("net/conv", "net/softmax"), "net/conv…softmax");
        assert_eq!(range("block1_conv1", "block1_conv1_act"), "block1_conv1…act");
    }
}
