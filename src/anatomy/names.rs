//! The names of entries, and what a typed name stands for.

use super::{Anatomy, EntryId, EntryKind, LayerId, Weight};

const ELLIPSIS: char = '…';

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
    matches!(c, '/' | '_' | '-' | '.')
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
    let is_numbering = |name: &str| (1..=4).contains(&(name.len() - shared.len()));
    let kept = match shared.rfind('/') {
        _ if is_numbering(first) && is_numbering(last) && shared.len() > 2 => shared.len(),
        Some(slash) => slash + 1,
        None => 0,
    };
    format!("{first}{ELLIPSIS}{}", &last[kept..])
}

/// Whether `typed` is `name`, or is `name` with stretches left out as narrow columns show it.
fn is_shortened(typed: &str, name: &str) -> bool {
    let mut pieces = typed.split(ELLIPSIS);
    let Some(mut rest) = pieces.next().and_then(|start| name.strip_prefix(start)) else { return false };
    let Some(end) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    rest.ends_with(end)
}

impl Anatomy {
    /// What the names of an entry's layers start with, if those around it do not.
    fn own_prefix(&self, id: EntryId) -> Option<&str> {
        let entry = self.entry(id);
        let name = |layer: LayerId| &*self.layer(layer).name;
        let names = entry.children.iter().take(64).map(|&child| name(self.entry(child).last));
        let shared = names.fold(common_start(name(entry.first), name(entry.last)), common_start);
        let prefix = shared[..shared.rfind(is_separator)?].trim_end_matches(is_separator);
        let around = [entry.first.index().checked_sub(1), Some(entry.last.index() + 1)];
        let is_taken = around
            .into_iter()
            .flatten()
            .filter_map(|index| self.layers.get(index))
            .any(|layer| starts_with_part(&layer.name, prefix));
        // In `dense_1…dense_4`, the shared word is only the layers' class.
        let is_class = name(entry.last)[prefix.len()..].chars().all(|c| c == '_' || c.is_ascii_digit());
        (!prefix.is_empty() && !is_taken && !is_class).then_some(prefix)
    }

    /// An entry's short name, which [`Self::find`] takes.
    pub fn name(&self, id: EntryId) -> String {
        let entry = self.entry(id);
        let layer_name = |layer: LayerId| &*self.layer(layer).name;
        let own = |child: Option<&EntryId>, otherwise| {
            child
                .and_then(|&child| {
                    self.own_prefix(child).filter(|_| self.entry(child).kind != EntryKind::Layer)
                })
                .unwrap_or(otherwise)
        };
        match entry.kind {
            EntryKind::Layer => layer_name(entry.first).into(),
            EntryKind::Repeat { .. } => range(
                own(entry.children.first(), layer_name(entry.first)),
                own(entry.children.last(), layer_name(entry.last)),
            ),
            _ => match self.own_prefix(id) {
                Some(prefix) => prefix.into(),
                None => range(
                    own(entry.children.first(), layer_name(entry.first)),
                    own(entry.children.last(), layer_name(entry.last)),
                ),
            },
        }
    }

    /// Every entry, each before those in it.
    fn all_entries(&self) -> impl Iterator<Item = EntryId> {
        let mut pending: Vec<_> = self.rows.iter().rev().copied().collect();
        std::iter::from_fn(move || {
            pending.pop().inspect(|&id| pending.extend(self.entry(id).children.iter().rev()))
        })
    }

    /// The layer, block, repeat, nested model or weight with this name. `..` or `~` may stand for `…`.
    pub fn find(&self, name: &str) -> Option<Named<'_>> {
        let name = &name.replace("...", "…").replace("..", "…").replace('~', "…");
        let search = |is_match: &dyn Fn(&str) -> bool| {
            let layer = || self.layers().find(|(_, layer)| is_match(&layer.name)).map(|(id, _)| id.into());
            let entry = || {
                self.all_entries()
                    .find(|&id| self.entry(id).kind != EntryKind::Layer && is_match(&self.name(id)))
            };
            let group = || self.groups.iter().position(|group| is_match(&group.name)).map(Named::Group);
            let weight =
                || self.layers.iter().flat_map(|layer| &layer.weights).find(|weight| is_match(&weight.name));
            layer().or_else(entry).map(Named::Entry).or_else(group).or_else(|| weight().map(Named::Weight))
        };
        search(&|own| own == name)
            .or_else(|| search(&|own| is_shortened(name, own)).filter(|_| name.contains(ELLIPSIS)))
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

    /// The tensor that a name stands for: a layer's or a block's output, or a weight.
    pub fn find_tensor(&self, name: &str) -> Option<crate::graph::Port> {
        let last = match self.find(name)? {
            Named::Entry(entry) => self.entry(entry).last,
            Named::Group(group) => self.layers_of_group(group).last()?,
            Named::Weight(weight) => return Some(crate::graph::Port::new(weight.node?, 0)),
        };
        self.layer(last).outputs.last().map(|output| output.port)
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
        assert!(
            is_shortened("multi…tion_1", "multi_head_attention_1")
                && !is_shortened("multi…tion", "multi_head_attention_1")
        );
    }
}
