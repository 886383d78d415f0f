//! The boxes, frames and arrows of a model's outline.

use super::picture::{Arrow, Mark, Picture, Role};
use crate::anatomy::{Anatomy, EntryKind, LayerKind};
use crate::command::inspect::outline::output_shape;

/// About as many lines as `outline` prints.
const READABLE: usize = 40;

impl Picture {
    /// The outline, with `depth` levels shown. A repeat stays closed, since only one of its copies could open.
    pub fn of_outline(anatomy: &Anatomy, depth: Option<usize>) -> Self {
        let usual = anatomy.screenful(anatomy.rows(), READABLE);
        let is_open = |entry, level: usize| match depth {
            _ if anatomy.entry(entry).repeat() > 1 => false,
            Some(depth) => level + 1 < depth,
            None => usual.iter().any(|line| line.entry == entry && line.is_open),
        };
        let mut picture = Self::default();
        let mut boxed = Vec::new();
        let mut frames = 0;
        for line in anatomy.lines(anatomy.rows(), is_open) {
            picture.marks.extend((line.depth..frames).map(|_| Mark::Close));
            frames = line.depth + usize::from(line.is_open);
            if line.is_open {
                picture.marks.push(Mark::Open(anatomy.name(line.entry)));
                continue;
            }
            let entry = anatomy.entry(line.entry);
            let role = match (entry.kind, anatomy.layer(entry.last).kind) {
                (_, LayerKind::Input) => Role::Source,
                (_, LayerKind::Aside) => Role::Outside,
                (EntryKind::Layer, _) => Role::Op,
                _ => Role::Scope,
            };
            picture.add(&anatomy.name(line.entry), anatomy.label(line.entry), role);
            boxed.push(line.entry);
        }
        picture.marks.extend((0..frames).map(|_| Mark::Close));
        for (to, sources) in anatomy.sources(&boxed).into_iter().enumerate() {
            let label =
                |from: usize| output_shape(anatomy, boxed[from]).cloned().unwrap_or_default().to_string();
            picture.arrows.extend(sources.into_iter().map(|from| Arrow { from, to, label: label(from) }));
        }
        picture
    }
}
