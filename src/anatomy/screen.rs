//! Which entries an outline shows.

use super::label::LONGEST_LABEL;
use super::{Anatomy, EntryId, EntryKind};

/// An entry as a line of an outline.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Line {
    /// The entry.
    pub entry: EntryId,
    /// How many entries around it are open.
    pub depth: usize,
    /// Whether the lines after it are what it holds.
    pub is_open: bool,
}

impl Anatomy {
    /// What an entry holds; for a repeat, what its first copy does.
    pub fn contents(&self, id: EntryId) -> &[EntryId] {
        let entry = self.entry(id);
        match entry.kind {
            EntryKind::Repeat { .. } => self.contents(entry.children[0]),
            _ => &entry.children,
        }
    }

    /// Some rows, and the contents of each entry for which `is_open` holds, given its depth.
    pub fn lines(&self, rows: &[EntryId], is_open: impl Fn(EntryId, usize) -> bool) -> Vec<Line> {
        let mut pending: Vec<_> = rows.iter().rev().map(|&row| (row, 0)).collect();
        let mut lines = Vec::new();
        while let Some((entry, depth)) = pending.pop() {
            let is_open = !self.contents(entry).is_empty() && is_open(entry, depth);
            lines.push(Line { entry, depth, is_open });
            if is_open {
                pending.extend(self.contents(entry).iter().rev().map(|&child| (child, depth + 1)));
            }
        }
        lines
    }

    /// Some rows, with the entries whose labels say too little opened as far as `most` lines allow. Those
    /// with the most weighted layers go first.
    pub fn screenful(&self, rows: &[EntryId], most: usize) -> Vec<Line> {
        let layer_count: u32 = rows.iter().map(|&row| self.entry(row).layer_count).sum();
        let is_vague = |id: EntryId| {
            let entry = self.entry(id);
            let one = if entry.repeat() > 1 { entry.children[0] } else { id };
            let traits = self.entry(one).traits;
            match self.entry(one).kind {
                EntryKind::Sequence if traits.main_parts > 1 => {
                    self.listed(one).is_none_or(|label| label.chars().count() > LONGEST_LABEL)
                        || traits.has_repeat
                }
                // A wide and deep model is one block.
                EntryKind::Block(_) => {
                    one == id
                        && (traits.has_repeat
                            || (traits.main_parts > 3 && 2 * entry.layer_count > layer_count))
                }
                _ => traits.is_aside,
            }
        };
        let mut open = foldhash::HashSet::default();
        let mut candidates: Vec<_> = rows.iter().copied().filter(|&row| is_vague(row)).collect();
        let mut room = most.saturating_sub(rows.len());
        let weight = |id: EntryId| (self.entry(id).traits.main_parts, std::cmp::Reverse(id));
        while let Some(best) = (0..candidates.len()).max_by_key(|&index| weight(candidates[index])) {
            let id = candidates.swap_remove(best);
            if let Some(left) = room.checked_sub(self.contents(id).len()) {
                room = left;
                open.insert(id);
                candidates.extend(self.contents(id).iter().filter(|&&child| is_vague(child)));
            }
        }
        self.lines(rows, |entry, _| open.contains(&entry))
    }
}
